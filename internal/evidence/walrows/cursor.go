package walrows

import (
	"io"
	"math"
	"sort"

	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
)

// Cursor is a timeline.PartRows.
type Cursor struct {
	cache     *Cache
	file      *timeline.WALFile
	from      int64 // blocks before this offset are left out
	next      int   // part
	wanted    func(part int) bool
	allowance int64

	// The current part's rows come from one of these.
	kept     []timeline.Row
	decoding *xlog.Reader
	row      timeline.Row // a copy, as the kept ones are shared

	reader   *xlog.Reader
	stored   io.Reader
	storedAt int64 // where stored stands once the reader has used its part up
}

// From returns the rows of a file from the block at an offset.
func (c *Cache) From(file *timeline.WALFile, offset int64) *Cursor {
	after := sort.Search(len(file.Parts), func(i int) bool { return file.Parts[i].Offset > offset })
	return &Cursor{cache: c, file: file, from: offset, next: max(0, after-1), allowance: c.allowance}
}

// Only implements timeline.PartRows.
func (c *Cursor) Only(wanted func(part int) bool) { c.wanted = wanted }

// Next implements timeline.Rows.
func (c *Cursor) Next() *timeline.Row {
	for {
		if c.decoding != nil {
			if row := c.decoding.Next(); row != nil {
				return row
			}
			c.decoding = nil
		}
		if len(c.kept) > 0 {
			c.row, c.kept = c.kept[0], c.kept[1:]
			return &c.row
		}
		if c.next == len(c.file.Parts) {
			return nil
		}
		if c.next++; c.wanted == nil || c.wanted(c.next-1) {
			c.enter(&c.file.Parts[c.next-1])
		}
	}
}

func (c *Cursor) enter(part *timeline.WALPart) {
	entry := c.cache.entry(part, &c.allowance)
	if entry == nil {
		c.decoding = c.readerAt(max(part.Offset, c.from))
		return
	}
	entry.decode.Do(func() { entry.rows = c.readerAt(part.Offset).ReadPart(part) })
	c.kept = entry.rows[sort.Search(len(entry.rows), func(i int) bool { return entry.rows[i].Offset >= c.from }):]
}

// readerAt returns a reader of the current part from the block at an offset.
func (c *Cursor) readerAt(offset int64) *xlog.Reader {
	if c.reader == nil {
		c.reader = xlog.NewReader(nil, offset, c.cache.maxBlock)
	}
	if c.stored == nil || c.storedAt != offset {
		c.stored = c.cache.open(c.file, offset)
	}
	if c.storedAt = math.MaxInt64; c.next < len(c.file.Parts) {
		c.storedAt = c.file.Parts[c.next].Offset
	}
	c.reader.Reset(io.LimitReader(c.stored, c.storedAt-offset), offset)
	return c.reader
}
