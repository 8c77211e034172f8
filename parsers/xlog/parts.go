package xlog

import (
	"time"

	"github.com/replforensics/replforensics/timeline"
)

const (
	partBytes = 256 << 10
	// A part grows by this for each of its spaces, so that the extents stay small beside the rows.
	bytesPerSpace = 4 << 10
	partPause     = 5 * time.Minute
)

// partCutter cuts a file into parts. It sees each row before the file's End includes it.
type partCutter struct {
	file      *timeline.WALFile
	part      *timeline.WALPart // the last
	spaces    spaceExtents
	latest    timeline.Time // of the row before
	continued bool          // its transaction goes on
}

// addBlock comes before the first row of a block is added.
func (c *partCutter) addBlock(first *timeline.Row, bytes int) {
	paused := first.Time.Known() && c.latest.Known() && first.Time.Sub(c.latest).Abs() >= partPause
	if c.part == nil || !c.continued && (paused || c.part.Bytes >= partBytes+bytesPerSpace*int64(len(c.spaces.inPart))) {
		c.closePart()
		c.file.Parts = append(c.file.Parts, timeline.WALPart{Offset: first.Offset, Page: c.file.Pages(), Start: c.file.End})
		c.part = &c.file.Parts[len(c.file.Parts)-1]
	}
	c.part.Bytes += int64(bytes)
}

// add returns how many rows the row's space has had in the file.
func (c *partCutter) add(row *timeline.Row, tupleHash uint64) (spaceRows int64) {
	part := c.part
	if part.Rows++; !c.file.Snapshot { // whose times are stale, and whose LSNs only count rows
		widen(&part.First, &part.Last, row.Time)
		c.latest, c.continued = row.Time, row.Continued
		if row.LSN != c.file.End[row.Origin]+1 && row.Origin != 0 {
			part.Irregular = true
		}
	}
	return c.spaces.add(row, tupleHash)
}

func (c *partCutter) closePart() {
	if part := c.part; part != nil {
		part.Spaces = c.spaces.closePart()
		c.file.Rows += part.Rows
		widen(&c.file.First, &c.file.Last, part.First)
		widen(&c.file.First, &c.file.Last, part.Last)
	}
}

func (c *partCutter) finish() {
	c.closePart()
	c.file.Spaces = c.spaces.ofFile()
}

func widen(first, last *timeline.Time, at timeline.Time) {
	if at.Known() && (!first.Known() || at < *first) {
		*first = at
	}
	*last = max(*last, at)
}
