package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "replforensics",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newTriageCommand(), newTimelineCommand(), newHistoryCommand(),
		newXlogCommand(), newSalvageCommand(), newRulesCommand(),
	)
	return root
}
