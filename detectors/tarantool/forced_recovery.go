package tarantool

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

const forcedRecoveryID = "tarantool-forced-recovery"

var forcedRecovery = &detectors.Detector{
	ID:     forcedRecoveryID,
	System: timeline.Tarantool,
	Run:    findForcedRecoveries,
	Doc: detectors.Doc{
		Summary: "A node started under force_recovery without some of its rows, and its vclock says that it has them",
		Mechanism: "With force_recovery a node passes over corrupt blocks and missing xlogs. Its vclock still covers the skipped LSNs, so no peer sends them again. " +
			"Its next checkpoint makes the damage permanent, and two checkpoints later the xlogs that show it are gone.",
		Symptoms: "A node would not start, with \"tx checksum mismatch\", \"invalid magic\" or another XlogError about a corrupt xlog, and was brought up with " +
			"force_recovery = true. Its log has \"can't open tx\" or \"skipping row\". Since then some tuples are missing or stale on that node only, and the counts " +
			"of a space differ between master and replica, although the vclocks are equal and the status is follow.",
		Decision: "Confirmed when a log shows recovery passing over rows, and the node's tuples differ from a peer's, or it then stops on a duplicate key from the only writer. " +
			"Suspected when no peer's data can be compared. If the copies agree, or the node has been rebuilt since, it is no finding.",
		Affected:   "All versions.",
		Fixed:      "By design of the option.",
		Validation: detectors.OnRealServers,
		Caution:    "Do not rebuild the other nodes from this one: they hold the rows that it skipped.",
		Workaround: "Rebuild a node with a corrupt xlog from a peer. Keep force_recovery for the last copy.",
		Verify:     "Collect again and analyze: the snapshots then agree.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

// forcedStart is a node having started without some of its rows.
type forcedStart struct {
	node *timeline.Node
	at   timeline.Place
}

// forcedStartOf returns nil unless the node's present data folder went through such a start.
func (s *replicaSet) forcedStartOf(node *timeline.Node) *forcedStart {
	log := s.LogOf(node)
	at := cmp.Or(log.SkippedRows, log.IgnoredGap)
	if born := log.Current().Born; !at.Known() || born.Known() && at.Before(born) {
		return nil
	}
	return &forcedStart{node, at}
}

// mayHaveDroppedTuples reports whether a node with synchronous spaces has made no snapshot since a forced start.
// Tarantool 2.6 then waits for a quorum on each of their tuples in the snapshot, and drops it; no file shows that.
func (s *replicaSet) mayHaveDroppedTuples(node *timeline.Node) bool {
	h := s.HistoryOf(node)
	if h == nil || s.forcedStartOf(node) == nil || !s.synchronous() {
		return false
	}
	base := h.Base(h.End)
	return base == nil || slices.ContainsFunc(s.droppedBy(h), func(rows wal.Span) bool { return rows.To > base.Start[rows.Origin] })
}

// keptRemovedTuple returns where a replica stopped on a duplicate key after its forced start. With one writer,
// whose own files are sound, the replica then holds a tuple that the writer had removed by that row.
func (s *replicaSet) keptRemovedTuple(d *forcedStart) timeline.Place {
	master, end := s.writingMaster(), s.EndingOf(d.node)
	if master == nil || master == d.node || !end.ReadOnly || !hasLog(master) || s.forcedStartOf(master) != nil || len(s.review().losses)+len(s.missingTails()) > 0 {
		return timeline.Place{}
	}
	for _, u := range end.Upstreams {
		others := end.Position.Replicated().Sum() - end.Position[master.ReplicaID]
		if u.StoppedOnDuplicate(end) && u.Failure.Row.Origin == master.ReplicaID && others == 0 && d.at.Before(u.Failure.At) {
			return u.Failure.At
		}
	}
	return timeline.Place{}
}

func (d forcedStart) findingID() string { return detectors.NewID(forcedRecoveryID, d.node.ID) }

type forcedStartFacts struct {
	Node    string      `json:"node" redact:"host"`
	Skipped []spanFacts `json:"skipped,omitempty"` // as far as its xlogs still show them
	keyFacts
}

type spanFacts struct {
	ReplicaID timeline.ReplicaID `json:"replica_id"`
	From      timeline.LSN       `json:"lsn_from"`
	To        timeline.LSN       `json:"lsn_to"`
}

func findForcedRecoveries(pass *detectors.Pass) {
	pass.NoBearing()
	for _, set := range replicaSets(pass) {
		v := set.verdict()
		for _, node := range set.Nodes {
			d := set.forcedStartOf(node)
			switch {
			case d == nil:
			case v.isHarm(*d), len(v.mendedOf[*d]) > 0:
				pass.Report(d.finding(v))
			case set.replaced(node):
			case !v.comparedInFull(node) && d.at != set.LogOf(node).IgnoredGap: // an ignored gap has a signature of its own
				pass.Report(d.finding(v))
			default:
				v.reportCoverage(pass)
			}
		}
	}
}

// comparedInFull reports whether a node's tuples were compared with those of a peer that has not taken its data from it since.
func (v *verdict) comparedInFull(node *timeline.Node) bool {
	d := v.set.forcedStartOf(node)
	// Neither a hole nor a later snapshot shows what was skipped, as when the corrupt xlog has been replaced.
	if h := v.set.HistoryOf(node); h != nil && len(v.set.droppedBy(h)) == 0 {
		if base := h.Base(h.End); base == nil || !base.Start.Covers(v.set.LogOf(node).SkippedUpTo) {
			return false
		}
	}
	return slices.ContainsFunc(v.pairings, func(p *pairing) bool {
		peer := p.other
		if peer.Node == node {
			peer = p.own
		} else if p.own.Node != node {
			return false
		}
		born := v.set.LogOf(peer.Node).Current().Born
		return len(p.doubts) == 0 && !v.set.gone(p.other) && (d == nil || !born.Known() || born.Time < d.at.Time)
	})
}

func (d forcedStart) finding(v *verdict) detectors.Finding {
	s, name := v.set, d.node.Name
	var a argument
	skipped := a.cite(d.at, "%s passed over rows while it recovered", name)
	differences, facts := v.differencesOf[d], forcedStartFacts{Node: name}
	nodes := []*timeline.Node{d.node}
	if h := s.HistoryOf(d.node); h != nil {
		for _, rows := range s.droppedBy(h) {
			facts.Skipped = append(facts.Skipped, spanFacts{rows.Origin, rows.From, rows.To})
		}
	}
	f := detectors.Finding{
		ID: d.findingID(), Verdict: detectors.Suspected, Severity: detectors.DataLoss, Title: name + " skipped rows under force_recovery",
		Impact:   "Its vclock covers them, so no peer sends them again. The input has no other copy of its data to tell which tuples that cost.",
		Cautions: []string{fmt.Sprintf("Do not rebuild another node from %s, and keep the corrupt xlog.", name)},
		Actions:  []string{fmt.Sprintf("Take force_recovery out of the configuration of %s.", name)},
		More:     []string{"timeline", "--around", d.findingID()}, States: latest(s.roleStates()),
	}
	switch {
	case v.isHarm(d) && len(differences) == 0:
		f.Verdict, f.Severity = detectors.Confirmed, detectors.Divergence
		f.Impact = "Its vclock covers them, so no peer sends them again. It has stopped on a tuple that its master no longer had, and other tuples may differ too."
		a.link(a.cite(s.keptRemovedTuple(&d), "%s met a duplicate key in a row of the only writer", name), skipped)
		f.Actions = append(f.Actions, fmt.Sprintf("Do not promote %s until it is rebuilt: %s", name, rebootstrap(name)))
	case v.isHarm(d):
		other := differences[0].other
		f.Verdict, facts.keyFacts = detectors.Confirmed, v.keyFacts(differences, false)
		f.Impact, nodes = "Its vclock covers them, so no peer sends them again. "+facts.summary(), append(nodes, v.own.Node, other.Node)
		if a.link(v.citeCopies(&a, other), skipped); s.mayHaveDroppedTuples(d.node) {
			facts.KeysExact = new(false)
			f.Caveats = []string{fmt.Sprintf("Such a start can also drop the tuples that synchronous spaces had in the snapshot. Call box.snapshot() on %s, and collect again.", name)}
		}
		if d.node == s.writingMaster() {
			f.Actions = append(f.Actions, fmt.Sprintf("Write the tuples of %s back on %s with the salvage script.", other.Name(), name))
		} else {
			f.Severity = detectors.Divergence
			f.Actions = append(f.Actions, fmt.Sprintf("Do not promote %s until it is rebuilt: %s", name, rebootstrap(name)))
		}
	case len(v.mendedOf[d]) > 0:
		f.Verdict, f.Repaired, f.Cautions = detectors.Confirmed, true, nil
		f.Impact = "Some tuples differed after that start. They are equal on all nodes again."
	default:
		f.ToConfirm = []string{fmt.Sprintf("The snapshots and xlogs of %s, and of a peer that has not been rebuilt since.", name)}
	}
	f.Nodes, f.Facts, f.Steps, f.Data = s.known(nodes...), facts, a, facts.examples()
	return f
}

// citeCopies shows the files from which two copies were replayed.
func (v *verdict) citeCopies(a *argument, other *wal.History) int {
	start := func(h *wal.History) *timeline.WALFile { return cmp.Or(h.Base(h.End), h.Files()[0]) }
	own := a.citeHeader(v.own, start(v.own), "the files of %s, replayed from here, give one set of tuples", v.own.Name())
	return a.link(a.citeHeader(other, start(other), "those of %s give another for the same rows", other.Name()), own)
}

// droppedBy returns the rows that a node is known to have started without.
func (s *replicaSet) droppedBy(h *wal.History) (dropped []wal.Span) {
	log := s.LogOf(h.Node)
	if !log.SkippedRows.Known() && len(log.Ignored) == 0 {
		return nil
	}
	for _, hole := range h.Holes() {
		skipped := log.SkippedRows.Known() && unreadableAround(h, hole)
		for _, gap := range log.Ignored {
			skipped = skipped || gap.Have[hole.Origin] < hole.From && hole.To <= gap.Next[hole.Origin]
		}
		if skipped {
			dropped = append(dropped, hole.Span)
		}
	}
	if len(dropped) > 0 { // otherwise the corrupt xlog has been collected or replaced
		dropped = append(dropped, log.Unapplied...)
		slices.SortFunc(dropped, func(a, b wal.Span) int { return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.From, b.From)) })
	}
	return slices.Compact(dropped)
}

// unreadableAround reports whether a hole lies in a corrupt xlog, or at the end of one.
func unreadableAround(h *wal.History, hole wal.Hole) bool {
	for _, file := range h.Xlogs {
		if len(file.Unreadable) > 0 && (file == hole.File || file.End[hole.Origin] == hole.From-1) {
			return true
		}
	}
	return false
}
