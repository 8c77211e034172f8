package main

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// recordsOf cuts a log before each line that opens a record.
func recordsOf(log []byte) (records [][]byte) {
	for line := range bytes.Lines(log) {
		if line = append(bytes.Clone(bytes.TrimSuffix(line, []byte("\n"))), '\n'); len(records) == 0 || logStart.Match(line) {
			records = append(records, nil)
		}
		records[len(records)-1] = append(records[len(records)-1], line...)
	}
	return records
}

var rotatedName = regexp.MustCompile(`\.\d+$|-\d+\.(log|json)$`)

// inRotatedFiles cuts each log that is not yet rotated into name.3, name.2, name.1 and name.
func inRotatedFiles(in testcase.Tree, dice *rand.Rand) testcase.Tree {
	const files = 4
	rotatedIn := map[string]bool{}
	for name := range in {
		rotatedIn[path.Dir(name)] = rotatedIn[path.Dir(name)] || rotatedName.MatchString(name)
	}
	return eachFile(isLog, func(out testcase.Tree, name string, content []byte, dice *rand.Rand) {
		records := recordsOf(content)
		share := len(records) / files
		for number := files - 1; number > 0 && share > 0 && !rotatedIn[path.Dir(name)]; number-- {
			taken := 1 + dice.IntN(share)
			out[fmt.Sprint(name, ".", number)], records = slices.Concat(records[:taken]...), records[taken:]
		}
		out[name] = slices.Concat(records...)
	})(in, dice)
}

var plainStamp = regexp.MustCompile(`^\[?(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)[.,]\d{3}[ \]]`)

// acrossSummerEnd moves logs that state no zone so that 03:00 becomes 02:00 at one of their records.
func acrossSummerEnd(in testcase.Tree, dice *rand.Rand) testcase.Tree {
	timeOf := func(record []byte) (at time.Time) {
		if stamp := plainStamp.FindSubmatch(record); stamp != nil {
			at, _ = time.Parse(time.DateTime, string(stamp[1])+" "+string(stamp[2]))
		}
		return at
	}
	var times []time.Time
	for _, content := range in.Sorted() {
		if !plainStamp.Match(content) { // its times would have to move with the logs'
			return in
		}
		for _, record := range recordsOf(content) {
			if at := timeOf(record); !at.IsZero() {
				times = append(times, at)
			}
		}
	}
	change := times[dice.IntN(len(times))]
	toWinter := int(time.Date(2026, time.October, 25, 2, 0, 0, 0, time.UTC).Sub(change).Seconds())
	return eachFile(anyFile, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		for _, record := range recordsOf(content) {
			seconds := toWinter
			if timeOf(record).Before(change) {
				seconds += 3600
			}
			out[name] = append(out[name], testcase.ShiftClock(record, seconds)...)
		}
	})(in, dice)
}

var processStart = regexp.MustCompile(`^.*(GOMAXPROCS=|\] version\[|> Tarantool \d)`)

// withClockSetBack puts the records of one log up to some moment half a day ahead. Only a log that
// opens with its server's start is taken, as in another that may look like an older file pasted on.
func withClockSetBack(in testcase.Tree, dice *rand.Rand) testcase.Tree {
	logs := maps.Clone(in)
	maps.DeleteFunc(logs, func(name string, content []byte) bool {
		return !processStart.Match(content) || !isLog(content) || rotatedName.MatchString(name)
	})
	if len(logs) > 0 {
		name := pick(logs, dice)
		records := recordsOf(in[name])
		early := dice.IntN(len(records))
		in[name] = append(testcase.ShiftClock(slices.Concat(records[:early]...), 12*3600), slices.Concat(records[early:]...)...)
	}
	return in
}

// sameStory are the changes that leave every verdict as it is, the clear checks included.
var sameStory = map[string]reshape{
	"newest first": eachFile(isLog, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		records := recordsOf(content)
		slices.Reverse(records)
		out[name] = slices.Concat(records...)
	}),
	"last line first": eachFile(isLog, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		lines := slices.Collect(bytes.Lines(slices.Concat(recordsOf(content)...)))
		slices.Reverse(lines)
		out[name] = slices.Concat(lines...)
	}),
	"a clock set back":  withClockSetBack,
	"rotated":           inRotatedFiles,
	"summer time ends":  acrossSummerEnd,
	"one clock shifted": reshapes["one clock shifted"],
}

func (a *analysis) verdicts() (verdicts []string) {
	for _, account := range a.Data {
		verdicts = append(verdicts, fmt.Sprint(account.System, " data is ", account.Status))
	}
	for _, finding := range a.Findings {
		verdicts = append(verdicts, fmt.Sprint(finding.Detector, " is ", finding.Verdict))
	}
	for _, detector := range a.withStatus(report.Clear) {
		verdicts = append(verdicts, detector+" is clear")
	}
	slices.Sort(verdicts)
	return verdicts
}

func (a *analysis) reasonsNotChecked() (reasons []string) {
	for _, check := range a.ChecksWith(report.NotChecked) {
		reasons = append(reasons, check.Reason)
	}
	return phrase.Distinct(reasons)
}

// besides returns what all holds more often than other.
func besides(all, other []string) (rest []string) {
	rest = slices.Clone(all)
	for _, item := range other {
		if at := slices.Index(rest, item); at >= 0 {
			rest = slices.Delete(rest, at, at+1)
		}
	}
	return rest
}

func TestOrderAndClocksChangeNoVerdict(t *testing.T) {
	eachCase(t, func(t *testing.T, c incidentCase) {
		files := testcase.ReadTree(t, c.input).Unpacked()
		want := c.analysis(t).verdicts()
		for _, name := range slices.Sorted(maps.Keys(sameStory)) {
			t.Run(name, func(t *testing.T) {
				if why, ok := ambiguous[c.name+": "+name]; ok {
					t.Skip(why)
				}
				if changed := sameStory[name](maps.Clone(files), diceFor(t)); !maps.EqualFunc(changed, files, bytes.Equal) {
					if got := analyzeJSON(t, changed.Write(t)); !slices.Equal(got.verdicts(), want) {
						t.Errorf("no longer %q, but %q; not checked: %q", besides(want, got.verdicts()), besides(got.verdicts(), want), got.reasonsNotChecked())
					}
				}
			})
		}
	})
}

// That may look like a clock that was set back, so a verdict may weaken.
func TestALaterPartPastedFirstProvesNothingNew(t *testing.T) {
	laterPartFirst := eachFile(isLog, func(out testcase.Tree, name string, content []byte, dice *rand.Rand) {
		records := recordsOf(content)
		cut := len(records)/2 + dice.IntN(len(records)-len(records)/2)
		for cut > 0 && bytes.Equal(plainStamp.Find(records[cut]), plainStamp.Find(records[cut-1])) { // nothing orders records of one time
			cut--
		}
		out[name] = slices.Concat(slices.Concat(records[cut:], records[:cut])...)
	})
	eachCase(t, func(t *testing.T, c incidentCase) {
		logs := grepped(testcase.ReadTree(t, c.input).Unpacked(), "")
		if len(logs) == 0 {
			return
		}
		want := analyzeJSON(t, logs.Write(t)).verdicts()
		for _, verdict := range besides(analyzeJSON(t, laterPartFirst(logs, diceFor(t)).Write(t)).verdicts(), want) {
			if !strings.HasSuffix(verdict, "suspected") && !strings.HasSuffix(verdict, "unknown") {
				t.Errorf("%s, where the logs in order give %q", verdict, want)
			}
		}
	})
}

func TestTakingAFileAwayClearsNoFinding(t *testing.T) {
	const tried = 2
	eachCase(t, func(t *testing.T, c incidentCase) {
		if len(c.truth.Findings) == 0 {
			return
		}
		dice := diceFor(t)
		whole := testcase.ReadTree(t, c.input).Unpacked()
		for _, files := range []testcase.Tree{whole, inRotatedFiles(whole, dice)} {
			findings := analyzeJSON(t, files.Write(t)).Findings
			var cited []string
			for _, finding := range findings {
				for _, evidence := range finding.Evidence {
					if source, _, _ := strings.Cut(evidence.Source, "!"); len(files) > 1 && !slices.Contains(cited, source) {
						cited = append(cited, source)
					}
				}
			}
			dice.Shuffle(len(cited), func(i, j int) { cited[i], cited[j] = cited[j], cited[i] })
			for _, name := range cited[:min(tried, len(cited))] {
				rest := maps.Clone(files)
				delete(rest, name)
				for _, check := range analyzeJSON(t, rest.Write(t)).ChecksWith(report.Clear) {
					if slices.ContainsFunc(findings, func(finding report.Finding) bool { return deniesFinding(check, finding, name) }) {
						t.Errorf("without %s, %s is clear: %s", name, check.Detector, check.Reason)
					}
				}
			}
		}
	})
}

// deniesFinding reports whether a Clear speaks for the place and time of what a
// finding cited from a file. Nothing shows that a node had an earlier log, so
// there the Clear must own up to a later start.
func deniesFinding(check report.Check, finding report.Finding, file string) bool {
	return check.Detector == finding.Detector && slices.ContainsFunc(finding.Evidence, func(evidence report.Evidence) bool {
		return evidence.Source == file && !slices.ContainsFunc(check.Covered, func(covered report.Covered) bool {
			return covered.Node == evidence.Node && covered.From >= evidence.Time && !covered.FromStart
		})
	})
}
