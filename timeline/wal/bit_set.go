package wal

// bitSet is a set of hashes by their low 27 bits.
type bitSet struct {
	sparse map[uint32]uint64 // words, while they are few
	dense  []uint64
	// The word that was used last, and its number. Ids in sequence share it.
	word   uint64
	number uint32
}

const (
	bitSetWords = 1 << 21
	sparseWords = 1 << 14
)

func (b *bitSet) has(hash uint32) bool {
	if number := hash / 64 % bitSetWords; number != b.number {
		b.fetch(number)
	}
	return b.word&(1<<(hash%64)) != 0
}

func (b *bitSet) fetch(number uint32) {
	if b.number = number; b.dense != nil {
		b.word = b.dense[number]
	} else {
		b.word = b.sparse[number]
	}
}

func (b *bitSet) add(hash uint32) {
	if b.has(hash) {
		return
	}
	if len(b.sparse) == sparseWords {
		b.dense = make([]uint64, bitSetWords)
		for number, word := range b.sparse {
			b.dense[number] = word
		}
		b.sparse = nil
	}
	switch b.word |= 1 << (hash % 64); {
	case b.dense != nil:
		b.dense[b.number] = b.word
	case b.sparse == nil:
		b.sparse = map[uint32]uint64{b.number: b.word}
	default:
		b.sparse[b.number] = b.word
	}
}
