package rules

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/evidence/chronicle"
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/timeline"
)

// maxFindings keeps a rule that matches too much from burying all others.
const maxFindings = 100

// Detector returns the rule as a signature like any other. It runs only on an *incident.Incident.
func (r *Rule) Detector() *detectors.Detector {
	doc := detectors.Doc{
		Summary:    unfilled(r.text("title")),
		Mechanism:  unfilled(r.text("impact")),
		Symptoms:   r.text("wording"),
		Decision:   r.decision(),
		Affected:   r.text("affected"),
		Fixed:      r.text("fixed"),
		Workaround: unfilled(r.text("advice")),
	}
	for _, what := range r.texts("collect") {
		doc.Collect = append(doc.Collect, detectors.Collection{What: unfilled(what)})
	}
	return &detectors.Detector{ID: r.ID, System: r.system, Doc: doc, Run: r.run}
}

// decision retells the steps.
func (r *Rule) decision() string {
	var clauses []string
	for i, stage := range r.stages {
		clauses = append(clauses, unfilled(stage.step.claim()))
		for _, absence := range stage.absences {
			clauses = append(clauses, unfilled(r.absenceClaim(i, absence)))
		}
	}
	return fmt.Sprintf("A rule from a file. It is %s on these steps: %s.", r.verdict, strings.Join(clauses, "; "))
}

func (r *Rule) run(pass *detectors.Pass) {
	in := pass.Input.(*incident.Incident)
	var findings []detectors.Finding
	matched := 0
	groups := r.groups(in)
	for _, group := range groups {
		if !r.perNode && isStray(group, groups) {
			pass.Unchecked("%s: the cluster is unknown, so steps are not joined with other nodes", names(group))
		}
		if lack := r.lack(group); lack != "" {
			pass.Unchecked("%s: %s", names(group), lack)
			continue
		}
		for _, match := range judge(pass, group, r.match(in, group)) {
			if matched++; matched <= maxFindings {
				findings = append(findings, r.finding(match))
			}
		}
	}
	for _, finding := range findings {
		if matched > maxFindings {
			finding.Caveats = append(finding.Caveats, fmt.Sprintf("The rule matched %d times; only %d are reported.", matched, maxFindings))
		}
		pass.Report(finding)
	}
}

// judge returns the matches that hold, and tells the pass how far the rest of a group is checked.
func judge(pass *detectors.Pass, group []*timeline.Node, m *matcher) (sound []*hit) {
	doubt := ""
	for _, match := range m.matches() {
		if match.doubt == "" {
			sound = append(sound, match)
		} else if doubt == "" {
			doubt = fmt.Sprintf("the steps match at %s:%d, but %s", match.Source.Path, match.FileLine(), match.doubt)
		}
	}
	switch {
	case doubt != "":
		pass.Unchecked("%s: %s", names(group), doubt)
	case m.forgot:
		pass.Unchecked("%s: more than %d keys waited at one step, and the oldest were dropped", names(group), m.limit)
	case m.rule.readsDumps():
		pass.CheckedOn(detectors.Logs|detectors.Dumps, group...)
	default:
		pass.CheckedOn(detectors.Logs, group...)
	}
	return sound
}

func (r *Rule) match(in *incident.Incident, group []*timeline.Node) *matcher {
	m := newMatcher(r, coverageOf(group), maxWaiting)
	for entry := range r.entries(in, group) {
		m.see(entry)
	}
	return m
}

func (r *Rule) entries(in *incident.Incident, group []*timeline.Node) iter.Seq[*chronicle.Entry] {
	var kinds []timeline.Kind
	for _, s := range r.steps() {
		kinds = append(kinds, s.kinds()...)
	}
	slices.Sort(kinds)
	kinds = slices.Compact(kinds)

	var sequences []iter.Seq[*chronicle.Entry]
	for _, node := range group {
		if slices.ContainsFunc(r.steps(), (*step).needsRecords) {
			sequences = append(sequences, chronicle.Records(in, node, timeline.Period{}))
		} else {
			sequences = append(sequences, chronicle.Events(in, node, kinds))
		}
		if r.readsDumps() {
			sequences = append(sequences, chronicle.Dumps(in, node))
		}
	}
	return chronicle.Merge(sequences...)
}
