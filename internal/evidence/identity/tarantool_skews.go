package identity

import (
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// replicaSetSkews measures each pair of nodes that have evidence in common.
func replicaSetSkews(set []*timeline.Node, marks map[*timeline.Node][]vclockMark) (skews []skew) {
	histories := map[*timeline.Node]*wal.History{}
	for i, b := range set {
		histories[b] = wal.HistoryOf(b)
		for _, a := range set[:i] {
			offset := wal.Offset{Least: -wal.Unbounded, Most: wal.Unbounded}
			if histories[a] != nil && histories[b] != nil {
				offset = wal.OffsetOf(histories[a], histories[b])
			}
			skews = append(skews, pairSkews(a, b, offset, marks)...)
		}
	}
	return skews
}

func pairSkews(a, b *timeline.Node, rows wal.Offset, marks map[*timeline.Node][]vclockMark) (skews []skew) {
	logged, met := subscriptionLead(a, b, marks)
	// A busy node logs its side late, and rows that came sooner show that.
	logged = max(min(logged, max(rows.Most, 0)), min(rows.Least, 0))
	byLogs := skew{a, b, logged, subscriptionMargin(marks[a], marks[b]), "subscriptions that both logged"}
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
func subscriptionMargin(logs ...[]vclockMark) time.Duration {
	for _, marks := range logs {
		if !slices.ContainsFunc(marks, func(mark vclockMark) bool { return mark.stamp.Nominal()%timeline.Time(time.Second) != 0 }) {
			return linkDelay + time.Second
		}
	}
	return linkDelay
}

// subscriptionLead is the median of how much later than a the node b logged
// the subscriptions between them. Retries repeat their vclocks and are left out.
func subscriptionLead(a, b *timeline.Node, marks map[*timeline.Node][]vclockMark) (time.Duration, bool) {
	type subscription struct {
		ofA, ofB   timeline.VClock
		aIsReplica bool
	}
	times := map[subscription][2][]timeline.Time{}
	for side, node := range []*timeline.Node{a, b} {
		for _, mark := range marks[node] {
			key := subscription{mark.local, mark.remote, mark.upstream}
			if node == b {
				key = subscription{mark.remote, mark.local, !mark.upstream}
			}
			if key.ofA[0], key.ofB[0] = 0, 0; mark.subscription {
				both := times[key]
				both[side] = append(both[side], node.TimeOf(mark.stream, mark.stamp))
				times[key] = both
			}
		}
	}
	var leads []time.Duration
	for _, both := range times {
		if len(both[0]) == 1 && len(both[1]) == 1 {
			leads = append(leads, both[1][0].Sub(both[0][0]))
		}
	}
	if len(leads) == 0 {
		return 0, false
	}
	slices.Sort(leads)
	return leads[len(leads)/2], true
}
