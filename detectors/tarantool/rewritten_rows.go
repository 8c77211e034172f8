package tarantool

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

const (
	rewrittenRowsID         = "tarantool-rewritten-rows"
	unexplainedDifferenceID = "tarantool-unexplained-difference"
)

var rewrittenRows = &detectors.Detector{
	ID:     rewrittenRowsID,
	System: timeline.Tarantool,
	Run:    findRewrittenRows,
	Doc: detectors.Doc{
		Summary: "A node changed or skipped rows as it received them, and now holds other tuples",
		Mechanism: "A before_replace trigger also fires on replicated rows. If it is set on some nodes only, or gives another result when it runs twice, the receiver " +
			"stores another tuple under the same LSN, or a NOP. replication_skip_conflict likewise writes a NOP in place of a row that meets a duplicate key. The vclocks stay equal.",
		Symptoms: "A field has another value on the replica than on the master, such as a timestamp, a counter or a normalised string, or some tuples never appear " +
			"there, while the status is follow, the vclocks are equal and nothing is logged. The application sets a before_replace trigger, perhaps on one node " +
			"only or after an upgrade of its code, or replication_skip_conflict is on. tt cat shows a NOP or a REPLACE on the replica where the master has an INSERT.",
		Decision: "Confirmed when a receiver's xlog has a NOP, or another tuple for the same key, under an author's LSN, and the key still differs at the end. " +
			"A trigger that leaves the nodes equal is no finding. Keys that two masters wrote at once are a write conflict instead.",
		Affected:   "1.9 and later.",
		Fixed:      "A matter of the application.",
		Validation: detectors.OnRealServers,
		Caution:    "Do not promote the node that changed the rows.",
		Workaround: "Let a trigger return at once if box.session.type() is 'applier', unless it is there to resolve conflicts, and set it on every node.",
		Verify:     "Collect again and analyze both collections together: the keys are then listed as mended.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

var unexplainedDifference = &detectors.Detector{
	ID:     unexplainedDifferenceID,
	System: timeline.Tarantool,
	Run:    findUnexplained,
	Doc: detectors.Doc{
		Summary: "Two nodes hold different tuples for the same rows, and the input no longer shows why",
		Mechanism: "At equal vclocks the replicated memtx spaces of two nodes must be equal. A trigger, a skipped conflict, force_recovery, a lost WAL tail or " +
			"two masters can break that in silence. Checkpoints then remove the xlogs that show the cause, and only the snapshots are left to tell.",
		Symptoms: "space:len(), count or a checksum differs between master and replica, or a select returns another tuple on each, although box.info.vclock is the " +
			"same on both, the upstream is in follow and the logs are quiet. Nobody knows since when the data has been inconsistent.",
		Decision: "Confirmed when snapshots and xlogs, brought to a common vclock, give different tuples, and no other signature accounts for the keys. " +
			"Local and temporary spaces are left out, and vinyl spaces are in no snapshot.",
		Affected:   "All versions.",
		Fixed:      "Depends on the cause.",
		Validation: detectors.OnRealServers,
		Caution:    "Do not rebuild either node before you know which holds the right tuples.",
		Workaround: "Keep more checkpoints or archive the xlogs, so that the next difference shows its cause.",
		Verify:     "Collect again and analyze both collections together: the keys are then listed as mended.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

type rewritingFacts struct {
	Node      string             `json:"node" redact:"host"`
	ReplicaID timeline.ReplicaID `json:"replica_id"`
	From      timeline.LSN       `json:"lsn_from"`
	To        timeline.LSN       `json:"lsn_to"`
	Changed   int64              `json:"changed_rows"`
	Skipped   int64              `json:"skipped_rows"`
	keyFacts
}

func findRewrittenRows(pass *detectors.Pass) {
	pass.NoBearing()
	for _, set := range replicaSets(pass) {
		v, told := set.verdict(), map[string]bool{}
		for _, d := range slices.Concat(v.harmed(), v.mended) {
			if r, ok := d.cause.(*rewriting); ok && !told[r.findingID()] {
				told[r.findingID()] = true
				pass.Report(r.finding(v))
			}
		}
	}
}

func (r *rewriting) findingID() string {
	return detectors.NewID(rewrittenRowsID, r.receiver.Node.ID, r.first[0].Origin, r.first[0].LSN)
}

func (r *rewriting) finding(v *verdict) detectors.Finding {
	s, receiver, first := v.set, r.receiver.Name(), r.first[0]
	author := s.holderOf(first.Origin)
	facts := rewritingFacts{receiver, first.Origin, first.LSN, r.last, r.rows - r.skipped, r.skipped, v.keyFacts(v.differencesOf[r], false)}
	verb, cause, stop := "changed", "A before_replace trigger does that.", "Remove the before_replace trigger on %s, or let it return at once if box.session.type() is 'applier'."
	option := s.LogOf(r.receiver.Node).SkipsOption
	if r.skipped == r.rows {
		if verb, cause = "skipped", "A before_replace trigger or replication_skip_conflict does that."; option.Known() {
			stop = "Turn replication_skip_conflict off on %s once the keys are equal, and check it for before_replace triggers."
		}
	}
	var a argument
	wrote := a.cite(first.At, "%s holds this row as LSN %d of replica id %d", r.author.Name(), first.LSN, first.Origin)
	if r.skipped > 0 {
		a.cite(option, "%s was set to skip conflicts", receiver)
	}
	a.link(a.cite(r.first[1].At, "%s holds another under that LSN", receiver), wrote)
	rows := wal.Span{Origin: first.Origin, From: first.LSN, To: r.last}
	f := detectors.Finding{
		ID: r.findingID(), Verdict: detectors.Confirmed, Severity: detectors.Divergence, Repaired: !v.isHarm(r),
		Title:  fmt.Sprintf("%s %s %s of %s as it applied them", receiver, verb, phrase.Count(r.rows, "row"), author.Name),
		Impact: cause + " The keys that differed are equal on all nodes again.",
		Nodes:  s.known(r.receiver.Node, r.author.Node), Facts: facts, Steps: a,
		More: []string{"xlog", "diff"}, States: latest(s.roleStates()),
		Picture: forkPicture(author, fmt.Sprintf("%s holds other rows under some of these LSNs.", receiver),
			detectors.PictureRow{Label: r.author.Name(), Bands: append(leadUp(rows), bandOf(rows, detectors.Intact, "written")...)},
			detectors.PictureRow{Label: receiver, Bands: append(leadUp(rows), bandOf(rows, detectors.Conflicting, "some "+verb)...)}),
	}
	if !f.Repaired {
		f.Impact, f.Data = cause+" "+facts.summary(), facts.examples()
		f.Cautions = []string{fmt.Sprintf("Do not rebuild another node from %s, or promote it, while its tuples differ.", receiver)}
		f.Actions = []string{fmt.Sprintf(stop, receiver), "Write the right tuple for each key on the master, so that it replicates."}
	}
	return f
}

func (s *replicaSet) unexplainedID() string { return detectors.NewID(unexplainedDifferenceID, s.key()) }

func findUnexplained(pass *detectors.Pass) {
	pass.NoBearing()
	for _, set := range replicaSets(pass) {
		v := set.verdict()
		if !v.isHarm(nil) {
			continue
		}
		differences, copies := v.differencesOf[nil], []*timeline.Node{v.own.Node}
		for _, d := range differences {
			if !slices.Contains(copies, d.other.Node) {
				copies = append(copies, d.other.Node)
			}
		}
		var a argument
		v.citeCopies(&a, differences[0].other)
		facts := v.keyFacts(differences, false)
		pass.Report(detectors.Finding{
			ID: set.unexplainedID(), Verdict: detectors.Confirmed, Severity: detectors.Divergence,
			Title:    fmt.Sprintf("%s and %s hold different tuples for the same rows", copies[0].Name, phrase.List(namesOf(copies[1:]))),
			Impact:   facts.summary() + " The input does not show the cause, nor which node is right.",
			Data:     facts.examples(),
			Cautions: []string{"Do not rebuild either node before you know which holds the right tuples."},
			Actions: []string{
				"Look for before_replace triggers, replication_skip_conflict and force_recovery on each node, and add older logs and xlogs if there are any.",
				"Choose the right tuple for each key, and write it on the master, so that it replicates.",
			},
			Nodes: namesOf(copies), Facts: facts, Steps: a, More: []string{"xlog", "diff"}, States: latest(set.roleStates()),
		})
	}
}
