// Package xlog decodes Tarantool's xlog and snapshot files, formats 0.12 and 0.13.
//
// A file is a text header, blocks and, if it was closed, an end marker:
//
//	XLOG\n0.13\nInstance: …\nVClock: {…}\n\n | block | block | … | d5 10 ad ed
//
// A block is a 19-byte head and a payload, which the marker says is plain
// (d5 ba 0b ab) or one zstd frame (d5 ba 0b ba):
//
//	marker (4) | length | 0 | CRC-32C | padding | payload (length)
//
// The payload is whole rows, each a MsgPack header map and a body map. Blocks
// stand alone, so reading can start at any of them, and resumes after damage at
// the next one whose checksum holds.
package xlog
