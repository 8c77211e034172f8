package xdcr

import (
	"fmt"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

var streamEndStall = &signature{
	id:       "xdcr-stream-end-stall",
	affected: []releases{since(7, 0).before(7, 2, 4)},
	watch: func(r *replication) watcher {
		return &stallWatcher{replication: r, closed: map[xdcr.VB]closedStream{}, movedFrom: map[xdcr.VB]int{}}
	},
	doc: detectors.Doc{
		Summary: "The data service ends a main pipeline's stream, and goxdcr never opens it again",
		Mechanism: "The data service (KV) can end an active DCP stream with a STREAM_END message, for instance when the consumer is too slow or " +
			"the vBucket's state changes. The DCP nozzle of a main pipeline logs it and, unless the topology changed, neither requests the " +
			"stream again nor restarts the pipeline. Those vBuckets stop replicating while all others go on.",
		Symptoms: "A replication looks healthy, with status Replicating and no error in the console, but its backlog never drains. The " +
			"changes_left statistic, shown as mutations remaining, has a floor or climbs steadily for hours although the network and the " +
			"target are idle and most new writes arrive at once. A fixed set of keys is stale on the target, and they all hash to a few " +
			"vBuckets of one source node. There was no rebalance or failover on the source. Pausing and resuming the replication, or " +
			"killing the goxdcr process, lets it catch up, and nothing is lost. At the time when the stall began, goxdcr.log has DcpNozzle " +
			"lines that end in \"stream for vb=... is closed by producer\" from a nozzle that is not a backfill's, and memcached.log may " +
			"show the stream being closed as too slow or after a state change. Developers speak of UPR_STREAMEND or DCP_STREAM_END being " +
			"ignored in handleStreamEnd, of a stream left in Dcp_Stream_Active, of the inactive stream checker not noticing, and of a stuck " +
			"or hung vBucket.",
		Decision: "Confirmed when a main pipeline's stream is closed, the log runs on for ten minutes with no restart of the pipeline or the " +
			"process and no move of the vBucket, and changes are left. Suspected without that last figure. Every backfill stream ends " +
			"this way, and so do streams in a rebalance. Fixed releases restart the pipeline within five minutes.",
		Affected:   "7.0.0 to 7.2.3",
		Fixed:      "7.2.4 and 7.6.0",
		References: []string{"MB-59233", "MB-59624"},
		Validation: detectors.FromSource,
		Caution:    distrustWhileBehind,
		Workaround: "Pause and resume the replication.",
		Verify:     "changes_left falls to 0.",
		Collect:    []detectors.Collection{collectLogs},
	},
}

// stallAfter is twice as long as a fixed release takes to restart the pipeline.
const stallAfter = 10 * time.Minute

type closedStream struct {
	event   timeline.Event
	seqno   xdcr.Seqno
	process *process
}

type stallWatcher struct {
	*replication
	closed   map[xdcr.VB]closedStream
	left     int64
	leftAt   timeline.Place    // the latest count of changes left since a stream was closed
	lostFrom timeline.Time     // when the log stopped showing the closed streams' fate
	past     []timeline.Period // stalls that ended

	movedFrom map[xdcr.VB]int // the pipeline.starts of the instance that a rebalance took each from
}

func (w *stallWatcher) see(event timeline.Event) {
	if about, ok := event.Payload.(xdcr.AboutPipeline); ok && about.Pipeline().Backfill {
		return
	}
	switch e := event.Payload.(type) {
	case xdcr.StreamClosed:
		if instance, moved := w.movedFrom[e.VB]; moved && instance == w.main.starts {
			return
		}
		if _, again := w.closed[e.VB]; !again && w.main.state != stopped {
			w.closed[e.VB] = closedStream{event, e.Seqno, w.log.process}
		}
	case xdcr.Progress:
		if len(w.closed) > 0 && !w.lostFrom.Known() {
			w.left, w.leftAt = e.ChangesLeft, event.Place
		}
	case xdcr.VBucketsMoved:
		w.reopen(e.Removed...)
		for _, vb := range e.Removed {
			w.movedFrom[vb] = w.main.starts
		}
	case xdcr.RollbackAsked: // the answer to a new request for the stream
		w.reopen(e.VB)
	case restarted, xdcr.PipelineStopping, xdcr.StopCheckpointBegan, xdcr.PipelineStopped, xdcr.PipelineStarting, xdcr.ResumeBegan:
		if len(w.closed) == 0 {
			return
		}
		if first := w.first(); w.lasted(first, event.Time) >= stallAfter {
			w.past = append(w.past, timeline.Period{From: first.event.Time, To: event.Time})
		}
		w.reopen(sortedVBs(w.closed)...)
	case linesMissing:
		if len(w.closed) > 0 && !w.lostFrom.Known() {
			w.lostFrom = event.Time
		}
	}
}

func (w *stallWatcher) reopen(vbs ...xdcr.VB) {
	for _, vb := range vbs {
		delete(w.closed, vb)
	}
	if len(w.closed) == 0 {
		w.left, w.leftAt, w.lostFrom = 0, timeline.Place{}, 0
	}
}

func (w *stallWatcher) first() (first closedStream) {
	for i, vb := range sortedVBs(w.closed) {
		if stream := w.closed[vb]; i == 0 || stream.event.Time < first.event.Time {
			first = stream
		}
	}
	return first
}

// lasted returns for how long the log shows a stream closed.
func (w *stallWatcher) lasted(stream closedStream, until timeline.Time) time.Duration {
	if !stream.event.Time.Known() {
		return 0
	}
	if w.lostFrom.Known() {
		until = w.lostFrom
	}
	return until.Sub(stream.event.Time)
}

type stallFacts struct {
	subjectFacts
	FirstCloseTime string                 `json:"first_close_time"`
	VBs            []xdcr.VB              `json:"vbs"`
	LastSeqnos     map[xdcr.VB]xdcr.Seqno `json:"last_seqnos"`
	ChangesLeft    int64                  `json:"changes_left,omitzero"`
}

func (w *stallWatcher) conclude(c *conclusion) {
	for _, stall := range w.past {
		c.note("closed streams stalled from %s until the pipeline or the process was restarted at %s. Nothing is lost.", stall.From, stall.To)
	}
	first := w.first()
	lasted := w.lasted(first, w.log.end)
	switch {
	case len(w.closed) == 0:
		c.covered(w.ran(), neverRan)
	case lasted < stallAfter:
		c.covered(false, "a stream was closed"+at(first.event.Place)+", and the log does not show the next ten minutes")
	default:
		c.report(w.incident(c, first, lasted))
	}
}

func (w *stallWatcher) incident(c *conclusion, first closedStream, lasted time.Duration) incident {
	vbs := sortedVBs(w.closed)
	facts := stallFacts{c.subjectFacts(), first.event.Stamp.String(), vbs, map[xdcr.VB]xdcr.Seqno{}, max(w.left, 0)}
	streamed := seqnoRanges{}
	for vb, stream := range w.closed {
		facts.LastSeqnos[vb], streamed[vb] = stream.seqno, xdcr.Range{From: stream.seqno, To: stream.seqno}
	}
	minutes := phrase.Count(int(lasted.Minutes()), "minute")
	var s detectors.Steps
	closed := s.Add(first.event.Place, fmt.Sprintf("The data service closed the main pipeline's %s of %s, and no restart or rebalance followed in %s",
		phrase.Agree(len(vbs), "stream", "streams"), vbList(vbs), minutes))

	in := incident{process: first.process, key: []any{vbs, seqnoSum(facts.LastSeqnos)}, byAbsence: true}
	in.Verdict, in.Severity, in.Facts = detectors.Suspected, detectors.Degraded, facts
	in.Title = fmt.Sprintf("%s may have stopped replicating %s of %s", c.nodeName(), phrase.Count(len(vbs), "vBucket"), c.Route())
	if w.left > 0 {
		s.Add(w.leftAt, fmt.Sprintf("The last count shows %s left to replicate", phrase.Count(w.left, "change")), closed)
		in.Verdict = detectors.Confirmed
		in.Title = fmt.Sprintf("%s stopped replicating %s of %s", c.nodeName(), phrase.Count(len(vbs), "vBucket"), c.Route())
	} else {
		in.ToConfirm = []string{"The replication's changes_left on " + c.nodeName() + " after a write to one of these vBuckets: it stays above 0 if they are stalled."}
	}
	in.Steps = s
	in.Impact = fmt.Sprintf("For at least %s, new writes to %s have not been sent. They are delayed, not lost.", minutes, vbList(vbs))
	in.Actions = []string{"Pause and resume the replication, then watch changes_left fall to 0."}
	in.States = []detectors.State{{Node: c.nodeName(), Label: "streams closed", From: first.event.Time, To: w.lostFrom, Faulty: true}}
	in.Picture = streamed.picture("Each stream ended at this seqno, and nothing after it is sent.", "source seqno", detectors.AtRisk, "")
	return in
}
