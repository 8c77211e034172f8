package opensearch

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// recovery is a primary having built a copy on another node. At the default
// log level, only what happens next tells whether the copy took over.
type recovery struct {
	from, to  string
	at        timeline.Place // its last record
	finalized bool
	handOff   timeline.Place // the TRACE record that says so
	blocked   timeline.Place // some shard's hand-off, logged during its last step
}

// listedRecovery is a recovery, or a move under way, in API output.
type listedRecovery struct {
	from, to string
	role     event.Role
	at       timeline.Place
}

func (s *shard) addFinalized(source mention, e event.RecoveryFinalized, blocked timeline.Place) {
	var r *recovery
	for _, open := range slices.Backward(s.recoveries) {
		if open.at.Node != source.at.Node || source.at.Time.Sub(open.at.Time) > e.Took+allowedSkew {
			break
		}
		if !open.finalized && open.to == e.Target {
			r = open
		}
	}
	if r == nil {
		r = &recovery{from: source.node, to: e.Target}
		s.recoveries = append(s.recoveries, r)
	}
	began := source.at.Time.Add(-e.Took)
	if r.at, r.finalized = source.at, true; blocked.Time.Known() && began <= blocked.Time && blocked.Time <= source.at.Time {
		r.blocked = blocked
	}
	s.acts = append(s.acts, act{mention: source, began: began, builds: e.Target})
}

// handOffs judges each logged recovery, and adds those that are only listed.
func (s *shard) handOffs() (changes []*change) {
	listedAs := map[*recovery][]listedRecovery{}
	var unlogged []listedRecovery
	for _, listed := range slices.Concat(s.listedRecoveries, s.listedMoves) {
		if r := s.loggedAs(listed); r != nil {
			listedAs[r] = append(listedAs[r], listed)
		} else {
			unlogged = append(unlogged, listed)
		}
	}
	for _, r := range s.recoveries {
		if c := s.handOffIn(r, listedAs[r]); c.proof != unseen {
			changes = append(changes, c)
		}
	}
	// Several listings may show one recovery. That which says most goes first.
	slices.SortStableFunc(unlogged, func(a, b listedRecovery) int { return a.vagueness() - b.vagueness() })
	for i, listed := range unlogged {
		proof, claim := s.weigh(listed)
		if proof == unseen {
			continue
		}
		repeated := slices.ContainsFunc(unlogged[:i], listed.matches) ||
			slices.ContainsFunc(s.listedRecoveries, func(other listedRecovery) bool {
				return other.vagueness() < listed.vagueness() && listed.matches(other)
			})
		if !repeated {
			changes = append(changes, &change{proof: proof, from: listed.from, to: listed.to, at: listed.at, since: listed.at.Time, claim: claim})
		}
	}
	return changes
}

func (l listedRecovery) vagueness() int {
	return slices.Index([]bool{l.role != event.UnknownRole, l.at.Time.Known(), true}, true)
}

func (l listedRecovery) matches(other listedRecovery) bool {
	undated := !l.at.Time.Known() || !other.at.Time.Known()
	return l.from == other.from && l.to == other.to && (undated || l.at.Time.Sub(other.at.Time).Abs() <= allowedSkew)
}

func (s *shard) loggedAs(listed listedRecovery) (best *recovery) {
	distance := func(r *recovery) int64 { return int64(r.at.Time.Sub(listed.at.Time).Abs()) }
	near := s.recoveriesTo[listed.to]
	if at := listed.at.Time; at.Known() {
		near = slices.Concat(between(near, (*recovery).time, 0, 0), between(near, (*recovery).time, at.Add(-allowedSkew), at.Add(allowedSkew)))
	}
	for _, r := range near {
		if listed.matches(listedRecovery{from: r.from, to: r.to, at: r.at}) && (best == nil || !listed.at.Time.Known() || distance(r) < distance(best)) {
			best = r
		}
	}
	return best
}

// weigh says what a listing alone shows of a hand-off.
func (s *shard) weigh(l listedRecovery) (proof, string) {
	promoted := slices.ContainsFunc(s.promotions, func(c *change) bool { return c.to == l.to || c.to == "" })
	switch {
	case l.role == event.AsPrimary:
		return stated, fmt.Sprintf("the primary of %s was relocated from %s to %s", s.Label(), l.from, l.to)
	case slices.Contains(s.listedMoves, l):
		return hinted, fmt.Sprintf("the primary of %s was on its way from %s to %s when this was listed", s.Label(), l.from, l.to)
	case l.role == event.UnknownRole && !promoted && s.listedOn[l.to]:
		return hinted, fmt.Sprintf("the copy of %s on %s, now the primary, came from %s: relocated, or built as a replica and promoted", s.Label(), l.to, l.from)
	}
	return unseen, ""
}

// handOffIn weighs the signs that a recovery ended in a hand-off.
func (s *shard) handOffIn(r *recovery, listings []listedRecovery) *change {
	c := &change{from: r.from, to: r.to, at: r.at, since: r.at.Time}
	next, tookOver, stayed := s.nextPrimary(r)
	if r.handOff.Known() {
		if r.finalized || !stayed { // otherwise the hand-off failed
			c.proof, c.at, c.since = stated, r.handOff, r.handOff.Time
			c.claim = fmt.Sprintf("%s handed the primary of %s to %s", r.from, s.Label(), r.to)
		}
		return c
	}

	c.claim = fmt.Sprintf("%s, the primary of %s, finished building a copy on %s", r.from, s.Label(), r.to)
	var best detectors.Step
	for _, listed := range listings {
		if proof, claim := s.weigh(listed); proof > c.proof {
			c.proof, best = proof, detectors.Step{Claim: claim, At: listed.at}
		}
		stayed = stayed || listed.role == event.AsReplica
	}
	if c.proof == stated {
		c.after = []detectors.Step{best}
		return c
	}
	if stayed {
		return &change{}
	}
	if r.blocked.Known() {
		c.proof, c.corroborated = hinted, true
		c.before = []detectors.Step{{Claim: r.from + " stopped refreshing a shard, as it does only to hand off a primary", At: r.blocked}}
	}
	if tookOver {
		c.proof, best = inferred, next
	}
	if best.At.Known() {
		c.after = []detectors.Step{best}
	}
	return c
}

// nextPrimary looks at who acts as primary after a recovery: its target, with no
// other way to have become one, or still its source. It may be neither.
func (s *shard) nextPrimary(r *recovery) (next detectors.Step, tookOver, stayed bool) {
	if !r.at.Time.Known() {
		return next, false, false
	}
	for _, a := range s.actsAfter(r.at.Time) {
		switch {
		case a.node == r.from && (a.secondHand || a.began <= r.at.Time):
			continue // it was under way already
		case a.node == r.from:
			// The role could have gone and come back, but the target would have logged that.
			return next, false, !r.blocked.Known() && !r.handOff.Known() || s.cluster.covers(r.to, r.at.Time, a.at.Time)
		case a.node == r.to:
			promoted, disturbed := s.promotedOrDisturbed(r, a.at.Time)
			return detectors.Step{Claim: a.claim(), At: a.at}, !disturbed, promoted
		}
		return next, false, false
	}
	promoted, disturbed := s.promotedOrDisturbed(r, timeline.EndOfTime)
	// A listing has no time, so it could also be from an earlier time that the target was primary.
	ambiguous := !r.blocked.Known() && slices.ContainsFunc(s.acts, func(a act) bool { return a.node == r.to })
	for _, listed := range s.listedPrimaries {
		if listed.node == r.to && !ambiguous {
			return detectors.Step{Claim: r.to + " is listed as the primary", At: listed.at}, !disturbed, promoted
		}
	}
	return next, false, promoted
}

// promotedOrDisturbed reports whether the target of a recovery was promoted before a time,
// and whether anything happened by which it might have been.
func (s *shard) promotedOrDisturbed(r *recovery, until timeline.Time) (promoted, disturbed bool) {
	during := func(t timeline.Time) bool { return r.at.Time < t && t <= until }
	for _, c := range between(s.promotions, (*change).time, r.at.Time+1, max(until, until.Add(allowedSkew))) {
		// The promoted copy may start on its duties just before it logs that it is done.
		if during(c.at.Time) || c.to == r.to && during(c.at.Time.Add(-allowedSkew)) {
			return c.to == r.to, true
		}
	}
	return false, slices.ContainsFunc([]string{r.from, r.to}, func(node string) bool {
		return s.cluster.interrupted[node].anyIn(r.at.Time+1, until) || s.otherwiseDown[node].anyIn(r.at.Time+1, until)
	})
}
