package collect_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/collect"
	"github.com/replforensics/replforensics/internal/dev/collecttest"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

func TestScriptsPassShellcheck(t *testing.T) {
	if _, err := exec.LookPath("shellcheck"); err != nil {
		t.Skip("shellcheck is not installed")
	}
	for _, system := range collect.Systems {
		script, err := collect.Script(system)
		if err != nil {
			t.Fatal(err)
		}
		check := exec.Command("shellcheck", "--shell=sh", "-")
		check.Stdin = bytes.NewReader(script)
		if output, err := check.CombinedOutput(); err != nil {
			t.Errorf("%s: %s", system, output)
		}
	}
}

// tools returns a PATH that starts with the given shell scripts.
func tools(t *testing.T, dir string, scripts map[string]string) string {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return "PATH=" + dir + ":" + os.Getenv("PATH")
}

func stoppedNodes(t *testing.T) testcase.Tree {
	return testcase.ReadTree(t, testcase.Fixture("tarantool/lost-tail-reused-torn-row/input"))
}

func TestStoppedInstancesGiveTheSameFinding(t *testing.T) {
	files := stoppedNodes(t)
	files["shop-a/tt.log"], files["shop-a/init.lua"] = []byte("watchdog started\n"), []byte("password = 'x'\n")
	odd := testcase.Tree{}
	for path, content := range files {
		odd["my 'data' [1]/"+path] = content
	}
	dir := odd.Write(t)
	got := collecttest.Analyze(t, "", collecttest.Run(t, "tarantool", nil, dir).Archive(t))
	want := collecttest.Analyze(t, "", dir)
	if len(got.Findings) == 0 || got.Findings[0].ID != want.Findings[0].ID || len(got.Sources) != len(want.Sources) || got.Skipped.Files > 0 {
		t.Errorf("findings %v\nsources %v\nskipped %v", got.Findings, got.Sources, got.Skipped)
	}
	if after := testcase.ReadTree(t, dir); fmt.Sprint(after) != fmt.Sprint(odd) {
		t.Error("the script changed its input")
	}
}

func TestUserDataIsLeftOutAndTheZoneIsKept(t *testing.T) {
	answer := collecttest.Analyze(t, "", collecttest.Run(t, "tarantool", []string{"TZ=IST-5:30"}, "-n", stoppedNodes(t).Write(t)).Archive(t))
	if slices.ContainsFunc(answer.Sources, func(s report.Source) bool { return !strings.HasSuffix(s.Path, ".log") }) {
		t.Errorf("the sources are %v", answer.Sources)
	}
	if !slices.ContainsFunc(answer.Nodes, func(n report.Node) bool { return n.Clock.Zone == "+05:30" }) {
		t.Errorf("the nodes are %+v", answer.Nodes)
	}
}

func TestFailedStepIsRecordedAndTheRestGoesOn(t *testing.T) {
	cp, err := exec.LookPath("cp")
	if err != nil {
		t.Skip(err)
	}
	path := tools(t, t.TempDir(), map[string]string{"cp": `case $1 in *199.xlog) exit 1 ;; esac; exec ` + cp + ` "$@"`})
	dir := stoppedNodes(t).Write(t)
	answer := collecttest.Analyze(t, "", collecttest.Run(t, "tarantool", []string{path}, dir, dir+"-missing").Archive(t))
	if warnings := fmt.Sprint(answer.Warnings); !strings.Contains(warnings, "199.xlog the collect script could not read it") || !strings.Contains(warnings, "does not exist") {
		t.Errorf("the warnings are %s", warnings)
	}
}

func TestFullDiskStopsTheScript(t *testing.T) {
	path := tools(t, t.TempDir(), map[string]string{"df": `printf 'title\n/dev/a 200000 97590 102410 48%% /\n'`})
	got := collecttest.Run(t, "tarantool", []string{path}, stoppedNodes(t).Write(t))
	if left, _ := os.ReadDir(got.Dir); got.Err == nil || !strings.Contains(got.Stderr, "too little room") || len(left) > 0 {
		t.Errorf("%+v left %v", got, left)
	}
}

// The two tools are stand-ins that follow their documented arguments.
func TestXDCRKeepsThePasswordOffCommandLinesAndOutOfTheArchive(t *testing.T) {
	const password = `it's "s3cret" @\`
	log := testcase.ReadTree(t, testcase.Fixture("xdcr/upstream-healthy-default-source/input"))["goxdcr.log"]
	home := testcase.Tree{"var/lib/couchbase/logs/goxdcr.log": log}.Write(t)
	tools(t, filepath.Join(home, "bin"), map[string]string{
		"cbcollect_info": "exit 1",
		"xdcrDiffer": `config=$(cat); printf '%s\n' "$*" "$CBAUTH_REVRPC_URL" "$config" >"$SEEN"
			out=$(echo "$config" | sed -n "s/^outputFileDir: '\(.*\)'/\1/p"); mkdir "$out/mutationDiff"
			printf '%s\n' "$config" >"$out/xdcrDiffer.log"
			echo '{"Mismatch":{},"MissingFromTarget":{"0":{"a":{"Metadata":{"Cas":1,"SeqNo":1}}}}}' >"$out/mutationDiff/mutationDiffDetails"`,
	})
	seen := filepath.Join(t.TempDir(), "seen")
	env := []string{"COLLECT_USER=u", "COLLECT_PASSWORD=" + password, "SEEN=" + seen}
	archive := collecttest.Run(t, "xdcr", env, "-s", "src", "-t", "dst", "-r", "dr", "-u", "stand-in:1", home).Archive(t)
	given, _ := os.ReadFile(seen)
	arguments, rest, _ := strings.Cut(string(given), "\n")
	if strings.Contains(arguments, "s3cret") || !strings.HasPrefix(rest, "http://%75:%69%74%27") || !strings.Contains(rest, `sourcePassword: 'it''s "s3cret" @\'`) {
		t.Errorf("xdcrDiffer got %s", given)
	}
	content := collecttest.Unpacked(t, archive)
	if strings.Contains(content, "s3cret") || !strings.Contains(content, "MissingFromTarget") || !strings.Contains(content, "failed: cbcollect_info") {
		t.Errorf("the archive holds %s", content[:min(len(content), 4000)])
	}
	if answer := collecttest.Analyze(t, "", archive); len(answer.Sources) != 2 {
		t.Errorf("the sources are %v", answer.Sources)
	}
}

func TestOpenSearchIsAskedOnlyToReadAndWithThePassword(t *testing.T) {
	const password = `it's "s3cret" \ $x`
	curl, err := exec.LookPath("curl")
	if err != nil {
		t.Skip(err)
	}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "u" || given != password || r.Method != http.MethodGet {
			t.Errorf("%s %s as %q with %q", r.Method, r.URL, user, given)
		}
		if r.URL.Path == "/_recovery" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, "answer to", r.URL.Path)
	}))
	defer api.Close()
	seen := filepath.Join(t.TempDir(), "arguments")
	path := tools(t, t.TempDir(), map[string]string{"curl": `echo "$*" >>` + seen + `; exec ` + curl + ` "$@"`})
	data := testcase.Tree{
		"nodes/0/node.lock":                   nil,
		"nodes/0/indices/A/_state/state-1.st": []byte("orders"),
		"nodes/0/indices/A/0/translog/a.tlog": []byte("an order"),
		"nodes/0/indices/B/_state/state-1.st": []byte(".opendistro_security"),
		"nodes/0/indices/B/0/translog/b.tlog": []byte("s3cret"),
	}.Write(t)
	content := collecttest.Unpacked(t, collecttest.Run(t, "opensearch", []string{path, "COLLECT_USER=u", "COLLECT_PASSWORD=" + password}, "-u", api.URL, data).Archive(t))
	if arguments, _ := os.ReadFile(seen); strings.Contains(content+string(arguments), "s3cret") {
		t.Errorf("the password is in the archive or in %s", arguments)
	}
	for _, part := range []string{"an order", "failed: GET /_recovery: 503", "answer to /_segments"} {
		if !strings.Contains(content, part) {
			t.Errorf("the archive lacks %q", part)
		}
	}
}

func TestOnlyScriptsThatExistAreOffered(t *testing.T) {
	answer := report.Report{Data: []report.Account{{System: "another", Status: detectors.Unknown}}}
	for _, system := range catalog.IDs {
		answer.Data = append(answer.Data, report.Account{System: system, Status: detectors.Unknown})
	}
	var offered []string
	for _, request := range answer.CollectRequests() {
		offered = append(offered, string(request.System))
	}
	if slices.Sort(offered); !slices.Equal(offered, slices.Sorted(slices.Values(collect.Systems))) {
		t.Errorf("offered %q", offered)
	}
}
