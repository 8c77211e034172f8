package vshard

import (
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

// pollInterval is a little more than the hour that the rebalancer sleeps in a balanced cluster.
const pollInterval = 65 * time.Minute

// settledByPoll reports whether the rebalancer found the right total after the
// last transfer and the last change of master that the input shows.
func (c *cluster) settledByPoll() bool {
	polls := c.polls
	if len(polls) == 0 || !polls[len(polls)-1].balanced {
		return false
	}
	if slices.ContainsFunc(c.handovers, handover.mayBeBlind) {
		return false // a doubling may have come and gone between two counts, or be offset by a loss
	}
	last := polls[len(polls)-1]
	return !slices.ContainsFunc(c.storages(), func(in *instance) bool {
		logged := in.Coverage().To
		return logged.Sub(last.last.Time) > pollInterval || !in.logsNoChangeAfter(last) || in.rowsChangeAfter(last.last)
	})
}

// logsNoChangeAfter reports whether the instance took and left the master role, and sent its buckets, before a run's last count.
func (in *instance) logsNoChangeAfter(p *poll) bool {
	c := in.set.cluster
	return !slices.ContainsFunc(in.terms, func(t *term) bool {
		if t.open {
			return t.promoted && !c.follows(p.last, t.at)
		}
		return !c.follows(p.last, timeline.Place{Node: in.Node, Time: t.until})
	}) && !slices.ContainsFunc(in.log.sends, func(s *send) bool { return !c.countFollows(p, s) })
}

// countFollows reports whether a run's last count was made after a batch. A master gives no count while it sends, so
// any count after the batch's start will do. Where the clocks cannot tell, the rebalancer's own log has the order for the batch.
func (c *cluster) countFollows(p *poll, s *send) bool {
	began := timeline.Place{Node: s.at.Node, Time: s.began}
	if p.balanced && c.follows(p.last, began) || c.follows(p.last, timeline.Place{Node: began.Node, Time: s.began.Add(settlingTime)}) {
		return true // an order is logged just after its batches begin
	}
	for _, order := range slices.Backward(c.polls) {
		if began.Time.Sub(order.last.Time) > timeline.UnmeasuredSkew {
			break
		}
		if order.matched() && !order.balanced && order.first.Time.Sub(began.Time) <= timeline.UnmeasuredSkew {
			return order.last.Node == p.last.Node && order.last.Before(p.first)
		}
	}
	return false
}

// lastRightCount returns the last run of counts that matched, or nil.
func (c *cluster) lastRightCount() *poll {
	for _, p := range slices.Backward(c.polls) {
		if p.matched() {
			return p
		}
	}
	return nil
}

// countedRightSince reports whether any count after a record matched.
func (c *cluster) countedRightSince(at timeline.Place) bool {
	p := c.lastRightCount()
	return p != nil && c.follows(p.last, at)
}

// rowsChangeAfter reports whether the instance's xlogs show, after a count, a
// bucket coming or going, or rows by what may be a new master.
func (in *instance) rowsChangeAfter(count timeline.Place) bool {
	l := in.ledger
	if l == nil {
		return false
	}
	later := func(at timeline.Place) bool { return in.set.cluster.lead(at, count).positive() }
	if later(l.LastOwn.At) && l.LastForeign.At.Known() && in.currentTerm() == nil {
		return true
	}
	for _, id := range l.Buckets() {
		for _, change := range l.Changes(id) {
			collected := change.From.Status.Discarded() && change.Status.Discarded()
			if change.Replayed() && !collected && later(change.At) {
				return true
			}
		}
	}
	return false
}
