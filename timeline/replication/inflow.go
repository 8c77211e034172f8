package replication

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Inflow is what can still come to a node by replication.
type Inflow struct {
	Sure              timeline.VClock  // over links that follow
	Possible          timeline.VClock  // also over links that are down and retry
	Blocked           timeline.VClock  // also over links that have stopped
	Sources, Followed []*timeline.Node // the node itself, and those behind Possible and Sure
	// Open says that more may come: from a peer whose rows or links the input does not show.
	Open bool
}

// InflowOf follows a node's links as they end.
func (s *Set) InflowOf(node *timeline.Node) (found Inflow) {
	found.Sure, found.Followed = s.Reach(node, func(u *Upstream) bool { return u.State == Following })
	var linked []*timeline.Node
	found.Blocked, linked = s.Reach(node, func(*Upstream) bool { return true })
	found.Possible, found.Sources = s.Reach(node, (*Upstream).Flows)
	end := s.EndingOf(node)
	for _, u := range end.Upstreams { // a row that it has rejected would fail over any link
		if row := u.Failure.Row; u.StoppedOnDuplicate(end) && row.Origin != 0 && !s.Spare(u) {
			found.Sure[row.Origin], found.Possible[row.Origin] = end.Position[row.Origin], end.Position[row.Origin]
		}
	}
	found.Open = slices.ContainsFunc(linked, func(source *timeline.Node) bool {
		bounded := s.positionIsFinal(source) || source != node && s.onlyCopies(source, linked)
		return !s.UpstreamsKnown(source) || !bounded || s.hasSilentUpstream(source)
	})
	return found
}

// Reach returns a node, then those that it follows over usable links, direct or not; and all the rows that they have.
func (s *Set) Reach(node *timeline.Node, usable func(*Upstream) bool) (clock timeline.VClock, nodes []*timeline.Node) {
	nodes = []*timeline.Node{node}
	for i := 0; i < len(nodes); i++ {
		clock = clock.Max(s.EndingOf(nodes[i]).Position)
		for _, u := range s.UpstreamsAtEnd(nodes[i]) {
			peer := u.Peer
			for peer.Successor != nil {
				peer = peer.Successor
			}
			if usable(u) && !slices.Contains(nodes, peer) && (peer.Cluster == node.Cluster || peer.Cluster == "" || node.Cluster == "") {
				nodes = append(nodes, peer)
			}
		}
	}
	return clock, nodes
}

// UpstreamsKnown reports whether the input shows all links of a node's last run.
func (s *Set) UpstreamsKnown(node *timeline.Node) bool {
	fixed := s.Terms().UpstreamsFixedAt(node)
	return s.EndingOf(node).Dumped || fixed.Known() && HiddenAfter(fixed) == ""
}

// hasSilentUpstream reports whether a node is set to follow more peers than its log names appliers of.
func (s *Set) hasSilentUpstream(node *timeline.Node) bool {
	links, _ := s.Terms().Upstreams(node)
	return slices.ContainsFunc(links, func(link wal.Link) bool {
		return link.Instance == "" && !slices.ContainsFunc(s.UpstreamsAtEnd(node), func(u *Upstream) bool { return u.mayBeAt(link.Address) })
	})
}

// positionIsFinal reports whether the input shows where a node stood after it last gave up an upstream.
func (s *Set) positionIsFinal(node *timeline.Node) bool {
	fixed, logged := s.Terms().UpstreamsFixedAt(node), s.LogOf(node).Current()
	if s.EndingOf(node).Dumped || len(s.UpstreamsAtEnd(node)) == 0 && logged.LastAt.Known() && fixed.Before(logged.LastAt) {
		return true
	}
	h := s.HistoryOf(node)
	if h == nil || !h.End.Covers(logged.Last) {
		return false
	}
	if len(h.Xlogs) == 0 { // a snapshot is late enough if it has rows that the node can only have written since
		terms := s.Terms().Of(node)
		return logged.Born.Known() && HiddenAfter(logged.Born) == "" && len(terms) > 0 && terms[0].Declared && terms[0].From >= fixed.Time &&
			node.ReplicaID != 0 && h.End[node.ReplicaID] > logged.Last[node.ReplicaID]
	}
	last := h.Xlogs[len(h.Xlogs)-1]
	checkpointed := slices.ContainsFunc(h.Snapshots, func(snapshot *timeline.WALFile) bool { return snapshot.Start.Covers(last.End) })
	return len(last.Unreadable) == 0 && (!last.Closed || last.Rows == 0 || checkpointed || h.LastWrite().Add(-node.Clock.Offset) >= fixed.Time)
}

// onlyCopies reports whether a node's whole log shows that it has no row but those of some others.
func (s *Set) onlyCopies(node *timeline.Node, others []*timeline.Node) bool {
	log, end := s.LogOf(node), s.EndingOf(node)
	if born := log.Current().Born; !born.Known() || HiddenAfter(born) != "" || len(log.Restarts) > 0 || !end.ReadOnly || end.WasWritable {
		return false
	}
	return !slices.ContainsFunc(s.Terms().LinksOf(node), func(link wal.Link) bool {
		return link.Instance != "" && !slices.Contains(others, link.Upstream)
	})
}

// CutOff reports whether the input proves that replication will not bring a
// follower the rows that only another node of its replica set holds.
func (s *Set) CutOff(follower, holder *timeline.Node) bool {
	inflow := s.InflowOf(follower)
	return !inflow.Open && !slices.Contains(inflow.Sources, holder) && !inflow.Possible.Covers(s.EndingOf(holder).Position)
}
