package opensearch

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/version"
)

const replicaStuckStaleID = "opensearch-replica-stuck-stale"

var replicaStuckStale = &detectors.Detector{
	ID: replicaStuckStaleID, System: timeline.OpenSearch, Run: findStuckReplicas,
	Doc: detectors.Doc{
		Summary: "A replica stops following its primary: it rejects the checkpoints, or falls so far behind that it is failed",
		Mechanism: "There are two kinds. A replica rejects checkpoint metadata that is older than the checkpoint its round began with, " +
			"so that it never syncs from a primary that has just been replaced. After a restart or a failed round its own checkpoint can " +
			"be ahead of the real primary's, and then every round and every recovery is refused. Or a replica copies segments more " +
			"slowly than the primary publishes them, until SegmentReplicationPressureService rejects writes and has the replica failed.",
		Symptoms: "A replica of an index with segment replication stays out of date, or cannot be assigned. In one form, after a rolling " +
			"restart, an upgrade or a failed round, it logs a ReplicationFailedException, \"Rejecting stale metadata checkpoint\", " +
			"\"since initial checkpoint is ahead of it\", again and again, from AbstractSegmentReplicationTarget. Peer recovery ends in " +
			"RecoveryFailedException at the forced segment sync, the allocation runs out of retries, the shard stays UNASSIGNED and the " +
			"cluster yellow, and retry_failed does not help. The two ReplicationCheckpoint values have the same primaryTerm and nearly " +
			"the same version. In the other form, checkpoints_behind, bytes_behind and current_lag in _cat/segment_replication keep " +
			"rising under heavy indexing, a slow disk or network, or a low indices.replication.max_bytes_per_sec. Searches on the " +
			"replica return old data. Segment replication backpressure answers bulk requests with 429 and " +
			"OpenSearchRejectedExecutionException, the primary logs \"Rejecting write requests for shard, stale shards\", and the " +
			"cluster manager fails the copy with \"replica too far behind primary, marking as stale\".",
		Decision: "Confirmed when a replica rejects a checkpoint as stale, or the cluster manager fails it for lagging. A single " +
			"rejection just after a hand-off, or one that a completed round follows, is the guard doing its job and no finding. A single " +
			"one that may be either is suspected. Lag in _cat/segment_replication alone is no finding.",
		Affected: "rejections: 3.2.0 to 3.5.0, and 2.19 from 2.19.4; lag: every release with segment replication",
		Fixed:    "3.5.0 and 2.19.5 for recoveries, 3.6.0 for the loop after a failed round; lag is no bug",
		References: []string{
			upstream("pull/18944"), upstream("issues/19234"), upstream("pull/20422"), upstream("issues/20550"), upstream("pull/20551"),
		},
		Validation: detectors.OnRealServers,
		Caution:    keepPrimary,
		Workaround: "For rejections, rebuild the replica and upgrade. For lag, check copy throttling, disks and network.",
		Verify:     verifyAlike,
		Collect:    []detectors.Collection{collectLogs, collectLag, collectShards},
	},
}

var rejectionsFixed = version.Version{3, 6}

func findStuckReplicas(pass *detectors.Pass) {
	for _, c := range clustersOf(pass) {
		for _, s := range c.ordered {
			rejections := slices.DeleteFunc(slices.Clone(s.rejections), s.isGuardAtWork)
			if passed := len(s.rejections) - len(rejections); passed > 0 {
				pass.Note("%s: %s passed without harm, as one may when a primary is replaced", s.Label(), phrase.Count(passed, "rejected checkpoint"))
			}
			for _, faults := range groupBy(slices.Concat(rejections, s.lagFailures), (*episode).copyKey) {
				pass.Report(s.stuckFinding(faults))
			}
		}
		if len(c.throttling) > 0 && !slices.ContainsFunc(c.ordered, func(s *shard) bool { return len(s.lagFailures) > 0 }) {
			pass.Note("%sa primary rejected writes because replicas lagged, but the logs show none being failed for it", c.scope())
		}
		c.reportCoverage(pass)
	}
}

// isGuardAtWork reports whether a rejection was a single one, with a harmless reason or end.
func (s *shard) isGuardAtWork(rejection *episode) bool {
	at := rejection.first.Time
	if rejection.occurrences() > 1 || !at.Known() {
		return false
	}
	handedOff := slices.ContainsFunc(between(s.changes, (*change).time, at.Add(-aftermath), at.Add(allowedSkew)), func(c *change) bool {
		return !c.promotion && s.mayPrecede(c, "", rejection.first)
	})
	next := timeline.EndOfTime
	for _, other := range between(s.rejections, (*episode).time, at+1, timeline.EndOfTime) {
		if other.copyKey() == rejection.copyKey() {
			next = other.first.Time
			break
		}
	}
	resumed := s.endedRound(rejection.replica, at+1, next-1)
	return handedOff && next.Sub(at) > aftermath || resumed && !rejection.failedAt().Known()
}

// mayBeGuard reports whether a lone rejection could follow a hand-off that the input does not show.
func (s *shard) mayBeGuard(rejection *episode) bool {
	at := rejection.first.Time
	repeated := slices.ContainsFunc(s.rejections, func(other *episode) bool {
		return other != rejection && other.copyKey() == rejection.copyKey() && at.Sub(other.last.Time).Abs() <= causeWindow
	})
	if repeated || !at.Known() || rejection.failedAt().Known() {
		return false
	}
	return s.cluster.covers(rejection.replica, at, at.Add(aftermath)) || slices.ContainsFunc(s.recoveries, func(r *recovery) bool {
		return r.to != rejection.replica && -allowedSkew <= at.Sub(r.at.Time) && at.Sub(r.at.Time) <= aftermath
	})
}

// stuckFinding tells of one copy's faults, in which rejections come first.
func (s *shard) stuckFinding(faults episodes) detectors.Finding {
	first := faults[0]
	alike := slices.DeleteFunc(slices.Clone(faults), func(e *episode) bool { return e.payload.Kind() != first.payload.Kind() })
	known := facts{Replica: first.replica, Occurrences: alike.occurrences()}
	rebuilt := s.rebuildAfter(first.replica, alike.last().Time, !alike[len(alike)-1].failedAt().Known())
	if rebuilt != nil {
		known.RebuiltOn = rebuilt.to
	}
	_, rejects := first.payload.(event.CheckpointRejected)
	resumed := s.endedRound(first.replica, alike.last().Time+1, timeline.EndOfTime)
	known.stalls = rejects && known.Occurrences > 1 && !resumed && !s.cluster.healedAfter(alike.last().Time, false).Known() && s.cluster.holeAfter(alike.last()) == ""
	var f detectors.Finding
	var steps detectors.Steps
	switch p := first.payload.(type) {
	case event.CheckpointRejected:
		f, steps = s.rejectionFinding(first, p, known)
	case event.ReplicaTooFarBehind:
		f, steps = s.lagFinding(first, p, known)
	}
	last := len(steps)
	if known.Occurrences > 1 {
		last = steps.Add(alike.last(), "it happened "+phrase.Count(known.Occurrences, "time")+", this being the last", last)
	}
	if len(faults) > len(alike) {
		last = steps.Add(faults[len(alike)].first, "the replica was failed for lagging too far", last)
	}
	citeRebuild(&steps, rebuilt, last)
	end := timeline.Time(0)
	if rebuilt != nil {
		end, f.Impact = rebuilt.at.Time, fmt.Sprintf("%s A new replica was built on %s.", f.Impact, rebuilt.to)
		f.Repaired, f.Cautions = true, nil
	}
	f.Impact += " " + harmsNoWrite
	f.Steps, f.Picture = steps, s.picture()
	f.States = slices.Concat(s.stateAt(first.first.Time), s.faultyState(first.replica, "stale replica", first.first.Time, end))
	return f
}

func (s *shard) rejectionFinding(first *episode, p event.CheckpointRejected, known facts) (f detectors.Finding, steps detectors.Steps) {
	known.Kind, known.OfferedVersion, known.ReplicaVersion = "checkpoint-rejected", p.OfferedVersion, p.ReplicaVersion
	f = s.newFinding(replicaStuckStaleID, known, first.copyKey())
	f.Title = sentence(first.copyLabel(s)) + " rejects its primary's checkpoint as stale"
	f.Impact = "While it does, the replica takes no new segments: it serves old data, or cannot be assigned."
	f.Cautions = []string{keepPrimary}
	if known.RebuiltOn != "" {
		f.Title = sentence(first.copyLabel(s)) + " rejected its primary's checkpoint as stale"
		f.Impact = "Meanwhile the replica took no new segments."
	}
	if known.RebuiltOn == "" {
		rebuild := s.rebuildAction(first.replica)
		if first.failedAt().Known() { // there is no copy left to cancel
			rebuild = "If the replica is still unassigned, drop its files: set index.number_of_replicas to 0 and back. The primary is the only copy meanwhile."
		}
		f.Actions = append(f.Actions, rebuild)
	}
	release := s.cluster.versionAt(first.replica, first.first.Time)
	if !isAtLeast(release, rejectionsFixed) {
		f.Actions = append(f.Actions, "Upgrade to 3.6.0 or later.")
	}
	const loops = "no longer refuses recoveries this way, but can still loop after a failed round."
	f.Versions = byRelease(release,
		releaseAdvice{version.Version{}, "has this fault."}, releaseAdvice{version.Version{2, 19, 5}, loops},
		releaseAdvice{version.Version{3}, "has this fault."}, releaseAdvice{version.Version{3, 5}, loops},
		releaseAdvice{rejectionsFixed, "has both fixes, so this may be a new bug."})
	if known.Occurrences == 1 && s.mayBeGuard(first) {
		f.Verdict = detectors.Suspected
		f.Caveats = []string{"It was logged only once. Just after a hand-off, one rejection is normal."}
		f.ToConfirm = []string{"GET _cat/segment_replication?v, twice: is the replica still behind?", "the logs of all nodes from the minute before"}
	}

	claim := fmt.Sprintf("%s refused version %d of term %d", first.copyLabel(s), p.OfferedVersion, p.OfferedTerm)
	if p.ReplicaVersion != 0 {
		claim += fmt.Sprintf(", being at version %d of term %d", p.ReplicaVersion, p.ReplicaTerm)
	}
	rejected := steps.Add(first.first, claim)
	if failed := first.failedAt(); failed != first.first {
		steps.Add(failed, "the replica was failed", rejected)
	}
	return f, steps
}

func (s *shard) lagFinding(first *episode, p event.ReplicaTooFarBehind, known facts) (f detectors.Finding, steps detectors.Steps) {
	known.Kind = "too-far-behind"
	f = s.newFinding(replicaStuckStaleID, known, first.copyKey())
	f.Title = sentence(first.copyLabel(s)) + " fell so far behind that it was failed"
	f.Impact = "Searches on the replica may have returned old data until then."
	f.Versions = "Lag is a matter of capacity or settings. No upgrade cures it."
	f.Cautions = []string{"Do not just turn off segrep.pressure.enabled: the replica would go on serving ever older data."}
	f.Actions = []string{
		"Find out why it copies slowly: indices.replication.max_bytes_per_sec, indices.recovery.max_bytes_per_sec, disks or network.",
	}
	if known.RebuiltOn == "" {
		f.Actions = append(f.Actions, retryFailed)
	}
	for _, calls := range s.misdirectedCalls() {
		if since := first.first.Time.Sub(calls.last().Time); calls[0].replica == first.replica && 0 <= since && since <= causeWindow {
			f.Follows = s.callFinding(calls).ID
			f.Impact = "Its lag may have been apparent only, as the primary had missed its report."
		}
	}
	throttled := steps.Add(s.cluster.throttling[p.Allocation], "the primary rejected writes because this replica lagged")
	if throttled > 0 {
		f.Impact += " The primary rejected writes, which clients must send again."
	}
	steps.Add(first.first, fmt.Sprintf("the cluster manager failed %s at the primary's request", first.copyLabel(s)), throttled)
	return f, steps
}
