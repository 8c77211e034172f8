package tarantool

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/interval"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

const walGapID = "tarantool-wal-gap"

var walGap = &detectors.Detector{
	ID:     walGapID,
	System: timeline.Tarantool,
	Run:    findGaps,
	Doc: detectors.Doc{
		Summary: "An xlog is gone that a replica or a recovery needs",
		Mechanism: "After a checkpoint the garbage collector removes the xlogs that no known replica needs. A master forgets its replicas' positions " +
			"when it restarts, and drops them when the disk fills, so a replica that was down or far behind finds that the rows after its vclock are in no file. " +
			"The same check stops local recovery when an xlog newer than the last snapshot was deleted or left out of a restore.",
		Symptoms: "Replication stops with XlogGapError: \"Missing .xlog file between LSN\" and two vclocks. The master logs it in a relay thread " +
			"and exits the relay loop; the replica logs \"can't read row\" in its applier, and box.info.replication shows the upstream as stopped, " +
			"disconnected or loading with that message. Newer versions retry every second. The replica falls ever further behind, serves stale " +
			"reads, or stays an orphan. It usually follows a long outage of the replica, a restart of the master followed by box.snapshot() or the " +
			"checkpoint daemon, a low checkpoint_count or wal_cleanup_delay, a full disk, or a cron job that deletes old xlogs. At a start the replica may say " +
			"\"can't follow\", \"replica is too old, initiating rebootstrap\" or \"can't rebootstrap: replica has local rows\". When the file is " +
			"missing from a node's own recovery, it refuses to start with \"can't initialize storage\", or under force_recovery logs " +
			"\"ignoring a gap in LSN\" and comes up without those transactions.",
		Decision: "Confirmed by the error in a relay, an applier or a recovery, unless the replica later subscribed past the gap or rejoined. " +
			"A hole between two xlogs with no such line is suspected, since the file may only be absent from the input, and is nothing if a snapshot covers it.",
		Affected:   "All versions.",
		Fixed:      "Not a bug that a version removes. wal_cleanup_delay keeps xlogs after a restart until the replicas have reconnected.",
		References: []string{issue(5806)},
		Validation: detectors.OnRealServers,
		Caution:    "Do not set force_recovery, and do not rebootstrap a node that has rows of its own that no peer holds.",
		Workaround: "Put the xlog back from a backup, or rebootstrap the node that needs it.",
		Verify:     "box.info.replication shows follow on both sides, and the vclocks converge.",
		Collect:    []detectors.Collection{collectLogs, collectWAL},
	},
}

type gapOutcome string

const (
	cannotFollow   gapOutcome = "replica-cannot-follow"
	recoveryFailed gapOutcome = "recovery-failed"
	holeInFiles    gapOutcome = "hole-in-files"
)

// gap is the rows after have, up to next, being in no file of a node.
type gap struct {
	outcome       gapOutcome
	node, replica *timeline.Node // replica is set only for cannotFollow
	have, next    timeline.VClock
	held          timeline.VClock // what the replica is known to have, which may be more than it asked from

	atNode, atReplica timeline.Place
	ignored           timeline.Place // force_recovery went on without the rows
	over              bool
}

type missingRows struct {
	ReplicaID timeline.ReplicaID `json:"replica_id"`
	From      timeline.LSN       `json:"lsn_from"`
	To        timeline.LSN       `json:"lsn_to"`
}

type gapFacts struct {
	Outcome      gapOutcome    `json:"outcome"`
	Node         string        `json:"node"`
	InstanceUUID string        `json:"instance_uuid,omitempty"`
	Replica      string        `json:"replica,omitempty"`
	MissingFile  string        `json:"missing_file,omitempty"`
	Missing      []missingRows `json:"missing"`
	Ignored      bool          `json:"gap_ignored,omitempty"`
}

func findGaps(pass *detectors.Pass) {
	for _, set := range replicaSets(pass) {
		gaps := set.gapsLogged()
		for _, g := range slices.Concat(gaps, set.holes(gaps)) {
			if g.over {
				pass.Note("%s was missing xlogs (%s), but %s has since got past them.", g.node.Name, g.describeRows(set), cmp.Or(g.replica, g.node).Name)
			} else {
				pass.Report(set.gapFinding(g))
			}
		}
		for _, node := range set.Nodes {
			h := set.HistoryOf(node)
			if jumps := jumpsIn(h); jumps > 0 {
				pass.Note("The LSNs in the xlogs of %s jump in %s, as they do after failed writes.", node.Name, phrase.Count(jumps, "place"))
			}
			switch {
			case showsReplication(node):
				pass.CheckedOn(detectors.Logs, node)
			case h != nil && len(h.Xlogs) > 0 && set.peersCanFollow(h):
				pass.CheckedOn(detectors.WAL, node)
			case !set.standalone():
				pass.Unchecked("%s: needs a log with its replication lines", node.Name)
			}
		}
	}
}

// peersCanFollow reports whether the input has peers' files, and all end within or after a history's xlogs.
func (s *replicaSet) peersCanFollow(h *wal.History) bool {
	others := slices.DeleteFunc(s.Current(), func(other *wal.History) bool { return other == h })
	return (len(others) > 0 || s.standalone()) && !slices.ContainsFunc(others, func(other *wal.History) bool { return !other.End.Covers(h.Xlogs[0].Start) })
}

// holes returns the gaps between xlogs that no snapshot covers and no log has named.
func (s *replicaSet) holes(logged []*gap) (holes []*gap) {
	for _, h := range s.Current() {
		named := map[timeline.VClock]bool{}
		for _, g := range logged {
			if g.node == h.Node && !g.over {
				named[g.next.Replicated()] = true
			}
		}
		snapshots := interval.At(h.Snapshots, func(snapshot *timeline.WALFile) timeline.LSN { return snapshot.Start.Replicated().Sum() })
		for i := 1; i < len(h.Xlogs); i++ {
			before, after := h.Xlogs[i-1], h.Xlogs[i]
			covers := func(snapshot *timeline.WALFile) bool { return snapshot.Start.Covers(after.Start) }
			if start := after.Start.Replicated(); !before.End.Covers(start) && !named[start] && len(before.Unreadable) == 0 && !snapshots.Any(start.Sum(), math.MaxInt64, covers) {
				holes = append(holes, &gap{outcome: holeInFiles, node: h.Node, have: before.End, next: after.Start})
			}
		}
	}
	return holes
}

func sameRows(a, b timeline.VClock) bool { return a.Covers(b) && b.Covers(a) }

func (g *gap) spans() (spans []wal.Span) {
	for id := timeline.ReplicaID(1); int(id) < origins; id++ {
		if rows := (wal.Span{Origin: id, From: max(g.have[id], g.held[id]) + 1, To: g.next[id]}); rows.Rows() > 0 {
			spans = append(spans, rows)
		}
	}
	return spans
}

func (g *gap) describeRows(set *replicaSet) string {
	var parts []string
	for _, rows := range g.spans() {
		parts = append(parts, fmt.Sprintf("%v of %s", rows, set.holderOf(rows.Origin).Name))
	}
	return cmp.Or(phrase.Some(parts, 4), "no replicated row")
}

func xlogName(start timeline.VClock) string { return fmt.Sprintf("%020d.xlog", start.Sum()) }

func (s *replicaSet) gapFinding(g *gap) detectors.Finding {
	facts := gapFacts{Outcome: g.outcome, Node: g.node.Name, InstanceUUID: g.node.ID, Missing: []missingRows{}, Ignored: g.ignored.Known()}
	for _, rows := range g.spans() {
		facts.Missing = append(facts.Missing, missingRows{rows.Origin, rows.From, rows.To})
	}
	needy, rows := cmp.Or(g.replica, g.node), g.describeRows(s)
	id := detectors.NewID(walGapID, g.node.ID, needy.ID, g.outcome, facts.Missing)
	f := detectors.Finding{
		ID: id, Verdict: detectors.Confirmed, Severity: detectors.Degraded, Versions: versionSeen(g.node, needy),
		Nodes: s.known(g.node, needy), Steps: s.gapSteps(g), More: []string{"timeline", "--around", id},
		States: around(s.masterStates(), cmp.Or(g.atNode.Time, g.atReplica.Time)), Picture: s.gapPicture(g),
	}
	putBack := fmt.Sprintf("Put %s back into the WAL folder of %s if a backup has it.", xlogName(g.have), g.node.Name)
	switch g.outcome {
	case cannotFollow:
		facts.Replica = needy.Name
		f.Title = fmt.Sprintf("%s cannot follow %s, which lacks the xlogs it needs", needy.Name, g.node.Name)
		s.adviseReplica(&f, g)
	case recoveryFailed:
		facts.MissingFile = xlogName(g.have)
		f.Title = fmt.Sprintf("%s cannot start: %s is missing", g.node.Name, facts.MissingFile)
		f.Impact = fmt.Sprintf("It held %s, which no snapshot of %s covers.", rows, g.node.Name)
		f.Cautions = []string{"Do not set force_recovery: the node would start without these rows and never fetch them. Do not delete the later xlogs."}
		f.Actions = []string{putBack, "Otherwise " + rebootstrap(g.node.Name)}
		if facts.Ignored {
			f.Severity = detectors.DataLoss
			f.Title = fmt.Sprintf("%s started without the rows of the missing %s", g.node.Name, facts.MissingFile)
			f.Impact = fmt.Sprintf("force_recovery skipped %s. The vclock covers them, so replication will not bring them back.", rows)
			f.Cautions = []string{fmt.Sprintf("Do not write to %s, promote it or bootstrap replicas from it.", g.node.Name)}
			f.Actions = []string{"Find a peer that has these rows, and make it the master. Then " + rebootstrap(g.node.Name)}
		}
	case holeInFiles:
		facts.MissingFile = xlogName(g.have)
		f.Verdict = detectors.Suspected
		f.Title = fmt.Sprintf("The xlogs of %s have a hole that no snapshot covers", g.node.Name)
		f.Impact = fmt.Sprintf("No file holds %s. If the node lacks them too, it will not start again.", rows)
		f.Cautions = []string{fmt.Sprintf("Do not restart %s before you have called box.snapshot() on it.", g.node.Name)}
		f.Actions = []string{putBack}
		f.ToConfirm = []string{fmt.Sprintf("A listing of the WAL folder of %s: the file may only be absent from the input, or cut short in it.", g.node.Name)}
	}
	f.Facts = facts
	return f
}

func (s *replicaSet) adviseReplica(f *detectors.Finding, g *gap) {
	replica, master, rows := g.replica.Name, g.node.Name, g.describeRows(s)
	f.Impact = fmt.Sprintf("%s lacks %s, and gets no later row from %s.", replica, rows, master)
	f.Cautions = []string{fmt.Sprintf("Do not promote %s or rely on its reads, and do not set force_recovery: it would skip the rows.", replica)}
	f.Actions = []string{
		fmt.Sprintf("Let %s follow a peer that still has these xlogs. Or put them back on %s from a backup, and restart replication on %s: %s",
			replica, master, replica, restartReplication),
		"Otherwise " + rebootstrap(replica),
	}
	if !s.blocks(g) {
		f.Title = fmt.Sprintf("%s could not follow %s, which lacks the xlogs it needed", replica, master)
		f.Impact = fmt.Sprintf("%s lacked %s. It may have got them since in another way, which the input does not show.", replica, rows)
		f.Actions = slices.Insert(f.Actions, 0, fmt.Sprintf("Compare box.info.vclock on %s and %s. Go on only if %s is still behind.", replica, master, replica))
	}
	if id := g.replica.ReplicaID; id != 0 {
		if own, shared := s.EndingOf(g.replica).Position[id], max(g.next[id], s.EndingOf(g.node).Position[id]); own > shared {
			f.Cautions = append(f.Cautions, fmt.Sprintf("Do not rebootstrap %s yet: nothing shows that %s has its own %v.", replica, master, wal.Span{Origin: id, From: shared + 1, To: own}))
		}
	}
}

// blocks reports whether a gap keeps a node from following, or from starting, at the end of the input.
func (s *replicaSet) blocks(g *gap) bool {
	if g.over || g.ignored.Known() {
		return false
	}
	if g.replica == nil {
		return true
	}
	links := s.UpstreamsAtEnd(g.replica)
	if !s.EndingOf(g.replica).HadUpstream {
		links = s.EndingOf(g.node).Relays
	}
	return slices.ContainsFunc(links, func(u *replication.Upstream) bool {
		return u.Failure.Cause == event.MissingXlog && u.Failure.Doubt == "" && !s.Spare(u)
	})
}

func (s *replicaSet) stallOnGap(g *gap) *stall {
	if g.replica == nil {
		return &stall{node: g.node, steps: s.gapSteps(g), summary: fmt.Sprintf("%s does not start, as an xlog is missing.", g.node.Name)}
	}
	return &stall{
		node: g.replica, upstream: g.node, steps: s.gapSteps(g),
		summary: fmt.Sprintf("%s cannot follow %s, which lacks the xlogs it needs.", g.replica.Name, g.node.Name),
	}
}

func (s *replicaSet) gapSteps(g *gap) []detectors.Step {
	var a argument
	var files int
	if h := s.HistoryOf(g.node); h != nil {
		if at, found := h.XlogFrom(g.next); found {
			if at > 0 && g.replica == nil {
				a.citeHeader(h, h.Xlogs[at-1], "an xlog of %s ends at %v", g.node.Name, h.Xlogs[at-1].End)
			}
			files = a.citeHeader(h, h.Xlogs[at], "the next xlog that %s has starts at %v", g.node.Name, g.next)
		}
	}
	if g.replica == nil {
		failed := a.link(a.cite(g.atNode, "the recovery of %s found no file for the rows between", g.node.Name), files)
		a.link(a.cite(g.ignored, "%s went on without them", g.node.Name), failed)
		return a
	}
	refused := a.link(a.cite(g.atNode, "%s could not send the rows after %v", g.node.Name, g.have), files)
	a.link(a.cite(g.atReplica, "%s was refused the rows after %v", g.replica.Name, g.have), cmp.Or(refused, files))
	return a
}

func (s *replicaSet) gapPicture(g *gap) *detectors.Picture {
	spans := g.spans()
	if len(spans) == 0 {
		return nil
	}
	widest := slices.MaxFunc(spans, func(a, b wal.Span) int { return cmp.Compare(a.Rows(), b.Rows()) })
	needy := cmp.Or(g.replica, g.node)
	return forkPicture(s.holderOf(widest.Origin), fmt.Sprintf("%s stops at LSN %d, and the next xlog starts after %d.", needy.Name, widest.From-1, widest.To),
		detectors.PictureRow{Label: needy.Name, Bands: append(leadUp(widest), bandOf(widest, detectors.Missing, "in no xlog of "+g.node.Name)...)})
}

// jumpsIn counts the places where one origin's LSNs jump within a readable xlog. h may be nil.
func jumpsIn(h *wal.History) (jumps int) {
	if h == nil {
		return 0
	}
	for _, hole := range h.Holes() {
		if len(hole.File.Unreadable) == 0 && hole.From > hole.File.Start[hole.Origin] {
			jumps++
		}
	}
	return jumps
}
