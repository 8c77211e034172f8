package page

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
)

// lanesOf lists a finding's nodes: those of its steps in order of appearance, then the rest.
func lanesOf(f *report.Finding) (lanes []string) {
	add := func(node string) {
		if !slices.Contains(lanes, node) {
			lanes = append(lanes, node)
		}
	}
	for _, step := range stepsInTime(f.Evidence) {
		add(f.Evidence[step.index].Node)
	}
	for _, state := range f.Detail.States {
		add(state.Node)
	}
	for _, node := range f.Nodes {
		add(node)
	}
	return lanes
}

type placedStep struct {
	index int
	time  timeline.Time
}

// stepsInTime sorts steps by time. One that has none, such as a row of a dump,
// stays behind the step that precedes it in the text.
func stepsInTime(evidence []report.Evidence) []placedStep {
	var known timeline.Period
	for _, step := range evidence {
		known = including(known, step.Time)
	}
	placed := make([]placedStep, len(evidence))
	previous := known.From
	for i, step := range evidence {
		previous = cmp.Or(step.Time, previous)
		placed[i] = placedStep{i, previous}
	}
	slices.SortStableFunc(placed, func(a, b placedStep) int { return cmp.Compare(a.time, b.time) })
	return placed
}

// raceFigure draws a lane per node, with the steps, their causes, and the nodes'
// states. The script adds the explorer's records nearby.
func raceFigure(f *report.Finding) *figure {
	if len(f.Evidence) == 0 {
		return nil
	}
	lanes := lanesOf(f)
	p := newPlot("window", "state", "faulty-state", "cause", "step")

	var window timeline.Period
	for _, placed := range stepsInTime(f.Evidence) {
		step, number := f.Evidence[placed.index], float64(placed.index+1)
		at, lane := milliseconds(placed.time), slices.Index(lanes, step.Node)
		p.add("step", step.Claim, at, at, lane, number, milliseconds(step.Time))
		for _, cause := range step.Because {
			if cause >= 1 && cause <= len(f.Evidence) && cause != placed.index+1 {
				p.add("cause", "", at, at, lane, float64(cause), number)
			}
		}
		window = including(window, step.Time)
	}
	if window.From.Known() {
		p.add("window", "", milliseconds(window.From), milliseconds(window.To), 0)
	}
	for _, state := range f.Detail.States {
		p.addState(state, slices.Index(lanes, state.Node))
	}
	return &figure{
		Kind:    "race",
		Caption: cmp.Or(f.Detail.Doc.Summary, "The steps of the evidence, one lane per node"),
		Legend:  append(p.used("window", "cause", "state", "faulty-state"), "record"),
		Option:  p.option(timeAxis(window, 0.15), lanes),
	}
}
