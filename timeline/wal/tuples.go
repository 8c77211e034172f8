package wal

import (
	"bytes"
	"slices"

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
	for side := range replays {
		replays[side] = c.openSnapshot(side, Options{
			Spaces: c.mayDiffer, Limit: &c.Limit, Dropped: c.Dropped[side], NewStore: c.NewStore,
			Track: func(space *Space, key Key) bool { return c.written.has(space.ID, []byte(key)) },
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
				if !rows.CoveredBy(c.Dropped[side]) {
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

// openSnapshot returns a replay that stands before the first tuple of one side's snapshot.
func (c *TupleComparison) openSnapshot(side int, options Options) *Replay {
	r := c.Histories[side].Since(c.Snapshots[side]).Replay(c.Reader, options)
	r.Next()
	return r
}

// nextTuple returns the next tuple of a user space in the replay's snapshot, not yet loaded, or nil after the last.
func nextTuple(r *Replay) *timeline.Row {
	row := r.nextOfSnapshot()
	for row != nil && (!IsWrite(row) || IsSystem(row.Space)) {
		row = r.nextOfSnapshot()
	}
	return row
}

// matchUnwritten pairs equal tuples off, and loads the written ones. Tree indexes list them in
// one order, so only the differences wait. Those of a hash index wait as 16 bytes each.
func (c *TupleComparison) matchUnwritten(replays [2]*Replay) {
	waiting := tupleBalance{sides: map[uint64]uint8{}, keys: map[uint64]spaceKey{}}
	sameKeys := samePrimaryKeys(replays[0].Schema, replays[1].Schema)
	heads := [2]*timeline.Row{nextTuple(replays[0]), nextTuple(replays[1])}
	for heads[0] != nil || heads[1] != nil {
		equal := heads[0] != nil && heads[1] != nil && heads[0].Space == heads[1].Space && bytes.Equal(heads[0].Tuple, heads[1].Tuple)
		if equal && sameKeys && !replays[0].load(heads[0]).Tracked {
			heads[0], heads[1] = nextTuple(replays[0]), nextTuple(replays[1])
			continue
		}
		var loaded [2]*Change
		var moves [2]bool
		for side, head := range heads {
			if head != nil {
				loaded[side] = replays[side].load(head)
				moves[side] = loaded[side].Tracked
			}
		}
		if moves == [2]bool{} {
			if moves = [2]bool{true, true}; !equal {
				moves = waiting.take(loaded)
			}
		}
		for side, move := range moves {
			if move {
				heads[side] = nextTuple(replays[side])
			}
		}
	}
	c.reportUnmatched(waiting)
}

func samePrimaryKeys(a, b *Schema) bool {
	for id, space := range a.all() {
		if other := b.Space(id).Primary(); !IsSystem(id) && other != nil && !other.keysAlike(space.Primary()) {
			return false
		}
	}
	return true
}

func (c *TupleComparison) reportUnmatched(waiting tupleBalance) {
	if len(waiting.keys) == len(waiting.sides) {
		for _, unmatched := range waiting.keys {
			c.report(unmatched.space, unmatched.key)
		}
		return
	}
	for side := range c.Histories {
		replay := c.openSnapshot(side, Options{Spaces: c.mayDiffer})
		for row := nextTuple(replay); row != nil && !c.ended; row = nextTuple(replay) {
			if _, unmatched := waiting.sides[tupleHash(row)]; unmatched {
				c.report(row.Space, replay.load(row).Key())
			}
		}
	}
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
