package wal

import (
	"cmp"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

// Lead is when two nodes wrote one row, each by its own clock.
type Lead struct {
	At timeline.Time // on the first node
	By time.Duration // how much later the second did
}

// Jitter is how far apart two leads are that stand for one offset of the clocks.
const Jitter = 20 * time.Millisecond

// SteadyLead looks for a lead that held for a while, and so is an offset of the
// clocks. Lag does not hold: a replica that catches up gains on the master with
// every row. Of several steady leads it returns the one nearest to zero.
func SteadyLead(rows []Lead) (lead time.Duration, ok bool) {
	const while = 200 * time.Millisecond
	slices.SortFunc(rows, func(a, b Lead) int { return cmp.Or(cmp.Compare(a.By, b.By), cmp.Compare(a.At, b.At)) })
	for len(rows) > 0 {
		first, last, alike := rows[0].At, rows[0].At, 0
		for ; alike < len(rows) && rows[alike].By-rows[0].By <= Jitter; alike++ {
			first, last = min(first, rows[alike].At), max(last, rows[alike].At)
		}
		if last.Sub(first) >= while && (!ok || rows[0].By.Abs() < lead.Abs()) {
			lead, ok = rows[0].By, true
		}
		rows = rows[alike:]
	}
	return lead, ok
}
