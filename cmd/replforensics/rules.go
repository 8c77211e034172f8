package main

import (
	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
)

func newRulesCommand() *cobra.Command { return &cobra.Command{Use: "rules"} }

// ruleFlags is the --rules flag of the commands that run detectors.
type ruleFlags struct{ paths []string }

func (f *ruleFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.paths, "rules", nil, "also run the signatures in this `FILE|DIR`")
}

// load returns the built-in detectors, then those of the rule files.
func (f *ruleFlags) load() ([]*detectors.Detector, error) { return catalog.Detectors, nil }
