package tarantool

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

const (
	// countedRows bounds the rows of one space that are replayed only to count tuples.
	countedRows = 1_000_000
	// countedAtOnce bounds those of all spaces in one replay, and so its memory.
	countedAtOnce = 4 * countedRows
)

// tupleCount is the removals for which one replay counts.
type tupleCount struct {
	history  *wal.History
	base     *timeline.WALFile // the snapshot before them; nil if there is none
	removals []*removal
	rows     map[uint32]int64 // to replay, by space
}

// tuplesBefore returns what the space held before each removal, or -1.
func (s *replicaSet) tuplesBefore(removals []*removal) map[*removal]int64 {
	before := map[*removal]int64{}
	var counts []*tupleCount
	for _, r := range removals {
		limit := r.history.End
		limit[r.Origin] = r.From - 1
		base := r.history.Base(limit)
		inSnapshot, inXlogs := r.rowsSince(base)
		rows := inSnapshot + inXlogs
		if before[r] = -1; rows > countedRows {
			if inXlogs == 0 {
				before[r] = inSnapshot
			}
			continue
		}
		at := slices.IndexFunc(counts, func(c *tupleCount) bool {
			return c.history == r.history && c.base == base && c.hasRoom(r.space.ID, rows)
		})
		if at < 0 {
			at, counts = len(counts), append(counts, &tupleCount{history: r.history, base: base, rows: map[uint32]int64{}})
		}
		c := counts[at]
		c.removals, c.rows[r.space.ID] = append(c.removals, r), max(c.rows[r.space.ID], rows)
	}
	for _, c := range counts {
		c.run(s, before)
	}
	return before
}

// rowsSince returns the rows of the removal's space in the files from a snapshot up to the removal.
func (r *removal) rowsSince(base *timeline.WALFile) (inSnapshot, inXlogs int64) {
	for i, file := range r.history.Since(base).Files() {
		for _, extent := range file.Spaces {
			switch {
			case extent.Space != r.space.ID || file.Start[r.Origin] >= r.From:
			case !file.Snapshot:
				inXlogs += extent.Rows
			case i == 0:
				inSnapshot = extent.Rows
			}
		}
	}
	return inSnapshot, inXlogs
}

func (c *tupleCount) hasRoom(space uint32, rows int64) bool {
	for other, replayed := range c.rows {
		if other != space {
			rows += replayed
		}
	}
	return rows <= countedAtOnce
}

func (c *tupleCount) run(s *replicaSet, before map[*removal]int64) {
	keys := map[uint32]map[uint64]struct{}{} // their hashes, by space
	for space := range c.rows {
		keys[space] = map[uint64]struct{}{}
	}
	replay := s.NewReplay(s.input, c.history.Since(c.base), wal.Options{Spaces: func(space *wal.Space) bool { return keys[space.ID] != nil }})
	ahead := c.removals
	for change := replay.Next(); change != nil && len(ahead) > 0; change = replay.Next() {
		ahead = slices.DeleteFunc(ahead, func(r *removal) bool {
			reached := replay.Position[r.Origin] >= r.From
			if reached && replay.Complete(r.space.ID) {
				before[r] = int64(len(keys[r.space.ID]))
			}
			return reached
		})
		switch {
		case change.Kind == wal.Reset:
			for _, held := range keys {
				clear(held)
			}
		case change.Kind == wal.Emptied && change.Space != nil:
			clear(keys[change.Space.ID])
		case change.Kind != wal.Loaded && change.Kind != wal.Written || keys[change.Row.Space] == nil:
		case len(change.Row.Tuple) > 0:
			keys[change.Row.Space][xxh3.Hash(change.KeyBytes())] = struct{}{}
		case change.Row.Type == timeline.Delete:
			delete(keys[change.Row.Space], xxh3.Hash(change.KeyBytes()))
		}
	}
}
