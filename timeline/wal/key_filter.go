package wal

import (
	"cmp"

	"github.com/replforensics/replforensics/timeline"
)

// KeyFilter is a set of keys by their hashes, so it holds a few others too. It takes
// 16 MiB at most. The zero value is empty. It is not safe for concurrent use.
type KeyFilter struct {
	spaces map[uint32]*spaceKeys
	bits   bitSet

	recent      *spaceKeys // spares most rows the map
	recentSpace uint32
}

// spaceKeys is the share of one space in a filter.
type spaceKeys struct {
	bits *bitSet
	salt uint32
	all  bool
	// composite says that some key has several parts. Its first is in the set too, under the inverse salt, as that is all that an xlog's index has.
	composite bool
}

func (s *spaceKeys) has(hash uint32) bool { return s.all || s.bits.has(hash+s.salt) }

// EverySpace is for a KeyFilter whose caller knows spaces by name. It applies to those that have no keys of their own.
const EverySpace = 0

// of returns the keys that apply to a space, or nil.
func (f *KeyFilter) of(space uint32) *spaceKeys {
	if f.recent == nil || f.recentSpace != space {
		f.recent, f.recentSpace = cmp.Or(f.spaces[space], f.spaces[EverySpace]), space
	}
	return f.recent
}

func (f *KeyFilter) enter(space uint32) *spaceKeys {
	if f.spaces == nil {
		f.spaces = map[uint32]*spaceKeys{}
	}
	if f.spaces[space] == nil {
		f.spaces[space], f.recent = &spaceKeys{bits: &f.bits, salt: uint32(uint64(space+1) * oddMultiplier >> 32)}, nil
	}
	return f.spaces[space]
}

// Add takes a canonical key.
func (f *KeyFilter) Add(space uint32, key []byte) {
	keys := f.enter(space)
	if f.bits.add(keyHash(key) + keys.salt); Value(key).Len() > 1 {
		keys.composite = true
		f.bits.add(partHash(Value(key).Field(0)) + ^keys.salt)
	}
}

func (f *KeyFilter) addSpace(space uint32) { f.enter(space).all = true }

func (f *KeyFilter) has(space uint32, key []byte) bool {
	keys := f.of(space)
	return keys != nil && keys.has(keyHash(key))
}

// MayHave reports whether a snapshot's tuple may have one of the keys.
func (f *KeyFilter) MayHave(row *timeline.IndexedRow) bool {
	keys := f.of(row.Space)
	return keys != nil && (row.Key == 0 || keys.has(row.Key))
}

// Rows is an Options.Rows that picks all rows that may write one of the keys.
func (f *KeyFilter) Rows(file *timeline.WALFile) Picker {
	if file.Snapshot {
		return func(_ *Space, row *timeline.IndexedRow) bool { return f.MayHave(row) }
	}
	return func(space *Space, row *timeline.IndexedRow) bool {
		keys := f.of(row.Space)
		return keys != nil && (row.Key == 0 || keys.has(row.Key) || keys.composite && f.bits.has(row.Key+^keys.salt) || !space.Primary().ledByFirstField())
	}
}
