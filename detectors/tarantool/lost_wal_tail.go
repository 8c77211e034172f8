package tarantool

import (
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

const lostWALTailID = "tarantool-lost-wal-tail"

var lostWALTail = &detectors.Detector{
	ID:     lostWALTailID,
	System: timeline.Tarantool,
	Run:    findLostTails,
	Doc: detectors.Doc{
		Summary: "A master lost the end of its WAL after a peer had received it, and may have reused those LSNs",
		Mechanism: "With the default wal_mode=write Tarantool does not fsync its xlog, and the relay sends rows from the page cache. " +
			"After a power cut, a kernel crash or a deleted xlog, the master recovers to an older vclock while a replica already holds the later rows. " +
			"If the master stays an orphan until it has subscribed, the peer sends its own rows back. If it becomes writable first, its new " +
			"transactions take the same replica id and LSNs. The peer's applier skips any row that its vclock covers without looking at the content, " +
			"so each side keeps its own version for good.",
		Symptoms: "After a sudden power loss, a host crash or hard reset, or the removal of a corrupt last xlog, a master restarts " +
			"without its last transactions. They were never written to its WAL on disk, but were already sent to the remote " +
			"replica. So the replica is ahead of the master: in box.info.vclock the master's own LSN has gone back, and is lower on " +
			"the master than on its peer. The master does not recover its missing local data from the replica, because the relay " +
			"does not send an instance its own rows. The upstream may stay in status sync, or the node stays an orphan or in " +
			"waiting_for_own_rows. New writes on the master then reuse the same LSNs, so the peer skips them and the first writes " +
			"after the restart are not replicated. The two masters silently diverge: the vclocks are equal again and the status is " +
			"follow with no error, yet they have different datasets. Some committed tuples exist only on the replica, others only " +
			"on the master, and tt cat prints different rows under the same LSN in the two nodes' xlogs. Much later replication may " +
			"stop with a duplicate key. Developers speak of relay_send_row filtering rows by replica id, of the local vclock at " +
			"subscribe, and of letting a master download its lost records in master-master replication.",
		Decision: "Confirmed when two nodes hold different rows under one replica id and LSN, when the author's files hold a row that a peer wrote after " +
			"receiving rows that the author lacks, or when the logs show a peer ahead of the restarted author in the author's own component. " +
			"A loss that healed is confirmed by the log, or by rows that a peer wrote more than 0.5 s before their author while the rows around them are in order. " +
			"Suspected when only the clocks speak for it, or when the input shows the loss but not what became of it. " +
			"Lag, files copied at different moments, collected xlogs, a rebootstrap, and rows that a trigger or replication_skip_conflict changed are no finding.",
		Affected: "All versions with wal_mode=write. From 2.11 the default bootstrap_strategy lets a node become writable while its peers are down.",
		Fixed: "No version rules it out. Since 1.9.1 a node gets its own rows back if it syncs before it writes; " +
			"3.2.2, 3.3.3 and 3.4.1 keep it read-only while a reachable peer is ahead.",
		References: []string{issue(3027), issue(3210), issue(10592), issue(12264)},
		Validation: detectors.OnRealServers,
		Caution:    "Do not write to the restarted master, and do not rebootstrap any node before its xlogs are copied.",
		Workaround: "Set wal_mode=fsync, or start a crashed master read-only and make it writable only once it has synced with every peer.",
		Verify:     "Compare the listed keys on all nodes. Equal vclocks prove nothing here.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

func findLostTails(pass *detectors.Pass) {
	for _, set := range replicaSets(pass) {
		review := set.review()
		for _, l := range review.losses {
			pass.Report(l.finding())
		}
		if !set.standalone() {
			review.reportCoverage(pass)
		}
	}
}

func (r *lossReview) reportCoverage(pass *detectors.Pass) {
	for _, c := range r.ahead {
		if !slices.ContainsFunc(r.losses, func(l *loss) bool { return l.author == c.author && l.Within(c.Span).Rows() > 0 }) {
			pass.Note("%s holds %v of %s, whose own files end before them. They were probably copied earlier.", c.witness.Name, c.Span, c.author.Name)
			pass.Unchecked("%s from LSN %d on: copy its xlogs again", c.author.Name, c.From)
		}
	}
	for _, author := range r.set.Histories {
		for _, witness := range r.set.Histories {
			if rows := r.rewritten[[2]*wal.History{author, witness}]; rows > 0 {
				pass.Note("%s skipped or changed %s of %s, as a trigger, replication_skip_conflict or a change of leader does.",
					witness.Name(), phrase.Count(rows, "row"), author.Name())
			}
		}
	}
	for _, node := range r.set.Nodes {
		r.reportNode(pass, node)
	}
	for _, origin := range r.set.Writers() {
		if holder := r.set.holderOf(origin); !r.set.has(holder) {
			pass.Unchecked("the rows of replica id %d on %s: no xlog or log of their author", origin, r.set.label())
		}
	}
}

func (r *lossReview) reportNode(pass *detectors.Pass, node *timeline.Node) {
	own := r.set.HistoryOf(node)
	switch {
	case own == nil && !hasLog(node):
		pass.Unchecked("%s: no xlog or log", node.Name)
	case node.ReplicaID == 0:
		pass.Unchecked("%s: its replica id is unknown; add a snapshot, or its log from a start on", node.Name)
	case own != nil && len(r.set.Histories) > 1:
		r.reportXlogs(pass, own)
	case !showsReplication(node):
		pass.Unchecked("%s: needs its own and a peer's xlogs, or a whole log with its subscriptions", node.Name)
	case !r.restartsAreCleared(node):
		pass.Unchecked("%s: it restarted, and its log does not show where every peer stood; add the xlogs", node.Name)
	case r.restarts[node].count == 0 && r.restarts[node].starts > 0:
		pass.Unchecked("%s: its log does not give its vclock at the start; add the xlogs", node.Name)
	default:
		pass.Checked("the restarts and subscriptions in the log of %s", node.Name)
		pass.CheckedOn(detectors.Logs, node)
	}
}

// restartsAreCleared reports whether, for each restart, every peer was seen to hold no more of
// the node's rows than it had kept, in that process or a later one that started no further.
func (r *lossReview) restartsAreCleared(node *timeline.Node) bool {
	restarts := r.restarts[node]
	for kept := range restarts.keeping {
		for uuid, id := range r.set.Members {
			if id != node.ReplicaID && !restarts.clears(kept, uuid) {
				return false
			}
		}
	}
	return true
}

func (r *lossReview) reportXlogs(pass *detectors.Pass, own *wal.History) {
	origin := own.Node.ReplicaID
	for _, witness := range r.set.Current() {
		if witness.Node.ReplicaID == origin || min(own.End[origin], witness.End[origin]) == 0 {
			continue
		}
		shared := own.Held(origin).Within(witness.Held(origin))
		switch {
		case own.Unreadable() || witness.Unreadable():
			pass.Unchecked("the rows of %s on %s: part of an xlog is unreadable", own.Name(), witness.Name())
		case shared.Rows() == 0 && witness.Held(origin).Rows()+own.Held(origin).Rows() > 0 && witness.Start()[origin] < own.End[origin],
			!own.Holds(shared) || !witness.Holds(shared):
			pass.Unchecked("the rows of %s on %s: xlogs of the same period are needed from both", own.Name(), witness.Name())
		case r.restartedOutside(own, witness, shared):
			pass.Unchecked("the rows of %s on %s: it restarted before the oldest xlogs that both still have", own.Name(), witness.Name())
		case firstXlogStart(own)[origin] > 0 && !hasLog(own.Node):
			pass.Unchecked("the rows of %s up to LSN %d: their xlogs are gone, so only its log could show a loss", own.Name(), firstXlogStart(own)[origin])
		case shared.Rows() > 0:
			pass.Checked("%v of %s on %s", shared, own.Name(), witness.Name())
			pass.CheckedOn(detectors.WAL, own.Node, witness.Node)
		}
	}
}

// firstXlogStart returns the rows that are older than the xlogs.
func firstXlogStart(h *wal.History) timeline.VClock {
	if len(h.Xlogs) == 0 {
		return h.End
	}
	return h.Xlogs[0].Start
}

// restartedOutside reports whether the author came back from a stop at a point
// that the shared rows do not reach, with no log line to clear the witness.
func (r *lossReview) restartedOutside(own, witness *wal.History, shared wal.Span) bool {
	origin := shared.Origin
	outside := func(kept timeline.LSN) bool {
		return kept < min(own.End[origin], witness.End[origin]) && !shared.Has(wal.RowID{Origin: origin, LSN: kept + 1}) &&
			!r.restarts[own.Node].clears(kept, witness.Node.ID)
	}
	for i, file := range own.Xlogs {
		if i > 0 && !own.Xlogs[i-1].Closed && outside(file.Start[origin]) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(r.restarts[own.Node].keeping)), outside)
}
