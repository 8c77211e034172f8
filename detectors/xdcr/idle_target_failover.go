package xdcr

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

var idleTargetFailover = &signature{
	id:       "xdcr-idle-target-failover",
	affected: []releases{before(7, 2, 4)},
	watch: func(r *replication) watcher {
		return &failoverWatcher{replication: r, unnoticed: map[xdcr.VB]*targetFailover{}}
	},
	doc: detectors.Doc{
		Summary: "The target loses writes in a failover, and an idle source vBucket never sends them again",
		Mechanism: "goxdcr learns of a crash or hard failover on the target from a changed vbuuid, which it compares while it checkpoints a " +
			"vBucket. The checkpoint manager skips every vBucket whose source seqno has not moved since its last checkpoint, and the " +
			"comparison with it. So if the target vBucket comes back with a new failover log entry and a lower high seqno while the " +
			"source vBucket is idle, the pipeline is not restarted and the dropped mutations are not replicated again.",
		Symptoms: "A node of the target cluster crashes, has its memcached killed, or is failed over before replicated writes were persisted " +
			"or copied to a replica. Afterwards the target bucket has fewer items than the source, or older versions of some documents, " +
			"and stays that way. The source bucket takes few or no writes at the time: a finished bulk load, a quiet night, a test that " +
			"has stopped its workload. XDCR shows no error, no pipeline restart and changes_left 0. The missing documents are the last " +
			"ones written before the target went down. They turn up as soon as something is written to the same source vBuckets or the " +
			"replication is paused and resumed. In goxdcr.log XmemNozzle reports a broken connection that is then repaired, and " +
			"high_seqno_and_vbuuid_map shows another vbuuid and a lower seqno for some vBuckets, with no \"target vbuuid has changed\" " +
			"error. Developers speak of doCheckpoint returning early when the through seqno is unchanged, of target rollback or target " +
			"data loss going undetected without mutations, and of the target_vb_opaque check.",
		Decision: "Two successive readings of the target by one pipeline instance are compared. Confirmed when a vBucket's vbuuid changed, its " +
			"seqno fell, and that checkpoint finished without noticing. Suspected when only the vbuuid changed, the fall covers only " +
			"seqnos that the target made while the source was idle, or the checkpoint is not " +
			"over. A \"target vbuuid has changed\" error or a later resume clears it. Before 7.6.0 a reading does not name its " +
			"replication, and is left out if two could have made it.",
		Affected:   "up to 7.2.3",
		Fixed:      "7.2.4 and 7.6.0",
		References: []string{"MB-59669", "MB-59703", "MB-48583"},
		Validation: detectors.FromSource,
		Caution:    distrustTarget,
		Workaround: "Pause and resume the replication: it validates its checkpoints against the target and sends the rest again.",
		Verify:     compareBuckets,
		Collect:    []detectors.Collection{collectLogs},
	},
}

// targetFailover is a change of one target vBucket's uuid.
type targetFailover struct {
	lost          xdcr.Range // empty unless the seqno fell
	before, after timeline.Place
	broken, done  timeline.Place // a lost connection in between; the end of the checkpoint that saw it
	openAfter     int            // how many checkpoints must still end before that one surely has
	process       *process
	maybeOwn      bool // the target may have dropped only seqnos that it made itself
}

type failoverWatcher struct {
	*replication
	reading  []xdcr.TargetPosition // the instance's latest, by vBucket
	readAt   timeline.Place
	readBy   int // pipeline.starts
	broken   timeline.Place
	open     int // checkpoints
	compared bool
	// The first reading since the source last moved. The target has raised its seqnos by itself since.
	idleReading []xdcr.TargetPosition
	processed   int64
	unnoticed   map[xdcr.VB]*targetFailover
}

func (w *failoverWatcher) see(event timeline.Event) {
	if about, ok := event.Payload.(xdcr.AboutPipeline); ok && about.Pipeline().Backfill {
		return
	}
	switch e := event.Payload.(type) {
	case xdcr.ConnectionBroken:
		w.broken = event.Place
	case xdcr.Progress:
		if e.Processed != w.processed || e.ChangesLeft != 0 {
			w.processed, w.idleReading = e.Processed, nil
		}
	case xdcr.CheckpointBegan:
		w.open++
	case xdcr.TargetPolled:
		w.compare(e.Positions, event.Place)
	case xdcr.CheckpointDone:
		w.open = max(w.open-1, 0)
		for _, failover := range w.unnoticed {
			if failover.openAfter--; failover.openAfter == 0 {
				failover.done = event.Place
			}
		}
	case xdcr.TargetFailoverNoticed:
		if delete(w.unnoticed, e.VB); e.AnyVB {
			clear(w.unnoticed)
		}
	case xdcr.VBucketsMoved: // their new owner validates their checkpoints
		for _, vb := range e.Removed {
			delete(w.unnoticed, vb)
		}
	case resumed:
		clear(w.unnoticed)
	case restarted, linesMissing:
		w.reading, w.idleReading, w.open = nil, nil, 0
	}
}

func (w *failoverWatcher) compare(reading []xdcr.TargetPosition, at timeline.Place) {
	byVB := func(a, b xdcr.TargetPosition) int { return int(a.VB) - int(b.VB) }
	if !slices.IsSortedFunc(reading, byVB) {
		reading = slices.SortedFunc(slices.Values(reading), byVB)
	}
	earlier := w.reading
	if w.readBy != w.main.starts {
		earlier = nil
	}
	w.compared = w.compared || len(earlier) > 0
	var unread []xdcr.TargetPosition // a target node that is down is left out of a reading
	for _, now := range reading {
		for ; len(earlier) > 0 && earlier[0].VB < now.VB; earlier = earlier[1:] {
			unread = append(unread, earlier[0])
		}
		if len(earlier) == 0 || earlier[0].VB != now.VB {
			continue
		}
		was := earlier[0]
		earlier = earlier[1:]
		if known := w.unnoticed[now.VB]; was.UUID != now.UUID && (known == nil || !known.fell()) {
			w.unnoticed[now.VB] = &targetFailover{
				lost: xdcr.Range{From: now.Seqno, To: max(was.Seqno, now.Seqno)}, before: w.readAt, after: at,
				broken: w.broken, openAfter: max(w.open, 1), process: w.log.process, maybeOwn: w.reachesIdleReading(now),
			}
		}
	}
	if w.idleReading == nil && w.progress.lastAt.Known() && w.progress.last.ChangesLeft == 0 {
		w.idleReading = reading
	}
	if unread = append(unread, earlier...); len(unread) > 0 {
		w.reading = slices.SortedFunc(slices.Values(append(unread, reading...)), byVB)
		return // readAt stays the reading that has them
	}
	w.reading, w.readAt, w.readBy, w.broken = reading, at, w.main.starts, timeline.Place{}
}

// reachesIdleReading reports whether a vBucket is back at the seqno that it had when the source last sent anything.
func (w *failoverWatcher) reachesIdleReading(now xdcr.TargetPosition) bool {
	at, found := slices.BinarySearchFunc(w.idleReading, now.VB, func(p xdcr.TargetPosition, vb xdcr.VB) int { return int(p.VB) - int(vb) })
	return found && now.Seqno >= w.idleReading[at].Seqno
}

func (f *targetFailover) fell() bool { return f.lost.From < f.lost.To }

type failoverFacts struct {
	subjectFacts
	VBs      []xdcr.VB                 `json:"vbs"`
	Lost     map[xdcr.VB][2]xdcr.Seqno `json:"lost_target_seqnos,omitempty"`
	OtherVBs []xdcr.VB                 `json:"other_changed_vbs,omitempty"`
}

func (w *failoverWatcher) conclude(c *conclusion) {
	c.covered(w.compared, "the log has no two checkpoints of one pipeline instance to compare")
	var proved, open []xdcr.VB
	for _, vb := range sortedVBs(w.unnoticed) {
		if failover := w.unnoticed[vb]; failover.fell() && failover.done.Known() && !failover.maybeOwn {
			proved = append(proved, vb)
		} else if !c.immune(failover.process) {
			open = append(open, vb)
		}
	}
	if len(proved) > 0 {
		c.report(w.incident(c, detectors.Confirmed, proved, open))
	} else if len(open) > 0 {
		c.report(w.incident(c, detectors.Suspected, open, nil))
	}
}

func (w *failoverWatcher) incident(c *conclusion, verdict detectors.Verdict, vbs, others []xdcr.VB) incident {
	lost, vb := seqnoRanges{}, vbs[0]
	for _, each := range vbs {
		if w.unnoticed[each].fell() {
			lost[each] = w.unnoticed[each].lost
		}
	}
	change := fmt.Sprintf("A later checkpoint read a new vbuuid for %s", vbList(vbs))
	if len(lost) > 0 {
		vb, _ = lost.first()
		change += fmt.Sprintf("; vBucket %d fell from seqno %d to %d", vb, lost[vb].To, lost[vb].From)
	}
	example := w.unnoticed[vb]
	var s detectors.Steps
	before := s.Add(example.before, "A checkpoint read the seqno and vbuuid of each target vBucket")
	broken := s.Add(example.broken, "A connection to the target broke")
	after := s.Add(example.after, change, before, broken)
	s.Add(example.done, "That checkpoint ended without noticing the change, and the pipeline has not resumed since", after)

	in := incident{process: example.process, key: []any{vbs, lost.total()}, byAbsence: true, reach: reach{harms: unsentWrites, vbs: vbs}}
	in.Verdict, in.Severity, in.Steps = verdict, detectors.DataLoss, s
	in.Facts = failoverFacts{c.subjectFacts(), vbs, lost.pairs(), others}
	in.Actions = []string{c.signature.doc.Workaround, compareBuckets}
	condition := detectors.Missing
	if verdict == detectors.Confirmed {
		in.Title = fmt.Sprintf("%s did not send again what the target of %s lost in a failover", c.nodeName(), c.Route())
		in.Impact = fmt.Sprintf("The target dropped %s. These are the target's own seqnos; the source still has the documents.", lost.summary())
	} else {
		condition = detectors.AtRisk
		in.Title = fmt.Sprintf("%s may have overlooked a failover on the target of %s", c.nodeName(), c.Route())
		in.Impact = fmt.Sprintf("The target restarted the history of %s. Writes that it dropped are not sent again while the source is idle there.", vbList(vbs))
		in.ToConfirm = []string{"The goxdcr log of " + c.nodeName() + " until the end of the next checkpoint.", compareBuckets}
	}
	if len(others) > 0 {
		in.Caveats = []string{fmt.Sprintf("The vbuuid of %s changed too, without proof of a loss.", phrase.Count(len(others), "other vBucket"))}
	}
	if len(lost) > 0 {
		in.Picture = lost.picture("The target came back without these seqnos.", "target seqno", condition, "dropped by the target")
	}
	return in
}
