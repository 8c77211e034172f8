package tarantool_test

import (
	"slices"
	"testing"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/timeline/wal"
)

func TestEachRemovalHasItsOwnCount(t *testing.T) {
	const queue = w.Orders + 1
	truncate := func(space int) w.Request { return w.Replace(wal.TruncateSpace, space, 1) }
	rows := w.Rows(1, 7,
		w.Insert(wal.SpaceSpace, queue, 1, "queue", "memtx", 0, w.M{}, w.A{}),
		w.Insert(wal.IndexSpace, queue, 0, "primary", "tree", w.M{"unique", true}, w.A{w.A{0, "unsigned"}}),
		w.Insert(queue, 1), w.Insert(queue, 2), w.Insert(queue, 3), w.Replace(queue, 3),
		truncate(w.Orders),
		w.Insert(w.Orders, 8, "new", 0), w.Insert(w.Orders, 9, "new", 0), w.Delete(w.Orders, 8),
		truncate(queue), truncate(w.Orders), truncate(queue),
	)
	var counts []int64
	for _, notice := range analyze(t, story(rows, rows, followsA, readOnly)).Data[0].Notices {
		counts = append(counts, notice.Count)
	}
	if want := []int64{2, 3, 1}; !slices.Equal(counts, want) {
		t.Errorf("counts %v, want %v", counts, want)
	}
}
