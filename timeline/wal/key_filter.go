package wal

import "github.com/replforensics/replforensics/timeline"

// KeyFilter is a set of keys by their hashes, so it holds a few others too. The zero value is empty.
// It is not safe for concurrent use.
type KeyFilter struct {
	spaces map[uint32]*keyHashes
	recent *keyHashes // spares most rows the map
}

// keyHashes is a bit for each hash of one space, in words of 64.
type keyHashes struct {
	space uint32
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

func (f *KeyFilter) of(space uint32) *keyHashes {
	if f.recent == nil || f.recent.space != space {
		f.recent = f.spaces[space]
	}
	return f.recent
}

func (f *KeyFilter) enter(space uint32) *keyHashes {
	if f.spaces == nil {
		f.spaces = map[uint32]*keyHashes{}
	}
	if f.of(space) == nil {
		f.spaces[space] = &keyHashes{space: space, words: map[uint32]uint64{}}
	}
	return f.of(space)
}

// Add takes a canonical key.
func (f *KeyFilter) Add(space uint32, key []byte) {
	hashes := f.enter(space)
	if hashes.add(KeyHash(key)); Value(key).Len() > 1 {
		hashes.add(partHash(Value(key).Field(0)))
	}
}

func (f *KeyFilter) addSpace(space uint32) { f.enter(space).all = true }

func (f *KeyFilter) has(space, hash uint32) bool {
	hashes := f.of(space)
	return hashes != nil && hashes.has(hash)
}

// Rows is an Options.Rows that picks all rows that may write one of the keys.
func (f *KeyFilter) Rows(file *timeline.WALFile) RowFilter {
	return func(space *Space, row *timeline.IndexedRow) bool {
		hashes := f.of(row.Space)
		return hashes != nil && (hashes.has(row.Key) || row.Key == 0 || !file.Snapshot && !space.Primary().ledByFirstField())
	}
}
