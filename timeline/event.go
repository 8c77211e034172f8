package timeline

// Kind names a type of event, such as "xdcr.backfill-raised".
type Kind string

// Payload is the typed content of an event. Each type has one Kind, which its
// zero value reports too.
type Payload interface {
	Kind() Kind
}

// Notable is a payload worth showing when no signature matches: a restart, a
// change of role, a replication error. Equal headlines are folded.
type Notable interface {
	Payload
	Headline() string
}

// Aging is a payload that tells which of two dumps of one node was taken later.
type Aging interface {
	Payload
	// Age returns numbers that grow with time, the most telling first, or nil.
	Age() []int64
}

// Counting is a payload with a number that grows while its server runs. It tells
// which of two parts of a log was written later, where the clock cannot.
type Counting interface {
	Payload
	// Counter returns what is counted, and the count. Zero says nothing.
	Counter() (of string, count int64)
}

// Unexplained is an error-level record about replication that no other entry of
// its log's catalogue understands. A fault could hide behind it.
type Unexplained struct {
	Text string `json:"text"`
}

// Kind implements Payload.
func (Unexplained) Kind() Kind { return "log.unexplained-error" }

// Headline implements Notable.
func (u Unexplained) Headline() string { return u.Text }

// Place locates a record or a WAL row, so that it can be cited.
type Place struct {
	Source  *Source
	Node    *Node
	Time    Time  // on the common timeline
	Line    int   // in a text source, from 1
	Offset  int64 // in a WAL file: of the block that holds the row
	Ordinal int   // of the row within that block, from 0
}

// Known reports whether p points anywhere.
func (p Place) Known() bool { return p.Source != nil }

// FileLine is the line to cite. Line is what orders records, and what a Stream's lines are counted in.
func (p Place) FileLine() int {
	if s := p.Source; s != nil && p.Line > s.FileEnd && p.Line-s.FileEnd <= len(s.FileLines) {
		return int(s.FileLines[p.Line-s.FileEnd-1])
	}
	return p.Line
}

// Event is a record that means something to a detector.
type Event struct {
	Place
	Stamp   Stamp
	Stream  *Stream
	Payload Payload
}
