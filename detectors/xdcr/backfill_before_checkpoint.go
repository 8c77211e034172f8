package xdcr

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

var backfillBeforeCheckpoint = &signature{
	id:       "xdcr-backfill-before-checkpoint",
	affected: []releases{since(7, 1).before(7, 1, 5), since(7, 2).before(7, 2, 1)},
	watch: func(r *replication) watcher {
		return &stopWatcher{replication: r, owned: map[xdcr.VB]bool{}}
	},
	doc: detectors.Doc{
		Summary: "A backfill raised while the main pipeline is down ends below where that pipeline resumes",
		Mechanism: "A backfill that is raised while the main pipeline is stopped takes its end seqnos from the checkpoints, through the " +
			"checkpoint service's cache. A pause invalidates the cache, and the final checkpoint refills it with only the vBuckets that " +
			"moved; the cache then serves that part as the whole, so the quiet vBuckets get no backfill task. A raise that races with the " +
			"checkpoint still being written reads older seqnos instead. Either way the main pipeline resumes from the stored checkpoints, " +
			"and neither pipeline sends the seqnos in between for the newly mapped collections.",
		Symptoms: "An operator pauses a replication, edits its explicit mapping or migration rules to add a collection, and resumes; or " +
			"the main pipeline is stopping for a restart just as a backfill is raised. The backfill finishes, changes_left falls to " +
			"0 and no error is shown, yet the newly mapped target collection has fewer items than the source. The backfill was " +
			"incomplete: it left out whole vBuckets, or ended at too low a seqno, which leaves a gap up to the checkpoint that the " +
			"main pipeline resumes from. The missing documents are old, or were written shortly before the pause, and xdcrDiffer " +
			"finds them in a scattered subset of vBuckets. It is intermittent: a script or test that pauses, changes " +
			"colMappingRules and resumes at once fails now and then, and waiting after the pause helps. In goxdcr.log the map in " +
			"\"These collections need to backfill ... for vb->seqnos\" has fewer vBuckets than the node owns, or lower seqnos than " +
			"the next \"Set VBTimestamp\" lines, close to \"Starting checkpointing ... before stopping\". DcpNozzle then says " +
			"\"VBTasksMap only has a subset of original VBs\". Developers speak of a race between the stop checkpoint and the " +
			"backfill raise, which reads the previous checkpoint; of getMaxSeqnosMapToBackfill and throughSeqnos; and of an " +
			"incomplete or stale checkpoint cache and ckptSvcCacheEnabled.",
		Decision: "The numbers decide, not the order of the lines. Confirmed when a vBucket that the node kept resumes above the end of its " +
			"task, or has no task and resumes above 0; stored checkpoints from the time of the stop count as the resume. Suspected when " +
			"the log ends before the resume and the raise left out vBuckets or came during the stop checkpoint. A raise while the pipeline " +
			"runs, vBuckets gained in a rebalance, later resumes and the subset message alone are all normal. A later backfill of the same " +
			"collections, a rollback or a restream repairs what it covers.",
		Affected:   "7.1.0 to 7.1.4, and 7.2.0",
		Fixed:      "7.1.5, 7.2.1 and 7.6.0",
		References: []string{"MB-57040", "MB-57183", "MB-57184", "goxdcr c8761770", "goxdcr 4f550225", "goxdcr bd5492e9"},
		Validation: detectors.OnUpstreamCode,
		Caution:    distrustTarget,
		Workaround: "Request manualBackfill for each collection on each affected node, or re-create the replication. Until the upgrade, set ckptSvcCacheEnabled=false.",
		Verify:     "The new \"These collections need to backfill\" line lists every vBucket of the node. " + compareBuckets,
		Collect:    []detectors.Collection{collectLogs, collectStored},
	},
}

// downtime lasts from the stop of the main pipeline to its next resume block.
type downtime struct {
	stop                             timeline.Place
	checkpointBegan, checkpointEnded timeline.Event
	owned                            map[xdcr.VB]bool // before the stop
	resume                           *resumeBlock     // nil if the log does not show it
	shownUntil                       timeline.Time    // how long it is known to have lasted
	stored                           storedState
}

// downRaise is a backfill raised during a downtime.
type downRaise struct {
	xdcr.BackfillRaised
	*downtime
	event            timeline.Event
	duringCheckpoint bool
	process          *process
	repairs          *repairs
	narrowed         timeline.Place // a nozzle dropped vBuckets that it left out
}

type stopWatcher struct {
	*replication
	owned   map[xdcr.VB]bool
	listed  []xdcr.VB // last added to owned
	moved   []xdcr.VB // away since the last resume block
	down    *downtime
	raises  []*downRaise
	resends resends
	raised  bool   // the log has a raise, in a downtime or not
	doubt   string // why a raise could not be judged
	failed  string // says that the last raise in a downtime failed
}

func (w *stopWatcher) see(event timeline.Event) {
	w.resends.see(event)
	switch event.Payload.(type) {
	case xdcr.BackfillNarrowed, xdcr.CheckpointsStored, xdcr.BackfillStored:
		for _, raise := range w.raises {
			raise.see(event)
		}
	}
	if about, ok := event.Payload.(xdcr.AboutPipeline); ok && about.Pipeline().Backfill {
		if _, ok := event.Payload.(xdcr.BackfillTasksReceived); ok && !w.raised {
			w.doubt = cmp.Or(w.doubt, "a backfill ran"+at(event.Place)+", and its raise is not in the log")
		}
		return
	}
	switch e := event.Payload.(type) {
	case xdcr.PipelineStopping:
		w.stop(event.Place)
	case xdcr.StopCheckpointBegan:
		if w.down != nil && w.down.checkpointBegan.Known() { // so it ran meanwhile
			w.loseTrack(w.down.checkpointEnded.Time)
		}
		w.stop(event.Place)
		w.down.checkpointBegan = event
	case xdcr.StopCheckpointEnded:
		w.stop(event.Place)
		w.down.checkpointEnded = event
	case xdcr.CheckpointVisits:
		w.seeOwned(e.VBs)
	case xdcr.VBucketsMoved:
		w.moved = append(w.moved, e.Removed...)
		w.seeOwned(nil)
	case xdcr.BackfillRaised:
		w.raised, w.failed = true, ""
		w.seeRaise(e, event)
	case xdcr.BackfillFailed:
		if w.main.state != running {
			w.failed = "raising a backfill failed" + at(event.Place) + ", and none was raised after that"
		}
	case resumed:
		w.seeResume(e.resumeBlock)
	case linesMissing:
		w.loseTrack(event.Time)
	}
}

func (w *stopWatcher) stop(at timeline.Place) {
	if w.down == nil {
		w.down = &downtime{stop: at, owned: w.owned, shownUntil: w.log.end}
	}
}

func (w *stopWatcher) seeOwned(vbs []xdcr.VB) {
	if !slices.Equal(vbs, w.listed) { // every checkpoint repeats the list
		w.listed = vbs
		for _, vb := range vbs {
			w.owned[vb] = true
		}
	}
	for _, vb := range w.moved {
		delete(w.owned, vb)
	}
}

// loseTrack keeps a later resume block from being taken for the next one.
func (w *stopWatcher) loseTrack(at timeline.Time) {
	if w.down != nil {
		w.down.shownUntil = at
	}
	w.startOver(nil)
}

// startOver ends the downtime and forgets all vBuckets but those that resume from seqnos.
func (w *stopWatcher) startOver(seqnos map[xdcr.VB]xdcr.Seqno) {
	w.down, w.owned, w.listed, w.moved = nil, make(map[xdcr.VB]bool, len(seqnos)), nil, nil
	for vb := range seqnos {
		w.owned[vb] = true
	}
}

func (w *stopWatcher) seeRaise(e xdcr.BackfillRaised, event timeline.Event) {
	if w.down == nil || w.main.resuming {
		if w.main.state != running {
			w.doubt = "a backfill was raised" + at(event.Place) + ", and the log shows the main pipeline neither running nor stopping before that"
		}
		return
	}
	// Tasks for none but other vBuckets are those of another node, whose file was taken for this one's.
	if len(w.owned) > 0 && len(e.Ends) > 0 && !slices.ContainsFunc(sortedVBs(e.Ends), func(vb xdcr.VB) bool { return w.owned[vb] }) {
		w.doubt = "a backfill raised" + at(event.Place) + " is for none of this node's vBuckets"
		return
	}
	// A second raise for the same collections has already counted as a repair of the first.
	if len(e.Collections) > 0 && slices.ContainsFunc(w.raises[w.raisesBefore():], func(r *downRaise) bool { return slices.Equal(r.Collections, e.Collections) }) {
		return
	}
	w.raises = append(w.raises, &downRaise{
		BackfillRaised: e, downtime: w.down, event: event, process: w.log.process, repairs: w.resends.fromNow(e.Collections),
		duringCheckpoint: w.down.checkpointBegan.Known() && !w.down.checkpointEnded.Known(),
	})
}

// raisesBefore counts those of earlier downtimes.
func (w *stopWatcher) raisesBefore() int {
	count := len(w.raises)
	for count > 0 && w.raises[count-1].downtime == w.down {
		count--
	}
	return count
}

func (w *stopWatcher) seeResume(block *resumeBlock) {
	if w.down != nil {
		w.down.resume, w.down.shownUntil = block, block.at.Time
		before := w.raisesBefore()
		short := slices.DeleteFunc(w.raises[before:], func(r *downRaise) bool {
			gaps, unsettled := r.compare()
			return len(gaps)+len(unsettled) == 0
		})
		w.raises = w.raises[:before+len(short)]
	}
	w.startOver(block.seqnos)
}

func (r *downRaise) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case xdcr.BackfillNarrowed:
		hasTask := func(vb xdcr.VB) bool { return r.Ends[vb] > 0 }
		if !r.narrowed.Known() && len(e.Dropped) > 0 && !slices.ContainsFunc(e.Dropped, hasTask) {
			r.narrowed = event.Place
		}
	case xdcr.CheckpointsStored:
		r.stored.seeCheckpoints(e, event.Place, r.downtime)
	case xdcr.BackfillStored:
		r.stored.seeTasks(e, event.Place, r.downtime)
	}
}

// compare returns the gaps that the input proves, and the vBuckets that it leaves open.
func (r *downRaise) compare() (gaps seqnoRanges, unsettled []xdcr.VB) {
	gaps = seqnoRanges{}
	candidates := maps.Clone(r.owned)
	for vb := range r.Ends { // a node raises tasks for its own vBuckets only
		candidates[vb] = true
	}
	for _, vb := range sortedVBs(candidates) {
		from, _, settled := r.resumesFrom(vb)
		if from > r.Ends[vb] {
			gaps[vb] = xdcr.Range{From: r.Ends[vb], To: from}
		} else if !settled {
			unsettled = append(unsettled, vb)
		}
	}
	if len(r.owned) == 0 && r.resume != nil {
		// Nothing tells a vBucket that was left out from one that a rebalance brought.
		for _, vb := range sortedVBs(r.resume.seqnos) {
			if !candidates[vb] && r.resume.seqnos[vb] > 0 {
				unsettled = append(unsettled, vb)
			}
		}
	}
	return gaps, unsettled
}

// resumesFrom returns the seqno that the main pipeline goes on from. Unless settled, it is a lower bound.
func (r *downRaise) resumesFrom(vb xdcr.VB) (from xdcr.Seqno, at timeline.Place, settled bool) {
	if r.resume != nil {
		if from, ok := r.resume.seqnos[vb]; ok || r.resume.whole() {
			return from, r.resume.places[vb], true
		}
	}
	return r.stored.resumesFrom(vb, r.Ends[vb], r.downtime)
}

func (w *stopWatcher) conclude(c *conclusion) {
	for _, raise := range w.raises {
		raise.conclude(c)
	}
	doubt := cmp.Or(w.doubt, w.failed)
	c.covered(doubt == "" && len(w.main.ran) > 0, cmp.Or(doubt, "the log does not show the main pipeline running"))
}
