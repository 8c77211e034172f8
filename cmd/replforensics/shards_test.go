package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

const flushedSignature = "opensearch-forced-primary"

func shardCase(name string) string { return testcase.Fixture("shards", name, "input") }

func TestSegmentsAreReadFromTheInputAndNeverStored(t *testing.T) {
	t.Parallel()
	files := testcase.ReadTree(t, shardCase("forced-primary-nothing-lost"))
	archive := testcase.Gzip(testcase.Tree{"inner.zip": files.Zip()}.Tar())
	packed := testcase.Tree{"case.tgz.aa": archive[:len(archive)/2], "case.tgz.ab": archive[len(archive)/2:]}
	for _, input := range []string{files.Write(t), packed.Write(t)} {
		index := filepath.Join(t.TempDir(), "index")
		for _, args := range [][]string{{input}, nil} {
			if got := analyzeJSON(t, append(args, "--index", index)...); got.Status() != "intact" {
				t.Errorf("%v: %s", args, got.Data[0].Summary)
			}
		}
		// The index remembers the answer to the same question, so the next one has another flag.
		if err := os.RemoveAll(input); err != nil {
			t.Fatal(err)
		}
		if got := analyzeJSON(t, "--index", index, "--tz", "UTC"); got.Status() != "unknown" || !strings.Contains(got.Data[0].Summary, "gone or has changed") {
			t.Errorf("from the index alone: %s: %s", got.Status(), got.Data[0].Summary)
		}
	}
}

func TestEveryBulkLineHasACondition(t *testing.T) {
	t.Parallel()
	lines := strings.Split(strings.TrimSpace(succeed(t, "salvage", shardCase("stale-primary-flushed"), "--finding", flushedSignature, "--format", "bulk")), "\n")
	counts := map[string]int{}
	for ; len(lines) > 0; lines = lines[1:] {
		action := gjson.Get(lines[0], "@keys.0").Str
		target := gjson.Get(lines[0], action)
		if counts[action]++; target.Get("_index").Str != "listings" || (action == "create") == (target.Get("if_seq_no").Exists() && target.Get("if_primary_term").Int() == 1) {
			t.Errorf("unguarded: %s", lines[0])
		}
		if action != "delete" {
			if lines = lines[1:]; !gjson.Parse(lines[0]).IsObject() {
				t.Errorf("no source: %s", lines[0])
			}
		}
	}
	if len(counts) != 3 || counts["create"]+counts["index"]+counts["delete"] != 24 {
		t.Errorf("%v, want 24 lines of the three kinds", counts)
	}
}

func TestACreateIsHeldBackWhileADeleteCouldHide(t *testing.T) {
	t.Parallel()
	input := shardCase("stale-primary-flushed")
	salvage := []string{"salvage", filepath.Join(input, "node-2"), filepath.Join(input, "api"), "--finding", flushedSignature, "--format", "bulk"}
	got := call(t, salvage...)
	if strings.Contains(got.stdout, `"create"`) || !strings.Contains(got.stdout, `"if_seq_no"`) || !strings.Contains(got.stderr, "--side unproved") {
		t.Errorf("without the primary's folder: %s%s", got.stdout, got.stderr)
	}
	if rest := succeed(t, append(salvage, "--side", "unproved")...); !strings.Contains(rest, `"create"`) || strings.Contains(rest, `"if_seq_no"`) {
		t.Errorf("the rest: %s", rest)
	}
}

func TestDocumentsAreToldAndRedacted(t *testing.T) {
	t.Parallel()
	input := shardCase("corrupt-translog-truncated")
	const id, field = "pay:00010", "sku"
	life := succeed(t, "history", input, "--doc", id, "--shard", "payments/0")
	for _, want := range []string{"seq_no 31 of term 1: written as version 2", field, "the latest copy, in term 8, ends with the document of seq_no 9 of term 1"} {
		if !strings.Contains(life, want) {
			t.Errorf("no %q in %s", want, life)
		}
	}
	for _, args := range [][]string{{"analyze", "--verbose"}, {"analyze", "--format", "json"}, {"salvage"}, {"history", "--doc", id}} {
		plain, redacted := succeed(t, append(args, input)...), succeed(t, append(args, input, "--redact")...)
		if leaks := leaksIn(redacted, []string{id, "00010", field, "payments"}); len(leaks) > 0 || !strings.Contains(plain, "payments") {
			t.Errorf("%v: %q", args, leaks)
		}
	}
}
