package query

import (
	"slices"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/chronicle"
	"github.com/replforensics/replforensics/timeline"
)

// eventPrefix reaches a field of an event whose name a common field has too.
const eventPrefix = "event."

// Field is something that an entry may have.
type Field struct {
	Name  string
	Type  Type
	About string
	// Values adds the entry's values. It has none if it lacks the field.
	Values func(values []string, entry *chronicle.Entry) []string

	Many     bool // an entry may have several values
	OfRecord bool // it needs the log record; its event is not enough

	words   func() []string // all that it can be, if they are few
	ordered bool            // words are in rising order
	ofRow   bool
}

// CommonFields do not come from events. Their names hide those of events, so the list must not grow.
var CommonFields = []Field{
	{Name: "node", Type: Text, About: "the node's name", Values: one(func(e *chronicle.Entry) string { return e.Node.Name })},
	{
		Name: "system", Type: Text, About: strings.Join(servers(), ", "),
		Values: one(func(e *chronicle.Entry) string { return string(e.Node.System) }),
		words:  servers,
	},
	{
		Name: "medium", Type: Text, About: "log, dump or wal",
		Values: one(func(e *chronicle.Entry) string { return string(e.Medium) }),
		words:  words(chronicle.Log, chronicle.Dump, chronicle.WAL),
	},
	{Name: "source", Type: Text, About: "the file's path", Values: one(func(e *chronicle.Entry) string { return e.Source.Path })},
	{Name: "line", Type: Number, About: "the line in that file", Values: one(line)},
	{
		Name: "level", Type: Text, About: "trace < debug < info < warn < error < fatal", OfRecord: true,
		Values: one(func(e *chronicle.Entry) string { return e.Level.String() }),
		words:  levels, ordered: true,
	},
	{Name: "logger", Type: Text, About: "the logger, component or fiber", OfRecord: true, Values: one((*chronicle.Entry).Logger)},
	{Name: "message", Type: Text, About: "the record without its header", OfRecord: true, Values: one((*chronicle.Entry).Message)},
	{Name: "text", Type: Text, About: "the whole record, all lines", OfRecord: true, Many: true, Values: texts},
	{
		Name: "kind", Type: Text, About: "the kind of event, if it is one",
		Values: one(func(e *chronicle.Entry) string { return string(e.Kind) }),
		words:  kindNames,
	},
}

// RowFields are those of WAL rows. An event's field of the same name is read too.
var RowFields = []Field{
	rowField("op", Text, "insert, replace, update, delete, upsert and so on", (*chronicle.Row).Op),
	rowField("space", Text, "the space's name, or its id if that is unknown", (*chronicle.Row).SpaceName),
	rowField("origin", Number, "the replica id that the write came from", func(r *chronicle.Row) string { return strconv.Itoa(int(r.Origin)) }),
	rowField("lsn", Number, "its number among the writes of that origin", func(r *chronicle.Row) string { return strconv.FormatInt(int64(r.LSN), 10) }),
}

func one(read func(*chronicle.Entry) string) func([]string, *chronicle.Entry) []string {
	return func(values []string, entry *chronicle.Entry) []string {
		if value := read(entry); value != "" {
			return append(values, value)
		}
		return values
	}
}

func rowField(name string, t Type, about string, read func(*chronicle.Row) string) Field {
	return Field{Name: name, Type: t, About: about, ofRow: true, Values: one(func(entry *chronicle.Entry) string {
		if entry.Row == nil {
			return ""
		}
		return read(entry.Row)
	})}
}

func line(entry *chronicle.Entry) string {
	if entry.Line == 0 {
		return ""
	}
	return strconv.Itoa(entry.FileLine())
}

// texts makes a phrase match a JSON log as it would the plain one.
func texts(values []string, entry *chronicle.Entry) []string {
	if entry.Encoded() {
		values = append(values, entry.Message())
	}
	return append(values, entry.Text())
}

func words[W ~string](all ...W) func() []string {
	return func() (names []string) {
		for _, word := range all {
			names = append(names, string(word))
		}
		return names
	}
}

func servers() (names []string) {
	for _, system := range catalog.Systems {
		if system.RunsOn == "" {
			names = append(names, string(system.ID))
		}
	}
	return names
}

func levels() (names []string) {
	for level := timeline.Trace; level <= timeline.Fatal; level++ {
		names = append(names, level.String())
	}
	return names
}

func commonField(name string) (Field, bool) { return find(CommonFields, name) }

func find(fields []Field, name string) (Field, bool) {
	at := slices.IndexFunc(fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
	if at < 0 {
		return Field{}, false
	}
	return fields[at], true
}

// Scope is what a condition may be about, besides log records.
type Scope struct {
	Events []*Event
	Rows   bool
}

// Field looks up a name, and fails with a *Mistake if nothing in the scope has it.
func (s Scope) Field(name Name) (Field, error) {
	if field, ok := commonField(name.Word); ok {
		return field, nil
	}
	field, ofEvent := s.eventField(name.Word)
	if row, ok := find(RowFields, name.Word); ok && s.Rows {
		ofEvents := field.Values
		field.Values = func(values []string, entry *chronicle.Entry) []string {
			return ofEvents(row.Values(values, entry), entry)
		}
		field.widen(row.Type)
	} else if !ofEvent {
		return Field{}, s.unknown(name)
	}
	return field, nil
}

func (s Scope) eventField(name string) (field Field, found bool) {
	path := strings.Split(strings.TrimPrefix(name, eventPrefix), ".")
	field = Field{Name: name, Many: slices.Contains(path, "*")}
	omitted := map[timeline.Kind]string{}
	for _, event := range s.Events {
		if own, ok := event.field(path); ok {
			omitted[event.Kind] = own.omitted
			field.Many = field.Many || own.List
			field.widen(own.Type)
		}
	}
	field.Values = func(values []string, entry *chronicle.Entry) []string {
		otherwise, has := omitted[entry.Kind]
		if !has {
			return values
		}
		if more := appendValues(values, entry.Event(), path); len(more) > len(values) || otherwise == "" || len(path) > 1 {
			return more
		}
		return append(values, otherwise)
	}
	return field, len(omitted) > 0
}

// widen makes a field text if kinds disagree on its type.
func (f *Field) widen(t Type) {
	if f.Type != "" && f.Type != t {
		t = Text
	}
	f.Type = t
}

func (s Scope) unknown(name Name) error {
	var own, all []string
	for _, event := range s.Events {
		for _, field := range event.Fields {
			own = append(own, field.Name())
		}
	}
	for _, field := range slices.Concat(CommonFields, RowFields) {
		if s.Rows || !field.ofRow {
			all = append(all, field.Name)
		}
	}
	hint := "; try " + strings.Join(all, ", ") + ", or a field from `replforensics rules events`"
	if len(s.Events) == 1 && len(own) > 0 {
		hint = "; " + string(s.Events[0].Kind) + " has " + strings.Join(own, ", ")
	}
	return Mistakef(name.Pos, "no field is called %q%s", name.Word, Suggest(name.Word, append(all, own...), hint))
}
