package wal

import "testing"

func TestABitSetKeepsItsHashesWhenItTurnsDense(t *testing.T) {
	const hashes, step = 2 * sparseWords, 999
	var set bitSet
	for n := range uint32(hashes) {
		set.add(n * step)
	}
	for n := range uint32(hashes) {
		if !set.has(n*step) || set.has(n*step+1) {
			t.Fatalf("hash %d is lacking, or its neighbour is there", n*step)
		}
	}
	if set.sparse != nil {
		t.Errorf("%d words are still in a map", len(set.sparse))
	}
}
