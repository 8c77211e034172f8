package tarantool

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/replication"
)

const replicationStoppedID = "tarantool-replication-stopped"

// restartReplication is the Lua that gives a node new appliers. Setting the same value again does nothing.
const restartReplication = "local r = box.cfg.replication box.cfg{replication = {}} box.cfg{replication = r}"

var collectBoxInfo = detectors.Collection{
	What:    "box.info",
	From:    "every node of the replica set",
	Command: "echo box.info | tt connect HOST:PORT > $(hostname)-box-info.txt",
}

var replicationStopped = &detectors.Detector{
	ID:     replicationStoppedID,
	System: timeline.Tarantool,
	Run:    findStoppedLinks,
	Doc: detectors.Doc{
		Summary: "An applier or a relay has stopped, and does not come back by itself",
		Mechanism: "An applier reconnects after a network error. On nearly any other it gives up: a row that it cannot apply, a packet that it cannot " +
			"decode, an xlog that the master cannot read. A failed WAL write stops all appliers of the node, with no line of theirs in the log. " +
			"The node runs on and answers reads with ever older data, also once the cause is gone.",
		Symptoms: "box.info.replication shows upstream status stopped, with a growing idle and a message such as \"Invalid MsgPack - packet body\", " +
			"\"Space does not exist\", \"tx checksum mismatch\", \"Failed to write to disk\" or a trigger's error. The master shows the downstream as " +
			"stopped and logs \"exiting the relay loop\", after XlogError if its own xlog is corrupt. The replica logs \"can't read row\" and an " +
			"error with no \"will retry\". After a full disk, \"No space left on device\" and ER_WAL_IO, replication does not resume though space " +
			"was freed. With too little memtx_memory it says \"Failed to allocate\" again and again. The replica's vclock stands still, it " +
			"serves stale data, and the master keeps old xlogs for it.",
		Decision: "Confirmed by a stopped upstream in box.info, or by such an error in an applier or a relay with no later subscription. " +
			"Suspected if the log has a hole after it, or if the failed WAL write may have been a client's. A link whose rows arrive over another " +
			"does not make the data stalled. Disconnects and timeouts are no finding; duplicate keys of two masters, missing xlogs and split brains have their own.",
		Affected:   "All versions.",
		Fixed:      "By design: the applier stops so as not to leave out a row.",
		References: []string{issue(3883), issue(3910), issue(4924)},
		Validation: detectors.OnRealServers,
		Caution:    "Do not promote the stopped node, and do not delete the xlogs of its master.",
		Workaround: "Remove the cause, then restart replication on the stopped node: " + restartReplication,
		Verify:     "Every upstream is in follow, and the vclocks converge.",
		Collect:    []detectors.Collection{collectBoxInfo, collectLogs},
	},
}

type upstreamFacts struct {
	Upstream string      `json:"upstream" redact:"host"`
	Cause    event.Cause `json:"cause"`
	Reason   string      `json:"reason,omitempty" redact:"data"`
	Retries  bool        `json:"retries,omitempty"`
	Spare    bool        `json:"spare,omitempty"`
}

// linkFacts are those of a node that has stopped following or cannot join.
type linkFacts struct {
	Outcome      string          `json:"outcome"`
	Node         string          `json:"node" redact:"host"`
	InstanceUUID string          `json:"instance_uuid,omitempty"`
	Reason       string          `json:"reason,omitempty" redact:"data"`
	Links        []upstreamFacts `json:"links,omitempty"`
	Orphan       bool            `json:"orphan,omitempty"`
	RowsBehind   timeline.LSN    `json:"rows_behind,omitempty"`
}

func findStoppedLinks(pass *detectors.Pass) {
	for _, set := range replicaSets(pass) {
		conflicts := map[*timeline.Node]bool{}
		for _, st := range conflictStops(pass)[set] {
			conflicts[st.node] = true
		}
		foreign := func(u *replication.Upstream) bool {
			cause := u.Failure.Cause
			return u.Failure.IsRefusal() || cause == event.MissingXlog || cause == event.TwoLeaders || cause == event.Duplicate && conflicts[u.Node]
		}
		for _, node := range set.Nodes {
			end := set.EndingOf(node)
			for _, links := range byFollower(slices.DeleteFunc(end.BrokenLinks(), foreign)) {
				pass.Report(set.stoppedLinksFinding(links))
			}
			if slices.ContainsFunc(end.Upstreams, func(u *replication.Upstream) bool { return !u.Flows() && foreign(u) && !u.Failure.IsRefusal() }) {
				pass.Unchecked("%s: another signature reports its stop", node.Name)
			}
			if down := slices.DeleteFunc(slices.Clone(end.Upstreams), func(u *replication.Upstream) bool { return u.State != replication.Reconnecting }); len(down) > 0 && !end.Orphan.Known() && !end.Empty {
				pass.Note("%s was last seen retrying its link to %s%s.", node.Name, peersOf(down), reasonOf(down[0].Failure))
			}
			if mended := slices.DeleteFunc(slices.Clone(end.Mended), foreign); len(mended) > 0 {
				pass.Report(set.mendedLinksFinding(mended))
			}
		}
		set.reportLinkCoverage(pass)
	}
}

// byFollower groups a node's own links, and leaves each of its relays alone.
func byFollower(links []*replication.Upstream) (groups [][]*replication.Upstream) {
	for i, u := range links {
		if i == 0 || u.Node != links[i-1].Node {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], u)
	}
	return groups
}

func (s *replicaSet) reportLinkCoverage(pass *detectors.Pass) {
	if s.standalone() && len(s.EndingOf(s.Nodes[0]).Upstreams)+len(s.EndingOf(s.Nodes[0]).Away) == 0 {
		pass.NoBearing()
		return
	}
	for _, node := range s.Nodes {
		end := s.EndingOf(node)
		switch {
		case showsReplication(node):
			pass.CheckedOn(detectors.Logs, node)
		case end.Dumped:
			pass.CheckedOn(detectors.Dumps, node)
		default:
			pass.Unchecked("%s: needs its box.info, or a log with its replication lines", node.Name)
		}
		for _, instance := range end.Away {
			if replica := s.Instance(instance); !s.EndingOf(replica).HadUpstream {
				pass.Unchecked("%s is not connected to %s: needs its own box.info or log", replica.Name, node.Name)
			}
		}
	}
}

// linksFinding fills in what the findings about one node's links have in common.
func (s *replicaSet) linksFinding(detector, outcome string, links []*replication.Upstream) (detectors.Finding, linkFacts) {
	first := links[0]
	node, end := first.Node, s.EndingOf(first.Node)
	facts := linkFacts{Outcome: outcome, Node: node.Name, InstanceUUID: node.ID, Reason: first.Failure.Text}
	f := detectors.Finding{Verdict: detectors.Suspected, Severity: detectors.Degraded, Versions: versionSeen(node, first.Peer)}
	involved := []*timeline.Node{node}
	var a argument
	var failed []int
	for _, u := range links {
		involved, failed = append(involved, u.Peer), append(failed, a.citeFailure(u))
		facts.Links = append(facts.Links, upstreamFacts{u.Peer.Name, u.Failure.Cause, u.Failure.Text, u.State == replication.Refused, s.Spare(u)})
		if u.Failure.Doubt == "" {
			f.Verdict = detectors.Confirmed
		}
	}
	if f.Verdict == detectors.Suspected {
		f.Caveats, f.ToConfirm = []string{first.Failure.Doubt}, []string{fmt.Sprintf("A fresh box.info of %s.", node.Name)}
	}
	if facts.Orphan = end.Orphan.Known() && outcome != resumed; facts.Orphan {
		a.citeOrphan(end, failed...)
	}
	f.ID = detectors.NewID(detector, s.key(), cmp.Or(node.ID, first.Address), first.Peer.ID, outcome, first.Failure.Cause)
	f.Nodes, f.Steps = s.known(involved...), a
	if first.Failure.At.Time.Known() {
		f.More = []string{"timeline", "--around", f.ID}
	}
	return f, facts
}

const resumed = "resumed"

func peersOf(links []*replication.Upstream) string {
	var peers []*timeline.Node
	for _, u := range links {
		peers = append(peers, u.Peer)
	}
	return phrase.Some(namesOf(peers), 3)
}

func (s *replicaSet) stoppedLinksFinding(links []*replication.Upstream) detectors.Finding {
	f, facts := s.linksFinding(replicationStoppedID, "stopped", links)
	first, peers := links[0], peersOf(links)
	node, end := first.Node.Name, s.EndingOf(first.Node)
	f.Title = fmt.Sprintf("%s has stopped following %s", node, peers)
	if f.Verdict == detectors.Suspected {
		f.Title = fmt.Sprintf("%s may have stopped following %s", node, peers)
	}
	f.Impact = "The server gives no reason."
	if first.Failure.Text != "" {
		f.Impact = "The server says" + reasonOf(first.Failure) + "."
	}
	f.Cautions, f.Actions = adviceOnStop(first)
	if first.Failure.Cause == event.Duplicate && !s.hasOneWriter(first.Node, nil) {
		f.Cautions, f.Actions = adviceOnConflict()
	}
	switch needed := slices.DeleteFunc(slices.Clone(links), func(u *replication.Upstream) bool { return s.Spare(u) || end.Has(u.Failure.Row) }); {
	case len(needed) == 0:
		f.Impact += fmt.Sprintf(" Nothing shows that %s lacks rows because of it, but it has one source fewer if a master fails.", node)
		f.Cautions, f.Actions = nil, []string{fmt.Sprintf("Restart replication on %s: %s", node, restartReplication), checkFollowing(node)}
	case f.Verdict == detectors.Suspected:
		f.Actions = slices.Insert(f.Actions, 0, fmt.Sprintf("Look at box.info.replication on %s. Go on only if an upstream is not in follow.", node))
	default:
		f.Impact += " No later row arrives over this link until someone acts."
		for _, u := range needed {
			if end.Exact {
				facts.RowsBehind = max(facts.RowsBehind, s.RowsLacking(u))
			}
		}
		if facts.RowsBehind > 0 {
			f.Impact += fmt.Sprintf(" %s is at least %s behind.", node, phrase.Count(facts.RowsBehind, "row"))
		}
	}
	if !s.OnlyReads(first.Node) && (s.storesBuckets() || s.dumpsBuckets()) || first.Failure.Cause == event.Duplicate && s.dumpsBuckets() {
		f.Cautions = append(f.Cautions, doubledBucketCaution)
	}
	if facts.Orphan {
		f.Impact += " It is an orphan, so it takes no writes."
	}
	f.Facts = facts
	return f
}

func checkFollowing(node string) string {
	return fmt.Sprintf("Check that box.info.replication on %s shows follow, and that its vclock catches up.", node)
}

func rebootstrap(node string) string {
	return fmt.Sprintf("check that %s has no rows that only it holds, stop it, move its snapshots and xlogs aside, and start it empty.", node)
}

func adviceOnStop(u *replication.Upstream) (cautions, actions []string) {
	node, peer := u.Node.Name, u.Peer.Name
	cautions = []string{fmt.Sprintf("Do not promote %s or rely on its reads, and do not delete xlogs of %s.", node, peer)}
	restart := fmt.Sprintf("Restart replication on %s: %s", node, restartReplication)
	switch {
	case u.Failure.Cause == event.CannotPersist:
		actions = []string{fmt.Sprintf("Make the WAL folder of %s writable again, without deleting its xlogs or snapshots by hand.", node), restart}
	case u.Failure.Cause == event.OutOfMemory:
		actions = []string{fmt.Sprintf("Raise box.cfg.memtx_memory on %s to that of %s, or more.", node, peer), restart}
	case u.Failure.Cause == event.DamagedXlog:
		cautions = append(cautions, fmt.Sprintf("Do not restart %s before it has a snapshot, and do not set force_recovery: it would drop the unreadable rows.", peer))
		actions = []string{
			fmt.Sprintf("Call box.snapshot() on %s, so that its next start does not need that xlog.", peer),
			fmt.Sprintf("Let %s follow another peer that has these rows. If there is none, %s", node, rebootstrap(node)),
		}
	case u.Failure.RowAt.Known(), u.Failure.Cause == event.Duplicate:
		cautions = append(cautions, "Do not set replication_skip_conflict: it drops the row without a trace.")
		actions = []string{
			fmt.Sprintf("If a trigger on %s rejects the row, mend or remove it.", node), restart,
			fmt.Sprintf("If it stops again, its data or schema differs from that of %s: %s", peer, rebootstrap(node)),
		}
	default:
		actions = []string{restart, "If it stops again with the same error, " + rebootstrap(node)}
	}
	return cautions, append(actions, checkFollowing(node))
}

func (s *replicaSet) mendedLinksFinding(links []*replication.Upstream) detectors.Finding {
	f, facts := s.linksFinding(replicationStoppedID, resumed, links)
	f.Repaired, f.Facts = true, facts
	f.Title = fmt.Sprintf("%s had stopped following %s, and has subscribed again", links[0].Node.Name, peersOf(links))
	if links[0].Node.Successor != nil {
		f.Title = fmt.Sprintf("%s had stopped following %s, and was built anew", links[0].Node.Name, peersOf(links))
	}
	f.Impact = "The server said" + reasonOf(links[0].Failure) + ". It got no rows over this link in between."
	return f
}
