package tarantool

import (
	"cmp"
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
	own, other *wal.History
	offset     wal.Offset
	authored   map[wal.RowID]wal.CitedRow // the other's rows, with its times
	stopped    bool                       // on a conflict, which shows that the two wrote side by side
}

// writeOrder returns nil unless two copies may seem to agree on a tuple that neither should hold. That takes
// a promotion, and a stop or a missing tail that keeps the newer write from meeting the older one.
func (p *pairing) writeOrder(onOwn map[spaceKey]*keyHistory) *writeOrder {
	s := p.set
	stopped := slices.ContainsFunc(s.present(), s.StoppedOnConflict)
	apart := stopped || slices.ContainsFunc(s.missingTails(), func(st *missingTail) bool { return st.files == p.other && st.cause == takenOver })
	if term, _ := s.tookOver(); !apart || !term.Declared || p.own.Node != s.master() || s.gone(p.other) || s.hasTriggers() || s.storesBuckets() {
		return nil
	}
	var received []wal.RowID
	for _, key := range onOwn {
		for _, step := range key.steps {
			if step.row != nil && step.row.Origin == p.other.Node.ReplicaID {
				received = append(received, wal.IDOf(step.row))
			}
		}
	}
	return &writeOrder{p.own, p.other, wal.OffsetOf(p.own, p.other), p.other.Find(s.input, received...), stopped}
}

// tupleOf returns what that order leaves under a key. It is ambiguous if both wrote side by side, and the offsets that the clocks can have give different orders.
func (o *writeOrder) tupleOf(own, other *keyHistory, space *wal.Space) (state wal.State, ambiguous bool) {
	if o == nil || o.offset.Least > o.offset.Most || own.cut || other.cut {
		return state, false
	}
	rows, ok := o.rowsOf(own, other)
	if !ok {
		return state, false
	}
	orderAt := func(ahead time.Duration) []*timeline.Row {
		at := func(row *timeline.Row) timeline.Time {
			if row.Origin == o.other.Node.ReplicaID {
				return row.Time.Add(-ahead)
			}
			return row.Time
		}
		return slices.SortedStableFunc(slices.Values(rows), func(a, b *timeline.Row) int { return cmp.Compare(at(a), at(b)) })
	}
	ordered, state := orderAt(o.offset.Least), own.base
	if !slices.Equal(ordered, orderAt(o.offset.Most)) {
		return wal.State{}, o.stopped
	}
	for _, row := range ordered {
		state = after(state, row, space)
	}
	return state, false
}

// rowsOf returns the writes to a key as their authors logged them, unless the files of the two lack one.
func (o *writeOrder) rowsOf(own, other *keyHistory) (rows []*timeline.Row, ok bool) {
	for _, s := range own.steps {
		switch {
		case s.row == nil && s.from.Covers(s.to):
		case s.row == nil:
			return nil, false
		case s.row.Origin == o.own.Node.ReplicaID:
			rows = append(rows, s.row)
		default:
			rows = append(rows, o.authored[wal.IDOf(s.row)].Row)
		}
	}
	listed := map[wal.RowID]bool{}
	for _, s := range own.steps {
		if s.row != nil {
			listed[wal.IDOf(s.row)] = true
		}
	}
	for _, s := range other.steps {
		switch {
		case s.row == nil && o.own.End.Max(s.from).Covers(s.to), s.row != nil && listed[wal.IDOf(s.row)]:
		case s.row != nil && s.row.LSN <= o.own.End[s.row.Origin]: // the base has it, and so is no start for older rows
			return nil, false
		case s.row == nil || s.row.Origin != o.other.Node.ReplicaID:
			return nil, false
		default:
			rows = append(rows, s.row)
		}
	}
	return rows, !slices.ContainsFunc(rows, func(row *timeline.Row) bool { return row == nil || !row.Time.Known() })
}
