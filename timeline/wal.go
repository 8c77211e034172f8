package timeline

import (
	"strconv"
	"strings"
)

// ReplicaID numbers a member of a Tarantool replica set. Zero marks rows that
// are not replicated.
type ReplicaID uint8

// LSN counts the rows of one origin.
type LSN int64

// VClock holds the last LSN of each origin.
type VClock [32]LSN

// Sum is the number in the name of a file that starts at v.
func (v VClock) Sum() (sum LSN) {
	for _, lsn := range v {
		sum += lsn
	}
	return sum
}

// String prints v as Tarantool does: {1: 111, 2: 82}.
func (v VClock) String() string {
	var parts []string
	for id, lsn := range v {
		if lsn != 0 {
			parts = append(parts, strconv.Itoa(id)+": "+strconv.FormatInt(int64(lsn), 10))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// RowType is the request type of a WAL row.
type RowType uint32

// The row types that detectors tell apart. Others are opaque, but use up an LSN.
const (
	Insert   RowType = 2
	Replace  RowType = 3
	Update   RowType = 4
	Delete   RowType = 5
	Upsert   RowType = 9
	Nop      RowType = 12
	Raft     RowType = 30
	Promote  RowType = 31
	Demote   RowType = 32
	Confirm  RowType = 40
	Rollback RowType = 41
)

// Row is one row of an xlog or a snapshot. Its slices are undecoded MsgPack,
// borrowed from the reader and valid until the next row.
type Row struct {
	Type   RowType
	Origin ReplicaID
	LSN    LSN
	Time   Time // by the clock of the node that wrote the file, uncorrected
	Local  bool // in a replica-local space
	TSN    LSN  // the LSN of the first row of its transaction
	Flags  uint8

	Space     uint32
	Index     uint32
	IndexBase int
	Key       []byte // UPDATE, DELETE
	Tuple     []byte // INSERT, REPLACE, UPSERT
	Ops       []byte // UPDATE, UPSERT
	Body      []byte // the whole body map

	Offset  int64 // of its block in the file
	Ordinal int   // within that block, from 0
}

// Rows is a cursor over the rows of a WAL file, in file order.
type Rows interface {
	// Next returns the next row, or nil after the last.
	Next() *Row
}

// WALFile sums up an xlog or a snapshot.
type WALFile struct {
	Source   *Source `json:"-"`
	Snapshot bool
	Instance string  // UUID of the node that wrote it
	Version  string  // of Tarantool; empty in old files
	Start    VClock  // the header's VClock: the state before the first row
	Previous *VClock // the header's PrevVClock, if it has one
	End      VClock  // Start, advanced by every readable row of an xlog

	Rows        int64
	First, Last Time        // of the rows of an xlog, uncorrected
	Closed      bool        // it ends with the EOF marker
	TornAt      int64       // offset of an incomplete last block; zero if there is none
	Unreadable  []ByteRange // corrupt stretches, whose rows are unknown

	Spaces     []SpaceExtent // that its rows belong to, sorted by id
	Identities []Identity    // from its rows of _cluster and _schema, in order
}

// SpaceExtent says where in a file the rows of one space lie, so that a reader
// that wants only them can skip the file or stop early.
type SpaceExtent struct {
	Space       uint32
	First, Last int64 // offsets of the blocks that hold its first and its last row
	// Lowest and Highest bound the first field of its tuples and keys. They span
	// all numbers unless that field is always an unsigned one.
	Lowest, Highest uint64
}

// ByteRange is the bytes from From up to, but not including, To.
type ByteRange struct{ From, To int64 }

// PlaceOf locates a row that was read from f, a file of node.
func (f *WALFile) PlaceOf(row *Row, node *Node) Place {
	place := Place{Source: f.Source, Node: node, Offset: row.Offset, Ordinal: row.Ordinal}
	if !f.Snapshot { // a snapshot's timestamps are stale
		place.Time = row.Time.Add(-node.Clock.Offset)
	}
	return place
}
