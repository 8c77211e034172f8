// Package tarantool holds the events of Tarantool's text log and of box.info.
package tarantool

import "github.com/replforensics/replforensics/timeline"

// Started is the first line of a process.
type Started struct {
	Version string `json:"version"`
}

// Kind implements timeline.Payload.
func (Started) Kind() timeline.Kind { return "tarantool.started" }

// Headline implements timeline.Notable.
func (e Started) Headline() string { return "started, version " + e.Version }

// LocalState is what a restarting node found in its own files.
type LocalState struct {
	VClock timeline.VClock `json:"vclock"`
}

// Kind implements timeline.Payload.
func (LocalState) Kind() timeline.Kind { return "tarantool.local-state" }

// Counter implements timeline.Counting.
func (e LocalState) Counter() (string, int64) { return rowsCounter, int64(e.VClock.Sum()) }

const rowsCounter = "rows"

// HotStandby is a process starting to follow the files of another, so its
// LocalState is not the one that it will serve from.
type HotStandby struct{}

// Kind implements timeline.Payload.
func (HotStandby) Kind() timeline.Kind { return "tarantool.hot-standby" }

// UnclosedFile is an xlog without an end marker, met during recovery.
type UnclosedFile struct {
	File string `json:"file" redact:"path"`
}

// Kind implements timeline.Payload.
func (UnclosedFile) Kind() timeline.Kind { return "tarantool.unclosed-file" }

// Headline implements timeline.Notable.
func (UnclosedFile) Headline() string { return "found an xlog that was not closed" }

// XlogRemoved is an xlog deleted by the garbage collector.
type XlogRemoved struct {
	File string `json:"file" redact:"path"`
}

// Kind implements timeline.Payload.
func (XlogRemoved) Kind() timeline.Kind { return "tarantool.xlog-removed" }

// SnapshotStarted is a checkpoint beginning.
type SnapshotStarted struct {
	Sum timeline.LSN `json:"sum"` // of its vclock, as in the file's name
}

// Kind implements timeline.Payload.
func (SnapshotStarted) Kind() timeline.Kind { return "tarantool.snapshot-started" }

// Ready ends recovery or bootstrap. The node may still be read-only.
type Ready struct{}

// Kind implements timeline.Payload.
func (Ready) Kind() timeline.Kind { return "tarantool.ready" }

// StartFailed is a node giving up on its files.
type StartFailed struct {
	Reason string `json:"reason" redact:"data"`
}

// Kind implements timeline.Payload.
func (StartFailed) Kind() timeline.Kind { return "tarantool.start-failed" }

// Headline implements timeline.Notable.
func (e StartFailed) Headline() string { return "failed to start: " + e.Reason }

// Signalled is a signal that ends the process.
type Signalled struct {
	Signal int `json:"signal"`
}

// Kind implements timeline.Payload.
func (Signalled) Kind() timeline.Kind { return "tarantool.signalled" }

// Headline implements timeline.Notable.
func (Signalled) Headline() string { return "stopped by a signal" }

// OptionSet is a setting that bears on replication or durability. At a start,
// these lines come after the sync with the peers.
type OptionSet struct {
	Name  string `json:"name"`
	Value string `json:"value"` // as JSON
}

// Kind implements timeline.Payload.
func (OptionSet) Kind() timeline.Kind { return "tarantool.option-set" }

// UpstreamsSet is a new value of the replication option. No upstreams detach the node.
type UpstreamsSet struct {
	Upstreams []string `json:"upstreams" redact:"address"`
}

// Kind implements timeline.Payload.
func (UpstreamsSet) Kind() timeline.Kind { return "tarantool.upstreams-set" }

// ModeSet is the read_only option being set or, from 3.4, the mode changing for any reason.
type ModeSet struct {
	Writable bool   `json:"writable"`
	Reason   string `json:"reason,omitempty"`
}

// Kind implements timeline.Payload.
func (ModeSet) Kind() timeline.Kind { return "tarantool.mode-set" }

// Headline implements timeline.Notable.
func (e ModeSet) Headline() string {
	if e.Writable {
		return "set to writable"
	}
	return "set to read-only"
}
