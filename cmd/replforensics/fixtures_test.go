package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/plain"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the property tests")
	casesDir = flag.String("cases", "", "run the fixture and property tests on the cases in this folder instead")
)

// incidentCase is a folder with input/ and truth.json.
type incidentCase struct {
	name, input string
	truth       testcase.Truth
}

func allCases(t testing.TB) (cases []incidentCase) {
	t.Helper()
	root := testcase.Fixture()
	if *casesDir != "" {
		root = *casesDir
	}
	for _, system := range []string{"xdcr", "opensearch", "tarantool", "vshard"} {
		truths, err := filepath.Glob(filepath.Join(root, system, "*", "truth.json"))
		if err != nil || len(truths) == 0 {
			t.Errorf("no %s cases in %s: %v", system, root, err)
		}
		for _, path := range truths {
			dir := filepath.Dir(path)
			truth, err := testcase.ReadTruth(dir)
			if err != nil {
				t.Fatal(err)
			}
			cases = append(cases, incidentCase{system + "/" + filepath.Base(dir), filepath.Join(dir, "input"), truth})
		}
	}
	return cases
}

// analyses holds the JSON of each case by its arguments, as most tests start from it.
var analyses sync.Map

func (c incidentCase) analysis(t testing.TB, flags ...string) *analysis {
	t.Helper()
	args := append([]string{"analyze", "--format", "json", c.input}, flags...)
	raw, ok := analyses.Load(fmt.Sprint(args))
	if !ok {
		raw = succeed(t, args...)
		analyses.Store(fmt.Sprint(args), raw)
	}
	return analysisOf(t, raw.(string))
}

func eachCase(t *testing.T, test func(*testing.T, incidentCase)) {
	for _, c := range allCases(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

// diceFor gives each test its own choices, the same in every run with one seed.
func diceFor(t *testing.T) *rand.Rand {
	name := fnv.New64a()
	fmt.Fprint(name, t.Name())
	return rand.New(rand.NewPCG(*seed, name.Sum64()))
}

// analysis is the JSON of one run.
type analysis struct {
	report.Report
	raw string
}

func analysisOf(t testing.TB, stdout string) *analysis {
	t.Helper()
	result := &analysis{raw: stdout}
	if err := json.Unmarshal([]byte(stdout), &result.Report); err != nil {
		t.Fatalf("%v in %.200q", err, stdout)
	}
	for _, check := range result.Checks {
		if strings.Contains(check.Reason, report.InternalError) {
			t.Errorf("%s: %s", check.Detector, check.Reason)
		}
	}
	return result
}

func analyzeJSON(t testing.TB, args ...string) *analysis {
	t.Helper()
	return analysisOf(t, succeed(t, append([]string{"analyze", "--format", "json"}, args...)...))
}

func (a *analysis) mustMatch(t testing.TB, truth testcase.Truth) {
	t.Helper()
	var found testcase.Truth
	if err := json.Unmarshal([]byte(a.raw), &found); err != nil {
		t.Fatal(err)
	}
	for _, fault := range truth.Faults(found.Findings) {
		t.Error(fault)
	}
}

func (a *analysis) mustWarn(t testing.TB, source, words string) {
	t.Helper()
	if !slices.ContainsFunc(a.Warnings, func(w report.Warning) bool { return w.Source == source && strings.Contains(w.Message, words) }) {
		t.Errorf("no warning about %s says %q: %v", source, words, a.Warnings)
	}
}

func (a *analysis) withStatus(status report.Status) (ids []string) {
	for _, check := range a.Checks {
		if check.Status == status {
			ids = append(ids, check.Detector)
		}
	}
	return ids
}

func TestFixturesMatchTheirTruth(t *testing.T) {
	eachCase(t, func(t *testing.T, c incidentCase) {
		got := c.analysis(t)
		got.mustMatch(t, c.truth)
		if want := c.truth.Answer.Status; len(want) > 0 && !slices.Contains(want, string(got.Status())) || c.truth.Healthy() && got.Status().Harmed() {
			t.Errorf("the data is %s, want %v", got.Status(), want)
		}
		if again := finish(t, command(t, "analyze", "--format", "json", c.input)); again.stdout != got.raw {
			t.Errorf("another process, with an index on disk, gave other bytes; %s", again.stderr)
		}
		files := testcase.ReadTree(t, c.input)
		for _, source := range got.Sources {
			if content, plainFile := files[source.Path]; plainFile && fmt.Sprintf("%x", sha256.Sum256(content)) != source.SHA256 {
				t.Errorf("%s: wrong hash", source.Path)
			}
		}
		for _, finding := range got.Findings {
			checkFinding(t, finding, files)
		}
	})
}

func checkFinding(t *testing.T, finding report.Finding, files testcase.Tree) {
	if finding.Title == "" || finding.Impact == "" || len(finding.Actions) == 0 || len(finding.Evidence) == 0 {
		t.Errorf("%s lacks a title, an impact, actions or evidence", finding.Detector)
	}
	if finding.Verdict == "suspected" && len(finding.ToConfirm) == 0 {
		t.Errorf("%s is suspected, and does not say what would confirm it", finding.Detector)
	}
	for _, step := range finding.Evidence {
		content, plainFile := files[step.Source]
		switch {
		case step.Source == "" || step.Text == "":
			t.Errorf("%s cites nothing for %q", finding.Detector, step.Claim)
		case !plainFile || strings.HasSuffix(step.Source, ".gz"):
		case step.Offset > 0 && !bytes.HasPrefix(content[step.Offset:], []byte("\xd5\xba\x0b")):
			t.Errorf("%s is not the start of a block", step.Where())
		case step.Line > 0:
			quoted, _, _ := strings.Cut(step.Text, "\n")
			line := plain.MaskSecrets(strings.Split(string(content), "\n")[step.Line-1])
			if !strings.Contains(line, strings.TrimSuffix(strings.TrimSpace(quoted), "…")) {
				t.Errorf("%s quotes %.120q, but the line is %.120q", step.Where(), quoted, line)
			}
		}
	}
}

// The signatures for ordinary causes have their cases in their own packages.
func TestEveryRaceHasAFaultyAndAHealthyFixture(t *testing.T) {
	t.Parallel()
	var found, cleared []string
	for _, c := range allCases(t) {
		got := c.analysis(t)
		found, cleared = append(found, got.withStatus(report.Found)...), append(cleared, got.withStatus(report.Clear)...)
	}
	for _, id := range testcase.Listed {
		if !slices.Contains(found, id) || !slices.Contains(cleared, id) {
			t.Errorf("%s: found in a fixture: %t; clear in one: %t", id, slices.Contains(found, id), slices.Contains(cleared, id))
		}
	}
}

// checkGolden compares a committed file with what generates it, or rewrites it under -update.
func checkGolden(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date (%v); run: go test ./cmd/replforensics -run %s -update", path, err, t.Name())
	}
}
