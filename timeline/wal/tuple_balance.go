package wal

import "github.com/replforensics/replforensics/timeline"

// tupleHashes is a cursor over the index of a snapshot.
type tupleHashes struct {
	file    *timeline.WALFile
	wanted  func(space uint32) bool
	except  *KeyFilter
	page    int // the next
	indexed []timeline.IndexedRow
	hashes  []uint64 // of that page
	next    int      // of these
}

// take returns the hash of the next wanted tuple, or zero after the last.
func (t *tupleHashes) take() uint64 {
	if t.next == len(t.hashes) && !t.turn() {
		return 0
	}
	t.next++
	return t.hashes[t.next-1]
}

// turn goes to the next page that has wanted tuples, and reports whether there is one.
func (t *tupleHashes) turn() bool {
	for t.hashes, t.next = t.hashes[:0], 0; len(t.hashes) == 0 && t.page < t.file.Pages(); t.page++ {
		t.indexed = t.file.Index(t.page, t.indexed)
		var space uint32
		var wanted bool
		var except *spaceKeys
		for i := range t.indexed {
			row := &t.indexed[i]
			if i == 0 || row.Space != space {
				space, wanted, except = row.Space, t.wanted(row.Space), t.except.of(row.Space)
			}
			if wanted && row.Tuple != 0 && (except == nil || row.Key == 0 || !except.has(row.Key)) {
				t.hashes = append(t.hashes, row.Tuple)
			}
		}
	}
	return len(t.hashes) > 0
}

// tupleSet is some tuples by their hash.
type tupleSet struct {
	sides map[uint64]uint8 // on which each was met
	sieve [1 << 12]bool    // by the low bits: while they are few, it spares most tuples the map
}

func (s *tupleSet) has(hash uint64) bool {
	if !s.sieve[hash%uint64(len(s.sieve))] {
		return false
	}
	_, found := s.sides[hash]
	return found
}

// maxWaiting bounds the memory. Tuples past it are missed, but by then millions differ or wait.
const maxWaiting = 6 << 20

// unmatched pairs equal tuples off, and returns those that are left. Tree indexes list tuples
// in one order, so only the differences wait. Those of a hash index wait as 16 bytes each.
func unmatched(sides [2]*tupleHashes) *tupleSet {
	waiting := map[uint64]uint8{}
	for a, b := sides[0].take(), sides[1].take(); a|b != 0; {
		moves := [2]bool{true, true}
		if a != b {
			moves = balance(waiting, [2]uint64{a, b})
		}
		if moves[0] {
			a = sides[0].take()
		}
		if moves[1] {
			b = sides[1].take()
		}
	}
	left := &tupleSet{sides: waiting}
	for hash := range waiting {
		left.sieve[hash%uint64(len(left.sieve))] = true
	}
	return left
}

// balance gets two different hashes, either of which may be zero, and says which sides move on.
// A side whose tuple the other has passed is behind, and moves alone.
func balance(waiting map[uint64]uint8, heads [2]uint64) (moves [2]bool) {
	for side, head := range heads {
		if met, ok := waiting[head]; ok && int(met) != side {
			delete(waiting, head)
			moves[side] = true
		}
	}
	if moves[0] || moves[1] {
		return moves
	}
	for side, head := range heads {
		if moves[side] = head != 0; moves[side] && len(waiting) < maxWaiting {
			waiting[head] = uint8(side)
		}
	}
	return moves
}
