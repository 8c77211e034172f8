package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
)

// clockWasSetBack tells that from an older file, a copy or a stray line that was pasted on. Where nothing does, it marks a flaw.
func (in *Incident) clockWasSetBack(node *timeline.Node, log []*timeline.Stream, i int, step time.Duration) bool {
	before, next := log[i-1], log[i]
	if in.resumesSoon(next, before, step) || in.repeatsRecord(node, next) {
		return false
	}
	// The streams on either side, as far as time runs on in them.
	first, last := i-1, i
	for first > 0 && stepBefore(node, log, first) < min(step, shortestZoneStep) {
		first--
	}
	for last+1 < len(log) && stepBefore(node, log, last+1) < min(step, shortestZoneStep) {
		last++
	}
	between := timeline.Period{From: node.PeriodOf(log[last]).To, To: node.PeriodOf(log[first]).From} // if the next is older
	pauseIfOlder := between.To.Sub(between.From)
	sameProcess := !next.Starts && next.Writer == before.Writer
	switch {
	case !sameProcess && !next.Starts && !isRepeatedHour(node, before.Last, next.First):
		return false
	case pauseIfOlder < -timeline.Disorder: // an older file would not overlap
		return sameProcess || next.Starts
	}
	if order := in.orderByCounters(node, log[first:i], log[i:last+1]); order != timeline.Unordered {
		return order == timeline.Before
	}
	switch {
	case sameProcess && before.Starts && next.Source == before.Source && isRepeatedHour(node, before.Last, next.First):
		return true
	case step >= shortestZoneStep && isRepeatedHour(node, before.Last, next.First):
		return time.Hour-step < pauseIfOlder
	case (opensWithStart(log[first:i]) || opensWithStart(log[i:last+1])) && zoneStep(step) != 0 && zoneStep(step)-step < pauseIfOlder:
		return true
	case next.Source != before.Source || hasLogWithin(node, between):
		return false
	case sameProcess && opensWithStart(log[first:i]): // a rotation seldom falls just before a start
		return true
	}
	const mostOfAnExcerpt = 10 // records
	if pauseIfOlder > cmp.Or(timeline.MissedBeats*node.Heartbeat, logtext.Pause) {
		// The older file of a server that is never silent would end where the newer begins.
		if sameProcess && node.Heartbeat > 0 && min(before.Records, next.Records) > mostOfAnExcerpt {
			return true
		}
		next.Flaws = append(next.Flaws, timeline.Flaw{Cause: timeline.StepsBack, Line: timeline.Place{Source: next.Source, Line: next.FirstLine}.FileLine()})
	}
	return false
}

// opensWithStart allows for the few records that a runtime logs before its server does.
func opensWithStart(streams []*timeline.Stream) bool {
	const few = 5
	return streams[0].Starts || len(streams) > 1 && streams[0].Records <= few && streams[1].Starts
}

// hasLogWithin reports whether a node logged anything between the ends of a period.
func hasLogWithin(node *timeline.Node, period timeline.Period) bool {
	return slices.ContainsFunc(node.Streams, func(stream *timeline.Stream) bool {
		own := node.PeriodOf(stream)
		return !stream.Dump && own.From < period.To.Add(-timeline.Disorder) && own.To > period.From.Add(timeline.Disorder)
	})
}

var countingKinds = func() (kinds []timeline.Kind) {
	for _, message := range logtext.Messages {
		if _, counts := message.Zero.(timeline.Counting); counts {
			kinds = append(kinds, message.Zero.Kind())
		}
	}
	return kinds
}()

// orderByCounters says whether some streams were written before or after others, if all that both count agrees.
func (in *Incident) orderByCounters(node *timeline.Node, some, others []*timeline.Stream) (order timeline.Order) {
	type span struct{ low, high int64 }
	mine, theirs := map[string]span{}, map[string]span{}
	sides := map[*timeline.Stream]map[string]span{}
	for _, stream := range some {
		sides[stream] = mine
	}
	for _, stream := range others {
		sides[stream] = theirs
	}
	for event := range in.Events(node, countingKinds...) {
		if of, count := event.Payload.(timeline.Counting).Counter(); count > 0 && sides[event.Stream] != nil {
			known := sides[event.Stream][of]
			sides[event.Stream][of] = span{min(cmp.Or(known.low, count), count), max(known.high, count)}
		}
	}
	var rises, falls bool
	for of, a := range mine {
		if b, shared := theirs[of]; shared {
			rises, falls = rises || a.low < b.high, falls || b.low < a.high
		}
	}
	switch {
	case rises == falls:
		return timeline.Unordered
	case rises:
		return timeline.Before
	}
	return timeline.After
}

// resumesSoon reports whether a stream's time jumps back to where the one before ended, after a few records.
func (in *Incident) resumesSoon(stream, before *timeline.Stream, step time.Duration) bool {
	const few = 10
	var records int64
	for _, run := range in.runsOf(stream) {
		if records > few {
			break
		}
		if records > 0 && run.First.Nominal().Sub(before.Last.Nominal()).Abs() < min(time.Minute, step/2) {
			return true
		}
		records += run.Records
	}
	return false
}

func (in *Incident) runsOf(stream *timeline.Stream) (own []ingest.Run) {
	for _, runs := range in.stored[stream.Source].summary.Runs {
		for _, run := range runs {
			if run.Stream == in.numbers[stream] && run.First.Form != timeline.NoStamp {
				own = append(own, run)
			}
		}
	}
	return own
}

// repeatsRecord reports whether another stream of the node has a stream's earliest record too.
func (in *Incident) repeatsRecord(node *timeline.Node, stream *timeline.Stream) bool {
	at := node.PeriodOf(stream).From
	own, others := map[uint64]bool{}, map[uint64]bool{}
	for _, chain := range in.chainsOf(node) {
		cursor := in.newCursor(chain, selection{node: node, window: timeline.Period{From: at, To: at}})
		for cursor.next() {
			if hash := xxhash.Sum64(cursor.entry.Record.Headline()); cursor.entry.Stream == stream {
				own[hash] = true
			} else if other := cursor.entry.Stream; other.Format == stream.Format && (other.Source == stream.Source || other.First != stream.First) {
				others[hash] = true
			}
		}
	}
	for hash := range own {
		if others[hash] {
			return true
		}
	}
	return false
}
