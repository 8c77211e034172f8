package wal

import (
	"cmp"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

// Lead is when two nodes wrote one row, each by its own clock.
type Lead struct {
	Row RowID
	At  timeline.Time // on the first node
	By  time.Duration // how much later the second did
}

// Jitter is how far apart two leads are that stand for one offset of the clocks.
const Jitter = 20 * time.Millisecond

// Unbounded stands for a bound that no row gives.
const Unbounded = 1000 * time.Hour

// Offset is what the rows of two nodes say of how far the second one's clock runs ahead.
type Offset struct {
	// Known says that a lead held for a while, or is next to none. A replica that
	// catches up gains with every row, and so does an author that fetches its rows back.
	Known bool
	// By is the nearest to zero of such leads, and Lowest the lowest. They differ if a clock was set.
	By, Lowest time.Duration
	// MayBeLag says that By is as well explained by a replica that lags evenly. Only a
	// row that seems to arrive before its author wrote it proves that two clocks differ.
	MayBeLag bool
	// Least and Most bound the offset whatever the lag, as no row arrives before it is written.
	// Each is Unbounded without rows in its direction. They cross if a clock was set, or rows were fetched back.
	Least, Most time.Duration
	// LeastAt and MostAt are when the first node wrote the rows that give them. Clocks drift from then on.
	LeastAt, MostAt timeline.Time
}

// OffsetOf compares the sampled rows that two nodes hold alike.
func OffsetOf(first, second *History) Offset {
	rows := Leads(first, second)
	offset := offsetOf(rows, first.Node.ReplicaID, second.Node.ReplicaID)
	offset.Least, offset.Most = -Unbounded, Unbounded
	for _, row := range rows {
		switch {
		case row.Row.Origin == first.Node.ReplicaID && row.By <= offset.Most:
			offset.Most, offset.MostAt = row.By, row.At
		case row.Row.Origin == second.Node.ReplicaID && row.By >= offset.Least:
			offset.Least, offset.LeastAt = row.By, row.At
		}
	}
	return offset
}

func offsetOf(rows []Lead, first, second timeline.ReplicaID) (offset Offset) {
	const while = 200 * time.Millisecond
	slices.SortFunc(rows, func(a, b Lead) int { return cmp.Or(cmp.Compare(a.By, b.By), cmp.Compare(a.At, b.At)) })
	agree := slices.ContainsFunc(rows, func(row Lead) bool { return row.By.Abs() <= Jitter })
	for len(rows) > 0 {
		by, from, to, early, alike := rows[0].By, rows[0].At, rows[0].At, false, 0
		for ; alike < len(rows) && rows[alike].By-by <= Jitter; alike++ {
			row := rows[alike]
			from, to = min(from, row.At), max(to, row.At)
			early = early || by < 0 && row.Row.Origin == first || by > 0 && row.Row.Origin == second
		}
		switch rows = rows[alike:]; {
		case to.Sub(from) < while:
		case !offset.Known:
			offset = Offset{Known: true, By: by, Lowest: by, MayBeLag: !early}
		case by.Abs() < offset.By.Abs():
			offset.By, offset.MayBeLag = by, !early
		}
	}
	if agree {
		return Offset{Known: true, Lowest: min(offset.Lowest, 0)}
	}
	return offset
}
