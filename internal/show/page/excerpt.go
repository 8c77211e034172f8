package page

import (
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
)

const (
	neighbours     = 3 // lines or rows on each side of a cited one
	maxCitedLines  = 12
	citedBytes     = 2000
	neighbourBytes = 400
)

// excerptLine is a line of a log or a row of a WAL.
type excerptLine struct {
	Line   int
	Offset int64
	Text   string
	Cited  bool
}

func newExcerptLine(at timeline.Place, text string, cited bool) excerptLine {
	limit := neighbourBytes
	if cited {
		limit = citedBytes
	}
	return excerptLine{at.Line, at.Offset, plain.Shorten(text, limit), cited}
}

// excerpt returns the record that a step cites, among its neighbours.
func (c *collector) excerpt(step report.Evidence) []excerptLine {
	source := c.sources[step.Source]
	if source == nil {
		return nil
	}
	for _, stream := range source.Streams {
		if node := c.nodes[step.Node]; stream.WAL != nil && node != nil {
			return c.rowsAround(step, node, stream.WAL)
		}
	}
	// A dump may hold all its keys on one line, where redaction cannot tell them from words.
	if step.Line == 0 || c.redactor != nil && slices.ContainsFunc(source.Streams, func(stream *timeline.Stream) bool { return stream.Dump }) {
		return nil
	}
	return c.linesAround(step, source)
}

func (c *collector) linesAround(step report.Evidence, source *timeline.Source) (excerpt []excerptLine) {
	first := max(1, step.Line-neighbours)
	lastCited := step.Line + min(strings.Count(step.Text, "\n"), maxCitedLines-1)
	for i, text := range c.in.Lines(source, first, lastCited+neighbours) {
		line := first + i
		excerpt = append(excerpt, newExcerptLine(timeline.Place{Line: line}, c.redactor.Text(text), step.Line <= line && line <= lastCited))
	}
	return excerpt
}

func (c *collector) rowsAround(step report.Evidence, node *timeline.Node, file *timeline.WALFile) (excerpt []excerptLine) {
	var places []timeline.Place
	precede := func(row *timeline.Row) {
		places = append(places[max(0, len(places)+1-neighbours):], file.PlaceOf(row, node))
	}
	if step.Time.Known() { // blocks have no link to the one before
		rows := c.in.RowsIn(node, file, timeline.Period{From: step.Time.Add(-time.Second), To: step.Time})
		for row := rows.Next(); row != nil && row.Offset < step.Offset; row = rows.Next() {
			precede(row)
		}
	}
	rows := c.in.RowsFrom(file, step.Offset)
	row := rows.Next()
	for ; row != nil && row.Offset == step.Offset && row.Ordinal < step.Row; row = rows.Next() {
		precede(row)
	}
	for after := 0; row != nil && after <= neighbours; after, row = after+1, rows.Next() {
		places = append(places, file.PlaceOf(row, node))
	}

	for _, place := range places {
		cited := place.Offset == step.Offset && place.Ordinal == step.Row
		excerpt = append(excerpt, newExcerptLine(place, c.redactor.Row(c.in.Quote(place)), cited))
	}
	if !slices.ContainsFunc(excerpt, func(line excerptLine) bool { return line.Cited }) {
		return nil // the step is about the file's header or its damage
	}
	return excerpt
}

// shows reports whether an excerpt already holds what a step quotes.
func shows(excerpt []excerptLine, quote string) bool {
	quote, _, _ = strings.Cut(quote, "\n")
	quote = strings.TrimSuffix(plain.Shorten(quote, neighbourBytes), "…")
	return slices.ContainsFunc(excerpt, func(line excerptLine) bool { return line.Cited && strings.Contains(line.Text, quote) })
}
