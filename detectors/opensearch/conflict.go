package opensearch

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// finding tells what the three signatures of a logged conflict have in common.
// It leaves the title and the advice on the cause to them.
func (in *incident) finding(detector string) detectors.Finding {
	s, at := in.shard, in.first.Time
	known := facts{Replica: in.replica, Segments: in.segments}
	if in.cause != nil {
		known.OldPrimary, known.NewPrimary = in.cause.from, in.cause.to
	}
	rebuilt := s.rebuildAfter(in.replica, at, false)
	if rebuilt != nil {
		known.RebuiltOn = rebuilt.to
	}
	f := s.newFinding(detector, known, in.copyKey(), in.ordinal)
	f.Steps, f.Picture, f.Impact = in.steps(rebuilt), in.picture(rebuilt), in.impact(rebuilt)
	if f.Repaired = rebuilt != nil; !f.Repaired {
		f.Cautions = []string{keepPrimary}
		f.Actions = append(f.Actions, "Check in _cat/shards that the replica was rebuilt. "+retryFailed)
	}
	if in.cause == nil {
		f.States = s.stateAt(at)
		return f
	}

	if !in.cause.seenBefore(in.first).Known() {
		f.Caveats = clockCaveat(in.cause, "conflict", in.first)
	}
	f.States = slices.Concat(s.states(in.cause), s.faultyState(in.replica, "replica with the old primary's segments", in.cause.at.Time, at))
	if in.doubt != "" {
		f.Verdict = detectors.Suspected
		f.Caveats = append([]string{"The conflict is proved, its cause is not. " + in.doubt}, f.Caveats...)
		f.ToConfirm = s.toConfirmChange()
	}
	return f
}

func (in *incident) title(verb string) string {
	after := " after"
	if in.doubt != "" {
		after = ", perhaps because"
	}
	return fmt.Sprintf("Segments of %s clashed%s%s its primary %s%s", in.shard.Label(), onNode(in.replica), after, verb, in.cause.route())
}

func (s *shard) toConfirmChange() []string {
	return []string{
		fmt.Sprintf("GET %s/_recovery, before the primary moves again: it tells a relocation from a promotion, and has the time", s.Index),
		"the whole logs of the old primary, the new primary and the replica, from the last change of primary on",
	}
}

func (in *incident) impact(rebuilt *recovery) string {
	impact := fmt.Sprintf("%s held other bytes than its primary under the same %s.", sentence(in.copyLabel(in.shard)), namesOf(in.segments))
	if in.cause != nil && !in.cause.promotion && in.doubt == "" {
		impact += " From the hand-off on, its searches may have missed newer writes."
	}
	switch {
	case rebuilt != nil:
		impact += fmt.Sprintf(" It was failed, and a new replica was ready on %s %s later.", rebuilt.to, roughly(rebuilt.at.Time.Sub(in.first.Time)))
	case in.failedAt().Known():
		impact += " It was failed, and the input does not show it rebuilt."
	default:
		impact += " OpenSearch fails such a copy and builds it anew; the input does not show that."
	}
	return impact + " " + harmsNoWrite
}

func namesOf(segments []string) string {
	if len(segments) == 0 {
		return "segment names"
	}
	return fmt.Sprintf("%s: %s", phrase.Agree(len(segments), "segment name", "segment names"), phrase.Some(segments, 8))
}

func (in *incident) steps(rebuilt *recovery) detectors.Steps {
	var steps detectors.Steps
	s := in.shard
	if in.cause == nil {
		stayed := in.primaryStayed()
		if in.cleared != nil && in.inStep.At != in.cleared.at {
			steps.Add(in.cleared.at, s.claimOf(in.cleared))
		}
		if stayed.At != in.inStep.At {
			steps.Add(stayed.At, stayed.Claim)
		}
		steps.Add(in.inStep.At, in.inStep.Claim)
	}
	changed, later := s.citeChange(&steps, in.cause, in.first.Time)
	if r := s.replicas[in.replica]; r != nil && in.cause != nil {
		if drop := r.firstDrop[in.cause]; drop != nil {
			changed = steps.Add(drop.offered.at, drop.claim(in.replica), changed)
		}
	}
	if in.cause != nil && in.cause.seenBefore(in.first) != in.cause.at {
		changed = max(changed, steps.Add(in.cause.seenBefore(in.first), in.replica+" learned of the new primary", changed))
	}
	found := steps.Add(in.first, fmt.Sprintf("%s differs from the primary in %s", in.copyLabel(s), segmentList(in.segments)), changed)
	if failed := in.failedAt(); failed != in.first {
		found = max(found, steps.Add(failed, "the replica was failed", found))
	}
	if in.last.Time.Sub(in.first.Time) > episodeGap {
		steps.Add(in.last, "the conflict was still being logged "+roughly(in.last.Time.Sub(in.first.Time))+" later", found)
	}
	steps = append(steps, later...)
	citeRebuild(&steps, rebuilt, found)
	return steps
}

// primaryStayed returns a step if the logs rule out a change of primary since
// the replica was last in step, and the zero value if they are too short.
func (in *incident) primaryStayed() detectors.Step {
	s, at := in.shard, in.first.Time
	if in.replica == "" || !at.Known() {
		return detectors.Step{}
	}
	builds := between(s.recoveriesTo[in.replica], (*recovery).time, 1, at-1)
	if len(builds) == 0 {
		return detectors.Step{}
	}
	// The rebuild that follows the conflict is on another clock, and may seem to come just before it.
	built := builds[max(0, len(between(builds, (*recovery).time, 1, at.Add(-allowedSkew)-1))-1)]
	if !s.cluster.covers(in.replica, built.at.Time, at) {
		return detectors.Step{}
	}
	// The same node must be the next to act after the conflict, and no other in between.
	for _, a := range s.actsAfter(built.at.Time) {
		if a.node != built.from {
			break
		}
		if a.began > at.Add(-allowedSkew) && s.cluster.covers(built.from, built.at.Time, min(at, a.at.Time)) {
			return detectors.Step{Claim: fmt.Sprintf("%s built the replica, and its log shows that it stayed primary until after the conflict", built.from), At: built.at}
		}
	}
	return detectors.Step{}
}
