package xlog

import (
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"

	"github.com/replforensics/replforensics/timeline"
)

// Reader is a cursor over the readable rows of a file. It passes over damage
// in silence; Scan names it.
type Reader struct {
	input    window
	maxBlock int64
	wasted   int64 // bytes checked or expanded in vain
	zstd     *zstd.Decoder
	expanded []byte

	block         block
	start, unread int // within the block: where the current row and the next begin
	ordinal       int // of the next
	row           timeline.Row

	found findings
}

// NewReader reads rows from r, which stands at the given offset of its file:
// zero, or the start of a block. Blocks larger than maxBlock bytes, as stored
// or expanded, count as damage.
func NewReader(r io.Reader, offset, maxBlock int64) *Reader {
	return &Reader{input: window{source: r, offset: offset}, maxBlock: min(max(maxBlock, 0), math.MaxInt32-headSize)}
}

// Next returns the next row, or nil after the last. The row is valid until the next call.
func (r *Reader) Next() *timeline.Row {
	for r.unread < len(r.block.rows) || r.nextBlock() {
		if r.decodeAt(r.unread, r.ordinal) {
			return &r.row
		}
		r.found.unreadable(r.block.offset, r.input.offset, errRow)
		r.wasted += int64(len(r.block.rows) - r.unread)
		r.unread = len(r.block.rows)
	}
	return nil
}

// decodeAt makes a row of the block the current one, unless it is malformed.
func (r *Reader) decodeAt(start, ordinal int) bool {
	size := decodeRow(r.block.rows[start:], &r.row)
	if size == 0 {
		return false
	}
	r.row.Offset, r.row.Ordinal = r.block.offset, ordinal
	r.start, r.unread, r.ordinal = start, start+size, ordinal+1
	if testHookDecoded != nil {
		testHookDecoded(&r.row)
	}
	return true
}

// testHookDecoded lets a test count how often a row is decoded.
var testHookDecoded func(*timeline.Row)

// Err returns the error of the underlying reader, if one ended the rows early.
func (r *Reader) Err() error { return r.input.err }

// nextBlock moves to the next good block that has rows, and reports whether there is one.
func (r *Reader) nextBlock() bool {
	if r.input.offset == 0 {
		r.readHeader()
	}
	r.block, r.unread, r.ordinal = block{}, 0, 0
	var cause error // of the damage being passed over
	var from int64
	for {
		at, ahead := r.input.offset, r.input.peek(markerSize+1)
		// Amid damage, only the last bytes of the file can be trusted to be the end marker.
		closed := len(ahead) >= markerSize && string(ahead[:markerSize]) == endMarker && (cause == nil || len(ahead) == markerSize)
		if closed || len(ahead) == 0 {
			r.finish(closed, from, cause)
			return false
		}
		err := r.takeBlock()
		if err != nil {
			if cause == nil {
				from, cause = at, err
			}
			r.seekMarker()
			continue
		}
		if cause != nil {
			r.found.unreadable(from, at, cause)
			cause = nil
		}
		if len(r.block.rows) > 0 {
			return true
		}
	}
}

// finish notes how the file ends. A cause is that of damage that began at from and lasted to here.
func (r *Reader) finish(closed bool, from int64, cause error) {
	if errors.Is(cause, errTorn) && !closed {
		r.found.torn(from)
	} else if cause != nil {
		r.found.unreadable(from, r.input.offset, cause)
	}
	if !closed {
		return
	}
	r.found.file.Closed = true
	r.input.skip(markerSize)
	// What follows may be another node's file, so its rows are not taken for this one's.
	end := r.input.offset
	if r.input.skipAll(); r.input.offset > end {
		r.found.unreadable(end, r.input.offset, errPastEnd)
	}
}

func (r *Reader) readHeader() {
	head := r.input.peek(maxHeader)
	size, whole := headerSize(head)
	err := parseHeader(head[:size], &r.found.file)
	cut := !whole && size == len(head) && size < maxHeader
	r.input.skip(size)
	switch {
	case errors.Is(err, errOldFormat):
		r.input.skipAll()
	case cut && size > 0:
		err = errors.New("the file ends inside its header")
	case err == nil && !whole:
		err = errors.New("no empty line ends it")
	}
	if err != nil && size > 0 {
		r.found.unreadable(0, r.input.offset, headerError{err})
	}
}

type headerError struct{ error }

func (e headerError) Error() string { return "a bad header (" + e.error.Error() + ")" }
