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
	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/internal/evidence/walrows"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/report"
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
func decodesPerRow(t *testing.T, files map[string][]byte) (rows map[int]int, answer *report.Report) {
	copies := countDecodes(t, func() {
		for _, content := range files {
			for rows := xlog.NewReader(bytes.NewReader(content), 0, 1<<30); xlog.Sniff(content) && rows.Next() != nil; {
				continue
			}
		}
	})
	decodes := countDecodes(t, func() { answer = inmemory.Analyze(t, files, replforensics.Signatures()) })
	rows = map[int]int{}
	for row, count := range decodes {
		if copies[row] == 0 {
			continue // it is in an archive
		}
		rows[(count+copies[row]-1)/copies[row]] += copies[row]
	}
	return rows, answer
}

func TestAnAnalysisDecodesEachRowTwiceAtMost(t *testing.T) {
	dirs, _ := filepath.Glob("../../fixtures/tarantool/*/input")
	sharded, _ := filepath.Glob("../../fixtures/vshard/*/input")
	if dirs = append(dirs, sharded...); *moreCases != "" {
		dirs, _ = filepath.Glob(*moreCases)
	}
	all := map[int]int{}
	for _, dir := range dirs {
		byDecodes, _ := decodesPerRow(t, readFolder(t, dir))
		for decodes, rows := range byDecodes {
			if all[decodes] += rows; decodes > 2 {
				t.Errorf("%s: %d rows are decoded %d times", dir, rows, decodes)
			}
		}
	}
	if t.Log("rows by decodes:", all); all[2] == 0 {
		t.Error("no row was seen to be read again")
	}
}

// racingMasters returns the files of two masters that each write all keys, and in the end the same at once.
func racingMasters(keys int) map[string][]byte {
	const perTurn = 1000
	var tuples []w.A
	var logs [2][][]byte
	for key := range keys {
		tuples = append(tuples, w.A{key, "new", 0})
	}
	for first := 0; first < keys; first += perTurn {
		var turns [2][]byte
		for side := range turns {
			for key := first; key < first+perTurn; key++ {
				turns[side] = append(turns[side], w.Update(w.Orders, w.A{key * 7919 % keys}, w.A{"=", 3, side}).Encode(side+1, key+1, float64(first/perTurn))...)
			}
			turns[side] = w.Block(turns[side])
		}
		if logs[0] = append(logs[0], turns[0], turns[1]); first+perTurn == keys {
			turns[0], turns[1] = turns[1], turns[0]
		}
		logs[1] = append(logs[1], turns[0], turns[1])
	}
	return map[string][]byte{
		"a/0.snap": w.Snap(1, "{}", tuples...), "a/0.xlog": w.Xlog(1, "{}", logs[0]...),
		"b/0.snap": w.Snap(2, "{}", tuples...), "b/0.xlog": w.Xlog(2, "{}", logs[1]...),
	}
}

// The race shows only in a pass over all rows, and only then is it known whose history is wanted.
func TestRowsThatOutgrowMemoryAreDecodedTwiceAtMost(t *testing.T) {
	const keys = 60_000
	rows, answer := decodesPerRow(t, racingMasters(keys))
	if len(answer.Data) != 1 || answer.Data[0].Count != 1000 {
		t.Errorf("the verdict is not of 1000 keys: %+v", answer.Data)
	}
	if fewestBytes := 100; len(rows) != 2 || rows[1] == 0 || rows[2]*fewestBytes < walrows.Budget {
		t.Errorf("rows by decodes: %v; want 1 or 2, and more of these than the budget holds", rows)
	}
}
