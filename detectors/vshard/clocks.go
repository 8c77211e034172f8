package vshard

import (
	"fmt"
	"time"

	"github.com/replforensics/replforensics/internal/bucket"
	"github.com/replforensics/replforensics/internal/event/vshard"
	"github.com/replforensics/replforensics/timeline"
)

const (
	// unmeasuredMargin is how far two clocks are taken to differ when nothing in the input compares them.
	unmeasuredMargin = 2 * time.Minute
	// leastMargin allows for the rounding of stamps and for a row's wait in the WAL queue.
	leastMargin = 50 * time.Millisecond
	// zoneMargin applies between a row and a log line whose zone is only assumed.
	zoneMargin = 14 * time.Hour
	// plausibleSkew is the largest offset that is taken at face value.
	plausibleSkew = time.Hour
	// driftShare is how far a clock may wander from a measurement: 50 parts per million.
	driftShare = 20_000
)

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
	if l.clocks[0] == l.clocks[1] && l.margin <= leastMargin {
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

// skew is a measurement of how far the clocks of replicaset b run ahead of those of a.
type skew struct {
	a, b           *replicaset
	at             timeline.Time
	offset, margin time.Duration
	basis          string
}

// lead compares two places of the cluster. It is zero if either has no time.
func (c *cluster) lead(later, than timeline.Place) lead {
	if !later.Time.Known() || !than.Time.Known() {
		return lead{}
	}
	l := lead{by: later.Time.Sub(than.Time), margin: unmeasuredMargin, clocks: [2]*timeline.Node{later.Node, than.Node}}
	a, b := c.setOf(than.Node), c.setOf(later.Node)
	within := leastMargin + later.Node.Clock.Margin + than.Node.Clock.Margin
	switch {
	case later.Node == than.Node:
		l.margin = leastMargin
	case a == b && a != nil:
		if later.Node.Clock.OffsetBasis != "" && than.Node.Clock.OffsetBasis != "" {
			l.margin, l.basis = within, later.Node.Clock.OffsetBasis
		}
	default:
		if s, ok := c.skewAt(a, b, than.Time); ok {
			l.by, l.margin, l.basis = l.by-s.offset, s.margin+within, s.basis
		}
	}
	if (later.Line > 0) != (than.Line > 0) && (zoneAssumed(later) || zoneAssumed(than)) {
		l.margin, l.basis = zoneMargin, ""
	}
	return l
}

func zoneAssumed(at timeline.Place) bool {
	if at.Line == 0 || at.Node.Clock.ZoneBasis != "" {
		return false
	}
	stream := first(at.Source.Streams, func(s *timeline.Stream) bool { return s.FirstLine <= at.Line && at.Line <= s.LastLine })
	return stream == nil || stream.First.Form != timeline.Zoned
}

func (c *cluster) setOf(node *timeline.Node) *replicaset {
	if in := c.instances[node]; in != nil {
		return in.set
	}
	return nil
}

// skewAt returns the tightest measurement of b against a, widened by the drift since it was made.
func (c *cluster) skewAt(a, b *replicaset, at timeline.Time) (best skew, ok bool) {
	for _, s := range c.skews {
		if s.a == b && s.b == a {
			s.a, s.b, s.offset = a, b, -s.offset
		}
		drift := at.Sub(s.at).Abs() / driftShare
		if s.margin += drift; s.a == a && s.b == b && drift < unmeasuredMargin && (!ok || s.margin < best.margin) {
			best, ok = s, true
		}
	}
	return best, ok
}

// measureSkews compares the clocks of replicasets. A destination writes
// "receiving" between the source's "sending" and "sent", which bounds the offset.
func (c *cluster) measureSkews() {
	type slot struct {
		a, b   *replicaset
		period timeline.Time
	}
	const period = timeline.Time(10 * time.Minute) // one measurement in each is enough
	kept := map[slot]int{}
	for _, set := range c.sets {
		for _, t := range set.exits {
			s, ok := t.skew()
			if !ok {
				continue
			}
			switch at, known := kept[slot{s.a, s.b, s.at / period}]; {
			case !known:
				kept[slot{s.a, s.b, s.at / period}], c.skews = len(c.skews), append(c.skews, s)
			case s.margin < c.skews[at].margin:
				c.skews[at] = s
			}
		}
	}
	c.measureBootstrap()
}

func (t *transfer) skew() (skew, bool) {
	if t.departure == nil || t.arrival == nil {
		return skew{}, false
	}
	sending, sent, receiving := t.departure.before, t.departure, t.arrival.before
	if sending == nil || receiving == nil || sending.Status != vshard.Sending || !sending.Own || !sent.Own || !receiving.Own {
		return skew{}, false
	}
	half := sent.At.Time.Sub(sending.At.Time).Abs() / 2
	offset := receiving.At.Time.Sub(sending.At.Time) - half
	margin := half
	if offset.Abs() > plausibleSkew { // or these are two transfers, each seen from one side
		margin += offset.Abs()
	}
	return skew{a: t.from, b: t.to, at: sent.At.Time, offset: offset, margin: margin, basis: "the transfers that both recorded"}, true
}

// measureBootstrap uses the router's bootstrap, which reaches all replicasets
// within moments. An operator may have taken longer by hand, so the margin
// also covers clocks that agree.
func (c *cluster) measureBootstrap() {
	began := make([]timeline.Time, len(c.sets))
	for i, set := range c.sets {
		for _, records := range set.records((*bucket.Change).Creates) {
			if r := records[0]; r.Own && (!began[i].Known() || r.At.Time < began[i]) {
				began[i] = r.At.Time
			}
		}
		for j, other := range c.sets[:i] {
			if offset := began[i].Sub(began[j]); began[i].Known() && began[j].Known() && offset.Abs() < plausibleSkew {
				c.skews = append(c.skews, skew{
					a: other, b: set, at: began[j], offset: offset, margin: offset.Abs() + time.Second, basis: "the cluster's bootstrap",
				})
			}
		}
	}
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
