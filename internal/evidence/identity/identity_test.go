package identity

import (
	"testing"

	"github.com/replforensics/replforensics/timeline"
)

func TestASystemWithoutRulesMissesItsPeers(t *testing.T) {
	logOf := func(name string) *timeline.Stream {
		return &timeline.Stream{Source: &timeline.Source{Path: name + ".log"}, Identities: []timeline.Identity{
			{Name: name}, {Peer: true, Name: "b", ID: "2"}, {Peer: true, Name: "c", ID: "3"},
		}}
	}
	nodes := Rules{}.Nodes([]*timeline.Stream{logOf("a"), logOf("b")})
	if len(nodes) != 2 || len(nodes[0].AbsentPeers) != 1 || nodes[0].AbsentPeers[0].Name != "c" {
		t.Errorf("got %d nodes, and the first misses %v", len(nodes), nodes[0].AbsentPeers)
	}
}
