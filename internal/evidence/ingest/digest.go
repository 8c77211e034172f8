package ingest

import (
	"bytes"
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
)

// Who is who is said at the start of a file or a process, and then only
// repeated. These many records of one message are asked, in each run.
const (
	identifyAtStart = 256
	identifyLater   = 8
)

// castagnoli is the checksum that processors compute fastest. With the length, it tells copies from other blocks.
var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// digest is what one block of text adds to its source's summary.
type digest struct {
	hash       uint64
	zeroLine   int
	headedFrom int
	runs       []logtext.Run
	tallies    []tally // of each run
	drops      []logtext.Drop

	stepsUp, stepsDown int           // of the time, from record to record
	flaw               timeline.Flaw // of the whole source
	mayBeWrapped       bool          // its first record may be a field of something else
}

// match is a record of a known message.
type match struct {
	record  *logtext.Record
	message int // index into logtext.Messages
}

func (m match) isEvent() bool { return logtext.Messages[m.message].Decode != nil }

func (m match) isSeldomRead() bool { return logtext.Messages[m.message].SeldomRead }

type messageCount struct {
	message int // index into logtext.Messages
	count   int64
}

type tally struct {
	matches    []messageCount // a run has few kinds of message
	identities []timeline.Identity
	cutLine    int // of the first record that lacks its end
}

func (d *digest) clean(space *workspace, firstLine int) {
	if space.block, d.zeroLine = logtext.Clean(space.block); d.zeroLine > 0 {
		d.zeroLine += firstLine - 1
	}
}

// read also leaves the block's excerpt in space.
func (d *digest) read(space *workspace, firstLine int, opening bool) {
	d.hash = uint64(len(space.block))<<32 | uint64(crc32.Checksum(space.block, castagnoli))
	records := space.splitter.Split(space.block, firstLine)
	d.runs = logtext.Runs(records)
	d.tallies = make([]tally, len(d.runs))
	if opening {
		d.flaw = logtext.FlawOf(records)
	} else if logtext.HasOmission(records) {
		d.flaw.Cause = timeline.Filtered
	}
	d.stepsUp, d.stepsDown = logtext.Steps(records)
	d.mayBeWrapped = space.splitter.Collected || len(records) > 0 && bytes.HasPrefix(records[0].Text, []byte("{"))
	if space.splitter.Collected || logtext.EndsInUnit(records) {
		d.drops = logtext.Drops(space.block, firstLine, records)
	}
	space.matches = space.matches[:0]
	for i := range records {
		record := &records[i]
		if d.headedFrom == 0 && !record.Headless {
			d.headedFrom = record.Line
		}
		// The last record may go on in the next file, and a cut line may end within a number.
		if i < len(records)-1 && record.IsCut() {
			tally := &d.tallies[record.Run]
			if tally.cutLine = cmp.Or(tally.cutLine, record.Line); !bytes.Contains(record.Text, []byte(`"stacktrace"`)) {
				continue
			}
		}
		if message, ok := record.Match(); ok {
			space.matches = append(space.matches, match{record, message})
		}
	}
	space.makeExcerpts()
	for _, match := range space.matches {
		run := match.record.Run
		d.tallies[run].count(match.record, match.message, opening || d.runs[run].Starts)
	}
	for i := 1; i < len(d.tallies); i++ { // each start of a crash loop says the same
		if before := d.tallies[i-1].identities; slices.Equal(before, d.tallies[i].identities) {
			d.tallies[i].identities = before
		}
	}
}

// makeExcerpts copies events where they are rare, so that reading them costs no
// block. Where they fill much of it, pointing into the block costs less.
func (w *workspace) makeExcerpts() {
	eventBytes := 0
	for _, match := range w.matches {
		if match.isEvent() && !match.isSeldomRead() {
			eventBytes += len(match.record.Text)
		}
	}
	dense := eventBytes > len(w.block)/8
	w.excerpt, w.notable = w.excerpt[:0], w.notable[:0]
	for _, match := range w.matches {
		var pointInto []byte
		if dense || match.isSeldomRead() {
			pointInto = w.block
		}
		if match.isEvent() {
			w.excerpt = w.excerpt.Append(match.record, match.message, pointInto)
		}
		if logtext.IsNotable(match.message) {
			w.notable = w.notable.Append(match.record, match.message, nil)
		}
	}
}

func (t *tally) count(record *logtext.Record, message int, atStart bool) {
	at := slices.IndexFunc(t.matches, func(m messageCount) bool { return m.message == message })
	if at < 0 {
		at, t.matches = len(t.matches), append(t.matches, messageCount{message: message})
	}
	t.matches[at].count++
	matches := t.matches[at].count
	identify := logtext.Messages[message].Identify
	if identify == nil || matches > identifyAtStart || matches > identifyLater && !atStart {
		return
	}
	record.Unfold()
	for _, identity := range identify(&record.Record) {
		if n := len(t.identities); n == 0 || t.identities[n-1] != identity {
			t.identities = append(t.identities, identity)
		}
	}
}
