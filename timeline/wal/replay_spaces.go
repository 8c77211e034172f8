package wal

import (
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
	if r.Schema.Apply(row) {
		r.redefine()
		if id, _ := Value(row.Tuple).Field(0).Uint(); row.Space == SpaceSpace && row.Type == timeline.Insert {
			r.space(uint32(id)).table = table{complete: true}
		}
	}
	c.Row = nil
	return false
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
