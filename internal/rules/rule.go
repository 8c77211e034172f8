// Package rules reads signatures that users write, and turns them into
// ordinary detectors. docs/rules.md describes the language.
package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/rules/query"
	"github.com/replforensics/replforensics/timeline"
)

// Rule is one signature from a file.
type Rule struct {
	ID   string
	File string
	at   lexer.Position

	system   timeline.System // empty for any
	severity detectors.Severity
	verdict  detectors.Verdict
	prose    map[string][]quoted // by keyword

	perNode bool         // otherwise its steps may be on any nodes of one cluster
	keys    []query.Name // on which steps must agree, less the node
	stages  []stage
	samples []*sampleSyntax
}

// stage is a step that must occur, and those that must not follow it.
type stage struct {
	step     *step
	absences []*step
}

// Parse reads the rules in source. Errors say where in file they are.
func Parse(file, source string) ([]*Rule, error) {
	rules, err := parse(file, source)
	return rules, query.Locate(err, file, source)
}

func parse(file, source string) (rules []*Rule, err error) {
	if err := checkVersion(source); err != nil {
		return nil, err
	}
	syntax, err := grammar.Parse(source)
	if err != nil {
		return nil, err
	}
	if len(syntax.Rules) == 0 {
		end := lexer.Position{Line: 1, Column: 1}
		end.Advance(source)
		return nil, query.Mistakef(end, `expected "rule" and its id, found the end`)
	}
	for _, written := range syntax.Rules {
		rule := &Rule{ID: written.ID.Word, File: file, at: written.ID.Pos, prose: map[string][]quoted{}}
		if err := rule.compile(written.Parts); err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

var wellFormedID = regexp.MustCompile(`^[a-z][a-z0-9_.-]{0,79}$`)

func (r *Rule) compile(parts []*partSyntax) error {
	if !wellFormedID.MatchString(r.ID) {
		return query.Mistakef(r.at, "expected an id of up to 80 small letters, digits and dashes, such as xdcr-slow-resume")
	}
	given := once{}
	for _, part := range parts {
		if err := r.add(part, given); err != nil {
			return err
		}
	}
	if r.text("title") == "" {
		return query.Mistakef(r.at, `rule %s needs a title: title "…"`, r.ID)
	}
	if len(r.stages) == 0 {
		return query.Mistakef(r.at, `rule %s needs a step: first record where text contains "…"`, r.ID)
	}
	r.perNode = r.perNode || !given["by"]
	r.severity, r.verdict = cmp.Or(r.severity, detectors.Degraded), cmp.Or(r.verdict, detectors.Suspected)
	if err := r.settleSystem(); err != nil {
		return err
	}
	return r.bindNames()
}

// once refuses a keyword's second use, which would silently undo the first.
type once map[string]bool

func (o once) use(keyword string, at lexer.Position) error {
	if o[keyword] {
		return query.Mistakef(at, "%q is given twice", keyword)
	}
	o[keyword] = true
	return nil
}

func (r *Rule) add(part *partSyntax, given once) error {
	switch {
	case part.Step != nil:
		return r.addStep(part.Step)
	case part.Sample != nil:
		if r.samples = append(r.samples, part.Sample); len(part.Sample.Logs) == 0 {
			return query.Mistakef(part.Pos, `this sample needs "log" and %s`, aBlock)
		}
		return nil
	case part.Prose != nil:
		keyword := strings.ToLower(part.Prose.Keyword)
		if r.prose[keyword] = append(r.prose[keyword], part.Prose.Text); keyword == "advice" || keyword == "collect" || keyword == "wording" {
			return nil
		}
		return given.use(keyword, part.Pos)
	case part.Setting != nil:
		keyword := strings.ToLower(part.Setting.Keyword)
		return cmp.Or(given.use(keyword, part.Pos), r.set(keyword, part.Setting.Choice))
	}
	for _, key := range part.Keys {
		if strings.EqualFold(key.Word, "node") {
			r.perNode = true
		} else if !strings.EqualFold(key.Word, "cluster") { // no rule reaches beyond one
			r.keys = append(r.keys, key)
		}
	}
	return given.use("by", part.Pos)
}

func (r *Rule) set(keyword string, choice query.Name) error {
	switch keyword {
	case "system":
		return choose(&r.system, choice, catalog.IDs...)
	case "severity":
		return choose(&r.severity, choice, detectors.DataLoss, detectors.Divergence, detectors.Degraded, detectors.Harmless)
	default:
		return choose(&r.verdict, choice, detectors.Suspected, detectors.Confirmed)
	}
}

func choose[W ~string](setting *W, choice query.Name, allowed ...W) error {
	var words []string
	for _, word := range allowed {
		if words = append(words, string(word)); strings.EqualFold(choice.Word, string(word)) {
			*setting = word
			return nil
		}
	}
	return query.Mistakef(choice.Pos, "expected one of %s, found %q", strings.Join(words, ", "), choice.Word)
}

// settleSystem takes the system from the events, unless it is stated.
func (r *Rule) settleSystem() error {
	stated := r.system != ""
	for _, step := range r.steps() {
		for _, event := range step.scope.Events {
			if r.system != "" && catalog.ServerOf(r.system) != catalog.ServerOf(event.System()) {
				return query.Mistakef(step.at, "%s never occurs on a node of %s", event.Kind, r.system)
			}
			if !stated && r.system == catalog.ServerOf(r.system) { // vshard says more than Tarantool
				r.system = event.System()
			}
		}
	}
	return nil
}

func (r *Rule) steps() (steps []*step) {
	for _, stage := range r.stages {
		steps = slices.Concat(steps, []*step{stage.step}, stage.absences)
	}
	return steps
}

func (r *Rule) texts(keyword string) (texts []string) {
	for _, text := range r.prose[keyword] {
		texts = append(texts, text.prose())
	}
	return texts
}

func (r *Rule) text(keyword string) string { return strings.Join(r.texts(keyword), " ") }
