package xlog

import (
	"errors"
	"io"
)

const initialWindow = 128 << 10

// window is a read buffer that grows as bytes arrive, never on the word of a
// length in the file.
type window struct {
	source io.Reader
	buffer []byte
	ahead  []byte // the unread part of buffer
	offset int64  // of ahead in the file
	ended  bool
	err    error // of source, other than io.EOF
}

// peek returns the next n bytes, or all that are left. They stay valid until
// the next peek.
func (w *window) peek(n int) []byte {
	for len(w.ahead) < n && !w.ended {
		w.fill()
	}
	return w.ahead[:min(n, len(w.ahead))]
}

func (w *window) fill() {
	held := len(w.ahead)
	if held == cap(w.ahead) {
		if held >= len(w.buffer)/2 {
			w.buffer = make([]byte, max(initialWindow, 2*len(w.buffer)))
		}
		w.ahead = w.buffer[:copy(w.buffer, w.ahead)]
	}
	n, err := w.source.Read(w.ahead[held:cap(w.ahead)])
	w.ahead = w.ahead[:held+n]
	if w.ended = err != nil; w.ended && !errors.Is(err, io.EOF) {
		w.err = err
	}
}

func (w *window) skip(n int) {
	w.ahead = w.ahead[n:]
	w.offset += int64(n)
}

// seek moves to an offset. The source must be an io.Seeker.
func (w *window) seek(offset int64) {
	if ahead := offset - w.offset; ahead >= 0 && ahead <= int64(len(w.ahead)) {
		w.skip(int(ahead))
		return
	}
	_, w.err = w.source.(io.Seeker).Seek(offset, io.SeekStart)
	w.ahead, w.offset, w.ended = w.buffer[:0], offset, w.err != nil
}

func (w *window) skipAll() {
	for len(w.peek(1)) > 0 {
		w.skip(len(w.ahead))
	}
}
