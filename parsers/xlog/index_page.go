package xlog

import (
	"encoding/binary"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// A page of the index begins with the number of its rows (2 bytes) and the ordinal of the first.
// It gives each row by how it differs from the one before, in varints unless a size is given:
//
//	start<<4 + flags (2 bytes) | what each flag announces | key | in a snapshot: bucket, tuple (8 bytes)
const (
	opensBlock = 1 << iota // its offset
	startsFar              // the start, as the head has no room for it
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
	out, flags := w.encoded, uint16(0)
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
	start := row.Start - w.start
	if start < 1<<(16-flagBits) {
		out = binary.LittleEndian.AppendUint16(out, uint16(start)<<flagBits|flags)
	} else {
		flags |= startsFar
		out = binary.LittleEndian.AppendUint16(out, flags)
	}
	if flags&opensBlock != 0 {
		out = binary.AppendUvarint(out, uint64(row.Offset-w.offset))
	}
	if flags&startsFar != 0 {
		out = binary.AppendUvarint(out, uint64(start))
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
	last := &timeline.IndexedRow{Ordinal: uint32(ordinal) - 1}
	for i := range rows {
		row, head := &rows[i], binary.LittleEndian.Uint16(page[at:])
		row.Offset, row.Start, row.Ordinal, row.Space, row.Origin = last.Offset, last.Start+uint32(head>>flagBits), last.Ordinal+1, last.Space, last.Origin
		if at += 2; head&(1<<flagBits-1) != 0 {
			at = decodeChanges(page, at, head, row, i == 0)
		}
		var step, bucket uint64
		if step, at = uvarintAt(page, at); file.Snapshot {
			bucket, at = uvarintAt(page, at)
			row.Bucket, row.Tuple, at = uint32(bucket), binary.LittleEndian.Uint64(page[at:]), at+8
		} else {
			row.Bucket, row.Tuple = 0, 0
		}
		row.Key, last = last.Key+uint32(step), row
	}
	return rows
}

// decodeChanges reads what the flags in a row's head announce, and returns where that ends.
func decodeChanges(page []byte, at int, head uint16, row *timeline.IndexedRow, first bool) int {
	var value uint64
	if head&opensBlock != 0 {
		value, at = uvarintAt(page, at)
		if row.Offset, row.Start = row.Offset+int64(value), uint32(head>>flagBits); !first {
			row.Ordinal = 0
		}
	}
	if head&startsFar != 0 {
		value, at = uvarintAt(page, at)
		row.Start += uint32(value)
	}
	if head&changesSpace != 0 {
		value, at = uvarintAt(page, at)
		row.Space = uint32(value)
	}
	if head&changesOrigin != 0 {
		row.Origin, at = timeline.ReplicaID(page[at]), at+1
	}
	return at
}

// uvarintAt is binary.Uvarint for data that has been checked, and small enough to be inlined.
func uvarintAt(data []byte, at int) (value uint64, next int) {
	value = uint64(data[at])
	for shift := uint(7); data[at] >= 0x80; shift += 7 {
		at++
		value += (uint64(data[at]) - 1) << (shift & 63) // less the mark of the byte before
	}
	return value, at + 1
}
