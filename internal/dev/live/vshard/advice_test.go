//go:build live

package vshard

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/live/tarantool/server"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

// eachRelease gives a test a healthy cluster with rows in every bucket.
func eachRelease(t *testing.T, test func(s *schedule)) {
	for _, release := range releases(t) {
		t.Run(filepath.Base(release), func(t *testing.T) {
			t.Parallel()
			s := &schedule{cluster: newCluster(t, release, 2, false), dice: rand.New(rand.NewPCG(1, 0))}
			s.load()
			test(s)
		})
	}
}

func findingOf(t *testing.T, answer *report.Report, detector string) report.Finding {
	at := slices.IndexFunc(answer.Findings, func(f report.Finding) bool { return f.Detector == detector })
	if at < 0 {
		t.Fatalf("no %s among %d findings", detector, len(answer.Findings))
	}
	return answer.Findings[at]
}

// Random schedules double no bucket from 0.1.41 on, so here one is doubled by hand.
func TestLiveAStaleCopyCanBeGivenUp(t *testing.T) {
	releases(t)
	total, program := newTally(t), build(t)
	eachRelease(t, func(s *schedule) {
		from, to := s.sets[0], s.sets[1]
		var id int
		s.eval(to.master.Server, &id, "return box.space._bucket.index[0]:max()[1]")
		s.eval(from.master.Server, nil, "vshard.storage.bucket_force_create(...)", id)
		for _, set := range []*replicaset{to, from, to, from} {
			s.settle()
			r := s.request("insert", "orders", bucketCount*len(s.requests)+id)
			s.eval(set.master.Server, &r.acknowledged, "return write(...)", r)
		}
		c := s.capture()
		if findingOf(s.t, c.analysis(s.t), "vshard-doubled-bucket"); len(c.lost()) == 0 {
			s.t.Fatal("the two copies do not differ")
		}
		s.repairAndJudge(c, "doubled by hand", program, total)
	})
}

func TestLiveABlockedRebalancerCanBeFreed(t *testing.T) {
	refusal := regexp.MustCompile(`.*retry rebalancing later.*\n`)
	eachRelease(t, func(s *schedule) {
		rebalancer, blocker := s.sets[0].master, s.sets[1].master
		before := len(rebalancer.Log())
		s.eval(blocker.Server, nil, "vshard.storage.rebalancer_disable()")
		var line string
		server.Until(s.t, "a poll fails", func() bool {
			s.eval(rebalancer.Server, nil, "vshard.storage.rebalancer_wakeup()")
			line = refusal.FindString(rebalancer.Log()[before:])
			return line != ""
		})
		files, log := s.files(), rebalancer.Name+"/"+rebalancer.Name+".log"
		for minute := 1; minute <= 40; minute++ { // as if that went on
			files[log] = append(bytes.Clone(files[log]), testcase.ShiftClock([]byte(line), 60*minute)...)
		}
		finding := findingOf(s.t, analyze(s.t, files), "vshard-rebalancer-blocked")
		before = len(rebalancer.Log())
		for _, call := range calls.FindAllString(strings.Join(finding.Actions, " "), -1) {
			s.eval(blocker.Server, nil, call)
		}
		server.Until(s.t, "a poll succeeds", func() bool {
			s.eval(rebalancer.Server, nil, "vshard.storage.rebalancer_wakeup()")
			return strings.Contains(rebalancer.Log()[before:], "balanced ok")
		})
	})
}

func TestLiveAStuckTransferEndsWhenItsPeerIsBack(t *testing.T) {
	eachRelease(t, func(s *schedule) {
		sender, receiver := s.sets[0].master, s.sets[1].master
		s.eval(receiver.Server, nil, "hold = 'first'")
		s.eval(sender.Server, nil, "send(...)", receiver.set.uuid, 0, 1, 0)
		sending := func() (is bool) {
			s.eval(sender.Server, &is, "return box.space._bucket.index.status:count('sending') > 0")
			return is
		}
		server.Until(s.t, "the transfer begins", sending)
		s.kill(receiver)
		files := s.files()
		files[sender.Name+"/dump.txt"] = nil
		for _, command := range []string{"box.info", "vshard.storage.info()", "box.space._bucket:select()"} {
			files[sender.Name+"/dump.txt"] = append(files[sender.Name+"/dump.txt"], sender.Address+"> "+command+"\n"+sender.Console(command)...)
		}
		finding := findingOf(s.t, analyze(s.t, files), "vshard-stuck-transfer")
		s.restart(receiver)
		for _, call := range calls.FindAllString(strings.Join(finding.Actions, " "), -1) {
			s.eval(sender.Server, nil, call)
		}
		server.Until(s.t, "recovery settles the bucket", func() bool { return !sending() })
		if c := s.capture(); len(c.Wrong) > 0 {
			s.t.Errorf("wrong rows: %v", c.Wrong)
		}
	})
}

// The stale copy is the only one that is served, until the links are mended and the moved copy takes its place.
func TestLiveBothEndsOfATransferFailOver(t *testing.T) {
	releases(t)
	total, program := newTally(t), build(t)
	eachRelease(t, func(s *schedule) {
		from, to := s.sets[0], s.sets[1]
		s.faulty = true
		s.splitAll()
		s.eval(from.master.Server, nil, "send(...)", to.uuid, 0, 1, 5)
		var batch []*request
		for id := 1; id <= bucketCount; id++ {
			if s.holds(to.master, id) && s.holds(from.master.peer, id) {
				batch = append(batch, s.request("insert", "orders", bucketCount+id))
			}
		}
		s.send(batch, server.Patience/4)
		s.switchMaster(to)
		s.switchMaster(from)
		s.judgeAndRepair(0, program, total)
	})
}

func (s *schedule) holds(member *storage, id int) (active bool) {
	s.eval(member.Server, &active, "local b = box.space._bucket:get(...) return b ~= nil and b.status == 'active'", id)
	return active
}
