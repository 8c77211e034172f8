package vshard_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/report"
)

const doubledID = "vshard-doubled-bucket"

// Captured on vshard 0.1.34. By the servers' traces, bucket 9 left its owner 69 ms before storage-2-b was promoted with it.
func TestAReplicasClockMakesUpNoOverlap(t *testing.T) {
	files := testcase.ReadTree(t, "testdata/promoted-as-the-bucket-left")
	for _, seconds := range []int{-90, -2, 0, 2} {
		off := shifted(files, "storage-2-b", seconds)
		if got := verdictsOn(t, off, doubledID, 9); len(got) > 0 {
			t.Errorf("%d s: bucket 9: %v", seconds, got)
		}
		if got := verdictsOn(t, off, doubledID, 7); !slices.Equal(got, []detectors.Verdict{detectors.Confirmed}) {
			t.Errorf("%d s: bucket 7: %v", seconds, got)
		}
	}
}

// A stale replica is promoted with buckets 1 and 2. The second has just moved on, and is then on no master but the stale one.
func promotedAfterSecondMove(ahead float64) testcase.Tree {
	old, stale := newReplicaset(1, 1, 3, ahead)
	other, otherReplica := newReplicaset(2, 4, 6, 0)
	stale.cutOff = true
	old.send(10, 1, other)
	old.send(11, 2, other)
	old.demote(19)
	other.write(19.9, replaceBucket(2, "sending", old))
	other.write(19.95, replaceBucket(2, "sent", old))
	stale.promote(20)
	stale.order(25, 1, 1)
	other.order(26, 2, 1)
	return filesOf(old, stale, other, otherReplica)
}

func TestAnOverlapWithinTheClocksMarginIsNotConfirmedByAnother(t *testing.T) {
	for _, ahead := range []float64{-0.4, -0.2, 0, 0.2, 0.4} {
		files := promotedAfterSecondMove(ahead)
		if got := verdictsOn(t, files, doubledID, 2); slices.Contains(got, detectors.Confirmed) {
			t.Errorf("%v s: bucket 2: %v", ahead, got)
		}
		if got := verdictsOn(t, files, doubledID, 1); !slices.Contains(got, detectors.Confirmed) {
			t.Errorf("%v s: bucket 1: %v", ahead, got)
		}
	}
}

// Only the clocks say that the first copy was gone before the stale replica was promoted with the second.
func TestABucketThatTwoMastersSentAwayIsNotClear(t *testing.T) {
	old, stale := newReplicaset(1, 1, 3, 0)
	other, otherReplica := newReplicaset(2, 4, 6, 0)
	stale.cutOff = true
	old.send(10, 1, other)
	other.write(15, waltest.Delete(bucketSpace, 1))
	old.demote(19)
	stale.promote(20)
	stale.send(21, 1, other)
	other.order(26, 2, 1)
	for _, check := range analyze(t, filesOf(old, stale, other, otherReplica)).Checks {
		if check.Detector == doubledID && !strings.Contains(check.Reason, "each sent bucket 1 away") {
			t.Errorf("%s: %s", check.Status, check.Reason)
		}
	}
}

// The master is killed, and its replica promoted 30 ms after its last row.
func TestASmallSkewDoesNotChangeWhoServes(t *testing.T) {
	for _, ahead := range []float64{-0.4, -0.1, 0, 0.1, 0.4} {
		old, successor := newReplicaset(1, 1, 3, ahead)
		other, otherReplica := newReplicaset(2, 4, 6, 0)
		old.send(5, 1, other)
		successor.cutOff = true
		old.order(10, 1, 2)
		successor.promote(10.03)
		if got := accountOf(t, filesOf(old, successor, other, otherReplica)).Subject; !strings.Contains(got, "storage-1-b") {
			t.Errorf("%v s: %s", ahead, got)
		}
	}
}

// The replica was master for a moment, and cut off. The bucket left only after that.
func TestAHoleInALogMayHideADemotion(t *testing.T) {
	master, replica := newReplicaset(1, 1, 3, 0)
	other, otherReplica := newReplicaset(2, 4, 6, 0)
	replica.say(4, `set 'replication' configuration option to []`)
	replica.cutOff = true
	replica.promote(5)
	replica.demote(6)
	master.send(10, 1, other)
	other.order(20, 1, 1)
	master.order(20, 2, 2)
	replica.say(30, "saving snapshot `00000000000000000003.snap.inprogress'")
	files := filesOf(master, replica, other, otherReplica)
	if got := verdictsOn(t, files, doubledID, 1); len(got) > 0 {
		t.Errorf("whole log: %v", got)
	}
	lines := slices.Collect(bytes.Lines(replica.log))
	lines[slices.IndexFunc(lines, func(line []byte) bool { return bytes.Contains(line, []byte("Stepping down")) })] = []byte("[...]\n")
	files["storage-1-b/tarantool.log"] = bytes.Join(lines, nil)
	if got := verdictsOn(t, files, doubledID, 1); slices.Contains(got, detectors.Confirmed) {
		t.Errorf("shortened log: %v", got)
	}
}

func TestACrashLoopHidesNoDoubling(t *testing.T) {
	for _, restarts := range []int{0, 50} {
		got := summary(t, analyze(t, shape{buckets: 10, replicasets: 2, restarts: restarts}.files()))
		if !strings.Contains(got, "confirmed doubled-bucket 4 ") {
			t.Errorf("%d restarts: %s", restarts, got)
		}
	}
}

const balancedLine = "The cluster is balanced ok. Schedule next rebalancing after 3600.000000 seconds"

func checkOf(t *testing.T, files testcase.Tree, detector string) report.Check {
	t.Helper()
	checks := analyze(t, files).Checks
	return checks[slices.IndexFunc(checks, func(check report.Check) bool { return check.Detector == detector })]
}

func TestAHoleInAReplicasLogMayHideANewMaster(t *testing.T) {
	for _, omission := range []string{"", "[...]\n"} {
		master, replica := newReplicaset(1, 1, 3, 0)
		master.say(10, balancedLine)
		replica.log = append(replica.log, omission...)
		replica.say(20, "ready to accept requests")
		files := only(filesOf(master, replica), `\.(log|snap)$`)
		for _, detector := range []string{"vshard-stuck-transfer", "vshard-rebalancer-blocked"} {
			if got := checkOf(t, files, detector); (got.Status == report.Clear) != (omission == "") {
				t.Errorf("%s with %q: %s", detector, omission, got.Reason)
			}
		}
	}
}

// Recovery fails just before a wrong count, or just after it. The rebalancer counts only once no bucket is in transfer.
func TestALaterRightCountSettlesATransferWhateverCameBetween(t *testing.T) {
	for _, failed := range []float64{9.5, 10.5} {
		rebalancer, replica := newReplicaset(1, 1, 3, 0)
		receiver, otherReplica := newReplicaset(2, 4, 6, 0)
		receiver.say(failed, "Can not find for bucket 1 its peer "+rebalancer.replicaset())
		rebalancer.say(10, counted(5, 6))
		rebalancer.say(20, balancedLine)
		files := filesOf(rebalancer, replica, receiver, otherReplica)
		if got := checkOf(t, only(files, `\.(log|snap)$`), "vshard-stuck-transfer"); got.Status != report.Clear {
			t.Errorf("failed at %v s: %s", failed, got.Reason)
		}
	}
}
