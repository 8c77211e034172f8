package timeline

import "bytes"

// Level is a record's severity on a scale common to all formats.
type Level uint8

// The levels, in rising order.
const (
	NoLevel Level = iota
	Trace
	Debug
	Info
	Warn
	Error
	Fatal
)

func (l Level) String() string {
	return [...]string{"", "trace", "debug", "info", "warn", "error", "fatal"}[l]
}

// Levels is a set of levels.
type Levels uint8

// With returns the set with one more level.
func (s Levels) With(level Level) Levels { return s | 1<<level }

// Has reports whether the set holds a level.
func (s Levels) Has(level Level) bool { return s&(1<<level) != 0 }

// Record is one entry of a text log, with its continuation lines. Its slices
// borrow the reader's buffer and are valid until the next record.
type Record struct {
	Line  int // of its first line, from 1
	Stamp Stamp
	Level Level

	Logger  []byte // logger, component or fiber
	Writer  []byte // tells writers within one file apart: a node name, a pid
	Message []byte // from after the header to the end of the last line
	Text    []byte // the whole record, less the prefixes of log collectors
	Starts  bool   // the first record of a process

	Label   []byte // container, pod or host named by a collector's prefix
	Program []byte // syslog tag
}

// Headline is the first line of the message, without surrounding blanks.
func (r *Record) Headline() []byte {
	line := r.Message
	if end := bytes.IndexByte(line, '\n'); end >= 0 {
		line = line[:end]
	}
	return bytes.TrimSpace(line)
}
