package salvage

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/internal/show/walprint"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

// addWrites makes a side of each kind of writes on each node.
func (p *Plan) addWrites() {
	for _, writes := range p.job.Writes {
		rows := wal.Span{Origin: writes.Origin, From: writes.From, To: writes.To}
		set, holder := p.holderOf(writes.Node, rows, writes.Side == lostSide)
		if holder == nil {
			continue
		}
		at := slices.IndexFunc(p.sides, func(s *side) bool { return s.name == writes.Side && s.holder == holder })
		if at < 0 {
			at = len(p.sides)
			s := p.newSide(writes.Side)
			s.set, s.holder = set, holder
		}
		p.sides[at].spans = append(p.sides[at].spans, rows)
	}
	for _, s := range p.sides {
		if s.spans = joined(s.spans); !p.job.Sharded {
			s.target = s.findTarget()
		}
	}
}

// lostSide is the side of rows that the serving node lacks.
const lostSide = "lost"

// holderOf returns the history of a node that has some rows. Lost rows are
// rather in a copy of its files from before the loss, if there is one.
func (p *Plan) holderOf(name string, rows wal.Span, lost bool) (set *wal.Set, holder *wal.History) {
	for _, candidate := range p.sets {
		for _, h := range candidate.Histories {
			if h.Node.Name != name && h.Name() != name {
				continue
			}
			if holder == nil || h.Holds(rows) && (lost || !holder.Holds(rows)) {
				set, holder = candidate, h
			}
		}
	}
	return set, holder
}

func joined(spans []wal.Span) (out []wal.Span) {
	slices.SortFunc(spans, func(a, b wal.Span) int { return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.From, b.From)) })
	for _, next := range spans {
		if last := len(out) - 1; last >= 0 && out[last].Origin == next.Origin && next.From <= out[last].To+1 {
			out[last].To = max(out[last].To, next.To)
		} else {
			out = append(out, next)
		}
	}
	return out
}

// findTarget returns the other node that serves or, failing that, wrote last.
// A wrong guess makes the script leave more alone, and never write more.
func (s *side) findTarget() *wal.History {
	others := slices.DeleteFunc(s.set.Current(), func(h *wal.History) bool { return h == s.holder })
	if len(others) == 0 {
		return nil
	}
	serving := s.set.Terms(s.in).Serving()
	rank := func(h *wal.History) (rank int) {
		if slices.Contains(s.job.Serving, h.Node.Name) {
			rank += 4
		}
		if slices.Contains(serving, h.Node) {
			rank += 2
		}
		if h.Held(h.Node.ReplicaID).Rows() > 0 {
			rank++
		}
		return rank
	}
	return slices.MaxFunc(others, func(a, b *wal.History) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.LastWrite(), b.LastWrite()))
	})
}

// judgedBy returns the files from which the side knows what the servers hold. The script reads on from their end.
func (s *side) judgedBy() (histories []*wal.History) {
	switch {
	case s.target != nil:
		return []*wal.History{s.target}
	case s.job.Undo:
		return []*wal.History{s.holder}
	case s.holder != nil:
		return nil
	}
	for _, set := range s.sets {
		histories = append(histories, set.Current()...)
	}
	return slices.DeleteFunc(histories, func(h *wal.History) bool { return !slices.Contains(s.job.Serving, h.Node.Name) })
}

// addRange makes the one side of a range of rows.
func (p *Plan) addRange() (err error) {
	filter := p.job.Range
	if len(filter.Origins) > 1 && filter.LSN.Given() {
		return errors.New("an LSN means something for one origin only")
	}
	s := p.newSide("range")
	if s.set, s.holder, err = walprint.ChooseHistory(p.in, p.sets, filter); err != nil {
		return err
	}
	for origin := timeline.ReplicaID(1); int(origin) < wal.Origins; origin++ {
		if rows := filter.Within(s.holder.Held(origin)); rows.Rows() > 0 {
			s.spans = append(s.spans, rows)
		}
	}
	if len(s.spans) > 1 && filter.LSN.Given() {
		return fmt.Errorf("%s have such LSNs; say which with --origin", phrase.Count(len(s.spans), "origin"))
	}
	if filter.LSN.Given() && len(s.spans) == 1 { // rows before and after the xlogs are to be reported too
		s.spans[0] = filter.LSN.Close(s.spans[0])
	}
	if p.job.Undo {
		s.name = "undo"
	} else {
		s.target = s.findTarget()
	}
	return nil
}

// tookOver reports whether the target went on writing without any row of the
// side. Otherwise a range may be meant for any server, such as a restored backup.
func (s *side) tookOver() bool {
	id := s.target.Node.ReplicaID
	return s.target.Held(id).Rows() > 0 &&
		!slices.ContainsFunc(s.awaited, func(rows awaited) bool { return rows.Origin == id || s.target.End[rows.Origin] >= rows.From })
}

// names reports whether the job names a row.
func (s *side) names(c *wal.Change, schema *wal.Schema) bool {
	row := c.Row
	_, found := slices.BinarySearchFunc(s.spans, row, func(r wal.Span, row *timeline.Row) int {
		return cmp.Or(cmp.Compare(r.Origin, row.Origin), cmp.Compare(min(max(row.LSN, r.From), r.To), row.LSN))
	})
	if filter := s.job.Range; found && filter != nil {
		return filter.HasTime(row.Time) && (filter.HasSpace(row.Space, schema) || filter.HasSpace(subjectOf(row), schema))
	}
	return found
}

// spaceSequenceSpace is the id of _space_sequence.
const spaceSequenceSpace = 340

// subjectOf returns the space that a row writes, defines or empties.
func subjectOf(row *timeline.Row) uint32 {
	switch row.Space {
	case wal.SpaceSpace, wal.IndexSpace, wal.TruncateSpace, spaceSequenceSpace:
		key := wal.Value(row.Key)
		if len(key) == 0 {
			key = row.Tuple
		}
		id, _ := key.Field(0).Uint()
		return uint32(id)
	}
	return row.Space
}
