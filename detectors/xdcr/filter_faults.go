package xdcr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

var filterChangedWhilePaused = &signature{
	id:       "xdcr-filter-changed-while-paused",
	affected: []releases{before(8, 0)},
	judge:    judgeFilterChange,
	doc: detectors.Doc{
		Summary: "A filter is widened while the replication is paused, and the requested restream never happens",
		Mechanism: "A new filter expression with \"restart\" should remove the checkpoints, so that all documents are streamed through it. goxdcr " +
			"does that only for an active replication. A paused one resumes from its old checkpoints, and never reads again what the old " +
			"filter left out.",
		Symptoms: "An operator pauses a replication, edits or removes its filter expression, chooses to save the filter and restart the " +
			"replication, and resumes it. New writes that match the new filter arrive, but the older documents that the previous filter " +
			"excluded never do. There is no restream or backlog after the resume. The same edit on a running replication works.",
		Decision: "A change of filter_expression with filter_skip_restream false on an inactive replication, no removal of checkpoints, and a resume " +
			"above 0. Confirmed when xdcrDiffer lists missing documents, or the filter was removed after it had left some out; otherwise " +
			"suspected. A narrower filter loses nothing.",
		Affected:   "before 8.0, and 7.2 and 7.6 builds before May 2025",
		Fixed:      "8.0; 7.2 and 7.6 from May 2025",
		References: []string{"MB-66141", "MB-66801", "MB-66802"},
		Validation: detectors.FromSource,
		Caution:    distrustTarget,
		Workaround: "While the replication runs, change the filter once more and choose the restart, or create the replication again.",
		Verify:     "The next resume starts every vBucket from 0. " + compareBuckets,
		Collect:    []detectors.Collection{collectLogs, collectComparison},
	},
}

var binaryFilterDropsDeletions = &signature{
	id:       "xdcr-binary-filter-drops-deletions",
	affected: []releases{since(7, 1, 5).before(7, 2, 6), since(7, 6).before(8, 0)},
	judge:    judgeBinaryFilter,
	doc: detectors.Doc{
		Summary:   "The filter on binary documents drops deletions too",
		Mechanism: "A deletion has no JSON body, so the setting that leaves out binary documents takes it for one. The target keeps the deleted document.",
		Symptoms: "With filterBinary set, or \"do not replicate binary documents\", documents that are deleted or expire on the source stay on the " +
			"target, whose item count keeps growing. Deletions are not meant to be filtered, yet deletion_filtered rises.",
		Decision: "The setting is on, deletions are not filtered on purpose, and deletion_filtered is above 0. Confirmed when xdcrDiffer lists " +
			"documents that only the target has; otherwise suspected.",
		Affected:   "7.1.5 to 7.2.5, and 7.6.0 to at least 7.6.4",
		Fixed:      "7.2.6",
		References: []string{"MB-62307", "MB-62294"},
		Validation: detectors.FromSource,
		Caution:    "Do not fail over to the target: it can hold deleted documents.",
		Workaround: "Upgrade or turn the setting off. Then delete on the target the documents that xdcrDiffer lists as deleted on the source.",
		Verify:     compareBuckets,
		Collect:    []detectors.Collection{collectLogs, collectComparison},
	},
}

// filterChange is a new filter that asked for a restream and has had none.
type filterChange struct {
	xdcr.SpecSeen
	at, resumedAt timeline.Place
	filtered      int64 // until then
}

func (r *replication) seeFilterChange(event timeline.Event) {
	change := &r.filterChange
	switch e := event.Payload.(type) {
	case xdcr.SpecSeen:
		if e.Change == xdcr.Changed && e.Filter != e.OldFilter && !e.SkipRestream && !e.Active && !narrows(e.OldFilter, e.Filter) && !change.at.Known() {
			*change = filterChange{SpecSeen: e, at: event.Place, filtered: r.main.balance.last.Filtered}
		}
	case xdcr.CheckpointsRemoved:
		if restreamsAll(e) {
			*change = filterChange{}
		}
	case resumed:
		if e.Backfill || !change.at.Known() {
			return
		}
		if seqnoSum(e.seqnos) == 0 {
			*change = filterChange{}
		} else if !change.resumedAt.Known() {
			change.resumedAt = e.at
		}
	}
}

// narrows reports whether a filter plainly lets through nothing that the old one left out.
func narrows(old, current string) bool {
	old, current = strings.ToUpper(old), strings.ToUpper(current)
	for _, form := range []string{old, "(" + old + ")"} {
		if rest, ok := strings.CutPrefix(current, form+" AND "); ok && !strings.Contains(rest, " OR ") {
			return true
		}
	}
	return old == ""
}

func judgeFilterChange(c *conclusion) {
	hit := slices.DeleteFunc(slices.Clone(c.cluster), func(r *replication) bool { return !r.filterChange.resumedAt.Known() })
	if len(hit) == 0 {
		c.coveredWhere(func(r *replication) bool { return r.ran() && !r.filterChange.at.Known() },
			"the log does not show the replication running with its present filter")
		return
	}
	c = c.on(hit[0])
	change := c.filterChange
	var s detectors.Steps
	changed := s.Add(change.at, "The filter was changed while the replication was paused, with a restream requested")
	s.Add(change.resumedAt, "The pipeline resumed from its old checkpoints", changed)

	in := incident{byAbsence: true, reach: reach{harms: []harm{absent, outdated}}}
	in.Verdict, in.Severity, in.Nodes, in.Facts = detectors.Confirmed, detectors.DataLoss, nodeNames(hit), c.subjectFacts()
	in.Title = fmt.Sprintf("%s did not restream after its filter was changed during a pause", c.Route())
	in.Impact = "Older documents that only the new filter matches are never sent. The source still has them."
	in.Actions = []string{c.signature.doc.Workaround, compareBuckets}
	if missing := c.route.unsent(c.route.within(in.reach)); len(missing) > 0 {
		s = append(s, c.route.comparison.cite(fmt.Sprintf("xdcrDiffer misses %s on the target", phrase.Count(keysIn(missing), "document")), missing))
	} else if change.Filter != "" || change.filtered == 0 {
		demote(&in.Finding, "Whether any older document matches only the new filter. "+compareBuckets)
	}
	in.Steps = s
	c.report(in)
}

func judgeBinaryFilter(c *conclusion) {
	counter := func(counters xdcr.Counters) int64 { return counters.FilteredDeletions }
	exposed := func(r *replication) bool {
		return r.settings.DropsBinary && !r.settings.DropsDeletions && !c.allImmune(r)
	}
	count, hit := counted(slices.DeleteFunc(slices.Clone(c.cluster), func(r *replication) bool { return !exposed(r) }), counter)
	if count == 0 {
		c.coveredWhere(func(r *replication) bool {
			return r.settings.at.Known() && !exposed(r) || hasStatistics(r) && counter(r.main.balance.last.Counters) == 0
		}, "the log has neither the replication's settings nor statistics that rule it out")
		return
	}
	c = c.on(hit[0])
	var s detectors.Steps
	set := s.Add(c.settings.at, "The replication leaves out binary documents, but not deletions")
	s.Add(c.countedAt(counter), "Deletions were filtered all the same", set)

	in := incident{onTargetOnly: true, reach: reach{harms: []harm{undeleted}}}
	in.Verdict, in.Severity, in.Nodes = detectors.Confirmed, detectors.Divergence, nodeNames(hit)
	in.Facts = droppedMutationFacts{c.subjectFacts(), count}
	in.Title = fmt.Sprintf("%s filtered %s, though it is set to leave out only binary documents", c.Route(), phrase.Count(count, "deletion"))
	in.Impact = "Where the target had those documents, it keeps them."
	in.Actions = []string{c.signature.doc.Workaround}
	if kept := c.route.within(in.reach); len(kept) > 0 {
		s = append(s, c.route.comparison.cite(fmt.Sprintf("xdcrDiffer finds %s that only the target has", phrase.Count(keysIn(kept), "document")), kept))
	} else {
		demote(&in.Finding, compareBuckets)
	}
	in.Steps = s
	c.report(in)
}
