package bucket

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

const (
	// UnmeasuredMargin is how far two clocks are taken to differ when nothing in the input compares them.
	// It is wider than timeline.UnmeasuredSkew, as here the order of two times alone confirms a finding.
	UnmeasuredMargin = 2 * time.Minute
	// LeastMargin allows for the rounding of stamps and for a row's wait in the WAL queue.
	LeastMargin = 50 * time.Millisecond
	// ByTransfers is the basis of the best measurement between two replicasets.
	ByTransfers = "the transfers that both recorded"

	// plausibleSkew is the largest offset that is taken at face value.
	plausibleSkew = time.Hour
	// bootstrapTime is how long a router may take to bootstrap one replicaset after another.
	bootstrapTime = 3 * time.Second
	// driftShare is how far a clock may wander from a measurement: 50 parts per million.
	driftShare = 20_000
	// skewPeriod is how long one answer about two clocks is used. The drift in it is within LeastMargin.
	skewPeriod = time.Minute
)

// Skew says that one clock runs ahead of another by Offset, and by no more than Offset plus Margin.
type Skew struct {
	Offset, Margin time.Duration
	Basis          string // what was compared; empty if nothing was
}

// Replicaset is the members of one replicaset of a sharded cluster.
type Replicaset struct {
	Names   []string // that _bucket may give it as a peer
	Nodes   []*timeline.Node
	Ledgers []*Ledger // of those nodes that have one
}

// measurement is a skew at one time.
type measurement struct {
	Skew
	at timeline.Time
}

// series is the measurements between two nodes, by time.
type series struct {
	ahead, of *timeline.Node
	taken     []measurement
}

// Skews compares the clocks of a sharded cluster. Its replicasets share no row,
// so what a node's Clock says within one is carried over by the buckets that they exchanged.
type Skews struct {
	sets     []*Replicaset
	setOf    map[*timeline.Node]*Replicaset
	measured map[[2]*Replicaset][]*series
	offsets  map[[2]*timeline.Node]wal.Offset
	known    sync.Map // a cluster has many measurements and few pairs of nodes
}

// MeasureSkews goes through the transfers and the bootstrap of a cluster.
func MeasureSkews(sets []*Replicaset) *Skews {
	s := &Skews{sets: sets, setOf: map[*timeline.Node]*Replicaset{}, measured: map[[2]*Replicaset][]*series{}, offsets: map[[2]*timeline.Node]wal.Offset{}}
	for _, set := range sets {
		for _, node := range set.Nodes {
			s.setOf[node] = set
		}
		for _, first := range set.Ledgers {
			for _, second := range set.Ledgers {
				if first != second {
					s.offsets[[2]*timeline.Node{first.Node, second.Node}] = wal.OffsetOf(first.History, second.History)
				}
			}
		}
	}
	s.measureTransfers()
	s.measureBootstrap()
	for _, all := range s.measured {
		for _, pair := range all {
			slices.SortStableFunc(pair.taken, func(a, b measurement) int { return cmp.Compare(a.at, b.at) })
		}
	}
	return s
}

// add keeps a measurement between members of two replicasets, for both directions.
func (s *Skews) add(ahead, of *timeline.Node, m measurement) {
	for range 2 {
		sets := [2]*Replicaset{s.setOf[ahead], s.setOf[of]}
		at := slices.IndexFunc(s.measured[sets], func(pair *series) bool { return pair.ahead == ahead && pair.of == of })
		if at < 0 {
			at, s.measured[sets] = len(s.measured[sets]), append(s.measured[sets], &series{ahead: ahead, of: of})
		}
		s.measured[sets][at].taken = append(s.measured[sets][at].taken, m)
		ahead, of, m.Offset = of, ahead, -m.Offset
	}
}

// tightestAt returns the measurement that has the least margin by a time. Its Basis is empty if all are too far off.
func (pair *series) tightestAt(t timeline.Time) (best Skew) {
	next := sort.Search(len(pair.taken), func(i int) bool { return pair.taken[i].at >= t })
	for _, side := range []iter.Seq2[int, measurement]{slices.Backward(pair.taken[:next]), slices.All(pair.taken[next:])} {
		for _, m := range side {
			drift := driftBetween(m.at, t)
			if drift > UnmeasuredMargin || best.Basis != "" && drift >= best.Margin {
				break
			}
			if m.Margin += drift; best.Basis == "" || m.Margin < best.Margin {
				best = m.Skew
			}
		}
	}
	return best
}

// Between returns the tightest bound, at some time, on how far one node's clock runs ahead of another's.
func (s *Skews) Between(ahead, of *timeline.Node, t timeline.Time) Skew {
	switch {
	case ahead == of:
		return Skew{}
	case s.setOf[ahead] == nil || s.setOf[of] == nil:
		return Skew{Margin: UnmeasuredMargin}
	case s.setOf[ahead] == s.setOf[of]:
		return s.within(ahead, of, t)
	}
	type question struct {
		ahead, of *timeline.Node
		period    timeline.Time
	}
	asked := question{ahead, of, t / timeline.Time(skewPeriod)}
	known, ok := s.known.Load(asked)
	if !ok {
		known, _ = s.known.LoadOrStore(asked, s.tightest(ahead, of, (asked.period*timeline.Time(skewPeriod)).Add(skewPeriod/2)))
	}
	return known.(Skew)
}

func (s *Skews) tightest(a, b *timeline.Node, t timeline.Time) Skew {
	best := s.across(a, b, t)
	if best.Basis == ByTransfers {
		return best
	}
	for _, third := range s.sets {
		if third == s.setOf[a] || third == s.setOf[b] || len(third.Ledgers) == 0 {
			continue
		}
		there, back := s.across(a, third.Ledgers[0].Node, t), s.across(third.Ledgers[0].Node, b, t)
		if there.Basis == ByTransfers && back.Basis == ByTransfers && (best.Basis == "" || there.Margin+back.Margin < best.Margin) {
			best = Skew{there.Offset + back.Offset, there.Margin + back.Margin, "their transfers with a third replicaset"}
		}
	}
	return best
}

// across uses the measurements between the replicasets of two nodes.
func (s *Skews) across(a, b *timeline.Node, t timeline.Time) Skew {
	best := Skew{Margin: UnmeasuredMargin}
	for _, pair := range s.measured[[2]*Replicaset{s.setOf[a], s.setOf[b]}] {
		m := pair.tightestAt(t)
		for _, leg := range []Skew{s.within(a, pair.ahead, t), s.within(pair.of, b, t)} {
			m.Offset, m.Margin = m.Offset+leg.Offset, m.Margin+leg.Margin
		}
		if m.Basis != "" && (best.Basis == "" || m.Margin < best.Margin) {
			best = m
		}
	}
	return best
}

// within is what the nodes' clocks say of two members of a replicaset, narrowed by the bounds that their rows give.
func (s *Skews) within(ahead, of *timeline.Node, t timeline.Time) Skew {
	if ahead == of {
		return Skew{}
	}
	best := Skew{Margin: UnmeasuredMargin}
	if ahead.Clock.OffsetBasis != "" && of.Clock.OffsetBasis != "" {
		best = Skew{Margin: ahead.Margin(of), Basis: ahead.Clock.OffsetBasis}
	}
	rows, found := s.offsets[[2]*timeline.Node{of, ahead}]
	if !found {
		return best
	}
	applied := ahead.Clock.Offset - of.Clock.Offset
	least := rows.Least - applied - driftBetween(rows.LeastAt.Add(-of.Clock.Offset), t)
	most := rows.Most - applied + driftBetween(rows.MostAt.Add(-of.Clock.Offset), t)
	// A delay may be lag as well as skew, so a clock moves only as far as a bound demands.
	offset := min(max(0, least), most)
	if least > most+LeastMargin || best.Basis != "" && offset.Abs() > best.Margin {
		return best // a clock was set, or an author fetched its rows back
	}
	if best.Offset = offset; rows.MostAt.Known() && (best.Basis == "" || most-offset < best.Margin) {
		best.Margin, best.Basis = most-offset, "replicated rows"
	}
	return best
}

func driftBetween(a, b timeline.Time) time.Duration { return a.Sub(b).Abs() / driftShare }

// measureBootstrap uses the router's bootstrap, which reaches all replicasets
// within moments. An operator may have taken longer by hand, so the margin
// also covers clocks that agree.
func (s *Skews) measureBootstrap() {
	var firsts []timeline.Place
	for _, set := range s.sets {
		at, found := set.bootstrapped()
		if !found {
			continue
		}
		for _, other := range firsts {
			apart := at.Time.Sub(other.Time)
			m := measurement{Skew{Margin: apart.Abs() + time.Second, Basis: "the cluster's bootstrap"}, other.Time}
			if apart.Abs() > bootstrapTime {
				m.Offset = apart
			}
			if apart.Abs() < plausibleSkew {
				s.add(at.Node, other.Node, m)
			}
		}
		firsts = append(firsts, at)
	}
}

// bootstrapped returns the first row that made a bucket out of nothing: its author's copy, if the input has that.
func (r *Replicaset) bootstrapped() (at timeline.Place, found bool) {
	var created []*Change
	for _, l := range r.Ledgers {
		for _, changes := range l.changes {
			if i := slices.IndexFunc(changes, (*Change).Creates); i >= 0 {
				created = append(created, changes[i])
			}
		}
	}
	if len(created) == 0 {
		return at, false
	}
	earliest := slices.MinFunc(created, func(a, b *Change) int { return cmp.Or(cmp.Compare(a.At.Time, b.At.Time), cmp.Compare(a.ID, b.ID)) })
	if own := slices.IndexFunc(created, func(c *Change) bool { return c.Own && c.Row == earliest.Row }); own >= 0 {
		earliest = created[own]
	}
	return earliest.At, true
}
