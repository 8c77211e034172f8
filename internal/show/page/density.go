package page

import (
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/timeline"
)

// exactRecords is how many records and rows are worth reading in order to count
// them one by one. A larger input is counted by block of the index.
const exactRecords = 500_000

// histogram counts one node's records in equal stretches of time.
type histogram struct {
	timeline.Period
	bins []bin
}

type bin struct{ records, events, rows float64 }

func (h *histogram) binWidth() timeline.Time { return (h.To-h.From)/timeline.Time(len(h.bins)) + 1 }

func (h *histogram) index(t timeline.Time) int {
	return min(max(int((t-h.From)/h.binWidth()), 0), len(h.bins)-1)
}

// spread shares a stretch's counts among the bins that it touches.
func (h *histogram) spread(stretch incident.Activity) {
	first, last := h.index(stretch.From), h.index(stretch.To)
	for i := first; i <= last; i++ {
		share := 1.0
		if first != last {
			start := h.From + timeline.Time(i)*h.binWidth()
			share = float64(min(stretch.To, start+h.binWidth())-max(stretch.From, start)) / float64(stretch.To-stretch.From)
		}
		if stretch.WAL {
			h.bins[i].rows += share * float64(stretch.Records)
		} else {
			h.bins[i].records += share * float64(stretch.Records)
			h.bins[i].events += share * float64(stretch.Events)
		}
	}
}

// density counts a node's records, in a budget of bins and of records to read.
func (c *collector) density(node *timeline.Node, bins int, exactUpTo int64) histogram {
	h := histogram{bins: make([]bin, bins)}
	activity := c.in.Activity(node)
	var total int64
	for _, stretch := range activity {
		h.Period = including(h.Period, stretch.From, stretch.To)
		total += stretch.Records
	}
	if total > exactUpTo {
		for _, stretch := range activity {
			h.spread(stretch)
		}
	} else if total > 0 {
		c.countExactly(node, &h)
	}
	return h
}

func (c *collector) countExactly(node *timeline.Node, h *histogram) {
	for entry := range c.in.Records(node, h.Period) {
		bin := &h.bins[h.index(entry.Time)]
		bin.records++
		if entry.Kind != "" {
			bin.events++
		}
	}
	for _, file := range node.WAL {
		if file.Snapshot {
			continue
		}
		rows := c.in.Rows(file)
		for row := rows.Next(); row != nil; row = rows.Next() {
			if at := file.PlaceOf(row, node).Time; at.Known() {
				h.bins[h.index(at)].rows++
			}
		}
	}
}
