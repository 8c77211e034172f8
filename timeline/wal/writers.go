package wal

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// KeyWriters notes which origin writes each key, for as long as no key has two.
// That is how masters that write side by side should be run, and it spares them
// a second pass. It knows no schema, so it takes the first field for the key.
type KeyWriters struct {
	table writerTable
	// Most ids are small numbers in sequence. The first pages to be met are gathered as bits,
	// which stay in the processor's cache, and go to the table at the end.
	pages []keyPage
}

type keyPage struct {
	first  uint64 // key
	space  uint32
	origin timeline.ReplicaID
	groups *[pageKeys / neighbours]uint16 // nil while the page is free
}

const (
	pageKeys  = 1 << 14
	pageShift = 64 - 9 // leaves of a hash the number of a page
)

// Add takes a write to a user space.
func (w *KeyWriters) Add(row *timeline.Row) {
	if w.table.failed {
		return
	}
	first := Value(msgpack.FirstItem(tupleOrKey(row)))
	switch key, size := msgpack.Unsigned(first); {
	case row.Index != 0, size == 0 && first.Kind() != msgpack.String: // other types have several spellings
		w.GiveUp()
	case size == 0:
		w.addToTable(row, xxh3.Hash(first.Bytes()))
	case !w.addToPage(row, key):
		w.addToTable(row, key)
	}
}

func (w *KeyWriters) addToTable(row *timeline.Row, key uint64) {
	w.table.add(writerEntry(row.Space, row.Origin, key, 1<<(key%neighbours)))
}

// addToPage reports whether the key's page is one of those that are gathered.
func (w *KeyWriters) addToPage(row *timeline.Row, key uint64) bool {
	if w.pages == nil {
		w.pages = make([]keyPage, 1<<(64-pageShift))
	}
	first := key - key%pageKeys
	page := &w.pages[(first^uint64(row.Space)<<44^uint64(row.Origin))*oddMultiplier>>pageShift]
	if page.groups == nil {
		*page = keyPage{first, row.Space, row.Origin, new([pageKeys / neighbours]uint16)}
	} else if page.first != first || page.space != row.Space || page.origin != row.Origin {
		return false
	}
	page.groups[key%pageKeys/neighbours] |= 1 << (key % neighbours)
	return true
}

// GiveUp leaves the question to a second pass.
func (w *KeyWriters) GiveUp() { *w = KeyWriters{table: writerTable{failed: true}} }

// Encode returns the keys, or false if one has two writers or they could not be noted.
func (w *KeyWriters) Encode() (keys []byte, apart bool) {
	for _, page := range w.pages {
		for at := 0; page.groups != nil && at < len(page.groups); at++ {
			if page.groups[at] != 0 {
				w.table.add(writerEntry(page.space, page.origin, page.first+uint64(at)*neighbours, page.groups[at]))
			}
		}
	}
	w.table.flush()
	keys = make([]byte, 0, entrySize*w.table.used)
	for _, entry := range w.table.slots {
		if entry != 0 {
			keys = binary.LittleEndian.AppendUint64(keys, entry)
		}
	}
	return keys, !w.table.failed
}

// WriteApart reports whether the first pass proves that no key in the xlogs of
// some histories has two writers, who may have raced.
func WriteApart(histories []*History, schema *Schema) bool {
	for _, h := range histories {
		for _, file := range h.Xlogs {
			// Where a row that precedes the noted ones has raced, its rival's WAL has it after that one.
			lacksFirst := func(other *History) bool { return other.End[file.Keys.FirstWriter] < file.Keys.AloneUpTo }
			if !file.Keys.Apart || slices.ContainsFunc(histories, lacksFirst) ||
				slices.ContainsFunc(file.Spaces, func(extent timeline.SpaceExtent) bool { return !keyedByFirstField(schema, extent.Space) }) {
				return false
			}
		}
	}
	var all writerTable
	for _, h := range histories {
		for _, file := range h.Xlogs {
			if file.Keys.Size > 0 && !all.failed {
				all.reserve(file.Keys.Size / entrySize) // they come in the order of a table, and would crowd the start of a smaller one
				for entry := range slices.Chunk(file.Keys.Hashes(), entrySize) {
					all.add(binary.LittleEndian.Uint64(entry))
				}
			}
		}
	}
	all.flush()
	return !all.failed
}

func keyedByFirstField(schema *Schema, id uint32) bool {
	if IsSystem(id) {
		return id != TruncateSpace
	}
	return schema.Space(id).Primary().ledByFirstField()
}
