package tarantool

import (
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

func (v *verdict) doubt(collect []*timeline.Node, format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...); !v.doubted[sentence] {
		v.doubts, v.doubted[sentence] = append(v.doubts, doubt{sentence, collect}), true
	}
}

func nodes(list ...*timeline.Node) []*timeline.Node { return list }

// findDoubts lists, gravest first, all that keeps the data from being called intact or behind.
func (v *verdict) findDoubts() {
	s := v.set
	v.doubtSuspicions()
	v.doubtFormerMasters()
	if bare := slices.DeleteFunc(slices.Clone(s.present()), func(node *timeline.Node) bool { return s.HistoryOf(node) != nil }); len(bare) > 0 {
		v.doubt(s.present(), "No data could be compared for %s: the input has no xlog or snapshot of %s.",
			phrase.Some(namesOf(bare), 3), phrase.Agree(len(bare), "it", "them"))
	}
	if absent := v.absentMembers(); len(absent) > 0 {
		v.doubt(absent, "The replica set also has %s, of which the input has no file.", phrase.Some(namesOf(absent), 3))
	}
	for _, p := range v.pairings {
		if !s.gone(p.other) {
			for _, sentence := range p.doubts {
				v.doubt(nodes(p.own.Node, p.other.Node), "%s", sentence)
			}
			v.judgeLag(p)
		}
	}
	if len(v.doubts) == 0 && !slices.ContainsFunc(v.pairings, func(p *pairing) bool { return !s.gone(p.other) }) {
		v.doubt(nil, "The input has one copy of the data, and nothing to compare it with.")
	}
}

// doubtSuspicions takes what a signature suspects and cannot prove.
func (v *verdict) doubtSuspicions() {
	s := v.set
	for _, st := range s.missingTails() {
		switch {
		case st.hasSignature() && !st.proven() && v.stillHarms(st) && !v.harmsEitherWay(st):
			v.doubt(s.present(), "%s lacks %s of %s. %s", s.master().Name, phrase.Count(st.Rows(), "row"), st.author.Name, st.doubt)
		case st.ofBuckets && !v.isHarm(st):
			v.doubt(nil, "%s lacks %s of %s. They belong to vshard buckets, so the sharded cluster's verdict says what that costs.",
				s.master().Name, phrase.Count(st.Rows(), "row"), st.author.Name)
		case !st.hasSignature():
			v.doubt(s.present(), "%s lacks %s of %s, and is not seen to follow a node that has them.", s.master().Name, phrase.Count(st.Rows(), "row"), st.author.Name)
		}
	}
	for _, l := range s.review().losses {
		switch {
		case l.outcome == healed || v.isHarm(l) || v.comparedAfter(l) && l.outcome != "":
		case l.proven() && l.witnessesGone():
			v.doubt(nil, "%s once lost %s, and new replicas have taken the place of those that held them: no file shows whether they were carried over.",
				l.author.Name, phrase.Count(l.Rows(), "row"))
		default:
			v.doubt(s.present(), "%s may have lost %v of its own, and the input does not show what became of them.", l.author.Name, l.Span)
		}
	}
	for _, sp := range s.splits() {
		if !sp.proven {
			v.doubt(s.present(), "%s and %s may both have committed as leader.", sp.old.node.Name, sp.next.node.Name)
		} else if s.HistoryOf(sp.old.node) == nil || s.HistoryOf(sp.next.node) == nil {
			v.doubt(nil, "%s and %s both committed as leader. No file shows whether the rows of both were kept.", sp.old.node.Name, sp.next.node.Name)
		}
	}
	if v.own == nil {
		return
	}
	if unsure := slices.IndexFunc(v.differences, func(d difference) bool { return !d.proven }); unsure >= 0 {
		v.doubt(s.present(), "Some keys may differ between %s and %s, and the files do not show their tuples on both.", v.own.Name(), v.differences[unsure].other.Name())
	}
	if len(v.harms) > 0 {
		return
	}
	if found := s.judgeOverlaps(); len(found.unsettled)+len(found.unanswered) > 0 {
		v.doubt(s.present(), "Two masters wrote the same keys at once, and the input does not show how both came out.")
	}
	if o := s.overlaps(); o.keyless || o.tooMany || slices.ContainsFunc(v.pairings, func(p *pairing) bool { return len(p.suspects) >= maxKeys }) {
		v.doubt(nil, "Not all keys that may differ could be followed: they are too many, or their index or its collation is unknown.")
	}
}

// doubtFormerMasters asks where each earlier writer stopped, as what it acknowledged last may have reached nobody.
func (v *verdict) doubtFormerMasters() {
	s, master := v.set, v.set.master()
	if s.emptyFolder() != nil {
		v.doubt(nil, "The master's own data folder is gone, and with it whatever it had sent to no replica.")
		return
	}
	if master == nil {
		v.doubt(nil, "Every node has been replaced by a new instance, and the input has no copy of its data.")
		return
	}
	position := s.EndingOf(master).Position
	for _, node := range s.Nodes {
		incarnations := s.LogOf(node).Incarnations
		for i, l := range incarnations {
			id, kept := node.ReplicaID, s.HistoryOf(node) != nil && i == len(incarnations)-1
			switch {
			case i == len(incarnations)-1 && !s.replaced(node) || kept || position[id] == 0:
			case l.MayWrite:
				v.doubt(nil, "%s took writes and was then rebuilt. No file shows whether all that it had acknowledged reached %s.", node.Name, master.Name)
			case s.lostToSuccessor(l, incarnations[i+1:]):
				v.doubt(nil, "%s was rebuilt without its last rows, and its replica id has been used since.", node.Name)
			}
		}
		if log := s.LogOf(node); log.StartedAlone() && position[node.ReplicaID] > 0 {
			v.doubt(nil, "%s restarted, and its replicas were rebuilt before they met it again. No file shows whether it came back with all its rows.", node.Name)
		}
		v.doubtLateRows(node)
		v.doubtRebuildFromLess(node)
		if d := s.forcedStartOf(node); d != nil && !s.replaced(node) && (!v.comparedInFull(node) || s.mayHaveDroppedTuples(node)) {
			v.doubt(s.present(), "%s skipped rows under force_recovery, and no other copy shows which tuples that cost.", node.Name)
		}
	}
	for _, uuid := range slices.Sorted(maps.Keys(s.Members)) {
		if writer := s.Instance(uuid); !s.has(writer) && position[writer.ReplicaID] > 0 && writer.ReplicaID != master.ReplicaID {
			v.doubt(nodes(writer), "%s took writes, and the input has none of its files: they alone show whether all that it acknowledged reached %s.",
				writer.Name, master.Name)
		}
	}
}

// doubtLateRows looks for a rebuilt writer whose last rows came after another had begun to write. They may
// have replaced newer tuples, which only its own files would show.
func (v *verdict) doubtLateRows(writer *timeline.Node) {
	s := v.set
	rebuilt := s.replaced(writer) && s.HistoryOf(writer) == nil || len(s.LogOf(writer).Incarnations) > 1
	if !rebuilt {
		return
	}
	for _, node := range s.present() {
		if node != writer && (s.receivedWhileWriting(node, writer.ReplicaID) && !s.wroteAsPresentCopy(writer) || s.LogOf(node).Crossed[writer.ID]) {
			v.doubt(nil, "%s and %s took writes at the same time, and %s has been rebuilt since. Older writes may have replaced newer ones.", node.Name, writer.Name, writer.Name)
		}
	}
}

// doubtRebuildFromLess looks for a replica that was rebuilt with fewer of the master's rows than it had seen.
// Only the master's log would say whether the master had gone back.
func (v *verdict) doubtRebuildFromLess(old *timeline.Node) {
	s, master := v.set, v.set.master()
	if old.Successor == nil || hasLog(master) {
		return
	}
	had, next := s.LogOf(old).Current().Highest[master.ReplicaID], s.LogOf(old.Successor).Incarnations[0]
	if seen := s.LogOf(master).Current(); seen.SeenAt[master.ReplicaID].Node == old {
		had = max(had, seen.Highest[master.ReplicaID])
	}
	if next.LastAt.Known() && next.First[master.ReplicaID] < had {
		v.doubt(nodes(master), "%s was rebuilt with fewer rows of %s than it had seen, as after a restore from a backup.", old.Successor.Name, master.Name)
	}
}

// wroteAsPresentCopy reports whether a replica id has been written under since its node was last rebuilt.
func (s *replicaSet) wroteAsPresentCopy(writer *timeline.Node) bool {
	h := s.HistoryOf(s.holderOf(writer.ReplicaID))
	return h != nil && h.Held(writer.ReplicaID).Rows() > 0
}

// lostToSuccessor reports whether the next owner of a replica id began below the rows of the last.
func (s *replicaSet) lostToSuccessor(l *replication.Incarnation, later []*replication.Incarnation) bool {
	id, next := l.Node.ReplicaID, l.Node.Successor
	if len(later) == 0 && next != nil && next.ReplicaID == id {
		later = s.LogOf(next).Incarnations
	}
	return len(later) > 0 && later[0].LastAt.Known() && later[0].First[id] < l.Highest[id] &&
		!slices.ContainsFunc(s.missingTails(), func(st *missingTail) bool { return st.Origin == id })
}

// absentMembers returns the instances that _cluster lists at the end, and that the input lacks.
func (v *verdict) absentMembers() (absent []*timeline.Node) {
	s := v.set
	if v.own == nil {
		return nil
	}
	replay := s.finalTuples(v.own, wal.ClusterSpace)
	members := slices.Sorted(maps.Keys(s.Members))
	if replay.Complete(wal.ClusterSpace) { // otherwise none is known to have left
		members = nil
		for _, tuple := range replay.Tuples(wal.ClusterSpace) {
			members = append(members, tuple.Field(1).Str())
		}
	}
	for _, uuid := range members {
		if member := s.Instance(uuid); !s.has(member) && !s.wiped[uuid] {
			absent = append(absent, member)
		}
	}
	return absent
}

// judgeLag asks whether the rows that one copy of a pair lacks have a way to arrive.
func (v *verdict) judgeLag(p *pairing) {
	s := v.set
	for _, sides := range [][2]*wal.History{{p.other, p.own}, {p.own, p.other}} {
		h, ahead := sides[0], sides[1]
		lacking := h.End.Max(ahead.End).Replicated().Sum() - h.End.Replicated().Sum()
		if lacking == 0 || h == p.other && s.isDeadMaster(h) {
			continue
		}
		wanted := ahead.End
		if id := h.Node.ReplicaID; id != 0 && wanted[id] > h.End[id] && !v.explainsOwnRows(h) {
			v.doubt(nodes(h.Node), "%s holds rows of %s that the files of %s lack. They were probably copied earlier.", ahead.Name(), h.Name(), h.Name())
		}
		wanted[h.Node.ReplicaID] = 0
		for _, st := range s.missingTails() {
			if h.Node == s.master() || st.hasSignature() && ahead != p.own {
				wanted[st.Origin] = min(wanted[st.Origin], st.From-1)
			}
		}
		if lacking = h.End.Max(wanted).Replicated().Sum() - h.End.Replicated().Sum(); lacking == 0 {
			continue
		}
		switch inflow := s.InflowOf(h.Node); {
		case !inflow.Possible.Covers(wanted):
			v.doubt(nodes(h.Node), "%s lacks %s of %s, and nothing shows that it still follows a node that has them.", h.Name(), phrase.Count(lacking, "row"), ahead.Name())
		case s.EndingOf(h.Node).FollowsAny() && !s.EndingOf(h.Node).Dumped && endsInSnapshot(h):
			v.doubt(nodes(h.Node), "The files of %s end with a snapshot, %s before those of %s, though it follows: its newest xlog may not have been collected.",
				h.Name(), phrase.Count(lacking, "row"), ahead.Name())
		case s.hiddenStop(h.Node) != "":
			v.doubt(nodes(h.Node), "%s lacks %s, and may have stopped following: %s.", h.Name(), phrase.Count(lacking, "row"), s.hiddenStop(h.Node))
		case !s.canResume(h, wanted, inflow):
			v.doubt(inflow.Sources, "%s lacks %s, and no xlog of its upstreams in the input has the next of them.", h.Name(), phrase.Count(lacking, "row"))
		default:
			v.lags = append(v.lags, fmt.Sprintf("%s is %s behind %s", h.Name(), phrase.Count(lacking, "row"), ahead.Name()))
		}
	}
}

func endsInSnapshot(h *wal.History) bool {
	files := h.Files()
	return files[len(files)-1].Snapshot
}

// hiddenStop says why a node's log might not show that an applier has stopped since it last subscribed.
func (s *replicaSet) hiddenStop(node *timeline.Node) string {
	if gap, found := node.Coverage().Hole(timeline.Period{From: s.LogOf(node).Current().LastAt.Time}); found && gap.Cause != timeline.Cut && !s.EndingOf(node).Dumped {
		return gap.String()
	}
	return ""
}

// explainsOwnRows reports whether it is known why a node's files end before rows of its own that a peer holds.
func (v *verdict) explainsOwnRows(h *wal.History) bool {
	s, id := v.set, h.Node.ReplicaID
	if slices.ContainsFunc(s.review().losses, func(l *loss) bool { return l.author == h.Node && l.To > h.End[id] }) {
		return true
	}
	// A process that is still writing its xlog, and has not restarted since, was only copied first.
	restarts := s.LogOf(h.Node).Restarts
	if len(h.Xlogs) == 0 || !hasLog(h.Node) || h.Node.Coverage().To < h.Xlogs[len(h.Xlogs)-1].First.Add(-h.Node.Clock.Offset) && !h.Node.Coverage().Starts {
		return false
	}
	last := h.Xlogs[len(h.Xlogs)-1]
	return !last.Closed && wal.SpanIn(last, id).Rows() > 0 && (len(restarts) == 0 || restarts[len(restarts)-1].Time < last.Last.Add(-h.Node.Clock.Offset))
}

// isDeadMaster reports whether a node wrote, and shows no sign of life since the master took over.
func (s *replicaSet) isDeadMaster(h *wal.History) bool {
	term, tookOver := s.tookOver()
	node := h.Node
	if !tookOver || node == s.master() || h.Held(node.ReplicaID).Rows() == 0 && h.End[node.ReplicaID] == 0 || !hasLog(node) || s.EndingOf(node).ReadOnly {
		return false
	}
	_, ok := s.ownLSNWhenPast(h, wal.RowID{Origin: s.master().ReplicaID, LSN: max(term.Rows.From-1, 0)})
	return !ok && node.Coverage().To <= term.From.Add(node.Margin(s.master())) && len(s.LogOf(node).RestartsAfter(term.From)) == 0
}

// canResume reports whether the upstreams still have the xlogs that continue a history.
func (s *replicaSet) canResume(h *wal.History, wanted timeline.VClock, inflow replication.Inflow) bool {
	for origin := timeline.ReplicaID(1); int(origin) < origins; origin++ {
		rows := wal.Span{Origin: origin, From: h.End[origin] + 1, To: wanted[origin]}
		if rows.Rows() > 0 && !slices.ContainsFunc(inflow.Sources[1:], func(source *timeline.Node) bool {
			files := s.HistoryOf(source)
			return files != nil && files.Holds(rows)
		}) {
			return false
		}
	}
	return true
}
