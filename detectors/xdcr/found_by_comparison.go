package xdcr

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// What the log shows of these causes is common in healthy replications too, so
// they are reported only for differences that xdcrDiffer has found.

var backfillNotRaised = &signature{
	id:       "xdcr-backfill-not-raised",
	affected: []releases{since(7, 0).before(8, 0)},
	judge:    judgeUnraised,
	doc: detectors.Doc{
		Summary: "A target collection is created or re-created, and no backfill follows",
		Mechanism: "goxdcr raises a backfill when it sees the target's manifest gain a collection. It misses one that is created while goxdcr is " +
			"down, and, under explicit mapping, one that is dropped and created again. Only new writes then reach it.",
		Symptoms: "A collection was created on the target while the goxdcr process was down or restarting, or was dropped and recreated there " +
			"under explicit mapping rules. New writes arrive, but the existing documents never do, and no backfill pipeline runs.",
		Decision: "Suspected when xdcrDiffer misses documents in a collection that the target gained or got a new id for since the logged manifest, " +
			"and the log has no backfill of it.",
		Affected:   "7.0 to 7.6, in builds before June 2025",
		Fixed:      "8.0; 7.2 and 7.6 from June 2025",
		References: []string{"MB-65354", "MB-65793"},
		Validation: detectors.FromSource,
		Caution:    distrustTarget,
		Workaround: "Request a backfill of the collection on every source node, or create the replication again.",
		Verify:     compareBuckets,
		Collect:    []detectors.Collection{collectLogs, collectComparison},
	},
}

var sourceRolledBack = &signature{
	id:       "xdcr-source-rollback",
	affected: everyRelease,
	judge:    judgeRollback,
	doc: detectors.Doc{
		Summary: "The source loses writes in a failover that the target has already received",
		Mechanism: "goxdcr sends a write from memory, before it is persisted or copied to a replica. If the source vBucket then fails over, the " +
			"stream is rolled back, but nothing takes the write off the target.",
		Symptoms: "After a crash or hard failover on the source cluster, the target has more items than the source, or newer versions of some " +
			"documents. goxdcr.log has \"Received rollback from DCP stream\" for their vBuckets.",
		Decision:   "Suspected when xdcrDiffer finds documents that only the target has, or has newer, in vBuckets that were rolled back to a seqno above 0.",
		Affected:   "every release",
		Fixed:      byDesign,
		Validation: detectors.FromSource,
		Caution:    "Do not flush the target or delete its extra documents: it may hold the only copy of those writes.",
		Workaround: "Read the listed documents from the target, and write those that should survive on the source.",
		Verify:     compareBuckets,
		Collect:    []detectors.Collection{collectLogs, collectComparison},
	},
}

var tombstonesPurged = &signature{
	id:       "xdcr-tombstones-purged",
	affected: everyRelease,
	judge:    judgePurge,
	doc: detectors.Doc{
		Summary: "Deletions are purged on the source before a paused replication sends them",
		Mechanism: "The source keeps a deletion only for the metadata purge interval. A replication that is paused or down for longer never sees it, " +
			"and the target keeps the document. Up to 7.2.4 the resume is rolled back to 0; later releases log nothing.",
		Symptoms: "After a replication was paused or broken for days, deleted documents are still on the target, which has more items than the " +
			"source. Their tombstones were purged by compaction. Deleting and recreating the replication does not remove them.",
		Decision: "Suspected when xdcrDiffer finds documents that only the target has, after a rollback to 0 in their vBuckets or a pause of over an " +
			"hour, which is the shortest purge interval.",
		Affected:   "every release",
		Fixed:      byDesign,
		References: []string{"MB-60892", "MB-45321"},
		Validation: detectors.FromSource,
		Caution:    "Do not delete the extra documents before you have ruled out that they were written on the target.",
		Workaround: "Delete the listed documents on the target. Creating the replication again does not remove them.",
		Verify:     compareBuckets,
		Collect:    []detectors.Collection{collectLogs, collectComparison},
	},
}

var targetCopyWins = &signature{
	id:       "xdcr-target-copy-wins",
	affected: everyRelease,
	judge:    judgeConflicts,
	doc: detectors.Doc{
		Summary: "New writes lose conflict resolution against the target's copy",
		Mechanism: "By revision, a tombstone or an often-written copy on the target beats a new source document. By timestamp, a clock that is " +
			"ahead does. Before 7.2.4 a locked target document always wins by timestamp. The write is counted as failed, and no key is logged.",
		Symptoms: "Some updates, or documents that were created again, do not show on the target, which keeps its own version or its deletion, " +
			"while no mutations remain. docs_failed_cr_source, or mutations skipped by conflict resolution, grows. The application also " +
			"writes to the target, or the clocks of a timestamp (LWW) bucket differ.",
		Decision: "Confirmed when new writes failed conflict resolution and xdcrDiffer lists documents whose target copy has the higher revision or " +
			"CAS. The counters alone are normal after a restart, and in two-way replication.",
		Affected:   "every release",
		Fixed:      byDesign,
		References: []string{"MB-59888", "MB-59745"},
		Validation: detectors.FromSource,
		Caution:    "Do not overwrite the target's copies before you have read them: they may hold writes that the source lacks.",
		Workaround: "Stop the writes on the target, or correct the clocks. Then write the right version of each document on both sides: a restream loses again.",
		Verify:     compareBuckets,
		Collect:    []detectors.Collection{collectLogs, collectComparison},
	},
}

const needsComparison = "only xdcrDiffer can tell whether it cost any document"

// unexplained returns the differences within a reach that no earlier finding accounts for.
func (c *conclusion) unexplained(fault reach) []*group {
	if c.successor != nil {
		return nil
	}
	groups := c.route.within(fault)
	for _, earlier := range c.route.incidents {
		groups = without(groups, c.route.within(earlier.reach))
	}
	return groups
}

func without(groups, others []*group) []*group {
	taken := map[*group]bool{}
	for _, g := range others {
		taken[g] = true
	}
	return slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return taken[g] })
}

// noCause says whether the absence of a cause, or of its harm, is known.
func (c *conclusion) noCause(seen func(*replication) bool, what string) {
	compared := c.route.comparedWhole()
	for _, part := range c.cluster {
		if seen(part) && !compared {
			c.on(part).covered(false, what+", and "+needsComparison)
		} else {
			c.on(part).covered(part.ran(), neverRan)
		}
	}
}

type differingFacts struct {
	subjectFacts
	Documents   int64     `json:"documents"`
	VBs         []xdcr.VB `json:"vbs,omitempty"`
	Collections []string  `json:"collections,omitempty" redact:"space"`
}

// suspect makes the incident of a cause that fits some differences.
func (c *conclusion) suspect(fault reach, groups []*group, s detectors.Steps, found string) incident {
	in := incident{reach: fault}
	in.Verdict, in.Severity, in.Nodes = detectors.Suspected, detectors.Divergence, nodeNames(c.cluster)
	in.Facts = differingFacts{c.subjectFacts(), keysIn(groups), fault.vbs, fault.collections}
	in.Impact = fmt.Sprintf("xdcrDiffer lists %s %s.", phrase.Count(keysIn(groups), "document"), found)
	in.Steps = slices.Concat(s, detectors.Steps{c.route.comparison.cite(strings.TrimSuffix(in.Impact, "."), groups)})
	in.Actions = []string{c.signature.doc.Workaround}
	return in
}

func judgeUnraised(c *conclusion) {
	run := c.route.comparison
	for _, part := range c.cluster {
		m := &part.manifests
		if run == nil || run.target == nil || m.Target == nil || c.allImmune(part) {
			continue
		}
		gained := slices.DeleteFunc(slices.Sorted(maps.Keys(run.target.Collections)), func(name string) bool {
			id, had := m.Target[name]
			return had && id == run.target.Collections[name] || m.raised[name] || len(m.raised) > 0 && !m.unraised.Known()
		})
		fault := reach{harms: []harm{absent}, collections: gained}
		if groups := c.route.unsent(c.unexplained(fault)); len(gained) > 0 && len(groups) > 0 {
			var s detectors.Steps
			loaded := s.Add(m.loadedAt, "The target did not yet have today's "+collectionList(gained))
			s.Add(m.unraised, "The target's manifest changed, and no backfill followed", loaded)
			c = c.on(part)
			in := c.suspect(fault, groups, s, "there that the target lacks")
			in.Severity = detectors.DataLoss
			in.Title = fmt.Sprintf("%s may have raised no backfill when the target gained %s", c.Route(), collectionList(gained))
			in.Actions = []string{c.requestBackfill(gained), recreateOrVerify}
			in.ToConfirm = []string{"When " + collectionList(gained) + " was created on the target, from its audit log or diag.log."}
			c.report(in)
			return
		}
	}
	c.noCause(func(r *replication) bool { return r.manifests.unraised.Known() }, "the target's manifest changed with no backfill")
}

// rollbacks is where the data service sent a main pipeline back to, by vBucket.
type rollbacks map[xdcr.VB]timeline.Event

// where returns the vBuckets that went back to 0, or else those that went back less far.
func (r rollbacks) where(toZero bool) []xdcr.VB {
	return slices.DeleteFunc(sortedVBs(r), func(vb xdcr.VB) bool {
		asked, _ := r[vb].Payload.(xdcr.RollbackAsked)
		return (asked.Seqno == 0) != toZero
	})
}

func (c *conclusion) rolledBack(toZero bool) (vbs []xdcr.VB, first timeline.Place) {
	for _, part := range c.cluster {
		own := part.rollbacks.where(toZero)
		if vbs = append(vbs, own...); len(own) > 0 && !first.Known() {
			first = part.rollbacks[own[0]].Place
		}
	}
	slices.Sort(vbs)
	return slices.Compact(vbs), first
}

func judgeRollback(c *conclusion) {
	vbs, first := c.rolledBack(false)
	fault := reach{harms: []harm{undeleted, targetNewer, contested}, vbs: vbs}
	groups := c.unexplained(fault)
	if len(vbs) == 0 || len(groups) == 0 {
		c.noCause(func(r *replication) bool { return len(r.rollbacks.where(false)) > 0 }, "the source rolled a stream back")
		return
	}
	var s detectors.Steps
	s.Add(first, "The source rolled back "+vbList(vbs))
	in := c.suspect(fault, groups, s, "there that only the target has, or has newer")
	in.Title = fmt.Sprintf("The source of %s may have lost writes in a failover that the target still holds", c.Route())
	in.ToConfirm = []string{"Whether the application wrote those documents on the source just before the rollback, and not on the target."}
	c.report(in)
}

func judgePurge(c *conclusion) {
	const shortestPurgeInterval = time.Hour
	pausedLong := func(r *replication) bool {
		return r.settings.longestPause[1].Time.Sub(r.settings.longestPause[0].Time) > shortestPurgeInterval
	}
	vbs, first := c.rolledBack(true)
	paused := slices.IndexFunc(c.cluster, pausedLong)
	fault := reach{harms: []harm{undeleted}, vbs: vbs}
	groups := c.unexplained(fault)
	if len(vbs) == 0 && paused < 0 || len(groups) == 0 {
		c.noCause(func(r *replication) bool { return pausedLong(r) || len(r.rollbacks.where(true)) > 0 }, "deletions may have been purged before they were sent")
		return
	}
	var s detectors.Steps
	if paused >= 0 {
		pause := c.cluster[paused].settings.longestPause
		s.Add(pause[1], fmt.Sprintf("The replication was resumed after %s", pause[1].Time.Sub(pause[0].Time).Round(time.Minute)), s.Add(pause[0], "The replication was paused"))
	}
	if len(vbs) > 0 {
		s.Add(first, "The source rolled "+vbList(vbs)+" back to 0")
	}
	in := c.suspect(fault, groups, s, "that only the target has")
	in.Title = fmt.Sprintf("%s may have missed deletions that the source purged first", c.Route())
	in.ToConfirm = []string{"vb_N:purge_seqno in the source's stats.log: above the seqno that vBucket N resumed from, deletions were purged unsent."}
	c.report(in)
}

func judgeConflicts(c *conclusion) {
	conflicts := outcomesOf(c.cluster).conflicts
	fault := reach{harms: []harm{targetNewer}}
	if conflicts.count > 0 {
		// Under timestamps or a lock, the losing copy need not look older.
		fault.harms = append(fault.harms, outdated, contested)
	}
	groups := c.unexplained(fault)
	if len(groups) == 0 {
		c.noCause(func(r *replication) bool { return !hasStatistics(r) || r.main.balance.total().conflicts.count > 0 },
			"the statistics do not rule out writes that lost conflict resolution")
		return
	}
	var s detectors.Steps
	s.Add(conflicts.at, phrase.Count(conflicts.count, "new write")+" failed conflict resolution")
	in := c.suspect(fault, groups, s, "for which the target keeps a copy or a deletion of its own")
	in.Title = fmt.Sprintf("Writes of %s may have lost conflict resolution against the target", c.Route())
	in.ToConfirm = []string{"Whether anything writes to the target, and how its clocks compare with the source's."}
	if conflicts.count > 0 && slices.ContainsFunc(groups, func(g *group) bool { return g.harm != outdated }) {
		in.Verdict, in.ToConfirm = detectors.Confirmed, nil
		in.Title = fmt.Sprintf("%s of %s lost conflict resolution against the target", phrase.Count(conflicts.count, "write"), c.Route())
	}
	c.report(in)
}
