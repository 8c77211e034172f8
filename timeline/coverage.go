package timeline

import (
	"cmp"
	"slices"
	"sort"
)

// Coverage says when a node's log would show what the node logged. It is the
// one answer to "may I conclude from the absence of a record?".
type Coverage struct {
	Period       // from the first record to the last; zero without a record that has a time
	Starts bool  // the first record is the first of a process
	Holes  []Gap // within the period or after it, by their start

	node  *Node
	files []logFile // by their start
	reach []Time    // the latest end among Holes up to each
}

// logFile is what one source holds of one node's log.
type logFile struct {
	Period
	opening, closing *Stream
	rotation         rotation
	records          int64
}

// Coverage returns that of the node's main log.
func (n *Node) Coverage() *Coverage {
	if n.coverage != nil {
		return n.coverage
	}
	return coverageOf(n)
}

// KeepCoverage works the coverage out once for later calls. The driver calls it
// when the node's streams or clock have changed, while nothing else uses the node.
func (n *Node) KeepCoverage() { n.coverage = coverageOf(n) }

func coverageOf(node *Node) *Coverage {
	c := &Coverage{node: node}
	numbers := map[*Source]int{}
	var levels Levels
	for _, stream := range node.Streams {
		if stream.Dump || stream.Side {
			continue
		}
		number, known := numbers[stream.Source]
		if !known {
			number, numbers[stream.Source] = len(c.files), len(c.files)
			c.files = append(c.files, logFile{opening: stream, closing: stream, rotation: rotationOf(stream.Source.Path)})
		}
		c.files[number].add(stream, node.PeriodOf(stream))
		levels |= stream.Levels
		for _, flaw := range stream.Flaws {
			c.Holes = append(c.Holes, node.gapOf(stream, flaw))
		}
	}
	slices.SortStableFunc(c.files, func(a, b logFile) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), a.rotation.compare(b.rotation))
	})
	for _, file := range c.files {
		if !c.From.Known() {
			c.Starts = file.opening.Starts
		}
		if c.Period = c.Widen(file.Period); file.opening.Source.Damaged {
			c.Holes = append(c.Holes, Gap{Period: file.Period, Cause: Unreadable, Node: node, Source: file.opening.Source})
		}
	}
	c.Holes = append(c.withoutMended(c.Holes), c.missingFiles()...)
	// One file may be a quiet day's, but a server that logs at the default level has some INFO records.
	if levels > Levels(0).With(NoLevel) && !levels.Has(Info) {
		c.Holes = append(c.Holes, Gap{Period: c.Period, Cause: NoInfo, Node: node, Source: c.files[len(c.files)-1].closing.Source})
	}
	slices.SortStableFunc(c.Holes, func(a, b Gap) int { return cmp.Compare(a.From, b.From) })
	var latest Time
	for _, hole := range c.Holes {
		latest = max(latest, cmp.Or(hole.To, EndOfTime))
		c.reach = append(c.reach, latest)
	}
	return c
}

// EndOfTime is later than any record.
const EndOfTime = Time(1<<63 - 1)

func (f *logFile) add(stream *Stream, period Period) {
	if f.records += stream.Records; !period.From.Known() {
		return
	}
	if !f.From.Known() || period.From < f.From {
		f.opening = stream
	}
	if period.To >= f.To {
		f.closing = stream
	}
	f.Period = f.Widen(period)
}

func (n *Node) gapOf(stream *Stream, flaw Flaw) Gap {
	whole := n.PeriodOf(stream)
	period := Period{cmp.Or(n.TimeOf(stream, flaw.From), whole.From), cmp.Or(n.TimeOf(stream, flaw.To), whole.To)}
	if flaw.Cause == Suppressed && flaw.To.Form == NoStamp {
		period.To = 0 // what was dropped may follow the last record
	}
	return Gap{Period: period, Cause: flaw.Cause, Node: n, Source: stream.Source, Line: flaw.Line}
}

// withoutMended drops the holes of an excerpt or a damaged copy that lies beside the whole log.
func (c *Coverage) withoutMended(holes []Gap) []Gap {
	flawed := map[*Source]bool{}
	for _, hole := range holes {
		flawed[hole.Source] = true
	}
	var whole []logFile // each ends later than the one before
	records := map[*Source]int64{}
	for _, file := range c.files {
		records[file.opening.Source] = file.records
		if !flawed[file.opening.Source] && file.From.Known() && (len(whole) == 0 || file.To > whole[len(whole)-1].To) {
			whole = append(whole, file)
		}
	}
	return slices.DeleteFunc(holes, func(hole Gap) bool {
		begun := sort.Search(len(whole), func(i int) bool { return whole[i].From > hole.From })
		// A twin in another format that has no more records went through the same filter.
		return begun > 0 && hole.To.Known() && whole[begun-1].To >= hole.To &&
			(hole.Cause != Filtered || whole[begun-1].records > records[hole.Source])
	})
}

// Gap returns a reason why the log may lack a record of the period. An open
// end of the period stands for that end of the log.
func (c *Coverage) Gap(period Period) (Gap, bool) {
	switch {
	case len(c.files) == 0:
		return Gap{Cause: NoLog, Node: c.node}, true
	case !c.From.Known() && period != Period{}:
		return Gap{Cause: NoTimes, Node: c.node}, true
	case period.From.Known() && period.From < c.From:
		return Gap{Period: Period{To: c.From}, Cause: BeginsLater, Node: c.node}, true
	}
	if hole, found := c.Hole(period); found || max(period.From, period.To) <= c.To {
		return hole, found
	}
	return Gap{Period: Period{From: c.To}, Cause: EndsEarlier, Node: c.node}, true
}

// Hole is Gap, but does not mind where the log begins and ends.
func (c *Coverage) Hole(period Period) (Gap, bool) {
	for i := sort.Search(len(c.reach), func(i int) bool { return c.reach[i] >= period.From }); i < len(c.Holes); i++ {
		hole := c.Holes[i]
		if !hole.Overlaps(period) {
			break
		}
		// The records at both ends of a missing file are there.
		if hole.Cause != MissingFile || hole.From != period.To && (hole.To != period.From || !hole.To.Known()) {
			return hole, true
		}
	}
	return Gap{}, false
}

// HoleAfter finds a reason why the log may not show what followed a time. Where the log ends is none.
func (c *Coverage) HoleAfter(t Time) (Gap, bool) {
	hole, found := c.Hole(Period{From: t})
	if !found && t > c.To { // a filtered log went on after the last record that was kept
		hole, found = c.Hole(Period{From: c.To})
		return hole, found && hole.IsFilter()
	}
	return hole, found && (hole.Cause != MissingFile || hole.To.Known())
}

// Covers reports whether the log would show all that the node logged in the period.
func (c *Coverage) Covers(period Period) bool {
	_, lacking := c.Gap(period)
	return !lacking
}

// Unbroken reports whether the log holds every record between two of its own.
func (c *Coverage) Unbroken(first, last Place) bool {
	if !first.Time.Known() || !last.Time.Known() {
		_, broken := c.Hole(Period{})
		return first.Source == last.Source && !broken
	}
	_, broken := c.Hole(Period{min(first.Time, last.Time), max(first.Time, last.Time)})
	return !broken
}

// HasLog reports whether the node has a main log at all.
func (c *Coverage) HasLog() bool { return len(c.files) > 0 }

// InOneFile reports whether a single file holds the period, so that nothing rests on how files were joined.
func (c *Coverage) InOneFile(period Period) bool {
	begun := sort.Search(len(c.files), func(i int) bool { return c.files[i].From > period.From })
	const copies = 8 // of one file, which are all that can begin within it
	return slices.ContainsFunc(c.files[max(0, begun-copies):begun], func(file logFile) bool { return file.To >= cmp.Or(period.To, c.To) })
}
