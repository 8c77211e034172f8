package wal

import (
	"github.com/replforensics/replforensics/timeline"
)

// Options says what a replay keeps and shows. The zero value shows every row and keeps no tuple.
type Options struct {
	// Track picks the keys whose tuples are kept. It is asked only about spaces
	// whose definition is known, and must always give one answer for one key.
	// The key is borrowed, to spare each row an allocation: clone it to keep it.
	Track func(space *Space, key Key) bool
	// Keep, if set, makes the tracked tuples that fail it count as absent.
	Keep func(space *Space, tuple Value) bool
	// Spaces, if set, picks the user spaces whose rows are shown. Parts of a file that have
	// no other rows than hidden ones are not read. Unknown spaces are always shown.
	Spaces func(space *Space) bool
	// Skip, if set, picks files whose rows of user spaces do not matter to the caller.
	Skip func(file *timeline.WALFile) bool
	// Extents, if set, picks the stretches of a file whose rows of a user space matter to the caller.
	Extents func(extent timeline.SpaceExtent) bool
	// Rows, if set, returns what picks the rows of user spaces that matter in a file, or nil for all. Where rows
	// of an xlog are left out, by it or by Skip, Position is exact only for the origin of the current one.
	Rows func(file *timeline.WALFile) Picker
	// EverySnapshot takes up all snapshots, as they say what the node really held.
	EverySnapshot bool
	// Dropped is rows that the node is known to have gone on without, as under force_recovery.
	// They leave no Gap, and are not applied if an xlog holds them.
	Dropped []Span
	// NewStore, if set, takes the tuples of a space once they are many.
	NewStore func() Store
	// Limit, if set, is the last row of each origin that is applied.
	Limit *timeline.VClock
	// Schema, if set, stands for the definitions that precede the first file. The replay takes it over.
	Schema *Schema
}

// Picker reports whether a row matters. Its space is as defined at that point, or nil if it is unknown.
type Picker func(space *Space, row *timeline.IndexedRow) bool

// InSnapshots is an Options.Rows that picks in snapshots, and leaves out no row of an xlog.
func (p Picker) InSnapshots(file *timeline.WALFile) Picker {
	if !file.Snapshot {
		return nil
	}
	return p
}
