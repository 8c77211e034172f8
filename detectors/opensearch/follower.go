package opensearch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

const leaseExpiredID = "opensearch-follower-lease-expired"

var followerLeaseExpired = &detectors.Detector{
	ID: leaseExpiredID, System: timeline.OpenSearch, Run: findExpiredLeases,
	Doc: detectors.Doc{
		Summary: "A cross-cluster follower loses its retention lease on the leader, and cannot resume",
		Mechanism: "A follower index holds a retention lease on each shard of its leader, which keeps the operations that it has yet to " +
			"fetch. A lease that is not renewed for index.soft_deletes.retention_lease.period, 12 hours by default, expires. The " +
			"follower then pauses itself, and only a full copy brings it back.",
		Symptoms: "With the cross-cluster replication plugin, the follower or standby cluster stops receiving documents after a long " +
			"network outage or pause. _plugins/_replication/INDEX/_status says PAUSED, AutoPaused or FAILED, with " +
			"RetentionLeaseNotFoundException, \"retention lease with ID\" \"not found\". ShardReplicationTask is marked as failed, and " +
			"_resume is refused with \"Retention lease doesn't exist. Replication can't be resumed\". " +
			"The log has \"Going to initiate auto-pause\" from IndexReplicationTask. The follower_checkpoint stays behind the " +
			"leader_checkpoint, the document count of the disaster recovery site no longer grows, and both clusters are green. It " +
			"follows a weekend without the VPN or the remote connection, an expired certificate, or a replication that was left " +
			"paused for more than twelve hours. CCR users ask whether they can catch up without deleting the follower index and " +
			"bootstrapping it again.",
		Decision: "Confirmed when the follower's log or _status gives that reason. It is told as over if the index was then deleted, " +
			"or is listed as following. A pause that a user asked for is no finding.",
		Affected: "every release of the plugin", Fixed: byDesign, Validation: detectors.FromSource,
		References: []string{"https://github.com/opensearch-project/cross-cluster-replication/issues/1466"},
		Caution:    "Do not fail over to the follower: it lacks all that the leader took since.",
		Workaround: "Stop the replication, delete the follower index and start it again. Raise the lease period on the leader.",
		Verify:     "_status says SYNCING, and follower_checkpoint reaches leader_checkpoint.",
		Collect:    []detectors.Collection{collectLogs, collectAPI("the state of a follower", "_plugins/_replication/INDEX/_status?pretty", "status.json")},
	},
}

// stoppedFollower is an index that stopped following its leader by itself.
type stoppedFollower struct {
	index     string
	leaseLost bool
	nodes     []string
	steps     detectors.Steps
	ended     timeline.Place
	mayFollow bool // _status also has it following, and nothing says which answer came last
}

func (c *cluster) stoppedFollowers() (stopped []stoppedFollower) {
	for _, name := range slices.Sorted(maps.Keys(c.indices)) {
		if f, did := c.indices[name].stoppedFollowing(name); did {
			f.nodes = c.reportNames(f.nodes...)
			stopped = append(stopped, f)
		}
	}
	return stopped
}

func (i *index) stoppedFollowing(name string) (f stoppedFollower, stopped bool) {
	const cited = 3
	states := slices.SortedStableFunc(slices.Values(i.following), func(a, b *dated[event.FollowerState]) int {
		return cmp.Compare(cmp.Or(a.at.Time, timeline.EndOfTime), cmp.Or(b.at.Time, timeline.EndOfTime))
	})
	var last timeline.Time
	var listed, undated bool
	for _, state := range states {
		if state.is.Following {
			f.ended = state.at
		}
		if !state.is.Failed && !state.is.LeaseLost {
			continue
		}
		if undated = undated || state.at.Node.Observer && !state.at.Time.Known(); state.at.Time.Known() {
			f.ended = timeline.Place{}
		}
		claim := "_status has replication of " + name + " stopped"
		if listed = listed || state.at.Node.Observer; !state.at.Node.Observer {
			f.nodes, claim = append(f.nodes, state.at.Node.Name), "a replication task of "+name+" failed on "+state.at.Node.Name
		}
		if f.leaseLost, last = f.leaseLost || state.is.LeaseLost, max(last, state.at.Time); state.is.LeaseLost {
			claim += ", as its retention lease on the leader is gone"
		}
		if len(f.steps) < cited {
			f.steps.Add(state.at, claim)
		}
	}
	if f.index = name; f.ended.Known() && (undated || listed && !f.ended.Time.Known()) {
		f.ended, f.mayFollow = timeline.Place{}, true
	}
	for _, deleted := range i.deletions {
		if last.Known() && deleted.Time > last {
			f.ended = deleted
		}
	}
	// A task that fails for another reason is retried, so only _status shows that it stays stopped.
	return f, f.leaseLost || listed
}

func (c *cluster) followerID(index string) string {
	return detectors.NewID("opensearch-follower", c.key, index)
}

func findExpiredLeases(pass *detectors.Pass) {
	pass.NoBearing()
	for _, c := range clustersOf(pass) {
		for _, name := range slices.Sorted(maps.Keys(c.indices)) {
			if slices.ContainsFunc(c.indices[name].following, func(state *dated[event.FollowerState]) bool { return state.is.Following }) {
				pass.CheckedOn(detectors.Dumps, c.observers...)
				pass.Checked("%sthe _status of the follower %s", c.scope(), name)
			}
		}
		for _, stopped := range c.stoppedFollowers() {
			if stopped.leaseLost {
				pass.Report(c.leaseFinding(stopped))
			}
		}
	}
}

func (c *cluster) leaseFinding(stopped stoppedFollower) detectors.Finding {
	const raiseLease = "On the leader index, raise index.soft_deletes.retention_lease.period above the longest outage that you expect."
	name := stopped.index
	f := detectors.Finding{
		ID: detectors.NewID(leaseExpiredID, c.key, name), Verdict: detectors.Confirmed, Severity: detectors.Degraded, Nodes: stopped.nodes,
		Title: fmt.Sprintf("The follower index %s lost its retention lease on the leader, and stopped", name),
		Facts: dataFacts{Index: name, detector: leaseExpiredID, accountIDs: []string{c.followerID(name)}},
	}
	if f.Repaired = stopped.ended.Known(); f.Repaired {
		stopped.steps.Add(stopped.ended, "the follower was set up anew, or deleted")
		f.Impact, f.Steps, f.Actions = "It took no writes from the leader for a while.", stopped.steps, []string{raiseLease}
		return f
	}
	f.Impact, f.Steps = "It takes no more writes from the leader, and _resume will be refused. The leader's data is not affected.", stopped.steps
	if stopped.mayFollow {
		f.Caveats = []string{"Another answer of _status has it following, and may be from before or after. Ask again before you act."}
	}
	f.Cautions = []string{"Do not fail over to the follower: it lacks all that the leader took since. Do not delete it unless the leader index is whole."}
	f.Actions = []string{
		fmt.Sprintf("On the follower cluster: POST _plugins/_replication/%s/_stop {}, then DELETE %[1]s, then PUT _plugins/_replication/%[1]s/_start with its former body.", name),
		raiseLease,
	}
	return f
}

func (c *cluster) followerAccounts(findings map[string][]detectors.Finding) (accounts []detectors.Account) {
	for _, stopped := range c.stoppedFollowers() {
		if stopped.ended.Known() {
			continue
		}
		a := detectors.Account{
			ID: c.followerID(stopped.index), Subject: "follower index " + stopped.index, Nodes: stopped.nodes, Status: detectors.Stalled,
			Summary: "The follower index " + stopped.index + " has stopped following its leader, and will not resume by itself.",
			AsOf:    c.lastLogged(), Steps: stopped.steps,
		}
		if stopped.mayFollow {
			a.Status, a.Summary = detectors.Unknown, "_status has the follower index "+stopped.index+" both stopped and following, and nothing says which came last."
			a.ToConfirm = []string{"_plugins/_replication/" + stopped.index + "/_status as it is now"}
		}
		for _, f := range findings[a.ID] {
			a.ExplainedBy = append(a.ExplainedBy, f.ID)
		}
		accounts = append(accounts, a)
	}
	return accounts
}
