package xdcr

import (
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

var missingCollection = &signature{
	id:       "xdcr-missing-collection",
	affected: everyRelease,
	judge:    judgeMissingCollection,
	doc: detectors.Doc{
		Summary: "The target lacks a collection, so its writes are dropped",
		Mechanism: "goxdcr routes each mutation to the target collection of the same name, or to the one that a rule gives. If the target has " +
			"none, it records a broken mapping and drops the mutation. The checkpoint moves on and changes_left reaches 0. Creating the " +
			"collection raises a backfill that sends what the source still holds.",
		Symptoms: "A whole collection or scope is absent from the target bucket, or the target's item count is lower by just that collection, " +
			"while the others replicate and no mutations remain. The collection was added to the source later, or was never created on the " +
			"target, or is spelled differently there. The console log says \"Found following destination collection(s) missing (and will " +
			"not get replicated to)\", and the replication shows a broken mapping. docs_written stays below docs_received_from_dcp.",
		Decision: "Confirmed when goxdcr reports the broken mapping and the statistics show mutations that no outcome accounts for. Before 7.6, " +
			"the two manifests may stand for that report. Suspected with only one of the two. A remainder alone is no loss: writes to the " +
			"system scope and to dropped or unmapped collections leave one too.",
		Affected:   "7.0 and later",
		Fixed:      byDesign,
		Validation: detectors.FromSource,
		Caution:    distrustTarget,
		Workaround: "Create the collection on the target. goxdcr then backfills it by itself.",
		Verify:     "The console log says that the mapping is repaired. " + compareBuckets,
		Collect:    []detectors.Collection{collectLogs},
	},
}

// lack is the evidence that the target has no such collection.
type lack struct {
	at       timeline.Place
	reported bool // by goxdcr, which does so when it drops a write
}

// lacking returns the collections that the target lacks at the end.
func (c *conclusion) lacking() map[string]lack {
	lacks := map[string]lack{}
	source, target, at := c.latestManifests()
	for name := range source {
		if _, has := target[name]; !has && target != nil && replicated(name) && c.route.mode() == xdcr.Implicit {
			lacks[name] = lack{at: at}
		}
	}
	for _, part := range c.cluster {
		m := &part.manifests
		reports := maps.Clone(m.broken)
		for name, place := range m.announced {
			_, ours := source[name]
			if ours || source == nil && (len(part.log.replications) == 1 || part.main.balance.total().remainder.count > 0) {
				reports[name] = place
			}
		}
		for name, place := range reports {
			_, has := target[name]
			_, kept := source[name]
			_, listed := lacks[name]
			// Without a newer manifest, any change of the target may have mended it.
			open := place.Known() && !m.raised[name] && (kept || source == nil) && (listed || !has && place.Time > m.targetChanged.Time)
			if open && !lacks[name].reported {
				lacks[name] = lack{place, true}
			}
		}
	}
	return lacks
}

// latestManifests returns nil for a side that has changed since it was last shown.
func (c *conclusion) latestManifests() (source, target xdcr.Collections, at timeline.Place) {
	if run := c.route.comparison; run != nil && run.source != nil && run.target != nil &&
		!slices.ContainsFunc(c.cluster, func(part *replication) bool { return part.manifests.newestTarget > run.target.UID }) {
		return run.source.Collections, run.target.Collections, run.target.at
	}
	m := &slices.MaxFunc(c.cluster, func(a, b *replication) int { return int(a.manifests.loadedAt.Time.Sub(b.manifests.loadedAt.Time)) }).manifests
	if !m.sourceChanged.Known() {
		source = m.Source
	}
	if !m.targetChanged.Known() {
		target = m.Target
	}
	return source, target, m.loadedAt
}

type missingCollectionFacts struct {
	subjectFacts
	Collections []string `json:"collections" redact:"space"`
	Remainder   int64    `json:"remainder,omitzero"`
}

func judgeMissingCollection(c *conclusion) {
	lacks, remainder := c.lacking(), outcomesOf(c.cluster).remainder
	names := slices.Sorted(maps.Keys(lacks))
	shown := slices.IndexFunc(names, func(name string) bool { return lacks[name].reported })
	if shown < 0 && (len(names) == 0 || remainder.count == 0) {
		if len(names) > 0 {
			c.note("the target has no %s. The statistics show no write that was dropped for it.", collectionList(names))
		} else if remainder.count > 0 {
			c.note("%s came in that no outcome counts, as writes to the system scope or to a dropped or unmapped collection do.", phrase.Count(remainder.count, "mutation"))
		}
		source, target, _ := c.latestManifests()
		compared := source != nil && target != nil && c.route.mode() == xdcr.Implicit
		c.coveredWhere(func(r *replication) bool {
			return len(names) == 0 && (compared || r.main.balance.measured && remainder.count == 0)
		}, "the input does not show that the target has every collection: that takes current manifests, or statistics that balance")
		return
	}
	var s detectors.Steps
	missing := s.Add(lacks[names[max(shown, 0)]].at, "The target has no "+collectionList(names))
	s.Add(remainder.at, fmt.Sprintf("With no changes left, %s had come in that no outcome counts", phrase.Count(remainder.count, "mutation")), missing)

	in := incident{key: []any{names}, count: remainder.count}
	in.Verdict, in.Severity, in.Steps, in.Nodes = detectors.Confirmed, detectors.DataLoss, s, nodeNames(c.cluster)
	in.Facts = missingCollectionFacts{c.subjectFacts(), names, remainder.count}
	in.Title = fmt.Sprintf("%s drops the writes to %s, which the target lacks", c.Route(), collectionList(names))
	in.Impact = fmt.Sprintf("Up to %s of %s were dropped in the period of the logs, and any before it. The source still has the documents.",
		phrase.Count(remainder.count, "mutation"), collectionList(names))
	in.Actions = []string{"Create " + collectionList(names) + " on the target. goxdcr then backfills by itself.", compareBuckets}
	hasSystemScope := slices.ContainsFunc(c.processes, func(p *process) bool { return !p.immune([]releases{since(7, 6)}) })
	if remainder.count == 0 || shown < 0 && hasSystemScope {
		in.Title = fmt.Sprintf("%s may drop the writes to %s, which the target lacks", c.Route(), collectionList(names))
		in.Impact = "No document of " + collectionList(names) + " reaches the target. The input does not show whether the source has any."
		demote(&in.Finding, "The item count of "+collectionList(names)+" on the source.")
	}
	c.report(in)
}
