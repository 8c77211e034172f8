package salvage

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// These are numbers of keys in one transaction. The script takes about a second and
// 12 MiB of Lua's memory for each 10,000, during which the server does nothing else.
const (
	largeCommit   = 10_000
	largestCommit = 100_000
)

// settle gives every change its status, and makes each start from what the server holds by then.
func (s *side) settle() {
	if s.job.Undo {
		s.reverse()
	}
	s.link()
	for tx, unit := range s.units() {
		if len(unit) == 0 {
			continue
		}
		why, culprit := tx.cause, unit[0].key
		if why == restorable {
			why, culprit = s.judge(tx, unit)
		}
		for i := range unit {
			c, k := &unit[i], &s.keys[unit[i].key]
			c.cause, c.culprit = why, culprit
			k.blocked = k.blocked || why.isApart()
		}
		if why == restorable && len(unit) > largeCommit && !s.inParts(unit) {
			s.warn("a transaction of %d keys is one commit, and the server does nothing else for some seconds; choose a quiet hour", len(unit))
		}
	}
	for i, c := range s.changes {
		if k := &s.keys[c.key]; c.cause == restorable {
			k.written, k.lastWritten = k.written+1, int32(i)
		}
	}
}

// reverse turns the changes into those that take them back.
func (s *side) reverse() {
	slices.Reverse(s.transactions)
	slices.Reverse(s.changes)
	count := int32(len(s.changes))
	for i := range s.transactions {
		tx := &s.transactions[i]
		if tx.from, tx.to = count-tx.to, count-tx.from; tx.cause == definesSchema && tx.from == tx.to &&
			slices.ContainsFunc(s.dropped, func(space *wal.Space) bool { return space.ID == tx.subject }) {
			tx.cause = partOfDrop
		}
	}
	for i := range s.changes {
		c := &s.changes[i]
		c.was, c.now, c.adds = c.now, c.was, unknown
	}
}

// link tells each key of its changes.
func (s *side) link() {
	for i, c := range slices.Backward(s.changes) {
		s.keys[c.key].first = int32(i)
	}
	for i, c := range s.changes {
		s.keys[c.key].last = int32(i)
	}
	for _, unit := range s.units() {
		for _, c := range unit {
			s.keys[c.key].shared = s.keys[c.key].shared || len(unit) > 1
		}
	}
}

// judge decides on one unit, after those before it.
func (s *side) judge(tx *transaction, unit []change) (why cause, culprit int32) {
	culprit = unit[0].key
	if len(s.marks) > 0 && s.marks[s.mark(tx, unit)] || !slices.ContainsFunc(unit, s.lacksResult) {
		return alreadyDone, culprit
	}
	if k := &s.keys[culprit]; s.holder != nil && !k.shared && !k.moved && !k.blocked && k.since == untouched &&
		s.values.same(s.changes[k.first].was, s.changes[k.last].now) {
		return cancelsOut, culprit
	}
	var rebased [][2]stored
	inParts := s.inParts(unit)
	if len(unit) > largestCommit && !inParts {
		return tooLarge, culprit
	}
	for i := range unit {
		c := &unit[i]
		if inParts && !s.lacksResult(*c) { // a run that was cut short has written it
			continue
		}
		was, now, why := s.rebase(c)
		if why != restorable {
			return why, c.key
		}
		if !inParts {
			rebased = append(rebased, [2]stored{was, now})
		}
	}
	for i := range unit {
		if i < len(rebased) {
			unit[i].was, unit[i].now = rebased[i][0], rebased[i][1]
		}
		s.keys[unit[i].key].held = unit[i].now
	}
	return restorable, culprit
}

// inParts reports whether a unit undoes a mass delete. Like the undo of a truncate it
// changes no tuple that is there, so it need not stall the server for one commit.
func (s *side) inParts(unit []change) bool {
	return s.job.Undo && len(unit) > largeCommit && !slices.ContainsFunc(unit, func(c change) bool { return c.was != absent })
}

// lacksResult is false if somebody has brought the key to where its last change leaves it.
func (s *side) lacksResult(c change) bool {
	k := &s.keys[c.key]
	return !k.moved || k.since == addedTo || k.since == byRival || !s.values.same(k.held, s.changes[k.last].now)
}

// rebase returns what a change does to the tuple that the server holds by then.
func (s *side) rebase(c *change) (was, now stored, why cause) {
	k := &s.keys[c.key]
	switch {
	case s.holder == nil && s.restores[k.first].Reason != "":
		return 0, 0, refusedByAccount
	case k.since > addedTo, k.since == addedTo && c.adds == unknown:
		return 0, 0, writtenSince
	case k.blocked:
		return 0, 0, buildsOnApart
	case c.now == unknown, c.was == unknown && s.job.Undo:
		return 0, 0, unknownResult
	case c.was == unknown:
		return unknown, c.now, restorable
	case !s.values.differ(k.held, c.was):
		return c.was, c.now, restorable
	case k.since != addedTo || k.held == absent:
		return 0, 0, holdsOther
	}
	tuple := s.values.get(k.held)
	for _, operations := range s.values.get(c.adds).Items() {
		var err error
		row := &timeline.Row{Type: timeline.Update, Ops: operations, IndexBase: 1}
		if tuple, err = wal.After(tuple, row, s.spaceList[k.space].definition); err != nil {
			return 0, 0, unknownResult
		}
	}
	return k.held, s.values.put(tuple), restorable
}
