package bucket

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

const (
	exchangePeriod = 10 * time.Minute
	// rangeSlack is how far the ranges of one offset may miss each other.
	rangeSlack = 2 * LeastMargin
)

// offsetRange is how far a receiver's clock runs ahead of a sender's, if a
// "receiving" belongs to the transfer that it is held against.
type offsetRange struct{ least, most time.Duration }

// exchange is the transfers from one instance to another within an exchangePeriod.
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
				key := slot{sender, receiver, sent.At.Time / timeline.Time(exchangePeriod)}
				if bySlot[key] == nil {
					bySlot[key] = &exchange{sender: sender, receiver: receiver, at: sent.At.Time}
					exchanges = append(exchanges, bySlot[key])
				}
				bySlot[key].sent++
				bySlot[key].ranges = append(bySlot[key].ranges, ranges...)
			}
		}
	}
	for _, between := range s.byReplicasets(exchanges) {
		s.measureExchanges(between)
	}
}

// byReplicasets groups the exchanges of one period between two replicasets, in both directions.
func (s *Skews) byReplicasets(exchanges []*exchange) (groups [][]*exchange) {
	type slot struct {
		sets   [2]*Replicaset
		period timeline.Time
	}
	numbers := map[slot]int{}
	for _, e := range exchanges {
		from, to, period := s.setOf[e.sender.Node], s.setOf[e.receiver.Node], e.at/timeline.Time(exchangePeriod)
		number, known := numbers[slot{[2]*Replicaset{from, to}, period}]
		if !known {
			number, groups = len(groups), append(groups, nil)
			numbers[slot{[2]*Replicaset{from, to}, period}], numbers[slot{[2]*Replicaset{to, from}, period}] = number, number
		}
		groups[number] = append(groups[number], e)
	}
	return groups
}

// measureExchanges lets all transfers between two replicasets vote. Two instances alone may have
// exchanged too few: after a failover, the true counterpart of a "sending" is in another's files.
func (s *Skews) measureExchanges(exchanges []*exchange) {
	sender, receiver := exchanges[0].sender.Node, exchanges[0].receiver.Node
	var all []offsetRange
	sent := 0
	for _, e := range exchanges {
		if ranges, known := s.restate(e, sender, receiver); known {
			all, sent = append(all, ranges...), sent+e.sent
		}
	}
	agreed, votes := mostAgreed(all)
	for _, e := range exchanges {
		ranges, known := s.restate(e, sender, receiver)
		if known {
			var kept []offsetRange
			for i, r := range ranges {
				if r.least <= agreed.most+rangeSlack && agreed.least <= r.most+rangeSlack {
					kept = append(kept, e.ranges[i])
				}
			}
			e.ranges = kept
		}
		if len(e.ranges) > 0 {
			s.add(e.receiver.Node, e.sender.Node, measurement{e.skew(known && convincing(votes, sent)), e.at})
		}
	}
}

// restate turns the ranges of an exchange into those of two other members of its replicasets, if their clocks can be compared.
func (s *Skews) restate(e *exchange, sender, receiver *timeline.Node) (ranges []offsetRange, known bool) {
	reversed := s.setOf[e.sender.Node] != s.setOf[sender]
	if reversed {
		sender, receiver = receiver, sender
	}
	var legs offsetRange
	for _, leg := range [][2]*timeline.Node{{receiver, e.receiver.Node}, {e.sender.Node, sender}} {
		ahead, behind := s.within(leg[0], leg[1], e.at), s.within(leg[1], leg[0], e.at)
		if leg[0] != leg[1] && ahead.Basis == "" && behind.Basis == "" {
			return nil, false
		}
		legs.least, legs.most = legs.least-behind.Offset-behind.Margin, legs.most+ahead.Offset+ahead.Margin
	}
	for _, r := range e.ranges {
		if r = (offsetRange{r.least + legs.least, r.most + legs.most}); reversed {
			r = offsetRange{-r.most, -r.least}
		}
		ranges = append(ranges, r)
	}
	return ranges, true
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

// mostAgreed returns the offsets that most ranges have in common and, of several such, those nearest to zero.
func mostAgreed(ranges []offsetRange) (best offsetRange, votes int) {
	slices.SortFunc(ranges, func(a, b offsetRange) int { return cmp.Compare(a.least, b.least) })
	var ends []time.Duration
	for _, r := range ranges {
		ends = append(ends, r.most+rangeSlack)
	}
	slices.Sort(ends)
	closed := 0
	for i, r := range ranges {
		for closed < i && ends[closed] < r.least {
			closed++
		}
		common := offsetRange{r.least, ends[closed] - rangeSlack}
		if open := i + 1 - closed; open > votes || open == votes && common.distance() < best.distance() {
			best, votes = common, open
		}
	}
	return best, votes
}

// convincing reports whether too many of the transfers agree on an offset for that to be chance.
func convincing(votes, sent int) bool { return votes >= 3 && 3*votes >= 2*sent }

// skew is what the exchange measures. With borneOut, other exchanges have made its offset convincing.
func (e *exchange) skew(borneOut bool) Skew {
	best, votes := mostAgreed(e.ranges)
	s := Skew{Offset: (best.least + best.most) / 2, Margin: (best.most - best.least).Abs() / 2, Basis: ByTransfers}
	// Or the true counterparts are in files that the input lacks, and the clocks agree.
	if best.distance() > LeastMargin && (!borneOut && !convincing(votes, e.sent) || best.distance() > plausibleSkew) {
		s.Margin += s.Offset.Abs()
	}
	return s
}
