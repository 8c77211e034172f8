// Package identity works out which streams were written by one node, what the
// node is called, which cluster it is in, and how its clock runs.
package identity

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/timeline"
)

// Reader reads a node's data while its clock is being worked out. Times are
// placed by the node's Clock as it stands at the call.
type Reader interface {
	Events(node *timeline.Node, kinds ...timeline.Kind) iter.Seq[timeline.Event]
	Rows(file *timeline.WALFile) timeline.Rows
}

// Rules say who is who in one system. The zero value suits a server that has
// one log, whose parser may report its name, and its peers by name and id.
type Rules struct {
	// nodes puts every stream into exactly one node: a WAL file into its WAL,
	// any other into its Streams. Streams come in order of path and line.
	nodes func(streams []*timeline.Stream) []*timeline.Node
	// clocks, if set, fills in the zones that are not yet set, and the offsets.
	clocks func(nodes []*timeline.Node, reader Reader)
}

// The rules of the systems that need their own.
var (
	// XDCR's clocks are left alone: goxdcr states its zone, and no event reaches two nodes at a known moment.
	XDCR       = Rules{nodes: xdcrNodes}
	OpenSearch = Rules{nodes: withAbsentMembers(openSearchNodes), clocks: openSearchClocks}
	Tarantool  = Rules{nodes: tarantoolNodes, clocks: setTarantoolClocks}
)

// Nodes joins the streams of one system into nodes.
func (r Rules) Nodes(streams []*timeline.Stream) []*timeline.Node {
	join := r.nodes
	if join == nil {
		join = withAbsentMembers(nodesByName)
	}
	nodes := join(streams)
	for _, node := range nodes {
		dropChanceFlaws(node)
	}
	return nodes
}

// dropChanceFlaws trusts a file of records that are all alike where other rotations of its log are ordinary.
func dropChanceFlaws(node *timeline.Node) {
	const enoughToTell = 10 // records
	isOrdinary := func(s *timeline.Stream) bool { return len(s.Flaws) == 0 && (s.Starts || s.Records >= enoughToTell) }
	byChance := func(flaw timeline.Flaw) bool { return flaw.MayBeChance }
	if !slices.ContainsFunc(node.Streams, func(s *timeline.Stream) bool { return slices.ContainsFunc(s.Flaws, byChance) }) {
		return
	}
	for _, log := range node.LogsInOrder() {
		if !slices.ContainsFunc(log, isOrdinary) {
			continue
		}
		for _, stream := range log {
			stream.Flaws = slices.DeleteFunc(stream.Flaws, byChance)
		}
	}
}

// SetClocks works out the zones and clock offsets of one system's nodes. A zone that is already set stays.
func (r Rules) SetClocks(nodes []*timeline.Node, reader Reader) {
	if r.clocks != nil && len(nodes) > 0 {
		r.clocks(nodes, reader)
	}
}

// nodesByName joins the rotations of one log, and the logs that state one name.
func nodesByName(streams []*timeline.Stream) (nodes []*timeline.Node) {
	logOf := func(s *timeline.Stream) string { return path.Join(folderOf(s.Source), stemOf(s.Source), s.Label) }
	stated := map[string]timeline.Identity{}
	for _, stream := range streams {
		for _, said := range stream.Identities {
			if !said.Peer && cmp.Or(said.Name, said.ID) != "" {
				stated[logOf(stream)] = said
			}
		}
	}
	byKey := map[string]*timeline.Node{}
	for _, stream := range streams {
		said := stated[logOf(stream)]
		key := said.Cluster + "\x00" + cmp.Or(said.ID, said.Name, logOf(stream))
		if byKey[key] == nil {
			name := cmp.Or(said.Name, stream.Label)
			byKey[key] = &timeline.Node{
				Name: cmp.Or(name, stemOf(stream.Source)), Named: name != "",
				ID: said.ID, Cluster: said.Cluster, ClusterName: said.ClusterName, Version: said.Version,
			}
			nodes = append(nodes, byKey[key])
		}
		byKey[key].Streams = append(byKey[key].Streams, stream)
	}
	return nodes
}

// Sort orders nodes by name, after it has numbered namesakes such as the node-1 of each of two clusters.
func Sort(nodes []*timeline.Node) {
	taken, namesakes := map[string]bool{}, map[string]int{}
	for _, node := range nodes {
		for name := node.Name; taken[node.Name]; {
			namesakes[name]++
			node.Name = fmt.Sprintf("%s#%d", name, namesakes[name]+1)
		}
		taken[node.Name] = true
	}
	slices.SortFunc(nodes, func(a, b *timeline.Node) int { return strings.Compare(a.Name, b.Name) })
}
