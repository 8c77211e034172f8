package wal

import (
	"cmp"
	"path"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// History is one node's files, each once and oldest first.
type History struct {
	Node       *timeline.Node
	Superseded bool // copied before the node lost rows that it holds
	Xlogs      []*timeline.WALFile
	Snapshots  []*timeline.WALFile
	End        timeline.VClock // of its rows and of all its headers
	// Earlier is where the files ended when they were collected before, if the input has both sets; otherwise End.
	Earlier timeline.VClock

	queue queue
	index func() *xlogIndex // made when it is first asked for
}

// HistoryOf returns a node's current history, or nil if the input has none of its files.
func HistoryOf(node *timeline.Node) *History {
	if histories := Histories(node); len(histories) > 0 {
		return histories[0]
	}
	return nil
}

// Histories sorts a node's files into its history and, if the input has a copy
// of them from before a loss, a superseded one.
func Histories(node *timeline.Node) (histories []*History) {
	now, before := newPile(&History{Node: node}), newPile(&History{Node: node, Superseded: true})
	files := slices.Clone(node.WAL)
	// Newest and longest first. Snapshots and empty xlogs have no time and come last.
	slices.SortStableFunc(files, func(a, b *timeline.WALFile) int {
		return cmp.Or(cmp.Compare(b.First, a.First), cmp.Compare(b.Rows, a.Rows))
	})
	for _, file := range files {
		switch {
		case file.Instance == "" || now.hasCopyOf(file) || before.hasCopyOf(file):
		case now.supersedes(file), !file.First.Known() && before.folders[folderOf(file)] && !now.folders[folderOf(file)]:
			before.keep(file)
		default:
			now.keep(file)
		}
	}
	for _, h := range []*History{now.History, before.History} {
		slices.SortStableFunc(h.Xlogs, ByStart)
		slices.SortStableFunc(h.Snapshots, ByStart)
		h.Earlier, h.index = h.earlierEnd(files), indexOf(h.Xlogs)
		if h.queue = queueOf(h); len(h.Xlogs)+len(h.Snapshots) > 0 {
			histories = append(histories, h)
		}
	}
	return histories
}

// earlierEnd returns the end of the first xlog of which the input also has a longer copy.
func (h *History) earlierEnd(files []*timeline.WALFile) timeline.VClock {
	end, kept := h.End, map[timeline.VClock]*timeline.WALFile{}
	for _, file := range h.Xlogs {
		kept[file.Start] = file
	}
	for _, file := range files {
		longer := kept[file.Start]
		if !file.Snapshot && longer != nil && (longer.First == file.First || file.Rows == 0) && (longer.Rows > file.Rows || longer.Closed && !file.Closed) {
			end = end.Min(file.End)
		}
	}
	return end
}

// ByStart orders the files of one node.
func ByStart(a, b *timeline.WALFile) int { return cmp.Compare(a.Start.Sum(), b.Start.Sum()) }

func (h *History) add(file *timeline.WALFile) {
	if file.Snapshot {
		h.Snapshots = append(h.Snapshots, file)
	} else {
		h.Xlogs = append(h.Xlogs, file)
	}
	h.End = h.End.Max(file.Start).Max(file.End)
}

// pile is a history while its files are being picked, newest first.
type pile struct {
	*History
	starting map[timeline.VClock][]*timeline.WALFile
	folders  map[string]bool // of its xlogs
	lowest   timeline.VClock // of their starts
}

func newPile(h *History) *pile {
	return &pile{History: h, starting: map[timeline.VClock][]*timeline.WALFile{}, folders: map[string]bool{}}
}

func (p *pile) keep(file *timeline.WALFile) {
	p.add(file)
	if p.starting[file.Start] = append(p.starting[file.Start], file); file.Snapshot {
		return
	}
	if p.folders[folderOf(file)], p.lowest = true, p.lowest.Min(file.Start); len(p.Xlogs) == 1 {
		p.lowest = file.Start
	}
}

// hasCopyOf reports whether the history has the same file, or more of it. A
// superseded copy may be longer than the file that survived.
func (p *pile) hasCopyOf(file *timeline.WALFile) bool {
	return slices.ContainsFunc(p.starting[file.Start], func(kept *timeline.WALFile) bool {
		return kept.Snapshot == file.Snapshot && (file.Snapshot || (kept.First == file.First || file.Rows == 0) && (!p.Superseded || kept.Rows == file.Rows))
	})
}

// supersedes reports whether a newer xlog of the history starts before the end
// of file. Within one folder that is a fault of the WAL, not a second copy.
func (p *pile) supersedes(file *timeline.WALFile) bool {
	switch {
	case !file.First.Known():
		return false
	case slices.ContainsFunc(p.starting[file.Start], func(newer *timeline.WALFile) bool { return !newer.Snapshot }):
		return true
	case p.lowest.Covers(file.End), len(p.folders) == 1 && p.folders[folderOf(file)]:
		return false
	}
	return slices.ContainsFunc(p.Xlogs, func(newer *timeline.WALFile) bool {
		return !newer.Start.Covers(file.End) && folderOf(newer) != folderOf(file) && !file.Start.Covers(newer.End)
	})
}

func folderOf(file *timeline.WALFile) string {
	if file.Source == nil {
		return ""
	}
	return path.Dir(file.Source.Path)
}

// Name tells a superseded copy from the node as it is now.
func (h *History) Name() string {
	if h.Superseded {
		return "an earlier copy of " + h.Node.Name
	}
	return h.Node.Name
}

// Files returns snapshots and xlogs together, each snapshot before the first
// xlog that goes beyond it. In 1.6, that xlog starts before the snapshot.
func (h *History) Files() []*timeline.WALFile {
	files, snapshots := make([]*timeline.WALFile, 0, len(h.Xlogs)+len(h.Snapshots)), h.Snapshots
	for _, file := range h.Xlogs {
		for len(snapshots) > 0 && snapshots[0].Start.Sum() <= file.Start.Sum() {
			files, snapshots = append(files, snapshots[0]), snapshots[1:]
		}
		for len(files) == 0 && len(snapshots) > 0 && snapshots[0].Start.Sum() < file.End.Sum() {
			files, snapshots = append(files, snapshots[0]), snapshots[1:]
		}
		files = append(files, file)
	}
	return append(files, snapshots...)
}

// Start returns where the oldest file starts.
func (h *History) Start() timeline.VClock {
	return slices.MinFunc(slices.Concat(h.Snapshots[:min(1, len(h.Snapshots))], h.indexed().oldest), ByStart).Start
}

// Base returns the newest whole snapshot that has no row beyond a limit, or nil.
func (h *History) Base(limit timeline.VClock) *timeline.WALFile {
	for _, snapshot := range slices.Backward(h.Snapshots) {
		if snapshot.Whole() && limit.Covers(snapshot.Start) {
			return snapshot
		}
	}
	return nil
}

// Since returns the part of the history that starts with one of its snapshots,
// or all of it for nil.
func (h *History) Since(snapshot *timeline.WALFile) *History {
	at := slices.Index(h.Snapshots, snapshot)
	if at < 0 {
		return h
	}
	part := *h
	part.Snapshots = h.Snapshots[at:]
	part.Xlogs = slices.DeleteFunc(slices.Clone(h.Xlogs), func(file *timeline.WALFile) bool {
		return file.Start.Sum() < snapshot.Start.Sum() && file.End.Sum() <= snapshot.Start.Sum()
	})
	part.index = indexOf(part.Xlogs)
	return &part
}

// Continued returns the history as it would be if the node went on to apply the xlogs of another.
func (h *History) Continued(other *History) *History {
	whole := *h
	whole.Xlogs = slices.Clone(h.Xlogs)
	for _, file := range other.Xlogs {
		if !h.End.Covers(file.End) {
			whole.add(file)
		}
	}
	whole.index = indexOf(whole.Xlogs)
	return &whole
}

// Hole is rows that the node has passed and that are in none of its xlogs here,
// although earlier ones are.
type Hole struct {
	Span
	File *timeline.WALFile // the xlog that should hold them, or else the first file after them
}

// Holes returns the holes by origin and LSN.
func (h *History) Holes() (holes []Hole) {
	files := h.Files()
	for origin := timeline.ReplicaID(1); int(origin) < Origins && len(h.Xlogs) > 0; origin++ {
		later := files
		for _, rows := range h.Lacks(Span{origin, h.Xlogs[0].Start[origin] + 1, h.End[origin]}) {
			later = later[slices.IndexFunc(later, func(file *timeline.WALFile) bool { return max(file.Start[origin], file.End[origin]) >= rows.From }):]
			holes = append(holes, Hole{rows, later[0]})
		}
	}
	return holes
}

// Lacks returns the parts of a span of which the xlogs hold no readable row.
func (h *History) Lacks(rows Span) (lacking []Span) {
	if rows.Rows() == 0 {
		return nil
	}
	for digest := range h.indexed().origins[rows.Origin].digestsByLSN.Overlapping(rows.From, rows.To) {
		if before := rows.Within(Span{rows.Origin, rows.From, digest.From - 1}); before.Rows() > 0 {
			lacking = append(lacking, before)
		}
		rows.From = max(rows.From, digest.To+1)
	}
	if rows.Rows() > 0 {
		lacking = append(lacking, rows)
	}
	return lacking
}

// Holds reports whether every row of a span can be read from the xlogs.
func (h *History) Holds(rows Span) bool { return len(h.Lacks(rows)) == 0 }

// Held returns the first to the last row of an origin in the xlogs.
func (h *History) Held(origin timeline.ReplicaID) Span {
	held := h.indexed().origins[origin].held
	return Span{origin, held.From, held.To}
}

// FileWith returns the xlog that holds a row, or nil.
func (h *History) FileWith(id RowID) *timeline.WALFile {
	if at, found := h.indexed().origins[id.Origin].xlogs.First(id.LSN, id.LSN); found {
		return h.Xlogs[at]
	}
	return nil
}

// XlogsWith returns those that hold rows of a span, oldest first.
func (h *History) XlogsWith(rows Span) []*timeline.WALFile {
	return h.xlogsAt(h.indexed().origins[rows.Origin].xlogs.Overlapping(rows.From, rows.To))
}

// XlogFrom returns the place among the xlogs of the first that starts after just these replicated rows.
func (h *History) XlogFrom(start timeline.VClock) (at int, found bool) {
	sum := start.Replicated().Sum()
	return h.indexed().starts.Find(sum, sum, func(at int) bool { return h.Xlogs[at].Start.Replicated() == start.Replicated() })
}

// LastWrite returns the time of the newest row, by the node's own clock.
func (h *History) LastWrite() timeline.Time { return h.indexed().lastWrite }

// Unreadable reports whether a stretch of one of the xlogs is corrupt.
func (h *History) Unreadable() bool { return h.indexed().unreadable }

// HeaderPlace cites the start of a file.
func (h *History) HeaderPlace(file *timeline.WALFile) timeline.Place {
	return timeline.Place{Source: file.Source, Node: h.Node, Time: file.First.Add(-h.Node.Clock.Offset)}
}
