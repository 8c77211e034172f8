package chronicle

import (
	"iter"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Row is a WAL row with the schema that names its parts.
type Row struct {
	*timeline.Row
	schema *wal.Schema
}

// String prints the row on one line, with long values cut.
func (r *Row) String() string { return wal.Describe(r.Row, r.schema) }

// Op is the row's type in small letters.
func (r *Row) Op() string { return strings.ToLower(wal.TypeName(r.Type)) }

// SpaceName is the space's id if its name is unknown, and empty if the row has no space.
func (r *Row) SpaceName() string {
	if r.Space == 0 {
		return ""
	}
	return r.schema.Name(r.Space)
}

// rows streams the rows of a node's xlogs that may lie in a window, in the order written.
func rows(in *incident.Incident, node *timeline.Node, window timeline.Period) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		var files []*timeline.WALFile
		for _, history := range slices.Backward(wal.Histories(node)) { // a superseded one came first
			files = append(files, history.Xlogs...)
		}
		if len(files) == 0 {
			return
		}
		row := Row{schema: wal.NodeSchema(node, in.AllNodes(), in.Rows)}
		var entry Entry
		for _, file := range files {
			if window.From.Known() && file.First.Add(-node.Clock.Offset) < window.From { // its first rows are skipped
				row.schema.Follow(file, in.Rows)
			}
			for row.Row = range wal.All(in.RowsIn(node, file, window)) {
				entry = Entry{Place: file.PlaceOf(row.Row, node), Medium: WAL, Row: &row}
				if row.Time.Known() {
					entry.Stamp = timeline.Stamp{Wall: row.Time, Form: timeline.Zoned}
				}
				if !yield(&entry) {
					return
				}
				row.schema.Apply(row.Row)
			}
		}
	}
}
