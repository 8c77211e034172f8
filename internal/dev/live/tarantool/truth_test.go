//go:build live

package tarantool

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/internal/dev/live/tarantool/server"
	"github.com/replforensics/replforensics/timeline"
)

// value is a tuple less its key.
type value struct {
	Name   string
	Amount int
}

// tuples holds values by space id and key: 512[7].
type tuples map[string]value

func (t tuples) differences(other tuples) (keys []string) {
	for key, v := range t {
		if other[key] != v {
			keys = append(keys, key)
		}
	}
	for key := range other {
		if _, ok := t[key]; !ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// request is what a client sent, and what it was told.
type request struct {
	value
	Key, Op string
	Before  value // what it read under the key
	After   value
	Refused bool
}

// clients know what the data should be, from their acknowledged writes in order.
type clients struct {
	want    tuples
	past    []tuples
	stale   []string           // keys that they wrote after reading something else than they had been promised
	refused map[string]bool    // synchronous payments that timed out, and may yet take effect
	lineage map[string][]value // what each key has held, less what a later read showed to be gone
}

func newClients() *clients {
	return &clients{want: tuples{}, past: []tuples{{}}, refused: map[string]bool{}, lineage: map[string][]value{}}
}

func (c *clients) record(requests []request) {
	for _, r := range requests {
		if r.Refused {
			c.refused[r.Key] = strings.HasPrefix(r.Key, "514")
			continue
		}
		c.lineage[r.Key] = append(c.lineageOf(r.Key, r.Before), r.After)
		held, present := c.want[r.Key]
		if held != r.Before {
			c.stale = append(c.stale, r.Key)
		}
		switch {
		case r.Op == "put", r.Op == "upsert" && !present:
			c.want[r.Key] = r.value
		case r.Op == "delete":
			delete(c.want, r.Key)
		case !present:
		case r.Op == "rename":
			c.want[r.Key] = value{r.Name, held.Amount}
		default:
			c.want[r.Key] = value{held.Name, held.Amount + r.Amount}
		}
		c.past = append(c.past, maps.Clone(c.want))
	}
}

// lineageOf returns the values that led to the one that a key holds now.
func (c *clients) lineageOf(key string, now value) []value {
	values := c.lineage[key]
	for i, v := range slices.Backward(values) {
		if v == now {
			return values[:i+1]
		}
	}
	return []value{now}
}

func (c *clients) truncate(space string) {
	maps.DeleteFunc(c.want, func(key string, _ value) bool { return strings.HasPrefix(key, space) })
	c.past = append(c.past, maps.Clone(c.want))
}

// lacking returns the keys under which a node does not hold what the clients were once promised.
func (c *clients) lacking(promised, held tuples) []string {
	return slices.DeleteFunc(promised.differences(held), func(key string) bool { return c.refused[key] })
}

func (c *clients) sawOnce(held tuples) bool {
	return slices.ContainsFunc(c.past, func(state tuples) bool { return len(c.lacking(state, held)) == 0 })
}

// truth is what the clients and the servers said, once the network was mended
// and nothing more arrived. Nothing in it comes from our decoders.
type truth struct {
	Story  []string
	Faults []string
	Nodes  []string
	Master string

	Lost       []string // keys under which the master lacks what the clients were promised
	Differing  []string // keys under which it differs from a node that has the same vclock
	Arguable   []string // keys that may be named too: a lost write was overwritten, or a node that cannot catch up differs
	Forked     bool     // a running node that cannot catch up holds a state that the clients never saw
	RivalTuple bool     // a node with rows that the master never gets has stopped on a duplicate key, and holds a tuple that the master never had
	DeadFork   bool     // a dead node held such a state

	Lagging        bool // a running node lacked rows of the master when the files were copied
	Stuck          bool // one does not catch up by itself
	Stopped        bool // an applier needs an operator, or a node is an orphan
	SeveralWriters bool
	Erased         bool // files were deleted or damaged, so some keys may be in none
	Losses         []loss

	// What the files can show at best.
	OnNoNode      []string // lost keys under which every node, dead or alive, holds only what the master holds or held
	Traceless     bool     // no node holds a lost write, and no log has a line that reaches into them
	MendsOnReturn bool     // a dead master was started after the files were copied, and then nothing was harmed

	logged   bool // a log shows that rows were taken
	lastSeen map[*node]tuples
}

func (t *truth) harmed() bool { return len(t.Lost)+len(t.Differing) > 0 || t.Forked || t.RivalTuple }

// loss is own LSNs that a node had written, and lacked when it next started.
type loss struct {
	ID       timeline.ReplicaID
	From, To timeline.LSN
}

func (t *truth) noteLoss(before server.Info, log string) {
	_, kept, _ := strings.Cut(log[strings.LastIndex(log, "instance vclock"):], "{")
	kept, _, _ = strings.Cut(kept, "}")
	var lsn int
	if own := regexp.MustCompile(fmt.Sprintf(`\b%d: (\d+)`, before.ID)).FindStringSubmatch(kept); own != nil {
		lsn, _ = strconv.Atoi(own[1])
	}
	if timeline.LSN(lsn) < before.VClock[before.ID] {
		t.Losses = append(t.Losses, loss{before.ID, timeline.LSN(lsn) + 1, before.VClock[before.ID]})
	}
}

func (s *schedule) tuplesOf(n *node) (held tuples) {
	s.eval(n, &held, "return tuples()")
	return held
}

func (s *schedule) readTruth() {
	t, served, level := &s.truth, s.tuplesOf(s.master), s.info(s.master).VClock
	t.Story, t.Master = s.story, s.master.Name
	t.Lost, t.Arguable = s.clients.lacking(s.clients.want, served), slices.Clone(s.clients.stale)
	t.OnNoNode, t.Traceless = slices.Clone(t.Lost), len(t.Lost) > 0 && !t.logged
	for _, n := range s.nodes {
		t.Nodes = append(t.Nodes, n.Name)
		held, stoppedAhead := t.lastSeen[n], false
		if n.dead && !s.clients.sawOnce(held) {
			t.DeadFork, t.Arguable = true, append(t.Arguable, served.differences(held)...)
		}
		if !n.dead {
			held = s.tuplesOf(n)
			info := s.info(n)
			t.Stopped = t.Stopped || info.Status != "running" || slices.ContainsFunc(info.Upstreams, isStuck)
			if info.VClock == level {
				t.Differing = append(t.Differing, served.differences(held)...)
			} else {
				stoppedAhead = !level.Covers(info.VClock) && slices.ContainsFunc(info.Upstreams, stoppedOnDuplicate)
				t.Stuck = t.Stuck || !info.VClock.Covers(level)
				t.Forked, t.Arguable = t.Forked || !s.clients.sawOnce(held), append(t.Arguable, served.differences(held)...)
			}
		}
		for _, key := range served.differences(held) {
			mereLag := held[key] == value{} || slices.Contains(s.clients.lineageOf(key, served[key]), held[key])
			t.RivalTuple = t.RivalTuple || !mereLag && served[key] != value{} && stoppedAhead
			if !mereLag || held[key] == s.clients.want[key] && slices.Contains(t.Lost, key) {
				t.OnNoNode, t.Traceless = slices.DeleteFunc(t.OnNoNode, func(lost string) bool { return lost == key }), false
			}
		}
	}
	t.Traceless = t.Traceless && len(t.Differing) == 0
	for _, keys := range []*[]string{&t.Lost, &t.Differing, &t.Arguable, &t.OnNoNode} {
		slices.Sort(*keys)
		*keys = slices.Compact(*keys)
	}
}

var loggedVClock = regexp.MustCompile(`vclock \{[^}]*\}`)

// noteTrace looks for a sign that an origin once had more rows than the master has of it now.
// It must run before clients use those LSNs again. Joins may have used a few, so the last one counts in any case.
func (s *schedule) noteTrace(before server.Info) {
	origin := before.ID
	kept, component := s.info(s.master).VClock[origin], regexp.MustCompile(fmt.Sprintf(`\b%d: (\d+)`, origin))
	for _, n := range s.nodes {
		s.truth.logged = s.truth.logged || n.Up() && s.info(n).VClock[origin] > kept // it says so when it next subscribes
		for _, match := range component.FindAllStringSubmatch(strings.Join(loggedVClock.FindAllString(n.Log(), -1), ""), -1) {
			lsn, _ := strconv.Atoi(match[1])
			s.truth.logged = s.truth.logged || timeline.LSN(lsn) > kept || timeline.LSN(lsn) == before.VClock[origin]
		}
	}
}

// mendsOnReturn starts the dead nodes that the master still follows. If that leaves nothing harmed,
// the very same files are those of a run without harm.
func (s *schedule) mendsOnReturn() bool {
	dead := slices.DeleteFunc(slices.Clone(s.master.upstreams), func(n *node) bool { return !n.dead })
	if len(dead) == 0 {
		return false
	}
	for _, n := range dead {
		if n.Spawn(s.options(n)); n.Await() != nil {
			return false
		}
		n.dead = false
	}
	if s.truth = (truth{lastSeen: s.truth.lastSeen}); !s.settle() {
		return false
	}
	s.readTruth()
	return !s.truth.harmed()
}
