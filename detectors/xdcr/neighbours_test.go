package xdcr_test

import (
	"testing"
	"time"
)

func TestStreamEndStall(t *testing.T) {
	closed := lines("DcpNozzle: %s: seqno: 33 %[1]s stream for vb=2 is closed by producer", nozzle)
	left := func(n int) script {
		return lines("StatsMgr: %s total_docs=100, docs_processed=90, changes_left=%d", id, n)
	}
	later := wait(11 * time.Minute)
	play(t, "xdcr-stream-end-stall", []scenario{
		{name: "stall", log: with(running, closed, later, left(10)), want: confirmed, facts: facts{"vbs": "[2]", "last_seqnos": `{"2":33}`}},
		{name: "nothing left", log: with(running, closed, left(10), later, left(0)), want: suspected},
		{name: "no count", log: with(running, closed, later, idle), want: suspected},
		{name: "count of another replication", log: with(running, closed, later, left(10).about(otherID)), want: suspected},
		{name: "too soon to say", log: with(running, closed, wait(9*time.Minute), left(10)), want: notChecked},
		{name: "rotated file missing", log: with(running, closed, later, rotate, left(10)), want: notChecked},
		{name: "backfill stream", log: with(running, closed.about("backfill_"+id), later, left(10)), want: healthy},
		{name: "rebalance", log: with(running, closed, moved(2), later, left(10)), want: healthy},
		{name: "rebalance noticed first", log: with(running, moved(2), closed, later, left(10)), want: healthy},
		{name: "moved away and back", log: with(running, moved(2), stop, start(after), closed, later, left(10)), want: confirmed},
		{name: "other vBucket moved", log: with(running, closed, moved(3), later, left(10)), want: confirmed},
		{name: "closed while stopping", log: with(running, stop, closed, later, idle), want: healthy},
		{name: "backfill pipeline restarted", log: with(running, closed, startBackfill(seqnos{2: 0}), later, left(10)), want: confirmed},
		{name: "pipeline restarted late", log: with(running, closed, later, left(10), stop, start(after)), want: healthy, note: "stalled from"},
		{name: "process restarted", log: with(running, closed, boot, later, idle), want: healthy},
	})
}

func TestIdleTargetFailover(t *testing.T) {
	read := func(seqno, uuid int) script {
		return lines("CheckpointMgr: high_seqno_and_vbuuid_map=map[1:[70 111] 2:[%d %d]]", seqno, uuid)
	}
	first := with(running, periodic, read(90, 222), periodicDone)
	failedOver := with(first, periodic, read(80, 333), periodicDone)
	noticed := lines("CheckpointMgr: MainPipeline %s target vbuuid has changed for vb=2. old=222, new=333", id)
	play(t, "xdcr-idle-target-failover", []scenario{
		{name: "loss", log: failedOver, want: confirmed, facts: facts{"vbs": "[2]", "lost_target_seqnos": `{"2":[80,90]}`}},
		{name: "target down for one checkpoint", want: confirmed, log: with(first,
			periodic, lines("CheckpointMgr: high_seqno_and_vbuuid_map=map[1:[70 111]]"), periodicDone, periodic, read(80, 333), periodicDone)},
		{name: "checkpoint not over", log: with(first, periodic, read(80, 333)), want: suspected},
		{name: "an earlier checkpoint ends", log: with(running, periodic, read(90, 222), periodic, read(80, 333), periodicDone), want: suspected},
		{name: "vbuuid only", log: with(first, periodic, read(95, 333), periodicDone), want: suspected, facts: facts{"lost_target_seqnos": ""}},
		{name: "no change", log: with(first, periodic, read(95, 222), periodicDone), want: healthy},
		{name: "noticed", log: with(first, periodic, read(80, 333), noticed, periodicDone), want: healthy},
		{name: "resumed since", log: with(failedOver, stop, start(after)), want: healthy},
		{name: "a rollback is no resume", log: with(failedOver, rollback(1, 5), stop), want: confirmed},
		{name: "two instances", log: with(first, stop, start(after), periodic, read(80, 333), periodicDone), want: notChecked},
		{name: "another replication's reading", log: with(first, periodic.about(otherID), read(80, 333), periodicDone.about(otherID)), want: notChecked},
		{name: "ambiguous reading", log: with(first, periodic.about(otherID), periodic, read(80, 333), read(90, 222), periodicDone), want: notChecked},
	})
}

var taskFinished = lines("BackfillMgr: Backfill Request Handler %s has finished processing one task for all requested VBs", id)

func appended(collection string, ends seqnos) script {
	return lines("BackfillMgr: Replication %s- These collections need to append backfill map[%s:|Scope: s Collection: c| ] for vb->seqnos %v", id, collection, ends)
}

func TestBackfillDroppedCollection(t *testing.T) {
	failure := with(
		lines("DcpNozzle: getHighSeqno could not find collection ID for s.c"),
		lines("DcpNozzle: Getting HighSeqno for [1] resulted in Unable to find any collection ID for getHighSeqno"))
	attempt := with(startBackfill(seqnos{1: 0}), failure, failure)
	timedOut := with(startBackfill(seqnos{1: 0}), lines("DcpNozzle: Getting HighSeqno for [1] resulted in i/o timeout"))
	raised := with(running, source(4, 5), whole)
	play(t, "xdcr-backfill-dropped-collection", []scenario{
		{name: "loop", log: with(raised, attempt, appended("s.d", seqnos{1: 9}), attempt, attempt), want: confirmed,
			facts: facts{"failed_backfill_starts": "3", "collections": `["s.c"]`, "waiting_collections": `["s.d"]`}},
		{name: "two starts", log: with(raised, attempt, attempt), want: suspected},
		{name: "one start", log: with(raised, attempt), want: notChecked},
		{name: "one start each", log: with(raised, attempt, attempt.about(otherID)), want: notChecked},
		{name: "other error", log: with(raised, timedOut, timedOut, timedOut), want: healthy},
		{name: "task finished", log: with(raised, attempt, attempt, attempt, taskFinished), want: healthy},
		{name: "tasks dropped", want: healthy, log: with(raised, attempt, attempt, attempt,
			lines("BackfillReplSvc: Backfill replication and spec mapping for %s cleaned up", id))},
		{name: "rotated file missing", log: with(raised, attempt, attempt, attempt, wait(time.Hour), rotate, idle), want: suspected},
	})
}

func TestStaleBackfillCheckpoint(t *testing.T) {
	tasks := func(old, current int) script {
		return lines("BackfillMgr: Backfill spec change callback for %s detected old vb: 1 (0,%d]  new vb: 1 (0,%d] ", id, old, current)
	}
	first := with(running, raise("s.c", seqnos{1: 50}), startBackfill(seqnos{1: 0}))
	queued := with(first, appended("s.d", seqnos{1: 60}), tasks(50, 50))
	inherited := with(queued, tasks(50, 60), startBackfill(seqnos{1: 25}))
	cleanUp := lines("PipelineMgr: %s CleanupBackfillPipeline including checkpoints removal finished (err = <nil>)", id)
	play(t, "xdcr-stale-backfill-checkpoint", []scenario{
		{name: "inherited", log: inherited, want: suspected, facts: facts{"gaps": `{"1":[0,25]}`, "collections": `["s.d"]`}},
		{name: "resumed twice", log: with(inherited, startBackfill(seqnos{1: 40})), want: suspected, facts: facts{"gaps": `{"1":[0,25]}`}},
		{name: "own task", log: with(queued, startBackfill(seqnos{1: 25})), want: healthy},
		{name: "same collections", log: with(first, appended("s.c", seqnos{1: 60}), tasks(50, 60), startBackfill(seqnos{1: 25})), want: healthy},
		{name: "checkpoints removed", log: with(queued, tasks(50, 60), taskFinished, cleanUp, startBackfill(seqnos{1: 0}), startBackfill(seqnos{1: 25})), want: healthy},
		{name: "starts from the beginning", log: with(queued, tasks(50, 60), startBackfill(seqnos{1: 0}), startBackfill(seqnos{1: 25})), want: healthy},
		{name: "no resume yet", log: with(queued, tasks(50, 60)), want: notChecked},
		{name: "fixed wording", log: with(inherited, lines("CheckpointMgr: pipelineFullTopic=backfill_%s, Backfilling collections: map[1:[9]]", id)), want: healthy},
		{name: "backfilled again", log: with(inherited, raise("s.d", seqnos{1: 70})), want: healthy, note: "queued again"},
	})
}

func TestCheckpointOutOfOrder(t *testing.T) {
	back := lines("CheckpointMgr: MainPipeline %s Checkpoint seqno went backward, possibly due to rollback. vb=1, old_seqno=50, new_seqno=40", id)
	skipped := with(periodic, lines("CheckpointMgr: Skipped checkpointing for replication MainPipeline %s due to a running one", id))
	piled := with(running, periodic, periodic, periodic)
	play(t, "xdcr-checkpoint-out-of-order", []scenario{
		{name: "overwritten", log: with(piled, periodicDone, back), want: confirmed, facts: facts{"vb_count": "1", "resent_seqnos": `{"1":[40,50]}`}},
		{name: "a restart does not undo it", log: with(piled, back, stop, start(after)), want: confirmed},
		{name: "pile-up only", log: piled, want: suspected, facts: facts{"open_checkpoints": "3", "vb_count": ""}},
		{name: "rollback", log: with(piled, rollback(1, 40), back), want: suspected},
		{name: "rollback of another vBucket", log: with(piled, rollback(2, 40), back), want: confirmed},
		{name: "rollback in an earlier instance", log: with(running, rollback(1, 40), stop, start(after), periodic, periodic, periodic, back), want: confirmed},
		{name: "after the queue drained", log: with(piled, periodicDone, periodicDone, periodicDone, periodic, back), want: suspected},
		{name: "two overlap", log: with(running, periodic, periodic, periodicDone, periodic, back), want: healthy},
		{name: "open across restarts", log: with(running, periodic, boot, start(after), periodic, stop, start(after), periodic), want: healthy},
		{name: "skipped by a fixed release", log: with(running, periodic, skipped, skipped, skipped), want: healthy},
	})
}
