package bucket

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

const spaceName = "_bucket"

// layout says how to read a replicaset's rows. _bucket is an ordinary space,
// whose id depends on what was created before it.
type layout struct {
	set    *wal.Set
	schema *wal.Schema // with every definition that the files hold
	space  uint32      // of _bucket; zero if there is none
}

// layoutOf reads no further than the last definition in each file, so a
// replica set without vshard costs little.
func layoutOf(set *wal.Set, reader wal.Reader) layout {
	found := layout{set: set, schema: set.Schema(reader)}
	if space := found.schema.Named(spaceName); space != nil {
		found.space = space.ID
	}
	for _, history := range set.Current() {
		if found.space == 0 {
			found.space = guessSpace(history.Node, found.schema, reader.Rows)
		}
	}
	return found
}

// lastOffset returns the offset of the last block with a row of a wanted space, or zero.
func lastOffset(file *timeline.WALFile, wanted func(space uint32) bool) (last int64) {
	for _, extent := range file.Spaces {
		if wanted(extent.Space) {
			last = max(last, extent.Last)
		}
	}
	return last
}

// guessSpace finds _bucket among the spaces that no file defines, by the first tuple of each.
func guessSpace(node *timeline.Node, schema *wal.Schema, open wal.Opener) uint32 {
	judged := map[uint32]bool{}
	undecided := func(space uint32) bool { return !wal.IsSystem(space) && schema.Space(space) == nil && !judged[space] }
	for _, file := range node.WAL {
		last := lastOffset(file, undecided)
		if last == 0 {
			continue
		}
		for row := range wal.All(open(file)) {
			if row.Offset > last {
				break
			}
			if len(row.Tuple) == 0 || !undecided(row.Space) {
				continue
			}
			if looksLikeBucket(row.Tuple) {
				return row.Space
			}
			judged[row.Space] = true
			last = lastOffset(file, undecided)
		}
	}
	return 0
}

// looksLikeBucket accepts the tuples that a bootstrap or a transfer begins
// with, which an application's own statuses are unlikely to match.
func looksLikeBucket(tuple wal.Value) bool {
	bucket := parseTuple(tuple)
	if bucket.ID == 0 || tuple.Len() > 4 || tuple.Len() == 4 && tuple.Field(3).Kind() != msgpack.Map {
		return false
	}
	switch bucket.Status {
	case vshard.Unknown:
		return false
	case vshard.Sending, vshard.Receiving:
		return true
	default:
		return tuple.Len() == 2 && bucket.Status == vshard.Active || vshard.IsUUID(bucket.Peer)
	}
}

// ShardIndex returns vshard's shard_index on a node, which is stored nowhere: a name or a number.
func ShardIndex(node *timeline.Node) string { return cmp.Or(node.ShardIndex, wal.DefaultShardIndex) }

// shardIndex returns the index that makes a space sharded, or nil.
func shardIndex(space *wal.Space, node *timeline.Node) *wal.Index {
	if space == nil || space.Local || wal.IsSystem(space.ID) || space.Name == spaceName {
		return nil
	}
	for i := range space.Indexes {
		index := &space.Indexes[i]
		if (index.Name == ShardIndex(node) || fmt.Sprint(index.ID) == ShardIndex(node)) && len(index.Parts) > 0 &&
			slices.Contains([]string{"unsigned", "integer", "number"}, index.Parts[0].Type) {
			return index
		}
	}
	return nil
}

// IsSharded reports whether the rows of a space belong to buckets, on a node that has _bucket.
func IsSharded(space *wal.Space, node *timeline.Node) bool { return shardIndex(space, node) != nil }

// ShardedSpaces returns the spaces whose rows belong to buckets.
func (l *Ledger) ShardedSpaces() []*wal.Space {
	return slices.DeleteFunc(l.layout.schema.Spaces(), func(space *wal.Space) bool { return space.Dropped || !IsSharded(space, l.Node) })
}

// sharder finds the buckets of the tuples in one replay.
type sharder struct {
	ledger  *Ledger
	indexes map[*wal.Space]*wal.Index
	key     []byte

	recent      *wal.Space // spares most rows the map
	recentIndex *wal.Index
}

func (s *sharder) indexOf(space *wal.Space) *wal.Index {
	if space != s.recent {
		s.recent, s.recentIndex = space, s.lookUp(space)
	}
	return s.recentIndex
}

func (s *sharder) lookUp(space *wal.Space) *wal.Index {
	index, known := s.indexes[space]
	if known || space == nil {
		return index
	}
	// The index may be built only after the data is loaded.
	if index = shardIndex(space, s.ledger.Node); index == nil {
		if final := s.ledger.layout.schema.Space(space.ID); final != nil && final.Name == space.Name {
			index = shardIndex(final, s.ledger.Node)
		}
	}
	if s.indexes == nil {
		s.indexes = map[*wal.Space]*wal.Index{}
	}
	s.indexes[space] = index
	return index
}

// bucketOf returns zero for no tuple, and for one of a space that is not sharded.
func (s *sharder) bucketOf(space *wal.Space, tuple wal.Value) vshard.BucketID {
	index := s.indexOf(space)
	if index == nil || len(tuple) == 0 {
		return 0
	}
	s.key = index.AppendKey(s.key[:0], tuple)
	return bucketID(wal.Value(s.key).Field(0))
}

// indexedBucket is bucketOf for a snapshot's tuple that has not been decoded, if the index of its rows knows.
func (s *sharder) indexedBucket(space *wal.Space, row *timeline.IndexedRow) (id vshard.BucketID, known bool) {
	index := s.indexOf(space)
	if index == nil || index.Name != wal.DefaultShardIndex {
		return 0, index == nil
	}
	return vshard.BucketID(row.Bucket), row.Bucket != 0
}

// reassigned returns the bucket that an UPDATE puts its tuple into, or zero.
func (s *sharder) reassigned(c *wal.Change) (id vshard.BucketID) {
	index := s.indexOf(c.Space)
	if index == nil || c.Row.Type != timeline.Update {
		return 0
	}
	field := index.Parts[0].Field
	for _, operation := range wal.Value(c.Row.Ops).Items() {
		target := operation.Field(1)
		number, numbered := target.Int()
		named := !numbered && field < len(c.Space.Fields) && string(target.Bytes()) == c.Space.Fields[field]
		if (named || numbered && number == int64(field+c.Row.IndexBase)) && string(operation.Field(0).Bytes()) == "=" {
			id = bucketID(operation.Field(2))
		}
	}
	return id
}
