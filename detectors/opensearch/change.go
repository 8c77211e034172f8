package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
)

// proof says how well the input shows a change of primary.
type proof uint8

const (
	unseen   proof = iota
	hinted         // the signs fit another story too
	inferred       // it follows from what the nodes did, and from no promotion being logged
	stated
)

// change is a shard getting another primary: by a hand-off, which keeps the
// primary term, or by the promotion of a replica, which raises it.
type change struct {
	promotion bool
	proof     proof
	from, to  string // either may be unknown
	term      int64  // of a promotion, if known

	at    timeline.Place // it has no time if only a listing shows the change
	since timeline.Time  // the earliest that it can have happened

	position int // among the shard's changes

	records []timeline.Place // of a promotion: all that the nodes logged about it

	corroborated bool             // an inferred hand-off has a hint besides
	before       []detectors.Step // evidence that comes before at
	after        []detectors.Step
	claim        string // what at shows, for a hand-off
}

func (c *change) isDated() bool { return c.at.Time.Known() }

// seenBefore returns a record of the change that comes earlier in the same
// node's log as a fault, and so orders the two without comparing clocks.
func (c *change) seenBefore(fault timeline.Place) timeline.Place {
	for _, at := range c.records {
		if at.Node == fault.Node && at.Time.Known() && at.Time <= fault.Time {
			return at
		}
	}
	return timeline.Place{}
}

func (c *change) noun() string {
	if c.promotion {
		return "promotion"
	}
	return "hand-off"
}

// route is " from a to b", less what is unknown.
func (c *change) route() (route string) {
	if c.from != "" {
		route = " from " + c.from
	}
	if c.to != "" {
		route += " to " + c.to
	}
	return route
}

// act is a node doing what only a primary does.
type act struct {
	mention
	began      timeline.Time // it was primary then; at is when it finished
	builds     string        // the target, if the act is a recovery
	secondHand bool          // a replica took the node for its primary, which may be old news
}

func byTime(a, b mention) int { return cmp.Compare(a.at.Time, b.at.Time) }

// tracePrimary works out the changes of primary.
func (s *shard) tracePrimary() {
	s.acts = slices.DeleteFunc(s.acts, func(a act) bool { return !a.at.Time.Known() || a.node == "" })
	slices.SortStableFunc(s.acts, func(a, b act) int { return byTime(a.mention, b.mention) })
	slices.SortStableFunc(s.recoveries, func(a, b *recovery) int { return cmp.Compare(a.at.Time, b.at.Time) })
	s.makeLookups()
	s.joinPromotions()
	s.changes = slices.Concat(s.handOffs(), s.promotions)
	slices.SortStableFunc(s.changes, func(a, b *change) int { return cmp.Compare(a.at.Time, b.at.Time) })
	for i, c := range s.changes {
		if c.position = i; !c.promotion {
			s.handedOff[c.at] = true
		} else if c.isDated() {
			s.nameNewPrimary(c)
			s.nameOldPrimary(c)
		}
	}
}

// actsAfter returns the acts that ended after a time.
func (s *shard) actsAfter(t timeline.Time) []act {
	return between(s.acts, act.time, t+1, timeline.EndOfTime)
}

// listedPrimary returns the primary, if all listings agree on it.
func (s *shard) listedPrimary() (mention, bool) {
	if len(s.listedPrimaries) == 0 {
		return mention{}, false
	}
	first := s.listedPrimaries[0]
	return first, !slices.ContainsFunc(s.listedPrimaries, func(m mention) bool { return m.node != first.node })
}

func (a act) claim() string {
	switch {
	case a.secondHand:
		return fmt.Sprintf("a replica copies from %s, so that node is the primary by now", a.node)
	case a.builds != "":
		return fmt.Sprintf("%s builds a copy on %s, so it is the primary by now", a.node, a.builds)
	}
	return a.node + " acts as the primary"
}

// claimOf says what the record of a change shows.
func (s *shard) claimOf(c *change) string {
	if !c.promotion {
		return c.claim
	}
	claim := fmt.Sprintf("a replica of %s was promoted to primary", s.Label())
	if c.to != "" {
		claim = fmt.Sprintf("the replica of %s on %s was promoted to primary", s.Label(), c.to)
	}
	if c.term != 0 {
		claim += fmt.Sprintf(", for term %d", c.term)
	}
	return claim
}

// states shows who was primary before and after a change.
func (s *shard) states(c *change) (states []detectors.State) {
	if c == nil || !c.isDated() {
		return nil
	}
	var from, to timeline.Time
	position := c.position
	if position > 0 {
		from = s.changes[position-1].at.Time
	}
	if position+1 < len(s.changes) {
		to = s.changes[position+1].at.Time
	}
	if c.from != "" {
		states = append(states, s.primaryState(c.from, from, c.at.Time))
	}
	if c.to != "" {
		states = append(states, s.primaryState(c.to, c.at.Time, to))
	}
	return states
}

// stateAt shows who was primary at a time, if that is known.
func (s *shard) stateAt(t timeline.Time) []detectors.State {
	var since act
	if earlier := between(s.takeovers, act.time, 0, t); len(earlier) > 0 {
		since = earlier[len(earlier)-1]
	}
	for _, c := range slices.Backward(between(s.changes, (*change).time, since.at.Time, t)) {
		if c.proof > hinted {
			return s.states(c)
		}
	}
	if since.node == "" {
		return nil
	}
	return []detectors.State{s.primaryState(since.node, since.at.Time, t)}
}

func (s *shard) primaryState(node string, from, to timeline.Time) detectors.State {
	return detectors.State{Node: s.cluster.reportName(node), Label: "primary of " + s.Label(), From: from, To: to}
}
