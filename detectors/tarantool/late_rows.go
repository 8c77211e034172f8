package tarantool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// lateRow is the cause of a key under which an older row of one master stands in place of a newer write of another.
type lateRow struct{}

// hasTriggers reports whether a node has been seen to change or skip rows as it applied them.
func (s *replicaSet) hasTriggers() bool {
	for _, rows := range s.review().rewritten {
		if rows > 0 {
			return true
		}
	}
	return false
}

// writeOrder puts the rows of two nodes into the order in which their clients wrote them.
type writeOrder struct {
	histories [2]*wal.History
	offset    wal.Offset
	authored  map[wal.RowID]wal.CitedRow // the rows that one got from the other, with their author's times
	stopped   bool                       // on a conflict, which shows that the two wrote side by side
}

// writeOrder returns nil unless two copies may seem to agree on a tuple that neither should hold. That takes
// a promotion, and a stop or a missing tail that keeps the newer write from meeting the older one.
func (p *pairing) writeOrder(keys [2]map[spaceKey]*keyHistory) *writeOrder {
	s := p.set
	stopped := slices.ContainsFunc(s.present(), s.StoppedOnConflict)
	apart := stopped || slices.ContainsFunc(s.missingTails(), func(st *missingTail) bool { return st.files == p.other && st.cause == takenOver })
	if term, _ := s.tookOver(); !apart || !term.Declared || p.own.Node != s.master() || s.gone(p.other) || s.hasTriggers() || s.storesBuckets() {
		return nil
	}
	o := &writeOrder{[2]*wal.History{p.own, p.other}, wal.OffsetOf(p.own, p.other), map[wal.RowID]wal.CitedRow{}, stopped}
	for side, author := range o.histories {
		var received []wal.RowID
		for key, t := range keys[1-side] {
			known := keys[side][key].writes()
			for id := range t.writes() {
				if id.Origin == author.Node.ReplicaID && known[id] == nil {
					received = append(received, id)
				}
			}
		}
		maps.Copy(o.authored, author.Find(s.input, received...))
	}
	return o
}

func (t *keyHistory) writes() map[wal.RowID]*timeline.Row {
	rows := map[wal.RowID]*timeline.Row{}
	for _, s := range t.steps {
		if s.row != nil {
			rows[wal.IDOf(s.row)] = s.row
		}
	}
	return rows
}

// tupleOf returns what that order leaves under a key. It is ambiguous if both
// wrote side by side, and the offsets that the clocks can have give different orders.
func (o *writeOrder) tupleOf(keys [2]*keyHistory, space *wal.Space) (state wal.State, ambiguous bool) {
	if o == nil || o.offset.Least > o.offset.Most || keys[0].cut || keys[1].cut {
		return state, false
	}
	base, rows := o.rowsOf(keys)
	// Each node's own rows keep the order of their LSNs, unless its clock was set back.
	slices.SortFunc(rows, func(a, b *timeline.Row) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.LSN, b.LSN))
	})
	for i := 1; i < len(rows); i++ {
		if rows[i].Origin == rows[i-1].Origin && rows[i].Time < rows[i-1].Time {
			return state, false
		}
	}
	orderAt := func(ahead time.Duration) []*timeline.Row {
		at := func(row *timeline.Row) timeline.Time {
			if row.Origin == o.histories[1].Node.ReplicaID {
				return row.Time.Add(-ahead)
			}
			return row.Time
		}
		return slices.SortedStableFunc(slices.Values(rows), func(a, b *timeline.Row) int { return cmp.Compare(at(a), at(b)) })
	}
	ordered := orderAt(o.offset.Least)
	if !slices.Equal(ordered, orderAt(o.offset.Most)) {
		return state, o.stopped
	}
	for _, row := range ordered {
		base = after(base, row, space)
	}
	return base, false
}

// rowsOf returns the writes to a key as their authors logged them, and a tuple
// that precedes them all. It returns none if the files of the two lack a part.
func (o *writeOrder) rowsOf(keys [2]*keyHistory) (base wal.State, rows []*timeline.Row) {
	writes, all := [2]map[wal.RowID]*timeline.Row{keys[0].writes(), keys[1].writes()}, map[wal.RowID]*timeline.Row{}
	for side, key := range keys {
		if slices.ContainsFunc(key.steps, func(s step) bool { return s.row == nil && !s.from.Covers(s.to) }) {
			return base, nil
		}
		for id, row := range writes[side] {
			written := *row // not the author's row itself, which for a truncation is one of another space
			if id.Origin != o.histories[side].Node.ReplicaID {
				written.Time = cmp.Or(o.authored[id].Row, writes[1-side][id], new(timeline.Row)).Time
			}
			if !written.Time.Known() || id.Origin != o.histories[0].Node.ReplicaID && id.Origin != o.histories[1].Node.ReplicaID {
				return base, nil
			}
			all[id] = &written
		}
	}
	rows = slices.Collect(maps.Values(all))
	for side, key := range keys {
		if !slices.ContainsFunc(rows, func(row *timeline.Row) bool {
			return writes[side][wal.IDOf(row)] == nil && row.LSN <= o.histories[side].End[row.Origin]
		}) {
			return key.base, rows
		}
	}
	return base, nil
}
