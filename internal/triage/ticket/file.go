package ticket

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	headSize = 16 << 10
	// maxMarked bounds a file with a byte order mark, which is decoded in memory.
	maxMarked = 256 << 20
)

var (
	opensJSON    = regexp.MustCompile(`^\s*(\[\s*)*(\{\s*"|\[\s*\]\s*$)`)
	jsonLine     = regexp.MustCompile(`(?m)^[ \t]*(\[\s*)*(\{\s*"|\[\s*\]\s*$)`)
	opensHTML    = regexp.MustCompile(`(?i)^\s*(<\?xml[^>]*>\s*)?(<!--(?s:.*?)-->\s*)*<(!doctype html|html|head|body|meta|title)\b`)
	holdsHTML    = regexp.MustCompile(`(?i)</(p|div|pre|h\d|span|td|li|body)>|<br ?/?>`)
	subjectLine  = regexp.MustCompile(`(?i)^(subject|title|summary): *(.*)`)
	headingLine  = regexp.MustCompile(`^(#{1,6}|h[1-6]\.) +(.*?)[ #]*$`)
	errEmptyFile = errors.New("the file is empty")
)

// readFile tells the format by content. The name only settles what is
// ambiguous, and says that a file which fails as an export was meant as one.
func (e Entry) readFile(file section, yield func(*Ticket) bool) {
	file, head, err := withoutMark(file)
	if err != nil {
		yield(e.unreadable(err))
		return
	}
	blank := len(head) - len(bytes.TrimLeft(head, " \t\r\n"))
	blank = bytes.LastIndexByte(head[:blank], '\n') + 1
	content, head := file.after(int64(blank), bytes.Count(head[:blank], []byte("\n"))), head[blank:]

	namedJSON := hasExtension(e.Source, ".json", ".jsonl", ".ndjson")
	table, isTable := findJiraHeader(head)
	switch {
	case bytes.IndexByte(head, 0) >= 0 || hasExtension(e.Source, ".pdf"):
		yield(e.onlyAttached())
	case opensMbox(head):
		e.readMbox(content, yield)
	case opensMail(head):
		yield(e.readMail(content))
	case isTable:
		e.readJiraCSV(content, table, yield)
	case namedJSON && jsonLine.Match(head):
		if !e.readJSON(content.after(int64(jsonLine.FindIndex(head)[0]), 0), true, yield) {
			yield(e.onlyAttached())
		}
	case namedJSON:
		yield(e.unreadable(errors.New("no JSON export: it holds no object")))
	case hasExtension(e.Source, ".csv"):
		yield(e.unreadable(errors.New(`no Jira export: its header lacks "Issue key" or "Summary"; export it with English as the language`)))
	case opensJSON.Match(head) && e.readJSON(content, false, yield):
	case file.size > maxText:
		yield(e.onlyAttached())
	default:
		yield(e.readDocument(file))
	}
}

// withoutMark decodes a file that starts with a byte order mark, and returns its first bytes.
func withoutMark(file section) (section, []byte, error) {
	head, err := file.head(headSize)
	if err != nil {
		return file, nil, err
	}
	if len(head) == int(file.size) {
		file.data = bytes.NewReader(head)
	}
	if !bytes.HasPrefix(head, []byte("\xef\xbb\xbf")) && !bytes.HasPrefix(head, []byte("\xff\xfe")) && !bytes.HasPrefix(head, []byte("\xfe\xff")) {
		return file, head, nil
	}
	if file.size > maxMarked {
		return file, nil, fmt.Errorf("a file with a byte order mark may have %d MiB; save it as plain UTF-8", maxMarked>>20)
	}
	text, err := io.ReadAll(transform.NewReader(file.reader(), unicode.BOMOverride(transform.Nop)))
	return section{data: bytes.NewReader(text), size: int64(len(text)), line: 1}, text[:min(len(text), headSize)], err
}

// onlyAttached is the ticket of a file that is evidence without a letter: an archive, a log, a dump.
func (e Entry) onlyAttached() *Ticket {
	ticket := e.blank()
	ticket.Attachments = []Attachment{e.attachment()}
	return ticket
}

func (e Entry) readDocument(file section) *Ticket {
	data, err := file.head(maxText)
	if err != nil {
		return e.unreadable(err)
	}
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	if strings.TrimSpace(text) == "" {
		return e.unreadable(errEmptyFile)
	}
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	ticket, lines := e.blank(), numbered(text, 1)
	if opensHTML.MatchString(text) || hasExtension(e.Source, ".html", ".htm") && holdsHTML.MatchString(text) {
		ticket.Title, lines = renderHTML(lines)
	}
	if ticket.Title == "" {
		ticket.Title = findTitle(lines)
	}
	ticket.Texts = []Text{{Source: e.Source, Lines: lines}}
	return ticket
}

// findTitle returns a "Subject:" or a heading near the top, before any fenced block.
func findTitle(lines []Line) string {
	for _, line := range lines[:min(len(lines), 15)] {
		if strings.HasPrefix(line.Text, fence) {
			break
		}
		for _, pattern := range []*regexp.Regexp{subjectLine, headingLine} {
			if match := pattern.FindStringSubmatch(line.Text); match != nil && match[2] != "" {
				return strings.TrimSpace(match[2])
			}
		}
	}
	return ""
}
