package tarantool

import (
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

const lsnOrderID = "tarantool-lsn-order"

var lsnOrder = &detectors.Detector{
	ID:     lsnOrderID,
	System: timeline.Tarantool,
	Run:    findBrokenOrder,
	Doc: detectors.Doc{
		Summary: "One node's WAL holds an LSN twice or out of order",
		Mechanism: "In a mesh a node receives each row over several connections, and its own rows may come back too. Appliers compare a row with the " +
			"replica set vclock before they write it. If two of them pass that test at once, or the vclock of the transaction thread lags that of " +
			"the WAL thread, the row is written twice or behind a later one. Recovery and relays assume ascending LSNs per replica id.",
		Symptoms: "Tarantool panics or aborts with \"LSN for 1 is used twice or COMMIT order is broken: confirmed, new\", at a restart during " +
			"recovery, in a relay thread, or under load in a full mesh of three or more masters. Debug builds fail an assertion in " +
			"vclock_follow or vclock_follow_xrow, such as lsn > prev_lsn. Newer releases log \"Attempt to write a broken LSN to WAL\" with the " +
			"replica id, the confirmed lsn and the new lsn, from wal_assign_lsn. The instance crashes again at every start and cannot " +
			"be brought up from its own files, and replicas that read the same xlog crash or disconnect as well. tarantoolctl cat or tt cat " +
			"shows a duplicate row, with the same replica_id and lsn twice in one xlog, or an lsn lower than the one before it. It tends to follow " +
			"reconnects, a replication reconfiguration or a failed WAL write while several appliers deliver the same rows concurrently.",
		Decision: "Confirmed by a row whose LSN is not above the last one of its replica id in that node's xlogs, or by either log line. " +
			"Copies of one file are read once. Two different copies of a file are a lost WAL tail, not this fault.",
		Affected:   "Reported for 1.7 to 2.8, in meshes with several masters.",
		Fixed:      "The known causes were fixed one by one; see the references. Use the latest release of your series.",
		References: []string{issue(2951), issue(4739), issue(4749), issue(6709)},
		Validation: detectors.FromSource,
		Caution:    "Do not restart the node, and do not delete or edit its xlogs.",
		Workaround: "While the node still runs, take a snapshot, so that its next start does not read the faulty xlog. Otherwise rebootstrap it from a peer.",
		Verify:     "Analyze the new xlogs, and restart the node once while a peer can take over.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

type orderFacts struct {
	Node         string             `json:"node"`
	InstanceUUID string             `json:"instance_uuid,omitempty"`
	ReplicaID    timeline.ReplicaID `json:"replica_id"`
	LSN          timeline.LSN       `json:"lsn"`
	PreviousLSN  timeline.LSN       `json:"previous_lsn"`
	Rows         int64              `json:"rows_out_of_order,omitempty"`
}

func findBrokenOrder(pass *detectors.Pass) {
	for _, set := range replicaSets(pass) {
		for _, node := range set.Nodes {
			h, logged := set.HistoryOf(node), set.brokenLSNsLogged(node)
			for origin, rows := range set.repeatsIn(h) {
				if rows != nil || logged[origin].Known() {
					pass.Report(set.brokenOrderFinding(node, rows, logged[origin]))
				}
			}
			switch {
			case h != nil && h.Unreadable():
				pass.Unchecked("%s: part of an xlog is unreadable", node.Name)
			case h != nil && len(h.Xlogs) > 0:
				pass.CheckedOn(detectors.WAL, node)
			case !set.standalone():
				pass.Unchecked("%s: no xlog", node.Name)
			}
		}
	}
}

// repeat is the rows of one origin that are not above the LSN before them.
type repeat struct {
	first wal.CitedRow
	after timeline.LSN
	rows  int64
}

// repeatsIn reads only the parts that have such rows, or start before the last xlog ends. h may be nil.
func (s *replicaSet) repeatsIn(h *wal.History) (repeats [origins]*repeat) {
	if h == nil {
		return repeats
	}
	var position timeline.VClock
	for _, file := range h.Xlogs {
		if position = position.Max(file.Start); file.Repeats > 0 || !file.Start.Covers(position) {
			mayRepeat := func(part int) bool {
				position = position.Max(file.Parts[part].Start)
				return file.Parts[part].Irregular || !file.Parts[part].Start.Covers(position)
			}
			for row := range wal.All(wal.OnlyParts(s.input.Rows(file), mayRepeat)) {
				if last := position[row.Origin]; row.Origin != 0 && row.LSN <= last {
					if repeats[row.Origin] == nil {
						repeats[row.Origin] = &repeat{first: wal.CitedRow{Row: wal.Clone(row), At: file.PlaceOf(row, h.Node)}, after: last}
					}
					repeats[row.Origin].rows++
				}
				position[row.Origin] = max(position[row.Origin], row.LSN)
			}
		}
		position = position.Max(file.End)
	}
	return repeats
}

// brokenLSNsLogged returns the first complaint about each origin.
func (s *replicaSet) brokenLSNsLogged(node *timeline.Node) (first [origins]timeline.Event) {
	for e := range s.Events(node, timeline.KindsOf(event.BrokenLSN{})) {
		if origin := e.Payload.(event.BrokenLSN).Origin; !first[origin].Known() {
			first[origin] = e
		}
	}
	return first
}

func (s *replicaSet) brokenOrderFinding(node *timeline.Node, rows *repeat, logged timeline.Event) detectors.Finding {
	facts := orderFacts{Node: node.Name, InstanceUUID: node.ID}
	var a argument
	if rows == nil {
		line := logged.Payload.(event.BrokenLSN)
		facts.ReplicaID, facts.LSN, facts.PreviousLSN = line.Origin, line.New, line.Last
	} else {
		facts.ReplicaID, facts.LSN, facts.PreviousLSN, facts.Rows = rows.first.Origin, rows.first.LSN, rows.after, rows.rows
		before := s.HistoryOf(node).FindOne(s.input, wal.RowID{Origin: facts.ReplicaID, LSN: rows.after})
		reached := a.cite(before.At, "%s wrote LSN %d of replica id %d", node.Name, rows.after, facts.ReplicaID)
		a.link(a.cite(rows.first.At, "LSN %d follows it in the same WAL", facts.LSN), reached)
	}
	a.link(a.cite(logged.Place, "%s met an LSN of replica id %d that is not above the last", node.Name, facts.ReplicaID), len(a))

	subject := "The WAL of " + node.Name + " has"
	if rows == nil {
		subject = node.Name + " logged that its WAL met"
	}
	title := fmt.Sprintf("%s LSN %d after LSN %d", subject, facts.LSN, facts.PreviousLSN)
	if facts.LSN == facts.PreviousLSN {
		title = fmt.Sprintf("%s LSN %d twice", subject, facts.LSN)
	}
	impact := fmt.Sprintf("Rows of replica id %d are out of order.", facts.ReplicaID)
	if facts.Rows > 0 {
		impact = fmt.Sprintf("%s of replica id %d %s out of order.", phrase.Count(facts.Rows, "row"), facts.ReplicaID, phrase.Agree(facts.Rows, "is", "are"))
	}
	id := detectors.NewID(lsnOrderID, node.ID, facts.ReplicaID, facts.LSN)
	repeated := wal.Span{Origin: facts.ReplicaID, From: facts.LSN, To: facts.PreviousLSN}
	return detectors.Finding{
		ID: id, Verdict: detectors.Confirmed, Severity: detectors.Degraded, Title: title,
		Impact:   impact + " The node may fail at its next start or when it relays this xlog, and a repeated update may have been applied twice.",
		Cautions: []string{fmt.Sprintf("Do not restart %s, and do not delete or edit its xlogs.", node.Name)},
		Actions: []string{
			"If it still runs, call box.snapshot() on it, and check that every replica is past these rows.",
			"If it does not start, copy its data folder and rebootstrap it from a peer that has all its rows.",
			"Upgrade to the latest release of your series.",
		},
		Versions: versionSeen(node), Nodes: []string{node.Name}, Facts: facts, Steps: a,
		More:   []string{"timeline", "--around", id},
		States: latest(s.masterStates()),
		Picture: forkPicture(s.holderOf(facts.ReplicaID), fmt.Sprintf("%s went back to an LSN that it had passed.", node.Name),
			detectors.PictureRow{Label: node.Name, Bands: append(leadUp(repeated), bandOf(repeated, detectors.Conflicting, "passed twice")...)}),
	}
}
