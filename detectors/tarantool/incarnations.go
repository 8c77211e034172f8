package tarantool

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/wal"
)

// incarnation is what the logs say of one data folder, from its bootstrap until it is wiped.
type incarnation struct {
	node    *timeline.Node
	highest timeline.VClock
	seenAt  [origins]timeline.Place // of each component of highest

	first, last timeline.VClock // of those that the node logged itself
	lastAt      timeline.Place
	mayWrite    bool           // it may have taken writes since lastAt
	born        timeline.Place // its bootstrap, if the log has it
}

func (l *incarnation) reach(clock timeline.VClock, at timeline.Place) {
	for origin := 1; origin < origins; origin++ {
		if clock[origin] > l.highest[origin] {
			l.highest[origin], l.seenAt[origin] = clock[origin], at
		}
	}
}

// regression is a node starting with fewer rows of its own than it has had.
type regression struct {
	wal.Span
	node      *timeline.Node
	high, low timeline.Place
}

// join is a replica being built from the node.
type join struct {
	instance   string
	at         timeline.Place
	subscribed bool
	own        timeline.LSN // the node's own rows that the replica then had
}

// nodeLog is what the verdict needs from one node's log.
type nodeLog struct {
	incarnations []*incarnation // oldest first; never empty
	regressions  []*regression
	restarts     []timeline.Place
	joins        []join
	startedEmpty timeline.Place
	skippedRows  timeline.Place  // recovery passed over a corrupt block
	skippedUpTo  timeline.VClock // where that start ended
	unapplied    []wal.Span      // rows that it could read and not apply, for want of the skipped ones
	ignoredGap   timeline.Place
	ignored      []event.WALGap
	// Since a restart, no peer has subscribed but these, which have joined anew. Nil once another has.
	onlyJoined  map[string]bool
	aloneBefore bool            // that was so until a later restart
	crossed     map[string]bool // by UUID, the peers that met the node with new rows of their own, and lacked some of its own
	skipsOption timeline.Place  // replication_skip_conflict was set
}

func (n *nodeLog) current() *incarnation { return n.incarnations[len(n.incarnations)-1] }

// startedAlone reports whether the node once restarted and then saw only new replicas, as after a restore from a backup.
func (n *nodeLog) startedAlone() bool { return n.aloneBefore || len(n.onlyJoined) > 0 }

// incarnations holds the logs of a replica set.
type incarnations struct {
	logs        map[*timeline.Node]*nodeLog
	absent      map[string]*incarnation // by UUID, of the peers that only the logs of others show
	synchronous bool                    // a log shows synchronous replication in use
}

var incarnationKinds = kindsOf(
	event.Started{}, event.HotStandby{}, event.LocalState{}, event.Ready{}, event.Bootstrapping{}, event.Positions{}, event.ModeSet{},
	event.Orphan{}, event.Synced{}, event.RaftRole{}, event.OptionSet{}, event.FileFault{}, event.WALGap{}, event.GapIgnored{},
	event.ReplicaJoining{}, event.RowRejected{})

func (s *replicaSet) readIncarnations() *incarnations {
	all := &incarnations{logs: map[*timeline.Node]*nodeLog{}, absent: map[string]*incarnation{}}
	seenByPeers := map[string]*incarnation{}
	for _, node := range s.Nodes {
		r := incarnationReader{all: all, seenByPeers: seenByPeers, peers: newPeers(), nodeLog: &nodeLog{incarnations: []*incarnation{{node: node}}, crossed: map[string]bool{}}, members: s.Members, writable: true}
		for e := range s.events(node, incarnationKinds, peerKinds) {
			if !e.Stream.Dump {
				r.read(e)
			}
		}
		all.logs[node] = r.nodeLog
	}
	for uuid, seen := range seenByPeers {
		switch seen.node = s.instance(uuid); {
		case all.logs[seen.node] == nil:
			all.absent[uuid] = seen
		case len(all.logs[seen.node].incarnations) == 1 && len(all.logs[seen.node].regressions) == 0:
			own := all.logs[seen.node].current()
			for origin, lsn := range seen.highest {
				if lsn > own.highest[origin] {
					own.highest[origin], own.seenAt[origin] = lsn, seen.seenAt[origin]
				}
			}
		}
	}
	return all
}

// logOf is empty for a node that the input only mentions.
func (s *replicaSet) logOf(node *timeline.Node) *nodeLog {
	if log := s.incarnations().logs[node]; log != nil {
		return log
	}
	return &nodeLog{incarnations: []*incarnation{{node: node}}}
}

type incarnationReader struct {
	*nodeLog
	all         *incarnations
	seenByPeers map[string]*incarnation
	peers       peers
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
	r.peers.observe(e.Payload)
	l := r.current()
	switch line := e.Payload.(type) {
	case event.Started, event.HotStandby:
		r.recovered, r.skipped, r.writable, r.mayHave = timeline.Event{}, timeline.Place{}, true, l.mayWrite
		r.metInStart, r.rejected = false, nil
	case event.LocalState:
		r.recovered = e
	case event.Bootstrapping:
		if l.lastAt.Known() || l.mayWrite {
			r.incarnations, r.mayHave = append(r.incarnations, &incarnation{node: l.node}), false
		}
		r.current().born = e.Place
		if r.recovered = (timeline.Event{}); line.From == "" {
			r.startedEmpty = e.Place
		}
	case event.Ready:
		r.start(e)
	case event.Orphan, event.Synced:
		r.startingAt = e.Time
	case event.Positions:
		r.mark(line.Local, e.Place)
		r.meet(line, e)
	case event.ModeSet:
		if r.writable = line.Writable; line.Writable {
			l.mayWrite, r.mayHave = true, true
		} else if e.Time.Sub(r.startingAt) <= optionsFollow { // it started read-only
			l.mayWrite = r.mayHave
		}
	case event.ReplicaJoining:
		r.joins = append(r.joins, join{instance: line.Instance, at: e.Place})
		if r.onlyJoined != nil {
			r.onlyJoined[line.Instance] = true
		}
	case event.RaftRole:
		r.all.synchronous = true
	case event.OptionSet:
		r.all.synchronous = r.all.synchronous || strings.HasPrefix(line.Name, "replication_synchro")
		if line.Name == "replication_skip_conflict" && line.Value == "true" {
			r.skipsOption = e.Place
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
		r.ignoredGap, r.ignored = e.Place, append(r.ignored, r.gap)
	}
}

// meet takes what a subscription shows of the peer.
func (r *incarnationReader) meet(line event.Positions, e timeline.Event) {
	l := r.current()
	if uuid, from := r.peers.of(line); uuid != "" && uuid != l.node.ID {
		if r.seenByPeers[uuid] == nil {
			r.seenByPeers[uuid] = new(incarnation)
		}
		r.seenByPeers[uuid].reach(line.Remote, e.Place)
		if r.metPeer, r.metInStart = true, true; !r.onlyJoined[uuid] {
			r.onlyJoined = nil
		}
		own, other := l.node.ReplicaID, r.members[uuid]
		if last := len(r.joins) - 1; last >= 0 && r.joins[last].instance == uuid && !r.joins[last].subscribed {
			r.joins[last].subscribed, r.joins[last].own = true, line.Remote[own]
		}
		if from == applierSide && other != 0 && line.Remote[other] > line.Local[other] && line.Remote[own] < line.Local[own] {
			r.crossed[uuid] = true
		}
	}
}

func (r *incarnationReader) start(e timeline.Event) {
	l := r.current()
	if r.skipped.Known() {
		state, _ := r.recovered.Payload.(event.LocalState)
		r.skippedRows, r.skippedUpTo, r.unapplied = r.skipped, state.VClock, append(r.unapplied, r.rejected...)
	}
	if state, ok := r.recovered.Payload.(event.LocalState); ok {
		r.restarts = append(r.restarts, r.recovered.Place)
		if r.aloneBefore = r.startedAlone(); r.metPeer && !r.metInStart && l.mayWrite {
			r.onlyJoined = map[string]bool{}
		}
		if id := l.node.ReplicaID; id != 0 && state.VClock[id] < l.last[id] && !r.skipped.Known() {
			r.regressions = append(r.regressions, &regression{wal.Span{Origin: id, From: state.VClock[id] + 1, To: l.last[id]}, l.node, l.lastAt, r.recovered.Place})
		}
		if l.highest = l.highest.Min(state.VClock); !r.skipped.Known() {
			r.mark(state.VClock, r.recovered.Place)
		}
	}
	r.recovered, r.startingAt, l.mayWrite = timeline.Event{}, e.Time, l.mayWrite || r.writable
}

func (r *incarnationReader) mark(clock timeline.VClock, at timeline.Place) {
	l := r.current()
	if !l.lastAt.Known() {
		l.first = clock
	}
	l.reach(clock, at)
	l.last, l.lastAt, l.mayWrite = clock, at, r.writable
	r.mayHave = r.mayHave && r.writable && at != r.recovered.Place
}

// droppedBy returns the rows that a node is known to have started without.
func (s *replicaSet) droppedBy(h *wal.History) (dropped []wal.Span) {
	log := s.logOf(h.Node)
	if !log.skippedRows.Known() && len(log.ignored) == 0 {
		return nil
	}
	for _, hole := range h.Holes() {
		skipped := log.skippedRows.Known() && unreadableAround(h, hole)
		for _, gap := range log.ignored {
			skipped = skipped || gap.Have[hole.Origin] < hole.From && hole.To <= gap.Next[hole.Origin]
		}
		if skipped {
			dropped = append(dropped, hole.Span)
		}
	}
	if len(dropped) > 0 { // otherwise the corrupt xlog has been collected or replaced
		dropped = append(dropped, log.unapplied...)
		slices.SortFunc(dropped, func(a, b wal.Span) int { return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.From, b.From)) })
	}
	return slices.Compact(dropped)
}

// unreadableAround reports whether a hole lies in a corrupt xlog, or at the end of one.
func unreadableAround(h *wal.History, hole wal.Hole) bool {
	for _, file := range h.Xlogs {
		if len(file.Unreadable) > 0 && (file == hole.File || file.End[hole.Origin] == hole.From-1) {
			return true
		}
	}
	return false
}
