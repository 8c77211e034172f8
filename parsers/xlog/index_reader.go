package xlog

import (
	"io"
	"math"

	"github.com/replforensics/replforensics/timeline"
)

// IndexReader reads the rows of a file that its index lists, and decodes no others.
type IndexReader struct{ reader *Reader }

// NewIndexReader reads from the start of file. It has no limit on blocks, as the scan has kept to one.
func NewIndexReader(file io.ReadSeeker) *IndexReader {
	return &IndexReader{NewReader(file, 0, math.MaxInt64)}
}

// Row returns a row, which is valid until the next call, or nil if the file fails. Rows come fastest in file order.
func (r *IndexReader) Row(at *timeline.IndexedRow) *timeline.Row {
	reader := r.reader
	if reader.block.rows == nil || reader.block.offset != at.Offset {
		reader.block = block{}
		if reader.input.seek(at.Offset); reader.takeBlock() != nil {
			return nil
		}
	}
	if int(at.Start) >= len(reader.block.rows) || !reader.decodeAt(int(at.Start), int(at.Ordinal)) {
		return nil
	}
	return &reader.row
}
