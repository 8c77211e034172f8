package bucket

import (
	"iter"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

// steadyLag is how far an overloaded replica may lag so evenly that it passes for its clock's offset.
const steadyLag = 30 * time.Second

// within bounds what is left of the skew in a replicaset after the nodes' own corrections.
func (s *Skews) within(ahead, of *timeline.Node, t timeline.Time) Skew {
	if ahead == of {
		return Skew{}
	}
	best := Skew{Margin: UnmeasuredMargin}
	if ahead.Clock.OffsetBasis != "" && of.Clock.OffsetBasis != "" {
		best = Skew{Margin: ahead.Margin(of), Basis: ahead.Clock.OffsetBasis}
		if moved := (ahead.Clock.Offset - of.Clock.Offset).Abs(); moved < steadyLag {
			best.Margin += moved
		}
	}
	if m, ok := s.delays[[2]*timeline.Node{ahead, of}]; ok && (best.Basis == "" && m.Margin > best.Margin || m.Margin+m.driftBy(t) < best.Margin) {
		m.Margin += m.driftBy(t)
		return m.Skew
	}
	return best
}

func (s *Skews) measureDelays() {
	s.delays = map[[2]*timeline.Node]measurement{}
	for _, set := range s.sets {
		for _, ahead := range set.Ledgers {
			for _, of := range set.Ledgers {
				// A delay may be lag as well as skew, so only a negative one moves a clock.
				if delay, at := ahead.leastDelay(of); at.Known() && ahead != of {
					s.delays[[2]*timeline.Node{ahead.Node, of.Node}] = measurement{at: at, Skew: Skew{min(delay, 0), max(delay, 0), "replicated rows"}}
				}
			}
		}
	}
}

// leastDelay returns the shortest time, by the two clocks, that a row of author
// took to reach the instance, and when that row was written. No row arrives
// before it is written, so the instance's clock is at most that far ahead.
func (l *Ledger) leastDelay(author *Ledger) (delay time.Duration, at timeline.Time) {
	written := map[timeline.LSN]timeline.Time{}
	for lsn, t := range author.timesOf(author.ID) {
		written[lsn] = t
	}
	for lsn, applied := range l.timesOf(author.ID) {
		if d := applied.Sub(written[lsn]); written[lsn].Known() && applied.Known() && (!at.Known() || d < delay || d == delay && written[lsn] > at) {
			delay, at = d, written[lsn]
		}
	}
	return delay, at
}

// timesOf yields when the instance logged some rows of an origin: the sampled ones, and those of _bucket.
func (l *Ledger) timesOf(origin timeline.ReplicaID) iter.Seq2[timeline.LSN, timeline.Time] {
	return func(yield func(timeline.LSN, timeline.Time) bool) {
		for _, file := range l.Xlogs {
			for _, sample := range file.Samples {
				if sample.Origin == origin && !yield(sample.LSN, sample.Time.Add(-l.Node.Clock.Offset)) {
					return
				}
			}
		}
		for _, id := range l.Buckets() {
			for _, change := range l.changes[id] {
				if change.Replayed() && change.Row.Origin == origin && !yield(change.Row.LSN, change.At.Time) {
					return
				}
			}
		}
	}
}
