package vshard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// grouping sorts instances into replicasets, and those into clusters. Bucket
// ids and addresses repeat between clusters, so only a transfer or a
// configuration that names two replicasets links them.
type grouping struct {
	called   map[string][]*replicaset // by each id and name that they have had
	clusters []*cluster
}

func group(instances []*instance) []*cluster {
	g := grouping{called: map[string][]*replicaset{}}
	g.placeStorages(instances)
	for _, in := range instances {
		if in.set != nil {
			peers := slices.Concat(in.peers(), in.dump.configuration())
			c := g.link(in, in.set.cluster, peers)
			c.configured = c.configured || in.dump.storage != nil
		}
	}
	for _, in := range instances {
		g.placeRouter(in)
	}
	g.joinComplementary()
	g.placeLoneRouters()
	for _, c := range g.clusters {
		c.placeByElimination()
		c.placeByLikeness()
		slices.SortStableFunc(c.sets, func(a, b *replicaset) int { return cmp.Compare(a.key(), b.key()) })
	}
	return slices.DeleteFunc(g.clusters, func(c *cluster) bool { return len(c.storages())+len(c.routers) == 0 })
}

func (g *grouping) placeStorages(instances []*instance) {
	byCluster := map[string][]*instance{}
	for _, in := range instances {
		byCluster[in.Cluster] = append(byCluster[in.Cluster], in)
	}
	for _, key := range slices.Sorted(maps.Keys(byCluster)) {
		if members := byCluster[key]; key != "" && slices.ContainsFunc(members, (*instance).isStorage) {
			if !vshard.IsUUID(key) { // it may be a label made up for a replicaset known only by its members
				key = members[0].ClusterName
			}
			set := g.add(key)
			for _, in := range members {
				set.admit(in)
			}
			g.note(set)
		}
	}
	for _, in := range byCluster[""] {
		if !in.isStorage() {
			continue
		}
		if id := cmp.Or(in.dump.replicaset(), in.ClusterName); id != "" {
			g.find(in, id).admit(in)
			g.note(in.set)
		} else {
			g.add("").admit(in)
		}
	}
}

func (r *replicaset) admit(in *instance) {
	in.set, r.instances, r.name = r, append(r.instances, in), cmp.Or(in.ClusterName, r.name)
}

// add makes a replicaset, in a cluster of its own.
func (g *grouping) add(id string) *replicaset {
	set := &replicaset{name: id, cluster: &cluster{}}
	if vshard.IsUUID(id) {
		set.id, set.name = id, ""
	}
	set.cluster.sets = []*replicaset{set}
	g.clusters = append(g.clusters, set.cluster)
	g.note(set)
	return set
}

// note lets find know what a replicaset is called now.
func (g *grouping) note(set *replicaset) {
	for _, id := range []string{set.id, set.name} {
		if id != "" && !slices.Contains(g.called[id], set) {
			g.called[id] = append(g.called[id], set)
		}
	}
}

// find returns the replicaset that an instance means by id. A UUID is
// unambiguous. A name may recur in another cluster: then the replicaset whose
// files lie nearest is meant, and none if two lie equally near.
func (g *grouping) find(asker *instance, id string) *replicaset {
	var nearest []*replicaset
	best := -1
	for _, set := range g.called[id] {
		if !set.answersTo(id) {
			continue
		}
		switch closeness := set.closenessTo(asker); {
		case closeness > best:
			nearest, best = []*replicaset{set}, closeness
		case closeness == best:
			nearest = append(nearest, set)
		}
	}
	if len(nearest) == 1 {
		return nearest[0]
	}
	return g.add(id)
}

// closenessTo counts the folders that the replicaset's files share with an instance's.
func (r *replicaset) closenessTo(other *instance) (closeness int) {
	if other.set != nil && other.set.cluster == r.cluster {
		return 1 << 30
	}
	for _, in := range r.cluster.storages() {
		a, b := pathOf(in.Node), pathOf(other.Node)
		shared := 0
		for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
			if a[i] == '/' || a[i] == '!' {
				shared++
			}
		}
		closeness = max(closeness, shared)
	}
	return closeness
}

func pathOf(node *timeline.Node) string {
	if len(node.WAL) > 0 {
		return node.WAL[0].Source.Path
	}
	return node.Streams[0].Source.Path
}

// link puts the replicasets that an instance names into one cluster, which may be nil at first.
func (g *grouping) link(asker *instance, c *cluster, ids []string) *cluster {
	for _, id := range ids {
		if id == "" || c != nil && c.named(id) != nil {
			continue
		}
		other := g.find(asker, id).cluster
		if c == nil {
			c = other
		} else {
			c.absorb(other)
		}
	}
	return c
}

// peers returns the replicasets that a storage exchanged buckets with.
func (in *instance) peers() []string {
	peers := maps.Clone(in.log.peers)
	if in.ledger != nil {
		for _, id := range in.ledger.Buckets() {
			for _, change := range in.ledger.Changes(id) {
				peers[change.Peer] = true
			}
		}
	}
	if in.dump.table != nil {
		for _, state := range in.dump.table.buckets {
			peers[state.Peer] = true
		}
	}
	return slices.Sorted(maps.Keys(peers))
}

// placeRouter links what each of a process's routers names. Cartridge runs one per vshard group.
func (g *grouping) placeRouter(in *instance) {
	configurations := make([][]string, 0, len(in.log.routers)+len(in.dump.routers))
	for _, name := range slices.Sorted(maps.Keys(in.log.routers)) {
		configurations = append(configurations, slices.Sorted(maps.Keys(in.log.routers[name].sets)))
	}
	for _, info := range in.dump.routers {
		configurations = append(configurations, idsOf(info.Replicasets))
	}
	placed := false
	for i, ids := range configurations {
		if c := g.link(in, nil, ids); c != nil {
			placed = true
			c.configured = c.configured || i >= len(in.log.routers)
			if !slices.Contains(c.routers, in) {
				c.routers = append(c.routers, in)
			}
		}
	}
	switch {
	case placed || !in.log.router:
	case in.set != nil:
		in.set.cluster.routers = append(in.set.cluster.routers, in)
	default:
		g.clusters = append(g.clusters, &cluster{routers: []*instance{in}})
	}
}

// joinComplementary joins the clusters if, between them, they have each bucket from 1 on exactly
// once. Nothing else links a replicaset that has never sent or received one.
func (g *grouping) joinComplementary() {
	parts := slices.DeleteFunc(slices.Clone(g.clusters), func(c *cluster) bool { return len(c.findBuckets()) == 0 })
	count, highest := 0, vshard.BucketID(0)
	all := map[vshard.BucketID]bool{}
	for _, c := range parts {
		if c.configured {
			return
		}
		for id := range c.findBuckets() {
			count, highest, all[id] = count+1, max(highest, id), true
		}
	}
	if len(parts) > 1 && count == len(all) && count == int(highest) {
		for _, other := range parts[1:] {
			parts[0].absorb(other)
		}
	}
}

func (c *cluster) absorb(other *cluster) {
	for _, set := range other.sets {
		set.cluster = c
	}
	c.sets, c.routers = append(c.sets, other.sets...), append(c.routers, other.routers...)
	c.configured = c.configured || other.configured
	other.sets, other.routers = nil, nil
}

// placeLoneRouters settles the routers whose logs name no replicaset. They are
// of the input's cluster if it has just one. Among several they count only if they report a fault.
func (g *grouping) placeLoneRouters() {
	withStorages := slices.DeleteFunc(slices.Clone(g.clusters), func(c *cluster) bool { return len(c.storages()) == 0 })
	for _, c := range g.clusters {
		if len(c.sets) > 0 || len(c.routers) == 0 || len(withStorages) == 0 {
			continue
		}
		if log := &c.routers[0].log; len(withStorages) == 1 {
			withStorages[0].routers, c.routers = append(withStorages[0].routers, c.routers...), nil
		} else if log.alert == nil && len(log.errors) == 0 {
			c.routers = nil
		}
	}
}

// placeByElimination finds the replicaset of a master whose dump does not name
// it, as none does before vshard 0.1.27 unless it has an alert. That succeeds
// if every other configured replicaset has a master with quite other buckets.
func (c *cluster) placeByElimination() {
	for _, nameless := range slices.Clone(c.sets) {
		if nameless.key() != "" || nameless.instances[0].dump.role() != vshard.Master {
			continue
		}
		in := nameless.instances[0]
		var candidates []*replicaset
		for _, id := range in.dump.configuration() {
			set := c.named(id)
			if !slices.ContainsFunc(set.instances, in.isOtherMaster) {
				candidates = append(candidates, set)
			}
		}
		if len(candidates) == 1 {
			candidates[0].admit(in)
			c.sets = slices.DeleteFunc(c.sets, func(set *replicaset) bool { return set == nameless })
		}
	}
}

// placeByLikeness puts a replica whose dump does not name its replicaset with
// the master that has much the same buckets. If there is none, the replica says
// nothing about any owner, and is left out.
func (c *cluster) placeByLikeness() {
	c.sets = slices.DeleteFunc(slices.Clone(c.sets), func(nameless *replicaset) bool {
		if nameless.key() != "" || len(nameless.instances) > 1 {
			return false
		}
		in := nameless.instances[0]
		if in.dump.role() != vshard.Replica || in.ledger != nil || in.log.storage || len(in.dump.configuration()) == 0 {
			return false
		}
		for _, master := range c.storages() {
			if master.dump.role() == vshard.Master && in.dump.table != nil && master.dump.table != nil && in.dump.table.resembles(master.dump.table) {
				master.set.admit(in)
				break
			}
		}
		return true
	})
}

func (in *instance) isOtherMaster(other *instance) bool {
	return other.dump.role() == vshard.Master && in.dump.table != nil && other.dump.table != nil &&
		in.dump.table.differsFrom(other.dump.table)
}
