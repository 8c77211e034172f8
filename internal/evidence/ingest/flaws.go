package ingest

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/timeline"
)

// mark keeps the first flaw of each cause.
func (s *Summary) mark(stream *timeline.Stream, cause timeline.GapCause, line int) {
	if !slices.ContainsFunc(stream.Flaws, func(flaw timeline.Flaw) bool { return flaw.Cause == cause && !flaw.MayBeChance }) {
		at := timeline.Place{Source: &timeline.Source{FileLines: s.FileLines, FileEnd: s.FileEnd}, Line: line}
		stream.Flaws = append(stream.Flaws, timeline.Flaw{Cause: cause, Line: at.FileLine()})
	}
}

// markFlaws puts what the blocks show to be missing on the streams that it concerns.
func (s *Summary) markFlaws(digests []*digest) {
	dropped := map[string]int{} // the first notice of each host
	for block, digest := range digests {
		for run, tally := range digest.tallies {
			if tally.cutLine > 0 {
				s.mark(s.Streams[s.Runs[block][run].Stream], timeline.Cut, tally.cutLine)
			}
		}
		for _, drop := range digest.drops {
			if dropped[string(drop.Label)] == 0 {
				dropped[string(drop.Label)] = drop.Line
			}
		}
	}
	var flaw timeline.Flaw
	if s.lacksProcessStart() {
		flaw.Cause = timeline.Filtered
	}
	for _, digest := range digests {
		if digest.flaw.Cause != "" && (flaw.Cause == "" || flaw.MayBeChance) {
			flaw = digest.flaw
		}
	}
	for _, stream := range s.Streams {
		if flaw.MayBeChance {
			stream.Flaws = append(stream.Flaws, flaw)
		} else if flaw.Cause != "" {
			s.mark(stream, flaw.Cause, 0)
		}
		if line := cmp.Or(dropped[stream.Label], dropped[""]); line > 0 {
			s.mark(stream, timeline.Suppressed, line)
		}
	}
}

var writesPID = func() map[string]bool {
	formats := map[string]bool{}
	for _, log := range catalog.Logs {
		formats[log.Name] = log.WriterIsPID
	}
	return formats
}()

// lacksProcessStart reports whether one pid follows another without the record
// with which a process starts.
func (s *Summary) lacksProcessStart() bool {
	const beforeFork = 20 // records that a server logs before it goes into the background
	latest, seen := map[string]*timeline.Stream{}, map[[2]string]bool{}
	for _, stream := range s.Streams {
		if stream.Writer == "" || !writesPID[stream.Format] {
			continue
		}
		before, process := latest[stream.Label], [2]string{stream.Label, stream.Writer}
		if before != nil && !seen[process] && !stream.Starts && stream.Format == before.Format && (!before.Starts || before.Records > beforeFork) &&
			before.LastLine < stream.FirstLine && before.Last.Nominal() < stream.First.Nominal() {
			return true
		}
		latest[stream.Label], seen[process] = stream, true
	}
	return false
}
