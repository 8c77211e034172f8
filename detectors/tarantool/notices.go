package tarantool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

// removal is a truncation, a drop or a mass delete. No file shows whether it was meant.
type removal struct {
	wal.Span
	history *wal.History
	at      timeline.Place
	space   *wal.Space
	cause   wal.Cause // empty for a mass delete
	tuples  int64     // -1 if unknown
}

const (
	maxNotices = 20
	// A purge is a mass delete if it is this large, or takes half of its space.
	massDelete = 1000
)

// notices returns the latest removals. Each row is cited from the first history that holds it.
func (s *replicaSet) notices(first *wal.History) (notices []detectors.Notice) {
	histories := s.Current()
	slices.SortStableFunc(histories, func(a, b *wal.History) int { return compareBools(b == first, a == first) })
	var removals []*removal
	for i, h := range histories {
		for _, r := range slices.Concat(s.emptyings(h), s.purges(h)) {
			if !slices.ContainsFunc(histories[:i], func(earlier *wal.History) bool {
				return earlier.FileWith(wal.RowID{Origin: r.Origin, LSN: r.From}) != nil
			}) && !r.space.Local && !r.space.Temporary && !wal.IsSystem(r.space.ID) {
				removals = append(removals, r)
			}
		}
	}
	slices.SortStableFunc(removals, func(a, b *removal) int { return cmp.Compare(a.at.Time, b.at.Time) })
	removals = removals[max(0, len(removals)-4*maxNotices):]
	before := s.tuplesBefore(slices.DeleteFunc(slices.Clone(removals), func(r *removal) bool { return r.cause == "" && r.tuples >= massDelete }))
	for _, r := range slices.Backward(removals) {
		if r.cause != "" {
			r.tuples = before[r]
		} else if r.tuples < massDelete && before[r] > 2*r.tuples {
			continue
		}
		if r.tuples != 0 && len(notices) < maxNotices {
			notices = append(notices, r.notice(s))
		}
	}
	slices.Reverse(notices)
	return notices
}

// emptyings reads only the parts of the xlogs that have rows of system spaces.
func (s *replicaSet) emptyings(h *wal.History) (removals []*removal) {
	if !slices.ContainsFunc(h.Xlogs, func(file *timeline.WALFile) bool {
		return slices.ContainsFunc(file.Spaces, func(e timeline.SpaceExtent) bool { return e.Space == wal.TruncateSpace || e.Space == wal.IndexSpace })
	}) {
		return nil
	}
	var dropping wal.RowID // the first of the DELETEs from system spaces that lead up to the current row
	var last wal.RowID
	for change := range s.NewReplay(s.input, h, wal.Options{Skip: func(*timeline.WALFile) bool { return true }}).Changes() {
		row := change.Row
		if change.Kind == wal.Written && row.Type == timeline.Delete && partOfDrop(row.Space) {
			if row.Origin != last.Origin || row.LSN != last.LSN+1 {
				dropping = wal.IDOf(row)
			}
			if last = wal.IDOf(row); row.Space == wal.SpaceSpace {
				last = wal.RowID{}
			}
		}
		if change.Kind != wal.Emptied || change.Space == nil {
			continue
		}
		r := &removal{Span: wal.Span{Origin: row.Origin, From: row.LSN, To: row.LSN}, history: h, at: change.Place(), space: change.Space, cause: change.Cause}
		if r.cause != wal.Truncation {
			r.From = dropping.LSN
		}
		if n := len(removals) - 1; n >= 0 && r.cause == wal.SpaceDropped && removals[n].cause == wal.PrimaryDrop && removals[n].space.ID == r.space.ID {
			removals[n].To, removals[n].cause = r.To, r.cause
		} else {
			removals = append(removals, r)
		}
	}
	return removals
}

// partOfDrop reports whether the drop of a space may delete from a space.
func partOfDrop(space uint32) bool {
	return wal.IsSystem(space) && space != wal.ClusterSpace && space != wal.UserSpace && space != wal.SchemaSpace
}

// purges joins those that go on in the next xlog.
func (s *replicaSet) purges(h *wal.History) (removals []*removal) {
	open, ends := map[uint32]*removal{}, map[uint32]timeline.Time{}
	for _, file := range h.Xlogs {
		for _, purge := range slices.SortedFunc(slices.Values(file.Purges), func(a, b timeline.Purge) int { return cmp.Compare(a.First.Offset, b.First.Offset) }) {
			space, r := s.schema.Space(purge.Space), open[purge.Space]
			switch {
			case space == nil || s.belongsToBuckets(purge.Space): // vshard deletes each bucket that it has sent
			case r != nil && r.Origin == purge.Origin && r.at.Source != file.Source && purge.First.Time.Sub(ends[purge.Space]) <= time.Second:
				r.To, r.tuples = purge.Last.LSN, r.tuples+purge.Rows
			default:
				rows := wal.Span{Origin: purge.Origin, From: purge.First.LSN, To: purge.Last.LSN}
				open[purge.Space] = &removal{Span: rows, history: h, at: file.PlaceAt(purge.First, h.Node), space: space, tuples: purge.Rows}
				removals = append(removals, open[purge.Space])
			}
			ends[purge.Space] = purge.Last.Time
		}
	}
	return removals
}

func (r *removal) notice(s *replicaSet) detectors.Notice {
	what := "emptied " + r.space.Name
	if r.tuples > 0 {
		what = fmt.Sprintf("removed %s from %s", phrase.Count(r.tuples, "tuple"), r.space.Name)
	}
	words := []string{"salvage", "--node", r.history.Node.Name, "--origin", fmt.Sprint(r.Origin), "--lsn", fmt.Sprintf("%d-%d", r.From, r.To)}
	if r.cause == "" && int64(r.Rows()) > r.tuples { // other writes lie between the deletes
		words = append(words, "--space", r.space.Name)
	}
	return detectors.Notice{
		Step:    detectors.Step{At: r.at, Claim: fmt.Sprintf("a %s on %s %s (replica id %d, %v)", cmp.Or(r.cause, "mass delete"), s.holderOf(r.Origin).Name, what, r.Origin, r.Span)},
		Count:   max(r.tuples, 0),
		Command: detectors.Command{Purpose: "If it was a mistake, write the script that undoes it", Words: append(words, "--undo", "--format", "lua")},
	}
}
