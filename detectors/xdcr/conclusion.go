package xdcr

import (
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/plain"
)

// outcome is what one signature makes of the input. It is worked out once, for the detector and the accountant.
type outcome struct {
	statements []func(*detectors.Pass)
	twins      map[string]int // how many findings have the facts that an id stands for
}

func (o *outcome) state(statement func(*detectors.Pass)) {
	o.statements = append(o.statements, statement)
}

// conclusion takes what one signature makes of one replication on one node.
type conclusion struct {
	*replication
	*outcome
	signature *signature
	route     *route
	cluster   []*replication // every node's part, this one included
}

// on is the conclusion for another node's part.
func (c *conclusion) on(part *replication) *conclusion {
	other := *c
	other.replication = part
	return &other
}

// subjectFacts opens the facts of every finding.
type subjectFacts struct {
	Node         string `json:"node,omitempty" redact:"host"`
	Replication  string `json:"replication" redact:"bucket"`
	SourceBucket string `json:"source_bucket" redact:"bucket"`
	TargetBucket string `json:"target_bucket" redact:"bucket"`
}

func (c *conclusion) subjectFacts() subjectFacts {
	facts := subjectFacts{Replication: c.Replication}
	facts.SourceBucket, facts.TargetBucket = c.Buckets()
	if c.log.node.Named {
		facts.Node = c.nodeName()
	}
	return facts
}

func (c *conclusion) nodeName() string { return c.log.node.Name }

func (c *conclusion) where() string { return c.Route() + " on " + c.nodeName() }

func (c *conclusion) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	c.state(func(pass *detectors.Pass) { pass.Note("%s: %s", c.where(), text) })
}

func (c *conclusion) immune(p *process) bool { return p.immune(c.signature.affected) }

func (c *conclusion) allImmune(r *replication) bool {
	return !slices.ContainsFunc(r.processes, func(p *process) bool { return !c.immune(p) })
}

// covered says whether the log has what the signature needs, and what it lacks if not.
func (c *conclusion) covered(enough bool, lacking string) {
	c.state(func(pass *detectors.Pass) {
		switch gap, filtered := c.omission(); {
		case c.allImmune(c.replication):
			pass.CheckedOn(0, c.log.node)
			pass.Checked("%s (a release without this fault)", c.where())
		case filtered:
			pass.Lacks(gap)
		case c.sentAgain().Known():
			pass.CheckedDuring(timeline.Period{From: c.deleted.Time}, detectors.Logs, c.log.node)
			pass.Checked("%s (since made again)", c.where())
		case !enough:
			pass.Unchecked("%s: %s", c.where(), lacking)
		case len(c.muted) > 0:
			pass.Unchecked("%s: %s", c.where(), mutedLog)
		default:
			pass.CheckedOn(detectors.Logs, c.log.node)
			pass.Checked("%s", c.where())
		}
	})
}

// coveredWhere is covered for every node's part.
func (c *conclusion) coveredWhere(enough func(*replication) bool, lacking string) {
	for _, part := range c.cluster {
		c.on(part).covered(enough(part), lacking)
	}
}

func (r *replication) ran() bool { return len(r.main.ran) > 0 }

const neverRan = "the log does not show the main pipeline running"

// checkAbsentNodes reports the vBuckets that no node of the input streams.
func (c *conclusion) checkAbsentNodes() {
	atRisk := false
	for _, r := range c.cluster {
		if r.ran() && len(r.vbs) == 0 {
			return // it streams some, and the log does not say which
		}
		atRisk = atRisk || r.successor == nil && !c.allImmune(r)
	}
	if absent := c.absentVBs; atRisk && len(absent) > 0 {
		c.state(func(pass *detectors.Pass) { pass.Unchecked("%s: no log of the node for %s", c.Route(), vbList(absent)) })
	}
}

// incident is a finding before it gets what all signatures add.
type incident struct {
	detectors.Finding
	signature *signature
	process   *process
	key       []any // tells it from the replication's other incidents
	// byAbsence is set if it is confirmed by what the log does not say.
	byAbsence bool
	// onTargetOnly is set if the harm is documents that the source no longer has, which no restream removes.
	onTargetOnly bool

	reach   reach
	keys    []string // that the log itself names
	sampled bool     // those are only some of the keys
	count   int64    // of mutations that the log itself shows to be dropped
}

func (in *incident) stalls() bool { return in.Severity == detectors.Degraded }

func (in *incident) harms() bool {
	return in.Severity == detectors.DataLoss || in.Severity == detectors.Divergence
}

func (c *conclusion) report(in incident) {
	if c.isOver(&in) {
		return
	}
	span := timeline.Period{}
	for _, step := range in.Steps {
		if step.At.Node == c.log.node {
			span = span.Widen(timeline.Period{From: step.At.Time, To: step.At.Time})
		}
	}
	c.qualify(&in, span)
	if in.Verdict != detectors.Confirmed && len(in.reach.harms) > 0 && c.route.agreed() {
		c.note("%s. xdcrDiffer found no difference, which rules out a loss if it ran after %s.", in.Title, span.To)
		return
	}
	if worth := c.route.worth(in.reach); worth != "" {
		in.Caveats = append(in.Caveats, worth)
	}
	if in.process == nil {
		in.process = c.processes[len(c.processes)-1]
	}
	if len(in.Nodes) == 0 {
		in.Nodes = []string{c.nodeName()}
	}
	if !slices.Equal(c.signature.affected, everyRelease) {
		in.Versions = in.process.describe(c.signature.affected)
	}
	for _, key := range in.keys[:min(len(in.keys), 6)] {
		in.Data = append(in.Data, plain.Quoted(key))
	}
	in.signature, in.ID, in.Steps = c.signature, c.newID(in.key), inLogOrder(in.Steps, c.log.node)
	in.Cautions = []string{c.signature.doc.Caution}
	if c.Replication != "" {
		in.More = []string{"history", "--replication", c.Replication}
	}
	in.States = append(c.states(span), in.States...)
	c.route.incidents = append(c.route.incidents, in)
	c.state(func(pass *detectors.Pass) { pass.Report(in.Finding) })
}

// isOver notes an incident that the end of its replication has settled. A deletion alone repairs nothing.
func (c *conclusion) isOver(in *incident) bool {
	switch again := c.sentAgain(); {
	case in.onTargetOnly:
		return false
	case again.Known():
		c.note("%s. The replication was made again, and had sent everything anew%s.", in.Title, at(again))
	case c.deleted.Known() && !in.harms():
		c.note("%s. The replication was deleted%s.", in.Title, at(c.deleted))
	default:
		return false
	}
	c.covered(true, "")
	return true
}

// qualify weakens an incident by what the log may hide, and fits its advice to a deleted replication.
func (c *conclusion) qualify(in *incident, span timeline.Period) {
	if blind := c.blindSpot(span.From); blind != "" {
		in.Caveats = append(in.Caveats, fmt.Sprintf("A repair could have gone unseen: %s.", blind))
		if in.byAbsence || c.mayHideRepair(span.To) {
			demote(&in.Finding, "The whole goxdcr log of "+c.nodeName()+", with every rotated file.")
		}
	}
	if c.log.mixed {
		in.Caveats = append(in.Caveats, "The log mixes the lines of several nodes, so these steps may not be one node's.")
		demote(&in.Finding, "Each node's goxdcr log as a file of its own.")
	}
	switch {
	case in.onTargetOnly:
	case c.successor != nil && !c.successor.deleted.Known():
		in.Actions = []string{"The replication was made again" + at(c.deleted) + ". Let it reach changes_left 0.", compareBuckets}
		demote(&in.Finding, "The goxdcr log of "+c.nodeName()+" until the new replication has no changes left.")
	case c.deleted.Known():
		in.Actions = []string{"The replication was deleted" + at(c.deleted) + ", which repairs nothing. " + createAgain, compareBuckets}
	}
}

func demote(finding *detectors.Finding, toConfirm string) {
	finding.Verdict, finding.ToConfirm = detectors.Suspected, append(finding.ToConfirm, toConfirm)
}

// newID leaves out the node, whose name may come from a path. Its vBuckets are in the key.
func (c *conclusion) newID(key []any) string {
	first := detectors.NewID(c.signature.id, c.Replication, key, 0)
	c.twins[first]++
	return detectors.NewID(c.signature.id, c.Replication, key, c.twins[first]-1)
}

// states returns when the pipelines ran around an incident.
func (c *conclusion) states(span timeline.Period) (states []detectors.State) {
	const margin, most = 10 * time.Minute, 50
	around := timeline.Period{From: span.From.Add(-margin), To: span.To.Add(margin)}
	for _, p := range []*pipeline{&c.main, &c.backfill} {
		shown := 0
		for _, ran := range p.ran {
			if ran.From.Known() && ran.Overlaps(around) && shown < most {
				states = append(states, detectors.State{Node: c.nodeName(), Label: p.topic.Role() + " running", From: ran.From, To: ran.To})
				shown++
			}
		}
	}
	return states
}

func nodeNames(parts []*replication) (names []string) {
	for _, part := range parts {
		names = append(names, part.log.node.Name)
	}
	return slices.Compact(names)
}
