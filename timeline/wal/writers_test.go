package wal_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

func TestKeyWritersFindTheOneSharedKeyAmongMany(t *testing.T) {
	const keys = 3000
	for name, keyOf := range map[string]func(int) any{
		"in sequence": func(n int) any { return n },
		"far apart":   func(n int) any { return n * 1_000_003 },
		"strings":     func(n int) any { return fmt.Sprint("key-", n) },
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for round := range 20 {
			var writers wal.KeyWriters
			write := func(origin, n int) {
				writers.Add(&timeline.Row{Origin: timeline.ReplicaID(origin), Space: w.Orders, Tuple: w.Pack(w.A{keyOf(n)})})
			}
			shared, at := random.IntN(keys), random.IntN(keys)
			for i, n := range random.Perm(keys) {
				if write(1+n%31, n); i == at && round%2 == 0 {
					write(1+(shared+1)%31, shared)
				}
			}
			if _, apart := writers.Encode(); apart != (round%2 == 1) {
				t.Errorf("%s, round %d: apart = %t", name, round, apart)
			}
		}
	}
}

func TestAWriteByASecondaryKeyIsNotTakenForApart(t *testing.T) {
	var writers wal.KeyWriters
	writers.Add(&timeline.Row{Origin: 1, Space: w.Orders, Index: 1, Key: w.Pack(w.A{7})})
	if _, apart := writers.Encode(); apart {
		t.Error("the row may write any primary key")
	}
}
