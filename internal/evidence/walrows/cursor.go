package walrows

import (
	"sort"

	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
)

// Cursor is a timeline.PartRows.
type Cursor struct {
	cache    *Cache
	file     *timeline.WALFile
	from     int64 // blocks before this offset are left out
	wanted   func(part int) bool
	filterOf func(part int) timeline.RowFilter

	nextPart       int
	filter         timeline.RowFilter // of the current part
	page, lastPage int                // the next of that part, and the first beyond it

	rows   batch                 // the page's, which may be shared
	next   int                   // of these
	picked []timeline.IndexedRow // those that are still to be returned, if there is a filter
	row    timeline.Row

	reader         *xlog.IndexReader
	indexed        []timeline.IndexedRow
	loaded, merged batch
}

// From returns the rows of a file from the block at an offset.
func (c *Cache) From(file *timeline.WALFile, offset int64) *Cursor {
	after := sort.Search(len(file.Parts), func(i int) bool { return file.Parts[i].Offset > offset })
	return &Cursor{cache: c, file: file, from: offset, nextPart: max(0, after-1)}
}

// Only implements timeline.PartRows.
func (c *Cursor) Only(wanted func(part int) bool) { c.wanted = wanted }

// Pick implements timeline.PartRows.
func (c *Cursor) Pick(filterOf func(part int) timeline.RowFilter) { c.filterOf = filterOf }

// Next implements timeline.Rows.
func (c *Cursor) Next() *timeline.Row {
	for {
		for ; c.next < len(c.rows.records); c.next++ {
			if c.takes(&c.rows.records[c.next]) {
				c.next++
				return c.rows.get(c.next-1, &c.row)
			}
		}
		switch {
		case c.page < c.lastPage:
			c.enterPage()
			c.page++
		case c.nextPart < len(c.file.Parts):
			c.enterPart()
		default:
			return nil
		}
	}
}

func (c *Cursor) takes(r *record) bool {
	if c.filter != nil {
		if len(c.picked) == 0 || !r.is(&c.picked[0]) {
			return false
		}
		c.picked = c.picked[1:]
	}
	return r.offset >= c.from
}

func (c *Cursor) enterPart() {
	number := c.nextPart
	if c.nextPart++; c.wanted != nil && !c.wanted(number) {
		return
	}
	if c.page, c.lastPage = c.file.Parts[number].Pages(); c.filterOf != nil {
		c.filter = c.filterOf(number)
	}
}

func (c *Cursor) enterPage() {
	if c.rows, c.next = (batch{}), 0; c.filter != nil {
		if c.list(); len(c.picked) == 0 {
			return
		}
	}
	page := c.cache.page(pageID{c.file, c.page})
	page.Lock()
	defer page.Unlock()
	part := &c.file.Parts[c.nextPart-1]
	if c.rows = c.cache.load(page, &c.loaded); int64(len(c.rows.records)) == min(timeline.PageRows, part.Rows-int64(c.page-part.Page)*timeline.PageRows) {
		return
	}
	if c.filter == nil {
		c.list()
	}
	if !c.rows.hasAll(c.picked) {
		c.rows = c.withPicked(c.rows)
		c.cache.keep(page, c.rows)
	}
}

// list picks the page's rows from the index.
func (c *Cursor) list() {
	c.indexed = c.file.Index(c.page, c.indexed)
	if c.picked = c.indexed; c.filter == nil {
		return
	}
	c.picked = c.picked[:0]
	for i := range c.indexed {
		if c.filter(&c.indexed[i]) {
			c.picked = append(c.picked, c.indexed[i])
		}
	}
}

// withPicked returns the known rows together with the picked ones, and decodes only those that are new.
func (c *Cursor) withPicked(known batch) batch {
	if c.reader == nil {
		c.reader = xlog.NewIndexReader(c.cache.open(c.file))
	}
	c.merged.resize(0, 0)
	next := 0
	for i := range c.picked {
		picked := &c.picked[i]
		for ; next < len(known.records) && known.records[next].precedes(picked); next++ {
			c.merged.add(known.get(next, &c.row))
		}
		if next < len(known.records) && known.records[next].is(picked) {
			continue
		}
		if row := c.reader.Row(picked); row != nil {
			c.merged.add(row)
		}
	}
	for ; next < len(known.records); next++ {
		c.merged.add(known.get(next, &c.row))
	}
	return c.merged
}
