// Package msgpack walks MsgPack in place, without allocating. Every function
// takes bytes that start with a value and survives any input.
package msgpack

import "encoding/binary"

// Kind is the family of a value.
type Kind uint8

// The kinds. Invalid also stands for no bytes at all.
const (
	Invalid Kind = iota
	Nil
	Bool
	Uint
	Int // written in a signed form; it need not be negative
	Float
	String
	Binary
	Array
	Map
	Extension
)

// layout is what a value's first byte says.
type layout struct {
	kind   Kind
	head   uint8 // bytes before the content; all the bytes of a scalar
	width  uint8 // bytes of the length that follows the first byte
	length uint8 // the length, if width is zero
}

var layouts = func() (table [256]layout) {
	for b := range 0x80 {
		table[b] = layout{kind: Uint, head: 1}
	}
	for n := range uint8(16) {
		table[0x80+n] = layout{kind: Map, head: 1, length: n}
		table[0x90+n] = layout{kind: Array, head: 1, length: n}
	}
	for n := range uint8(32) {
		table[0xa0+n] = layout{kind: String, head: 1, length: n}
		table[0xe0+n] = layout{kind: Int, head: 1}
	}
	copy(table[0xc0:], []layout{
		{Nil, 1, 0, 0}, {}, {Bool, 1, 0, 0}, {Bool, 1, 0, 0},
		{Binary, 2, 1, 0}, {Binary, 3, 2, 0}, {Binary, 5, 4, 0},
		{Extension, 3, 1, 0}, {Extension, 4, 2, 0}, {Extension, 6, 4, 0},
		{Float, 5, 0, 0}, {Float, 9, 0, 0},
		{Uint, 2, 0, 0}, {Uint, 3, 0, 0}, {Uint, 5, 0, 0}, {Uint, 9, 0, 0},
		{Int, 2, 0, 0}, {Int, 3, 0, 0}, {Int, 5, 0, 0}, {Int, 9, 0, 0},
		{Extension, 2, 0, 1}, {Extension, 2, 0, 2}, {Extension, 2, 0, 4}, {Extension, 2, 0, 8}, {Extension, 2, 0, 16},
		{String, 2, 1, 0}, {String, 3, 2, 0}, {String, 5, 4, 0},
		{Array, 3, 2, 0}, {Array, 5, 4, 0}, {Map, 3, 2, 0}, {Map, 5, 4, 0},
	})
	return table
}()

// flatSizes holds the whole size of the values whose first byte tells it, and
// zero for the others.
var flatSizes = func() (sizes [256]uint8) {
	for b, l := range layouts {
		if l.width == 0 && l.kind != Array && l.kind != Map {
			sizes[b] = l.head + l.length
		}
	}
	return sizes
}()

// KindOf returns the kind of the first value.
func KindOf(data []byte) Kind {
	if len(data) == 0 {
		return Invalid
	}
	return layouts[data[0]].kind
}

// Head returns the first value's kind, its length (bytes, elements or pairs)
// and the size of what comes before its content. The length never exceeds the
// bytes that are left: such a value is Invalid.
func Head(data []byte) (kind Kind, length, size int) {
	if len(data) == 0 {
		return Invalid, 0, 0
	}
	l := layouts[data[0]]
	if size = int(l.head); size > len(data) {
		return Invalid, 0, 0
	}
	claimed := uint64(l.length)
	switch l.width {
	case 1:
		claimed = uint64(data[1])
	case 2:
		claimed = uint64(binary.BigEndian.Uint16(data[1:]))
	case 4:
		claimed = uint64(binary.BigEndian.Uint32(data[1:]))
	}
	if claimed > uint64(len(data)-size) {
		return Invalid, 0, 0
	}
	return l.kind, int(claimed), size
}

// FirstItem returns the bytes from an array's first item on, or nil if there is no such item.
func FirstItem(data []byte) []byte {
	if len(data) > 0 && data[0]-0x91 < 15 { // a short array, as most tuples are
		return data[1:]
	}
	return firstOfLong(data)
}

func firstOfLong(data []byte) []byte {
	if kind, length, size := Head(data); kind == Array && length > 0 {
		return data[size:]
	}
	return nil
}

// Size returns the bytes that the first value takes, or zero if it is
// malformed or cut short. It counts and does not recurse, so depth costs nothing.
func Size(data []byte) int {
	at := 0
	for pending := 1; pending > 0; pending-- {
		if at >= len(data) {
			return 0
		}
		first := data[at]
		if size := flatSizes[first]; size != 0 {
			at += int(size)
			continue
		}
		if first&0xf0 == 0x90 { // a short array, as most tuples are
			at++
			pending += int(first & 0x0f)
			continue
		}
		if first&0xf0 == 0x80 { // a short map
			at++
			pending += 2 * int(first&0x0f)
			continue
		}
		kind, length, size := Head(data[at:])
		at += size
		switch kind {
		case Invalid:
			return 0
		case Array:
			pending += length
		case Map:
			pending += 2 * length
		default:
			at += length
		}
	}
	if at > len(data) {
		return 0
	}
	return at
}

// Unsigned reads an integer in an unsigned form. The size is zero if the first
// value is anything else.
func Unsigned(data []byte) (value uint64, size int) {
	if len(data) == 0 {
		return 0, 0
	}
	switch first := data[0]; {
	case first < 0x80:
		return uint64(first), 1
	case first == 0xce && len(data) >= 5:
		return uint64(binary.BigEndian.Uint32(data[1:])), 5
	case first == 0xcd && len(data) >= 3:
		return uint64(binary.BigEndian.Uint16(data[1:])), 3
	case first == 0xcc && len(data) >= 2:
		return uint64(data[1]), 2
	case first == 0xcf && len(data) >= 9:
		return binary.BigEndian.Uint64(data[1:]), 9
	}
	return 0, 0
}

// ShortString returns the first value if it is a string in the one-byte form, which is its canonical one, or else nil.
func ShortString(data []byte) []byte {
	if len(data) > 0 && data[0]&0xe0 == 0xa0 && int(data[0]&0x1f) < len(data) {
		return data[:1+data[0]&0x1f]
	}
	return nil
}
