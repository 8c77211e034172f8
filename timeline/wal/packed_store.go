package wal

import (
	"bytes"
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"
)

// packedStore is a Store in memory, at a third of the size of a map of slices and
// with nothing for the collector to follow. What it returns stays valid. No value may be empty.
type packedStore struct {
	// Each record is the length of a key, the key, the length of a value and the value.
	// Records never change: a later one replaces a key's value, and an empty value deletes it.
	records []byte
	latest  map[uint64]int // where a key's record starts, by its hash or, if that is taken, the next free number
	stale   int            // bytes of records that are replaced or deleted
}

// size returns about how many bytes the live entries take.
func (s *packedStore) size() int {
	const mapEntry = 24
	return len(s.records) - s.stale + mapEntry*len(s.latest)
}

func (s *packedStore) record(start int) (key, value []byte, size int) {
	rest := s.records[start:]
	field := func() []byte {
		length, head := binary.Uvarint(rest[size:])
		size += head + int(length)
		return rest[size-int(length) : size : size]
	}
	key, value = field(), field()
	return key, value, size
}

// find returns a key's place in latest, and its value and the size of its record if it has one.
func (s *packedStore) find(key []byte) (place uint64, value []byte, size int) {
	for place = xxh3.Hash(key); ; place++ {
		start, taken := s.latest[place]
		if !taken {
			return place, nil, 0
		}
		if held, value, size := s.record(start); bytes.Equal(held, key) {
			return place, value, size
		}
	}
}

func (s *packedStore) Get(key []byte) (value []byte, ok bool) {
	_, value, _ = s.find(key)
	return value, len(value) > 0
}

func (s *packedStore) Delete(key []byte) {
	if _, held := s.Get(key); held {
		s.Set(key, nil)
	}
}

func (s *packedStore) Set(key, value []byte) {
	place, old, size := s.find(key)
	if len(old) > 0 {
		s.stale += size
	}
	if s.latest == nil {
		s.latest = map[uint64]int{}
	}
	start := len(s.records)
	s.records = append(binary.AppendUvarint(s.records, uint64(len(key))), key...)
	s.records = append(binary.AppendUvarint(s.records, uint64(len(value))), value...)
	if s.latest[place] = start; len(value) == 0 {
		s.stale += len(s.records) - start
	}
	const fewStale = 64 << 10
	if s.stale > fewStale && 2*s.stale > len(s.records) {
		s.compact()
	}
}

func (s *packedStore) compact() {
	live := packedStore{records: make([]byte, 0, len(s.records)-s.stale)}
	for _, start := range s.latest {
		if key, value, _ := s.record(start); len(value) > 0 {
			live.Set(key, value)
		}
	}
	*s = live
}

// All yields in key order.
func (s *packedStore) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		frozen, starts := packedStore{records: s.records}, slices.Sorted(maps.Values(s.latest)) // a snapshot gives them in nearly this order
		slices.SortFunc(starts, func(a, b int) int {
			x, _, _ := frozen.record(a)
			y, _, _ := frozen.record(b)
			return bytes.Compare(x, y)
		})
		for _, start := range starts {
			if key, value, _ := frozen.record(start); len(value) > 0 && !yield(key, value) {
				return
			}
		}
	}
}
