package xdcr

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

type shortBackfillFacts struct {
	subjectFacts
	RaiseTime               string    `json:"raise_time,omitempty"`
	CheckpointCompletedTime string    `json:"checkpoint_completed_time,omitempty"`
	Collections             []string  `json:"collections" redact:"space"`
	WithoutTask             []xdcr.VB `json:"vbs_without_task"`
	WithShortTask           []xdcr.VB `json:"vbs_with_short_task,omitzero"`
	gapFacts
}

func (r *downRaise) conclude(c *conclusion) {
	found, unsettled := r.compare()
	// A later raise reads whole checkpoints, so any task from it is a full one.
	unsettled = slices.DeleteFunc(unsettled, func(vb xdcr.VB) bool { return r.repairs.everything() || r.repairs.reach(vb) > r.Ends[vb] })
	taskless, _ := r.byTask(unsettled)
	switch gaps := r.repairs.left(found); {
	case len(gaps) > 0:
		c.report(r.proved(c, gaps, len(unsettled)))
	case len(unsettled) > 0 && c.immune(r.process):
	case len(taskless) > 0 || len(unsettled) > 0 && r.duringCheckpoint && !r.repairs.last().Known():
		c.report(r.suspected(c, taskless))
	case len(found) > 0:
		r.repairs.noteOn(c, found)
	case len(unsettled) > 0:
		c.covered(false, fmt.Sprintf("the log does not show where the main pipeline resumed after the backfill raised%s", at(r.event.Place)))
	}
}

func (r *downRaise) byTask(vbs []xdcr.VB) (without, with []xdcr.VB) {
	without, with = []xdcr.VB{}, []xdcr.VB{}
	for _, vb := range vbs {
		if _, ok := r.Ends[vb]; ok {
			with = append(with, vb)
		} else {
			without = append(without, vb)
		}
	}
	return without, with
}

// opening returns what both verdicts have in common, and the number of the step of the raise.
func (r *downRaise) opening(c *conclusion) (in incident, facts shortBackfillFacts, s detectors.Steps, raised int) {
	in = incident{process: r.process, key: []any{r.Collections, seqnoSum(r.Ends)}}
	in.Severity, in.reach = detectors.DataLoss, reach{harms: unsentWrites, vbs: sortedVBs(r.owned), collections: r.Collections}
	in.Actions = []string{
		c.requestBackfill(r.Collections),
		recreateOrVerify,
		"Until you upgrade, set ckptSvcCacheEnabled=false on the replication.",
	}
	facts = shortBackfillFacts{subjectFacts: c.subjectFacts(), RaiseTime: r.event.Stamp.String(), Collections: r.Collections}
	if ended, _ := r.checkpointEnded.Payload.(xdcr.StopCheckpointEnded); !ended.TimedOut {
		facts.CheckpointCompletedTime = r.checkpointEnded.Stamp.String()
	}

	claim := "The main pipeline stopped"
	if len(r.owned) > 0 {
		claim += ", owning " + vbList(sortedVBs(r.owned))
	}
	stopped := s.Add(r.stop, claim)
	claim = fmt.Sprintf("A backfill of %s was raised with tasks for %s", collectionList(r.Collections), phrase.Count(len(r.Ends), "vBucket"))
	if r.duringCheckpoint {
		raised = s.Add(r.event.Place, claim+", while the stop checkpoint was being written", stopped)
		s.Add(r.checkpointEnded.Place, "The stop checkpoint ended only after that", stopped)
	} else {
		raised = s.Add(r.event.Place, claim, stopped)
	}
	if r.checkpointBegan.Time.Known() && r.checkpointEnded.Time.Known() {
		in.States = []detectors.State{{Node: c.nodeName(), Label: "stop checkpoint being written", From: r.checkpointBegan.Time, To: r.checkpointEnded.Time}}
	}
	return in, facts, s, raised
}

func seqnoSum(seqnos map[xdcr.VB]xdcr.Seqno) (sum xdcr.Seqno) {
	for _, seqno := range seqnos {
		sum += seqno
	}
	return sum
}

func (r *downRaise) proved(c *conclusion, gaps seqnoRanges, unsettled int) incident {
	in, facts, s, raised := r.opening(c)
	facts.gapFacts, in.reach.vbs = gaps.facts(), sortedVBs(gaps)
	facts.WithoutTask, facts.WithShortTask = r.byTask(sortedVBs(gaps))

	vb, _ := gaps.first()
	from, place, _ := r.resumesFrom(vb)
	source, task := "The main pipeline resumed", "it has no task"
	if r.resume == nil || place != r.resume.places[vb] {
		source = "By its stored checkpoint, the main pipeline resumes"
		in.Caveats = append(in.Caveats, "The seqnos come from stored checkpoints, whose layout is known from Couchbase's source and untried on a real bundle.")
		s.Add(r.stored.tasksAt, "The stored backfill tasks do not reach further", raised)
	}
	if end, ok := r.Ends[vb]; ok {
		task = fmt.Sprintf("its task ends at %d", end)
	}
	s.Add(place, fmt.Sprintf("%s vBucket %d from seqno %d, but %s%s", source, vb, from, task, gaps.others()), raised)
	if len(facts.WithoutTask) > 0 {
		s.Add(r.narrowed, "The backfill pipeline dropped vBuckets that have no task", raised)
	}
	s.Add(r.repairs.last(), "Part of the gaps was queued again, and is left out of this finding")
	if unsettled > 0 {
		in.Caveats = append(in.Caveats, fmt.Sprintf("The input does not show where %s resumed, so the gaps may be more.", phrase.Count(unsettled, "other vBucket")))
	}

	in.Verdict, in.Facts, in.Steps = detectors.Confirmed, facts, s
	in.Title = fmt.Sprintf("%s left gaps in %s when it backfilled %s", c.nodeName(), phrase.Count(len(gaps), "vBucket"), c.Route())
	in.Impact = fmt.Sprintf("For %s, neither pipeline sends %s. All collections share those seqnos, so fewer documents may be missing.",
		collectionList(r.Collections), gaps.summary())
	in.Picture = gaps.picture("The backfill ends below the seqno that the main pipeline resumes from.", "source seqno", detectors.Missing, "sent by neither pipeline")
	in.Picture.Beyond = "the main pipeline resumes here"
	return in
}

func (r *downRaise) suspected(c *conclusion, taskless []xdcr.VB) incident {
	in, facts, s, raised := r.opening(c)
	facts.WithoutTask = taskless
	in.Impact = fmt.Sprintf("The tasks for %s may end at older seqnos than the main pipeline resumes from.", collectionList(r.Collections))
	if len(taskless) > 0 {
		in.Impact = fmt.Sprintf("The backfill of %s has no task for %s. Unless they are empty, their older documents do not reach the target.",
			collectionList(r.Collections), vbList(taskless))
		s.Add(r.narrowed, "The backfill pipeline dropped vBuckets that have no task", raised)
	}
	in.ToConfirm = []string{
		"The goxdcr log of " + c.nodeName() + " from before the stop until after the replication is next resumed.",
		"Or, while it is still paused, that node's stored checkpoints: ns_server.metakv.log and diag.log of a cbcollect_info bundle.",
	}
	in.Verdict, in.Facts, in.Steps = detectors.Suspected, facts, s
	in.Title = fmt.Sprintf("%s may have raised an incomplete backfill of %s", c.nodeName(), c.Route())
	return in
}
