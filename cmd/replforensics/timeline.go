package main

import "github.com/spf13/cobra"

func newTimelineCommand() *cobra.Command { return &cobra.Command{Use: "timeline"} }
