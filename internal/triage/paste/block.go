package paste

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

// block is a fenced block or a paragraph, at one depth of quotation.
type block struct {
	lines  []line
	layout layout
}

// traceLine is a line that stands on its own within a record, however full the line before it.
var traceLine = regexp.MustCompile(`^\s*(?:at [\w$./<>]+(?:\(|$)|Caused by:|Suppressed:|\.\.\. \d+ more|(?:[a-z]\w*\.){2,}\w+(?:Exception|Error)\b|---$)`)

// collected is a line behind the prefix of a log collector, or of a JSON record's stack trace.
var collected = regexp.MustCompile(`^(?:[\w.-]+ +\| |[A-Z][a-z]{2} [ \d]\d \d\d:\d\d:\d\d |\[pod/| *[12]> |» |"stacktrace"|"at |"Caused by: )`)

// furtherLine is a line that can only be the rest of a record, even after a blank line.
func furtherLine(text string) bool {
	return traceLine.MatchString(text) || strings.HasPrefix(strings.TrimSpace(text), "for vb->seqnos") || strings.HasPrefix(text, "SOURCE ||")
}

func blocksOf(lines []line) (blocks []block) {
	var current []line
	end := func() {
		if len(current) > 0 {
			blocks, current = append(blocks, block{current, layoutOf(current)}), nil
		}
	}
	for i, each := range lines {
		if len(current) > 0 && (each.depth != current[0].depth || each.fence != current[0].fence) {
			end()
		}
		switch {
		case !each.blank() || each.fence != noFence && len(current) > 0:
			current = append(current, each)
		case !spacesRecord(lines[i:]):
			end()
		}
	}
	end()
	return blocks
}

var elision = regexp.MustCompile(`(?i)^\s*(?:[\[(<]?\.{3,}[\])>]?|[\[(<]\W*(?:snip|cut|skipped|omitted)\W*[\])>])\s*$`)

// isCut reports whether a mark within the block stands for lines that were left out.
func (b block) isCut() bool {
	inYAML := false // whose end is three dots too
	for i, each := range b.lines {
		switch {
		case strings.HasSuffix(strings.TrimSpace(each.text), "---"):
			inYAML = true
		case !elision.MatchString(each.text):
		case inYAML:
			inYAML = false
		case i > 0 && i < len(b.lines)-1:
			return true
		}
	}
	return false
}

// spacesRecord reports whether lines start with the blanks that a mail
// program puts after each line of a record.
func spacesRecord(lines []line) bool {
	const mostBlanks = 3
	next := slices.IndexFunc(lines[:min(len(lines), mostBlanks+1)], func(l line) bool { return !l.blank() })
	return next >= 0 && furtherLine(lines[next].text)
}

// layout says how a block was wrapped.
type layout struct {
	width int // zero if it was not
}

const (
	narrowestWrap = 40
	widestWrap    = 160
)

// layoutOf takes the longest line that could have been broken for the width.
func layoutOf(lines []line) (found layout) {
	for _, each := range lines {
		if text := strings.TrimRight(each.text, " "); strings.Contains(strings.TrimSpace(text), " ") {
			found.width = max(found.width, len(text))
		}
	}
	if found.width < narrowestWrap || found.width > widestWrap {
		return layout{}
	}
	return found
}

// wraps reports whether the first word of next had no room on previous.
func (l layout) wraps(previous, next string) bool {
	word, _, _ := strings.Cut(strings.TrimSpace(next), " ")
	return l.width > 0 && len(previous)+2+len(word) > l.width
}

// cutsWords reports whether lines were broken at a column, as a terminal does, and not between words.
func (l layout) cutsWords(lines []line) bool {
	return slices.Contains([]int{80, 100, 120, 132}, l.width) && len(lines) > 1 &&
		!slices.ContainsFunc(lines[:len(lines)-1], func(each line) bool { return len(each.text) != l.width })
}

// holdsDump reports whether some parser of whole documents finds anything in lines.
func holdsDump(lines []line) bool {
	if !slices.ContainsFunc(lines, func(l line) bool { return !l.blank() && !isProse(l.text) }) {
		return false
	}
	var file File
	file.add(lines...)
	return slices.ContainsFunc(catalog.Documents, func(document *parsers.Document) bool {
		var found eventCounter
		return document.Sniff(file.Text) && document.Parse(bytes.NewReader(file.Text), &found) == nil && found > 0
	})
}

type eventCounter int

func (c *eventCounter) Event(string, int, timeline.Stamp, timeline.Payload) { *c++ }
func (c *eventCounter) Identity(string, int, timeline.Identity)             {}
func (c *eventCounter) Damage(int, string)                                  {}
