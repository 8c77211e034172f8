package incident

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/tag"
)

func (in *Incident) describeFinding(detector *detectors.Detector, f detectors.Finding) (report.Finding, error) {
	facts, err := json.Marshal(cmp.Or[any](f.Facts, struct{}{}))
	if err != nil {
		return report.Finding{}, fmt.Errorf("facts of %s: %w", detector.ID, err)
	}
	described := report.Finding{
		ID: f.ID, Detector: detector.ID, Verdict: cmp.Or(f.Verdict, detectors.Suspected), Severity: f.Severity,
		Title: plain.MaskSecrets(f.Title), Impact: plain.MaskSecrets(f.Impact), Data: masked(f.Data),
		Repaired: f.Repaired, Cautions: masked(f.Cautions), Actions: masked(f.Actions), Commands: describeCommands(f.Commands),
		Versions: report.Versions{Affected: detector.Doc.Affected, Fixed: detector.Doc.Fixed, Seen: f.Versions},
		Nodes:    append([]string{}, f.Nodes...), Facts: facts, Evidence: []report.Evidence{},
		Caveats: masked(f.Caveats), ToConfirm: masked(f.ToConfirm), Follows: f.Follows,
		Detail: report.Detail{States: f.States, Picture: f.Picture, Writes: f.Writes, Restores: f.Restores, More: f.More, Fields: tag.FieldsOf(f.Facts)},
	}
	for _, step := range f.Steps {
		described.Evidence = append(described.Evidence, in.describeStep(step))
		if time := step.At.Time; time.Known() {
			described.Start, described.End = min(cmp.Or(described.Start, time), time), max(described.End, time)
		}
	}
	return described, nil
}

func (in *Incident) describeStep(step detectors.Step) report.Evidence {
	at := step.At
	evidence := report.Evidence{
		Claim: plain.MaskSecrets(step.Claim), Text: plain.MaskSecrets(step.Text), Because: step.Because,
		Line: at.FileLine(), Offset: at.Offset, Row: at.Ordinal, Time: at.Time,
	}
	if at.Known() {
		evidence.Source = at.Source.Path
	}
	if at.Node != nil {
		evidence.Node = at.Node.Name
	}
	if evidence.Text == "" {
		evidence.Text = in.Quote(at)
	}
	return evidence
}

// masked is never nil, as JSON lists must not be.
func masked(texts []string) []string {
	out := make([]string, len(texts))
	for i, text := range texts {
		out[i] = plain.MaskSecrets(text)
	}
	return out
}

// ranked puts the worst finding first, but each cause before what follows from it.
func ranked(findings []report.Finding) []report.Finding {
	slices.SortStableFunc(findings, report.WorstFirst)
	byID, lastTwin := map[string]int{}, map[string]string{}
	for i := range findings {
		f := &findings[i]
		id := cmp.Or(lastTwin[f.ID], f.ID)
		for _, taken := byID[id]; taken; _, taken = byID[id] { // twins in two clusters
			id = detectors.NewID(f.Detector, id)
		}
		if at := slices.Index(f.Detail.More, f.ID); at >= 0 {
			f.Detail.More[at] = id
		}
		lastTwin[f.ID], byID[id] = id, i
		f.ID = id
	}
	for _, f := range findings {
		// The repair of a cause may be just what its consequence forbids.
		if at, reported := byID[f.Follows]; reported && len(f.Cautions) > 0 && f.Severity != detectors.Harmless {
			cause := &findings[at]
			cause.Cautions = append(cause.Cautions, fmt.Sprintf("Heed finding %s, which follows from this one. %s", f.ID, f.Cautions[0]))
		}
	}
	ordered, placed := []report.Finding{}, make([]bool, len(findings))
	var place func(i int)
	place = func(i int) {
		if placed[i] {
			return
		}
		placed[i] = true
		f := findings[i]
		if cause, reported := byID[f.Follows]; reported {
			place(cause)
		} else {
			f.Follows = ""
		}
		if len(f.Detail.More) == 0 {
			f.Detail.More = []string{"timeline"}
			if f.Start.Known() {
				f.Detail.More = append(f.Detail.More, "--around", f.ID)
			}
		}
		f.Actions = slices.Insert(f.Actions, 0, f.Cautions...)
		ordered = append(ordered, f)
	}
	for i := range findings {
		place(i)
	}
	return ordered
}
