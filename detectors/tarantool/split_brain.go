package tarantool

import (
	"cmp"
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

const splitBrainID = "tarantool-split-brain"

var splitBrain = &detectors.Detector{
	ID:     splitBrainID,
	System: timeline.Tarantool,
	Run:    findSplitBrains,
	Doc: detectors.Doc{
		Summary: "Two owners of the synchronous queue each committed rows that the other lacks",
		Mechanism: "A PROMOTE row hands the synchronous queue, the limbo, to a new leader and states the last LSN of the old owner that counts as confirmed. " +
			"If replication_synchro_quorum is not a majority, or a lagging node is promoted by hand, the old leader may have confirmed later rows. " +
			"Both leaders have then acknowledged transactions that the other never saw, and neither history can be applied on top of the other.",
		Symptoms: "After a network partition, a leader election or a manual box.ctl.promote(), replication between the old and the new leader stops " +
			"with ER_SPLIT_BRAIN: \"Split-Brain discovered\", followed by \"got a request with lsn from an already processed range\", \"got a request " +
			"from a foreign synchro queue owner\", \"got an async transaction from an old term\" or \"got a PROMOTE/DEMOTE with an obsolete term\". " +
			"The log has RAFT lines that reject a PROMOTE or CONFIRM request because the confirmed lsn is above the request lsn, or for a limbo owner " +
			"mismatch. box.info.replication shows the upstream as stopped, and box.info.synchro.queue.owner and the term differ between the nodes. " +
			"Two nodes were writable leaders at once, and committed synchronous transactions on is_sync spaces are missing on the other side. " +
			"Restarts and reconnects do not help. Typically replication_synchro_quorum was lowered to 1 to get a lone node working, or fencing was off. " +
			"Before 2.10.1 there is no error, and the old leader's rows silently become NOPs.",
		Decision: "Confirmed when a WAL holds a CONFIRM of the old owner beyond the LSN in the new leader's PROMOTE, in an earlier term; by two PROMOTEs of one term; " +
			"or by a rejection whose confirmed lsn is above a request lsn other than 0. ER_SPLIT_BRAIN alone is suspected: it is also raised wrongly after upgrades. " +
			"Leader changes, term bumps, split votes and ROLLBACK rows are normal.",
		Affected:   "2.6.3, 2.7.2, 2.8.1 and later, with a quorum below a majority or a forced promotion.",
		Fixed:      "A matter of configuration. From 2.10.1 Tarantool detects it and stops replication.",
		References: []string{issue(5295), issue(8996), issue(9570)},
		Validation: detectors.OnRealServers,
		Caution:    splitBrainCaution,
		Workaround: "Keep replication_synchro_quorum at N / 2 + 1, and promote only a node that has the old leader's rows.",
		Verify:     "All nodes show the same box.info.synchro.queue.owner and term, every upstream is in follow, and the listed keys are equal.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

type leaderFacts struct {
	Node         string             `json:"node"`
	ReplicaID    timeline.ReplicaID `json:"replica_id,omitempty"`
	Term         uint64             `json:"term,omitempty"`
	UnsharedFrom timeline.LSN       `json:"unshared_lsn_from,omitempty"`
	UnsharedTo   timeline.LSN       `json:"unshared_lsn_to,omitempty"`
}

type splitFacts struct {
	OldLeader *leaderFacts `json:"old_leader,omitempty"`
	NewLeader *leaderFacts `json:"new_leader,omitempty"`
	Reason    string       `json:"reason,omitempty"`
	keyFacts
}

func findSplitBrains(pass *detectors.Pass) {
	for _, set := range replicaSets(pass) {
		for _, sp := range set.splits() {
			pass.Report(sp.finding())
		}
		for _, node := range set.Nodes {
			switch h := set.HistoryOf(node); {
			case h != nil && len(h.Xlogs) > 0 && len(set.Current()) > 1 && !h.Unreadable():
				pass.CheckedOn(detectors.WAL, node)
			case showsReplication(node):
				pass.CheckedOn(detectors.Logs, node)
			case !set.standalone():
				pass.Unchecked("%s: needs its own and a peer's xlogs, or a whole log with its replication lines", node.Name)
			}
		}
	}
}

func (l leader) facts() *leaderFacts {
	facts := &leaderFacts{Node: l.node.Name, ReplicaID: l.node.ReplicaID, Term: l.term}
	if l.unshared.Rows() > 0 {
		facts.UnsharedFrom, facts.UnsharedTo = l.unshared.From, l.unshared.To
	}
	return facts
}

func (sp *split) findingID() string {
	return detectors.NewID(splitBrainID, sp.set.key(), sp.old.node.ReplicaID, sp.next.node.ReplicaID, sp.next.term)
}

func (sp *split) finding() detectors.Finding {
	old, next := sp.old.node.Name, sp.next.node.Name
	id := sp.findingID()
	facts := splitFacts{Reason: sp.reason, keyFacts: sp.keys}
	f := detectors.Finding{
		ID: id, Verdict: verdictOf(sp.proven), Severity: detectors.Divergence,
		Title:    fmt.Sprintf("%s and %s both committed as leader", old, next),
		Impact:   sp.describeUnshared() + sp.keys.summary() + " Replication cannot merge the two histories.",
		Data:     sp.keys.examples(),
		Cautions: []string{splitBrainCaution},
		Actions: []string{
			"Keep one leader, and make the other read-only.",
			"Apply the other's rows on the leader, and rebootstrap the other with its followers.",
			"Set replication_synchro_quorum to a majority: N / 2 + 1.",
		},
		Versions: versionSeen(sp.old.node, sp.next.node), Nodes: sp.set.known(sp.old.node, sp.next.node),
		Steps: sp.steps(), More: sp.set.nextCommand(id), States: sp.states(),
	}
	if sp.rolesKnown {
		facts.OldLeader, facts.NewLeader = sp.old.facts(), sp.next.facts()
	}
	if !sp.proven {
		f.Title = fmt.Sprintf("%s stopped replicating from %s with a split-brain error", old, next)
		if sp.rolesKnown {
			f.Title = fmt.Sprintf("%s and %s may both have committed as leader", old, next)
		}
		f.Impact = "Each may hold writes that the other lacks. Tarantool also raises this error wrongly after an upgrade, with request lsn 0."
		f.Actions = []string{"Compare box.info.synchro.queue and box.info.vclock on all nodes."}
		f.ToConfirm = []string{fmt.Sprintf("The xlogs and snapshots of %s and %s, from before the promotion.", old, next)}
	}
	if sp.proven && !sp.set.verdict().isHarm(sp) && (sp.set.replaced(sp.old.node) || sp.set.replaced(sp.next.node)) {
		f.Repaired, f.Cautions = true, nil
		f.Title, f.Impact = fmt.Sprintf("%s and %s had both committed as leader", old, next), sp.describeUnshared()+"One of them has been rebuilt since."
		f.Actions = f.Actions[len(f.Actions)-1:]
	}
	for _, l := range []leader{sp.old, sp.next} {
		if l.unshared.Rows() > 0 && !f.Repaired && sp.set.HistoryOf(l.node) != nil {
			f.Writes = append(f.Writes, writesOf(l.unshared, l.node, "only on "+l.node.Name))
		}
	}
	if rows := sp.old.unshared; rows.Rows() > 0 {
		f.Picture = forkPicture(sp.old.node, fmt.Sprintf("%s took over after LSN %d, while %s went on committing.", next, rows.From-1, old),
			detectors.PictureRow{Label: old, Bands: append(leadUp(rows), bandOf(rows, detectors.Conflicting, "committed")...)},
			detectors.PictureRow{Label: next, Bands: append(leadUp(rows), bandOf(rows, detectors.Missing, "never applied")...)})
	}
	f.Facts = facts
	return f
}

const splitBrainCaution = "Do not rebootstrap either leader, and do not promote again, before both data folders are copied."

func (sp *split) describeUnshared() string {
	var parts []string
	for _, l := range []leader{sp.old, sp.next} {
		if l.unshared.Rows() > 0 {
			parts = append(parts, fmt.Sprintf("%v of %s", l.unshared, l.node.Name))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return phrase.List(parts) + " never reached the other leader. "
}

func (sp *split) steps() []detectors.Step {
	var a argument
	old, next := sp.old.node.Name, sp.next.node.Name
	var committed int
	if sp.old.term == sp.next.term {
		committed = a.cite(sp.rival.at, "%s was promoted in term %d", old, sp.rival.Term)
	} else {
		committed = a.cite(sp.rival.at, "%s confirmed its rows up to LSN %d", old, sp.rival.LSN)
	}
	promoted := a.cite(sp.promotion.at, "%s was promoted in term %d, with the rows of the previous owner only up to LSN %d", next, sp.promotion.Term, sp.promotion.LSN)
	var rejected int
	if sp.rejection.Known() {
		rejected = a.link(a.cite(sp.rejection, "%s rejected the promotion of %s", sp.rejection.Node.Name, next), committed, promoted)
	}
	for _, at := range sp.errors {
		a.link(a.cite(at, "%s stopped replicating", at.Node.Name), cmp.Or(rejected, promoted))
	}
	return a
}

func (sp *split) states() []detectors.State {
	states := latest(sp.set.masterStates())
	if sp.promotion.at.Time.Known() {
		states = append(states, detectors.State{Node: sp.next.node.Name, Label: "second leader", From: sp.promotion.at.Time, Faulty: true})
	}
	return states
}
