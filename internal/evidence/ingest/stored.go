package ingest

import (
	"io"
	"slices"

	"github.com/replforensics/replforensics/index"
)

// BlockAt returns the block of a source that holds a line or an offset.
func BlockAt(source *index.Source, position int64) int {
	after, _ := slices.BinarySearch(source.Starts, position+1)
	return max(0, after-1)
}

// StoredReader reads a source back from the index.
type StoredReader struct {
	// Err is the failure of the index, if that is what ended the reading.
	Err error

	index      *index.Index
	source     *index.Source
	next, skip int // a block, and bytes of it
	block      []byte
	ready      []byte // the unread part of block
}

// ReadStored reads a source from its start.
func ReadStored(x *index.Index, source *index.Source) *StoredReader {
	return &StoredReader{index: x, source: source}
}

// MoveTo goes on from an offset of a WAL file.
func (r *StoredReader) MoveTo(offset int64) {
	number := BlockAt(r.source, offset)
	skip := int(offset - r.source.Starts[number])
	if number == r.next-1 && len(r.block) > 0 {
		r.ready = r.block[min(skip, len(r.block)):]
	} else {
		r.next, r.skip, r.block, r.ready = number, skip, r.block[:0], nil
	}
}

func (r *StoredReader) Read(into []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.next == len(r.source.Starts) {
			return 0, io.EOF
		}
		if r.block, r.Err = r.index.Block(r.source.ID, r.next, r.block); r.Err != nil {
			return 0, r.Err
		}
		r.ready = r.block[min(r.skip, len(r.block)):]
		r.next, r.skip = r.next+1, 0
	}
	n := copy(into, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}
