package main

import (
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/show/salvage"
	"github.com/replforensics/replforensics/internal/show/walprint"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
)

func exportTuples(e *export, _ *detectors.Pass) (err error) {
	job, err := e.tupleJob()
	if err != nil {
		return err
	}
	job.Side, job.Split = e.flags.side, e.flags.split
	defer debug.SetGCPercent(debug.SetGCPercent(10)) // a plan is large and has few pointers, so collecting often is cheap
	plan, err := salvage.New(e.in, job)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, plan.Close()) }()
	if err := e.in.Err(); err != nil { // a script made from part of the rows must not get out
		return err
	}
	for _, warning := range plan.Warnings {
		e.cmd.PrintErrln("warning:", plain.Line(e.redactor.Prose(warning)))
	}
	for _, caveat := range job.Caveats {
		e.cmd.PrintErrln("caveat:", plain.Line(e.redactor.Prose(caveat)))
	}
	e.cmd.PrintErrln(plan.Summary())
	if e.format == "lua" {
		return plan.WriteLua(e.cmd.OutOrStdout())
	}
	return plan.WriteJSONL(walprint.NewExactPrinter(e.cmd.OutOrStdout(), e.redactor))
}

func (e *export) tupleJob() (job salvage.Job, err error) {
	switch account, finding := e.account, e.finding; {
	case account != nil:
		job = salvage.Job{
			ID: account.ID, Title: fmt.Sprintf("Salvage of data %s (%s): %s", account.ID, account.Status, account.Summary),
			Cautions: account.Cautions, Nodes: account.Nodes, Serving: account.Detail.Serving,
			Writes: account.Detail.Writes, Restores: account.Detail.Restores,
			Sharded: account.System == timeline.Vshard, Diverged: account.Status != detectors.Lost && account.System != timeline.Vshard,
		}
		if job.Sharded && len(job.Restores) > 0 {
			job.Writes = nil
		}
		for _, cause := range e.answer.Findings {
			if slices.Contains(account.ExplainedBy, cause.ID) {
				job.Caveats, job.Cautions = append(job.Caveats, cause.Caveats...), append(job.Cautions, cause.Cautions...)
			}
		}
	case finding != nil:
		job = salvage.Job{
			ID: finding.ID, Title: fmt.Sprintf("Salvage of finding %s (%s, %s): %s", finding.ID, finding.Detector, finding.Verdict, finding.Title),
			Caveats: finding.Caveats, Cautions: finding.Actions[:min(max(1, len(finding.Cautions)), len(finding.Actions))], Nodes: finding.Nodes,
			Writes: finding.Detail.Writes, Sharded: e.system == timeline.Vshard,
		}
		if len(job.Writes) == 0 {
			job.Restores = finding.Detail.Restores
			for _, account := range e.accounts() {
				job.Serving = append(job.Serving, account.Detail.Serving...)
			}
		}
	default:
		job = salvage.Job{Title: "Salvage of a range of rows", Undo: e.flags.undo}
		if job.Undo {
			job.Title = "Undo of a range of rows"
		}
		job.Title += ": " + strings.Join(e.flags.rangeWords(e.cmd), " ")
		job.Range, err = e.flags.rows.filter(e.in)
	}
	return job, err
}
