// Package inflate makes small captured snapshots large.
package inflate

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"

	"github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Snapshots adds tuples to each snapshot of a vshard incident that has them in lib/NODE/.
func Snapshots(input string, tuples int) error {
	snapshots, err := filepath.Glob(filepath.Join(input, "lib", "*", "*.snap"))
	for _, path := range snapshots {
		err = errors.Join(err, inflate(path, tuples))
	}
	return err
}

// inflate repeats the tuples of the last space under new keys, so in the same buckets.
func inflate(path string, tuples int) error {
	const perBlock, firstKey = 2000, 1 << 32
	original, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var models []*timeline.Row
	for row := range wal.All(xlog.NewReader(bytes.NewReader(original), 0, 1<<20)) {
		if len(models) > 0 && models[0].Space != row.Space {
			models = nil
		}
		models = append(models, wal.Clone(row))
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	out.Write(bytes.TrimSuffix(original, []byte(waltest.End)))
	var block [][]byte
	for n := range tuples {
		model := models[n%len(models)]
		fields := []any{firstKey + n}
		for at, field := range wal.Value(model.Tuple).Items() {
			if at > 0 {
				fields = append(fields, waltest.Hex(hex.EncodeToString(field)))
			}
		}
		if block = append(block, waltest.Insert(int(model.Space), fields...).Encode(0, n+1, 0)); len(block) == perBlock || n == tuples-1 {
			out.Write(waltest.Block(block...))
			block = block[:0]
		}
	}
	out.WriteString(waltest.End)
	return errors.Join(out.Flush(), file.Close())
}
