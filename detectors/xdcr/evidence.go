package xdcr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// inLogOrder renumbers the steps that open an argument from a node's log as the node wrote them.
func inLogOrder(argument []detectors.Step, node *timeline.Node) []detectors.Step {
	order := make([]int, len(argument))
	for i := range order {
		order[i] = i
	}
	own := slices.IndexFunc(argument, func(s detectors.Step) bool { return s.At.Node != node || !s.At.Time.Known() })
	if own < 0 {
		own = len(argument)
	}
	slices.SortStableFunc(order[:own], func(a, b int) int { return cmp.Compare(argument[a].At.Time, argument[b].At.Time) })
	sorted := make([]detectors.Step, len(argument))
	for i, was := range order {
		sorted[i] = argument[was]
		sorted[i].Because = nil
		for _, cause := range argument[was].Because {
			if now := slices.Index(order, cause-1); now < i {
				sorted[i].Because = append(sorted[i].Because, now+1)
			}
		}
	}
	return sorted
}

// at is " at <time>", or empty for a record without one.
func at(place timeline.Place) string {
	if !place.Time.Known() {
		return ""
	}
	return " at " + place.Time.String()
}

func sortedVBs[V any](byVB map[xdcr.VB]V) []xdcr.VB {
	vbs := slices.AppendSeq(make([]xdcr.VB, 0, len(byVB)), maps.Keys(byVB))
	slices.Sort(vbs)
	return vbs
}

// vbList is "vBucket 7" or "512 vBuckets (512–1023)".
func vbList(vbs []xdcr.VB) string {
	if len(vbs) == 1 {
		return fmt.Sprintf("vBucket %d", vbs[0])
	}
	return fmt.Sprintf("%d vBuckets (%s)", len(vbs), phrase.Ranges(vbs, 6))
}

func collectionList(collections []string) string {
	if len(collections) == 0 {
		return "collections that the log does not name"
	}
	return phrase.Some(collections, 4)
}
