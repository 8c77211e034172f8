package triage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/show/page"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// Queue is the answer of one run.
type Queue struct {
	Tickets []*Result // worst first, and otherwise in the order read
}

// Result is the answer for one ticket. Its JSON names are a contract with users' scripts.
type Result struct {
	ID       string           `json:"id"`
	Source   string           `json:"source"`
	Title    string           `json:"title"`
	Data     []report.Account `json:"data"` // worst first; empty without evidence
	Detector nullable         `json:"detector"`
	Verdict  nullable         `json:"verdict"`
	Words    []string         `json:"words"` // of a lead
	Summary  string           `json:"summary"`
	Findings []report.Finding `json:"findings"`
	Request  string           `json:"request"`
	Warnings []report.Warning `json:"warnings"`
	Error    string           `json:"error,omitempty"` // why it could not be read

	evidence    *report.Report // nil without any
	unexplained []string       // its error records that no parser understands, quoted
	analysis    *page.Analysis
}

// nullable is a string that is null in JSON when it is empty.
type nullable string

func (n nullable) MarshalJSON() ([]byte, error) {
	if n == "" {
		return []byte("null"), nil
	}
	return json.Marshal(string(n))
}

// What a row of the table says of a ticket, besides the verdicts of findings.
const (
	lead       = "lead"
	unreadable = "unreadable"
	noMatch    = "no match"
)

var standings = []string{string(detectors.Confirmed), string(detectors.Suspected), lead, unreadable, noMatch}

func (r *Result) standing() string {
	if r.Error != "" {
		return unreadable
	}
	return cmp.Or(string(r.Verdict), noMatch)
}

func (r *Result) severity() detectors.Severity {
	if len(r.Findings) == 0 {
		return ""
	}
	return r.Findings[0].Severity
}

func (r *Result) status() detectors.DataStatus {
	if r.evidence == nil {
		return detectors.Unknown
	}
	return r.evidence.Status()
}

// isBlank reports whether nothing in the ticket bears on replication.
func (r *Result) isBlank() bool { return r.evidence == nil && r.Detector == "" }

// dataCell is the data verdict in a table.
func (r *Result) dataCell() string {
	if r.isBlank() {
		return ""
	}
	return string(r.status())
}

func (r *Result) warn(message string) {
	r.Warnings = append(r.Warnings, report.Warning{Source: r.Source, Message: message})
}

// worstFirst orders by the data verdict, then by how well the cause is known. Blank tickets come last.
func worstFirst(a, b *Result) int {
	switch {
	case a.isBlank() && !b.isBlank():
		return 1
	case b.isBlank() && !a.isBlank():
		return -1
	}
	return cmp.Or(
		a.status().Compare(b.status()),
		slices.Index(standings, a.standing())-slices.Index(standings, b.standing()),
		report.CompareSeverity(a.severity(), b.severity()),
		len(b.unexplained)-len(a.unexplained),
	)
}

// Unreadable reports whether not one ticket could be read.
func (q *Queue) Unreadable() bool {
	return !slices.ContainsFunc(q.Tickets, func(r *Result) bool { return r.Error == "" })
}

// headline is "12 tickets: 2 confirmed, 10 no match".
func (q *Queue) headline() string {
	return phrase.Count(len(q.Tickets), "ticket") + ": " + strings.Join(tally(q.Tickets), ", ")
}

func tally(results []*Result) (parts []string) {
	counts := map[string]int{}
	for _, result := range results {
		counts[result.standing()]++
	}
	for _, standing := range standings {
		switch count := counts[standing]; {
		case count == 0:
		case standing == lead:
			parts = append(parts, phrase.Count(count, lead))
		default:
			parts = append(parts, fmt.Sprint(count, " ", standing))
		}
	}
	return parts
}

// warnings returns those of all tickets, each naming its ticket where the source alone does not.
func (q *Queue) warnings() []report.Warning {
	all := []report.Warning{}
	for _, result := range q.Tickets {
		for _, warning := range result.Warnings {
			if !strings.Contains(warning.Source, result.ID) {
				warning.Message = result.ID + ": " + warning.Message
			}
			all = append(all, warning)
		}
	}
	return all
}

// detectorNamed returns nil if there is none.
func detectorNamed(all []*detectors.Detector, id string) *detectors.Detector {
	if at := slices.IndexFunc(all, func(d *detectors.Detector) bool { return d.ID == id }); at >= 0 {
		return all[at]
	}
	return nil
}
