package xlog

import (
	"encoding/binary"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// A page of the index begins with the number of its rows (2 bytes) and the ordinal of the first.
// It gives each row by how it differs from the one before, in varints:
//
//	start<<3 | flags | if opensBlock: offset | if changesSpace: space | if changesOrigin: origin | key | in a snapshot: bucket, tuple (8 bytes)
const (
	opensBlock = 1 << iota
	changesSpace
	changesOrigin
	flagBits = iota
)

// pageWriter encodes the index of one file.
type pageWriter struct {
	snapshot bool
	store    func(page int, encoded []byte) error

	number  int
	rows    uint16
	encoded []byte
	// Of the row before.
	offset            int64
	start, space, key uint32
	origin            timeline.ReplicaID
}

func (w *pageWriter) add(row *timeline.IndexedRow) {
	out, flags := w.encoded, uint64(0)
	if w.rows++; w.rows == 1 {
		out = binary.AppendUvarint(append(out[:0], 0, 0), uint64(row.Ordinal))
	}
	if row.Offset != w.offset {
		flags, w.start = opensBlock, 0
	}
	if row.Space != w.space {
		flags |= changesSpace
	}
	if row.Origin != w.origin {
		flags |= changesOrigin
	}
	out = binary.AppendUvarint(out, uint64(row.Start-w.start)<<flagBits|flags)
	if flags&opensBlock != 0 {
		out = binary.AppendUvarint(out, uint64(row.Offset-w.offset))
	}
	if flags&changesSpace != 0 {
		out, w.space = binary.AppendUvarint(out, uint64(row.Space)), row.Space
	}
	if flags&changesOrigin != 0 {
		out, w.origin = append(out, byte(row.Origin)), row.Origin
	}
	if out = binary.AppendUvarint(out, uint64(row.Key-w.key)); w.snapshot {
		out = binary.LittleEndian.AppendUint64(binary.AppendUvarint(out, uint64(row.Bucket)), row.Tuple)
	}
	w.encoded, w.offset, w.start, w.key = out, row.Offset, row.Start, row.Key
}

// turn stores the page, unless it is empty, and begins the next.
func (w *pageWriter) turn() error {
	if w.rows == 0 {
		return nil
	}
	binary.LittleEndian.PutUint16(w.encoded, w.rows)
	err := w.store(w.number, w.encoded)
	*w = pageWriter{snapshot: w.snapshot, store: w.store, number: w.number + 1, encoded: w.encoded}
	return err
}

// DecodePage returns the rows on a page that ScanAndIndex made of a file, in buffer if that has room.
func DecodePage(file *timeline.WALFile, page []byte, buffer []timeline.IndexedRow) []timeline.IndexedRow {
	count := int(binary.LittleEndian.Uint16(page))
	rows := slices.Grow(buffer[:0], count)[:count]
	ordinal, at := uvarintAt(page, 2)
	var offset, start, space, origin, key uint64
	for i := range rows {
		var head, step, bucket, tuple uint64
		if head, at = uvarintAt(page, at); head&opensBlock != 0 {
			step, at = uvarintAt(page, at)
			if offset, start = offset+step, 0; i > 0 {
				ordinal = 0
			}
		}
		if head&changesSpace != 0 {
			space, at = uvarintAt(page, at)
		}
		if head&changesOrigin != 0 {
			origin, at = uvarintAt(page, at)
		}
		if step, at = uvarintAt(page, at); file.Snapshot {
			bucket, at = uvarintAt(page, at)
			tuple, at = binary.LittleEndian.Uint64(page[at:]), at+8
		}
		start, key = start+head>>flagBits, key+step
		row := &rows[i]
		row.Offset, row.Start, row.Ordinal, row.Space = int64(offset), uint32(start), uint32(ordinal), uint32(space)
		row.Origin, row.Key, row.Bucket, row.Tuple = timeline.ReplicaID(origin), uint32(key), uint32(bucket), tuple
		ordinal++
	}
	return rows
}

// uvarintAt is binary.Uvarint for data that has been checked, and small enough to be inlined.
func uvarintAt(data []byte, at int) (value uint64, next int) {
	for shift := uint(0); ; shift += 7 {
		b := data[at]
		if value, at = value|uint64(b&0x7f)<<(shift&63), at+1; b < 0x80 {
			return value, at
		}
	}
}
