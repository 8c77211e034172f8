package xlog_test

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
)

var moreCases = flag.String("cases", "", "count decodes in the folders that this pattern matches, not in the fixtures")

// storedRow tells a row from all others but its copies in identical files.
type storedRow struct {
	timeline.RowMark
	origin timeline.ReplicaID
	body   uint64
}

// countDecodes returns how often each row is decoded during some work.
func countDecodes(t *testing.T, work func()) map[storedRow]int {
	var mutex sync.Mutex
	counts := map[storedRow]int{}
	xlog.WatchDecoding(t, func(row *timeline.Row) {
		mutex.Lock()
		defer mutex.Unlock()
		counts[storedRow{row.Mark(), row.Origin, xxh3.Hash(row.Body)}]++
	})
	work()
	return counts
}

func readFolder(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = os.ReadFile(filepath.Join(dir, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// decodesPerRow returns how many of the rows in some files are decoded how often by a whole analysis.
func decodesPerRow(t *testing.T, files map[string][]byte) map[int]int {
	copies := countDecodes(t, func() {
		for _, content := range files {
			for rows := xlog.NewReader(bytes.NewReader(content), 0, 1<<30); xlog.Sniff(content) && rows.Next() != nil; {
				continue
			}
		}
	})
	decodes := countDecodes(t, func() { inmemory.Analyze(t, files, replforensics.Signatures()) })
	rows := map[int]int{}
	for row, count := range decodes {
		if copies[row] == 0 {
			continue // it is in an archive
		}
		rows[(count+copies[row]-1)/copies[row]] += copies[row]
	}
	return rows
}

func TestAnAnalysisDecodesEachRowTwiceAtMost(t *testing.T) {
	dirs, _ := filepath.Glob("../../fixtures/tarantool/*/input")
	sharded, _ := filepath.Glob("../../fixtures/vshard/*/input")
	if dirs = append(dirs, sharded...); *moreCases != "" {
		dirs, _ = filepath.Glob(*moreCases)
	}
	all := map[int]int{}
	for _, dir := range dirs {
		for decodes, rows := range decodesPerRow(t, readFolder(t, dir)) {
			if all[decodes] += rows; decodes > 2 {
				t.Errorf("%s: %d rows are decoded %d times", dir, rows, decodes)
			}
		}
	}
	if t.Log("rows by decodes:", all); all[2] == 0 {
		t.Error("no row was seen to be read again")
	}
}
