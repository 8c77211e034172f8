package xlog

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/klauspost/compress/zstd"

	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

const (
	plainMarker = "\xd5\xba\x0b\xab"
	zstdMarker  = "\xd5\xba\x0b\xba"
	endMarker   = "\xd5\x10\xad\xed"
	markerSize  = 4
	headSize    = 19

	// zstdWindow is above the 2 MiB that Tarantool's frames ask for, however small they are.
	zstdWindow = 8 << 20
	// zstdRoom lets the decoder use its fast path, which wants room for a further 128 KiB whatever the frame holds.
	zstdRoom = 272 << 10
	// wasteFactor bounds the work spent on blocks that prove bad, as a multiple
	// of the bytes read. A file of false heads would otherwise take quadratic time.
	wasteFactor = 8
)

var (
	blockPrefix = []byte(plainMarker[:markerSize-1])
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)

	errTorn     = errors.New("a block that runs past the end of the file")
	errMarker   = errors.New("no block marker")
	errHead     = errors.New("a block with a malformed head")
	errChecksum = errors.New("a block with a wrong checksum")
	errZstd     = errors.New("a block that cannot be decompressed")
	errRow      = errors.New("a block with a malformed row")
	errWaste    = errors.New("too many bad blocks to try each")
	errPastEnd  = errors.New("data after the end marker")
)

// limitError is a block that is, or claims to be, larger than the caller allows.
type limitError struct{ claimed, limit uint64 }

func (e limitError) Error() string {
	size := fmt.Sprintf("claims %d bytes,", e.claimed)
	if e.claimed == 0 {
		size = "expands"
	}
	return fmt.Sprintf("a block that %s past the limit of %d bytes (--max-xlog-block)", size, e.limit)
}

// block is one checked and decompressed block.
type block struct {
	offset int64 // in the file
	rows   []byte
}

// checksum is CRC-32C with neither the initial nor the final inversion.
func checksum(payload []byte) uint32 { return ^crc32.Update(^uint32(0), castagnoli, payload) }

// takeBlock reads the block that comes next. It moves on only if that succeeds.
func (r *Reader) takeBlock() error {
	length, sum, compressed, err := parseHead(r.input.peek(headSize))
	if err != nil {
		return err
	}
	if length > uint64(r.maxBlock) {
		return limitError{claimed: length, limit: uint64(r.maxBlock)}
	}
	size := headSize + int(length)
	whole := r.input.peek(size)
	if len(whole) < size {
		return errTorn
	}
	if r.wasted/wasteFactor-max(r.maxBlock, zstdWindow) > r.input.offset {
		return errWaste
	}
	payload := whole[headSize:]
	if checksum(payload) != sum {
		r.wasted += int64(size)
		return errChecksum
	}
	if compressed {
		if payload, err = r.decompress(payload); err != nil {
			r.wasted += int64(cap(r.expanded))
			return err
		}
	}
	r.block = block{offset: r.input.offset, rows: payload}
	r.input.skip(size)
	return nil
}

func parseHead(head []byte) (length uint64, sum uint32, compressed bool, err error) {
	if len(head) < markerSize {
		if bytes.HasPrefix(blockPrefix, head) || string(head) == endMarker[:len(head)] {
			return 0, 0, false, errTorn
		}
		return 0, 0, false, errMarker
	}
	compressed = string(head[:markerSize]) == zstdMarker
	if !compressed && string(head[:markerSize]) != plainMarker {
		return 0, 0, false, errMarker
	}
	if len(head) < headSize {
		return 0, 0, false, errTorn
	}
	var fields [3]uint64
	head = head[markerSize:]
	for i := range fields {
		value, size := msgpack.Unsigned(head)
		if size == 0 {
			return 0, 0, false, errHead
		}
		fields[i], head = value, head[size:]
	}
	if fields[0] == 0 { // zero fill after a marker would pass the checksum
		return 0, 0, false, errHead
	}
	return fields[0], uint32(fields[2]), compressed, nil
}

func (r *Reader) decompress(frame []byte) (rows []byte, err error) {
	if r.zstd == nil {
		r.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(max(r.maxBlock, zstdWindow))))
		if err != nil {
			return nil, err
		}
		r.expanded = make([]byte, 0, zstdRoom)
	}
	r.expanded, err = r.zstd.DecodeAll(frame, r.expanded[:0])
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded) || int64(len(r.expanded)) > r.maxBlock:
		return nil, limitError{limit: uint64(r.maxBlock)}
	case err != nil:
		return nil, errZstd
	}
	return r.expanded, nil
}

// seekMarker moves past the current byte to the next place where a block may
// start, or else to the last bytes of the file, where the end marker may stand.
func (r *Reader) seekMarker() {
	r.input.skip(1)
	for len(r.input.peek(markerSize+1)) > markerSize {
		if at := bytes.Index(r.input.ahead, blockPrefix); at >= 0 {
			r.input.skip(at)
			return
		}
		r.input.skip(len(r.input.ahead) - markerSize)
	}
}
