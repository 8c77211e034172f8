package xlog

import (
	"cmp"
	"math"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// spaceExtents notes where each space's rows begin and end.
type spaceExtents struct {
	all    map[uint32]*spaceExtent
	recent [64]*spaceExtent // by the low bits of the id: spares most rows the map
	inPart []*spaceExtent
}

// spaceExtent is a space's rows in the open part, and in those before it.
type spaceExtent struct{ part, earlier timeline.SpaceExtent }

// add returns how many rows the row's space has had.
func (e *spaceExtents) add(row *timeline.Row, tupleHash uint64) int64 {
	if row.Space == 0 {
		return 0
	}
	space := e.recent[row.Space%uint32(len(e.recent))]
	if space == nil || space.part.Space != row.Space {
		space = e.enter(row)
	}
	extent := &space.part
	lowest, highest := firstField(row)
	extent.Last, extent.Lowest, extent.Highest = row.Offset, min(extent.Lowest, lowest), max(extent.Highest, highest)
	extent.Rows, extent.Sum = extent.Rows+1, extent.Sum+tupleHash
	return space.earlier.Rows + extent.Rows
}

func (e *spaceExtents) enter(row *timeline.Row) *spaceExtent {
	empty := timeline.SpaceExtent{Space: row.Space, First: row.Offset, Lowest: math.MaxUint64}
	space := e.all[row.Space]
	if space == nil {
		if space = (&spaceExtent{earlier: empty}); e.all == nil {
			e.all = map[uint32]*spaceExtent{}
		}
		e.all[row.Space] = space
	}
	if space.part.Rows == 0 {
		space.part, e.inPart = empty, append(e.inPart, space)
	}
	e.recent[row.Space%uint32(len(e.recent))] = space
	return space
}

func firstField(row *timeline.Row) (lowest, highest uint64) {
	fields := row.Tuple
	if len(fields) == 0 && row.Index == 0 {
		fields = row.Key
	}
	if value, size := msgpack.Unsigned(msgpack.FirstItem(fields)); size > 0 {
		return value, value
	}
	return 0, math.MaxUint64
}

// closePart returns the extents of the open part, and opens the next.
func (e *spaceExtents) closePart() []timeline.SpaceExtent {
	extents := make([]timeline.SpaceExtent, len(e.inPart))
	for i, space := range e.inPart {
		part, whole := space.part, &space.earlier
		whole.Last, whole.Lowest, whole.Highest = part.Last, min(whole.Lowest, part.Lowest), max(whole.Highest, part.Highest)
		whole.Rows, whole.Sum = whole.Rows+part.Rows, whole.Sum+part.Sum
		extents[i], space.part = part, timeline.SpaceExtent{}
	}
	e.inPart = e.inPart[:0]
	slices.SortFunc(extents, bySpace)
	return extents
}

// ofFile returns the extents of all closed parts together.
func (e *spaceExtents) ofFile() (extents []timeline.SpaceExtent) {
	for _, space := range e.all {
		extents = append(extents, space.earlier)
	}
	slices.SortFunc(extents, bySpace)
	return extents
}

func bySpace(a, b timeline.SpaceExtent) int { return cmp.Compare(a.Space, b.Space) }
