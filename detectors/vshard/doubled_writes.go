package vshard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
)

// markedRow is a row of a sharded space, and where it lies.
type markedRow struct {
	bucket.Mark
	rowFact
}

// inWriteOrder sorts rows by time, and those of one moment by LSN.
func inWriteOrder(rows []markedRow) []markedRow {
	return slices.SortedFunc(slices.Values(rows), func(a, b markedRow) int {
		return cmp.Or(earlier(a.At, b.At), cmp.Compare(a.Row.LSN, b.Row.LSN), cmp.Compare(a.Space, b.Space), cmp.Compare(a.Key, b.Key))
	})
}

func listed(rows []markedRow) []rowFact {
	facts := []rowFact{}
	for _, row := range rows[:min(len(rows), maxListed)] {
		facts = append(facts, row.rowFact)
	}
	return facts
}

func rangesOf(rows []markedRow, side string) (ranges []detectors.Writes) {
	for _, row := range rows {
		ranges = appendWrite(ranges, side, row.Mark)
	}
	return ranges
}

// copyWrites is the application's writes to one copy of the doubled buckets.
type copyWrites struct {
	rows         []markedRow
	unattributed int // updates and deletes of keys whose bucket the files do not show
	buckets      map[vshard.BucketID]bool
}

func (w *copyWrites) add(h *keyHistory, e *bucket.Entry) {
	row := markedRow{e.Mark, h.fact()}
	row.Op = strings.ToLower(wal.TypeName(e.Request.Type))
	w.rows, w.buckets[h.bucket] = append(w.rows, row), true
}

func (w *copyWrites) times() []int64 {
	var sample marks
	for _, row := range w.rows {
		sample.add(row.At.Time)
	}
	return sample.times
}

// harm is the writes that a doubling's copies took. A side is nil if its xlogs, or its schema, are not in the input.
type harm struct {
	stale, moved *copyWrites
	deleted      []markedRow // the collector's deletions of rows that the stale copy had taken writes to

	doubling     *doubling
	overlaps     map[vshard.BucketID]*overlap
	destinations []*replicaset
	earliest     timeline.Time // when the first bucket left, by the stale master's clock
}

func (d *doubling) newHarm() *harm {
	h := &harm{doubling: d, overlaps: map[vshard.BucketID]*overlap{}}
	for _, o := range d.overlaps {
		if o.tenure.Start == nil || !o.since.Time.Known() {
			continue
		}
		h.overlaps[o.bucket], h.earliest = o, min(cmp.Or(h.earliest, o.left()), o.left())
		for _, set := range o.destinations() {
			if !slices.Contains(h.destinations, set) {
				h.destinations = append(h.destinations, set)
			}
		}
	}
	if len(h.overlaps) == 0 {
		return h
	}
	if d.stale.hasShardedRows() {
		h.stale = &copyWrites{buckets: map[vshard.BucketID]bool{}}
	}
	if !slices.ContainsFunc(h.destinations, func(set *replicaset) bool { return !slices.ContainsFunc(set.instances, (*instance).hasShardedRows) }) {
		h.moved = &copyWrites{buckets: map[vshard.BucketID]bool{}}
	}
	return h
}

func (in *instance) hasShardedRows() bool {
	return in.ledger != nil && len(in.ledger.ShardedSpaces()) > 0
}

// left returns when the other copy came to be, by the stale master's clock.
func (o *overlap) left() timeline.Time {
	return o.since.Time.Add(-o.stale.set.cluster.lead(timeline.Place{Node: o.stale.Node, Time: o.since.Time}, o.since).by)
}

// destinations returns the replicasets that held the moved copy, in turn.
func (o *overlap) destinations() (sets []*replicaset) {
	if o.transfer == nil {
		return []*replicaset{o.other}
	}
	path, _ := o.transfer.path()
	for _, t := range path {
		sets = append(sets, t.to)
	}
	return sets
}

// add counts the writes to one key.
func (h *harm) add(histories []*keyHistory, unplaced []*bucket.Entry) {
	stale := h.doubling.stale
	for _, e := range unplaced {
		in := h.doubling.cluster.sourceOf(e)
		switch {
		case !e.Own() || e.At.Time <= h.earliest:
		case in == stale && h.stale != nil:
			h.stale.unattributed++
		case h.moved != nil && slices.Contains(h.destinations, in.set):
			h.moved.unattributed++
		}
	}
	for _, history := range histories {
		o := h.overlaps[history.bucket]
		if o == nil {
			continue
		}
		if h.stale != nil {
			h.addStale(history, o)
		}
		for _, w := range history.writes {
			if h.moved != nil && w.purpose == applied && o.isToMovedCopy(w) {
				h.moved.add(history, w.Entry)
			}
		}
	}
}

func (h *harm) addStale(history *keyHistory, o *overlap) {
	written := false
	for _, e := range history.entries[o.stale] {
		within := e.Position > o.tenure.Start.Seen.Position() && (o.tenure.End == nil || e.Position <= o.tenure.End.Seen.Position())
		switch {
		case e.Own() && within && e.At.Time > o.left():
			h.stale.add(history, e)
			written = true
		case written && e.Before.Tuple != nil && purposeOf(e, o.bucket) == collected:
			h.deleted, written = append(h.deleted, markedRow{e.Mark, history.fact()}), false
		}
	}
}

// isToMovedCopy reports whether a write is to the copy that came from the stale one.
func (o *overlap) isToMovedCopy(w *write) bool {
	changes := w.in.ledger.Until(o.bucket, w.Position)
	if len(changes) == 0 || !changes[len(changes)-1].Status.Owned() {
		return false
	}
	if o.transfer == nil {
		return w.in.set == o.other && w.At.Time > o.tenure.Start.By
	}
	path, _ := o.transfer.path()
	switch t := first(path, func(t *transfer) bool { return t.to == w.in.set }); {
	case t == nil:
		return false
	case t.arrival == nil:
		return w.At.Time > t.moment().Time
	default:
		return changes[len(changes)-1].Seen.Covers(t.arrival.Row)
	}
}

// finish puts the rows, which came by key, in the order written.
func (h *harm) finish() {
	h.deleted = inWriteOrder(h.deleted)
	for _, side := range []*copyWrites{h.stale, h.moved} {
		if side != nil {
			side.rows = inWriteOrder(side.rows)
		}
	}
}

// writtenOnBoth returns the buckets that need a merge rather than a choice.
func (h *harm) writtenOnBoth() []vshard.BucketID {
	return slices.DeleteFunc(sortedIDs(h.stale.buckets), func(id vshard.BucketID) bool { return !h.moved.buckets[id] })
}

// appliedWhenWritingAfter returns the other origins' rows that the instance had applied when it first wrote after a time.
func (in *instance) appliedWhenWritingAfter(t timeline.Time) timeline.VClock {
	for _, run := range in.runs() {
		if run.Origin == in.ledger.ID && run.file.PlaceAt(run.Last, in.Node).Time > t {
			return run.after
		}
	}
	return in.ledger.History.End
}
