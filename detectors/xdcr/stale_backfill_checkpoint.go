package xdcr

import (
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

var staleBackfillCheckpoint = &signature{
	id:       "xdcr-stale-backfill-checkpoint",
	affected: []releases{since(7, 0).before(7, 2, 8), since(7, 6).before(7, 6, 7)},
	watch:    func(r *replication) watcher { return &staleWatcher{replication: r} },
	doc: detectors.Doc{
		Summary: "A queued backfill resumes from the checkpoints of the task before it and skips its own start",
		Mechanism: "The checkpoints of a backfill pipeline record seqnos but not which collections they are for. If the running task is " +
			"removed, because its source collection is dropped, the next task in the queue becomes the first while the old checkpoints " +
			"stay. The restarted backfill pipeline resumes from them, and never reads the seqnos below for the next task's collections.",
		Symptoms: "Two backfills are queued: one collection is being backfilled while the next task waits. Then the first collection is " +
			"dropped on the source, or taken out of the mapping, before its backfill is over. The second backfill does not start " +
			"from zero but in the middle, from the first task's checkpoints. It finishes surprisingly fast and without error, and " +
			"changes_left reaches 0, but the second collection lacks its oldest documents on the target, across all vBuckets of a " +
			"node, while newer ones are there. The further the first backfill had come, the more is missing. System tests with " +
			"collection churn report an item count mismatch. goxdcr.log has \"These collections need to append backfill\", a " +
			"\"Backfill spec change callback\" whose old and new ranges differ, and then BackfillPipeline \"Set VBTimestamp\" lines " +
			"with seqnos above 0 for a task that never ran, with no CleanupBackfillPipeline in between. Developers speak of " +
			"leftover backfill checkpoints being reused by the next task, of resuming from a backfill checkpoint that was taken for " +
			"a different collection filter, of HaltBackfillWithCb, and of stamping collection IDs on backfill checkpoints.",
		Decision: "Suspected at most, because the log does not say which collections a checkpoint is for. It needs a running backfill, a " +
			"second one queued for other collections, a change of the first task, and then a backfill resume above the new task's start. " +
			"Removal of the backfill checkpoints before that resume clears it. A backfill that resumes its own task is normal.",
		Affected:   "7.0.0 until the fix",
		Fixed:      "8.0, and the 7.2 and 7.6 branches from June 2025 (probably 7.2.8 and 7.6.7)",
		References: []string{"MB-66275", "MB-66859", "MB-66869"},
		Validation: detectors.FromSource,
		Caution:    distrustTarget,
		Workaround: "Request manualBackfill for the queued collections on each affected node.",
		Verify:     compareBuckets,
		Collect:    []detectors.Collection{collectLogs},
	},
}

// handover is how far the backfill queue has come towards the fault.
type handover struct {
	first, queued     []string // collections
	raisedAt          timeline.Place
	startedAt         timeline.Place
	queuedAt          timeline.Place
	replacedAt        timeline.Place
	replacementStarts map[xdcr.VB]xdcr.Seqno // of the tasks that took the place of others
}

type inheritedCheckpoints struct {
	handover
	gaps    seqnoRanges
	resume  *resumeBlock
	process *process
	repairs *repairs
}

type staleWatcher struct {
	*replication
	handover
	resends resends
	found   []*inheritedCheckpoints
}

func (w *staleWatcher) see(event timeline.Event) {
	w.resends.see(event)
	switch e := event.Payload.(type) {
	case xdcr.BackfillRaised:
		w.seeRaise(e, event.Place)
	case xdcr.BackfillTasksChanged:
		w.seeTasks(e, event.Place)
	case resumed:
		if e.Backfill {
			w.seeResume(e.resumeBlock)
		}
	case xdcr.CheckpointsRemoved:
		if !e.Failed { // the next task starts afresh
			w.handover = handover{first: w.queued, raisedAt: w.queuedAt}
		}
	case xdcr.BackfillCleanedUp, linesMissing:
		w.handover = handover{}
	}
}

func (w *staleWatcher) seeRaise(e xdcr.BackfillRaised, at timeline.Place) {
	if !e.Appended {
		w.handover = handover{first: e.Collections, raisedAt: at}
		return
	}
	if !w.startedAt.Known() { // it is merged into the first task
		w.first = slices.Concat(w.first, e.Collections)
		return
	}
	for _, collection := range e.Collections {
		if !slices.Contains(w.first, collection) && !slices.Contains(w.queued, collection) {
			w.queued, w.queuedAt = append(w.queued, collection), at
		}
	}
}

func (w *staleWatcher) seeTasks(e xdcr.BackfillTasksChanged, at timeline.Place) {
	if len(w.queued) == 0 || !w.startedAt.Known() {
		return
	}
	starts := map[xdcr.VB]xdcr.Seqno{}
	for vb, task := range e.New {
		if old, ok := e.Old[vb]; ok && old != task {
			starts[vb] = task.From
		}
	}
	if len(starts) > 0 && w.replacementStarts == nil {
		w.replacementStarts, w.replacedAt = starts, at
	} else if len(starts) > 0 {
		maps.Copy(w.replacementStarts, starts)
	}
}

func (w *staleWatcher) seeResume(block *resumeBlock) {
	gaps := seqnoRanges{}
	for vb, start := range w.replacementStarts {
		if block.seqnos[vb] > start {
			gaps[vb] = xdcr.Range{From: start, To: block.seqnos[vb]}
		}
	}
	if len(gaps) > 0 {
		queued := slices.Sorted(slices.Values(w.queued))
		w.found = append(w.found, &inheritedCheckpoints{w.handover, gaps, block, w.log.process, w.resends.fromNow(queued)})
		w.first, w.raisedAt, w.queued = w.queued, w.queuedAt, nil
	}
	// From here on the checkpoints are those of the task that runs.
	if w.replacementStarts = nil; !w.startedAt.Known() {
		w.startedAt = block.at
	}
}

type staleFacts struct {
	subjectFacts
	Collections []string `json:"collections" redact:"space"`
	Replaced    []string `json:"replaced_collections,omitempty" redact:"space"`
	gapFacts
}

func (w *staleWatcher) conclude(c *conclusion) {
	for _, found := range w.found {
		switch gaps := found.repairs.left(found.gaps); {
		case c.immune(found.process):
		case len(gaps) == 0:
			found.repairs.noteOn(c, found.gaps)
		default:
			c.report(found.incident(c, gaps))
		}
	}
	if len(w.replacementStarts) > 0 {
		c.covered(false, "a queued backfill became the first"+at(w.replacedAt)+", and the log does not show where it resumed")
		return
	}
	c.covered(len(w.main.ran)+len(w.backfill.ran) > 0, "the log shows no running pipeline")
}

func (f *inheritedCheckpoints) incident(c *conclusion, gaps seqnoRanges) incident {
	collections := f.repairs.collections
	vb, gap := gaps.first()
	var s detectors.Steps
	raised := s.Add(f.raisedAt, "A backfill of "+collectionList(f.first)+" was raised")
	started := s.Add(f.startedAt, "A backfill pipeline started on the first task", raised)
	queued := s.Add(f.queuedAt, "A backfill of "+collectionList(collections)+" was queued behind it")
	replaced := s.Add(f.replacedAt, "The first task was replaced, and its checkpoints were not removed", started, queued)
	s.Add(f.resume.places[vb], fmt.Sprintf("The next backfill pipeline resumed vBucket %d from seqno %d, though its task starts at %d%s",
		vb, f.gaps[vb].To, f.gaps[vb].From, gaps.others()), replaced)

	in := incident{process: f.process, key: []any{collections, vb, gap.To}, reach: reach{unsentWrites, sortedVBs(gaps), collections}}
	in.Verdict, in.Severity, in.Steps = detectors.Suspected, detectors.DataLoss, s
	in.Facts = staleFacts{c.subjectFacts(), collections, f.first, gaps.facts()}
	in.Title = fmt.Sprintf("%s may have skipped the start of a backfill of %s", c.nodeName(), c.Route())
	in.Impact = fmt.Sprintf("The backfill of %s did not read %s. The oldest documents there may not be on the target.", collectionList(collections), gaps.summary())
	in.Actions = []string{c.requestBackfill(collections), recreateOrVerify}
	in.ToConfirm = []string{"The log does not say which collections a checkpoint is for. " + compareBuckets}
	in.Picture = gaps.picture("The backfill resumed above these seqnos, from another task's checkpoints.", "source seqno", detectors.AtRisk, "skipped")
	return in
}
