package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/show/redact"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

// export is one run of salvage, on an account or on a finding.
type export struct {
	cmd      *cobra.Command // results go to its stdout, the summary to its stderr
	in       *incident.Incident
	system   timeline.System
	answer   *report.Report  // nil for a range of Tarantool rows
	account  *report.Account // nil with --finding
	finding  *report.Finding // nil without
	format   string
	flags    *salvageFlags
	redactor *redact.Redactor
}

// accounts returns the chosen account, or those that the chosen finding explains.
func (e *export) accounts() []report.Account {
	if e.account != nil {
		return []report.Account{*e.account}
	}
	return slices.DeleteFunc(slices.Clone(e.answer.Data), func(a report.Account) bool { return !slices.Contains(a.ExplainedBy, e.finding.ID) })
}

// exporter writes what one system's data lacks.
type exporter struct {
	formats []string
	write   func(*export, *detectors.Pass) error
}

var exporters = map[timeline.System]exporter{
	timeline.OpenSearch: {[]string{"jsonl", "bulk"}, exportShardWrites},
	timeline.Tarantool:  {[]string{"jsonl", "lua"}, exportTuples},
	timeline.Vshard:     {[]string{"jsonl", "lua"}, exportTuples},
	timeline.XDCR:       {[]string{"jsonl", "csv"}, exportDifferences},
}
