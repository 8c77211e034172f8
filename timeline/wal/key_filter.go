package wal

import (
	"cmp"

	"github.com/replforensics/replforensics/timeline"
)

// KeyFilter is a set of keys by their hashes, so it holds a few others too. The zero value is empty.
// It is not safe for concurrent use.
type KeyFilter struct {
	spaces map[uint32]*keyHashes

	recent      *keyHashes // spares most rows the map
	recentSpace uint32
}

// keyHashes is a bit for each hash of one space, in words of 64.
type keyHashes struct {
	all   bool
	words map[uint32]uint64
	// The word that was used last, and its number.
	word   uint64
	number uint32
}

func (h *keyHashes) add(hash uint32) {
	h.number, h.word = hash/64, h.words[hash/64]|1<<(hash%64)
	h.words[h.number] = h.word
}

func (h *keyHashes) has(hash uint32) bool {
	if hash/64 != h.number {
		h.number, h.word = hash/64, h.words[hash/64]
	}
	return h.all || h.word&(1<<(hash%64)) != 0
}

// of returns the hashes that apply to a space, or nil.
func (f *KeyFilter) of(space uint32) *keyHashes {
	if f.recent == nil || f.recentSpace != space {
		f.recent, f.recentSpace = cmp.Or(f.spaces[space], f.spaces[EverySpace]), space
	}
	return f.recent
}

func (f *KeyFilter) enter(space uint32) *keyHashes {
	if f.spaces == nil {
		f.spaces = map[uint32]*keyHashes{}
	}
	if f.spaces[space] == nil {
		f.spaces[space], f.recent = &keyHashes{words: map[uint32]uint64{}}, nil
	}
	return f.spaces[space]
}

// EverySpace is for a KeyFilter whose caller knows spaces by name. It applies to those that have no keys of their own.
const EverySpace = 0

// Add takes a canonical key.
func (f *KeyFilter) Add(space uint32, key []byte) {
	hashes := f.enter(space)
	if hashes.add(keyHash(key)); Value(key).Len() > 1 {
		hashes.add(partHash(Value(key).Field(0)))
	}
}

func (f *KeyFilter) addSpace(space uint32) { f.enter(space).all = true }

func (f *KeyFilter) has(space, hash uint32) bool {
	hashes := f.of(space)
	return hashes != nil && hashes.has(hash)
}

// MayHave reports whether a snapshot's tuple may have one of the keys.
func (f *KeyFilter) MayHave(row *timeline.IndexedRow) bool {
	hashes := f.of(row.Space)
	return hashes != nil && (hashes.has(row.Key) || row.Key == 0)
}

// Rows is an Options.Rows that picks all rows that may write one of the keys.
func (f *KeyFilter) Rows(file *timeline.WALFile) RowFilter {
	return func(space *Space, row *timeline.IndexedRow) bool {
		return f.MayHave(row) || !file.Snapshot && !space.Primary().ledByFirstField() && f.of(row.Space) != nil
	}
}
