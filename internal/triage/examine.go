package triage

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/replforensics/replforensics/internal/show/redact"
	"github.com/replforensics/replforensics/internal/triage/paste"
	"github.com/replforensics/replforensics/internal/triage/ticket"
	"github.com/replforensics/replforensics/internal/triage/wording"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

// trackerKey is an id that tells nothing of the customer, and that the reader needs.
var trackerKey = regexp.MustCompile(`^([A-Z][A-Z0-9]*-)?\d+$`)

const longestTitle = 200

// examiner holds what all tickets of a run share.
type examiner struct {
	Options
	leads *wording.Finder
}

func (e *examiner) examine(ctx context.Context, t *ticket.Ticket) Result {
	content := paste.Separate(t.Texts)
	evidence := e.analyze(ctx, t, content)
	redactor, namer := evidence.redactor, evidence.redactor
	if e.Redact && len(t.Attachments) > 0 {
		namer = redact.For(nil, t.ID, t.Title, content.Prose) // the evidence's tokens would call every such ticket path-A
	}
	result := Result{
		ID: redactedID(t, namer), Source: namer.Path(t.Source), Title: redactor.Text(titleOf(t, content.Prose)),
		Data: []report.Account{}, Words: []string{}, Findings: []report.Finding{}, Warnings: evidence.warnings,
		evidence: evidence.answer, unexplained: evidence.unexplained, analysis: evidence.analysis,
	}
	switch {
	case t.Err != nil:
		result.Error = redactor.Text(t.Err.Error())
	case evidence.answer == nil && len(t.Texts) == 0 && t.Title == "" && len(t.Attachments) > 0:
		result.Error = "neither text nor evidence in a known format"
	}
	for _, problem := range problemsOf(t, content, evidence) {
		result.warn(problem)
	}
	if result.Error != "" {
		result.warn(result.Error)
	}

	if evidence.answer != nil {
		result.Data = report.PublicData(evidence.answer.Data)
		result.Findings = append(result.Findings, evidence.answer.Findings...)
	}
	if len(result.Findings) > 0 {
		result.Detector, result.Verdict = nullable(result.Findings[0].Detector), nullable(result.Findings[0].Verdict)
	} else if found, ok := e.leads.Find(t.Title, content.Prose, evidence.systems); ok {
		result.Detector, result.Verdict = nullable(found.Detector.ID), lead
		for _, words := range found.Words {
			result.Words = append(result.Words, redactor.Text(words))
		}
	}
	result.Summary = result.summarize(evidence.err != nil)
	if result.Detector != "" || result.evidence != nil {
		result.Request = draftReply(&result, detectorNamed(e.Detectors, string(result.Detector)), len(t.Linked) > 0)
	}
	return result
}

// problemsOf says, redacted, what of a ticket was not checked.
func problemsOf(t *ticket.Ticket, content paste.Content, found evidence) (problems []string) {
	if found.unrecognised {
		problems = append(problems, fmt.Sprintf("nothing in %s was recognised", phrase.Count(len(t.Attachments), "attachment")))
	}
	for _, warning := range t.Warnings {
		problems = append(problems, found.redactor.Text(warning))
	}
	for _, name := range t.Linked {
		problems = append(problems, "attachment not included: "+found.redactor.Path(name))
	}
	if content.Omitted > 0 {
		problems = append(problems, fmt.Sprintf("too many pasted dumps and errors: the last %d were not read; attach them as files", content.Omitted))
	}
	if found.err != nil {
		problems = append(problems, "its evidence could not be analyzed: "+found.redactor.Text(found.err.Error()))
	}
	return problems
}

func redactedID(t *ticket.Ticket, redactor *redact.Redactor) string {
	switch {
	case trackerKey.MatchString(t.ID):
		return t.ID
	case t.ID == path.Base(t.Source):
		return path.Base(redactor.Path(t.Source))
	default:
		return redactor.Text(t.ID)
	}
}

// titleOf falls back on the first words of a ticket that has no title.
func titleOf(t *ticket.Ticket, prose string) string {
	title := t.Title
	if title == "" {
		title, _, _ = strings.Cut(strings.TrimSpace(prose), "\n")
	}
	return plain.Shorten(plain.MaskSecrets(strings.TrimSpace(title)), longestTitle)
}
