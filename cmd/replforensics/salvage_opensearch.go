package main

import (
	"errors"
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/detectors/opensearch"
	"github.com/replforensics/replforensics/internal/show/bulk"
	"github.com/replforensics/replforensics/timeline/plain"
)

// exportShardWrites writes what OpenSearch shards lack of their old copies.
func exportShardWrites(e *export, pass *detectors.Pass) error {
	var accounts []string
	for _, account := range e.accounts() {
		accounts = append(accounts, account.ID)
	}
	out := bulk.NewWriter(e.cmd.OutOrStdout())
	if out.Unproved = e.flags.side == bulk.UnprovedSide; e.flags.side != "" && (!out.Unproved || e.format != "bulk") {
		return fmt.Errorf("for OpenSearch the only --side is %s, with --format bulk", bulk.UnprovedSide)
	}
	var found bool
	warnings := opensearch.LostWrites(pass, accounts, func(lost opensearch.LostWrite) {
		if found = true; e.format == "bulk" {
			out.Bulk(lost)
		} else {
			out.JSONL(lost, e.redactor)
		}
	})
	if err := errors.Join(e.in.Err(), out.Close()); err != nil {
		return err
	}
	for _, warning := range warnings {
		e.cmd.PrintErrln("warning:", plain.Line(e.redactor.Prose(warning)))
	}
	if !found {
		return errors.New("no shard folder in the input holds a write that the serving copy lacks; it takes the folder of the old copy")
	}
	e.cmd.PrintErrln(out.Summary())
	if e.format == "bulk" {
		e.cmd.PrintErrln("Send them with POST _bulk, as application/x-ndjson. A line gets 409 where a newer write has taken its id.\n" +
			"A document that was deleted after the primary's folder was copied would come back.")
	}
	return nil
}
