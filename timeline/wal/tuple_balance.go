package wal

import (
	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline"
)

// tupleBalance holds the tuples that have been met on one side only, by their hash.
type tupleBalance struct {
	sides map[uint64]uint8
	keys  map[uint64]spaceKey // of the first few, which spares reading again for them
}

type spaceKey struct {
	space uint32
	key   Key
}

const (
	// maxWaiting bounds the memory. Tuples past it are missed, but by then millions differ or wait.
	maxWaiting     = 6 << 20
	maxWaitingKeys = 50_000
)

func tupleHash(row *timeline.Row) uint64 { return xxh3.Hash(row.Tuple) + uint64(row.Space) }

// take gets two different tuples, either of which may be nil, and says which sides move on.
// A side whose tuple the other has passed is behind, and moves alone.
func (b tupleBalance) take(heads [2]*Change) (moves [2]bool) {
	var hashes [2]uint64
	for side, head := range heads {
		if head != nil {
			hashes[side] = tupleHash(head.Row)
			if met, ok := b.sides[hashes[side]]; ok && int(met) != side {
				delete(b.sides, hashes[side])
				delete(b.keys, hashes[side])
				moves[side] = true
			}
		}
	}
	if moves[0] || moves[1] {
		return moves
	}
	for side, head := range heads {
		if moves[side] = head != nil; moves[side] && len(b.sides) < maxWaiting {
			if b.sides[hashes[side]] = uint8(side); len(b.keys) < maxWaitingKeys {
				b.keys[hashes[side]] = spaceKey{head.Row.Space, head.Key()}
			}
		}
	}
	return moves
}
