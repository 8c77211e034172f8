package wal

import (
	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// keyFilter is a set of keys in fixed memory, which holds a few others too.
type keyFilter struct {
	spaces map[uint32]bool // true for all keys
	whole  bool            // some space is
	// While keys are few, the coarse bits stay in the processor's cache and spare most lookups the fine ones.
	coarse, fine bitSet
}

type bitSet []uint64

func (b bitSet) set(hash uint64)      { b[hash/64&uint64(len(b)-1)] |= 1 << (hash % 64) }
func (b bitSet) has(hash uint64) bool { return b[hash/64&uint64(len(b)-1)]&(1<<(hash%64)) != 0 }

func (f *keyFilter) addSpace(space uint32) {
	f.add(space, nil)
	f.spaces[space], f.whole = true, true
}

func (f *keyFilter) add(space uint32, key []byte) {
	if f.spaces == nil {
		f.spaces, f.coarse, f.fine = map[uint32]bool{}, make(bitSet, 1<<17), make(bitSet, 1<<21)
	}
	if _, known := f.spaces[space]; !known {
		f.spaces[space] = false
	}
	f.coarse.set(coarseHash(space, key))
	f.fine.set(fineHash(space, key))
}

// coarseHash keeps ids in their order, which is that of a snapshot's tuples.
func coarseHash(space uint32, key []byte) uint64 {
	if id, size := msgpack.Unsigned(msgpack.FirstItem(key)); size > 0 && size == len(key)-1 {
		return id + uint64(space)*oddMultiplier
	}
	return fineHash(space, key) >> 32
}

func fineHash(space uint32, key []byte) uint64 { return xxh3.Hash(key) + uint64(space) }

func (f *keyFilter) has(space uint32, key []byte) bool {
	if f.spaces == nil || f.whole && f.spaces[space] {
		return f.whole
	}
	if !f.coarse.has(coarseHash(space, key)) || !f.fine.has(fineHash(space, key)) {
		return false
	}
	_, written := f.spaces[space]
	return written
}
