package page

import (
	"github.com/go-echarts/go-echarts/v2/charts"
	"github.com/go-echarts/go-echarts/v2/opts"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
)

// figure is one chart. Kind names the script that draws it.
type figure struct {
	Kind    string
	Caption string
	Legend  []string
	Option  map[string]any // of ECharts
}

// plot builds a chart of rows along one axis. Each series holds one sort of
// mark, and the page's script has a painter of the same name.
type plot struct {
	order []string
	marks map[string][]opts.CustomData
	zoom  opts.DataZoom
}

// newPlot takes the names of the series, from the back to the front.
func newPlot(series ...string) *plot {
	return &plot{order: series, marks: map[string][]opts.CustomData{}}
}

// add places a mark on a row, from one point of the axis to another. Details are for its painter.
func (p *plot) add(series, label string, from, to float64, row int, details ...float64) {
	value := append([]float64{from, to, float64(row)}, details...)
	p.marks[series] = append(p.marks[series], opts.CustomData{Name: plain.Line(label), Value: value})
}

func (p *plot) addState(state detectors.State, row int) {
	series := "state"
	if state.Faulty {
		series = "faulty-state"
	}
	p.add(series, state.Label, milliseconds(state.From), milliseconds(state.To), row)
}

// used returns those of some series that have marks.
func (p *plot) used(series ...string) (used []string) {
	for _, name := range series {
		if len(p.marks[name]) > 0 {
			used = append(used, name)
		}
	}
	return used
}

func (p *plot) option(axis opts.XAxis, rows []string) map[string]any {
	chart := charts.NewCustom()
	chart.SetGlobalOptions(append(commonOptions(p.zoom),
		charts.WithXAxisOpts(axis),
		charts.WithYAxisOpts(opts.YAxis{Type: "category", Data: visible(rows), Inverse: opts.Bool(true), Show: opts.Bool(false)}),
	)...)
	for _, name := range p.used(p.order...) {
		chart.AddSeries(name, p.marks[name], charts.WithEncodeOpts(opts.Encode{X: []int{0, 1}, Y: 2}))
	}
	option := chart.JSON()
	option["useUTC"] = true
	return option
}

func commonOptions(zoom opts.DataZoom) []charts.GlobalOpts {
	zoom.Type, zoom.FilterMode = "inside", "none"
	return []charts.GlobalOpts{
		charts.WithAnimation(false),
		charts.WithLegendOpts(opts.Legend{Show: opts.Bool(false)}),
		charts.WithTooltipOpts(opts.Tooltip{Show: opts.Bool(true), Trigger: "item"}),
		charts.WithDataZoomOpts(zoom),
	}
}

func visible(labels []string) []string {
	shown := make([]string, len(labels))
	for i, label := range labels {
		shown[i] = plain.Line(label)
	}
	return shown
}

// milliseconds is how a script counts time.
func milliseconds(t timeline.Time) float64 { return float64(t/1000) / 1000 }

// timeAxis covers a period and a margin on both sides.
func timeAxis(period timeline.Period, marginShare float64) opts.XAxis {
	start, end := milliseconds(period.From), milliseconds(period.To)
	margin := max((end-start)*marginShare, 2)
	return opts.XAxis{Type: "time", Min: start - margin, Max: end + margin}
}

// including widens a period to hold some times, if they are known.
func including(period timeline.Period, times ...timeline.Time) timeline.Period {
	for _, t := range times {
		period = period.Widen(timeline.Period{From: t, To: t})
	}
	return period
}
