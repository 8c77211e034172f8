package wal

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// KeyWriters notes which origin writes each key, for as long as no key has two.
// That is how masters that write side by side should be run, and it spares them
// a second pass. It knows no schema, so it takes the first field for the key.
type KeyWriters struct {
	slots  []uint64 // entries; zero is free
	used   int
	queued []uint64 // the table outgrows the processor's cache, and a batch can overlap its misses
	sink   uint64   // only keeps those reads from being compiled away
	failed bool
}

// An entry stands for the keys that one origin writes among 16 neighbours, so that ids in sequence take little room:
//
//	hash of the space and of the key less its low 4 bits (43) | origin (5) | a bit for each neighbour (16)
const (
	neighbours  = 16
	keyBits     = 1<<neighbours - 1
	groupShift  = neighbours + 5
	writerBatch = 64
	maxWritten  = 1 << 21 // entries
)

// Add takes a write to a user space.
func (w *KeyWriters) Add(row *timeline.Row) {
	if w.failed {
		return
	}
	fields := row.Tuple
	if len(fields) == 0 {
		fields = row.Key
	}
	first := Value(msgpack.FirstItem(fields))
	key, size := msgpack.Unsigned(first)
	if size == 0 {
		if first.Kind() != msgpack.String || row.Index != 0 { // other types have several spellings
			w.GiveUp()
			return
		}
		key = xxh3.Hash(first.Bytes())
	}
	const oddMultiplier = 0x9e3779b97f4a7c15
	group := (key/neighbours ^ uint64(row.Space)<<44) * oddMultiplier
	group = (group ^ group>>29) * oddMultiplier
	w.enqueue(group>>groupShift<<groupShift | uint64(row.Origin)<<neighbours | 1<<(key%neighbours))
}

// GiveUp leaves the question to a second pass.
func (w *KeyWriters) GiveUp() { *w = KeyWriters{failed: true} }

func (w *KeyWriters) enqueue(entry uint64) {
	if w.queued = append(w.queued, entry); len(w.queued) == writerBatch {
		w.flush()
	}
}

func (w *KeyWriters) flush() {
	if w.used > maxWritten {
		w.GiveUp()
	}
	if w.failed {
		w.queued = nil
		return
	}
	w.reserve(len(w.queued))
	for _, entry := range w.queued {
		w.sink |= w.slots[w.home(entry)]
	}
	for _, entry := range w.queued {
		if !w.insert(entry) {
			w.GiveUp()
			return
		}
	}
	w.queued = w.queued[:0]
}

// reserve leaves a quarter of the table free after so many more entries.
func (w *KeyWriters) reserve(entries int) {
	needed := (w.used+entries)*4/3 + 1
	if needed <= len(w.slots) {
		return
	}
	old := w.slots
	w.slots, w.used = make([]uint64, 1<<bits.Len(uint(needed))), 0
	for _, entry := range old {
		if entry != 0 {
			w.insert(entry)
		}
	}
}

func (w *KeyWriters) home(entry uint64) int { return int(entry>>groupShift) & (len(w.slots) - 1) }

// insert reports whether the keys have no other writer. The entries of all origins for them lie between one home and the next free slot.
func (w *KeyWriters) insert(entry uint64) bool {
	own := -1
	for at := w.home(entry); ; at = (at + 1) & (len(w.slots) - 1) {
		switch held := w.slots[at]; {
		case held == 0:
			if own < 0 {
				own = at
				w.used++
			}
			w.slots[own] |= entry
			return true
		case held^entry <= keyBits:
			if own = at; held&entry == entry {
				return true
			}
		case (held^entry)>>groupShift == 0 && held&entry&keyBits != 0:
			return false
		}
	}
}

// Encode returns the keys, or false if one has two writers or they could not be noted.
func (w *KeyWriters) Encode() (keys []byte, apart bool) {
	w.flush()
	keys = make([]byte, 0, 8*w.used)
	for _, entry := range w.slots {
		if entry != 0 {
			keys = binary.LittleEndian.AppendUint64(keys, entry)
		}
	}
	return keys, !w.failed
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
	var all KeyWriters
	for _, h := range histories {
		for _, file := range h.Xlogs {
			if file.Keys.Size > 0 && !all.failed {
				all.reserve(file.Keys.Size / 8) // they come in the order of a table, and would crowd the start of a smaller one
				for entry := range slices.Chunk(file.Keys.Hashes(), 8) {
					all.enqueue(binary.LittleEndian.Uint64(entry))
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
	primary := schema.Space(id).Primary()
	return primary != nil && len(primary.Parts) > 0 && primary.Parts[0].Field == 0 && primary.Parts[0].path == nil && primary.Parts[0].collation == nil
}
