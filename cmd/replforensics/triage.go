package main

import "github.com/spf13/cobra"

func newTriageCommand() *cobra.Command { return &cobra.Command{Use: "triage"} }
