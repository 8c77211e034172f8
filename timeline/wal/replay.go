package wal

import (
	"iter"
	"math"
	"slices"
	"unsafe"

	"github.com/replforensics/replforensics/timeline"
)

// Options says what a replay keeps and shows. The zero value shows every row and keeps no tuple.
type Options struct {
	// Track picks the keys whose tuples are kept. It is asked only about spaces
	// whose definition is known, and must always give one answer for one key.
	// The key is borrowed, to spare each row an allocation: clone it to keep it.
	Track func(space *Space, key Key) bool
	// Keep, if set, makes the tracked tuples that fail it count as absent.
	Keep func(space *Space, tuple Value) bool
	// Spaces, if set, picks the user spaces whose rows are shown. Parts of a file that have
	// no other rows than hidden ones are not read. Unknown spaces are always shown.
	Spaces func(space *Space) bool
	// Skip, if set, picks files whose rows of user spaces do not matter to the caller.
	Skip func(file *timeline.WALFile) bool
	// Extents, if set, picks the stretches of a file whose rows of a user space matter to the caller.
	Extents func(extent timeline.SpaceExtent) bool
	// EverySnapshot takes up all snapshots, as they say what the node really held.
	EverySnapshot bool
	// Dropped is rows that the node is known to have gone on without, as under force_recovery.
	// They leave no Gap, and are not applied if an xlog holds them.
	Dropped []Span
	// NewStore, if set, takes the tuples of a space once they are many.
	NewStore func() Store
	// Limit, if set, is the last row of each origin that is applied.
	Limit *timeline.VClock
	// Schema, if set, stands for the definitions that precede the first file. The replay takes it over.
	Schema *Schema
}

// Replay goes through a history as the node did. It starts from the oldest
// snapshot that no xlog precedes, and takes up a later one only where rows are missing.
type Replay struct {
	History  *History
	Schema   *Schema         // as of the current change
	Position timeline.VClock // the current change's row included
	Left     timeline.VClock // where the replay stood before the latest Gap or Reset

	reader  Reader
	options Options
	files   []*timeline.WALFile // still to be read
	file    *timeline.WALFile
	rows    timeline.Rows
	skipped bool            // Options.Skip has picked the file
	lastAt  int64           // offset of the file's last block that matters
	held    []*timeline.Row // read, but not yet shown
	sum     timeline.LSN    // of Position, without component 0

	started, whole bool
	damage         []timeline.ByteRange // of the file, still ahead
	waiting        waiting
	fate           Kind // of the current transaction
	decided        int  // how many more rows that fate is for
	synchronous    bool // some space is

	spaces map[uint32]*spaceState
	recent [64]*spaceState // by the low bits of the id: spares most rows the map
	change Change
	key    []byte
	keyed  bool // key is that of the current row
}

type spaceState struct {
	table
	id         uint32
	definition *Space
	shown      bool
}

// Replay returns a replay before its first change.
func (h *History) Replay(reader Reader, options Options) *Replay {
	r := &Replay{History: h, Schema: options.Schema, reader: reader, options: options, files: h.Files(), spaces: map[uint32]*spaceState{}}
	if r.Schema == nil {
		r.Schema = InitialSchema(r.files, reader.Rows)
	}
	r.redefine()
	return r
}

// Changes yields the changes that are left.
func (r *Replay) Changes() iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		for change := r.Next(); change != nil && yield(change); {
			change = r.Next()
		}
	}
}

// Finish goes through the changes that are left.
func (r *Replay) Finish() *Replay {
	for change := r.Next(); change != nil; {
		change = r.Next()
	}
	return r
}

// Current returns the change that Next returned last, or nil after the last.
func (r *Replay) Current() *Change {
	if r.change.File == nil {
		return nil
	}
	return &r.change
}

// Whole reports whether the replay has seen all that led to its position.
func (r *Replay) Whole() bool { return r.whole }

// State returns what a tracked key holds after the changes so far.
func (r *Replay) State(space uint32, key Key) State { return r.space(space).state([]byte(key)) }

// Tuples yields the tracked tuples of a space that are known.
func (r *Replay) Tuples(space uint32) iter.Seq2[Key, Value] { return r.space(space).tuples }

// Complete reports whether a tracked key of a space that no row has written since is known.
func (r *Replay) Complete(space uint32) bool { return r.space(space).complete }

// Next returns the next change, or nil after the last.
func (r *Replay) Next() *Change {
	if c := &r.change; c.Row != nil && IsSystem(c.Row.Space) && r.finishSystemRow(c) {
		return c
	}
	for {
		if r.rows == nil {
			if len(r.files) == 0 {
				r.change = Change{}
				return nil
			}
			if kind, shown := r.open(); shown {
				return r.show(kind, nil)
			}
			continue
		}
		if !r.file.Snapshot {
			if change := r.follow(); change != nil {
				return change
			}
		} else if row := r.nextOfSnapshot(); row != nil {
			return r.load(row)
		}
	}
}

func (r *Replay) show(kind Kind, row *timeline.Row) *Change {
	r.change, r.keyed = Change{Kind: kind, File: r.file, Row: row, replay: r}, false
	return &r.change
}

// open enters the next file, and says whether that is a change.
func (r *Replay) open() (kind Kind, shown bool) {
	file := r.files[0]
	r.file, r.lastAt, r.damage = file, math.MaxInt64, file.Unreadable
	if file.Snapshot && r.options.Limit != nil && !r.options.Limit.Covers(file.Start) {
		r.files = r.files[1:]
		return 0, false
	}
	missing := r.lacksRowsUpTo(file.Start)
	if r.Left = r.Position; missing && r.started {
		r.advance(file.Start)
		r.forget()
		return Gap, true
	}
	r.files, r.skipped = r.files[1:], r.options.Skip != nil && r.options.Skip(file)
	if file.Snapshot {
		needed := !r.whole || !r.started || r.options.EverySnapshot && file.Whole()
		if !needed || !file.Start.Covers(r.Position) {
			return 0, false
		}
		r.advance(file.Start)
		r.reset(file)
		return Reset, true
	}
	if !r.started && !missing { // nothing precedes the very first xlog
		r.whole = true
	}
	r.advance(file.Start)
	if len(file.Unreadable) == 0 && !r.undecided(file) {
		r.lastAt = r.lastThatMatters()
	}
	if r.lastAt < 0 {
		r.advance(file.End)
	} else {
		r.rows = onlyParts(r.reader.Rows(file), r.enters)
	}
	return 0, false
}

func (r *Replay) lacksRowsUpTo(position timeline.VClock) bool {
	for origin := timeline.ReplicaID(1); int(origin) < Origins; origin++ {
		if r.lacks(Span{origin, r.Position[origin] + 1, position[origin]}) {
			return true
		}
	}
	return false
}

// lacks reports whether it matters that some rows are in no file.
func (r *Replay) lacks(rows Span) bool {
	if r.options.Limit != nil {
		rows.To = min(rows.To, r.options.Limit[rows.Origin])
	}
	return rows.Rows() > 0 && !slices.ContainsFunc(r.options.Dropped, func(dropped Span) bool { return dropped.Within(rows) == rows })
}

func (r *Replay) advance(to timeline.VClock) {
	r.started, r.Position = true, r.Position.Max(to)
	r.sum = r.Position.Replicated().Sum()
}

func (r *Replay) forget() {
	r.whole = false
	for _, space := range r.spaces {
		space.table = table{}
	}
}

func (r *Replay) reset(snapshot *timeline.WALFile) {
	r.forget()
	r.whole, r.rows = snapshot.Whole(), onlyParts(r.reader.Rows(snapshot), r.enters)
	// The definitions must be known before it can be told where reading may stop.
	r.Schema.Follow(snapshot, r.reader.Rows)
	r.redefine()
	for _, definition := range r.Schema.Spaces() {
		r.space(definition.ID).complete = r.whole && definition.InSnapshots()
	}
	r.lastAt = r.lastThatMatters()
}

// nextOfSnapshot returns the next row of the snapshot that is to be shown, or nil after the last.
func (r *Replay) nextOfSnapshot() *timeline.Row {
	for r.rows != nil {
		if row := r.rows.Next(); row == nil || row.Offset > r.lastAt {
			r.rows = nil
		} else if !IsWrite(row) || r.space(row.Space).shown {
			return row
		}
	}
	return nil
}

// load takes up a row of the snapshot.
func (r *Replay) load(row *timeline.Row) *Change {
	if !IsWrite(row) {
		return r.show(Passed, row)
	}
	change, space := r.show(Loaded, row), r.space(row.Space)
	change.Space = space.definition
	r.apply(change, space)
	return change
}

func (r *Replay) follow() *Change {
	var row *timeline.Row
	if len(r.held) > 0 {
		row = r.held[0]
	} else if row = r.rows.Next(); row == nil {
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
	if row.LSN > last && (row.LSN > last+1 || len(r.damage) > 0) && r.lacksRowsBefore(row, last) {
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
	if r.History.queue.used || r.synchronous {
		row, kind = r.decide(row)
	}
	if slices.ContainsFunc(r.options.Dropped, func(rows Span) bool { return rows.Has(IDOf(row)) }) {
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

// apply works out the tuples around a write, and keeps the new one if the write counts.
func (r *Replay) apply(c *Change, space *spaceState) {
	row := c.Row
	if r.options.Track != nil && space.definition != nil {
		key := r.keyOf(row)
		if len(key) == 0 && c.Kind == Written { // it may have written any key
			space.table = table{}
		}
		c.Tracked = len(key) > 0 && r.options.Track(space.definition, Key(unsafe.String(unsafe.SliceData(key), len(key))))
	}
	switch {
	case c.Kind == Loaded && !c.Tracked:
		c.Before.Known, c.After = true, State{Known: true, Tuple: row.Tuple}
		return
	case row.Type == timeline.Insert && c.Kind <= Written: // it would have failed otherwise
		c.Before.Known = true
	case c.Tracked:
		c.Before = space.state(r.key)
	}
	if c.Before.Known || len(row.Ops) == 0 {
		tuple, err := After(c.Before.Tuple, row, space.definition)
		c.After = State{Known: err == nil, Tuple: tuple}
	}
	if c.Tracked && c.Kind <= Written {
		kept := c.After
		if len(kept.Tuple) > 0 && r.options.Keep != nil && !r.options.Keep(space.definition, kept.Tuple) {
			kept.Tuple = nil
		}
		space.set(r.key, kept, r.options.NewStore)
	}
}

func (r *Replay) keyOf(row *timeline.Row) []byte {
	if !r.keyed && row != nil {
		r.key, _ = r.space(row.Space).definition.Primary().appendRowKey(r.key[:0], row)
		r.keyed = true
	}
	return r.key
}

// finishSystemRow does what a row of a system space means, now that the caller
// has seen it. It reports whether that turns the change into another.
func (r *Replay) finishSystemRow(c *Change) bool {
	if c.Kind != Written && c.Kind != Emptied {
		return false
	}
	row := c.Row
	if id, cause, ok := Empties(row); ok {
		space := r.space(id)
		if c.Kind == Written && space.shown {
			change := r.show(Emptied, row)
			change.Space, change.Cause = space.definition, cause
			return true
		}
		space.table = table{complete: true}
	}
	if r.Schema.Apply(row) {
		r.redefine()
		if id, _ := Value(row.Tuple).Field(0).Uint(); row.Space == SpaceSpace && row.Type == timeline.Insert {
			r.space(uint32(id)).table = table{complete: true}
		}
	}
	c.Row = nil
	return false
}

// redefine takes up changed definitions.
func (r *Replay) redefine() {
	r.synchronous = false
	for _, definition := range r.Schema.all() {
		r.synchronous = r.synchronous || definition.Sync
	}
	for _, space := range r.spaces {
		if space.definition != r.Schema.Space(space.id) {
			r.describe(space)
		}
	}
}

func (r *Replay) describe(space *spaceState) {
	space.definition = r.Schema.Space(space.id)
	space.shown = r.options.Spaces == nil || space.definition == nil || IsSystem(space.id) || r.options.Spaces(space.definition)
}

func (r *Replay) space(id uint32) *spaceState {
	slot := &r.recent[id%uint32(len(r.recent))]
	if *slot == nil || (*slot).id != id {
		if r.spaces[id] == nil {
			r.spaces[id] = &spaceState{id: id}
			r.describe(r.spaces[id])
		}
		*slot = r.spaces[id]
	}
	return *slot
}
