package wal

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/interval"
)

// xlogIndex answers questions about a history's xlogs without a walk through them, as each finding asks some.
type xlogIndex struct {
	origins    map[timeline.ReplicaID]originIndex
	oldest     []*timeline.WALFile              // one, if there is any
	starts     interval.List[timeline.LSN, int] // places in the history, by the sum of the replicated rows before
	lastWrite  timeline.Time
	unreadable bool
}

type originIndex struct {
	held         Span
	xlogs        *interval.List[timeline.LSN, int] // their places in the history
	digests      []timeline.Digest                 // in the order of their LSNs
	digestsByLSN *interval.List[timeline.LSN, timeline.Digest]
}

func (h *History) indexed() *xlogIndex {
	if len(h.Xlogs) == 0 {
		return &xlogIndex{}
	}
	return h.index()
}

func indexOf(xlogs []*timeline.WALFile) func() *xlogIndex {
	return sync.OnceValue(func() *xlogIndex {
		x := &xlogIndex{origins: map[timeline.ReplicaID]originIndex{}, oldest: []*timeline.WALFile{slices.MinFunc(xlogs, ByStart)}}
		for at, file := range xlogs {
			sum := file.Start.Replicated().Sum()
			x.starts.Add(sum, sum, at)
			x.lastWrite, x.unreadable = max(x.lastWrite, file.Last), x.unreadable || len(file.Unreadable) > 0
		}
		for origin := range timeline.ReplicaID(Origins) {
			if index := indexOrigin(xlogs, origin); index.xlogs != nil || len(index.digests) > 0 {
				x.origins[origin] = index
			}
		}
		return x
	})
}

func indexOrigin(xlogs []*timeline.WALFile, origin timeline.ReplicaID) (x originIndex) {
	for at, file := range xlogs {
		if rows := SpanIn(file, origin); rows.Rows() > 0 {
			if x.held.To = max(x.held.To, rows.To); x.xlogs == nil {
				x.held.From, x.xlogs = rows.From, &interval.List[timeline.LSN, int]{}
			}
			x.xlogs.Add(rows.From, rows.To, at)
		}
		for _, digest := range file.Digests {
			if digest.Origin == origin {
				x.digests = append(x.digests, digest)
			}
		}
	}
	slices.SortStableFunc(x.digests, func(a, b timeline.Digest) int { return cmp.Compare(a.From, b.From) })
	x.digestsByLSN = interval.Of(x.digests, func(d timeline.Digest) (_, _ timeline.LSN) { return d.From, d.To })
	return x
}

// digestsAround returns the digests of the ranges that a span touches, in the order of their LSNs.
func (h *History) digestsAround(rows Span) []timeline.Digest {
	digests := h.indexed().origins[rows.Origin].digests
	from := sort.Search(len(digests), func(i int) bool { return digests[i].From/timeline.DigestRows >= rows.From/timeline.DigestRows })
	digests = digests[from:]
	return digests[:sort.Search(len(digests), func(i int) bool { return digests[i].From/timeline.DigestRows > rows.To/timeline.DigestRows })]
}

// xlogsAt returns those at some places, each once and oldest first.
func (h *History) xlogsAt(places iter.Seq[int]) (files []*timeline.WALFile) {
	for _, at := range slices.Compact(slices.Sorted(places)) {
		files = append(files, h.Xlogs[at])
	}
	return files
}
