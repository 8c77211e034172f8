package tarantool

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

const writeConflictID = "tarantool-write-conflict"

var writeConflict = &detectors.Detector{
	ID:     writeConflictID,
	System: timeline.Tarantool,
	Run:    findWriteConflicts,
	Doc: detectors.Doc{
		Summary: "Two masters changed one key, each before it had seen the other's change",
		Mechanism: "Asynchronous replication applies a peer's rows in the order in which they arrive and resolves no conflicts. When two writable nodes " +
			"change one key at the same time, each applies its own row first and the other's last. Two INSERTs collide in a unique index, and the applier " +
			"stops. REPLACE, DELETE and assignments succeed, and the nodes end up with each other's values. With replication_skip_conflict each keeps its own.",
		Symptoms: "In master-master or multi-master replication, or after a failover that left two nodes writable, the applier stops with " +
			"ER_TUPLE_FOUND: \"Duplicate key exists in unique index\", after \"error applying row\" and \"can't read row\". box.info.replication " +
			"shows upstream status stopped with that message, often on both nodes, and it does not reconnect by itself. A restart or a new " +
			"box.cfg replication hits the same row again. Every later write stays on the node that took it, so the vclocks drift apart. The application " +
			"inserted the same primary key on both masters, for instance from auto_increment, a sequence or a retry against another node. " +
			"In the silent form there is no error: status is follow and the vclocks are equal, but get returns a different tuple on each master, " +
			"the values seem swapped, or a deleted tuple is back on one of them. That happens with concurrent replace, update or delete " +
			"requests that are not commutative, and with replication_skip_conflict, which writes a NOP in place of the conflicting row.",
		Decision: "Confirmed when an applier stops on a duplicate key, unless only one node ever wrote, or when replaying a concurrently written key in each node's own WAL order gives different tuples. " +
			"Concurrency is read from the vclocks, never from clocks. Suspected when a node has not received the other's row yet, or the tuple cannot be replayed. " +
			"Masters that take turns, additions, changes of different fields, a resolving trigger and a later overwrite are no finding.",
		Affected:   "All versions, wherever two nodes are writable at once.",
		Fixed:      "By design of asynchronous multi-master replication.",
		References: []string{"https://www.tarantool.io/en/doc/latest/platform/replication/repl_problem_solving/"},
		Validation: detectors.OnRealServers,
		Caution:    "Do not set replication_skip_conflict and do not rebootstrap a master before you have saved the rows that only it holds.",
		Workaround: "Write each key on one master only, or resolve conflicts in a before_replace trigger on every node.",
		Verify:     "Every upstream is in follow, the vclocks are equal, and the listed keys hold the same tuple on all nodes.",
		Collect:    []detectors.Collection{collectWAL, collectLogs},
	},
}

// conflict is two concurrent writes to a key that leave, or may leave, two tuples.
type conflict struct {
	key     spaceKey
	pair    rowPair
	authors [2]*wal.History
	holders [2]*wal.History // the authors, unless they agree and a third node does not
	states  [2]*keyState
}

func (c conflict) diverged() bool {
	x, y := c.states[0], c.states[1]
	return x.Known && y.Known && !wal.Equal(x.Tuple, y.Tuple) && !x.overwritten && !y.overwritten
}

// conflicts sorts the overlaps of a replica set by what came of them.
type conflicts struct {
	diverged   []conflict
	unsettled  []conflict // exchanged, but the outcome cannot be told
	unanswered []conflict // one author lacks the other's row
}

func findWriteConflicts(pass *detectors.Pass) {
	for _, set := range replicaSets(pass) {
		losses, found := set.review().losses, set.judgeOverlaps()
		var stops []*stop
		noted := map[[2]string]bool{}
		for _, st := range conflictStops(pass)[set] {
			if link := [2]string{st.node.Name, st.upstream.Name}; !st.resumed || len(set.Current()) < 2 {
				stops = append(stops, st)
			} else if !noted[link] {
				noted[link] = true
				pass.Note("%s once stopped on a duplicate key from %s, and has since got past it.", st.node.Name, st.upstream.Name)
			}
		}
		suspects := found.unsettled
		if len(stops) > 0 {
			pass.Report(set.stoppedFinding(stops, found.unanswered, losses))
		} else {
			suspects = append(suspects, found.unanswered...)
		}
		if len(found.diverged) > 0 {
			pass.Report(set.divergedFinding(found.diverged, suspects))
		} else if len(suspects) > 0 {
			pass.Report(set.suspectedConflictFinding(suspects))
		}
		if !set.standalone() {
			set.reportConflictCoverage(pass)
		}
	}
}

// judgeOverlaps replays the concurrently written keys that no other fault explains.
func (s *replicaSet) judgeOverlaps() (found conflicts) {
	if len(s.overlaps().found) == 0 {
		return found
	}
	lost := map[spaceKey]bool{}
	for _, l := range s.review().losses {
		maps.Copy(lost, l.atRisk.keys)
	}
	explained := func(key spaceKey) bool {
		return lost[key] ||
			slices.ContainsFunc(s.splits(), func(sp *split) bool { return sp.atRisk.keys[key] }) ||
			slices.ContainsFunc(s.missingTails(), func(st *missingTail) bool { return st.hasSignature() && st.atRisk.keys[key] })
	}
	byOrigins := map[[2]timeline.ReplicaID][]spaceKey{}
	for id := range s.overlaps().found {
		if !explained(id.spaceKey) {
			byOrigins[id.origins] = append(byOrigins[id.origins], id.spaceKey)
		}
	}
	for _, ids := range slices.SortedFunc(maps.Keys(byOrigins), func(a, b [2]timeline.ReplicaID) int { return slices.Compare(a[:], b[:]) }) {
		keys := byOrigins[ids]
		slices.SortFunc(keys, compareKeys)
		s.judgeBetween(ids, keys, &found)
	}
	return found
}

func (s *replicaSet) judgeBetween(ids [2]timeline.ReplicaID, keys []spaceKey, found *conflicts) {
	authors := [2]*wal.History{s.HistoryOf(s.holderOf(ids[0])), s.HistoryOf(s.holderOf(ids[1]))}
	shared := authors[0].End.Min(authors[1].End)
	onFirst, onSecond := s.statesAt(authors[0], authors[1], keys, shared)
	var unsettled, unanswered, agreed []conflict
	for _, key := range keys {
		o, x, y := s.overlaps().found[overlapKey{key, ids}], onFirst[key], onSecond[key]
		c := conflict{key, o.exchanged, authors, authors, [2]*keyState{x, y}}
		switch exchanged, known := o.exchanged != (rowPair{}), x.Known && y.Known; {
		case exchanged && c.diverged():
			found.diverged = append(found.diverged, c)
		case o.pending != rowPair{}:
			c.pair = o.pending
			unanswered = append(unanswered, c)
		case !known:
			unsettled = append(unsettled, c)
		case !wal.Equal(x.Tuple, y.Tuple): // the write that may repair it has not reached both
			found.unsettled = append(found.unsettled, c)
		default:
			agreed = append(agreed, c)
		}
	}
	for _, third := range s.Current() {
		found.diverged = append(found.diverged, s.divergedOn(third, agreed)...)
	}
	found.unsettled = append(found.unsettled, s.withoutCommuting(unsettled)...)
	found.unanswered = append(found.unanswered, s.withoutCommuting(unanswered)...)
}

// divergedOn returns the conflicts on which two authors agree, but that a third
// node, given the rows in another order, resolved otherwise.
func (s *replicaSet) divergedOn(third *wal.History, agreed []conflict) (diverged []conflict) {
	if len(agreed) == 0 || slices.Contains(agreed[0].authors[:], third) {
		return nil
	}
	var keys []spaceKey
	for _, c := range agreed {
		keys = append(keys, c.key)
	}
	author := agreed[0].authors[0]
	onAuthor, onThird := s.statesAt(author, third, keys, author.End.Min(third.End))
	for _, c := range agreed {
		if c.holders[1], c.states = third, [2]*keyState{onAuthor[c.key], onThird[c.key]}; c.diverged() {
			diverged = append(diverged, c)
		}
	}
	return diverged
}

// withoutCommuting drops from conflicts between two authors those whose order does not matter.
func (s *replicaSet) withoutCommuting(candidates []conflict) []conflict {
	if len(candidates) == 0 {
		return nil
	}
	var rows [2]map[wal.RowID]wal.CitedRow
	for side, author := range candidates[0].authors {
		var ids []wal.RowID
		for _, c := range candidates {
			ids = append(ids, c.pair[side])
		}
		rows[side] = author.Find(s.input, ids...)
	}
	return slices.DeleteFunc(candidates, func(c conflict) bool {
		return commute(rows[0][c.pair[0]].Row, rows[1][c.pair[1]].Row)
	})
}

func (s *replicaSet) reportConflictCoverage(pass *detectors.Pass) {
	writers := s.Writers()
	var present, absent []string
	for _, origin := range writers {
		holder := s.holderOf(origin)
		if h := s.HistoryOf(holder); h != nil && len(h.Xlogs) > 0 && !h.Unreadable() {
			present = append(present, holder.Name)
		} else {
			absent = append(absent, holder.Name)
		}
	}
	unseen := slices.ContainsFunc(s.Nodes, func(node *timeline.Node) bool { return s.HistoryOf(node) == nil }) || len(s.Current()) < 2
	switch {
	case len(writers) > 1 && len(absent) > 0:
		pass.Unchecked("writes of %s: no whole xlogs of their author", phrase.List(absent))
	case unseen:
		pass.Unchecked("%s: a conflict that raises no error shows only in the xlogs of all masters", s.label())
	case s.overlaps().keyless:
		pass.Unchecked("%s: some primary keys are unknown; add a snapshot", s.label())
	case s.overlaps().tooMany:
		pass.Unchecked("%s: more than %d keys were written concurrently, and only those were replayed", s.label(), maxKeys)
	case s.endsApart(writers):
		pass.Unchecked("%s: the xlogs of one node end before rows that another holds; copy them again", s.label())
	case s.writesOutsideXlogs():
		pass.Unchecked("%s: the xlogs of the masters do not start at the same time, or one is absent", s.label())
	case s.wroteTogetherBeforeXlogs():
		pass.Unchecked("%s: the xlogs show none, but several nodes also wrote before the oldest of them", s.label())
	case len(writers) > 0:
		pass.Checked("the writes of %s", cmp.Or(phrase.List(present), s.label()))
		pass.CheckedOn(detectors.WAL, s.Nodes...)
	}
}

// endsApart reports whether a node's files end too early to show a conflict: before
// its own rows, before any if keys were written concurrently, or while it may have written.
func (s *replicaSet) endsApart(writers []timeline.ReplicaID) bool {
	var all timeline.VClock
	for _, h := range s.Current() {
		all = all.Max(h.End)
	}
	return slices.ContainsFunc(s.Current(), func(h *wal.History) bool {
		own := h.Node.ReplicaID
		if s.isDeadMaster(h) || h.Node == s.master() && slices.ContainsFunc(s.missingTails(), (*missingTail).proven) { // no later copy would have more
			return false
		}
		if len(writers) > 1 && own != 0 && h.End[own] < all[own] {
			return true
		}
		unseenWriter := !slices.Contains(writers, own) && s.EndingOf(h.Node).WasWritable
		return !h.End.Covers(all) && (unseenWriter || len(writers) > 1 && len(s.overlaps().found) > 0)
	})
}

// wroteTogetherBeforeXlogs reports whether a node wrote before it had all those
// rows of another that are older than the other's xlogs.
func (s *replicaSet) wroteTogetherBeforeXlogs() bool {
	for _, author := range s.Current() {
		origin := author.Node.ReplicaID
		gone := firstXlogStart(author)[origin]
		for _, other := range s.Current() {
			if id := other.Node.ReplicaID; origin == 0 || id == 0 || id == origin || gone == 0 || other.End[id] == 0 {
				continue
			}
			if own, ok := s.ownLSNWhenPast(other, wal.RowID{Origin: origin, LSN: gone - 1}); !ok || own > 0 {
				return true
			}
		}
	}
	return false
}

// writesOutsideXlogs reports whether a master's rows that another has in its
// xlogs, beside rows of its own, are absent from the author's.
func (s *replicaSet) writesOutsideXlogs() bool {
	for _, origin := range s.Writers() {
		author := s.HistoryOf(s.holderOf(origin))
		for _, other := range s.Current() {
			if author == nil || other.Node.ReplicaID == origin || other.Held(other.Node.ReplicaID).Rows() == 0 {
				continue
			}
			shared := other.Held(origin).Within(wal.Span{From: 1, To: author.End[origin]})
			if slices.ContainsFunc(author.Lacks(shared), func(rows wal.Span) bool { return !slices.Equal(other.Lacks(rows), []wal.Span{rows}) }) {
				return true
			}
		}
	}
	return false
}
