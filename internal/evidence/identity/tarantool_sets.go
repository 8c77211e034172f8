package identity

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// directory is what all streams say about instances with a known UUID.
type directory struct {
	about     map[string][]timeline.Identity
	atAddress map[string][]string
	knownTo   map[string][]string // UUIDs of the writers that gave an instance's address; "" for one without
	setNamed  map[string][]string // UUIDs of the replica sets with a name

	placed    map[[2]string]bool // the entries of atAddress
	witnessed map[[2]string]bool // those of knownTo
}

func newDirectory(all instances) directory {
	d := directory{
		map[string][]timeline.Identity{}, map[string][]string{}, map[string][]string{}, map[string][]string{}, map[[2]string]bool{}, map[[2]string]bool{},
	}
	for _, in := range all {
		for _, stream := range in.streams {
			for _, said := range identitiesOf(stream) {
				d.add(said, in)
			}
		}
	}
	return d
}

func (d directory) add(said timeline.Identity, by *instance) {
	if said.Cluster != "" && said.ClusterName != "" {
		d.setNamed[said.ClusterName] = addNew(d.setNamed[said.ClusterName], said.Cluster)
	}
	if said.ID == "" {
		return
	}
	if !slices.Contains(d.about[said.ID], said) {
		d.about[said.ID] = append(d.about[said.ID], said)
	}
	if isSpecificAddress(said.Address) {
		if entry := [2]string{said.Address, said.ID}; !d.placed[entry] {
			d.placed[entry], d.atAddress[said.Address] = true, append(d.atAddress[said.Address], said.ID)
		}
		if entry := [2]string{said.ID, by.ID}; !d.witnessed[entry] {
			d.witnessed[entry], d.knownTo[said.ID] = true, append(d.knownTo[said.ID], by.ID)
		}
	}
}

// complete adds what others say about an instance. One without a UUID takes
// that of the only instance known at its address.
func (d directory) complete(in *instance) {
	if in.ID == "" {
		var ids []string
		for _, address := range in.addresses {
			ids = addNew(ids, d.atAddress[address][:min(2, len(d.atAddress[address]))]...)
		}
		if len(ids) != 1 || in.downstreams.has(ids[0]) || !d.vouchesFor(in, ids[0]) {
			return
		}
		in.ID = ids[0]
	}
	for _, said := range d.about[in.ID] {
		if !differ(in.Cluster, said.Cluster) {
			in.learn(said)
		}
	}
}

// vouchesFor guards against an unrelated cluster on the same addresses: an
// instance that knows its peers must have been seen among them.
func (d directory) vouchesFor(in *instance, id string) bool {
	if len(in.members.list) == 0 || in.members.has(id) {
		return true
	}
	return slices.ContainsFunc(d.knownTo[id], func(witness string) bool { return witness == "" || in.members.has(witness) })
}

// setReplicaSets gives one Cluster to the nodes that replicate from each other.
// It is the replica set's UUID if any of them states it.
func setReplicaSets(all instances, nodes []*timeline.Node, known directory) {
	for i, in := range all {
		nodes[i].Cluster, nodes[i].ClusterName = in.Cluster, in.ClusterName
		if sets := known.setNamed[in.ClusterName]; in.Cluster == "" && len(sets) == 1 {
			nodes[i].Cluster = sets[0]
		}
	}
	linked := newMembership(all)
	var stated []int
	for i, node := range nodes {
		if node.Cluster != "" {
			stated = append(stated, i)
		}
	}
	linked.spread(nodes, stated...)
	for i, in := range all {
		switch {
		case nodes[i].Cluster != "":
			continue
		case in.ClusterName != "":
			nodes[i].Cluster = in.ClusterName
		case len(in.members.list) > 0:
			nodes[i].Cluster = unnamedSetPrefix + slices.Min(in.members.list)
		default:
			continue
		}
		linked.spread(nodes, i)
	}
	names := map[string]string{}
	for _, node := range nodes {
		names[node.Cluster] = cmp.Or(names[node.Cluster], node.ClusterName)
	}
	for _, node := range nodes {
		node.ClusterName = names[node.Cluster]
	}
}

// unnamedSetPrefix starts the Cluster of a replica set known only by a member.
const unnamedSetPrefix = "replica set of "

// membership links the instances that are, or that name, one member.
type membership struct {
	all      instances
	knownFor map[string][]int // indexes into all, by UUID; an entry goes once it has been followed
}

func newMembership(all instances) membership {
	m := membership{all, map[string][]int{}}
	for i, in := range all {
		for _, id := range in.ownAndMembers() {
			m.knownFor[id] = append(m.knownFor[id], i)
		}
	}
	return m
}

func (in *instance) ownAndMembers() []string { return addNew(slices.Clone(in.members.list), in.ID) }

// spread gives the Cluster of some nodes to all that are linked to them and have none.
func (m membership) spread(nodes []*timeline.Node, from ...int) {
	for ; len(from) > 0; from = from[1:] {
		for _, id := range m.all[from[0]].ownAndMembers() {
			for _, i := range m.knownFor[id] {
				if nodes[i].Cluster == "" {
					nodes[i].Cluster, from = nodes[from[0]].Cluster, append(from, i)
				}
			}
			delete(m.knownFor, id)
		}
	}
}
