package tarantool_test

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

// loseThree has a lose its LSNs 6 to 8, which b holds.
func loseThree(a, b *node) {
	a.write(insert(6, "old", 0), insert(7, "old", 0), insert(8, "old", 0))
	b.pull(a)
	a.restart(3)
}

func TestLostTailUnderClockOffsets(t *testing.T) {
	for _, skew := range []time.Duration{0, -time.Hour, time.Hour, -2 * time.Second} {
		t.Run(skew.String(), func(t *testing.T) {
			c, a, b := newPair()
			b.skew = skew
			a.restart(0)
			a.write(replace(1, "fine", 0))
			b.pull(a)
			expectStatus(t, expect(t, c.files()), "tarantool-lost-wal-tail", report.Clear)

			c, a, b = newPair()
			b.skew = skew
			loseThree(a, b)
			a.heal(b)
			expect(t, c.files(), "suspected lost-wal-tail outcome:healed lost_lsn_from:6,lost_lsn_to:8")
			a.write(insert(9, "new", 0))
			b.pull(a)
			expect(t, c.files(), "confirmed lost-wal-tail outcome:healed lost_lsn_from:6,lost_lsn_to:8")

			c, a, b = newPair()
			b.skew = skew
			loseThree(a, b)
			a.write(insert(6, "new", 0)) // the same key, as a trigger would leave it
			expect(t, c.files(), "confirmed outcome:diverged reused_lsn_from:6,reused_lsn_to:6,missing_lsn_from:7,missing_lsn_to:8")
		})
	}
}

func TestClockStepAtARestartIsNoLoss(t *testing.T) {
	for name, rowsOnTheWrongClock := range map[string]int{"for good": 20, "until it is corrected": 3} {
		t.Run(name, func(t *testing.T) {
			c, a, b := newPair()
			a.restart(0)
			for key := range 20 {
				a.write(replace(key, "x", 0))
				b.pull(a)
				c.wait(time.Second)
			}
			for i := range rowsOnTheWrongClock {
				a.xlogs[1].rows[i].at = a.xlogs[1].rows[i].at.Add(10 * time.Second)
			}
			expect(t, c.files())
		})
	}
}

// newLaggingPair shares one row for each lag of b, and b's clock is a second behind.
func newLaggingPair(lags ...time.Duration) (c *cluster, a, b *node) {
	c = &cluster{now: time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)}
	a, b = c.join("a", 1), c.join("b", 2)
	b.skew = -time.Second
	for key, lag := range lags {
		a.write(insert(key, "late", 0))
		c.wait(lag)
		b.pull(a)
	}
	return c, a, b
}

func TestTwoEqualLagsAreNoClockOffset(t *testing.T) {
	const lag = 600 * time.Millisecond
	c, a, b := newLaggingPair(lag, lag)
	a.restart(0)
	for i, lag := range []time.Duration{0, lag, 0} {
		a.write(insert(10+i, "a", 0))
		c.wait(lag)
		b.pull(a)
	}
	expect(t, c.files())
}

func TestUnknownClockOffsetDoesNotWidenALoss(t *testing.T) {
	c, a, b := newLaggingPair(600*time.Millisecond, 700*time.Millisecond)
	a.restart(0)
	a.write(insert(3, "shared", 0), insert(4, "old", 0), insert(5, "old", 0))
	b.pull(a)
	a.restart(2)
	a.write(insert(14, "new", 0), insert(15, "new", 0))
	expect(t, c.files(), "confirmed diverged lost_lsn_from:4,lost_lsn_to:5")
}

func TestWitnessAheadNeedsProof(t *testing.T) {
	c, a, b := newPair()
	loseThree(a, b)
	expectStatus(t, expect(t, c.files()), "tarantool-lost-wal-tail", report.NotChecked)

	b.write(insert(200, "later", 0))
	a.pull(b)
	expect(t, c.files(), "confirmed outcome:missing lost_lsn_from:6,lost_lsn_to:8 key:[6] key:[7] key:[8]")
}

func TestOnlyPeersWithTheOldRowsAreWitnesses(t *testing.T) {
	c, a, b := newPair()
	late, fresh := c.join("late", 3), c.join("fresh", 4)
	loseThree(a, b)
	a.write(insert(16, "new", 0), insert(7, "old", 0), insert(18, "new", 0))
	late.pull(b) // after the author rewrote them, so they are not inverted there
	fresh.pull(a)
	expect(t, c.files(), "confirmed outcome:diverged lost_lsn_from:6,lost_lsn_to:8 witnesses:[b,late]")
}

func TestTwoLossesAreTwoFindings(t *testing.T) {
	c, a, b := newPair()
	loseThree(a, b)
	a.write(insert(16, "new", 0), insert(17, "new", 0), insert(18, "new", 0), insert(19, "shared", 0), insert(20, "old", 0))
	b.pull(a)
	a.restart(1)
	a.write(insert(21, "new", 0))
	expect(t, c.files(), "confirmed diverged lost_lsn_from:6,lost_lsn_to:8", "confirmed diverged lost_lsn_from:10,lost_lsn_to:10")
}

func TestKeysThatLaterWritesEqualiseAreNotListed(t *testing.T) {
	c, a, b := newPair()
	a.write(update(1, "+", 2, 5))
	b.pull(a)
	a.restart(1)
	a.write(update(2, "+", 2, 7), replace(1, "both", 0))
	b.pull(a)
	expect(t, c.files(), "confirmed diverged differing_keys:[{space:accounts,space_id:512,key:[2],tuples:{a:[2,a,7],b:[2,a,0]}}]")
}

func TestCopyFromBeforeTheLossIsAWitness(t *testing.T) {
	_, a, _ := newPair()
	tree := testcase.Tree{}
	a.write(insert(6, "old", 0))
	a.copyInto(tree, "backup")
	a.restart(1)
	a.write(insert(7, "new", 0))
	a.copyInto(tree, "live")
	expect(t, tree, "confirmed lost-wal-tail diverged lost_lsn_from:6,lost_lsn_to:6")
}

func TestReusedReplicaID(t *testing.T) {
	c, a, b := newPair()
	b.write(insert(106, "never sent", 0))
	c.wait(time.Hour)
	successor := c.join("successor", b.id)
	successor.heal(a)
	successor.checkpoint()
	successor.write(insert(107, "new", 0))
	a.pull(successor)
	expect(t, c.files(), "confirmed diverged node:successor replica_id_reused:true")
}

func TestDuplicateKeyFollowsFromALostTail(t *testing.T) {
	c, a, b := newPair()
	a.write(insert(6, "old", 0))
	b.pull(a)
	a.restart(1)
	a.write(insert(7, "new", 0), insert(6, "again", 0))
	tree := c.files()
	tree["b/tarantool.log"] = logOf(
		"main/103/init.lua I> instance uuid "+b.uuid,
		"main/112/applier/a:1 E> error applying row: {type: 'INSERT', replica_id: 1, lsn: 7, space_id: 512, index_id: 0, tuple: [6]}",
		"main/112/applier/a:1 E> ER_TUPLE_FOUND: Duplicate key exists in unique index 'pk' in space 'accounts'")
	answer := expect(t, tree, "confirmed lost-wal-tail", "confirmed write-conflict applier-stopped")
	if answer.Findings[1].Follows != answer.Findings[0].ID {
		t.Errorf("the duplicate key follows %q", answer.Findings[1].Follows)
	}
}

func TestLostTailInLogs(t *testing.T) {
	const uuidA, uuidB = "aaaaaaaa-0000-4000-8000-000000000001", "bbbbbbbb-0000-4000-8000-000000000002"
	known := []string{
		"main/103/init.lua I> instance uuid " + uuidA,
		"main/103/init.lua I> assigned id 1 to replica " + uuidA,
		"main/103/init.lua I> assigned id 2 to replica " + uuidB,
		"main/112/applier/b:1 I> remote master " + uuidB + " at b:1 running Tarantool 2.6.0",
	}
	start := append([]string{"main/103/init.lua C> Tarantool 2.6.0-0", "main/103/init.lua I> instance vclock {1: 10}"}, known...)
	positions := func(remote, local int) string {
		return fmt.Sprintf(" I> remote vclock {1: %d} local vclock {1: %d}", remote, local)
	}
	applier := func(remote, local int) []string { return []string{"main/112/applier/b:1" + positions(remote, local)} }
	master := func(remote, local int) []string {
		return []string{"main/109/main I> subscribed replica " + uuidB + " at fd 9, aka a:1, peer of b:5", "main/109/main" + positions(remote, local)}
	}
	writable := []string{"main C> leaving orphan mode"}
	joining := []string{"main/109/main I> joining replica " + uuidB + " at fd 9, aka a:1, peer of b:5"}
	for name, c := range map[string]struct {
		lines [][]string
		want  []string
	}{
		"healed":                 {[][]string{start, applier(15, 10), writable}, []string{"confirmed healed lost_lsn_from:11,lost_lsn_to:15"}},
		"missing":                {[][]string{start, writable, master(15, 10)}, []string{"confirmed missing lost_lsn_from:11,lost_lsn_to:15"}},
		"written past the loss":  {[][]string{start, writable, master(15, 40)}, []string{"confirmed diverged reused_lsn_from:11,reused_lsn_to:15"}},
		"written after the loss": {[][]string{start, writable, master(15, 10), master(15, 12)}, []string{"confirmed diverged reused_lsn_to:12,missing_lsn_from:13"}},
		"new rows after it met":  {[][]string{start, writable, master(15, 10), applier(17, 10)}, []string{"confirmed lost_lsn_from:11,lost_lsn_to:15"}},
		"a second subscription":  {[][]string{start, writable, master(10, 10), master(15, 40)}, nil},
		"a replica that joined":  {[][]string{start, writable, joining, master(15, 40)}, nil},
		"a busy master":          {[][]string{start, writable, master(10, 10), applier(21, 20)}, nil},
		"busy, or a loss":        {[][]string{known, applier(21, 20)}, []string{"suspected lost_lsn_from:21,lost_lsn_to:21"}},
		"a hot standby":          {[][]string{start, {"main/103/init.lua I> Entering hot standby mode"}, master(15, 40)}, nil},
		"only the witness's log": {
			[][]string{known, {"main/112/applier/b:1 I> remote vclock {2: 3} local vclock {2: 9}"}},
			[]string{"suspected replica_id:2,lost_lsn_from:4,lost_lsn_to:9"},
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, testcase.Tree{"a.log": logOf(slices.Concat(c.lines...)...)}, c.want...) })
	}
}

func TestAWitnessSpeaksWhereTheAuthorsLogIsCutOff(t *testing.T) {
	files := testcase.ReadTree(t, testcase.Fixture("tarantool", "lost-tail-logs-only", "input"))
	lines := slices.Collect(bytes.Lines(files["logs/shop-a.log"]))
	for cut := 1; cut < len(lines); cut++ {
		for kept, part := range map[string][][]byte{"before": lines[:cut], "from": lines[cut:]} {
			files["logs/shop-a.log"] = slices.Concat(part...)
			for _, check := range analyze(t, files).ChecksWith(report.Clear) {
				if check.Detector == "tarantool-lost-wal-tail" {
					t.Errorf("clear with the lines %s %d", kept, cut+1)
				}
			}
		}
	}
}

func TestLostTailWithEvidenceMissing(t *testing.T) {
	whole := testcase.ReadTree(t, testcase.Fixture("tarantool", "lost-tail-reused-xlogs-only", "input"))
	without := func(pattern string) testcase.Tree {
		tree := maps.Clone(whole)
		maps.DeleteFunc(tree, func(name string, _ []byte) bool { matched, _ := path.Match(pattern, name); return matched })
		return tree
	}
	expect(t, without("*/*.snap"), "confirmed diverged lost_lsn_from:116,lost_lsn_to:124")
	expectStatus(t, expect(t, without("shop-b/*")), "tarantool-lost-wal-tail", report.NotChecked)
	expectStatus(t, expect(t, without("shop-a/*.xlog")), "tarantool-lost-wal-tail", report.NotChecked)
}

func TestCollectedXlogsLeaveTheirPeriodUnchecked(t *testing.T) {
	c, a, b := newPair()
	for _, n := range c.nodes {
		n.restart(0)
	}
	a.write(replace(1, "x", 0))
	b.pull(a)
	for _, status := range []report.Status{report.Clear, report.NotChecked} {
		answer := expect(t, c.files())
		expectStatus(t, answer, "tarantool-lost-wal-tail", status)
		expectStatus(t, answer, "tarantool-write-conflict", status)
		a.xlogs, b.xlogs = a.xlogs[1:], b.xlogs[1:]
	}
}

func TestAnotherProcessDoesNotInheritAStart(t *testing.T) {
	const uuid = "aaaaaaaa-0000-4000-8000-000000000001"
	log := logOf("main/103/init.lua I> instance uuid "+uuid, "main/103/init.lua I> assigned id 1 to replica "+uuid,
		"main/103/init.lua I> instance vclock {1: 10}")
	log = append(log, "2026-03-02 12:05:00.000 [4999] main/103/init.lua I> instance uuid "+uuid+"\n"+
		"2026-03-02 12:05:01.000 [4999] main/112/applier/b:1 I> remote vclock {1: 30} local vclock {1: 30}\n"...)
	expect(t, testcase.Tree{"a.log": log})
}
