package opensearch

import (
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/version"
)

const segmentMismatchID = "opensearch-segment-mismatch"

var segmentMismatch = &detectors.Detector{
	ID: segmentMismatchID, System: timeline.OpenSearch, Run: findMismatches,
	Doc: detectors.Doc{
		Summary: "A replica's segment files differ from the primary's, and no change of primary explains it",
		Mechanism: "In each round of segment replication, SegmentReplicationTarget compares the name, length and checksum of the replica's " +
			"files with the primary's StoreFileMetadata. A file of the same name with other content cannot be replaced in an open " +
			"index, so the replica is failed and recovered. With one primary throughout, the replica's files were changed from outside: " +
			"by a faulty disk, or by something that writes into the data folder. If the logs are too short, a relocation or a " +
			"failover that they do not show is the likelier cause.",
		Symptoms: "A replica of an index with segment replication fails with \"Shard has local copies of segments that differ from the " +
			"primary\", as an IllegalStateException, an OpenSearchCorruptionException or an IOException inside \"Segment Replication " +
			"failed\" or \"Store corruption during replication\". The error may list files with name, length, checksum and writtenBy, " +
			"or show as a RecoveryDiff with a non-empty different list. \"failed engine\" follows, the cluster turns yellow, and the " +
			"copy is recovered. Often the exception is all that was kept, from a log search or from _cluster/allocation/explain, with " +
			"nothing about what happened before. Or the primary has provably stayed where it was and no node has left, and the trouble " +
			"returns on one host or one volume: after a disk fault, a restored volume snapshot, files copied by hand or by rsync, or a " +
			"data path that two nodes share. The primary stays healthy and keeps taking writes.",
		Decision: "Confirmed when a replica logs differing segments and the input has no hand-off or promotion that could have caused " +
			"it. That confirms the difference, not a cause: the finding says whether the logs rule out a change of primary or are too " +
			"short. Replication that fails for another reason, such as a missing file or a circuit breaker, is no finding.",
		Affected: "every release with segment replication", Fixed: "no one release, as it has several causes",
		References: []string{upstream("issues/5701"), upstream("issues/3787")},
		Validation: detectors.OnRealServers,
		Caution:    keepPrimary,
		Workaround: "The replica is rebuilt by itself. Check its disk, and whatever else writes to its data folder.",
		Verify:     verifyAlike,
		Collect:    []detectors.Collection{collectLogs, collectRecoveries, collectShards},
	},
}

func findMismatches(pass *detectors.Pass) {
	for _, c := range clustersOf(pass) {
		for _, s := range c.ordered {
			for _, in := range s.incidents {
				if in.cause == nil {
					pass.Report(in.mismatchFinding())
				}
			}
			for _, f := range verdictsOf(pass)[s].fileConflicts(segmentMismatchID) {
				pass.Report(f)
			}
		}
		c.reportCoverage(pass)
	}
}

func (in *incident) mismatchFinding() detectors.Finding {
	s, at := in.shard, in.first.Time
	f := in.finding(segmentMismatchID)
	checkDisk := fmt.Sprintf("check the replica's disk%s, and whatever else writes to its data folder.", onNode(in.replica))
	if in.primaryStayed().At.Known() {
		f.Title = fmt.Sprintf("Segments of %s%s differ from the primary's, which did not move", s.Label(), onNode(in.replica))
		f.Actions, f.Caveats = append(f.Actions, sentence(checkDisk)), in.dismissalCaveat()
		return f
	}

	f.Title = fmt.Sprintf("Segments of %s%s differ from the primary's, for a reason that the input does not show", s.Label(), onNode(in.replica))
	f.Actions = append(f.Actions,
		fmt.Sprintf("Collect the logs of all nodes and GET %s/_recovery, to learn whether the primary moved or failed over before this.", s.Index),
		"If it did not, "+checkDisk)
	f.Caveats = []string{fmt.Sprintf("The difference is proved, but the logs are too short to rule out a hand-off (%s) or a promotion (%s) before it.",
		segmentConflictID, failoverSegmentConflictID)}
	f.Caveats = append(f.Caveats, in.dismissalCaveat()...)
	f.Versions = byRelease(s.cluster.versionAt(in.replica, at),
		releaseAdvice{version.Version{}, "has the hand-off race, which makes that the first candidate."},
		releaseAdvice{handOffFixed, "has the fix for the hand-off race, but a failover can still cause this."},
		releaseAdvice{skipsFarAhead, "has the fixes for both the hand-off and the failover race."})
	if f.Versions == "" {
		f.Versions = "The release is unknown. On 2.3 to 2.5 the hand-off race is the first candidate."
	}
	return f
}

// dismissalCaveat warns if only an unchecked clock, or zone, keeps a change of primary from being the cause.
func (in *incident) dismissalCaveat() []string {
	if in.first.Node.Clock.OffsetBasis != "" {
		return nil
	}
	dismissed := in.cleared
	if later := between(in.shard.changes, (*change).time, in.first.Time+1, timeline.EndOfTime); dismissed == nil && len(later) > 0 {
		dismissed = later[0]
	}
	return clockCaveat(dismissed, "conflict", in.first)
}
