package bucket

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Entry is one thing that happened to a key of a sharded space on one instance:
// a row of an xlog, or the tuple in a snapshot.
type Entry struct {
	Mark
	Ledger        *Ledger
	Position      timeline.LSN
	Tx            timeline.LSN    // the first row of its transaction
	Bucket        vshard.BucketID // zero if the instance's files do not show it
	Before, After wal.State
	Request       timeline.Row // its Type, Space, Tuple, Ops and IndexBase
}

// Loaded reports whether the entry is the tuple in a snapshot.
func (e *Entry) Loaded() bool { return e.Row.LSN == 0 }

// Own reports whether the instance wrote the row itself.
func (e *Entry) Own() bool { return !e.Loaded() && e.Row.Origin == e.Ledger.ID }

// Definition returns the entry's space, as last defined.
func (e *Entry) Definition() *wal.Space { return e.Ledger.layout.schema.Space(e.Request.Space) }

// KeyEntries is all that happened to one key, by instance and in the order of each one's files.
type KeyEntries struct {
	wal.Subject
	Entries []*Entry
}

// Selection picks the tuples to trace: those of some buckets, and those under some keys.
type Selection struct {
	Buckets map[vshard.BucketID]bool
	Keys    map[wal.Subject]bool
}

// AddRows selects the keys that some rows in an instance's xlogs write.
func (s *Selection) AddRows(l *Ledger, reader wal.Reader, rows wal.Span) {
	for cursor := range l.RowsIn(reader, rows) {
		if space := l.layout.schema.Space(cursor.Row.Space); wal.IsWrite(cursor.Row) && IsSharded(space, l.Node) {
			key, _ := l.layout.schema.KeyOf(cursor.Row)
			s.Keys[wal.Subject{Space: space.Name, Key: key}] = true
		}
	}
}

// Store is a wal.Store that can give its memory back, as detectors.Scratch does.
type Store interface {
	wal.Store
	Clear()
}

// ByKey replays the selected tuples on some instances, and yields what
// happened to each key. Memory holds one key's entries at a time; the rest is in
// stores from newStore, whose All must yield in key order.
func ByKey(ledgers []*Ledger, reader wal.Reader, newStore func() Store, selected Selection) iter.Seq[*KeyEntries] {
	store, keys := newStore(), &wal.KeyFilter{}
	for subject := range selected.Keys {
		keys.Add(wal.EverySpace, []byte(subject.Key))
	}
	for number, l := range ledgers {
		var ofReplay []Store
		t := tracer{sharder: sharder{ledger: l}, selected: selected, keys: keys, store: store, number: number}
		t.replay = l.layout.set.NewReplay(reader, l.History, wal.Options{
			Spaces: func(space *wal.Space) bool { return t.indexOf(space) != nil },
			Track:  func(space *wal.Space, _ wal.Key) bool { return t.indexOf(space) != nil },
			Keep:   t.selects,
			Rows:   wal.Picker(t.maySelect).InSnapshots,
			NewStore: func() wal.Store {
				ofReplay = append(ofReplay, newStore())
				return ofReplay[len(ofReplay)-1]
			},
		})
		for change := range t.replay.Changes() {
			t.follow(change)
		}
		for _, tuples := range ofReplay {
			tuples.Clear()
		}
	}
	return func(yield func(*KeyEntries) bool) {
		var ofKey *KeyEntries
		var current []byte
		for key, value := range store.All() {
			subject := key[:len(key)-entrySuffix]
			if !bytes.Equal(subject, current) {
				if ofKey != nil && !yield(ofKey) {
					return
				}
				space, primary, _ := bytes.Cut(subject, []byte{0})
				ofKey, current = &KeyEntries{Subject: wal.Subject{Space: string(space), Key: wal.Key(primary)}}, append(current[:0], subject...)
			}
			ofKey.Entries = append(ofKey.Entries, decodeEntry(ledgers[binary.BigEndian.Uint32(key[len(subject):])], slices.Clone(value)))
		}
		if ofKey != nil {
			yield(ofKey)
		}
	}
}

// Entries are stored so that those of one key lie together:
//
//	space name | 0 | primary key | number of the ledger (4) | number of the entry (8)
const entrySuffix = 4 + 8

// tracer stores the entries of one instance.
type tracer struct {
	sharder
	selected Selection
	keys     *wal.KeyFilter // the selected ones
	replay   *wal.Replay
	store    wal.Store
	number   int
	entries  uint64

	file          *timeline.WALFile
	fileNumber    int
	name, encoded []byte
}

func (t *tracer) selects(space *wal.Space, tuple wal.Value) bool {
	id := t.bucketOf(space, tuple)
	if id == 0 || t.selected.Buckets[id] || len(t.selected.Keys) == 0 {
		return t.selected.Buckets[id]
	}
	if space.Primary() == nil {
		return false
	}
	t.key = space.Primary().AppendKey(t.key[:0], tuple)
	return t.selected.Keys[wal.Subject{Space: space.Name, Key: wal.Key(t.key)}]
}

// maySelect is selects for a snapshot's tuple that has not been decoded.
func (t *tracer) maySelect(space *wal.Space, row *timeline.IndexedRow) bool {
	id, known := t.indexedBucket(space, row)
	return !known || t.selected.Buckets[id] || t.keys.MayHave(row) || !space.InSnapshots()
}

func (t *tracer) follow(c *wal.Change) {
	if t.indexOf(c.Space) == nil {
		return
	}
	switch c.Kind {
	case wal.Emptied:
		for key, tuple := range t.replay.Tuples(c.Space.ID) {
			t.addDeletion(c, []byte(key), tuple)
		}
	case wal.Loaded, wal.Written:
		t.write(c)
	}
}

func (t *tracer) write(c *wal.Change) {
	e := Entry{Before: c.Before, After: c.After, Request: *c.Row}
	was, tuple := t.bucketOf(c.Space, c.Before.Tuple), c.After.Tuple
	if len(tuple) == 0 {
		tuple = c.Row.Tuple // of an UPSERT whose result is unknown
	}
	e.Bucket = t.bucketOf(c.Space, tuple)
	if was != 0 && e.Bucket != 0 && was != e.Bucket { // to its old bucket that is a deletion, to the new one a whole tuple
		t.addDeletion(c, c.KeyBytes(), c.Before.Tuple)
		e.Before, e.Request = wal.State{Known: true}, timeline.Row{Type: timeline.Replace, Tuple: tuple}
	}
	switch {
	case e.Bucket != 0 && !t.selects(c.Space, tuple):
	case e.Bucket != 0:
		t.add(c, c.KeyBytes(), &e)
	case was != 0 || !c.Before.Known || c.Row.Type == timeline.Delete:
		e.Bucket = was
		t.add(c, c.KeyBytes(), &e)
	}
}

func (t *tracer) addDeletion(c *wal.Change, key []byte, tuple wal.Value) {
	t.add(c, key, &Entry{
		Bucket: t.bucketOf(c.Space, tuple), Request: timeline.Row{Type: timeline.Delete},
		Before: wal.State{Known: true, Tuple: tuple}, After: wal.State{Known: true},
	})
}

func (t *tracer) add(c *wal.Change, key []byte, e *Entry) {
	if len(key) == 0 {
		return
	}
	if c.File != t.file {
		t.file, t.fileNumber = c.File, slices.Index(t.ledger.Node.WAL, c.File)
	}
	row := *c.Row
	if c.File.Snapshot {
		row.Origin, row.LSN = 0, 0
	}
	t.entries++
	t.name = append(append(append(t.name[:0], c.Space.Name...), 0), key...)
	t.name = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(t.name, uint32(t.number)), t.entries)

	t.encoded = t.encoded[:0]
	for _, number := range [...]int64{
		int64(t.fileNumber), row.Offset, int64(row.Ordinal), int64(row.Time), int64(row.Origin), int64(row.LSN), int64(row.TSN),
		int64(t.replay.Position.Replicated().Sum()), int64(e.Bucket), int64(e.Request.Type), int64(c.Space.ID), int64(e.Request.IndexBase),
	} {
		t.encoded = binary.AppendVarint(t.encoded, number)
	}
	upserted := wal.State{Known: e.Request.Type == timeline.Upsert, Tuple: e.Request.Tuple} // any other request's tuple is After
	for _, state := range [...]wal.State{e.Before, e.After, upserted, {Known: true, Tuple: e.Request.Ops}} {
		if state.Known {
			t.encoded = append(binary.AppendVarint(t.encoded, int64(len(state.Tuple))), state.Tuple...)
		} else {
			t.encoded = binary.AppendVarint(t.encoded, -1)
		}
	}
	t.store.Set(t.name, t.encoded)
}

// decodeEntry reads what add wrote. The entry keeps parts of encoded.
func decodeEntry(l *Ledger, encoded []byte) *Entry {
	number := func() int64 {
		value, size := binary.Varint(encoded)
		encoded = encoded[size:]
		return value
	}
	state := func() (s wal.State) {
		size := number()
		if s.Known = size >= 0; size > 0 {
			s.Tuple, encoded = encoded[:size:size], encoded[size:]
		}
		return s
	}
	e, file := &Entry{Ledger: l}, l.Node.WAL[number()]
	e.At = file.PlaceAt(timeline.RowMark{Offset: number(), Ordinal: int(number()), Time: timeline.Time(number())}, l.Node)
	e.Row, e.Tx = wal.RowID{Origin: timeline.ReplicaID(number()), LSN: timeline.LSN(number())}, timeline.LSN(number())
	e.Position, e.Bucket = timeline.LSN(number()), vshard.BucketID(number())
	e.Request = timeline.Row{Type: timeline.RowType(number()), Space: uint32(number()), IndexBase: int(number())}
	e.Before, e.After, e.Request.Tuple, e.Request.Ops = state(), state(), state().Tuple, state().Tuple
	if e.Request.Type == timeline.Insert || e.Request.Type == timeline.Replace {
		e.Request.Tuple = e.After.Tuple
	}
	return e
}
