package tarantool_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

const (
	uuidOfA = "aaaaaaaa-0000-4000-8000-000000000001"
	uuidOfB = "bbbbbbbb-0000-4000-8000-000000000002"
	uuidOfC = "cccccccc-0000-4000-8000-000000000003"

	mainFiber  = "main/103/init.lua "
	fromA      = "main/112/applier/u@a:3301 "
	fromAAgain = "main/130/applier/u@a:3301 "
	fromC      = "main/113/applier/u@c:3301 "
)

// logOfB is the log of a read-only replica that follows a, and then the lines given.
func logOfB(lines ...string) testcase.Tree {
	return testcase.Tree{"b.log": logOf(append([]string{
		mainFiber + "C> Tarantool 2.6.0-0", mainFiber + "I> instance uuid " + uuidOfB,
		mainFiber + "I> assigned id 1 to replica " + uuidOfA, mainFiber + "I> assigned id 2 to replica " + uuidOfB,
		mainFiber + "I> assigned id 3 to replica " + uuidOfC, mainFiber + "I> set 'read_only' configuration option to true",
		fromA + "I> remote master " + uuidOfA + " at a:3301 running Tarantool 2.6.0",
		fromA + "I> subscribed", fromA + "I> remote vclock {1: 9} local vclock {1: 9}",
	}, lines...)...)}
}

func TestHowALinkEnds(t *testing.T) {
	const (
		down      = fromA + "I> can't read row"
		broken    = fromA + "E> ER_INVALID_MSGPACK: Invalid MsgPack - packet body"
		eof       = fromA + "!> SystemError unexpected EOF when reading from socket, called on fd 9: Broken pipe"
		denied    = fromA + "E> ER_ACCESS_DENIED: Read access to universe '' is denied for user 'u'"
		retry     = fromA + "I> will retry every 1.00 second"
		diskFull  = "wal/101/main !> SystemError 9.xlog: failed to write xlog meta: No space left on device"
		orphan    = mainFiber + "C> entering orphan mode"
		reconnect = fromAAgain + "I> remote master " + uuidOfA + " at a:3301 running Tarantool 2.6.0"
	)
	for name, c := range map[string]struct {
		lines []string
		want  string
	}{
		"a stop":               {[]string{down, broken}, "confirmed replication-stopped outcome:stopped packet"},
		"its writer's error":   {[]string{down, broken, "main/114/applierw/u@a:3301 !> SystemError write, called on fd 9"}, "confirmed outcome:stopped packet"},
		"a stop, restarted":    {[]string{down, broken, reconnect, fromAAgain + "I> subscribed"}, "confirmed outcome:resumed"},
		"a stop, detached":     {lines: []string{down, broken, mainFiber + "I> set 'replication' configuration option to []"}},
		"a disconnect":         {lines: []string{down, eof}},
		"a trigger's error":    {[]string{fromA + "E> ER_NO_SUCH_SPACE: Space '5' does not exist"}, "suspected outcome:stopped"},
		"a full disk":          {[]string{diskFull}, "confirmed cause:wal-write-failed space"},
		"a master's full disk": {lines: []string{mainFiber + "I> set 'read_only' configuration option to false", down, eof, diskFull}},
		"no memory":            {[]string{down, fromA + "!> SystemError Failed to allocate 9 bytes in slab allocator"}, "confirmed cause:out-of-memory retries:true"},
		"no memory, retried":   {[]string{down, fromA + "!> SystemError Failed to allocate 9 bytes", down, fromA + "E> ER_CFG: duplicate connection", retry}, "confirmed cause:out-of-memory"},
		"denied":               {[]string{down, denied, retry, orphan}, "confirmed cannot-join outcome:refused access-denied orphan:true"},
		"denied at first":      {lines: []string{down, denied, retry, fromA + "I> subscribed"}},
		"an orphan alone":      {[]string{down, eof, retry, orphan}, "confirmed cannot-join outcome:orphan EOF"},
		"an orphan, syncing":   {[]string{orphan}, "suspected cannot-join outcome:orphan"},
		"an orphan no more":    {lines: []string{orphan, fromA + "C> leaving orphan mode"}},
		"a failed start":       {[]string{mainFiber + "C> Tarantool 2.6.0-0", mainFiber + "F> can't initialize storage: tx checksum mismatch"}, "confirmed outcome:start-failed checksum"},
		"a second process":     {lines: []string{mainFiber + "C> Tarantool 2.6.0-0", mainFiber + "F> can't initialize storage: Failed to lock WAL directory . and hot_standby mode is off"}},
		"one row over two links": {[]string{
			fromC + "I> remote master " + uuidOfC + " at c:3301 running Tarantool 1.10.6", fromC + "I> subscribed",
			fromC + "E> error applying row: {type: 'INSERT', replica_id: 1, lsn: 12, space_id: 512, index_id: 0, tuple: [1]}",
			fromC + "I> can't read row", fromC + "E> ER_TUPLE_FOUND: Duplicate key exists in unique index 'pk' in space 's'",
		}, "confirmed replication-stopped cause:duplicate-key"},
	} {
		t.Run(name, func(t *testing.T) {
			var want []string
			if c.want != "" {
				want = []string{c.want}
			}
			answer := expect(t, logOfB(c.lines...), want...)
			stalls := strings.HasPrefix(c.want, "confirmed") && !answer.Findings[0].Repaired && name != "one row over two links"
			if account := answer.Data[0]; (account.Status == detectors.Stalled) != stalls || stalls && len(account.ExplainedBy) != 1 {
				t.Errorf("the data is %s, explained by %v: %s", account.Status, account.ExplainedBy, account.Summary)
			}
		})
	}
}

func TestAReplicaThatWasBuiltAnewIsNoLongerStopped(t *testing.T) {
	answer := expect(t, logOfB(fromA+"I> can't read row", fromA+"E> XlogError: tx checksum mismatch",
		mainFiber+"C> Tarantool 2.6.0-0", mainFiber+"I> instance uuid dddddddd-0000-4000-8000-000000000004",
		mainFiber+"I> bootstrapping replica from "+uuidOfA+" at a:3301", mainFiber+"I> ready to accept requests"), "confirmed outcome:resumed")
	if !answer.Findings[0].Repaired {
		t.Error("the stop is not told as past")
	}
}

func TestANewNodeThatWaitsForItsPeers(t *testing.T) {
	waiting := []string{
		mainFiber + "C> Tarantool 2.6.0-0", fromA + "I> failed to authenticate",
		fromA + "E> ER_LOADING: Instance bootstrap hasn't finished yet", fromA + "I> will retry every 1.00 second",
	}
	expect(t, testcase.Tree{"b.log": logOf(waiting...)}, "suspected cannot-join outcome:waiting bootstrap")
	expect(t, testcase.Tree{"b.log": logOf(append(waiting, mainFiber+"I> ready to accept requests")...)})
	expect(t, testcase.Tree{"b.log": logOf(append(waiting, mainFiber+"I> bootstrapping replica from "+uuidOfA+" at a:3301")...)})
}

func TestAnErrorOfAnUnknownFormWithholdsClear(t *testing.T) {
	expectStatus(t, expect(t, logOfB(fromA+"E> [NO_SUCH_SPACE] a form of the future")), "tarantool-replication-stopped", report.NotChecked)
}

func TestARelayThatCannotReadItsXlog(t *testing.T) {
	const subscribed = "main/118/main I> subscribed replica " + uuidOfB + " at fd 21, aka a:3301, peer of b:44518"
	const vclocks, relay = "main/118/main I> remote vclock {1: 5} local vclock {1: 9}", "relay/b:44518/101/main "
	expect(t, testcase.Tree{"a.log": logOf(subscribed, vclocks, relay+"E> XlogError: tx checksum mismatch")}, "confirmed node:instance-bbbbbbbb cause:damaged-xlog")
	expect(t, testcase.Tree{"a.log": logOf(subscribed, vclocks, relay+"E> XlogError: tx checksum mismatch", subscribed, vclocks)})
	expect(t, testcase.Tree{"a.log": logOf(subscribed, vclocks, relay+"!> SystemError timed out: Connection timed out")})
}

func boxInfoOfB(vclock, upstream string) []byte {
	return []byte("---\n- id: 2\n  uuid: " + uuidOfB + "\n  ro: false\n  status: running\n  vclock: " + vclock + "\n  replication:\n" +
		"    1:\n      id: 1\n      uuid: " + uuidOfA + "\n      upstream: " + upstream + "\n...\n")
}

func TestBoxInfo(t *testing.T) {
	const duplicate = `{status: stopped, message: "Duplicate key exists in unique index 'pk' in space 's'"}`
	alone := func(vclock, upstream string) testcase.Tree {
		return testcase.Tree{"b.txt": boxInfoOfB(vclock, upstream)}
	}
	expect(t, alone("{1: 9}", "{status: stopped}"), "confirmed replication-stopped")
	expect(t, alone("{1: 9}", "{status: disconnected, message: timed out}"))
	expect(t, alone("{1: 9}", duplicate), "confirmed replication-stopped cause:duplicate-key")
	expect(t, alone("{1: 9, 2: 1}", duplicate), "confirmed write-conflict space:s")

	answer := expect(t, alone("{1: 9, 2: 700}", "{status: stopped, message: 'Missing .xlog file between LSN 13 {1: 9, 2: 4} and 26 {1: 20, 2: 6}'}"),
		"confirmed wal-gap missing:[{replica_id:1,lsn_from:10,lsn_to:20}]")
	if text, _ := json.Marshal(answer.Findings); !strings.Contains(string(text), "its own LSN 7–700") {
		t.Errorf("the node's own rows are not mentioned: %s", text)
	}

	both := logOfB(fromA + "I> remote vclock {1: 30} local vclock {1: 20}")
	both["b.txt"] = boxInfoOfB("{1: 9}", "{status: stopped}")
	expect(t, both)
	both["b.txt"] = boxInfoOfB("{1: 25}", "{status: stopped}")
	expect(t, both, "confirmed replication-stopped")
}
