package tarantool

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// replaced reports whether a node's data folder has given way to another instance.
func (s *replicaSet) replaced(node *timeline.Node) bool {
	authors := s.Authors(node.ReplicaID)
	at := slices.IndexFunc(authors, func(h *wal.History) bool { return h.Node == node })
	return node.Successor != nil || at >= 0 && at < len(authors)-1
}

// present returns the nodes that have not been replaced.
func (s *replicaSet) present() []*timeline.Node {
	return slices.DeleteFunc(slices.Clone(s.Nodes), s.replaced)
}

// gone reports whether a history is not that of a node as it is now.
func (s *replicaSet) gone(h *wal.History) bool { return h.Superseded || s.replaced(h.Node) }

// lastActed returns when a node last became master or wrote a row of its own.
func (s *replicaSet) lastActed(node *timeline.Node) (last timeline.Time) {
	for _, term := range s.terms().Of(node) {
		if term.Rows.Rows() > 0 || !term.To.Known() || s.HistoryOf(node) == nil {
			last = max(last, term.From, term.LastWrite.Time)
		}
	}
	return last
}

// findMaster returns the node whose copy serves at the end of the input, or nil if none is left.
func (s *replicaSet) findMaster() *timeline.Node {
	candidates := slices.DeleteFunc(s.present(), s.followsOneWay)
	if len(candidates) == 0 || s.emptyFolder() != nil {
		return nil
	}
	return slices.MaxFunc(candidates, func(a, b *timeline.Node) int {
		x, y := s.endingOf(a), s.endingOf(b)
		var byLinks int // where the clocks are too close to tell
		if s.lastActed(a).Sub(s.lastActed(b)).Abs() <= a.Margin(b) {
			byLinks = compareBools(s.succeeded(a, b), s.succeeded(b, a))
		}
		return cmp.Or(byLinks,
			cmp.Compare(s.lastActed(a), s.lastActed(b)), compareBools(!x.readOnly, !y.readOnly),
			cmp.Compare(x.position[a.ReplicaID], y.position[b.ReplicaID]), cmp.Compare(x.position.Replicated().Sum(), y.position.Replicated().Sum()))
	})
}

// succeeded reports whether a node was made master after it had begun to follow another.
func (s *replicaSet) succeeded(node, other *timeline.Node) bool {
	terms := s.terms().Of(node)
	for _, term := range slices.Backward(terms) {
		if term.Declared {
			return !s.endingOf(node).readOnly &&
				slices.ContainsFunc(s.terms().Links, func(link wal.Link) bool {
					return link.Follower == node && link.Upstream == other && link.From < term.From
				})
		}
	}
	return false
}

// writingMaster is the master, unless that is a read-only node which has never written: the real one is then not in the input.
func (s *replicaSet) writingMaster() *timeline.Node {
	master := s.master()
	if master == nil {
		return nil
	}
	if end := s.endingOf(master); end.readOnly && (s.lastActed(master) == 0 || len(end.upstreams) > 0 && !s.upstreamsPresent(master)) {
		return nil
	}
	return master
}

func (s *replicaSet) upstreamsPresent(node *timeline.Node) bool {
	return !slices.ContainsFunc(s.upstreamsAtEnd(node), func(u *upstream) bool { return !slices.Contains(s.Nodes, u.peer) })
}

// followsOneWay reports whether a node is a replica, direct or not, of a live master that follows nobody.
func (s *replicaSet) followsOneWay(node *timeline.Node) bool {
	_, sources := s.reach(node, func(u *upstream) bool {
		if u.state == stopped { // a node that is promoted after its link has stopped has taken over
			return !slices.ContainsFunc(s.terms().Of(u.node), func(term wal.Term) bool { return term.Declared && term.From > u.failure.at.Time })
		}
		return u.state == following || s.receivedWhileWriting(u.node, u.peer.ReplicaID)
	})
	return slices.ContainsFunc(sources[1:], func(source *timeline.Node) bool {
		end := s.endingOf(source)
		return !end.readOnly && source.ReplicaID != 0 && end.position[source.ReplicaID] > 0 && s.upstreamsKnown(source) && len(end.upstreams) == 0
	})
}

// reach returns a node, then those that it follows over usable links, direct or not; and all the rows that they have.
func (s *replicaSet) reach(node *timeline.Node, usable func(*upstream) bool) (clock timeline.VClock, nodes []*timeline.Node) {
	nodes = []*timeline.Node{node}
	for i := 0; i < len(nodes); i++ {
		clock = clock.Max(s.endingOf(nodes[i]).position)
		for _, u := range s.upstreamsAtEnd(nodes[i]) {
			peer := u.peer
			for peer.Successor != nil {
				peer = peer.Successor
			}
			if usable(u) && !slices.Contains(nodes, peer) && !differ(peer.Cluster, node.Cluster) {
				nodes = append(nodes, peer)
			}
		}
	}
	return clock, nodes
}

// receivedWhileWriting reports whether a node's xlogs have writes of an origin among or after its own last ones.
func (s *replicaSet) receivedWhileWriting(node *timeline.Node, origin timeline.ReplicaID) bool {
	terms, h := s.terms().Of(node), s.HistoryOf(node)
	terms = slices.DeleteFunc(terms, func(term wal.Term) bool { return term.Rows.Rows() == 0 })
	if h == nil || len(terms) == 0 {
		return false
	}
	own := terms[len(terms)-1].Rows
	var began timeline.Place
	for _, file := range h.Xlogs {
		for _, run := range file.Runs {
			if run.Origin == own.Origin && run.Last.LSN >= own.From && !began.Known() {
				began = file.PlaceAt(run.First, node)
			}
		}
		if began.Known() && slices.ContainsFunc(file.Runs, func(run timeline.Run) bool {
			return run.Origin == origin && (file.Source != began.Source || run.Last.Offset > began.Offset)
		}) {
			return true
		}
	}
	return false
}

// upstreamsKnown reports whether the input shows all links of a node's last run.
func (s *replicaSet) upstreamsKnown(node *timeline.Node) bool {
	fixed := s.terms().UpstreamsFixedAt(node)
	return s.endingOf(node).dumped || fixed.Known() && hiddenAfter(fixed) == ""
}

// inflow is what can still come to a node by replication.
type inflow struct {
	sure              timeline.VClock  // over links that follow
	possible          timeline.VClock  // also over links that are down and retry
	blocked           timeline.VClock  // also over links that have stopped
	sources, followed []*timeline.Node // the node itself, and those behind possible and sure
	// open says that more may come: from a peer whose rows or links the input does not show.
	open bool
}

func (s *replicaSet) inflowOf(node *timeline.Node) (found inflow) {
	found.sure, found.followed = s.reach(node, func(u *upstream) bool { return u.state == following })
	var linked []*timeline.Node
	found.blocked, linked = s.reach(node, func(*upstream) bool { return true })
	found.possible, found.sources = s.reach(node, (*upstream).flows)
	end := s.endingOf(node)
	for _, u := range end.upstreams { // a row that it has rejected would fail over any link
		if row := u.failure.row; u.stoppedOnDuplicate(end) && row.Origin != 0 && !s.spare(u) {
			found.sure[row.Origin], found.possible[row.Origin] = end.position[row.Origin], end.position[row.Origin]
		}
	}
	found.open = slices.ContainsFunc(linked, func(source *timeline.Node) bool {
		return !s.upstreamsKnown(source) || !s.positionIsFinal(source) || s.hasSilentUpstream(source)
	})
	return found
}

// hasSilentUpstream reports whether a node is set to follow more peers than its log names appliers of.
func (s *replicaSet) hasSilentUpstream(node *timeline.Node) bool {
	links, _ := s.terms().Upstreams(node)
	return slices.ContainsFunc(links, func(link wal.Link) bool {
		return link.Instance == "" && !slices.ContainsFunc(s.upstreamsAtEnd(node), func(u *upstream) bool { return u.mayBeAt(link.Address) })
	})
}

// positionIsFinal reports whether the input shows where a node stood after it last gave up an upstream.
func (s *replicaSet) positionIsFinal(node *timeline.Node) bool {
	fixed, logged := s.terms().UpstreamsFixedAt(node), s.logOf(node).current()
	if s.endingOf(node).dumped || len(s.upstreamsAtEnd(node)) == 0 && logged.lastAt.Known() && fixed.Before(logged.lastAt) {
		return true
	}
	h := s.HistoryOf(node)
	if h == nil || len(h.Xlogs) == 0 || !h.End.Covers(logged.last) {
		return false
	}
	last := h.Xlogs[len(h.Xlogs)-1]
	checkpointed := slices.ContainsFunc(h.Snapshots, func(snapshot *timeline.WALFile) bool { return snapshot.Start.Covers(last.End) })
	return len(last.Unreadable) == 0 && (!last.Closed || last.Rows == 0 || checkpointed || h.LastWrite().Add(-node.Clock.Offset) >= fixed.Time)
}

// serving returns the master, and the writable nodes that it follows.
func (s *replicaSet) serving() []*timeline.Node {
	master := s.writingMaster()
	if master == nil {
		return nil
	}
	nodes := []*timeline.Node{master}
	for _, node := range s.terms().Serving() {
		if !s.replaced(node) && !s.endingOf(node).readOnly && s.endingOf(master).follows(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// tookOver returns the master's last term, if it began one.
func (s *replicaSet) tookOver() (term wal.Term, ok bool) {
	terms := s.terms().Of(s.master())
	for i, term := range slices.Backward(terms) {
		if term.Declared || i == 0 {
			return term, true
		}
	}
	return term, false
}
