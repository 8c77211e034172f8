package tarantool

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/replication"
)

var gapKinds = timeline.KindsOf(event.WALGap{}, event.GapIgnored{}, event.Positions{}, event.Ready{}, event.Bootstrapping{}, event.ReplicaJoining{}, event.BoxInfo{})

// readGaps returns the gaps in the logs, with the repeats and the two sides of each merged.
func (s *replicaSet) readGaps() (gaps []*gap) {
	if !slices.ContainsFunc(s.Nodes, func(node *timeline.Node) bool { return node.Count(event.WALGap{}.Kind()) > 0 }) {
		return nil
	}
	reached := map[string]timeline.VClock{} // by UUID, the furthest that any log shows
	ending := map[timeline.VClock][]*gap{}  // those of replicas, by the next xlog
	for _, node := range s.Nodes {
		r := &gapReader{set: s, node: node, peers: replication.NewPeers(), reached: reached, met: map[gapKey]*gap{}}
		for e := range s.Events(node, gapKinds, replication.PeerKinds) {
			r.read(e)
		}
		for _, g := range r.gaps {
			if g.replica == nil {
				gaps = append(gaps, g)
			} else if next := g.next.Replicated(); !mergeSides(ending[next], g) {
				gaps, ending[next] = append(gaps, g), append(ending[next], g)
			}
		}
	}
	for _, g := range gaps {
		if g.over = g.over || cmp.Or(g.replica, g.node).Successor != nil; g.replica == nil {
			continue
		}
		position := reached[g.replica.ID].Max(s.EndingOf(g.replica).Position)
		if id := g.replica.ReplicaID; id != 0 && position[id] >= g.next[id] { // it asks from where it was when it subscribed, and writes on
			g.held[id] = position[id]
		}
		g.over = g.over || position.Covers(g.next) && !g.have.Covers(g.next)
	}
	return gaps
}

// mergeSides completes the gap that the other end of the connection logged, if it is among some with the same end.
func mergeSides(gaps []*gap, g *gap) (merged bool) {
	for _, known := range gaps {
		if !mayBeOne(known.node, g.node) || !mayBeOne(known.replica, g.replica) {
			continue
		}
		if g.atNode.Known() {
			known.node, known.atNode = g.node, g.atNode
		} else {
			known.replica, known.atReplica = g.replica, g.atReplica
		}
		known.have, known.over = known.have.Max(g.have), known.over || g.over
		return true
	}
	return false
}

func mayBeOne(a, b *timeline.Node) bool {
	return a == b || a.ID == b.ID && a.ID != "" || (a.ID == "" || b.ID == "") && (!hasLog(a) || !hasLog(b))
}

// gapKey is equal for the repeats of one gap.
type gapKey struct {
	ends       gapEnds
	have, next timeline.VClock
}

// gapEnds names the node that lacks the xlog, and the replica that needs it, if any.
type gapEnds struct{ node, replica string }

func (g *gap) key() gapKey {
	key := gapKey{gapEnds{node: g.node.Name}, g.have.Replicated(), g.next.Replicated()}
	if g.replica != nil {
		key.ends.replica = g.replica.Name
	}
	return key
}

// gapReader follows the gaps of one log.
type gapReader struct {
	set     *replicaSet
	node    *timeline.Node
	peers   replication.Peers
	reached map[string]timeline.VClock
	gaps    []*gap
	met     map[gapKey]*gap
	open    []*gap // those that are not over

	lastReplica string // the UUID of the latest to subscribe
}

func (r *gapReader) read(e timeline.Event) {
	r.peers.Observe(e.Payload)
	switch line := e.Payload.(type) {
	case event.ReplicaSubscribed:
		r.lastReplica = line.Instance
	case event.Positions:
		uuid, _ := r.peers.Of(line)
		r.reach(uuid, line.Remote)
		r.reach(r.node.ID, line.Local)
	case event.WALGap:
		r.add(e, line)
	case event.GapIgnored:
		if last := len(r.gaps) - 1; last >= 0 && r.gaps[last].replica == nil && !r.gaps[last].ignored.Known() {
			r.gaps[last].ignored = e.Place
		}
	case event.Ready:
		r.end(func(g *gap) bool { return g.outcome == recoveryFailed && !g.ignored.Known() })
	case event.Bootstrapping:
		r.end(func(g *gap) bool { return g.outcome == recoveryFailed || g.replica == r.node })
	case event.ReplicaJoining:
		r.end(func(g *gap) bool { return g.replica != nil && line.Instance != "" && g.replica.ID == line.Instance })
	}
}

func (r *gapReader) reach(uuid string, position timeline.VClock) {
	if uuid != "" {
		r.reached[uuid] = r.reached[uuid].Max(position)
	}
}

func (r *gapReader) end(applies func(*gap) bool) {
	r.open = slices.DeleteFunc(r.open, func(g *gap) bool {
		g.over = applies(g)
		return g.over
	})
}

func (r *gapReader) add(e timeline.Event, line event.WALGap) {
	g := &gap{outcome: cannotFollow, node: r.node, have: line.Have, next: line.Next, atNode: e.Place}
	switch line.Reader {
	case event.Recovery:
		g.outcome = recoveryFailed
	case event.Relay:
		g.replica = r.set.Instance(r.replicaAt(line.Have))
		if e.Stream.Dump {
			g.replica = r.set.PeerOf(r.peers, line.Link, e)
		}
	default:
		g.node, g.replica = r.set.PeerOf(r.peers, line.Link, e), r.node
		g.atNode, g.atReplica = timeline.Place{}, e.Place
	}
	key := g.key()
	if known := r.met[key]; known != nil {
		if known.over {
			known.over, r.open = false, append(r.open, known)
		}
		return
	}
	for _, known := range r.open {
		if g.replica != nil && known.key().ends == key.ends { // more xlogs have gone meanwhile
			delete(r.met, known.key())
			*known, r.met[key] = *g, known
			return
		}
	}
	r.gaps, r.open, r.met[key] = append(r.gaps, g), append(r.open, g), g
}

// replicaAt returns who subscribed from a position. A relay is named only by a port.
func (r *gapReader) replicaAt(position timeline.VClock) string {
	if sameRows(r.reached[r.lastReplica], position) {
		return r.lastReplica
	}
	var matching []string
	for uuid, reached := range r.reached {
		if uuid != r.node.ID && sameRows(reached, position) {
			matching = append(matching, uuid)
		}
	}
	if len(matching) == 0 {
		return r.lastReplica
	}
	return slices.Min(matching)
}
