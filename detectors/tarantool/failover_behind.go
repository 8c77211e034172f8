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
	failoverBehindID = "tarantool-failover-behind"
	replicaWritesID  = "tarantool-replica-writes"
)

var failoverBehind = &detectors.Detector{
	ID:     failoverBehindID,
	System: timeline.Tarantool,
	Run:    func(pass *detectors.Pass) { reportMissingTails(pass, takenOver) },
	Doc: detectors.Doc{
		Summary: "A replica became master before it had all the rows of the old one",
		Mechanism: "A master acknowledges an asynchronous write before any replica has it. If a replica that lags is made writable and no longer follows " +
			"the old master, the rows that it had not received stay where they are. With synchronous spaces the same happens when the node that is promoted " +
			"is not one of those that gave the quorum: box.ctl.clear_synchro_queue() raises no error about it.",
		Symptoms: "After a failover, a switchover or a manual promotion with read_only = false, the last orders, payments or other committed writes before the " +
			"crash of the old master are missing on the new master, although clients got a success. The replica had lagged, or its upstream was disconnected. " +
			"In box.info.vclock the old master's component is higher on the old master, or on another replica, than on the promoted node, and never catches up. " +
			"The old master rejoins as a replica with status follow and still has tuples that the new master lacks, or it was wiped and rebootstrapped.",
		Decision: "Confirmed when a node holds or held rows of the old master that the serving one lacks, and that one's log or box.info shows that no working chain of " +
			"upstreams leads to them. While one still does, it is confirmed only if the new master has written some of the same keys, so that the rows do harm " +
			"whether or not they arrive. Otherwise it is suspected, as it is if the input does not show the upstreams. " +
			"Rows that were rolled back or never confirmed, and keys that have been replaced since, are no loss. A dead master whose files are gone gives no finding, but an unknown verdict.",
		Affected:   "All versions.",
		Fixed:      "By design of asynchronous replication. Synchronous spaces with automatic elections, from 2.6.1, choose a node that has every confirmed row.",
		Validation: detectors.OnRealServers,
		Caution:    "Do not wipe or rebuild the old master, and do not add it back as an upstream, before its xlogs are copied.",
		Workaround: "Before a promotion, compare box.info.vclock on all nodes that answer, and promote the one that is furthest.",
		Verify:     "Collect again and analyze both collections together: the keys are then listed as mended.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

var replicaWrites = &detectors.Detector{
	ID:     replicaWritesID,
	System: timeline.Tarantool,
	Run:    func(pass *detectors.Pass) { reportMissingTails(pass, writtenOnReplica) },
	Doc: detectors.Doc{
		Summary: "A replica took writes that its master has no way to get",
		Mechanism: "Rows flow only from an upstream to the node that names it in its replication option. A replica that is not read-only accepts writes " +
			"under its own replica id, and a master that does not follow it never hears of them. The link stays in follow until a row of the master collides with one of them.",
		Symptoms: "Some tuples exist only on a replica, or the replica returns other values than the master, while the upstream status is follow and there is no lag. " +
			"The replica was started without read_only = true, and an application, a migration or an operator wrote to it by mistake. Its box.info.vclock has a " +
			"component of its own that the master's lacks. Replication is one-way, master to replica. Later the applier may stop with a duplicate key.",
		Decision: "Confirmed when a replica has rows of its own that the master lacks, and the master's log or box.info shows that it follows no node that has them. " +
			"Suspected if the input does not show the master's upstreams. Writes to local and temporary spaces are no finding.",
		Affected:   "All versions.",
		Fixed:      "A matter of configuration.",
		Validation: detectors.OnRealServers,
		Caution:    "Do not rebuild the replica before its xlogs are copied: they hold the only copy of these writes.",
		Workaround: "Set read_only = true on every node but the master, in its configuration file too.",
		Verify:     "box.info.ro is true on the replica, and the listed keys hold the same tuple on all nodes.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

type tailFacts struct {
	Master      string             `json:"master" redact:"host"`
	Author      string             `json:"author" redact:"host"`
	Holder      string             `json:"holder" redact:"host"`
	ReplicaID   timeline.ReplicaID `json:"replica_id"`
	From        timeline.LSN       `json:"lost_lsn_from"`
	To          timeline.LSN       `json:"lost_lsn_to"`
	Rows        timeline.LSN       `json:"lost_rows"`
	Synchronous bool               `json:"synchronous,omitempty"` // the old master had confirmed some of them
	keyFacts
}

func reportMissingTails(pass *detectors.Pass, cause tailCause) {
	for _, set := range replicaSets(pass) {
		v := set.verdict()
		for _, st := range set.missingTails() {
			// A missing tail that harms nothing is told only if a repair has made it so.
			if st.cause == cause && (v.stillHarms(st) || len(v.mendedOf[st]) > 0) {
				pass.Report(st.finding(v))
			}
		}
		if term, ok := set.tookOver(); cause == takenOver && (!ok || !term.Declared && len(set.Writers()) < 2) || cause == writtenOnReplica && !set.hasSecondWriter() {
			pass.NoBearing()
		} else {
			v.reportCoverage(pass)
		}
	}
}

func (s *replicaSet) hasSecondWriter() bool {
	return slices.ContainsFunc(s.present(), func(node *timeline.Node) bool {
		return node != s.master() && s.followsOneWay(node) && !s.EndingOf(node).ReadOnly
	})
}

// reportCoverage clears a signature that rests on the comparison of the copies only if that was whole.
func (v *verdict) reportCoverage(pass *detectors.Pass) {
	if len(v.doubts) > 0 {
		pass.Unchecked("%s", v.doubts[0].sentence)
	} else {
		pass.CheckedOn(detectors.WAL, v.set.present()...)
	}
}

func (st *missingTail) findingID() string {
	if st.cause == writtenOnReplica {
		return detectors.NewID(replicaWritesID, st.set.key(), st.Origin, st.From)
	}
	return detectors.NewID(failoverBehindID, st.set.key(), st.Origin, st.From)
}

func (st *missingTail) writes() []detectors.Writes {
	if st.files == nil || st.files.Held(st.Origin).Within(st.Span).Rows() == 0 {
		return nil
	}
	return []detectors.Writes{writesOf(st.Within(wal.Span{From: st.From, To: st.files.End[st.Origin]}), st.files.Node, "lost")}
}

// confirmation returns the CONFIRM that covers the most of the missing tail, if there is one.
func (st *missingTail) confirmation() (at timeline.Place, upTo timeline.LSN) {
	if st.files == nil {
		return at, 0
	}
	for _, file := range st.files.Xlogs {
		for _, row := range file.Queue {
			if row.Type == timeline.Confirm && row.Owner == st.Origin && row.Target >= max(st.From, upTo) {
				at, upTo = file.PlaceAt(row.RowMark, st.files.Node), row.Target
			}
		}
	}
	return at, upTo
}

func (st *missingTail) finding(v *verdict) detectors.Finding {
	s, master := st.set, st.set.master()
	confirmed, _ := st.confirmation()
	facts := tailFacts{
		Master: master.Name, Author: st.author.Name, Holder: st.holder.Name, ReplicaID: st.Origin,
		From: st.From, To: st.To, Rows: st.Rows(), Synchronous: confirmed.Known(),
	}
	keys := "No file in the input names the keys."
	if st.files != nil && v.own != nil && v.own.Node == master {
		facts.keyFacts = v.keyFacts(v.differencesOf[st], st.atRisk.guessed || st.atRisk.cut)
		keys = facts.summary()
	}
	f := detectors.Finding{
		ID: st.findingID(), Verdict: verdictOf(st.proven() || v.harmsEitherWay(st)), Severity: detectors.DataLoss, Repaired: !v.stillHarms(st),
		Data: facts.examples(), Nodes: s.known(master, st.author, st.holder), Facts: facts,
		Steps: st.steps(), More: s.nextCommand(st.findingID()), States: latest(s.roleStates()), Picture: st.picture(), Writes: st.writes(),
	}
	rows := fmt.Sprintf("%s (replica id %d, %v)", phrase.Count(st.Rows(), "row"), st.Origin, st.Span)
	if st.cause == writtenOnReplica {
		f.Severity = detectors.Divergence
		f.Title = fmt.Sprintf("%s took writes as a replica of %s", st.author.Name, master.Name)
		f.Impact = fmt.Sprintf("%s lacks %s that %s wrote. %s", master.Name, rows, st.author.Name, keys)
	} else {
		f.Title = fmt.Sprintf("%s became master while it was behind %s", master.Name, st.author.Name)
		f.Impact = fmt.Sprintf("%s serves without %s that %s had written. %s", master.Name, rows, st.author.Name, keys)
	}
	switch {
	case f.Repaired:
		f.Impact, f.Writes = fmt.Sprintf("%s lacked %s of %s. Their keys have been written again since.", master.Name, rows, st.author.Name), nil
	case v.harmsEitherWay(st):
		f.Impact += fmt.Sprintf(" %s has written some of the same keys since, so the rows would do harm if they still arrived.", master.Name)
		f.Cautions, f.Actions = st.advice(true)
	case !st.proven():
		f.Caveats, f.Title = []string{st.doubt}, fmt.Sprintf("%s takes writes without the last rows of %s", master.Name, st.author.Name)
		f.ToConfirm = []string{fmt.Sprintf("The log and box.info of %s, and the xlogs of %s.", master.Name, st.holder.Name)}
		fallthrough
	default:
		f.Cautions, f.Actions = st.advice(false)
	}
	return f
}

func (st *missingTail) advice(collides bool) (cautions, actions []string) {
	master, holder := st.set.master().Name, st.holder.Name
	if st.files == nil && (st.set.replaced(st.holder) || len(st.set.LogOf(st.holder).Incarnations) > 1) {
		return nil, []string{
			fmt.Sprintf("Look for a copy of the old data folder of %s, and analyze it together with these files.", holder),
			"If there is none, take the last writes before the failover from the application's own records.",
		}
	}
	cautions = []string{fmt.Sprintf("Do not wipe or rebuild %s before you have copied its data folder: it may hold the only copy of these rows.", holder)}
	switch {
	case st.files == nil:
		return cautions, []string{fmt.Sprintf("Copy the xlogs and snapshots of %s and %s, and analyze them together with these files.", holder, master)}
	case st.cause == writtenOnReplica:
		actions = []string{fmt.Sprintf("Make %s read-only now, and in its configuration: box.cfg{read_only = true}", st.author.Name)}
	case collides:
		cautions = append(cautions, fmt.Sprintf("Do not start or reconnect %s while it is an upstream of any node: its rows would replace newer tuples, or stop replication.", holder))
		actions = []string{fmt.Sprintf("Take %s out of the replication option on every node.", holder)}
	case st.proven() && st.mayArrive:
		actions = []string{"Mend the link that has stopped: the rows then arrive, and nothing more is needed. Only if it cannot be mended, take it out of the replication option, and go on."}
	case !st.proven():
		actions = []string{fmt.Sprintf("Decide whether %s stays away. If so, take it out of the replication option on every node.", st.author.Name)}
	}
	cautions = append(cautions, fmt.Sprintf("Do not let %s follow %s once you have restored the rows: they would be applied twice.", master, holder))
	return cautions, append(actions,
		fmt.Sprintf("Replay the rows on %s with the salvage script, if they are wanted.", master),
		fmt.Sprintf("Then rebuild %s from %s: stop it, move its snapshots and xlogs aside, and start it empty.", holder, master))
}

func (st *missingTail) steps() []detectors.Step {
	var a argument
	s, master := st.set, st.set.master()
	var held int
	if st.files != nil {
		first := st.files.FindOne(s.input, wal.RowID{Origin: st.Origin, LSN: st.From})
		if held = a.cite(first.At, "%s holds %v of replica id %d", st.files.Name(), st.Within(wal.Span{From: st.From, To: st.files.End[st.Origin]}), st.Origin); held == 0 {
			files := st.files.Files()
			held = a.citeHeader(st.files, files[len(files)-1], "%s has replica id %d up to LSN %d", st.files.Name(), st.Origin, st.files.End[st.Origin])
		}
	}
	held = max(held, a.cite(st.seen, "%s had replica id %d up to LSN %d", st.holder.Name, st.Origin, st.To))
	confirmed, upTo := st.confirmation()
	a.link(a.cite(confirmed, "%s had confirmed its rows up to LSN %d", st.author.Name, upTo), held)
	has := s.EndingOf(master).Position[st.Origin]
	last := a.cite(s.HistoryOf(master).FindOne(s.input, wal.RowID{Origin: st.Origin, LSN: has}).At, "this is the last row of replica id %d on %s", st.Origin, master.Name)
	if logged := s.LogOf(master).Current(); last == 0 && logged.Last[st.Origin] == has {
		last = a.cite(logged.LastAt, "%s had replica id %d only up to LSN %d", master.Name, st.Origin, has)
	}
	var cut int
	if st.proven() {
		cut = a.cite(s.Terms().UpstreamsFixedAt(master), "from here on %s follows no node that has the later rows", master.Name)
	}
	if term, ok := s.tookOver(); ok && st.cause == takenOver {
		a.link(a.cite(term.Began, "%s began to take writes", master.Name), last, cut)
	}
	return a
}

func (st *missingTail) picture() *detectors.Picture {
	master := st.set.master().Name
	condition := detectors.AtRisk
	if st.proven() {
		condition = detectors.Missing
	}
	return forkPicture(st.author, fmt.Sprintf("%s lacks the rows of %s after LSN %d.", master, st.author.Name, st.From-1),
		detectors.PictureRow{Label: st.holder.Name, Bands: append(leadUp(st.Span), bandOf(st.Span, detectors.Intact, "written")...)},
		detectors.PictureRow{Label: master, Bands: append(leadUp(st.Span), bandOf(st.Span, condition, "not received")...)})
}
