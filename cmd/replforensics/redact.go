package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/show/redact"
)

// redactFlag is --redact.
type redactFlag struct{ on bool }

func (f *redactFlag) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.on, "redact", false, "replace names, paths, user data and all unknown text with tokens")
}

// redactor is nil, and so masks only credentials, unless the flag is set.
func (f redactFlag) redactor(in *incident.Incident) *redact.Redactor {
	if !f.on {
		return nil
	}
	return redact.For(in)
}

// redactError gives the error of a command as it may be shown. The incident may be nil.
func redactError(cmd *cobra.Command, in *incident.Incident, err error) error {
	if err == nil || errors.Is(err, errFailOn) || isClosedPipe(err) {
		return err
	}
	on, _ := cmd.Flags().GetBool("redact")
	return redactFlag{on}.redactor(in).Error(err)
}

// redactionIn reads the flag from a command line that may not parse.
func redactionIn(args []string) redactFlag {
	return redactFlag{slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--redact") && arg != "--redact=false" })}
}
