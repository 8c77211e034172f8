package wal

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/replforensics/replforensics/timeline"
)

// firstSecretField is auth in _user; earlier hashes follow it.
const firstSecretField = 4

var mask = Value(msgp.AppendString(nil, "***"))

// Masked returns the row, or for one of _user a copy without password hashes and without a Body.
func Masked(row *timeline.Row) *timeline.Row {
	if row.Space != UserSpace {
		return row
	}
	masked := *row
	masked.Body, masked.Tuple = nil, MaskedTuple(row.Space, row.Tuple)
	if len(row.Ops) > 0 {
		operations := Value(row.Ops).split()
		for at, op := range operations {
			parts := op.split()
			operations[at] = Array(append(parts[:min(2, len(parts))], mask)...)
		}
		masked.Ops = Array(operations...)
	}
	return &masked
}

// MaskedTuple returns the tuple, or for one of _user a copy without password hashes.
func MaskedTuple(space uint32, tuple Value) Value {
	if space != UserSpace || len(tuple) == 0 {
		return tuple
	}
	fields := tuple.split()
	for at := firstSecretField; at < len(fields); at++ {
		if fields[at].Len() > 0 || len(fields[at].Bytes()) > 0 {
			fields[at] = mask
		}
	}
	return Array(fields...)
}
