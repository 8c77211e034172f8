package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// InternalError opens the reason of a check whose detector failed.
const InternalError = "internal error, please report it"

var (
	verdicts   = []detectors.Verdict{detectors.Confirmed, detectors.Suspected}
	severities = []detectors.Severity{detectors.DataLoss, detectors.Divergence, detectors.Degraded, detectors.Harmless, ""}
)

// CompareSeverity is negative if a is worse than b. No severity comes last.
func CompareSeverity(a, b detectors.Severity) int {
	return slices.Index(severities, a) - slices.Index(severities, b)
}

// WorstFirst orders findings: harmless ones last, and the others by verdict, severity and time.
func WorstFirst(a, b Finding) int {
	urgency := func(f *Finding) int {
		if f.Severity == detectors.Harmless {
			return len(verdicts)
		}
		return slices.Index(verdicts, f.Verdict)
	}
	return cmp.Or(
		urgency(&a)-urgency(&b),
		CompareSeverity(a.Severity, b.Severity),
		cmp.Compare(a.Start, b.Start),
		cmp.Compare(a.ID, b.ID),
	)
}

// Count returns how many findings have a verdict.
func (r *Report) Count(verdict detectors.Verdict) (count int) {
	for _, finding := range r.Findings {
		if finding.Verdict == verdict {
			count++
		}
	}
	return count
}

// Headline sums a report up: "1 confirmed, 0 suspected · 2 nodes · 2026-03-02 16:24:20–16:24:28 UTC".
func (r *Report) Headline() string {
	var period timeline.Period
	servers := 0
	for _, node := range r.Nodes {
		if !node.Observer {
			servers++
		}
		period = period.Widen(timeline.Period{From: node.First, To: node.Last})
	}
	parts := []string{fmt.Sprintf("%d confirmed, %d suspected", r.Count(detectors.Confirmed), r.Count(detectors.Suspected))}
	if servers > 0 {
		parts = append(parts, phrase.Count(servers, "node"))
	}
	if period.From.Known() {
		parts = append(parts, Period(period).String())
	}
	return strings.Join(parts, " · ")
}

// String gives the date once if it can.
func (p Period) String() string {
	from, to := p.From.UTC().Format(time.DateTime), p.To.UTC().Format(time.DateTime)
	switch day := from[:len(time.DateOnly)]; {
	case from == to:
		return from + " UTC"
	case strings.HasPrefix(to, day):
		return from + "–" + p.To.UTC().Format(time.TimeOnly) + " UTC"
	}
	return from + " – " + to + " UTC"
}

// Span words a period. It is empty if the start is unknown.
func Span(from, to timeline.Time) string {
	if !from.Known() {
		return ""
	}
	return Period{from, max(from, to)}.String()
}

// Where is "shop-a/tarantool.log:55", or "shop-a/1.xlog @ 97" for a WAL file.
func (e *Evidence) Where() string {
	switch {
	case e.Line > 0:
		return fmt.Sprintf("%s:%d", e.Source, e.Line)
	case e.Offset > 0:
		return fmt.Sprintf("%s @ %d", e.Source, e.Offset)
	}
	return e.Source
}

func (s Skipped) String() string {
	examples := s.Examples[:min(3, len(s.Examples))]
	text := fmt.Sprintf("%s (%s) in no known format %s skipped: %s", phrase.Count(s.Files, "file"),
		humanize.Bytes(uint64(s.Bytes)), phrase.Agree(s.Files, "was", "were"), strings.Join(examples, ", "))
	if s.Files > len(examples) {
		text += ", …"
	}
	return text
}

// Collection words something to collect.
func Collection(item detectors.Collection) string {
	text := item.What
	if item.From != "" {
		text += ", from " + item.From
	}
	if item.Command != "" {
		text += ": " + item.Command
	}
	return text
}

// SystemName is how its makers write a system's name.
func SystemName(system timeline.System) string {
	names := map[timeline.System]string{timeline.XDCR: "XDCR", timeline.OpenSearch: "OpenSearch", timeline.Tarantool: "Tarantool"}
	return cmp.Or(names[system], string(system))
}

// ClockNotes says which zones were taken and which clocks were corrected.
func (r *Report) ClockNotes() (notes []string) {
	var zones phrase.Grouping
	for _, node := range r.Nodes {
		switch clock := node.Clock; {
		case clock.Zone == "":
		case clock.ZoneBasis == "":
			zones.Add("times state no zone and are taken as UTC (set it with --tz)", node.Name)
		default:
			zones.Add(fmt.Sprintf("times state no zone and are taken as %s, from %s", clock.Zone, clock.ZoneBasis), node.Name)
		}
		if node.Clock.YearUnknown {
			zones.Add("times state no year and are taken to lie in the last twelve months", node.Name)
		}
	}
	for _, group := range zones {
		notes = append(notes, phrase.Some(group.Members, 4)+": "+group.Key)
	}
	for _, node := range r.Nodes {
		if offset := seconds(node.Clock.OffsetSeconds); offset != 0 {
			direction := "ahead"
			if offset < 0 {
				direction = "behind"
			}
			notes = append(notes, fmt.Sprintf("%s: clock %s %s (± %s, from %s); its times are corrected",
				node.Name, offset.Abs(), direction, seconds(node.Clock.MarginSeconds), node.Clock.OffsetBasis))
		}
	}
	return notes
}

func seconds(value float64) time.Duration {
	return time.Duration(value * float64(time.Second)).Round(time.Millisecond)
}

// AllQuiet keeps "nothing found" from reading as "nothing wrong".
func (r *Report) AllQuiet() string {
	cleared, open := 0, 0
	for _, check := range r.Checks {
		if check.Status == Clear {
			cleared++
		} else if !check.NoInput {
			open++
		}
	}
	switch {
	case r.Status().Compare(detectors.Unknown) < 0:
		return "No known fault explains this."
	case r.Settled():
		return "No known fault found."
	case cleared == 0:
		return "No signature could be checked on this input. This is not an all clear."
	case open > 0:
		return fmt.Sprintf("No known fault found, but %d of %d signatures could not be checked. This is not an all clear.", open, cleared+open)
	}
	return "No known fault found, but the data was not compared. This is not an all clear."
}

// Sentence says what the versions mean for a finding.
func (v Versions) Sentence() string {
	if v.Seen != "" || v.Affected+v.Fixed == "" {
		return v.Seen
	}
	return fmt.Sprintf("Affected: %s. Fixed: %s.", strings.TrimSuffix(v.Affected, "."), strings.TrimSuffix(v.Fixed, "."))
}
