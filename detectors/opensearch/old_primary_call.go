package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/version"
)

const oldPrimaryCallID = "opensearch-old-primary-call"

var oldPrimaryCall = &detectors.Detector{
	ID: oldPrimaryCallID, System: timeline.OpenSearch, Run: findOldPrimaryCalls,
	Doc: detectors.Doc{
		Summary: "A replica reports its checkpoint to the previous primary, so its lag seems to grow without end",
		Mechanism: "After each round of segment replication a replica tells the primary which checkpoint it has made visible, by " +
			"update_visible_checkpoint. If the primary has just been relocated or has failed over, the replica may still look it up in " +
			"an old routing table and call a node that no longer holds the shard. The call fails and is not repeated. The new primary's " +
			"ReplicationTracker keeps its timer for that checkpoint running, although the replica has all the data.",
		Symptoms: "After a primary relocation or failover on an index with segment replication, the replication lag of a replica " +
			"grows steadily and never returns to zero: current_lag in _cat/segment_replication, or max_replication_lag in node stats " +
			"and dashboards, climbs to minutes or hours while bytes_behind is 0b. Document counts match and searches are correct, so " +
			"the metric is wrong and not the data. It is seen on idle indices, and the next write and refresh resets it. Lag alarms " +
			"fire, and with segrep.pressure.enabled the primary may reject writes or fail the replica as stale. The replica's " +
			"SegmentReplicationTargetService logs \"Failed to update visible checkpoint for replica\", with a RemoteTransportException " +
			"from internal:index/shard/replication/update_visible_checkpoint caused by IndexNotFoundException, \"no such index\", or by " +
			"ShardNotFoundException, although the index exists. The stack goes through UpdateVisibleCheckpointRequestHandler in " +
			"SegmentReplicationSourceService on the former primary's node. Developers speak of checkpoint timers that are never " +
			"cleared, and of a stale primary in the replica's cluster state.",
		Decision: "Confirmed when the node that was called lost that primary, by hand-off or promotion, in the 15 minutes before. No " +
			"finding when the index was being deleted, which gives the same error. Suspected otherwise. Lag alone is no finding.",
		Affected: "2.x before 2.12.0, with segment replication", Fixed: "2.12.0 (going by the dates of the fixes)",
		References: []string{upstream("issues/11016"), upstream("issues/11211"), upstream("pull/11017"), upstream("pull/11238")},
		Validation: detectors.FromSource,
		Caution:    "Do not rebuild the replica for its lag figure alone: its data is current.",
		Workaround: "Write a document to the shard and refresh. Upgrade to 2.12.0 or later.",
		Verify:     "_cat/segment_replication shows a current_lag of 0s for the replica.",
		Collect:    []detectors.Collection{collectLogs, collectLag, collectRecoveries},
	},
}

var callFixed = version.Version{2, 12}

func findOldPrimaryCalls(pass *detectors.Pass) {
	for _, c := range clustersOf(pass) {
		for _, s := range c.ordered {
			for _, calls := range s.misdirectedCalls() {
				pass.Report(s.callFinding(calls))
			}
		}
		c.reportCoverage(pass)
	}
}

// misdirectedCalls groups the refused reports by caller and callee, less those
// that the deletion of the index explains.
func (s *shard) misdirectedCalls() []episodes {
	calls := slices.DeleteFunc(slices.Clone(s.refusals), func(call *episode) bool {
		return slices.ContainsFunc(s.index.deletions, func(deleted timeline.Place) bool {
			since := call.first.Time.Sub(deleted.Time)
			return call.first.Time.Known() && -allowedSkew <= since && since <= aftermath
		})
	})
	return groupBy(calls, func(call *episode) string { return call.replica + " " + call.called })
}

// lostBy returns the latest change by which the called node had lost the primary.
func (s *shard) lostBy(call *episode) *change {
	if call.called == "" {
		return nil
	}
	for c := range s.changesBefore("", call.first, new(timeline.Time)) {
		if c.from == call.called {
			return c
		}
	}
	return nil
}

// bestExplained returns the call whose cause is proved, or else the first.
func (s *shard) bestExplained(calls episodes) (call *episode, cause *change, doubt string) {
	for _, call := range calls {
		if cause := s.lostBy(call); cause != nil && s.doubt(cause, call.replica, call.first.Time) == "" {
			return call, cause, ""
		}
	}
	if call, cause = calls[0], s.lostBy(calls[0]); cause != nil {
		return call, cause, s.doubt(cause, call.replica, call.first.Time)
	}
	return call, nil, "The input does not show that the called node had just lost the primary. Deleting the index gives the same error."
}

func (s *shard) callFinding(calls episodes) detectors.Finding {
	call, cause, doubt := s.bestExplained(calls)
	known := facts{Replica: call.replica, OldPrimary: call.called, Occurrences: calls.occurrences()}
	if cause != nil {
		known.NewPrimary = cause.to
	}
	f := s.newFinding(oldPrimaryCallID, known, call.replica, call.called)
	called := cmp.Or(call.called, "a node")
	f.Title = fmt.Sprintf("%s reported its checkpoint to a node that no longer held the shard", sentence(call.copyLabel(s)))
	if call.called != "" {
		f.Title += ", " + call.called
	}
	f.Impact = "The call harms no data, but the primary does not learn that the replica caught up. The reported lag grows until the next " +
		"refresh with new writes, and can trigger alarms or back-pressure."
	f.Cautions = []string{"Do not rebuild the replica for its lag figure alone: it had completed the round that it reported."}
	f.Actions = []string{
		fmt.Sprintf("Write a document to shard %d and run POST %s/_refresh.", s.Shard, s.Index),
	}
	release := s.cluster.versionAt(call.replica, call.first.Time)
	if !isAtLeast(release, callFixed) {
		f.Actions = append(f.Actions, "Upgrade to 2.12.0 or later.")
	}
	f.Versions = byRelease(release,
		releaseAdvice{version.Version{}, "has this race."},
		releaseAdvice{callFixed, "has the fixes, so the lag should clear by itself: check _cat/segment_replication."})
	if f.Caveats = clockCaveat(cause, "call", call.first); doubt != "" {
		f.Verdict, f.Caveats = detectors.Suspected, append([]string{doubt}, f.Caveats...)
		f.ToConfirm = append(s.toConfirmChange(), "GET _cat/segment_replication?v: a growing current_lag with no bytes behind")
	}
	f.States, f.Picture = s.states(cause), s.picture()

	var steps detectors.Steps
	changed, later := s.citeChange(&steps, cause, call.first.Time)
	failed := steps.Add(call.first, fmt.Sprintf("%s called %s as its primary, and the shard was not there", call.copyLabel(s), called), changed)
	if known.Occurrences > 1 && calls.last() != call.first {
		steps.Add(calls.last(), "it happened "+phrase.Count(known.Occurrences, "time")+", this being the last", failed)
	}
	steps = append(steps, later...)
	for _, e := range s.listedLags {
		if lag := e.Payload.(event.LagListed); lag.CaughtUp && lag.Lag >= aftermath && (call.replica == "" || lag.Replica == call.replica) {
			steps.Add(e.Place, fmt.Sprintf("%s is listed as %s behind, with nothing left to copy", lag.Replica, roughly(lag.Lag)), failed)
			break
		}
	}
	f.Steps = steps
	return f
}
