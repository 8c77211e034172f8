package vshard

import (
	"cmp"
	"math"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
)

// shortfall is what one copy of a key lacks of the writes that the cluster took.
type shortfall struct {
	owner         *instance // nil if the bucket has none
	found, wanted wal.State
	missing       []*write // oldest first; a tuple that predates the xlogs counts as one
	overwritten   bool     // it has them all, but an older one came last
	twoInserts    bool     // two inserts took the key, so wanted drops one of them
	doubt         bool     // whether it lacks anything depends on the clocks, or on rows that are not in the input
	unordered     bool     // what it should hold depends on the clocks
	mended        bool     // it lacks nothing, as a later write put the right tuple there
}

// compare holds an owner's copy of the key against all writes to it, wherever
// they were taken. It returns nil if each is there, or was superseded there.
func (h *keyHistory) compare(owner *instance) *shortfall {
	s := &shortfall{owner: owner, found: wal.State{Known: true}}
	var steps []step
	var start *origin
	if owner != nil {
		s.found = h.stateAt(owner, atEnd)
		steps, start = h.lineage(owner, atEnd, math.MaxInt)
	}
	m := merge{history: h, start: wal.State{Known: true}, concurrent: map[*write]bool{}}
	had := map[*write]bool{}
	for i, step := range steps {
		if had[step.write] = true; step.entry != step.write.Entry && h.predecessor(step.write) != writeAt(steps, i+1) {
			m.concurrent[step.write] = true // its author had applied something else before it
		}
	}
	own := start
	if start == nil {
		if start = h.firstTuple(); start != nil {
			s.missing = append(s.missing, start.write)
		}
	}
	if m.startAssumed = start == nil; start != nil {
		m.start = start.State
	}
	for _, w := range h.writes {
		included, doubt := false, false
		if w.purpose == applied && start != nil && !had[w] {
			included, doubt = start.includes(w)
			if included && w.in.set != start.in.set && h.neverSent(w) {
				included, doubt = false, true
			}
		}
		if w.purpose != applied || included {
			continue
		}
		if m.writes = append(m.writes, w); !had[w] {
			s.missing, m.concurrent[w], s.doubt = append(s.missing, w), true, s.doubt || doubt
		}
	}
	if len(s.missing) == 0 && len(m.concurrent) == 0 {
		return nil
	}
	s.doubt = s.doubt || slices.ContainsFunc(h.writes, (*write).ambiguous)
	slices.SortStableFunc(s.missing, func(a, b *write) int {
		return cmp.Compare(h.cluster.commonTime(a.takenBy()), h.cluster.commonTime(b.takenBy()))
	})
	s.doubt = s.doubt || own != nil && len(s.missing) > 0 && own.maySupersede(s.missing[0])
	return m.judge(s)
}

// neverSent reports whether a write's author dropped its copy of the bucket without sending it.
func (h *keyHistory) neverSent(w *write) bool {
	sent := slices.ContainsFunc(w.in.set.sendings[h.bucket], func(r *record) bool { return r.Seen.Covers(w.Row) })
	return !sent && w.in.ledger.Unbroken && w.in.set.master != nil && w.in.set.master.ledger != nil &&
		(w.in.ledger.Final(h.bucket).Status.Discarded() || w.in.set.final.status(h.bucket) == vshard.Absent)
}

// merge applies writes that several copies took, as one server would have.
type merge struct {
	history      *keyHistory
	start        wal.State
	startAssumed bool // no tuple is known to precede all the writes
	writes       []*write
	concurrent   map[*write]bool // only the clocks say where these come among the others
}

func (m *merge) judge(s *shortfall) *shortfall {
	order := m.order(0)
	result := m.apply(order)
	s.wanted, s.twoInserts = result.State, result.twoInserts
	if m.leaves(result, s) {
		if s.mended = result.rewritten && len(s.missing) > 0; s.mended {
			return s
		}
		return nil
	}
	if len(s.missing) == 0 {
		if !s.found.Known || !s.wanted.Known {
			return nil
		}
		s.overwritten, s.missing = true, order[len(order)-1:]
	}
	for _, lean := range []int{-1, 1} {
		other := m.apply(m.order(lean))
		s.doubt, s.unordered = s.doubt || m.leaves(other, s), s.unordered || !wal.Equal(other.Tuple, result.Tuple)
	}
	return s
}

// leaves reports whether an order of the writes ends in what the owner holds.
func (m *merge) leaves(result merged, s *shortfall) bool {
	if result.Known && s.found.Known {
		return wal.Equal(result.Tuple, s.found.Tuple) && !result.twoInserts
	}
	return result.superseded
}

// order sorts the writes by time, but each after the one that its author had
// applied. lean moves those concurrent by the clocks' margin: -1, 0 or 1 times.
func (m *merge) order(lean int) []*write {
	c := m.history.cluster
	reference := first(m.writes, func(w *write) bool { return !m.concurrent[w] })
	times := map[*write]timeline.Time{}
	var timeOf func(w *write) timeline.Time
	timeOf = func(w *write) timeline.Time {
		if t, ok := times[w]; ok {
			return t
		}
		at := w.takenBy()
		l := c.lead(at, timeline.Place{Node: cmp.Or(reference, m.writes[0]).in.Node, Time: at.Time})
		if times[w] = at.Time.Add(l.by); m.concurrent[w] {
			times[w] += timeline.Time(lean) * timeline.Time(l.margin)
		}
		before := m.history.predecessor(w)
		if lean < 0 && !w.Own() { // a replica may have logged it any time later, and after rows that its author never saw
			for times[w] = 0; before != nil && before.in.set == w.in.set && before.Row.Origin != w.Row.Origin; {
				before = m.history.predecessor(before)
			}
		}
		if before != nil {
			times[w] = max(times[w], timeOf(before)+1)
		}
		return times[w]
	}
	for _, w := range m.writes {
		timeOf(w)
	}
	return slices.SortedStableFunc(slices.Values(m.writes), func(a, b *write) int { return cmp.Compare(times[a], times[b]) })
}

type merged struct {
	wal.State
	twoInserts bool
	superseded bool // a whole tuple or a delete that the owner has comes after all that is concurrent
	rewritten  bool // and it is what those writes add up to
}

func (m *merge) apply(order []*write) merged {
	result := merged{State: m.start}
	if m.startAssumed && len(order) > 0 && order[0].Before.Tuple != nil && m.history.predecessor(order[0]) == nil {
		result.State = order[0].Before
	}
	for _, w := range order {
		before := result.State
		if blind := len(w.Request.Ops) == 0; blind {
			result.State = w.After
			same := before.Known && wal.Equal(before.Tuple, w.After.Tuple)
			result.twoInserts = w.Request.Type == timeline.Insert && before.Tuple != nil && !same
			result.superseded, result.rewritten = true, same && !wal.Equal(w.Before.Tuple, w.After.Tuple) || result.rewritten
		} else if before.Known {
			tuple, err := wal.After(before.Tuple, &w.Request, w.Definition())
			result.State = wal.State{Known: err == nil, Tuple: tuple}
		}
		if m.concurrent[w] {
			result.superseded, result.rewritten = false, false
		}
	}
	return result
}
