//go:build live

package tarantool

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/detectors/tarantool"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

const (
	allFiles   = "all-files"
	harmFound  = "harmed, called lost or diverged"
	harmMissed = "harmed, not called so"
	traceless  = " (no file has a trace)"
	mendable   = " (mends if the dead master returns)"
)

// view is one way of collecting a run's files.
type view struct {
	name, detail string
	files        testcase.Tree
}

func (r *run) views(seed uint64) []view {
	node := r.truth.Nodes[seed%uint64(len(r.truth.Nodes))]
	seconds := []int{-90, -2, -1, 1, 2, 90}[seed/3%6] // small shifts are the hard ones: they look like lag
	logs, others, shifted := maps.Clone(r.files), maps.Clone(r.files), maps.Clone(r.files)
	for path, content := range r.files {
		if !strings.HasSuffix(path, ".log") {
			delete(logs, path)
		}
		if strings.HasPrefix(path, node+"/") {
			delete(others, path)
			shifted[path] = testcase.ShiftClock(content, seconds)
		}
	}
	all := []view{
		{name: allFiles, files: r.files},
		{name: "logs-only", files: logs},
		{name: "one-withheld", detail: node, files: others},
		{name: "box-info", files: r.boxInfo},
	}
	if bytes.Contains(r.files[node+"/"+node+".log"], []byte("checksum mismatch")) {
		return all // a shift would give the damaged block a valid checksum
	}
	return append(all, view{name: "clock-off", detail: fmt.Sprintf("%s%+ds", node, seconds), files: shifted})
}

func analyze(t *testing.T, files testcase.Tree) *report.Report {
	if *binary == "" {
		return inmemory.Analyze(t, files, tarantool.Detectors)
	}
	folder := t.TempDir()
	writeTree(t, folder, files)
	command := exec.CommandContext(t.Context(), *binary, "analyze", folder, "--format", "json")
	command.Env = append(os.Environ(), "XDG_CACHE_HOME="+t.TempDir())
	output, err := command.Output()
	must(t, err)
	answer := new(report.Report)
	must(t, json.Unmarshal(output, answer))
	return answer
}

// judge compares the analysis of one view with the truth.
type judge struct {
	t     *testing.T
	seed  uint64
	view  view
	truth *truth
	total *tally
}

func (j *judge) count(format string, args ...any) {
	j.total.add(j.seed, "%s: %s", j.view.name, fmt.Sprintf(format, args...))
}

func (j *judge) fail(kind, detail string) {
	j.count("WRONG: %s", kind)
	j.t.Errorf("%s %s: %s: %s; faults %q", j.view.name, j.view.detail, kind, detail, j.truth.Faults)
}

func (j *judge) judge() {
	answer := analyze(j.t, j.view.files)
	if len(answer.Data) == 0 {
		j.t.Fatalf("%s: no verdict", j.view.name)
	}
	account := slices.MinFunc(answer.Data, func(a, b report.Account) int { return a.Status.Compare(b.Status) })
	j.judgeStatus(account)
	if account.Status.Harmed() && j.truth.harmed() {
		j.judgeKeys(account)
	}
	for _, finding := range answer.Findings {
		if finding.Verdict == detectors.Confirmed && !j.bearsOut(finding) {
			j.fail("false "+finding.Detector, finding.Title)
		}
	}
}

func (j *judge) judgeStatus(account report.Account) {
	truth, status := j.truth, account.Status
	var unprovable string
	switch {
	case truth.Traceless && !truth.SeveralWriters: // a second writer's rows leave traces that no fault notes
		unprovable = traceless
	case truth.MendsOnReturn:
		unprovable = mendable
	}
	switch {
	case !truth.harmed():
		j.count("unharmed, called %s", status)
	case status.Harmed():
		j.count("%s", harmFound+unprovable)
	default:
		j.count("%s", harmMissed+unprovable)
		if j.view.name == allFiles {
			j.count("missed: %s after %s%s", status, strings.Join(truth.Faults, " + "), unprovable)
		}
	}
	calm := status == detectors.Whole || status == detectors.Behind
	switch {
	case status.Harmed() && (!truth.harmed() && !truth.DeadFork || truth.MendsOnReturn):
		j.fail("false "+string(status), account.Summary)
	case status == detectors.Lost && len(truth.Lost) == 0 && !truth.SeveralWriters && len(truth.Arguable) == 0:
		j.fail("lost, though only a replica differs", account.Summary)
	case calm && truth.harmed():
		j.fail("false "+string(status)+unprovable, account.Summary)
	case calm && truth.Stuck:
		j.fail(string(status)+", though a replica is stuck", account.Summary)
	case status == detectors.Whole && truth.Lagging:
		j.fail("intact, though a replica lags", account.Summary)
	case status == detectors.Stalled && !truth.Stopped && !truth.Stuck:
		j.fail("false stalled", account.Summary)
	}
	if truth.Stuck && truth.Stopped && status.Compare(detectors.Stalled) > 0 {
		j.count("stuck, called %s", status)
	}
}

func (j *judge) judgeKeys(account report.Account) {
	var named, extra []string
	for _, key := range account.Keys {
		name := fmt.Sprintf("%d%s", key.SpaceID, strings.Join(strings.Fields(string(key.Key)), ""))
		if named = append(named, name); key.SpaceID >= 512 && !slices.Contains(slices.Concat(j.truth.Lost, j.truth.Differing, j.truth.Arguable), name) {
			extra = append(extra, name)
		}
	}
	missing := slices.DeleteFunc(slices.Concat(j.truth.Lost, j.truth.Differing), func(key string) bool { return slices.Contains(named, key) })
	whole := j.view.name == allFiles || j.view.name == "clock-off"
	detail := fmt.Sprintf("%v are not named, %v are named and whole", missing, extra)
	switch {
	case len(missing)+len(extra) == 0:
		j.count("keys exact")
	case len(extra) > 0 && account.KeysExact && whole:
		j.fail("keys named that are whole", detail)
	case len(missing) > 0 && whole && !j.truth.Erased:
		j.fail("keys not named that the files hold", detail)
	case len(extra) == 0 && !slices.ContainsFunc(missing, func(key string) bool { return !slices.Contains(j.truth.OnNoNode, key) }):
		j.count("keys exact, but for those on no node")
	default:
		j.count("keys not exact")
		j.t.Logf("%s: %s", j.view.name, detail)
	}
	if account.KeysExact && len(missing)+len(extra) > 0 {
		j.count("keys called exact, with files gone, and not so")
	}
}

// bearsOut reports whether a confirmed finding may name something that happened.
func (j *judge) bearsOut(finding report.Finding) bool {
	if finding.Detector == "tarantool-lost-wal-tail" {
		var facts struct {
			ID   timeline.ReplicaID `json:"replica_id"`
			From timeline.LSN       `json:"lost_lsn_from"`
			To   timeline.LSN       `json:"lost_lsn_to"`
		}
		must(j.t, json.Unmarshal(finding.Facts, &facts))
		lost := func(lsn timeline.LSN) bool {
			return slices.ContainsFunc(j.truth.Losses, func(l loss) bool { return l.ID == facts.ID && l.From <= lsn && lsn <= l.To })
		}
		// An old master that is rebuilt under its replica id lacks its own rows too.
		return lost(facts.From) && lost(facts.To) || j.truth.harmed() && len(j.truth.Losses) == 0 && j.truth.Erased
	}
	if finding.Severity == detectors.DataLoss || finding.Severity == detectors.Divergence {
		return len(j.truth.Faults) > 0
	}
	return true
}
