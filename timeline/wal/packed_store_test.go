package wal

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAPackedStoreActsLikeAMap(t *testing.T) {
	var store packedStore
	model, random := map[string]string{}, rand.New(rand.NewPCG(1, 2))
	for step := range 50_000 {
		key := fmt.Sprint(random.IntN(300))
		before, held := store.Get([]byte(key))
		want := model[key]
		if random.IntN(4) == 0 {
			store.Delete([]byte(key))
			delete(model, key)
		} else {
			model[key] = fmt.Sprintf("%0*d", random.IntN(200), step)
			store.Set([]byte(key), []byte(model[key]))
		}
		if string(before) != want || held != (want != "") {
			t.Fatalf("step %d: %s held %q, want %q", step, key, before, want)
		}
	}
	var keys []string
	for key, value := range store.All() {
		if keys = append(keys, string(key)); string(value) != model[string(key)] {
			t.Errorf("%s holds %q", key, value)
		}
	}
	if !slices.Equal(keys, slices.Sorted(maps.Keys(model))) {
		t.Errorf("keys %q", keys)
	}
	if len(store.records) > 200<<10 {
		t.Errorf("%d keys take %d bytes", len(keys), len(store.records))
	}
}

func TestATableMovesToItsStoreWhenItIsFull(t *testing.T) {
	tuples, store := table{complete: true}, &packedStore{}
	tuple := Array(make(Value, fewBytes/4))
	for key := range byte(6) {
		tuples.set([]byte{key}, State{Known: true, Tuple: tuple}, func() Store { return store })
	}
	if len(store.latest) != 6 || tuples.few.size() > 0 || len(tuples.state([]byte{0}).Tuple) != len(tuple) {
		t.Errorf("%d tuples moved, %d bytes stayed", len(store.latest), tuples.few.size())
	}
}
