package wal

import (
	"math"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// lastThatMatters returns the offset of the last block of the replay's file that has to be read, or -1.
func (r *Replay) lastThatMatters() int64 {
	if r.wantsEveryRow() {
		return math.MaxInt64
	}
	last, file := int64(-1), r.file
	defines := !file.Snapshot && hasDefinitions(file.Spaces)
	for _, extent := range file.Spaces {
		if IsSystem(extent.Space) || !r.skipped && (defines || r.space(extent.Space).shown) {
			last = max(last, extent.Last)
		}
	}
	return last
}

// wantsEveryRow includes the rows of no space, which lie in no extent.
func (r *Replay) wantsEveryRow() bool {
	return !r.skipped && r.options.Spaces == nil && r.options.Extents == nil
}

// enters reports whether a part of the replay's file has to be read, and otherwise moves past it.
func (r *Replay) enters(number int) bool {
	part := &r.file.Parts[number]
	matters := func(extent timeline.SpaceExtent) bool {
		return IsSystem(extent.Space) || !r.skipped && r.space(extent.Space).shown && (r.options.Extents == nil || r.options.Extents(extent))
	}
	if part.Offset <= r.lastAt && (r.wantsEveryRow() || slices.ContainsFunc(part.Spaces, matters) || !r.file.Snapshot && r.bearsOnLaterRows(number)) {
		return true
	}
	r.advance(*r.file.EndOf(number))
	return false
}

// bearsOnLaterRows reports whether a part of an xlog may have a gap, or a transaction that takes later ones with it.
func (r *Replay) bearsOnLaterRows(part int) bool {
	if len(r.file.Unreadable) > 0 || r.file.Parts[part].Irregular {
		return true
	}
	for origin := timeline.ReplicaID(1); int(origin) < Origins; origin++ {
		if !r.History.queue.confirms(spanInPart(r.file, part, origin)) {
			return r.undecided(r.file)
		}
	}
	return false
}

// undecided reports whether a transaction of an xlog may hold up later ones in the queue.
func (r *Replay) undecided(file *timeline.WALFile) bool {
	return file.Waits || r.synchronous && slices.ContainsFunc(file.Spaces, func(extent timeline.SpaceExtent) bool {
		space := r.Schema.Space(extent.Space)
		return space != nil && space.Sync
	})
}
