package wal

import (
	"iter"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// Opener reads a WAL file from its start, as detectors.Input.Rows does.
type Opener = func(*timeline.WALFile) timeline.Rows

// All yields the rows of a cursor.
func All(rows timeline.Rows) iter.Seq[*timeline.Row] {
	return func(yield func(*timeline.Row) bool) {
		for row := rows.Next(); row != nil && yield(row); {
			row = rows.Next()
		}
	}
}

// SystemHead yields the rows of a snapshot that come before its first user tuple.
func SystemHead(snapshot timeline.Rows) iter.Seq[*timeline.Row] {
	return func(yield func(*timeline.Row) bool) {
		for row := range All(snapshot) {
			if IsWrite(row) && !IsSystem(row.Space) || !yield(row) {
				return
			}
		}
	}
}

// InitialSchema returns a node's schema where its oldest xlog starts, as nearly
// as the heads of its snapshots tell it. It reads no xlog: pass each row to
// Apply while reading them. Files are oldest first, as in Node.WAL.
func InitialSchema(files []*timeline.WALFile, open Opener) *Schema {
	firstXlog := slices.IndexFunc(files, func(file *timeline.WALFile) bool { return !file.Snapshot })
	var earlier, later []*timeline.WALFile
	for _, file := range files {
		switch {
		case !file.Snapshot:
		case firstXlog < 0 || file.Start.Sum() <= files[firstXlog].Start.Sum():
			earlier = append(earlier, file)
		default:
			later = append(later, file)
		}
	}
	// The nearest snapshot has the last word; the others add spaces that it lacks.
	slices.Reverse(later)
	schema := NewSchema()
	for _, file := range slices.Concat(later, earlier) {
		schema.read(file, open)
	}
	return schema
}

// FinalSchema returns the last definition of every space that a node's files
// mention. It reads all their xlogs, so InitialSchema is far cheaper for a
// caller that reads those anyway. Files are oldest first.
func FinalSchema(files []*timeline.WALFile, open Opener) *Schema {
	schema := NewSchema()
	for _, file := range files {
		schema.read(file, open)
	}
	return schema
}

func (s *Schema) read(file *timeline.WALFile, open Opener) {
	rows := All
	if file.Snapshot {
		rows = SystemHead
	}
	for row := range rows(open(file)) {
		s.Apply(row)
	}
}
