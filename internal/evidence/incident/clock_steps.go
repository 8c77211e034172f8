package incident

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
)

const (
	// shortestStep is the least step back that is undone, unless it precedesOwnStart. Below it, the order of lines serves.
	shortestStep = 5 * time.Minute
	// longestStep is the widest difference between two zones.
	longestStep = 26 * time.Hour
	// mostSteps in one log: more are shuffled lines, not a clock.
	mostSteps = 16
)

// undoClockSteps makes time run one way in each log where summer time ended or
// the clock was set back. The latest records keep their times.
func (in *Incident) undoClockSteps() {
	type cluster struct {
		system timeline.System
		id     string
	}
	summerEnds := map[cluster]timeline.Time{}
	for _, node := range in.nodes {
		for _, log := range node.LogsInOrder() {
			in.undoStepsOf(node, log)
		}
		key := cluster{node.System, node.Cluster}
		summerEnds[key] = max(summerEnds[key], node.Clock.SummerEnd)
	}
	// A node that was quiet in the repeated hour shows no step, yet its clock took one.
	for _, node := range in.nodes {
		end := summerEnds[cluster{node.System, node.Cluster}]
		if end.Known() && !node.Clock.SummerEnd.Known() && !knowsSummerTime(node.Clock.Zone) && !in.wroteThrough(node, end) {
			node.Clock.SummerEnd = end
		}
	}
}

// undoStepsOf takes the streams of one log in the order of its files and lines.
func (in *Incident) undoStepsOf(node *timeline.Node, log []*timeline.Stream) {
	var steps []int // the streams that begin with one
	for i, stream := range log {
		stream.SummerTime = true
		if i > 0 && (stepBefore(node, log, i) >= shortestStep || precedesOwnStart(node, log, i)) {
			steps = append(steps, i)
		}
	}
	if len(steps) > mostSteps {
		return
	}
	for _, i := range steps {
		step, proved := stepBefore(node, log, i), precedesOwnStart(node, log, i)
		if !proved && (step < shortestStep || step > longestStep || !in.clockWasSetBack(node, log, i, step)) {
			continue
		}
		if stamp := log[i].First; step >= shortestStep && isRepeatedHour(node, log[i-1].Last, stamp) && (knowsSummerTime(node.Clock.Zone) || !node.Clock.SummerEnd.Known()) {
			if !knowsSummerTime(node.Clock.Zone) {
				node.Clock.SummerEnd = timeline.TimeOf(node.Clock.Wall(stamp).Truncate(time.Hour))
			}
			for _, later := range log[i:] {
				later.SummerTime = later.First.Wall.Sub(stamp.Wall).Abs() > 24*time.Hour
			}
			step = stepBefore(node, log, i)
		}
		if step >= shortestStep || proved && step > 0 {
			for _, earlier := range log[:i] {
				earlier.Shift -= cmp.Or(zoneStep(step), step+time.Millisecond)
			}
		}
	}
}

func stepBefore(node *timeline.Node, log []*timeline.Stream, i int) time.Duration {
	return node.PeriodOf(log[i-1]).To.Sub(node.PeriodOf(log[i]).From)
}

// precedesOwnStart reports whether a stream is dated before the start of its process, which
// no older file can be. That happens when a clock is corrected soon after a boot.
func precedesOwnStart(node *timeline.Node, log []*timeline.Stream, i int) bool {
	const leastUniquePID = 1000 // each container counts from 1
	before, next := log[i-1], log[i]
	pid, _ := strconv.Atoi(next.Writer)
	return pid >= leastUniquePID && before.Writer == next.Writer && before.Starts && !next.Starts &&
		node.PeriodOf(before).From.Sub(node.PeriodOf(next).From) > timeline.Disorder
}

// zoneStep returns the change of zone that leaves only a short pause of a step back, or zero.
func zoneStep(step time.Duration) time.Duration {
	const unit, longestRestart = 30 * time.Minute, 5 * time.Minute
	if whole := (step + unit - 1).Truncate(unit); whole-step <= longestRestart {
		return whole
	}
	return 0
}

// isRepeatedHour reports whether two stamps without a zone lie in one of the hours of the night that zones repeat.
func isRepeatedHour(node *timeline.Node, last, next timeline.Stamp) bool {
	hour := node.Clock.Wall(next).Truncate(time.Hour)
	return next.Form != timeline.Zoned && node.Clock.Wall(last).Truncate(time.Hour).Equal(hour) && (hour.Hour() <= 3 || hour.Hour() == 23)
}

func knowsSummerTime(zone *time.Location) bool {
	if zone == nil {
		return false
	}
	start, end := time.Unix(1e9, 0).In(zone).ZoneBounds()
	return !start.IsZero() || !end.IsZero()
}

// clockWasSetBack tells that from an older file, a copy or a stray line that was pasted on.
func (in *Incident) clockWasSetBack(node *timeline.Node, log []*timeline.Stream, i int, step time.Duration) bool {
	before, next := log[i-1], log[i]
	if in.resumesSoon(next, before) || in.repeatsRecord(node, next) {
		return false
	}
	// The streams on either side, as far as time runs on in them.
	first, last := i-1, i
	for first > 0 && stepBefore(node, log, first) < shortestStep {
		first--
	}
	for last+1 < len(log) && stepBefore(node, log, last+1) < shortestStep {
		last++
	}
	pauseIfOlder := node.PeriodOf(log[first]).From.Sub(node.PeriodOf(log[last]).To)
	sameProcess := !next.Starts && next.Writer == before.Writer
	switch {
	case pauseIfOlder < -timeline.Disorder: // an older file would not overlap
		return sameProcess || next.Starts
	case sameProcess && before.Starts && next.Source == before.Source && isRepeatedHour(node, before.Last, next.First):
		return true
	case isRepeatedHour(node, before.Last, next.First):
		return time.Hour-step < pauseIfOlder
	}
	return (sameProcess && log[first].Starts || next.Starts) && zoneStep(step) != 0 && zoneStep(step)-step < pauseIfOlder
}

// resumesSoon reports whether a stream's time jumps back to where the one before ended, after a few records.
func (in *Incident) resumesSoon(stream, before *timeline.Stream) bool {
	const few = 10
	var records int64
	for _, run := range in.runsOf(stream) {
		if records > few {
			break
		}
		if records > 0 && run.First.Nominal().Sub(before.Last.Nominal()).Abs() < time.Minute {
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

// wroteThrough reports whether a node logged all through an hour of its wall clock, without a pause or a step.
func (in *Incident) wroteThrough(node *timeline.Node, hour timeline.Time) bool {
	return slices.ContainsFunc(node.Streams, func(stream *timeline.Stream) bool {
		reach := hour
		for _, run := range in.runsOf(stream) {
			if timeline.TimeOf(node.Clock.Wall(run.First)).Sub(reach) < logtext.Pause {
				reach = max(reach, timeline.TimeOf(node.Clock.Wall(run.Last)))
			}
		}
		return reach.Sub(hour) >= time.Hour
	})
}
