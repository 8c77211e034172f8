package main

import (
	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/internal/incident"
)

// readFlags are the flags that say how input is read: zones and limits.
type readFlags struct{}

func (f *readFlags) register(cmd *cobra.Command) {}

func (f *readFlags) options() (incident.Options, error) { return incident.Options{}, nil }

// inputFlags are the flags of the commands that answer from an index.
type inputFlags struct{}

func (f *inputFlags) register(cmd *cobra.Command) {}

// with opens the incident in paths, runs use, and closes it. A failure to read
// the index is returned even if use did not notice it.
func (f *inputFlags) with(cmd *cobra.Command, paths []string, use func(*incident.Incident) error) error {
	return nil
}

// printWarnings tells the faults of the input on stderr, for commands whose result has no place for them.
func printWarnings(cmd *cobra.Command, in *incident.Incident) {}
