package export

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
)

// layout says which fields of a row are what.
type layout struct {
	texts   []string // hold the record, the likeliest first
	label   string   // names the host or the pod
	only    string   // the label, if the export has but one: some rows may lack it
	details []string // tell apart the programs and files under one label
	time    string
	pid     string
	program string
}

// survey learns a layout from the rows that hold a record.
type survey struct {
	headers headers
	nested  jsonReader
	columns map[string]*column

	records  int
	composed int // of the records
	nestedIn int // of those, from fields below the top of their row
}

// column is what was seen under one name.
type column struct {
	name          string
	order         int
	rows, records int
	stamps, zoned int
	periods       map[string]timeline.Period // of each value; nil once one was no name
	writers       map[string]bool            // seen so far; a value that changes within one process names no host
}

func instant(t timeline.Time) timeline.Period { return timeline.Period{From: t, To: t} }

// interleave reports whether two periods share more than an end.
func interleave(a, b timeline.Period) bool { return a.From < b.To && b.From < a.To }

const mostColumns, mostValues = 2048, 4096

func (s *survey) column(name string) *column {
	c := s.columns[name]
	if c == nil {
		c = &column{name: name, order: len(s.columns), periods: map[string]timeline.Period{}, writers: map[string]bool{}}
		if s.columns == nil {
			s.columns = map[string]*column{}
		}
		if len(s.columns) < mostColumns {
			s.columns[name] = c
		}
	}
	return c
}

func (s *survey) add(r *row) {
	unnest(r, &s.nested)
	var at timeline.Time
	var logger, writer string
	program, records := programOf(r), map[string]int{}
	for _, f := range r.fields {
		if record := s.headers.of(f.value, programFor(f.name, program)); record != nil {
			at, logger, writer = record.Stamp.Nominal(), string(record.Logger), string(record.Writer)
			s.column(f.name).records++
			records[f.name]++
		}
	}
	if len(records) > 0 {
		s.records += slices.Max(slices.Collect(maps.Values(records)))
	} else if composed, ok := compose(r); ok {
		s.records, s.composed = s.records+1, s.composed+1
		if strings.Contains(composed.name, ".") {
			s.nestedIn++
		}
	} else {
		return
	}
	for _, f := range r.fields {
		if !at.Known() {
			at = stampOf(f.value).Nominal()
		}
	}
	for _, f := range r.fields {
		if f.value != "" && records[f.name] == 0 {
			s.column(f.name).add(f.value, at, logger, writer)
		}
	}
}

// programOf returns the syslog tag, by which some records without a header are known.
func programOf(r *row) string {
	for _, f := range r.fields {
		if strings.EqualFold(f.name[max(0, len(f.name)-len("syslog_identifier")):], "syslog_identifier") {
			return f.value
		}
	}
	return ""
}

func programFor(name, program string) string {
	if program != "" && isTextKey(name) {
		return program
	}
	return ""
}

var (
	nameLike = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\d/._\[][\pL\d/._@:\[\]$+\\-]{0,200}$`) }) // slow to compile
	address  = regexp.MustCompile(`^\d+(\.\d+){3}(:\d+)?$`)
	noName   = regexp.MustCompile(`(?i)^(?:std(?:out|err)|true|false|notice|err|unknown|[FP]|mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|(?-i:[A-Z]{1,3}T|UTC))$`)
)

func (c *column) add(value string, at timeline.Time, logger, writer string) {
	c.rows++
	if stamp := stampOf(value); stamp.Form != timeline.NoStamp {
		if c.stamps++; stamp.Form == timeline.Zoned {
			c.zoned++
		}
		c.periods = nil
	}
	if c.periods == nil {
		return
	}
	if _, known := c.periods[value]; !known {
		isName := nameLike().MatchString(value) && (!numeric.MatchString(value) || address.MatchString(value)) && !noName.MatchString(value) && levelOf(value) == ""
		if !isName || len(c.periods) == mostValues || rankOf(c.name) == unnamed && (strings.HasSuffix(logger, value) || c.writers[writer]) {
			c.periods = nil
			return
		}
	}
	c.periods[value] = c.periods[value].Widen(instant(at))
	const containerPid = 3 // digits; every container has the low pids
	if len(writer) > containerPid && len(c.writers) < mostValues {
		c.writers[writer] = true
	}
}

func (c *column) anyValue() string { return slices.Min(slices.Collect(maps.Keys(c.periods))) }

// concurrent reports whether two values were in use at one time, as those of two hosts are.
func (c *column) concurrent() bool {
	periods := slices.SortedFunc(maps.Values(c.periods), func(a, b timeline.Period) int { return cmp.Compare(a.From, b.From) })
	for i := 1; i < len(periods); i++ {
		if interleave(periods[i], periods[i-1]) {
			return true
		}
	}
	return false
}

// rank orders the fields that may name a node, the best first.
type rank int

const (
	podRank rank = iota
	hostRank
	instanceRank
	programRank
	fileRank
	unnamed
	never
)

var ranks = map[string]rank{
	"pod": podRank, "podname": podRank,
	"host": hostRank, "hostname": hostRank, "computer": hostRank, "machine": hostRank, "server": hostRank,
	"instance": instanceRank, "node": instanceRank, "stream": instanceRank, "logstream": instanceRank,
	"container": programRank, "unit": programRank, "service": programRank, "app": programRank, "identifier": programRank,
	"program": programRank, "namespace": programRank, "job": programRank, "ident": programRank, "comm": programRank,
	"file": fileRank, "filename": fileRank, "path": fileRank, "source": fileRank,
	"id": never, "uid": never, "uuid": never, "index": never, "thread": never, "fiber": never, "level": never, "severity": never,
	"version": never, "type": never, "image": never, "hash": never, "cursor": never, "ptr": never, "os": never, "splunk": never,
	"architecture": never, "mac": never, "bkt": never, "cd": never, "si": never, "code": never, "logger": never,
}

func rankOf(name string) rank {
	all := words(strings.TrimPrefix(name, "_source."))
	if len(all) > 1 && all[len(all)-1] == "name" {
		all = all[:len(all)-1]
	}
	if len(all) == 0 {
		return unnamed
	}
	if last := all[len(all)-1]; last == "id" && len(all) > 1 && all[len(all)-2] == "instance" {
		return instanceRank
	} else if known, ok := ranks[last]; ok && !slices.ContainsFunc(all, func(word string) bool { return ranks[word] == never }) {
		return known
	}
	if slices.ContainsFunc(all, func(word string) bool { return ranks[word] == never }) {
		return never
	}
	return unnamed
}

func (s *survey) layout() *layout {
	columns := slices.SortedFunc(maps.Values(s.columns), func(a, b *column) int { return a.order - b.order })
	l := &layout{}
	for _, c := range slices.SortedStableFunc(slices.Values(columns), func(a, b *column) int { return b.records - a.records }) {
		if c.records > 0 {
			l.texts = append(l.texts, c.name)
		}
	}
	var clock *column
	for _, c := range columns {
		if c.stamps > c.rows/2 && (clock == nil || c.timeRank() > clock.timeRank()) {
			clock, l.time = c, c.name
		}
		switch strings.TrimLeft(lastKey(c.name), "_") {
		case "pid", "procid":
			l.pid = cmp.Or(l.pid, c.name)
		case "syslog_identifier":
			l.program = c.name
		}
	}
	s.chooseLabel(l, columns)
	return l
}

// timeRank prefers the time of the event, with its zone, to that of its arrival.
func (c *column) timeRank() (rank int) {
	if !slices.ContainsFunc([]string{"ingest", "observ", "index", "receiv", "creat", "start", "monotonic"}, func(word string) bool {
		return strings.Contains(strings.ToLower(c.name), word)
	}) {
		rank = 2
	}
	return rank + min(c.zoned, 1)
}

// chooseLabel takes the best field that tells the rows apart, and failing that the best that names their one host.
func (s *survey) chooseLabel(l *layout, columns []*column) {
	var names []*column
	for _, c := range columns {
		limit := unnamed
		if s.composed > s.records/2 { // its other fields are those of the record
			limit = programRank
		}
		const rowsPerName = 3
		if rank := rankOf(c.name); len(c.periods) > 0 && rank <= limit && (rank < unnamed || len(c.periods) <= 1+c.rows/rowsPerName) && 2*c.rows > min(s.records, s.mostRows()) {
			names = append(names, c)
		}
	}
	slices.SortStableFunc(names, func(a, b *column) int { return cmp.Compare(rankOf(a.name), rankOf(b.name)) })
	named := len(names) > 0 && rankOf(names[0].name) <= instanceRank
	chosen := slices.IndexFunc(names, func(c *column) bool {
		return len(c.periods) > 1 && (rankOf(c.name) <= instanceRank || c.concurrent() || !named && rankOf(c.name) != fileRank)
	})
	if chosen < 0 {
		chosen = slices.IndexFunc(names, func(c *column) bool {
			value := c.anyValue()
			return rankOf(c.name) <= instanceRank || c.name[0] == '#' && strings.ContainsAny(value, "0123456789-") && !strings.Contains(value, "/")
		})
	}
	for i, c := range names {
		if i == chosen {
			if l.label = c.name; len(c.periods) == 1 {
				l.only = c.anyValue()
			}
		} else if rankOf(c.name) < unnamed || strings.HasPrefix(c.name, "#") {
			l.details = append(l.details, c.name)
		}
	}
}

// mostRows is less than the number of records where a row holds a list of them.
func (s *survey) mostRows() (most int) {
	for _, c := range s.columns {
		most = max(most, c.rows)
	}
	return most
}

// textsOf returns the records of a row, or what continues one.
func (l *layout) textsOf(r *row, h *headers, into []field) []field {
	program, name := programOf(r), ""
	for _, candidate := range l.texts {
		if slices.ContainsFunc(r.fields, func(f field) bool { return f.name == candidate }) {
			if name == "" {
				name = candidate
			}
			if len(l.texts) == 1 || h.of(r.get(candidate), programFor(candidate, program)) != nil {
				name = candidate
				break
			}
		}
	}
	if len(l.texts) == 0 || h.of(r.get(name), programFor(name, program)) == nil {
		if composed, ok := compose(r); ok {
			return append(into, composed)
		}
	}
	for _, candidate := range l.texts { // some stores keep a record's first line beside the whole of it
		if text, start := r.get(candidate), r.get(name); start != "" && len(text) > len(start) && strings.HasPrefix(text, start) {
			name = candidate
		}
	}
	for _, f := range r.fields {
		if f.name == name && len(l.texts) > 0 {
			into = append(into, f)
		}
	}
	return into
}

func (l *layout) originOf(r *row) (origin logtext.Origin, detail string) {
	get := func(name string) string {
		if value := r.get(name); name != "" && !strings.ContainsFunc(value, func(c rune) bool { return c < ' ' }) {
			return value
		}
		return ""
	}
	origin = logtext.Origin{Stamp: stampOf(get(l.time)), Label: cmp.Or(get(l.label), l.only), Program: get(l.program), Writer: digitRun.FindString(get(l.pid))}
	for _, name := range l.details {
		detail += get(name) + "\n"
	}
	return origin, detail
}
