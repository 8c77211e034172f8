package tarantool

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/interval"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// queueRow is a PROMOTE or a CONFIRM. The Term of a CONFIRM is the one in force.
type queueRow struct {
	wal.Synchro
	id       wal.RowID
	at       timeline.Place
	position timeline.VClock // of the WAL, before the row
}

// leader is one side of a split.
type leader struct {
	node     *timeline.Node
	term     uint64
	unshared wal.Span // its rows that the other lacks, or holds as NOPs
}

// split is two owners of the synchronous queue whose histories part.
type split struct {
	set        *replicaSet
	old, next  leader
	rolesKnown bool // otherwise old is a node that logged an error, and next its upstream
	proven     bool

	promotion queueRow // of next
	rival     queueRow // old's CONFIRM beyond that, or its PROMOTE of the same term
	rejection timeline.Place
	errors    []timeline.Place // the first of each node
	reason    string

	atRisk keySet
	keys   keyFacts
}

func (s *replicaSet) findSplits() []*split {
	splits := s.addLoggedSplits(s.splitsInXlogs())
	for _, sp := range splits {
		sp.findUnshared()
	}
	return splits
}

// queueRows returns the promotions by their terms, and the confirmations from the highest LSN down.
func (s *replicaSet) queueRows() (promotions, confirms []queueRow) {
	for _, h := range s.Current() {
		var term uint64
		for _, file := range h.Xlogs {
			for _, row := range file.Queue {
				term = max(term, row.Term)
				noted := queueRow{wal.Synchro{Owner: row.Owner, LSN: row.Target, Term: row.Term}, wal.RowID{Origin: row.Origin, LSN: row.LSN}, file.PlaceAt(row.RowMark, h.Node), row.Before}
				switch row.Type {
				case timeline.Promote:
					promotions = append(promotions, noted)
				case timeline.Confirm:
					noted.Term = term
					confirms = append(confirms, noted)
				}
			}
		}
	}
	// Of the copies of a row, the author's is the one to cite.
	byAuthor := func(row queueRow) bool { return row.at.Node.ReplicaID == row.id.Origin }
	authorsFirst := func(a, b queueRow) int { return compareBools(byAuthor(b), byAuthor(a)) }
	slices.SortStableFunc(promotions, func(a, b queueRow) int { return cmp.Or(cmp.Compare(a.Term, b.Term), authorsFirst(a, b)) })
	slices.SortStableFunc(confirms, func(a, b queueRow) int { return cmp.Or(cmp.Compare(b.LSN, a.LSN), authorsFirst(a, b)) })
	return promotions, confirms
}

func (s *replicaSet) splitsInXlogs() (splits []*split) {
	promotions, confirms := s.queueRows()
	add := func(promotion, rival queueRow, old timeline.ReplicaID, proven bool) {
		sp := &split{
			set: s, promotion: promotion, rival: rival, rolesKnown: true, proven: proven,
			old:  leader{node: s.holderOf(old), term: rival.Term},
			next: leader{node: s.holderOf(promotion.id.Origin), term: promotion.Term},
		}
		if between(splits, old, promotion.id.Origin) == nil {
			splits = append(splits, sp)
		}
	}
	var confirmsOf [origins]interval.List[uint64, int] // by owner and term
	for i, confirm := range confirms {
		confirmsOf[confirm.Owner].Add(confirm.Term, confirm.Term, i)
	}
	var sameTerm []queueRow
	for _, promotion := range promotions {
		if promotion.Term == 0 {
			continue
		}
		// The highest LSNs come first, so the search ends at the first that the promotion covers.
		endsSearch := func(at int) bool { return confirms[at].LSN <= promotion.LSN || promotion.disowns(confirms[at]) }
		if promotion.Owner != promotion.id.Origin {
			if at, found := confirmsOf[promotion.Owner].Find(0, promotion.Term-1, endsSearch); found && promotion.disowns(confirms[at]) {
				add(promotion, confirms[at], promotion.Owner, promotion.LSN > 0)
			}
		}
		if len(sameTerm) > 0 && sameTerm[0].Term != promotion.Term {
			sameTerm = nil
		}
		for _, earlier := range sameTerm {
			if earlier.id.Origin != promotion.id.Origin {
				add(promotion, earlier, earlier.id.Origin, true)
			}
		}
		sameTerm = append(sameTerm, promotion)
	}
	return splits
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// disowns reports whether a promotion leaves out rows that the old owner
// confirmed without knowing of it.
func (promotion queueRow) disowns(confirm queueRow) bool {
	return confirm.Owner == promotion.Owner && promotion.Owner != promotion.id.Origin && confirm.LSN > promotion.LSN &&
		confirm.Term < promotion.Term && confirm.position[promotion.id.Origin] < promotion.id.LSN
}

// between returns the split of two replica ids, whichever led first, or nil.
func between(splits []*split, a, b timeline.ReplicaID) *split {
	for _, sp := range splits {
		if x, y := sp.old.node.ReplicaID, sp.next.node.ReplicaID; x == a && y == b || x == b && y == a {
			return sp
		}
	}
	return nil
}

// addLoggedSplits adds the rejected promotions, and then gives each error to
// the split that it is about. Followers of either leader log it too.
func (s *replicaSet) addLoggedSplits(splits []*split) []*split {
	for _, node := range s.Nodes {
		for e := range s.Events(node, timeline.KindsOf(event.QueueRequestRejected{})) {
			line := e.Payload.(event.QueueRequestRejected)
			if line.ConfirmedLSN == 0 || line.Type != "PROMOTE" || line.Owner == line.Origin {
				continue
			}
			sp := between(splits, line.Owner, line.Origin)
			if sp == nil {
				sp = &split{set: s, rolesKnown: true, next: leader{node: s.holderOf(line.Origin), term: line.Term}}
				sp.old = leader{node: s.holderOf(line.Owner), unshared: wal.Span{Origin: line.Owner, From: line.RequestLSN + 1, To: line.ConfirmedLSN}}
				sp.promotion.LSN, splits = line.RequestLSN, append(splits, sp)
			}
			if sp.proven = sp.proven || line.RequestLSN > 0; !sp.rejection.Known() {
				sp.rejection = e.Place
			}
		}
	}
	for _, node := range s.Nodes {
		if node.Count(event.SplitBrain{}.Kind()) > 0 {
			splits = s.addSplitErrors(splits, node)
		}
	}
	return splits
}

func (s *replicaSet) addSplitErrors(splits []*split, node *timeline.Node) []*split {
	peers := replication.NewPeers()
	for e := range s.Events(node, timeline.KindsOf(event.SplitBrain{}, event.Connected{})) {
		peers.Observe(e.Payload)
		line, ok := e.Payload.(event.SplitBrain)
		if !ok {
			continue
		}
		upstream := s.UpstreamOf(peers, line.Link)
		if len(splits) == 0 {
			splits = append(splits, &split{set: s, old: leader{node: node}, next: leader{node: upstream}})
		}
		sp := cmp.Or(between(splits, node.ReplicaID, upstream.ReplicaID), splits[len(splits)-1])
		if !slices.ContainsFunc(sp.errors, func(at timeline.Place) bool { return at.Node == node }) {
			sp.errors, sp.reason = append(sp.errors, e.Place), cmp.Or(sp.reason, line.Reason)
		}
	}
	return splits
}

// findUnshared works out the rows that each leader has to itself, and their keys.
func (sp *split) findUnshared() {
	old, next := sp.set.HistoryOf(sp.old.node), sp.set.HistoryOf(sp.next.node)
	if old == nil || next == nil || !sp.proven {
		return
	}
	sp.old.unshared = sp.set.unshared(old, next, sp.promotion.LSN+1)
	sp.next.unshared = sp.set.unshared(next, old, max(1, sp.promotion.id.LSN))
	c := comparison{set: sp.set}
	sp.set.collectKeys(&c.atRisk, old, sp.old.unshared)
	sp.set.collectKeys(&c.atRisk, next, sp.next.unshared)
	c.compare(old, next, old.End.Max(next.End))
	sp.atRisk, sp.keys = c.atRisk, c.facts()
}

// unshared returns an author's rows, at or after an LSN, from the first that another node lacks or has skipped.
func (s *replicaSet) unshared(author, other *wal.History, from timeline.LSN) wal.Span {
	id := author.Node.ReplicaID
	rows := wal.Span{Origin: id, From: other.End[id] + 1, To: author.End[id]}
	var skipped wal.Span
	for a, o := range wal.Pairs(s.input, author, other, wal.Span{Origin: id, From: from, To: other.End[id]}) {
		if o.Row.Type == timeline.Nop && !sameRow(a.Row, o.Row) {
			skipped = wal.Span{Origin: id, From: cmp.Or(skipped.From, a.Row.LSN), To: a.Row.LSN}
		}
	}
	if rows.Rows() == 0 {
		return skipped
	}
	rows.From = cmp.Or(skipped.From, rows.From)
	return rows
}
