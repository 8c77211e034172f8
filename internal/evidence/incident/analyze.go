package incident

import (
	"slices"
	"strconv"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/report"
)

// Analyze runs detectors. The input of their passes is in itself.
func (in *Incident) Analyze(selected []*detectors.Detector) (*report.Report, error) {
	in.rows.KeepAll()
	subject, builtIn := []string{"report", strconv.FormatBool(in.options.Repairing)}, true
	for _, detector := range selected {
		subject = append(subject, detector.ID)
		builtIn = builtIn && slices.Contains(catalog.Detectors, detector)
	}
	answer := &report.Report{}
	if !builtIn || !in.recall(in.question(subject...), answer) {
		var err error
		if answer, err = in.analyze(selected); err != nil {
			return nil, err
		}
		if builtIn { // a rule file may change under the same id
			in.remember(in.question(subject...), answer)
		}
	}
	for i := range answer.Findings { // each would otherwise be remembered with its own copy
		finding := &answer.Findings[i]
		finding.Detail.Doc = selected[slices.IndexFunc(selected, func(d *detectors.Detector) bool { return d.ID == finding.Detector })].Doc
	}
	in.completeCommands(answer)
	in.markIndexOnly(answer.Sources)
	return answer, nil
}

func (in *Incident) analyze(selected []*detectors.Detector) (*report.Report, error) {
	answer := &report.Report{Schema: report.Schema, Checks: []report.Check{}, Skipped: in.skipped.Skipped}
	found, err := in.detect(selected)
	answer.Nodes = detectors.InParallel(in.nodes, in.describeNode)
	// A garbled event shows only when it is decoded, and the detectors took its file for whole.
	if in.markGarbled() && err == nil {
		found, err = in.detect(selected)
	}
	if err != nil {
		return nil, err
	}
	var findings []report.Finding
	for _, detector := range selected {
		answer.Checks = append(answer.Checks, in.check(detector, found.results[detector]))
		for _, finding := range found.results[detector].Findings {
			described, err := in.describeFinding(detector, finding)
			if err != nil {
				return nil, err
			}
			findings = append(findings, described)
		}
	}
	answer.Findings, answer.Sources, answer.Warnings = ranked(findings), in.describeSources(), in.Warnings()
	answer.Data = in.describeAccounts(found.accounts, answer.Findings)
	offerSalvage(answer)
	return answer, in.Err()
}
