//go:build live

package vshard

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/live/tarantool/server"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/wal"
)

// build returns the path of the command.
func build(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "replforensics")
	if output, err := exec.Command("go", "build", "-o", program, "github.com/replforensics/replforensics/cmd/replforensics").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return program
}

// operator does to a cluster what a report says, reading its sentences as a person would.
type operator struct {
	*schedule
	program string
	byHand  map[string]bool // keys that salvage set apart
	total   *tally
}

var (
	rebuildStep = regexp.MustCompile(`Stop (storage-\d-\w), keep its files`)
	restoreStep = regexp.MustCompile(`Restore replication from (storage-\d-\w)`)
	createStep  = regexp.MustCompile(`Make each bucket anew on (storage-\d-\w|one master) with (\S+)\.`)
	waitStep    = regexp.MustCompile(`Wait until (\S+) finds nothing on (storage-\d-\w)`)
	dropStep    = regexp.MustCompile(`buckets? ([\d–, ]+) on (storage-\d-\w), with owner = '([^']+)'`)
	strayStep   = regexp.MustCompile(`Remove the stray rows with (\S+) on`)
	calls       = regexp.MustCompile(`vshard\.\w+\.\w+\(\)`)
	quotedCode  = regexp.MustCompile("`(.*)`")
)

func (s *schedule) named(name string) *storage {
	all := s.storages()
	return all[slices.IndexFunc(all, func(member *storage) bool { return member.Name == name })]
}

// repair follows the advice, and that of a new analysis, until there is none or the rounds run out.
func (o *operator) repair(c *capture) *capture {
	const rounds = 3
	for round := range rounds {
		if !o.follow(c) {
			break
		}
		c = o.capture()
		c.save(o.t, "round-"+strconv.Itoa(round+1))
	}
	return c
}

func (o *operator) follow(c *capture) (acted bool) {
	answer := c.analysis(o.t)
	account := clusterAccount(o.t, answer)
	findings := slices.DeleteFunc(slices.Clone(answer.Findings), func(f report.Finding) bool { return !strings.HasPrefix(f.Detector, "vshard-") || f.Repaired })
	advice := strings.Join(account.Actions, "\n")
	for _, finding := range findings {
		advice += "\n" + strings.Join(finding.Actions, "\n")
	}
	if advice == "" {
		return false
	}
	o.call("vshard.storage.rebalancer_disable()")
	rebuilt := map[string]bool{}
	for _, step := range rebuildStep.FindAllStringSubmatch(advice, -1) {
		if !rebuilt[step[1]] {
			rebuilt[step[1]] = true
			o.rebuild(o.named(step[1]))
		}
	}
	for _, finding := range findings {
		actions := strings.Join(finding.Actions, "\n")
		if step := waitStep.FindStringSubmatch(actions); step != nil {
			for _, id := range bucketsOf(o.t, finding) {
				server.Until(o.t, "the collector has removed the bucket", func() (gone bool) {
					o.eval(o.named(step[2]).Server, &gone, "local id = ... return "+step[1]+" == nil", id)
					return gone
				})
			}
		}
		if step := createStep.FindStringSubmatch(actions); step != nil {
			o.onBuckets("create", o.named(strings.Replace(step[1], "one master", o.sets[0].master.Name, 1)), bucketsOf(o.t, finding), "assert("+step[2]+")")
		}
	}
	if strings.Contains(advice, "Export the rows with salvage") {
		o.salvage(c, account)
	}
	for _, finding := range findings {
		actions := strings.Join(finding.Actions, "\n")
		for _, step := range dropStep.FindAllStringSubmatch(actions, -1) {
			stale := o.named(step[2])
			ids := slices.DeleteFunc(numbersIn(step[1]), func(id int) (gone bool) { // two findings may name one bucket
				o.eval(stale.Server, &gone, "local b = box.space._bucket:get(...) return not b or b.status ~= 'active'", id)
				return gone
			})
			o.onBuckets("give up", stale, ids, "local owner = '"+step[3]+"' "+quotedCode.FindStringSubmatch(actions)[1])
		}
		if step := strayStep.FindStringSubmatch(actions); step != nil && finding.Verdict == detectors.Confirmed {
			holder := o.named(strings.Fields(finding.Title)[0])
			ids := slices.DeleteFunc(bucketsOf(o.t, finding), func(id int) (back bool) {
				o.eval(holder.Server, &back, "return box.space._bucket:get(...) ~= nil", id)
				return back
			})
			o.onBuckets("remove strays", holder, ids, step[1])
		}
	}
	for _, step := range restoreStep.FindAllStringSubmatch(advice, -1) {
		o.total.add(1, "advice followed: restore replication")
		o.mend(o.named(step[1]).set)
	}
	for _, call := range calls.FindAllString(advice, -1) {
		if call != "vshard.storage.rebalancer_enable()" { // it would move the buckets that the next round is about
			o.call(call)
		}
	}
	return true
}

func (o *operator) call(lua string) {
	if strings.HasPrefix(lua, "vshard.router.") {
		o.eval(o.router, nil, lua)
		return
	}
	for _, set := range o.sets {
		o.eval(set.master.Server, nil, lua)
	}
}

func (o *operator) onBuckets(step string, master *storage, ids []int, lua string) {
	for _, id := range ids {
		o.tell("%s: bucket %d on %s", step, id, master.Name)
		o.total.add(1, "advice followed: %s", step)
		o.eval(master.Server, nil, "local id = ... "+lua, id)
	}
}

func (o *operator) rebuild(former *storage) {
	o.tell("rebuild %s", former.Name)
	o.total.add(1, "advice followed: rebuild")
	master := former.set.master
	if former == master {
		o.t.Fatalf("the advice is to rebuild the master, %s", former.Name)
	}
	o.kill(former)
	for path, content := range former.Files() {
		if filepath.Ext(path) != ".log" { // the log stays where it is
			o.kept["kept/"+path] = content
		}
	}
	former.Wipe()
	former.joined = false
	o.mend(former.set)
	o.eval(master.Server, nil, "local upstreams = box.cfg.replication box.cfg{replication = {}} box.cfg{replication = upstreams}")
	server.Until(o.t, "both follow each other", func() bool {
		upstreams := slices.Concat(master.Info().Upstreams, former.Info().Upstreams)
		return len(upstreams) >= 2 && !slices.ContainsFunc(upstreams, func(u server.Upstream) bool { return u.Status != "follow" })
	})
}

// salvage runs the report's own command, and its script on every master.
func (o *operator) salvage(c *capture, account report.Account) {
	o.total.add(1, "advice followed: salvage")
	cache := o.t.TempDir()
	command := exec.CommandContext(o.t.Context(), o.program, "salvage", "--data", account.ID, "--format", "lua", c.files.Write(o.t))
	command.Env = append(os.Environ(), "XDG_CACHE_HOME="+cache)
	script, err := command.Output()
	must(o.t, err)
	path := filepath.Join(cache, "salvage.lua")
	must(o.t, os.WriteFile(path, script, 0o600))
	o.settle()
	for _, set := range o.sets {
		const attempts = 3 // a refusal says to run the script again once a rebuilt node follows
		for range attempts {
			var result json.RawMessage
			o.eval(set.master.Server, &result, "return dofile(...)", path)
			if o.tell("salvage on %s: %s", set.master.Name, result); !strings.Contains(string(result), "can still arrive") {
				break
			}
			o.total.add(1, "advice followed: salvage, and the script refused")
		}
	}
	for _, restore := range account.Detail.Restores {
		if restore.Reason != "" {
			o.byHand[restore.Space+" "+wal.Key(restore.Key).String()] = true
		}
	}
}

func bucketsOf(t *testing.T, finding report.Finding) []int {
	var f facts
	must(t, json.Unmarshal(finding.Facts, &f))
	return f.Buckets
}

// numbersIn reads "1–3, 7".
func numbersIn(ranges string) (numbers []int) {
	for span := range strings.SplitSeq(ranges, ", ") {
		from, to, _ := strings.Cut(span, "–")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		for n := first; n <= max(first, last); n++ {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// repairAndJudge follows the advice from a capture on, mends what is left, and looks at every key on the live masters.
func (s *schedule) repairAndJudge(c *capture, moment, program string, total *tally) {
	o := &operator{s, program, map[string]bool{}, total}
	lostBefore := c.lost()
	after := o.repair(c)
	if moment == "broken" {
		for _, set := range s.sets {
			s.mend(set)
		}
		after = o.repair(s.capture())
	}
	wrong := slices.DeleteFunc(after.lost(), func(key string) bool { return o.byHand[key] })
	total.add(len(lostBefore), "repair when %s: rows wrong before", moment)
	total.add(len(after.lost())-len(wrong), "repair when %s: rows set apart for a decision by hand", moment)
	total.add(len(wrong), "repair when %s: rows WRONG after", moment)
	var problems []string
	if len(wrong) > 0 {
		problems = append(problems, "still wrong: "+strings.Join(wrong, ", "))
	}
	for id := 1; id <= bucketCount; id++ {
		if after.Owners[id] != 1 && !slices.Contains(after.Moving, id) {
			problems = append(problems, "bucket "+strconv.Itoa(id)+" has "+strconv.Itoa(after.Owners[id])+" owners")
		}
	}
	if account := clusterAccount(s.t, after.analysis(s.t)); account.Status == detectors.Lost && len(after.Wrong) == 0 {
		problems = append(problems, "after the repair: "+account.Summary)
	}
	if len(problems) > 0 {
		total.add(1, "repair when %s: runs WRONG after", moment)
		after.save(s.t, "repaired")
		s.t.Errorf("repair when %s: %s", moment, strings.Join(problems, "; "))
	}
}
