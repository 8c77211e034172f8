//go:build live

package tarantool

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/live/tarantool/server"
	"github.com/replforensics/replforensics/internal/dev/testcase"
)

// schedule is one seeded run: writes and ordinary operations, with up to two faults among them.
type schedule struct {
	*cluster
	clients *clients
	truth   truth
	batches int

	sharedKeys bool // several masters write the same keys
}

func runSchedule(t *testing.T, seed uint64) *run {
	c := &cluster{t: t, dice: rand.New(rand.NewPCG(seed, 1))}
	c.mesh, c.direct, c.synchronous, c.checkpoints = c.chance(50), c.chance(25), c.chance(20), pick(c, []int{1, 2, 2, 10})
	s := &schedule{cluster: c, clients: newClients()}
	size := 2 + c.dice.IntN(2)
	c.tell("%d nodes, mesh %t, synchronous %t, %d checkpoints kept", size, c.mesh, c.synchronous, c.checkpoints)
	c.bootstrap(size)
	s.write(c.master)
	s.ordinarySteps(1 + c.dice.IntN(3))
	for range pick(c, []int{0, 0, 1, 1, 1, 1, 1, 1, 2, 2}) {
		if len(s.replicas()) > 0 {
			pick(c, faults)(s)
			s.ordinarySteps(c.dice.IntN(4))
		}
	}
	if c.chance(3) { // last, as no other step fits two replica sets
		s.startEmpty()
	}
	return s.finish()
}

func (s *schedule) write(n *node) {
	first := 1
	if n != s.master && !s.sharedKeys {
		first = 100 * (1 + slices.Index(s.nodes, n))
	}
	s.batches++
	var requests []request
	s.eval(n, &requests, "return write(...)", s.dice.Uint32(), s.batches, 1+s.dice.IntN(10), first, 20)
	s.clients.record(requests)
	s.tell("%s writes up to %v", n.Name, s.info(n).VClock)
}

func (s *schedule) ordinarySteps(count int) {
	for range count {
		n := pick(s.cluster, s.running())
		switch roll := s.dice.IntN(100); {
		case roll < 35:
			s.write(s.master)
		case roll < 60:
			s.checkpoint(n)
			s.write(s.master)
		case roll < 72 && !s.direct:
			s.tell("%s is cut off for a while", n.Name)
			s.isolate(n)
			s.write(s.master)
			s.mendAll()
		case roll < 82:
			s.restart(n)
		case roll < 86 && s.settle():
			s.tell("sessions is truncated")
			if s.master.Try(nil, "box.space.sessions:truncate()") == nil {
				s.clients.truncate("513")
			}
		case roll < 93:
			s.switchOver()
		default:
			s.checkpointAll()
		}
		if s.chance(70) {
			s.settle()
		}
	}
}

func (s *schedule) checkpoint(n *node) {
	if s.synchronous { // 2.6.0 cannot load a snapshot that holds synchronous rows
		return
	}
	s.tell("%s makes a checkpoint", n.Name)
	s.eval(n, nil, "box.snapshot()")
	s.truth.Erased = s.truth.Erased || s.checkpoints < 10 && len(s.truth.Faults) > 0
}

// checkpointAll goes on until the older xlogs are collected.
func (s *schedule) checkpointAll() {
	for range 2 {
		s.write(s.master)
		s.settle()
		for _, n := range s.running() {
			s.checkpoint(n)
		}
	}
}

func (s *schedule) halt(n *node) {
	if s.chance(50) {
		s.tell("%s stops", n.Name)
		n.Stop()
	} else {
		s.tell("%s crashes", n.Name)
		n.Kill()
	}
}

func (s *schedule) restart(n *node) {
	s.halt(n)
	if n != s.master {
		s.write(s.master)
	}
	s.tell("%s starts", n.Name)
	s.start(n)
}

// switchOver moves the master role with care, to a replica that has every row.
func (s *schedule) switchOver() {
	old, next := s.master, pick(s.cluster, s.replicas())
	if s.settle(); next == nil || s.info(next).VClock != s.info(old).VClock {
		return
	}
	s.setWritable(old, false)
	s.promote(next, true)
}

// promote makes a node the master. Outside a mesh the others are pointed at it.
func (s *schedule) promote(next *node, detach bool) {
	s.tell("%s is promoted at %v", next.Name, s.info(next).VClock)
	s.master = next
	if !s.mesh && detach {
		s.follow(next)
	}
	if s.synchronous {
		s.eval(next, nil, "pcall(box.ctl.clear_synchro_queue)")
	}
	s.setWritable(next, true)
	for _, n := range s.replicas() {
		if !s.mesh {
			s.follow(n, next)
		}
	}
	s.write(next)
}

var faults = []func(*schedule){
	(*schedule).failOver, (*schedule).failOver, (*schedule).failOver, (*schedule).failOver, (*schedule).failOver,
	(*schedule).restore, (*schedule).restore, (*schedule).losePower, (*schedule).losePower,
	(*schedule).damageXlog, (*schedule).damageXlog, (*schedule).writeOnReplica, (*schedule).writeOnReplica,
	(*schedule).changeByTrigger, (*schedule).rejectByTrigger, (*schedule).rebootstrapReplica,
}

func (s *schedule) fault(name string) {
	s.tell("FAULT %s", name)
	s.truth.Faults = append(s.truth.Faults, name)
}

func (s *schedule) failOver() {
	old, next := s.master, pick(s.cluster, s.replicas())
	lags := s.chance(80)
	fate := pick(s.cluster, []string{"dead", "dead", "returns", "returns", "started and rebuilt", "rebuilt"})
	s.fault(map[bool]string{true: "failover to a lagging replica", false: "failover to a level replica"}[lags] + ", old master " + fate)
	s.settle()
	switch {
	case lags && (s.direct || s.chance(25)):
		s.halt(next)
	case lags:
		s.isolate(next)
	}
	s.write(old)
	s.settle()
	last := s.info(old)
	s.bury(old)
	if !next.Up() {
		s.start(next)
	}
	s.mendAll()
	if s.mesh && (fate != "returns" || s.chance(30)) && s.chance(70) {
		s.tell("%s is taken out of the mesh", old.Name)
		for _, n := range s.running() {
			s.follow(n, s.running()...)
		}
	}
	s.promote(next, s.chance(85))
	if old.writable = false; fate == "dead" {
		return
	}
	if !slices.Contains(old.upstreams, next) {
		old.upstreams = []*node{next}
	}
	old.dead = false
	delete(s.truth.lastSeen, old)
	if fate != "rebuilt" {
		s.tell("%s returns", old.Name)
		s.start(old)
		s.settle()
	}
	if s.noteTrace(last); fate != "returns" {
		s.rebuild(old)
		if now := s.info(old); now.ID == last.ID && now.VClock[now.ID] < last.VClock[last.ID] {
			s.truth.Losses = append(s.truth.Losses, loss{now.ID, now.VClock[now.ID] + 1, last.VClock[last.ID]})
		}
	}
}

// bury kills a node for good, having asked what it held.
func (s *schedule) bury(n *node) {
	if s.truth.lastSeen == nil {
		s.truth.lastSeen = map[*node]tuples{}
	}
	s.truth.lastSeen[n], n.dead = s.tuplesOf(n), true
	s.truth.Stopped = s.truth.Stopped || slices.ContainsFunc(s.info(n).Upstreams, isStuck) // its files end so
	s.tell("%s dies", n.Name)
	n.Kill()
}

func (s *schedule) rebuild(n *node) {
	s.tell("%s is wiped and joins anew", n.Name)
	n.Stop()
	n.Wipe()
	s.truth.Erased = true
	delete(n.extra, "force_recovery")
	if s.chance(50) { // its replica id is given out again
		s.eval(s.master, nil, "local live = {} for _, uuid in ipairs(...) do live[uuid] = true end "+
			"for _, t in box.space._cluster:pairs() do if not live[t[2]] then pcall(box.space._cluster.delete, box.space._cluster, t[1]) end end", s.liveUUIDs())
	}
	s.join(n)
	for _, other := range s.running() { // an applier does not take a new UUID at an old address
		if upstreams := other.upstreams; other != n && slices.Contains(upstreams, n) {
			s.follow(other)
			s.follow(other, upstreams...)
		}
	}
}

func (s *schedule) liveUUIDs() (uuids []string) {
	for _, n := range s.running() {
		uuids = append(uuids, s.info(n).UUID)
	}
	return uuids
}

func (s *schedule) rebootstrapReplica() {
	s.fault("replica rebuilt")
	s.rebuild(pick(s.cluster, s.replicas()))
}

// restore puts the master back to a snapshot that was saved earlier.
func (s *schedule) restore() {
	if s.synchronous { // see checkpoint
		s.losePower()
		return
	}
	master, rebuilds := s.master, s.chance(35)
	s.fault(map[bool]string{true: "restore, replicas rebuilt", false: "restore"}[rebuilds])
	s.checkpoint(master)
	snapshots := master.Glob("*.snap")
	path := snapshots[len(snapshots)-1]
	backup, err := os.ReadFile(path)
	s.check(err)
	s.write(master)
	if s.chance(50) {
		s.restart(master)
		s.write(master)
	}
	s.settle()
	before := s.startOnLess(master, func() {
		master.Wipe()
		s.check(os.WriteFile(path, backup, 0o600))
	})
	for _, n := range s.replicas() {
		if rebuilds {
			s.rebuild(n)
		}
	}
	s.noteTrace(before)
	s.write(master)
}

// startEmpty starts the master on an empty folder, so that it founds a replica set of its own.
func (s *schedule) startEmpty() {
	s.fault("master starts on an empty folder")
	s.mendAll()
	s.settle()
	s.master.Stop()
	s.master.Wipe()
	s.master.upstreams, s.truth.Erased, s.truth.logged = nil, true, true
	s.start(s.master)
	s.eval(s.master, nil, "create_schema(false)")
	s.write(s.master)
	for _, n := range s.replicas() {
		if !slices.Contains(n.upstreams, s.master) {
			continue
		}
		s.truth.Stopped = true
		server.Until(s.t, n.Name+" is turned away after "+strings.Join(s.story, "; "), func() bool {
			return slices.ContainsFunc(s.info(n).Upstreams, func(u server.Upstream) bool { return u.Status == "stopped" }) || strings.Contains(n.Log(), s.info(s.master).Set)
		})
	}
}

// startOnLess restarts a node after something has taken rows from its files, and returns what it had.
func (s *schedule) startOnLess(n *node, takeRows func()) server.Info {
	before := s.info(n)
	n.Kill()
	takeRows()
	s.truth.Erased = true
	careful := s.mesh && len(s.running()) == len(s.nodes)-1 && s.chance(30)
	if careful {
		s.tell("%s waits for its peers", n.Name)
		n.extra["replication_connect_quorum"] = len(n.upstreams)
	}
	s.start(n)
	s.truth.noteLoss(before, n.Log())
	s.tell("%s falls back from %v and starts", n.Name, before.VClock)
	if careful {
		s.settle()
		delete(n.extra, "replication_connect_quorum")
		s.eval(n, nil, "box.cfg{replication_connect_quorum = 0}")
	}
	return before
}

var blockMarker = []byte{0xd5, 0xba, 0x0b, 0xab}

// blocksOfNextWrites lets the master write, and returns the xlog of n that took the rows, and their offsets.
func (s *schedule) blocksOfNextWrites(n *node) (path string, offsets []int) {
	sizes := map[string]int{}
	s.settle()
	for name, content := range n.Files() {
		sizes[filepath.Base(name)] = len(content)
	}
	s.write(s.master)
	s.write(s.master)
	s.settle()
	xlogs := n.Glob("*.xlog")
	if len(xlogs) == 0 {
		return "", nil
	}
	path = xlogs[len(xlogs)-1]
	content, err := os.ReadFile(path)
	s.check(err)
	for at := sizes[filepath.Base(path)]; at < len(content); at++ {
		if bytes.HasPrefix(content[at:], blockMarker) && at > bytes.Index(content, blockMarker) { // Tarantool cannot start on a torn first block
			offsets = append(offsets, at)
		}
	}
	return path, offsets
}

func (s *schedule) losePower() {
	n := s.master
	if s.chance(20) {
		n = pick(s.cluster, s.replicas())
	}
	path, offsets := s.blocksOfNextWrites(n)
	if len(offsets) == 0 {
		return
	}
	s.fault(map[bool]string{true: "master loses its WAL tail", false: "replica loses its WAL tail"}[n == s.master])
	s.noteTrace(s.startOnLess(n, func() { s.check(os.Truncate(path, int64(pick(s.cluster, offsets)+s.dice.IntN(25)))) }))
	if s.chance(75) {
		s.write(s.master)
	}
}

func (s *schedule) damageXlog() {
	n := pick(s.cluster, s.running())
	path, offsets := s.blocksOfNextWrites(n)
	if len(offsets) < 2 {
		return
	}
	s.fault(map[bool]string{true: "force_recovery on the master", false: "force_recovery on a replica"}[n == s.master])
	s.halt(n)
	content, err := os.ReadFile(path)
	s.check(err)
	const fixedHeader = 19
	for range 1 + s.dice.IntN(3) {
		content[pick(s.cluster, offsets[:len(offsets)-1])+fixedHeader+2]++
	}
	s.check(os.WriteFile(path, content, 0o600))
	if s.chance(50) {
		n.Spawn(s.options(n))
		if n.Await() == nil {
			s.t.Fatalf("%s started on a damaged xlog", n.Name)
		}
	}
	n.extra["force_recovery"], s.truth.Erased, s.truth.logged = true, true, true
	s.tell("%s starts with force_recovery", n.Name)
	s.start(n)
	if s.chance(40) {
		s.checkpointAll()
	}
}

func (s *schedule) writeOnReplica() {
	n := pick(s.cluster, s.replicas())
	s.sharedKeys = s.chance(60)
	skips := s.sharedKeys && s.chance(40)
	name := map[bool]string{true: "second master in a mesh", false: "writes on a one-way replica"}[slices.Contains(s.master.upstreams, n)]
	s.fault(name + map[bool]string{true: ", shared keys"}[s.sharedKeys] + map[bool]string{true: ", conflicts skipped"}[skips])
	for _, n := range s.running() {
		if skips {
			n.extra["replication_skip_conflict"] = true
			s.eval(n, nil, "box.cfg(...)", server.Options{"replication_skip_conflict": true})
		}
	}
	s.settle()
	s.setWritable(n, true)
	s.truth.SeveralWriters = true
	if !s.direct && s.chance(70) {
		s.isolate(n)
	}
	s.write(n)
	s.write(s.master)
	s.mendAll()
	if s.settle(); s.chance(50) {
		s.setWritable(n, false)
	}
}

func (s *schedule) changeByTrigger() {
	n := pick(s.cluster, s.replicas())
	s.fault("trigger changes rows on a replica")
	s.eval(n, nil, "on_applied_accounts(function(new) return new:update{{'+', 3, 1}} end)")
	s.write(s.master)
	s.settle()
	s.eval(n, nil, "box.space.accounts:before_replace(nil, box.space.accounts:before_replace()[1])")
}

func (s *schedule) rejectByTrigger() {
	n := pick(s.cluster, s.replicas())
	s.fault("trigger rejects rows on a replica")
	s.eval(n, nil, "on_applied_accounts(function() error('rejected') end)")
	s.write(s.master)
	s.settle()
}

// finish copies the files, perhaps while a replica lags, then mends the network and reads the truth.
func (s *schedule) finish() *run {
	s.mendAll()
	s.settle()
	if n := pick(s.cluster, s.replicas()); n != nil && !s.direct && s.chance(25) {
		s.tell("%s is cut off while the files are copied", n.Name)
		s.isolate(n)
		s.write(s.master)
		s.settle()
	}
	r := &run{files: testcase.Tree{}, boxInfo: testcase.Tree{}}
	for _, n := range s.running() {
		s.truth.Lagging = s.truth.Lagging || !s.info(n).VClock.Covers(s.info(s.master).VClock)
		r.boxInfo[n.Name+".txt"] = []byte("tarantool> box.info\n" + n.Console("box.info"))
	}
	for _, n := range s.nodes {
		maps.Copy(r.files, n.Files())
	}
	for _, n := range s.running() { // a trigger that first fires after the copy would be a fault that no file has seen
		s.eval(n, nil, "for _, f in ipairs(box.space.accounts:before_replace()) do box.space.accounts:before_replace(nil, f) end")
	}
	s.mendAll()
	if !s.settle() {
		s.t.Skipf("the nodes do not settle after %s", strings.Join(s.story, "; "))
	}
	s.readTruth()
	r.truth = s.truth
	r.truth.MendsOnReturn = r.truth.harmed() && s.mendsOnReturn()
	return r
}
