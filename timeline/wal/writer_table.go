package wal

import (
	"math/bits"

	"github.com/replforensics/replforensics/timeline"
)

// writerTable is a set of keys with their writers, which fails once a key has two or they are too many.
type writerTable struct {
	slots   []uint64 // entries; zero is free
	used    int
	origins uint32   // a bit for each that has an entry
	queued  []uint64 // the table outgrows the processor's cache, and a batch can overlap its misses
	failed  bool
}

// An entry stands for the keys that one origin writes among 16 neighbours, so that ids in sequence take little room:
//
//	hash of the space and of the key less its low 4 bits (43) | origin (5) | a bit for each neighbour (16)
const (
	entrySize  = 8
	neighbours = 16
	keyBits    = 1<<neighbours - 1
	groupShift = neighbours + 5

	writerBatch   = 64
	maxEntries    = 1 << 21
	oddMultiplier = 0x9e3779b97f4a7c15
)

// writerEntry returns the entry for some of a key's neighbours.
func writerEntry(space uint32, origin timeline.ReplicaID, key uint64, written uint16) uint64 {
	group := (key/neighbours ^ uint64(space)<<44) * oddMultiplier
	group = (group ^ group>>29) * oddMultiplier
	return group>>groupShift<<groupShift | uint64(origin)<<neighbours | uint64(written)
}

func (t *writerTable) add(entry uint64) {
	if t.queued = append(t.queued, entry); len(t.queued) == writerBatch {
		t.flush()
	}
}

func (t *writerTable) flush() {
	if t.failed || t.used > maxEntries {
		*t = writerTable{failed: true}
		return
	}
	if len(t.queued) > 0 {
		t.reserve(len(t.queued))
	}
	// Most keys are known, and lie at home. These are dropped without a branch, so that the misses overlap.
	var others int
	for _, entry := range t.queued {
		held := t.slots[t.home(entry)]
		if t.queued[others] = entry; (held^entry)&(entry|^uint64(keyBits)) != 0 {
			others++
		}
	}
	for _, entry := range t.queued[:others] {
		if !t.insert(entry) {
			*t = writerTable{failed: true}
			return
		}
	}
	t.queued = t.queued[:0]
}

// reserve leaves a quarter of the table free after so many more entries.
func (t *writerTable) reserve(entries int) {
	needed := (t.used+entries)*4/3 + 1
	if needed <= len(t.slots) {
		return
	}
	old := t.slots
	t.slots = make([]uint64, 1<<bits.Len(uint(needed)))
	for _, entry := range old {
		if entry != 0 {
			*t.slot(entry) = entry
		}
	}
}

func (t *writerTable) home(entry uint64) int {
	return int(entry>>groupShift+entry>>neighbours%uint64(Origins)*2) & (len(t.slots) - 1)
}

// slot returns the one that holds an origin's keys among some neighbours, or else a free one.
func (t *writerTable) slot(entry uint64) *uint64 {
	for at := t.home(entry); ; at = (at + 1) & (len(t.slots) - 1) {
		if slot := &t.slots[at]; *slot^entry <= keyBits || *slot == 0 {
			return slot
		}
	}
}

// insert reports whether the keys have no other writer.
func (t *writerTable) insert(entry uint64) bool {
	slot := t.slot(entry)
	if *slot&entry == entry {
		return true
	}
	if *slot == 0 {
		t.used++
	}
	origin := entry >> neighbours % uint64(Origins)
	*slot, t.origins = *slot|entry, t.origins|1<<origin
	for others := t.origins &^ (1 << origin); others != 0; others &= others - 1 {
		rival := entry ^ (origin^uint64(bits.TrailingZeros32(others)))<<neighbours
		if *t.slot(rival)&entry&keyBits != 0 {
			return false
		}
	}
	return true
}
