package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/internal/show/moment"
	"github.com/replforensics/replforensics/timeline"
)

// periodFlags are --since and --until.
type periodFlags struct{ since, until string }

func (f *periodFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.since, "since", "", "only from this `TIME` on; UTC unless it states a zone")
	cmd.Flags().StringVar(&f.until, "until", "", "only up to and including this `TIME`")
}

// window dates a bare time of day by the period that the input covers.
func (f *periodFlags) window(input timeline.Period) (window timeline.Period, err error) {
	var span timeline.Period
	if f.since != "" {
		if span, err = moment.Parse(f.since, input); err != nil {
			return window, fmt.Errorf("--since: %w", err)
		}
		window.From = span.From
	}
	if f.until != "" {
		if span, err = moment.Parse(f.until, input); err != nil {
			return window, fmt.Errorf("--until: %w", err)
		}
		if window.To = span.To; window.To < window.From {
			return window, errors.New("--until is before --since")
		}
	}
	return window, nil
}
