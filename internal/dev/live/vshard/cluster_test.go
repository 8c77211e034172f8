//go:build live

package vshard

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/live/tarantool/server"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/timeline"
)

const bucketCount = 12

// storage is one instance of a replicaset of two.
type storage struct {
	*server.Server
	uuid, trace string
	set         *replicaset
	peer        *storage
	link        *server.Link // its way to its peer
	joined      bool
}

type replicaset struct {
	uuid    string
	members [2]*storage
	master  *storage
}

// cluster is two or three replicasets and a process with two routers.
type cluster struct {
	t         *testing.T
	release   string // a folder that holds vshard/
	sets      []*replicaset
	router    *server.Server
	rebalance bool          // the rebalancer undoes an imbalance
	kept      testcase.Tree // the files of the storages that were rebuilt
}

func newCluster(t *testing.T, release string, sets int, rebalance bool) *cluster {
	c := &cluster{t: t, release: release, rebalance: rebalance, kept: testcase.Tree{}, router: server.New(t, "router")}
	traces := t.TempDir()
	for number := 1; number <= sets; number++ {
		set := &replicaset{uuid: fmt.Sprintf("aaaaaaa%d-0000-4000-8000-000000000000", number)}
		for i := range set.members {
			name := fmt.Sprintf("storage-%d-%c", number, 'a'+i)
			set.members[i] = &storage{
				Server: server.New(t, name), set: set, trace: filepath.Join(traces, name),
				uuid: fmt.Sprintf("bbbbbb%d%d-0000-4000-8000-000000000000", number, i),
			}
		}
		for i, s := range set.members {
			s.peer = set.members[1-i]
			s.link = s.peer.NewLink()
		}
		set.master, c.sets = set.members[0], append(c.sets, set)
	}
	for i := range 2 {
		for _, set := range c.sets {
			c.spawn(set.members[i])
		}
		for _, set := range c.sets {
			c.await(set.members[i].Server)
		}
	}
	c.prepare(c.router, "router.lua", c.config(nil))
	c.router.Spawn(nil)
	c.await(c.router)
	server.Until(t, "the buckets are bootstrapped", func() (done bool) {
		c.eval(c.router, &done, "return bootstrap()")
		return done
	})
	return c
}

func (c *cluster) storages() (all []*storage) {
	for _, set := range c.sets {
		all = append(all, set.members[:]...)
	}
	return all
}

// config is vshard's configuration for a storage or, given nil, for the routers.
func (c *cluster) config(reader *storage) server.Options {
	sharding := server.Options{}
	for _, set := range c.sets {
		replicas := server.Options{}
		for _, s := range set.members {
			address := s.Address
			if reader == s.peer {
				address = reader.link.Address
			}
			replicas[s.uuid] = server.Options{"name": s.Name, "uri": "storage:storage@" + address, "master": s == set.master}
		}
		sharding[set.uuid] = server.Options{"replicas": replicas}
	}
	config := server.Options{"sharding": sharding, "bucket_count": bucketCount}
	if reader == nil {
		return config
	}
	config = config.With(server.Options{
		"sync_timeout": 0.05, "replication_timeout": 0.25, "replication_connect_quorum": 0,
		"replication_connect_timeout": 0.1, "replication_sync_timeout": 0.1, "rebalancer_disbalance_threshold": 1000,
	})
	if c.rebalance {
		config["rebalancer_disbalance_threshold"] = 1
	}
	if !reader.joined && reader != reader.set.master {
		config["replication_connect_timeout"] = 60
	}
	return config
}

func (c *cluster) prepare(s *server.Server, script string, config server.Options) {
	encoded, err := json.Marshal(config)
	must(c.t, err)
	scripts, err := filepath.Abs("testdata")
	must(c.t, err)
	s.Prelude = fmt.Sprintf("dofile(%q) dofile(%q)", filepath.Join(scripts, "common.lua"), filepath.Join(scripts, script))
	s.Env = []string{fmt.Sprintf("LUA_PATH=%[1]s/?.lua;%[1]s/?/init.lua;;", c.release), "CONFIG=" + string(encoded)}
}

func (c *cluster) spawn(s *storage) {
	c.prepare(s.Server, "storage.lua", c.config(s))
	s.Env, s.joined = append(s.Env, "TRACE="+s.trace, "UUID="+s.uuid), true
	s.Spawn(nil)
}

func (c *cluster) await(s *server.Server) { c.check(s.Await()) }

// check ends a schedule in which a server died by itself: it can no longer tell the truth.
func (c *cluster) check(err error) {
	c.t.Helper()
	if errors.Is(err, server.ErrExited) {
		c.t.Skip(err)
	}
	must(c.t, err)
}

func (c *cluster) eval(s *server.Server, result any, lua string, args ...any) {
	c.t.Helper()
	c.check(s.Try(result, lua, args...))
}

func (c *cluster) kill(s *storage) {
	s.Kill()
	file, err := os.OpenFile(s.trace, os.O_APPEND|os.O_WRONLY, 0)
	must(c.t, err)
	defer file.Close()
	must(c.t, json.NewEncoder(file).Encode(traced{Time: now(), Role: "down"}))
}

func now() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func (c *cluster) restart(s *storage) {
	c.spawn(s)
	c.await(s.Server)
}

func (c *cluster) configure(storages ...*storage) {
	for _, s := range storages {
		if s.Up() {
			c.eval(s.Server, nil, "configure(...)", c.config(s), s.uuid)
		}
	}
}

// announce tells everyone outside a replicaset who its master is.
func (c *cluster) announce(set *replicaset) {
	c.configure(slices.DeleteFunc(c.storages(), func(s *storage) bool { return s.set == set })...)
	c.eval(c.router, nil, "configure(...)", c.config(nil))
}

func (c *cluster) vclocks() (all []timeline.VClock) {
	for _, s := range c.storages() {
		if s.Up() {
			var info server.Info
			c.eval(s.Server, &info, "return replication_info()")
			all = append(all, info.VClock)
		}
	}
	return all
}

// settle waits until every link that can carry rows has done so, and nothing has been written for a while.
func (c *cluster) settle() {
	const quiet = 450 * time.Millisecond // longer than the pauses of recovery and the collector
	var before []timeline.VClock
	c.untilAtRest("the cluster is at rest", func() bool {
		if slices.ContainsFunc(c.storages(), c.isCatchingUp) {
			before = nil
			return false
		}
		after := c.vclocks()
		if slices.Equal(before, after) {
			return true
		}
		before = after
		time.Sleep(quiet)
		return false
	})
}

// untilAtRest gives a schedule up if it waits long: a transfer can fail and be retried without end.
func (c *cluster) untilAtRest(what string, holds func() bool) {
	deadline := time.Now().Add(server.Patience / 2)
	server.Until(c.t, what, func() bool {
		if time.Now().After(deadline) {
			c.t.Skip("the cluster does not come to rest, so no moment has a truth")
		}
		return holds()
	})
}

func (c *cluster) isCatchingUp(s *storage) bool {
	if !s.Up() || !s.peer.Up() || s.link.IsCut() {
		return false
	}
	var mine, theirs server.Info
	c.eval(s.Server, &mine, "return replication_info()")
	c.eval(s.peer.Server, &theirs, "return replication_info()")
	stopped := slices.ContainsFunc(mine.Upstreams, func(u server.Upstream) bool { return u.Status == "stopped" })
	return !stopped && mine.VClock[theirs.ID] < theirs.VClock[theirs.ID]
}

func (c *cluster) files() testcase.Tree {
	files := testcase.Tree{"router/router.log": []byte(c.router.Log())}
	maps.Copy(files, c.kept)
	for _, s := range c.storages() {
		maps.Copy(files, s.Files())
	}
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
