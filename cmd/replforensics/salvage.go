package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// salvageFlags say what is to be salvaged.
type salvageFlags struct {
	data, finding, side string
	rows                rowFlags
	undo, split         bool
}

// rangeWords returns the flags that were given to choose rows, with their values.
func (f *salvageFlags) rangeWords(cmd *cobra.Command) (words []string) {
	for _, name := range []string{"node", "origin", "lsn", "since", "until", "space"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed {
			words = append(words, "--"+name, strings.Trim(flag.Value.String(), "[]"))
		}
	}
	return words
}

func (f *salvageFlags) check(cmd *cobra.Command) error {
	isRange := len(f.rangeWords(cmd)) > 0
	switch {
	case f.data != "" && f.finding != "":
		return errors.New("give --data or --finding, not both")
	case isRange && f.data+f.finding != "":
		return errors.New("--node, --origin, --lsn, --since, --until and --space choose rows in place of --data or --finding")
	case f.undo && !cmd.Flags().Changed("lsn") && !cmd.Flags().Changed("since"):
		return errors.New("--undo needs the start of a range: --lsn FROM-[TO] or --since TIME")
	case f.split && !f.undo && isRange:
		return errors.New("--split-transactions goes with --undo or --data")
	}
	return nil
}

func newSalvageCommand() *cobra.Command {
	var (
		input     = inputFlags{repairing: true}
		redaction redactFlag
		flags     salvageFlags
	)
	cmd := &cobra.Command{
		Use:   "salvage PATH... [--data ID | --finding ID | --lsn FROM-[TO] [--undo]]",
		Short: "Export lost writes, or a script that puts them back or undoes a mistake",
		Long: `Export what the data verdict or a finding says is lost or at risk, or any range of
Tarantool rows. With no flag, it takes the one subject whose data is lost or differs.

As jsonl, each write is one line. As lua, Tarantool's become a script to review and
then run on the master yourself. It writes a transaction whole or not at all, and
only over what the files say that its keys hold. OpenSearch's become lines for _bulk
as bulk, and XDCR's documents a table as csv. This command connects to nothing.`,
		Example: `  replforensics salvage logs/ > writes.jsonl
  replforensics salvage logs/ --data 3fa9c1d2 --format lua > salvage.lua
  replforensics salvage logs/ --finding vshard-doubled-bucket --side 'stale copy'
  replforensics salvage logs/ --node pay-1 --origin 1 --lsn 121-140 --undo --format lua > salvage.lua`,
	}
	format := addFormat(cmd, "jsonl", "lua", "csv", "bulk")
	input.register(cmd)
	redaction.register(cmd)
	cmd.Flags().StringVar(&flags.data, "data", "", "the `ID` that analyze gives the subject of a data verdict")
	cmd.Flags().StringVar(&flags.finding, "finding", "", "the `ID` that analyze gives the finding, or its detector if that has only one")
	cmd.Flags().StringVar(&flags.side, "side", "", "only the writes of this `SIDE`, such as lost or 'stale copy'")
	flags.rows.register(cmd)
	cmd.Flags().BoolVar(&flags.undo, "undo", false, "write the reverse of the range")
	cmd.Flags().BoolVar(&flags.split, "split-transactions", false, "with --undo, or where only tuples are left: judge each key on its own")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if err := flags.check(cmd); err != nil {
			return err
		}
		if redaction.on && (*format == "lua" || *format == "bulk") {
			return errors.New("a redacted repair would write tokens into your data; use --redact with --format jsonl")
		}
		return input.with(cmd, paths, func(in *incident.Incident) error {
			run := &export{cmd: cmd, in: in, format: *format, flags: &flags, redactor: redaction.redactor(in)}
			defer printRedactedWarnings(cmd, in, run.redactor)
			var err error
			if run.system, err = run.chooseSubject(); err != nil {
				return err
			}
			exporter, ok := exporters[run.system]
			if !ok {
				return fmt.Errorf("there is nothing to salvage for %s", report.SystemName(run.system))
			}
			if !slices.Contains(exporter.formats, *format) {
				return fmt.Errorf("--format %s is not for %s, which has %s", *format, report.SystemName(run.system), phrase.List(exporter.formats))
			}
			return exporter.write(run, in.TakePass())
		})
	}
	return cmd
}

// chooseSubject finds the account or the finding that the flags name, and returns its system.
func (e *export) chooseSubject() (system timeline.System, err error) {
	if len(e.flags.rangeWords(e.cmd)) > 0 {
		return timeline.Tarantool, nil
	}
	if e.answer, err = e.in.Analyze(catalog.Detectors); err != nil {
		return "", err
	}
	if e.flags.finding == "" {
		if e.account, err = chooseAccount(e.answer.Data, e.flags.data); err != nil {
			return "", err
		}
		return e.account.System, nil
	}
	if e.finding, err = e.answer.Find(e.flags.finding); err != nil {
		return "", err
	}
	for _, detector := range catalog.Detectors {
		if detector.ID == e.finding.Detector {
			system = detector.System
		}
	}
	return system, nil
}

// chooseAccount takes the start of an id or, without one, the only account whose data is harmed.
func chooseAccount(accounts []report.Account, id string) (*report.Account, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	matching := slices.DeleteFunc(slices.Clone(accounts), func(a report.Account) bool {
		return id == "" && !a.Status.Harmed() || !strings.HasPrefix(a.ID, id)
	})
	switch {
	case len(matching) == 1:
		return &matching[0], nil
	case len(matching) > 1:
		return nil, fmt.Errorf("say which data, with --data ID: %s", listAccounts(matching))
	case id == "":
		return nil, errors.New("the input proves no data lost or different; say what to export: --data ID or --finding ID, as analyze prints them, or rows with --lsn or --since")
	}
	return nil, fmt.Errorf("no data %q; this input has %s", id, listAccounts(accounts))
}

func listAccounts(accounts []report.Account) string {
	var names []string
	for _, account := range accounts {
		names = append(names, fmt.Sprintf("%s (%s, %s)", account.ID, account.Subject, account.Status))
	}
	return phrase.Some(names, 10)
}
