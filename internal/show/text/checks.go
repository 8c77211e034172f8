package text

import (
	"fmt"
	"strings"
	"time"

	"github.com/fatih/color"

	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

func (s *screen) notable(nodes []report.Node) {
	const shown = 8
	for _, node := range nodes {
		if len(node.Notable)+len(node.Silences) == 0 {
			continue
		}
		s.WriteString(s.paint(plain.Line(node.Name), color.Bold) + "\n")
		events := node.Notable
		if earlier := len(events) - shown; earlier > 1 && !s.Verbose {
			s.paragraph("  ", fmt.Sprintf("%d earlier events (--verbose shows all)", earlier))
			events = events[earlier:]
		}
		for _, event := range events {
			lead, text := "  no time              ", event.Text
			if event.First.Known() {
				lead = "  " + event.First.UTC().Format(time.DateTime) + "  "
			}
			if event.Count > 1 {
				text += fmt.Sprintf(" (%d times)", event.Count)
			}
			s.paragraph(lead, fmt.Sprintf("%s   %s:%d", text, event.Source, event.Line))
		}
		for _, silence := range node.Silences {
			s.paragraph("  ", fmt.Sprintf("silent for %s: %s", silence.To.Sub(silence.From).Round(time.Second), silence))
		}
		s.blankLine()
	}
}

func (s *screen) checks(r *report.Report) {
	cleared, collect := r.ClearScopes(), r.MissingFiles()
	if s.Verbose {
		cleared, collect = nil, append(collect, r.ToCollect()...)
		for _, check := range r.ChecksWith(report.Clear) {
			cleared = append(cleared, check.Detector+": "+check.Reason)
		}
	}
	var open []string
	for _, group := range r.NotCheckedByReason() {
		open = append(open, strings.Join(group.Members, ", ")+": "+group.Key)
	}
	s.items("Note         ", s.abridged(r.Notes(), 6)...)
	s.items("Clear        ", cleared...)
	s.items("Not checked  ", open...)
	s.items("Collect      ", s.abridged(phrase.Distinct(collect), 4)...)
}
