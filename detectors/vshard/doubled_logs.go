package vshard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// addBlindHandovers suspects each promotion of an instance that was cut off
// while its predecessor sent buckets away.
func (c *cluster) addBlindHandovers(all []*doubling) []*doubling {
	for _, h := range c.handovers {
		if h.previous == nil || h.previous.fixed() {
			continue
		}
		missed := h.missed(h.previous.log.sends)
		if len(missed) == 0 {
			continue
		}
		known := false
		for _, d := range all {
			if d.stale == h.master && (len(d.overlaps) > 0 || d.handover.outage == h.outage) {
				known, d.proof = true, max(d.proof, likely)
			}
		}
		if !known && !h.filesDecide(missed) && !c.totalRightAfter(h.term.at) {
			all = append(all, &doubling{
				cluster: c, cause: stalePromoted, proof: likely, stale: h.master, count: totalOf(missed), handover: &h, sends: missed,
			})
		}
	}
	return all
}

// filesDecide reports whether the xlogs of both masters cover the batches, and so would have shown a fork.
func (h handover) filesDecide(sends []*send) bool {
	reach := func(in *instance, t timeline.Time) bool {
		return in.ledger != nil && in.ledger.Unbroken && in.ledger.FirstRow.At.Time <= sends[0].began && in.ledger.LastRow.At.Time >= t
	}
	last := sends[len(sends)-1]
	return reach(h.previous, last.began) && reach(h.master, last.at.Time.Add(-settlingTime)) && h.master.ledger.End.Covers(h.previous.ledger.LastOwn.Row)
}

// totalRightAfter reports whether the first count after a record matched. One that only
// seems later will do if the logs have no other: that lifts a suspicion, and clears nothing.
func (c *cluster) totalRightAfter(at timeline.Place) bool {
	next := cmp.Or(
		first(c.polls, func(p *poll) bool { return c.follows(p.last, at) }),
		first(c.polls, func(p *poll) bool { return c.lead(p.last, at).positive() }))
	return next != nil && next.matched()
}

// addSurpluses ties each of the rebalancer's surpluses to the doublings that explain it, or makes it one.
func (c *cluster) addSurpluses(all []*doubling) []*doubling {
	for _, e := range c.episodes {
		if !e.isSurplus() {
			continue
		}
		size := e.reading().size
		explaining := slices.DeleteFunc(slices.Clone(all), func(d *doubling) bool { return !d.explains(c, e) })
		total := 0
		for _, d := range explaining {
			total += d.count
		}
		for _, d := range explaining {
			d.corroborate(c, e, total == size || d.count == size)
		}
		blind := c.blindHandoverBefore(e)
		if len(explaining) == 0 && (!e.fleeting() || blind != nil) && !c.filesRefute(e) {
			d := &doubling{cluster: c, count: size, episode: e}
			if d.findCause(); d.stale == nil && blind != nil {
				d.stale, d.handover = blind.master, blind
			}
			d.corroborate(c, e, true)
			all = append(all, d)
		}
	}
	return all
}

// blindHandoverBefore returns the last promotion of a cut-off replica between the
// last right count and a surplus, or nil. A manual bucket_send logs nothing else.
func (c *cluster) blindHandoverBefore(e *episode) *handover {
	for _, h := range slices.Backward(c.handovers) {
		at := h.term.at.Time
		if h.previous != nil && h.outage != nil && at <= e.start().Time && (e.before == nil || e.before.last.Time <= at) && !h.master.fixed() {
			return &h
		}
	}
	return nil
}

// filesRefute reports whether a surplus was counted only once, at a time of which the input has every storage's xlogs.
func (c *cluster) filesRefute(e *episode) bool {
	return !e.reading().repeated() && c.filesCover(e.start())
}

func (c *cluster) filesCover(at timeline.Place) bool {
	return len(c.blindSpots) == 0 && !slices.ContainsFunc(c.storages(), func(in *instance) bool {
		return in.ledger == nil || !in.ledger.FirstRow.At.Known() || in.ledger.FirstRow.At.Time > at.Time && !in.hasXlogsOfBootstrap()
	})
}

// hasXlogsOfBootstrap reports whether the instance's xlogs begin before it had any bucket, and make its first ones.
func (in *instance) hasXlogsOfBootstrap() (created bool) {
	for _, id := range in.ledger.Buckets() {
		changes := in.ledger.Changes(id)
		if !changes[0].Replayed() {
			return false
		}
		created = created || slices.ContainsFunc(changes, (*bucket.Change).Creates)
	}
	return created
}

// keptItsMasters reports whether each replicaset's master has one term in a whole log, from the start of its only process.
func (c *cluster) keptItsMasters() bool {
	return !slices.ContainsFunc(c.sets, func(set *replicaset) bool {
		m := set.master
		return m == nil || len(m.log.starts) != 1 || len(m.terms) != 1 || m.masterBefore(m.terms[0]) != nil || len(m.Coverage().Holes) > 0 ||
			m.terms[0].at.Time.Sub(m.log.starts[0].Time) > settlingTime || len(m.log.outages) > 0
	})
}

// hasStaleReplica reports whether a replica that was not master was cut off at
// a time. Discovery may read from it, and then sees buckets that have left.
func (c *cluster) hasStaleReplica(t *flapping) bool {
	return slices.ContainsFunc(c.storages(), func(in *instance) bool {
		return in.outageAt(t.last.Time, nil) != nil && in.termAfter(t.first.Time) == nil && (in.set.answersTo(t.sets[0]) || in.set.answersTo(t.sets[1]))
	})
}

// explains reports whether a surplus in a cluster may be this doubling's. A
// rebalancer's log that names no replicaset may belong to any cluster.
func (d *doubling) explains(c *cluster, e *episode) bool {
	same := d.count == e.reading().size
	began, ended := d.began(), d.ended()
	unplaced := same && len(c.sets) == 1 && !c.configured && began.Known() && e.start().Time.Sub(began) < 24*time.Hour
	switch {
	case d.proof == unproven && !same, len(d.overlaps) == 0 && d.episode != nil:
		return false
	case d.cluster != c && !unplaced:
		return false
	default:
		return began.Add(-bucket.UnmeasuredMargin) <= e.end().Time && (!ended.Known() || e.start().Time <= ended.Add(bucket.UnmeasuredMargin))
	}
}

// corroborate adds a surplus to the evidence. It proves the buckets that the
// files name only if it is of their number.
func (d *doubling) corroborate(c *cluster, e *episode, sameSize bool) {
	if d.episode == nil || sameSize {
		d.episode = e
	}
	if len(d.overlaps) == 0 {
		d.count, sameSize = e.reading().size, true
	}
	if !sameSize {
		return
	}
	expectedIsRight := e.before != nil || e.after != nil || d.cause != unknownCause || len(d.overlaps) > 0 || c.routerAgrees(e.expected)
	d.proof = max(d.proof, e.proof(expectedIsRight))
}

func (c *cluster) routerAgrees(bucketCount int) bool {
	return slices.ContainsFunc(c.routers, func(router *instance) bool {
		return slices.ContainsFunc(router.dump.routers, func(info vshard.RouterInfo) bool { return info.BucketCount == bucketCount })
	})
}

// findCause looks in the logs, between the last right count and a surplus, for what brought it about.
func (d *doubling) findCause() {
	var from timeline.Time
	if d.episode.before != nil {
		from = d.episode.before.last.Time
	}
	within := func(at timeline.Place) bool {
		slack := max(settlingTime, at.Node.Margin(d.episode.start().Node))
		return from.Add(-slack) <= at.Time && at.Time <= d.episode.start().Time.Add(slack)
	}
	sendsBefore := func(in *instance, t timeline.Time) []*send {
		return slices.DeleteFunc(slices.Clone(in.log.sends), func(s *send) bool { return !within(s.at) || s.began > t })
	}
	for _, h := range slices.Backward(d.cluster.handovers) {
		if h.previous == nil || !within(h.term.at) {
			continue
		}
		if sends := sendsBefore(h.previous, h.term.at.Time); totalOf(sends) >= d.count && !h.previous.fixed() {
			d.cause, d.stale, d.handover, d.sends = stalePromoted, h.master, &h, sends
			break
		}
	}
	for _, in := range d.cluster.storages() {
		for _, r := range in.log.recoveries {
			kept := len(r.event.Reactivated)
			if !r.event.Listed {
				kept = r.event.Settled
			}
			if r.event.Status == vshard.Sending && kept == d.count && within(r.at) {
				d.blameRecovery(in, &r)
			}
		}
		for _, start := range in.log.starts {
			if d.cause != unknownCause || !within(start) {
				continue
			}
			if sends := sendsBefore(in, start.Time); totalOf(sends) == d.count {
				d.cause, d.stale, d.sends, d.restart = historyGone, in, sends, start
			}
		}
	}
}

func (d *doubling) blameRecovery(in *instance, recovery *cited[vshard.RecoveryFinished]) {
	d.cause, d.stale, d.recovery, d.handover, d.sends = reactivated, in, recovery, nil, nil
	for _, h := range d.cluster.handovers {
		if h.master == in && h.previous != nil && h.term.at.Time <= recovery.at.Time && recovery.at.Time <= h.term.until {
			d.handover = &h
		}
	}
}

// addHints adds the weaker signs: the counters of dumps, a router whose
// discovery cannot settle, and Cartridge's alert. They make a doubling only in
// a cluster that has none.
func (c *cluster) addHints(all []*doubling) []*doubling {
	d := first(all, func(d *doubling) bool { return d.cluster == c && d.proof > unproven })
	known := d != nil
	if !known {
		d = &doubling{cluster: c, proof: likely}
	}
	for _, router := range c.routers {
		if alert := router.log.alert; alert != nil && !c.totalRightAfter(alert.at) && (known || !c.filesCover(alert.at)) {
			d.alert = alert
		}
		if t := router.flappingIn(c); t != nil && !c.totalRightAfter(t.first) && (known || !c.filesCover(t.first) && !c.hasStaleReplica(t) && !c.keptItsMasters()) {
			d.flapping = t
		}
	}
	if t := c.tallyMasters(); c.bucketCount() > 0 && t.owned > c.bucketCount() {
		d.tally = &t
	}
	switch {
	case known && (d.tally == nil || len(d.overlaps) > 0 || d.episode != nil):
	case d.tally != nil:
		d.count = d.tally.owned - c.bucketCount()
		if d.tally.inTransfer == 0 && c.routerAgrees(c.bucketCount()) {
			d.proof = proven
		}
	case d.flapping != nil:
		d.count = d.flapping.size
	case d.alert != nil:
		d.count = d.alert.event.Count
	}
	if !known && d.count > 0 {
		all = append(all, d)
	}
	return all
}

// flappingIn returns the router's first flapping between two replicasets of a cluster, or nil.
func (in *instance) flappingIn(c *cluster) (found *flapping) {
	for _, name := range slices.Sorted(maps.Keys(in.log.routers)) {
		for _, t := range in.log.routers[name].flappings {
			if t.turns >= turnsOfFlapping && c.named(t.sets[0]) != nil && (found == nil || t.first.Line < found.first.Line) {
				found = t
			}
		}
	}
	return found
}
