package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// witnessesGone reports whether every node that had the lost rows has been rebuilt since, or may have been.
func (l *loss) witnessesGone() bool {
	return !slices.ContainsFunc(l.clues, func(c clue) bool {
		incarnations := l.set.LogOf(c.witness).Incarnations
		return !l.set.replaced(c.witness) && (len(incarnations) == 1 || c.holder != nil && !c.holder.Superseded) && !l.mayBeRebuilt(c)
	})
}

// mayBeRebuilt reports whether the input lacks the files and the later log of a witness, and shows a new replica that may be in its place.
func (l *loss) mayBeRebuilt(c clue) bool {
	s := l.set
	if c.logged == nil || c.logged.byWitness || s.HistoryOf(c.witness) != nil {
		return false
	}
	if slices.ContainsFunc(s.LogOf(l.author).Joins, func(j replication.Join) bool {
		return j.At.Time > c.logged.seen.Time && c.witness.Coverage().To <= j.At.Time.Add(c.witness.Margin(l.author)) && !l.witnessed(j.Instance)
	}) {
		return true
	}
	return replication.HiddenAfter(c.logged.seen) != "" && slices.ContainsFunc(s.Current(), func(h *wal.History) bool {
		return h.Node != l.author && !l.witnessed(h.Node.ID) && h.Start()[l.Origin] >= l.From
	})
}

func (l *loss) witnessed(instance string) bool {
	return slices.ContainsFunc(l.clues, func(c clue) bool { return c.witness.ID == instance })
}

// abandoned reports whether all holders of the lost rows were rebuilt from their author before it wrote anything,
// so that nobody can have carried the rows over, and the salvage script has not replayed them since.
func (l *loss) abandoned() bool {
	s := l.set
	at := slices.IndexFunc(l.clues, func(c clue) bool { return c.proven && c.logged != nil && c.logged.restart.Known() })
	if at < 0 || l.outcome == healed || len(l.holders) > 0 || !l.witnessesGone() || s.synchronous() || s.storesBuckets() {
		return false
	}
	restart := l.clues[at].logged.restart
	joins := slices.DeleteFunc(slices.Clone(s.LogOf(l.author).Joins), func(j replication.Join) bool { return j.At.Time < restart.Time })
	joinOf := func(node *timeline.Node) int {
		return slices.IndexFunc(joins, func(j replication.Join) bool { return node != nil && j.Instance == node.ID })
	}
	if s.master() != l.author && joinOf(s.master()) < 0 {
		return false
	}
	last := -1
	for _, c := range l.clues {
		rebuilt := max(joinOf(c.witness), joinOf(c.witness.Successor))
		if rebuilt < 0 && l.mayBeRebuilt(c) && replication.HiddenAfter(restart) == "" {
			rebuilt = len(joins) - 1
		}
		if last = max(last, rebuilt); rebuilt < 0 {
			return false
		}
	}
	since := wal.Span{Origin: l.Origin, From: l.From, To: joins[last].Own}
	return joins[last].Subscribed && s.onlyRegisters(since, last+1, l.Rows()) && !s.salvaged(l.Span)
}

// onlyRegisters reports whether some rows write no user data, but only register replicas that have joined.
func (s *replicaSet) onlyRegisters(rows wal.Span, joins int, lost timeline.LSN) bool {
	for _, h := range s.Current() {
		if h.Holds(rows) {
			var keys keySet
			s.collectKeys(&keys, h, rows)
			return len(keys.keys) == 0 && !keys.defines && !keys.guessed
		}
	}
	const perJoin = 2 // the old entry of _cluster goes, and a new one comes
	return rows.Rows() <= timeline.LSN(perJoin*joins) && rows.Rows() < lost
}

// salvaged reports whether the salvage script has replayed some of the rows on the master.
func (s *replicaSet) salvaged(rows wal.Span) bool {
	h := s.HistoryOf(s.master())
	if h == nil {
		return false
	}
	for _, tuple := range s.finalTuples(h, wal.SchemaSpace).Tuples(wal.SchemaSpace) {
		if marked, ok := salvageMark(tuple); ok && marked.Origin == rows.Origin && marked.Within(rows).Rows() > 0 {
			return true
		}
	}
	return false
}
