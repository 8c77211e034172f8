package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/internal/wal"
	"github.com/replforensics/replforensics/timeline"
)

// keyState is what one node holds under a key.
type keyState struct {
	tuple       wal.Value // nil if there is none
	known       bool
	overwritten bool // by a whole tuple or a deletion, beyond the limit of the replay
}

// replayer follows some keys through one history.
type replayer struct {
	set      *replicaSet
	history  *history
	limit    timeline.VClock
	position timeline.VClock
	spaces   map[uint32]map[wal.Key]*keyState
	key      []byte
}

// replay returns what a history's rows up to a limit, in the order of its own
// WAL, leave under each key.
func (s *replicaSet) replay(h *history, keys []spaceKey, limit timeline.VClock) map[spaceKey]*keyState {
	r := &replayer{set: s, history: h, limit: limit, spaces: map[uint32]map[wal.Key]*keyState{}}
	states := make(map[spaceKey]*keyState, len(keys))
	for _, key := range keys {
		if r.spaces[key.space] == nil {
			r.spaces[key.space] = map[wal.Key]*keyState{}
		}
		states[key] = &keyState{}
		r.spaces[key.space][key.key] = states[key]
	}
	if len(keys) == 0 {
		return states
	}
	for _, snapshot := range slices.Backward(h.snapshots) {
		if covers(limit, snapshot.Start) && snapshot.Closed && len(snapshot.Unreadable) == 0 {
			r.load(snapshot)
			break
		}
	}
	for _, file := range h.xlogs {
		r.follow(file)
	}
	if !covers(r.position, earliest(limit, h.end)) {
		r.forget()
	}
	return states
}

// concerns reports whether a file has rows that can change the keys.
func (r *replayer) concerns(file *timeline.WALFile) bool {
	return slices.ContainsFunc(file.Spaces, func(extent timeline.SpaceExtent) bool {
		return r.spaces[extent.Space] != nil || !file.Snapshot && (extent.Space == wal.TruncateSpace || extent.Space == wal.SpaceSpace)
	})
}

func (r *replayer) load(snapshot *timeline.WALFile) {
	r.position = snapshot.Start
	for id := range r.spaces {
		if space := r.set.schema.Space(id); space.Primary() != nil && space.Engine != "vinyl" { // whose tuples are in no snapshot
			r.empty(id)
		}
	}
	if !r.concerns(snapshot) {
		return
	}
	for row := range wal.All(r.set.input.Rows(snapshot)) {
		if state := r.stateOf(row); state != nil {
			state.tuple = slices.Clone(row.Tuple)
		}
	}
}

func (r *replayer) follow(file *timeline.WALFile) {
	if covers(r.position, file.End) {
		return
	}
	if !covers(r.position, earliest(file.Start, r.limit)) {
		r.forget()
	}
	r.position = latest(r.position, file.Start)
	if !r.concerns(file) && len(file.Unreadable) == 0 {
		r.position = latest(r.position, file.End)
		return
	}
	rows := r.set.input.Rows(file)
	for row := rows.Next(); row != nil; row = rows.Next() {
		last := r.position[row.Origin]
		if row.Origin == 0 || row.LSN <= last {
			continue
		}
		if r.position[row.Origin] = row.LSN; row.LSN > last+1 && last < r.limit[row.Origin] {
			r.forget()
		}
		r.apply(row)
	}
}

func (r *replayer) apply(row *timeline.Row) {
	within := row.LSN <= r.limit[row.Origin]
	if within && wal.IsSystem(row.Space) {
		r.applyToSpace(row)
	}
	state := r.stateOf(row)
	switch {
	case state == nil || r.history.queue.rolledBack(idOf(row)):
	case !within:
		state.overwritten = state.overwritten || len(row.Ops) == 0
	case state.known || len(row.Ops) == 0:
		tuple, err := wal.After(state.tuple, row, r.set.schema.Space(row.Space))
		state.tuple, state.known = slices.Clone(tuple), err == nil
	}
}

// applyToSpace follows the rows that leave a whole space empty.
func (r *replayer) applyToSpace(row *timeline.Row) {
	if space, ok := wal.Truncated(row); ok {
		r.empty(space)
	}
	if row.Space == wal.SpaceSpace && (row.Type == timeline.Insert || row.Type == timeline.Delete) {
		key, _ := r.set.schema.KeyOf(row)
		if id, ok := wal.Value(key).Field(0).Uint(); ok && r.set.schema.Space(uint32(id)).Primary() != nil {
			r.empty(uint32(id))
		}
	}
}

func (r *replayer) stateOf(row *timeline.Row) *keyState {
	keys := r.spaces[row.Space]
	if keys == nil || !wal.IsWrite(row) {
		return nil
	}
	r.key, _ = r.set.schema.AppendKey(r.key[:0], row)
	return keys[wal.Key(r.key)]
}

func (r *replayer) empty(space uint32) {
	for _, state := range r.spaces[space] {
		state.tuple, state.known = nil, true
	}
}

// forget is for rows that the input lacks: they may have written any key.
func (r *replayer) forget() {
	for _, keys := range r.spaces {
		for _, state := range keys {
			state.tuple, state.known = nil, false
		}
	}
}
