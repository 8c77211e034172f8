package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/incident"
	"github.com/replforensics/replforensics/internal/markdown"
	"github.com/replforensics/replforensics/internal/page"
	"github.com/replforensics/replforensics/internal/report"
)

type analyzeFlags struct {
	input     inputFlags
	rules     ruleFlags
	html      htmlFlag
	redact    redactFlag
	format    *string
	failOn    *string
	detectors []string
	verbose   bool
}

func newAnalyzeCommand() *cobra.Command {
	var flags analyzeFlags
	cmd := &cobra.Command{
		Use:     "analyze PATH...",
		Aliases: []string{"analyse"},
		Short:   "Find known replication races in logs, WAL files and dumps",
		Long: `Find known replication races in logs, WAL files and dumps.

PATH is a file, a folder, an archive, or - for standard input. Files are
recognised by their content. A finding is confirmed if the input proves it, and
suspected if it shows the race but not its outcome.`,
		Example: `  replforensics analyze logs/
  replforensics analyze cbcollect-1.zip cbcollect-2.zip --format json
  replforensics analyze logs/ --tz shop-a=Europe/Berlin --fail-on confirmed
  replforensics analyze logs/ --html report.html
  replforensics analyze logs/ --format markdown --redact > root-cause.md
  replforensics analyze logs/ --index case-4711/`,
		RunE: flags.run,
	}
	flags.input.register(cmd)
	flags.rules.register(cmd)
	flags.html.register(cmd)
	flags.redact.register(cmd)
	flags.format = addFormat(cmd, "text", "json", "markdown")
	flags.failOn = addChoice(cmd, "fail-on", "exit with 1 if a finding is at least this certain", "", string(detectors.Confirmed), string(detectors.Suspected))
	cmd.Flags().StringSliceVar(&flags.detectors, "detector", nil, "run only these signatures, as `ID,...`")
	cmd.Flags().BoolVarP(&flags.verbose, "verbose", "v", false, "quote the evidence, and shorten no list")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("detector", completeDetectors))
	return cmd
}

func (f *analyzeFlags) run(cmd *cobra.Command, paths []string) error {
	selected, err := f.selectedDetectors()
	if err != nil {
		return err
	}
	if err := f.html.check(cmd, slices.Concat(paths, f.rules.paths)); err != nil {
		return err
	}
	return f.input.with(cmd, paths, func(in *incident.Incident) error {
		answer, err := in.Analyze(selected)
		if err != nil {
			return err
		}
		redactor := f.redact.redactor(in)
		var analysis *page.Analysis
		if f.html.wanted() {
			analysis = page.Collect(in, answer, redactor)
		}
		if err := in.Err(); err != nil { // a redactor that could not read it all would let names through
			return err
		}
		if analysis != nil {
			if err := f.html.write(&page.Page{Title: "Replication incident report", Cases: []page.Case{{Analysis: analysis}}}); err != nil {
				return err
			}
		}
		err = f.write(cmd, redactor.Report(answer))
		if f.fails(answer) && (err == nil || isClosedPipe(err)) {
			return errFailOn
		}
		return err
	})
}

func (f *analyzeFlags) selectedDetectors() ([]*detectors.Detector, error) {
	all, err := f.rules.load()
	if err != nil || len(f.detectors) == 0 {
		return all, err
	}
	var named []*detectors.Detector
	for _, id := range f.detectors {
		detector, err := findDetector(all, id)
		if err != nil {
			return nil, err
		}
		named = append(named, detector)
	}
	return slices.DeleteFunc(slices.Clone(all), func(d *detectors.Detector) bool { return !slices.Contains(named, d) }), nil
}

func (f *analyzeFlags) write(cmd *cobra.Command, answer *report.Report) error {
	switch *f.format {
	case "json":
		return answer.WriteJSON(cmd.OutOrStdout())
	case "markdown":
		return markdown.Write(cmd.OutOrStdout(), answer, buildVersion())
	}
	style := textStyle(cmd)
	style.Verbose = f.verbose
	return answer.WriteText(cmd.OutOrStdout(), style)
}

func (f *analyzeFlags) fails(answer *report.Report) bool {
	switch detectors.Verdict(*f.failOn) {
	case detectors.Confirmed:
		return answer.Count(detectors.Confirmed) > 0
	case detectors.Suspected:
		return len(answer.Findings) > 0
	}
	return false
}
