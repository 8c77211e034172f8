package identity

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// searchCluster is the streams that are known so far to be of one OpenSearch cluster.
type searchCluster struct {
	streams     []*timeline.Stream
	uuid, name  string
	ids         map[string]bool                // the UUID and the node ids, which no two clusters share
	members     map[string][]timeline.Identity // by node name
	folders     map[string]int64               // those that hold its files, and all above them, with their depths
	first, last timeline.Time
	hasLogs     bool
	hasRoster   bool // a log has seen nodes join or leave, so it would know other members
}

// searchClusters joins the streams that share an id, and then adds what is
// left to the likeliest cluster that it does not contradict.
func searchClusters(streams []*timeline.Stream) (clusters []*searchCluster) {
	groups := joinBySearchIDs(streams)
	slices.SortStableFunc(groups, func(a, b *searchCluster) int { return a.vagueness() - b.vagueness() })
	for _, group := range groups {
		if home := group.likeliest(clusters); home != nil {
			home.absorb(group)
		} else {
			clusters = append(clusters, group)
		}
	}
	return clusters
}

func joinBySearchIDs(streams []*timeline.Stream) (groups []*searchCluster) {
	owners := map[string]*searchCluster{}
	for _, stream := range streams {
		group := newSearchCluster(stream)
		groups = append(groups, group)
		ids := slices.Sorted(maps.Keys(group.ids))
		for _, id := range ids {
			if owner := owners[id]; owner != nil && owner != group {
				for moved := range group.ids {
					if owners[moved] == group {
						owners[moved] = owner
					}
				}
				owner.absorb(group)
				*group = searchCluster{}
				group = owner
			}
			owners[id] = group
		}
	}
	return slices.DeleteFunc(groups, func(absorbed *searchCluster) bool { return absorbed.streams == nil })
}

func newSearchCluster(stream *timeline.Stream) *searchCluster {
	c := &searchCluster{
		streams: []*timeline.Stream{stream}, folders: map[string]int64{},
		ids: map[string]bool{}, members: map[string][]timeline.Identity{},
		first: stream.First.Wall, last: stream.Last.Wall,
		hasLogs: !stream.Dump, hasRoster: stream.Kinds[event.MembersChanged{}.Kind()] > 0,
	}
	// The closing slash makes one folder deeper than two siblings.
	var above string
	for depth, name := range strings.Split(folderOf(stream.Source)+"/", "/") {
		above += name + "/"
		c.folders[above] = int64(depth + 1)
	}
	c.members[stream.Writer] = nil
	for _, identity := range stream.Identities {
		if !identity.Peer {
			identity.Name = stream.Writer
		}
		c.uuid, c.name = cmp.Or(c.uuid, identity.Cluster), cmp.Or(c.name, identity.ClusterName)
		c.ids[identity.ID], c.ids[identity.Cluster] = true, true
		c.addMember(identity.Name, identity)
	}
	delete(c.ids, "")
	delete(c.members, "")
	return c
}

func (c *searchCluster) addMember(name string, identities ...timeline.Identity) {
	known := c.members[name]
	for _, identity := range identities {
		if !slices.Contains(known, identity) {
			known = append(known, identity)
		}
	}
	c.members[name] = known
}

func (c *searchCluster) absorb(other *searchCluster) {
	c.streams = append(c.streams, other.streams...)
	maps.Copy(c.ids, other.ids)
	maps.Copy(c.folders, other.folders)
	for name, identities := range other.members {
		c.addMember(name, identities...)
	}
	c.uuid, c.name = cmp.Or(c.uuid, other.uuid), cmp.Or(c.name, other.name)
	if !c.first.Known() || other.first.Known() && other.first < c.first {
		c.first = other.first
	}
	c.last = max(c.last, other.last)
	c.hasLogs, c.hasRoster = c.hasLogs || other.hasLogs, c.hasRoster || other.hasRoster
}

// vagueness is least for the groups that tell themselves apart best, which go first.
func (c *searchCluster) vagueness() int {
	return slices.Index([]bool{c.uuid != "", len(c.ids) > 1, len(c.ids) > 0, c.hasLogs, len(c.members) > 0, true}, true)
}

// key does not depend on paths.
func (c *searchCluster) key() string {
	names := slices.Concat(slices.Sorted(maps.Keys(c.ids)), slices.Sorted(maps.Keys(c.members)), []string{"opensearch"})
	return cmp.Or(c.uuid, names[0])
}

// likeliest returns the cluster that the group belongs to, if there is one. A
// dump that suits two equally is left alone, since it could mislead either.
func (c *searchCluster) likeliest(clusters []*searchCluster) (best *searchCluster) {
	if c.uuid != "" { // those before it all have another
		return nil
	}
	var bestAffinity []int64
	tied := false
	for _, candidate := range clusters {
		affinity := c.affinity(candidate)
		if order := slices.Compare(affinity, bestAffinity); order > 0 {
			best, bestAffinity, tied = candidate, affinity, false
		} else if order == 0 {
			tied = true
		}
	}
	if tied && !c.hasLogs {
		return nil
	}
	return best
}

// affinity lists the signs that two groups are one cluster, weightiest first.
// It is nil if they cannot be.
func (c *searchCluster) affinity(other *searchCluster) []int64 {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	if differ(c.uuid, other.uuid) || differ(c.name, other.name) {
		return nil
	}
	var sharesMember int64
	for name := range c.members {
		if _, shared := other.members[name]; shared {
			if c.knowsID(name) && other.knowsID(name) {
				return nil // the ids differ, or the groups would be one already
			}
			sharesMember = 1
		}
	}
	apart := c.timeApart(other)
	if sharesMember == 0 && (c.name == "" || other.name == "") && c.isStrangerTo(other, apart) {
		return nil
	}
	return []int64{sharesMember, c.sharedDepth(other), -int64(apart)}
}

// isStrangerTo judges groups that have no name in common. Excerpts from the
// nodes of one cluster may have none, but then they tell of the same day.
func (c *searchCluster) isStrangerTo(other *searchCluster, apart time.Duration) bool {
	listsOthers := !c.hasLogs && max(len(c.members), len(c.ids)) > 1
	return apart > 24*time.Hour || other.hasRoster && (c.hasRoster || listsOthers)
}

func (c *searchCluster) knowsID(name string) bool {
	return slices.ContainsFunc(c.members[name], func(identity timeline.Identity) bool { return identity.ID != "" })
}

func (c *searchCluster) timeApart(other *searchCluster) time.Duration {
	if !c.first.Known() || !other.first.Known() {
		return 0
	}
	return max(0, c.first.Sub(other.last), other.first.Sub(c.last))
}

// sharedDepth counts the folders that the closest two files have in common.
func (c *searchCluster) sharedDepth(other *searchCluster) (deepest int64) {
	for folder := range c.folders {
		deepest = max(deepest, other.folders[folder])
	}
	return deepest
}
