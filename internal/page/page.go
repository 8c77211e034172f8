// Package page writes analyses as one HTML file that needs no network.
package page

import (
	"errors"
	"io"

	"github.com/replforensics/replforensics/internal/incident"
	"github.com/replforensics/replforensics/internal/redact"
	"github.com/replforensics/replforensics/internal/report"
)

// Page is one analysis, or a queue of cases under a table. All its text is
// plain, and is escaped when written.
type Page struct {
	Title    string
	Summary  string
	Columns  []string // of the queue's table; without any, the cases are shown unfolded
	Cases    []Case
	Warnings []report.Warning
}

// Case is one body of evidence, such as a ticket.
type Case struct {
	Heading  string
	Cells    []string // its row of the table; the first links to the case
	Summary  []string // paragraphs
	Reply    string   // a draft, shown as written
	Analysis *Analysis
}

// Analysis is what a page shows of an incident. It is small, and outlives the incident.
type Analysis struct{}

// Collect gathers what the page needs while the incident is open. It takes the
// report unredacted. The redactor may be nil.
func Collect(in *incident.Incident, answer *report.Report, redactor *redact.Redactor) *Analysis {
	return nil
}

// Write writes the page.
func (p *Page) Write(w io.Writer) error { return errors.ErrUnsupported }
