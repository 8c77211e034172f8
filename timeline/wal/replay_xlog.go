package wal

import (
	"github.com/replforensics/replforensics/timeline"
)

// follow takes the next row of an xlog. It returns nil if that is no change, or if there is none.
func (r *Replay) follow() *Change {
	var row *timeline.Row
	if len(r.held) > 0 {
		row = r.held[0]
	} else if row = r.rows.Next(); row == nil {
		r.passPicked(r.file.End)
		if r.rows = nil; len(r.damage) > 0 && r.endsHidden() {
			r.Left = r.Position
			r.forget()
			return r.show(Gap, nil)
		}
		return nil
	} else if row.Offset > r.lastAt {
		r.rows = nil
		r.advance(r.file.End)
		return nil
	}
	last := r.Position[row.Origin]
	if row.LSN > last && (row.LSN > last+1 && !r.picking || len(r.damage) > 0) && r.lacksRowsBefore(row, last) {
		if len(r.held) == 0 {
			r.held = append(r.held, row)
		}
		r.forget()
		return r.show(Gap, nil)
	}
	if len(r.held) > 0 {
		r.held = r.held[1:]
	}
	if row.LSN <= last { // a snapshot or another copy of the file has given it
		r.decided = max(0, r.decided-1)
		return nil
	}
	if r.Position[row.Origin] = row.LSN; row.Origin != 0 {
		r.sum += row.LSN - last
	}
	kind := Written
	if (r.History.queue.used || r.synchronous) && !r.picking {
		row, kind = r.decide(row)
	}
	if (Span{row.Origin, row.LSN, row.LSN}).CoveredBy(r.options.Dropped) {
		return r.show(Passed, row)
	}
	if !IsWrite(row) {
		if row.Space != 0 && row.Type != timeline.Nop { // it changes tuples in a way that is not known
			r.space(row.Space).table = table{}
		}
		return r.show(Passed, row)
	}
	space := r.space(row.Space)
	if !space.shown {
		return nil
	}
	if limit := r.options.Limit; limit != nil && row.Origin != 0 && row.LSN > limit[row.Origin] {
		kind = Beyond
	}
	change := r.show(kind, row)
	change.Space = space.definition
	r.apply(change, space)
	return change
}

// lacksRowsBefore reports, once, that rows within the limit are missing just before a row.
func (r *Replay) lacksRowsBefore(row *timeline.Row, last timeline.LSN) (lacks bool) {
	r.Left = r.Position
	for ; len(r.damage) > 0 && r.damage[0].From < row.Offset; r.damage = r.damage[1:] {
		lacks = len(r.options.Dropped) == 0
	}
	if row.LSN > last+1 && row.Origin != 0 {
		r.Position[row.Origin], r.sum = row.LSN-1, r.sum+row.LSN-1-last
		lacks = lacks || r.lacks(Span{row.Origin, last + 1, row.LSN - 1})
	}
	return lacks
}

// endsHidden reports whether the corrupt end of the file may hide rows. It does
// not if the next file starts where the readable rows end.
func (r *Replay) endsHidden() bool { return len(r.files) == 0 || r.lacksRowsUpTo(r.files[0].Start) }

// decide returns the fate of a row's transaction. That depends on all its rows,
// so it reads on to the last, and returns the row anew.
func (r *Replay) decide(row *timeline.Row) (*timeline.Row, Kind) {
	if r.decided > 0 {
		r.decided--
		return row, r.fate
	}
	var last RowID
	synchronous := false
	if row.Continued {
		row = Clone(row)
	}
	for next := row; next != nil; {
		if next.Origin != 0 {
			last = IDOf(next)
		}
		space := r.Schema.Space(next.Space)
		if synchronous = synchronous || Waits(next) || space != nil && space.Sync && IsWrite(next); !next.Continued {
			break
		}
		if next = r.rows.Next(); next != nil {
			r.held = append(r.held, Clone(next))
		}
	}
	if r.decided, r.fate = len(r.held), Written; last.Origin != 0 {
		r.fate = r.waiting.fate(&r.History.queue, last, synchronous)
	}
	return row, r.fate
}
