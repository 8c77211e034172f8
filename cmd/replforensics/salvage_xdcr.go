package main

import (
	"errors"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/detectors/xdcr"
	"github.com/replforensics/replforensics/internal/show/differences"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// exportDifferences lists the documents of an XDCR account, or those of them that fit a finding.
func exportDifferences(e *export, pass *detectors.Pass) error {
	if e.flags.side != "" {
		return errors.New("--side is not for XDCR; choose by the state of each document")
	}
	accounts := e.accounts()
	if len(accounts) == 0 || len(accounts[0].Docs) == 0 {
		return errors.New("the input names no document of this replication; run xdcrDiffer, and add its output folder")
	}
	account, count := accounts[0], 0
	rows := func(yield func(differences.Row) bool) {
		for d := range xdcr.Differences(pass, account.ID) {
			if e.account == nil && !slices.Contains(d.ExplainedBy, e.finding.ID) {
				continue
			}
			row := differences.RowOf(d)
			if e.redactor != nil { // without one, user::ann@example.com would be masked as a password
				row.Collection, row.ID = e.redactor.Text(row.Collection), e.redactor.Data(row.ID)
			}
			if count++; !yield(row) {
				return
			}
		}
	}
	write := differences.WriteJSONLines
	if e.format == "csv" {
		write = differences.WriteCSV
	}
	if err := write(e.cmd.OutOrStdout(), rows); err != nil {
		return err
	}
	e.cmd.PrintErrf("%s. To have a missing or outdated one sent again, write it once more on the source.\n", phrase.Count(count, "document"))
	if !account.KeysExact {
		e.cmd.PrintErrln("The list may be incomplete or out of date: see what analyze says to collect.")
	}
	return nil
}
