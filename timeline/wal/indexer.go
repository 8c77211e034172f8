package wal

import (
	"math"

	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// DefaultShardIndex is the index by which vshard tells a tuple's bucket, unless it is given another.
const DefaultShardIndex = "bucket_id"

// Indexer works out what the index keeps of the rows of one file, which it must see in order.
type Indexer struct {
	schema *Schema // nil for an xlog

	space          uint32 // of the last tuple
	primary, shard *Index // of that space
	byID           bool   // its key is the first field alone, as in most
	key            []byte
	indexed        timeline.IndexedRow
}

// NewIndexer returns an indexer for an xlog or for a snapshot.
func NewIndexer(snapshot bool) *Indexer {
	if snapshot {
		return &Indexer{schema: NewSchema()}
	}
	return &Indexer{}
}

// Index returns all but the Start of a row. The result is valid until the next call.
func (x *Indexer) Index(row *timeline.Row) *timeline.IndexedRow {
	at := &x.indexed
	at.Offset, at.Ordinal, at.Space, at.Origin, at.Key, at.Bucket, at.Tuple = row.Offset, uint32(row.Ordinal), row.Space, row.Origin, 0, 0, 0
	switch {
	case !IsWrite(row):
	case x.schema != nil:
		x.indexTuple(row)
	case row.Type != timeline.Update && row.Type != timeline.Delete:
		x.indexFirstField(row.Tuple)
	case row.Index == 0:
		x.indexFirstField(row.Key)
	}
	return at
}

func (x *Indexer) indexFirstField(fields Value) {
	item := msgpack.FirstItem(fields)
	if id, size := msgpack.Unsigned(item); size > 0 {
		x.indexed.Key = idHash(id)
	} else if text := msgpack.ShortString(item); text != nil {
		x.indexed.Key = bytesHash(text)
	} else if first := fields.Field(0); first != nil {
		x.key = appendKeyPart(x.key[:0], first, nil)
		x.indexed.Key = partHash(x.key)
	}
}

func (x *Indexer) indexTuple(row *timeline.Row) {
	if x.schema.Apply(row); row.Space != x.space {
		space := x.schema.Space(row.Space)
		x.space, x.primary, x.shard = row.Space, space.Primary(), space.IndexNamed(DefaultShardIndex)
		x.byID = x.primary.ledByFirstField() && len(x.primary.Parts) == 1
	}
	x.indexed.Tuple = tupleHash(row)
	if id, size := msgpack.Unsigned(msgpack.FirstItem(row.Tuple)); size > 0 && x.byID {
		x.indexed.Key = idHash(id)
	} else if x.primary != nil {
		if x.key, _ = x.primary.appendRowKey(x.key[:0], row); len(x.key) > 0 {
			x.indexed.Key = keyHash(x.key)
		}
	}
	if x.shard != nil && len(x.shard.Parts) > 0 {
		if id, _ := msgpack.Unsigned(x.shard.Parts[0].in(row.Tuple)); id <= math.MaxUint32 {
			x.indexed.Bucket = uint32(id)
		}
	}
}

func tupleHash(row *timeline.Row) uint64 { return max(1, xxh3.Hash(row.Tuple)+uint64(row.Space)) }

// keyHash is the Key of the IndexedRow for a snapshot's tuple with a canonical key. It is never zero.
func keyHash(key []byte) uint32 {
	const onePart = 0x91
	if len(key) > 1 && key[0] == onePart {
		return partHash(key[1:])
	}
	return bytesHash(key)
}

func partHash(canonical []byte) uint32 {
	if id, size := msgpack.Unsigned(canonical); size > 0 {
		return idHash(id)
	}
	return bytesHash(canonical)
}

func bytesHash(canonical []byte) uint32 { return max(1, uint32(xxh3.Hash(canonical))) }

// idHash keeps neighbours together, which makes the index and a KeyFilter of ids in sequence small.
func idHash(id uint64) uint32 {
	const run = 1 << 12
	return max(1, uint32(id%run+(id/run+1)*oddMultiplier>>32))
}
