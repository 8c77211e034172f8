package replication

import (
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Incarnation is what the logs say of one data folder, from its bootstrap until it is wiped.
type Incarnation struct {
	Node    *timeline.Node
	Highest timeline.VClock
	SeenAt  [wal.Origins]timeline.Place // of each component of Highest
	// SeenWith is the whole vclock in which each component of Highest first stood.
	SeenWith [wal.Origins]*timeline.VClock

	First, Last timeline.VClock // of those that the node logged itself
	LastAt      timeline.Place
	MayWrite    bool           // it may have taken writes since LastAt
	Born        timeline.Place // its bootstrap, if the log has it
}

func (l *Incarnation) reach(clock timeline.VClock, at timeline.Place) {
	for origin := 1; origin < wal.Origins; origin++ {
		if clock[origin] > l.Highest[origin] {
			l.Highest[origin], l.SeenAt[origin], l.SeenWith[origin] = clock[origin], at, &clock
		}
	}
}

// Regression is a node starting with fewer rows of its own than it has had.
type Regression struct {
	wal.Span
	Node      *timeline.Node
	High, Low timeline.Place
}

// Join is a replica being built from the node.
type Join struct {
	Instance   string
	At         timeline.Place
	Subscribed bool
	Own        timeline.LSN // the node's own rows that the replica then had
}

// Log is what one node's log says of its data folders.
type Log struct {
	Incarnations []*Incarnation // oldest first; never empty
	Regressions  []*Regression
	Restarts     []timeline.Place
	Joins        []Join
	SkippedRows  timeline.Place  // recovery passed over a corrupt block
	SkippedUpTo  timeline.VClock // where that start ended
	Unapplied    []wal.Span      // rows that it could read and not apply, for want of the skipped ones
	IgnoredGap   timeline.Place
	Ignored      []event.WALGap
	// Since a restart, no peer has subscribed but these, which have joined anew. Nil once another has.
	onlyJoined  map[string]bool
	aloneBefore bool            // that was so until a later restart
	Crossed     map[string]bool // by UUID, the peers that met the node with new rows of their own, and lacked some of its own
	SkipsOption timeline.Place  // replication_skip_conflict was set
}

// Current returns the data folder that the node has now.
func (n *Log) Current() *Incarnation { return n.Incarnations[len(n.Incarnations)-1] }

// StartedAlone reports whether the node once restarted and then saw only new replicas, as after a restore from a backup.
func (n *Log) StartedAlone() bool { return n.aloneBefore || len(n.onlyJoined) > 0 }

// Logs holds those of a replica set.
type Logs struct {
	byNode      map[*timeline.Node]*Log
	Absent      map[string]*Incarnation // by UUID, of the peers that only the logs of others show
	Synchronous bool                    // a log shows synchronous replication in use
}

var incarnationKinds = timeline.KindsOf(
	event.Started{}, event.HotStandby{}, event.LocalState{}, event.Ready{}, event.Bootstrapping{}, event.Positions{}, event.ModeSet{},
	event.Orphan{}, event.Synced{}, event.RaftRole{}, event.OptionSet{}, event.FileFault{}, event.WALGap{}, event.GapIgnored{},
	event.ReplicaJoining{}, event.RowRejected{})

func (s *Set) readIncarnations() *Logs {
	all := &Logs{byNode: map[*timeline.Node]*Log{}, Absent: map[string]*Incarnation{}}
	seenByPeers := map[string]*Incarnation{}
	for _, node := range s.Nodes {
		r := incarnationReader{all: all, seenByPeers: seenByPeers, peers: NewPeers(), Log: &Log{Incarnations: []*Incarnation{{Node: node}}, Crossed: map[string]bool{}}, members: s.Members, writable: true}
		for e := range s.Events(node, incarnationKinds, PeerKinds) {
			if !e.Stream.Dump {
				r.read(e)
			}
		}
		all.byNode[node] = r.Log
	}
	for uuid, seen := range seenByPeers {
		switch seen.Node = s.Instance(uuid); {
		case all.byNode[seen.Node] == nil:
			all.Absent[uuid] = seen
		case len(all.byNode[seen.Node].Incarnations) == 1 && len(all.byNode[seen.Node].Regressions) == 0:
			own := all.byNode[seen.Node].Current()
			for origin, lsn := range seen.Highest {
				if lsn > own.Highest[origin] {
					own.Highest[origin], own.SeenAt[origin], own.SeenWith[origin] = lsn, seen.SeenAt[origin], seen.SeenWith[origin]
				}
			}
		}
	}
	return all
}

// LogOf is empty for a node that the input only mentions.
func (s *Set) LogOf(node *timeline.Node) *Log {
	if log := s.Logs().byNode[node]; log != nil {
		return log
	}
	return &Log{Incarnations: []*Incarnation{{Node: node}}}
}

type incarnationReader struct {
	*Log
	all         *Logs
	seenByPeers map[string]*Incarnation
	peers       Peers
	members     map[string]timeline.ReplicaID

	recovered           timeline.Event // the vclock of a start that has not succeeded yet
	skipped             timeline.Place // by that start
	rejected            []wal.Span     // likewise
	gap                 event.WALGap
	metPeer, metInStart bool // ever, and since the process began
	writable            bool
	mayHave             bool          // written since its last vclock, but for the current process
	startingAt          timeline.Time // of the last line of the start
}

// optionsFollow is how soon after the end of a start its options are logged.
const optionsFollow = 50 * time.Millisecond

func (r *incarnationReader) read(e timeline.Event) {
	r.peers.Observe(e.Payload)
	l := r.Current()
	switch line := e.Payload.(type) {
	case event.Started, event.HotStandby:
		r.recovered, r.skipped, r.writable, r.mayHave = timeline.Event{}, timeline.Place{}, true, l.MayWrite
		r.metInStart, r.rejected = false, nil
	case event.LocalState:
		r.recovered = e
	case event.Bootstrapping:
		if l.LastAt.Known() || l.MayWrite {
			r.Incarnations, r.mayHave = append(r.Incarnations, &Incarnation{Node: l.Node}), false
		}
		r.Current().Born, r.recovered = e.Place, timeline.Event{}
	case event.Ready:
		r.start(e)
	case event.Orphan, event.Synced:
		r.startingAt = e.Time
	case event.Positions:
		r.mark(line.Local, e.Place)
		r.meet(line, e)
	case event.ModeSet:
		if r.writable = line.Writable; line.Writable {
			l.MayWrite, r.mayHave = true, true
		} else if e.Time.Sub(r.startingAt) <= optionsFollow { // it started read-only
			l.MayWrite = r.mayHave
		}
	case event.ReplicaJoining:
		r.Joins = append(r.Joins, Join{Instance: line.Instance, At: e.Place})
		if r.onlyJoined != nil {
			r.onlyJoined[line.Instance] = true
		}
	case event.RaftRole:
		r.all.Synchronous = true
	case event.OptionSet:
		r.all.Synchronous = r.all.Synchronous || strings.HasPrefix(line.Name, "replication_synchro")
		if line.Name == "replication_skip_conflict" && line.Value == "true" {
			r.SkipsOption = e.Place
		}
	case event.FileFault:
		if line.Skipped && !r.skipped.Known() {
			r.skipped = e.Place
		}
	case event.RowRejected:
		if line.Upstream == "" && r.recovered.Known() {
			r.rejected = append(r.rejected, wal.Span{Origin: line.Origin, From: line.LSN, To: line.LSN})
		}
	case event.WALGap:
		r.gap = line
	case event.GapIgnored:
		r.IgnoredGap, r.Ignored = e.Place, append(r.Ignored, r.gap)
	}
}

// meet takes what a subscription shows of the peer.
func (r *incarnationReader) meet(line event.Positions, e timeline.Event) {
	l := r.Current()
	if uuid, from := r.peers.Of(line); uuid != "" && uuid != l.Node.ID {
		if r.seenByPeers[uuid] == nil {
			r.seenByPeers[uuid] = new(Incarnation)
		}
		r.seenByPeers[uuid].reach(line.Remote, e.Place)
		if r.metPeer, r.metInStart = true, true; !r.onlyJoined[uuid] {
			r.onlyJoined = nil
		}
		own, other := l.Node.ReplicaID, r.members[uuid]
		if last := len(r.Joins) - 1; last >= 0 && r.Joins[last].Instance == uuid && !r.Joins[last].Subscribed {
			r.Joins[last].Subscribed, r.Joins[last].Own = true, line.Remote[own]
		}
		if from == ApplierSide && other != 0 && line.Remote[other] > line.Local[other] && line.Remote[own] < line.Local[own] {
			r.Crossed[uuid] = true
		}
	}
}

func (r *incarnationReader) start(e timeline.Event) {
	l := r.Current()
	if r.skipped.Known() {
		state, _ := r.recovered.Payload.(event.LocalState)
		r.SkippedRows, r.SkippedUpTo, r.Unapplied = r.skipped, state.VClock, append(r.Unapplied, r.rejected...)
	}
	if state, ok := r.recovered.Payload.(event.LocalState); ok {
		r.Restarts = append(r.Restarts, r.recovered.Place)
		if r.aloneBefore = r.StartedAlone(); r.metPeer && !r.metInStart && l.MayWrite {
			r.onlyJoined = map[string]bool{}
		}
		if id := l.Node.ReplicaID; id != 0 && state.VClock[id] < l.Last[id] && !r.skipped.Known() {
			r.Regressions = append(r.Regressions, &Regression{wal.Span{Origin: id, From: state.VClock[id] + 1, To: l.Last[id]}, l.Node, l.LastAt, r.recovered.Place})
		}
		if l.Highest = l.Highest.Min(state.VClock); !r.skipped.Known() {
			r.mark(state.VClock, r.recovered.Place)
		}
	}
	r.recovered, r.startingAt, l.MayWrite = timeline.Event{}, e.Time, l.MayWrite || r.writable
}

func (r *incarnationReader) mark(clock timeline.VClock, at timeline.Place) {
	l := r.Current()
	if !l.LastAt.Known() {
		l.First = clock
	}
	l.reach(clock, at)
	l.Last, l.LastAt, l.MayWrite = clock, at, r.writable
	r.mayHave = r.mayHave && r.writable && at != r.recovered.Place
}

// RestartsAfter returns the starts with data that came after a time.
func (n *Log) RestartsAfter(at timeline.Time) []timeline.Place {
	return slices.DeleteFunc(slices.Clone(n.Restarts), func(restart timeline.Place) bool { return restart.Time <= at })
}
