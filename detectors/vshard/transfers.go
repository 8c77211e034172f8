package vshard

import (
	"cmp"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// record is a change of _bucket as one replicaset's files show it: the
// author's copy if that is in the input, or else the earliest replica's.
type record struct {
	*bucket.Change
	in     *instance
	before *bucket.Change // the change before it on the same instance; nil if there is none
}

// author names the instance that wrote the row.
func (r *record) author() string {
	if in := r.in.set.member(r.Row.Origin); in != nil {
		return in.Name
	}
	return "the master of " + r.in.set.String()
}

// transfer is a bucket passing from one replicaset to another. The input may lack either end.
type transfer struct {
	bucket             vshard.BucketID
	from, to           *replicaset // to is nil if the departure does not name it
	departure, arrival *record
	next               *transfer // that took the bucket on from to
}

// moment returns the best evidence of when the bucket left. A replica logs a
// row late, and recovery may write it long after the arrival.
func (t *transfer) moment() timeline.Place {
	if t.departure != nil && (t.departure.bySender() || t.arrival == nil || t.from.cluster.lead(t.arrival.At, t.departure.At).positive()) {
		return t.departure.At
	}
	return t.arrival.At
}

// bySender reports whether a departure is the own row of the instance that began the transfer.
func (r *record) bySender() bool {
	return r.Own && (r.before == nil || r.before.Own || !r.before.Replayed())
}

// path returns the transfers from t on, until the bucket rests or is sent back to where t began.
func (t *transfer) path() (path []*transfer, returned bool) {
	for step := t; step != nil && !slices.Contains(path, step); step = step.next {
		if step != t && step.to == t.from {
			return path, true
		}
		path = append(path, step)
	}
	return path, false
}

// recordsOf returns, by bucket, the matching changes on members of one replicaset, each row once and oldest first.
func recordsOf(members []*instance, matches func(*bucket.Change) bool) map[vshard.BucketID][]*record {
	found := map[vshard.BucketID][]*record{}
	for _, in := range members {
		for _, id := range in.ledger.Buckets() {
			changes := in.ledger.Changes(id)
			for i, change := range changes {
				if !matches(change) {
					continue
				}
				copied := &record{Change: change, in: in}
				if i > 0 {
					copied.before = changes[i-1]
				}
				known := first(found[id], func(other *record) bool { return other.Row == change.Row })
				switch {
				case known == nil:
					found[id] = append(found[id], copied)
				case change.Own || !known.Own && change.At.Time < known.At.Time:
					*known = *copied
				}
			}
		}
	}
	for _, records := range found {
		slices.SortStableFunc(records, func(a, b *record) int { return earlier(a.At, b.At) })
	}
	return found
}

// pairTransfers joins each departure with its arrival, and each arrival with the next departure.
func (c *cluster) pairTransfers() {
	type route struct {
		bucket   vshard.BucketID
		from, to *replicaset
	}
	departures, arrivals := map[route][]*record{}, map[route][]*record{}
	routes := map[route]bool{}
	for _, set := range c.sets {
		for id, records := range recordsOf(set.ledgers(), (*bucket.Change).Departs) {
			for _, departure := range records {
				key := route{id, set, c.named(departure.Peer)}
				departures[key], routes[key] = append(departures[key], departure), true
			}
		}
		for id, records := range recordsOf(set.ledgers(), (*bucket.Change).Arrives) {
			for _, arrival := range records {
				if key := (route{id, c.named(arrival.From.Peer), set}); key.from != nil && key.from != set {
					arrivals[key] = append(arrivals[key], arrival)
					routes[key] = true
				}
			}
		}
	}
	byBucket := map[vshard.BucketID][]*transfer{}
	for key := range routes {
		for _, t := range c.pair(departures[key], arrivals[key]) {
			t.bucket, t.from, t.to = key.bucket, key.from, key.to
			key.from.exits, byBucket[key.bucket] = append(key.from.exits, t), append(byBucket[key.bucket], t)
		}
	}
	for _, set := range c.sets {
		slices.SortFunc(set.exits, compareTransfers)
	}
	for _, transfers := range byBucket {
		slices.SortFunc(transfers, compareTransfers)
		for _, t := range transfers {
			t.next = first(transfers, t.leadsTo)
		}
	}
}

func compareTransfers(a, b *transfer) int {
	return cmp.Or(cmp.Compare(a.bucket, b.bucket), cmp.Compare(a.from.cluster.commonTime(a.moment()), b.from.cluster.commonTime(b.moment())), cmp.Compare(a.from.key(), b.from.key()))
}

// leadsTo reports whether next left the destination of t after t reached it.
func (t *transfer) leadsTo(next *transfer) bool {
	switch {
	case next.from != t.to:
		return false
	case t.arrival != nil && next.departure != nil:
		return next.departure.Seen.Covers(t.arrival.Row)
	default:
		return t.from.cluster.lead(next.moment(), t.moment()).positive()
	}
}

// pair matches the ends of the transfers of one bucket along one route: by
// generation where there is one, and otherwise by time. Where no
// transfer compares the clocks, ends of equal number are taken in order.
func (c *cluster) pair(departures, arrivals []*record) (transfers []*transfer) {
	inOrder := len(departures) == len(arrivals) && len(arrivals) > 0 && c.lead(arrivals[0].At, departures[0].At).basis != bucket.ByTransfers
	paired := map[*record]bool{}
	for i, departure := range departures {
		t := &transfer{departure: departure}
		var nearest *record
		if !inOrder && len(arrivals) > 0 {
			nearest = c.nearest(arrivals, departure)
		}
		for j, arrival := range arrivals {
			switch {
			case paired[arrival] || arrival.Generation != departure.Generation:
			case departure.Generation > 0, inOrder && i == j, arrival == nearest && c.nearest(departures, arrival) == departure:
				t.arrival = arrival
			}
		}
		paired[t.arrival], transfers = true, append(transfers, t)
	}
	for _, arrival := range arrivals {
		if !paired[arrival] {
			transfers = append(transfers, &transfer{arrival: arrival})
		}
	}
	return transfers
}

func (c *cluster) nearest(records []*record, to *record) *record {
	return slices.MinFunc(records, func(a, b *record) int {
		return cmp.Compare(c.lead(a.At, to.At).by.Abs(), c.lead(b.At, to.At).by.Abs())
	})
}

// neverArrived returns a row of the destination's master, and its lead over the
// departure, if that master's files cover the time and show no arrival.
func (t *transfer) neverArrived() (witness timeline.Place, margin lead) {
	if t.arrival != nil || t.to == nil {
		return witness, margin
	}
	for _, in := range t.to.ledgers() {
		l := in.ledger
		coversStart := l.FirstRow.At.Known() && t.to.cluster.lead(t.moment(), l.FirstRow.At).positive()
		after := t.to.cluster.lead(l.LastOwn.At, t.moment())
		state := l.Final(t.bucket).Status
		if l.Unbroken && coversStart && after.positive() && state.Discarded() && after.by > margin.by {
			witness, margin = l.LastOwn.At, after
		}
	}
	return witness, margin
}

// sentTwice returns the buckets that two masters of the replicaset each sent away
// unaware of the other, and that arrived both times. No clock is needed to see that.
func (r *replicaset) sentTwice() map[vshard.BucketID]bool {
	twice, last := map[vshard.BucketID]bool{}, map[vshard.BucketID]*record{}
	for _, t := range r.exits {
		if t.arrival == nil || !slices.ContainsFunc(r.sendings[t.bucket], func(s *record) bool { return s.Row.Origin != r.sendings[t.bucket][0].Row.Origin }) {
			continue
		}
		receiving := openingOf(t.arrival.in, t.bucket, t.arrival.Seen.Position())
		if receiving == nil {
			continue
		}
		if sending, before := r.cluster.senderOf(t.to, receiving), last[t.bucket]; sending != nil {
			if last[t.bucket] = sending; before != nil && !sending.Seen.Covers(before.Row) && !before.Seen.Covers(sending.Row) {
				twice[t.bucket] = true
			}
		}
	}
	return twice
}

// senderOf returns the "sending" that a "receiving" answers, or nil if the input lacks it.
func (c *cluster) senderOf(to *replicaset, receiving *bucket.Change) *record {
	const longestWait = 5 * time.Minute // vshard's timeout for a chunk
	from, at := c.named(receiving.Peer), receiving.At
	if from == nil {
		return nil
	}
	if author := to.member(receiving.Row.Origin); author != nil && author.ledger != nil {
		if own := first(author.ledger.Changes(receiving.ID), func(change *bucket.Change) bool { return change.Row == receiving.Row }); own != nil {
			at = own.At
		}
	}
	var best *record
	var least time.Duration
	for _, sending := range from.sendings[receiving.ID] {
		l := c.lead(at, sending.At)
		if l.by < 0 {
			l.by *= -4 // the message cannot come first, so only the clocks' error speaks for this one
		}
		fits := to.answersTo(sending.Peer) && sending.Generation == receiving.Generation && l.by < longestWait+4*l.margin
		if fits && (best == nil || l.by < least) {
			best, least = sending, l.by
		}
	}
	return best
}

func earlier(a, b timeline.Place) int { return cmp.Compare(a.Time, b.Time) }
