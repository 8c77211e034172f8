package bucket

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// offsetRange is how far a receiver's clock runs ahead of a sender's, if a
// "receiving" belongs to the transfer that it is held against.
type offsetRange struct{ least, most time.Duration }

// exchange is the transfers from one instance to another within ten minutes.
type exchange struct {
	sender, receiver *Ledger
	at               timeline.Time
	sent             int
	ranges           []offsetRange
}

// measureTransfers uses that the destination writes "receiving" between the
// source's "sending" and "sent". A bucket may take a route twice, so each
// "receiving" is held against each transfer, and the offset that most agree on wins.
func (s *Skews) measureTransfers() {
	type slot struct {
		sender, receiver *Ledger
		period           timeline.Time
	}
	var senders []*Ledger
	receivers := map[string][]*Ledger{}
	for _, set := range s.sets {
		senders = append(senders, set.Ledgers...)
		for _, name := range set.Names {
			receivers[name] = set.Ledgers
		}
	}
	var exchanges []*exchange
	bySlot := map[slot]*exchange{}
	for _, sender := range senders {
		for sending, sent := range sender.finishedSends() {
			for _, receiver := range receivers[sending.Peer] {
				ranges := receiver.offsetRanges(s.setOf[sender.Node], sending, sent)
				if len(ranges) == 0 {
					continue
				}
				key := slot{sender, receiver, sent.At.Time / timeline.Time(10*time.Minute)}
				if bySlot[key] == nil {
					bySlot[key] = &exchange{sender: sender, receiver: receiver, at: sent.At.Time}
					exchanges = append(exchanges, bySlot[key])
				}
				bySlot[key].sent++
				bySlot[key].ranges = append(bySlot[key].ranges, ranges...)
			}
		}
	}
	for _, e := range exchanges {
		s.add(e.receiver.Node, e.sender.Node, measurement{e.skew(), e.at})
	}
}

// finishedSends yields the instance's own "sending" and "sent" of each transfer.
func (l *Ledger) finishedSends() iter.Seq2[*Change, *Change] {
	return func(yield func(sending, sent *Change) bool) {
		for _, id := range l.Buckets() {
			changes := l.Changes(id)
			for i := 1; i < len(changes); i++ {
				sending, sent := changes[i-1], changes[i]
				// Recovery updates the tuple, and an operator who gives a copy up writes both at once.
				answered := !sent.Updated && sent.At.Time > sending.At.Time
				if sending.Own && sending.Status == vshard.Sending && sent.Own && sent.Status == vshard.Sent && answered && !yield(sending, sent) {
					return
				}
			}
		}
	}
}

func (l *Ledger) offsetRanges(from *Replicaset, sending, sent *Change) (ranges []offsetRange) {
	for _, change := range l.Changes(sending.ID) {
		if change.Own && change.Status == vshard.Receiving && slices.Contains(from.Names, change.Peer) && change.Generation == sending.Generation {
			r := offsetRange{change.At.Time.Sub(sent.At.Time), change.At.Time.Sub(sending.At.Time)}
			if r.distance() <= LeastMargin || !from.sendsAgainAt(sending, change.At.Time) {
				ranges = append(ranges, r)
			}
		}
	}
	return ranges
}

// sendsAgainAt reports whether a master began another transfer of the bucket at about a time.
func (r *Replicaset) sendsAgainAt(sending *Change, t timeline.Time) bool {
	return slices.ContainsFunc(r.Ledgers, func(l *Ledger) bool {
		return slices.ContainsFunc(l.Changes(sending.ID), func(other *Change) bool {
			return other.Own && other.Status == vshard.Sending && other.Row != sending.Row && t.Sub(other.At.Time).Abs() < LeastMargin
		})
	})
}

func (r offsetRange) distance() time.Duration { return max(r.least, -r.most, 0) }

func (e *exchange) skew() Skew {
	const (
		slack      = 2 * LeastMargin // by which the ranges of one offset may miss each other
		convincing = 3
	)
	slices.SortFunc(e.ranges, func(a, b offsetRange) int { return cmp.Compare(a.least, b.least) })
	var ends []time.Duration
	for _, r := range e.ranges {
		ends = append(ends, r.most+slack)
	}
	slices.Sort(ends)
	var best offsetRange
	votes, closed := 0, 0
	for i, r := range e.ranges {
		for closed < i && ends[closed] < r.least {
			closed++
		}
		common := offsetRange{r.least, ends[closed] - slack}
		if open := i + 1 - closed; open > votes || open == votes && common.distance() < best.distance() {
			best, votes = common, open
		}
	}
	s := Skew{Offset: (best.least + best.most) / 2, Margin: (best.most - best.least).Abs() / 2, Basis: ByTransfers}
	// Or the true counterparts are in files that the input lacks, and the clocks agree.
	if best.distance() > LeastMargin && (votes < convincing || 3*votes < 2*e.sent || best.distance() > plausibleSkew) {
		s.Margin += s.Offset.Abs()
	}
	return s
}
