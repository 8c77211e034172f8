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
	masked.Body, masked.Tuple = nil, maskedUser(row.Tuple)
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

// maskedUser returns a copy of a tuple of _user without password hashes.
func maskedUser(tuple Value) Value {
	if len(tuple) == 0 {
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
