package xdcr_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"
)

const shortBackfill = "xdcr-backfill-before-checkpoint"

var (
	running = with(boot, start(everyVB(seqnos{1: 10, 2: 10})), wait(time.Minute))
	after   = everyVB(seqnos{1: 50, 2: 20})
	whole   = raise("s.c", seqnos{1: 50, 2: 20})
	short   = raise("s.c", seqnos{1: 40})
)

func TestBackfillBeforeCheckpoint(t *testing.T) {
	raced := with(running, stop, short, start(after))
	everyTask := everyVB(seqnos{1: 50, 2: 20})
	failedRaise := lines("BackfillMgr: %s Executing explicitMapChange with retry resulted in No source kv node is found", id)
	play(t, shortBackfill, []scenario{
		{name: "race", log: raced, want: confirmed, facts: facts{
			"gaps": `{"1":[40,50],"2":[0,20]}`, "gap_vb_count": "2", "gap_seqno_total": "30",
			"vbs_without_task": "[2]", "vbs_with_short_task": "[1]", "collections": `["s.c"]`,
		}},
		{name: "resumed by the next process", log: with(running, stop, short, wait(time.Hour), boot, start(after)), want: confirmed},
		{name: "gaps need no version", log: raced, beside: version("7.2.1-5934"), want: confirmed},
		{name: "whole raise during the checkpoint", log: with(running, stopping, whole, checkpointDone, start(after)), want: healthy},
		{name: "raise while running", log: with(running, short, stop, start(after)), want: healthy},
		{name: "later resume", log: with(running, stop, whole, start(after), stop, start(everyVB(seqnos{1: 90}))), want: healthy},
		{name: "backfill resume", log: with(running, stop, whole, startBackfill(seqnos{1: 90}), start(after)), want: healthy},
		{name: "vBucket gained meanwhile", log: with(boot, start(seqnos{1: 10, 2: 10}), stop, whole, start(everyVB(seqnos{1: 50, 3: 70}))), want: healthy},
		{name: "stop of another replication", log: with(running, stop.about(otherID), short, stop, start(after)), want: notChecked},
		{name: "owners from the stop checkpoint", want: confirmed, facts: facts{"gaps": `{"1":[40,50],"2":[0,20]}`}, log: with(idle, stopping,
			lines("CheckpointMgr: Checkpointing for MainPipeline replication %s, vb_list=[2 1], time_to_wait=0s", id), checkpointDone, short, start(after))},
		{name: "owners unknown", log: with(stop, raise("s.c", seqnos{1: 50}), start(after)), want: suspected, facts: facts{"vbs_without_task": "[2]"}},
		{name: "raise of another node", log: with(running, stop, raise("s.c", seqnos{700: 5}), start(after)), want: notChecked},
		{name: "stop rotated away", log: with(short, start(after)), want: notChecked},
		{name: "only the end of the stop", log: with(lines("PipelineMgr: Pipeline %s has been stopped", id), short, start(after)), want: notChecked},
		{name: "raise rotated away", want: notChecked, log: with(start(after),
			lines("DcpNozzle: dcp_backfill_%s_10.0.0.1:11210_0 Received backfill tasks for vb to endSeqno: map[1:40]", id))},
		{name: "raise after a crash", log: with(running, boot, short, start(after)), want: notChecked},
		{name: "raise failed", log: with(running, stop, failedRaise, start(after)), want: notChecked},
		{name: "raise failed, and was repeated", log: with(running, stop, failedRaise, whole, start(after)), want: healthy},

		{name: "still paused", log: with(boot, start(seqnos{1: 10, 2: 10}), stop, short), want: suspected, facts: facts{"vbs_without_task": "[2]", "gaps": ""}},
		{name: "still paused, raised during the checkpoint", log: with(running, stopping, raise("s.c", everyTask), checkpointDone), want: suspected},
		{name: "still paused, whole raise", log: with(running, stop, raise("s.c", everyTask)), want: notChecked},
		{name: "still paused, vBucket moved away", log: with(boot, start(seqnos{1: 10, 2: 10}), moved(2), stop, short), want: notChecked},
		{name: "still paused, fixed version", log: with(running, stop, short), beside: version("7.1.5-3876"), want: healthy},
		{name: "resume block cut short", log: with(running, stop, short, start(after)[:4]), want: confirmed, facts: facts{"gaps": `{"1":[40,50]}`}},

		// Each of these hides a resume, after which the pipeline rightly passed the tasks.
		{name: "rotated file missing", log: with(running, stop, raise("s.c", everyTask), wait(time.Hour), rotate, start(everyVB(seqnos{1: 90}))), want: notChecked},
		{name: "resume filtered out", log: with(running, stop, raise("s.c", everyTask), stop, start(everyVB(seqnos{1: 90}))), want: notChecked},
		{name: "log level raised", want: notChecked, log: with(running, stop, raise("s.c", everyTask),
			spec("existing", "a", "log_level:Error"), spec("existing", "a", "log_level:Info"), start(everyVB(seqnos{1: 90})))},

		{name: "rotation with nothing missing", log: with(running, stop, short, wait(9*time.Second), rotate, start(after)), want: confirmed},
		{name: "rollback", log: with(raced, rollback(1, 45)), want: confirmed, facts: facts{"gaps": `{"1":[40,45],"2":[0,20]}`}},
		{name: "partly repaired", log: with(raced, raise("s.c", seqnos{1: 60})), want: confirmed, facts: facts{"gaps": `{"2":[0,20]}`}},
		{name: "other collections backfilled", log: with(raced, raise("s.d", everyTask)), want: confirmed, facts: facts{"gap_vb_count": "2"}},
		{name: "repaired", log: with(raced, whole), want: healthy, note: "queued again"},
		{name: "raised again before the resume", log: with(running, stop, short, whole, start(after)), want: healthy},
		{name: "restreamed", log: with(raced, restream), want: healthy, note: "queued again"},
		{name: "deleted", log: with(raced, spec("deleted", "a", "")), want: confirmed},
		{name: "other nodes missing", log: with(boot, start(seqnos{1: 10})), want: notChecked},
		{name: "other nodes missing, resume rotated away", want: notChecked, log: with(periodic,
			lines("CheckpointMgr: Checkpointing for MainPipeline replication %s, vb_list=[2 1], time_to_wait=0s", id))},
	})
}

// stored is a vBucket's checkpoint, made some time after the log began.
type stored struct {
	vb, seqno int
	after     time.Duration
}

func (s stored) key() string { return fmt.Sprintf("/ckpt/%s/%d", id, s.vb) }

func (s stored) value() string {
	return fmt.Sprintf(`{"checkpoints":[{"seqno":%d,"creationTime":%d},null],"specInternalId":"a"}`, s.seqno, epoch.Add(s.after).Unix())
}

func metakvDump(checkpoints ...stored) map[string]string {
	var dump strings.Builder
	for _, c := range checkpoints {
		fmt.Fprintf(&dump, `{"rev":null,"path":%q,"value":%q}`, c.key(), base64.StdEncoding.EncodeToString([]byte(c.value())))
	}
	return map[string]string{bundle + "metakv.json": dump.String()}
}

func metakvLog(checkpoints ...stored) map[string]string {
	var log strings.Builder
	for _, c := range checkpoints {
		fmt.Fprintf(&log, "[metakv:debug,%s,ns_1@10.0.0.1:simple_store_xdcr_ckpt_data<0.3.0>:simple_store:update_store:94]Updating data [{<<%q>>,\n  <<%q>>}] in table xdcr_ckpt_data.\n",
			epoch.Add(c.after).Format(time.RFC3339), c.key(), c.value())
	}
	return map[string]string{bundle + "ns_server.metakv.log": log.String()}
}

func TestStoredCheckpointsSettleAPausedReplication(t *testing.T) {
	paused := with(boot, spec("existing", "a", ""), start(seqnos{1: 10, 2: 0}), wait(time.Minute), stop, short, wait(time.Minute), idle)
	atStop := stored{1, 40, time.Minute}
	otherSpec := metakvLog(atStop, stored{2, 20, time.Second})
	otherSpec[bundle+"ns_server.metakv.log"] = strings.ReplaceAll(otherSpec[bundle+"ns_server.metakv.log"], `\"a\"`, `\"b\"`)
	play(t, shortBackfill, []scenario{
		{name: "none", log: paused, want: suspected},
		{name: "dump shows a gap", log: paused, beside: metakvDump(atStop, stored{2, 20, time.Second}), want: confirmed, facts: facts{"gaps": `{"2":[0,20]}`}},
		{name: "log shows a gap", log: paused, beside: metakvLog(stored{2, 7, 0}, stored{2, 20, time.Second}, atStop), want: confirmed, facts: facts{"gaps": `{"2":[0,20]}`}},
		{name: "made after the log ends", log: paused, beside: metakvDump(atStop, stored{2, 20, time.Hour}), want: suspected},
		{name: "of an earlier replication", log: paused, beside: otherSpec, want: suspected},
		{name: "dump from before the stop", log: paused, beside: metakvDump(stored{1, 10, 0}, stored{2, 0, 0}), want: suspected},
	})

	everyTask := everyVB(seqnos{1: 40})
	var all []stored
	for vb, seqno := range everyTask {
		all = append(all, stored{vb, seqno, time.Minute})
	}
	overlapped := with(running, stopping, raise("s.c", everyTask), checkpointDone, wait(time.Minute), idle)
	play(t, shortBackfill, []scenario{
		{name: "overlap", log: overlapped, want: suspected},
		{name: "overlap without a gap", log: overlapped, beside: metakvDump(all...), want: healthy},
	})
}
