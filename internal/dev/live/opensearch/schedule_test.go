//go:build opensearch && unix

package opensearch

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// What befalls an index. Starting a node is dear, so all indices of a round
// share these steps, and differ in where their copies lie and in what is done between:
//
//	node-3 stops · writes · node-2 is killed · node-3 starts · writes · node-2 starts · writes
const (
	stalePrimary    = "stale"     // primary on node-2, replica on node-3, which is forced
	forcedInVain    = "forced"    // the same, but the replica missed only a refused write
	emptyPrimary    = "empty"     // the only copy on node-2; an empty one is forced
	restore         = "restore"   // restored from a snapshot
	corruptTranslog = "translog"  // the only copy on node-2; a byte is flipped, and the tool drops the translog
	corruptSegment  = "segment"   // the same with a segment
	asyncKill       = "async"     // the only copy on node-2, with async durability
	failover        = "failover"  // primary on node-2, which dies under writes; replica on node-1
	redAndBack      = "red"       // primary on node-3, replica on node-2; both return
	relocation      = "relocated" // the primary moves from node-1 to node-3
)

var kinds = []string{stalePrimary, forcedInVain, emptyPrimary, restore, corruptTranslog, corruptSegment, asyncKill, failover, redAndBack, relocation}

// schedule is one index on its way through a round.
type schedule struct {
	writer
	kind, uuid string
	shards     int
	committed  []string // segments of the first shard
	exposed    bool     // acknowledged operations were taken away, even if later ones replaced them all
}

// round records what a user could collect in its input folder.
type round struct {
	*cluster
	dice      *rand.Rand
	input     string
	schedules []*schedule
}

func (r *round) each(do func(*schedule), kinds ...string) {
	for _, s := range r.schedules {
		if len(kinds) == 0 || slices.Contains(kinds, s.kind) {
			do(s)
		}
	}
}

func (r *round) play() {
	second, third := r.nodes[1], r.nodes[2]
	r.ask("PUT", "_snapshot/backups", encoded(map[string]any{"type": "fs", "settings": map[string]string{"location": filepath.Join(r.dir, "snapshots")}}))
	r.each((*schedule).create)
	r.awaitGreen()
	r.each((*schedule).addReplica)
	r.awaitGreen()
	r.each(func(s *schedule) { s.work(3) })
	r.each(func(s *schedule) {
		r.ask("PUT", "_snapshot/backups/"+s.index+"?wait_for_completion=true", encoded(map[string]any{"indices": s.index, "include_global_state": false}))
	}, restore)

	r.stopNode(third, []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[r.dice.IntN(2)])
	r.each((*schedule).workExposed)
	r.saveAPI("api-1")
	var writers sync.WaitGroup
	killed := make(chan struct{})
	r.each(func(s *schedule) { writers.Go(func() { s.writeUntil(killed) }) }, failover)
	time.Sleep(time.Duration(r.dice.IntN(500)) * time.Millisecond)
	r.stopNode(second, syscall.SIGKILL)
	close(killed)
	writers.Wait()

	r.each(func(s *schedule) { r.corrupt(s, second) }, corruptTranslog, corruptSegment)
	r.saveCopies(second, "old", r.schedules...)
	r.start(third)
	r.each(func(s *schedule) { r.removeCorruptData(s, second) }, corruptTranslog, corruptSegment)
	r.awaitNodes(2)
	r.saveAPI("api-2")
	r.each(func(s *schedule) { s.force("allocate_stale_primary", third) }, stalePrimary, forcedInVain)
	r.each(func(s *schedule) { s.force("allocate_empty_primary", third) }, emptyPrimary)
	r.start(second)
	r.each(r.restore, restore)
	r.each((*schedule).relocate, relocation)
	r.each(func(s *schedule) { s.work(1) }, stalePrimary, forcedInVain, emptyPrimary, restore, failover)
	r.awaitNodes(3)
	r.each(func(s *schedule) { s.force("allocate_stale_primary", second) }, corruptTranslog, corruptSegment)
	r.awaitGreen()
	r.each(func(s *schedule) { s.work(s.dice.IntN(3)) })
	time.Sleep(*settle)
	r.each(func(s *schedule) { s.tidy() })

	r.saveAPI("api-3")
	for _, n := range r.nodes {
		r.saveCopies(n, "data", r.schedules...)
		r.must(os.CopyFS(filepath.Join(r.input, n.name, "logs"), os.DirFS(filepath.Join(n.dir, "logs"))))
	}
}

func (r *round) stopNode(n *node, signal syscall.Signal) {
	members := r.ask("GET", "_cluster/health", "").Get("number_of_nodes").Int()
	n.stop(signal)
	r.awaitNodes(members - 1)
}

func (r *round) awaitNodes(count int64) {
	r.await(fmt.Sprint(count, " nodes"), func() bool {
		_, err := r.nodes[0].ask("GET", fmt.Sprintf("_cluster/health?wait_for_nodes=%d&wait_for_events=languid&timeout=10s", count), "")
		return err == nil
	})
}

// places returns the nodes of the primary and, if there is one, of the replica.
func (s *schedule) places() (primary, replica string) {
	switch s.kind {
	case stalePrimary, forcedInVain:
		return "node-2", "node-3"
	case failover:
		return "node-2", "node-1"
	case redAndBack:
		return "node-3", "node-2"
	case restore, relocation:
		return "node-1", "node-2"
	}
	return "node-2", ""
}

const mappings = `{"properties": {"revision": {"type": "long", "store": true}, "price": {"type": "double", "store": true}, "tags": {"type": "keyword"},
	"note": {"type": "keyword", "index": false, "doc_values": false}, "lines": {"type": "nested"}}}`

func (s *schedule) create() {
	primary, _ := s.places()
	settings := map[string]any{
		"number_of_shards": s.shards, "number_of_replicas": 0, "routing.allocation.include._name": primary, "refresh_interval": "-1",
		"replication.type": []string{"DOCUMENT", "SEGMENT"}[s.dice.IntN(2)], "codec": []string{"default", "default", "best_compression"}[s.dice.IntN(3)],
		"compound_format": s.dice.IntN(2) == 0, "soft_deletes.retention_lease.period": []string{"12h", "1s"}[s.dice.IntN(2)],
	}
	if s.kind == asyncKill {
		settings["translog.durability"], settings["translog.sync_interval"] = "async", "1h"
	}
	s.ask("PUT", s.index+"?wait_for_active_shards=0", fmt.Sprintf(`{"settings": %s, "mappings": %s}`, encoded(settings), mappings))
	s.uuid = s.ask("GET", s.index+"/_settings", "").Get("*.settings.index.uuid").Str
}

func (s *schedule) allow(nodes ...string) {
	s.ask("PUT", s.index+"/_settings", encoded(map[string]any{"routing.allocation.include._name": strings.Join(nodes, ",")}))
}

func (s *schedule) addReplica() {
	if primary, replica := s.places(); replica != "" {
		s.allow(primary, replica)
		s.ask("PUT", s.index+"/_settings", `{"number_of_replicas": 1}`)
	}
}

func (s *schedule) awaitPrimaries() {
	s.await("the primaries of "+s.index, func() bool {
		_, err := s.try("GET", "_cluster/health/"+s.index+"?wait_for_status=yellow&wait_for_no_initializing_shards&wait_for_no_relocating_shards&timeout=10s", "")
		return err == nil
	})
}

// work writes some batches, with refreshes, flushes and merges between them.
func (s *schedule) work(batches int) (acked int) {
	s.awaitPrimaries()
	for range batches {
		acked += s.write(1 + s.ids/8 + s.dice.IntN(s.ids/3))
		s.tidy()
	}
	return acked
}

func (s *schedule) tidy() {
	for _, step := range [][]string{nil, nil, {"_refresh"}, {"_flush"}, {"_flush", "_forcemerge?max_num_segments=1"}}[s.dice.IntN(5)] {
		s.ask("POST", s.index+"/"+step, "")
	}
}

// workExposed makes the writes that the round puts at stake.
func (s *schedule) workExposed() {
	switch s.kind {
	case forcedInVain:
		s.awaitPrimaries()
		for n := range 20 { // enough to reach every shard
			s.ask("POST", s.index+"/_bulk", fmt.Sprintf("{\"delete\":{\"_id\":%s,\"routing\":\"%d\",\"if_seq_no\":999999,\"if_primary_term\":9}}\n", encoded(idOf(n)), n))
		}
	case corruptTranslog, corruptSegment, asyncKill:
		s.write(s.ids / 2)
		s.ask("POST", s.index+"/_flush", "")
		s.exposed = s.write(s.ids/2) > 0
		for name, segment := range s.ask("GET", s.index+"/_segments", "").Get("indices.*.shards.0.0.segments").ForEach {
			if segment.Get("committed").Bool() {
				s.committed = append(s.committed, name.Str)
			}
		}
	default:
		s.exposed = s.work(1+s.dice.IntN(3)) > 0 && (s.kind == stalePrimary || s.kind == restore) || s.kind == emptyPrimary
	}
}

func (s *schedule) writeUntil(done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(20 * time.Millisecond):
			s.write(3)
		}
	}
}

// force does nothing to a shard that has a primary.
func (s *schedule) force(command string, on *node) {
	for shard := range s.shards {
		s.await(command+" of "+s.index, func() bool {
			state := s.ask("GET", "_cluster/state/routing_table/"+s.index, "").Get(fmt.Sprintf("routing_table.indices.*.shards.%d.#(primary==true).state", shard))
			if state.Str == "UNASSIGNED" && command == "allocate_empty_primary" {
				s.allow(on.name)
			}
			if state.Str == "UNASSIGNED" { // it fails while the manager is still asking the nodes for their copies
				_, _ = s.try("POST", "_cluster/reroute?metric=none", fmt.Sprintf(
					`{"commands":[{%q:{"index":%q,"shard":%d,"node":%q,"accept_data_loss":true}}]}`, command, s.index, shard, on.name))
			}
			return state.Str == "STARTED"
		})
	}
}

func (r *round) restore(s *schedule) {
	closeFirst := s.dice.IntN(2) == 0
	if !closeFirst {
		r.saveCopies(r.nodes[0], "old", s)
	}
	if r.ask("POST", s.index+"/_close", ""); closeFirst {
		s.awaitPrimaries()
		r.saveCopies(r.nodes[0], "old", s)
	}
	r.ask("POST", "_snapshot/backups/"+s.index+"/_restore?wait_for_completion=true", "")
}

func (s *schedule) relocate() {
	s.allow("node-2", "node-3")
	s.write(s.ids / 4)
	s.work(1)
}

func (n *node) indexFolder(s *schedule) string {
	return filepath.Join(n.dir, "data", "nodes", "0", "indices", s.uuid)
}

// corrupt flips a byte in the translog or a committed segment of the first shard.
func (r *round) corrupt(s *schedule, n *node) {
	pattern := "translog/*.tlog"
	if s.kind == corruptSegment {
		pattern = "index/" + s.committed[s.dice.IntN(len(s.committed))] + []string{"[._]*[ct][fi][sm]", ".[cf][fd][st]"}[s.dice.IntN(2)] // .cfs, and .tim or .fdt
	}
	names, err := filepath.Glob(filepath.Join(n.indexFolder(s), "0", pattern))
	r.must(err)
	var name string
	var content []byte
	for _, candidate := range names {
		if found, _ := os.ReadFile(candidate); len(found) > len(content) {
			name, content = candidate, found
		}
	}
	const ends = 64 // which hold the header and the footer
	if len(content) <= 2*ends {
		r.t.Fatalf("%s has no %s to corrupt", s.index, pattern)
	}
	content[ends+s.dice.IntN(len(content)-2*ends)] ^= 0x55
	r.must(os.WriteFile(name, content, 0))
}

func (r *round) removeCorruptData(s *schedule, n *node) {
	tool := r.command(n, "opensearch-shard", "remove-corrupted-data", "--index", s.index, "--shard-id", "0")
	tool.Env, tool.Stdin = append(tool.Env, "OPENSEARCH_JAVA_OPTS=-Xmx128m -XX:TieredStopAtLevel=1"), strings.NewReader("y\n")
	output, err := tool.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%v: %s", err, output)
	}
	r.save(filepath.Join(n.name, "tool", s.index+".txt"), output)
}

func (r *round) save(name string, content []byte) {
	name = filepath.Join(r.input, name)
	r.must(errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, content, 0o644)))
}

// saveCopies copies as a user would from a running node, under which files may vanish.
func (r *round) saveCopies(n *node, as string, schedules ...*schedule) {
	data := filepath.Join(n.dir, "data")
	patterns := []string{filepath.Join(data, "nodes", "0", "_state", "node-*")}
	for _, s := range schedules {
		patterns = append(patterns, filepath.Join(n.indexFolder(s), "_state", "*"), filepath.Join(n.indexFolder(s), "[0-9]", "*", "*"))
	}
	for _, pattern := range patterns {
		names, err := filepath.Glob(pattern)
		r.must(err)
		for _, name := range names {
			if content, err := os.ReadFile(name); !errors.Is(err, fs.ErrNotExist) {
				r.must(err)
				r.save(filepath.Join(n.name, as, strings.TrimPrefix(name, data)), content)
			}
		}
	}
}

func (r *round) saveAPI(folder string) {
	for name, path := range map[string]string{
		"root.json": "", "stats.json": "_stats/docs?level=shards", "recovery.json": "_recovery", "settings.json": "_settings",
		"state.json": "_cluster/state/metadata,routing_table,nodes", "stores.json": "_shard_stores?status=all", "shards.txt": "_cat/shards?v",
		"lag.txt": "_cat/segment_replication?v", "explain.json": "_cluster/allocation/explain",
	} {
		answer, _ := r.nodes[0].ask("GET", path, "") // a user saves an error too
		r.save(filepath.Join(folder, name), answer)
	}
}
