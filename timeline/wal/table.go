package wal

import "iter"

// Store holds what may outgrow memory, as detectors.Scratch does.
type Store interface {
	Get(key []byte) (value []byte, ok bool)
	Set(key, value []byte)
	Delete(key []byte)
	All() iter.Seq2[[]byte, []byte]
}

// table holds the tracked tuples of one space.
type table struct {
	complete bool // a key without an entry has no tuple
	few      packedStore
	many     Store // takes over from few
}

// Entries that are no tuples, since every tuple is an array.
const (
	absentEntry  = "\xc0"
	unknownEntry = "\xc2"
)

const fewBytes = 40 << 20

func (t *table) store() Store {
	if t.many != nil {
		return t.many
	}
	return &t.few
}

func (t *table) state(key []byte) State {
	entry, ok := t.store().Get(key)
	switch {
	case !ok:
		return State{Known: t.complete}
	case string(entry) == unknownEntry:
		return State{}
	case string(entry) == absentEntry:
		return State{Known: true}
	}
	return State{Known: true, Tuple: entry}
}

func (t *table) set(key []byte, state State, newStore func() Store) {
	entry := state.Tuple
	switch {
	case len(entry) > 0:
	case state.Known == t.complete:
		t.store().Delete(key)
		return
	case state.Known:
		entry = Value(absentEntry)
	default:
		entry = Value(unknownEntry)
	}
	if t.store().Set(key, entry); t.few.size() > fewBytes && newStore != nil {
		t.many = newStore()
		for key, entry := range t.few.All() {
			t.many.Set(key, entry)
		}
		t.few = packedStore{}
	}
}

// tuples yields in the order of the keys' bytes.
func (t *table) tuples(yield func(Key, Value) bool) {
	for key, entry := range t.store().All() {
		if string(entry) != absentEntry && string(entry) != unknownEntry && !yield(Key(key), entry) {
			return
		}
	}
}
