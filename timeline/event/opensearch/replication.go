package opensearch

import (
	"fmt"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// CheckpointReceived is a replica being offered a checkpoint. Offers repeat.
type CheckpointReceived struct{ Checkpoint }

// Kind implements timeline.Payload.
func (CheckpointReceived) Kind() timeline.Kind { return "opensearch.checkpoint-received" }

// Counter implements timeline.Counting.
func (e CheckpointReceived) Counter() (string, int64) { return e.Label(), e.Version }

// RoundStarted is a replica starting to copy segments.
type RoundStarted struct {
	ShardID
	Round  int64  `json:"round"`
	Source string `json:"source,omitempty" redact:"host"` // early releases leave it out
}

// Kind implements timeline.Payload.
func (RoundStarted) Kind() timeline.Kind { return "opensearch.round-started" }

// RoundCompleted is a replica having copied all that it lacked. Early releases
// leave out the index, which the start of the same round gives.
type RoundCompleted struct {
	ShardID
	Round int64 `json:"round"`
}

// Kind implements timeline.Payload.
func (RoundCompleted) Kind() timeline.Kind { return "opensearch.round-completed" }

// RoundFailed is a round failing for a reason that has no event of its own.
// Early releases leave out the shard.
type RoundFailed struct {
	ShardID
	Exception string `json:"exception,omitempty"` // class of the innermost cause
}

// Kind implements timeline.Payload.
func (RoundFailed) Kind() timeline.Kind { return "opensearch.round-failed" }

// Headline implements timeline.Notable.
func (e RoundFailed) Headline() string {
	if e.Index == "" {
		return "segment replication failed" + inBrackets(e.Exception)
	}
	return "segment replication of " + e.Label() + " failed" + inBrackets(e.Exception)
}

// Clash names the segments of a shard that differ between a replica and its primary.
type Clash struct {
	ShardID
	Segments []string `json:"segments,omitempty"` // early releases leave them out
}

// SegmentConflict is a replica finding files of its own under names that the
// primary uses for other bytes.
type SegmentConflict struct {
	Clash
	Sighting
	Others []Clash `json:"others,omitempty"` // of other shards, in text pasted as one piece
}

// Kind implements timeline.Payload.
func (SegmentConflict) Kind() timeline.Kind { return "opensearch.segment-conflict" }

// Headline implements timeline.Notable.
func (e SegmentConflict) Headline() string {
	return "a replica of " + e.Label() + " has segments that differ from the primary's" + inBrackets(phrase.Some(e.Segments, 5))
}

// CheckpointRejected is a replica refusing a checkpoint older than its own.
type CheckpointRejected struct {
	ShardID
	Sighting
	OfferedTerm    int64 `json:"offered_term"`
	OfferedVersion int64 `json:"offered_version"`
	ReplicaTerm    int64 `json:"replica_term"`
	ReplicaVersion int64 `json:"replica_version"`
}

// Kind implements timeline.Payload.
func (CheckpointRejected) Kind() timeline.Kind { return "opensearch.checkpoint-rejected" }

// Headline implements timeline.Notable.
func (e CheckpointRejected) Headline() string {
	return "a replica of " + e.Label() + " rejected the primary's checkpoint as stale"
}

// ReportRefused is a replica reporting its checkpoint to a node that does not hold the shard.
type ReportRefused struct {
	ShardID
	Called string `json:"called,omitempty" redact:"host"`
}

// Kind implements timeline.Payload.
func (ReportRefused) Kind() timeline.Kind { return "opensearch.report-refused" }

// Headline implements timeline.Notable.
func (e ReportRefused) Headline() string {
	return "reported its checkpoint of " + e.Label() + " to a node without the shard" + inBrackets(e.Called)
}

// ShardFailed is a copy being failed for a reason that has no event of its own.
type ShardFailed struct {
	ShardID
	Sighting
	Exception  string     `json:"exception,omitempty"` // class of the innermost cause
	Corruption Corruption `json:"corruption,omitempty"`
	Primary    bool       `json:"primary,omitempty"`  // only the cluster manager logs it
	Recovery   bool       `json:"recovery,omitempty"` // it failed while it was being built
}

// Kind implements timeline.Payload.
func (ShardFailed) Kind() timeline.Kind { return "opensearch.shard-failed" }

// Headline implements timeline.Notable.
func (e ShardFailed) Headline() string {
	if e.Stage.OnReplica() {
		return fmt.Sprintf("its copy of %s failed%s", e.Label(), inBrackets(e.Exception))
	}
	return fmt.Sprintf("took a failed copy of %s out of service%s", e.Label(), inBrackets(e.Exception))
}

// ReplicaTooFarBehind is the cluster manager failing a replica because its primary asked.
type ReplicaTooFarBehind struct {
	ShardID
	Sighting
	Allocation string `json:"allocation"` // id of the copy
}

// Kind implements timeline.Payload.
func (ReplicaTooFarBehind) Kind() timeline.Kind { return "opensearch.replica-too-far-behind" }

// Headline implements timeline.Notable.
func (e ReplicaTooFarBehind) Headline() string {
	return "failed a replica of " + e.Label() + " for lagging too far"
}

// WritesRejected is a primary refusing writes because its replicas lag. The
// record does not name the shard.
type WritesRejected struct {
	Allocations []string `json:"allocations"` // ids of the lagging copies
}

// Kind implements timeline.Payload.
func (WritesRejected) Kind() timeline.Kind { return "opensearch.writes-rejected" }

// Headline implements timeline.Notable.
func (WritesRejected) Headline() string { return "rejected writes because replicas lag" }

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
