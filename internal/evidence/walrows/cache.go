// Package walrows reads the rows of stored WAL files.
//
// Detectors ask one question after another about the same rows, and each answer
// shapes the next question, so they cannot share one pass. They share its result: the
// index says which rows a question concerns, and each is decoded for the first that asks.
package walrows

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/timeline"
)

// Budget bounds the bytes of the decoded rows that are kept in memory.
const Budget = 16 << 20

// Cache keeps the rows that have been decoded. It is safe for concurrent use.
type Cache struct {
	open  func(file *timeline.WALFile) io.ReadSeeker
	pages sync.Map // of *keptPage, by pageID

	room     atomic.Int64 // in memory, in bytes
	spooling atomic.Bool
	spool    index.Spool
}

// New returns a cache for files that have an Index, and whose bytes open gives.
func New(open func(file *timeline.WALFile) io.ReadSeeker, budget int64) *Cache {
	c := &Cache{open: open}
	c.room.Store(budget)
	return c
}

// KeepAll sends the rows that exceed the budget to a temporary file from now on. A single pass has no use for that.
func (c *Cache) KeepAll() { c.spooling.Store(true) }

// Close removes that file.
func (c *Cache) Close() error { return c.spool.Close() }

type pageID struct {
	file   *timeline.WALFile
	number int
}

// keptPage is those rows on a page of the index that have been decoded.
type keptPage struct {
	sync.Mutex
	inMemory batch
	// Or else, in the spool:
	offset          int64
	records, bodies int
}

func (c *Cache) page(id pageID) *keptPage {
	page, found := c.pages.Load(id)
	if !found {
		page, _ = c.pages.LoadOrStore(id, &keptPage{})
	}
	return page.(*keptPage)
}

// load returns the rows of a page, in buffer if they have to be fetched. Those that the spool has lost are decoded anew.
func (c *Cache) load(page *keptPage, buffer *batch) batch {
	if page.records == 0 {
		return page.inMemory
	}
	if buffer.resize(page.records, page.bodies); !c.spool.Read(page.offset, buffer.recordBytes(), buffer.bodies) {
		return batch{}
	}
	return *buffer
}

// keep replaces the rows of a page with a copy of more, if there is room for them.
func (c *Cache) keep(page *keptPage, more batch) {
	growth := more.size() - page.inMemory.size()
	if c.room.Add(-growth) >= 0 {
		page.inMemory, page.records = more.clone(), 0
		return
	}
	if c.room.Add(growth); !c.spooling.Load() {
		return
	}
	if offset, ok := c.spool.Append(more.recordBytes(), more.bodies); ok {
		c.room.Add(page.inMemory.size())
		page.inMemory, page.offset, page.records, page.bodies = batch{}, offset, len(more.records), len(more.bodies)
	}
}
