package paste

import (
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/internal/logtext"
	"github.com/replforensics/replforensics/timeline"
)

// record is a log record as its server wrote it.
type record struct {
	lines []line
	label string // the folder that grep named, which tells nodes apart
	reading
}

// reading is what the parsers make of a record.
type reading struct {
	opens    bool // it starts with a header
	headless bool // it has none, and is known by its text
	stamp    timeline.Stamp
	whole    bool             // it is a known message, and nothing of it is missing
	payload  timeline.Payload // of a whole one, if it is an event
}

// grammar asks the parsers about text.
type grammar struct{ splitter logtext.Splitter }

func (g *grammar) read(text string) reading {
	records := g.splitter.Split([]byte(text), 1)
	if len(records) == 0 || records[0].Line > 1 && !records[0].Headless {
		return reading{}
	}
	first := &records[0]
	found := reading{opens: !first.Headless, headless: first.Headless, stamp: first.Stamp}
	if message := first.Log().Match(&first.Record); message != nil {
		if found.whole = true; message.Decode != nil {
			first.Unfold()
			found.payload, found.whole = message.Decode(&first.Record)
		}
	}
	return found
}

var (
	stamp      = regexp.MustCompile(`\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d|\{"(?:type|time)":`)
	grepPrefix = regexp.MustCompile(`^([\w@.:/-]+/[\w.-]+?)[:-](?:\d+[:-])?$`)
	// bareError opens an error that was pasted without its header. One within a sentence is wording.
	bareError = regexp.MustCompile(`^\s*(?:Caused by: |[\w.$]+(?:Exception|Error)[:\[]|ER_[A-Z_]+: |[EF!]> |error applying row: )`)
)

// How many wrapped lines a header may take. The fields of a JSON record lie on both sides of its message.
const (
	longestHeader     = 3
	longestJSONHeader = 16
)

// opensRecord reports whether lines start with a header, which may be wrapped.
func (g *grammar) opensRecord(lines []line) (length int) {
	text, longest := lines[0].text, longestHeader
	if strings.Contains(text, `{"`) {
		longest = longestJSONHeader
	}
	for length = 1; !g.read(text).opens; length++ {
		if length == min(len(lines), longest) || !stamp.MatchString(lines[0].text) || stamp.MatchString(lines[length].text) {
			return 0
		}
		text = joinWrapped(text, lines[length].text)
	}
	return length
}

func joinWrapped(previous, next string) string {
	return strings.TrimRight(previous, " ") + " " + strings.TrimLeft(next, " \t")
}

// recordAt restores the record that starts in the first of lines. It returns
// the words around it in that line, and how many lines it took: none if there is no record.
func (g *grammar) recordAt(lines []line, wrap layout) (found record, around line, used int) {
	around = lines[0]
	around.text = ""
	start, ok := g.startIn(lines)
	if !ok {
		return found, around, 0
	}
	first, before := lines[0], lines[0].text[:start.column]
	first.text = strings.TrimLeft(first.text[start.column:], " \t")
	if match := grepPrefix.FindStringSubmatch(before); match != nil {
		found.label = strings.ReplaceAll(path.Dir(match[1]), "/", "_")
	} else {
		around.text = before
	}
	candidates := []line{first}
	if inner, after, quoted := cutInline(before, first.text); quoted {
		candidates[0].text, around.text, start.header = inner, before+after, 1
	} else {
		candidates = append(candidates, lines[1:start.header]...)
		for rest := lines[start.header:]; len(rest) > 0 && !rest[0].blank(); rest = rest[1:] {
			if next, ok := g.startIn(rest); ok && !next.bare {
				break
			}
			candidates = append(candidates, rest[0])
		}
	}
	found.lines, found.reading, used = g.restore(candidates, start.header, wrap)
	if isTemplate(found.lines[0].text) || !found.opens && (!found.whole || found.payload == nil) {
		return found, around, 0
	}
	return found, around, used
}

// start says where in a line a record begins.
type start struct {
	column int
	header int  // lines that its header takes
	bare   bool // it has no header, and may as well continue another record
}

func (g *grammar) startIn(lines []line) (start, bool) {
	text := lines[0].text
	if header := g.opensRecord(lines); header > 0 {
		return start{header: header}, true
	}
	if at := stamp.FindStringIndex(text); at != nil && at[0] > 0 && !opensString(text[:at[0]]) {
		shifted := slices.Clone(lines[:min(len(lines), longestJSONHeader)])
		shifted[0].text = text[at[0]:]
		if header := g.opensRecord(shifted); header > 0 {
			return start{column: at[0], header: header}, true
		}
	}
	if bareError.MatchString(text) {
		for _, next := range lines[1:min(len(lines), longestHeader)] {
			text = joinWrapped(text, next.text)
		}
	} else if lines[0].fence != textFence || isCode(text) {
		return start{}, false
	}
	return start{header: 1, bare: true}, g.read(text).headless
}

// cutInline ends a record where the quotation that opened just before it ends.
func cutInline(before, text string) (inner, after string, quoted bool) {
	for _, marks := range [][2]string{{"`", "`"}, {`"`, `"`}, {"{{", "}}"}} {
		if end := strings.LastIndex(text, marks[1]); end > 0 && strings.HasSuffix(before, marks[0]) {
			return text[:end], text[end:], true
		}
	}
	return text, "", false
}

// restore joins the lines that belong to a record. Their look says how; where
// it misleads, the parser knows better.
func (g *grammar) restore(candidates []line, header int, wrap layout) (lines []line, read reading, used int) {
	isJSON := strings.HasPrefix(candidates[0].text, `{"`)
	for used = header; used < len(candidates); used++ {
		previous, next := strings.TrimSpace(candidates[used-1].text), candidates[used].text
		if unclosed := isJSON && !strings.HasSuffix(previous, "}"); !unclosed && !belongs(candidates[used-1].text, next, wrap) {
			break
		}
	}
	byLook := func(i int) string {
		switch previous, next := candidates[i-1].text, candidates[i].text; {
		case wrap.cutsWords(candidates[:used]):
			return ""
		case i < header || !traceLine.MatchString(next) && !collected.MatchString(next) && (isJSON || wrap.wraps(previous, next)):
			return " "
		default:
			return "\n"
		}
	}
	lines, read = g.join(candidates[:used], byLook)
	// A sentence right under a full line looks wrapped, but adds nothing to the event.
	if sentence := slices.IndexFunc(candidates[header:used], func(l line) bool { return opensSentence(l.text) }); sentence >= 0 && !isJSON {
		if shorter, shorterRead := g.join(candidates[:header+sentence], byLook); !read.whole || shorterRead.whole && reflect.DeepEqual(read.payload, shorterRead.payload) {
			lines, read, used = shorter, shorterRead, header+sentence
		}
	}
	// Quoting wraps a second time, which leaves short lines in the middle of a record.
	for length := min(len(candidates), used+mostRewrapped); !read.whole && length > header && length >= used; length-- {
		if flat, flatRead := g.join(candidates[:length], func(int) string { return " " }); flatRead.whole {
			return flat, flatRead, length
		}
	}
	return lines, read, used
}

const mostRewrapped = 4

// belongs reports whether next may continue the record whose last line is previous.
func belongs(previous, next string, wrap layout) bool {
	return furtherLine(next) || collected.MatchString(next) || wrap.wraps(previous, next) || next[0] == ' ' || next[0] == '\t' || !isProse(next)
}

// join puts what glue returns before each line but the first: a blank, nothing or a line break.
func (g *grammar) join(parts []line, glue func(index int) string) ([]line, reading) {
	var text strings.Builder
	origins := []Origin{parts[0].Origin}
	for i, part := range parts {
		before, after := "", "\n"
		if i > 0 {
			before = glue(i)
		}
		if i+1 < len(parts) {
			after = glue(i + 1)
		}
		if before == " " {
			part.text = strings.TrimLeft(part.text, " \t")
		}
		if after == " " {
			part.text = strings.TrimRight(part.text, " ")
		}
		if before == "\n" {
			origins = append(origins, part.Origin)
		}
		text.WriteString(before + part.text)
	}
	lines := make([]line, len(origins))
	for i, joined := range strings.Split(text.String(), "\n") {
		lines[i] = line{Origin: origins[i], text: joined}
	}
	return lines, g.read(text.String())
}
