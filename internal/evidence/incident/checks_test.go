package incident_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

func probe(run func(pass *detectors.Pass, nodes []*timeline.Node)) *detectors.Detector {
	return &detectors.Detector{ID: "probe", System: timeline.Tarantool, Run: func(pass *detectors.Pass) { run(pass, pass.Nodes(timeline.Tarantool)) }}
}

func reading(basis detectors.Basis) *detectors.Detector {
	return probe(func(pass *detectors.Pass, nodes []*timeline.Node) { pass.CheckedOn(basis, nodes...) })
}

func healthyPair(t *testing.T) testcase.Tree {
	return testcase.ReadTree(t, testcase.Fixture("tarantool", "healthy-master-master", "input")).Gunzipped()
}

func largestXlog(files testcase.Tree) (largest string) {
	for name, content := range files.Sorted() {
		if strings.HasSuffix(name, ".xlog") && len(content) > len(files[largest]) {
			largest = name
		}
	}
	return largest
}

func TestAGapWithholdsOnlyWhatItCanConcern(t *testing.T) {
	const log = "shop-a/shop-a.log"
	for name, c := range map[string]struct {
		change    func(testcase.Tree)
		logs, wal timeline.GapCause
		fileToGet string
	}{
		"nothing": {change: func(testcase.Tree) {}},
		"a torn last record": {change: func(files testcase.Tree) {
			name := largestXlog(files)
			whole := bytes.TrimSuffix(files[name], []byte("\xd5\x10\xad\xed"))
			files[name] = append(whole, testcase.WALBlock(make([]byte, 100))[:40]...)
		}},
		"a corrupt xlog": {change: func(files testcase.Tree) {
			content := files[largestXlog(files)]
			clear(content[len(content)/2:][:64])
		}, wal: timeline.Unreadable},
		"a missing rotation": {change: func(files testcase.Tree) {
			lines := slices.Collect(bytes.Lines(files[log]))
			files[log+".2"], files[log] = slices.Concat(lines[:10]...), slices.Concat(lines[20:]...)
		}, logs: timeline.MissingFile, fileToGet: "from shop-a: the log files between shop-a/shop-a.log.2 and shop-a/shop-a.log"},
		"an absent peer": {change: func(files testcase.Tree) {
			for name := range files {
				if strings.HasPrefix(name, "shop-b/") {
					delete(files, name)
				}
			}
		}, logs: report.AbsentPeer, wal: report.AbsentPeer, fileToGet: "from the peer at 127.0.0.1:"},
		"an error that is not understood": {change: func(files testcase.Tree) {
			lines := slices.Collect(bytes.Lines(files[log]))
			head, _, _ := bytes.Cut(lines[len(lines)-1], []byte("] "))
			files[log] = fmt.Appendf(files[log], "%s] main/110/applier/replicator@127.0.0.1:3301 applier.cc:1 E> the stream is upside down\n", head)
		}, logs: report.UnexplainedError, wal: report.UnexplainedError},
		"an empty rotation and a note": {change: func(files testcase.Tree) { files[log+".1"], files["notes.log"] = nil, []byte("see the ticket\n") }},
		"a rotation in no known format": {change: func(files testcase.Tree) {
			files["older.tar"] = testcase.Tree{log + ".1": bytes.Repeat([]byte("rubbish\n"), 20)}.Tar()
		}, logs: timeline.Unreadable, wal: timeline.Unreadable, fileToGet: log + ".1"},
		"an unreadable archive": {change: func(files testcase.Tree) { files["more.tar.gz"] = []byte("rubbish") }, logs: timeline.Unreadable, wal: timeline.Unreadable},
	} {
		files := healthyPair(t)
		c.change(files)
		answer := inmemory.Analyze(t, files, []*detectors.Detector{reading(detectors.Logs), reading(detectors.WAL)})
		for i, want := range []timeline.GapCause{c.logs, c.wal} {
			check := answer.Checks[i]
			if isClear := check.Status == report.Clear; isClear != (want == "") || !isClear && (len(check.Gaps) == 0 || check.Gaps[0].Cause != want) {
				t.Errorf("%s, check %d: %s (%s), want the gap %q", name, i, check.Status, check.Reason, want)
			}
		}
		if got := strings.Join(answer.MissingFiles(), "; "); !strings.Contains(got, c.fileToGet) {
			t.Errorf("%s: asks for %q, want %q", name, got, c.fileToGet)
		}
	}
}

func TestAClearNamesItsNodesAndPeriod(t *testing.T) {
	log := logOf("2026-03-02 09:00:00 4711 a", "2026-03-02 12:00:00 4711 b")
	late := logOf("2026-03-02 11:00:00 5711 a", "2026-03-02 12:00:00 5711 b")
	inWords := probe(func(pass *detectors.Pass, _ []*timeline.Node) { pass.Checked("all of it") })
	unrelated := probe(func(pass *detectors.Pass, _ []*timeline.Node) { pass.NoBearing() })
	answer := inmemory.Analyze(t, map[string]string{"one.log": log, "two.log": late}, []*detectors.Detector{inWords, unrelated})
	want := "probe: one and two from 2026-03-02 09:00:00 to 12:00:00 UTC (two only from 2026-03-02 11:00:00 to 12:00:00 UTC)"
	if got := answer.ClearScopes(); !slices.Equal(got, []string{want}) {
		t.Errorf("got %q, want %q", got, want)
	}
	if open := answer.ChecksWith(report.NotChecked); len(open) > 0 {
		t.Errorf("a signature without a bearing is listed: %v", open)
	}
}

func TestACheckThatSawNothingAsksForWhatIsMissing(t *testing.T) {
	files := map[string]string{"a.log.1": logOf("2026-03-02 09:00:00 4711 a")}
	answer := inmemory.Analyze(t, files, []*detectors.Detector{probe(func(*detectors.Pass, []*timeline.Node) {})})
	if got := strings.Join(answer.MissingFiles(), "; "); !strings.Contains(got, "the log files that follow a.log.1") {
		t.Errorf("asks for %q", got)
	}
}

func TestFailedStartsAreNoNewNodes(t *testing.T) {
	var log strings.Builder
	for attempt := range 23 {
		head := fmt.Sprintf("2026-03-02 09:00:%02d.000 [%d] main/103/init.lua ", attempt, 4700+attempt)
		fmt.Fprintf(&log, "%sC> Tarantool 2.6.0-0-g47aa4e01e\n%sI> instance uuid 00000000-0000-4000-8000-%012d\n", head, head, attempt)
		if attempt == 0 || attempt == 22 {
			log.WriteString(head + "I> ready to accept requests\n")
		}
	}
	nodes := inmemory.Open(t, map[string]string{"a.log": log.String()}).AllNodes()
	if len(nodes) != 2 || !strings.HasSuffix(nodes[0].ID, "22") || nodes[1].Successor != nodes[0] {
		t.Errorf("want the instance before the wipe and the one after it, got %d nodes", len(nodes))
	}
}

func boxInfo(lsn int) string {
	return fmt.Sprintf("---\n- version: 2.6.0\n  id: 1\n  ro: false\n  uuid: 00000000-0000-4000-8000-000000000001\n  status: running\n  vclock: {1: %d}\n  uptime: 5\n  replication: []\n...\n", lsn)
}

func TestContentsOrderDumpsCollectedWithinOneSecond(t *testing.T) {
	const notes = "replforensics collect 1\nhost: db\ntime: 2026-03-02T09:00:00Z\n"
	in := inmemory.Open(t, map[string]string{"b/collect.txt": notes, "b/box_info.yaml": boxInfo(10), "a/collect.txt": notes, "a/box_info.yaml": boxInfo(20)})
	events := slices.Collect(in.Events(in.AllNodes()[0], event.BoxInfo{}.Kind()))
	if len(events) != 2 || events[0].Source.Path != "b/box_info.yaml" || len(in.Warnings()) > 0 {
		t.Errorf("%s comes first, with the warnings %v", events[0].Source.Path, in.Warnings())
	}
}

func TestContentsOrderDumps(t *testing.T) {
	for _, names := range [][2]string{{"before", "after"}, {"1", "2"}} {
		early, late := names[0]+"/db/box_info.yaml", names[1]+"/db/box_info.yaml"
		in := inmemory.Open(t, map[string]string{early: boxInfo(10), late: boxInfo(20)})
		events := slices.Collect(in.Events(in.AllNodes()[0], event.BoxInfo{}.Kind()))
		if len(events) != 2 || events[0].Source.Path != early || !events[0].Before(events[1].Place) {
			t.Errorf("%s does not come first", early)
		}
		if warnings := in.Warnings(); len(warnings) != 1 || warnings[0].Source != early {
			t.Errorf("%s is not named as replaced: %v", early, warnings)
		}
	}
}

func TestACopyOfTheDumpsIsNoOtherOccasion(t *testing.T) {
	files := testcase.ReadTree(t, testcase.Fixture("vshard", "healthy-lagging-replica-dumps", "input")).Gunzipped()
	for name, content := range maps.Clone(files) {
		files["copy/"+name] = content
	}
	if warnings := inmemory.Open(t, files).Warnings(); len(warnings) > 0 {
		t.Errorf("got %v", warnings)
	}
}
