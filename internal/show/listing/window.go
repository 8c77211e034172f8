package listing

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/replforensics/replforensics/internal/evidence/chronicle"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// Around selects the time of a finding's evidence, and a margin on each side.
// An end of the window that is already set stays.
func (l *Listing) Around(finding *report.Finding, margin time.Duration) error {
	if !finding.Start.Known() {
		return fmt.Errorf("the evidence of %s has no times; leave out --around to see all records", finding.ID)
	}
	window := &l.Selection.Window
	l.Finding, window.From, window.To = finding, cmp.Or(window.From, finding.Start.Add(-margin)), cmp.Or(window.To, finding.End.Add(margin))
	return nil
}

// Notes say what is shown and how its times were placed.
func (l *Listing) Notes() (notes []string) {
	if l.Finding != nil {
		shown := l.Redactor.Report(&report.Report{Findings: []report.Finding{*l.Finding}}).Findings[0]
		notes = append(notes, fmt.Sprintf("%s  %s", strings.ToUpper(string(shown.Verdict)), shown.Title))
		for i, step := range shown.Evidence {
			notes = append(notes, fmt.Sprintf("  %d. %s", i+1, step.Claim))
		}
	}
	if l.Selection.Window != (timeline.Period{}) {
		notes = append(notes, "Showing "+describe(l.Selection.Window))
	}
	for _, note := range l.Incident.ClockNotes() {
		notes = append(notes, l.Redactor.Prose(note))
	}
	return notes
}

// NothingSelected says what there would have been to select.
func (l *Listing) NothingSelected() string {
	var names []string
	for _, node := range l.Incident.AllNodes() {
		names = append(names, l.Redactor.Text(node.Name))
	}
	text := "no record is selected; the input has " + phrase.Some(names, 10)
	if period := chronicle.Period(l.Incident.AllNodes()); period.From.Known() {
		text += ", " + describe(period)
	}
	return text
}

func describe(window timeline.Period) string {
	var ends []string
	if window.From.Known() {
		ends = append(ends, "from "+window.From.UTC().Format(timeLayout))
	}
	if window.To.Known() {
		ends = append(ends, "until "+window.To.UTC().Format(timeLayout))
	}
	return strings.Join(ends, " ") + " UTC"
}
