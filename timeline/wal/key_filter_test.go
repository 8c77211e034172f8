package wal_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// keyShapes are primary keys, each with the tuple and the key that a number stands for. Equal keys are spelt in several ways.
var keyShapes = []struct {
	parts []any
	of    func(n, spelling int) (tuple, key w.A)
}{
	{[]any{w.A{0, "number"}}, func(n, spelling int) (tuple, key w.A) {
		id := []any{n, float64(n), w.Hex(fmt.Sprintf("d1 00 %02x", n)), w.Hex(fmt.Sprintf("cd 00 %02x", n))}[spelling%4]
		return w.A{id, 0, 0}, w.A{id}
	}},
	{[]any{w.A{0, "integer"}}, func(n, _ int) (tuple, key w.A) { return w.A{-n, 0, 0}, w.A{-n} }},
	{[]any{w.A{0, "string"}}, func(n, _ int) (tuple, key w.A) { return w.A{fmt.Sprint("k", n), 0, 0}, w.A{fmt.Sprint("k", n)} }},
	{[]any{w.A{0, "unsigned"}, w.A{1, "unsigned"}}, func(n, _ int) (tuple, key w.A) { return w.A{n / 3, n % 3, 0}, w.A{n / 3, n % 3} }},
	{[]any{w.A{1, "unsigned"}}, func(n, spelling int) (tuple, key w.A) { return w.A{spelling, n, 0}, w.A{n} }},
	{[]any{w.M{"field", 0, "type", "string", "collation", 2}}, func(n, spelling int) (tuple, key w.A) {
		name := fmt.Sprint([]string{"k", "K"}[spelling%2], n)
		return w.A{name, 0, 0}, w.A{name}
	}},
}

// randomHistory returns a snapshot and xlogs of many parts by two writers, with all that makes a row depend on others.
func randomHistory(random *rand.Rand, shape int) [][]byte {
	const keys = 12
	draw := func() (tuple, key w.A) { return keyShapes[shape].of(random.IntN(keys), random.IntN(100)) }
	inSnapshot := []w.Request{w.Insert(wal.CollationSpace, 2, "unicode_ci", 1, "ICU", "", w.M{"strength", "primary"}), createOrders, keyedBy(keyShapes[shape].parts...)}
	for n := 0; n < keys; n += 1 + random.IntN(2) {
		tuple, _ := keyShapes[shape].of(n, random.IntN(100))
		inSnapshot = append(inSnapshot, w.Insert(w.Orders, tuple...))
	}
	files := [][]byte{slices.Concat(w.Header("SNAP", 1, "{}"), w.Rows(0, 1, inSnapshot...), []byte(w.End))}
	var blocks [][]byte
	start := "{}"
	lsns, seconds, rare := [3]int{}, 0.0, 3+random.IntN(200)
	write := func(origin int, request w.Request) {
		lsns[origin]++
		blocks = append(blocks, w.Block(request.Encode(origin, lsns[origin], seconds)))
	}
	for n := range 150 {
		origin, add := 1+random.IntN(2), w.A{"+", 3, 1 + random.IntN(9)}
		tuple, key := draw()
		request := []w.Request{w.Replace(w.Orders, tuple...), w.Update(w.Orders, key, add), w.Upsert(w.Orders, tuple, add), w.Delete(w.Orders, key...)}[random.IntN(4)]
		switch random.IntN(9 * rare) {
		case 0:
			lsns[origin]++
		case 1:
			request = w.Upsert(wal.TruncateSpace, w.A{w.Orders, 1}, w.A{"+", 2, 1})
		case 2:
			request = request.With(0x09, 7)
		case 3:
			request = w.Synchro([]timeline.RowType{timeline.Confirm, timeline.Rollback, timeline.Promote}[random.IntN(3)], origin, max(1, lsns[origin]-random.IntN(8)))
		case 4:
			request = w.Update(wal.SpaceSpace, w.A{w.Orders}, w.A{"=", 6, w.M{"is_sync", random.IntN(2) == 0}})
		case 5:
			request.Body = append(request.Body, 0x11, 1) // by a secondary index
		case 6:
			request = keyedBy(keyShapes[random.IntN(len(keyShapes))].parts...)
			request.Type = timeline.Replace
		case 7:
			request = w.Request{Type: 18, Body: w.M{0x10, w.Orders}}
		case 8:
			blocks = append(blocks, []byte("junk"))
		}
		if random.IntN(4) == 0 && request.Header == nil {
			other, _ := draw()
			write(origin, w.Replace(w.Orders, other...).With(0x08, 0))
			request = request.With(0x08, 1, 0x09, 1)
		}
		write(origin, request)
		if seconds += float64(600 * (random.IntN(6) / 5)); n%50 == 49 {
			files, blocks, start = append(files, w.Xlog(1, start, blocks...)), nil, fmt.Sprintf("{1: %d, 2: %d}", lsns[1], lsns[2])
		}
	}
	return files
}

func TestLeavingOutOtherRowsChangesNothingForAKey(t *testing.T) {
	var shownInAll, shownOfPicked int
	for seed := range uint64(300) {
		random, shape := rand.New(rand.NewPCG(seed, 0)), int(seed)%len(keyShapes)
		files, open := scanAll(t, randomHistory(random, shape)...)
		_, request := keyShapes[shape].of(random.IntN(12), 0)
		key := wal.Key(wal.FinalSchema(files[:1], open).Space(w.Orders).Primary().AppendRequestKey(nil, w.Pack(request)))
		story := func(rows func(*timeline.WALFile) wal.Picker, shown *int) (told []string) {
			replay := historyOf(files...).Replay(opener(open), wal.Options{Rows: rows, Track: func(space *wal.Space, k wal.Key) bool { return space.ID == w.Orders && k == key }})
			for c := range replay.Changes() {
				if *shown++; c.Tracked || c.Kind == wal.Emptied {
					told = append(told, fmt.Sprint(c.Kind, wal.IDOf(c.Row), c.Before, c.After))
				} else if c.Row == nil {
					told = append(told, fmt.Sprint(c.Kind, replay.Left, replay.Position))
				}
			}
			return append(told, fmt.Sprint(replay.State(w.Orders, key), replay.Position, replay.Whole()))
		}
		var filter wal.KeyFilter
		filter.Add(w.Orders, []byte(key))
		if want, got := story(nil, &shownInAll), story(filter.Rows, &shownOfPicked); !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n got %q\nwant %q", seed, got, want)
		}
	}
	if shownOfPicked > shownInAll*2/3 {
		t.Errorf("%d of %d rows were read", shownOfPicked, shownInAll)
	}
}
