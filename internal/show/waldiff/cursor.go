package waldiff

import (
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// cursor walks the rows of one origin through a history.
type cursor struct {
	*wal.Cursor
	node   *timeline.Node
	origin timeline.ReplicaID
	schema *wal.Schema // as of the row

	last     timeline.LSN
	backward int64 // rows at or below an earlier LSN, which a merge cannot place
}

func newCursor(in wal.Reader, h *wal.History, origin timeline.ReplicaID, schema *wal.Schema) *cursor {
	c := &cursor{Cursor: h.Read(in), node: h.Node, origin: origin, schema: schema.Clone()}
	c.Filter = func(row *timeline.IndexedRow) bool { return row.Origin == origin || wal.Defines(row.Space) }
	if h.Held(origin).Rows() > 0 {
		c.advance()
	}
	return c
}

func (c *cursor) advance() {
	for c.Next() {
		if c.schema.Apply(c.Row); c.Row.Origin != c.origin {
			continue
		}
		if c.Row.LSN > c.last {
			c.last = c.Row.LSN
			return
		}
		c.backward++
	}
}
