package replication

import (
	"cmp"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

// readDumps lays box.info over what the log says. A dump has no time, so only
// the vclocks tell which of the two is later.
func (r *endingReader) readDumps(dumps []timeline.Event) {
	infoOf := func(e timeline.Event) event.BoxInfo { return e.Payload.(event.BoxInfo) }
	for i, e := range slices.Backward(dumps) {
		if !infoOf(e).Partial {
			dumps = dumps[i:]
			break
		}
	}
	for _, e := range dumps {
		r.readDump(infoOf(e), e.Place)
	}
}

func atLine(at timeline.Place, line int) timeline.Place {
	at.Line = line
	return at
}

func (r *endingReader) readDump(info event.BoxInfo, at timeline.Place) {
	end := r.end
	for _, peer := range info.Peers {
		if peer.Upstream.Status != "" && !r.outdates(info, peer) {
			r.readUpstream(info, peer, atLine(at, peer.Upstream.Line))
		}
		switch cause := event.CauseOf("", peer.Downstream.Message); {
		case peer.Downstream.Status == "follow":
			delete(r.relays, peer.Instance)
		case peer.Downstream.Status == "":
		case peer.Downstream.Message == "" || cause.Passes():
			end.Away = append(end.Away, peer.Instance)
		default:
			r.relays[peer.Instance] = &Upstream{Failure: Failure{Cause: cause, Text: peer.Downstream.Message, At: atLine(at, peer.Downstream.Line)}}
			if mayBeRebuilt(info, peer) {
				r.relays[peer.Instance].Failure.Doubt = "The node follows a member that joined later and not this one, so it may have been built anew."
			}
		}
	}
	if info.Partial && info.Status == "" || info.VClock.Covers(end.Position) {
		if info.ReadOnly || info.Writable {
			r.readOnly, end.WasWritable = info.ReadOnly && info.Status != "orphan", end.WasWritable || info.Writable
		}
		switch info.Status {
		case "orphan":
			r.orphan, end.LongOrphan = atLine(at, info.StatusLine), time.Duration(info.Uptime)*time.Second >= orphanPatience
		case "running":
			r.orphan = timeline.Place{}
		}
	}
	end.Position = end.Position.Max(info.VClock)
	if !info.Partial {
		end.Exact, end.Dumped = true, true
	}
}

// mayBeRebuilt reports whether a member has left a mesh, and a later one is in it. _cluster keeps an instance that was wiped.
func mayBeRebuilt(info event.BoxInfo, member event.Peer) bool {
	return member.Upstream.Status == "" && slices.ContainsFunc(info.Peers, func(later event.Peer) bool {
		return later.ID > member.ID && later.Upstream.Status != "" && later.Downstream.Status == "follow"
	})
}

// outdates reports whether the node has had rows over a link since a dump was made.
func (r *endingReader) outdates(info event.BoxInfo, peer event.Peer) bool {
	if peer.ID != 0 && r.end.Position[peer.ID] > info.VClock[peer.ID] && (info.VClock[peer.ID] > 0 || !info.Partial) {
		return true
	}
	foreign := r.end.Position
	foreign[r.end.Node.ReplicaID] = 0
	return !info.Partial && len(info.Peers) == 1 && !info.VClock.Covers(foreign)
}

func (r *endingReader) readUpstream(info event.BoxInfo, peer event.Peer, at timeline.Place) {
	index := slices.IndexFunc(r.links, func(u *Upstream) bool {
		return peer.Instance != "" && u.Instance == peer.Instance || peer.Address != "" && u.Address == peer.Address
	})
	if index < 0 {
		index, r.links = len(r.links), append(r.links, &Upstream{Node: r.end.Node, Address: peer.Address})
	}
	u := r.links[index]
	u.Instance = cmp.Or(u.Instance, peer.Instance)
	logged := u.Failure.At.Known() && u.Failure.At.Source != at.Source
	f := Failure{Cause: event.CauseOf("", peer.Upstream.Message), Text: peer.Upstream.Message, At: at}
	state := connecting
	switch status := peer.Upstream.Status; {
	case status == "follow", status == "sync":
		state = Following
	case status == "stopped":
		state = Stopped
	case f.Text == "", f.Cause.Passes(), f.Cause == event.OtherCause && status == "disconnected":
		state = Reconnecting
	case status != "off":
		state = Refused
	}
	broken, row := state == Stopped || state == Refused, u.Failure.Row
	switch {
	case broken && !u.Flows(): // the log says more
		u.Failure.Doubt = ""
	case broken && logged && u.State == Following && u.Failure.Cause == f.Cause: // the log shows that stop, and its end
	case broken:
		u.State, u.Failure = state, f
	case u.Flows(), !logged, u.Failure.Doubt != "", row.Origin != 0 && info.VClock[row.Origin] >= row.LSN:
		u.State = state
	case row.Origin == 0:
		u.Failure.Doubt = "A box.info of the node does not show it, and may be older or newer than the log."
	}
}
