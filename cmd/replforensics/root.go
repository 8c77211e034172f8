package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func newRootCommand(stdout io.Writer) *cobra.Command {
	root := &cobra.Command{
		Use:   "replforensics",
		Short: "Find out whether a replication incident lost data, and why",
		Long: `Find out whether a replication incident lost data, and why.

replforensics reads logs, write-ahead logs, shard folders and dumps from
Couchbase XDCR, OpenSearch, Tarantool and vshard, accounts for the data, and
names the cause. It never changes its input and never uses the network.

It exits with 0 if it ran, 1 if --fail-on was met, and 2 if it could not run.`,
		Example: `  replforensics demo
  replforensics analyze logs/ --html report.html
  replforensics triage queue/`,
		Version:       buildDescription(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	})
	root.AddCommand(
		newAnalyzeCommand(), newCollectCommand(), newTriageCommand(), newTimelineCommand(), newHistoryCommand(),
		newXlogCommand(), newSalvageCommand(), newDetectorsCommand(), newExplainCommand(),
		newRulesCommand(), newIndexCommand(), newDemoCommand(), newVersionCommand(),
	)
	root.AddCommand(buildCommands()...)
	root.SetOut(stdout) // the completion commands keep the writer that they are made with
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.HasSubCommands() && !cmd.Runnable() {
			needSubcommand(cmd)
		}
	}
	return root
}

// needSubcommand makes a mistyped subcommand an error; cobra would print the help and succeed.
func needSubcommand(group *cobra.Command) {
	group.Args = cobra.NoArgs
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
}
