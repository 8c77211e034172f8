package tarantool

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// replaced reports whether a node's data folder has given way to another instance.
func (s *replicaSet) replaced(node *timeline.Node) bool {
	authors := s.authors[node.ReplicaID]
	at := slices.IndexFunc(authors, func(h *wal.History) bool { return h.Node == node })
	return node.Successor != nil || at >= 0 && at < len(authors)-1
}

// gone reports whether a history is not that of a node as it is now.
func (s *replicaSet) gone(h *wal.History) bool { return h.Superseded || s.replaced(h.Node) }

// lastActed returns when a node last became master or wrote a row of its own.
func (s *replicaSet) lastActed(node *timeline.Node) (last timeline.Time) {
	for _, term := range s.Terms().Of(node) {
		if term.Rows.Rows() > 0 || !term.To.Known() || s.HistoryOf(node) == nil {
			last = max(last, term.From, term.LastWrite.Time)
		}
	}
	return last
}

// findMaster returns the node whose copy serves at the end of the input, or nil if none is left.
func (s *replicaSet) findMaster() *timeline.Node {
	candidates := slices.DeleteFunc(slices.Clone(s.present()), s.followsOneWay)
	if len(candidates) == 0 || s.emptyFolder() != nil {
		return nil
	}
	return slices.MaxFunc(candidates, func(a, b *timeline.Node) int {
		x, y := s.EndingOf(a), s.EndingOf(b)
		var byLinks int // where the clocks are too close to tell
		if s.lastActed(a).Sub(s.lastActed(b)).Abs() <= a.Margin(b) {
			byLinks = compareBools(s.succeeded(a, b), s.succeeded(b, a))
		}
		return cmp.Or(byLinks,
			cmp.Compare(s.lastActed(a), s.lastActed(b)), compareBools(!x.ReadOnly, !y.ReadOnly),
			cmp.Compare(x.Position[a.ReplicaID], y.Position[b.ReplicaID]), cmp.Compare(x.Position.Replicated().Sum(), y.Position.Replicated().Sum()))
	})
}

// succeeded reports whether a node was made master after it had begun to follow another.
func (s *replicaSet) succeeded(node, other *timeline.Node) bool {
	terms := s.Terms().Of(node)
	for _, term := range slices.Backward(terms) {
		if term.Declared {
			return !s.EndingOf(node).ReadOnly &&
				slices.ContainsFunc(s.Terms().LinksOf(node), func(link wal.Link) bool {
					return link.Upstream == other && link.From < term.From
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
	if end := s.EndingOf(master); end.ReadOnly && (s.lastActed(master) == 0 || len(end.Upstreams) > 0 && !s.upstreamsPresent(master)) {
		return nil
	}
	return master
}

func (s *replicaSet) upstreamsPresent(node *timeline.Node) bool {
	return !slices.ContainsFunc(s.UpstreamsAtEnd(node), func(u *replication.Upstream) bool { return !s.has(u.Peer) })
}

// followsOneWay reports whether a node is a replica, direct or not, of a live master that follows nobody.
func (s *replicaSet) followsOneWay(node *timeline.Node) bool {
	_, sources := s.Reach(node, func(u *replication.Upstream) bool {
		if u.State == replication.Stopped { // a node that is promoted after its link has stopped has taken over
			return !slices.ContainsFunc(s.Terms().Of(u.Node), func(term wal.Term) bool { return term.Declared && term.From > u.Failure.At.Time })
		}
		return u.State == replication.Following || s.receivedWhileWriting(u.Node, u.Peer.ReplicaID)
	})
	return slices.ContainsFunc(sources[1:], func(source *timeline.Node) bool {
		end := s.EndingOf(source)
		return !end.ReadOnly && source.ReplicaID != 0 && end.Position[source.ReplicaID] > 0 && s.UpstreamsKnown(source) && len(end.Upstreams) == 0
	})
}

// receivedWhileWriting reports whether a node's xlogs have writes of an origin among or after its own last ones.
func (s *replicaSet) receivedWhileWriting(node *timeline.Node, origin timeline.ReplicaID) bool {
	terms, h := s.Terms().Of(node), s.HistoryOf(node)
	for len(terms) > 0 && terms[len(terms)-1].Rows.Rows() == 0 {
		terms = terms[:len(terms)-1]
	}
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

// serving returns the master, and the writable nodes that it follows.
func (s *replicaSet) serving() []*timeline.Node {
	master := s.writingMaster()
	if master == nil {
		return nil
	}
	nodes := []*timeline.Node{master}
	for _, node := range s.Terms().Serving() {
		if !s.replaced(node) && !s.EndingOf(node).ReadOnly && s.EndingOf(master).Follows(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// tookOver returns the master's last term, if it began one.
func (s *replicaSet) tookOver() (term wal.Term, ok bool) {
	terms := s.Terms().Of(s.master())
	for i, term := range slices.Backward(terms) {
		if term.Declared || i == 0 {
			return term, true
		}
	}
	return term, false
}
