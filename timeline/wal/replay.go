package wal

import (
	"iter"
	"math"

	"github.com/replforensics/replforensics/timeline"
)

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
	picking bool            // rows of the current part are being left out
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
	r.file, r.lastAt, r.damage, r.picking = file, math.MaxInt64, file.Unreadable, false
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
		r.rows = r.read(file)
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
	return rows.Rows() > 0 && !rows.CoveredBy(r.options.Dropped)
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
	r.whole, r.rows = snapshot.Whole(), r.read(snapshot)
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
