package identity

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

type instances []*instance

func (all instances) unjoined() instances {
	return slices.DeleteFunc(all, func(in *instance) bool { return in.into != nil })
}

// joinBy joins the instances that share a key, but only if every two of them
// may be one: a key that fits two nodes says nothing about a third.
func (all instances) joinBy(keysOf func(*instance) []string, mayBe func(a, b *instance) bool) instances {
	sharing := map[string]instances{}
	for _, in := range all {
		for _, key := range slices.Compact(slices.Sorted(slices.Values(keysOf(in)))) {
			sharing[key] = append(sharing[key], in)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(sharing)) {
		if group := sharing[key]; len(group) > 1 && group.everyPair(mayBe) {
			for _, in := range group[1:] {
				group[0].absorb(in)
			}
		}
	}
	return all.unjoined()
}

func (all instances) everyPair(holds func(a, b *instance) bool) bool {
	var roots instances
	seen := map[*instance]bool{}
	for _, in := range all {
		if root := in.root(); !seen[root] {
			seen[root], roots = true, append(roots, root)
		}
	}
	// Of many, as a crash loop or years of rotated files give, each is compared with
	// its neighbours in time, and with the first to have stated each fact.
	const neighbours = 32
	slices.SortStableFunc(roots, func(a, b *instance) int { return cmp.Compare(a.logged.From, b.logged.From) })
	var firsts [8]*instance
	for i, a := range roots {
		fails := func(b *instance) bool { return b != nil && !holds(a, b) }
		if slices.ContainsFunc(roots[max(0, i-neighbours):i], fails) || slices.ContainsFunc(firsts[:], fails) {
			return false
		}
		for fact, stated := range [len(firsts)]bool{
			a.ID != "", a.Cluster != "", a.ClusterName != "", len(a.names) > 0,
			len(a.scripts) > 0, len(a.addresses) > 0, len(a.members.list) > 0, len(a.streams) > neighbours,
		} {
			if stated && firsts[fact] == nil {
				firsts[fact] = a
			}
		}
	}
	return true
}

// joinByUUID keeps apart instances with one UUID in two replica sets, as a
// configuration with fixed UUIDs gives when it is deployed twice.
func (all instances) joinByUUID() instances {
	for _, scope := range []func(*instance) []string{
		(*instance).homes,
		func(in *instance) []string { return []string{in.Cluster} },
		func(*instance) []string { return []string{""} },
	} {
		all = all.joinBy(func(in *instance) (keys []string) {
			for _, key := range scope(in) {
				if in.ID != "" {
					keys = append(keys, in.ID+key)
				}
			}
			return keys
		}, func(a, b *instance) bool { return !differ(a.Cluster, b.Cluster) })
	}
	return all
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }

// ownedLog is a log stream and the instance that it belongs to so far.
type ownedLog struct {
	*timeline.Stream
	owner *instance
}

// logsBy groups the log streams, each group in the order written.
func (all instances) logsBy(keyOf func(*timeline.Stream) string) (groups [][]ownedLog) {
	byKey := map[string][]ownedLog{}
	for _, in := range all {
		for _, stream := range in.streams {
			if isLog(stream) {
				key := keyOf(stream)
				byKey[key] = append(byKey[key], ownedLog{stream, in})
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		slices.SortStableFunc(byKey[key], func(a, b ownedLog) int {
			return cmp.Or(cmp.Compare(a.First.Wall, b.First.Wall), cmp.Compare(a.FirstLine, b.FirstLine))
		})
		groups = append(groups, byKey[key])
	}
	return groups
}

// logsByFileName groups the streams of each log file and its rotations.
func (all instances) logsByFileName() [][]ownedLog {
	names := map[*timeline.Source]string{}
	return all.logsBy(func(s *timeline.Stream) string {
		if names[s.Source] == "" {
			names[s.Source] = fileNameOf(s)
		}
		return names[s.Source] + "\x00" + s.Label
	})
}

// lowestHostPid is above the pids that every container hands out alike.
const lowestHostPid = 300

// joinByProcess joins what one process wrote: within a file, then across files.
func (all instances) joinByProcess() instances {
	for _, logs := range all.logsBy(func(s *timeline.Stream) string { return s.Source.Path + "\x00" + s.Label + "\x00" + s.Writer }) {
		slices.SortStableFunc(logs, func(a, b ownedLog) int { return cmp.Compare(a.FirstLine, b.FirstLine) })
		for i, log := range logs[1:] {
			if before := logs[i].owner.root(); !log.Starts && !before.contradicts(log.owner.root()) {
				before.absorb(log.owner)
			}
		}
	}
	return all.unjoined().joinBy(func(in *instance) (keys []string) {
		for _, stream := range in.streams {
			if pid, _ := strconv.Atoi(stream.Writer); isLog(stream) && pid >= lowestHostPid {
				keys = append(keys, stream.Label+"\x00"+stream.Writer)
			}
		}
		return keys
	}, (*instance).mayBe)
}

// joinFailedStarts gives a start that stored nothing to the next one in its
// log. Each such start makes up a UUID of its own, and is no new node.
func (all instances) joinFailedStarts() instances {
	for _, logs := range all.logsByFileName() {
		for i := len(logs) - 1; i > 0; i-- {
			failed, next := logs[i-1].owner.root(), logs[i].owner.root()
			if failed == next || !logs[i].Starts || !failed.storedNothing() || failed.ranBeside(next) ||
				disagree(failed.scripts, next.scripts) || disagree(failed.boundAddresses(), next.boundAddresses()) {
				continue
			}
			failed.abandoned = append(failed.abandoned, failed.ID)
			failed.Identity, failed.members = timeline.Identity{Version: failed.Version}, uuids{}
			next.absorb(failed)
		}
	}
	return all.unjoined()
}

// storedKinds show that an instance had data.
var storedKinds = []timeline.Kind{
	event.Ready{}.Kind(), event.LocalState{}.Kind(), event.Positions{}.Kind(), event.Subscribed{}.Kind(), event.ReplicaSubscribed{}.Kind(),
}

// storedNothing reports whether an instance is one process, logged from its start, that never got as far as having data.
func (in *instance) storedNothing() bool {
	first := in.streams[0]
	return in.ID != "" && !slices.ContainsFunc(in.streams, func(stream *timeline.Stream) bool {
		return !isLog(stream) || stream.Writer != first.Writer || slices.ContainsFunc(storedKinds, func(kind timeline.Kind) bool { return stream.Kinds[kind] > 0 })
	}) && slices.ContainsFunc(in.streams, func(stream *timeline.Stream) bool { return stream.Starts })
}

// joinRestarts joins the processes that wrote one log file, or its rotations,
// one after the other. Logs that overlap in time are those of several nodes.
func (all instances) joinRestarts() instances {
	for _, logs := range all.logsByFileName() {
		var owners instances
		for _, log := range logs {
			owners = append(owners, log.owner)
		}
		if !owners.everyPair(func(a, b *instance) bool { return !a.ranBeside(b) }) {
			continue
		}
		for i, log := range logs[1:] {
			before, after := logs[i].owner.root(), log.owner.root()
			switch {
			case before == after, !log.Starts && log.Source == logs[i].Source: // excerpts of two nodes in one text
			// The files of one process may each name other members.
			case !log.Starts && log.Writer != "" && log.Writer == logs[i].Writer && !before.contradicts(after), before.mayBe(after):
				before.absorb(after)
			case log.Starts && differ(before.ID, after.ID) && !disagree(before.scripts, after.scripts):
				before.successor = after
			}
		}
	}
	return all.unjoined()
}

// contradicts reports whether what two instances say about themselves sets them apart.
func (in *instance) contradicts(other *instance) bool {
	return differ(in.ID, other.ID) || differ(in.Cluster, other.Cluster) || differ(in.ClusterName, other.ClusterName) ||
		in.downstreams.has(other.ID) || other.downstreams.has(in.ID) ||
		in.isOutside(other) || other.isOutside(in) ||
		disagree(in.scripts, other.scripts) || disagree(in.boundAddresses(), other.boundAddresses())
}

// isOutside reports whether the instance is in none of the replica sets of another's sharded cluster.
func (in *instance) isOutside(other *instance) bool {
	if len(other.configured) == 0 || slices.Contains(other.configured, "") {
		return false
	}
	return in.Cluster != "" && !slices.Contains(other.configured, in.Cluster) || disagree(in.configured, other.configured)
}

// boundAddresses returns those that a log gave as numbers. A console may be
// reached by a host name or on another port.
func (in *instance) boundAddresses() []string {
	if !slices.ContainsFunc(in.streams, isLog) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(in.addresses), func(address string) bool {
		_, err := netip.ParseAddrPort(address)
		return err != nil
	})
}

// ranBeside reports whether two instances wrote different logs at one time.
// Copies of one log begin or end on the same record.
func (in *instance) ranBeside(other *instance) bool {
	if in.logged.From >= other.logged.To || other.logged.From >= in.logged.To {
		return false
	}
	beside := func(a, b *timeline.Stream) bool {
		copies := a.Writer == b.Writer && (a.First == b.First || a.Last == b.Last)
		return isLog(a) && isLog(b) && !copies && a.First.Wall < b.Last.Wall && b.First.Wall < a.Last.Wall && !isOneProcess(a, b)
	}
	if fewer, more := in.againstIndex(other); more != nil {
		return slices.ContainsFunc(fewer, func(a *timeline.Stream) bool {
			return more.during.Any(a.First.Wall, a.Last.Wall, func(b *timeline.Stream) bool { return beside(a, b) })
		})
	}
	return in.anyPair(other, beside)
}

// againstIndex returns the streams of the smaller of two instances, and the index of the larger if it needs one.
func (in *instance) againstIndex(other *instance) (fewer []*timeline.Stream, more *streamIndex) {
	if len(in.streams) > len(other.streams) {
		in, other = other, in
	}
	if len(other.streams) > fewStreams {
		other.index = other.index.extended(other.streams, func(stamp timeline.Stamp) timeline.Time { return stamp.Wall })
	}
	return in.streams, other.index
}

func (in *instance) sharesFile(other *instance) bool {
	if fewer, more := in.againstIndex(other); more != nil {
		return slices.ContainsFunc(fewer, func(a *timeline.Stream) bool { return more.sources[a.Source] })
	}
	return in.anyPair(other, func(a, b *timeline.Stream) bool { return a.Source == b.Source })
}

// isOneProcess reports whether two streams have one pid in one log, whatever their clock did.
func isOneProcess(a, b *timeline.Stream) bool {
	pid, _ := strconv.Atoi(a.Writer)
	return pid >= lowestHostPid && a.Writer == b.Writer && a.Label == b.Label && fileNameOf(a) == fileNameOf(b)
}

func (in *instance) anyPair(other *instance, holds func(a, b *timeline.Stream) bool) bool {
	return slices.ContainsFunc(in.streams, func(a *timeline.Stream) bool {
		return slices.ContainsFunc(other.streams, func(b *timeline.Stream) bool { return holds(a, b) })
	})
}

func (in *instance) mayBe(other *instance) bool {
	strangers := in.members.disjoint(&other.members) && !in.members.has(other.ID) && !other.members.has(in.ID)
	return !in.contradicts(other) && !strangers && !in.ranBeside(other)
}

// mayBeByPath is mayBe where only paths suggest it. One file holds several
// writers only if it holds several nodes.
func (in *instance) mayBeByPath(other *instance) bool {
	return in.mayBe(other) && !disagree(in.names, other.names) && !in.sharesFile(other)
}

// mayShareFolder is mayBeByPath for files that merely lie together: a node has
// one log and one dump of each kind.
func (in *instance) mayShareFolder(other *instance) bool {
	return in.mayBeByPath(other) && !in.anyPair(other, func(a, b *timeline.Stream) bool {
		if isLog(a) && isLog(b) || isLooseNamedDump(a) || isLooseNamedDump(b) {
			return true
		}
		for kind := range a.Kinds {
			if a.Dump && b.Dump && b.Kinds[kind] > 0 {
				return true
			}
		}
		return false
	})
}

// isLooseNamedDump reports whether a dump lies at the top of the input under a
// name that would have joined it to its node already.
func isLooseNamedDump(stream *timeline.Stream) bool {
	return stream.Dump && folderOf(stream.Source) == "." && !isGenericName(nameInFile(stream))
}
