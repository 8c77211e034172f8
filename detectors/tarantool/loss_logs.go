package tarantool

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/interval"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/version"
	"github.com/replforensics/replforensics/timeline/wal"
)

// restart is one process of a node, as far as its log shows it.
type restart struct {
	at      timeline.Event            // the line that gives kept; unknown if the log lacks it
	kept    timeline.LSN              // the node's last own LSN in its files
	cleared map[string]bool           // by UUID, the peers seen to hold no more than that
	met     map[string]timeline.Place // where each peer was last seen to be not ahead of the node
	ahead   map[string]bool           // the peers that were ahead of it when they subscribed

	served   bool           // a peer has subscribed or joined, so may hold newer rows
	writable bool           // it has left orphan mode
	fetching bool           // an applier may be bringing its own rows back
	waiting  timeline.Place // where it said that it waits for them
}

// restarts sums up those of one node by the last own LSN that each kept.
type restarts struct {
	count   int64 // whose vclock is in the log
	starts  int64 // that were no bootstrap, with or without it
	keeping map[timeline.LSN]int
	kept    interval.List[timeline.LSN, struct{}] // the keys of keeping
	cleared map[clearance]int
}

// clearance is a peer being seen to hold no more of a node's rows than a restart kept.
type clearance struct {
	kept timeline.LSN
	peer string // UUID
}

func (r *restarts) clears(kept timeline.LSN, peer string) bool {
	return r.cleared[clearance{kept, peer}] > 0
}

func (r *lossReview) restartsOf(node *timeline.Node) *restarts {
	return cmp.Or(r.restarts[node], &restarts{})
}

// loggedLoss is what a log adds to a clue.
type loggedLoss struct {
	restart   timeline.Place // the author's files at its start
	seen      timeline.Place // the peer's vclock
	byWitness bool           // seen stands in the witness's log
	has       timeline.LSN   // the author's last own LSN, as late as the log shows it

	wrote     timeline.Place // the author's own LSN has grown by itself
	fetchedTo timeline.LSN   // what its appliers asked for while it was read-only
	mayFetch  bool           // an applier may have brought the rows back
	synced    timeline.Place // it has caught up since
	waiting   timeline.Place
}

func (l *loggedLoss) outcome() outcome {
	switch {
	case l.byWitness:
		return ""
	case l.wrote.Known():
		return diverged
	case l.synced.Known():
		return healed
	}
	return missing
}

var lossKinds = timeline.KindsOf(
	event.Started{}, event.LocalState{}, event.HotStandby{}, event.Bootstrapping{}, event.ReplicaJoining{},
	event.Positions{}, event.Orphan{}, event.AwaitingOwnRows{})

func (r *lossReview) cluesInLogs() (clues []clue) {
	logsPositions, shortfalls := map[*timeline.Node]bool{}, map[shortfall]bool{}
	for _, node := range r.set.Nodes {
		logsPositions[node] = node.Count(event.Positions{}.Kind()) > 0
	}
	for _, node := range r.set.Nodes {
		starts := &restarts{starts: node.Count(event.Started{}.Kind()) - node.Count(event.Bootstrapping{}.Kind())}
		if r.restarts[node] = starts; node.Count(event.Positions{}.Kind(), event.LocalState{}.Kind()) == 0 {
			continue
		}
		starts.keeping, starts.cleared = map[timeline.LSN]int{}, map[clearance]int{}
		reader := &lossReader{
			set: r.set, node: node, peers: replication.NewPeers(), restarts: starts,
			known: map[clueKey]bool{}, logsPositions: logsPositions, shortfalls: shortfalls,
		}
		reader.begin()
		for e := range r.set.Events(node, lossKinds, replication.PeerKinds) {
			reader.read(e)
		}
		for _, c := range reader.clues {
			clues = append(clues, *c)
		}
	}
	return slices.DeleteFunc(clues, func(c clue) bool {
		return c.logged.byWitness && (shortfalls[shortfall{c.author, c.From - 1}] || shortfalls[shortfall{c.author, c.To}])
	})
}

// shortfall is either LSN of a subscription at which, by the author's own log, a peer held more of its rows than it did.
// Both ends log the subscriber's vclock alike, so it tells the same meeting in the peer's log without a clock.
type shortfall struct {
	author *timeline.Node
	lsn    timeline.LSN
}

// lossReader follows one node's own LSN, and those of its peers, through its log.
type lossReader struct {
	set      *replicaSet
	node     *timeline.Node
	peers    replication.Peers
	run      *restart
	restarts *restarts
	clues    []*clue
	known    map[clueKey]bool // whether each is proven
	open     []*clue          // of the node's own losses, those not yet repaired or overwritten

	logsPositions map[*timeline.Node]bool
	shortfalls    map[shortfall]bool
}

func (r *lossReader) begin() {
	r.run = &restart{cleared: map[string]bool{}, met: map[string]timeline.Place{}, ahead: map[string]bool{}}
}

func (r *lossReader) read(e timeline.Event) {
	r.peers.Observe(e.Payload)
	if at := r.run.at; at.Known() && differ(at.Stream.Writer, e.Stream.Writer) { // the log lacks this process's start
		r.begin()
	}
	switch line := e.Payload.(type) {
	case event.Started, event.HotStandby:
		r.begin()
	case event.Bootstrapping:
		r.begin()
		r.open = nil
	case event.LocalState:
		kept := line.VClock[r.node.ReplicaID]
		r.follow(kept, e.Place)
		r.begin()
		r.run.at, r.run.kept = e, kept
		r.restarts.count++
		if r.restarts.keeping[kept]++; r.restarts.keeping[kept] == 1 {
			r.restarts.kept.Add(kept, kept, struct{}{})
		}
	case event.ReplicaJoining:
		r.run.served = true
	case event.Orphan:
		r.changeMode(line.Entered, e.Place)
	case event.AwaitingOwnRows:
		if line.Entered {
			r.run.waiting = e.Place
		} else if r.run.waiting.Known() {
			r.run.waiting = timeline.Place{}
			r.changeMode(false, e.Place)
		}
	case event.Positions:
		uuid, from := r.peers.Of(line)
		peer := r.set.Instance(uuid)
		if id := r.node.ReplicaID; id != 0 && peer != r.node {
			r.checkOwnRows(e, peer, from, line.Local[id], line.Remote[id])
		}
		if id := peer.ReplicaID; id != 0 && id != r.node.ReplicaID {
			r.checkPeersRows(e, peer, from, wal.Span{Origin: id, From: line.Remote[id] + 1, To: line.Local[id]})
		}
	}
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }

func (r *lossReader) changeMode(readOnly bool, at timeline.Place) {
	if readOnly || r.run.waiting.Known() {
		return
	}
	r.run.writable = true
	r.open = slices.DeleteFunc(r.open, func(c *clue) bool {
		if c.logged.fetchedTo >= c.To {
			c.logged.synced, c.logged.has = at, max(c.logged.has, c.To)
		}
		return c.logged.synced.Known()
	})
}

// follow takes the node's own LSN to the losses that are still open.
func (r *lossReader) follow(own timeline.LSN, at timeline.Place) {
	r.open = slices.DeleteFunc(r.open, func(c *clue) bool {
		switch grown := own > c.logged.has; {
		case grown && !r.run.fetching && !c.logged.wrote.Known():
			c.logged.wrote = at
		case own >= c.To && r.run.fetching && !r.run.writable:
			c.logged.synced = at
		}
		c.logged.has = own
		return own >= c.To
	})
}

// checkOwnRows looks for a peer that holds rows of this node which the node lacks.
func (r *lossReader) checkOwnRows(e timeline.Event, peer *timeline.Node, from replication.Side, local, remote timeline.LSN) {
	run := r.run
	r.follow(local, e.Place)
	if remote > local {
		r.shortfalls[shortfall{r.node, local}], r.shortfalls[shortfall{r.node, remote}] = true, true
	}
	// Until it has served a peer, this process has sent nothing. A part of the log that is absent may hide that.
	unsent := run.at.Known() && !run.served
	whole := unsent && e.Node.Coverage().Unbroken(run.at.Place, e.Place)
	switch {
	case remote > local && run.met[peer.ID].Known() && !run.ahead[peer.ID] && e.Node.Coverage().Unbroken(run.met[peer.ID], e.Place): // a row reaches peers before the node's vclock counts it
	case remote > local && from == replication.ApplierSide && run.ahead[peer.ID]: // it may have had new rows since
	case remote > local && (from == replication.MasterSide || unsent || run.waiting.Known() || run.at.Known() && !run.writable):
		r.noteLoss(e, peer, local, remote, true)
	case remote > local && !run.met[peer.ID].Known(): // a busy node may have written since it sent its vclock
		r.noteLoss(e, peer, local, remote, false)
	case unsent && remote > run.kept && !run.fetching:
		r.noteLoss(e, peer, local, remote, whole)
	case remote <= local:
		run.met[peer.ID] = e.Place
		if run.at.Known() && remote <= run.kept && !run.cleared[peer.ID] {
			run.cleared[peer.ID] = true
			r.restarts.cleared[clearance{run.kept, peer.ID}]++
		}
	}
	if from == replication.MasterSide {
		run.served, run.ahead[peer.ID] = true, remote > local
	} else if remote > local && (!run.writable || r.fetchesWhileWritable()) {
		run.fetching = true
		for _, c := range r.open {
			if c.logged.mayFetch = true; !run.writable {
				c.logged.fetchedTo = max(c.logged.fetchedTo, remote)
			}
		}
	}
}

// fetchesWhileWritable reports whether the node's version may ask for its own rows at any time.
func (r *lossReader) fetchesWhileWritable() bool {
	v, ok := version.Parse(r.node.Version)
	return !ok || !fetchesOnlyAsOrphan(v)
}

func (r *lossReader) noteLoss(e timeline.Event, peer *timeline.Node, local, remote timeline.LSN, proven bool) {
	run := r.run
	logged := &loggedLoss{seen: e.Place, has: local, waiting: run.waiting, mayFetch: run.fetching}
	lost := wal.Span{Origin: r.node.ReplicaID, From: local + 1, To: remote}
	if run.at.Known() && proven || remote <= local {
		lost.From, logged.restart = min(run.kept, local)+1, run.at.Place
		if local > run.kept && !run.fetching {
			logged.wrote = e.Place
		}
	}
	c := &clue{Span: lost, author: r.node, witness: peer, proven: proven, logged: logged}
	if r.add(c) && local < remote {
		r.keepOpen(c)
	}
}

// keepOpen follows the clue that was added last. A node that restarts again and again without its rows
// gives the same clue each time, and the first and the latest of those say all that they do.
func (r *lossReader) keepOpen(c *clue) {
	alike := 0
	for _, open := range r.open {
		if open.Span != c.Span || open.witness.ID != c.witness.ID || open.proven != c.proven {
			continue
		}
		if alike++; alike == 2 {
			*open, r.clues = *c, r.clues[:len(r.clues)-1]
			return
		}
	}
	r.open = append(r.open, c)
}

// checkPeersRows looks for a peer that lacks rows of its own which this node
// holds. An applier reads its vclock before the peer reads its own, so there
// the peer cannot merely have written in between. The peer's own log says more, if it reaches that time.
func (r *lossReader) checkPeersRows(e timeline.Event, peer *timeline.Node, from replication.Side, lost wal.Span) {
	margin := r.node.Margin(peer)
	if lost.Rows() > 0 && (!r.logsPositions[peer] || !peer.Coverage().Covers(timeline.Period{From: e.Time.Add(-margin), To: e.Time.Add(margin)})) {
		logged := &loggedLoss{seen: e.Place, byWitness: true, has: lost.From - 1}
		r.add(&clue{Span: lost, author: peer, witness: r.node, proven: from == replication.ApplierSide, logged: logged})
	}
}

type clueKey struct {
	rows    wal.Span
	witness string
	restart timeline.Place
}

// add keeps a clue unless it repeats one, as every reconnection does.
func (r *lossReader) add(c *clue) bool {
	key := clueKey{c.Span, c.witness.ID, c.logged.restart}
	proven, known := r.known[key]
	repeated := known && (proven || !c.proven)
	if !repeated {
		r.known[key], r.clues = c.proven, append(r.clues, c)
	}
	return !repeated
}
