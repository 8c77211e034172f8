package export

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// entry is the text of one row: a record, its first line, or a further one.
type entry struct {
	offset    int64 // in the spool
	length    int32
	line      int32
	own       timeline.Time // of its header, nominally
	collected timeline.Stamp
	kind      uint32 // a hash of how it starts
	writer    uint32 // a hash of who wrote its header

	opens, starts       bool // a record; a process
	indented, partial   bool
	verbatim, opensYAML bool
}

func (e *entry) time() timeline.Time { return cmp.Or(e.collected.Nominal(), e.own) }

// steps counts how often a time rises and falls from one record to the next.
type steps struct{ up, down int }

func (s *steps) add(from, to timeline.Time) {
	switch {
	case !from.Known() || !to.Known():
	case to > from:
		s.up++
	case to < from:
		s.down++
	}
}

func (s steps) falling() bool { return s.down > 2*s.up }

// shuffled tells rows in no order from threads that overtake each other, and from a clock that was set back.
func (s steps) shuffled() bool { return s.down > 2 && 4*s.down > s.up }

// direction is how an export lists its rows. All of its logs are evidence.
type direction struct {
	collected, own steps
	withinTies     steps // of their own stamps, among records that the store gives one time
	starts         steps // whether the first record of a process stands before or after those of its time
	linesAbove     int   // votes that a record's further lines stand before its header

	// The pairs of a header's kind and that of the lines above or below it.
	// Like records go on alike, so the true side has fewer.
	above, below map[[2]uint32]bool
}

func directionOf(logs ...*hostLog) *direction {
	d := &direction{above: map[[2]uint32]bool{}, below: map[[2]uint32]bool{}}
	for _, log := range logs {
		d.addRecords(log.entries)
	}
	return d
}

func (d *direction) addRecords(entries []entry) {
	latest := map[uint32]*entry{}
	for i := range entries {
		e := &entries[i]
		if !e.opens {
			continue
		}
		if before := latest[e.writer]; before != nil {
			d.collected.add(before.collected.Nominal(), e.collected.Nominal())
			d.own.add(before.own, e.own)
			switch {
			case before.time() != e.time():
			case before.own != e.own:
				d.withinTies.add(before.own, e.own)
			case before.starts:
				d.starts.up++
			case e.starts:
				d.starts.down++
			}
		}
		latest[e.writer] = e
	}
}

// addFurtherLines weighs to which header each group of lines without one belongs.
// unfinished reports whether a header's line is JSON or an event that cannot be read without more.
func (d *direction) addFurtherLines(entries []entry, unfinished func(*entry) bool) {
	const byTime, byEvent, byIndent = 4, 4, 2
	for from := 0; from < len(entries); from++ {
		to := from
		for to < len(entries) && !entries[to].opens {
			to++
		}
		if from == 0 && to > 0 && entries[0].indented { // the end of a stack trace, as no title is
			d.linesAbove += byIndent
		}
		if from < to && from > 0 && to < len(entries) {
			upper, first, last, lower := &entries[from-1], &entries[from], &entries[to-1], &entries[to]
			if first.collected.Form != timeline.NoStamp {
				d.linesAbove += byTime * cmp.Compare(upper.time().Sub(first.time()).Abs(), last.time().Sub(lower.time()).Abs())
			}
			if unfinished(lower) || last.opensYAML {
				d.linesAbove += byEvent
			}
			if unfinished(upper) || first.opensYAML {
				d.linesAbove -= byEvent
			}
			if first.indented && !last.indented { // a stack trace ends in frames
				d.linesAbove += byIndent
			} else if last.indented && !first.indented {
				d.linesAbove -= byIndent
			}
			d.below[[2]uint32{upper.kind, first.kind}], d.above[[2]uint32{lower.kind, last.kind}] = true, true
		}
		from = to
	}
}

func (d *direction) newestFirst() bool {
	return d.collected.falling() || d.collected == steps{} && d.own.falling()
}

// tiesRise reports whether a list that is newest first has the records of one time oldest first.
func (d *direction) tiesRise() bool {
	const share = 3 // fewer are threads that overtook each other
	if share*(d.withinTies.up+d.withinTies.down) > d.own.up+d.own.down {
		return d.withinTies.up > d.withinTies.down
	}
	return d.starts.up > d.starts.down
}

// oldestFirst turns a log round. Where nothing shows to which header the further
// lines belong, rows of a store are taken to be reversed one by one, and bare lines not.
func (d *direction) oldestFirst(entries []entry, wrapped bool) []entry {
	if votes := d.linesAbove + len(d.below) - len(d.above); votes > 0 || votes == 0 && wrapped && !d.tiesRise() {
		slices.Reverse(entries)
		return entries
	}
	records := recordsOf(entries)
	slices.Reverse(records)
	for from := 0; from < len(records) && d.tiesRise(); {
		to := from + 1
		for to < len(records) && records[to][0].time() == records[from][0].time() {
			to++
		}
		slices.Reverse(records[from:to])
		from = to
	}
	return slices.Concat(records...)
}

// recordsOf cuts entries before each header.
func recordsOf(entries []entry) (records [][]entry) {
	from := 0
	for to := 1; to <= len(entries); to++ {
		if to == len(entries) || entries[to].opens {
			records, from = append(records, entries[from:to]), to
		}
	}
	return records
}

// sortIfShuffled sorts the rows of a store that gave them in no order, or in several lists.
func (l *hostLog) sortIfShuffled() {
	d := directionOf(l)
	timed := !slices.ContainsFunc(l.entries, func(e entry) bool { return e.collected.Form == timeline.NoStamp })
	if timed && (d.collected.shuffled() || l.batches > 1 && d.collected.down > 0) {
		slices.SortStableFunc(l.entries, func(a, b entry) int { return cmp.Compare(a.time(), b.time()) })
		d = directionOf(l)
	}
	if d.own.shuffled() {
		records := recordsOf(l.entries)
		slices.SortStableFunc(records, func(a, b []entry) int { return cmp.Compare(a[0].own, b[0].own) })
		l.entries = slices.Concat(records...)
	}
}
