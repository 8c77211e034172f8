package listing

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/internal/chronicle"
	"github.com/replforensics/replforensics/internal/plain"
	"github.com/replforensics/replforensics/timeline"
)

// column is one field of JSONL and CSV. Its value is empty where an entry has none.
type column struct {
	name   string
	number bool
	value  func(*line) string
}

// columns are a contract with users' scripts. The first four are those that
// Timesketch asks for. Every line has every column, each of one type, and the
// event is JSON within a string: DuckDB and Timesketch fix a schema on the
// first lines that they see, and reject later ones that do not fit it.
var columns = []column{
	{"datetime", false, func(l *line) string { return l.Time.UTC().Format("2006-01-02T15:04:05.000000Z") }},
	{"timestamp", true, func(l *line) string { return strconv.FormatInt(l.Time.UTC().UnixMicro(), 10) }},
	{"timestamp_desc", false, timeMeaning},
	{"message", false, func(l *line) string { return cmp.Or(l.message, " ") }},
	{"node", false, func(l *line) string { return l.node }},
	{"system", false, func(l *line) string { return string(l.Node.System) }},
	{"medium", false, func(l *line) string { return string(l.Medium) }},
	{"stamp", false, ownStamp},
	{"level", false, func(l *line) string { return l.Level.String() }},
	{"logger", false, func(l *line) string { return l.logger }},
	{"source", false, func(l *line) string { return l.source }},
	{"line", true, func(l *line) string { return positive(l.Line) }},
	{"offset", true, func(l *line) string { return positive(l.Offset) }},
	{"op", false, ofRow(func(l *line) string { return l.Row.Op() })},
	{"space", false, ofRow(func(l *line) string { return l.redactor.Text(l.Row.SpaceName()) })},
	{"origin", true, ofRow(func(l *line) string { return strconv.Itoa(int(l.Row.Origin)) })},
	{"lsn", true, ofRow(func(l *line) string { return positive(l.Row.LSN) })},
	{"kind", false, func(l *line) string { return string(l.Kind) }},
	{"event", false, (*line).event},
	{"step", true, func(l *line) string { return positive(l.step) }},
}

// timeMeaning marks the epoch that stands in for a missing time, which Timesketch would refuse.
func timeMeaning(l *line) string {
	switch {
	case !l.Time.Known():
		return "Not a time"
	case l.Medium == chronicle.Log:
		return "Logged"
	}
	return "Written"
}

// ownStamp gives a yearless stamp its year, so that the column holds only dates.
func ownStamp(l *line) string {
	if l.Stamp.Form != timeline.Yearless {
		return l.Stamp.String()
	}
	dated := timeline.Clock{Year: l.Node.Clock.Year}
	return timeline.Stamp{Wall: dated.Place(l.Stamp), Form: timeline.Local}.String()
}

func positive[N ~int | ~int64](n N) string {
	if n <= 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

func ofRow(value func(*line) string) func(*line) string {
	return func(l *line) string {
		if l.Row == nil {
			return ""
		}
		return value(l)
	}
}

type jsonlPrinter struct {
	out  *bufio.Writer
	text []byte
}

func (p *jsonlPrinter) print(l *line) {
	text, separator := p.text[:0], byte('{')
	for _, c := range columns {
		text = append(append(append(text, separator, '"'), c.name...), '"', ':')
		switch value := c.value(l); {
		case value == "":
			text = append(text, "null"...)
		case c.number:
			text = append(text, value...)
		default:
			text = gjson.AppendJSONString(text, value)
		}
		separator = ','
	}
	p.text = append(text, '}', '\n')
	p.out.Write(p.text)
}

func (p *jsonlPrinter) finish() {}

type csvPrinter struct {
	out   *csv.Writer
	cells []string
}

func newCSVPrinter(out *bufio.Writer) *csvPrinter {
	p := &csvPrinter{out: csv.NewWriter(out)}
	for _, c := range columns {
		p.cells = append(p.cells, c.name)
	}
	p.write()
	return p
}

func (p *csvPrinter) print(l *line) {
	for i, c := range columns {
		p.cells[i] = plain.Cell(c.value(l))
	}
	p.write()
}

func (p *csvPrinter) write() { _ = p.out.Write(p.cells) } // the bufio.Writer below keeps the error

func (p *csvPrinter) finish() { p.out.Flush() }
