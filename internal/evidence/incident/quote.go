package incident

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/wal"
)

// longestQuote holds a record with an entry for each vBucket, or a deep stack trace.
const longestQuote = 64 << 10

func quoted(text []byte) string {
	// Masking comes first, so that the cut leaves no half of a password.
	return plain.Shorten(plain.MaskSecrets(string(text[:min(len(text), 2*longestQuote)])), longestQuote)
}

// Lines returns the lines numbered from first to last of a text source, as
// far as it has them. Passwords are masked.
func (in *Incident) Lines(of *timeline.Source, first, last int) (lines []string) {
	stored := in.stored[of].stored
	if stored.WAL || stored.Binary != nil {
		return nil
	}
	space := spareBuffers.Get().(*buffers)
	defer spareBuffers.Put(space)
	for block := ingest.BlockAt(stored, int64(first)); block < len(stored.Starts) && stored.Starts[block] <= int64(last); block++ {
		var err error
		if space.block, err = in.index.Block(stored.ID, block, space.block); !in.usable(err) {
			break
		}
		number := int(stored.Starts[block])
		for line := range bytes.Lines(space.block) {
			if first <= number && number <= last {
				lines = append(lines, quoted(bytes.TrimSuffix(line, []byte("\n"))))
			}
			number++
		}
	}
	return lines
}

// Quote returns the record or the row at a place. Passwords are masked.
func (in *Incident) Quote(at timeline.Place) string {
	source := in.stored[at.Source]
	switch {
	case source == nil, source.stored.Binary != nil:
		return ""
	case source.stored.WAL:
		return in.quoteRow(source.summary.Streams[0].WAL, at)
	}
	if text, found := in.quoteRecord(source, at.Line); found {
		return text
	}
	return strings.Join(in.Lines(at.Source, at.Line, at.Line), "")
}

// quotedBlocks keeps the blocks that were split last, as thousands of findings may cite the same few.
type quotedBlocks struct {
	sync.Mutex
	recent []*splitBlock // oldest first
}

type splitBlock struct {
	buffers
	source  *source
	number  int
	records []logtext.Record
}

func (in *Incident) quoteRecord(source *source, line int) (text string, found bool) {
	in.quoted.Lock()
	defer in.quoted.Unlock()
	records := source.rejoined.records
	if !source.rejoined.replaces(line) {
		records = in.recordsOfBlock(source, source.summary.BlockAt(line))
	}
	if i, found := slices.BinarySearchFunc(records, line, func(r logtext.Record, line int) int { return r.Line - line }); found {
		return quoted(records[i].Text), true
	}
	return "", false
}

func (in *Incident) recordsOfBlock(source *source, number int) []logtext.Record {
	const kept = 8
	recent, block := in.quoted.recent, &splitBlock{}
	at := slices.IndexFunc(recent, func(b *splitBlock) bool { return b.source == source && b.number == number })
	if at >= 0 || len(recent) == kept {
		block = recent[max(at, 0)]
		recent = slices.Delete(recent, max(at, 0), max(at, 0)+1)
	}
	recent = append(recent, block)
	if in.quoted.recent = recent; at < 0 {
		var err error
		block.source, block.number = source, number
		block.records, err = in.split(source, number, &block.buffers)
		in.usable(err)
	}
	return block.records
}

func (in *Incident) quoteRow(file *timeline.WALFile, at timeline.Place) string {
	rows := in.RowsFrom(file, at.Offset)
	for row := rows.Next(); row != nil && row.Offset == at.Offset; row = rows.Next() {
		if row.Ordinal == at.Ordinal {
			return quoted([]byte(wal.Describe(row, in.Schema(at.Node))))
		}
	}
	return "VClock: " + file.Start.String()
}
