package wal

import (
	"iter"
	"slices"

	"github.com/tinylib/msgp/msgp"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// Key is a primary key as a canonical MsgPack array: keys that an index takes
// for equal are equal strings. Under a collation, a string stands for all
// that equal it: "jose" for "José".
type Key string

// String prints k as [7, "a"].
func (k Key) String() string { return Value(k).Short() }

// MarshalJSON writes k as an array.
func (k Key) MarshalJSON() ([]byte, error) { return Value(k).MarshalJSON() }

// Subject is one key of one space. The space goes by its name, since ids differ between replica sets.
type Subject struct {
	Space string
	Key   Key
}

// guessedKey stands in for an unknown primary index.
var guessedKey = Index{Parts: []Part{{Field: 0}}}

// KeyOf returns the primary key that a row writes. It is empty if the row has
// none. It is not exact if the space's index is unknown and the first field was
// taken for it, or if its collation is unknown.
func (s *Schema) KeyOf(row *timeline.Row) (key Key, exact bool) {
	var buffer [32]byte
	encoded, exact := s.AppendKey(buffer[:0], row)
	return Key(encoded), exact
}

// AppendKey is KeyOf without an allocation.
func (s *Schema) AppendKey(dst []byte, row *timeline.Row) (out []byte, exact bool) {
	return s.Space(row.Space).Primary().appendRowKey(dst, row)
}

// appendRowKey is AppendKey for a primary index, which may be nil.
func (i *Index) appendRowKey(dst []byte, row *timeline.Row) (out []byte, exact bool) {
	switch row.Type {
	case timeline.Insert, timeline.Replace, timeline.Upsert:
		if i == nil {
			return guessedKey.AppendKey(dst, row.Tuple), false
		}
		return i.AppendKey(dst, row.Tuple), i.Comparable()
	case timeline.Update, timeline.Delete:
		if row.Index == 0 && len(row.Key) > 0 {
			return i.AppendRequestKey(dst, row.Key), i.Comparable()
		}
	}
	return dst, false
}

// AppendKey appends the canonical key that a tuple has in the index.
func (i *Index) AppendKey(dst []byte, tuple Value) []byte {
	dst = msgp.AppendArrayHeader(dst, uint32(len(i.Parts)))
	if len(i.Parts) == 1 && i.Parts[0].Field == 0 && i.Parts[0].path == nil && len(tuple) > 0 && tuple[0] > 0x90 && tuple[0] <= 0x9f {
		if id, size := msgpack.Unsigned(tuple[1:]); size > 0 { // a short tuple led by its id, as most are
			return msgp.AppendUint64(dst, id)
		}
	}
	for at := range i.Parts {
		part := &i.Parts[at]
		dst = appendKeyPart(dst, part.in(tuple), part.collation)
	}
	return dst
}

// Comparable reports whether all keys that the index takes for equal get one Key. i may be nil.
func (i *Index) Comparable() bool {
	for at := 0; i != nil && at < len(i.Parts); at++ {
		if i.Parts[at].collation == unknownCollation {
			return false
		}
	}
	return true
}

// keysAlike reports whether two indexes give every tuple the same Key. Either may be nil.
func (i *Index) keysAlike(other *Index) bool {
	if i == nil || other == nil {
		return i == other
	}
	return slices.EqualFunc(i.Parts, other.Parts, func(a, b Part) bool {
		return a.Field == b.Field && a.collation == b.collation && slices.Equal(a.path, b.path)
	})
}

// ledByFirstField reports whether a key begins with the first field of its tuple, as it is. i may be nil.
func (i *Index) ledByFirstField() bool {
	return i != nil && len(i.Parts) > 0 && i.Parts[0].Field == 0 && i.Parts[0].path == nil && i.Parts[0].collation == nil
}

// in returns the part's value in a tuple, or nil.
func (p *Part) in(tuple Value) Value { return tuple.Field(p.Field).follow(p.path) }

// MayHold returns a test of whether an extent can have one of some keys of this primary index. i may be nil.
func (i *Index) MayHold(keys iter.Seq[Key]) func(timeline.SpaceExtent) bool {
	bounded := i.ledByFirstField()
	var firsts []uint64
	for key := range keys {
		first, isNumber := Value(key).Field(0).Uint()
		if !bounded || !isNumber {
			return func(timeline.SpaceExtent) bool { return true }
		}
		firsts = append(firsts, first)
	}
	slices.Sort(firsts)
	return func(extent timeline.SpaceExtent) bool {
		at, _ := slices.BinarySearch(firsts, extent.Lowest)
		return at < len(firsts) && firsts[at] <= extent.Highest
	}
}

// Extract returns the key that a tuple has in the index, encoded as in the tuple.
func (i *Index) Extract(tuple Value) Value {
	parts := make([]Value, len(i.Parts))
	for at, part := range i.Parts {
		if parts[at] = part.in(tuple); parts[at] == nil {
			parts[at] = msgp.AppendNil(nil)
		}
	}
	return Array(parts...)
}

// AppendRequestKey appends the canonical form of a key given as an array of parts. i may be nil.
func (i *Index) AppendRequestKey(dst []byte, key Value) []byte {
	dst = msgp.AppendArrayHeader(dst, uint32(key.Len()))
	for at, item := range key.Items() {
		var rules *collation
		if i != nil && at < len(i.Parts) {
			rules = i.Parts[at].collation
		}
		dst = appendKeyPart(dst, item, rules)
	}
	return dst
}

func appendKeyPart(dst []byte, part Value, rules *collation) []byte {
	switch kind := part.Kind(); {
	case len(part) == 0:
		return msgp.AppendNil(dst)
	case kind == msgpack.String && rules != nil:
		return msgp.AppendStringFromBytes(dst, rules.fold(part.Bytes()))
	case kind == msgpack.Extension:
		if extType, payload := part.extension(); extType == extDatetime {
			if at, ok := parseDatetime(payload); ok {
				return appendInstant(dst, at)
			}
		}
	}
	return part.AppendCanonical(dst)
}
