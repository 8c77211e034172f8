//go:build live

package vshard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// request is one write of a client. Number is its index in schedule.requests, from 1.
type request struct {
	Number int    `json:"number"`
	Router int    `json:"router"`
	Op     string `json:"op"`
	Space  string `json:"space"`
	ID     int    `json:"id"`
	Bucket int    `json:"bucket"`
	Value  int64  `json:"value"`

	acknowledged bool
}

// schedule is a random run of writes, transfers and faults on one cluster.
type schedule struct {
	*cluster
	dice     *rand.Rand
	faulty   bool
	requests []*request
	story    []string
}

func newSchedule(t *testing.T, release string, seed uint64) *schedule {
	dice := rand.New(rand.NewPCG(seed, 0))
	return &schedule{cluster: newCluster(t, release, 2+dice.IntN(2), dice.IntN(5) == 0), dice: dice, faulty: dice.IntN(6) > 0}
}

func pick[T any](dice *rand.Rand, items []T) T { return items[dice.IntN(len(items))] }

func (s *schedule) tell(format string, args ...any) {
	s.story = append(s.story, time.Now().UTC().Format("05.000 ")+fmt.Sprintf(format, args...))
}

func (s *schedule) load() {
	var load []*request
	for id := 1; id <= bucketCount; id++ {
		load = append(load, s.request("insert", "accounts", id), s.request("replace", "profiles", id))
	}
	s.send(load, time.Minute)
	s.settle()
}

func (s *schedule) run() {
	s.load()
	if *splits && s.faulty {
		s.splitAll()
	}
	for range 10 + s.dice.IntN(12) {
		s.step()
		s.write()
		time.Sleep(time.Duration(s.dice.IntN(120)) * time.Millisecond)
	}
	for _, set := range s.sets {
		if !set.master.Up() {
			s.revive(set.master)
		}
	}
}

// splitAll cuts every replica off from its master.
func (s *schedule) splitAll() {
	for _, set := range s.sets {
		s.tell("cut off %s", set.master.peer.Name)
		set.master.peer.link.Cut()
	}
}

func (s *schedule) step() {
	set := pick(s.dice, s.sets)
	if *splits && s.faulty && s.dice.IntN(4) == 0 {
		s.switchMaster(set)
		return
	}
	switch roll := s.dice.IntN(20); {
	case roll < 7:
		s.transfer(set)
	case roll == 7:
		if member := pick(s.dice, set.members[:]); member.Up() {
			s.tell("checkpoint on %s", member.Name)
			s.eval(member.Server, nil, "box.snapshot()")
		}
	case s.faulty:
		s.fault(set)
	case roll < 10:
		s.settle()
		s.switchMaster(set)
	}
}

func (s *schedule) fault(set *replicaset) {
	switch roll := s.dice.IntN(12); {
	case roll < 4:
		replica := set.master.peer
		s.tell("cut off %s", replica.Name)
		if replica.link.Cut(); s.dice.IntN(2) == 0 {
			set.master.link.Cut()
		}
	case roll < 8:
		s.switchMaster(set)
	case roll < 10:
		s.mend(set)
	default:
		if victim := pick(s.dice, set.members[:]); victim.Up() && victim.peer.Up() {
			s.tell("kill %s", victim.Name)
			if s.kill(victim); victim == set.master && s.dice.IntN(4) > 0 {
				s.switchMaster(set)
			}
		}
	}
}

func (s *schedule) revive(member *storage) {
	s.tell("restart %s", member.Name)
	s.restart(member)
}

func (s *schedule) mend(set *replicaset) {
	for _, member := range set.members {
		if member.link.IsCut() {
			s.tell("mend the link of %s", member.Name)
			member.link.Mend()
		}
		if !member.Up() {
			s.revive(member)
		}
	}
}

// switchMaster promotes the replica. In a faulty schedule the old master may learn of it last.
func (s *schedule) switchMaster(set *replicaset) {
	old := set.master
	if !old.peer.Up() {
		return
	}
	s.tell("promote %s", old.peer.Name)
	if set.master = old.peer; s.faulty && s.dice.IntN(5) == 0 {
		s.configure(set.master)
		s.write()
		s.configure(old)
	} else {
		if s.configure(old); !s.faulty {
			set.master.CatchUp(old.Server)
		}
		s.configure(set.master)
	}
	s.announce(set)
}

// transfer sends a few buckets away. A fault may strike while the first is on its way.
func (s *schedule) transfer(from *replicaset) {
	to := pick(s.dice, slices.DeleteFunc(slices.Clone(s.sets), func(set *replicaset) bool { return set == from }))
	sender, receiver := from.master, to.master
	if !sender.Up() || !receiver.Up() {
		return
	}
	hold, wait := "", 0.5
	if s.faulty && s.dice.IntN(4) == 0 {
		hold, wait = pick(s.dice, []string{"first", "last"}), 0.05
	}
	s.tell("send from %s to %s, holding %q", sender.Name, receiver.Name, hold)
	s.eval(receiver.Server, nil, "hold = ...", hold)
	s.eval(sender.Server, nil, "send(...)", to.uuid, s.dice.IntN(bucketCount), 1+s.dice.IntN(3), wait)
	if hold == "" {
		return
	}
	for range 1 + s.dice.IntN(2) {
		s.fault(pick(s.dice, []*replicaset{from, to}))
	}
	if receiver.Up() {
		s.eval(receiver.Server, nil, "hold = false")
	}
}

func (s *schedule) request(op, space string, id int) *request {
	number := len(s.requests) + 1
	r := &request{Number: number, Router: 1 + s.dice.IntN(2), Op: op, Space: space, ID: id, Bucket: 1 + (id-1)%bucketCount, Value: int64(number)}
	s.requests = append(s.requests, r)
	return r
}

// write sends a few writes at once, each to another key.
func (s *schedule) write() {
	var batch []*request
	for _, id := range s.dice.Perm(bucketCount)[:2+s.dice.IntN(4)] {
		id++
		switch roll := s.dice.IntN(12); {
		case roll < 6:
			batch = append(batch, s.request("insert", "orders", bucketCount*len(s.requests)+id))
		case roll < 9:
			batch = append(batch, s.request(pick(s.dice, []string{"add", "add", "upsert"}), "accounts", id))
		case roll < 11:
			batch = append(batch, s.request(pick(s.dice, []string{"replace", "assign"}), "profiles", id))
		default:
			if earlier := pick(s.dice, s.requests); earlier.Space == "orders" && earlier.acknowledged {
				batch = append(batch, s.request("delete", "orders", earlier.ID))
			}
		}
	}
	s.send(batch, 150*time.Millisecond)
}

func (s *schedule) send(batch []*request, timeout time.Duration) {
	if len(batch) == 0 {
		return
	}
	var answers []bool
	s.eval(s.router, &answers, "return write(...)", batch, timeout.Seconds())
	for i, acknowledged := range answers {
		batch[i].acknowledged = acknowledged
	}
}
