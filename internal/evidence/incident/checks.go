package incident

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

// check turns a detector's result into a status. A Clear needs something
// checked, and no gap in it: neither one that the detector names, nor one of the input.
func (in *Incident) check(detector *detectors.Detector, result detectors.Result) report.Check {
	const named = 3
	check := report.Check{
		Detector: detector.ID, System: detector.System, Status: report.NotChecked,
		Covered: []report.Covered{}, Gaps: []report.Gap{}, Collect: []string{}, Notes: masked(result.Notes),
	}
	nodes := in.Nodes(detector.System)
	silent := len(result.Findings)+len(result.Checked)+len(result.Read)+len(result.Unchecked)+len(result.Gaps) == 0
	if len(nodes) == 0 || silent && result.NoBearing {
		check.NoInput, check.Reason = true, "no such input"
		check.Collect = collections(detector)
		return check
	}

	readings := phrase.Distinct(readingsOf(result, nodes)) // each replication or pair of nodes repeats them
	check.Covered, check.Gaps = covered(readings), in.gapsIn(readings, result.Gaps)
	if len(check.Gaps) == 0 && slices.Contains(catalog.Detectors, detector) { // a user's own may be tried on a sample
		check.Gaps = append(check.Gaps, momentaryLogs(readings)...)
	}
	if silent { // what would have shown it may be just what the logs lack
		check.Gaps = append(holesInLogs(nodes), check.Gaps...)
	}
	reasons := slices.Clone(result.Unchecked)
	for _, gap := range check.Gaps {
		reasons = append(reasons, gap.Text)
	}
	check.Notes = append(check.Notes, in.unexplainedNotes(nodes)...)
	if reasons = phrase.Distinct(reasons); len(reasons) > named {
		reasons = append(reasons[:named], fmt.Sprintf("and %d more", len(reasons)-named))
	}
	switch {
	case len(result.Findings) > 0:
		check.Status = report.Found
		if check.Reason = phrase.Count(len(result.Findings), "finding"); len(reasons) > 0 {
			check.Incomplete = true
			check.Reason += "; there may be more: " + strings.Join(reasons, "; ")
		}
	case len(reasons) == 0 && len(readings) > 0:
		check.Status, check.Reason = report.Clear, "checked "+check.Scope()
		if len(result.Checked) > 0 {
			check.Reason += ": " + phrase.Some(phrase.Distinct(result.Checked), named)
		}
	default:
		check.Reason = cmp.Or(strings.Join(reasons, "; "), "the input holds nothing that could show it")
		for _, gap := range check.Gaps {
			if gap.Get != "" {
				check.Collect = append(check.Collect, gap.Get)
			}
		}
		if len(result.Unchecked) > 0 || len(check.Gaps) == 0 {
			check.Collect = append(check.Collect, collections(detector)...)
		}
	}
	check.Reason, check.Collect = plain.MaskSecrets(check.Reason), phrase.Distinct(check.Collect)
	return check
}

func collections(detector *detectors.Detector) []string {
	items := []string{}
	for _, item := range detector.Doc.Collect {
		items = append(items, report.Collection(item))
	}
	return items
}

// readingsOf takes a detector that names no nodes to have read everything.
func readingsOf(result detectors.Result, nodes []*timeline.Node) (readings []detectors.Reading) {
	if len(result.Read) > 0 || len(result.Checked)+len(result.Findings) == 0 {
		return result.Read
	}
	for _, node := range nodes {
		readings = append(readings, detectors.Reading{Node: node, Basis: detectors.Logs | detectors.WAL | detectors.Dumps})
	}
	return readings
}

// covered sums the readings up by node.
func covered(readings []detectors.Reading) []report.Covered {
	all, numbers := []report.Covered{}, map[*timeline.Node]int{}
	for _, reading := range readings {
		number, known := numbers[reading.Node]
		if !known {
			number, numbers[reading.Node] = len(all), len(all)
			all = append(all, report.Covered{Node: reading.Node.Name, ByRelease: true})
		}
		period, fromStart := periodOf(reading)
		entry := &all[number]
		entry.ByRelease = entry.ByRelease && reading.Basis == 0
		period = period.Widen(timeline.Period{From: entry.From, To: entry.To})
		entry.From, entry.To, entry.FromStart = period.From, period.To, entry.FromStart || fromStart
	}
	slices.SortFunc(all, func(a, b report.Covered) int { return strings.Compare(a.Node, b.Node) })
	return all
}

func periodOf(reading detectors.Reading) (period timeline.Period, fromStart bool) {
	node := reading.Node
	if reading.Basis&detectors.Logs != 0 {
		period, fromStart = node.Coverage().Period, node.Coverage().Starts
	}
	for _, file := range node.WAL {
		if reading.Basis&detectors.WAL != 0 && !file.Snapshot {
			period = period.Widen(timeline.Period{From: file.First.Add(-node.Clock.Offset), To: file.Last.Add(-node.Clock.Offset)})
		}
	}
	for _, stream := range node.Streams {
		if reading.Basis&detectors.Dumps != 0 && stream.Dump {
			period = period.Widen(node.PeriodOf(stream))
		}
	}
	if wanted := reading.Period; period.From.Known() && wanted.Overlaps(period) {
		period = timeline.Period{From: max(period.From, wanted.From), To: min(period.To, cmp.Or(wanted.To, period.To))}
	}
	return period, fromStart
}
