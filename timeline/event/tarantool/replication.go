package tarantool

import "github.com/replforensics/replforensics/timeline"

// Link names the fiber of an applier. Lines of one connection share it.
type Link struct {
	Fiber    int    `json:"fiber,omitempty"`
	Upstream string `json:"upstream,omitempty" redact:"address"` // empty outside an applier; cut short up to 1.10
}

// Connected is an applier learning who its upstream is. A node connects to itself too.
type Connected struct {
	Link
	Instance string `json:"instance"`
}

// Kind implements timeline.Payload.
func (Connected) Kind() timeline.Kind { return "tarantool.connected" }

// Subscribed is an applier starting to follow. It has not yet caught up.
type Subscribed struct{ Link }

// Kind implements timeline.Payload.
func (Subscribed) Kind() timeline.Kind { return "tarantool.subscribed" }

// ReplicaSubscribed is the master's side of Subscribed.
type ReplicaSubscribed struct {
	Fiber    int    `json:"fiber,omitempty"`
	Instance string `json:"instance"`
	From     string `json:"from,omitempty" redact:"address"` // the replica's end of the connection, after which the relay is named
}

// Kind implements timeline.Payload.
func (ReplicaSubscribed) Kind() timeline.Kind { return "tarantool.replica-subscribed" }

// Positions follows Subscribed or ReplicaSubscribed in the same fiber. Local
// is always the node that writes the log.
type Positions struct {
	Link
	Remote timeline.VClock `json:"remote"`
	Local  timeline.VClock `json:"local"`
}

// Kind implements timeline.Payload.
func (Positions) Kind() timeline.Kind { return "tarantool.positions" }

// Counter implements timeline.Counting.
func (e Positions) Counter() (string, int64) { return rowsCounter, int64(e.Local.Sum()) }

// ReplicaJoining is a master starting to send its whole data set.
type ReplicaJoining struct {
	Instance string `json:"instance"`
}

// Kind implements timeline.Payload.
func (ReplicaJoining) Kind() timeline.Kind { return "tarantool.replica-joining" }

// Bootstrapping is a node taking its data from a peer or, with no From, starting empty.
type Bootstrapping struct {
	From string `json:"from,omitempty"`
}

// Kind implements timeline.Payload.
func (Bootstrapping) Kind() timeline.Kind { return "tarantool.bootstrapping" }

// Headline implements timeline.Notable.
func (e Bootstrapping) Headline() string {
	if e.From == "" {
		return "started with no data"
	}
	return "copied its data from a peer"
}

// Rejoining is a replica giving up its files, as no peer has the xlogs that follow them.
type Rejoining struct{}

// Kind implements timeline.Payload.
func (Rejoining) Kind() timeline.Kind { return "tarantool.rejoining" }

// ReplicaRemoved is an instance being deleted from _cluster. Recovery repeats it.
type ReplicaRemoved struct {
	Instance string `json:"instance"`
}

// Kind implements timeline.Payload.
func (ReplicaRemoved) Kind() timeline.Kind { return "tarantool.replica-removed" }

// CannotFollow is a starting node seeing that a peer no longer has the xlogs it needs.
type CannotFollow struct {
	Instance  string          `json:"instance"`
	Required  timeline.VClock `json:"required"`
	Available timeline.VClock `json:"available"`
}

// Kind implements timeline.Payload.
func (CannotFollow) Kind() timeline.Kind { return "tarantool.cannot-follow" }

// Headline implements timeline.Notable.
func (CannotFollow) Headline() string { return "is too far behind to follow a peer" }

// Orphan is a node entering or leaving the read-only mode in which it waits
// for peers. It often leaves without having said that it entered.
type Orphan struct {
	Entered bool `json:"entered"`
}

// Kind implements timeline.Payload.
func (Orphan) Kind() timeline.Kind { return "tarantool.orphan" }

// AwaitingOwnRows is a node entering or leaving the read-only mode in which it
// fetches rows that it wrote and lost. It leaves on healthy starts too.
type AwaitingOwnRows struct {
	Entered bool `json:"entered"`
}

// Kind implements timeline.Payload.
func (AwaitingOwnRows) Kind() timeline.Kind { return "tarantool.awaiting-own-rows" }

// Synced says that the node has caught up with a quorum of its upstreams.
type Synced struct{}

// Kind implements timeline.Payload.
func (Synced) Kind() timeline.Kind { return "tarantool.synced" }
