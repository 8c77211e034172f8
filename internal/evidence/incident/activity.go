package incident

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

// Activity is a stretch in which a node wrote without a long pause.
type Activity struct {
	From, To timeline.Time
	Records  int64 // log records or WAL rows
	Events   int64
	WAL      bool
}

// Activity returns when a node has data, by block of the index, sorted by time.
func (in *Incident) Activity(node *timeline.Node) (all []Activity) {
	for _, chain := range in.logOf(node).chains {
		summary := chain.source.summary
		for _, runs := range summary.Runs[summary.BlockAt(chain.firstLine) : summary.BlockAt(chain.lastLine)+1] {
			for _, run := range runs {
				if stream := chain.streams[run.Stream]; stream != nil && run.First.Form != timeline.NoStamp {
					all = append(all, Activity{From: node.TimeOf(stream, run.First), To: node.TimeOf(stream, run.Last), Records: run.Records, Events: run.Events})
				}
			}
		}
	}
	for _, file := range node.WAL {
		for _, span := range file.Parts {
			if !file.Snapshot && span.First.Known() {
				all = append(all, Activity{From: span.First.Add(-node.Clock.Offset), To: span.Last.Add(-node.Clock.Offset), Records: span.Rows, WAL: true})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Activity) int { return cmp.Compare(a.From, b.From) })
	return all
}

// onOneClock leaves out a node's xlogs if the zone of its log is only assumed: hours between the two are then no silence.
func onOneClock(node *timeline.Node, activity []Activity) []Activity {
	if clock := describeClock(node); clock.Zone == "" || clock.ZoneBasis != "" {
		return activity
	}
	return slices.DeleteFunc(slices.Clone(activity), func(stretch Activity) bool { return stretch.WAL })
}

// silences returns the longest pauses in sorted activity, in time order.
func silences(activity []Activity) []report.Period {
	const longest = 5
	pauses := []report.Period{}
	var until timeline.Time
	for _, stretch := range activity {
		if until.Known() && stretch.From.Sub(until) >= logtext.Pause {
			pauses = append(pauses, report.Period{From: until, To: stretch.From})
		}
		until = max(until, stretch.To)
	}
	slices.SortStableFunc(pauses, func(a, b report.Period) int { return cmp.Compare(b.To-b.From, a.To-a.From) })
	pauses = pauses[:min(longest, len(pauses))]
	slices.SortFunc(pauses, func(a, b report.Period) int { return cmp.Compare(a.From, b.From) })
	return pauses
}
