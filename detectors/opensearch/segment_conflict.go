package opensearch

import (
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/version"
)

const segmentConflictID = "opensearch-segment-conflict"

var segmentConflict = &detectors.Detector{
	ID: segmentConflictID, System: timeline.OpenSearch, Run: findHandOffConflicts,
	Doc: detectors.Doc{
		Summary: "A relocated primary writes segments under names that its replicas already hold",
		Mechanism: "A primary shard is moved by peer recovery, which copies only the committed segments and replays later operations " +
			"from the translog. The relocation target indexes those with its own InternalEngine, and names the new segments from the " +
			"counter of the commit. Meanwhile the old primary has refreshed, and segment replication has given the replicas its segments " +
			"of the same names. The hand-off does not raise the primary term, so replicas ignore the new primary's lower checkpoint " +
			"version and serve old data. When that version has caught up, a replica compares file metadata, finds other checksums " +
			"under the same names, and is failed.",
		Symptoms: "On an index with segment replication, replicas fail with a segment conflict some seconds after their primary is " +
			"relocated: in a rebalance after adding nodes, a _cluster/reroute move, an allocation exclude filter, a node drain or a " +
			"blue/green migration. No node has crashed and there was no failover. It takes indexing during the move, and document " +
			"replication is not affected. The replica logs \"Segment Replication failed\" or \"Store corruption during " +
			"replication\", with an IllegalStateException or OpenSearchCorruptionException, \"Shard has local copies of segments " +
			"that differ from the primary\", and then \"failed engine\". The cluster goes yellow, and the replica is rebuilt from " +
			"the new primary, until the next primary moves. Between the hand-off and the failure, searches on the replica return " +
			"stale results, and _cat/segments shows the same segment name with a different docs.count, size or checksum on the two " +
			"copies. At TRACE, \"performing relocation hand-off\" is followed by a RecoveryDiff whose different list holds .si, " +
			".cfs and .cfe files. Developers speak of primary to primary peer recovery, in which the new primary reindexes replayed " +
			"operations into segment files of its own that conflict with those that the old primary copied out; of a forced segment " +
			"sync with NRTReplicationEngine before the handoff; and of failures in SegmentReplicationRelocationIT. That forced round " +
			"of segment replication must be synchronous and finish while the operation permits block writes on the old primary, or " +
			"the primary relocation loses those writes and leaves the copies inconsistent.",
		Decision: "Confirmed when a replica logs differing segments within 15 minutes of a hand-off, and was not in step with the new " +
			"primary in between. The hand-off is stated by a TRACE record or by _recovery, or inferred: a node finalizes a recovery to " +
			"another, which then acts as primary without having been promoted. Also confirmed when the folders of the two copies have " +
			"two segment ids under one name. Suspected when the hand-off is older, undated or only " +
			"hinted at; when a replica is offered a later commit with a lower version after a hand-off; or when a listing of an index " +
			"with segment replication has one segment name with two document counts. A relocation alone is no finding, nor is the old " +
			"primary's \"engine is closed\" error, nor are differing segments under document replication.",
		Affected: "2.3.0 to 2.5.0, with segment replication", Fixed: "2.6.0 (going by the date of the backport)",
		References: []string{upstream("issues/5242"), upstream("pull/5344"), upstream("issues/5848"), upstream("pull/5898")},
		Validation: detectors.OnRealServers,
		Caution:    keepPrimary,
		Workaround: "Upgrade to 2.7 or later. Until then " + holdPrimaries,
		Verify:     verifyAlike,
		Collect:    []detectors.Collection{collectLogs, collectRecoveries, collectSegments, collectSettings, collectShards},
	},
}

const holdPrimaries = "set cluster.routing.rebalance.enable to replicas, and pause writes and flush before a primary must move."

var handOffFixed = version.Version{2, 6}

func findHandOffConflicts(pass *detectors.Pass) {
	for _, c := range clustersOf(pass) {
		var listed int
		var untyped, unverified []string
		for _, s := range c.ordered {
			v := verdictsOf(pass)[s]
			findings := slices.Concat(s.loggedHandOffConflicts(), v.fileConflicts(segmentConflictID))
			if len(v.agreement.clashes) == 0 {
				findings = append(findings, s.silentHandOffConflicts(pass)...)
			}
			clashing := s.listedClash() && len(findings)+len(s.incidents)+len(v.agreement.clashes) == 0
			switch {
			case clashing && s.index.usesSegments():
				findings = append(findings, s.listedConflict())
			case clashing && !s.index.usesDocuments():
				untyped = append(untyped, s.Label())
			case len(findings)+len(s.incidents)+len(v.peerFolders()) == 0 && s.mayHideConflict():
				unverified = append(unverified, s.Label())
			case clashing || len(s.listedAlike) > 0:
				listed++
			}
			for _, f := range findings {
				pass.Report(f)
			}
		}
		c.reportCoverage(pass)
		c.reportLateLogs(pass, false)
		c.reportUnexplained(pass)
		if listed > 0 {
			pass.Checked("%sthe listed segments of %s", c.scope(), phrase.Count(listed, "shard"))
		}
		if len(untyped) > 0 {
			pass.Unchecked("%ssame-named segments differ in %s, as is normal under document replication; _settings gives the type",
				c.scope(), phrase.Some(untyped, 3))
		}
		if len(unverified) > 0 {
			pass.Unchecked("%sthe primary of %s moved, and a conflict is logged only some refreshes later; _segments shows it at once",
				c.scope(), phrase.Some(unverified, 3))
		}
	}
}

// mayHideConflict reports whether the last hand-off may have left a conflict
// that no replica has noticed yet.
func (s *shard) mayHideConflict() bool {
	if len(s.changes) == 0 || s.index.usesDocuments() {
		return false
	}
	last := s.changes[len(s.changes)-1]
	if last.promotion || slices.Contains(s.listedAlike, last.to) || slices.Equal(s.listedAlike, []string{""}) {
		return false
	}
	settled := last.isDated() && s.cluster.lastLogged().Sub(last.at.Time) > aftermath
	return !settled || !isAtLeast(s.cluster.versionAt(last.to, last.at.Time), handOffFixed)
}

func (s *shard) loggedHandOffConflicts() (findings []detectors.Finding) {
	for _, in := range s.incidents {
		if in.cause != nil && !in.cause.promotion {
			f := in.finding(segmentConflictID)
			f.Title = in.title("moved")
			s.adviseOnHandOff(&f, in.cause.to, in.first.Time)
			findings = append(findings, f)
		}
	}
	return findings
}

func onNode(name string) string {
	if name == "" {
		return ""
	}
	return " on " + name
}

func (s *shard) adviseOnHandOff(f *detectors.Finding, primary string, at timeline.Time) {
	release := s.cluster.versionAt(primary, at)
	f.Versions = byRelease(release,
		releaseAdvice{version.Version{}, "has this race."},
		releaseAdvice{handOffFixed, "should have the fix, so suspect a modified build or a new bug."})
	if !isAtLeast(release, handOffFixed) {
		f.Actions = append(f.Actions, "Upgrade to 2.7 or later. Until then "+holdPrimaries)
		return
	}
	f.Actions = append(f.Actions, "Until the cause is known, "+holdPrimaries,
		"Check that the nodes run an official build. If so, report it upstream, with logs of another move taken after "+traceLevels)
}

// silentHandOffConflicts finds replicas that ignore their new primary and have not yet compared files.
func (s *shard) silentHandOffConflicts(pass *detectors.Pass) (findings []detectors.Finding) {
	for _, node := range slices.Sorted(maps.Keys(s.replicas)) {
		explained, logged := map[*change]bool{}, map[*change]bool{}
		for _, in := range s.incidents {
			logged[in.cause] = logged[in.cause] || in.replica == node || in.replica == ""
		}
		for _, b := range s.replicas[node].versionDrops {
			cause := s.handOffBehind(node, b)
			if cause == nil && len(s.changes) == 0 && !s.index.replacedBetween(b.held.at.Time, b.offered.at.Time) {
				pass.Unchecked("%sthe checkpoint version of %s fell on %s, as it does in this race, but no hand-off is in the input",
					s.cluster.scope(), s.Label(), node)
				break
			}
			if cause == nil || explained[cause] || logged[cause] {
				continue
			}
			explained[cause] = true
			if _, inStep := s.inStepAfter(cause, node, timeline.EndOfTime); inStep {
				pass.Note("%s ignored the new primary of %s for a while after a hand-off, and then got in step without a conflict", node, s.Label())
				continue
			}
			findings = append(findings, s.silentConflict(node, b, cause, len(explained)))
		}
	}
	return findings
}

// handOffBehind returns the hand-off that came between the two offers of a drop.
func (s *shard) handOffBehind(node string, b versionDrop) *change {
	held, offered := b.held.at.Time, b.offered.at
	if !held.Known() || s.index.replacedBetween(held, offered.Time) {
		return nil
	}
	for c := range s.changesBefore(node, offered, new(held.Add(-allowedSkew))) {
		if !c.promotion && c.isDated() {
			if _, inStep := s.inStepAfter(c, node, offered.Time); !inStep {
				return c
			}
			break
		}
	}
	return nil
}

func (b versionDrop) claim(node string) string {
	return fmt.Sprintf("%s was offered version %d after version %d, from a later commit in the same term, and ignores such a checkpoint",
		node, b.offered.Version, b.held.Version)
}

func (s *shard) silentConflict(node string, b versionDrop, cause *change, ordinal int) detectors.Finding {
	known := facts{OldPrimary: cause.from, NewPrimary: cause.to, Replica: node, OfferedVersion: b.offered.Version, ReplicaVersion: b.held.Version}
	f := s.newFinding(segmentConflictID, known, "setback", node, ordinal)
	f.Verdict = detectors.Suspected
	f.Title = fmt.Sprintf("%s ignores the new primary of %s since it moved%s", node, s.Label(), cause.route())
	f.Impact = fmt.Sprintf("Searches on the replica on %s miss newer writes while it does. Its segments probably clash with the new primary's, "+
		"and it will be failed once it compares them. %s", node, harmsNoWrite)
	f.Cautions, f.Actions = []string{keepPrimary}, []string{s.rebuildAction(node)}
	f.ToConfirm = []string{fmt.Sprintf("the log of %s after a few more refreshes, or GET %s/_segments now", node, s.Index)}
	f.Caveats = clockCaveat(cause, "lower offer", b.offered.at)
	f.States = slices.Concat(s.states(cause), s.faultyState(node, "replica ignoring its primary", b.offered.at.Time, 0))
	f.Picture = s.picture()

	var steps detectors.Steps
	held := steps.Add(b.held.at, fmt.Sprintf("the replica on %s was offered checkpoint version %d", node, b.held.Version))
	moved, later := s.citeChange(&steps, cause, b.offered.at.Time)
	steps.Add(b.offered.at, b.claim(node), held, moved)
	f.Steps = slices.Concat(steps, later)
	s.adviseOnHandOff(&f, cause.to, cause.at.Time)
	return f
}

func (s *shard) listedConflict() detectors.Finding {
	l, primary := s.listing, s.listing.primary()
	replicas, segments := l.clashes()
	known := facts{Segments: segments}
	if len(replicas) == 1 {
		known.Replica = replicas[0].node
	}
	var cause *change
	if n := len(s.changes); n > 0 && !s.changes[n-1].promotion && (primary.node == "" || primary.node == s.changes[n-1].to) {
		cause = s.changes[n-1]
		known.OldPrimary, known.NewPrimary = cause.from, cause.to
	}
	f := s.newFinding(segmentConflictID, known, "listed")
	f.Verdict, f.Severity = detectors.Suspected, detectors.Divergence
	f.Title = fmt.Sprintf("The copies of %s hold different documents in %s", s.Label(), segmentList(segments))
	f.Impact = "Under segment replication one name must mean one content. Searches give different answers on the two copies, " +
		"as they do after a primary has moved and before the replica notices. " + harmsNoWrite
	f.Cautions, f.Actions = []string{keepPrimary}, []string{s.rebuildAction(known.Replica)}
	f.ToConfirm, f.States, f.Picture = s.toConfirmChange(), s.states(cause), s.picture()

	var steps detectors.Steps
	typed := steps.Add(s.index.bySegments, s.Index+" uses segment replication")
	s.citeChange(&steps, cause, 0)
	name := replicas[0].clashesWith(primary)[0]
	holds := func(c *listedCopy) string {
		return fmt.Sprintf("segment %s of the %s has %s", name, c.label(), phrase.Count(c.segments[name].docs, "document"))
	}
	listed := steps.Add(l.placeOf(primary, name), holds(primary)+", deleted ones included")
	steps.Add(l.placeOf(replicas[0], name), holds(replicas[0]), typed, listed)
	f.Steps = steps
	s.adviseOnHandOff(&f, primary.node, timeline.EndOfTime)
	return f
}
