package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// arrival is what a missing tail does to the copy that serves, both if it stays away and if it still comes.
type arrival struct {
	lastNeeded     timeline.LSN // the last of its rows without which a key is wrong
	firstDuplicate timeline.LSN // the first on which the applier would stop
	overwrites     bool         // a key would end up wrong
}

func (a arrival) harmsEitherWay() bool {
	return a.lastNeeded > 0 && (a.overwrites || a.firstDuplicate > 0 && a.firstDuplicate <= a.lastNeeded)
}

// harmsEitherWay reports whether some key is wrong without a missing tail, and some key would be wrong with it.
// Where a trigger has been seen to change rows, it may settle the collision.
func (v *verdict) harmsEitherWay(st *missingTail) bool {
	return st.cause == takenOver && !v.set.hasTriggers() && slices.ContainsFunc(v.pairings, func(p *pairing) bool { return p.other == st.files && p.arrival.harmsEitherWay() })
}

// foresee applies the rows of a missing tail to one key of the copy that serves. Wanted is the tuple that the right order leaves.
func (p *pairing) foresee(own, other *keyHistory, wanted wal.State, space *wal.Space) {
	before, state, skips := other.at(p.common, space).State, own.end, p.set.LogOf(p.own.Node).SkipsOption.Known()
	var last timeline.LSN
	var replaced bool
	for _, s := range other.steps {
		switch {
		case s.row == nil && !p.own.End.Max(s.from).Covers(s.to):
			return
		case s.row == nil || s.row.LSN <= p.own.End[s.row.Origin]:
			continue
		case s.row.Type != timeline.Insert || len(state.Tuple) == 0:
			state, replaced = after(state, s.row, space), len(s.row.Tuple) > 0 && len(s.row.Ops) == 0 || replaced && len(s.row.Ops) > 0
		case !skips && (p.arrival.firstDuplicate == 0 || s.row.LSN < p.arrival.firstDuplicate):
			p.arrival.firstDuplicate = s.row.LSN
		}
		last = s.row.LSN
	}
	if !wanted.Known { // the newer writes are only in a snapshot
		if sameState(own.end, before) {
			wanted = other.end
		} else if replaced && differentStates(own.end, before) && differentStates(state, own.end) {
			p.arrival.overwrites = true
		}
	}
	if differentStates(own.end, wanted) {
		p.arrival.lastNeeded = max(p.arrival.lastNeeded, last)
	}
	p.arrival.overwrites = p.arrival.overwrites || differentStates(state, wanted)
}
