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

// read returns what has to be read of the replay's file.
func (r *Replay) read(file *timeline.WALFile) timeline.Rows {
	return pickRows(OnlyParts(r.reader.Rows(file), r.enters), r.filterOf)
}

// filterOf returns which rows of a part have to be read, or nil for all.
func (r *Replay) filterOf(part int) timeline.RowFilter {
	var matters Picker
	if r.options.Rows != nil {
		matters = r.options.Rows(r.file)
	}
	if r.picking = (r.skipped || matters != nil) && r.rowsStandAlone(part); !r.picking {
		return nil
	}
	space := r.space(0)
	return func(row *timeline.IndexedRow) bool {
		if row.Space != space.id {
			space = r.space(row.Space)
		}
		return IsSystem(row.Space) || !r.skipped && space.shown && matters(space.definition, row)
	}
}

// rowsStandAlone reports whether each row of a part means the same without the others.
func (r *Replay) rowsStandAlone(number int) bool {
	if r.file.Snapshot {
		return r.file.Whole()
	}
	if r.bearsOnLaterRows(number) || hasDefinitions(r.file.Parts[number].Spaces) {
		return false
	}
	for origin := timeline.ReplicaID(1); int(origin) < Origins; origin++ {
		if rows := spanInPart(r.file, number, origin); !r.History.queue.confirms(rows) && (r.waiting[origin] >= rows.From || r.History.queue.rollsBack(rows)) {
			return false
		}
	}
	return true
}

// enters reports whether a part of the replay's file has to be read, and otherwise moves past it.
func (r *Replay) enters(number int) bool {
	part := &r.file.Parts[number]
	r.passPicked(part.Start)
	matters := func(extent timeline.SpaceExtent) bool {
		return IsSystem(extent.Space) || !r.skipped && r.space(extent.Space).shown && (r.options.Extents == nil || r.options.Extents(extent))
	}
	if part.Offset <= r.lastAt && (r.wantsEveryRow() || slices.ContainsFunc(part.Spaces, matters) || !r.file.Snapshot && r.bearsOnLaterRows(number)) {
		return true
	}
	r.advance(*r.file.EndOf(number))
	return false
}

// passPicked moves past the rows that were left out of the part that has just ended.
func (r *Replay) passPicked(end timeline.VClock) {
	if r.picking {
		r.picking = false
		r.advance(end)
	}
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
