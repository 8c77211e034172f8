package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// pairing compares one copy with the one that serves. It first gathers the keys
// that may differ, each with its cause, and then replays just those.
type pairing struct {
	set        *replicaSet
	own, other *wal.History
	common     timeline.VClock
	// What each will have once all has arrived that can.
	ownLimit, otherLimit timeline.VClock

	rejected wal.RowID // the row on which the other has stopped, as it has a tuple of its own there

	suspects map[spaceKey]suspect
	differs  map[spaceKey]bool // once they are settled
	unnamed  *suspect          // of rows that one copy will never get, and that no xlog holds
	arrival  arrival           // of a missing tail that the other copy holds, if it may still come
	inexact  bool              // there may be more
	doubts   []string          // why the copies were not compared in full
	compared wal.Span          // the longest stretch of rows that were
}

// suspect is why a key may differ. Of several causes, the first to be noted counts.
type suspect struct {
	cause  any  // *missingTail, *loss, *split, forcedStart, *rewriting, concurrency, lateRow or nil
	unsent bool // rows that one copy will never get write it
}

// concurrency is the cause of a key that two masters wrote at once.
type concurrency struct{}

// rewriting is rows that a receiver skipped or changed.
type rewriting struct {
	author, receiver *wal.History
	first            [2]wal.CitedRow // on each
	last             timeline.LSN
	rows, skipped    int64
}

// difference is a key under which the copies differ for good, or may.
type difference struct {
	suspect
	key           spaceKey
	other         *wal.History
	found, wanted wal.State // on the copy that serves; on the other, once it has all that it can get
	held          wal.State // on the other, as it is
	proven        bool
}

func (s *replicaSet) pair(own, other *wal.History) *pairing {
	all := own.End.Max(other.End)
	p := &pairing{set: s, own: own, other: other, common: own.End.Min(other.End), ownLimit: all, otherLimit: all, suspects: map[spaceKey]suspect{}}
	p.differs = map[spaceKey]bool{}
	if !s.gone(other) && s.holdsRivalTuple(other.Node) == own.Node {
		row := s.EndingOf(other.Node).LinkTo(own.Node).Failure.Row
		p.rejected = wal.RowID{Origin: row.Origin, LSN: row.LSN}
	}
	p.suspectLosses()
	p.suspectMissingTails()
	p.suspectDropped()
	if !s.gone(other) || other.Earlier != other.End || own.Earlier != own.End {
		p.suspectOverlaps()
		p.suspectLateRows()
		p.suspectRows()
		p.suspectTuples()
	}
	p.suspectUnnamed()
	return p
}

// settle replays the suspects. It returns those that differ or may, and those that did and no longer do.
func (p *pairing) settle() (differences []difference, mended []difference) {
	keys := make([]spaceKey, 0, len(p.suspects))
	for key := range p.suspects {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, compareKeys)
	onOwn, onOther := p.set.keyHistories(p.own, keys), p.set.keyHistories(p.other, keys)
	order := p.writeOrder([2]map[spaceKey]*keyHistory{onOwn, onOther})
	for _, key := range keys {
		d, own, other := difference{suspect: p.suspects[key], key: key, other: p.other}, onOwn[key], onOther[key]
		if own.awaitsRowOf(p.other) && !other.awaitsRowOf(p.own) || other.awaitsRowOf(p.own) && !own.awaitsRowOf(p.other) {
			continue // one has yet to learn what became of a synchronous write
		}
		space := p.set.schema.Space(key.space)
		unordered := p.project(&d, own, other, order)
		unknown := !d.found.Known || !d.wanted.Known
		switch {
		case sameState(d.found, d.wanted), unknown && !unordered && sameState(own.end, other.end):
			if p.differedBefore(d, own, other, space) {
				mended = append(mended, d)
			}
			continue
		case !d.unsent && (p.set.forcedStartOf(p.own.Node) != nil || p.own.Unreadable()) && own.insertsBeyond(p.other.End):
			continue // a client has put another tuple in place of a skipped one, on which the other copy stops
		case p.set.gone(p.other) && !d.unsent && !d.isDroppedBy(p.own.Node):
			continue
		case d.unsent || !other.hasWriteBeyond(p.own.End):
			d.proven = !unknown
		default: // rows on their way may still meet in another order
			x, y := own.at(p.common, space), other.at(p.common, space)
			if sameState(x.State, y.State) {
				continue
			}
			d.proven = !unknown && differentStates(x.State, y.State)
		}
		if _, raced := d.cause.(concurrency); d.proven || !raced || d.unsent { // the signature for conflicts weighs the rest
			d.found = own.end
			differences, p.differs[key] = append(differences, d), true
		}
	}
	return differences, mended
}

// project says what each copy holds under a key once it has had all that can reach it. It reports
// whether the copies may agree on the older of two writes, which the clocks cannot put in order.
func (p *pairing) project(d *difference, own, other *keyHistory, order *writeOrder) (unordered bool) {
	space := p.set.schema.Space(d.key.space)
	d.held, d.found = other.end, other.onto(own.end, p.own.End, p.ownLimit, space)
	d.wanted = own.lessPartialRepair(other, p.own.End).onto(other.end, p.other.End, p.otherLimit, space)
	if st, ok := d.cause.(*missingTail); ok && st.mayArrive {
		p.foresee(own, other, d.wanted, space)
	}
	if !sameState(d.found, d.wanted) {
		return false
	}
	switch written, ambiguous := order.tupleOf([2]*keyHistory{own, other}, space); {
	case differentStates(d.found, written):
		d.suspect, d.wanted = suspect{lateRow{}, true}, written
	case p.stopsOn(own): // the rows that would make them equal never come
		d.suspect, d.found, d.wanted = suspect{concurrency{}, true}, own.end, other.end
	case ambiguous:
		d.suspect, d.wanted, unordered = suspect{concurrency{}, true}, wal.State{}, true
	}
	return unordered
}

// stopsOn reports whether the other copy has stopped on a write to a key, under which it has a tuple of its own.
func (p *pairing) stopsOn(key *keyHistory) bool {
	return slices.ContainsFunc(key.steps, func(s step) bool { return s.row != nil && wal.IDOf(s.row) == p.rejected })
}

func (d difference) isDroppedBy(node *timeline.Node) bool {
	cause, ok := d.cause.(forcedStart)
	return ok && cause.node == node
}

// differedBefore reports whether a key that is right now was not so in an
// earlier collection, or was set to just the tuple that lost rows would have left.
func (p *pairing) differedBefore(d difference, own, other *keyHistory, space *wal.Space) bool {
	ownThen, otherThen := p.own.Earlier, p.other.Earlier
	if ownThen != p.own.End || otherThen != p.other.End {
		found, held := own.at(ownThen, space).State, other.at(otherThen, space).State
		return differentStates(other.onto(found, ownThen, p.ownLimit.Min(otherThen), space), own.onto(held, otherThen, ownThen, space))
	}
	if !d.unsent {
		return false
	}
	found, wanted := own.at(p.common, space).State, other.end
	for _, s := range own.steps {
		if s.row != nil && s.row.LSN > p.other.End[s.row.Origin] {
			next := after(found, s.row, space)
			if len(s.row.Ops) == 0 && differentStates(found, wanted) && sameState(next, wanted) && len(next.Tuple) > 0 {
				return true
			}
			found, wanted = next, after(wanted, s.row, space)
		}
	}
	return false
}

// awaitsRowOf reports whether the key has a write in the synchronous queue that another node holds too.
func (t *keyHistory) awaitsRowOf(h *wal.History) bool {
	return slices.ContainsFunc(t.pending, func(id wal.RowID) bool { return id.LSN <= h.End[id.Origin] })
}

func (t *keyHistory) hasWriteBeyond(clock timeline.VClock) bool {
	return slices.ContainsFunc(t.steps, func(s step) bool { return s.row != nil && s.row.LSN > clock[s.row.Origin] })
}

func (t *keyHistory) insertsBeyond(clock timeline.VClock) bool {
	return slices.ContainsFunc(t.steps, func(s step) bool {
		return s.row != nil && s.row.Type == timeline.Insert && s.row.LSN > clock[s.row.Origin]
	})
}
