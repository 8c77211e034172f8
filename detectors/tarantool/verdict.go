package tarantool

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// verdict is the state of a replica set's data, with all that it rests on.
type verdict struct {
	set      *replicaSet
	own      *wal.History // the master's or, without its files, the longest history
	pairings []*pairing

	differences []difference // by key; a key comes once for each copy that differs in it
	mended      []difference
	harms       []harm // worst first
	doubts      []doubt
	lags        []string // a clause on each copy that only lags

	differencesOf, mendedOf map[any][]difference // by cause
	harmful                 map[any]bool         // the causes of harms
	doubted                 map[string]bool      // the sentences of doubts
}

// harm is one proven cause of loss or divergence.
type harm struct {
	status  detectors.DataStatus
	cause   any    // as in a suspect
	clause  string // the summary, less the keys
	keyless bool   // no file names its keys
}

// doubt is why the input cannot tell.
type doubt struct {
	sentence string
	collect  []*timeline.Node
}

func (s *replicaSet) judge() *verdict {
	v := &verdict{set: s, own: s.HistoryOf(s.master()), harmful: map[any]bool{}, doubted: map[string]bool{}}
	if copies := slices.DeleteFunc(s.Current(), s.gone); v.own == nil && len(copies) > 0 {
		v.own = slices.MaxFunc(copies, func(a, b *wal.History) int { return cmp.Compare(a.End.Replicated().Sum(), b.End.Replicated().Sum()) })
	}
	for _, other := range s.Histories {
		if v.own != nil && other != v.own {
			p := s.pair(v.own, other)
			differences, mended := p.settle()
			v.pairings, v.differences, v.mended = append(v.pairings, p), append(v.differences, differences...), append(v.mended, mended...)
		}
	}
	v.attribute()
	v.addEmptyStart()
	slices.SortStableFunc(v.differences, func(a, b difference) int { return compareKeys(a.key, b.key) })
	slices.SortStableFunc(v.mended, func(a, b difference) int { return compareKeys(a.key, b.key) })
	v.mended = slices.DeleteFunc(v.mended, func(d difference) bool {
		_, differs := slices.BinarySearchFunc(v.differences, d.key, func(d difference, key spaceKey) int { return compareKeys(d.key, key) })
		return differs
	})
	v.differencesOf, v.mendedOf = byCause(v.differences), byCause(v.mended)
	v.findHarms()
	slices.SortStableFunc(v.harms, func(a, b harm) int { return a.status.Compare(b.status) })
	v.findDoubts()
	return v
}

// attribute gives the differences that only snapshots show to a cause that a log shows.
func (v *verdict) attribute() {
	s := v.set
	var keyless []*loss // the first of each author
	for _, l := range s.review().losses {
		if l.mayHarm() && !l.keys.exact() && !slices.ContainsFunc(keyless, func(first *loss) bool { return first.author == l.author }) && !l.witnessesGone() {
			keyless = append(keyless, l)
		}
	}
	attribute := func(d *difference) {
		if d.isDroppedBy(v.own.Node) && v.thirdCopyAgrees(*d) {
			d.cause = nil
		}
		if d.cause != nil {
			return
		}
		for _, l := range keyless {
			if l.author == v.own.Node || l.author == d.other.Node {
				d.cause = l
				return
			}
		}
		if dropped := cmp.Or(s.forcedStartOf(d.other.Node), s.forcedStartOf(v.own.Node)); dropped != nil && (dropped.node != v.own.Node || !v.thirdCopyAgrees(*d)) {
			d.cause = *dropped
		}
	}
	for _, list := range [][]difference{v.differences, v.mended} {
		for i := range list {
			attribute(&list[i])
		}
	}
}

// thirdCopyAgrees reports whether a copy that has owed nothing to a forced start holds the tuple that serves.
func (v *verdict) thirdCopyAgrees(d difference) bool {
	s, start := v.set, v.set.forcedStartOf(v.own.Node)
	return slices.ContainsFunc(v.pairings, func(p *pairing) bool {
		born := s.LogOf(p.other.Node).Current().Born
		if p.other == d.other || s.gone(p.other) || len(p.doubts) > 0 || s.forcedStartOf(p.other.Node) != nil || born.Known() && born.Time >= start.at.Time {
			return false
		}
		return !p.differs[d.key] && p.other.End.Covers(d.other.End)
	})
}

// byCause keeps the order within each cause.
func byCause(differences []difference) map[any][]difference {
	if len(differences) > 0 && !slices.ContainsFunc(differences, func(d difference) bool { return d.cause != differences[0].cause }) {
		return map[any][]difference{differences[0].cause: differences} // they may be many, and need no copy
	}
	caused := map[any][]difference{}
	for _, d := range differences {
		caused[d.cause] = append(caused[d.cause], d)
	}
	return caused
}

func anyProven(differences []difference) bool {
	return slices.ContainsFunc(differences, func(d difference) bool { return d.proven })
}

func (v *verdict) status() detectors.DataStatus {
	switch {
	case len(v.harms) > 0:
		return v.harms[0].status
	case len(v.set.stalls()) > 0:
		return detectors.Stalled
	case len(v.doubts) > 0:
		return detectors.Unknown
	case len(v.lags) > 0:
		return detectors.Behind
	}
	return detectors.Whole
}
