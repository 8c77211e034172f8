package walrows

import (
	"slices"
	"unsafe"

	"github.com/replforensics/replforensics/timeline"
)

// batch is decoded rows in file order. It has no pointers within, so it
// goes to a file and back as it is, and the collector has nothing to follow.
type batch struct {
	records []record
	bodies  []byte
}

// record is a timeline.Row whose slices are places in the batch's bodies.
type record struct {
	lsn, tsn        timeline.LSN
	time            timeline.Time
	offset          int64
	body            int
	bodySize        uint32
	key, tuple, ops within
	rowType         timeline.RowType
	space, index    uint32
	indexBase       int32
	ordinal         uint32
	origin          timeline.ReplicaID
	flags           uint8
	local           bool
	continued       bool
}

// within is a part of a body.
type within struct{ start, end uint32 }

func locate(part, body []byte) within {
	if len(part) == 0 {
		return within{}
	}
	start := uint32(uintptr(unsafe.Pointer(&part[0])) - uintptr(unsafe.Pointer(&body[0])))
	return within{start, start + uint32(len(part))}
}

func (w within) of(body []byte) []byte {
	if w.end == 0 {
		return nil
	}
	return body[w.start:w.end:w.end]
}

func (r *record) precedes(row *timeline.IndexedRow) bool {
	return r.offset < row.Offset || r.offset == row.Offset && r.ordinal < row.Ordinal
}

func (r *record) is(row *timeline.IndexedRow) bool {
	return r.offset == row.Offset && r.ordinal == row.Ordinal
}

func (b *batch) add(row *timeline.Row) {
	b.records = append(b.records, record{
		lsn: row.LSN, tsn: row.TSN, time: row.Time, offset: row.Offset, body: len(b.bodies), bodySize: uint32(len(row.Body)),
		key: locate(row.Key, row.Body), tuple: locate(row.Tuple, row.Body), ops: locate(row.Ops, row.Body),
		rowType: row.Type, space: row.Space, index: row.Index, indexBase: int32(row.IndexBase), ordinal: uint32(row.Ordinal),
		origin: row.Origin, flags: row.Flags, local: row.Local, continued: row.Continued,
	})
	b.bodies = append(b.bodies, row.Body...)
}

// get fills row in.
func (b *batch) get(number int, row *timeline.Row) *timeline.Row {
	r := &b.records[number]
	body := within{0, r.bodySize}.of(b.bodies[r.body:])
	row.Type, row.Origin, row.LSN, row.Time, row.Local, row.TSN, row.Flags, row.Continued = r.rowType, r.origin, r.lsn, r.time, r.local, r.tsn, r.flags, r.continued
	row.Space, row.Index, row.IndexBase, row.Offset, row.Ordinal = r.space, r.index, int(r.indexBase), r.offset, int(r.ordinal)
	row.Key, row.Tuple, row.Ops, row.Body = r.key.of(body), r.tuple.of(body), r.ops.of(body), body
	return row
}

// hasAll reports whether the batch has each of some rows, which are in file order.
func (b *batch) hasAll(rows []timeline.IndexedRow) bool {
	for i := range b.records {
		if len(rows) > 0 && b.records[i].is(&rows[0]) {
			rows = rows[1:]
		}
	}
	return len(rows) == 0
}

func (b *batch) resize(records, bodies int) {
	b.records, b.bodies = slices.Grow(b.records[:0], records)[:records], slices.Grow(b.bodies[:0], bodies)[:bodies]
}

func (b *batch) clone() batch { return batch{slices.Clone(b.records), slices.Clone(b.bodies)} }

func (b *batch) recordBytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(b.records))), len(b.records)*int(unsafe.Sizeof(record{})))
}

func (b *batch) size() int64 { return int64(len(b.recordBytes()) + len(b.bodies)) }
