package vshard

import (
	"slices"
	"sync"

	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// addDeficits ties each of the rebalancer's deficits to the losses that explain it, or makes it one.
func (c *cluster) addDeficits(losses []*loss) []*loss {
	inFiles, total := losses, 0
	for _, l := range inFiles {
		total += l.count
	}
	causes := sync.OnceValue(c.causesOfLoss)
	for _, e := range c.episodes {
		if e.isSurplus() || e.fleeting() {
			continue
		}
		r := e.reading()
		explained := false
		for _, l := range inFiles {
			if same := r.size == total || r.size == l.count; e.after == nil && (same || l.proof > unproven) {
				l.episode, explained = e, true
				if same && slices.ContainsFunc(l.orphans, (*orphan).mayHaveUnseenOwner) {
					l.proof = max(l.proof, likely) // a count does not say which are lost
				} else if same {
					l.proof = max(l.proof, e.proof(true))
				}
			}
		}
		l := &loss{cluster: c, count: r.size, episode: e}
		l.findCause(causes())
		bootstrapped := e.before != nil || l.handover != nil
		// Without that, a deficit that was made good is a bootstrap caught half way.
		if !explained && (bootstrapped || e.after == nil) && (r.repeated() || l.handover != nil) {
			l.proof, losses = e.proof(bootstrapped), append(losses, l)
		}
	}
	return losses
}

// causeOfLoss is a promotion in a replicaset that was cut off while buckets were sent to it.
type causeOfLoss struct {
	handover
	sends []*send
}

// causesOfLoss returns them in the order of time.
func (c *cluster) causesOfLoss() (causes []causeOfLoss) {
	storages := c.storages()
	for _, h := range c.handovers {
		var sends []*send
		for _, in := range storages {
			for _, s := range h.missed(in.log.sends) {
				if h.master.set.answersTo(s.Destination) && s.began < h.term.at.Time {
					sends = append(sends, s)
				}
			}
		}
		if len(sends) > 0 {
			causes = append(causes, causeOfLoss{h, sends})
		}
	}
	return causes
}

// findCause takes the last of the causes that came before the end of the deficit.
func (l *loss) findCause(causes []causeOfLoss) {
	for i := len(causes) - 1; i >= 0; i-- {
		if cause := &causes[i]; cause.term.at.Time <= l.episode.end().Time {
			l.set, l.handover, l.sends = cause.master.set, &cause.handover, cause.sends
			return
		}
	}
}

// addLossHints suspects a loss from the counters of dumps or from routers that
// cannot find buckets, in a cluster whose _bucket and rebalancer say nothing.
func (c *cluster) addLossHints(losses []*loss) []*loss {
	if len(losses) > 0 || len(c.blindSpots) == 0 {
		return losses
	}
	l := &loss{cluster: c, proof: likely}
	if t := c.tallyMasters(); t.whole && t.inTransfer == 0 && t.owned > 0 && t.owned < c.bucketCount() {
		l.tally, l.count = &t, c.bucketCount()-t.owned
		return []*loss{l}
	}
	unrouted := map[vshard.BucketID]bool{}
	for _, router := range c.routers {
		if run := router.log.errors[vshard.NoRoute]; run != nil && len(router.log.routers) > 0 && !c.totalRightAfter(run.last) {
			for id, span := range run.buckets {
				if span.last.Time.Sub(span.first.Time) > patience {
					unrouted[id] = true
				}
			}
		}
	}
	if l.unrouted, l.count = sortedIDs(unrouted), len(unrouted); l.count == 0 {
		return nil
	}
	return []*loss{l}
}

// isOver reports whether a deficit that only the rebalancer's counts show has ended.
func (l *loss) isOver() bool {
	return len(l.orphans) == 0 && l.episode != nil && (l.episode.after != nil || l.cluster.hasOwnersAfter(l.episode.end()))
}

// mayBeOver reports whether only counts show the deficit, and they are not the last word.
func (l *loss) mayBeOver() bool {
	return len(l.orphans) == 0 && l.episode != nil && !l.isOver() && l.cluster.outdated(l.episode)
}

// isHarmless reports whether the deficit is over, and xlogs from before it until after it show every write on its owner.
func (l *loss) isHarmless(a *audit) bool {
	if !l.isOver() || !a.hasOwnersAfter(l.episode.end()) || len(a.harmed)+len(a.unjudged) > 0 || len(a.blindSpots) > 0 ||
		slices.ContainsFunc(a.sets, func(set *replicaset) bool { return set.rowsDoubt() != "" }) {
		return false
	}
	from := a.xlogsFrom()
	return !from.Known() || l.episode.before != nil && from <= l.episode.before.last.Time
}
