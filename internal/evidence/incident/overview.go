package incident

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

func (in *Incident) describeNode(node *timeline.Node) report.Node {
	activity := in.Activity(node)
	described := report.Node{
		Name: node.Name, System: node.System, ID: node.ID, Addresses: masked(node.Addresses),
		Cluster: cmp.Or(node.ClusterName, node.Cluster), Version: node.Version, Observer: node.Observer,
		Clock: describeClock(node), Notable: in.notableEvents(node), Silences: silences(onOneClock(node, activity)),
	}
	for _, stretch := range activity {
		described.First, described.Last = cmp.Or(described.First, stretch.From), max(described.Last, stretch.To)
	}
	return described
}

// ClockNotes is that of a report, without the cost of an analysis.
func (in *Incident) ClockNotes() []string {
	var clocks report.Report
	for _, node := range in.nodes {
		clocks.Nodes = append(clocks.Nodes, report.Node{Name: node.Name, Clock: describeClock(node)})
	}
	return clocks.ClockNotes()
}

func describeClock(node *timeline.Node) report.Clock {
	clock := report.Clock{OffsetSeconds: node.Clock.Offset.Seconds(), MarginSeconds: node.Clock.Margin.Seconds(), OffsetBasis: node.Clock.OffsetBasis}
	for _, stream := range node.Streams {
		if form := stream.First.Form; form == timeline.Local || form == timeline.Yearless {
			zone := cmp.Or(node.Clock.Zone, time.UTC)
			clock.Zone = cmp.Or(zone.String(), time.Unix(0, 0).In(zone).Format("-07:00"))
			clock.ZoneBasis = node.Clock.ZoneBasis
			clock.YearUnknown = clock.YearUnknown || form == timeline.Yearless && node.Clock.YearAssumed
		}
	}
	return clock
}

var notableKinds = func() (kinds []timeline.Kind) {
	for i := range logtext.Messages {
		if logtext.IsNotable(i) {
			kinds = append(kinds, messageKinds[i])
		}
	}
	return kinds
}()

// notableEvents folds repeats. Of many different ones it keeps the latest, as
// logs are collected soon after the trouble.
func (in *Incident) notableEvents(node *timeline.Node) []report.Notable {
	const kept = 40
	if node.Count(notableKinds...) == 0 {
		return []report.Notable{}
	}
	type folded struct {
		report.Notable
		firstSeen, lastSeen int
	}
	var all []*folded
	byText, seen := map[string]*folded{}, 0
	trim := func() {
		slices.SortFunc(all, func(a, b *folded) int { return b.lastSeen - a.lastSeen })
		for ; len(all) > kept; all = all[:len(all)-1] {
			delete(byText, all[len(all)-1].Text)
		}
	}
	for event := range in.Events(node, notableKinds...) {
		text := event.Payload.(timeline.Notable).Headline()
		if text == "" {
			continue
		}
		if seen++; byText[text] == nil {
			if len(all) == 100*kept {
				trim()
			}
			byText[text] = &folded{Notable: report.Notable{Text: text, First: event.Time, Source: event.Source.Path, Line: event.FileLine()}, firstSeen: seen}
			all = append(all, byText[text])
		}
		entry := byText[text]
		entry.Count, entry.Last, entry.lastSeen = entry.Count+1, event.Time, seen
	}
	trim()
	slices.SortFunc(all, func(a, b *folded) int { return a.firstSeen - b.firstSeen })
	notable := make([]report.Notable, len(all))
	for i, entry := range all {
		notable[i] = entry.Notable
		notable[i].Text = plain.MaskSecrets(entry.Text)
	}
	return notable
}

func (in *Incident) describeSources() []report.Source {
	writers := map[*timeline.Stream]*timeline.Node{}
	for _, node := range in.nodes {
		for _, stream := range node.Streams {
			writers[stream] = node
		}
		for _, file := range node.WAL {
			writers[file.Source.Streams[0]] = node
		}
	}
	sources := []report.Source{}
	for _, source := range in.sources {
		described := report.Source{Path: source.Path, SHA256: source.stored.SHA256}
		if source.copyOf != nil {
			described.CopyOf = source.copyOf.Path
		}
		var formats, names []string
		var period timeline.Period
		for _, stream := range cmp.Or(source.copyOf, source).Streams {
			node := writers[stream]
			if node != nil {
				names = append(names, node.Name)
			}
			formats = append(formats, stream.Format)
			described.Records += stream.Records
			period = period.Widen(cmp.Or(node, &timeline.Node{}).PeriodOf(stream))
		}
		described.First, described.Last = period.From, period.To
		described.Format, described.Node = strings.Join(phrase.Distinct(formats), ", "), strings.Join(phrase.Distinct(names), ", ")
		sources = append(sources, described)
	}
	return sources
}
