// Package walrows reads the rows of stored WAL files, part by part.
//
// Detectors ask one question after another about the same rows, and each answer
// shapes the next question, so they cannot share one pass. They share its result:
// a part is decoded when it is first asked for, and its rows are kept for the rest.
package walrows

import (
	"container/list"
	"io"
	"sync"
	"unsafe"

	"github.com/replforensics/replforensics/timeline"
)

// Budget bounds the bytes of the decoded rows that are kept: about 300,000 small rows.
const Budget = 64 << 20

// Cache keeps the parts that were read last. It is safe for concurrent use.
type Cache struct {
	open     func(file *timeline.WALFile, offset int64) io.Reader
	maxBlock int64
	room     int64 // in bytes
	// allowance is how much of the room one cursor may fill.
	allowance int64

	mutex  sync.Mutex
	parts  map[*timeline.WALPart]*list.Element
	recent list.List // of *keptPart, the last to be read first
	size   int64
}

// New returns a cache for some files, whose bytes open gives from an offset on. maxBlock is as for xlog.NewReader.
//
// If the files do not fit the budget, a pass through them gains nothing from what is kept. The cache then
// takes only what short reads share: definitions, forks, tails and cited rows.
func New(files []*timeline.WALFile, open func(file *timeline.WALFile, offset int64) io.Reader, maxBlock, budget int64) *Cache {
	c := &Cache{open: open, maxBlock: maxBlock, room: budget, allowance: budget, parts: map[*timeline.WALPart]*list.Element{}}
	var size int64
	for _, file := range files {
		for i := range file.Parts {
			size += sizeOf(&file.Parts[i])
		}
	}
	if size > budget {
		c.room, c.allowance = budget/4, budget/16
	}
	return c
}

type keptPart struct {
	part   *timeline.WALPart
	decode sync.Once
	rows   []timeline.Row
}

func sizeOf(part *timeline.WALPart) int64 {
	return part.Bytes + part.Rows*int64(unsafe.Sizeof(timeline.Row{}))
}

// entry returns where a part is kept. It makes room for one that is new if the allowance covers it, and otherwise returns nil.
func (c *Cache) entry(part *timeline.WALPart, allowance *int64) *keptPart {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if element := c.parts[part]; element != nil {
		c.recent.MoveToFront(element)
		return element.Value.(*keptPart)
	}
	if sizeOf(part) > *allowance {
		return nil
	}
	*allowance -= sizeOf(part)
	for c.size += sizeOf(part); c.size > c.room; {
		oldest := c.recent.Remove(c.recent.Back()).(*keptPart)
		c.size -= sizeOf(oldest.part)
		delete(c.parts, oldest.part)
	}
	kept := &keptPart{part: part}
	c.parts[part] = c.recent.PushFront(kept)
	return kept
}
