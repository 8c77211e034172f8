package tarantool

import (
	"maps"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// keyHistory is what became of one key on one node: its tuple at the last point that
// all histories of the set have reached, and each step since. The tuple at any
// later vclock follows from it, so one replay serves all comparisons.
type keyHistory struct {
	base, end wal.State
	steps     []step
	pending   []wal.RowID // writes that wait in the synchronous queue
	marks     *[]wal.Span // the lost transactions that the salvage script has replayed on the node
	cut       bool        // there were too many steps to keep
}

// step is a write or, without a row, a snapshot or a gap that leaves a state.
type step struct {
	row *timeline.Row
	*jump
	state    wal.State
	salvaged bool // the write is the salvage script's
}

// jump is a move of the vclock without rows.
type jump struct{ from, to timeline.VClock }

// maxSteps bounds the writes that one replay keeps.
const maxSteps = 300_000

// keyState is what one node holds under a key.
type keyState struct {
	wal.State
	overwritten bool // by a whole tuple or a deletion, beyond the limit that was asked for
}

func sameState(a, b wal.State) bool { return a.Known && b.Known && wal.Equal(a.Tuple, b.Tuple) }

func differentStates(a, b wal.State) bool { return a.Known && b.Known && !wal.Equal(a.Tuple, b.Tuple) }

func after(before wal.State, row *timeline.Row, space *wal.Space) wal.State {
	if !before.Known && len(row.Ops) > 0 {
		return wal.State{}
	}
	tuple, err := wal.After(before.Tuple, row, space)
	return wal.State{Known: err == nil, Tuple: tuple}
}

// at returns what the rows up to a limit leave, in the order of the node's WAL.
func (t *keyHistory) at(limit timeline.VClock, space *wal.Space) *keyState {
	state, beyond := keyState{State: t.base}, false
	for _, s := range t.steps {
		switch {
		case s.row != nil && s.row.LSN <= limit[s.row.Origin]:
			state.State = after(state.State, s.row, space)
		case s.row != nil:
			beyond, state.overwritten = true, state.overwritten || len(s.row.Ops) == 0
		case limit.Covers(s.to):
			state.State = s.state
		default:
			if beyond = true; !s.from.Covers(s.to.Min(limit)) {
				state.State = wal.State{}
			}
		}
	}
	switch {
	case t.cut:
		state.State = wal.State{}
	case !beyond:
		state.State = t.end
	}
	return &state
}

// onto returns what becomes of another node's tuple once it has had this
// node's writes too. It has those up to known, and gets those up to limit.
func (t *keyHistory) onto(state wal.State, known, limit timeline.VClock, space *wal.Space) wal.State {
	for _, s := range t.steps {
		switch {
		case s.row == nil:
			if !known.Max(s.from).Covers(s.to.Min(limit)) {
				state = wal.State{}
			}
		case s.row.LSN <= known[s.row.Origin] || s.row.LSN > limit[s.row.Origin]:
		case s.row.Type != timeline.Insert || len(state.Tuple) == 0: // otherwise it is a duplicate
			state = after(state, s.row, space)
		}
	}
	if t.cut {
		return wal.State{}
	}
	return state
}

// keyHistories returns those of some keys on one node, and replays only for keys that are new.
func (s *replicaSet) keyHistories(h *wal.History, keys []spaceKey) map[spaceKey]*keyHistory {
	s.followed.Lock()
	defer s.followed.Unlock()
	if s.followed.keyHistories[h] == nil {
		s.followed.keyHistories[h] = map[spaceKey]*keyHistory{}
	}
	known, keyHistories := s.followed.keyHistories[h], make(map[spaceKey]*keyHistory, len(keys))
	f := &keyFollower{floor: s.floor(), spaces: map[uint32]map[wal.Key]*keyHistory{}}
	var filter wal.KeyFilter
	for _, key := range keys {
		if known[key] == nil {
			if known[key] = (&keyHistory{marks: &f.marks}); f.spaces[key.space] == nil {
				f.spaces[key.space] = map[wal.Key]*keyHistory{}
			}
			f.spaces[key.space][key.key] = known[key]
			filter.Add(key.space, []byte(key.key))
		}
		keyHistories[key] = known[key]
	}
	if len(f.spaces) > 0 {
		f.run(s, h, &filter)
	}
	return keyHistories
}

// statesAt returns what the rows up to a limit leave under each key on two nodes.
func (s *replicaSet) statesAt(a, b *wal.History, keys []spaceKey, limit timeline.VClock) (onA, onB map[spaceKey]*keyState) {
	on := func(h *wal.History) map[spaceKey]*keyState {
		states := make(map[spaceKey]*keyState, len(keys))
		for key, t := range s.keyHistories(h, keys) {
			states[key] = t.at(limit, s.schema.Space(key.space))
		}
		return states
	}
	return on(a), on(b)
}

// floor returns the rows that every history has, in every collection of its files.
func (s *replicaSet) floor() timeline.VClock {
	floor := s.Histories[0].Earlier
	for _, h := range s.Histories {
		floor = floor.Min(h.Earlier)
	}
	return floor
}

// keyFollower makes the key histories of one replay.
type keyFollower struct {
	floor  timeline.VClock
	spaces map[uint32]map[wal.Key]*keyHistory
	steps  int

	marks  []wal.Span
	marked wal.RowID // the latest transaction with a mark
}

func (f *keyFollower) run(s *replicaSet, h *wal.History, keys *wal.KeyFilter) {
	mayHold := f.extentFilter(s.schema)
	replay := s.NewReplay(s.input, h.Since(h.Base(f.floor)), wal.Options{
		EverySnapshot: true, Dropped: s.droppedBy(h),
		Spaces:  func(space *wal.Space) bool { return f.spaces[space.ID] != nil },
		Track:   func(space *wal.Space, key wal.Key) bool { return f.spaces[space.ID][key] != nil },
		Skip:    func(file *timeline.WALFile) bool { return !slices.ContainsFunc(file.Spaces, mayHold) },
		Extents: mayHold,
		Rows:    keys.Rows,
	})
	started := false
	for change := range replay.Changes() {
		if !started && change.Kind != wal.Reset {
			f.jump(replay, jump{to: replay.History.Start()})
		}
		switch started = true; {
		case change.Kind == wal.Gap, change.Kind == wal.Reset:
			f.jump(replay, jump{replay.Left, replay.Position})
		case change.Kind == wal.Emptied && change.Space != nil:
			deletion := &timeline.Row{Type: timeline.Delete, Origin: change.Row.Origin, LSN: change.Row.LSN, Time: change.Row.Time}
			for _, t := range f.spaces[change.Space.ID] {
				f.write(t, deletion, wal.State{}, wal.State{Known: true})
			}
		case change.Kind <= wal.Written && change.Row.Space == wal.SchemaSpace:
			f.noteMark(change)
		case change.Tracked:
			f.follow(f.spaces[change.Row.Space][wal.Key(change.KeyBytes())], change)
		}
	}
	if !started {
		f.jump(replay, jump{to: replay.History.Start()})
	}
	for space, keyHistories := range f.spaces {
		for key, t := range keyHistories {
			if t.end = stateIn(replay, space, key); len(t.steps) == 0 {
				t.base = t.end
			}
		}
	}
}

// salvageMark reads ["salvage <digest>", origin, first LSN, last LSN], which the script writes to _schema with each transaction that it replays.
func salvageMark(tuple wal.Value) (rows wal.Span, ok bool) {
	origin, _ := tuple.Field(1).Uint()
	from, _ := tuple.Field(2).Int()
	to, _ := tuple.Field(3).Int()
	return wal.Span{Origin: timeline.ReplicaID(origin), From: timeline.LSN(from), To: timeline.LSN(to)}, strings.HasPrefix(tuple.Field(0).Str(), "salvage ")
}

func (f *keyFollower) noteMark(change *wal.Change) {
	rows, ok := salvageMark(change.Row.Tuple)
	if !ok {
		return
	}
	f.marks = append(f.marks, rows)
	if change.Kind == wal.Written {
		f.marked = change.Tx()
	}
}

// lessPartialRepair leaves out the script's writes unless it has replayed all
// that another node has beyond known. They then stand for some lost rows only.
func (t *keyHistory) lessPartialRepair(other *keyHistory, known timeline.VClock) *keyHistory {
	salvaged := func(s step) bool { return s.salvaged }
	if !slices.ContainsFunc(t.steps, salvaged) || !slices.ContainsFunc(other.steps, func(s step) bool {
		return s.row != nil && s.row.LSN > known[s.row.Origin] && !slices.ContainsFunc(*t.marks, func(rows wal.Span) bool { return rows.Has(wal.IDOf(s.row)) })
	}) {
		return t
	}
	rest := *t
	rest.steps = slices.DeleteFunc(slices.Clone(t.steps), salvaged)
	return &rest
}

// stateIn knows that a space which a node has never had holds nothing.
func stateIn(replay *wal.Replay, space uint32, key wal.Key) wal.State {
	if replay.Schema.Space(space) == nil {
		return wal.State{Known: replay.Whole()}
	}
	return replay.State(space, key)
}

// extentFilter returns a test of whether an extent can have one of the keys.
func (f *keyFollower) extentFilter(schema *wal.Schema) func(timeline.SpaceExtent) bool {
	filters := map[uint32]func(timeline.SpaceExtent) bool{}
	for space, keys := range f.spaces {
		filters[space] = schema.Space(space).Primary().MayHold(maps.Keys(keys))
	}
	return func(extent timeline.SpaceExtent) bool {
		return filters[extent.Space] != nil && filters[extent.Space](extent)
	}
}

// jump takes a gap, or a snapshot before its tuples are loaded.
func (f *keyFollower) jump(replay *wal.Replay, l jump) {
	for space, keyHistories := range f.spaces {
		state := wal.State{Known: replay.Whole() && (replay.Schema.Space(space) == nil || replay.Complete(space))}
		for _, t := range keyHistories {
			if len(t.steps) == 0 && f.floor.Covers(l.to) {
				t.base = state
			} else {
				t.steps = append(t.steps, step{jump: &l, state: state})
			}
		}
	}
}

func (f *keyFollower) follow(t *keyHistory, change *wal.Change) {
	switch last := len(t.steps) - 1; {
	case change.Kind == wal.Pending:
		t.pending = append(t.pending, wal.IDOf(change.Row))
	case change.Kind == wal.Written:
		f.write(t, change.Row, change.Before, change.After)
	case change.Kind != wal.Loaded:
	case last < 0:
		t.base = kept(change.After)
	default:
		t.steps[last].state = kept(change.After)
	}
}

func kept(state wal.State) wal.State {
	return wal.State{Known: state.Known, Tuple: slices.Clone(state.Tuple)}
}

func (f *keyFollower) write(t *keyHistory, row *timeline.Row, before, after wal.State) {
	switch {
	case len(t.steps) == 0 && row.LSN <= f.floor[row.Origin]:
		t.base = kept(after)
	case f.steps >= maxSteps:
		t.cut = true
	default:
		if len(t.steps) == 0 && !t.base.Known {
			t.base = kept(before)
		}
		bare := *row
		bare.Body = nil
		f.steps, t.steps = f.steps+1, append(t.steps, step{row: wal.Clone(&bare), salvaged: f.marked == wal.RowID{Origin: row.Origin, LSN: row.TSN}})
	}
}
