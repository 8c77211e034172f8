package xdcr

import (
	"fmt"

	"github.com/replforensics/replforensics/timeline"
)

// PipelineStarting is the decision to start a pipeline.
type PipelineStarting struct{ Topic }

// Kind implements timeline.Payload.
func (PipelineStarting) Kind() timeline.Kind { return "xdcr.pipeline-starting" }

// PipelineStarted says that all parts of a pipeline run.
type PipelineStarted struct {
	Topic
	Instance string `json:"instance"` // a number that is new at each start
}

// Kind implements timeline.Payload.
func (PipelineStarted) Kind() timeline.Kind { return "xdcr.pipeline-started" }

// Headline implements timeline.Notable.
func (e PipelineStarted) Headline() string { return e.label() + " started" }

// PipelineStopping opens a pipeline's shutdown.
type PipelineStopping struct{ Topic }

// Kind implements timeline.Payload.
func (PipelineStopping) Kind() timeline.Kind { return "xdcr.pipeline-stopping" }

// PipelineStopped ends a pipeline's shutdown.
type PipelineStopped struct{ Topic }

// Kind implements timeline.Payload.
func (PipelineStopped) Kind() timeline.Kind { return "xdcr.pipeline-stopped" }

// Headline implements timeline.Notable.
func (e PipelineStopped) Headline() string { return e.label() + " stopped" }

// PipelineFailed is a restart after an error.
type PipelineFailed struct {
	Subject
	Error string `json:"error" redact:"data"`
}

// Kind implements timeline.Payload.
func (PipelineFailed) Kind() timeline.Kind { return "xdcr.pipeline-failed" }

// Headline implements timeline.Notable.
func (e PipelineFailed) Headline() string { return "restart of " + e.Route() + " after an error" }

// CheckpointsRemoved says that a pipeline will stream from the start again.
type CheckpointsRemoved struct {
	Topic
	Failed bool `json:"failed"`
}

// Kind implements timeline.Payload.
func (CheckpointsRemoved) Kind() timeline.Kind { return "xdcr.checkpoints-removed" }

// Progress is a running pipeline's periodic count of seqnos not yet replicated.
type Progress struct {
	Topic
	ChangesLeft int64 `json:"changes_left"`
	Processed   int64 `json:"docs_processed"` // a sum of seqnos
}

// Kind implements timeline.Payload.
func (Progress) Kind() timeline.Kind { return "xdcr.progress" }

// Counter implements timeline.Counting. Each backfill counts anew.
func (e Progress) Counter() (string, int64) {
	if e.Backfill {
		return "", 0
	}
	return e.Replication, e.Processed
}

// StreamClosed says that the data service ended a main pipeline's stream.
type StreamClosed struct {
	Topic
	VB      VB    `json:"vb"`
	Seqno   Seqno `json:"seqno"`   // the last one received
	Flagged bool  `json:"flagged"` // it gives the reason, as from 7.2.4
}

// Kind implements timeline.Payload.
func (StreamClosed) Kind() timeline.Kind { return "xdcr.stream-closed" }

// Headline implements timeline.Notable.
func (e StreamClosed) Headline() string { return "the data service closed a stream of " + e.Route() }

// ConnectionBroken is a lost connection to a target node.
type ConnectionBroken struct {
	Topic
	Target string `json:"target" redact:"address"`
}

// Kind implements timeline.Payload.
func (ConnectionBroken) Kind() timeline.Kind { return "xdcr.connection-broken" }

// Headline implements timeline.Notable.
func (e ConnectionBroken) Headline() string {
	return fmt.Sprintf("%s lost its connection to %s", e.label(), e.Target)
}

// VBucketsMoved is a change of the node's vBuckets, as in a rebalance.
type VBucketsMoved struct {
	Topic
	Removed []VB `json:"removed"`
	Added   []VB `json:"added"`
}

// Kind implements timeline.Payload.
func (VBucketsMoved) Kind() timeline.Kind { return "xdcr.vbuckets-moved" }

// Headline implements timeline.Notable.
func (e VBucketsMoved) Headline() string {
	return fmt.Sprintf("vBuckets of %s moved: %d left the node, %d came", e.Route(), len(e.Removed), len(e.Added))
}
