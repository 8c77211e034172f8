package opensearch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// incident is a conflict on one copy, with the change of primary that explains it.
type incident struct {
	*episode
	shard   *shard
	ordinal int     // among the incidents of its copy
	cause   *change // nil if there is none
	doubt   string  // why the cause is only suspected

	// A change that came before, but cannot be the cause: the replica was in step after it.
	cleared *change
	inStep  detectors.Step
}

func (s *shard) explainConflicts() {
	for node, r := range s.replicas {
		r.firstDrop = map[*change]*versionDrop{}
		for i, drop := range slices.Backward(r.versionDrops) {
			r.firstDrop[s.handOffBehind(node, drop)] = &r.versionDrops[i]
		}
	}
	for _, conflicts := range groupBy(s.conflicts, (*episode).copyKey) {
		var last *incident
		for _, conflict := range conflicts {
			next := s.explain(conflict)
			if last != nil && last.cause == next.cause && !s.isRebuiltBetween(conflict.replica, last.first.Time, conflict.first.Time) {
				last.absorb(conflict)
				continue
			}
			if last != nil {
				next.ordinal = last.ordinal + 1
			}
			last, s.incidents = next, append(s.incidents, next)
		}
	}
}

func (s *shard) isRebuiltBetween(replica string, from, to timeline.Time) bool {
	rebuilt := s.rebuildAfter(replica, from, true)
	return rebuilt != nil && rebuilt.at.Time < to
}

func (s *shard) explain(conflict *episode) *incident {
	in := &incident{episode: conflict, shard: s}
	at := conflict.first
	if conflict.stage == event.Elsewhere {
		at.Time = 0 // the record only quotes a conflict of some earlier time
	}
	var since timeline.Time
	for c := range s.changesBefore(conflict.replica, at, &since) {
		if in.cause != nil { // a mere hint of a hand-off, which must not outweigh a recent promotion
			if c.proof == hinted {
				continue
			}
			in.preferPromotion(c, at.Time)
			break
		}
		if step, ok := s.inStepAfter(c, conflict.replica, at.Time); ok {
			if since = timeline.EndOfTime; in.cleared == nil {
				in.cleared, in.inStep = c, step
			}
			continue
		}
		if in.cause, in.doubt = c, s.doubt(c, conflict.replica, at.Time); c.proof != hinted {
			break
		}
		since = at.Time.Add(-causeWindow)
	}
	return in
}

func (in *incident) preferPromotion(c *change, at timeline.Time) {
	if _, cleared := in.shard.inStepAfter(c, in.replica, at); c.promotion && !cleared && (!at.Known() || at.Sub(c.at.Time) <= causeWindow) {
		in.doubt = fmt.Sprintf("The primary may also have moved%s since the promotion.", in.cause.route())
		in.cause = c
	}
}

// mayPrecede reports whether a change can have come before a replica's fault.
func (s *shard) mayPrecede(c *change, replica string, at timeline.Place) bool {
	if !c.isDated() || !at.Time.Known() {
		return replica == "" || replica != c.to
	}
	if c.at.Time <= at.Time {
		return !s.index.replacedBetween(c.at.Time.Add(allowedSkew), at.Time.Add(-allowedSkew))
	}
	if c.at.Node == at.Node || c.at.Time.Sub(at.Time) > allowedSkew || replica != "" && replica == c.to {
		return false
	}
	// If the old primary had the time to rebuild the replica, the fault came first.
	return !slices.ContainsFunc(between(s.recoveriesTo[replica], (*recovery).time, at.Time+1, c.at.Time), func(r *recovery) bool { return r.from == c.from })
}

// inStepAfter finds the proof that a replica held only the new primary's
// segments at some moment between a change and a later time.
func (s *shard) inStepAfter(c *change, replica string, before timeline.Time) (detectors.Step, bool) {
	if replica == "" || !before.Known() {
		return detectors.Step{}, false
	}
	if replica == c.to || replica == c.from && !c.promotion {
		return detectors.Step{Claim: fmt.Sprintf("%s was primary itself at the %s, so its replica is newer than that", replica, c.noun()), At: c.at}, true
	}
	for r := range s.roundsOf(replica).Overlapping(min(c.since, c.at.Time).Add(-allowedSkew-timeline.Disorder), before-1) {
		if r.isFrom(c) {
			return detectors.Step{Claim: fmt.Sprintf("%s copied from the new primary without trouble after the %s", replica, c.noun()), At: r.end}, true
		}
	}
	// The rebuild that follows a fault is on another clock, and may seem to come just before it.
	for _, r := range between(s.recoveriesTo[replica], (*recovery).time, max(1, c.since.Add(-allowedSkew)), before.Add(-allowedSkew)-1) {
		byNewPrimary := r.from == c.to && r.at.Time > c.since.Add(-allowedSkew) || c.isDated() && r.from != c.from && r.at.Time > c.since
		if byNewPrimary {
			return detectors.Step{Claim: fmt.Sprintf("the replica on %s was built anew after the %s", replica, c.noun()), At: r.at}, true
		}
	}
	return detectors.Step{}, false
}

// doubt says why a change is not proved to have come shortly before a replica's fault.
func (s *shard) doubt(c *change, replica string, at timeline.Time) string {
	switch {
	case c.proof == hinted:
		return "The input hints at the hand-off but does not prove it."
	case !c.isDated():
		return fmt.Sprintf("The %s has no time.", c.noun())
	case !at.Known():
		return "The error has no time of its own."
	case at.Sub(c.at.Time) > causeWindow:
		return fmt.Sprintf("The %s came %s earlier. On an idle index it can take that long to show.", c.noun(), roughly(at.Sub(c.at.Time)))
	case c.proof == inferred && !c.corroborated && !s.cluster.covers(c.to, c.at.Time, at) && !s.cluster.covers(replica, c.at.Time, at):
		return fmt.Sprintf("%s may have been promoted instead: neither its log nor the replica's covers that period whole.", c.to)
	}
	return ""
}

// rebuildAfter returns the first recovery that replaced a copy that failed at a
// time: on the same node or, unless only that counts, on another.
func (s *shard) rebuildAfter(replica string, failed timeline.Time, sameNode bool) *recovery {
	if !failed.Known() {
		return nil
	}
	var elsewhere *recovery
	recoveries := s.recoveries
	if sameNode {
		recoveries = s.recoveriesTo[replica]
	}
	for _, r := range between(recoveries, (*recovery).time, failed+1, timeline.EndOfTime) {
		switch {
		case elsewhere != nil && r.at.Time.Sub(elsewhere.at.Time) > aftermath:
			return elsewhere
		case s.handedOff[r.at], s.handedOff[r.handOff]:
		case r.to == replica:
			return r
		case replica == "" || !s.down[r.to].anyIn(failed.Add(-aftermath), r.at.Time): // otherwise it replaced that node's own copy
			elsewhere = cmp.Or(elsewhere, r)
		}
	}
	return elsewhere
}

// clockCaveat says by what margin two nodes' clocks put a change before a fault.
func clockCaveat(c *change, fault string, at timeline.Place) []string {
	if c == nil || !c.isDated() || !at.Time.Known() || c.at.Node == at.Node {
		return nil
	}
	gap, order := at.Time.Sub(c.at.Time), "after"
	if gap < 0 {
		order = "before"
	}
	clock, accuracy := c.at.Node.Name, fmt.Sprintf("Nothing in the input compares these clocks; up to %s of skew is allowed for.", allowedSkew)
	if a, b := c.at.Node.Clock, at.Node.Clock; c.at.Node.Observer {
		clock = c.to
	} else if a.OffsetBasis != "" && b.OffsetBasis != "" {
		accuracy = fmt.Sprintf("The clocks were matched to within %s by %s.", roughly(a.Margin+b.Margin), b.OffsetBasis)
	}
	return []string{fmt.Sprintf("The order rests on two clocks: the %s (%s) came %s %s the %s (%s). %s",
		fault, at.Node.Name, roughly(gap.Abs()), order, c.noun(), clock, accuracy)}
}

func roughly(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(time.Second / 10).String()
	}
	return d.Round(time.Second).String()
}
