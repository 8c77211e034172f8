package incident

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
)

const (
	// shortestStep is the least step back that is undone: a thread may be held up between its stamp and its write.
	shortestStep = 10 * time.Second
	// shortestZoneStep is the least that may be a change of zone. On a node with WAL files no less is undone
	// unless it precedesOwnStart, as their rows keep their times, and the order of lines serves.
	shortestZoneStep = 5 * time.Minute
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
	stepped := map[cluster]*timeline.Node{} // one that shows summer time ending
	for _, node := range in.nodes {
		var undone []clockStep
		for _, log := range node.LogsInOrder() {
			undone = append(undone, in.undoStepsOf(node, log, undone)...)
		}
		key := cluster{node.System, node.Cluster}
		if known := stepped[key]; node.Clock.SummerEnd.Known() && (known == nil || known.Clock.SummerEnd < node.Clock.SummerEnd) {
			stepped[key] = node
		}
	}
	for _, node := range in.nodes {
		if peer := stepped[cluster{node.System, node.Cluster}]; peer != nil && !node.Clock.SummerEnd.Known() {
			in.endSummerWith(node, peer)
		}
	}
}

// endSummerWith serves a node that was quiet in the repeated hour: it shows no step, yet its clock took one.
func (in *Incident) endSummerWith(node, peer *timeline.Node) {
	end := peer.Clock.SummerEnd
	if knowsSummerTime(node.Clock.Zone) || node.Clock.Zone == nil && statesOneZone(node) || in.wroteThrough(node, end) {
		return
	}
	node.Clock.SummerEnd = end
	// A log that begins in that hour is taken for the first of the two, unless only the second meets the peer's.
	own, theirs := node.Coverage().Period, peer.Coverage().Period
	second := timeline.Period{From: own.From.Add(time.Hour), To: own.To.Add(time.Hour)}
	if !own.Overlaps(theirs) && second.Overlaps(theirs) {
		for _, stream := range node.Streams {
			stream.SummerTime = false
		}
	}
}

// statesOneZone reports whether a node has a log with zones, and the same one throughout.
func statesOneZone(node *timeline.Node) bool {
	offsets := map[int32]bool{}
	for _, stream := range node.Streams {
		if !stream.Dump && stream.First.Form == timeline.Zoned {
			offsets[stream.First.Offset], offsets[stream.Last.Offset] = true, true
		}
	}
	return len(offsets) == 1
}

// clockStep is the wall times of the records on either side of a step back, in one format.
type clockStep struct {
	format   string
	from, to timeline.Time
}

// isTwinOf reports whether a node's log in another format has the same step.
func (s clockStep) isTwinOf(other clockStep) bool {
	return s.format != other.format && s.from.Sub(other.from).Abs() <= timeline.Disorder && s.to.Sub(other.to).Abs() <= timeline.Disorder
}

// undoStepsOf takes the streams of one log in the order of its files and lines. A step that
// was undone in another of the node's logs needs no more proof, as both have one clock.
func (in *Incident) undoStepsOf(node *timeline.Node, log []*timeline.Stream, elsewhere []clockStep) (undone []clockStep) {
	least := shortestStep
	if len(node.WAL) > 0 {
		least = shortestZoneStep
	}
	steps := stepsIn(node, log, least)
	if len(steps) > mostSteps {
		steps = stepsIn(node, log, shortestZoneStep)
	}
	if len(steps) > mostSteps {
		return nil
	}
	for _, i := range steps {
		step, proved := stepBefore(node, log, i), precedesOwnStart(node, log, i)
		found := clockStep{log[i].Format, log[i-1].Last.Wall, log[i].First.Wall}
		if !proved && (step <= timeline.Disorder || step > longestStep || !slices.ContainsFunc(elsewhere, found.isTwinOf) && !in.clockWasSetBack(node, log, i, step)) {
			continue
		}
		undone = append(undone, found)
		if stamp := log[i].First; step >= shortestZoneStep && isRepeatedHour(node, log[i-1].Last, stamp) && (knowsSummerTime(node.Clock.Zone) || !node.Clock.SummerEnd.Known()) {
			if !knowsSummerTime(node.Clock.Zone) {
				node.Clock.SummerEnd = timeline.TimeOf(node.Clock.Wall(stamp).Truncate(time.Hour))
			}
			for _, later := range log[i:] {
				later.SummerTime = later.First.Wall.Sub(stamp.Wall).Abs() > 24*time.Hour
			}
			step = stepBefore(node, log, i)
		}
		if step > timeline.Disorder || proved && step > 0 {
			for _, earlier := range log[:i] {
				earlier.Shift -= cmp.Or(zoneStep(step), step+time.Millisecond)
			}
		}
	}
	return undone
}

// stepsIn returns the streams that begin with a step back. A lesser one than least counts if it leads to before
// the start of the streams in front of it, which would else be taken for the later ones.
func stepsIn(node *timeline.Node, log []*timeline.Stream, least time.Duration) (steps []int) {
	var began timeline.Time
	for i, stream := range log {
		stream.SummerTime = true
		from := node.PeriodOf(stream).From
		if i > 0 && (stepBefore(node, log, i) >= least || began.Sub(from) > timeline.Disorder || precedesOwnStart(node, log, i)) {
			steps, began = append(steps, i), from
		}
		began = cmp.Or(began, from)
	}
	return steps
}

// stepBefore is zero for a process that writes amid another's lines, as one that fails to start beside it does.
func stepBefore(node *timeline.Node, log []*timeline.Stream, i int) time.Duration {
	if log[i].Source == log[i-1].Source && log[i].FirstLine < log[i-1].LastLine {
		return 0
	}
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
