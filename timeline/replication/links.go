package replication

import (
	"cmp"
	"slices"
	"sync"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/wal"
)

// LinkState is what an applier is doing.
type LinkState uint8

// The states of a link.
const (
	connecting   LinkState = iota // or the input does not say
	Following                     // it has subscribed, and has not failed since
	Reconnecting                  // after an error that passes by itself
	Refused                       // it retries, but the error stays until someone acts
	Stopped                       // it does not retry
)

// Upstream is one node's link to a peer that it follows.
type Upstream struct {
	Node, Peer        *timeline.Node
	Address, Instance string
	fiber             int
	State             LinkState
	Failure           Failure // the latest, also if it has subscribed since

	Remote timeline.VClock // the peer's, when the node subscribed
}

// Flows reports whether rows can still arrive over the link with nobody's help.
func (u *Upstream) Flows() bool { return u.State != Refused && u.State != Stopped }

// Failure is why a link went down, or a start failed.
type Failure struct {
	Cause event.Cause
	Text  string
	At    timeline.Place
	Doubt string // why it may not have stopped the link, or not for good

	Row     event.RowRejected
	RowAt   timeline.Place
	RelayAt timeline.Place // the peer's own line about it
}

// Ending is where a node's log and box.info leave its replication.
type Ending struct {
	Node      *timeline.Node
	Upstreams []*Upstream
	Mended    []*Upstream // the last stop of each link that follows again
	Relays    []*Upstream // links of other nodes to this one, which it could not serve
	Away      []string    // replicas that its box.info shows as not connected, with no cause

	Position    timeline.VClock // the node has at least this
	Exact       bool            // and no more, by its files or box.info
	ReadOnly    bool
	WasWritable bool
	HadUpstream bool
	Dumped      bool // the input has its whole box.info

	began       timeline.Place // its last process
	Orphan      timeline.Place
	LongOrphan  bool
	Empty       bool // it started with no data, and has none yet
	FailedStart Failure
}

// endings is filled when it is first asked for.
type endings struct {
	once   sync.Once
	byNode map[*timeline.Node]*Ending
}

// EndingOf is empty for a node that the input only mentions.
func (s *Set) EndingOf(node *timeline.Node) *Ending {
	s.endings.once.Do(func() {
		s.endings.byNode = map[*timeline.Node]*Ending{}
		for _, node := range s.Nodes {
			s.endings.byNode[node] = s.readEnding(node)
		}
		for _, node := range s.Nodes {
			s.joinRelays(s.endings.byNode[node])
		}
	})
	return cmp.Or(s.endings.byNode[node], &Ending{Node: node})
}

// UpstreamsAtEnd returns the links of a node's last run, as far as its log or box.info shows them.
func (s *Set) UpstreamsAtEnd(node *timeline.Node) []*Upstream {
	return s.EndingOf(node).Upstreams
}

// joinRelays keeps a relay's failure only if the replica does not speak for itself.
func (s *Set) joinRelays(master *Ending) {
	master.Relays = slices.DeleteFunc(master.Relays, func(relay *Upstream) bool {
		replica := s.endings.byNode[relay.Node]
		if replica == nil || !replica.HadUpstream {
			return false
		}
		if u := replica.LinkTo(master.Node); u != nil && !u.Flows() {
			u.Failure.RelayAt = relay.Failure.At
		}
		return true
	})
}

// LinkTo returns the link to a peer, or nil.
func (e *Ending) LinkTo(peer *timeline.Node) *Upstream {
	for _, u := range e.Upstreams {
		if u.Peer == peer || peer.ID != "" && u.Peer.ID == peer.ID {
			return u
		}
	}
	return nil
}

// Follows reports whether rows come from a peer.
func (e *Ending) Follows(peer *timeline.Node) bool {
	u := e.LinkTo(peer)
	return u != nil && u.State == Following
}

// FollowsAny reports whether rows come from some peer.
func (e *Ending) FollowsAny() bool {
	return slices.ContainsFunc(e.Upstreams, func(u *Upstream) bool { return u.State == Following })
}

// Has reports whether the node is known to hold a row that it once rejected.
func (e *Ending) Has(row event.RowRejected) bool {
	return row.Origin != 0 && e.Position[row.Origin] >= row.LSN
}

// OnlyReads reports whether the input shows that a node takes no writes.
func (s *Set) OnlyReads(node *timeline.Node) bool {
	e := s.EndingOf(node)
	return e.ReadOnly || e.Exact && node.ReplicaID != 0 && e.Position[node.ReplicaID] == 0
}

// Spare reports whether a node gets all that a broken link would bring in another way.
func (s *Set) Spare(broken *Upstream) bool {
	e, f := s.EndingOf(broken.Node), broken.Failure
	awaitsRow := f.RowAt.Known() && !e.Has(f.Row)
	for _, other := range e.Upstreams {
		if other == broken || other.State != Following {
			continue
		}
		// The author sends that row too, so its link would have stopped as well.
		if awaitsRow && (f.Row.Origin == 0 || other.Peer.ReplicaID != f.Row.Origin) {
			continue
		}
		id := broken.Peer.ReplicaID
		onlyRelayed := f.RowAt.Known() && id != 0 && id != f.Row.Origin && e.Position.Max(broken.Remote).Max(s.EndingOf(broken.Peer).Position)[id] == 0
		if onlyRelayed || s.OnlyReads(broken.Peer) || s.EndingOf(other.Peer).Follows(broken.Peer) {
			return true
		}
	}
	// In a mesh the master follows its replicas, which have nothing to give it.
	return !awaitsRow && e.WasWritable && !e.ReadOnly && s.OnlyReads(broken.Peer) && s.RowsLacking(broken) == 0
}

// RowsLacking counts the rows that the peer is known to have and the node is not.
func (s *Set) RowsLacking(u *Upstream) (rows timeline.LSN) {
	has, offered := s.EndingOf(u.Node).Position, u.Remote.Max(s.EndingOf(u.Peer).Position)
	for id := timeline.ReplicaID(1); int(id) < wal.Origins; id++ {
		if id != u.Node.ReplicaID {
			rows += max(0, offered[id]-has[id])
		}
	}
	return rows
}

// BrokenLinks returns the links to or from a node that do not come back by themselves.
func (e *Ending) BrokenLinks() []*Upstream {
	return slices.DeleteFunc(slices.Concat(e.Upstreams, e.Relays), (*Upstream).Flows)
}

// WaitsToJoin reports whether a new node's log ends while every peer that it tries fails it.
func (e *Ending) WaitsToJoin() bool {
	last := e.LastFailure().At
	return e.Empty && last.Known() && HiddenAfter(last) == "" && HiddenAfter(e.began) == "" &&
		!slices.ContainsFunc(e.Upstreams, func(u *Upstream) bool { return u.State == connecting || u.State == Following })
}

// IsolatedOrphan reports whether the node is an orphan to the end, and follows no peer.
func (e *Ending) IsolatedOrphan() bool {
	_, hidden := e.Node.Coverage().HoleAfter(e.Orphan.Time)
	return e.Orphan.Known() && !e.FollowsAny() && HiddenAfter(e.Orphan) == "" && (!hidden || e.Dumped)
}

// LastFailure returns that of a link which is down, if there is one.
func (e *Ending) LastFailure() (last Failure) {
	for _, u := range e.Upstreams {
		if u.State != Following && u.Failure.Text != "" {
			last = u.Failure
		}
	}
	return last
}

// IsRefusal reports whether a peer turned the node away before it had any rows.
func (f Failure) IsRefusal() bool {
	return f.Cause == event.Denied || f.Cause == event.Stranger || f.Cause == event.ReadOnlyPeer && !f.RowAt.Known()
}

// StoppedOnDuplicate reports whether the link has stopped on a duplicate key, in a row that the node still lacks.
func (u *Upstream) StoppedOnDuplicate(end *Ending) bool {
	return u.State == Stopped && u.Failure.Cause == event.Duplicate && u.Failure.Doubt == "" && !end.Has(u.Failure.Row)
}

// StoppedOnConflict reports whether one of a node's appliers stays stopped on a duplicate key.
func (s *Set) StoppedOnConflict(node *timeline.Node) bool {
	end := s.EndingOf(node)
	return slices.ContainsFunc(end.Upstreams, func(u *Upstream) bool { return u.StoppedOnDuplicate(end) && !s.Spare(u) })
}
