package opensearch

import (
	"fmt"

	"github.com/replforensics/replforensics/timeline"
)

// CopyMeasured is a started copy in _stats?level=shards or in _cat/shards.
type CopyMeasured struct {
	ShardID
	Listing   int    `json:"listing"` // see SegmentListed
	IndexUUID string `json:"index_uuid,omitempty"`
	Primary   bool   `json:"primary"`
	Node      string `json:"node,omitempty" redact:"host"`
	NodeID    string `json:"node_id,omitempty"`
	Docs      int64  `json:"docs"` // as of its last refresh, nested ones included; -1 if not listed

	HasSeqNos bool  `json:"has_seq_nos"`
	MaxSeqNo  int64 `json:"max_seq_no"`
	Global    int64 `json:"global_checkpoint"`

	// The rest is only in _stats. The retention leases give a term that the copy has reached, and may lag.
	LeaseTerm        int64  `json:"lease_term,omitempty"`
	LeaseMillis      int64  `json:"lease_millis,omitempty"` // when they were last renewed
	History          string `json:"history_uuid,omitempty"`
	CommitGeneration int64  `json:"commit_generation,omitempty"`
	CommitSeqNo      int64  `json:"commit_max_seq_no"`
	CommitDocs       int64  `json:"commit_docs"` // -1 unless the commit holds just the operations up to CommitSeqNo
}

// Kind implements timeline.Payload.
func (CopyMeasured) Kind() timeline.Kind { return "opensearch.copy-measured" }

// TermListed is a shard in the cluster state.
type TermListed struct {
	ShardID
	IndexUUID   string   `json:"index_uuid,omitempty"`
	PrimaryTerm int64    `json:"primary_term"`
	InSync      []string `json:"in_sync,omitempty"`    // allocation ids
	PrimaryID   string   `json:"primary_id,omitempty"` // of the node with the started primary
}

// Kind implements timeline.Payload.
func (TermListed) Kind() timeline.Kind { return "opensearch.term-listed" }

// Corruption says which part of a copy an error blames.
type Corruption string

// The kinds of corruption.
const (
	CorruptTranslog Corruption = "translog"
	CorruptSegment  Corruption = "segment"
)

// CopyUnassigned is a copy without a node in _cat/shards, allocation explain or the cluster state.
// Its event has the time since when, if the answer gives it.
type CopyUnassigned struct {
	ShardID
	Primary     bool       `json:"primary"`
	Reason      string     `json:"reason,omitempty"`
	Attempts    int        `json:"failed_attempts,omitempty"`
	GaveUp      bool       `json:"gave_up,omitempty"` // allocation explain says that the retries are used up
	NoValidCopy bool       `json:"no_valid_copy,omitempty"`
	LeftID      string     `json:"left_node_id,omitempty"` // of the node that had it and left
	Exception   string     `json:"exception,omitempty"`    // class of the innermost cause
	Corruption  Corruption `json:"corruption,omitempty"`
	StaleOn     []string   `json:"stale_on,omitempty" redact:"host"` // nodes with a copy that is not in sync
}

// Kind implements timeline.Payload.
func (CopyUnassigned) Kind() timeline.Kind { return "opensearch.copy-unassigned" }

// StoreListed is a copy on a node's disk in _shard_stores.
type StoreListed struct {
	ShardID
	Node       string `json:"node" redact:"host"`
	Allocation string `json:"allocation,omitempty"`
	Unused     bool   `json:"unused,omitempty"`
	Corrupt    bool   `json:"corrupt,omitempty"`
}

// Kind implements timeline.Payload.
func (StoreListed) Kind() timeline.Kind { return "opensearch.store-listed" }

// Origin says what a copy was last recovered from.
type Origin string

// The origins. _cat/recovery does not tell FromDisk from FromStaleCopy, and gives FromSomeCopy.
const (
	FromPeer      Origin = "peer"
	FromDisk      Origin = "disk"
	FromStaleCopy Origin = "stale-copy"
	FromSomeCopy  Origin = "disk-or-stale-copy"
	FromNothing   Origin = "nothing"
	FromSnapshot  Origin = "snapshot"
	FromElsewhere Origin = "elsewhere" // a remote store, or the shards of another index
)

// OriginListed is the last recovery of a living copy in _recovery or _cat/recovery.
// Its event has the time of its start, if the listing gives it.
type OriginListed struct {
	ShardID
	Node     string `json:"node" redact:"host"`
	Origin   Origin `json:"origin"`
	Done     bool   `json:"done"`
	Snapshot string `json:"snapshot,omitempty" redact:"data"` // repository:name
}

// Kind implements timeline.Payload.
func (OriginListed) Kind() timeline.Kind { return "opensearch.origin-listed" }

// IndexListed is the settings of an index that bear on its data.
type IndexListed struct {
	Index       string `json:"index" redact:"index"`
	UUID        string `json:"uuid,omitempty"`
	Async       bool   `json:"async,omitempty"` // writes are acknowledged before they are synced
	RemoteStore bool   `json:"remote_store,omitempty"`
	MaxRetries  int    `json:"max_retries,omitempty"`
}

// Kind implements timeline.Payload.
func (IndexListed) Kind() timeline.Kind { return "opensearch.index-listed" }

// CorruptionRemoved is the output of opensearch-shard remove-corrupted-data, run to its end.
type CorruptionRemoved struct {
	IndexUUID  string     `json:"index_uuid"`
	Shard      int        `json:"shard"`
	Corruption Corruption `json:"corruption,omitempty"`
	Docs       int64      `json:"docs,omitempty"` // in the segments that it dropped, nested ones included
}

// Kind implements timeline.Payload.
func (CorruptionRemoved) Kind() timeline.Kind { return "opensearch.corruption-removed" }

// PrimaryForced is the cluster manager carrying out allocate_stale_primary or allocate_empty_primary.
type PrimaryForced struct {
	ShardID
	Node  string `json:"node" redact:"host"` // as the command gave it: a name or an id
	Empty bool   `json:"empty"`
}

// Kind implements timeline.Payload.
func (PrimaryForced) Kind() timeline.Kind { return "opensearch.primary-forced" }

// Headline implements timeline.Notable.
func (e PrimaryForced) Headline() string {
	if e.Empty {
		return fmt.Sprintf("forced an empty primary of %s on %s", e.Label(), e.Node)
	}
	return fmt.Sprintf("forced the stale copy of %s on %s to be primary", e.Label(), e.Node)
}

// CopiesMarkedStale is the cluster manager noting that copies have missed a write.
type CopiesMarkedStale struct{ ShardID }

// Kind implements timeline.Payload.
func (CopiesMarkedStale) Kind() timeline.Kind { return "opensearch.copies-marked-stale" }

// Headline implements timeline.Notable.
func (e CopiesMarkedStale) Headline() string {
	return "marked an absent copy of " + e.Label() + " as stale"
}

// IndicesToggled is the cluster manager closing or opening indices. A restore opens one without a record.
type IndicesToggled struct {
	Indices []string `json:"indices" redact:"index"`
	Closed  bool     `json:"closed"`
}

// Kind implements timeline.Payload.
func (IndicesToggled) Kind() timeline.Kind { return "opensearch.indices-toggled" }

// ReplicasSet is the cluster manager changing how many replicas some indices have.
type ReplicasSet struct {
	Replicas int `json:"replicas"`
}

// Kind implements timeline.Payload.
func (ReplicasSet) Kind() timeline.Kind { return "opensearch.replicas-set" }

// FollowerState is cross-cluster replication stopping, or the answer of its _status.
type FollowerState struct {
	Index     string `json:"index" redact:"index"`
	Following bool   `json:"following"`
	LeaseLost bool   `json:"lease_lost,omitempty"`
	Failed    bool   `json:"failed,omitempty"` // it stopped by itself
}

// Kind implements timeline.Payload.
func (FollowerState) Kind() timeline.Kind { return "opensearch.follower-state" }

// Headline implements timeline.Notable.
func (e FollowerState) Headline() string {
	if e.Following {
		return fmt.Sprintf("index [%s] follows its leader", e.Index)
	}
	return fmt.Sprintf("index [%s] stopped following its leader", e.Index)
}
