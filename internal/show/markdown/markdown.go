// Package markdown writes the root-cause report that can be sent to a customer.
package markdown

import (
	"cmp"
	_ "embed"
	"io"
	"math"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/plain"
)

const (
	maxQuoteBytes = 1500
	maxKeys       = 100
	maxSubjects   = 20
)

// Each value in the template that can come from the input passes through
// text, paragraphs, code or fenced.
//
//go:embed report.md.tmpl
var source string

var layout = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("report").Funcs(template.FuncMap{
		"text": text, "paragraphs": paragraphs, "code": code, "fenced": fenced,
		"join":    strings.Join,
		"period":  report.Span,
		"system":  report.SystemName,
		"shorten": func(quote string) string { return plain.Shorten(quote, maxQuoteBytes) },
		"facts":   factsOf,
		"inTime":  inTime,
		"label":   report.Label, "subjects": report.Subjects, "keyNames": report.KeyNames, "told": told,
		"some":     func(names []string) []string { return names[:min(len(names), maxKeys)] },
		"unlisted": func(a report.Account) int64 { return a.Count - int64(min(len(a.Keys)+len(a.Docs), maxKeys)) },
		"number":   func(index int) int { return index + 1 },
	}).Parse(source))
})

// Write writes a report, signed with the version of this program.
func Write(w io.Writer, answer *report.Report, version string) error {
	return layout().Execute(w, struct {
		*report.Report
		Version string
	}{answer, version})
}

// told is how many subjects of a status get a section. The rest take one line.
func told(group report.StatusGroup) int {
	if len(group.Accounts) > 1 && group.Status.Compare(detectors.Unknown) > 0 {
		return 0
	}
	return min(len(group.Accounts), maxSubjects)
}

type step struct {
	report.Evidence
	Number int
}

// inTime numbers steps and sorts them by time, those without one last.
func inTime(evidence []report.Evidence) []step {
	steps := make([]step, len(evidence))
	for i := range evidence {
		steps[i] = step{evidence[i], i + 1}
	}
	slices.SortStableFunc(steps, func(a, b step) int {
		return cmp.Compare(cmp.Or(a.Time, math.MaxInt64), cmp.Or(b.Time, math.MaxInt64))
	})
	return steps
}
