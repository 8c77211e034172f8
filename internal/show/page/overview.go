package page

import (
	"fmt"
	"math"
	"slices"

	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

const (
	maxBins   = 160  // per node
	binBudget = 6000 // for all nodes together
)

// overview draws the whole input: when each node has data, how much, and where the findings are.
func (c *collector) overview(answer, shown *report.Report) *figure {
	p := newPlot("finding", "covered", "silence", "density", "notable")
	var whole timeline.Period
	var lanes []string
	for i, node := range shown.Nodes {
		source := c.nodes[answer.Nodes[i].Name]
		if source == nil || !node.First.Known() || len(lanes) == maxNodes {
			continue
		}
		lane, sharers := len(lanes), min(len(shown.Nodes), maxNodes)
		lanes = append(lanes, node.Name)
		whole = including(whole, node.First, node.Last)

		p.add("covered", node.Name, milliseconds(node.First), milliseconds(node.Last), lane)
		addDensity(p, lane, c.density(source, min(maxBins, binBudget/sharers), exactRecords/int64(sharers)))
		for _, silence := range node.Silences {
			p.add("silence", "no records", milliseconds(silence.From), milliseconds(silence.To), lane)
		}
		for _, notable := range node.Notable {
			if notable.First.Known() {
				p.add("notable", notable.Text, milliseconds(notable.First), milliseconds(notable.Last), lane, float64(notable.Count))
			}
		}
	}
	if len(lanes) == 0 {
		return nil
	}
	for i, f := range shown.Findings[:min(len(shown.Findings), maxFindings)] {
		for _, node := range f.Nodes {
			if lane := slices.Index(lanes, node); lane >= 0 && f.Start.Known() {
				p.add("finding", fmt.Sprintf("finding %d: %s", i+1, f.Detector), milliseconds(f.Start), milliseconds(f.End), lane, float64(i+1))
			}
		}
	}
	return &figure{
		Kind:    "overview",
		Caption: "When each node has data. Heights compare within one node only.",
		Legend:  p.used("covered", "density", "silence", "notable", "finding"),
		Option:  p.option(timeAxis(whole, 0.02), lanes),
	}
}

func addDensity(p *plot, lane int, h histogram) {
	for i, bin := range h.bins {
		if bin.records+bin.rows > 0 {
			from := h.From + timeline.Time(i)*h.binWidth()
			p.add("density", "", milliseconds(from), milliseconds(from+h.binWidth()), lane, math.Ceil(bin.records), math.Ceil(bin.events), math.Ceil(bin.rows))
		}
	}
}
