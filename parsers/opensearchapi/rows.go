package opensearchapi

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// row holds the cells of a _cat answer by the full names of their columns.
type row map[string]string

// endpoint is one _cat API.
type endpoint struct {
	name     string
	required []string          // columns that tell it from the others
	defaults []string          // columns of an answer without h=
	aliases  map[string]string // short names that h= accepts and the header repeats
	// read reports a row, or returns false if it is no whole row of this endpoint.
	read func(r *reader, line int, cells row) bool
}

var endpoints = []*endpoint{
	{
		name: "segments", required: []string{"index", "shard", "segment"},
		defaults: strings.Fields("index shard prirep ip segment generation docs.count docs.deleted size size.memory committed searchable version compound"),
		aliases: map[string]string{
			"seg": "segment", "dc": "docs.count", "docsCount": "docs.count", "dd": "docs.deleted", "docsDeleted": "docs.deleted",
			"is": "searchable", "isSearchable": "searchable",
		},
		read: (*reader).segmentRow,
	},
	{
		name: "shards", required: []string{"index", "shard", "prirep", "node"},
		defaults: strings.Fields("index shard prirep state docs store ip node"),
		aliases: map[string]string{
			"st": "state", "n": "node", "d": "docs", "dc": "docs", "sqm": "seq_no.max", "maxSeqNo": "seq_no.max",
			"sqg": "seq_no.global_checkpoint", "globalCheckpoint": "seq_no.global_checkpoint", "ur": "unassigned.reason", "ua": "unassigned.at",
		},
		read: (*reader).copyRow,
	},
	{
		name: "recovery", required: []string{"index", "shard", "source_node", "target_node"},
		defaults: strings.Fields("index shard time type stage source_host source_node target_host target_node repository"),
		aliases:  map[string]string{"ty": "type", "st": "stage", "snode": "source_node", "tnode": "target_node", "stop": "stop_time"},
		read:     (*reader).recoveryRow,
	},
	{
		name: "segment_replication", required: []string{"shardId", "target_node"},
		defaults: strings.Fields("shardId target_node target_host checkpoints_behind bytes_behind current_lag last_completed_lag rejected_requests"),
		aliases:  map[string]string{"tnode": "target_node", "bb": "bytes_behind", "clag": "current_lag"},
		read:     (*reader).lagRow,
	},
	{name: "nodes", required: []string{"name", "node.role"}, read: (*reader).nodeRow},
}

var commonAliases = map[string]string{
	"i": "index", "idx": "index", "s": "shard", "sh": "shard", "p": "prirep", "pr": "prirep", "primaryOrReplica": "prirep",
}

// endpointOf returns the endpoint that has such columns, and their full names.
func endpointOf(columns []string) (*endpoint, []string) {
	for _, e := range endpoints {
		full := make([]string, len(columns))
		for i, column := range columns {
			full[i] = cmp.Or(e.aliases[column], commonAliases[column], column)
		}
		if !slices.ContainsFunc(e.required, func(name string) bool { return !slices.Contains(full, name) }) {
			return e, full
		}
	}
	return nil, nil
}

func rowOf(columns, cells []string) row {
	r := make(row, len(columns))
	for i := range min(len(columns), len(cells)) {
		r[columns[i]] = cells[i]
	}
	return r
}

func (c row) shard() (event.ShardID, bool) {
	number, err := strconv.ParseUint(c["shard"], 10, 31)
	return event.ShardID{Index: c["index"], Shard: int(number)}, err == nil && c["index"] != ""
}

// role reads prirep, in which "s" is a search replica.
func (c row) role() (primary, ok bool) {
	return c["prirep"] == "p", slices.Contains([]string{"p", "r", "s"}, c["prirep"])
}

// is reports whether a column holds one of the values, or was not asked for.
func (c row) is(column string, values ...string) bool {
	value, asked := c[column]
	return !asked || slices.Contains(values, value)
}

var segmentName = regexp.MustCompile(`^_[0-9a-z]+$`)

func (r *reader) segmentRow(line int, cells row) bool {
	shard, ok := cells.shard()
	primary, hasRole := cells.role()
	docs, docsErr := strconv.ParseInt(cells["docs.count"], 10, 64)
	deleted, deletedErr := strconv.ParseInt(cells["docs.deleted"], 10, 64)
	if !ok || !hasRole || docsErr != nil || deletedErr != nil || !segmentName.MatchString(cells["segment"]) || !cells.is("searchable", "true", "false") {
		return false
	}
	r.member(line, "", cells["id"])
	r.event(line, event.SegmentListed{
		ShardID: shard, Listing: r.listing, Primary: primary, Address: cells["ip"], NodeID: cells["id"],
		Segment: cells["segment"], Docs: docs, Deleted: deleted, Searchable: cells.is("searchable", "true"),
	})
	return true
}

// moving is the node of a relocating copy: source -> address id target.
var moving = regexp.MustCompile(`^(.+) -> \S+ (\S+) (.+)$`)

func (r *reader) copyRow(line int, cells row) bool {
	shard, ok := cells.shard()
	primary, hasRole := cells.role()
	if !ok || !hasRole || !cells.is("state", "STARTED", "RELOCATING", "INITIALIZING", "UNASSIGNED") {
		return false
	}
	listed := event.CopyListed{ShardID: shard, Primary: primary, State: cells["state"], Node: cells["node"], NodeID: cells["id"]}
	if listed.State == "UNASSIGNED" && cells["prirep"] != "s" {
		since, _ := time.Parse(time.RFC3339, cells["unassigned.at"]) // without one, the event has no time
		r.out.Event("", line, stampOf(since), event.CopyUnassigned{ShardID: shard, Primary: primary, Reason: cells["unassigned.reason"]})
	}
	if listed.Node == "" || listed.State == "UNASSIGNED" {
		return cells.is("state", "UNASSIGNED")
	}
	if parts := moving.FindStringSubmatch(listed.Node); parts != nil {
		listed.Node, listed.MovingToID, listed.MovingTo = parts[1], parts[2], parts[3]
	}
	r.member(line, listed.Node, listed.NodeID)
	r.member(line, listed.MovingTo, listed.MovingToID)
	r.event(line, listed)
	if cells["prirep"] != "s" && listed.State != "INITIALIZING" {
		r.measuredRow(line, listed, cells)
	}
	return true
}

func (r *reader) measuredRow(line int, listed event.CopyListed, cells row) {
	docs, docsErr := strconv.ParseInt(cells["docs"], 10, 64)
	highest, highestErr := strconv.ParseInt(cells["seq_no.max"], 10, 64)
	global, globalErr := strconv.ParseInt(cells["seq_no.global_checkpoint"], 10, 64)
	if docsErr != nil {
		docs = -1
	}
	if globalErr != nil {
		global = -1
	}
	r.event(line, event.CopyMeasured{
		ShardID: listed.ShardID, Listing: r.listing, Primary: listed.Primary, Node: listed.Node, NodeID: listed.NodeID, Docs: docs,
		HasSeqNos: highestErr == nil, MaxSeqNo: highest, Global: global, CommitDocs: -1,
	})
}

func (r *reader) recoveryRow(line int, cells row) bool {
	shard, ok := cells.shard()
	source, target := cells["source_node"], cells["target_node"]
	if !ok || source == "" || target == "" || !cells.is("type", "peer", "empty_store", "existing_store", "snapshot", "local_shards", "remote_store") {
		return false
	}
	r.member(line, target, "")
	if kind := cells["type"]; kind != "" {
		started, _ := time.Parse(time.RFC3339, cells["start_time"]) // without one, the event has no time
		origin := event.OriginListed{ShardID: shard, Node: target, Origin: originOf(kind, gjson.Result{}), Done: cells.is("stage", "done")}
		if origin.Origin == event.FromSnapshot && cells["snapshot"] != "" {
			origin.Snapshot = cells["repository"] + ":" + cells["snapshot"]
		}
		r.out.Event("", line, stampOf(started), origin)
	}
	if source != "n/a" && cells.is("type", "peer") && cells.is("stage", "done") {
		stopped, _ := time.Parse(time.RFC3339, cells["stop_time"])
		r.out.Event("", line, stampOf(stopped), event.RecoveryListed{ShardID: shard, Source: source, Target: target})
	}
	return true
}

// stampOf drops a time that is none: what has not ended is listed as ending in 1970.
func stampOf(at time.Time) timeline.Stamp {
	if year := at.UTC().Year(); year <= 1970 || year >= 2200 {
		return timeline.Stamp{}
	}
	return timeline.Stamp{Wall: timeline.TimeOf(at), Form: timeline.Zoned}
}

var shardID = regexp.MustCompile(`^\[([^\[\]]+)\]\[(\d+)\]$`)

func (r *reader) lagRow(line int, cells row) bool {
	parts := shardID.FindStringSubmatch(cells["shardId"])
	if parts == nil {
		return false
	}
	shard, ok := row{"index": parts[1], "shard": parts[2]}.shard()
	lag, _, hasLag := event.ParseDuration(cells["current_lag"])
	if !ok || cells["target_node"] == "" || !hasLag && !cells.is("current_lag") {
		return false
	}
	r.member(line, cells["target_node"], "")
	behind := cells["bytes_behind"]
	r.event(line, event.LagListed{ShardID: shard, Replica: cells["target_node"], Lag: lag, CaughtUp: behind == "0b" || behind == "0"})
	return true
}

var roleLetters = regexp.MustCompile(`^([a-z]+|-)$`)

func (r *reader) nodeRow(line int, cells row) bool {
	if cells["name"] == "" || !roleLetters.MatchString(cells["node.role"]) {
		return false
	}
	id := cells["id"]
	if len(id) != 22 { // it is shortened unless full_id is set
		id = ""
	}
	r.member(line, cells["name"], id)
	return true
}
