package vshard

import (
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
)

// zoneMargin applies between a row and a log line whose zone is only assumed.
const zoneMargin = 14 * time.Hour

func (c *cluster) measureSkews() *bucket.Skews {
	var sets []*bucket.Replicaset
	for _, set := range c.sets {
		members := &bucket.Replicaset{Nodes: nodesOf(set.instances), Names: slices.DeleteFunc([]string{set.id, set.name}, func(name string) bool { return name == "" })}
		for _, in := range set.ledgers() {
			members.Ledgers = append(members.Ledgers, in.ledger)
		}
		sets = append(sets, members)
	}
	return bucket.MeasureSkews(sets)
}

// lead is how much later one record is than another, across two clocks.
type lead struct {
	by, margin time.Duration
	clocks     [2]*timeline.Node
	basis      string // of the margin; empty if it is only assumed
}

func (l lead) positive() bool { return l.by > 0 }

// certain reports whether the order would survive the worst error of the clocks.
func (l lead) certain() bool { return l.by > l.margin }

// caveat words what a verdict rests on, given the two things that were compared.
func (l lead) caveat(later, than string) string {
	if l.clocks[0] == l.clocks[1] && l.margin <= bucket.LeastMargin {
		return ""
	}
	trust := "nothing in the input compares them, so they are taken to differ by up to " + brief(l.margin)
	if l.basis != "" {
		trust = fmt.Sprintf("they agree to within %s, measured on %s", brief(l.margin), l.basis)
	}
	return fmt.Sprintf("That %s came after %s rests on the clocks of %s and %s: the lead is %s, and %s.",
		later, than, l.clocks[0].Name, l.clocks[1].Name, brief(l.by), trust)
}

// brief rounds a duration to what a reader cares about.
func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	default:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
}

// lead compares two places of the cluster. It is zero if either has no time.
func (c *cluster) lead(later, than timeline.Place) lead {
	if !later.Time.Known() || !than.Time.Known() {
		return lead{}
	}
	s := c.skews.Between(later.Node, than.Node, than.Time)
	l := lead{
		by: later.Time.Sub(than.Time) - s.Offset, margin: s.Margin + bucket.LeastMargin,
		clocks: [2]*timeline.Node{later.Node, than.Node}, basis: s.Basis,
	}
	if (later.Line > 0) != (than.Line > 0) && (c.zoneAssumed(later) || c.zoneAssumed(than)) {
		l.margin, l.basis = zoneMargin, ""
	}
	return l
}

// follows reports whether one log record is later than another by more than the skew of clocks that are kept in step.
// It puts no boundary at zero, where a record and the one that it causes on another host lie.
func (c *cluster) follows(later, than timeline.Place) bool {
	if later.Node == than.Node {
		return later.Time > than.Time || than.Before(later)
	}
	l := c.lead(later, than)
	return l.certain() || l.by > later.Node.Margin(than.Node)
}

// commonTime is the time of a place by the clock of one storage, the same for all places of the cluster.
func (c *cluster) commonTime(at timeline.Place) timeline.Time {
	reference := first(c.sets, func(set *replicaset) bool { return len(set.instances) > 0 })
	if reference == nil {
		return at.Time
	}
	return at.Time.Add(c.lead(at, timeline.Place{Node: reference.instances[0].Node, Time: at.Time}).by)
}

func (c *cluster) zoneAssumed(at timeline.Place) bool {
	in := c.instances[at.Node] // nil for the log of a rebalancer that names no replicaset
	return at.Line > 0 && (in == nil || in.zoneAssumed)
}

func isZoneAssumed(node *timeline.Node) bool {
	return node.Clock.ZoneBasis == "" && slices.ContainsFunc(node.Streams, func(s *timeline.Stream) bool {
		return s.First.Form == timeline.Local || s.First.Form == timeline.Yearless
	})
}

// proof says how far the input goes to show a fault.
type proof uint8

const (
	unproven proof = iota // files copied at different times would look the same
	likely
	proven
)

func proofOf(l lead) proof {
	switch {
	case l.certain():
		return proven
	case l.positive():
		return likely
	default:
		return unproven
	}
}
