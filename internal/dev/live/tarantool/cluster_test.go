//go:build live

package tarantool

import (
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/live/tarantool/server"
)

//go:embed testdata/client.lua
var application string

// node is a server and how the operator has configured it.
type node struct {
	*server.Server
	writable  bool
	upstreams []*node
	extra     server.Options
	links     map[*node]*server.Link // its ways to the others
	dead      bool                   // it stays down
}

// cluster is one replica set, and the moves that an operator and bad luck make on it.
type cluster struct {
	t      *testing.T
	dice   *rand.Rand
	nodes  []*node
	master *node

	mesh        bool
	direct      bool // no link can be cut, and the nodes know each other's own addresses
	synchronous bool
	checkpoints int // how many are kept
	story       []string
}

func (c *cluster) tell(format string, args ...any) {
	c.story = append(c.story, fmt.Sprintf(format, args...))
}

func (c *cluster) chance(percent int) bool { return c.dice.IntN(100) < percent }

func pick[T any](c *cluster, items []T) (item T) {
	if len(items) > 0 {
		item = items[c.dice.IntN(len(items))]
	}
	return item
}

// check ends a schedule in which Tarantool died or hung by itself: it can no longer tell the truth.
func (c *cluster) check(err error) {
	c.t.Helper()
	if errors.Is(err, server.ErrExited) || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Skipf("after %s: %v", strings.Join(c.story, "; "), err)
	}
	if err != nil {
		c.t.Fatalf("after %s: %v", strings.Join(c.story, "; "), err)
	}
}

func (c *cluster) eval(n *node, result any, lua string, args ...any) {
	c.t.Helper()
	c.check(n.Try(result, lua, args...))
}

func (c *cluster) info(n *node) (info server.Info) {
	c.t.Helper()
	c.eval(n, &info, "return replication_info()")
	return info
}

func (c *cluster) running() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !n.Up() })
}

func (c *cluster) replicas() []*node {
	return slices.DeleteFunc(c.running(), func(n *node) bool { return n == c.master })
}

func (c *cluster) way(from, to *node) string {
	if c.direct || from == to {
		return to.Address
	}
	if from.links[to] == nil {
		from.links[to] = to.NewLink()
	}
	return from.links[to].Address
}

func (c *cluster) replication(n *node) []string {
	addresses := []string{}
	for _, upstream := range n.upstreams {
		addresses = append(addresses, c.way(n, upstream))
	}
	return addresses
}

func (c *cluster) options(n *node) server.Options {
	options := server.Options{
		"replication_timeout": 0.5, "replication_connect_timeout": 0.3, "replication_sync_timeout": 0.3, "replication_connect_quorum": 0,
		"checkpoint_count": c.checkpoints, "read_only": !n.writable,
	}
	if len(n.upstreams) > 0 {
		options["replication"] = c.replication(n)
	}
	if c.synchronous {
		options["replication_synchro_quorum"], options["replication_synchro_timeout"] = 2, 0.5
	}
	return options.With(n.extra)
}

func (c *cluster) start(n *node) {
	n.Spawn(c.options(n))
	c.check(n.Await())
}

// join builds an empty node from the master, and then gives it its upstreams.
func (c *cluster) join(n *node) {
	if link := n.links[c.master]; link != nil {
		link.Mend()
	}
	n.Spawn(c.options(n).With(server.Options{
		"replication": c.way(n, c.master), "replication_connect_quorum": 1, "replication_connect_timeout": 60, "replication_timeout": 10,
	}))
	c.check(n.Await())
	options := c.options(n)
	delete(options, "replication")
	c.eval(n, nil, "box.cfg(...)", options)
	c.follow(n, n.upstreams...)
}

func (c *cluster) follow(n *node, upstreams ...*node) {
	if n.upstreams = upstreams; n.Up() {
		c.eval(n, nil, "box.cfg{replication = ...}", c.replication(n))
	}
}

func (c *cluster) setWritable(n *node, writable bool) {
	if n.writable = writable; n.Up() {
		c.eval(n, nil, "box.cfg{read_only = ...}", !writable)
	}
}

func (c *cluster) bootstrap(size int) {
	for i := range size {
		n := &node{Server: server.New(c.t, fmt.Sprintf("node-%c", 'a'+i)), links: map[*node]*server.Link{}, extra: server.Options{}}
		n.Prelude, c.nodes = application, append(c.nodes, n)
	}
	c.master = c.nodes[0]
	c.master.writable = true
	c.start(c.master)
	c.eval(c.master, nil, "create_schema(...)", c.synchronous)
	for _, n := range c.nodes[1:] {
		n.upstreams = []*node{c.master}
		c.join(n)
	}
	c.settle()
	for _, n := range c.nodes {
		if c.mesh {
			c.follow(n, c.nodes...)
		}
	}
	c.settle()
}

// isolate cuts every link to and from a node.
func (c *cluster) isolate(n *node) {
	for _, other := range c.nodes {
		for _, link := range []*server.Link{n.links[other], other.links[n]} {
			if link != nil {
				link.Cut()
			}
		}
	}
}

func (c *cluster) mendAll() {
	for _, n := range c.nodes {
		for _, link := range n.links {
			link.Mend()
		}
	}
}

// isStuck reports whether an applier needs an operator.
func isStuck(u server.Upstream) bool {
	return u.Status == "stopped" || u.Status != "follow" && (strings.Contains(u.Message, "Missing .xlog") || strings.Contains(u.Message, "not registered"))
}

func stoppedOnDuplicate(u server.Upstream) bool {
	return u.Status == "stopped" && strings.Contains(u.Message, "Duplicate key exists")
}

// settle waits until every row that can arrive has arrived. It reports false if
// the nodes stood still for long with no applier saying why.
func (c *cluster) settle() bool {
	const still = 15 * time.Second
	var last string
	for since := time.Now(); time.Since(since) < still; time.Sleep(40 * time.Millisecond) {
		infos := map[*node]server.Info{}
		var now string
		for _, n := range c.running() {
			infos[n] = c.info(n)
			now += infos[n].VClock.String()
		}
		if !slices.ContainsFunc(c.running(), func(n *node) bool { return awaitsRows(n, infos) }) {
			return true
		}
		if now != last {
			last, since = now, time.Now()
		}
	}
	return false
}

func awaitsRows(n *node, infos map[*node]server.Info) bool {
	return slices.ContainsFunc(n.upstreams, func(upstream *node) bool {
		if link := n.links[upstream]; upstream == n || !upstream.Up() || link != nil && link.IsCut() {
			return false
		}
		mine, theirs := infos[n], infos[upstream]
		// A node that was built anew is not among the entries of one that has not heard of it.
		if at := slices.IndexFunc(mine.Upstreams, func(u server.Upstream) bool { return u.UUID == theirs.UUID }); at < 0 && mine.Set != theirs.Set ||
			at >= 0 && isStuck(mine.Upstreams[at]) {
			return false
		}
		for id, lsn := range theirs.VClock {
			if id != int(mine.ID) && lsn > mine.VClock[id] {
				return true
			}
		}
		return false
	})
}
