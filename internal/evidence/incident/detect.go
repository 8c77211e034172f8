package incident

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

// detection is what the detectors and the accountants made of the input.
type detection struct {
	results  map[*detectors.Detector]detectors.Result
	accounts map[timeline.System][]detectors.Account
}

// detect runs every built-in signature beside the selected ones, as the data
// verdict must not depend on the selection.
func (in *Incident) detect(selected []*detectors.Detector) (detection, error) {
	analysis := &detectors.Analysis{Input: in, Repairing: in.options.Repairing}
	if in.options.Repairing {
		in.analysis = analysis
	}
	found := detection{map[*detectors.Detector]detectors.Result{}, map[timeline.System][]detectors.Account{}}
	bySystem := map[timeline.System][]*detectors.Detector{}
	for _, detector := range slices.Concat(catalog.Detectors, selected) {
		if list := bySystem[detector.System]; len(in.Nodes(detector.System)) > 0 && !slices.Contains(list, detector) {
			bySystem[detector.System] = append(list, detector)
		}
	}
	var group errgroup.Group
	var mutex sync.Mutex
	// The detectors of a system wait for the values that they share, so each system gets one goroutine.
	for system, list := range bySystem {
		group.Go(func() error {
			results := map[*detectors.Detector]detectors.Result{}
			var builtIn []detectors.Finding
			for _, detector := range list {
				if results[detector] = runDetector(analysis, detector); slices.Contains(catalog.Detectors, detector) {
					builtIn = append(builtIn, results[detector].Findings...)
				}
			}
			accounts := runAccountant(analysis, system, builtIn)
			mutex.Lock()
			defer mutex.Unlock()
			maps.Copy(found.results, results)
			found.accounts[system] = accounts
			return nil
		})
	}
	return found, errors.Join(group.Wait(), in.closeScratches(), in.Err())
}

// TakePass returns a pass that shares the values of the latest analysis, if there was one, and lets go of them.
func (in *Incident) TakePass() *detectors.Pass {
	analysis := cmp.Or(in.analysis, &detectors.Analysis{Input: in, Repairing: in.options.Repairing})
	in.analysis = nil
	return analysis.Pass()
}

// guarded keeps the bug of one detector or accountant from costing the answers
// of the others. After a panic it returns what failed makes of its description.
func guarded[T any](run func() T, failed func(reason string) T) (result T) {
	defer func() {
		if failure := recover(); failure != nil {
			result = failed(fmt.Sprintf("%s: %v in %s", report.InternalError, failure, panicSite()))
		}
	}()
	return run()
}

func runDetector(analysis *detectors.Analysis, detector *detectors.Detector) detectors.Result {
	return guarded(func() detectors.Result { return analysis.Run(detector) },
		func(reason string) detectors.Result { return detectors.Result{Unchecked: []string{reason}} })
}

// runAccountant returns nothing for a system that has none.
func runAccountant(analysis *detectors.Analysis, system timeline.System, findings []detectors.Finding) []detectors.Account {
	at := slices.IndexFunc(catalog.Accountants, func(a *detectors.Accountant) bool { return a != nil && a.System == system })
	if at < 0 {
		return nil
	}
	return guarded(func() []detectors.Account { return analysis.Account(catalog.Accountants[at], findings) },
		func(reason string) []detectors.Account {
			return []detectors.Account{{ID: detectors.NewID(string(system)), Subject: report.SystemName(system), Summary: reason}}
		})
}

// panicSite names the innermost function of ours on a panicking stack.
func panicSite() string {
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	for {
		frame, more := frames.Next()
		if _, name, ours := strings.Cut(frame.Function, "replforensics/replforensics/"); ours || !more {
			return name
		}
	}
}
