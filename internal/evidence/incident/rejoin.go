package incident

import (
	"cmp"
	"reflect"
	"slices"
	"sort"

	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
)

// rejoinedRecord is a record that a rotation cut in two. The file with its start gets
// the whole record, and the next file loses the rest of it.
type rejoinedRecord struct {
	records []logtext.Record // replace the source's last record
	stream  int
	ownFrom int // the lines before this one belong to the previous file
}

func (s *rejoinedRecord) replaces(line int) bool {
	return line < s.ownFrom || len(s.records) > 0 && line >= s.records[0].Line
}

// rejoinRecords joins the text before each file's first header to the last record
// of the file before it, where that completes an event. A title does not.
func (in *Incident) rejoinRecords() {
	const nearest, searched = 8, 256 // with all nodes in one folder, the file before may be another node's
	var logs []*source               // by their end, latest first
	ends := map[*source]timeline.Time{}
	for _, s := range in.sources {
		if closing := s.closingStream(); closing != nil && s.FileEnd == 0 {
			logs, ends[s] = append(logs, s), closing.Last.Nominal()
		}
	}
	slices.SortStableFunc(logs, func(a, b *source) int { return cmp.Compare(ends[b], ends[a]) })
	for _, next := range in.sources {
		opening := next.streamAt(next.summary.HeadedFrom)
		if next.summary.HeadedFrom <= 1 || opening == nil || opening.First.Form == timeline.NoStamp {
			continue
		}
		ended := logs[sort.Search(len(logs), func(i int) bool { return ends[logs[i]] <= opening.First.Nominal().Add(timeline.Disorder) }):]
		candidates := slices.DeleteFunc(slices.Clone(ended[:min(searched, len(ended))]), func(s *source) bool { return !s.mayPrecede(next, opening) })
		for _, previous := range candidates[:min(nearest, len(candidates))] {
			if !previous.isOutranked(candidates, opening) && in.rejoin(previous, next) {
				break
			}
		}
	}
}

func (s *source) streamAt(firstLine int) *timeline.Stream {
	for _, stream := range s.Streams {
		if !stream.Dump && stream.FirstLine <= firstLine && firstLine <= stream.LastLine {
			return stream
		}
	}
	return nil
}

// closingStream returns the stream with the source's last record, or nil.
func (s *source) closingStream() (last *timeline.Stream) {
	for _, stream := range s.Streams {
		if !stream.Dump && stream.WAL == nil && (last == nil || stream.LastLine > last.LastLine) {
			last = stream
		}
	}
	return last
}

func (s *source) mayPrecede(next *source, opening *timeline.Stream) bool {
	closing := s.closingStream()
	if s == next || closing == nil || len(s.rejoined.records) > 0 || closing.Last.Form == timeline.NoStamp {
		return false
	}
	sameWriter := closing.Writer != "" && closing.Writer == opening.Writer && closing.Label == opening.Label
	return closing.Format == opening.Format && (sameWriter || s.folder() == next.folder()) &&
		closing.First.Nominal() <= opening.First.Nominal() && closing.Last.Nominal() <= opening.First.Nominal().Add(timeline.Disorder)
}

// isOutranked reports whether the writer of the next file wrote another file
// last. A trace joined to the wrong record would make an event that never was.
func (s *source) isOutranked(candidates []*source, opening *timeline.Stream) bool {
	own := s.closingStream()
	return opening.Writer != "" && slices.ContainsFunc(candidates, func(other *source) bool {
		theirs := other.closingStream()
		return other != s && theirs.Writer == opening.Writer && (own.Writer != opening.Writer || theirs.First.Nominal() > own.Last.Nominal())
	})
}

func (in *Incident) rejoin(previous, next *source) bool {
	var end, start buffers
	closing, err := in.split(previous, len(previous.summary.Starts)-1, &end)
	if !in.usable(err) || len(closing) == 0 {
		return false
	}
	opening, err := in.split(next, 0, &start)
	if !in.usable(err) {
		return false
	}
	last := closing[len(closing)-1]
	first := opening[slices.IndexFunc(opening, func(r logtext.Record) bool { return !r.Headless })]
	joined := slices.Concat(end.block[last.Offset:], start.block[:first.Offset])
	mended := new(logtext.Splitter).Split(joined, last.Line)
	before, _ := eventsIn(last)
	after, whole := eventsIn(mended...)
	if !whole || len(after) == 0 || reflect.DeepEqual(before, after) {
		return false
	}
	stream := previous.closingStream()
	for _, payload := range after[len(before):] {
		stream.Kinds[payload.Kind()]++
	}
	previous.rejoined.records, previous.rejoined.stream = mended, in.numbers[stream]
	next.rejoined.ownFrom = first.Line
	next.Streams = slices.DeleteFunc(next.Streams, func(s *timeline.Stream) bool { return !s.Dump && s.LastLine < first.Line })
	return true
}

// eventsIn decodes records, and reports whether none was garbled.
func eventsIn(records ...logtext.Record) (payloads []timeline.Payload, whole bool) {
	whole = true
	for _, record := range records {
		if message, matched := record.Match(); matched && messageKinds[message] != "" {
			record.Unfold()
			payload, ok := logtext.Messages[message].Decode(&record.Record)
			if whole = whole && ok; ok {
				payloads = append(payloads, payload)
			}
		}
	}
	return payloads, whole
}
