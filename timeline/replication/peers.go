package replication

import (
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

// PeerKinds are what Peers needs to see.
var PeerKinds = timeline.KindsOf(event.Connected{}, event.Subscribed{}, event.ReplicaSubscribed{})

// Peers follows which instance each fiber of one log talks to.
type Peers struct {
	upstreams map[string]string // UUID by the address in an applier's name
	replicas  map[int]string    // UUID by the fiber that has just taken its subscription
	dumped    map[int]string    // UUID by the line of a message in the latest box.info
}

// NewPeers is for the start of a log.
func NewPeers() Peers { return Peers{map[string]string{}, map[int]string{}, map[int]string{}} }

// Observe takes each event of the log in turn.
func (p Peers) Observe(payload timeline.Payload) {
	switch line := payload.(type) {
	case event.Connected:
		p.upstreams[line.Upstream] = line.Instance
	case event.Subscribed:
		delete(p.replicas, line.Fiber)
	case event.ReplicaSubscribed:
		p.replicas[line.Fiber] = line.Instance
	case event.BoxInfo:
		for _, peer := range line.Peers {
			if peer.Upstream.Message != "" {
				p.dumped[peer.Upstream.Line] = peer.Instance
			}
			if peer.Downstream.Message != "" {
				p.dumped[peer.Downstream.Line] = peer.Instance
			}
		}
	}
}

// Side says which end of a subscription wrote a line.
type Side uint8

// The two ends.
const (
	ApplierSide Side = iota
	MasterSide
)

// Of returns whose vclock is the remote one. Without a fiber, as under
// journald, only the line before tells the sides apart.
func (p Peers) Of(line event.Positions) (uuid string, from Side) {
	replica, subscribed := p.replicas[line.Fiber]
	delete(p.replicas, line.Fiber)
	if line.Upstream == "" && (subscribed || line.Fiber != 0) {
		return replica, MasterSide
	}
	if line.Upstream == "" {
		return "", ApplierSide
	}
	return p.upstreams[line.Upstream], ApplierSide
}

// UpstreamOf returns the node that an applier follows.
func (s *Set) UpstreamOf(p Peers, link event.Link) *timeline.Node {
	if link.Upstream == "" {
		return s.peerAt("", "")
	}
	return s.peerAt(p.upstreams[link.Upstream], link.Upstream)
}

// PeerOf is UpstreamOf for an error that may stand in a box.info, which need not give an address.
func (s *Set) PeerOf(p Peers, link event.Link, e timeline.Event) *timeline.Node {
	if e.Stream.Dump {
		return s.peerAt(p.dumped[e.Line], link.Upstream)
	}
	return s.UpstreamOf(p, link)
}
