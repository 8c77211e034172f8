package chronicle

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/timeline"
)

// Selection is a part of an incident.
type Selection struct {
	Window timeline.Period
	Keep   func(*Entry) bool // nil keeps all
}

// Of merges all that is selected of some nodes. Snapshots are left out: their
// rows are a state, and have no time.
func (s Selection) Of(in *incident.Incident, nodes ...*timeline.Node) iter.Seq[*Entry] {
	var sequences []iter.Seq[*Entry]
	for _, node := range nodes {
		sequences = append(sequences, s.filter(Records(in, node, s.Window)), s.filter(rows(in, node, s.Window)), s.filter(Dumps(in, node)))
	}
	return Merge(sequences...)
}

func (s Selection) filter(entries iter.Seq[*Entry]) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		for entry := range entries {
			if s.Window.Touches(entry.Time, entry.Time) && (s.Keep == nil || s.Keep(entry)) && !yield(entry) {
				return
			}
		}
	}
}

// Records streams the log records of a node in the order written.
func Records(in *incident.Incident, node *timeline.Node, window timeline.Period) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		var entry Entry
		for read := range in.Records(node, window) {
			entry = Entry{Place: read.Place, Medium: Log, Stamp: read.Record.Stamp, Level: read.Record.Level, Kind: read.Kind, record: read}
			if !yield(&entry) {
				return
			}
		}
	}
}

// Events streams the events of some kinds in a node's logs. That reads far less
// than Records, but the entries lack the level, logger and text of their records.
func Events(in *incident.Incident, node *timeline.Node, kinds []timeline.Kind) iter.Seq[*Entry] {
	return events(in, node, Log, kinds)
}

// Dumps streams the events of a node's dumps: those with a time in its order, then the others.
func Dumps(in *incident.Incident, node *timeline.Node) iter.Seq[*Entry] {
	var kinds []timeline.Kind
	for _, stream := range node.Streams {
		if stream.Dump {
			kinds = slices.AppendSeq(kinds, maps.Keys(stream.Kinds))
		}
	}
	slices.Sort(kinds)
	all := events(in, node, Dump, slices.Compact(kinds))
	dated := Selection{Keep: func(entry *Entry) bool { return entry.Time.Known() }}
	undated := Selection{Keep: func(entry *Entry) bool { return !entry.Time.Known() }}
	return Merge(sortedInBatches(dated.filter(all)), undated.filter(all))
}

// sortedInBatches orders the rows of a table, which may come in any order, in
// flat memory. A dump of more dated events is a history, and in order already.
func sortedInBatches(events iter.Seq[*Entry]) iter.Seq[*Entry] {
	const batchSize = 4096
	return func(yield func(*Entry) bool) {
		var batch []Entry
		flush := func() bool {
			slices.SortStableFunc(batch, func(a, b Entry) int { return cmp.Compare(a.Time, b.Time) })
			for i := range batch {
				if !yield(&batch[i]) {
					return false
				}
			}
			batch = batch[:0]
			return true
		}
		for event := range events {
			if batch = append(batch, *event); len(batch) == batchSize && !flush() {
				return
			}
		}
		flush()
	}
}

func events(in *incident.Incident, node *timeline.Node, medium Medium, kinds []timeline.Kind) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		if len(kinds) == 0 {
			return
		}
		var entry Entry
		for event := range in.Events(node, kinds...) {
			entry = Entry{Place: event.Place, Medium: medium, Stamp: event.Stamp, Kind: event.Payload.Kind(), payload: event.Payload}
			if event.Stream.Dump == (medium == Dump) && !yield(&entry) {
				return
			}
		}
	}
}

// Period returns the times of the first and the last entry of some nodes.
func Period(nodes []*timeline.Node) (period timeline.Period) {
	for _, node := range nodes {
		for _, stream := range node.Streams {
			period = period.Widen(node.PeriodOf(stream))
		}
		for _, file := range node.WAL {
			if !file.Snapshot {
				period = period.Widen(timeline.Period{From: file.First.Add(-node.Clock.Offset), To: file.Last.Add(-node.Clock.Offset)})
			}
		}
	}
	return period
}
