package incident

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

// ErrNothingRecognised means that no file of the input is in a known format.
var ErrNothingRecognised = errors.New("nothing in the input was recognised")

// fault is something wrong with the input.
type fault struct {
	path, message string
	lost          bool
	source        *source // nil if nothing is known of what was lost
}

func (in *Incident) addDamage(s *source, message string) {
	s.Damaged = !s.onlyTorn()
	in.faults = append(in.faults, fault{path: s.Path, message: message, lost: s.Damaged, source: s})
}

// onlyTorn reports whether a source is an xlog whose one fault is an incomplete
// last record. Every crash leaves one, and that record was never acknowledged.
func (s *source) onlyTorn() bool {
	if len(s.summary.Streams) == 0 || len(s.stored.Faults) > 0 || len(s.summary.Damage) > 1 {
		return false
	}
	file := s.summary.Streams[0].WAL
	return file != nil && !file.Snapshot && file.TornAt != 0 && len(file.Unreadable) == 0
}

func (in *Incident) noteGarbled(s *source, line int) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.garbled[s] == nil {
		in.garbled[s] = map[int]bool{}
	}
	in.garbled[s][line] = true
}

// markGarbled marks as damaged the sources whose events have failed to decode,
// and reports whether any was taken for whole until now.
func (in *Incident) markGarbled() (news bool) {
	for source := range in.garbled {
		news = news || !source.Damaged
		source.Damaged = true
	}
	if news {
		in.keepCoverage()
	}
	return news
}

// allFaults adds the garbled records met so far to the faults known from the start.
func (in *Incident) allFaults() []fault {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	faults := slices.Clone(in.faults)
	for source, set := range in.garbled {
		var lines []string
		for _, line := range slices.Sorted(maps.Keys(set)) {
			lines = append(lines, strconv.Itoa(timeline.Place{Source: &source.Source, Line: line}.FileLine()))
		}
		message := fmt.Sprintf("%s %s %s cut short or garbled",
			phrase.Agree(len(lines), "the record at line", "the records at lines"), phrase.Some(lines, 5), phrase.Agree(len(lines), "is", "are"))
		faults = append(faults, fault{path: source.Path, message: message, lost: true, source: source})
	}
	slices.SortStableFunc(faults, func(a, b fault) int { return cmp.Compare(a.path, b.path) })
	return faults
}

// Warnings returns the faults of the input.
func (in *Incident) Warnings() []report.Warning {
	warnings := []report.Warning{}
	for _, fault := range in.allFaults() {
		warnings = append(warnings, report.Warning{Source: fault.path, Message: plain.MaskSecrets(fault.message)})
	}
	return slices.Compact(warnings)
}

// unread returns the paths of which so little could be read that they may be any node's.
func (in *Incident) unread() (paths []string) {
	for _, fault := range in.faults {
		if fault.lost && (fault.source == nil || len(fault.source.summary.Streams) == 0) {
			paths = append(paths, fault.path)
		}
	}
	return paths
}

// needNodes explains an input that holds nothing to analyse.
func (in *Incident) needNodes() error {
	const shown = 10
	if len(in.nodes) > 0 {
		return nil
	}
	var reasons []string
	warnings := in.Warnings()
	for _, warning := range warnings[:min(shown, len(warnings))] {
		reasons = append(reasons, plain.Line(warning.Source+": "+warning.Message))
	}
	if in.skipped.Files > 0 {
		reasons = append(reasons, plain.Line(in.skipped.String()))
	}
	if len(reasons) == 0 {
		reasons = []string{"it holds no files"}
	}
	var names []string
	for _, system := range catalog.Systems {
		names = append(names, report.SystemName(system.ID))
	}
	last := len(names) - 1
	return fmt.Errorf("%w as %s or %s data\n  %s", ErrNothingRecognised, strings.Join(names[:last], ", "), names[last], strings.Join(reasons, "\n  "))
}

// warnOfFlaws gives one warning for each kind of flaw in a file.
func (in *Incident) warnOfFlaws() {
	type flawed struct {
		source *timeline.Source
		cause  timeline.GapCause
	}
	warned := map[flawed]bool{}
	for _, node := range in.nodes {
		for _, stream := range node.Streams {
			for _, flaw := range stream.Flaws {
				if key := (flawed{stream.Source, flaw.Cause}); !warned[key] {
					warned[key] = true
					in.faults = append(in.faults, fault{path: stream.Source.Path, message: flaw.String()})
				}
			}
		}
	}
}
