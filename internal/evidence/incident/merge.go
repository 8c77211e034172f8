package incident

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/replforensics/replforensics/timeline"
)

// merge yields the entries of a node's chains in time order, keeping each
// chain's own order. Where chains overlap, it drops the copies.
func (in *Incident) merge(waiting []*chain, wanted selection, yield func(*Entry) bool) bool {
	var active []*cursor
	var copies copyFilter
	for len(waiting)+len(active) > 0 {
		earliest := 0
		for i, cursor := range active {
			if cursor.order < active[earliest].order {
				earliest = i
			}
		}
		if len(waiting) > 0 && (len(active) == 0 || waiting[0].first <= active[earliest].order.Add(timeline.Disorder)) {
			if cursor := in.newCursor(waiting[0], wanted); cursor.next() {
				active = append(active, cursor)
			}
			waiting = waiting[1:]
			continue
		}
		cursor := active[earliest]
		if !copies.isCopy(cursor, len(active) > 1) && !yield(&cursor.entry) {
			return false
		}
		if !cursor.next() {
			active = slices.Delete(active, earliest, earliest+1)
		}
	}
	return true
}

// copyFilter knows a record by its wall time and headline, which a plain log
// shares with its JSON twin. A line that one file repeats is no copy: it counts
// as often as the chain with the most has it.
type copyFilter struct {
	until         timeline.Time // of the last overlap, with a margin
	since         timeline.Time // when recent was begun
	recent, older map[recordKey]*sightings
}

type recordKey struct {
	wall     timeline.Time
	headline uint64
}

type sightings struct {
	most    int
	byChain []chainCount
}

type chainCount struct {
	chain *chain
	count int
}

func (f *copyFilter) isCopy(c *cursor, overlapping bool) bool {
	if overlapping {
		f.until = c.order.Add(timeline.Disorder)
	}
	if c.order > f.until {
		return false
	}
	if f.recent == nil || c.order.Sub(f.since) > timeline.Disorder {
		clear(f.older)
		f.since, f.older, f.recent = c.order, f.recent, f.older
		if f.recent == nil {
			f.recent = map[recordKey]*sightings{}
		}
	}
	key := recordKey{c.entry.Record.Stamp.Wall, xxhash.Sum64(c.entry.Record.Headline())}
	seen := f.recent[key]
	if seen == nil {
		if seen = f.older[key]; seen == nil {
			seen = &sightings{}
		}
		f.recent[key] = seen
	}
	return !seen.add(c.chain)
}

// add reports whether no other chain has had the record this often.
func (s *sightings) add(from *chain) bool {
	i := slices.IndexFunc(s.byChain, func(c chainCount) bool { return c.chain == from })
	if i < 0 {
		i, s.byChain = len(s.byChain), append(s.byChain, chainCount{chain: from})
	}
	s.byChain[i].count++
	novel := s.byChain[i].count > s.most
	s.most = max(s.most, s.byChain[i].count)
	return novel
}
