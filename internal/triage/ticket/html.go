package ticket

import (
	"cmp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// renderHTML returns the title and the lines that a browser would show. Each
// keeps the number of the line of source where its text starts.
func renderHTML(source []Line) (title string, lines []Line) {
	var markup strings.Builder
	for _, line := range source {
		markup.WriteString(line.Text)
		markup.WriteByte('\n')
	}
	page := &renderer{source: source}
	tokens := html.NewTokenizer(strings.NewReader(markup.String()))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		raw, start := string(tokens.Raw()), page.row
		switch token := tokens.Token(); {
		case kind == html.TextToken:
			page.text(token.Data)
		case kind == html.CommentToken || kind == html.DoctypeToken:
		case token.DataAtom == 0 && !strings.ContainsAny(token.Data, ":-"):
			page.text(raw) // no element but a log's own brackets, such as <ud>
		default:
			page.tag(token.DataAtom, kind != html.EndTagToken)
		}
		page.row = start + strings.Count(raw, "\n")
	}
	page.endLine()
	return cmp.Or(page.title, page.heading), page.lines
}

type renderer struct {
	source []Line
	row    int // index in source of the text being read

	inside       atom.Atom // title, script or style, whose text is not shown
	inControls   int       // depth in a saved page's menus and controls, which nobody wrote for the ticket
	preformatted bool
	pending      strings.Builder
	pendingRow   int

	title, heading string
	lines          []Line
}

func (r *renderer) tag(name atom.Atom, opens bool) {
	switch name {
	case atom.Title, atom.Script, atom.Style:
		if r.inside = 0; opens {
			r.inside = name
		}
	case atom.Nav, atom.Button, atom.Select, atom.Template, atom.Noscript, atom.Dialog:
		if opens {
			r.inControls++
		} else if r.inControls > 0 {
			r.inControls--
		}
	case atom.Main, atom.Body:
		r.inControls = 0 // whatever was left unclosed
	case atom.Pre:
		r.endLine()
		if r.preformatted != opens {
			r.emit(fence, r.row)
		}
		r.preformatted = opens
	case atom.Br:
		r.breakLine()
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		if !opens && r.heading == "" {
			r.heading = strings.TrimSpace(r.pending.String())
		}
		fallthrough
	case atom.P, atom.Blockquote, atom.Table, atom.Ul, atom.Ol, atom.Hr:
		if r.endLine(); !r.preformatted {
			r.emit("", r.row)
		}
	case atom.Div, atom.Li, atom.Tr, atom.Dt, atom.Dd, atom.Section, atom.Article, atom.Details, atom.Summary:
		r.endLine()
	case atom.Td, atom.Th:
		r.text(" ")
	}
}

func (r *renderer) text(text string) {
	if r.inside != 0 {
		if r.inside == atom.Title && r.title == "" {
			r.title = strings.Join(strings.Fields(text), " ")
		}
		return
	}
	if r.inControls > 0 && !r.preformatted {
		return
	}
	for line := range strings.Lines(text) {
		content, ended := strings.CutSuffix(line, "\n")
		if r.pending.Len() == 0 {
			if r.pendingRow = r.row; !r.preformatted {
				content = strings.TrimLeft(content, " \t")
			}
		}
		r.pending.WriteString(content)
		if !ended {
			break
		}
		if r.preformatted {
			r.breakLine()
		} else if r.pending.Len() > 0 {
			r.pending.WriteByte(' ')
		}
		r.row++
	}
}

// endLine ends the pending line, if there is one.
func (r *renderer) endLine() {
	if r.pending.Len() > 0 {
		r.breakLine()
	}
}

func (r *renderer) breakLine() {
	r.emit(r.pending.String(), r.pendingRow)
	r.pending.Reset()
}

func (r *renderer) emit(text string, row int) {
	r.lines = append(r.lines, Line{r.source[min(row, len(r.source)-1)].Number, text})
}
