// Package replication reads from Tarantool's logs and box.info where each node's links
// end, what its data folders went through, and which rows can still reach it.
package replication

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Set is a replica set with what its logs say. Each part is read when it is first asked for.
type Set struct {
	*wal.Set
	reader wal.EventReader

	// Terms is that of the wal.Set, read once.
	Terms   func() *wal.Terms
	Logs    func() *Logs
	endings endings

	// The first node with each UUID or name, and with each address.
	called, listening map[string]*timeline.Node
}

// NewSet reads nothing yet.
func NewSet(set *wal.Set, reader wal.EventReader) *Set {
	s := &Set{Set: set, reader: reader, Terms: sync.OnceValue(func() *wal.Terms { return set.Terms(reader) })}
	s.Logs, s.called, s.listening = sync.OnceValue(s.readIncarnations), map[string]*timeline.Node{}, map[string]*timeline.Node{}
	for _, node := range slices.Backward(set.Nodes) {
		s.called[node.ID], s.called[node.Name] = node, node
		for _, address := range node.Addresses {
			s.listening[address] = node
		}
	}
	return s
}

// Events streams those of a node that are of some kinds.
func (s *Set) Events(node *timeline.Node, kinds ...[]timeline.Kind) iter.Seq[timeline.Event] {
	return s.reader.Events(node, slices.Concat(kinds...)...)
}

// Instance returns the node with a UUID. One that the input only mentions is made up.
func (s *Set) Instance(uuid string) *timeline.Node {
	if node := s.called[uuid]; uuid != "" && node != nil {
		return node
	}
	name := "a peer"
	if short, _, _ := strings.Cut(uuid, "-"); short != "" {
		name = "instance-" + short
	}
	return &timeline.Node{Name: name, ID: uuid, ReplicaID: s.Members[uuid]}
}

// peerAt returns the node with a UUID or, without one, with an address.
func (s *Set) peerAt(uuid, address string) *timeline.Node {
	if uuid != "" {
		return s.Instance(uuid)
	}
	if node := s.listening[address]; node != nil {
		return node
	}
	peer := s.Instance("")
	peer.Name = cmp.Or(address, peer.Name)
	return peer
}
