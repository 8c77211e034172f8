package wal

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// Set is a replica set: the nodes within which a replica id and an LSN name one row.
type Set struct {
	Nodes     []*timeline.Node
	Histories []*History
	Members   map[string]timeline.ReplicaID // by UUID, of all that the input mentions

	current map[*timeline.Node]*History
}

// Sets groups nodes by replica set, keeping their order.
func Sets(nodes []*timeline.Node) (sets []*Set) {
	byCluster := map[string]*Set{}
	for _, node := range nodes {
		set := byCluster[node.Cluster]
		if set == nil || node.Cluster == "" {
			set = &Set{Members: map[string]timeline.ReplicaID{}, current: map[*timeline.Node]*History{}}
			byCluster[node.Cluster], sets = set, append(sets, set)
		}
		set.add(node)
	}
	return sets
}

func (s *Set) add(node *timeline.Node) {
	s.Nodes = append(s.Nodes, node)
	for _, h := range Histories(node) {
		if s.Histories = append(s.Histories, h); !h.Superseded {
			s.current[node] = h
		}
	}
	s.addMembers(timeline.Identity{ID: node.ID, ReplicaID: node.ReplicaID})
	for _, stream := range node.Streams {
		s.addMembers(stream.Identities...)
	}
	for _, file := range node.WAL {
		s.addMembers(file.Identities...)
	}
}

func (s *Set) addMembers(mentioned ...timeline.Identity) {
	for _, member := range mentioned {
		if member.ID != "" && member.ReplicaID != 0 {
			s.Members[member.ID] = member.ReplicaID
		}
	}
}

// Current returns the histories less the superseded ones.
func (s *Set) Current() []*History {
	return slices.DeleteFunc(slices.Clone(s.Histories), func(h *History) bool { return h.Superseded })
}

// HistoryOf returns a node's current history, or nil if the input has none of its files.
func (s *Set) HistoryOf(node *timeline.Node) *History { return s.current[node] }

// Authors returns the histories of the nodes that have had a replica id, oldest first.
func (s *Set) Authors(id timeline.ReplicaID) (authors []*History) {
	for _, h := range s.Histories {
		if id != 0 && !h.Superseded && h.Node.ReplicaID == id {
			authors = append(authors, h)
		}
	}
	slices.SortStableFunc(authors, func(a, b *History) int {
		// Where the clocks are too close to tell, the files do.
		if a.LastWrite().Sub(b.LastWrite()).Abs() <= timeline.UnmeasuredSkew && a.endsBefore(b) != b.endsBefore(a) {
			return cmp.Compare(a.Start().Replicated().Sum(), b.Start().Replicated().Sum())
		}
		return cmp.Or(cmp.Compare(a.LastWrite(), b.LastWrite()), cmp.Compare(a.End.Sum(), b.End.Sum()))
	})
	return authors
}

// Author returns the one node of member's replica set that has a replica id, or nil.
func Author(origin timeline.ReplicaID, member *timeline.Node, all []*timeline.Node) (author *timeline.Node) {
	for _, node := range all {
		if origin != 0 && node.ReplicaID == origin && (node == member || node.Cluster != "" && node.Cluster == member.Cluster) {
			if author != nil { // the id was reused
				return nil
			}
			author = node
		}
	}
	return author
}

func (h *History) endsBefore(other *History) bool {
	return h.End.Replicated().Sum() <= other.Start().Replicated().Sum()
}

// Writers returns the origins that have rows in some xlog.
func (s *Set) Writers() (ids []timeline.ReplicaID) {
	for id := timeline.ReplicaID(1); int(id) < Origins; id++ {
		if slices.ContainsFunc(s.Histories, func(h *History) bool { return h.Held(id).Rows() > 0 }) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Schema returns the last definition of every space that the set's files mention.
func (s *Set) Schema(reader Reader) *Schema {
	var files []*timeline.WALFile
	for _, h := range s.Histories {
		files = append(files, h.Files()...)
	}
	slices.SortStableFunc(files, func(a, b *timeline.WALFile) int {
		return cmp.Compare(a.End.Replicated().Sum(), b.End.Replicated().Sum())
	})
	return FinalSchema(files, reader.Rows)
}

// NewReplay is History.Replay, but a history without a snapshot borrows the set's definitions.
func (s *Set) NewReplay(reader Reader, h *History, options Options) *Replay {
	if options.Schema == nil && len(h.Snapshots) == 0 {
		options.Schema = s.Schema(reader)
	}
	return h.Replay(reader, options)
}

// Interleave shows the changes of several replays in causal order. It always
// goes on in the one that is furthest behind, so a row comes after every row
// that its author had seen.
func Interleave(replays []*Replay, follow func(*Replay, *Change)) {
	active := slices.DeleteFunc(slices.Clone(replays), func(r *Replay) bool { return r.Next() == nil })
	for len(active) > 0 {
		behind := 0
		for i, r := range active {
			if r.sum < active[behind].sum {
				behind = i
			}
		}
		r := active[behind]
		follow(r, &r.change)
		if r.Next() == nil {
			active = slices.Delete(active, behind, behind+1)
		}
	}
}
