package identity

import (
	"maps"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// replicaSetSkews measures each pair of nodes that have evidence in common.
func replicaSetSkews(set []*timeline.Node, logged *subscriptions) (skews []skew) {
	histories := map[*timeline.Node]*wal.History{}
	var withFiles []int
	for i, b := range set {
		partners := logged.partnersOf(i)
		if histories[b] = wal.HistoryOf(b); histories[b] != nil {
			partners, withFiles = slices.Concat(partners, withFiles), append(withFiles, i)
			slices.Sort(partners)
		}
		for _, j := range slices.Compact(partners) {
			if j >= i {
				break
			}
			a, offset := set[j], wal.Offset{Least: -wal.Unbounded, Most: wal.Unbounded}
			if histories[a] != nil && histories[b] != nil {
				offset = wal.OffsetOf(histories[a], histories[b])
			}
			skews = append(skews, pairSkews(a, b, offset, logged)...)
		}
	}
	return skews
}

func pairSkews(a, b *timeline.Node, rows wal.Offset, all *subscriptions) (skews []skew) {
	logged, met := all.lead(a, b)
	// A busy node logs its side late, and rows that came sooner show that.
	logged = max(min(logged, max(rows.Most, 0)), min(rows.Least, 0))
	byLogs := skew{a, b, logged, max(all.margins[a], all.margins[b]), "subscriptions that both logged"}
	if met {
		skews = append(skews, byLogs)
	}
	byRows := skew{a, b, rows.By, linkDelay, "rows that both wrote to their xlogs"}
	switch {
	case !rows.Known:
		return skews
	case rows.MayBeLag && met:
		byRows.margin = byLogs.margin + (rows.By - logged).Abs()
	case rows.MayBeLag: // the margin covers clocks that agree, so that neither is moved
		byRows.margin += rows.By.Abs()
	}
	return append(skews, byRows)
}

// linkDelay is how long a message between two nodes that keep up may take.
const linkDelay = 500 * time.Millisecond

// subscriptionMargin allows for whole seconds, which are all that syslog has.
func subscriptionMargin(marks []vclockMark) time.Duration {
	if !slices.ContainsFunc(marks, func(mark vclockMark) bool { return mark.stamp.Nominal()%timeline.Time(time.Second) != 0 }) {
		return linkDelay + time.Second
	}
	return linkDelay
}

// subscription is one as a node logs it.
type subscription struct {
	local, remote timeline.VClock
	asReplica     bool
}

func (s subscription) atOtherEnd() subscription { return subscription{s.remote, s.local, !s.asReplica} }

// subscriptions holds those that the nodes of a replica set logged. Retries repeat their vclocks and are left out.
type subscriptions struct {
	set     []*timeline.Node
	of      map[*timeline.Node]map[subscription]*vclockMark
	loggers map[subscription][]int // indexes into set
	margins map[*timeline.Node]time.Duration
}

func subscriptionsOf(set []*timeline.Node, marks map[*timeline.Node][]vclockMark) *subscriptions {
	s := &subscriptions{set, map[*timeline.Node]map[subscription]*vclockMark{}, map[subscription][]int{}, map[*timeline.Node]time.Duration{}}
	for i, node := range set {
		own := map[subscription]*vclockMark{}
		for at, mark := range marks[node] {
			key := subscription{mark.local.Replicated(), mark.remote.Replicated(), mark.upstream}
			if _, retried := own[key]; mark.subscription && retried {
				own[key] = nil
			} else if mark.subscription {
				own[key] = &marks[node][at]
			}
		}
		maps.DeleteFunc(own, func(_ subscription, mark *vclockMark) bool { return mark == nil })
		for key := range own {
			s.loggers[key] = append(s.loggers[key], i)
		}
		s.of[node], s.margins[node] = own, subscriptionMargin(marks[node])
	}
	return s
}

// partnersOf returns, in order, the nodes that logged the other end of a subscription of one.
func (s *subscriptions) partnersOf(node int) (partners []int) {
	for key := range s.of[s.set[node]] {
		partners = append(partners, s.loggers[key.atOtherEnd()]...)
	}
	slices.Sort(partners)
	return slices.Compact(partners)
}

// lead is the median of how much later than a the node b logged the subscriptions between them.
func (s *subscriptions) lead(a, b *timeline.Node) (time.Duration, bool) {
	fewer, more, sign := a, b, time.Duration(1)
	if len(s.of[b]) < len(s.of[a]) {
		fewer, more, sign = b, a, -1
	}
	var leads []time.Duration
	for key, mark := range s.of[fewer] {
		if other := s.of[more][key.atOtherEnd()]; other != nil {
			leads = append(leads, sign*more.TimeOf(other.stream, other.stamp).Sub(fewer.TimeOf(mark.stream, mark.stamp)))
		}
	}
	if len(leads) == 0 {
		return 0, false
	}
	slices.Sort(leads)
	return leads[len(leads)/2], true
}
