package logtext

import (
	"bytes"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

const (
	// Pause is the shortest time without a record that counts as a silence.
	Pause = 5 * time.Minute
	// maxRuns bounds the cost of shuffled or very sparse lines in one block.
	maxRuns = 512
)

// Writer tells apart the streams within one source.
type Writer struct {
	Grammar      int
	Label, Name  string
	YearlessTime bool // such stamps cannot be compared with others
}

// Run is the records of one writer within a block, up to a restart, a pause or a step back in time.
type Run struct {
	Writer              Writer
	FirstLine, LastLine int
	First, Last         timeline.Stamp // the earliest and the latest
	Opening, Closing    timeline.Time  // of the first and the last stamped record, nominally
	Records             int64
	Levels              timeline.Levels
	Starts              bool
	Zone                ZoneVote
}

// ZoneVote counts the records whose stamps run ahead of their collector's by the same zone.
type ZoneVote struct {
	Offset  time.Duration
	Records int64
}

// Add keeps the offset that most records have, if any has a majority.
func (v *ZoneVote) Add(other ZoneVote) {
	switch {
	case v.Offset == other.Offset:
		v.Records += other.Records
	case v.Records < other.Records:
		*v = other
	}
}

// Steps counts how often the time rises and falls from one record to the next of its writer.
func Steps(records []Record) (up, down int) {
	for i := 1; i < len(records); i++ {
		before, record := &records[i-1], &records[i]
		switch {
		case before.Stamp.Wall == record.Stamp.Wall || record.Stamp.Form == timeline.NoStamp:
		case before.Run == record.Run && before.Stamp.Wall < record.Stamp.Wall:
			up++
		case !before.sameWriter(record) && (len(record.Label) == 0 || before.Stamp.Form != record.Stamp.Form):
		case before.Stamp.Nominal() < record.Stamp.Nominal():
			up++
		default:
			down++
		}
	}
	return up, down
}

// Runs groups the records of a block, and sets their Run.
func Runs(records []Record) []Run {
	var runs []Run
	open := map[Writer]int{}
	for i := range records {
		record := &records[i]
		var writer Writer
		number, known := 0, i > 0 && record.sameWriter(&records[i-1])
		if known {
			number = records[i-1].Run
			writer = runs[number].Writer
		} else {
			writer = Writer{record.Grammar, string(record.Label), string(record.Writer), record.Stamp.Form == timeline.Yearless}
			number, known = open[writer]
		}
		if !known || len(runs) < maxRuns && runs[number].endsBefore(record) {
			number, open[writer] = len(runs), len(runs)
			runs = append(runs, Run{Writer: writer, FirstLine: record.Line, Starts: record.Starts})
		}
		record.Run = number
		runs[number].add(record)
	}
	return runs
}

func (r *Record) sameWriter(other *Record) bool {
	return r.Grammar == other.Grammar && r.Stamp.Form == other.Stamp.Form &&
		bytes.Equal(r.Writer, other.Writer) && bytes.Equal(r.Label, other.Label)
}

func (r *Run) endsBefore(record *Record) bool {
	if record.Starts || record.Stamp.Form == timeline.NoStamp || !r.Closing.Known() {
		return record.Starts
	}
	step := record.Stamp.Nominal().Sub(r.Closing)
	return step >= Pause || step < -timeline.Disorder
}

func (r *Run) add(record *Record) {
	r.Records++
	r.LastLine, r.Levels = record.Line, r.Levels.With(record.Level)
	if record.Stamp.Form == timeline.NoStamp {
		return
	}
	if record.collected.Known() {
		const zoneStep, longestDelay, widestZone = 15 * time.Minute, 10 * time.Second, 14 * time.Hour
		ahead := record.Stamp.Wall.Sub(record.collected)
		if zone := ahead.Round(zoneStep); (ahead-zone).Abs() <= longestDelay && zone.Abs() <= widestZone {
			r.Zone.Add(ZoneVote{zone, 1})
		}
	}
	r.Closing = record.Stamp.Nominal()
	if !r.Opening.Known() {
		r.Opening = r.Closing
	}
	Widen(&r.First, &r.Last, record.Stamp)
}

// Widen makes the range from first to last include stamp.
func Widen(first, last *timeline.Stamp, stamp timeline.Stamp) {
	switch {
	case stamp.Form == timeline.NoStamp:
	case first.Form == timeline.NoStamp:
		*first, *last = stamp, stamp
	case stamp.Nominal() >= last.Nominal():
		*last = stamp
	case stamp.Nominal() < first.Nominal():
		*first = stamp
	}
}
