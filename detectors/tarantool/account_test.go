package tarantool_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// serverLog is the log of instance 1 or 2, which listens on port 3301 or 3302.
func serverLog(instance int, lines ...string) []byte {
	lines = append([]string{
		"C> Tarantool 2.6.0-0", "I> instance uuid " + w.UUID(instance), fmt.Sprintf("I> binary: bound to 127.0.0.1:330%d", instance),
		"I> ready to accept requests",
	}, lines...)
	var log []byte
	for i, line := range lines {
		if !strings.HasPrefix(line, "main/") {
			line = "main/103/app.lua " + line
		}
		log = fmt.Appendf(log, "2026-03-02 16:00:%02d.000 [%d] %s\n", i, instance, line)
	}
	return log
}

const applierOfA, applierOfB = "main/110/applier/127.0.0.1:3301 ", "main/111/applier/127.0.0.1:3302 "

var (
	followsA = []string{
		applierOfA + "I> remote master " + w.UUID(1) + " at 127.0.0.1:3301 running Tarantool 2.6.0", applierOfA + "I> subscribed",
		applierOfA + "I> remote vclock {1: 5} local vclock {1: 5}", `I> set 'replication' configuration option to ["127.0.0.1:3301"]`,
	}
	losesA = []string{
		applierOfA + "I> can't read row", applierOfA + "coio.cc:378 !> SystemError unexpected EOF when reading from socket",
		applierOfA + "I> will retry every 1.00 second",
	}
	readOnly = []string{"I> set 'read_only' configuration option to true"}
	writable = []string{"I> set 'read_only' configuration option to false"}
	detaches = []string{"I> set 'replication' configuration option to []"}

	base = []w.A{{1, "new", 10}, {2, "new", 20}}
	add  = func(key int) w.Request { return w.Update(w.Orders, w.A{key}, w.A{"+", 3, 1}) }
)

// story is two nodes, a and b, that start from equal snapshots at {1: 5}. Instance 3 has left.
func story(onA, onB []byte, logOfB ...[]string) testcase.Tree {
	leaves := w.Rows(1, 6, w.Delete(wal.ClusterSpace, 3))
	open := func(file []byte) []byte { return bytes.TrimSuffix(file, []byte(w.End)) }
	return testcase.Tree{
		"a/5.snap": w.Snap(1, "{1: 5}", base...), "a/5.xlog": open(w.Xlog(1, "{1: 5}", leaves, onA)), "a/a.log": serverLog(1),
		"b/5.snap": w.Snap(2, "{1: 5}", base...), "b/5.xlog": open(w.Xlog(2, "{1: 5}", leaves, onB)), "b/b.log": serverLog(2, slices.Concat(logOfB...)...),
	}
}

// byB gives b's own rows a time after all of a's.
func byB(requests ...w.Request) (blocks []byte) {
	for i, request := range requests {
		blocks = append(blocks, w.Block(request.Encode(2, i+1, 50))...)
	}
	return blocks
}

func without(tree testcase.Tree, prefixes ...string) testcase.Tree {
	tree = maps.Clone(tree)
	maps.DeleteFunc(tree, func(path string, _ []byte) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path, prefix) })
	})
	return tree
}

func with(tree, more testcase.Tree) testcase.Tree {
	tree = maps.Clone(tree)
	maps.Copy(tree, more)
	return tree
}

// outline is the worst status, its keys, its mended keys after a +, and the findings, with a ? if suspected and a ~ if repaired.
func outline(answer *report.Report) string {
	account := answer.Data[0]
	words := []string{string(account.Status)}
	for _, key := range account.Keys {
		words = append(words, string(key.Key))
	}
	for _, key := range account.Mended {
		words = append(words, "+"+string(key.Key))
	}
	for _, f := range answer.Findings {
		word := strings.TrimPrefix(f.Detector, "tarantool-")
		if f.Verdict == detectors.Suspected {
			word += "?"
		}
		if f.Repaired {
			word += "~"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestVerdict(t *testing.T) {
	tail, promoted := w.Rows(1, 7, add(1), add(2)), slices.Concat(followsA, readOnly, losesA, detaches, writable)
	own := w.Insert(w.Orders, 9, "new", 0)
	failover := story(tail, byB(own), promoted)
	waits := func(r w.Request) w.Request { return r.With(0x09, 6) }
	skips := []string{
		"C> Tarantool 2.6.0-0", "C> log level 5", "I> instance vclock {1: 8}", "xlog.c:1935 E> can't open tx: tx checksum mismatch", "I> ready to accept requests",
	}
	paid := w.Replace(w.Orders, 1, "paid", 0)
	again := w.Insert(w.Orders, 1, "again", 0)
	skipsInsert := slices.Insert(slices.Clone(skips), 4,
		`box.cc:400 E> error applying row: {type: 'INSERT', replica_id: 1, lsn: 8, space_id: 512, index_id: 0, tuple: [1, "again", 0]}`,
		"recovery.cc:285 E> skipping row {1: 8}")
	corrupt := slices.Concat([]byte(strings.Repeat("?", 30)), w.Rows(1, 8, add(2)))
	checkpointed := func(onB ...w.A) testcase.Tree {
		return with(without(story(tail, tail, followsA, readOnly), "b/5."), testcase.Tree{
			"b/7.snap": w.Snap(2, "{1: 7}", onB...), "b/7.xlog": w.Xlog(2, "{1: 7}", w.Rows(1, 8, add(2))),
		})
	}
	stopsOnDuplicate := []string{
		applierOfA + `E> error applying row: {type: 'INSERT', replica_id: 1, lsn: 9, space_id: 512, index_id: 0, tuple: [1, "again", 0]}`,
		applierOfA + "I> can't read row", applierOfA + "E> ER_TUPLE_FOUND: Duplicate key exists in unique index 'pk' in space 'orders'",
	}
	restarts := func(vclocks ...string) testcase.Tree {
		lines := []string{"I> assigned id 1 to replica " + w.UUID(1)}
		for _, vclock := range vclocks {
			lines = append(lines, "C> Tarantool 2.6.0-0", "I> instance uuid "+w.UUID(1), "I> instance vclock "+vclock, "I> ready to accept requests")
		}
		return testcase.Tree{"a/a.log": serverLog(1, lines...)}
	}
	for name, c := range map[string]struct {
		files testcase.Tree
		want  string
	}{
		"level":                {story(tail, tail, followsA, readOnly), "intact"},
		"lag":                  {story(tail, nil, followsA, readOnly, losesA), "behind"},
		"lag without the log":  {without(story(tail, nil), "b/b.log"), "unknown"},
		"lag, log filtered":    {story(tail, nil, followsA, readOnly, []string{losesA[0], losesA[2]}), "unknown"},
		"its xlog left behind": {without(story(tail, nil, followsA, readOnly), "b/5.xlog"), "unknown"},
		"a detached replica":   {story(tail, nil, followsA, readOnly, detaches), "unknown"},
		"logs only":            {without(story(tail, tail, followsA, readOnly), "a/5", "b/5"), "unknown"},

		"failover":                     {failover, "lost [1] [2] failover-behind"},
		"failover of a level node":     {story(tail, slices.Concat(tail, byB(own)), promoted), "intact"},
		"failover, disk gone":          {without(failover, "a/"), "unknown"},
		"failover without its log":     {without(failover, "b/b.log"), "unknown failover-behind?"},
		"failover, upstream kept":      {story(tail, byB(own), followsA, readOnly, losesA, writable), "unknown failover-behind?"},
		"upstream kept, keys commute":  {story(tail, byB(add(1)), followsA, readOnly, losesA, writable), "unknown failover-behind?"},
		"upstream kept, keys collide":  {story(tail, byB(w.Replace(w.Orders, 1, "paid", 0)), followsA, readOnly, losesA, writable), "diverged [2] failover-behind"},
		"upstream kept, all replaced":  {story(w.Rows(1, 7, add(1)), byB(w.Replace(w.Orders, 1, "paid", 0)), followsA, readOnly, losesA, writable), "intact"},
		"upstream kept, a duplicate":   {story(w.Rows(1, 7, own, add(2)), byB(w.Insert(w.Orders, 9, "paid", 0), w.Replace(w.Orders, 9, "sent", 0)), followsA, readOnly, losesA, writable), "diverged [2] failover-behind"},
		"a tail only in a snapshot":    {with(without(failover, "a/5."), testcase.Tree{"a/8.snap": w.Snap(1, "{1: 8}", w.A{1, "new", 11}, w.A{2, "new", 20})}), "lost [1] failover-behind"},
		"a lost key is replaced":       {story(tail, byB(w.Replace(w.Orders, 1, "paid", 0)), promoted), "lost [2] failover-behind"},
		"and the old master follows":   {story(slices.Concat(tail, byB(paid)), byB(paid), promoted), "lost [2] failover-behind"},
		"the same addition again":      {story(tail, byB(add(1), add(2)), promoted), "lost [1] [2] failover-behind"},
		"repaired by hand":             {story(tail, byB(w.Replace(w.Orders, 1, "new", 11), w.Replace(w.Orders, 2, "new", 21)), promoted), "intact +[1] +[2] failover-behind~"},
		"a tail never confirmed":       {story(w.Rows(1, 7, waits(add(1))), byB(own), promoted), "intact"},
		"a tail that was confirmed":    {story(w.Rows(1, 7, waits(add(1)), w.Synchro(timeline.Confirm, 1, 7), waits(add(2))), byB(own), promoted), "lost [1] failover-behind"},
		"a lost truncation":            {story(w.Rows(1, 7, w.Upsert(wal.TruncateSpace, w.A{w.Orders, 1})), byB(own), promoted), "lost [1] [2] failover-behind"},
		"writes on a replica":          {story(tail, slices.Concat(tail, byB(own)), followsA, writable), "diverged [9] replica-writes"},
		"those, without a's log":       {without(story(tail, slices.Concat(tail, byB(own)), followsA, writable), "a/a.log"), "unknown"},
		"a trigger":                    {story(tail, w.Rows(1, 7, w.Replace(w.Orders, 1, "other", 11), add(2)), followsA, readOnly), "diverged [1] rewritten-rows"},
		"a trigger with equal ends":    {story(tail, w.Rows(1, 7, w.Replace(w.Orders, 1, "new", 11), add(2)), followsA, readOnly), "intact"},
		"force_recovery":               {story(tail, corrupt, skips, followsA, readOnly), "diverged [1] forced-recovery"},
		"force_recovery, no peer":      {without(story(tail, corrupt, skips, followsA, readOnly), "a/"), "unknown forced-recovery?"},
		"force_recovery, mended xlog":  {story(tail, tail, skips, followsA, readOnly), "unknown forced-recovery?"},
		"an insert that it then skips": {story(w.Rows(1, 7, w.Delete(w.Orders, 1), again), slices.Concat(corrupt[:30], w.Rows(1, 8, again)), skipsInsert, followsA, readOnly), "diverged [1] forced-recovery"},
		"a block that rotted unread":   {story(tail, corrupt, followsA, readOnly), "unknown"},

		"force_recovery, then a duplicate": {without(story(tail, corrupt, skips, followsA, readOnly, stopsOnDuplicate), "a/5"), "diverged forced-recovery replication-stopped"},
		"a duplicate with no such start":   {without(story(tail, tail, followsA, readOnly, stopsOnDuplicate), "a/5"), "stalled replication-stopped"},

		"snapshots at two vclocks":  {checkpointed(w.A{1, "new", 11}, w.A{2, "new", 20}), "intact"},
		"a tuple that only b has":   {checkpointed(w.A{1, "new", 11}, w.A{2, "new", 20}, w.A{3, "new", 0}), "diverged [3] unexplained-difference"},
		"a written key that is off": {checkpointed(w.A{2, "new", 20}, w.A{1, "new", 10}), "diverged [1] unexplained-difference"},

		"a vclock that falls": {restarts("{1: 125}", "{1: 100}"), "lost restored-backup"},
		"a vclock that grows": {restarts("{1: 100}", "{1: 125}"), "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			answer := analyze(t, c.files)
			if got := outline(answer); got != c.want {
				t.Errorf("got %q, want %q: %s", got, c.want, answer.Data[0].Summary)
			}
		})
	}
}

// A master is restored from LSN 100, meets a replica that has LSN 125, and rebuilds it.
func TestRestoreWhoseWitnessIsRebuilt(t *testing.T) {
	const relay = "main/109/main I> "
	meets := func(instance int, remote, local int) []string {
		return []string{
			relay + "subscribed replica " + w.UUID(instance) + " at fd 9, aka 127.0.0.1:3301, peer of 127.0.0.1:40000",
			fmt.Sprintf("%sremote vclock {1: %d} local vclock {1: %d}", relay, remote, local),
		}
	}
	restored := []string{
		"I> assigned id 1 to replica " + w.UUID(1), "C> Tarantool 2.6.0-0", "I> instance uuid " + w.UUID(1), "I> instance vclock {1: 100}",
		"I> ready to accept requests", "C> leaving orphan mode",
	}
	joins := []string{relay + "joining replica " + w.UUID(3) + " at fd 9, aka 127.0.0.1:3301, peer of 127.0.0.1:40001"}
	for name, c := range map[string]struct {
		lines [][]string
		want  string
	}{
		"at once":               {[][]string{restored, meets(2, 125, 100), joins, meets(3, 101, 101)}, "lost lost-wal-tail"},
		"after writes":          {[][]string{restored, meets(2, 125, 100), joins, meets(3, 130, 130)}, "unknown lost-wal-tail~"},
		"never":                 {[][]string{restored, meets(2, 125, 100)}, "lost lost-wal-tail"},
		"a peer that is faster": {[][]string{restored, meets(2, 100, 100), meets(2, 148, 145)}, "unknown"},
	} {
		answer := analyze(t, testcase.Tree{"a/a.log": serverLog(1, slices.Concat(c.lines...)...)})
		if got := outline(answer); got != c.want {
			t.Errorf("%s: got %q, want %q: %s", name, got, c.want, answer.Data[0].Summary)
		}
	}
}

// a replaces key 9 and dies. b takes over, inserts that key, and then gets the row of a, which stops on the insert.
func TestALateRowReplacesANewerWrite(t *testing.T) {
	late, newer := w.Replace(w.Orders, 9, "old", 0), w.Insert(w.Orders, 9, "new", 0)
	for want, writtenAt := range map[string]float64{"lost [9] write-conflict": 7, "stalled write-conflict": 55} {
		files := story(w.Block(late.Encode(1, 7, writtenAt)), slices.Concat(byB(newer), w.Block(late.Encode(1, 7, 60))), followsA, readOnly, writable)
		files["a/a.log"] = serverLog(1, readOnly[0], `I> set 'replication' configuration option to ["127.0.0.1:3302"]`,
			applierOfB+"I> remote master "+w.UUID(2)+" at 127.0.0.1:3302 running Tarantool 2.6.0", applierOfB+"I> subscribed",
			applierOfB+`E> error applying row: {type: 'INSERT', replica_id: 2, lsn: 1, space_id: 512, index_id: 0, tuple: [9, "new", 0]}`,
			applierOfB+"I> can't read row", applierOfB+"E> ER_TUPLE_FOUND: Duplicate key exists in unique index 'pk' in space 'orders'")
		if got := outline(analyze(t, files)); got != want {
			t.Errorf("written at %v s: got %q, want %q", writtenAt, got, want)
		}
	}
}

// a and b write key 9 too close in time for their clocks, and both end with the row of b, which stops on that of a.
func TestCopiesThatAgreeOnOneOfTwoUnorderedWrites(t *testing.T) {
	ofA, ofB := w.Insert(w.Orders, 9, "of a", 0), w.Replace(w.Orders, 9, "of b", 0)
	onA := slices.Concat(w.Block(ofA.Encode(1, 7, 50.01)), w.Block(add(1).Encode(1, 8, 50.02)), w.Block(ofB.Encode(2, 1, 51)))
	files := story(onA, byB(ofB), followsA, readOnly, writable, []string{
		applierOfA + `E> error applying row: {type: 'INSERT', replica_id: 1, lsn: 7, space_id: 512, index_id: 0, tuple: [9, "of a", 0]}`,
		applierOfA + "I> can't read row", applierOfA + "E> ER_TUPLE_FOUND: Duplicate key exists in unique index 'pk' in space 'orders'",
	})
	files["a/a.log"] = serverLog(1, applierOfB+"I> remote master "+w.UUID(2)+" at 127.0.0.1:3302 running Tarantool 2.6.0", applierOfB+"I> subscribed")
	answer := analyze(t, files)
	if got, want := outline(answer), "diverged [1] [9] write-conflict"; got != want || answer.Data[0].KeysExact {
		t.Errorf("got %q, want %q and no exact list: %s", got, want, answer.Data[0].Summary)
	}
}

// a loses LSN 7 to 9, and gives them to new rows. If it starts again among those, it may have lost some that b skipped.
func TestASecondStartWithinReusedLSNsLeavesKeysOpen(t *testing.T) {
	order := func(key int) w.Request { return w.Insert(w.Orders, key, "new", 0) }
	leaves, first := w.Rows(1, 6, w.Delete(wal.ClusterSpace, 3)), w.Xlog(1, "{1: 6}", w.Rows(1, 7, order(21)))
	rotated := with(story(nil, w.Rows(1, 7, order(11), order(12), order(13)), followsA, readOnly), testcase.Tree{
		"a/5.xlog": w.Xlog(1, "{1: 5}", leaves), "a/6.xlog": first, "a/7.xlog": w.Xlog(1, "{1: 7}", w.Rows(1, 8, order(22), order(23))),
	})
	restart := []string{"C> Tarantool 2.6.0-0", "I> instance uuid " + w.UUID(1), "I> instance vclock {1: 7}", "I> ready to accept requests"}
	for name, c := range map[string]struct {
		files testcase.Tree
		exact bool
	}{
		"a new xlog, and no start": {rotated, true},
		"a crash":                  {with(rotated, testcase.Tree{"a/6.xlog": bytes.TrimSuffix(first, []byte(w.End))}), false},
		"a start in the log":       {with(rotated, testcase.Tree{"a/a.log": serverLog(1, restart...)}), false},
	} {
		if account := analyze(t, c.files).Data[0]; len(account.Keys) != 6 || account.KeysExact != c.exact {
			t.Errorf("%s: %d keys, exact %t: %s", name, len(account.Keys), account.KeysExact, account.Summary)
		}
	}
}

func TestAStoppedRelayToAMemberThatMayHaveBeenRebuilt(t *testing.T) {
	for want, later := range map[string]string{
		"stalled replication-stopped":  "",
		"unknown replication-stopped?": "      upstream:\n        status: follow\n",
	} {
		info := fmt.Sprintf("---\n- version: 2.6.0\n  id: 1\n  ro: false\n  uuid: %[1]s\n  status: running\n  vclock: {1: 9}\n  replication:\n"+
			"    1:\n      id: 1\n      uuid: %[1]s\n"+
			"    2:\n      id: 2\n      uuid: %[2]s\n      downstream:\n        status: stopped\n        message: tx checksum mismatch\n"+
			"    3:\n      id: 3\n      uuid: %[3]s\n%[4]s      downstream:\n        status: follow\n...\n", w.UUID(1), w.UUID(2), w.UUID(3), later)
		if got := outline(analyze(t, testcase.Tree{"a.txt": []byte("tarantool> box.info\n" + info)})); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTwoCollectionsShowWhatWasMended(t *testing.T) {
	rows := w.Rows(1, 7, add(1), add(2))
	changed := w.Rows(1, 7, w.Replace(w.Orders, 1, "other", 11), w.Replace(w.Orders, 2, "other", 21))
	for want, repair := range map[string][]byte{
		"diverged [2] +[1] rewritten-rows": w.Rows(1, 9, w.Replace(w.Orders, 1, "new", 11)),
		"intact +[1] +[2] rewritten-rows~": w.Rows(1, 9, w.Replace(w.Orders, 1, "new", 11), w.Replace(w.Orders, 2, "new", 21)),
	} {
		files := story(rows, changed, followsA, readOnly)
		for path, content := range story(slices.Concat(rows, repair), slices.Concat(changed, repair), followsA, readOnly) {
			files["later/"+path] = content
		}
		if got := outline(analyze(t, files)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNotices(t *testing.T) {
	fill := func(count int) (inserts, deletes []w.Request) {
		for key := range count {
			inserts, deletes = append(inserts, w.Insert(w.Orders, 10+key, "new", 0)), append(deletes, w.Delete(w.Orders, 10+key))
		}
		return inserts, deletes
	}
	inserts, deletes := fill(40)
	for want, requests := range map[string][]w.Request{
		"2: a truncate on a removed 2 tuples from orders (replica id 1, LSN 7) --lsn 7-7 --undo":            {w.Upsert(wal.TruncateSpace, w.A{w.Orders, 1})},
		"2: a drop on a removed 2 tuples from orders (replica id 1, LSN 7–8) --lsn 7-8 --undo":              {w.Delete(wal.IndexSpace, w.Orders, 0), w.Delete(wal.SpaceSpace, w.Orders)},
		"30: a mass delete on a removed 30 tuples from orders (replica id 1, LSN 47–76) --lsn 47-76 --undo": slices.Concat(inserts, deletes[:30]),
		"": slices.Concat(inserts, deletes[:12]),
	} {
		rows, got := w.Rows(1, 7, requests...), ""
		for _, notice := range analyze(t, story(rows, rows, followsA, readOnly)).Data[0].Notices {
			got += fmt.Sprintf("%d: %s %s", notice.Count, notice.Claim, strings.Join(notice.Command.Words[5:8], " "))
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKeysAreFoundInAnyPartOfALargeSnapshot(t *testing.T) {
	var onA, onB []w.A
	for key := range 4000 {
		tuple := w.A{key, strings.Repeat("x", 1000), 0}
		if onA = append(onA, tuple); key == 2500 {
			tuple = w.A{key, "paid", 0}
		}
		if key != 3999 {
			onB = append(onB, tuple)
		}
	}
	files := with(story(nil, nil, followsA, readOnly), testcase.Tree{"a/5.snap": w.Snap(1, "{1: 5}", onA...), "b/5.snap": w.Snap(2, "{1: 5}", onB...)})
	if got, want := outline(analyze(t, files)), "diverged [2500] [3999] unexplained-difference"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
