package vshard

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// instance is a storage, a router or both.
type instance struct {
	*timeline.Node
	set    *replicaset    // nil for a router that is no storage
	ledger *bucket.Ledger // nil without xlogs or snapshots
	links  *replication.Set
	log    journal
	dump   dumps
	last   *view // nil if nothing shows its _bucket

	terms       []*term
	writing     []timeline.Period // in which it wrote rows of its own outside any term
	crashes     []timeline.Time   // the last row before each start that found its xlog unclosed
	zoneAssumed bool              // of the stamps in its log
}

// replicaset may have no instances: the input may only name it.
type replicaset struct {
	id, name  string // UUID and name, either of which may be unknown
	cluster   *cluster
	instances []*instance
	kept      []*instance // members as they were before they were rebuilt
	final     *view       // nil if nothing shows its _bucket
	master    *instance   // at the end; nil if unknown
	exits     []*transfer // of buckets that left it, by bucket and in order
	sendings  map[vshard.BucketID][]*record

	absentMember string // the UUID of an instance that _cluster lists and the input has nothing of
}

// cluster is the replicasets that transfers or a configuration link.
type cluster struct {
	sets       []*replicaset
	routers    []*instance
	instances  map[*timeline.Node]*instance
	configured bool // a dump lists its replicasets, so there are no others
	skews      *bucket.Skews

	buckets    map[vshard.BucketID]bool // that any of its instances ever had
	end        timeline.Time            // of its last record or row
	polls      []*poll                  // of all its rebalancers, oldest first
	episodes   []*episode
	handovers  []handover // oldest first
	blindSpots []string   // where a bucket's owner could go unseen
}

// survey returns what the input shows of its sharded clusters.
var survey = detectors.Shared(func(pass *detectors.Pass) []*cluster {
	nodes := pass.Nodes(timeline.Tarantool)
	sets, links := wal.Sets(nodes), map[*timeline.Node]*replication.Set{}
	for _, set := range sets {
		linked := replication.NewSet(set, pass.Input)
		for _, node := range set.Nodes {
			links[node] = linked
		}
	}
	ledgers := bucket.Ledgers(sets, pass)
	sharded := func(node *timeline.Node) bool { return ledgers[node] != nil || node.Count(vshardKinds...) > 0 }
	inSharded := map[string]bool{} // a replica may never have logged a line of vshard's
	for _, node := range nodes {
		if node.Cluster != "" && sharded(node) {
			inSharded[node.Cluster] = true
		}
	}

	var instances []*instance
	for _, node := range nodes {
		if sharded(node) || inSharded[node.Cluster] {
			in := &instance{Node: node, ledger: ledgers[node], links: links[node], log: readJournal(pass, node), dump: readDumps(pass, node)}
			in.dump.old = in.dumpPrecedesFiles()
			in.last, in.crashes, in.zoneAssumed = in.lastView(), in.findCrashes(), isZoneAssumed(node)
			instances = append(instances, in)
		}
	}
	clusters := group(instances)
	for _, c := range clusters {
		c.read(pass)
	}
	return clusters
})

// read works out what the signatures ask of a cluster for each bucket or key. Each step builds on those before it.
func (c *cluster) read(pass *detectors.Pass) {
	c.instances = map[*timeline.Node]*instance{}
	for _, in := range slices.Concat(c.storages(), c.routers) {
		c.instances[in.Node] = in
	}
	c.buckets, c.end, c.skews = c.findBuckets(), c.findEnd(), c.measureSkews()
	for _, set := range c.sets {
		set.readTerms(pass)
		set.findKeptFiles()
		set.sendings = recordsOf(set.rowSources(), func(change *bucket.Change) bool { return change.Replayed() && change.Status == vshard.Sending })
	}
	c.pairTransfers()
	c.readPolls()
	for _, set := range c.sets {
		set.master = set.lastMaster()
		set.final = set.finalView()
		set.absentMember = set.findAbsentMember()
	}
	c.handovers, c.blindSpots = c.findHandovers(), c.findBlindSpots()
}

// clustersIn returns the input's clusters, and tells the pass if it has none.
func clustersIn(pass *detectors.Pass) []*cluster {
	clusters := survey(pass)
	if len(clusters) == 0 {
		pass.NoBearing()
	}
	return clusters
}

func (in *instance) isStorage() bool {
	return in.ledger != nil || in.log.storage || in.dump.table != nil || in.dump.storage != nil
}

// key is the replicaset's UUID, or its name where the input has no UUID.
func (r *replicaset) key() string { return cmp.Or(r.id, r.name) }

// answersTo reports whether vshard might print the replicaset as id.
func (r *replicaset) answersTo(id string) bool { return id != "" && (id == r.id || id == r.name) }

// String names the replicaset for a reader.
func (r *replicaset) String() string {
	switch {
	case r.name != "":
		return "replicaset " + r.name
	case r.id != "":
		return "replicaset " + shortID(r.id)
	default:
		return "the replicaset of " + r.instances[0].Name
	}
}

// holder names the replicaset by its master, if that is known.
func (r *replicaset) holder() string {
	switch {
	case r.master != nil:
		return r.master.Name
	case r.key() == "":
		return r.instances[0].Name
	default:
		return r.String()
	}
}

func shortID(id string) string {
	if vshard.IsUUID(id) {
		return id[:8]
	}
	return id
}

// ledgers returns the instances that have xlogs or snapshots.
func (r *replicaset) ledgers() []*instance {
	return slices.DeleteFunc(slices.Clone(r.instances), func(in *instance) bool { return in.ledger == nil })
}

// member returns the instance with a replica id, or nil.
func (r *replicaset) member(id timeline.ReplicaID) *instance {
	for _, in := range r.instances {
		if id != 0 && in.replicaID() == id {
			return in
		}
	}
	return nil
}

// named returns the replicaset that vshard prints as id, or nil.
func (c *cluster) named(id string) *replicaset {
	return first(c.sets, func(r *replicaset) bool { return r.answersTo(id) })
}

func (c *cluster) storages() (all []*instance) {
	for _, set := range c.sets {
		all = append(all, set.instances...)
	}
	return all
}

// String names the cluster by a storage or, lacking those, by a router.
func (c *cluster) String() string {
	members := c.storages()
	if len(members) == 0 {
		members = c.routers
	}
	return "the cluster of " + slices.MinFunc(members, func(a, b *instance) int { return cmp.Compare(a.Name, b.Name) }).Name
}

func nodesOf(instances []*instance) (nodes []*timeline.Node) {
	for _, in := range instances {
		nodes = append(nodes, in.Node)
	}
	return nodes
}

// first returns the first item that matches, or the zero value.
func first[T any](items []T, matches func(T) bool) (item T) {
	if at := slices.IndexFunc(items, matches); at >= 0 {
		item = items[at]
	}
	return item
}
