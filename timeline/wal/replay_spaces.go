package wal

import (
	"slices"
	"unsafe"

	"github.com/replforensics/replforensics/timeline"
)

type spaceState struct {
	table
	id         uint32
	definition *Space
	shown      bool
}

// apply works out the tuples around a write, and keeps the new one if the write counts.
func (r *Replay) apply(c *Change, space *spaceState) {
	row := c.Row
	if r.options.Track != nil && space.definition != nil {
		key := r.keyOf(row)
		if len(key) == 0 && c.Kind == Written { // it may have written any key
			space.table = table{}
		}
		c.Tracked = len(key) > 0 && r.options.Track(space.definition, Key(unsafe.String(unsafe.SliceData(key), len(key))))
	}
	switch {
	case c.Kind == Loaded && !c.Tracked:
		c.Before.Known, c.After = true, State{Known: true, Tuple: row.Tuple}
		return
	case row.Type == timeline.Insert && c.Kind <= Written: // it would have failed otherwise
		c.Before.Known = true
	case c.Tracked:
		c.Before = space.state(r.key)
	}
	if c.Before.Known || len(row.Ops) == 0 {
		tuple, err := After(c.Before.Tuple, row, space.definition)
		c.After = State{Known: err == nil, Tuple: tuple}
	}
	if c.Tracked && c.Kind <= Written {
		kept := c.After
		if len(kept.Tuple) > 0 && r.options.Keep != nil && !r.options.Keep(space.definition, kept.Tuple) {
			if c.Kind == Loaded && space.complete {
				return // a snapshot has each key once, so there is no entry to remove
			}
			kept.Tuple = nil
		}
		space.set(r.key, kept, r.options.NewStore)
	}
}

func (r *Replay) keyOf(row *timeline.Row) []byte {
	if !r.keyed && row != nil {
		r.key, _ = r.space(row.Space).definition.Primary().appendRowKey(r.key[:0], row)
		r.keyed = true
	}
	return r.key
}

// finishSystemRow does what a row of a system space means, now that the caller
// has seen it. It reports whether that turns the change into another.
func (r *Replay) finishSystemRow(c *Change) bool {
	if c.Kind != Written && c.Kind != Emptied {
		return false
	}
	row := c.Row
	if id, cause, ok := Empties(row); ok {
		space := r.space(id)
		if c.Kind == Written && space.shown {
			change := r.show(Emptied, row)
			change.Space, change.Cause = space.definition, cause
			return true
		}
		space.table = table{complete: true}
	}
	if id, ok := definedBy(row); ok {
		r.define(r.space(uint32(id)), row)
	}
	c.Row = nil
	return false
}

// define follows a row that may change the definition of a space.
func (r *Replay) define(space *spaceState, row *timeline.Row) {
	before := space.definition.Primary()
	if !r.Schema.Apply(row) {
		return
	}
	r.redefine()
	switch {
	case row.Type == timeline.Insert && row.Space == SpaceSpace:
		space.table = table{complete: true}
	case row.Type != timeline.Insert && !before.keysAlike(space.definition.Primary()) && r.hasRowsBefore(space.id, row):
		space.table = table{} // its tuples have other keys now, and were tracked by the old ones
	}
}

// hasRowsBefore reports whether the files up to a row of the current one have any of a space.
func (r *Replay) hasRowsBefore(space uint32, row *timeline.Row) bool {
	files := r.History.Files()
	return slices.ContainsFunc(files[:len(files)-len(r.files)], func(file *timeline.WALFile) bool {
		return slices.ContainsFunc(file.Spaces, func(extent timeline.SpaceExtent) bool {
			return extent.Space == space && (file != r.file || extent.First <= row.Offset)
		})
	})
}

// redefine takes up changed definitions.
func (r *Replay) redefine() {
	r.synchronous = false
	for _, definition := range r.Schema.all() {
		r.synchronous = r.synchronous || definition.Sync
	}
	for _, space := range r.spaces {
		if space.definition != r.Schema.Space(space.id) {
			r.describe(space)
		}
	}
}

func (r *Replay) describe(space *spaceState) {
	space.definition = r.Schema.Space(space.id)
	space.shown = r.options.Spaces == nil || space.definition == nil || IsSystem(space.id) || r.options.Spaces(space.definition)
}

func (r *Replay) space(id uint32) *spaceState {
	slot := &r.recent[id%uint32(len(r.recent))]
	if *slot == nil || (*slot).id != id {
		if r.spaces[id] == nil {
			r.spaces[id] = &spaceState{id: id}
			r.describe(r.spaces[id])
		}
		*slot = r.spaces[id]
	}
	return *slot
}
