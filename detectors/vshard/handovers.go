package vshard

import (
	"slices"
	"sort"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/replication"
)

// handover is a promotion, as the logs of one replicaset show it.
type handover struct {
	master   *instance
	term     *term
	previous *instance           // the master before it; nil if its log is not in the input
	outage   *replication.Outage // that cut the new master off from it; nil if there was none
}

func (c *cluster) findHandovers() (found []handover) {
	for _, in := range c.storages() {
		for _, t := range in.terms {
			if t.promoted {
				previous := in.masterBefore(t)
				found = append(found, handover{master: in, term: t, previous: previous, outage: in.outageAt(t.at.Time, previous)})
			}
		}
	}
	slices.SortStableFunc(found, func(a, b handover) int { return earlier(a.term.at, b.term.at) })
	return found
}

// masterBefore returns the other member of the replicaset whose term began last before t.
func (in *instance) masterBefore(t *term) (previous *instance) {
	var latest timeline.Time
	for _, member := range in.set.instances {
		begun := sort.Search(len(member.terms), func(i int) bool { return member.terms[i].at.Time >= t.at.Time })
		if member != in && begun > 0 && member.terms[begun-1].at.Time >= latest {
			previous, latest = member, member.terms[begun-1].at.Time
		}
	}
	return previous
}

// outageAt returns the outage that kept an instance from seeing what upstream did at a time, or nil. A nil upstream stands for any.
func (in *instance) outageAt(t timeline.Time, upstream *instance) *replication.Outage {
	if upstream == nil {
		return in.log.outages.At(t, nil)
	}
	return in.log.outages.At(t, upstream.Node)
}

// mayBeBlind reports whether the new master may have been cut off from a predecessor. A log
// that lacks its beginning may lack the start of the outage, or the predecessor's term.
func (h handover) mayBeBlind() bool {
	if starts := h.master.log.starts; len(starts) == 0 || h.term.at.Before(starts[0]) {
		return true
	}
	return h.outage != nil && (h.previous != nil || h.outage.Cause != replication.Restarted &&
		slices.ContainsFunc(h.master.set.cluster.nodesWithLogs(), func(node *timeline.Node) bool { return !node.Coverage().Starts }))
}

// missed returns those of some batches that were under way during the outage,
// and before the new master's term ended.
func (h handover) missed(sends []*send) (missed []*send) {
	if h.outage == nil {
		return nil
	}
	for _, s := range sends {
		if s.at.Time >= h.outage.From && s.began < h.term.until && (!h.outage.To.Known() || s.began < h.outage.To) {
			missed = append(missed, s)
		}
	}
	return missed
}

func totalOf(sends []*send) (count int) {
	for _, s := range sends {
		count += s.Count
	}
	return count
}
