package opensearch

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// clashSignature says which signature tells of segments that clash in the folders.
// In the first term no replica was ever promoted, so only a hand-off gave the shard a second writer.
func (v *verdict) clashSignature() (id string, cause *change) {
	if n := len(v.changes); n > 0 {
		cause = v.changes[n-1]
	}
	switch {
	case cause != nil && cause.promotion:
		return failoverSegmentConflictID, cause
	case cause != nil || v.folder.term == 1:
		return segmentConflictID, cause
	}
	return segmentMismatchID, nil
}

// fileConflicts returns a signature's findings on the replicas whose folders clash, and whose logs have not said so.
func (v *verdict) fileConflicts(signature string) (findings []detectors.Finding) {
	for _, clash := range v.agreement.clashes {
		id, cause := v.clashSignature()
		if id != signature || slices.ContainsFunc(v.incidents, func(in *incident) bool { return in.replica == clash.replica.Node }) {
			continue
		}
		known := facts{Replica: clash.replica.Node, NewPrimary: clash.primary.Node}
		for _, segment := range clash.segments {
			known.Segments = append(known.Segments, segment.Segment)
		}
		if known.Segments = event.SortSegments(known.Segments); cause != nil {
			known.OldPrimary = cause.from
		}
		f := v.newFinding(id, known, "files", known.Replica)
		f.Title = fmt.Sprintf("The replica of %s on %s holds other bytes than its primary in %s", v.Label(), known.Replica, segmentList(known.Segments))
		f.Impact = "Searches give different answers on the two copies, until the replica notices and is rebuilt. " + v.costOfClash()
		f.Cautions, f.Actions = []string{keepPrimary}, []string{v.rebuildAction(known.Replica)}
		if v.agreement.differing > 0 {
			f.Severity, f.Actions = detectors.Divergence, []string{"Write the documents that differ again from their source. " + v.rebuildAction(known.Replica)}
		}
		var steps detectors.Steps
		v.citeChange(&steps, cause, 0)
		f.Steps, f.States = slices.Concat(steps, clash.steps()), v.states(cause)
		if id == segmentConflictID {
			v.adviseOnHandOff(&f, known.NewPrimary, timeline.EndOfTime)
		}
		findings = append(findings, f)
	}
	return findings
}

func (c fileClash) steps() []detectors.Step {
	first := c.segments[0]
	return []detectors.Step{
		{At: c.primary.placeOf(first.Other), Text: fmt.Sprintf("segment id %x", first.OtherID), Claim: fmt.Sprintf("the primary on %s has a segment %s", c.primary.Node, first.Segment)},
		{At: c.replica.placeOf(first.Own), Text: fmt.Sprintf("segment id %x", first.OwnID), Claim: fmt.Sprintf("the replica on %s, in the same history and term, has another of that name", c.replica.Node)},
	}
}

func (v *verdict) costOfClash() string {
	switch a := v.agreement; {
	case a.differing > 0:
		return fmt.Sprintf("The folders differ in %s.", phrase.Count(a.differing, "document"))
	case a.compared:
		return "The folders show that it cost no document."
	}
	return "Whether it cost a document could not be read from the folders."
}
