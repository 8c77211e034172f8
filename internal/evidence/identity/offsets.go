package identity

import (
	"cmp"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

// skew is a measurement of two clocks: that of b runs ahead of that of a by
// lead, give or take margin.
type skew struct {
	a, b         *timeline.Node
	lead, margin time.Duration
	basis        string // what was compared: "rows that both logged"
}

// setOffsets spreads measurements over the nodes that they connect, always by
// the tightest one. A lead within its margin is no evidence of an offset. Each
// connected group is then centred on its median node, so that one wrong clock
// does not move the others.
func setOffsets(nodes []*timeline.Node, skews []skew) {
	placed := map[*timeline.Node]bool{}
	skews = slices.SortedStableFunc(slices.Values(skews), func(a, b skew) int { return cmp.Compare(a.margin, b.margin) })
	ranks := map[*timeline.Node][]int{} // of each node's measurements, tightest first
	for rank, s := range skews {
		ranks[s.a], ranks[s.b] = append(ranks[s.a], rank), append(ranks[s.b], rank)
	}
	var open []int // the ranks that may yet place a node, in order
	tightest := map[*timeline.Node]int{}
	place := func(node *timeline.Node) {
		placed[node] = true
		for _, rank := range ranks[node] {
			other := skews[rank].a
			if other == node {
				other = skews[rank].b
			}
			if best, reached := tightest[other]; !placed[other] && (!reached || rank < best) {
				at, _ := slices.BinarySearch(open, rank)
				open, tightest[other] = slices.Insert(open, at, rank), rank
			}
		}
	}
	for _, root := range nodes {
		if placed[root] {
			continue
		}
		group := []*timeline.Node{root}
		for place(root); len(open) > 0; {
			link := skews[open[0]]
			if open = open[1:]; placed[link.a] && placed[link.b] {
				continue
			}
			from, to, lead := link.a, link.b, link.lead
			if placed[to] {
				from, to, lead = to, from, -lead
			}
			if lead.Abs() <= link.margin {
				lead = 0
			}
			to.Clock.Offset = from.Clock.Offset + lead
			to.Clock.Margin = from.Clock.Margin + link.margin
			to.Clock.OffsetBasis = link.basis
			if from.Clock.OffsetBasis == "" {
				from.Clock.OffsetBasis = link.basis
			}
			place(to)
			group = append(group, to)
		}
		centre(group)
	}
}

// centre takes the first node's offset of the two in the middle of an even number.
func centre(group []*timeline.Node) {
	var offsets []time.Duration
	for _, node := range group {
		offsets = append(offsets, node.Clock.Offset)
	}
	sorted := slices.Sorted(slices.Values(offsets))
	median := offsets[slices.IndexFunc(offsets, func(offset time.Duration) bool {
		return offset == sorted[(len(sorted)-1)/2] || offset == sorted[len(sorted)/2]
	})]
	for _, node := range group {
		node.Clock.Offset -= median
	}
}
