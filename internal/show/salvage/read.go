package salvage

import (
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"iter"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

// witnessed is one transaction of one side, whichever node holds it.
type witnessed struct {
	side   string
	set    *wal.Set
	digest [12]byte
}

// read fills a side from the files of its holder and its target.
func (s *side) read(taken map[witnessed]bool) {
	var lacking timeline.LSN
	for _, rows := range s.spans {
		for _, hole := range s.holder.Lacks(rows) {
			lacking += hole.Rows()
		}
	}
	if lacking > 0 {
		s.warn("%s of the side %q %s in no readable xlog of %s", phrase.Count(lacking, "row"), s.name, phrase.Agree(lacking, "is", "are"), s.holder.Name())
	}
	if s.findTransactions(taken); len(s.transactions) == 0 {
		return
	}
	if s.await(); s.target != nil && s.job.Range != nil && !s.tookOver() {
		s.target = nil
	}
	if s.target != nil {
		s.checkLink(s.set, s.holder, s.target)
	}
	r := reading{side: s, beforeDrop: map[uint32]*wal.Space{}, startedAt: map[int32]*timeline.VClock{}, requests: map[wal.RowID]request{}}
	if r.followHolder(r.replay(s.holder)); s.target != nil {
		r.followTarget(r.replay(s.target))
	}
}

// isRow reports whether a change is a replicated row of an xlog that writes a key.
func isRow(c *wal.Change) bool {
	return (c.Kind == wal.Written || c.Kind == wal.Undone || c.Kind == wal.Pending) && c.Row.Origin != 0
}

// obstacle returns what keeps a row from being written by a script.
func obstacle(c *wal.Change) cause {
	switch {
	case c.Kind != wal.Written:
		return notAcknowledged
	case wal.IsSystem(c.Row.Space) || c.Space != nil && c.Space.Name == "_bucket":
		return definesSchema
	case c.Space.Primary() == nil || c.Space.Name == "":
		return lacksDefinition
	case len(c.KeyBytes()) == 0:
		return lacksKey
	}
	return restorable
}

// appendRequest appends what is equal in all copies of a row.
func appendRequest(dst []byte, row *timeline.Row) []byte {
	dst = binary.AppendUvarint(append(dst, byte(row.Type), byte(row.Origin)), uint64(row.LSN))
	dst = binary.AppendUvarint(dst, uint64(row.Space))
	for _, part := range []wal.Value{row.Key, row.Tuple, row.Ops} {
		if len(part) > 0 {
			dst = part.AppendCanonical(dst)
		}
	}
	return dst
}

// gathering is a transaction whose rows are being read.
type gathering struct {
	transaction
	id      wal.RowID
	named   int32
	empties bool
	keys    []gatheredKey
	sum     hash.Hash
}

type gatheredKey struct {
	space *wal.Space
	key   wal.Key // empty for all
}

// findTransactions lists the transactions that have a row of the job, and their keys.
func (s *side) findTransactions(taken map[witnessed]bool) {
	replay, open := s.set.NewReplay(s.in, s.holder, s.onlyRows()), gathering{sum: sha256.New()}
	var request []byte
	for c := range replay.Changes() {
		if c.Kind == wal.Emptied && s.job.Undo && c.Space.Primary() != nil && s.names(c, replay.Schema) {
			open.empties, open.keys = true, append(open.keys, gatheredKey{space: c.Space})
		}
		if !isRow(c) {
			continue
		}
		if c.Tx() != open.id {
			s.keep(&open, taken)
			open.sum.Reset()
			open = gathering{id: c.Tx(), keys: open.keys[:0], sum: open.sum}
			open.Span, open.subject = wal.Span{Origin: c.Row.Origin, From: c.Row.LSN}, subjectOf(c.Row)
		}
		named, why := s.names(c, replay.Schema), obstacle(c)
		if isMark(c.Row) { // a repair can be undone like any other write
			continue
		}
		if open.To, open.rows = c.Row.LSN, open.rows+1; named {
			open.named++
		} else if !c.Row.Continued && open.named == 0 {
			continue
		}
		request = appendRequest(request[:0], c.Row)
		open.sum.Write(request)
		if why != restorable {
			open.cause = max(open.cause, why)
		}
		if (why == restorable || why == notAcknowledged && c.Space != nil) && (named || s.job.Range == nil) {
			open.keys = append(open.keys, gatheredKey{c.Space, c.Key()})
		}
	}
	s.keep(&open, taken)
}

// onlyRows spares a replay the files that have no row of the job.
func (s *side) onlyRows() wal.Options {
	return wal.Options{Skip: func(file *timeline.WALFile) bool {
		return !slices.ContainsFunc(s.spans, func(rows wal.Span) bool { return wal.SpanIn(file, rows.Origin).Within(rows).Rows() > 0 })
	}}
}

func (s *side) keep(g *gathering, taken map[witnessed]bool) {
	if g.named == 0 {
		return
	}
	copy(g.digest[:], g.sum.Sum(nil))
	if len(s.sides) > 1 {
		seen := witnessed{s.name, s.set, g.digest}
		if taken[seen] {
			return
		}
		taken[seen] = true
	}
	if g.byKey = s.job.Undo && (g.empties || s.job.Split); g.empties && g.cause == definesSchema {
		g.cause = restorable
	}
	if s.job.Range != nil && g.named < g.rows {
		if g.rows = g.named; !g.byKey && g.cause == restorable {
			g.cause = cutByRange
		}
	}
	s.transactions, s.keys = append(s.transactions, g.transaction), slices.Grow(s.keys, len(g.keys))
	for _, k := range g.keys {
		in := s.space(k.space.Name)
		if in.definition = k.space; k.key == "" {
			in.wholly = true
		} else {
			s.keyIn(in, k.key)
		}
	}
}

// rowsOf yields each change of a replay of the holder, with the side's transaction if it is a row of one.
func (s *side) rowsOf(replay *wal.Replay) iter.Seq2[*wal.Change, *transaction] {
	return func(yield func(*wal.Change, *transaction) bool) {
		next := 0
		for c := range replay.Changes() {
			var tx *transaction
			if isRow(c) || c.Kind == wal.Emptied {
				id := wal.IDOf(c.Row)
				if next+1 < len(s.transactions) && s.transactions[next+1].Has(id) {
					next++
				}
				if s.transactions[next].Has(id) && !isMark(c.Row) && (s.job.Range == nil || s.names(c, replay.Schema)) {
					tx = &s.transactions[next]
				}
			}
			if !yield(c, tx) {
				return
			}
		}
	}
}

// reading is what is needed only while a side's tuples are worked out.
type reading struct {
	*side
	open       *transaction
	text       []byte // its quoted rows
	quoted     int
	beforeDrop map[uint32]*wal.Space // with all indexes, which a drop takes one by one

	// These are kept only with a target.
	runStart  *timeline.VClock           // of the holder, before the unbroken run of the side's rows
	startedAt map[int32]*timeline.VClock // by key: runStart at its first change
	requests  map[wal.RowID]request
}

type request struct {
	sum [sha256.Size]byte
	tx  *transaction
}

// replay keeps the tuples of the side's keys.
func (r *reading) replay(h *wal.History) *wal.Replay {
	var in *space // of the row at hand, which is the one that a new store is for
	var keys wal.KeyFilter
	for _, of := range r.spaceList {
		for primary := range of.keys {
			keys.Add(wal.EverySpace, []byte(primary))
		}
	}
	return r.set.NewReplay(r.in, h, wal.Options{
		Rows: wal.Picker(func(definition *wal.Space, row *timeline.IndexedRow) bool {
			return definition != nil && r.spaces[definition.Name] != nil && (r.spaces[definition.Name].wholly || keys.MayHave(row))
		}).InSnapshots,
		NewStore: func() wal.Store { return &tupleStore{side: r.side, space: in} },
		Track: func(definition *wal.Space, primary wal.Key) bool {
			if in = r.spaces[definition.Name]; in == nil || in.wholly {
				return in != nil
			}
			_, wanted := in.keys[primary]
			return wanted
		},
	})
}
