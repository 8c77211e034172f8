package opensearchapi

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// word is a run of text in a line, with the columns that it takes up.
type word struct {
	text     string
	from, to int
}

// table is a _cat answer in text that is being read.
type table struct {
	*endpoint
	columns []string
	header  []word // nil if it has none
	faulted bool
}

// maxRow is longer than any row or header, even with h=*.
const maxRow = 8 << 10

var request = regexp.MustCompile(`_cat/\w+\S*[?&]h=([\w.,]+)`)

func (r *reader) readText(line string) {
	if len(line) > maxRow || isLogLine(line) {
		r.table = nil
		return
	}
	if strings.Contains(line, "_cat/") {
		r.table = nil
		if asked := request.FindStringSubmatch(line); asked != nil {
			r.startTable(strings.Split(asked[1], ","), nil)
		}
		return
	}
	words := wordsOf(line)
	if r.table != nil && r.table.read(r, r.line, r.table.row(words)) {
		return
	}
	if headerLine.MatchString(line) && r.startTable(textsOf(words), words) || r.readBare(words) {
		return
	}
	if r.table == nil || !r.table.resembles(words) {
		r.table = nil
	} else if !r.table.faulted {
		r.table.faulted = true
		r.out.Damage(r.line, r.table.fault(r.table.columns))
	}
}

// isLogLine is a quick way past the records and frames of a log.
func isLogLine(line string) bool {
	return len(line) > 11 && line[0] == '[' && line[5] == '-' && line[11] == 'T' || strings.HasPrefix(line, "\tat ")
}

// headerLine tells a list of column names from prose and code that mention some.
var headerLine = regexp.MustCompile(`^[\s.a-zA-Z_]*(?:load_\d+m[\s.a-zA-Z_]*)*$`)

func (r *reader) startTable(columns []string, header []word) bool {
	endpoint, columns := endpointOf(columns)
	if endpoint == nil {
		return false
	}
	r.table = &table{endpoint: endpoint, columns: columns, header: header}
	if r.listing++; header != nil {
		r.recognise(r.line)
	}
	return true
}

// readBare reads a row that has the default columns of some endpoint.
func (r *reader) readBare(words []word) bool {
	for _, e := range endpoints {
		cells := e.bareRow(words)
		if cells == nil {
			continue
		}
		continues := r.table != nil && r.table.endpoint == e
		if !continues {
			r.listing++
		}
		if e.read(r, r.line, cells) {
			if !continues {
				r.table = &table{endpoint: e}
			}
			return true
		}
		if !continues {
			r.listing--
		}
	}
	return false
}

// bareRow names the words by the default columns, or returns nil if they cannot be such a row.
func (e *endpoint) bareRow(words []word) row {
	switch {
	case len(words) < 4 || e.defaults == nil:
		return nil
	case e.name == "shards":
		// Docs and store are blank until the copy has started, and the node's name may have spaces.
		cells := textsOf(words)
		node := slices.IndexFunc(cells[4:], isAddress) + 5
		if node == 4 {
			node = max(len(cells)-1, 4)
		}
		named := rowOf([]string{"index", "shard", "prirep", "state", "node"}, append(cells[:4:4], strings.Join(cells[node:], " ")))
		if hasDefaults := node == 7; hasDefaults {
			named["docs"] = cells[4]
		}
		return named
	case len(words) < len(e.defaults):
		return nil
	}
	return rowOf(e.defaults, textsOf(words))
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// row names the words by the table's columns. Where cells are blank or hold
// spaces, each word goes to the heading that it stands under.
func (t *table) row(words []word) row {
	if len(words) == len(t.columns) && !slices.ContainsFunc(words, func(w word) bool { return w.text == "->" }) {
		return rowOf(t.columns, textsOf(words))
	}
	if t.header == nil || len(words) == 0 {
		return nil
	}
	cells, column := make([]string, len(t.columns)), -1
	for _, w := range words {
		// Text is aligned to the left of its heading, numbers to the right.
		under := slices.IndexFunc(t.header, func(h word) bool { return h.from == w.from || h.to == w.to })
		switch {
		case under > column:
			column, cells[under] = under, w.text
		case column >= 0 && strings.HasSuffix(t.columns[column], "node") || column == len(cells)-1:
			cells[column] += " " + w.text
		default:
			return nil
		}
	}
	return rowOf(t.columns, cells)
}

// resembles reports whether words start as a row of the table does.
func (t *table) resembles(words []word) bool {
	columns := t.columns
	if columns == nil {
		columns = t.defaults
	}
	cells := rowOf(columns, textsOf(words))
	_, ok := cells.shard()
	return ok && cells.is("prirep", "p", "r", "s") && len(words) > 2 || shardID.MatchString(cells["shardId"])
}

// fault says why a row under these columns was not read.
func (e *endpoint) fault(columns []string) string {
	for _, needed := range []string{"prirep", "docs.count", "docs.deleted"} {
		if e.name == "segments" && columns != nil && !slices.Contains(columns, needed) {
			return fmt.Sprintf("_cat/segments lacks the column %s, so its copies cannot be compared", needed)
		}
	}
	return fmt.Sprintf("a row of _cat/%s is cut short or garbled", e.name)
}

func wordsOf(line string) (words []word) {
	at := 0
	for text := range strings.FieldsSeq(line) {
		at += strings.Index(line[at:], text)
		words = append(words, word{text, at, at + len(text)})
		at += len(text)
	}
	return words
}

func textsOf(words []word) []string {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
	}
	return texts
}
