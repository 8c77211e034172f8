package wal

import (
	"math"
	"sort"

	"github.com/replforensics/replforensics/timeline"
)

// waitsFlag marks the last row of a transaction that waits in the synchronous queue.
const waitsFlag = 2

// Waits reports whether a row ends a transaction that is marked as waiting.
// Releases before 2.6.3 mark none.
func Waits(row *timeline.Row) bool { return row.Flags&waitsFlag != 0 }

// queue is what became of each owner's transactions in the synchronous queue.
// The first pass has kept the rows that decide it, so a replay knows a
// transaction's fate when it meets it, and need not hold writes back.
type queue struct {
	used      bool
	decisions [Origins][]decision // in the order written
}

// decision settles the waiting transactions that end at or before upTo.
type decision struct {
	upTo      timeline.LSN
	confirmed timeline.LSN // those that end at or before it count
	explicit  bool         // a ROLLBACK, which names the first that does not
}

func queueOf(h *History) (q queue) {
	for _, file := range h.Files() {
		q.used = q.used || file.Waits || len(file.Queue) > 0
		for owner, lsn := range file.Start {
			if file.Snapshot { // a checkpoint waits until all that it holds is confirmed
				q.add(timeline.ReplicaID(owner), decision{upTo: lsn, confirmed: lsn})
			}
		}
		for _, row := range file.Queue {
			switch row.Type {
			case timeline.Confirm:
				q.add(row.Owner, decision{upTo: row.Target, confirmed: row.Target})
			case timeline.Rollback:
				q.add(row.Owner, decision{upTo: row.Before[row.Owner], confirmed: row.Target - 1, explicit: true})
			default:
				q.add(row.Owner, decision{upTo: row.Before[row.Owner], confirmed: row.Target})
			}
		}
	}
	return q
}

func (q *queue) add(owner timeline.ReplicaID, d decision) {
	if earlier := q.decisions[owner]; owner != 0 && d.upTo > 0 && (len(earlier) == 0 || earlier[len(earlier)-1].upTo < d.upTo) {
		q.decisions[owner] = append(earlier, d)
	}
}

// decide returns the decision on the transaction that ends with a row. Its upTo
// is unbounded if there is none.
func (q *queue) decide(last RowID) decision {
	decisions := q.decisions[last.Origin]
	at := sort.Search(len(decisions), func(i int) bool { return decisions[i].upTo >= last.LSN })
	if at == len(decisions) {
		return decision{upTo: math.MaxInt64}
	}
	return decisions[at]
}

// confirms reports whether all rows of a span are known to count.
func (q *queue) confirms(rows Span) bool {
	for rows.Rows() > 0 {
		d := q.decide(RowID{rows.Origin, rows.From})
		last := min(d.upTo, rows.To)
		if last > d.confirmed {
			return false
		}
		rows.From = last + 1
	}
	return true
}

// rollsBack reports whether a ROLLBACK decides on some row of a span.
func (q *queue) rollsBack(rows Span) bool {
	for rows.Rows() > 0 {
		d := q.decide(RowID{rows.Origin, rows.From})
		if d.explicit {
			return true
		}
		rows.From = min(d.upTo, rows.To) + 1
	}
	return false
}

// waiting says, of each origin, up to which LSN transactions stand behind one that does not count.
type waiting timeline.VClock

// fate returns Written, Undone or Pending for a transaction. All must pass through it in order.
func (w *waiting) fate(q *queue, last RowID, synchronous bool) Kind {
	d := q.decide(last)
	switch {
	case last.LSN <= d.confirmed, !d.explicit && !synchronous && w[last.Origin] < last.LSN:
		return Written
	case d.upTo == math.MaxInt64:
		w[last.Origin] = d.upTo
		return Pending
	}
	w[last.Origin] = d.upTo
	return Undone
}
