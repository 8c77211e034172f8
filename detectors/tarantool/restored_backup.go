package tarantool

import (
	"fmt"
	"slices"
	"sync"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/interval"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/replication"
)

const restoredBackupID = "tarantool-restored-backup"

var restoredBackup = &detectors.Detector{
	ID:     restoredBackupID,
	System: timeline.Tarantool,
	Run:    findRestores,
	Doc: detectors.Doc{
		Summary: "A master started from older files than it had had, and no peer gave it its rows back",
		Mechanism: "A node recovers from whatever snapshot and xlogs its folder holds. Started from a backup, or without its newest xlogs, it goes back to that " +
			"point without a word. If its replicas are then rebuilt from it, every copy agrees again, and only the log shows that the vclock once was higher.",
		Symptoms: "After a restore from a backup or an old snapshot, a rollback of a volume or a virtual machine, or the removal of xlog files, everything " +
			"written since the backup is gone on the master and on the replicas, which were rebootstrapped. Replication is healthy and all nodes agree. " +
			"The instance vclock in the log is lower at one start than at the start before it, and box.info.lsn has gone back.",
		Decision: "Confirmed when one instance logs fewer rows of its own at a start than it had logged before, and no node in the input has held them since. " +
			"The range is a lower bound. If a peer kept the rows, the finding is a lost WAL tail instead. A replica that falls back and catches up is no finding.",
		Affected:   "All versions. The log gives the vclock at a start from 1.10.3.",
		Fixed:      "A matter of operation.",
		Validation: detectors.OnRealServers,
		Caution:    "Do not delete any old data folder, backup or xlog archive of the replica set.",
		Workaround: "Restore the xlogs that follow a snapshot together with it, and promote a replica that is further instead of rebuilding it.",
		Verify:     "Compare the data with the application's own record of its writes.",
		Collect:    []detectors.Collection{collectLogs, collectWAL},
	},
}

// restoredStart is a regression whose rows no peer is seen to have kept.
type restoredStart struct{ *replication.Regression }

type regressionFacts struct {
	Node      string             `json:"node" redact:"host"`
	ReplicaID timeline.ReplicaID `json:"replica_id"`
	From      timeline.LSN       `json:"lost_lsn_from"`
	To        timeline.LSN       `json:"lost_lsn_to"` // at least
}

func (s *replicaSet) restoredStarts() (regressions []restoredStart) {
	var lost [origins]interval.List[timeline.LSN, *loss]
	for _, l := range s.review().losses {
		lost[l.Origin].Add(l.From, l.To, l)
	}
	for _, node := range s.Nodes {
		for _, f := range s.LogOf(node).Regressions {
			witnessed := lost[f.Origin].Any(f.From, f.To, func(l *loss) bool { return l.Within(f.Span).Rows() > 0 })
			// A peer that has been there since before the regression may have kept them, and may be the master now.
			mayBeKept := slices.ContainsFunc(s.present(), func(peer *timeline.Node) bool {
				born := s.LogOf(peer).Current().Born
				return peer != node && born.Time <= f.High.Time && s.master() != node
			})
			if !witnessed && !mayBeKept {
				regressions = append(regressions, restoredStart{f})
			}
		}
	}
	return regressions
}

func findRestores(pass *detectors.Pass) {
	for _, set := range replicaSets(pass) {
		for _, f := range set.restoredStarts() {
			pass.Report(f.finding(set))
		}
		// One vclock at a start can only be held against an earlier one.
		coverage := sync.OnceFunc(func() { set.verdict().reportCoverage(pass) })
		for _, node := range set.Nodes {
			if len(set.LogOf(node).Restarts) > 0 && set.EndingOf(node).Position[node.ReplicaID] > 0 {
				coverage()
				pass.CheckedOn(detectors.Logs, node)
			}
		}
	}
	pass.NoBearing()
}

func (f restoredStart) findingID() string {
	return detectors.NewID(restoredBackupID, f.Node.ID, f.From, f.To)
}

func (f restoredStart) finding(s *replicaSet) detectors.Finding {
	var a argument
	name := f.Node.Name
	had := a.cite(f.High, "%s had its own rows up to LSN %d", name, f.To)
	a.link(a.cite(f.Low, "%s started with them only up to LSN %d", name, f.From-1), had)
	return detectors.Finding{
		ID: f.findingID(), Verdict: detectors.Confirmed, Severity: detectors.DataLoss,
		Title:    name + " started from older files than it had had",
		Impact:   fmt.Sprintf("At least %s of its own (replica id %d, %v) are gone, and no peer is seen to have given them back.", phrase.Count(f.Rows(), "row"), f.Origin, f.Span),
		Cautions: []string{"Do not delete any old data folder, backup or xlog archive of the replica set, and do not rebuild a replica that has not been rebuilt yet."},
		Actions: []string{
			"Look for xlogs from before that start, of any node, and analyze them together with these files.",
			"If there are none, take the writes since the backup from the application's own records.",
		},
		Nodes: []string{name}, Facts: regressionFacts{name, f.Origin, f.From, f.To}, Steps: a,
		More: []string{"timeline", "--around", f.findingID()}, States: around(s.roleStates(), f.Low.Time),
		Picture: forkPicture(f.Node, fmt.Sprintf("%s went back to LSN %d.", name, f.From-1),
			detectors.PictureRow{Label: name + ", before", Bands: append(leadUp(f.Span), bandOf(f.Span, detectors.Intact, "written")...)},
			detectors.PictureRow{Label: name + ", after", Bands: append(leadUp(f.Span), bandOf(f.Span, detectors.Missing, "missing")...)}),
	}
}
