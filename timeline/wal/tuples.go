package wal

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline"
)

// TupleComparison looks for the keys under which two snapshots differ by more
// than the rows between them account for.
type TupleComparison struct {
	Reader    Reader
	Histories [2]*History
	Snapshots [2]*timeline.WALFile // whole ones, of these histories
	Dropped   [2][]Span            // as in Options
	// Limit is where the keys that were written between the two are compared. It covers both.
	Limit    timeline.VClock
	NewStore func() Store
	// Report takes each key that may differ, and returns false once it wants no more.
	Report func(space uint32, key Key) bool

	written keyFilter
	ended   bool
}

// Run reports whether all tuples of replicated memtx spaces were compared. They
// are not if no xlog of the two holds the rows between the snapshots.
//
// Only keys that those rows write are kept. The rest are streamed side by side,
// and spaces whose digests agree are not even read.
func (c *TupleComparison) Run() bool {
	if !c.noteWritten() {
		return false
	}
	var replays [2]*Replay
	for side, h := range c.Histories {
		replays[side] = h.Since(c.Snapshots[side]).Replay(c.Reader, Options{
			Spaces: c.mayDiffer, Limit: &c.Limit, Dropped: c.Dropped[side], NewStore: c.NewStore,
			Track: func(space *Space, key Key) bool { return c.written.has(space.ID, key) },
			Skip: func(file *timeline.WALFile) bool {
				return !file.Snapshot && (len(c.written.spaces) == 0 || file.Start.Covers(c.Limit))
			},
		})
	}
	c.matchUnwritten(replays)
	if c.ended {
		return false
	}
	c.matchWritten(replays[0].Finish(), replays[1].Finish())
	return !c.ended
}

func (c *TupleComparison) report(space uint32, key Key) {
	c.ended = c.ended || !c.Report(space, key)
}

// noteWritten reads the rows that one snapshot has and the other lacks.
func (c *TupleComparison) noteWritten() bool {
	a, b := c.Snapshots[0].Start, c.Snapshots[1].Start
	for side, h := range c.Histories {
		own, other := c.Snapshots[side].Start, c.Snapshots[1-side].Start
		if own.Covers(other) {
			continue
		}
		for origin := timeline.ReplicaID(1); int(origin) < Origins; origin++ {
			for _, rows := range h.Lacks(Span{origin, own[origin] + 1, other[origin]}) {
				if !slices.ContainsFunc(c.Dropped[side], func(dropped Span) bool { return dropped.Within(rows) == rows }) {
					return false
				}
			}
		}
		replay := h.Since(c.Snapshots[side]).Replay(c.Reader, Options{Skip: func(file *timeline.WALFile) bool { return file.Snapshot }})
		for change := replay.Next(); change != nil; change = replay.Next() {
			row := change.Row
			switch {
			case row == nil || change.File.Snapshot || row.LSN > max(a[row.Origin], b[row.Origin]) || row.Origin == 0:
			case change.Kind == Emptied && change.Space != nil:
				c.written.addSpace(change.Space.ID)
			case change.Kind != Passed && !IsSystem(row.Space):
				c.written.add(row.Space, change.KeyBytes())
			}
			if replay.Position.Covers(other) && (row == nil || !IsSystem(row.Space) || change.Kind == Emptied) {
				break
			}
		}
	}
	return true
}

// mayDiffer reports whether a space is replicated, and its digests leave a doubt.
func (c *TupleComparison) mayDiffer(space *Space) bool {
	if space.Local || !space.InSnapshots() {
		return false
	}
	var sums [2]uint64
	for side, snapshot := range c.Snapshots {
		if at := slices.IndexFunc(snapshot.Spaces, func(e timeline.SpaceExtent) bool { return e.Space == space.ID }); at >= 0 {
			sums[side] = snapshot.Spaces[at].Sum
		}
	}
	_, written := c.written.spaces[space.ID]
	return written || sums[0] != sums[1]
}

// nextUnwritten returns the next tuple of the snapshot that the replay does not keep.
func nextUnwritten(r *Replay, snapshot *timeline.WALFile) *Change {
	for change := r.Next(); change != nil && change.File == snapshot; change = r.Next() {
		if change.Kind == Loaded && !change.Tracked && !IsSystem(change.Row.Space) {
			return change
		}
	}
	return nil
}

// matchUnwritten pairs equal tuples off. Tree indexes list them in one order, so
// only the differences wait. Those of a hash index wait as 16 bytes each.
func (c *TupleComparison) matchUnwritten(replays [2]*Replay) {
	waiting := tupleBalance{sides: map[uint64]uint8{}, keys: map[uint64]spaceKey{}}
	heads := [2]*Change{nextUnwritten(replays[0], c.Snapshots[0]), nextUnwritten(replays[1], c.Snapshots[1])}
	for heads[0] != nil || heads[1] != nil {
		moves := [2]bool{heads[0] != nil, heads[1] != nil}
		if !moves[0] || !moves[1] || heads[0].Row.Space != heads[1].Row.Space || !bytes.Equal(heads[0].Row.Tuple, heads[1].Row.Tuple) {
			moves = waiting.take(heads)
		}
		for side, move := range moves {
			if move {
				heads[side] = nextUnwritten(replays[side], c.Snapshots[side])
			}
		}
	}
	if len(waiting.keys) == len(waiting.sides) {
		for _, unmatched := range waiting.keys {
			c.report(unmatched.space, unmatched.key)
		}
		return
	}
	for side, h := range c.Histories {
		replay := h.Since(c.Snapshots[side]).Replay(c.Reader, Options{Spaces: c.mayDiffer})
		for change := nextUnwritten(replay, c.Snapshots[side]); change != nil && !c.ended; change = nextUnwritten(replay, c.Snapshots[side]) {
			if _, unmatched := waiting.sides[tupleHash(change.Row)]; unmatched {
				c.report(change.Row.Space, change.Key())
			}
		}
	}
}

// tupleBalance holds the tuples that have been met on one side only, by their hash.
type tupleBalance struct {
	sides map[uint64]uint8
	keys  map[uint64]spaceKey // of the first few, which spares reading again for them
}

type spaceKey struct {
	space uint32
	key   Key
}

const (
	// maxWaiting bounds the memory. Tuples past it are missed, but by then millions differ or wait.
	maxWaiting     = 6 << 20
	maxWaitingKeys = 50_000
)

func tupleHash(row *timeline.Row) uint64 { return xxh3.Hash(row.Tuple) + uint64(row.Space) }

// take gets two different tuples, either of which may be nil, and says which sides move on.
// A side whose tuple the other has passed is behind, and moves alone.
func (b tupleBalance) take(heads [2]*Change) (moves [2]bool) {
	var hashes [2]uint64
	for side, head := range heads {
		if head != nil {
			hashes[side] = tupleHash(head.Row)
			if met, ok := b.sides[hashes[side]]; ok && int(met) != side {
				delete(b.sides, hashes[side])
				delete(b.keys, hashes[side])
				moves[side] = true
			}
		}
	}
	if moves[0] || moves[1] {
		return moves
	}
	for side, head := range heads {
		if moves[side] = head != nil; moves[side] && len(b.sides) < maxWaiting {
			if b.sides[hashes[side]] = uint8(side); len(b.keys) < maxWaitingKeys {
				b.keys[hashes[side]] = spaceKey{head.Row.Space, head.Key()}
			}
		}
	}
	return moves
}

func (c *TupleComparison) matchWritten(a, b *Replay) {
	for space := range c.written.spaces {
		if definition := a.Schema.Space(space); definition == nil || !c.mayDiffer(definition) {
			continue
		}
		for key, tuple := range a.Tuples(space) {
			if other := b.State(space, key); !c.ended && (!other.Known || !Equal(tuple, other.Tuple)) {
				c.report(space, key)
			}
		}
		for key := range b.Tuples(space) {
			if !c.ended && len(a.State(space, key).Tuple) == 0 {
				c.report(space, key)
			}
		}
	}
}

// keyFilter is a set of keys in fixed memory, which holds a few others too.
type keyFilter struct {
	spaces map[uint32]bool // true for all keys
	whole  bool            // some space is
	// While keys are few, the coarse bits stay in the processor's cache and spare most lookups the fine ones.
	coarse, fine bitSet
}

type bitSet []uint64

func (b bitSet) set(hash uint64)      { b[hash/64&uint64(len(b)-1)] |= 1 << (hash % 64) }
func (b bitSet) has(hash uint64) bool { return b[hash/64&uint64(len(b)-1)]&(1<<(hash%64)) != 0 }

func (f *keyFilter) addSpace(space uint32) {
	f.add(space, nil)
	f.spaces[space], f.whole = true, true
}

func (f *keyFilter) add(space uint32, key []byte) {
	if f.spaces == nil {
		f.spaces, f.coarse, f.fine = map[uint32]bool{}, make(bitSet, 1<<15), make(bitSet, 1<<21)
	}
	if _, known := f.spaces[space]; !known {
		f.spaces[space] = false
	}
	hash := xxh3.Hash(key) + uint64(space)
	f.coarse.set(hash)
	f.fine.set(hash)
}

func (f *keyFilter) has(space uint32, key Key) bool {
	if f.spaces == nil || f.whole && f.spaces[space] {
		return f.whole
	}
	hash := xxh3.HashString(string(key)) + uint64(space)
	if !f.coarse.has(hash) || !f.fine.has(hash) {
		return false
	}
	_, written := f.spaces[space]
	return written
}
