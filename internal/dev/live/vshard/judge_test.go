//go:build live

package vshard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/detectors/tarantool"
	"github.com/replforensics/replforensics/detectors/vshard"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// tally counts outcomes over all schedules.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func newTally(t *testing.T) *tally {
	total := &tally{counts: map[string]int{}}
	t.Cleanup(func() {
		for _, name := range slices.Sorted(maps.Keys(total.counts)) {
			t.Logf("%5d %s", total.counts[name], name)
		}
	})
	return total
}

func (t *tally) add(count int, format string, args ...any) {
	t.Lock()
	defer t.Unlock()
	t.counts[fmt.Sprintf(format, args...)] += count
}

func analyze(t *testing.T, files testcase.Tree) *report.Report {
	return inmemory.Analyze(t, files, slices.Concat(tarantool.Detectors, vshard.Detectors))
}

func clusterAccount(t *testing.T, answer *report.Report) report.Account {
	at := slices.IndexFunc(answer.Data, func(a report.Account) bool { return a.System == timeline.Vshard })
	if at < 0 {
		t.Fatal("no verdict on the cluster")
	}
	return answer.Data[at]
}

const allFiles = "all files"

// bundle is one way of collecting a cluster's files.
type bundle struct {
	name  string
	files testcase.Tree
	whole bool // it has every row that was written
}

func (c *capture) bundles(seed uint64) []bundle {
	without := func(drop func(name string) bool) testcase.Tree {
		files := maps.Clone(c.files)
		maps.DeleteFunc(files, func(name string, _ []byte) bool { return drop(name) })
		return files
	}
	isLog := func(name string) bool { return path.Ext(name) == ".log" }
	newest := map[string]string{}
	for name := range c.files {
		if stem, found := strings.CutSuffix(name, ".snap"); found {
			newest[path.Dir(name)] = max(newest[path.Dir(name)], stem)
		}
	}
	host, seconds := fmt.Sprintf("storage-%d-%c", 1+seed/4%2, 'a'+rune(seed/8%2)), [...]int{-90, -2, 2, 90}[seed/16%4]
	shifted := maps.Clone(c.files)
	for name, content := range shifted {
		if path.Dir(name) == host {
			shifted[name] = testcase.ShiftClock(content, seconds)
		}
	}
	shortened, log := maps.Clone(c.files), host+"/"+host+".log"
	if lines := slices.Collect(bytes.Lines(c.files[log])); len(lines) > 0 {
		shortened[log] = bytes.Join(slices.Replace(lines, len(lines)*2/3, len(lines)*9/10, []byte("[...]\n")), nil)
	}
	return []bundle{
		{allFiles, c.files, true},
		{"xlogs only", without(isLog), true},
		{"one clock off", shifted, true},
		{"one log shortened", shortened, true},
		{"one log missing", without(func(name string) bool { return name == log }), true},
		{"logs only", without(func(name string) bool { return !isLog(name) }), false},
		{"since the last checkpoint", without(func(name string) bool { return !isLog(name) && name < newest[path.Dir(name)] }), false},
		{"one storage missing", without(func(name string) bool { return path.Dir(name) == host }), false},
	}
}

// mustBeQuiet reports whether a healthy cluster leaves no room for doubt. What one log lacks may be a change of master.
func (b bundle) mustBeQuiet() bool { return b.whole && !strings.HasPrefix(b.name, "one log ") }

// verdict holds one analysis against the truth.
type verdict struct {
	*truth
	bundle
	t     *testing.T
	total *tally
}

func (c *capture) judge(t *testing.T, moment string, seed uint64, total *tally) {
	for _, b := range c.bundles(seed) {
		if *only != "" && b.name != *only {
			continue
		}
		part := &capture{truth: c.truth, files: b.files}
		if b.name == allFiles {
			part = c
		}
		b.name += ", " + moment
		v, answer := verdict{&c.truth, b, t, total}, part.analysis(t)
		for _, finding := range answer.Findings {
			v.judgeFinding(finding)
		}
		v.judgeChecks(answer)
		v.judgeAccount(answer)
		v.judgeRestores(clusterAccount(t, answer).Detail.Restores)
	}
}

func (v verdict) count(format string, args ...any) { v.total.add(1, v.name+": "+format, args...) }

func (v verdict) fail(kind, format string, args ...any) {
	v.count("WRONG %s", kind)
	v.t.Errorf("%s: %s: %s", v.name, kind, fmt.Sprintf(format, args...))
}

// lost returns the acknowledged keys that are wrong, and that mending the links does not put right.
func (t *truth) lost() (keys []string) {
	for key, row := range t.Wrong {
		if row.Acknowledged && !row.Comes {
			keys = append(keys, key)
		}
	}
	return slices.Sorted(slices.Values(keys))
}

func (t *truth) isLost(key string) bool {
	row, wrong := t.Wrong[key]
	return wrong && !row.Comes
}

type facts struct {
	Buckets []int `json:"bucket_ids"`
	Rows    []struct {
		Space string
		Key   [1]int
	}
}

func (v verdict) factsOf(finding report.Finding) (f facts) {
	if strings.HasPrefix(finding.Detector, "vshard-") {
		must(v.t, json.Unmarshal(finding.Facts, &f))
	}
	return f
}

// stillOwnerless tells a count of lost buckets that is said to hold at the end from one that is over.
var stillOwnerless = regexp.MustCompile(`(is|are|may be) owned by no master`)

func (v verdict) judgeFinding(finding report.Finding) {
	if !v.Faulty && (v.mustBeQuiet() || finding.Verdict == detectors.Confirmed) {
		v.fail("finding without a fault", "%s", finding.Title)
	}
	if !strings.HasPrefix(finding.Detector, "vshard-") {
		return
	}
	facts := v.factsOf(finding)
	untrue := slices.Clone(facts.Buckets)
	holds := true
	switch finding.Detector {
	case "vshard-doubled-bucket":
		holds, untrue = len(v.Doubled) > 0, slices.DeleteFunc(untrue, func(id int) bool { return v.Doubled[id] > 0 })
	case "vshard-lost-bucket":
		untrue = slices.DeleteFunc(untrue, func(id int) bool { return v.Owners[id] == 0 })
		if len(facts.Buckets) == 0 && v.whole && stillOwnerless.MatchString(finding.Title) {
			holds = len(v.Owners) < bucketCount
		}
	case "vshard-stray-rows":
		untrue = slices.DeleteFunc(untrue, func(id int) bool { return slices.Contains(v.Stray, id) })
	case "vshard-lost-rows":
		untrue = nil
		for _, row := range facts.Rows {
			_, wrong := v.Wrong[keyName(row.Space, row.Key[0])]
			holds = holds && (v.isLost(keyName(row.Space, row.Key[0])) || wrong && finding.Verdict != detectors.Confirmed)
		}
	default: // no schedule lasts long enough for these
		holds = false
	}
	switch v.count("%s %s", finding.Verdict, finding.Detector); {
	case holds && len(untrue) == 0:
	case finding.Verdict == detectors.Confirmed:
		v.fail("confirmed "+finding.Detector, "%s; not so: %v", finding.Title, untrue)
	default:
		v.count("%s %s, not borne out", finding.Verdict, finding.Detector)
		v.t.Logf("%s: not borne out: %s: %v", v.name, finding.Title, untrue)
	}
}

func (v verdict) judgeChecks(answer *report.Report) {
	const fleeting = 0.05 // seconds: a master that replays a transfer has the bucket active in passing
	doubled, ownerless := false, false
	for id := 1; id <= bucketCount; id++ {
		doubled = doubled || v.Doubled[id] > fleeting
		ownerless = ownerless || v.Owners[id] == 0 && !slices.Contains(v.Moving, id)
	}
	faults := map[string]bool{"vshard-lost-bucket": ownerless, "vshard-stray-rows": len(v.Stray) > 0}
	if v.whole { // a Clear names its period, and the other bundles begin later
		faults["vshard-doubled-bucket"], faults["vshard-lost-rows"] = doubled, len(v.lost()) > 0
	}
	for _, check := range answer.Checks {
		if faults[check.Detector] && check.Status == report.Clear {
			v.fail("clear "+check.Detector, "doubled %v, owners %v, stray %v, lost %v", v.Doubled, v.Owners, v.Stray, v.lost())
		}
	}
	if doubled {
		v.count("runs with a doubling")
		if slices.ContainsFunc(answer.Findings, func(f report.Finding) bool { return f.Detector == "vshard-doubled-bucket" }) {
			v.count("runs with a doubling, reported")
		}
	}
}

func nameOf(key detectors.Key) string { return key.Space + " " + string(key.Key) }

func (v verdict) judgeAccount(answer *report.Report) {
	account, lost := clusterAccount(v.t, answer), v.lost()
	v.count("verdict %s", account.Status)
	named := map[string]bool{}
	for _, key := range account.Keys {
		named[nameOf(key)] = true
		if _, wrong := v.Wrong[nameOf(key)]; !wrong && account.KeysExact {
			v.fail("key", "%s is right on its owner", nameOf(key))
		}
	}
	switch account.Status {
	case detectors.Lost:
		if !slices.ContainsFunc(slices.Collect(maps.Keys(named)), v.isLost) {
			v.fail("lost", "%s", account.Summary)
		}
	case detectors.Whole, detectors.Behind:
		if v.whole && (len(lost) > 0 || account.Status == detectors.Whole && v.Differ) {
			v.fail(string(account.Status), "lost %v, replicas differ: %t", lost, v.Differ)
		} else if len(lost) > 0 {
			v.count("%s, after a loss that precedes the files", account.Status)
		}
	}
	if worst := answer.Data[0]; !v.Faulty && (worst.Status.Harmed() || v.mustBeQuiet() && worst.Status != detectors.Whole) {
		v.fail("verdict without a fault", "%s: %s", worst.Status, worst.Summary)
	}
	if len(lost) == 0 {
		return
	}
	v.count("runs with a loss")
	if !slices.ContainsFunc(lost, func(key string) bool { return !named[key] }) {
		v.count("runs with a loss, all rows named in the verdict")
	}
	for _, finding := range answer.Findings { // rows that may still arrive are named only there
		for _, row := range v.factsOf(finding).Rows {
			named[keyName(row.Space, row.Key[0])] = true
		}
	}
	if unnamed := slices.DeleteFunc(lost, func(key string) bool { return named[key] }); len(unnamed) == 0 {
		v.count("runs with a loss, all rows named")
	} else if v.whole {
		v.t.Logf("%s: not named: %v", v.name, unnamed)
	}
}

// judgeRestores holds what salvage would write against what the writes add up to. The truth
// has no tuple for a key that is right, which the script changes only if it holds what was found.
func (v verdict) judgeRestores(restores []detectors.Restore) {
	for _, restore := range restores {
		key := restore.Space + " " + wal.Key(restore.Key).String()
		var value uint64
		if restore.Wanted.Tuple != nil {
			value, _ = wal.Value(restore.Wanted.Tuple).Field(2).Uint()
		}
		outcome := "right"
		switch row, wrong := v.Wrong[key]; {
		case restore.Reason != "" || !restore.Wanted.Known:
			outcome = "set apart"
		case !wrong:
			outcome = "of a key that is right"
		case row.Acknowledged && int64(value) != row.Want:
			outcome = "to another tuple"
		}
		if v.count("restores %s", outcome); outcome != "right" && outcome != "set apart" {
			v.t.Logf("%s: restore %s: %s, from %s to %s", v.name, outcome, key, wal.Value(restore.Found.Tuple), wal.Value(restore.Wanted.Tuple))
		}
	}
}
