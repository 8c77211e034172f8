package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/rules"
)

func newRulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "Check your own signatures, and list what they can match",
		Long: `Check your own signatures, and list what they can match.

--rules adds the signatures of a file to analyze and triage. A small one:

  version 1

  rule bucket-sent-twice
    title "{node} sent bucket {bucket} twice"
    by node, bucket
    first record where text contains "sending bucket {bucket}"
    no record where text contains "received bucket {bucket}"
    then record where text contains "sending bucket {bucket}" within 10m`,
		Example: `  replforensics rules events xdcr
  replforensics rules check team-rules/
  replforensics analyze logs/ --rules team-rules/`,
	}
	cmd.AddCommand(newRulesCheckCommand(), newRulesEventsCommand())
	return cmd
}

func newRulesCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE|DIR...",
		Short: "Run the samples in rule files",
		Long: `Run the samples in rule files. In a folder, those are the files that end in .rules.

Each rule needs a sample that must match and one that must not. The exit code
is 1 if a sample fails or is missing, and 2 if a file has a mistake.`,
		Example: `  replforensics rules check docs/rules/
  replforensics rules check slow-resume.rules`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			loaded, err := rules.Load(paths, catalog.Detectors)
			if err != nil {
				return err
			}
			passed, err := rules.Check(cmd.Context(), cmd.OutOrStdout(), loaded)
			if !passed && (err == nil || isClosedPipe(err)) {
				return errFailOn
			}
			return err
		},
	}
}

func newRulesEventsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "events [WORD]",
		Short: "List the kinds of event and the fields that rules and --where can use",
		Example: `  replforensics rules events
  replforensics rules events vshard
  replforensics rules events manifest`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, words []string) error {
			return rules.WriteVocabulary(cmd.OutOrStdout(), strings.Join(words, ""))
		},
	}
}

// ruleFlags is the --rules flag of the commands that run detectors.
type ruleFlags struct{ paths []string }

func (f *ruleFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.paths, "rules", nil, "also run the signatures in this `FILE|DIR`")
}

// load returns the built-in detectors, then those of the rule files.
func (f *ruleFlags) load() ([]*detectors.Detector, error) {
	loaded, err := rules.Load(f.paths, catalog.Detectors)
	all := slices.Clone(catalog.Detectors)
	for _, rule := range loaded {
		all = append(all, rule.Detector())
	}
	return all, err
}
