package opensearch

import (
	"bytes"
	"regexp"

	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

func decodeNodeStarted(record *timeline.Record) (event.NodeStarted, bool) {
	version := event.Release(string(between(record.Message, versionText, "]")))
	return event.NodeStarted{Version: version}, version != ""
}

func decodeNodeStopping(*timeline.Record) (event.NodeStopping, bool) {
	return event.NodeStopping{}, true
}

func decodeMembersChanged(record *timeline.Record) (event.MembersChanged, bool) {
	var e event.MembersChanged
	delta, state, _ := bytes.Cut(record.Headline(), []byte(", term: "))
	delta, added, _ := bytes.Cut(delta, []byte("added {"))
	delta, removed, _ := bytes.Cut(delta, []byte("removed {"))
	e.Added, e.Removed = nodeNames(added), nodeNames(removed)
	if current := after(delta, "current ["); scan.HasPrefix(current, "]") {
		e.ManagerLost = true
	} else if names := nodeNames(current); len(names) > 0 {
		e.Manager = names[0]
	}

	c := scan.At(state)
	term := c.Uint()
	c.Expect(", version: ")
	version := c.Uint()
	c.Expect(", reason: ")
	if c.Accept("ApplyCommitRequest") || c.Accept("Publication") {
		e.Term, e.Version = int64(term), int64(version)
	}
	return e, e.ManagerLost || e.Manager != "" || len(e.Added)+len(e.Removed) > 0
}

func decodeHealthChanged(record *timeline.Record) (event.HealthChanged, bool) {
	c := scan.At(record.Message)
	c.Until("from [")
	from := c.Until("] to [")
	to := c.Until("]")
	changed := event.HealthChanged{From: scan.Intern(from), To: scan.Intern(to)}
	if shard, named := shardAt(after(after(c.Rest(), "[shards "), " [")); named {
		changed.Index, changed.Shard = shard.Index, shard.Shard
	}
	return changed, c.OK()
}

func decodeIndexCreated(record *timeline.Record) (event.IndexCreated, bool) {
	index := markedIndex(record)
	return event.IndexCreated{Index: index}, index != ""
}

func decodeIndexDeleted(record *timeline.Record) (event.IndexDeleted, bool) {
	index := markedIndex(record)
	return event.IndexDeleted{Index: index}, index != ""
}

func decodeReplicasSet(record *timeline.Record) (event.ReplicasSet, bool) {
	c := scan.At(record.Message)
	c.Until(" to [")
	set := event.ReplicasSet{Replicas: int(min(c.Uint(), 1<<20))}
	return set, c.OK()
}

// markedIndex reads [index] or [index/uuid].
func markedIndex(record *timeline.Record) string {
	marker, _ := bracketed(record.Message)
	index, _, _ := bytes.Cut(marker, []byte("/"))
	return scan.Intern(index)
}

var serverJar = regexp.MustCompile(`\[opensearch-(\d[^\]:]*)\.jar`)

// identify returns what a record says about its writer, and about the members of its cluster.
func identify(record *timeline.Record) []timeline.Identity {
	self, peers := writerOf(record), peersOf(record)
	if self == (timeline.Identity{}) {
		return peers
	}
	return append(peers, self)
}

func writerOf(record *timeline.Record) (self timeline.Identity) {
	for key, rest := range fields(record.Text) {
		value, after := nextValue(rest)
		if after == nil {
			break // it may be cut short
		}
		switch key {
		case "cluster.name":
			self.ClusterName = scan.Intern(value)
		case "cluster.uuid":
			self.Cluster = scan.Intern(value)
		case "node.id":
			self.ID = scan.Intern(value)
		}
	}
	switch line := record.Headline(); {
	case record.Starts:
		self.Version = event.Release(string(between(line, versionText, "]")))
	case scan.HasPrefix(line, "node name ["):
		self.ID, self.ClusterName = string(between(line, "node ID [", "]")), string(between(line, "cluster name [", "]"))
	case scan.HasPrefix(line, "cluster UUID set to"):
		self.Cluster = string(between(line, "[", "]"))
	case scan.HasPrefix(line, "publish_address"):
		self.Address = string(between(line, "{", "}"))
	case len(line) < len(record.Message):
		if jar := serverJar.FindSubmatch(record.Message[len(line):]); jar != nil {
			self.Version = event.Release(string(jar[1]))
		}
	}
	if self.Cluster == event.NoClusterUUID {
		self.Cluster = ""
	}
	return self
}

func peersOf(record *timeline.Record) (peers []timeline.Identity) {
	line := record.Headline()
	if scan.Contains(line, "}{") {
		for _, node := range nodePattern.FindAllSubmatch(line, -1) {
			peers = append(peers, timeline.Identity{Peer: true, Name: string(node[1]), ID: string(node[2]), Address: string(node[3])})
		}
	}
	for _, label := range [...]string{"[recover to ", "Source:["} {
		if name := between(line, label, "]"); len(name) > 0 && string(name) != remoteStore {
			peers = append(peers, timeline.Identity{Peer: true, Name: string(name)})
		}
	}
	if id := routedNode(line); id != "" {
		peers = append(peers, timeline.Identity{Peer: true, ID: id})
	}
	return peers
}
