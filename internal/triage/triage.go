// Package triage matches support tickets with known signatures: by the
// evidence that they hold and, failing that, by their wording.
package triage

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/show/progress"
	"github.com/replforensics/replforensics/internal/triage/ticket"
	"github.com/replforensics/replforensics/internal/triage/wording"
)

// Options say how to triage.
type Options struct {
	Detectors []*detectors.Detector
	Read      incident.Options // zones and limits
	Redact    bool
	ForPage   bool // also gather each ticket's timeline
	Progress  *progress.Bar
}

// Run triages entries in parallel, each ticket on its own. A ticket that
// cannot be read is a result, so the only error is that of ctx.
func Run(ctx context.Context, entries []ticket.Entry, options Options) (*Queue, error) {
	examiner := &examiner{Options: options, leads: wording.NewFinder(options.Detectors)}
	defer options.Progress.Finish()

	var results []*Result
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for done := 0; done < len(entries) && ctx.Err() == nil; done++ {
		for next := range entries[done].Tickets() {
			if ctx.Err() != nil {
				break
			}
			result := new(Result)
			results = append(results, result)
			workers.Go(func() error {
				*result = examiner.examine(ctx, next)
				return ctx.Err()
			})
			if len(entries) == 1 { // an export does not say how many tickets it holds
				options.Progress.Set(int64(len(results)), 0)
			} else {
				options.Progress.Set(int64(done), int64(len(entries)))
			}
		}
	}
	if workers.Wait() != nil || ctx.Err() != nil {
		return nil, ctx.Err()
	}
	slices.SortStableFunc(results, worstFirst)
	return &Queue{Tickets: results}, nil
}
