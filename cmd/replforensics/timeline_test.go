package main

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

// exported is a line of the timeline's JSONL.
type exported struct {
	Datetime      time.Time
	Timestamp     int64
	TimestampDesc string `json:"timestamp_desc"`
	Message       string
	Node, Medium  string
	Source, Event string
	Line, Step    int
	Origin, LSN   int64
}

func exportedLines(t *testing.T, jsonl string) (lines []exported) {
	t.Helper()
	for text := range strings.Lines(jsonl) {
		var line exported
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatalf("%v in %.200q", err, text)
		}
		if line.TimestampDesc == "" || line.Datetime.UnixMicro() != line.Timestamp || !json.Valid([]byte(line.Event)) {
			t.Fatalf("unfit for Timesketch: %.300q", text)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestTimelineHoldsEveryRowAndWindowsCutItExactly(t *testing.T) {
	eachCase(t, func(t *testing.T, c incidentCase) {
		index := t.TempDir()
		all := exportedLines(t, succeed(t, "timeline", c.input, "--index", index, "--format", "jsonl"))
		checkRows(t, index, all)

		dated := slices.DeleteFunc(slices.Clone(all), func(line exported) bool { return line.Timestamp == 0 })
		if len(dated) == 0 {
			return
		}
		const toMillisecond = "2006-01-02 15:04:05.000"
		since, until := dated[len(dated)/2].Datetime.Format(toMillisecond), dated[len(dated)*2/3].Datetime.Format(toMillisecond)
		since, until = min(since, until), max(since, until)
		want := slices.DeleteFunc(dated, func(line exported) bool {
			return line.Datetime.Format(toMillisecond) < since || line.Datetime.Format(toMillisecond) > until
		})
		got := exportedLines(t, succeed(t, "timeline", "--index", index, "--format", "jsonl", "--since", since, "--until", until))
		if !maps.Equal(tally(got), tally(want)) {
			t.Errorf("%s to %s has %d lines; they differ from the %d of the whole timeline", since, until, len(got), len(want))
		}
	})
}

func tally(lines []exported) map[exported]int {
	counts := map[exported]int{}
	for _, line := range lines {
		counts[line]++
	}
	return counts
}

// checkRows compares the timeline's WAL rows with those of xlog cat.
func checkRows(t *testing.T, index string, lines []exported) {
	got, want := map[string]bool{}, map[string]bool{}
	for _, line := range lines {
		if line.Medium == "wal" {
			got[fmt.Sprint(line.Node, line.Origin, ":", line.LSN)] = true
		}
	}
	for text := range strings.Lines(call(t, "xlog", "cat", "--index", index, "--no-snapshots", "--format", "jsonl").stdout) {
		var row struct {
			Node        string
			Origin, LSN int64
		}
		if err := json.Unmarshal([]byte(text), &row); err != nil {
			t.Fatal(err)
		}
		want[fmt.Sprint(row.Node, row.Origin, ":", row.LSN)] = true
	}
	if !maps.Equal(got, want) {
		t.Errorf("the timeline has %d rows; they differ from the %d of xlog cat", len(got), len(want))
	}
}

func TestEveryFindingLeadsOn(t *testing.T) {
	eachCase(t, func(t *testing.T, c incidentCase) {
		index := t.TempDir()
		for _, finding := range analyzeJSON(t, c.input, "--index", index).Findings {
			if words := shellWords(finding.More); succeed(t, words[1:]...) == "" {
				t.Errorf("%s prints nothing", finding.More)
			}
			if !finding.Start.Known() {
				continue
			}
			lines := exportedLines(t, succeed(t, "timeline", "--index", index, "--around", finding.ID, "--format", "jsonl"))
			for _, step := range finding.Evidence {
				marked := func(line exported) bool { return line.Step > 0 && line.Source == step.Source && line.Line == step.Line }
				if isRecord := step.Line > 0 || step.Offset > 0; isRecord && step.Time.Known() && !slices.ContainsFunc(lines, marked) {
					t.Errorf("%s: the timeline does not mark %s", finding.Detector, step.Where())
				}
			}
		}
	})
}

// shellWords splits a command line whose only quoting is single quotes.
func shellWords(line string) (words []string) {
	quoted := false
	for _, word := range strings.FieldsFunc(line, func(r rune) bool {
		quoted = quoted != (r == '\'')
		return r == ' ' && !quoted
	}) {
		words = append(words, strings.ReplaceAll(word, "'", ""))
	}
	return words
}

func TestTimelineCSVIsTheJSONL(t *testing.T) {
	t.Parallel()
	input := testcase.Fixture("vshard", "doubled-master-switch", "input")
	lines := exportedLines(t, succeed(t, "timeline", input, "--format", "jsonl"))
	records, err := csv.NewReader(strings.NewReader(succeed(t, "timeline", input, "--format", "csv"))).ReadAll()
	if err != nil || len(records) != len(lines)+1 {
		t.Fatalf("%d CSV records for %d lines: %v", len(records), len(lines), err)
	}
	node := slices.Index(records[0], "node")
	for i, line := range lines {
		if record := records[i+1]; record[1] != fmt.Sprint(line.Timestamp) || record[node] != line.Node {
			t.Fatalf("record %d is %q", i+1, record)
		}
	}
}

func TestAClosedPipeEndsTheTimelineQuietly(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"text", "columns", "jsonl", "csv"} {
		cmd := command(t, "timeline", testcase.Fixture("xdcr", "default-manifest-rebalance-in", "input"), "--format", format)
		var stderr bytes.Buffer
		cmd.Stderr = &stderr
		pipe, err := cmd.StdoutPipe()
		if err != nil || cmd.Start() != nil {
			t.Fatal("cannot start: ", err)
		}
		if _, err := bufio.NewReader(pipe).ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		pipe.Close()
		if err := cmd.Wait(); err != nil || stderr.Len() > 0 {
			t.Errorf("%s: %v, stderr %q", format, err, &stderr)
		}
	}
}

func TestAnEarlierCopyOfAnXlogAddsNoRows(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, "vshard/healthy-clock-skew")
	rows := func() int {
		return strings.Count(succeed(t, "timeline", files.Write(t), "--where", "medium = wal", "--format", "jsonl"), "\n")
	}
	want := rows()
	const xlog = "storage-2-a/00000000000000000000.xlog"
	files[xlog+".bak"] = files[xlog][:len(files[xlog])/2]
	if got := rows(); got != want || want == 0 {
		t.Errorf("%d rows with the copy, %d without", got, want)
	}
}
