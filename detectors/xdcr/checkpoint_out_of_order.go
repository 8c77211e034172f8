package xdcr

import (
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

var checkpointOutOfOrder = &signature{
	id:       "xdcr-checkpoint-out-of-order",
	affected: []releases{before(7, 1, 5), since(7, 2).before(7, 2, 1)},
	watch: func(r *replication) watcher {
		return &orderWatcher{replication: r, main: checkpointQueue{pipeline: &r.main}, backfill: checkpointQueue{pipeline: &r.backfill}}
	},
	doc: detectors.Doc{
		Summary: "Periodic checkpoints queue up behind a slow target, and an older one overwrites a newer",
		Mechanism: "Each periodic checkpoint takes the through seqnos at its start and then asks the target for its high seqnos and vbuuids. " +
			"When the target answers slowly, the timer keeps starting new checkpoint operations, which wait together and get the lock in " +
			"any order. One that started earlier can then persist its older seqnos over those of a later one. After the next restart the " +
			"pipeline streams that stretch again.",
		Symptoms: "The target cluster is overloaded or the link to it is slow, and checkpointing takes longer than the checkpoint interval. " +
			"goxdcr.log shows \"Start checkpointing for replication\" several times with no \"Done checkpointing for replication\" in " +
			"between, and later hundreds of CheckpointMgr lines \"Checkpoint seqno went backward, possibly due to rollback\" with an " +
			"old_seqno above the new_seqno, although the source had no failover and no \"Received rollback from DCP stream\" was logged. " +
			"A goroutine dump has many performCkpt routines piled up, waiting for the target's statistics, and goxdcr's memory grows. " +
			"After a pause and resume or a pipeline restart, changes_left jumps and documents that were already replicated are checked " +
			"or sent again, so that the count of mutations skipped by conflict resolution rises. Item counts match and no data is lost. " +
			"Developers speak of concurrent or overlapping checkpoint operations, of periodic checkpoints that are not serialized, of " +
			"stale through seqnos being committed, and of checkpoints regressing.",
		Decision: "Suspected when three periodic checkpoints of a pipeline are open at once; two overlap briefly in normal running. Confirmed " +
			"when a checkpoint seqno then goes backward before the queue has drained, in a vBucket that had no rollback in that pipeline " +
			"instance. Fixed releases skip a checkpoint instead of queueing it.",
		Affected:   "up to 7.1.4, and 7.2.0",
		Fixed:      "7.1.5 and 7.2.1",
		References: []string{"MB-56799", "MB-56800"},
		Validation: detectors.FromSource,
		Caution:    "Do not re-create the replication for this: nothing is lost, and a full restream loads the slow target further.",
		Workaround: "Find out why the target is slow, and raise the replication's checkpointInterval.",
		Verify:     "Each \"Start checkpointing for replication\" is followed by its \"Done\" within about one interval.",
		Collect:    []detectors.Collection{collectLogs},
	},
}

// pileUp is the fewest open checkpoints that normal running never has.
const pileUp = 3

// checkpointQueue follows the periodic checkpoints of one pipeline.
type checkpointQueue struct {
	pipeline   *pipeline
	instance   int              // pipeline.starts
	open       []timeline.Place // their starts
	backlog    []timeline.Place // the starts that piled up, until all are done
	rolledBack map[xdcr.VB]bool
	seen       bool

	piledUp   []timeline.Place // the backlog to cite
	mostOpen  int
	process   *process
	backward  seqnoRanges
	firstBack timeline.Event
}

type orderWatcher struct {
	*replication
	main, backfill checkpointQueue
}

func (w *orderWatcher) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case restarted, linesMissing:
		w.main.forget()
		w.backfill.forget()
	case xdcr.AboutPipeline:
		if e.Pipeline().Backfill {
			w.backfill.see(event, w.log.process)
		} else {
			w.main.see(event, w.log.process)
		}
	}
}

func (q *checkpointQueue) forget() {
	q.instance, q.open, q.backlog, q.rolledBack = q.pipeline.starts, nil, nil, nil
}

func (q *checkpointQueue) see(event timeline.Event, process *process) {
	if q.instance != q.pipeline.starts {
		q.forget()
	}
	switch e := event.Payload.(type) {
	case xdcr.CheckpointBegan:
		if e.Periodic {
			q.begin(event.Place, process)
		}
	case xdcr.CheckpointDone:
		if e.Periodic {
			q.end()
		}
	case xdcr.CheckpointSkipped:
		q.end()
	case xdcr.RollbackAsked:
		if q.rolledBack == nil {
			q.rolledBack = map[xdcr.VB]bool{}
		}
		q.rolledBack[e.VB] = true
	case xdcr.CheckpointWentBack:
		if q.backlog == nil || q.rolledBack[e.VB] || e.New >= e.Old {
			return
		}
		if q.backward == nil {
			q.backward, q.firstBack, q.piledUp, q.process = seqnoRanges{}, event, q.backlog, process
		}
		q.backward[e.VB] = xdcr.Range{From: e.New, To: e.Old}
	}
}

func (q *checkpointQueue) begin(at timeline.Place, process *process) {
	q.open, q.seen = append(q.open, at), true
	q.mostOpen = max(q.mostOpen, len(q.open))
	if len(q.open) >= pileUp && q.backlog == nil {
		q.backlog = []timeline.Place{q.open[0], at}
		if q.piledUp == nil {
			q.piledUp, q.process = q.backlog, process
		}
	}
}

func (q *checkpointQueue) end() {
	if len(q.open) > 0 {
		q.open = q.open[1:]
	}
	if len(q.open) == 0 {
		q.backlog = nil
	}
}

type orderFacts struct {
	subjectFacts
	Backfill          bool                      `json:"backfill_pipeline,omitzero"`
	MostOpen          int                       `json:"open_checkpoints"`
	FirstBackwardTime string                    `json:"first_backward_time,omitempty"`
	VBCount           int                       `json:"vb_count,omitzero"`
	Resent            map[xdcr.VB][2]xdcr.Seqno `json:"resent_seqnos,omitempty"`
}

func (w *orderWatcher) conclude(c *conclusion) {
	for _, q := range []*checkpointQueue{&w.main, &w.backfill} {
		if len(q.backward) > 0 || q.piledUp != nil && !c.immune(q.process) {
			c.report(q.incident(c))
		}
	}
	// A pipeline whose start is in the log has had no checkpoint that the log lacks.
	c.covered(w.main.seen || c.main.starts > 0, "the log shows no periodic checkpoint")
}

func (q *checkpointQueue) incident(c *conclusion) incident {
	topic := q.pipeline.topic
	var s detectors.Steps
	began := s.Add(q.piledUp[0], "A periodic checkpoint of the "+topic.Role()+" began")
	piled := s.Add(q.piledUp[1], fmt.Sprintf("Another began, so that %d were open at once", pileUp), began)

	in := incident{process: q.process, key: []any{topic.Backfill, sortedVBs(q.backward)}, byAbsence: true}
	in.Severity = detectors.Harmless
	in.Facts = orderFacts{c.subjectFacts(), topic.Backfill, q.mostOpen, q.firstBack.Stamp.String(), len(q.backward), q.backward.pairs()}
	in.Actions = []string{c.signature.doc.Workaround}
	if back, ok := q.firstBack.Payload.(xdcr.CheckpointWentBack); ok {
		s.Add(q.firstBack.Place, fmt.Sprintf("The checkpoint of vBucket %d went back from seqno %d to %d, with no rollback before it", back.VB, back.Old, back.New), piled)
		in.Verdict = detectors.Confirmed
		in.Title = fmt.Sprintf("%s wrote older checkpoints of %s over newer ones", c.nodeName(), c.Route())
		in.Impact = fmt.Sprintf("Nothing is lost. A restart before the next checkpoint sends %s again.", q.backward.summary())
		in.Picture = q.backward.picture("The checkpoints went back over these seqnos, which are already on the target.", "source seqno", detectors.AtRisk, "sent again after a restart")
	} else {
		in.Title = fmt.Sprintf("Checkpoints of %s piled up on %s", c.Route(), c.nodeName())
		in.Impact = fmt.Sprintf("Nothing is lost. %d checkpoints were open at once, and an older one may overwrite a newer.", q.mostOpen)
		demote(&in.Finding, "The goxdcr log of "+c.nodeName()+" until all of them are done.")
	}
	in.Steps = s
	return in
}
