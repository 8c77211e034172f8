package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/show/moment"
	"github.com/replforensics/replforensics/internal/show/walprint"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline/plain"
)

func newXlogSelectCommand() *cobra.Command {
	var (
		input     inputFlags
		redaction redactFlag
		selection walprint.Selection
	)
	cmd := &cobra.Command{
		Use:   "select PATH... --space SPACE [--key KEY] [--at TIME|VCLOCK]",
		Short: "Print a space or a key as it was at a time or a vclock",
		Long: `Print the tuples that a space held on one node, worked out from its snapshots and
xlogs. A time is compared with those that the rows state, and is UTC unless it has a zone.`,
		Example: `  replforensics xlog select logs/ --space orders --at '2026-03-02 16:24:20' --format csv
  replforensics xlog select logs/ --node shop-b --space orders --key 100044 --at '{1: 115, 2: 83}'`,
	}
	format := addFormat(cmd, "jsonl", "csv")
	input.register(cmd)
	redaction.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&selection.Node, "node", "", "the `NODE` whose files are read, if the nodes differ")
	flags.StringVar(&selection.Space, "space", "", "the `SPACE`, by name or id")
	flags.StringVar(&selection.Key, "key", "", "only this primary `KEY`; commas separate its parts")
	at := flags.String("at", "", "a `TIME`, or a vclock in braces; by default the end of the files")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if selection.CSV = *format == "csv"; selection.Space == "" {
			return errors.New("say which space: --space NAME")
		}
		return input.with(cmd, paths, func(in *incident.Incident) error {
			if text := strings.TrimSpace(*at); strings.HasPrefix(text, "{") {
				vclock, ok := xlog.ParseVClock(text)
				if !ok {
					return fmt.Errorf("--at %q: write a vclock as {1: 115, 2: 83}", text)
				}
				selection.VClock = &vclock
			} else if text != "" {
				span, err := moment.Parse(text, walprint.Period(in))
				if err != nil {
					return fmt.Errorf("--at: %w", err)
				}
				selection.Time = span.From
			}
			redactor := redaction.redactor(in)
			defer printRedactedWarnings(cmd, in, redactor)
			selected, err := walprint.Select(walprint.NewPrinter(cmd.OutOrStdout(), redactor), in, selection)
			if err == nil {
				cmd.PrintErrln(plain.Line(redactor.Prose(selected.Summary())))
			}
			return err
		})
	}
	return cmd
}
