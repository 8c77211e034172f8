package xlog

import (
	"maps"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// spaceExtents notes where each space's rows begin and end.
type spaceExtents struct {
	all    map[uint32]*timeline.SpaceExtent
	recent [64]*timeline.SpaceExtent // by the low bits of the id: spares most rows the map
}

func (e *spaceExtents) add(row *timeline.Row) {
	if row.Space == 0 {
		return
	}
	slot := &e.recent[row.Space%uint32(len(e.recent))]
	if *slot == nil || (*slot).Space != row.Space {
		if e.all == nil {
			e.all = map[uint32]*timeline.SpaceExtent{}
		}
		if e.all[row.Space] == nil {
			e.all[row.Space] = &timeline.SpaceExtent{Space: row.Space, First: row.Offset}
		}
		*slot = e.all[row.Space]
	}
	(*slot).Last = row.Offset
}

func (e *spaceExtents) sorted() (extents []timeline.SpaceExtent) {
	for _, space := range slices.Sorted(maps.Keys(e.all)) {
		extents = append(extents, *e.all[space])
	}
	return extents
}
