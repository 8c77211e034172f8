package opensearchapi

import (
	"iter"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// measuredCopy reads one copy of _stats?level=shards.
func (r *reader) measuredCopy(shard event.ShardID, uuid string, held gjson.Result) bool {
	routing, seqNo, commit := held.Get("routing"), held.Get("seq_no"), held.Get("commit")
	// An answer that is cut short may end inside a number.
	if !routing.Get("primary").IsBool() || !strings.HasSuffix(held.Raw, "}") || !seqNo.Get("global_checkpoint").Exists() {
		return false
	}
	measured := event.CopyMeasured{
		ShardID: shard, Listing: r.listing, IndexUUID: uuid, Primary: routing.Get("primary").Bool(), NodeID: routing.Get("node").Str, Docs: -1,
		HasSeqNos: true, MaxSeqNo: seqNo.Get("max_seq_no").Int(), Global: seqNo.Get("global_checkpoint").Int(),
		LeaseTerm: held.Get("retention_leases.primary_term").Int(), CommitDocs: -1,
	}
	if docs := held.Get("docs.count"); docs.Exists() {
		measured.Docs = docs.Int()
	}
	cited := seqNo
	if highest := commit.Get("user_data.max_seq_no"); highest.Exists() {
		cited = commit.Get("user_data.history_uuid")
		measured.History, measured.CommitGeneration, measured.CommitSeqNo = cited.Str, commit.Get("generation").Int(), highest.Int()
		if docs := commit.Get("num_docs"); docs.Exists() && commit.Get("user_data.local_checkpoint").Str == highest.Str {
			measured.CommitDocs = docs.Int()
		}
	}
	for _, renewed := range held.Get("retention_leases.leases.#.timestamp").Array() {
		measured.LeaseMillis = max(measured.LeaseMillis, renewed.Int())
	}
	r.member(r.json.lineOf(routing), "", measured.NodeID)
	if state := routing.Get("state").Str; state == "STARTED" || state == "RELOCATING" {
		r.event(r.json.lineOf(cited), measured)
	}
	return true
}

// stores reads one shard of _shard_stores, in which each store is keyed by its node's id.
func (r *reader) stores(shard event.ShardID, stores gjson.Result) {
	r.recognise(r.json.lineOf(stores))
	for _, store := range stores.ForEach {
		for id, node := range store.ForEach {
			if name := node.Get("name").Str; node.Get("transport_address").Exists() {
				r.member(r.json.lineOf(store), name, id.Str)
				r.event(r.json.lineOf(store), event.StoreListed{
					ShardID: shard, Node: name, Allocation: store.Get("allocation_id").Str,
					Unused: store.Get("allocation").Str == "unused", Corrupt: store.Get("store_exception").Exists(),
				})
			}
		}
	}
}

// cluster reports the cluster that an answer is from, and the node that gave it, if that is known.
func (r *reader) cluster(answer gjson.Result, node, version string) {
	identity := timeline.Identity{Peer: true, Name: node, ClusterName: answer.Get("cluster_name").Str, Version: version}
	if uuid := answer.Get("cluster_uuid").Str; uuid != event.NoClusterUUID {
		identity.Cluster = uuid
	}
	r.out.Identity("", r.json.firstLine, identity)
}

func (r *reader) clusterState(answer gjson.Result) {
	r.cluster(answer, "", "")
	for id, node := range answer.Get("nodes").ForEach {
		r.member(r.json.firstLine, node.Get("name").Str, id.Str)
	}
	routes := answer.Get("routing_table.indices")
	primaries := map[event.ShardID]string{}
	for shard, copies := range shardsOf(routes) {
		if primary := copies.Get("#(primary==true)"); primary.Get("state").Str != "INITIALIZING" {
			primaries[shard] = primary.Get("node").Str
		}
	}
	for name, index := range answer.Get("metadata.indices").ForEach {
		r.settings(name.Str, index)
		inSync := index.Get("in_sync_allocations").Map()
		for number, term := range index.Get("primary_terms").ForEach {
			if shard, ok := (row{"index": name.Str, "shard": number.Str}).shard(); ok {
				listed := event.TermListed{ShardID: shard, IndexUUID: setting(index, "uuid").Str, PrimaryTerm: term.Int(), PrimaryID: primaries[shard]}
				for _, id := range inSync[number.Str].Array() {
					listed.InSync = append(listed.InSync, id.Str)
				}
				r.event(r.json.lineOf(term), listed)
			}
		}
	}
	for shard, copies := range shardsOf(routes) {
		for _, route := range copies.ForEach {
			if route.Get("state").Str == "UNASSIGNED" && !route.Get("searchOnly").Bool() {
				r.unassigned(route, unassignedIn(shard, route))
			}
		}
	}
}

// shardsOf yields what an answer has under INDEX.shards.N.
func shardsOf(indices gjson.Result) iter.Seq2[event.ShardID, gjson.Result] {
	return func(yield func(event.ShardID, gjson.Result) bool) {
		for name, index := range indices.ForEach {
			for number, value := range index.Get("shards").ForEach {
				if shard, ok := (row{"index": name.Str, "shard": number.Str}).shard(); ok && !yield(shard, value) {
					return
				}
			}
		}
	}
}

var (
	leftNode      = regexp.MustCompile(`node_left ?\[([\w-]+)\]`)
	exceptionName = regexp.MustCompile(`(\w+(?:Exception|Error))\[`)
)

// unassignedIn reads a route of the cluster state or an allocation explanation, which have the same parts under other names.
func unassignedIn(shard event.ShardID, route gjson.Result) event.CopyUnassigned {
	info := route.Get("unassigned_info")
	details := info.Get("details").Str
	unassigned := event.CopyUnassigned{
		ShardID: shard, Primary: route.Get("primary").Bool(), Reason: info.Get("reason").Str,
		Attempts:    int(max(info.Get("failed_attempts").Int(), info.Get("failed_allocation_attempts").Int())),
		NoValidCopy: info.Get("allocation_status").Str == "no_valid_shard_copy" || route.Get("can_allocate").Str == "no_valid_shard_copy",
		Corruption:  event.CorruptionIn([]byte(details)),
	}
	if id := leftNode.FindStringSubmatch(details); id != nil {
		unassigned.LeftID = id[1]
	}
	if causes := exceptionName.FindAllStringSubmatch(details, -1); causes != nil {
		unassigned.Exception = causes[len(causes)-1][1]
	}
	return unassigned
}

func (r *reader) unassigned(route gjson.Result, unassigned event.CopyUnassigned) {
	info := route.Get("unassigned_info")
	since, _ := time.Parse(time.RFC3339, info.Get("at").Str) // without one, the event has no time
	r.out.Event("", r.json.lineOf(info), stampOf(since), unassigned)
}

// explanation reads _cluster/allocation/explain.
func (r *reader) explanation(answer gjson.Result) {
	r.recognise(r.json.firstLine)
	shard, ok := row{"index": answer.Get("index").Str, "shard": answer.Get("shard").Raw}.shard()
	if !ok || answer.Get("current_state").Str != "unassigned" {
		return
	}
	unassigned := unassignedIn(shard, answer)
	for _, node := range answer.Get("node_allocation_decisions").ForEach {
		r.member(r.json.firstLine, node.Get("node_name").Str, node.Get("node_id").Str)
		unassigned.GaveUp = unassigned.GaveUp || node.Get(`deciders.#(decider=="max_retry").decision`).Str == "NO"
		if node.Get("store.in_sync").Type == gjson.False {
			unassigned.StaleOn = append(unassigned.StaleOn, node.Get("node_name").Str)
		}
		if node.Get("store.store_exception").Exists() && unassigned.Corruption == "" {
			unassigned.Corruption = event.CorruptSegment
		}
	}
	r.unassigned(answer, unassigned)
}

// follower reads _plugins/_replication/INDEX/_status.
func (r *reader) follower(answer gjson.Result) {
	status, reason := answer.Get("status"), answer.Get("reason").Str
	r.event(r.json.lineOf(status), event.FollowerState{
		Index: answer.Get("follower_index").Str, Following: status.Str == "SYNCING" || status.Str == "BOOTSTRAPPING",
		Failed: status.Str == "FAILED" || strings.HasPrefix(reason, "AutoPaused"), LeaseLost: event.LeaseLostIn([]byte(reason)),
	})
}

func originOf(kind string, newHistory gjson.Result) event.Origin {
	switch strings.ToLower(kind) {
	case "peer":
		return event.FromPeer
	case "empty_store":
		return event.FromNothing
	case "snapshot":
		return event.FromSnapshot
	case "existing_store":
		if !newHistory.IsBool() {
			return event.FromSomeCopy
		}
		if newHistory.Bool() {
			return event.FromStaleCopy
		}
		return event.FromDisk
	}
	return event.FromElsewhere
}
