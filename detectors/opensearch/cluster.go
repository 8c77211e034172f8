package opensearch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// cluster is what the input tells of one cluster. Within it a node goes by its
// node.name, since not every node that is mentioned has a log in the input.
type cluster struct {
	key, name string
	alone     bool // the input has no other cluster
	servers   []*timeline.Node
	observers []*timeline.Node
	logs      map[string]*timeline.Node // by name
	members   map[string]bool           // every name that is mentioned
	names     map[string]string         // by node id

	shards  map[event.ShardID]*shard
	ordered []*shard
	indices map[string]*index

	removals    []mention // of nodes from the cluster
	restarts    []restart
	joined      map[string]timeline.Time  // when each node last did
	health      []health                  // in order of time
	throttling  map[string]timeline.Place // the first rejected write, by id of the lagging copy
	bareFailure timeline.Place            // a failed round without the stack trace that would name a conflict
	omission    timeline.Place            // a change of health whose cause its log lacks

	corruptionRemovals []*dated[event.CorruptionRemoved] // until the indices that they name by uuid are known
	strayFolders       []*copyState

	clusterLookups
}

// restart is a node starting, or beginning a clean shutdown.
type restart struct {
	mention
	stops bool
}

// mention is a record about a node.
type mention struct {
	node string
	at   timeline.Place
}

// index is what is known of an index as a whole.
type index struct {
	bySegments, byDocuments timeline.Place // what shows the replication type
	bySettings              string         // the replication type in a node's state file
	creations, deletions    []timeline.Place
	replacements            moments        // both of those
	closed                  timeline.Place // unless it was opened since

	configured  bool // its settings are known
	uuids       []string
	async       timeline.Place // what shows async durability
	remoteStore bool
	maxRetries  int
	following   []*dated[event.FollowerState]
}

// clustersOf reads the input once for all signatures.
var clustersOf = detectors.Shared(func(pass *detectors.Pass) []*cluster { return readClusters(pass) })

func readClusters(input detectors.Input) (clusters []*cluster) {
	byKey := map[string]*cluster{}
	for _, node := range input.Nodes(timeline.OpenSearch) {
		if byKey[node.Cluster] == nil {
			byKey[node.Cluster] = newCluster(node)
			clusters = append(clusters, byKey[node.Cluster])
		}
		byKey[node.Cluster].add(node)
	}
	for _, c := range clusters {
		c.alone = len(clusters) == 1
		c.read(input)
		slices.SortStableFunc(c.health, func(a, b health) int { return cmp.Compare(a.at.Time, b.at.Time) })
		c.readFolders(input)
		c.makeLookups()
		c.ordered = slices.SortedFunc(maps.Values(c.shards), func(a, b *shard) int { return event.CompareShards(a.ShardID, b.ShardID) })
		for _, s := range c.ordered {
			s.tracePrimary()
			s.explainConflicts()
			s.setAsideReplaced()
			s.dateAnswers()
		}
	}
	return clusters
}

func newCluster(node *timeline.Node) *cluster {
	return &cluster{
		key: node.Cluster, name: node.ClusterName,
		logs: map[string]*timeline.Node{}, members: map[string]bool{}, names: map[string]string{}, joined: map[string]timeline.Time{},
		shards: map[event.ShardID]*shard{}, indices: map[string]*index{}, throttling: map[string]timeline.Place{},
	}
}

func (c *cluster) add(node *timeline.Node) {
	if node.Observer {
		c.observers = append(c.observers, node)
	} else {
		c.servers = append(c.servers, node)
	}
	for _, stream := range node.Streams {
		if stream.Writer != "" {
			c.logs[stream.Writer], c.members[stream.Writer] = node, true
		}
		for _, identity := range stream.Identities {
			if !identity.Peer {
				identity.Name = stream.Writer
			}
			if identity.Name != "" {
				c.members[identity.Name] = true
				c.names[identity.ID] = identity.Name
			}
		}
	}
	delete(c.names, "")
}

func (c *cluster) shard(id event.ShardID) *shard {
	if c.shards[id] == nil {
		c.shards[id] = &shard{ShardID: id, cluster: c, index: c.index(id.Index), replicas: map[string]*replica{}}
	}
	return c.shards[id]
}

func (c *cluster) index(name string) *index {
	if c.indices[name] == nil {
		c.indices[name] = &index{}
	}
	return c.indices[name]
}

// scope goes in front of a remark, to say which of several clusters it is about.
func (c *cluster) scope() string {
	if c.alone {
		return ""
	}
	first := slices.Concat(c.servers, c.observers)[0].Name
	if c.name != "" {
		return fmt.Sprintf("cluster %s (%s): ", c.name, first)
	}
	return fmt.Sprintf("the cluster of %s: ", first)
}

// reportNames turns node names into those of the report, which tell namesakes
// in two clusters apart. It leaves out the unknown and the repeated.
func (c *cluster) reportNames(names ...string) (unique []string) {
	for _, name := range names {
		if name = c.reportName(name); name != "" {
			unique = append(unique, name)
		}
	}
	return phrase.Distinct(unique)
}

func (c *cluster) reportName(name string) string {
	if node := c.logs[name]; node != nil {
		return node.Name
	}
	return name
}

// versionAt returns the release that a node ran at a time, or failing that another node's.
func (c *cluster) versionAt(name string, at timeline.Time) string {
	if run := between(c.releases[name], func(r release) timeline.Time { return r.since }, 0, at); len(run) > 0 {
		return run[len(run)-1].version
	}
	if node := c.logs[name]; node != nil && node.Version != "" {
		return node.Version
	}
	return c.anyRelease
}

// usesSegments reports whether the index is known to use segment replication.
func (i *index) usesSegments() bool { return i.bySegments.Known() && !i.byDocuments.Known() }

// usesDocuments reports whether the index is known to use document replication.
func (i *index) usesDocuments() bool { return i.byDocuments.Known() && !i.bySegments.Known() }

// replacedBetween reports whether the name may stand for two indices at two times.
func (i *index) replacedBetween(from, to timeline.Time) bool {
	return i.replacements.anyIn(from+1, to-1)
}

// shard is what the input tells of one shard.
type shard struct {
	event.ShardID
	cluster *cluster
	index   *index
	shardData
	shardLookups

	conflicts, rejections, refusals, lagFailures episodes
	otherFailures                                []mention

	recoveries []*recovery
	acts       []act
	promotions []*change // one for each record, until they are joined
	replicas   map[string]*replica

	listedPrimaries  []mention
	listedMoves      []listedRecovery
	listedRecoveries []listedRecovery
	listedLags       []timeline.Event
	listing          *listing // the most telling one, if it differs or the shard has a fault
	listedAlike      []string // the primary, named or not, of each listing without a clash

	changes   []*change // of primary, oldest first; the undated come before all others
	incidents []*incident
}

func (s *shard) hasFault() bool {
	return len(s.conflicts)+len(s.rejections)+len(s.refusals)+len(s.lagFailures) > 0
}

// keepFirst sets a place unless it is set.
func keepFirst(kept *timeline.Place, at timeline.Place) {
	if !kept.Known() {
		*kept = at
	}
}
