// Package parsers says what a text format must offer. Each format is a
// package below this one. Archives, encodings, line ends, colour codes and the
// prefixes of log collectors are gone before a format sees any text.
package parsers

import (
	"io"
	"iter"

	"github.com/replforensics/replforensics/timeline"
)

// Log is a grammar of log records. Its functions keep no state between
// records, so that the blocks of one file can be read in parallel.
type Log struct {
	Name   string
	System timeline.System

	// Marks are words of at least three bytes, of which nearly every record has one however it is wrapped or
	// escaped. They find a log behind other text and in exports. WeakMarks are those that other text has too.
	Marks, WeakMarks []string

	// Header reports whether line opens a record. If so it sets the fields
	// that the line gives, with Message as a suffix of line; if not it leaves
	// record alone. Stamp, Label, Writer and Program may come set from a
	// collector's prefix. It runs on every line and must not allocate.
	Header func(line []byte, record *timeline.Record) bool

	// Headless, if set, reports whether text that follows no header is
	// nevertheless from this format, as a pasted exception may be.
	Headless func(text []byte) bool

	// Unfold, if set, turns the Message of a whole record from its written
	// form, such as JSON, into what the plain layout would have held.
	Unfold func(record *timeline.Record)

	// Match returns the entry of Messages that a whole record, not yet
	// unfolded, belongs to, or nil. It runs on every record and must not allocate.
	Match func(record *timeline.Record) *Message

	Messages []*Message

	// WriterIsPID says that a record's Writer is a process id, so that each new one opens with a record that Starts.
	WriterIsPID bool

	// Omits, if set, reports whether the first records of a file, not yet unfolded,
	// lack lines that the server always writes with them. The file then counts as filtered.
	Omits func(records iter.Seq[*timeline.Record]) bool
}

// Message is one entry of a log's catalogue. Its functions get an unfolded
// record and must copy what they keep.
type Message struct {
	// Zero is the zero value of what Decode returns; nil if there is no Decode.
	Zero timeline.Payload

	// Decode returns false if the record is this message but is cut short or
	// garbled, which counts as damage to the source.
	Decode func(record *timeline.Record) (timeline.Payload, bool)

	// Identify, if set, returns what the record says about who is who. It is
	// called for a sample of the matching records.
	Identify func(record *timeline.Record) []timeline.Identity

	// SeldomRead marks a frequent event that detectors ask for only after a fault, so the index keeps no copy of it.
	SeldomRead bool
}

// Event makes the catalogue entry of a message that decodes to a P.
func Event[P timeline.Payload](decode func(record *timeline.Record) (P, bool)) *Message {
	var zero P
	return &Message{
		Zero:   zero,
		Decode: func(record *timeline.Record) (timeline.Payload, bool) { return decode(record) },
	}
}

// Document is a format that is read as a whole: API output, a console dump.
// Its text may stand among prompts, prose, logs and other documents.
type Document struct {
	Name   string
	System timeline.System

	// Sniff reports whether head, the start of a text, may hold such a
	// document. It runs on every text file.
	Sniff func(head []byte) bool

	// FileName, if set, also offers Parse every file whose base name starts so,
	// in any letter case, for a document that may be too short to recognise.
	FileName string

	// Parse reports in input order. An error means that reading r failed.
	Parse func(r io.Reader, out Sink) error

	// Payloads holds the zero value of each payload that Parse reports.
	Payloads []timeline.Payload
}

// Sink takes what a document holds. Lines count from 1. A writer tells apart
// the nodes within one file, as a console prompt does, and may be empty.
type Sink interface {
	Event(writer string, line int, stamp timeline.Stamp, payload timeline.Payload)
	Identity(writer string, line int, identity timeline.Identity)
	// Damage reports a part that belongs to the format and could not be read.
	Damage(line int, message string)
}
