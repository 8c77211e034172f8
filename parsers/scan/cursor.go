package scan

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"unique"
	"unsafe"
)

// Cursor walks through a message. After a step fails all later ones do, so a
// decoder takes its steps and asks OK once.
type Cursor struct {
	rest   []byte
	failed bool
}

// At returns a cursor at the start of text.
func At(text []byte) Cursor { return Cursor{rest: text} }

// OK reports whether every step so far succeeded.
func (c *Cursor) OK() bool { return !c.failed }

// Rest returns what is not yet read.
func (c *Cursor) Rest() []byte { return c.rest }

func (c *Cursor) fail() { c.rest, c.failed = nil, true }

// Accept steps over literal if it comes next. Its absence is no failure.
func (c *Cursor) Accept(literal string) bool {
	if !HasPrefix(c.rest, literal) {
		return false
	}
	c.rest = c.rest[len(literal):]
	return true
}

// Expect steps over literal, which must come next.
func (c *Cursor) Expect(literal string) {
	if !c.Accept(literal) {
		c.fail()
	}
}

// Until returns the text before the next literal, and steps over both.
func (c *Cursor) Until(literal string) []byte {
	var at int
	if len(literal) == 1 { // five times in the header of each JSON record
		at = bytes.IndexByte(c.rest, literal[0])
	} else {
		at = Index(c.rest, literal)
	}
	if at < 0 {
		c.fail()
		return nil
	}
	before := c.rest[:at]
	c.rest = c.rest[at+len(literal):]
	return before
}

// SkipSpace steps over blanks and line breaks.
func (c *Cursor) SkipSpace() {
	n := 0
	for n < len(c.rest) && c.rest[n] <= ' ' {
		n++
	}
	c.rest = c.rest[n:]
}

// Word returns the text up to the next blank, line break or the end.
func (c *Cursor) Word() []byte {
	n := 0
	for n < len(c.rest) && c.rest[n] > ' ' {
		n++
	}
	word := c.rest[:n]
	if c.rest = c.rest[n:]; n == 0 {
		c.fail()
	}
	return word
}

// Uint reads a decimal number.
func (c *Cursor) Uint() uint64 {
	value, n := number(c.rest)
	if c.rest = c.rest[n:]; n == 0 {
		c.fail()
	}
	return value
}

// number reads the digits at the start of text. It uses no bytes if there are none, or too many.
func number(text []byte) (value uint64, used int) {
	const safeDigits = 19
	for used < 16 && len(text)-used >= 8 {
		part, digits := leadingDigits(binary.LittleEndian.Uint64(text[used:]))
		if value, used = value*powersOfTen[digits]+part, used+digits; digits < 8 {
			return value, used
		}
	}
	for ; used < len(text) && text[used]-'0' < 10; used++ {
		digit := uint64(text[used] - '0')
		if used >= safeDigits && value > (math.MaxUint64-digit)/10 {
			return 0, 0
		}
		value = value*10 + digit
	}
	return value, used
}

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// leadingDigits reads the bytes of a word at once, as a checkpoint lists a thousand long vbuuids.
func leadingDigits(word uint64) (value uint64, digits int) {
	const each = 0x0101010101010101
	word ^= '0' * each
	digits = bits.TrailingZeros64((word|(word+6*each))&(0xf0*each)) / 8
	word <<= uint(64 - 8*digits)
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return (word*10000 + word>>32) & 0xffffffff, digits
}

// HasPrefix is bytes.HasPrefix for a string.
func HasPrefix(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix
}

// Index is bytes.Index for a string.
func Index(text []byte, literal string) int {
	// Converting a literal of over 32 bytes would allocate.
	return bytes.Index(text, unsafe.Slice(unsafe.StringData(literal), len(literal)))
}

// Contains is bytes.Contains for a string.
func Contains(text []byte, literal string) bool { return Index(text, literal) >= 0 }

// Intern returns text as a string, allocating only for a value not in use. It
// suits the names that thousands of events repeat.
func Intern(text []byte) string {
	// unique.Make clones the string before it keeps it.
	return unique.Make(unsafe.String(unsafe.SliceData(text), len(text))).Value()
}
