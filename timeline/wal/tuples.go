package wal

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// TupleComparison looks for the keys under which two snapshots differ by more
// than the rows between them account for.
type TupleComparison struct {
	Reader    Reader
	Histories [2]*History
	Snapshots [2]*timeline.WALFile // whole ones with an Index, of these histories
	Dropped   [2][]Span            // as in Options
	// Limit is where the keys that were written between the two are compared. It covers both.
	Limit    timeline.VClock
	NewStore func() Store
	// Report takes each key that may differ, and returns false once it wants no more.
	Report func(space uint32, key Key) bool

	written   KeyFilter
	unmatched *tupleSet
	ended     bool
}

// Run reports whether all tuples of replicated memtx spaces were compared. They
// are not if no xlog of the two holds the rows between the snapshots.
//
// Only keys that those rows write are replayed. The rest are compared by their hashes
// in the index, and only those that differ are decoded.
func (c *TupleComparison) Run() bool {
	if !c.noteWritten() {
		return false
	}
	a, b := c.openSnapshot(0), c.openSnapshot(1)
	c.unmatched = unmatched([2]*tupleHashes{c.unwritten(a), c.unwritten(b)})
	c.reportUnmatched(a)
	if c.reportUnmatched(b); !c.ended {
		c.matchWritten(a, b)
		c.reportUntraced(0, a)
		c.reportUntraced(1, b)
	}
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
				c.written.Add(row.Space, change.KeyBytes())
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
func (c *TupleComparison) openSnapshot(side int) *Replay {
	r := c.Histories[side].Since(c.Snapshots[side]).Replay(c.Reader, Options{
		Spaces: c.mayDiffer, Limit: &c.Limit, Dropped: c.Dropped[side], NewStore: c.NewStore,
		Track: func(space *Space, key Key) bool { return c.written.has(space.ID, []byte(key)) },
		Skip: func(file *timeline.WALFile) bool {
			return !file.Snapshot && (len(c.written.spaces) == 0 || file.Start.Covers(c.Limit))
		},
		Rows: func(file *timeline.WALFile) Picker {
			written := c.written.Rows(file)
			return func(space *Space, row *timeline.IndexedRow) bool {
				return written(space, row) || c.unmatched.has(row.Tuple)
			}
		},
	})
	r.Next()
	return r
}

// unwritten returns the tuples of a replay's snapshot that may differ, less those that it will track.
func (c *TupleComparison) unwritten(r *Replay) *tupleHashes {
	tuples := &tupleHashes{file: r.file, except: &c.written, wanted: func(space uint32) bool { return !IsSystem(space) && r.space(space).shown }}
	if !slices.ContainsFunc(r.file.Spaces, func(extent timeline.SpaceExtent) bool { return tuples.wanted(extent.Space) }) {
		tuples.page = r.file.Pages()
	}
	return tuples
}

// reportUnmatched takes a replay to its end, unless enough has been reported.
func (c *TupleComparison) reportUnmatched(r *Replay) {
	snapshot := r.file
	for change := r.Next(); change != nil && !c.ended; change = r.Next() {
		if change.Kind == Loaded && change.File == snapshot && !change.Tracked && c.unmatched.has(tupleHash(change.Row)) {
			c.report(change.Row.Space, change.Key())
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

// reportUntraced takes the tuples that a finished replay has loaded and then lost track of, as when a primary key is altered.
func (c *TupleComparison) reportUntraced(side int, finished *Replay) {
	untraced := map[uint32]bool{}
	for space := range c.written.spaces {
		if definition := finished.Schema.Space(space); definition != nil && c.mayDiffer(definition) && !finished.Complete(space) {
			untraced[space] = true
		}
	}
	if len(untraced) == 0 {
		return
	}
	r := c.openSnapshot(side)
	for change := r.Next(); change != nil && change.File == c.Snapshots[side] && !c.ended; change = r.Next() {
		if change.Tracked && untraced[change.Row.Space] {
			c.report(change.Row.Space, change.Key())
		}
	}
}
