package wal

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// Masked returns a row as it may be shown: without password hashes, and without the
// fields that the space's format names as credentials. A masked row has no Body.
func (s *Schema) Masked(row *timeline.Row) *timeline.Row {
	space := s.Space(row.Space)
	if row.Space == UserSpace || !space.hasSecrets() {
		return Masked(row)
	}
	masked := *row
	masked.Body, masked.Tuple = nil, space.MaskedTuple(row.Tuple)
	if Value(row.Ops).Kind() == msgpack.Array {
		operations := Value(row.Ops).split()
		for at, op := range operations {
			if parts := op.split(); len(parts) > 2 && space.writesSecret(parts[1], row.IndexBase) {
				operations[at] = Array(parts[0], parts[1], mask)
			}
		}
		masked.Ops = Array(operations...)
	}
	return &masked
}

// MaskedTuple returns a tuple of the space as it may be shown. The space may be nil.
func (s *Space) MaskedTuple(tuple Value) Value {
	switch {
	case s != nil && s.ID == UserSpace:
		return maskedUser(tuple)
	case !s.hasSecrets() || tuple.Kind() != msgpack.Array:
		return tuple
	}
	fields := tuple.split()
	for at, field := range fields {
		if kind := field.Kind(); s.isSecret(at) && kind != msgpack.Nil && kind != msgpack.Bool {
			fields[at] = mask
		}
	}
	return Array(fields...)
}

func (s *Space) hasSecrets() bool {
	return s != nil && !IsSystem(s.ID) && slices.ContainsFunc(s.Fields, plain.IsSecretName)
}

// isSecret spares the primary key, which names what was lost.
func (s *Space) isSecret(field int) bool {
	if field < 0 || field >= len(s.Fields) || !plain.IsSecretName(s.Fields[field]) {
		return false
	}
	primary := s.Primary()
	return primary == nil || !slices.ContainsFunc(primary.Parts, func(part Part) bool { return part.Field == field })
}

// writesSecret takes a field that it cannot place for a secret: one that the format
// does not name, or that is counted from the end of a tuple of unknown length.
func (s *Space) writesSecret(field Value, indexBase int) bool {
	path, ok := resolveField(field, indexBase, s)
	return !ok || path[0].position < 0 || s.isSecret(path[0].position)
}
