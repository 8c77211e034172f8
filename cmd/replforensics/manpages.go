//go:build manpages

package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// buildCommands lets the release command write the man pages, without the
// released binary carrying a Markdown converter.
func buildCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use:    "manpages DIR",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cmd.Root().DisableAutoGenTag = true
			return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Section: "1", Source: "replforensics " + buildVersion()}, args[0])
		},
	}}
}
