package tarantool_test

import (
	"slices"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

func TestConcurrentWrites(t *testing.T) {
	for name, c := range map[string]struct {
		ofA, ofB         request
		apart, exchanged []string
	}{
		"replace both":     {replace(1, "x", 0), replace(1, "y", 0), []string{"suspected"}, []string{"confirmed diverged tuples:{a:[1,y,0],b:[1,x,0]}"}},
		"assign and add":   {update(1, "=", 2, 9), update(1, "+", 2, 1), []string{"suspected"}, []string{"confirmed tuples:{a:[1,a,10],b:[1,a,9]}"}},
		"truncate first":   {truncate, insert(9, "y", 0), []string{"suspected"}, []string{"confirmed key:[9]"}},
		"truncate second":  {insert(9, "x", 0), truncate, []string{"suspected"}, []string{"confirmed key:[9]"}},
		"add both":         {ofA: update(1, "+", 2, 3), ofB: update(1, "-", 2, 1)},
		"different fields": {ofA: update(1, "=", 1, "x"), ofB: update(1, "=", 2, 1)},
		"the same tuple":   {ofA: replace(1, "x", 0), ofB: replace(1, "x", 0)},
		"different keys":   {ofA: replace(1, "x", 0), ofB: replace(2, "y", 0)},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, a, b := newPair()
			a.write(c.ofA)
			b.write(c.ofB)
			expect(t, cluster.files(), c.apart...)
			a.pull(b)
			b.pull(a)
			expect(t, cluster.files(), c.exchanged...)
		})
	}
}

func TestLaterOverwriteSettlesAConflict(t *testing.T) {
	c, a, b := newPair()
	a.write(replace(1, "x", 0))
	b.write(replace(1, "y", 0))
	a.pull(b)
	b.pull(a)
	a.write(replace(1, "z", 0))
	expect(t, c.files(), "suspected write-conflict")
	b.pull(a)
	expectStatus(t, expect(t, c.files()), "tarantool-write-conflict", report.Clear)
}

func TestConflictAcrossALongPartition(t *testing.T) {
	c, a, b := newPair()
	a.write(replace(1, "x", 0))
	for key := range 5000 {
		a.write(insert(1000+key, "a", 0))
		b.write(insert(9000+key, "b", 0))
	}
	b.write(replace(1, "y", 0))
	a.pull(b)
	b.pull(a)
	expect(t, c.files(), "confirmed write-conflict conflicts:[{space:accounts,key:[1],rows:[{node:a,replica_id:1,lsn:6},{node:b,replica_id:2,lsn:5006}]}]")
}

func TestRolledBackRowIsNoConflict(t *testing.T) {
	c, a, b := newPair()
	a.write(replace(1, "x", 0), queueRequest(timeline.Rollback, a, 6, 0))
	b.write(replace(1, "y", 0))
	a.pull(b)
	b.pull(a)
	expect(t, c.files())
}

func TestDuplicateKeyInLogs(t *testing.T) {
	const duplicate = " E> ER_TUPLE_FOUND: Duplicate key exists in unique index 'email' in space 'accounts'"
	expect(t, testcase.Tree{"a.log": logOf("main/112/applier/b:1" + duplicate)}, "confirmed applier-stopped index:email")
	expect(t, testcase.Tree{"a.log": logOf("main/130/main" + duplicate)})
}

func TestSplitBrainInXlogs(t *testing.T) {
	c, a, b := newPair()
	a.write(replace(1, "x", 0), queueRequest(timeline.Confirm, a, 6, 0))
	b.write(queueRequest(timeline.Promote, a, 5, 2), replace(1, "y", 0))
	b.fetch(a, func(r *row) bool { r.request = nop; return true })
	expect(t, c.files(), "confirmed split-brain old_leader:{node:a,replica_id:1,unshared_lsn_from:6,unshared_lsn_to:7} tuples:{a:[1,x,0],b:[1,y,0]}")

	c, a, b = newPair()
	a.write(queueRequest(timeline.Promote, a, 5, 2))
	b.write(queueRequest(timeline.Promote, a, 5, 2))
	expect(t, c.files(), "confirmed split-brain")

	c, a, b = newPair()
	b.write(queueRequest(timeline.Promote, a, 5, 2))
	a.pull(b)
	a.write(queueRequest(timeline.Promote, b, 6, 3), replace(1, "x", 0), queueRequest(timeline.Confirm, a, 7, 0))
	expect(t, c.files())
}

func TestSplitBrainInLogs(t *testing.T) {
	const rejected = "main/112/applier/b:1 E> RAFT: rejecting RAFT_PROMOTE (31) request from origin_id 2 replica_id 1 term 3. confirmed lsn 12 > request lsn "
	const failed = "main/112/applier/b:1 E> ER_SPLIT_BRAIN: Split-Brain discovered: got a request with lsn from an already processed range"
	expect(t, testcase.Tree{"a.log": logOf(rejected+"10", failed, failed)}, "confirmed split-brain unshared_lsn_from:11,unshared_lsn_to:12")
	expect(t, testcase.Tree{"a.log": logOf(rejected+"0", failed)}, "suspected split-brain")
	expect(t, testcase.Tree{"a.log": logOf(failed)}, "suspected split-brain")
}

func TestGapInLogs(t *testing.T) {
	const gap = " E> XlogGapError: Missing .xlog file between LSN 5 {1: 5} and 9 {1: 9}"
	const self = "main/103/init.lua I> instance uuid aaaaaaaa-0000-4000-8000-000000000001"
	const applier, recovery = "main/112/applier/b:1", "main/103/init.lua"
	expect(t, testcase.Tree{"a.log": logOf(applier+gap, applier+gap)}, "confirmed replica-cannot-follow missing:[{replica_id:1,lsn_from:6,lsn_to:9}]")
	expect(t, testcase.Tree{"a.log": logOf(self, applier+gap, applier+" I> remote vclock {1: 20} local vclock {1: 9}")})
	expect(t, testcase.Tree{"a.log": logOf(recovery+gap, recovery+" I> ready to accept requests")})
	expect(t, testcase.Tree{"a.log": logOf(recovery+gap, recovery+" W> ignoring a gap in LSN", recovery+" I> ready to accept requests")},
		"confirmed recovery-failed gap_ignored:true")
}

func TestHoleInFilesIsOnlySuspected(t *testing.T) {
	c, a, _ := newPair()
	for key := range 2 {
		a.restart(0)
		a.write(replace(key, "x", 0))
	}
	tree := c.files()
	delete(tree, "a/00000000000000000010.xlog")
	expect(t, tree, "suspected wal-gap missing_file:00000000000000000010.xlog,missing:[{replica_id:1,lsn_from:6,lsn_to:6}]")

	a.xlogs = a.xlogs[2:]
	tree["a/later.snap"] = a.snapshot()
	expect(t, tree)
}

func TestLSNOrder(t *testing.T) {
	c, a, b := newPair()
	tree := c.files()
	a.copyInto(tree, "a-again")
	expectStatus(t, expect(t, tree), "tarantool-lsn-order", report.Clear)

	b.append(a.xlogs[0].rows[6])
	answer := expect(t, c.files(), "confirmed lsn-order node:b replica_id:1,lsn:4,previous_lsn:5")
	if len(answer.Findings[0].Evidence) != 2 {
		t.Errorf("both rows should be shown: %+v", answer.Findings[0].Evidence)
	}

	const panicked = "main/103/init.lua F> LSN for 2 is used twice or COMMIT order is broken: confirmed: 52, new: 52"
	expect(t, testcase.Tree{"a.log": logOf(panicked, panicked)}, "confirmed lsn-order replica_id:2,lsn:52,previous_lsn:52")
}

func TestFilteredLogProvesNoSecondWriter(t *testing.T) {
	start := []string{"main/103/init.lua C> Tarantool 2.2.2-0-g0a577ff30", "main/103/init.lua C> log level 5"}
	stop := []string{
		"main/112/applier/b:1 E> error applying row: {type: 'INSERT', replica_id: 1, lsn: 7, space_id: 512, index_id: 0, tuple: [6]}",
		"main/112/applier/b:1 E> ER_TUPLE_FOUND: Duplicate key exists in unique index 'pk' in space 'accounts'",
	}
	for filtered, between := range map[bool][]string{true: nil, false: {"main/103/init.lua I> ready to accept requests"}} {
		answer := expect(t, testcase.Tree{"a.log": logOf(slices.Concat(start, between, stop)...)}, "confirmed applier-stopped")
		if caveats := answer.Findings[0].Caveats; (len(caveats) > 0) != filtered {
			t.Errorf("filtered is %v, and the caveats are %q", filtered, caveats)
		}
	}
}
