package vshard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/replication"
)

// journal is what one instance's log says, with repeated lines folded.
type journal struct {
	storage, router bool
	version         string // of vshard
	synced          bool   // it logged a line that only 0.1.41 and later have
	peers           map[string]bool

	starts     []timeline.Place
	firstAct   timeline.Place // a line that only a master logs, before any that states the role
	outages    replication.Outages
	polls      []*poll
	refusals   []*refusal
	sends      []*send
	blockages  []*blockage
	recoveries []cited[vshard.RecoveryFinished] // that settled something
	leftOver   map[vshard.Status]timeline.Place // the last recovery pass, if it left buckets unsettled
	errors     map[vshard.ErrorName]*errorRun
	refusedRow timeline.Place // the last replicated change of _bucket that vshard refused
	alert      *cited[vshard.DoubledAlert]
	routers    map[string]*discovery
	searching  *cited[vshard.DiscoveryChanged] // a search for unknown buckets that never ended
}

// send is a batch of buckets that a master gave away, or set out to.
type send struct {
	vshard.Route
	began    timeline.Time
	at       timeline.Place // its last sign
	finished bool
	applied  timeline.Time // when the round that it belongs to ended, however that went
}

var vshardKinds = []timeline.Kind{
	vshard.Configured{}.Kind(), vshard.RoleTaken{}.Kind(), vshard.MasterSynced{}.Kind(),
	vshard.TotalMismatch{}.Kind(), vshard.TotalMatched{}.Kind(), vshard.SendStarted{}.Kind(), vshard.SendFinished{}.Kind(),
	vshard.PollRefused{}.Kind(), vshard.RoutesApplied{}.Kind(),
	vshard.RecoveryBlocked{}.Kind(), vshard.RecoveryFinished{}.Kind(), vshard.BucketError{}.Kind(), vshard.DoubledAlert{}.Kind(),
	vshard.Discovered{}.Kind(), vshard.DiscoveryChanged{}.Kind(),
	vshard.BucketTable{}.Kind(), vshard.StorageInfo{}.Kind(), vshard.RouterInfo{}.Kind(),
}

var journalKinds = slices.DeleteFunc(slices.Concat(vshardKinds, timeline.KindsOf(tarantool.Started{}, tarantool.ApplierError{})),
	func(kind timeline.Kind) bool { return slices.Contains(dumpKinds, kind) })

// journalReader holds what is needed only while a log is read.
type journalReader struct {
	journal
	roleKnown bool // the current process has said whether it is master
}

func readJournal(pass *detectors.Pass, node *timeline.Node) journal {
	r := journalReader{journal: journal{
		peers: map[string]bool{}, errors: map[vshard.ErrorName]*errorRun{}, routers: map[string]*discovery{},
		leftOver: map[vshard.Status]timeline.Place{},
	}}
	for event := range pass.Events(node, journalKinds...) {
		if !r.readStorageEvent(event) {
			r.readRouterEvent(event)
		}
		if stop, ok := event.Payload.(tarantool.ApplierError); ok && strings.Contains(stop.Text, string(vshard.InvalidUpdate)) {
			r.refusedRow = event.Place
		}
	}
	r.outages = replication.ReadOutages(pass, node)
	return r.journal
}

func (r *journalReader) readStorageEvent(event timeline.Event) bool {
	switch payload := event.Payload.(type) {
	case tarantool.Started:
		r.restart(event.Place)
		return true
	case vshard.Configured:
		r.version = cmp.Or(payload.Version, r.version)
		if payload.Router {
			return false
		}
	case vshard.RoleTaken:
		if !payload.Master {
			r.actAsMaster(event.Place)
		}
		r.roleKnown = true
	case vshard.MasterSynced:
		r.synced = true
	case vshard.TotalMatched:
		for _, id := range payload.Replicasets {
			r.peers[id] = true
		}
		r.addPoll(poll{balanced: payload.Balanced}, event.Place)
	case vshard.TotalMismatch:
		r.addPoll(poll{TotalMismatch: payload}, event.Place)
	case vshard.PollRefused:
		r.addRefusal(payload, event.Place)
	case vshard.RoutesApplied:
		r.endRound(event.Time)
	case vshard.SendStarted:
		for _, route := range payload.Routes {
			r.peers[route.Destination] = true
			r.sends = append(r.sends, &send{Route: route, began: event.Time, at: event.Place})
		}
		r.actAsMaster(event.Place)
	case vshard.SendFinished:
		r.finishSend(vshard.Route(payload), event.Place)
	case vshard.RecoveryBlocked:
		r.peers[payload.Peer] = true
		r.addBlockage(payload, event.Place)
		r.actAsMaster(event.Place)
	case vshard.RecoveryFinished:
		r.finishRecovery(payload, event.Place)
	default:
		return false
	}
	r.storage = true
	return true
}

func (r *journalReader) restart(at timeline.Place) {
	r.endRound(at.Time)
	r.starts, r.roleKnown = append(r.starts, at), true
}

// actAsMaster takes a line that only masters log. In a log that begins after
// the promotion, it is the first sign of the role.
func (r *journalReader) actAsMaster(at timeline.Place) {
	if !r.roleKnown {
		r.firstAct, r.roleKnown = at, true
	}
}

func (r *journalReader) finishSend(route vshard.Route, at timeline.Place) {
	r.peers[route.Destination] = true
	r.actAsMaster(at)
	const routesPerRound = 1000
	for _, started := range slices.Backward(r.sends[max(0, len(r.sends)-routesPerRound):]) {
		if !started.finished && started.Count == route.Count && (route.Destination == "" || route.Destination == started.Destination) {
			started.at, started.finished = at, true
			return
		}
	}
	r.sends = append(r.sends, &send{Route: route, began: at.Time, at: at, finished: true})
}

func (r *journalReader) endRound(at timeline.Time) {
	for _, s := range slices.Backward(r.sends) {
		if s.applied.Known() {
			break
		}
		s.applied = at
	}
}
