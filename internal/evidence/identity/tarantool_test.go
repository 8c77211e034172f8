package identity_test

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/timeline"
)

func tarantoolNodesOf(t *testing.T, tree testcase.Tree) []*timeline.Node {
	t.Helper()
	return inmemory.Open(t, tree).Nodes(timeline.Tarantool)
}

// rearranged gives each file of a fixture a new name and content. Files with one name are concatenated.
func rearranged(t *testing.T, fixture string, change func(name string, content []byte) (string, []byte)) testcase.Tree {
	tree := testcase.Tree{}
	for name, content := range testcase.ReadTree(t, testcase.Fixture("tarantool", fixture, "input")).Sorted() {
		if change != nil {
			name, content = change(name, content)
		}
		tree[name] = append(tree[name], content...)
	}
	return tree
}

func TestTarantoolLayouts(t *testing.T) {
	withoutStarts := func(log []byte) []byte { // as a rotated log is
		return bytes.Join(slices.DeleteFunc(bytes.Split(log, []byte("\n")), func(line []byte) bool { return bytes.Contains(line, []byte("main/103/")) }), []byte("\n"))
	}
	for layout, change := range map[string]func(string, []byte) (string, []byte){
		"a folder per node": nil,
		"meaningless names in one folder": func(name string, content []byte) (string, []byte) {
			return fmt.Sprintf("%d", len(content)+int(name[5])), content
		},
		"one file for all logs": func(name string, content []byte) (string, []byte) {
			if path.Ext(name) == ".log" {
				name = "all.txt"
			}
			return name, content
		},
		"logs without a UUID in another tree": func(name string, content []byte) (string, []byte) {
			if path.Ext(name) == ".log" {
				return "var/log/" + path.Base(name), withoutStarts(content)
			}
			return "var/lib/" + name, content
		},
	} {
		t.Run(layout, func(t *testing.T) {
			var got []string
			for _, node := range tarantoolNodesOf(t, rearranged(t, "lost-tail-reused-torn-row", change)) {
				got = append(got, fmt.Sprintf("%s %.4s id %d of %.4s, %d files, log: %v", node.Name, node.ID, node.ReplicaID, node.Cluster, len(node.WAL), len(node.Streams) > 0))
			}
			want := []string{"shop-a f2cc id 1 of f4fe, 3 files, log: true", "shop-b 4ff4 id 2 of f4fe, 3 files, log: true"}
			if !slices.Equal(got, want) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestRebootstrappedNodeKeepsItsName(t *testing.T) {
	var got []string
	for _, node := range tarantoolNodesOf(t, rearranged(t, "healthy-rebootstrap-same-id", nil)) {
		got = append(got, fmt.Sprintf("%s %.4s id %d", node.Name, node.ID, node.ReplicaID))
	}
	if want := []string{"shop-a de2a id 1", "shop-b c6e3 id 2", "shop-b#2 be35 id 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTwoClustersOnTheSameAddresses(t *testing.T) {
	tree := testcase.Tree{}
	for _, fixture := range []string{"healthy-master-master", "lost-tail-logs-only"} {
		maps.Copy(tree, rearranged(t, fixture, func(name string, content []byte) (string, []byte) { return fixture + "/" + name, content }))
	}
	sizes := map[string]int{}
	for _, node := range tarantoolNodesOf(t, tree) {
		sizes[node.Cluster]++
	}
	if got := slices.Collect(maps.Values(sizes)); !slices.Equal(got, []int{2, 2}) {
		t.Errorf("replica sets: %v", sizes)
	}
}

func TestTarantoolZones(t *testing.T) {
	for basis, kept := range map[string]string{"the xlogs": "", "subscriptions that a peer logged too": ".log"} {
		tree := rearranged(t, "lost-tail-reused-torn-row", nil)
		maps.DeleteFunc(tree, func(name string, _ []byte) bool { return !strings.HasSuffix(name, kept) })
		clock := tarantoolNodesOf(t, tree)[1].Clock
		if _, east := time.Unix(0, 0).In(clock.Zone).Zone(); east != 3*3600 || clock.ZoneBasis != basis {
			t.Errorf("shop-b is %d s east by %q, want 3 h by %q", east, clock.ZoneBasis, basis)
		}
	}
}

func TestTarantoolClockOffset(t *testing.T) {
	for _, kept := range []string{"", ".log"} {
		tree := rearranged(t, "healthy-master-master", func(name string, content []byte) (string, []byte) {
			if strings.Contains(name, "shop-b") {
				content = testcase.ShiftClock(content, 90)
			}
			return name, content
		})
		maps.DeleteFunc(tree, func(name string, _ []byte) bool { return !strings.HasSuffix(name, kept) })
		nodes := tarantoolNodesOf(t, tree)
		if lead := nodes[1].Clock.Offset - nodes[0].Clock.Offset; lead.Round(time.Second) != 90*time.Second {
			t.Errorf("files %q: shop-b leads by %v", kept, lead)
		}
	}
}

func TestTarantoolLogFilteredByLevel(t *testing.T) {
	for name, c := range map[string]struct {
		keeps    func(line string) bool
		filtered string
	}{
		"whole":          {func(string) bool { return true }, ""},
		"INFO lines":     {func(line string) bool { return strings.Contains(line, " I> ") }, "shop-a shop-b"},
		"without errors": {func(line string) bool { return !strings.Contains(line, " E> ") && !strings.Contains(line, " !> ") }, "shop-b"}, // shop-a had none
	} {
		tree := rearranged(t, "lost-tail-logs-only", func(name string, content []byte) (string, []byte) {
			return name, []byte(strings.Join(slices.DeleteFunc(strings.SplitAfter(string(content), "\n"), func(line string) bool { return !c.keeps(line) }), ""))
		})
		var filtered []string
		for _, node := range tarantoolNodesOf(t, tree) {
			if gap, _ := node.Coverage().Hole(timeline.Period{}); gap.Cause == timeline.Filtered {
				filtered = append(filtered, node.Name)
			}
		}
		if got := strings.Join(filtered, " "); got != c.filtered {
			t.Errorf("%s: the logs of %q count as filtered, want %q", name, got, c.filtered)
		}
	}
}

func TestALogThatEndsBetweenTwoLinesOfALinkIsNotFiltered(t *testing.T) {
	tree := rearranged(t, "lost-tail-logs-only", func(name string, content []byte) (string, []byte) {
		before, _, _ := strings.Cut(string(content), "remote vclock")
		return name, content[:strings.LastIndexByte(before, '\n')+1]
	})
	for _, node := range tarantoolNodesOf(t, tree) {
		if gap, found := node.Coverage().Hole(timeline.Period{}); found {
			t.Error(gap)
		}
	}
}

func TestRotatedFilesThatNameOtherMembersAreOneNode(t *testing.T) {
	line := func(second int, text string) string {
		return fmt.Sprintf("2026-03-02 09:00:%02d.000 [4942] main/103/init.lua %s\n", second, text)
	}
	const first, second = "d2f4c341-5c4e-41fd-b87a-3dce7be8ff22", "63a41b19-9cfc-4902-b555-50742a8c785e"
	nodes := tarantoolNodesOf(t, testcase.Tree{
		"a.log.1": []byte(line(1, "C> Tarantool 2.6.0-0-g47aa4e01e") + line(2, "I> instance uuid "+first) + line(3, "I> assigned id 1 to replica "+first)),
		"a.log":   []byte(line(4, "I> assigned id 2 to replica "+second) + line(5, "I> ready to accept requests")),
	})
	if len(nodes) != 1 || nodes[0].ID != first {
		t.Errorf("got %d nodes, the first of them %q", len(nodes), nodes[0].ID)
	}
}
