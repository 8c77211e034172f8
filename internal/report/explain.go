package report

import (
	"io"
	"strings"

	"github.com/fatih/color"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/plain"
)

// Section is one part of a signature's description.
type Section struct {
	Heading string
	Text    []string // paragraphs
	Collect []detectors.Collection
}

// Explanation describes a signature, for the terminal and for the docs' catalogue alike.
func Explanation(doc *detectors.Doc) (sections []Section) {
	add := func(heading string, texts ...string) {
		section := Section{Heading: heading}
		for _, paragraph := range strings.Split(strings.Join(texts, "\n\n"), "\n\n") {
			if words := strings.Fields(paragraph); len(words) > 0 {
				section.Text = append(section.Text, strings.Join(words, " "))
			}
		}
		if len(section.Text) > 0 {
			sections = append(sections, section)
		}
	}
	add("Mechanism", doc.Mechanism)
	add("Symptoms", doc.Symptoms)
	add("How it is decided", doc.Decision)
	add("Affected", doc.Affected)
	add("Fixed", doc.Fixed)
	add("Caution", doc.Caution)
	add("Workaround", doc.Workaround)
	add("How to verify a repair", doc.Verify)
	if len(doc.Collect) > 0 {
		sections = append(sections, Section{Heading: "What to collect", Collect: doc.Collect})
	}
	add("Validation", doc.Validation.String())
	add("References", strings.Join(doc.References, "; "))
	return sections
}

// WriteExplanation writes the description of a signature.
func WriteExplanation(w io.Writer, detector *detectors.Detector, style Style) error {
	const readableWidth = 100
	if style.Width == 0 || style.Width > readableWidth {
		style.Width = readableWidth
	}
	s := &screen{Style: style}
	s.paragraph(detector.ID+"  ", detector.Doc.Summary, color.Bold)
	for _, section := range Explanation(&detector.Doc) {
		s.WriteString("\n" + s.paint(section.Heading, color.Bold) + "\n")
		s.items("  ", section.Text...)
		for _, item := range section.Collect {
			command := item.Command
			item.Command = ""
			s.paragraph("  - ", Collection(item))
			for line := range strings.Lines(command) { // unbroken, to be pasted
				s.WriteString("      " + plain.Line(strings.TrimSuffix(line, "\n")) + "\n")
			}
		}
	}
	_, err := io.WriteString(w, s.String())
	return err
}
