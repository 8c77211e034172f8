package tarantool

import (
	"fmt"
	"math"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// suspectTuples compares the newest snapshots, which show what the xlogs no longer do.
func (p *pairing) suspectTuples() {
	if earlier := p.own.Earlier.Min(p.other.Earlier); earlier != p.common {
		p.compareSnapshots(p.own.Base(p.own.Earlier), p.other.Base(p.other.Earlier))
	}
	if p.set.gone(p.other) {
		return
	}
	for _, h := range []*wal.History{p.own, p.other} {
		// Its peer's rows cannot stand in for the rest: it may have had others under those LSNs, or changed them.
		if logged := p.set.LogOf(h.Node).Current().Last; !h.End.Covers(logged) {
			p.doubts = append(p.doubts, fmt.Sprintf("The files of %s end at %v, and its log shows it at %v.", h.Name(), h.End.Replicated(), logged.Replicated()))
		}
	}
	from, ok := p.compareSnapshots(p.own.Base(p.own.End), p.other.Base(p.other.End))
	if !ok {
		from, ok = p.compareSnapshots(p.own.Base(p.common), p.other.Base(p.common))
	}
	if !ok && (!p.wholeInXlogs(p.own) || !p.wholeInXlogs(p.other)) {
		p.doubts = append(p.doubts, fmt.Sprintf("The tuples of %s and %s cannot be brought to a common vclock: a snapshot of each is needed, with the xlogs since the older one.",
			p.own.Name(), p.other.Name()))
		return
	}
	for _, h := range []*wal.History{p.own, p.other} {
		dropped := p.set.droppedBy(h)
		for origin := timeline.ReplicaID(1); int(origin) < origins; origin++ {
			lacking := slices.DeleteFunc(h.Lacks(wal.Span{Origin: origin, From: from[origin] + 1, To: p.common[origin]}), func(rows wal.Span) bool {
				return rows.CoveredBy(dropped)
			})
			if len(lacking) > 0 {
				p.doubts = append(p.doubts, fmt.Sprintf("%v of replica id %d are in no readable xlog of %s.", lacking[0], origin, h.Name()))
			}
		}
	}
}

func (p *pairing) wholeInXlogs(h *wal.History) bool {
	return len(h.Xlogs) > 0 && h.Xlogs[0].Start.Replicated().Sum() == 0
}

// compareSnapshots returns up to where the comparison speaks for the tuples.
func (p *pairing) compareSnapshots(a, b *timeline.WALFile) (upTo timeline.VClock, ok bool) {
	if a == nil || b == nil {
		return upTo, false
	}
	if !p.comparison(a, b, suspect{}).Run() && len(p.suspects) < maxKeys {
		return timeline.VClock{}, false
	}
	return a.Start.Max(b.Start), true
}

func (p *pairing) comparison(a, b *timeline.WALFile, why suspect) *wal.TupleComparison {
	limit := a.Start.Max(b.Start)
	if len(p.set.Writers()) > 1 { // a row that is in one snapshot only may have raced with a later one
		limit = limit.Max(p.common)
	}
	return &wal.TupleComparison{
		Reader: p.set.input, Snapshots: [2]*timeline.WALFile{a, b}, Limit: limit,
		Histories: [2]*wal.History{p.own.Continued(p.other), p.other.Continued(p.own)},
		Dropped:   [2][]wal.Span{p.set.droppedBy(p.own), p.set.droppedBy(p.other)},
		NewStore:  func() wal.Store { return p.set.input.Scratch() },
		Report:    func(space uint32, key wal.Key) bool { return p.noteKey(spaceKey{space, key}, why) },
	}
}

// suspectUnnamed takes from the snapshots the keys of rows that one copy will never get, and that are in no xlog any more.
func (p *pairing) suspectUnnamed() {
	s, why := p.set, p.unnamed
	if why == nil && len(p.doubts) > 0 && (s.holdsRivalTuple(p.own.Node) == p.other.Node || s.holdsRivalTuple(p.other.Node) == p.own.Node) {
		why = &suspect{concurrency{}, true}
	}
	a, b := p.own.Base(p.own.End), p.other.Base(p.other.End)
	if why == nil || a == nil || b == nil || s.storesBuckets() {
		return
	}
	comparison := p.comparison(a, b, *why)
	comparison.Dropped[0] = append(comparison.Dropped[0], beyond(p.ownLimit.Max(p.own.End))...)
	comparison.Dropped[1] = append(comparison.Dropped[1], beyond(p.otherLimit.Max(p.other.End))...)
	if comparison.Run() || len(p.suspects) >= maxKeys {
		return
	}
	// No xlog brings the snapshots together, so any key in which the copies differ may be one.
	comparison = p.comparison(a, b, *why)
	for side, h := range []*wal.History{p.own, p.other} {
		base, alone := comparison.Snapshots[side], *h
		alone.Xlogs, alone.Snapshots = nil, []*timeline.WALFile{base}
		comparison.Histories[side], comparison.Dropped[side] = &alone, beyond(base.Start)
		var written keySet
		for _, rows := range beyond(base.Start) {
			s.collectKeys(&written, h, rows)
		}
		p.note(&written, *why)
	}
	comparison.Run()
}

// beyond returns all replicated rows that a vclock does not cover.
func beyond(clock timeline.VClock) (spans []wal.Span) {
	for origin := timeline.ReplicaID(1); int(origin) < origins; origin++ {
		spans = append(spans, wal.Span{Origin: origin, From: clock[origin] + 1, To: math.MaxInt64 - 1})
	}
	return spans
}
