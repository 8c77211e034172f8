package identity

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// openSearchNodes finds the clusters first: every record names its node, but
// a name such as node-1 means one node only within a cluster.
func openSearchNodes(streams []*timeline.Stream) (nodes []*timeline.Node) {
	taken := map[string]bool{}
	heads := searchFragments(streams)
	maps.Copy(heads, dataFolders(streams))
	whole := slices.DeleteFunc(slices.Clone(streams), func(s *timeline.Stream) bool { return heads[s] != nil && heads[s] != s })
	clusters, clusterOf, streamsOf := searchClusters(whole), map[*timeline.Stream]*searchCluster{}, map[*searchCluster][]*timeline.Stream{}
	for _, cluster := range clusters {
		for _, stream := range cluster.streams {
			clusterOf[stream] = cluster
		}
	}
	for _, stream := range streams {
		cluster := clusterOf[cmp.Or(heads[stream], stream)]
		streamsOf[cluster] = append(streamsOf[cluster], stream)
	}
	for _, cluster := range clusters {
		key := cluster.key()
		for taken[key] {
			key += "+"
		}
		taken[key] = true
		for _, node := range cluster.nodes(streamsOf[cluster], heads) {
			node.Cluster, node.ClusterName = key, cluster.name
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// searchFragments finds the text without a header, such as the end of a trace
// at the top of a rotated file, that stands among the records of just one node.
// It maps each such stream to one of that node's.
func searchFragments(streams []*timeline.Stream) map[*timeline.Stream]*timeline.Stream {
	type origin struct {
		source *timeline.Source
		label  string
	}
	named, mixed := map[origin]*timeline.Stream{}, map[origin]bool{}
	for _, stream := range streams {
		if from := (origin{stream.Source, stream.Label}); stream.Writer != "" {
			named[from] = cmp.Or(named[from], stream)
			mixed[from] = mixed[from] || named[from].Writer != stream.Writer
		}
	}
	heads := map[*timeline.Stream]*timeline.Stream{}
	for _, stream := range streams {
		if from := (origin{stream.Source, stream.Label}); stream.Writer == "" && !stream.Dump && !mixed[from] {
			heads[stream] = named[from]
		}
	}
	return heads
}

// nodes keeps the streams of each node in the order of all.
func (c *searchCluster) nodes(all []*timeline.Stream, heads map[*timeline.Stream]*timeline.Stream) (nodes []*timeline.Node) {
	type writer struct {
		name, label string
		source      *timeline.Source
		dump        bool
	}
	byWriter, owners := map[writer]*timeline.Node{}, map[*timeline.Stream]*timeline.Node{}
	for _, stream := range all {
		head := cmp.Or(heads[stream], stream)
		key := writer{name: head.Writer, dump: stream.Dump}
		if !stream.Dump && head.Writer == "" {
			key.label, key.source = stream.Label, stream.Source
		}
		if head.Binary != nil {
			if owners[head] == nil {
				owners[head] = c.ownerOf(head)
			}
			key = writer{name: owners[head].Name}
		}
		node := byWriter[key]
		if node == nil {
			node = cmp.Or(owners[head], newSearchNode(head))
			byWriter[key], nodes = node, append(nodes, node)
		}
		node.Streams = append(node.Streams, stream)
	}
	for _, node := range nodes {
		c.describe(node)
	}
	return nodes
}

func newSearchNode(stream *timeline.Stream) *timeline.Node {
	switch {
	case stream.Dump:
		return &timeline.Node{Name: "opensearch-api", Observer: true}
	case stream.Writer == "":
		return &timeline.Node{Name: cmp.Or(stream.Label, stemOf(stream.Source), "opensearch")}
	}
	return &timeline.Node{Name: stream.Writer, Named: true}
}

// describe fills in what the node said of itself last, or else what others said of it.
func (c *searchCluster) describe(node *timeline.Node) {
	own := slices.SortedStableFunc(slices.Values(node.Streams), func(a, b *timeline.Stream) int {
		return cmp.Compare(a.First.Wall, b.First.Wall)
	})
	var said []timeline.Identity
	if node.Named {
		said = slices.Clone(c.members[node.Name])
	}
	for _, stream := range own {
		for _, identity := range stream.Identities {
			if node.Observer {
				identity = timeline.Identity{Version: identity.Version}
			}
			if !identity.Peer {
				said = append(said, identity)
			}
		}
	}
	for _, identity := range said {
		node.ID, node.Version = cmp.Or(identity.ID, node.ID), cmp.Or(identity.Version, node.Version)
		if identity.Address != "" && !slices.Contains(node.Addresses, identity.Address) {
			node.Addresses = append(node.Addresses, identity.Address)
		}
	}
	slices.Sort(node.Addresses)
}
