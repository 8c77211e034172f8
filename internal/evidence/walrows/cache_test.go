package walrows

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

const parts, rowsInPart = 40, 3

// stored is an xlog with some damage, and a cache that has room for so many of its parts.
type stored struct {
	*Cache
	file  *timeline.WALFile
	rows  []*timeline.Row
	reads atomic.Int64
}

func (s *stored) Write(read []byte) (int, error) {
	s.reads.Add(1)
	return len(read), nil
}

func store(t *testing.T, room int64) *stored {
	var blocks [][]byte
	for n := range parts * rowsInPart {
		if blocks = append(blocks, w.Block(w.Replace(w.Orders, n).Encode(1, n+1, float64(n/rowsInPart*600)))); n%7 == 0 {
			blocks = append(blocks, []byte("junk"))
		}
	}
	content := w.Xlog(1, "{}", blocks...)
	summary, err := xlog.Scan(bytes.NewReader(content), 1<<20)
	if err != nil || len(summary.File.Parts) != parts {
		t.Fatal(err, len(summary.File.Parts), "parts")
	}
	s := &stored{file: &summary.File, rows: collect(xlog.NewReader(bytes.NewReader(content), 0, 1<<20))}
	open := func(_ *timeline.WALFile, offset int64) io.Reader {
		return io.TeeReader(bytes.NewReader(content[offset:]), s)
	}
	s.Cache = New([]*timeline.WALFile{s.file}, open, 1<<20, room*sizeOf(&s.file.Parts[0]))
	return s
}

func collect(rows timeline.Rows) (all []*timeline.Row) {
	for row := range wal.All(rows) {
		all = append(all, wal.Clone(row))
	}
	return all
}

func same(a, b *timeline.Row) bool { return a.Mark() == b.Mark() && bytes.Equal(a.Body, b.Body) }

func TestRowsAreTheSameHoweverManyAreKept(t *testing.T) {
	for _, room := range []int64{0, 16, 33, parts} {
		s := store(t, room)
		var readers sync.WaitGroup
		for from, first := range s.rows {
			readers.Go(func() {
				rows := s.From(s.file, first.Offset)
				rows.Only(func(part int) bool { return part%5 != 2 })
				want := slices.DeleteFunc(slices.Clone(s.rows[from:]), func(row *timeline.Row) bool { return (row.LSN-1)/rowsInPart%5 == 2 })
				if got := collect(rows); !slices.EqualFunc(got, want, same) {
					t.Errorf("room for %d parts, from row %d: %d rows, want %d", room, from, len(got), len(want))
				}
			})
		}
		readers.Wait()
		if kept := int64(len(s.parts)); kept > room {
			t.Errorf("%d parts are kept in the room of %d", kept, room)
		}
	}
}

func TestALongPassLeavesWhatShortReadsShare(t *testing.T) {
	s := store(t, parts-1)
	cited := s.rows[len(s.rows)/2].Offset
	s.From(s.file, cited).Next()
	collect(s.From(s.file, 0))
	reads := s.reads.Load()
	if row := s.From(s.file, cited).Next(); row.Offset != cited || s.reads.Load() != reads {
		t.Errorf("the row at %d was read again, as that at %d", cited, row.Offset)
	}
}
