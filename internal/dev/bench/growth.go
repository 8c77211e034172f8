//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/replforensics/replforensics/internal/dev/waltest"
)

// These inputs are small in bytes and large in some count. Each is timed beside
// a tenth of itself: at ten times the count, a run should take about ten times the CPU.
var (
	_ = growing("restarts", 10_000, writeRestarts)
	_ = growing("failed-starts", 10_000, writeFailedStarts)
	_ = growing("rotations", 10_000, writeRotations)
	_ = growing("stops", 100_000, writeStops)
	_ = growing("replica-sets", 2_000, writeReplicaSets)
	_ = growing("rebuilds", 2_000, writeRebuilds)
	_ = growing("gaps", 5_000, writeGaps)
)

// growing registers a workload. The shape returns the entries of its truth.
func growing(name string, count int, shape func(out files, count int) (findings []string)) *workload { //nolint:unparam // a declaration needs a value
	const tenth = "tenth"
	generate := func(dir string, scale float64) error {
		whole, small := files{}, files{}
		truth := `{"findings": [` + strings.Join(shape(whole, scaled(count, scale)), ",") + "]}"
		shape(small, scaled(count, scale/10))
		return errors.Join(whole.save(filepath.Join(dir, "input")), small.save(filepath.Join(dir, tenth)),
			os.WriteFile(filepath.Join(dir, "truth.json"), []byte(truth), 0o644))
	}
	peers := func(input, work string) ([]*command, error) {
		args := []string{filepath.Join(work, "replforensics"), "analyze", filepath.Join(input, "..", tenth), "--format", "json"}
		return []*command{{title: "analyze a tenth, cold", args: args}}, nil
	}
	return register(workload{name: name, generate: generate, peers: peers})
}

// files holds an input by path.
type files map[string][]byte

func (f files) save(dir string) (err error) {
	for name, content := range f {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
	}
	return err
}

func confirmed(detector string) string {
	return fmt.Sprintf(`{"detector": %q, "verdict": "confirmed"}`, detector)
}

// member is one of the two instances of a replica set, and writes its log.
type member struct {
	out          files
	file         string
	set, id, pid int
	now          time.Time
}

func newPair(out files, set int) (a, b *member) {
	start := time.Unix(waltest.Epoch, 0).UTC()
	a = &member{out, fmt.Sprintf("s%d-a.log", set), set, 1, 1000 + 2*set, start}
	return a, &member{out, fmt.Sprintf("s%d-b.log", set), set, 2, 1001 + 2*set, start}
}

// uuid and setUUID number instances and replica sets as waltest does.
func uuid(set, id int) string { return waltest.UUID(10*set + id) }
func setUUID(set int) string  { return waltest.UUID(1000 + 10*set) }

func (m *member) address(id int) string {
	return fmt.Sprintf("10.%d.%d.%d:3301", m.set/256, m.set%256, id)
}

func (m *member) applier() string { return "main/110/applier/" + m.address(3-m.id) }

func (m *member) log(fiber, format string, args ...any) {
	m.now = m.now.Add(time.Millisecond)
	m.out[m.file] = fmt.Appendf(m.out[m.file], "%s [%d] %s %s\n", m.now.Format("2006-01-02 15:04:05.000"), m.pid, fiber, fmt.Sprintf(format, args...))
}

func (m *member) launch(instance string) {
	m.pid, m.now = m.pid+10_000, m.now.Add(time.Second)
	m.log("main/103/init.lua", "C> Tarantool 2.6.0-0-g47aa4e01e")
	m.log("main/103/init.lua", "I> instance uuid %s", instance)
	m.log("iproto/101/main", "I> binary: bound to %s", m.address(m.id))
}

// start logs a recovery up to an LSN of the first member, and a subscription to a peer at another.
func (m *member) start(own, peers int) {
	m.launch(uuid(m.set, m.id))
	m.log("main/103/init.lua", "I> instance vclock {1: %d}", own)
	m.log("main/103/init.lua", "I> cluster uuid %s", setUUID(m.set))
	for id := 1; id <= 2; id++ {
		m.log("main/103/init.lua", "I> assigned id %d to replica %s", id, uuid(m.set, id))
	}
	m.log("main/103/init.lua", "I> ready to accept requests")
	m.log(m.applier(), "I> remote master %s at %s running Tarantool 2.6.0", uuid(m.set, 3-m.id), m.address(3-m.id))
	m.subscribe(own, peers)
}

func (m *member) subscribe(own, peers int) {
	m.log(m.applier(), "I> subscribed")
	m.log(m.applier(), "I> remote vclock {1: %d} local vclock {1: %d}", peers, own)
}

func writeRestarts(out files, count int) []string {
	a, b := newPair(out, 1)
	for lsn := 1; lsn <= count; lsn++ {
		a.start(lsn, lsn)
		b.start(lsn, lsn)
	}
	return nil
}

func writeFailedStarts(out files, count int) []string {
	a, b := newPair(out, 1)
	a.start(1, 1)
	for attempt := range count {
		b.launch(uuid(2+attempt, 2))
		b.log("main/103/init.lua", "I> connecting to 1 replicas")
	}
	b.start(1, 1)
	return nil
}

func writeRotations(out files, count int) []string {
	a, b := newPair(out, 1)
	b.start(1, 1)
	current := a.file
	a.file = fmt.Sprint(current, ".", count)
	a.start(1, 1)
	for number := count - 1; number >= 0; number-- {
		a.file, a.now = strings.TrimSuffix(fmt.Sprint(current, ".", number), ".0"), a.now.Add(time.Hour)
		a.log("main", "I> log file has been reopened")
		a.subscribe(1, 1)
	}
	return nil
}

func writeStops(out files, count int) []string {
	a, b := newPair(out, 1)
	a.start(1, 1)
	b.start(1, 1)
	for lsn := 2; lsn <= count+1; lsn++ {
		b.subscribe(lsn-1, lsn)
		b.log(b.applier(), "applier.cc:345 E> error applying row: {type: 'INSERT', replica_id: 1, lsn: %d, space_id: 512, index_id: 0, tuple: [%d]}", lsn, lsn)
		b.log(b.applier(), "I> can't read row")
		b.log(b.applier(), "memtx_tree.c:688 E> ER_TUPLE_FOUND: Duplicate key exists in unique index 'pk' in space 'orders'")
	}
	return []string{confirmed("tarantool-write-conflict")}
}

// writeReplicaSets gives many nodes and many findings: each master restarts without its last rows.
func writeReplicaSets(out files, count int) (findings []string) {
	for set := 1; set <= count; set++ {
		a, b := newPair(out, set)
		b.start(20, 20)
		a.start(10, 20)
		findings = append(findings, confirmed("tarantool-lost-wal-tail"))
	}
	return findings
}

// writeRebuilds gives many nodes in one replica set: the replica is wiped again and again, and joins under a new UUID.
func writeRebuilds(out files, count int) []string {
	a, b := newPair(out, 1)
	a.start(1, 1)
	for lsn := 2; lsn <= count+1; lsn++ {
		instance := uuid(lsn, 2)
		b.launch(instance)
		b.log(b.applier(), "I> remote master %s at %s running Tarantool 2.6.0", uuid(1, 1), b.address(1))
		b.log("main/103/init.lua", "I> bootstrapping replica from %s at %s", uuid(1, 1), b.address(1))
		b.log(b.applier(), "I> cluster uuid %s", setUUID(1))
		b.log(b.applier(), "I> assigned id 2 to replica %s", instance)
		b.log("main/103/init.lua", "I> ready to accept requests")
		b.subscribe(lsn, lsn)
		a.now = b.now
		a.log("main/120/main", "I> joining replica %s at fd 20, aka %s, peer of 10.0.1.2:40000", instance, a.address(1))
		a.log("main/120/main", "I> assigned id 2 to replica %s", instance)
		a.log("main/120/main", "I> subscribed replica %s at fd 20, aka %s, peer of 10.0.1.2:40000", instance, a.address(1))
		a.log("main/120/main", "I> remote vclock {1: %d} local vclock {1: %d}", lsn, lsn)
	}
	return nil
}

// writeGaps has a node fail to start for want of an xlog, each time another, which is then put back.
func writeGaps(out files, count int) []string {
	a, b := newPair(out, 1)
	b.start(1, 1)
	for lsn := 2; lsn <= 2*count; lsn += 2 {
		a.launch(uuid(1, 1))
		a.log("main/103/init.lua", "recovery.cc:170 E> XlogGapError: Missing .xlog file between LSN %d {1: %d} and %d {1: %d}", lsn-1, lsn-1, lsn, lsn)
		a.start(lsn, 1)
	}
	return nil
}
