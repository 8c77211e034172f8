package triage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/show/page"
	"github.com/replforensics/replforensics/internal/show/redact"
	"github.com/replforensics/replforensics/internal/triage/paste"
	"github.com/replforensics/replforensics/internal/triage/ticket"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

const excerptCaveat = "It rests on lines pasted into the ticket; lines that were left out could change it."

const cutWarning = "the pasted log is cut, so nothing follows from a line's absence"

// evidence is what the detectors made of a ticket's pastes and attachments, redacted if that is asked for.
type evidence struct {
	answer       *report.Report // nil if nothing was recognised
	analysis     *page.Analysis
	systems      []timeline.System
	unexplained  []string // error records that no parser understands
	unrecognised bool     // the ticket has attachments, and none is in a known format
	warnings     []report.Warning
	redactor     *redact.Redactor
	err          error
}

// analyze runs the pipeline of `analyze` on one ticket. Most tickets have nothing for it to read.
func (e *examiner) analyze(ctx context.Context, t *ticket.Ticket, content paste.Content) (found evidence) {
	found.warnings = []report.Warning{}
	var in *incident.Incident
	if files := filesOf(t, content); len(files) > 0 {
		in, found.err = incident.FromFiles(ctx, files, e.Read)
	}
	if e.Redact {
		found.redactor = redact.For(in, t.ID, t.Title, content.Prose)
	}
	if in == nil {
		return found
	}
	defer func() { found.err = errors.Join(found.err, in.Close()) }()

	answer, err := in.Analyze(e.Detectors)
	if found.err = err; err != nil {
		return found
	}
	if e.ForPage && len(answer.Nodes) > 0 {
		found.analysis = page.CollectForQueue(in, answer, found.redactor)
		found.analysis.ChangeCitations(citations(content.Files).redacted(found.redactor))
	}
	answer = found.redactor.Report(citations(content.Files).inReport(answer, t.Source))
	answer.Findings = report.Public(answer.Findings)
	found.unexplained = unexplainedIn(in, found.redactor)
	found.warnings = append(found.warnings, answer.Warnings...)
	if len(answer.Nodes) > 0 {
		found.answer = answer
	} else if len(t.Attachments) > 0 && len(t.Texts) > 0 {
		found.unrecognised = true
	}
	for _, node := range answer.Nodes {
		found.systems = append(found.systems, node.System)
	}
	return found
}

func unexplainedIn(in *incident.Incident, redactor *redact.Redactor) (texts []string) {
	const readPerNode = 100
	for _, node := range in.AllNodes() {
		read := 0
		for event := range in.Events(node, timeline.Unexplained{}.Kind()) {
			if record, ok := event.Payload.(timeline.Unexplained); ok {
				texts = append(texts, plain.Quoted(redactor.Text(record.Text)))
			}
			if read++; read == readPerNode {
				break
			}
		}
	}
	return phrase.Distinct(texts)
}

func filesOf(t *ticket.Ticket, content paste.Content) (files []incident.File) {
	for _, attachment := range t.Attachments {
		files = append(files, incident.File(attachment))
	}
	for _, pasted := range content.Files {
		files = append(files, incident.File{
			Path: pasted.Path,
			Open: func() (io.ReadCloser, error) { return io.NopCloser(readerOf(pasted)), nil },
		})
	}
	return files
}

// readerOf ends a cut paste as a damaged file ends, so that no detector concludes anything from a record's absence.
func readerOf(pasted *paste.File) io.Reader {
	if pasted.Cut {
		return io.MultiReader(bytes.NewReader(pasted.Text), cutMark{})
	}
	return bytes.NewReader(pasted.Text)
}

type cutMark struct{}

func (cutMark) Read([]byte) (int, error) { return 0, errors.New(cutWarning) }

// citations turn places in restored pastes into the ticket's own lines.
type citations []*paste.File

func (c citations) find(path string) *paste.File {
	if i := slices.IndexFunc(c, func(file *paste.File) bool { return file.Path == path }); i >= 0 {
		return c[i]
	}
	return nil
}

// toTicket reports whether it changed anything.
func (c citations) toTicket(source *string, line *int) bool {
	file := c.find(*source)
	if file != nil {
		origin := file.Origin(*line)
		*source, *line = origin.Source, origin.Line
	}
	return file != nil
}

// redacted is toTicket for a page, whose paths are tokens already.
func (c citations) redacted(redactor *redact.Redactor) func(source *string, line *int) {
	return func(source *string, line *int) {
		for _, file := range c {
			if *source == redactor.Path(file.Path) {
				origin := file.Origin(*line)
				*source, *line = redactor.Path(origin.Source), origin.Line
				return
			}
		}
	}
}

// inReport changes a report in place.
func (c citations) inReport(answer *report.Report, ticketSource string) *report.Report {
	for i := range answer.Findings {
		finding, pasted := &answer.Findings[i], false
		for j := range finding.Evidence {
			pasted = c.toTicket(&finding.Evidence[j].Source, &finding.Evidence[j].Line) || pasted
		}
		if pasted {
			finding.Caveats = append(finding.Caveats, excerptCaveat)
		}
	}
	for _, account := range answer.Data {
		for i := range account.Evidence {
			c.toTicket(&account.Evidence[i].Source, &account.Evidence[i].Line)
		}
		for i := range account.Notices {
			c.toTicket(&account.Notices[i].Source, &account.Notices[i].Line)
		}
		for i, host := range account.CollectOn {
			if c.find(host+".txt") != nil {
				account.CollectOn[i] = everyNode // a paste may mix nodes, and names none
			}
		}
	}
	for _, node := range answer.Nodes {
		for i := range node.Notable {
			c.toTicket(&node.Notable[i].Source, &node.Notable[i].Line)
		}
	}
	for i, warning := range answer.Warnings {
		if file := c.find(warning.Source); file != nil && file.Cut {
			answer.Warnings[i] = report.Warning{Source: ticketSource, Message: cutWarning}
		} else if file != nil {
			answer.Warnings[i] = report.Warning{Source: ticketSource, Message: "in the pasted text, counting its lines alone: " + warning.Message}
		}
	}
	answer.Warnings = slices.Compact(answer.Warnings)
	return answer
}
