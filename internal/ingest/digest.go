package ingest

import (
	"github.com/cespare/xxhash/v2"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/logtext"
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

// Who is who is said at the start of a file or a process, and then only
// repeated. These many records of one message are asked, in each run.
const (
	identifyAtStart = 256
	identifyLater   = 8
)

// digest is what one block of text adds to its source's summary.
type digest struct {
	hash       uint64
	zeroLine   int
	headedFrom int
	runs       []logtext.Run
	tallies    []tally             // of each run
	documents  []*parsers.Document // that the first block may be part of
}

type tally struct {
	matches    map[int]*int64 // by index into logtext.Messages
	identities []timeline.Identity
}

func (d *digest) cleanAndRead(space *workspace, firstLine int, opening bool) {
	if space.block, d.zeroLine = logtext.Clean(space.block); d.zeroLine > 0 {
		d.zeroLine += firstLine - 1
	}
	d.read(space, firstLine, opening)
}

// read also leaves the block's excerpt in space.
func (d *digest) read(space *workspace, firstLine int, opening bool) {
	d.hash = xxhash.Sum64(space.block)
	records := space.splitter.Split(space.block, firstLine)
	d.runs = logtext.Runs(records)
	d.tallies = make([]tally, len(d.runs))
	space.excerpt, space.notable = space.excerpt[:0], space.notable[:0]
	for i := range records {
		record := &records[i]
		if d.headedFrom == 0 && !record.Headless {
			d.headedFrom = record.Line
		}
		if message, ok := record.Match(); ok {
			if logtext.Messages[message].Decode != nil {
				space.excerpt = space.excerpt.Append(record, message)
			}
			if logtext.IsNotable(message) {
				space.notable = space.notable.Append(record, message)
			}
			d.tallies[record.Run].count(record, message, opening || d.runs[record.Run].Starts)
		}
	}
	// A paste may hold a dump among records. A long log is spared the search.
	if longLog := d.headedFrom == 1 && len(space.block) > logtext.BlockSize*7/8; firstLine > 1 || longLog {
		return
	}
	for _, document := range catalog.Documents {
		if document.Sniff(space.block) {
			d.documents = append(d.documents, document)
		}
	}
}

func (t *tally) count(record *logtext.Record, message int, atStart bool) {
	matches := t.matches[message]
	if matches == nil {
		if t.matches == nil {
			t.matches = map[int]*int64{}
		}
		matches = new(int64)
		t.matches[message] = matches
	}
	*matches++
	identify := logtext.Messages[message].Identify
	if identify == nil || *matches > identifyAtStart || *matches > identifyLater && !atStart {
		return
	}
	record.Unfold()
	for _, identity := range identify(&record.Record) {
		if n := len(t.identities); n == 0 || t.identities[n-1] != identity {
			t.identities = append(t.identities, identity)
		}
	}
}
