package wal

import (
	"github.com/replforensics/replforensics/timeline"
)

// Truncated returns the space that a row empties, if it is such a row.
func Truncated(row *timeline.Row) (space uint32, ok bool) {
	if row.Space != TruncateSpace || row.Type == timeline.Delete {
		return 0, false
	}
	key := Value(row.Tuple)
	if row.Type == timeline.Update {
		key = row.Key
	}
	id, ok := key.Field(0).Uint()
	return uint32(id), ok
}

// Cause says why a space was emptied.
type Cause string

// The causes.
const (
	Truncation   Cause = "truncate"
	PrimaryDrop  Cause = "drop of the primary index" // also the first step of a drop
	SpaceDropped Cause = "drop"
)

// Empties returns the space that a row leaves without tuples, if it is such a row.
func Empties(row *timeline.Row) (space uint32, cause Cause, ok bool) {
	if space, ok := Truncated(row); ok {
		return space, Truncation, true
	}
	if row.Type != timeline.Delete || row.Space != SpaceSpace && row.Space != IndexSpace {
		return 0, "", false
	}
	id, ok := Value(row.Key).Field(0).Uint()
	if row.Space == SpaceSpace {
		return uint32(id), SpaceDropped, ok
	}
	index, _ := Value(row.Key).Field(1).Uint()
	return uint32(id), PrimaryDrop, ok && index == 0
}
