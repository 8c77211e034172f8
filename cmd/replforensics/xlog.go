package main

import "github.com/spf13/cobra"

func newXlogCommand() *cobra.Command { return &cobra.Command{Use: "xlog"} }
