package redact

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/tag"
)

// hideCaptures redacts, in a finding's prose, data that it took from its
// evidence, as a rule's capture does. In the record its context gives it away;
// in a title nothing does.
func (r *Redactor) hideCaptures(redacted, original *report.Finding) {
	var pairs []string
	for name, fact := range gjson.ParseBytes(original.Facts).ForEach {
		if original.Detail.Fields[name.Str] == tag.Data && fact.Str != "" && r.Prose(fact.Str) == fact.Str && hidden(fact.Str, redacted, original) {
			pairs = append(pairs, fact.Str, r.Data(fact.Str))
		}
	}
	if pairs == nil {
		return
	}
	replacer := strings.NewReplacer(pairs...)
	hide := func(text *string) { *text = replacer.Replace(*text) }
	hide(&redacted.Title)
	hide(&redacted.Impact)
	for _, list := range []*[]string{&redacted.Cautions, &redacted.Actions, &redacted.Caveats, &redacted.ToConfirm} {
		*list = edited(*list, hide)
	}
	redacted.Evidence = edited(redacted.Evidence, func(step *report.Evidence) { hide(&step.Claim) })
}

// hidden reports whether redaction took a value out of all the records that a finding quotes.
func hidden(value string, redacted, original *report.Finding) bool {
	quotes := func(step report.Evidence) bool { return strings.Contains(step.Text, value) }
	return slices.ContainsFunc(original.Evidence, quotes) && !slices.ContainsFunc(redacted.Evidence, quotes)
}
