// Package text prints reports for a terminal.
package text

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/plain"
)

// Write writes the first screen: is data lost, which, what to do, why
// believe it, and what was not checked.
func Write(w io.Writer, r *report.Report, style Style) error {
	s := &screen{Style: style}
	s.verdict(r)
	s.WriteString(s.paint(r.Headline(), color.Bold) + "\n\n")
	s.findings(r.Findings)
	if len(r.Findings) == 0 && (!r.Settled() || s.Verbose) {
		s.paragraph("", r.AllQuiet())
		s.blankLine()
		s.notable(r.Nodes)
	}
	s.checks(r)
	s.items("Clocks       ", s.abridged(r.ClockNotes(), 6)...)
	var input []string
	for _, warning := range r.Warnings {
		input = append(input, warning.Source+": "+warning.Message)
	}
	if input = s.abridged(input, 10); r.Skipped.Files > 0 {
		input = append(input, r.Skipped.String())
	}
	s.items("Input        ", append(r.InputNotes(), input...)...)
	_, err := io.WriteString(w, strings.TrimRight(s.String(), "\n")+"\n")
	return err
}

func moreOf(count int) string { return fmt.Sprintf("and %d more (--verbose shows all)", count) }

func (s *screen) findings(findings []report.Finding) {
	signatures := map[string]string{} // by id
	for i := range findings {
		signatures[findings[i].ID] = findings[i].Detector
	}
	for i := range findings {
		f := &findings[i]
		tint := color.FgYellow
		if f.Verdict == detectors.Confirmed && f.Severity != detectors.Harmless && !f.Repaired {
			tint = color.FgRed
		}
		s.paragraph(strings.ToUpper(f.Standing())+"  ", f.Title, color.Bold, tint)
		s.items("  Fault   ", fmt.Sprintf("%s · %s · id %s", f.Detector, f.Severity, f.ID))
		if cause, reported := signatures[f.Follows]; reported {
			s.items("  Cause   ", fmt.Sprintf("Follows from %s (id %s); repair that first.", cause, f.Follows))
		}
		s.items("  Impact  ", f.Impact)
		if !s.said[f.ID] {
			s.items("  Data    ", strings.Join(s.abridged(f.Data, 8), ", "))
		}
		s.items("  Now     ", slices.DeleteFunc(slices.Clone(f.Actions), func(action string) bool { return s.said[action] })...)
		s.commands(f.Commands)
		s.evidence(f.Evidence)
		s.items("  Caveat  ", f.Caveats...)
		s.items("  Confirm ", f.ToConfirm...)
		if f.Versions.Seen != "" || len(f.Detail.Doc.References) > 0 { // an ordinary cause is no matter of versions
			s.items("  Version ", f.Versions.Sentence())
		}
		if f.More != "" { // unbroken, to be pasted
			s.WriteString(s.paint("  More    ", color.Bold) + plain.Line(f.More) + "\n")
		}
		s.blankLine()
	}
}

func (s *screen) commands(commands []report.Command) {
	for _, command := range commands {
		if command.Line != "" && len(s.unsaid([]string{command.Line})) > 0 {
			s.command("  Run     ", command.Purpose, command.Line)
		}
	}
}

// command leaves its line unbroken, to be pasted.
func (s *screen) command(lead, purpose, line string) {
	s.items(lead, purpose+":")
	s.WriteString(strings.Repeat(" ", width(lead)+2) + plain.Line(line) + "\n")
}

// evidence puts the places in a column if they all fit, and otherwise each under its claim.
func (s *screen) evidence(steps []report.Evidence) {
	const label, widestClaim = "  Why     ", 80
	claims, places := 0, 0
	for i := range steps {
		claims, places = max(claims, width(steps[i].Claim)), max(places, width(steps[i].Where()))
	}
	indent := strings.Repeat(" ", len(label)+len(fmt.Sprint(len(steps), ". ")))
	inColumn := claims <= widestClaim && (s.Width == 0 || len(indent)+claims+3+places <= s.Width)
	for i := range steps {
		step, lead := &steps[i], ""
		if i == 0 {
			lead = label
		}
		lead = padded(padded(lead, len(label))+fmt.Sprint(i+1, "."), len(indent))
		if inColumn {
			s.paragraph(lead, strings.TrimSpace(padded(step.Claim, claims+3)+step.Where()), color.Bold)
		} else {
			s.paragraph(lead, step.Claim, color.Bold)
			s.items(indent, step.Where())
		}
		if s.Verbose {
			for line := range strings.Lines(step.Text) {
				s.WriteString(indent + s.paint("| "+plain.Line(strings.TrimSuffix(line, "\n")), color.Faint) + "\n")
			}
		}
	}
}
