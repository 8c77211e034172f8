package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/show/waldiff"
	"github.com/replforensics/replforensics/internal/show/walprint"
	"github.com/replforensics/replforensics/timeline"
)

func newXlogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "xlog cat|diff|select",
		Short: "Print and compare Tarantool xlogs and snapshots",
		Example: `  replforensics xlog cat shop-a/ --space orders
  replforensics xlog diff shop-a/ shop-b/`,
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New(`say "xlog cat PATH...", "xlog diff PATH..." or "xlog select PATH..."`)
		},
	}
	cmd.AddCommand(newXlogCatCommand(), newXlogDiffCommand(), newXlogSelectCommand())
	return cmd
}

func newXlogCatCommand() *cobra.Command {
	var (
		input     inputFlags
		redaction redactFlag
		rows      rowFlags
	)
	cmd := &cobra.Command{
		Use:   "cat PATH...",
		Short: "Print the rows of xlogs and snapshots",
		Long: `Print the rows of Tarantool xlogs and snapshots, one to a line, node by node in
the order written. Spaces and fields are named from the snapshots and xlogs in
the input, so give a whole folder where you can.

Times are those that the rows state, in UTC. Rows of a snapshot have no origin,
LSN or time, so a filter on those leaves snapshots out. Damage is told on stderr,
and marked where it lies in the text.`,
		Example: `  replforensics xlog cat shop-a/00000000000000000115.xlog
  replforensics xlog cat logs/ --node shop-b --origin 1 --lsn 116-124
  replforensics xlog cat logs/ --space orders --since 16:24:20 --format jsonl`,
	}
	format := addFormat(cmd, "text", "jsonl")
	input.register(cmd)
	redaction.register(cmd)
	rows.register(cmd)
	cmd.Flags().BoolVar(&rows.chosen.NoSnapshots, "no-snapshots", false, "read snapshots for names only")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		return input.with(cmd, paths, func(in *incident.Incident) error {
			filter, err := rows.filter(in)
			if err != nil {
				return err
			}
			redactor := redaction.redactor(in)
			defer printRedactedWarnings(cmd, in, redactor)
			printed, err := walprint.Cat(walprint.NewPrinter(cmd.OutOrStdout(), redactor), in, *filter, *format == "jsonl")
			if err == nil && printed == 0 {
				cmd.PrintErrln("no rows to print")
			}
			return err
		})
	}
	return cmd
}

func newXlogDiffCommand() *cobra.Command {
	var (
		input     inputFlags
		redaction redactFlag
		origins   originFlag
	)
	cmd := &cobra.Command{
		Use:   "diff PATH...",
		Short: "Compare the xlogs of a replica set's nodes by origin and LSN",
		Long: `Compare the xlogs of each replica set's nodes. Every origin's LSNs fall into ranges:

  different    nodes hold different rows under one LSN; each version is shown
  missing      a node's files end before these LSNs
  shared       two or more nodes hold the rows, and agree
  uncompared   every node has passed them, but fewer than two still have the rows

Timestamps are not compared, since each node writes its own. The exit code is 0
whether or not the nodes differ.`,
		Example: `  replforensics xlog diff shop-a/ shop-b/
  replforensics xlog diff logs/ --origin 1 --max-rows 100
  replforensics xlog diff logs/ --format jsonl`,
	}
	format := addFormat(cmd, "text", "jsonl")
	input.register(cmd)
	redaction.register(cmd)
	origins.register(cmd)
	maxRows := cmd.Flags().Uint32("max-rows", 10, "show the rows of at most `N` LSNs of each range that differs; jsonl has all")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ids, err := origins.ids()
		if err != nil {
			return err
		}
		return input.with(cmd, paths, func(in *incident.Incident) error {
			redactor := redaction.redactor(in)
			defer printRedactedWarnings(cmd, in, redactor)
			printer := walprint.NewPrinter(cmd.OutOrStdout(), redactor)
			if *format == "jsonl" {
				return waldiff.WriteJSONL(printer, in, ids)
			}
			return waldiff.WriteText(printer, in, ids, int(*maxRows))
		})
	}
	return cmd
}

// rowFlags choose rows of xlogs.
type rowFlags struct {
	chosen  walprint.Filter
	origins originFlag
	period  periodFlags
}

func (f *rowFlags) register(cmd *cobra.Command) {
	f.origins.register(cmd)
	f.period.register(cmd)
	cmd.Flags().StringSliceVar(&f.chosen.Nodes, "node", nil, "only the files of these `NODES`")
	cmd.Flags().StringSliceVar(&f.chosen.Spaces, "space", nil, "only rows of these `SPACES`, by name or id")
	cmd.Flags().Var(&f.chosen.LSN, "lsn", "only this LSN or range, both ends included")
}

func (f *rowFlags) filter(in *incident.Incident) (filter *walprint.Filter, err error) {
	if f.chosen.Origins, err = f.origins.ids(); err != nil {
		return nil, err
	}
	window, err := f.period.window(walprint.Period(in))
	f.chosen.Since, f.chosen.Until = window.From, window.To
	return &f.chosen, err
}

// originFlag is --origin.
type originFlag struct{ numbers []uint }

func (f *originFlag) register(cmd *cobra.Command) {
	cmd.Flags().UintSliceVar(&f.numbers, "origin", nil, "only rows of these replica `IDS`")
}

func (f *originFlag) ids() (ids []timeline.ReplicaID, err error) {
	for _, number := range f.numbers {
		if limit := uint(len(timeline.VClock{})); number >= limit {
			return nil, fmt.Errorf("--origin %d: replica ids end at %d", number, limit-1)
		}
		ids = append(ids, timeline.ReplicaID(number))
	}
	return ids, nil
}
