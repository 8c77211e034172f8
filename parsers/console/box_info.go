package console

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/plain"
)

var connectionStatuses = []string{
	"follow", "sync", "stopped", "disconnected", "loading", "off", "ready", "auth", "connect", "connecting", "connected",
	"initial_join", "final_join", "joined", "wait_snapshot", "fetch_snapshot", "fetched_snapshot", "register", "registered",
}

func isConnection(v value) bool { return slices.Contains(connectionStatuses, v.get("status").text()) }

func isMember(v value) bool {
	return isConnection(v.get("upstream")) || isConnection(v.get("downstream"))
}

func listsMembers(v value) bool {
	for key, entry := range v.fields() {
		if _, err := strconv.Atoi(key); err == nil && isMember(entry) {
			return true
		}
	}
	return false
}

// recogniseBoxInfo knows box.info and each level below it, down to one upstream.
func recogniseBoxInfo(result value, a *answer) dump {
	switch {
	case result.get("uuid").present() && result.get("vclock").present():
		return readBoxInfo(result, result.get("replication"), a)
	case listsMembers(result.get("replication")):
		return readBoxInfo(result, result.get("replication"), a)
	case listsMembers(result):
		return readBoxInfo(value{}, result, a)
	case isMember(result):
		return readMember(result, result.get("upstream"), a)
	case isConnection(result) && (result.get("peer").present() || strings.Contains(a.command, "upstream")):
		return readMember(value{}, result, a)
	}
	return dump{}
}

func replicaID(text string) timeline.ReplicaID {
	if id, err := strconv.Atoi(text); err == nil && id > 0 && id < len(timeline.VClock{}) {
		return timeline.ReplicaID(id)
	}
	return 0
}

func identityOf(entry, set value) timeline.Identity {
	return timeline.Identity{
		ID: entry.get("uuid").text(), Name: entry.get("name").text(), ReplicaID: replicaID(entry.get("id").text()),
		Cluster: set.get("uuid").text(), ClusterName: set.get("name").text(),
	}
}

// readBoxInfo reads a table of members and, if it is present, the box.info around it.
func readBoxInfo(result, members value, a *answer) dump {
	readOnly, status := result.get("ro"), result.get("status")
	info := event.BoxInfo{
		Status: status.text(), StatusLine: a.lineOf(status), Uptime: result.get("uptime").count(),
		ReadOnly: readOnly.text() == "true", Writable: readOnly.text() == "false", Partial: !a.closed || !members.present(),
	}
	set := result.get("replicaset") // Tarantool 3, where "cluster" is the whole deployment
	if !set.present() {
		set = result.get("cluster")
	}
	self := identityOf(result, set)
	self.Version, self.Address = result.get("version").text(), result.get("listen").text()

	var peers, unconnected []timeline.Identity
	for key, entry := range members.fields() {
		member := identityOf(entry, set)
		if member.ReplicaID = cmp.Or(member.ReplicaID, replicaID(key)); !entry.get("status").present() && entry.present() {
			info.VClock[member.ReplicaID] = timeline.LSN(entry.get("lsn").count())
		}
		if member.ID != "" && member.ID == self.ID {
			continue
		}
		if peer := peerOf(member, entry.get("upstream"), entry.get("downstream"), a); isMember(entry) {
			info.Peers, member.Address = append(info.Peers, peer), peer.Address
		} else if member.ID != "" {
			unconnected = append(unconnected, member)
		}
		if member.Peer = true; member.ID != "" {
			peers = append(peers, member)
		}
	}
	// A node has no connection to itself.
	if self.ID == "" && len(unconnected) == 1 && !info.Partial {
		self.ID, self.Name, self.ReplicaID = unconnected[0].ID, unconnected[0].Name, unconnected[0].ReplicaID
		peers = slices.DeleteFunc(peers, func(peer timeline.Identity) bool { return peer.ID == self.ID })
	}
	for key, lsn := range result.get("vclock").fields() {
		id := replicaID(key)
		info.VClock[id] = max(info.VClock[id], timeline.LSN(lsn.count()))
	}
	info.VClock[0] = 0

	d := dump{shape: memberTable, payload: info, identities: peers, more: errorsIn(info)}
	if self != (timeline.Identity{}) {
		d.identities = slices.Insert(d.identities, 0, self)
	}
	if result.get("uuid").present() && result.get("vclock").present() {
		d.shape, d.more = boxInfo, append(d.more, located{a.line, instanceInfo(info, a.lineOf(readOnly))})
	}
	return d
}

func instanceInfo(info event.BoxInfo, roleLine int) vshard.InstanceInfo {
	instance := vshard.InstanceInfo{RoleLine: roleLine, VClock: info.VClock}
	if info.Writable {
		instance.Role = vshard.Master
	} else if info.ReadOnly {
		instance.Role = vshard.Replica
	}
	return instance
}

// readMember reads one entry of box.info.replication, or only its upstream.
func readMember(entry, upstream value, a *answer) dump {
	member := identityOf(entry, value{})
	peer := peerOf(member, upstream, entry.get("downstream"), a)
	info := event.BoxInfo{Peers: []event.Peer{peer}, Partial: true}
	if member.ReplicaID != 0 {
		info.VClock[member.ReplicaID] = timeline.LSN(entry.get("lsn").count())
	}
	d := dump{shape: oneMember, payload: info, more: errorsIn(info)}
	if member.Peer, member.Address = true, peer.Address; member.ID != "" {
		d.identities = []timeline.Identity{member}
	}
	return d
}

func peerOf(member timeline.Identity, upstream, downstream value, a *answer) event.Peer {
	connection := func(v value) event.Connection {
		if !isConnection(v) {
			return event.Connection{}
		}
		c := event.Connection{Status: v.get("status").text(), Line: a.lineOf(v.get("status"))}
		if message := v.get("message"); message.present() {
			c.Message, c.Line = plain.MaskSecrets(message.text()), a.lineOf(message)
		}
		return c
	}
	return event.Peer{
		ID: member.ReplicaID, Instance: member.ID, Address: withoutUser(upstream.get("peer").text()),
		Upstream: connection(upstream), Downstream: connection(downstream),
	}
}

// errorsIn returns the events that the node's log has for the same errors.
func errorsIn(info event.BoxInfo) (events []located) {
	for _, peer := range info.Peers {
		// An applier that follows again may still show its last error.
		if payload := event.ErrorOf(peer.Upstream.Message, event.Applier, event.Link{Upstream: peer.Address}); payload != nil && peer.Upstream.Status != "follow" {
			events = append(events, located{peer.Upstream.Line, payload})
		}
		if gap, ok := event.ErrorOf(peer.Downstream.Message, event.Relay, event.Link{}).(event.WALGap); ok {
			events = append(events, located{peer.Downstream.Line, gap})
		}
	}
	return events
}
