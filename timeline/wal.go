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

// Covers reports whether v has every replicated row that other has.
func (v VClock) Covers(other VClock) bool {
	for id := 1; id < len(v); id++ {
		if v[id] < other[id] {
			return false
		}
	}
	return true
}

// Max returns the rows that either has.
func (v VClock) Max(other VClock) VClock {
	for id := range v {
		v[id] = max(v[id], other[id])
	}
	return v
}

// Min returns the rows that both have.
func (v VClock) Min(other VClock) VClock {
	for id := range v {
		v[id] = min(v[id], other[id])
	}
	return v
}

// Replicated leaves out component 0, which differs on every node.
func (v VClock) Replicated() VClock {
	v[0] = 0
	return v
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
	// Continued says that more rows of its transaction follow.
	Continued bool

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
	Parts      []WALPart     // in file order; none if it has no rows
	Identities []Identity    // from its rows of _cluster and _schema, in order
	// Index fetches a page of the index of its rows, into buffer if that has room. It is nil if none was kept.
	Index func(page int, buffer []IndexedRow) []IndexedRow `json:"-"`

	// What the first pass keeps of an xlog's replicated rows, so that most need no second.
	Digests []Digest   // in the order in which they begin
	Samples []Sample   // in file order
	Runs    []Run      // in the order in which they begin
	Queue   []QueueRow // in file order
	Purges  []Purge    // the largest few
	Keys    WrittenKeys
	Repeats int64 // rows whose LSN is not above the last of their origin
	Waits   bool  // a row is marked as waiting in the synchronous queue
}

// Whole reports whether a snapshot was read from its first tuple to its last.
func (f *WALFile) Whole() bool { return f.Closed && f.TornAt == 0 && len(f.Unreadable) == 0 }

// WALPart is a run of whole blocks and transactions, which lasts until the next part:
// a few thousand rows, or fewer if the writer paused for five minutes.
type WALPart struct {
	Offset      int64 // of its first block
	Page        int   // its first in the index
	Rows        int64
	Bytes       int64         // of its rows, decompressed
	First, Last Time          // the earliest and the latest; unknown in a snapshot
	Start       VClock        // the state before its first row
	Spaces      []SpaceExtent // sorted by id
	Irregular   bool          // an LSN in it does not follow on the last of its origin
}

// EndOf returns the state after one of the parts.
func (f *WALFile) EndOf(part int) *VClock {
	if part+1 < len(f.Parts) {
		return &f.Parts[part+1].Start
	}
	return &f.End
}

// DigestRows is the length of the ranges of LSNs that digests cover. The ranges
// are the same in every file, wherever it starts and ends.
const DigestRows = 4096

// Digest sums up consecutive rows of one origin, within one range and one file.
type Digest struct {
	Origin   ReplicaID
	From, To LSN
	Sum      uint64 // of a hash of each row, so the digests of two files add up
}

// Sample is a row whose LSN is a multiple of a power of two, so that the
// samples of two nodes have rows in common.
type Sample struct {
	Origin  ReplicaID
	LSN     LSN
	Time    Time
	Content uint64
}

// RowMark says which row of a file is meant, and where it lies.
type RowMark struct {
	LSN     LSN
	Time    Time
	Offset  int64
	Ordinal int
}

// Mark locates r in its file.
func (r *Row) Mark() RowMark { return RowMark{r.LSN, r.Time, r.Offset, r.Ordinal} }

// Run is writes of one origin with no write of another between them. Where
// origins take turns too often to list, one run stands for all the rest.
type Run struct {
	Origin      ReplicaID
	First, Last RowMark
	Mixed       bool // writes of other origins lie within it
}

// WrittenKeys says who wrote which keys of an xlog, from where it shows a second writer.
type WrittenKeys struct {
	Apart bool // no key has two writers
	Size  int  // of the hashes, in bytes
	// Hashes fetches them, as wal.KeyWriters encodes them. They are too large to keep at hand.
	Hashes func() []byte `json:"-"`
	// The last write before that point.
	FirstWriter ReplicaID
	AloneUpTo   LSN
}

// Purge is many DELETEs of one origin in one space, in quick succession and with next to no other write to it.
type Purge struct {
	Origin      ReplicaID
	Space       uint32
	First, Last RowMark
	Rows        int64
}

// QueueRow is a PROMOTE, DEMOTE or ROLLBACK, or the last of the CONFIRMs that
// an owner got between two of those.
type QueueRow struct {
	RowMark
	Type   RowType
	Origin ReplicaID
	Owner  ReplicaID
	Target LSN // the LSN that it names
	Term   uint64
	Before VClock // the file's position
}

// SpaceExtent says where in a file the rows of one space lie, so that a reader
// that wants only them can skip the file or stop early.
type SpaceExtent struct {
	Space       uint32
	First, Last int64 // offsets of the blocks that hold its first and its last row
	// Lowest and Highest bound the first field of its tuples and keys. They span
	// all numbers unless that field is always an unsigned one.
	Lowest, Highest uint64

	Rows int64
	Sum  uint64 // in a snapshot: of a hash of each tuple
}

// ByteRange is the bytes from From up to, but not including, To.
type ByteRange struct{ From, To int64 }

// PlaceOf locates a row that was read from f, a file of node.
func (f *WALFile) PlaceOf(row *Row, node *Node) Place { return f.PlaceAt(row.Mark(), node) }

// PlaceAt is PlaceOf for a row that was marked.
func (f *WALFile) PlaceAt(row RowMark, node *Node) Place {
	place := Place{Source: f.Source, Node: node, Offset: row.Offset, Ordinal: row.Ordinal}
	if !f.Snapshot { // a snapshot's timestamps are stale
		place.Time = row.Time.Add(-node.Clock.Offset)
	}
	return place
}
