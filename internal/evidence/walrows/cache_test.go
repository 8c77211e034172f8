package walrows_test

import (
	"bytes"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/internal/dev/waltest/indexed"
	"github.com/replforensics/replforensics/internal/evidence/walrows"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

const parts, rowsInPart = 40, 6

// store returns an xlog with rows of every shape and some damage, and all that a plain reader finds in it.
func store(t *testing.T, budget int64, keepAll bool) (*indexed.Store, []*timeline.Row) {
	var blocks [][]byte
	for n := range parts * rowsInPart {
		space := w.Orders + n%4
		request := []w.Request{
			w.Replace(space, n), w.Update(space, w.A{n}, w.A{"+", 2, 1}), w.Upsert(space, w.A{n}, w.A{"+", 2, 1}).With(0x07, 1, 0x08, 0, 0x09, 3),
			w.Delete(space, n), {Type: timeline.Nop},
		}[n%5]
		if blocks = append(blocks, w.Block(request.Encode(1, n+1, float64(n/rowsInPart*600)))); n%7 == 0 {
			blocks = append(blocks, []byte("junk"))
		}
	}
	content := w.Xlog(1, "{}", blocks...)
	s := indexed.New(t, budget, content)
	if keepAll {
		s.KeepAll()
	}
	if len(s.Files[0].Parts) != parts {
		t.Fatal(len(s.Files[0].Parts), "parts")
	}
	return s, collect(xlog.NewReader(bytes.NewReader(content), 0, 1<<20))
}

func collect(rows timeline.Rows) (all []*timeline.Row) {
	for row := range wal.All(rows) {
		all = append(all, wal.Clone(row))
	}
	return all
}

func same(a, b *timeline.Row) bool { return reflect.DeepEqual(a, b) }

func ofSpace(rows *walrows.Cursor, space uint32) *walrows.Cursor {
	rows.Pick(func(int) timeline.RowFilter { return func(row *timeline.IndexedRow) bool { return row.Space == space } })
	return rows
}

func TestRowsAreTheSameWhereverTheyAreKept(t *testing.T) {
	for _, keepAll := range []bool{false, true} {
		for _, budget := range []int64{0, 8 << 10, walrows.Budget} {
			s, all := store(t, budget, keepAll)
			var readers sync.WaitGroup
			for from, first := range slices.Backward(all) {
				readers.Go(func() {
					rows, space, picks := s.From(s.Files[0], first.Offset), uint32(w.Orders+from%4), from%9 > 0
					if rows.Only(func(part int) bool { return part%5 != 2 }); picks {
						ofSpace(rows, space)
					}
					want := slices.DeleteFunc(slices.Clone(all[from:]), func(row *timeline.Row) bool {
						return (row.LSN-1)/rowsInPart%5 == 2 || picks && row.Space != space
					})
					if got := collect(rows); !slices.EqualFunc(got, want, same) {
						t.Errorf("budget %d, keeping all %v, from row %d: %d rows, want %d", budget, keepAll, from, len(got), len(want))
					}
				})
			}
			readers.Wait()
		}
	}
}

func TestRowsPastTheBudgetAreKeptOnlyOnRequest(t *testing.T) {
	for _, keepAll := range []bool{false, true} {
		s, all := store(t, 0, keepAll)
		asked := len(collect(ofSpace(s.From(s.Files[0], 0), w.Orders))) + len(collect(ofSpace(s.From(s.Files[0], 0), w.Orders+1)))
		s.Contents[0] = nil // what is not kept can no longer be read
		if got := len(collect(s.Rows(s.Files[0]))); asked == 0 || asked == len(all) || keepAll && got != asked || !keepAll && got != 0 {
			t.Errorf("keeping all %v: %d rows are kept, of %d that were asked for", keepAll, got, asked)
		}
	}
}

func TestRowsAreReadWithoutATemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	s, all := store(t, 0, true)
	for range 2 {
		if got := collect(s.Rows(s.Files[0])); !slices.EqualFunc(got, all, same) {
			t.Errorf("%d rows, want %d", len(got), len(all))
		}
	}
}
