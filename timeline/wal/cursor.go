package wal

import (
	"iter"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// Reader opens WAL files, as detectors.Input does.
type Reader interface {
	Rows(file *timeline.WALFile) timeline.Rows
}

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

// Cursor reads the xlogs of a history one after the other. It gives rows no meaning.
type Cursor struct {
	File *timeline.WALFile
	Row  *timeline.Row // nil after the last
	// Filter, if it is set before the first row, lets the cursor leave out the rows that it rejects.
	Filter timeline.RowFilter

	reader  Reader
	node    *timeline.Node
	pending []*timeline.WALFile
	rows    timeline.Rows
	spansIn func(*timeline.WALFile) []Span // if not nil, the parts that have none of these rows are left out
}

// Read returns a cursor before the first row.
func (h *History) Read(reader Reader) *Cursor {
	return &Cursor{reader: reader, node: h.Node, pending: h.Xlogs}
}

// Next moves to the next row, and reports whether there is one.
func (c *Cursor) Next() bool {
	for {
		if c.rows != nil {
			if c.Row = c.rows.Next(); c.Row != nil {
				return true
			}
		}
		if len(c.pending) == 0 {
			c.rows = nil
			return false
		}
		c.File, c.pending = c.pending[0], c.pending[1:]
		c.rows = pickRows(OnlyParts(c.reader.Rows(c.File), c.wants), func(int) timeline.RowFilter { return c.Filter })
	}
}

func (c *Cursor) wants(part int) bool {
	return c.spansIn == nil || slices.ContainsFunc(c.spansIn(c.File), func(rows Span) bool { return mayHold(c.File, part, rows) })
}

// Place locates the cursor's row.
func (c *Cursor) Place() timeline.Place { return c.File.PlaceOf(c.Row, c.node) }

func (h *History) readSpan(reader Reader, rows Span) *Cursor {
	files := h.XlogsWith(rows)
	spans := []Span{rows}
	return &Cursor{reader: reader, node: h.Node, pending: files, spansIn: func(*timeline.WALFile) []Span { return spans }}
}

// seek moves on to the first row of a span, and reports whether there is one.
func (c *Cursor) seek(rows Span) bool {
	for c.Row == nil || c.Row.Origin != rows.Origin || c.Row.LSN < rows.From {
		if !c.Next() {
			return false
		}
	}
	return c.Row.LSN <= rows.To
}

// RowsIn yields a cursor at each row of a span.
func (h *History) RowsIn(reader Reader, rows Span) iter.Seq[*Cursor] {
	return func(yield func(*Cursor) bool) {
		rows := rows
		for c := h.readSpan(reader, rows); rows.Rows() > 0 && c.seek(rows) && yield(c); {
			rows.From = c.Row.LSN + 1
		}
	}
}

// Pairs yields two cursors at each LSN of a span that both histories hold.
func Pairs(reader Reader, a, b *History, rows Span) iter.Seq2[*Cursor, *Cursor] {
	return func(yield func(a, b *Cursor) bool) {
		rows := rows
		left, right := a.readSpan(reader, rows), b.readSpan(reader, rows)
		for rows.Rows() > 0 && left.seek(rows) && right.seek(rows) {
			if rows.From = max(left.Row.LSN, right.Row.LSN); left.Row.LSN == right.Row.LSN {
				if rows.From++; !yield(left, right) {
					return
				}
			}
		}
	}
}

// CitedRow is a row kept as evidence. The zero value is a row that was not found.
type CitedRow struct {
	*timeline.Row
	At timeline.Place
}

// Cite keeps the cursor's row.
func (c *Cursor) Cite() CitedRow { return CitedRow{Clone(c.Row), c.Place()} }

// Find returns the first occurrence of each row that the xlogs hold. h may be nil.
func (h *History) Find(reader Reader, ids ...RowID) map[RowID]CitedRow {
	found := map[RowID]CitedRow{}
	if h == nil {
		return found
	}
	wanted, spans, origins := map[RowID]bool{}, map[*timeline.WALFile][]Span{}, h.indexed().origins
	var places []int
	for _, id := range ids {
		if at, held := origins[id.Origin].xlogs.First(id.LSN, id.LSN); held {
			file := h.Xlogs[at]
			wanted[id], places, spans[file] = true, append(places, at), append(spans[file], Span{id.Origin, id.LSN, id.LSN})
		}
	}
	c := &Cursor{reader: reader, node: h.Node, pending: h.xlogsAt(slices.Values(places)), spansIn: func(file *timeline.WALFile) []Span { return spans[file] }}
	for len(wanted) > 0 && c.Next() {
		if id := IDOf(c.Row); wanted[id] {
			found[id] = c.Cite()
			delete(wanted, id)
		}
	}
	return found
}

// FindOne is Find for one row.
func (h *History) FindOne(reader Reader, id RowID) CitedRow { return h.Find(reader, id)[id] }
