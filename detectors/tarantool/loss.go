package tarantool

import (
	"cmp"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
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
	span
	author, witness *timeline.Node
	holder          *history // the witness's files, if the clue comes from them
	proven          bool
	afterCopy       bool          // the author's files end before the witness wrote the rows
	clockMargin     time.Duration // by how much the order of two clocks decides it, if it does

	logged *loggedLoss // set if it comes from a log
	proof  rowID       // a later row of the witness that the author holds
}

// loss is one author losing the end of its WAL at one restart.
type loss struct {
	span
	set    *replicaSet
	author *timeline.Node
	clues  []clue

	outcome  outcome
	has      timeline.LSN // the author's last own LSN, as late as the input shows it
	holders  []holding
	replaced [2]citedRow // the first two different rows under one LSN: the witness's and the author's
	atRisk   keySet
	keys     keyFacts
}

// holding is the lost rows in one witness's xlogs.
type holding struct {
	*history
	rows span
}

// lossReview is what the input shows about one replica set.
type lossReview struct {
	set       *replicaSet
	losses    []*loss
	restarts  map[*timeline.Node][]*restart
	rewritten map[[2]*history]int64 // rows that a trigger of the second may have changed
	ahead     []clue                // witnesses ahead of an author, without proof of a loss
}

var lossReviews = detectors.Shared(func(pass *detectors.Pass) map[*replicaSet]*lossReview {
	reviews := map[*replicaSet]*lossReview{}
	for _, set := range replicaSets(pass) {
		reviews[set] = reviewLosses(set)
	}
	return reviews
})

func reviewLosses(set *replicaSet) *lossReview {
	r := &lossReview{set: set, restarts: map[*timeline.Node][]*restart{}, rewritten: map[[2]*history]int64{}}
	clues := slices.Concat(r.cluesInLogs(), r.forks())
	clues = append(clues, r.tailsBeyondAuthors(clues)...)
	clues = r.weigh(clues)
	slices.SortStableFunc(clues, func(a, b clue) int {
		return cmp.Or(cmp.Compare(a.origin, b.origin), cmp.Compare(a.author.ID, b.author.ID), cmp.Compare(a.from, b.from))
	})
	for _, c := range clues {
		if last := len(r.losses) - 1; last < 0 || !c.sameLoss(clue{span: r.losses[last].span, author: r.losses[last].author}) {
			r.losses = append(r.losses, &loss{span: c.span, set: set, author: c.author})
		}
		l := r.losses[len(r.losses)-1]
		l.to, l.clues = max(l.to, c.to), append(l.clues, c)
	}
	for _, l := range r.losses {
		l.settle()
	}
	return r
}

// weigh drops the unproven clues that are refuted, and keeps the others from widening a proven loss.
func (r *lossReview) weigh(clues []clue) (kept []clue) {
	for _, c := range clues {
		if !c.proven {
			var widest span
			for _, other := range clues {
				if other.proven && other.sameLoss(c) && c.within(other.span).rows() > widest.rows() {
					widest = c.within(other.span)
				}
			}
			if widest.rows() > 0 {
				c.span = widest
			} else if r.refutes(c) {
				continue
			}
		}
		kept = append(kept, c)
	}
	return kept
}

func (c clue) sameLoss(other clue) bool {
	return c.origin == other.origin && c.author.ID == other.author.ID && c.within(other.span).rows() > 0
}

// refutes reports whether the other kind of input speaks against an unproven clue.
func (r *lossReview) refutes(c clue) bool {
	if c.logged == nil {
		return slices.ContainsFunc(r.restarts[c.author], func(run *restart) bool { return run.kept == c.from-1 && run.cleared[c.witness.ID] })
	}
	author := r.set.historyOf(c.author)
	if author == nil {
		return false
	}
	// A restart opens a new xlog. With both nodes' rows at hand, a fork would have shown.
	file, witness := author.fileWith(rowID{c.origin, c.from}), r.set.historyOf(c.witness)
	return file != nil && (file.Start[c.origin] != c.from-1 || witness != nil && witness.held(c.origin).within(c.span) == c.span)
}

func (l *loss) proven() bool {
	return slices.ContainsFunc(l.clues, func(c clue) bool { return c.proven })
}

// copiedBefore reports whether the author's files may be the ones with the lost rows.
func (l *loss) copiedBefore() bool {
	return !slices.ContainsFunc(l.clues, func(c clue) bool { return !c.afterCopy })
}

// settle works out the outcome and the keys. Xlogs decide where they reach, logs elsewhere.
func (l *loss) settle() {
	own := l.set.historyOf(l.author)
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
		l.has, equalUpTo = max(l.has, own.end[l.origin]), l.compareRows(own)
	}
	switch {
	case l.replaced[0].Row != nil:
		l.outcome = diverged
	case equalUpTo >= l.to:
		l.outcome = healed
	case equalUpTo >= l.has:
		l.outcome = missing
	case logged == diverged, logged == healed:
		l.outcome = logged
	case l.has < l.from && (own != nil || logged == missing):
		l.outcome = missing
	}
	l.findKeys(own)
}

func (l *loss) findHolders() {
	for _, c := range l.clues {
		h := cmp.Or(c.holder, l.set.historyOf(c.witness))
		if h == nil {
			continue
		}
		at := slices.IndexFunc(l.holders, func(known holding) bool { return known.history == h })
		if at < 0 {
			at, l.holders = len(l.holders), append(l.holders, holding{h, span{l.origin, l.from, 0}})
		}
		l.holders[at].rows.to = max(l.holders[at].rows.to, c.to)
	}
	slices.SortStableFunc(l.holders, func(a, b holding) int { return cmp.Compare(b.rows.to, a.rows.to) })
}

// compareRows looks for a replaced row, and returns up to where, with no gap, all rows are equal.
func (l *loss) compareRows(own *history) (equalUpTo timeline.LSN) {
	equalUpTo = -1
	for _, holder := range l.holders {
		next := l.from
		for a, w := range l.set.pairsIn(own, holder.history, holder.rows) {
			if !sameRow(a.row, w.row) {
				l.replaced = [2]citedRow{w.cite(), a.cite()}
				return equalUpTo
			}
			if a.row.LSN == next {
				equalUpTo, next = max(equalUpTo, next), next+1
			}
		}
	}
	return equalUpTo
}

func (l *loss) findKeys(own *history) {
	if l.outcome == healed {
		l.keys.DifferingKeys = []differingKey{}
		return
	}
	if len(l.holders) == 0 {
		return
	}
	c := comparison{set: l.set}
	for _, holder := range l.holders {
		l.set.collectKeys(&c.atRisk, holder.history, holder.rows)
	}
	if own == nil || own.end[l.origin] < min(l.has, l.to) {
		c.listAll(l.holders[0].history)
	} else {
		l.set.collectKeys(&c.atRisk, own, l.span)
		for _, holder := range l.holders {
			// Rows that are merely on their way to the other node do not count.
			limit := earliest(own.end, holder.end)
			limit[l.origin] = max(limit[l.origin], l.to)
			c.compare(own, holder.history, limit)
		}
	}
	c.unsure = c.unsure || l.holders[0].end[l.origin] < l.to
	l.atRisk, l.keys = c.atRisk, c.facts()
}

// reused and absent split the lost rows of a divergence.
func (l *loss) reused() span { return span{l.origin, l.from, min(l.to, l.has)} }
func (l *loss) absent() span { return span{l.origin, max(l.from, l.has+1), l.to} }

func (l *loss) findingID() string {
	return detectors.NewID(lostWALTailID, l.author.ID, l.origin, l.from)
}
