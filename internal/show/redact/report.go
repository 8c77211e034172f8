package redact

import (
	"cmp"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/tag"
)

// Report returns a redacted copy of a report. It walks every field, so that a
// new one is covered: a string is a sentence of ours unless its tag or its name says otherwise.
func (r *Redactor) Report(original *report.Report) *report.Report {
	redacted := *original
	r.walk(reflect.ValueOf(&redacted).Elem(), "")
	return &redacted
}

// Warnings returns a redacted copy of warnings.
func (r *Redactor) Warnings(warnings []report.Warning) []report.Warning {
	r.walk(reflect.ValueOf(&warnings).Elem(), "")
	return warnings
}

// verbatim marks a field that holds nothing of the input.
const verbatim tag.Class = "verbatim"

// classByName covers the report's fields that have no tag.
var classByName = map[string]tag.Class{
	"ID": verbatim, "Detector": verbatim, "Follows": verbatim, "ExplainedBy": verbatim, "SHA256": verbatim, "Format": verbatim,
	"Source": tag.Path, "Path": tag.Path, "CopyOf": tag.Path, "Examples": tag.Path,
	"Node": tag.Host, "Nodes": tag.Host, "Name": tag.Host, "CollectOn": tag.Host, "Addresses": tag.Address, "Cluster": tag.Cluster,
	"Text": tag.Text, "Message": tag.Text, "Version": tag.Text,
}

// walk redacts a value in place, having copied whatever it shares with the original.
func (r *Redactor) walk(value reflect.Value, class tag.Class) {
	if raw, ok := reflect.TypeAssert[json.RawMessage](value); ok {
		value.SetBytes(r.rawJSON(raw, class, nil))
		return
	}
	switch value.Kind() {
	case reflect.String:
		if class != "" || value.Type() == reflect.TypeFor[string]() { // any other type is a set of our own words
			value.SetString(r.ofClass(value.String(), class))
		}
	case reflect.Pointer:
		if !value.IsNil() {
			value.Set(r.copyOf(value.Elem(), class).Addr())
		}
	case reflect.Interface:
		if !value.IsNil() {
			value.Set(r.copyOf(value.Elem(), class))
		}
	case reflect.Slice:
		if value.Len() > 0 {
			value.Set(reflect.AppendSlice(reflect.Zero(value.Type()), value))
		}
		fallthrough
	case reflect.Array:
		for i := range value.Len() {
			r.walk(value.Index(i), class)
		}
	case reflect.Map:
		if value.Len() > 0 {
			redacted := reflect.MakeMap(value.Type())
			for key, item := range value.Seq2() {
				redacted.SetMapIndex(r.copyOf(key, tag.Text), r.copyOf(item, class))
			}
			value.Set(redacted)
		}
	case reflect.Struct:
		r.walkStruct(value, class)
	}
}

func (r *Redactor) copyOf(value reflect.Value, class tag.Class) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	r.walk(copied, class)
	return copied
}

// walkStruct has the parts whose meaning their fields do not show one by one.
func (r *Redactor) walkStruct(value reflect.Value, class tag.Class) {
	switch part := value.Addr().Interface().(type) {
	case *detectors.Doc:
	case *report.Finding:
		r.finding(part)
	case *report.Account:
		r.knowingWordsOf(part.Evidence).walkFields(value, "")
	case *report.Detail:
		original := *part
		part.Fields, part.More, part.Restores = nil, nil, nil // Restores are raw tuples, and nothing shows them
		r.walkFields(value, "")
		part.Fields, part.More = original.Fields, r.commandWords(original.More)
	case *report.Command:
		part.Purpose, part.Line, part.Words = r.Prose(part.Purpose), r.commandLine(part.Line, part.Words), r.commandWords(part.Words)
	case *report.Evidence:
		text := part.Text
		if r.walkFields(value, ""); part.Line == 0 {
			part.Text = r.Row(text)
		}
	case *detectors.Key:
		key := part.Key
		if r.walkFields(value, class); r == nil && mailKey.Match(key) {
			part.Key = key
		}
	case *detectors.Document:
		id := part.ID
		if r.walkFields(value, class); r == nil && mailKey.MatchString(id) {
			part.ID = id
		}
	case *report.Node:
		r.walkFields(value, "")
		part.ID = r.Text(part.ID) // a Couchbase node's is its host
	default:
		r.walkFields(value, class)
	}
}

// mailKey is a key such as user::ann@example.com, which has the form of a login with its password.
var mailKey = regexp.MustCompile(`^(?:\[")?[\w.:-]+:[\w.%+-]+@[\w.-]+\.[A-Za-z]{2,}(?:"\])?$`)

func (r *Redactor) walkFields(value reflect.Value, class tag.Class) {
	for field, item := range value.Fields() {
		own := cmp.Or(tag.Class(field.Tag.Get("redact")), class)
		if own == "" && holdsStrings(field.Type) {
			own = classByName[field.Name]
		}
		if field.IsExported() && own != verbatim {
			r.walk(item, own)
		}
	}
}

func holdsStrings(t reflect.Type) bool {
	return t == reflect.TypeFor[string]() || t == reflect.TypeFor[[]string]()
}

func (r *Redactor) ofClass(text string, class tag.Class) string {
	switch class {
	case "":
		return r.Prose(text)
	case tag.Data:
		return r.Data(text)
	}
	return r.name(text, class)
}

func (r *Redactor) finding(f *report.Finding) {
	original := *f
	f.Data, f.Facts, f.More = nil, nil, ""
	r.knowingWordsOf(f.Evidence).walkFields(reflect.ValueOf(f).Elem(), "")
	f.Data = edited(original.Data, r.dataEntry)
	f.Facts = r.rawJSON(original.Facts, "", f.Detail.Fields)
	f.More = r.commandLine(original.More, original.Detail.More)
	if r != nil {
		r.hideCaptures(f, &original)
	}
}

// knowingWordsOf returns a redactor that also knows the words of some evidence to be the input's.
func (r *Redactor) knowingWordsOf(evidence []report.Evidence) *Redactor {
	if r == nil {
		return nil
	}
	foreign := map[string]bool{}
	for _, step := range evidence {
		addForeign(foreign, step.Text)
	}
	return &Redactor{r.names, r.key, append(slices.Clip(r.foreign), foreign)}
}

func (r *Redactor) rawJSON(raw json.RawMessage, class tag.Class, fields tag.Fields) json.RawMessage {
	if len(raw) == 0 || r == nil && plain.MaskSecrets(string(raw)) == string(raw) {
		return raw
	}
	return r.appendJSON(nil, gjson.ParseBytes(raw), class, fields)
}

// dataEntry redacts an entry of Finding.Data, such as orders[42].
func (r *Redactor) dataEntry(entry *string) {
	if strings.Contains(*entry, "[") {
		*entry = r.Row(*entry)
	} else {
		*entry = r.Data(*entry)
	}
}

func (r *Redactor) commandWords(original []string) []string {
	redacted := slices.Clone(original)
	flag := ""
	for i, word := range original {
		switch {
		case r == nil:
			redacted[i] = plain.MaskSecrets(word)
		case flag == "--key":
			space, key, _ := strings.Cut(word, ":")
			redacted[i] = r.name(space, tag.Space) + ":" + r.Data(key)
		case flag == "--rules":
			redacted[i] = "RULES"
		case !strings.HasPrefix(word, "--") || strings.Contains(word, "="):
			redacted[i] = r.Prose(word)
		}
		flag = word
	}
	return redacted
}

// commandLine words a command afresh, without the paths as they were typed.
func (r *Redactor) commandLine(line string, words []string) string {
	if line == "" {
		return ""
	}
	input, found := strings.CutPrefix(line, shellLine(words))
	switch {
	case !found:
		return r.Text(line)
	case r != nil && input != "" && !slices.Contains(words, "collect"):
		input = " PATH"
	}
	return shellLine(r.commandWords(words)) + input
}

func shellLine(words []string) string {
	line := "replforensics"
	for _, word := range words {
		line += " " + plain.ShellWord(word)
	}
	return line
}

// edited returns a copy of items with each one edited.
func edited[T any](items []T, edit func(*T)) []T {
	items = slices.Clone(items)
	for i := range items {
		edit(&items[i])
	}
	return items
}
