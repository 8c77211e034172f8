package tarantool

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/replication"
)

const cannotJoinID = "tarantool-cannot-join"

var cannotJoin = &detectors.Detector{
	ID:     cannotJoinID,
	System: timeline.Tarantool,
	Run:    findLeftOut,
	Doc: detectors.Doc{
		Summary: "A node cannot join its replica set, does not start, or stays an orphan",
		Mechanism: "A master turns a node away if its user or password is wrong, if it lacks the replication role, or if the node is not in the " +
			"master's _cluster. A new node also needs a writable master to register it. A node that cannot sync with enough of its upstreams at a " +
			"start stays an orphan: read-only, until they come. One that cannot read its own files exits.",
		Symptoms: "A new or restarted replica does not join, and box.cfg hangs or exits with \"can't initialize storage\". box.info.status stays " +
			"orphan or loading, the instance is read-only, and writes fail with ER_READONLY. The log has \"can't join/subscribe\", \"failed to " +
			"authenticate\", \"failed to connect to 1 out of 2 replicas\", \"failed to synchronize\" or \"entering orphan mode\". The error is " +
			"ER_ACCESS_DENIED \"Read access to universe is denied\", ER_NO_SUCH_USER, ER_PASSWORD_MISMATCH, ER_CREDS_MISMATCH, ER_UNKNOWN_REPLICA " +
			"\"is not registered with replica set\", ER_REPLICASET_UUID_MISMATCH, ER_REPLICA_MAX or \"duplicate connection with the same replica " +
			"UUID\". It follows a changed password, an expelled instance, a wiped master, two nodes that each bootstrapped a replica set " +
			"of their own, or a dead peer that replication_connect_quorum still counts.",
		Decision: "Confirmed if the node's last run ends with the refusal or the failed start, or while it is empty or an orphan and follows no upstream. " +
			"An orphan that follows some peer is suspected for its first minute. Errors that a later subscription follows, as at a first bootstrap, are no finding.",
		Affected:   "All versions; orphan mode from 1.9.",
		Fixed:      "Not a bug that a version removes.",
		References: []string{"https://www.tarantool.io/en/doc/latest/platform/replication/replication_tutorials/"},
		Validation: detectors.OnRealServers,
		Caution:    "Do not wipe the node before you know that a peer has all its rows, and do not set force_recovery.",
		Workaround: "Mend what the server's reason names. An orphan leaves that mode once its upstreams are back, or are taken out of box.cfg.replication.",
		Verify:     "box.info.status is running, and every upstream is in follow.",
		Collect:    []detectors.Collection{collectBoxInfo, collectLogs},
	},
}

func findLeftOut(pass *detectors.Pass) {
	for _, set := range replicaSets(pass) {
		for _, node := range set.Nodes {
			end := set.EndingOf(node)
			broken := end.BrokenLinks()
			explained := slices.ContainsFunc(broken, func(u *replication.Upstream) bool { return u.Node == node })
			for _, links := range byFollower(slices.DeleteFunc(broken, func(u *replication.Upstream) bool { return !u.Failure.IsRefusal() })) {
				pass.Report(set.refusedFinding(links))
			}
			switch {
			case explained && end.Orphan.Known():
				pass.Unchecked("%s: the finding on its link says why it is an orphan", node.Name)
			case explained:
			case set.failsToStart(end):
				pass.Report(set.failedStartFinding(end))
			case end.WaitsToJoin():
				pass.Report(set.waitingFinding(end))
			case end.Orphan.Known() && !slices.ContainsFunc(set.review().losses, func(l *loss) bool { return l.author == node && l.outcome != healed }):
				pass.Report(set.orphanFinding(end))
			}
		}
		set.reportLinkCoverage(pass)
	}
}

func (s *replicaSet) refusedFinding(links []*replication.Upstream) detectors.Finding {
	f, facts := s.linksFinding(cannotJoinID, "refused", links)
	first := links[0]
	node, peer := first.Node.Name, first.Peer.Name
	f.Title = fmt.Sprintf("%s is turned away by %s", node, peersOf(links))
	if f.Verdict == detectors.Suspected {
		f.Title = fmt.Sprintf("%s was turned away by %s", node, peersOf(links))
	}
	f.Impact = fmt.Sprintf("The server says%s. %s gets no rows over this link while that holds.", reasonOf(first.Failure), node)
	switch first.Failure.Cause {
	case event.Denied:
		f.Actions = []string{
			fmt.Sprintf("On the master, create the user that box.cfg.replication of %s names, or set its password, and grant it the role replication.", node),
			fmt.Sprintf("%s then retries by itself. If it has exited, start it again.", node),
		}
	case event.ReadOnlyPeer:
		f.Actions = []string{fmt.Sprintf("Add the writable master to box.cfg.replication of %s, and start it again: only a master can register it.", node)}
	default:
		f.Cautions = []string{fmt.Sprintf("Do not wipe %s yet: if %s was started on an empty folder or an old backup, %s may hold the only copy.", node, peer, node)}
		f.Actions = []string{
			fmt.Sprintf("Compare box.info.vclock and the replica set's UUID on %s and %s, and see whether the address in box.cfg.replication is the right one.", node, peer),
			fmt.Sprintf("If %s has the right data, %s", peer, rebootstrap(node)),
		}
	}
	f.Actions, f.Facts = append(f.Actions, checkFollowing(node)), facts
	return f
}

func (s *replicaSet) nodeFinding(end *replication.Ending, outcome, reason string, steps argument) detectors.Finding {
	node := end.Node
	f := detectors.Finding{
		ID: detectors.NewID(cannotJoinID, s.key(), node.ID, outcome), Verdict: detectors.Confirmed, Severity: detectors.Degraded,
		Versions: versionSeen(node), Nodes: []string{node.Name}, Steps: steps,
		Facts: linkFacts{Outcome: outcome, Node: node.Name, InstanceUUID: node.ID, Reason: reason, Orphan: end.Orphan.Known()},
	}
	if steps[0].At.Time.Known() {
		f.More = []string{"timeline", "--around", f.ID}
	}
	return f
}

func (s *replicaSet) failedStartFinding(end *replication.Ending) detectors.Finding {
	node, failed := end.Node.Name, end.FailedStart
	var a argument
	a.cite(failed.At, "%s gave up its last start", node)
	f := s.nodeFinding(end, "start-failed", failed.Text, a)
	f.Title, f.Impact = node+" does not start", "The server says"+reasonOf(failed)+"."
	if end.Empty && len(end.Upstreams) > 0 { // a start fails on a damaged file before it says that it has data
		f.Title = node + " failed to join"
		if last := end.LastFailure(); last.Text != "" && last.Text != failed.Text {
			f.Impact += " Before that its applier said" + reasonOf(last) + "."
		}
		f.Actions = []string{fmt.Sprintf("Mend what the reason names, and start %s again.", node), checkFollowing(node)}
		return f
	}
	f.Cautions = []string{"Do not set force_recovery: the node would start without the rows that it cannot read, and never fetch them."}
	f.Actions = []string{
		fmt.Sprintf("Copy the data folder of %s.", node),
		"If the reason is a setting, mend it. If a file is damaged and a peer is the master, " + rebootstrap(node),
		checkFollowing(node),
	}
	return f
}

func (s *replicaSet) waitingFinding(end *replication.Ending) detectors.Finding {
	node, last := end.Node.Name, end.LastFailure()
	var a argument
	a.cite(last.At, "%s could not join, and its log shows no later success", node)
	f := s.nodeFinding(end, "waiting", last.Text, a)
	f.Title = fmt.Sprintf("%s has not joined %s where its log ends", node, peersOf(end.Upstreams))
	// A node that starts before its peers logs the same, and then joins.
	f.Verdict, f.ToConfirm = detectors.Suspected, []string{fmt.Sprintf("The log of %s as it is now.", node)}
	f.Impact = "It has no data, and retries. The server says" + reasonOf(last) + "."
	f.Actions = []string{
		fmt.Sprintf("Start the peers in box.cfg.replication of %s, or mend the way to them. One of them must be writable.", node), checkFollowing(node),
	}
	return f
}

func (s *replicaSet) orphanFinding(end *replication.Ending) detectors.Finding {
	node, last := end.Node.Name, end.LastFailure()
	var a argument
	a.citeOrphan(end)
	f := s.nodeFinding(end, "orphan", last.Text, a)
	f.Title = node + " stays an orphan"
	f.Impact = "It is read-only until it has synced with enough of its upstreams."
	if down := slices.DeleteFunc(slices.Clone(end.Upstreams), func(u *replication.Upstream) bool { return u.State == replication.Following }); len(down) > 0 {
		f.Impact += fmt.Sprintf(" It does not follow %s%s.", peersOf(down), reasonOf(last))
	}
	if !end.IsolatedOrphan() && (!end.LongOrphan || replication.HiddenAfter(end.Orphan) != "") {
		f.Verdict, f.Title = detectors.Suspected, node+" was an orphan when it was last seen"
		f.ToConfirm = []string{fmt.Sprintf("A fresh box.info of %s: it may only have been starting.", node)}
	}
	f.Cautions = []string{fmt.Sprintf("Do not lower replication_connect_quorum to write on %s before it has the rows of every peer that still exists.", node)}
	f.Actions = []string{
		fmt.Sprintf("Start the peers in box.cfg.replication of %s, or mend the way to them. It then leaves orphan mode by itself.", node),
		"Take a peer that is gone for good out of box.cfg.replication.",
		fmt.Sprintf("Check that box.info.status on %s is running.", node),
	}
	return f
}
