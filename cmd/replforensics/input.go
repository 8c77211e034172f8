package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics"
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/evidence/unwrap"
	"github.com/replforensics/replforensics/internal/show/moment"
	"github.com/replforensics/replforensics/internal/show/progress"
	"github.com/replforensics/replforensics/internal/show/redact"
	"github.com/replforensics/replforensics/timeline/plain"
)

// readFlags are the flags that say how input is read.
type readFlags struct {
	zones      []string
	shardIndex string
	limits     unwrap.Limits
}

func (f *readFlags) register(cmd *cobra.Command) {
	f.limits = unwrap.DefaultLimits
	flags := cmd.Flags()
	flags.StringArrayVar(&f.zones, "tz", nil, "`ZONE` of times that state none, such as Europe/Berlin or +05:30; NODE=ZONE for one node")
	flags.StringVar(&f.shardIndex, "shard-index", "", "`NAME` or number of vshard's shard_index, if it is not bucket_id")
	flags.IntVar(&f.limits.Depth, "max-depth", f.limits.Depth, "most layers of archives and compression")
	flags.IntVar(&f.limits.Expansion, "max-expansion", f.limits.Expansion, "most bytes that one byte of an archive may unpack to")
	flags.Var((*byteSize)(&f.limits.Record), "max-record", "longest log record")
	flags.Var((*byteSize)(&f.limits.WALBlock), "max-xlog-block", "largest block of an xlog or a snapshot")
}

func (f *readFlags) options() (incident.Options, error) {
	options := incident.Options{Limits: f.limits, ShardIndex: f.shardIndex, Zones: map[string]*time.Location{}}
	for _, given := range f.zones {
		at := strings.LastIndexByte(given, '=')
		zone, err := moment.Zone(given[at+1:])
		if err != nil {
			return options, fmt.Errorf("--tz: %w", err)
		}
		options.Zones[given[:max(0, at)]] = zone
	}
	return options, f.limits.Check()
}

// inputFlags are the flags of the commands that answer from an index.
type inputFlags struct {
	repairing bool // set by the command, not by a flag

	readFlags
	indexDir string
}

func (f *inputFlags) register(cmd *cobra.Command) {
	f.readFlags.register(cmd)
	cmd.Flags().StringVar(&f.indexDir, "index", "", "keep the index in `DIR`; with no PATH, answer from it")
}

// with opens the incident in paths, runs use, and closes it.
func (f *inputFlags) with(cmd *cobra.Command, paths []string, use func(*incident.Incident) error) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	bar := progress.Bytes(cmd.ErrOrStderr(), "reading")
	options.Paths, options.Stdin, options.IndexDir, options.Progress = paths, cmd.InOrStdin(), f.indexDir, bar.Set
	options.Repairing = f.repairing
	options.Reword = func(in *incident.Incident, err error) error { return redactError(cmd, in, err) }
	options.Notice = func(text string) {
		fmt.Fprintln(cmd.ErrOrStderr(), "replforensics:", plain.Line(redactError(cmd, nil, errors.New(text)).Error()))
	}
	options.Comparing = progress.Bytes(cmd.ErrOrStderr(), "comparing shards").Set
	defer bar.Finish()
	return replforensics.Examine(cmd.Context(), options, func(in *incident.Incident) error {
		bar.Finish()
		return redactError(cmd, in, use(in))
	})
}

// printRedactedWarnings tells the faults of the input on stderr, for commands
// whose result has no place for them. The redactor may be nil.
func printRedactedWarnings(cmd *cobra.Command, in *incident.Incident, redactor *redact.Redactor) {
	for _, warning := range redactor.Warnings(in.Warnings()) {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", plain.Line(warning.Source+": "+warning.Message))
	}
}
