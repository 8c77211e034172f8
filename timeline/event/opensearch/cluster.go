package opensearch

import (
	"fmt"
	"strings"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// NodeStarted is the first record of a process.
type NodeStarted struct {
	Version string `json:"version"`
}

// Kind implements timeline.Payload.
func (NodeStarted) Kind() timeline.Kind { return "opensearch.node-started" }

// Headline implements timeline.Notable.
func (e NodeStarted) Headline() string { return "started, version " + e.Version }

// NodeStopping is the start of a clean shutdown.
type NodeStopping struct{}

// Kind implements timeline.Payload.
func (NodeStopping) Kind() timeline.Kind { return "opensearch.node-stopping" }

// Headline implements timeline.Notable.
func (NodeStopping) Headline() string { return "was shut down" }

// MembersChanged is a node applying a cluster state with other members or
// another cluster manager.
type MembersChanged struct {
	Added       []string `json:"added,omitempty" redact:"host"`
	Removed     []string `json:"removed,omitempty" redact:"host"`
	Manager     string   `json:"manager,omitempty" redact:"host"` // if newly elected
	ManagerLost bool     `json:"manager_lost,omitempty"`

	// Term and Version name a state that all nodes apply at about the same
	// moment. They are zero for a change that the node made alone.
	Term    int64 `json:"term"`
	Version int64 `json:"version"`
}

// Kind implements timeline.Payload.
func (MembersChanged) Kind() timeline.Kind { return "opensearch.members-changed" }

// Counter implements timeline.Counting.
func (e MembersChanged) Counter() (string, int64) { return "cluster state", e.Version }

// Headline implements timeline.Notable.
func (e MembersChanged) Headline() string {
	var parts []string
	if e.ManagerLost {
		parts = append(parts, "lost its cluster manager")
	}
	if e.Manager != "" {
		parts = append(parts, e.Manager+" is cluster manager")
	}
	if len(e.Added) > 0 {
		parts = append(parts, phrase.Some(e.Added, 5)+" joined")
	}
	if len(e.Removed) > 0 {
		parts = append(parts, phrase.Some(e.Removed, 5)+" left the cluster")
	}
	return strings.Join(parts, "; ")
}

// HealthChanged is the cluster manager changing the cluster's colour.
type HealthChanged struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Index and Shard name the first shard that the reason gives, if any.
	Index string `json:"index,omitempty" redact:"index"`
	Shard int    `json:"shard,omitempty"`
}

// Kind implements timeline.Payload.
func (HealthChanged) Kind() timeline.Kind { return "opensearch.health-changed" }

// Headline implements timeline.Notable.
func (e HealthChanged) Headline() string {
	return fmt.Sprintf("cluster health went from %s to %s", e.From, e.To)
}

// IndexCreated is the cluster manager creating an index.
type IndexCreated struct {
	Index string `json:"index" redact:"index"`
}

// Kind implements timeline.Payload.
func (IndexCreated) Kind() timeline.Kind { return "opensearch.index-created" }

// IndexDeleted is the cluster manager deleting an index.
type IndexDeleted struct {
	Index string `json:"index" redact:"index"`
}

// Kind implements timeline.Payload.
func (IndexDeleted) Kind() timeline.Kind { return "opensearch.index-deleted" }
