package page

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/replforensics/replforensics/internal/evidence/chronicle"
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

// chooser fills a budget of bytes with the records that matter most.
type chooser struct {
	*collector
	explorer
	budget   int
	activity []incident.Activity
	taken    map[spot]bool
}

// explore takes all records if they fit. Otherwise it takes those around the
// evidence and the input's two ends, then warnings and changes of state.
func (c *collector) explore(steps []report.Evidence, budget int) *explorer {
	const leastSize = 100 // of a usual record
	choice := &chooser{collector: c, budget: budget, taken: map[spot]bool{}}
	for _, node := range c.in.AllNodes() {
		choice.activity = append(choice.activity, c.in.Activity(node)...)
	}
	for _, stretch := range choice.activity {
		choice.Total += stretch.Records
	}
	if choice.Total < int64(budget/leastSize) && choice.takeAll() {
		return &choice.explorer
	}
	choice.takeAround(steps, budget*2/3)
	choice.takeNotable()
	choice.sort()
	return &choice.explorer
}

func (c *chooser) takeAll() bool {
	var records []record
	left := c.budget
	for entry := range (chronicle.Selection{}).Of(c.in, c.in.AllNodes()...) {
		r := c.recordOf(entry)
		if left -= r.size(); left < 0 {
			return false
		}
		records = append(records, r)
	}
	c.Records, c.Total, c.Whole = records, int64(len(records)), true
	return true
}

func (c *chooser) take(r record) (size int) {
	if c.taken[r.spot] {
		return 0
	}
	c.taken[r.spot], c.Records, size = true, append(c.Records, r), r.size()
	c.budget -= size
	return size
}

func (c *chooser) takeAround(steps []report.Evidence, budget int) {
	const mostMoments, usualSize = 80, 300
	cited := map[spot]bool{}
	var moments []timeline.Time
	for _, step := range steps {
		if cited[spotOf(step)] = true; step.Time.Known() && !slices.Contains(moments, step.Time) && len(moments) < mostMoments {
			moments = append(moments, step.Time)
		}
	}
	if period := chronicle.Period(c.in.AllNodes()); period.From.Known() {
		moments = append(moments, period.From, period.To)
	}
	for i, moment := range moments {
		left := budget / (len(moments) - i)
		window := c.windowAround(moment, float64(left/usualSize))
		whole := window
		for entry := range (chronicle.Selection{Window: window}).Of(c.in, c.in.AllNodes()...) {
			switch at := spotAt(entry); {
			case c.taken[at]:
			case left > 0 || cited[at]:
				size := c.take(c.recordOf(entry))
				left, budget = left-size, budget-size
			default:
				whole.To = min(whole.To, entry.Time.Add(-time.Millisecond))
			}
		}
		if whole.To >= whole.From {
			c.Around = append(c.Around, whole)
		}
	}
	slices.SortFunc(c.Around, func(a, b timeline.Period) int { return cmp.Compare(a.From, b.From) })
}

// windowAround returns the widest window that holds about so many records.
func (c *chooser) windowAround(moment timeline.Time, records float64) (window timeline.Period) {
	for reach := 10 * time.Minute; reach > time.Microsecond; reach = reach * 2 / 3 {
		window = timeline.Period{From: moment.Add(-reach), To: moment.Add(reach)}
		held := 0.0
		for _, stretch := range c.activity {
			if shared := min(stretch.To, window.To) - max(stretch.From, window.From); shared >= 0 {
				held += float64(stretch.Records) * float64(shared+1) / float64(stretch.To-stretch.From+1)
			}
		}
		if held <= records {
			break
		}
	}
	return window
}

// sample keeps records spread evenly over a series of unknown length.
type sample struct {
	records      []record
	seen, stride int
}

const sampleSize = 256

func (s *sample) offer(read func() record) {
	if s.seen%s.stride == 0 {
		s.records = append(s.records, read())
	}
	if s.seen++; len(s.records) == sampleSize {
		for i := range sampleSize / 2 {
			s.records[i] = s.records[2*i]
		}
		s.records, s.stride = s.records[:sampleSize/2], 2*s.stride
	}
}

// takeNotable samples each kind on each node, so that a flood does not crowd out the rest.
func (c *chooser) takeNotable() {
	var samples []*sample
	notable := map[timeline.Kind]bool{"": false}
	for _, node := range c.in.AllNodes() {
		byKind := map[string]*sample{}
		for entry := range chronicle.Records(c.in, node, timeline.Period{}) {
			if _, known := notable[entry.Kind]; !known {
				_, notable[entry.Kind] = entry.Payload().(timeline.Notable)
			}
			if entry.Level < timeline.Warn && !notable[entry.Kind] {
				continue
			}
			kind := cmp.Or(string(entry.Kind), entry.Level.String())
			if byKind[kind] == nil {
				byKind[kind] = &sample{stride: 1}
			}
			byKind[kind].offer(func() record { return c.recordOf(entry) })
		}
		for _, kind := range slices.Sorted(maps.Keys(byKind)) {
			samples = append(samples, byKind[kind])
		}
	}
	for round := 0; round < sampleSize && c.budget > 0; round++ {
		for _, s := range samples {
			if round < len(s.records) && c.budget > 0 {
				c.take(s.records[round])
			}
		}
	}
}
