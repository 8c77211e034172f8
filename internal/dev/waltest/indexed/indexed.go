// Package indexed serves the rows of WAL files in memory as an incident does, for tests.
package indexed

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/replforensics/replforensics/internal/evidence/walrows"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
)

// Store is a wal.Reader.
type Store struct {
	*walrows.Cache
	Files    []*timeline.WALFile
	Contents [][]byte
}

// New scans some files. Its cache has a budget in bytes, and lasts until the test ends.
func New(t testing.TB, budget int64, contents ...[]byte) *Store {
	t.Helper()
	s := &Store{Contents: contents}
	for _, content := range contents {
		pages := map[int][]byte{}
		summary, err := xlog.ScanAndIndex(bytes.NewReader(content), 1<<24, func(page int, encoded []byte) error {
			pages[page] = slices.Clone(encoded)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		file := &summary.File
		file.Index = func(page int, buffer []timeline.IndexedRow) []timeline.IndexedRow {
			return xlog.DecodePage(file, pages[page], buffer)
		}
		s.Files = append(s.Files, file)
	}
	s.Cache = walrows.New(func(file *timeline.WALFile) io.ReadSeeker {
		return bytes.NewReader(s.Contents[slices.Index(s.Files, file)])
	}, budget)
	t.Cleanup(func() { s.Close() })
	return s
}

// Rows implements wal.Reader.
func (s *Store) Rows(file *timeline.WALFile) timeline.Rows { return s.From(file, 0) }
