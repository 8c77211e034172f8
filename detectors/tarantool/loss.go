package tarantool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/interval"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// outcome is what became of lost rows. The zero value is "not shown".
type outcome string

const (
	healed   outcome = "healed"
	missing  outcome = "missing"
	diverged outcome = "diverged"
)

// clue is one sign that an author lost rows of its own that a witness had.
type clue struct {
	wal.Span
	author, witness *timeline.Node
	holder          *wal.History // the witness's files, if the clue comes from them
	proven          bool
	afterCopy       bool          // the author's files end before the witness wrote the rows
	clockMargin     time.Duration // by how much the order of two clocks decides it, if it does

	logged *loggedLoss // set if it comes from a log
	proof  wal.RowID   // a later row of the witness that the author holds
}

// loss is one author losing the end of its WAL at one restart.
type loss struct {
	wal.Span
	set    *replicaSet
	author *timeline.Node
	clues  []clue

	outcome  outcome
	has      timeline.LSN // the author's last own LSN, as late as the input shows it
	holders  []holding
	replaced [2]wal.CitedRow // the first two different rows under one LSN: the witness's and the author's
	lostKeys keySet          // that the lost rows write
	atRisk   keySet          // those, and the keys of the rows that took their LSNs
	keys     keyFacts
}

// holding is the lost rows in one witness's xlogs.
type holding struct {
	*wal.History
	rows wal.Span
}

// lossReview is what the input shows about one replica set.
type lossReview struct {
	set       *replicaSet
	losses    []*loss
	restarts  map[*timeline.Node]*restarts
	rewritten map[[2]*wal.History]int64 // rows that a trigger of the second may have changed
	ahead     []clue                    // witnesses ahead of an author, without proof of a loss
}

func (s *replicaSet) reviewLosses() *lossReview {
	r := &lossReview{set: s, restarts: map[*timeline.Node]*restarts{}, rewritten: map[[2]*wal.History]int64{}}
	clues := slices.Concat(r.cluesInLogs(), r.forks())
	clues = append(clues, r.tailsBeyondAuthors(clues)...)
	clues = r.weigh(clues)
	slices.SortStableFunc(clues, func(a, b clue) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.author.ID, b.author.ID), cmp.Compare(a.From, b.From))
	})
	for _, c := range clues {
		if last := len(r.losses) - 1; last < 0 || !c.sameLoss(clue{Span: r.losses[last].Span, author: r.losses[last].author}) {
			r.losses = append(r.losses, &loss{Span: c.Span, set: s, author: c.author})
		}
		l := r.losses[len(r.losses)-1]
		l.To, l.clues = max(l.To, c.To), append(l.clues, c)
	}
	for _, l := range r.losses {
		l.settle()
	}
	r.followKeys()
	for _, l := range r.losses {
		l.compareKeys()
	}
	return r
}

// followKeys replays each history once for the keys of all losses, and not once for each loss.
func (r *lossReview) followKeys() {
	wanted := map[*wal.History][]spaceKey{}
	for _, l := range r.losses {
		for _, h := range l.compared() {
			if wanted[h] = slices.AppendSeq(wanted[h], maps.Keys(l.atRisk.keys)); len(wanted[h]) >= maxKeys {
				r.set.keyHistories(h, wanted[h])
				delete(wanted, h)
			}
		}
	}
	for h, keys := range wanted {
		r.set.keyHistories(h, keys)
	}
}

// weigh drops the unproven clues that are refuted, and keeps the others from widening a proven loss.
func (r *lossReview) weigh(clues []clue) (kept []clue) {
	var proven [origins]interval.List[timeline.LSN, *clue]
	for i, c := range clues {
		if c.proven {
			proven[c.Origin].Add(c.From, c.To, &clues[i])
		}
	}
	for _, c := range clues {
		if c.clockMargin > 0 && r.logRefutesClocks(c) {
			continue
		}
		if !c.proven {
			var widest wal.Span
			for other := range proven[c.Origin].Overlapping(c.From, c.To) {
				if other.sameLoss(c) && c.Within(other.Span).Rows() > widest.Rows() {
					widest = c.Within(other.Span)
				}
				if widest == c.Span {
					break
				}
			}
			if widest.Rows() > 0 {
				c.Span = widest
			} else if r.refutes(c) {
				continue
			}
		}
		kept = append(kept, c)
	}
	return kept
}

// logRefutesClocks reports whether the author's whole log shows no start at which it could have lost the rows.
func (r *lossReview) logRefutesClocks(c clue) bool {
	coverage, restarts := c.author.Coverage(), r.restartsOf(c.author)
	if !coverage.Starts || len(coverage.Holes) > 0 || !r.set.LogOf(c.author).Incarnations[0].Born.Known() || restarts.starts > restarts.count {
		return false
	}
	return restarts.cleared[clearance{c.From - 1, c.witness.ID}] == restarts.keeping[c.From-1]
}

func (c clue) sameLoss(other clue) bool {
	return c.Origin == other.Origin && c.author.ID == other.author.ID && c.Within(other.Span).Rows() > 0
}

// refutes reports whether the other kind of input speaks against an unproven clue.
func (r *lossReview) refutes(c clue) bool {
	if c.logged == nil {
		return r.restartsOf(c.author).clears(c.From-1, c.witness.ID)
	}
	author := r.set.HistoryOf(c.author)
	if author == nil {
		return false
	}
	// A restart opens a new xlog. With both nodes' rows at hand, a fork would have shown.
	file, witness := author.FileWith(wal.RowID{Origin: c.Origin, LSN: c.From}), r.set.HistoryOf(c.witness)
	return file != nil && (file.Start[c.Origin] != c.From-1 || witness != nil && witness.Held(c.Origin).Within(c.Span) == c.Span)
}

func (l *loss) proven() bool {
	return slices.ContainsFunc(l.clues, func(c clue) bool { return c.proven })
}

// mayHarm reports whether a loss is proved and has not healed. Of one whose outcome is unknown, clocks are no proof.
func (l *loss) mayHarm() bool {
	return l.outcome != healed && slices.ContainsFunc(l.clues, func(c clue) bool { return c.proven && (l.outcome != "" || c.clockMargin == 0) })
}

// copiedBefore reports whether the author's files may be the ones with the lost rows.
func (l *loss) copiedBefore() bool {
	return !slices.ContainsFunc(l.clues, func(c clue) bool { return !c.afterCopy })
}

// settle works out the outcome and the keys at risk. Xlogs decide where they reach, logs elsewhere.
func (l *loss) settle() {
	own := l.set.HistoryOf(l.author)
	var logged outcome
	for _, c := range l.clues {
		if c.logged != nil {
			l.has = max(l.has, c.logged.has)
			if logged != diverged {
				logged = cmp.Or(c.logged.outcome(), logged)
			}
		}
	}
	l.findHolders()
	var equalUpTo timeline.LSN
	if own != nil {
		l.has, equalUpTo = max(l.has, own.End[l.Origin]), l.compareRows(own)
	}
	switch {
	case l.replaced[0].Row != nil:
		l.outcome = diverged
	case equalUpTo >= l.To:
		l.outcome = healed
	case equalUpTo >= l.has:
		l.outcome = missing
	case logged == diverged, logged == healed:
		l.outcome = logged
	case l.has < l.From && (own != nil || logged == missing):
		l.outcome = missing
	case logged == missing && l.neverFetched():
		l.outcome = diverged
	}
	l.findKeys(own)
}

// neverFetched reports whether the author's log shows that no applier has asked for its own rows since.
func (l *loss) neverFetched() bool {
	return l.proven() && !slices.ContainsFunc(l.clues, func(c clue) bool {
		return c.logged != nil && (c.logged.mayFetch || c.logged.byWitness || replication.HiddenAfter(c.logged.seen) != "")
	}) && l.set.UpstreamsKnown(l.author)
}

func (l *loss) findHolders() {
	for _, c := range l.clues {
		h := cmp.Or(c.holder, l.set.HistoryOf(c.witness))
		if h == nil {
			continue
		}
		at := slices.IndexFunc(l.holders, func(known holding) bool { return known.History == h })
		if at < 0 {
			at, l.holders = len(l.holders), append(l.holders, holding{h, wal.Span{Origin: l.Origin, From: l.From, To: 0}})
		}
		l.holders[at].rows.To = max(l.holders[at].rows.To, c.To)
	}
	slices.SortStableFunc(l.holders, func(a, b holding) int { return cmp.Compare(b.rows.To, a.rows.To) })
}

// compareRows looks for a replaced row, and returns up to where, with no gap, all rows are equal.
func (l *loss) compareRows(own *wal.History) (equalUpTo timeline.LSN) {
	equalUpTo = -1
	for _, holder := range l.holders {
		next := l.From
		for a, w := range wal.Pairs(l.set.input, own, holder.History, holder.rows) {
			if !sameRow(a.Row, w.Row) {
				l.replaced = [2]wal.CitedRow{w.Cite(), a.Cite()}
				return equalUpTo
			}
			if a.Row.LSN == next {
				equalUpTo, next = max(equalUpTo, next), next+1
			}
		}
	}
	return equalUpTo
}

func (l *loss) findKeys(own *wal.History) {
	if l.outcome == healed {
		return
	}
	for _, holder := range l.holders {
		l.set.collectKeys(&l.lostKeys, holder.History, holder.rows)
	}
	if l.atRisk.addAll(&l.lostKeys); len(l.compared()) > 0 {
		l.set.collectKeys(&l.atRisk, own, l.Span)
	}
}

// compared returns the author's history and those of the holders, if their tuples can show what the loss cost.
func (l *loss) compared() (histories []*wal.History) {
	own := l.set.HistoryOf(l.author)
	if l.outcome == healed || len(l.holders) == 0 || own == nil || own.End[l.Origin] < min(l.has, l.To) {
		return nil
	}
	histories = append(histories, own)
	for _, holder := range l.holders {
		histories = append(histories, holder.History)
	}
	return histories
}

// compareKeys narrows the keys at risk down to those that differ.
func (l *loss) compareKeys() {
	if l.outcome == healed {
		l.keys.DifferingKeys = []differingKey{}
		return
	}
	if len(l.holders) == 0 {
		return
	}
	c := comparison{set: l.set, atRisk: l.atRisk, unsure: l.holders[0].End[l.Origin] < l.To}
	if histories := l.compared(); histories == nil {
		c.listAll(l.holders[0].History)
	} else {
		for _, holder := range histories[1:] {
			// Rows that are merely on their way to the other node do not count.
			limit := histories[0].End.Min(holder.End)
			limit[l.Origin] = max(limit[l.Origin], l.To)
			c.compare(histories[0], holder, limit)
		}
	}
	l.keys = c.facts()
}

// mayHaveRecurred reports whether the author started again while it was reusing the LSNs.
// Its peers skip those, so no file would hold the rows that it lost at that start.
func (l *loss) mayHaveRecurred() bool {
	if l.outcome != diverged {
		return false
	}
	if _, restarted := l.set.review().restartsOf(l.author).kept.First(l.From, l.To-1); restarted {
		return true
	}
	own := l.set.HistoryOf(l.author)
	return own != nil && slices.ContainsFunc(own.XlogsWith(l.Span), func(file *timeline.WALFile) bool {
		return !file.Closed && file.End[l.Origin] < l.To && file != own.Xlogs[len(own.Xlogs)-1]
	})
}

// reused and absent split the lost rows of a divergence.
func (l *loss) reused() wal.Span {
	return wal.Span{Origin: l.Origin, From: l.From, To: min(l.To, l.has)}
}
func (l *loss) absent() wal.Span {
	return wal.Span{Origin: l.Origin, From: max(l.From, l.has+1), To: l.To}
}

func (l *loss) findingID() string {
	return detectors.NewID(lostWALTailID, l.author.ID, l.Origin, l.From)
}
