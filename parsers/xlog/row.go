package xlog

import (
	"encoding/binary"
	"math"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal/msgpack"
)

// Keys of a row's header.
const (
	keyType      = 0x00
	keyReplicaID = 0x02
	keyLSN       = 0x03
	keyTimestamp = 0x04
	keyGroupID   = 0x07
	keyTSN       = 0x08
	keyFlags     = 0x09
)

// Keys of a row's body.
const (
	keySpace     = 0x10
	keyIndex     = 0x11
	keyIndexBase = 0x15
	keyKey       = 0x20
	keyTuple     = 0x21 // an UPDATE keeps its operations here
	keyOps       = 0x28
)

const (
	localGroup = 1
	commitFlag = 1
	float64Tag = 0xcb
	uint16Tag  = 0xcd
	uint32Tag  = 0xce
	// lastSecond is near the end of what timeline.Time can hold.
	lastSecond = 9e9
)

// decodeRow fills row from the start of data and returns the bytes it took, or
// zero if the row is malformed.
func decodeRow(data []byte, row *timeline.Row) int {
	*row = timeline.Row{}
	pairs, at := decodeUsualStart(data, row)
	if pairs > 0 || at == 0 {
		at = decodeHeader(data, row, pairs, at)
	}
	if at == 0 || at == len(data) || row.Type == timeline.Nop && !isNopBody(data[at:]) {
		return at
	}
	size := decodeBody(data[at:], row)
	if size == 0 {
		return 0
	}
	return at + size
}

// isNopBody tells the {space id} that Tarantool 1.9 wrote after a NOP from the next header.
func isNopBody(data []byte) bool { return len(data) > 1 && data[0] == 0x81 && data[1] == keySpace }

// Nearly every header in a large file begins in one of two ways, with a short map:
//
//	xlog      map | 00 type | 02 origin | 03 ce lsn (4) | 04 cb time (8)
//	snapshot  map | 00 type |             03 ce lsn (4) | 04 cb time (8)
const (
	xlogStartMask, xlogStart, xlogStartSize = 0xf0ff80ff80ffff00, 0x800000020003ce00, 21
	snapStartMask, snapStart, snapStartSize = 0xffff80ffff000000, 0x83000003ce000000, 19
	timestampHead                           = keyTimestamp<<8 | float64Tag
)

// decodeUsualStart returns how many pairs of the header are left, and where. The place is zero if it starts otherwise.
func decodeUsualStart(data []byte, row *timeline.Row) (pairs, at int) {
	if len(data) < xlogStartSize {
		return 0, 0
	}
	var rest []byte // from the LSN on
	switch start := binary.BigEndian.Uint64(data); {
	case start&xlogStartMask == xlogStart && data[0] >= 0x84 && int(data[4]) < origins && binary.BigEndian.Uint16(data[11:]) == timestampHead:
		row.Origin, rest, pairs, at = timeline.ReplicaID(data[4]), data[7:xlogStartSize], int(data[0]-0x84), xlogStartSize
	case start&snapStartMask == snapStart && binary.BigEndian.Uint16(data[9:]) == timestampHead:
		rest, at = data[5:snapStartSize], snapStartSize
	default:
		return 0, 0
	}
	row.Type, row.LSN = timeline.RowType(data[2]), timeline.LSN(binary.BigEndian.Uint32(rest))
	row.TSN, row.Time = row.LSN, timeOf(math.Float64frombits(binary.BigEndian.Uint64(rest[6:])))
	return pairs, at
}

// decodeHeader takes up what decodeUsualStart has left.
func decodeHeader(data []byte, row *timeline.Row, pairs, at int) int {
	if at == 0 {
		var kind msgpack.Kind
		if kind, pairs, at = msgpack.Head(data); kind != msgpack.Map || pairs == 0 {
			return 0
		}
	}
	origin, sinceFirst := uint64(row.Origin), uint64(0)
	for range pairs {
		key, size := fixedUnsigned(data, at), 1
		if key >= fixedLimit {
			if key, size = msgpack.Unsigned(data[at:]); size == 0 {
				return 0
			}
		}
		at += size
		if key == keyTimestamp && len(data)-at >= 9 && data[at] == float64Tag {
			row.Time = timeOf(math.Float64frombits(binary.BigEndian.Uint64(data[at+1:])))
			at += 9
			continue
		}
		value, size := msgpack.Unsigned(data[at:])
		if size == 0 {
			if size = msgpack.Size(data[at:]); size == 0 || key == keyType || key == keyReplicaID || key == keyLSN {
				return 0
			}
		}
		at += size
		switch key {
		case keyType:
			row.Type = timeline.RowType(value)
		case keyReplicaID:
			origin = value
		case keyLSN:
			row.LSN = timeline.LSN(value)
		case keyGroupID:
			row.Local = value == localGroup
		case keyTSN:
			sinceFirst, row.Continued = value, true
		case keyFlags:
			row.Flags = uint8(value)
		}
	}
	if origin >= uint64(origins) || row.LSN < 0 {
		return 0
	}
	row.Continued = row.Continued && row.Flags&commitFlag == 0
	row.Origin, row.TSN = timeline.ReplicaID(origin), row.LSN-timeline.LSN(sinceFirst)
	return at
}

// decodeSpace is decodeUsualStart for a body: a short map, and a space whose id takes two bytes in an xlog and four in a snapshot.
func decodeSpace(data []byte, row *timeline.Row) (pairs, at int) {
	if len(data) >= 7 && data[0]-0x81 < 15 && data[1] == keySpace {
		switch pairs = int(data[0] - 0x81); data[2] {
		case uint16Tag:
			row.Space = uint32(binary.BigEndian.Uint16(data[3:]))
			return pairs, 5
		case uint32Tag:
			row.Space = binary.BigEndian.Uint32(data[3:])
			return pairs, 7
		}
	}
	return 0, 0
}

func decodeBody(data []byte, row *timeline.Row) int {
	pairs, at := decodeSpace(data, row)
	if at == 0 {
		var kind msgpack.Kind
		if kind, pairs, at = msgpack.Head(data); kind != msgpack.Map {
			return 0
		}
	}
	for range pairs {
		key, size := fixedUnsigned(data, at), 1
		if key >= fixedLimit {
			if key, size = msgpack.Unsigned(data[at:]); size == 0 {
				return 0
			}
		}
		at += size
		switch key {
		case keyTuple, keyKey, keyOps:
			size = msgpack.Size(data[at:])
			switch value := data[at : at+size : at+size]; {
			case key == keyKey:
				row.Key = value
			case key == keyOps || row.Type == timeline.Update:
				row.Ops = value
			default:
				row.Tuple = value
			}
		default:
			number := fixedUnsigned(data, at)
			if size = 1; number >= fixedLimit {
				if number, size = msgpack.Unsigned(data[at:]); size == 0 {
					size = msgpack.Size(data[at:])
				}
			}
			switch key {
			case keyIndexBase:
				row.IndexBase = int(int32(number))
			case keySpace:
				row.Space = uint32(number)
			case keyIndex:
				row.Index = uint32(number)
			}
		}
		if at += size; size == 0 {
			return 0
		}
	}
	row.Body = data[:at:at]
	return at
}

const fixedLimit = 0x80

// fixedUnsigned reads the one-byte form that nearly every key has, at the cost of no call. Anything else gives fixedLimit or more.
func fixedUnsigned(data []byte, at int) uint64 {
	if at < len(data) {
		return uint64(data[at])
	}
	return fixedLimit
}

// timeOf rounds to microseconds: a float64 of Unix seconds holds little more.
func timeOf(seconds float64) timeline.Time {
	if seconds > 0 && seconds < lastSecond {
		return timeline.Time(seconds*1e6+0.5) * 1000
	}
	return 0
}
