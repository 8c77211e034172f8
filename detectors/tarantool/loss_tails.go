package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// tailsBeyondAuthors looks at witnesses that hold more of an author's rows than
// the author does. That is a loss only if the author's files are not simply an
// earlier copy, and they are not if they hold a row that the witness wrote
// after it had received the first of those rows.
func (r *lossReview) tailsBeyondAuthors(known []clue) (clues []clue) {
	for origin := timeline.ReplicaID(1); int(origin) < origins; origin++ {
		authors := r.set.authorsOf(origin)
		if len(authors) == 0 {
			continue
		}
		author := authors[len(authors)-1]
		for _, witness := range r.set.current() {
			id := witness.node.ReplicaID
			c := clue{span: span{origin, author.end[origin] + 1, witness.end[origin]}, author: author.node, witness: witness.node, holder: witness}
			if id == origin || c.rows() == 0 {
				continue
			}
			own, ok := r.set.ownLSNWhenPast(witness, rowID{origin, author.end[origin]})
			c.proof = rowID{id, own + 1}
			// The order of the witness's own rows means nothing if it lost them in turn.
			c.proven = ok && id != 0 && min(author.end[id], witness.end[id]) > own && !author.endsUnreadable(origin) &&
				len(r.set.authorsOf(id)) == 1 && !slices.ContainsFunc(known, func(other clue) bool { return other.has(c.proof) })
			later := c
			if c.proven {
				c.to = r.set.lastReceivedWithin(author, witness, c.span)
				clues, later.from = append(clues, c), c.to+1
			}
			if later.rows() > 0 {
				r.ahead = append(r.ahead, later)
			}
		}
	}
	return clues
}

// lastReceivedWithin returns the last of some rows that a witness received
// before the author's files end. The author may have written the rest since.
func (s *replicaSet) lastReceivedWithin(author, witness *history, rows span) timeline.LSN {
	id := witness.node.ReplicaID
	end := max(author.lastWrite().Add(-author.node.Clock.Offset), s.findOne(witness, rowID{id, author.end[id]}).at.Time)
	for c := range s.rowsIn(witness, span{rows.origin, rows.from + 1, rows.to}) {
		if c.place().Time > end {
			return c.row.LSN - 1
		}
	}
	return rows.to
}

// ownLSNWhenPast returns a node's own LSN at the earliest point of its files
// at which it is known to have gone past a row.
func (s *replicaSet) ownLSNWhenPast(h *history, id rowID) (own timeline.LSN, ok bool) {
	var points []timeline.LSN
	for i, st := range h.stretches[id.origin] {
		if st.rows > 0 && s.stretchSpan(id.origin, i).from > id.lsn {
			points = append(points, st.ownBefore)
		}
	}
	for _, file := range slices.Concat(h.snapshots, h.xlogs) {
		if file.Start[id.origin] > id.lsn {
			points = append(points, file.Start[h.node.ReplicaID])
		}
	}
	if len(points) == 0 {
		return 0, false
	}
	return slices.Min(points), true
}

// endsUnreadable reports whether later rows of an origin may hide in a corrupt stretch.
func (h *history) endsUnreadable(origin timeline.ReplicaID) bool {
	return slices.ContainsFunc(h.xlogs, func(file *timeline.WALFile) bool {
		return len(file.Unreadable) > 0 && file.End[origin] == h.end[origin]
	})
}
