package identity

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// tarantoolNodes joins streams by the strongest evidence first: the instance
// UUID, the process, the address, the name, and last the place in the input.
func tarantoolNodes(streams []*timeline.Stream) []*timeline.Node {
	var all instances
	for _, stream := range streams {
		all = append(all, newInstance(stream))
	}
	all = all.joinByUUID()
	all = all.joinByProcess()
	all = all.joinFailedStarts()
	all = all.joinRestarts()

	known := newDirectory(all)
	for _, in := range all {
		known.complete(in)
	}
	all = all.joinByUUID()
	all = all.joinBy(func(in *instance) []string { return in.addresses }, (*instance).mayBe)
	all = all.joinBy((*instance).fileNames, (*instance).mayBeByPath)
	all = all.joinBy((*instance).namesAtHome, (*instance).mayBeByPath)
	all = all.joinBy((*instance).allNames, (*instance).mayBeByPath)
	all = all.joinBy((*instance).homes, (*instance).mayShareFolder)

	// Of namesakes, such as a node before and after a rebootstrap, the latest keeps the plain name.
	lastSeen := map[*instance]timeline.Time{}
	for _, in := range all {
		lastSeen[in] = in.lastSeen()
	}
	slices.SortStableFunc(all, func(a, b *instance) int { return cmp.Compare(lastSeen[b], lastSeen[a]) })
	var nodes []*timeline.Node
	nodeOf := map[*instance]*timeline.Node{}
	for _, in := range all {
		known.complete(in)
		nodeOf[in] = in.node()
		nodes = append(nodes, nodeOf[in])
		markFilteredLogs(nodeOf[in])
	}
	for _, in := range all {
		if in.successor != nil && in.successor.root() != in {
			nodeOf[in].Successor = nodeOf[in.successor.root()]
		}
	}
	setReplicaSets(all, nodes, known)
	nameInstances(all, nodes)
	setAbsentInstances(all, nodes, known)
	return nodes
}

func boolRank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// instance is a set of streams that one Tarantool node wrote.
type instance struct {
	streams []*timeline.Stream
	timeline.Identity
	names       []string // from its configuration or its console's prompt
	scripts     []string // which often bear its name
	addresses   []string
	members     uuids           // in its replica set, possibly its own too
	downstreams uuids           // that replicate from it, so not its own
	configured  []string        // the replica sets of its sharded cluster, one of which is its own
	abandoned   []string        // UUIDs of its starts that failed before they stored anything
	logged      timeline.Period // from the earliest to the latest wall time in its logs

	index     *streamIndex // nil while it has few streams
	into      *instance    // set once it has been joined to another
	successor *instance    // took over its log file under a new UUID
	latest    *instance    // the last of its successors, once asked for
}

func identitiesOf(stream *timeline.Stream) []timeline.Identity {
	if stream.WAL == nil {
		return stream.Identities
	}
	return append(slices.Clip(stream.WAL.Identities), timeline.Identity{ID: stream.WAL.Instance, Version: stream.WAL.Version})
}

// hasFirstRow marks the founder of a replica set: whoever joins starts after the row that registers it.
func hasFirstRow(file *timeline.WALFile) bool {
	return !file.Snapshot && file.Start.Sum() == 0 && file.End[1] > 0 && file.End.Sum() == timeline.LSN(file.Rows)
}

func newInstance(stream *timeline.Stream) *instance {
	in := &instance{streams: []*timeline.Stream{stream}}
	if isLog(stream) {
		in.logged = timeline.Period{From: stream.First.Wall, To: stream.Last.Wall}
	}
	for _, said := range identitiesOf(stream) {
		if said.Peer && stream.Kinds[vshard.StorageInfo{}.Kind()] > 0 {
			in.configured = append(in.configured, said.Cluster)
		}
		switch {
		case !said.Peer:
			in.learn(said)
		case said.ID == "":
			if !stream.Dump && said.Name != "" && !isGenericName(said.Name) {
				in.scripts = addNew(in.scripts, said.Name)
			}
		case said == timeline.Identity{Peer: true, ID: said.ID}:
			in.downstreams.add(said.ID)
			in.members.add(said.ID)
		case said.ReplicaID != 0 || said.Version != "": // a row of _cluster, or an upstream's greeting
			in.members.add(said.ID)
		}
	}
	return in
}

// learn fills in what is not yet known about the instance.
func (in *instance) learn(said timeline.Identity) {
	in.ID = cmp.Or(in.ID, said.ID)
	in.Cluster = cmp.Or(in.Cluster, said.Cluster)
	in.ClusterName = cmp.Or(in.ClusterName, said.ClusterName)
	in.ReplicaID = cmp.Or(in.ReplicaID, said.ReplicaID)
	in.Version = cmp.Or(in.Version, said.Version)
	if said.Name != "" {
		in.names = addNew(in.names, said.Name)
	}
	if isSpecificAddress(said.Address) {
		in.addresses = addNew(in.addresses, said.Address)
	}
}

// isSpecificAddress rules out a bare port and the addresses that mean "any".
func isSpecificAddress(address string) bool {
	if strings.Contains(address, "/") {
		return address != "unix/:(socket)"
	}
	if numeric, err := netip.ParseAddrPort(address); err == nil {
		return !numeric.Addr().IsUnspecified()
	}
	host, port, _ := strings.Cut(address, ":")
	_, err := strconv.Atoi(port)
	return err == nil && host != ""
}

func (in *instance) root() *instance {
	for in.into != nil {
		in = in.into
	}
	return in
}

func (in *instance) absorb(other *instance) {
	if in, other = in.root(), other.root(); in == other {
		return
	}
	other.into = in
	in.learn(other.Identity)
	in.streams = append(in.streams, other.streams...)
	in.names = addNew(in.names, other.names...)
	in.scripts = addNew(in.scripts, other.scripts...)
	in.addresses = addNew(in.addresses, other.addresses...)
	in.members.add(other.members.list...)
	in.downstreams.add(other.downstreams.list...)
	for _, set := range other.configured {
		if !slices.Contains(in.configured, set) {
			in.configured = append(in.configured, set)
		}
	}
	in.abandoned = append(in.abandoned, other.abandoned...)
	in.logged = in.logged.Widen(other.logged)
	in.successor = cmp.Or(in.successor, other.successor)
}

func (in *instance) lastSeen() (last timeline.Time) {
	for _, stream := range in.streams {
		last = max(last, stream.Last.Nominal())
	}
	return last
}

func isLog(stream *timeline.Stream) bool { return stream.WAL == nil && !stream.Dump }

func (in *instance) node() *timeline.Node {
	node := &timeline.Node{ID: in.ID, ReplicaID: in.ReplicaID, Addresses: slices.Sorted(slices.Values(in.addresses)), Version: in.Version}
	slices.SortStableFunc(in.streams, func(a, b *timeline.Stream) int {
		return cmp.Or(cmp.Compare(a.Source.Path, b.Source.Path), cmp.Compare(a.FirstLine, b.FirstLine))
	})
	var latest timeline.Time
	for _, stream := range in.streams {
		if stream.WAL != nil {
			node.WAL = append(node.WAL, stream.WAL)
		} else {
			node.Streams = append(node.Streams, stream)
		}
		for _, said := range identitiesOf(stream) {
			if !said.Peer && said.Version != "" && stream.First.Nominal() >= latest {
				node.Version, latest = said.Version, stream.First.Nominal()
			}
		}
	}
	if node.ReplicaID == 0 && slices.ContainsFunc(node.WAL, hasFirstRow) {
		node.ReplicaID = 1
	}
	slices.SortStableFunc(node.WAL, func(a, b *timeline.WALFile) int {
		return cmp.Or(
			cmp.Compare(a.Start.Sum(), b.Start.Sum()),
			cmp.Compare(boolRank(b.Snapshot), boolRank(a.Snapshot)),
			cmp.Compare(a.First, b.First),
			cmp.Compare(a.Rows, b.Rows))
	})
	return node
}

// uuids is a set in order of appearance. Most have a few, and a master's may have one for each rebuild of a replica.
type uuids struct {
	list []string
	many map[string]bool // nil while the list is short
}

func (u *uuids) has(id string) bool {
	return u.many[id] || u.many == nil && slices.Contains(u.list, id)
}

func (u *uuids) add(ids ...string) {
	const few = 32
	for _, id := range ids {
		if u.has(id) {
			continue
		}
		if u.list = append(u.list, id); len(u.list) == few {
			u.many = map[string]bool{}
		}
		for u.many != nil && len(u.many) < len(u.list) {
			u.many[u.list[len(u.many)]] = true
		}
	}
}

// disjoint reports whether both sets have members and none in common.
func (u *uuids) disjoint(other *uuids) bool {
	if len(other.list) < len(u.list) {
		u, other = other, u
	}
	return len(u.list) > 0 && !slices.ContainsFunc(u.list, other.has)
}
