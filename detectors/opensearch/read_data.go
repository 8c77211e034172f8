package opensearch

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	store "github.com/replforensics/replforensics/timeline/shard"
)

func (r *dumpReader) readData(e timeline.Event) {
	switch p := e.Payload.(type) {
	case event.CopyMeasured:
		x := &copyState{CopyMeasured: p, at: e.Place, term: p.LeaseTerm}
		if x.Node = cmp.Or(p.Node, r.names[p.NodeID], p.NodeID); p.LeaseMillis > 0 {
			x.seen = millis(p.LeaseMillis)
		}
		r.shard(p.ShardID).copyStates = append(r.shard(p.ShardID).copyStates, x)
	case event.TermListed:
		keep(&r.shard(p.ShardID).terms, e)
	case event.OriginListed:
		keep(&r.shard(p.ShardID).origins, e)
	case event.CopyUnassigned:
		keep(&r.shard(p.ShardID).unassigned, e)
	case event.StoreListed:
		keep(&r.shard(p.ShardID).stores, e)
	case event.CorruptionRemoved:
		keep(&r.corruptionRemovals, e)
	case event.IndexListed:
		r.index(p.Index).configure(p, e.Place)
	case event.FollowerState:
		keep(&r.index(p.Index).following, e)
	}
}

func keep[P timeline.Payload](list *[]*dated[P], e timeline.Event) {
	*list = append(*list, &dated[P]{is: e.Payload.(P), at: e.Place})
}

func (i *index) configure(settings event.IndexListed, at timeline.Place) {
	i.configured, i.remoteStore = true, i.remoteStore || settings.RemoteStore
	i.maxRetries = max(i.maxRetries, settings.MaxRetries)
	if settings.UUID != "" && !slices.Contains(i.uuids, settings.UUID) {
		i.uuids = append(i.uuids, settings.UUID)
	}
	if settings.Async { // at any time: it may have been set back after the loss
		keepFirst(&i.async, at)
	}
}

// readFolders files the copies on disk with their shards. It needs the API output, which names the indices too.
func (c *cluster) readFolders(input detectors.Input) {
	names := map[string]string{}
	for name, index := range c.indices {
		for _, uuid := range index.uuids {
			names[uuid] = name
		}
	}
	for _, s := range c.shards {
		for _, x := range s.copyStates {
			names[x.IndexUUID] = s.Index
		}
	}
	files := input.Open(nil)
	defer files.Close() //nolint:errcheck // all that Find reads is in the index
	for _, found := range store.Find(c.servers, files) {
		x := stateOf(found)
		if index := found.Index; index != nil {
			names[found.IndexUUID] = index.Name
			settings := event.IndexListed{Async: index.Async(), RemoteStore: index.Setting("index.remote_store.enabled") == "true"}
			c.index(index.Name).configure(settings, timeline.Place{Source: index.File.Source, Node: found.Node})
			c.index(index.Name).bySettings = cmp.Or(index.Setting("index.replication.type"), "DOCUMENT")
		}
		x.ShardID = event.ShardID{Index: cmp.Or(names[found.IndexUUID], found.IndexUUID), Shard: found.Number}
		if found.Number < 0 || found.History == "" && found.Term == 0 {
			c.strayFolders = append(c.strayFolders, x)
		} else if !c.index(x.Index).remoteStore { // whose nodes keep only a cache
			c.shard(x.ShardID).copyStates = append(c.shard(x.ShardID).copyStates, x)
		}
	}
	for _, removal := range c.corruptionRemovals {
		s := c.shard(event.ShardID{Index: cmp.Or(names[removal.is.IndexUUID], removal.is.IndexUUID), Shard: removal.is.Shard})
		s.removals = append(s.removals, removal)
	}
}

func stateOf(found *store.Copy) *copyState {
	x := &copyState{folder: found, term: found.Term, exactTerm: found.Term > 0}
	x.CopyMeasured = event.CopyMeasured{
		IndexUUID: found.IndexUUID, Primary: found.Primary, Node: found.Node.Name, Docs: -1,
		HasSeqNos: true, MaxSeqNo: found.MaxSeqNo, Global: found.Global,
		History: found.History, CommitGeneration: found.CommitGeneration, CommitSeqNo: found.CommitSeqNo, CommitDocs: found.CommitDocs,
	}
	x.at = x.placeOf(cmp.Or(found.CommitFile, found.CheckpointFile, found.Files()[0]))
	if index := found.Index; x.term == 0 && index != nil && 0 <= found.Number && found.Number < len(index.Terms) {
		x.term = index.Terms[found.Number]
	}
	return x
}
