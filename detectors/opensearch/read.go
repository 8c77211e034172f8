package opensearch

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

var (
	clusterKinds = timeline.KindsOf(
		event.NodeStarted{}, event.NodeStopping{}, event.MembersChanged{}, event.IndexCreated{}, event.IndexDeleted{},
		event.HealthChanged{}, event.IndicesToggled{}, event.CopiesMarkedStale{}, event.PrimaryForced{}, event.FollowerState{},
		event.ReplicasSet{},
	)
	shardKinds = timeline.KindsOf(
		event.RecoveryStarted{}, event.RecoveryFinalized{}, event.HandOff{}, event.RefreshesBlocked{},
		event.Promoted{}, event.NewPrimarySeen{}, event.CheckpointReceived{},
		event.SegmentConflict{}, event.CheckpointRejected{}, event.ReportRefused{},
		event.ShardFailed{}, event.ReplicaTooFarBehind{}, event.WritesRejected{},
	)
	failedRoundKinds = timeline.KindsOf(event.RoundFailed{})
	// roundKinds are the bulk of a log, and only matter once there is a fault to explain.
	roundKinds = timeline.KindsOf(event.RoundStarted{}, event.RoundCompleted{})
)

func (c *cluster) read(input detectors.Input) {
	for _, node := range c.servers {
		log, health := logReader{cluster: c}, newHealthCauses()
		for e := range input.Events(node, slices.Concat(clusterKinds, shardKinds, failedRoundKinds)...) {
			if log.read(e); !health.explains(e.Payload) {
				keepFirst(&c.omission, e.Place)
			}
		}
	}
	for _, node := range c.observers {
		dumps := dumpReader{cluster: c}
		for e := range input.Events(node) {
			dumps.read(e)
		}
		dumps.closeListing()
	}

	suspects := map[event.ShardID][]timeline.Time{}
	kinds := roundKinds
	for id, s := range c.shards {
		for _, faults := range []*episodes{&s.conflicts, &s.rejections, &s.refusals, &s.lagFailures} {
			*faults = faults.joined()
		}
		if moments := s.faultTimes(); len(moments) > 0 || s.listing != nil {
			suspects[id] = moments
		}
		if s.listing != nil && !s.index.bySegments.Known() {
			kinds = slices.Concat(roundKinds, failedRoundKinds) // which shows the replication type
		}
	}
	if len(suspects) == 0 {
		return
	}
	for _, node := range c.servers {
		rounds := roundReader{cluster: c, suspects: suspects, open: map[event.ShardID]round{}}
		for e := range input.Events(node, kinds...) {
			rounds.read(e)
		}
	}
}

// faultTimes returns when each fault began, in order.
func (s *shard) faultTimes() (moments []timeline.Time) {
	for _, fault := range slices.Concat(s.conflicts, s.rejections, s.refusals, s.lagFailures) {
		moments = append(moments, fault.first.Time)
	}
	for _, r := range s.replicas {
		for _, versionDrop := range r.versionDrops {
			moments = append(moments, versionDrop.offered.at.Time)
		}
	}
	slices.Sort(moments)
	return moments
}

// logReader files the events of one node's log.
type logReader struct {
	*cluster
	blocked timeline.Place // the latest sign that some hand-off was under way
}

func (r *logReader) read(e timeline.Event) {
	self := mention{e.Stream.Writer, e.Place}
	switch p := e.Payload.(type) {
	case event.NodeStarted:
		r.restarts = append(r.restarts, restart{self, false})
	case event.NodeStopping:
		r.restarts = append(r.restarts, restart{self, true})
	case event.HealthChanged:
		r.health = append(r.health, health{p, e.Place})
	case event.IndicesToggled:
		for _, name := range p.Indices {
			if r.index(name).closed = (timeline.Place{}); p.Closed {
				r.index(name).closed = e.Place
			}
		}
	case event.CopiesMarkedStale:
		r.shard(p.ShardID).staled = append(r.shard(p.ShardID).staled, e.Place)
	case event.PrimaryForced:
		if s := r.shard(p.ShardID); s.forced == nil || s.forced.at.Time <= e.Time {
			p.Node = cmp.Or(r.names[p.Node], p.Node)
			s.forced = &dated[event.PrimaryForced]{is: p, at: e.Place}
		}
	case event.FollowerState:
		keep(&r.index(p.Index).following, e)
	case event.MembersChanged:
		for _, name := range p.Added {
			r.joined[name] = max(r.joined[name], e.Time)
		}
		for _, name := range p.Removed {
			r.removals = append(r.removals, mention{name, e.Place})
		}
	case event.IndexCreated:
		r.index(p.Index).creations = append(r.index(p.Index).creations, e.Place)
	case event.IndexDeleted:
		r.index(p.Index).deletions = append(r.index(p.Index).deletions, e.Place)
	case event.RefreshesBlocked:
		r.blocked = e.Place
	case event.WritesRejected:
		for _, id := range p.Allocations {
			r.throttling[id] = cmp.Or(r.throttling[id], e.Place)
		}
	case event.RoundFailed:
		if p.Exception == "" {
			keepFirst(&r.bareFailure, e.Place)
		}
	case event.Sharded:
		r.readOfShard(r.shard(p.Of()), self, e)
	}
}

func (r *logReader) readOfShard(s *shard, self mention, e timeline.Event) {
	switch p := e.Payload.(type) {
	case event.RecoveryStarted:
		s.acts = append(s.acts, act{mention: self, began: e.Time, builds: p.Target})
	case event.HandOff:
		s.recoveries = append(s.recoveries, &recovery{from: self.node, to: p.Target, at: e.Place, handOff: e.Place})
		s.acts = append(s.acts, act{mention: self, began: e.Time})
	case event.RecoveryFinalized:
		s.addFinalized(self, p, r.blocked)
	case event.Promoted:
		s.addPromotion(&change{to: self.node, at: e.Place})
		if p.EngineSwapped {
			keepFirst(&s.index.bySegments, e.Place)
		}
	case event.NewPrimarySeen:
		s.addPromotion(&change{term: p.PrimaryTerm, at: e.Place})
	case event.CheckpointReceived:
		s.addOffer(self.node, offer{p.Checkpoint, e.Place})
		keepFirst(&s.index.bySegments, e.Place)
	case event.ShardFailed:
		// This exception only wraps the one that would name a conflict.
		if p.Stage.OnReplica() && (p.Exception == "ReplicationFailedException" || p.Exception == "" && p.Stage == event.InEngine) {
			keepFirst(&r.bareFailure, e.Place)
		}
		s.otherFailures = append(s.otherFailures, mention{r.copyIn(e, p.Sighting), e.Place})
		s.failures = append(s.failures, failure{p, mention{r.copyIn(e, p.Sighting), e.Place}})
	default:
		r.readFault(s, e)
		keepFirst(&s.index.bySegments, e.Place)
	}
}

func (r *logReader) readFault(s *shard, e timeline.Event) {
	switch p := e.Payload.(type) {
	case event.SegmentConflict:
		s.conflicts.add(r.newEpisode(e, p.Sighting, p.Segments))
		r.countAttempt(s, e, p.Sighting)
		for _, other := range p.Others {
			r.shard(other.ShardID).conflicts.add(r.newEpisode(e, event.Sighting{Stage: event.Elsewhere}, other.Segments))
		}
	case event.CheckpointRejected:
		s.rejections.add(r.newEpisode(e, p.Sighting, nil))
		r.countAttempt(s, e, p.Sighting)
	case event.ReplicaTooFarBehind:
		s.lagFailures.add(r.newEpisode(e, p.Sighting, nil))
	case event.ReportRefused:
		refusal := r.newEpisode(e, event.Sighting{Stage: event.InRound}, nil)
		refusal.called = p.Called
		s.refusals.add(refusal)
	}
}

// countAttempt notes a fault that has an event of its own among the failures, if it ended an attempt to build a copy.
func (r *logReader) countAttempt(s *shard, e timeline.Event, sighting event.Sighting) {
	if sighting.Attempt > 0 {
		s.failures = append(s.failures, failure{event.ShardFailed{Sighting: sighting}, mention{r.copyIn(e, sighting), e.Place}})
	}
}

// copyIn names the node whose copy a record is about, if it can.
func (c *cluster) copyIn(e timeline.Event, sighting event.Sighting) string {
	if sighting.Stage.OnReplica() {
		return e.Stream.Writer
	}
	return c.names[sighting.NodeID]
}

// dumpReader files API output. It holds one listing of segments at a time.
type dumpReader struct {
	*cluster
	stream   *timeline.Stream
	number   int
	listings map[event.ShardID]*listing
}

func (r *dumpReader) read(e timeline.Event) {
	switch p := e.Payload.(type) {
	case event.ReplicationType:
		if p.Segment {
			r.index(p.Index).bySegments = e.Place
		} else {
			r.index(p.Index).byDocuments = e.Place
		}
	case event.LagListed:
		s := r.shard(p.ShardID)
		s.listedLags = append(s.listedLags, e)
		keepFirst(&s.index.bySegments, e.Place)
	case event.CopyListed:
		r.readCopy(p, e.Place)
	case event.RecoveryListed:
		// The time is from the target's clock, not from that of whoever saved the listing.
		if target := r.logs[p.Target]; target != nil {
			e.Time = target.Clock.Place(e.Stamp)
		}
		s := r.shard(p.ShardID)
		s.listedRecoveries = append(s.listedRecoveries, listedRecovery{p.Source, p.Target, p.Role, e.Place})
	case event.SegmentListed:
		if e.Stream != r.stream || p.Listing != r.number {
			r.closeListing()
			r.stream, r.number, r.listings = e.Stream, p.Listing, map[event.ShardID]*listing{}
		}
		if r.listings[p.ShardID] == nil {
			r.listings[p.ShardID] = &listing{at: e.Place}
		}
		r.listings[p.ShardID].add(p, r.names[p.NodeID], e.Line)
	default:
		r.readData(e)
	}
}

func (r *dumpReader) readCopy(p event.CopyListed, at timeline.Place) {
	node, target := cmp.Or(p.Node, r.names[p.NodeID]), cmp.Or(p.MovingTo, r.names[p.MovingToID])
	if !p.Primary || node == "" || p.State == "INITIALIZING" {
		return
	}
	s := r.shard(p.ShardID)
	s.listedPrimaries = append(s.listedPrimaries, mention{node, at})
	if target != "" {
		s.listedMoves = append(s.listedMoves, listedRecovery{from: node, to: target, at: at})
	}
}

func (r *dumpReader) closeListing() {
	for id, l := range r.listings {
		r.shard(id).consider(l)
	}
}
