package export

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
)

// Log is the records of an export. Their text lies in a temporary file until Close.
type Log struct {
	// Damage says which rows are missing or unreadable.
	Damage []string
	// Flaws says why it has only some of the rows.
	Flaws []timeline.GapCause

	hosts   []*hostLog
	wrapped bool
	spool   *os.File
}

// hostLog is the rows of one program on one host.
type hostLog struct {
	origin  logtext.Origin // without a stamp
	detail  string
	entries []entry
	period  timeline.Period
	wanted  bool // it has a record, or says that some were dropped

	batch, batches int
}

// Extract reads a text of this form. It opens the text twice.
func (f *Form) Extract(open func() io.Reader) (*Log, error) {
	spool, err := os.CreateTemp("", "replforensics-*.log")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // where that works, not even a crash leaves it behind
	rows := f.newReader()
	c := &collector{
		Log: &Log{spool: spool, wrapped: f != Unwrapped}, layout: &layout{texts: []string{textField}},
		out: bufio.NewWriterSize(spool, 64<<10), byOrigin: map[hostKey]*hostLog{},
	}
	if c.wrapped {
		var seen survey
		rows.read(open(), seen.add)
		c.layout = seen.layout()
	}
	text := bufio.NewReader(open())
	title, _ := text.Peek(1 << 10)
	c.extent.addTitle(title)
	c.Damage = rows.read(text, c.add)
	if err := c.out.Flush(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	switch prefixes, _ := rows.(*prefixReader); {
	case prefixes != nil && prefixes.filtered:
		c.Flaws = append(c.Flaws, timeline.Filtered)
	case c.extent.isPage():
		c.Flaws = append(c.Flaws, timeline.OnePage)
	case c.extent.isRound() && c.wrapped && (prefixes == nil || c.layout.time != ""):
		c.Damage = append(c.Damage, fmt.Sprintf("the export has exactly %d rows, so it probably stops at a row limit; export a shorter period, or more rows", c.extent.rows))
	}
	c.order()
	return c.Log, nil
}

// Close removes the temporary file.
func (l *Log) Close() error {
	defer func() { _ = os.Remove(l.spool.Name()) }() // it may be gone already
	return l.spool.Close()
}

// collector sorts rows by who wrote them.
type collector struct {
	*Log
	layout   *layout
	extent   extent
	byOrigin map[hostKey]*hostLog
	out      *bufio.Writer
	offset   int64

	headers headers
	nested  jsonReader
	texts   []field
	text    []byte
}

type hostKey struct {
	origin logtext.Origin
	detail string
}

func (c *collector) add(r *row) {
	if c.wrapped {
		unnest(r, &c.nested)
		c.texts = c.layout.textsOf(r, &c.headers, c.texts[:0])
	} else {
		c.texts = append(c.texts[:0], r.fields...)
	}
	if len(c.texts) == 0 {
		if r.envelope {
			c.extent.addEnvelope(r)
		}
		return
	}
	c.extent.rows += len(c.texts)
	origin, detail := c.layout.originOf(r)
	key := hostKey{logtext.Origin{Label: origin.Label, Program: origin.Program, Writer: origin.Writer}, detail}
	host := c.byOrigin[key]
	if host == nil {
		host = &hostLog{origin: key.origin, detail: detail, batch: -1}
		c.byOrigin[key], c.hosts = host, append(c.hosts, host)
	}
	if host.batch != r.batch {
		host.batch, host.batches = r.batch, host.batches+1
	}
	for _, text := range c.texts {
		const dockerPart = 16 << 10
		e := entry{line: int32(text.line), collected: origin.Stamp, verbatim: text.verbatim}
		e.partial = c.wrapped && (len(text.value) == dockerPart && !strings.HasSuffix(text.value, "\n") || r.get("logtag") == "P" || r.get("_p") == "P")
		c.addEntry(host, e, text.value)
	}
}

// escapes are those of a database's table, which keeps each row on one line.
var escapes = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\r`, "", `\\`, `\`)

func (c *collector) addEntry(host *hostLog, e entry, text string) {
	if c.wrapped && !strings.HasPrefix(text, "{") && strings.Contains(text, `\n\tat `) && !strings.Contains(strings.TrimSpace(text), "\n") {
		text, e.verbatim = escapes.Replace(text), false
	}
	if c.text, _ = logtext.Clean(append(c.text[:0], strings.TrimRight(text, "\r\n")...)); len(c.text) == 0 {
		return
	}
	start := c.text
	if record := c.headers.of(text, host.origin.Program); record != nil {
		e.opens, e.starts, e.own, start = true, record.Starts, record.Stamp.Nominal(), record.Message
		e.writer = uint32(xxhash.Sum64(record.Writer) ^ xxhash.Sum64(record.Label)>>1)
		host.period = host.period.Widen(instant(e.time()))
	}
	const telling = 8
	e.kind, e.indented = uint32(xxhash.Sum64(start[:min(len(start), telling)])), c.text[0] <= ' '
	e.opensYAML = string(bytes.TrimSpace(c.text)) == "---"
	host.wanted = host.wanted || e.opens || len(logtext.Drops(c.text, 1, nil)) > 0
	e.offset, e.length = c.offset, int32(len(c.text))
	_, _ = c.out.Write(c.text) // Flush reports a failure
	c.offset += int64(len(c.text))
	host.entries = append(host.entries, e)
}

func (l *Log) order() {
	l.hosts = slices.DeleteFunc(l.hosts, func(host *hostLog) bool { return !host.wanted })
	direction := directionOf(l.hosts...)
	reverse := direction.newestFirst() || !l.wrapped
	for _, host := range l.hosts {
		if reverse {
			direction.addFurtherLines(host.entries, l.isUnfinished)
		}
	}
	for _, host := range l.hosts {
		if reverse {
			host.entries = direction.oldestFirst(host.entries, l.wrapped)
		}
		if l.wrapped {
			host.sortIfShuffled()
		}
	}
	slices.SortStableFunc(l.hosts, func(a, b *hostLog) int {
		return cmp.Or(cmp.Compare(a.origin.Label, b.origin.Label), cmp.Compare(a.period.From, b.period.From))
	})
	l.tellNamesakesApart()
}

func (l *Log) isUnfinished(e *entry) bool {
	text := make([]byte, e.length)
	_, _ = l.spool.ReadAt(text, e.offset) // Blocks reports a failure
	for _, record := range new(logtext.Splitter).Split(text, 1) {
		if record.IsCut() {
			return true
		}
		if message, known := record.Match(); known && logtext.Messages[message].Decode != nil {
			record.Unfold()
			_, whole := logtext.Messages[message].Decode(&record.Record)
			return !whole
		}
	}
	return false
}

// tellNamesakesApart lengthens a label under which two logs ran at one time,
// as those of two containers or two namespaces do.
func (l *Log) tellNamesakesApart() {
	differing := map[string]int{} // by label: the detail in which they differ
	for i := 1; i < len(l.hosts); i++ {
		a, b := l.hosts[i-1], l.hosts[i]
		if a.origin.Label != b.origin.Label || !interleave(a.period, b.period) {
			continue
		}
		theirs := strings.Split(b.detail, "\n")
		for n, detail := range slices.Backward(strings.Split(a.detail, "\n")) {
			if detail != theirs[n] {
				differing[a.origin.Label] = n
			}
		}
	}
	for _, host := range l.hosts {
		if n, differs := differing[host.origin.Label]; differs {
			host.origin.Label = strings.TrimPrefix(host.origin.Label+"/"+strings.Split(host.detail, "\n")[n], "/")
		}
	}
}

// Blocks passes the records to take, oldest first for each host, in blocks that
// start at a record. It returns the line in the export of each of their lines.
func (l *Log) Blocks(take func(block []byte, firstLine int) error) (fileLines []int32, err error) {
	var block, text []byte
	firstLine := 1
	flush := func() {
		if len(block) > 0 && err == nil {
			err = take(block, firstLine)
		}
		block, firstLine = block[:0], len(fileLines)+1
	}
	for _, host := range l.hosts {
		origin, joining := host.origin, false
		for _, e := range host.entries {
			const longestRecord = 64 * logtext.BlockSize
			if !joining && (len(block) >= logtext.BlockSize && e.opens || len(block) >= longestRecord) {
				flush()
			}
			text = slices.Grow(text[:0], int(e.length))[:e.length]
			if _, readErr := l.spool.ReadAt(text, e.offset); readErr != nil || err != nil {
				return nil, errors.Join(err, readErr)
			}
			origin.Stamp = e.collected
			for line := range bytes.SplitSeq(text, []byte("\n")) {
				if joining {
					block, joining = block[:len(block)-1], false
				} else if fileLines = append(fileLines, e.line); l.wrapped {
					block = origin.AppendPrefix(block)
				}
				if block = append(append(block, line...), '\n'); e.verbatim {
					e.line++
				}
			}
			joining = e.partial
		}
	}
	flush()
	return fileLines, err
}
