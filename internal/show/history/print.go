package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/replforensics/replforensics/internal/show/redact"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
)

// Line is an Entry as it is printed. Its JSON names are a contract with users' scripts.
type Line struct {
	Time   timeline.Time `json:"time"`
	Node   string        `json:"node"`
	What   string        `json:"what"`
	Source string        `json:"source"`
	Line   int           `json:"line,omitempty"`
	Offset int64         `json:"offset,omitempty"`
}

// Lines prepares entries for printing. The redactor may be nil.
func Lines(entries []Entry, redactor *redact.Redactor, ofRows bool) []Line {
	lines := make([]Line, len(entries))
	for i, entry := range entries {
		line := Line{Time: entry.At.Time, Line: entry.At.FileLine(), Offset: entry.At.Offset}
		if ofRows {
			line.What = redactor.Row(entry.What)
		} else {
			line.What = redactor.Prose(entry.What)
		}
		if entry.At.Node != nil {
			line.Node = redactor.Text(entry.At.Node.Name)
		}
		if entry.At.Known() {
			line.Source = redactor.Path(entry.At.Source.Path)
		}
		lines[i] = line
	}
	return lines
}

// WriteJSONL writes one object for each line.
func WriteJSONL(w io.Writer, lines []Line) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	for _, line := range lines {
		if err := encoder.Encode(line); err != nil {
			return err
		}
	}
	return nil
}

// WriteText writes time, node and what happened in columns, each followed by its place.
func WriteText(w io.Writer, lines []Line) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, line := range lines {
		place := ""
		if line.Source != "" {
			place = "  (" + (&report.Evidence{Source: line.Source, Line: line.Line, Offset: line.Offset}).Where() + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", cmp.Or(line.Time.String(), "-"), plain.Line(line.Node), plain.Line(line.What+place))
	}
	return table.Flush()
}
