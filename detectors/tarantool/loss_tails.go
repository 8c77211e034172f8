package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// tailsBeyondAuthors looks at witnesses that hold more of an author's rows than
// the author does. That is a loss only if the author's files are not simply an
// earlier copy, and they are not if they hold a row that the witness wrote
// after it had received the first of those rows.
func (r *lossReview) tailsBeyondAuthors(known []clue) (clues []clue) {
	for origin := timeline.ReplicaID(1); int(origin) < origins; origin++ {
		authors := r.set.authors[origin]
		if len(authors) == 0 {
			continue
		}
		author := authors[len(authors)-1]
		for _, witness := range r.set.Current() {
			id := witness.Node.ReplicaID
			c := clue{Span: wal.Span{Origin: origin, From: author.End[origin] + 1, To: witness.End[origin]}, author: author.Node, witness: witness.Node, holder: witness}
			if id == origin || c.Rows() == 0 {
				continue
			}
			own, ok := r.set.ownLSNWhenPast(witness, wal.RowID{Origin: origin, LSN: author.End[origin]})
			c.proof = wal.RowID{Origin: id, LSN: own + 1}
			// The order of the witness's own rows means nothing if it lost them in turn.
			c.proven = ok && id != 0 && min(author.End[id], witness.End[id]) > own && !endsUnreadable(author, origin) &&
				len(r.set.authors[id]) == 1 && !slices.ContainsFunc(known, func(other clue) bool { return other.Has(c.proof) })
			if restart := r.set.restartWithout(c); !c.proven && restart.Known() {
				c.proven, c.proof, c.logged = true, wal.RowID{}, &loggedLoss{restart: restart, has: c.From - 1}
				clues = append(clues, c)
				continue
			}
			later := c
			if c.proven {
				c.To = r.set.lastReceivedWithin(author, witness, c.Span)
				clues, later.From = append(clues, c), c.To+1
			}
			if later.Rows() > 0 {
				r.ahead = append(r.ahead, later)
			}
		}
	}
	return clues
}

// restartWithout returns the author's last start, if the witness had all its further rows from an earlier process
// and has not subscribed since. That shows a loss in the moments before the two meet again.
func (s *replicaSet) restartWithout(c clue) timeline.Place {
	kept, log := c.From-1, s.LogOf(c.author)
	start := log.Current()
	if !slices.Contains(log.Restarts, start.LastAt) || start.Last[c.Origin] != kept || !s.UpstreamsKnown(c.author) || len(s.UpstreamsAtEnd(c.author)) > 0 {
		return timeline.Place{}
	}
	links, met := s.UpstreamsAtEnd(c.witness), s.LogOf(c.witness).Current()
	if len(links) != 1 || !s.UpstreamsKnown(c.witness) || !met.LastAt.Known() || replication.HiddenAfter(met.LastAt) != "" {
		return timeline.Place{}
	}
	// The new process never had fewer rows than it kept, so one that had is an earlier one.
	link := links[0]
	earlier := link.Peer == c.author && link.Remote[c.Origin] > 0 && link.Remote[c.Origin] < kept
	// A log that ends before the rows came may lack a later subscription.
	last := c.holder.FindOne(s.input, wal.RowID{Origin: c.Origin, LSN: c.To}).At
	if !earlier || link.State != replication.Reconnecting || !last.Time.Known() || last.Time > link.Failure.At.Time {
		return timeline.Place{}
	}
	return start.LastAt
}

// lastReceivedWithin returns the last of some rows that a witness received
// before the author's files end. The author may have written the rest since.
func (s *replicaSet) lastReceivedWithin(author, witness *wal.History, rows wal.Span) timeline.LSN {
	id := witness.Node.ReplicaID
	end := max(author.LastWrite().Add(-author.Node.Clock.Offset), witness.FindOne(s.input, wal.RowID{Origin: id, LSN: author.End[id]}).At.Time)
	for c := range witness.RowsIn(s.input, wal.Span{Origin: rows.Origin, From: rows.From + 1, To: rows.To}) {
		if c.Place().Time > end {
			return c.Row.LSN - 1
		}
	}
	return rows.To
}

// ownLSNWhenPast returns a node's own LSN at the earliest point of its files
// at which it is known to have gone past a row.
func (s *replicaSet) ownLSNWhenPast(h *wal.History, id wal.RowID) (own timeline.LSN, ok bool) {
	for _, file := range h.Files() {
		switch {
		case file.Start[id.Origin] > id.LSN:
			return file.Start[h.Node.ReplicaID], true
		case file.End[id.Origin] > id.LSN:
			return s.ownLSNAt(file, h.Node.ReplicaID, wal.RowID{Origin: id.Origin, LSN: id.LSN + 1}), true
		}
	}
	return 0, false
}

// ownLSNAt returns the last LSN of one origin that an xlog has before a row of another.
func (s *replicaSet) ownLSNAt(file *timeline.WALFile, own timeline.ReplicaID, id wal.RowID) timeline.LSN {
	passed := false
	matters := func(part int) bool {
		return !passed || file.Parts[part].Irregular || file.EndOf(part)[own] > file.Parts[part].Start[own]
	}
	if wal.SpanIn(file, own).Rows() > 0 {
		for row := range wal.All(wal.OnlyParts(s.input.RowsNear(file, id.Origin, id.LSN), matters)) {
			if passed = passed || row.Origin == id.Origin && row.LSN >= id.LSN; passed && row.Origin == own {
				return row.LSN - 1
			}
		}
	}
	return file.End[own]
}

// endsUnreadable reports whether later rows of an origin may hide in a corrupt stretch.
func endsUnreadable(h *wal.History, origin timeline.ReplicaID) bool {
	return slices.ContainsFunc(h.Xlogs, func(file *timeline.WALFile) bool {
		return len(file.Unreadable) > 0 && file.End[origin] == h.End[origin]
	})
}
