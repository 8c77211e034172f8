package main

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

// grepped returns only the logs of an input, and of each the lines that grep -E leaves. The pattern may open with "-v ".
func grepped(in testcase.Tree, pattern string) testcase.Tree {
	expression, inverted := strings.CutPrefix(pattern, "-v ")
	wanted := regexp.MustCompile(expression)
	logs := maps.Clone(in)
	maps.DeleteFunc(logs, func(_ string, content []byte) bool { return !isLog(content) })
	return eachFile(anyFile, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		out[name] = slices.Concat(slices.DeleteFunc(slices.Collect(bytes.Lines(content)), func(line []byte) bool { return wanted.Match(line) == inverted })...)
	})(logs, nil)
}

func TestLogsGreppedByLevelClearNothing(t *testing.T) {
	patterns := []string{`WARN| W> `, `ERRO| E> `, `WARN|ERRO| [WE!]> `, `-v INFO| I> `}
	eachCase(t, func(t *testing.T, c incidentCase) {
		pattern := patterns[diceFor(t).IntN(len(patterns))]
		got := analyzeRemains(t, grepped(testcase.ReadTree(t, c.input).Unpacked(), pattern))
		if got == nil {
			return
		}
		for _, check := range got.ChecksWith(report.Clear) {
			if slices.ContainsFunc(check.Covered, func(covered report.Covered) bool { return !covered.ByRelease }) {
				t.Errorf("after grep %s, %s is clear: %s", pattern, check.Detector, check.Reason)
			}
		}
	})
}

func TestWhatGrepLeavesBetraysIt(t *testing.T) {
	for _, c := range []struct{ fixture, pattern string }{
		{"opensearch/mismatch-no-handoff", `-v (?i)fail|exception|corrupt`},
		{"opensearch/mismatch-no-handoff", `-v (?i)segment`},
		{"opensearch/replica-too-far-behind", `-v (?i)fail`},
		{"opensearch/failover-conflict", `-v (?i)fail|exception|corrupt`},
		{"opensearch/failover-conflict", `(?i)recover`},
		{"xdcr/stream-end-stall", `StatsMgr`},
		{"xdcr/backfill-still-paused", `StatsMgr|PipelineMgr`},
		{"xdcr/stale-backfill-checkpoint", `(?i)pipeline`},
		{"xdcr/checkpoint-out-of-order", `-v (?i)checkpoint|ckpt`},
		{"xdcr/healthy-repaired-by-later-write", `[0-9a-f]{32}/`},
		{"tarantool/lost-tail-logs-only", `-v applier`},
		{"tarantool/duplicate-key-with-one-writer", `subscribe`},
		{"tarantool/v3-wal-gap", `master`},
		{"vshard/stuck-transfer", `applier`},
	} {
		t.Run(c.fixture+" "+c.pattern, func(t *testing.T) {
			t.Parallel()
			files := testcase.ReadTree(t, testcase.Fixture(c.fixture, "input")).Unpacked()
			whole, got := analyzeJSON(t, files.Write(t)), analyzeJSON(t, grepped(files, c.pattern).Write(t))
			for _, finding := range whole.Findings {
				if slices.Contains(got.withStatus(report.Clear), finding.Detector) {
					t.Errorf("%s is clear", finding.Detector)
				}
			}
			if got.Status().Harmed() && !whole.Status().Harmed() {
				t.Errorf("the data is called %s", got.Status())
			}
		})
	}
}

func TestALogWithoutTimesClearsNothing(t *testing.T) {
	stamp := regexp.MustCompile(`(?m)^\d{4}-\S+ `)
	files := grepped(testcase.ReadTree(t, testcase.Fixture("xdcr", "healthy-other-replication", "input")).Unpacked(), "")
	if len(analyzeJSON(t, files.Write(t)).withStatus(report.Clear)) < 5 {
		t.Fatal("too little is clear with the times")
	}
	for name, content := range files {
		files[name] = stamp.ReplaceAll(content, nil)
	}
	for _, check := range analyzeJSON(t, files.Write(t)).ChecksWith(report.Clear) {
		if !check.Covered[0].ByRelease {
			t.Errorf("%s is clear: %s", check.Detector, check.Reason)
		}
	}
}

func TestALogGreppedPastItsNameMayBeAnyPeers(t *testing.T) {
	files := grepped(testcase.ReadTree(t, testcase.Fixture("tarantool", "v3-lost-tail-reused", "input")), "")
	for name, content := range grepped(files, "relay") {
		if strings.Contains(name, "shop-a") {
			files[name] = content
		}
	}
	if cleared := analyzeJSON(t, files.Write(t)).withStatus(report.Clear); len(cleared) > 0 {
		t.Errorf("clear: %q", cleared)
	}
}

func TestSuppressionShowsWithoutTheJournalsPrefix(t *testing.T) {
	files := testcase.ReadTree(t, testcase.Fixture("tarantool", "lost-tail-logs-only", "input"))
	records := recordsOf(files["logs/shop-b.log"])
	files["logs/shop-b.log"] = slices.Concat(slices.Insert(records, len(records)/2, []byte("Suppressed 812 messages from tarantool@shop-b.service\n"))...)
	if cleared := analyzeJSON(t, files.Write(t)).withStatus(report.Clear); len(cleared) > 0 {
		t.Errorf("clear: %q", cleared)
	}
}
