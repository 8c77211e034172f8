package identity

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// setAbsentInstances finds the members of each replica set that its files name and the input lacks.
func setAbsentInstances(all instances, nodes []*timeline.Node, known directory) {
	present, unidentified := map[string]bool{}, map[string]int{}
	addresses := map[[2]string]bool{} // by replica set
	for i, node := range nodes {
		present[node.ID] = true
		for _, id := range all[i].abandoned {
			present[id] = true
		}
		for _, address := range node.Addresses {
			addresses[[2]string{node.Cluster, address}] = true
		}
		if node.ID == "" {
			unidentified[node.Cluster]++
		}
	}
	for i, node := range nodes {
		for _, id := range slices.Sorted(slices.Values(all[i].members.list)) {
			peer := timeline.Identity{Peer: true, ID: id}
			replaced := false // by an instance at the same address
			for _, said := range known.about[id] {
				peer.Name = cmp.Or(peer.Name, said.Name)
				if isSpecificAddress(said.Address) {
					peer.Address, replaced = said.Address, replaced || addresses[[2]string{node.Cluster, said.Address}]
				}
			}
			if !present[id] && !replaced {
				node.AbsentPeers = append(node.AbsentPeers, peer)
			}
		}
		// A log that does not state its writer's UUID may be that of any member.
		mayBeThem := unidentified[node.Cluster]
		if node.Cluster != "" {
			mayBeThem += unidentified[""]
		}
		if node.ID == "" && !slices.ContainsFunc(node.AbsentPeers, func(peer timeline.Identity) bool { return !all[i].downstreams.has(peer.ID) }) {
			mayBeThem-- // it does not replicate from itself
		}
		if len(node.AbsentPeers) <= mayBeThem {
			node.AbsentPeers = nil
		}
	}
}

// withAbsentMembers adds the nodes that a cluster's files call by name and id, and that have no log.
func withAbsentMembers(join func([]*timeline.Stream) []*timeline.Node) func([]*timeline.Stream) []*timeline.Node {
	type member struct{ cluster, name string }
	return func(streams []*timeline.Stream) []*timeline.Node {
		nodes, present := join(streams), map[member]bool{}
		for _, node := range nodes {
			present[member{node.Cluster, node.Name}] = true
		}
		for _, node := range nodes {
			named := map[string]bool{"": true}
			for _, stream := range node.Streams {
				for _, said := range stream.Identities {
					if said.Peer && said.ID != "" && !stream.Dump && !named[said.Name] && !present[member{node.Cluster, said.Name}] {
						named[said.Name], node.AbsentPeers = true, append(node.AbsentPeers, said)
					}
				}
			}
		}
		return nodes
	}
}
