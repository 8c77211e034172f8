package xlog

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// A page of the index begins with the number of its rows (2 bytes) and the ordinal of the first.
// It gives each row by how it differs from the one before, in varints unless a size is given:
//
//	start<<3 + flags (2 bytes) | what each flag announces | in an xlog: space (2 bytes), key (4 bytes)
//	                                                      | in a snapshot: key, bucket, tuple (8 bytes)
//
// An xlog's spaces and keys come in no order, so there fixed sizes spare the processor branches that it cannot foresee.
const (
	opensBlock   = 1 << iota // its offset
	startsFar                // the start, as the head has no room for it
	changesWhose             // its origin, and its space, of which an xlog's row changes the low half by itself
	flagBits     = iota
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
	if row.Origin != w.origin || (row.Space^w.space)>>16 != 0 || w.snapshot && row.Space != w.space {
		flags |= changesWhose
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
	if flags&changesWhose != 0 {
		out, w.origin, w.space = binary.AppendUvarint(append(out, byte(row.Origin)), uint64(row.Space)), row.Origin, row.Space
	}
	if w.snapshot {
		out = binary.AppendUvarint(binary.AppendUvarint(out, uint64(row.Key-w.key)), uint64(row.Bucket))
		out = binary.LittleEndian.AppendUint64(out, row.Tuple)
	} else {
		out = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint16(out, uint16(row.Space)), row.Key)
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
		if file.Snapshot {
			var step, bucket uint64
			step, at = uvarintAt(page, at)
			bucket, at = uvarintAt(page, at)
			row.Key, row.Bucket, row.Tuple, at = last.Key+uint32(step), uint32(bucket), binary.LittleEndian.Uint64(page[at:]), at+8
		} else {
			row.Space = row.Space&^math.MaxUint16 | uint32(binary.LittleEndian.Uint16(page[at:]))
			row.Key, row.Bucket, row.Tuple, at = binary.LittleEndian.Uint32(page[at+2:]), 0, 0, at+6
		}
		last = row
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
	if head&changesWhose != 0 {
		row.Origin = timeline.ReplicaID(page[at])
		value, at = uvarintAt(page, at+1)
		row.Space = uint32(value)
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
