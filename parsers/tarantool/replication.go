package tarantool

import (
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

var (
	upstreamConnected  = identifying(parsers.Event(decodeConnected), identifyUpstream)
	upstreamSubscribed = parsers.Event(decodeSubscribed)
	replicaSubscribed  = identifying(parsers.Event(decodeReplicaSubscribed), identifyReplica)
	linkPositions      = parsers.Event(decodePositions)
)

var replicationEntries = []entry{
	on(upstreamConnected, "remote master "),
	on(upstreamSubscribed, "subscribed$"),
	on(replicaSubscribed, "subscribed replica "),
	on(linkPositions, "remote vclock {"),
	on(identifying(parsers.Event(decodeReplicaJoining), identifyReplica), "joining replica "),
	on(fixed(event.ReplicaJoining{}), "sending read-view to replica ", "sending current read-view to replica ", "registering replica "),
	on(parsers.Event(decodeBootstrapping), "bootstrapping replica from "),
	on(fixed(event.Bootstrapping{}), "initializing an empty data directory"),
	on(fixed(event.Rejoining{}), "replica is too old, initiating rebootstrap"),
	on(parsers.Event(decodeReplicaRemoved), "removed replica "),
	on(parsers.Event(decodeCannotFollow), "can't follow "),
	on(fixed(event.Orphan{Entered: true}), "entering orphan mode"),
	on(fixed(event.Orphan{}), "leaving orphan mode"),
	on(fixed(event.AwaitingOwnRows{Entered: true}), "entering waiting_for_own_rows mode"),
	on(fixed(event.AwaitingOwnRows{}), "leaving waiting_for_own_rows mode"),
	on(fixed(event.Synced{}), "replica set sync complete"),
}

// decodeConnected reads both of
//
//	1.7:  remote master is 1.7.6 at 10.0.0.1:3301
//	1.10: remote master <uuid> at 10.0.0.1:3301 running Tarantool 1.10.2
func decodeConnected(record *timeline.Record) (event.Connected, bool) {
	c := after(record, "remote master ")
	connected := event.Connected{Link: linkOf(record)}
	if !c.Accept("is ") {
		connected.Instance = readInstance(&c)
	}
	return connected, c.OK()
}

func identifyUpstream(record *timeline.Record) []timeline.Identity {
	c := after(record, "remote master ")
	peer := timeline.Identity{Peer: true, ID: readUUID(&c)}
	c.Until(" at ")
	if peer.Address = string(c.Word()); !c.OK() {
		return nil
	}
	if c.Accept(" running Tarantool ") {
		peer.Version = string(c.Word())
	}
	return []timeline.Identity{peer}
}

func decodeSubscribed(record *timeline.Record) (event.Subscribed, bool) {
	return event.Subscribed{Link: linkOf(record)}, true
}

func decodeReplicaSubscribed(record *timeline.Record) (event.ReplicaSubscribed, bool) {
	c := after(record, " replica ")
	fiber, _ := fiberOf(record.Logger)
	subscribed := event.ReplicaSubscribed{Fiber: fiber, Instance: readInstance(&c)}
	from := after(record, ", peer of ")
	subscribed.From = string(from.Word())
	return subscribed, c.OK()
}

func decodeReplicaRemoved(record *timeline.Record) (event.ReplicaRemoved, bool) {
	c := after(record, " replica ")
	return event.ReplicaRemoved{Instance: readInstance(&c)}, c.OK()
}

func decodeReplicaJoining(record *timeline.Record) (event.ReplicaJoining, bool) {
	c := after(record, " replica ")
	return event.ReplicaJoining{Instance: readInstance(&c)}, c.OK()
}

// identifyReplica reads: subscribed replica <uuid> at fd 19, aka <own address>, peer of <port of no use>.
func identifyReplica(record *timeline.Record) []timeline.Identity {
	c := after(record, " replica ")
	identities := []timeline.Identity{{Peer: true, ID: readUUID(&c)}}
	if !c.OK() {
		return nil
	}
	c.Until(", aka ")
	if own := c.Until(", peer of "); c.OK() {
		identities = append(identities, timeline.Identity{Address: scan.Intern(own)})
	}
	return identities
}

func decodePositions(record *timeline.Record) (event.Positions, bool) {
	c := scan.At(record.Message) // mail clients wrap this line
	c.Until("vclock")
	positions := event.Positions{Link: linkOf(record), Remote: readVClock(&c)}
	c.Until("vclock")
	positions.Local = readVClock(&c)
	return positions, c.OK()
}

func decodeBootstrapping(record *timeline.Record) (event.Bootstrapping, bool) {
	c := after(record, " from ")
	return event.Bootstrapping{From: readInstance(&c)}, c.OK()
}

func decodeCannotFollow(record *timeline.Record) (event.CannotFollow, bool) {
	c := after(record, "can't follow ")
	stuck := event.CannotFollow{Instance: readInstance(&c)}
	c.Until(": required ")
	stuck.Required = readVClock(&c)
	c.Expect(" available ")
	stuck.Available = readVClock(&c)
	return stuck, c.OK()
}
