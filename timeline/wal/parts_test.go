package wal_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// everyPart hides that a cursor can pass over parts.
type everyPart struct{ timeline.Rows }

// countedParts counts the rows of a cursor that can.
type countedParts struct {
	timeline.PartRows
	rows *int
}

func (c countedParts) Next() *timeline.Row {
	*c.rows++
	return c.PartRows.Next()
}

// randomXlog has a pause, and so a new part, after every few rows.
func randomXlog(random *rand.Rand) []byte {
	const other, waits = w.Orders + 1, 3
	var blocks [][]byte
	var last [3]int
	var seconds float64
	synchronous := random.IntN(2) == 0
	for range 60 {
		origin, key := 1+random.IntN(2), random.IntN(30)
		request := w.Replace(other, key)
		switch roll := random.IntN(100); {
		case roll < 15:
			request = w.Replace(w.Orders, key, "new", roll)
		case roll < 30:
			request = w.Update(w.Orders, w.A{key}, w.A{"+", 3, 1})
		case roll < 32:
			request = w.Upsert(wal.TruncateSpace, w.A{w.Orders, 1})
		case roll < 33:
			last[origin]++ // a row is missing
		case roll < 45 && synchronous:
			origin, request = 1, request.With(0x09, waits)
		case roll < 52 && synchronous:
			origin, request = 1, w.Synchro(timeline.Confirm, 1, last[1]-random.IntN(min(last[1], 2)+1))
		case roll < 55 && synchronous:
			origin, request = 2, w.Synchro(timeline.Promote, 1, last[1]-random.IntN(min(last[1], 6)+1))
		}
		if last[origin]++; random.IntN(3) == 0 {
			seconds += 600
		}
		blocks = append(blocks, w.Block(request.Encode(origin, last[origin], seconds)))
	}
	return w.Xlog(1, "{}", blocks...)
}

// keyStory lists all that a replay shows of one key.
func keyStory(h *wal.History, reader wal.Reader, id int) (story []string) {
	key := wal.Key(w.Pack(w.A{id}))
	mayHold := ordersSchema().Space(w.Orders).Primary().MayHold(slices.Values([]wal.Key{key}))
	replay := h.Replay(reader, wal.Options{
		Track:   func(space *wal.Space, written wal.Key) bool { return space.ID == w.Orders && written == key },
		Extents: func(extent timeline.SpaceExtent) bool { return extent.Space == w.Orders && mayHold(extent) },
	})
	for change := range replay.Changes() {
		if change.Tracked || change.Kind == wal.Gap || change.Kind == wal.Emptied {
			story = append(story, fmt.Sprint(change.Kind, replay.Position, change.Before, change.After))
		}
	}
	return append(story, fmt.Sprint(replay.Position, replay.Whole(), replay.State(w.Orders, key)))
}

func rowsFound(h *wal.History, reader wal.Reader, rows wal.Span) (found []string) {
	for c := range h.RowsIn(reader, rows) {
		found = append(found, fmt.Sprint(c.Row.Mark()))
	}
	cited := h.Find(reader, wal.RowID{Origin: 1, LSN: rows.From}, wal.RowID{Origin: 2, LSN: rows.To})
	for _, id := range slices.SortedFunc(maps.Keys(cited), func(a, b wal.RowID) int { return int(a.Origin) - int(b.Origin) }) {
		found = append(found, fmt.Sprint(cited[id].Mark()))
	}
	return found
}

func TestPassingOverPartsChangesNoAnswer(t *testing.T) {
	var read, stored int
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		in := inmemory.Open(t, map[string][]byte{"a/0.snap": w.Snap(1, "{}", w.A{3, "new", 0}), "a/0.xlog": randomXlog(random)})
		h := wal.HistoryOf(in.AllNodes()[0])
		whole := opener(func(file *timeline.WALFile) timeline.Rows { return everyPart{in.Rows(file)} })
		picked := opener(func(file *timeline.WALFile) timeline.Rows {
			stored += int(file.Rows)
			return countedParts{in.Rows(file).(timeline.PartRows), &read}
		})
		for id := range 30 {
			if got, want := keyStory(h, picked, id), keyStory(h, whole, id); !slices.Equal(got, want) {
				t.Fatalf("seed %d, key %d:\n got %q\nwant %q", seed, id, got, want)
			}
			rows := wal.Span{Origin: timeline.ReplicaID(1 + id%2), From: timeline.LSN(id + 1), To: timeline.LSN(id + 1 + random.IntN(5))}
			if got, want := rowsFound(h, picked, rows), rowsFound(h, whole, rows); !slices.Equal(got, want) {
				t.Fatalf("seed %d, rows %v:\n got %q\nwant %q", seed, rows, got, want)
			}
		}
	}
	if read > stored/2 {
		t.Errorf("%d of %d rows were read", read, stored)
	}
}
