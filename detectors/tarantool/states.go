package tarantool

import (
	"cmp"
	"slices"
	"sort"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
)

// How many states a picture shows: of a replica set, and around one of its findings, which may be as many as the states.
const (
	mostStates       = 200
	mostStatesAround = 40
)

// listMasters returns when each node was master, or wrote rows of its own.
func (s *replicaSet) listMasters() (states []detectors.State) {
	for _, term := range s.Terms().Masters {
		state := detectors.State{Node: term.Node.Name, Label: "master", From: term.From, To: term.To}
		if !term.Declared || !term.To.Known() {
			state.To = term.LastWrite.Time
		}
		states = append(states, state)
	}
	return states
}

// listRoles adds to the masters who followed whom.
func (s *replicaSet) listRoles() []detectors.State {
	states := slices.Clone(s.masterStates())
	for _, link := range s.Terms().Links {
		if link.Upstream != nil && link.Upstream != link.Follower {
			states = append(states, detectors.State{Node: link.Follower.Name, Label: "follows " + link.Upstream.Name, From: link.From, To: link.To})
		}
	}
	slices.SortStableFunc(states, func(a, b detectors.State) int { return cmp.Compare(a.From, b.From) })
	return states
}

// latest copies the last of some states.
func latest(states []detectors.State) []detectors.State {
	return slices.Clone(states[max(0, len(states)-mostStates):])
}

// around copies those of some sorted states that begin nearest to a time, or else the last.
func around(states []detectors.State, at timeline.Time) []detectors.State {
	begun := sort.Search(len(states), func(i int) bool { return at.Known() && states[i].From > at })
	from := max(0, min(begun-mostStatesAround/2, len(states)-mostStatesAround))
	return slices.Clone(states[from:min(from+mostStatesAround, len(states))])
}
