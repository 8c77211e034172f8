package tarantool_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
)

// a restarts with LSN 6, and the files are copied before b, which has LSN 8, subscribes again.
func TestALostTailShowsBeforeTheReplicaReconnects(t *testing.T) {
	restart := []string{"C> Tarantool 2.6.0-0", "I> instance uuid " + w.UUID(1), "I> instance vclock {1: 6}", "I> ready to accept requests"}
	resubscribes := []string{applierOfA + "I> subscribed", applierOfA + "I> remote vclock {1: 6} local vclock {1: 6}"}
	for name, c := range map[string]struct {
		logOfA, logOfB []string
		receivedAt     float64
		want           string
	}{
		"from the earlier process":     {restart, slices.Concat(followsA, readOnly, losesA), 8, "lost [1] lost-wal-tail"},
		"a was only copied first":      {nil, slices.Concat(followsA, readOnly, losesA), 8, "intact"},
		"from the new process":         {restart, slices.Concat(followsA, readOnly, losesA, resubscribes, losesA), 8, "unknown"},
		"after the replica's log ends": {restart, slices.Concat(followsA, readOnly, losesA), 40, "unknown"},
	} {
		files := story(nil, w.Block(add(1).Encode(1, 7, c.receivedAt)), c.logOfB)
		files["a/a.log"] = serverLog(1, c.logOfA...)
		if answer := analyze(t, files); outline(answer) != c.want {
			t.Errorf("%s: got %q, want %q: %s", name, outline(answer), c.want, answer.Data[0].Summary)
		}
	}
}

func TestFailoverWhoseXlogsAreGone(t *testing.T) {
	const applier = "main/110/applier/127.0.0.1:3302 "
	joins := func(port string, instance int) []string {
		return []string{"I> bootstrapping replica from " + w.UUID(instance) + " at 127.0.0.1:" + port, "I> ready to accept requests"}
	}
	followsB := func(vclocks string) []string {
		return slices.Concat([]string{
			applier + "I> remote master " + w.UUID(2) + " at 127.0.0.1:3302 running Tarantool 2.6.0", applier + "I> subscribed",
			applier + "I> " + vclocks, `I> set 'replication' configuration option to ["127.0.0.1:3302"]`,
		}, readOnly)
	}
	newLog := func(instance int, lines ...[]string) []byte { // one that is not ready before it has joined
		log := serverLog(instance, slices.Concat(lines...)...)
		return []byte(strings.Replace(string(log), "ready to accept requests", "connecting to 1 replicas", 1))
	}
	tail, own, mine := w.Rows(1, 7, add(1)), w.Insert(w.Orders, 9, "new", 0), w.A{9, "new", 0}
	promoted := slices.Concat(followsA, readOnly, losesA, detaches, writable)
	onlySnapshot := func(snapshot []byte) testcase.Tree {
		return with(without(story(tail, nil), "b/"), testcase.Tree{"b/7.snap": snapshot, "b/b.log": newLog(2, joins("3301", 1), promoted)})
	}
	heldByThird := func(vclocks string) testcase.Tree {
		return with(without(story(nil, byB(own), promoted), "a/5"), testcase.Tree{
			"c/8.snap": w.Snap(3, "{1: 7, 2: 1}", w.A{1, "new", 11}, base[1], mine), "c/c.log": serverLog(3, followsB(vclocks)...),
		})
	}
	followsNewReplica := func(mode []string) testcase.Tree {
		const applierOfC = "main/112/applier/127.0.0.1:3303 "
		return with(story(tail, byB(own), promoted, []string{
			`I> set 'replication' configuration option to ["127.0.0.1:3303"]`,
			applierOfC + "I> remote master " + w.UUID(3) + " at 127.0.0.1:3303 running Tarantool 2.6.0", applierOfC + "I> subscribed",
		}), testcase.Tree{
			"c/7.snap": w.Snap(3, "{1: 6, 2: 1}", base[0], base[1], mine),
			"c/c.log":  newLog(3, joins("3302", 2), followsB("remote vclock {1: 6, 2: 1} local vclock {1: 6, 2: 1}"), mode),
		})
	}
	for name, c := range map[string]struct {
		files testcase.Tree
		want  string
	}{
		"a snapshot from after the promotion":    {onlySnapshot(w.Snap(2, "{1: 6, 2: 1}", base[0], base[1], mine)), "lost [1] failover-behind"},
		"one that may be older":                  {onlySnapshot(w.Snap(2, "{1: 6}", base...)), "unknown failover-behind?"},
		"a replica had the rows before":          {heldByThird("remote vclock {1: 6, 2: 1} local vclock {1: 7}"), "lost [1] failover-behind"},
		"it may have got them after":             {heldByThird("remote vclock {1: 6, 2: 1} local vclock {1: 6}"), "unknown"},
		"the master follows only its own copy":   {followsNewReplica(nil), "lost [1] failover-behind"},
		"that copy may have rows from elsewhere": {followsNewReplica(writable), "unknown failover-behind?"},
	} {
		if answer := analyze(t, c.files); outline(answer) != c.want {
			t.Errorf("%s: got %q, want %q: %s", name, outline(answer), c.want, answer.Data[0].Summary)
		}
	}
}
