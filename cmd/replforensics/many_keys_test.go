package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replforensics/replforensics"
	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/waltest/inflate"
	"github.com/replforensics/replforensics/report"
)

func TestKeysThatAreOnlyCountedChangeNoReportAndAreAllSalvaged(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, "vshard/doubled-snapshot-base")
	dir, index := files.Write(t), t.TempDir()
	if err := inflate.Snapshots(dir, 80_000); err != nil {
		t.Fatal(err)
	}
	var answers []*report.Report
	for _, repairing := range []bool{false, true} {
		options := replforensics.Options{Paths: []string{dir}, IndexDir: index, Repairing: repairing}
		answer, err := replforensics.Analyze(t.Context(), options, replforensics.Signatures()...)
		if err != nil {
			t.Fatal(err)
		}
		answers = append(answers, answer)
	}
	account := answers[0].Data[0]
	if account.Count < detectors.MaxKeys+1000 {
		t.Fatalf("only %d keys differ", account.Count)
	}
	var texts [2]strings.Builder
	for i, answer := range answers {
		if err := report.WriteIndented(&texts[i], answer); err != nil {
			t.Fatal(err)
		}
	}
	if texts[0].String() != texts[1].String() {
		t.Error(cmp.Diff(texts[0].String(), texts[1].String()))
	}
	salvaged := succeed(t, "salvage", dir, "--index", index, "--data", account.ID)
	if got := strings.Count(salvaged, "\n"); got < detectors.MaxKeys+1000 {
		t.Errorf("%d of %d keys were salvaged", got, account.Count)
	}
}
