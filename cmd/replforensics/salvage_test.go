package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
)

func TestSalvageSetsApartWhatItMustNotWrite(t *testing.T) {
	files := forkedPair([]w.Request{
		setStatus(1, "paid").With(0x08, 0),
		w.Insert(w.Orders, 5, "new", 50).With(0x08, 1, 0x09, 1),
		w.Delete(w.Orders, 2),
		w.Insert(w.Orders, 6, "new", 60),
		w.Delete(w.Orders, 6),
		setStatus(3, "paid"),
		w.Update(w.Orders, w.A{4}, w.A{"+", "unknown field", 1}),
		w.Insert(304, 32, 1, "ann", "user", w.M{"chap-sha1", "the hash"}),
		w.Insert(w.Orders, 7, "\"\nos.exit() --", 70),
		setStatus(5, "paid"),
	}, []w.Request{setStatus(1, "cancelled")})
	files["shop-b/12.xlog"] = w.Xlog(2, "{1: 12}", w.Block(setStatus(3, "shipped").Encode(2, 1, 50)))
	args := []string{"salvage", files.Write(t), "--finding", "tarantool-lost-wal-tail"}

	type line struct {
		Side, Status string
		LSN          int
	}
	want := []line{
		{"lost", "conflict", 3}, {"lost", "conflict", 4}, {"lost", "restore", 5}, {"lost", "unchanged", 6}, {"lost", "unchanged", 7},
		{"lost", "conflict", 8}, {"lost", "manual", 9}, {"lost", "manual", 10}, {"lost", "restore", 11}, {"lost", "conflict", 12},
		{"reused", "conflict", 3},
	}
	jsonl := succeed(t, args...)
	if diff := cmp.Diff(want, decodeLines[line](t, jsonl)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(want[10:], decodeLines[line](t, succeed(t, append(args, "--side", "reused")...))); diff != "" {
		t.Errorf("one side (-want +got):\n%s", diff)
	}

	script := succeed(t, append(args, "--format", "lua")...)
	apart, written, _ := strings.Cut(script, "-- TO WRITE")
	mustMention(t, apart,
		`--     conflict: orders [1]: the side "reused" on shop-a wrote this key too`,
		"--     conflict: orders [5]: for another key of its transaction: ",
		"--     conflict: orders [3]: row 2:1 wrote this key afterwards")
	mustMention(t, written, `key = {2}, was = {2, "new", 20}, now = ABSENT}`, `key = {7}, was = ABSENT, now = {7, "\"\x0aos.exit() --", 70}}`)
	if restores := strings.Count(written, "{space = "); restores != 2 {
		t.Errorf("%d keys are restored, want 2", restores)
	}
	if both := jsonl + script; strings.Contains(both, "the hash") || strings.Contains(both, fmt.Sprintf("%x", "the hash")) {
		t.Error("a password hash is shown")
	}
}

// The files of this fixture cannot show which side is the lost one.
func TestSalvageRepeatsWhatTheFindingIsUnsureOf(t *testing.T) {
	input := testcase.Fixture("tarantool/live-author-copied-before-loss/input")
	finding := analyzeJSON(t, input).Findings[0]
	if len(finding.Caveats) == 0 {
		t.Fatal("the finding has no caveat")
	}
	got := call(t, "salvage", input, "--finding", finding.ID, "--format", "lua")
	mustMention(t, got.stdout, "-- CAVEAT: "+finding.Caveats[0], "-- FIRST: "+finding.Actions[0])
	mustMention(t, got.stderr, "caveat: "+finding.Caveats[0])
}

func TestSalvageChoosesNoWinnerBetweenTwoMasters(t *testing.T) {
	t.Parallel()
	input := testcase.Fixture("tarantool/write-conflict-silent-replace/input")
	if script := succeed(t, "salvage", input, "--format", "lua"); !strings.Contains(script, ": 0 keys to restore") {
		t.Errorf("%.400s", script)
	}
	if script := succeed(t, "salvage", input, "--format", "lua", "--side", "serving copy"); strings.Contains(script, ": 0 keys to restore") {
		t.Errorf("%.400s", script)
	}
}
