package xdcr

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

var unableToFilter = &signature{
	id:       "xdcr-unable-to-filter",
	affected: everyRelease,
	judge:    judgeUnableToFilter,
	doc: detectors.Doc{
		Summary: "The filter fails on a document, which is then dropped",
		Mechanism: "When the filter expression cannot be evaluated on a document, goxdcr counts it in docs_unable_to_filter and drops it, whether " +
			"or not it would have matched. The checkpoint moves past it. Several releases take valid documents for invalid JSON.",
		Symptoms: "A replication has an advanced filter expression, and a few documents that match it never reach the target, while no mutations " +
			"remain. They have something in common: JSON that ends in a newline or white space, a JSON array with extended attributes, or a " +
			"compressed binary body. docs_unable_to_filter is above 0, and goxdcr.log warns of filtering errors and of a key that \"seems " +
			"to be an invalid JSON\". Without the filter they replicate.",
		Decision: "Confirmed when docs_unable_to_filter is above 0, or a warning names a key. The warnings are a sample of the keys. An error in " +
			"decompression restarts the pipeline and drops nothing. Documents counted in docs_filtered are left out on purpose.",
		Affected:   "every release; valid documents fail before 7.0.4 (compressed binary), 7.1.5 and 7.2.1 (arrays) and 7.2.5 (trailing white space)",
		Fixed:      "7.2.5, and 7.6 from April 2024, for those documents; invalid JSON is dropped by design",
		References: []string{"MB-61414", "MB-56711", "MB-51385", "MB-64439"},
		Validation: detectors.FromSource,
		Caution:    distrustTarget,
		Workaround: "Upgrade, or correct the documents or the filter. Then write the documents again on the source, or create the replication again.",
		Verify:     "docs_unable_to_filter stops growing, and the keys can be read on the target. xdcrDiffer applies the same filter, and may not list them.",
		Collect:    []detectors.Collection{collectLogs},
	},
}

var casPoisoned = &signature{
	id:       "xdcr-cas-poisoned",
	affected: []releases{since(7, 2, 6)},
	judge:    judgeCASPoisoned,
	doc: detectors.Doc{
		Summary: "Documents whose CAS is ahead of the clock are dropped",
		Mechanism: "To keep a wrong clock from spreading, goxdcr drops each mutation whose CAS is more than casDriftThresholdSecs ahead of the " +
			"source node's clock. A vBucket's CAS never goes back, so once a clock has jumped ahead, every later write to it is dropped " +
			"until the time has caught up.",
		Symptoms: "After a node's clock jumped into the future, an NTP failure or a restore of documents with future timestamps, new writes to " +
			"some vBuckets do not reach the target, though no mutations remain. docs_cas_poisoned grows, the console raises an alert about " +
			"CAS drift or poisoned documents, and max_cas of those vBuckets lies in the future.",
		Decision:   "Confirmed when docs_cas_poisoned is above 0. Checkpoints keep the counter, so it outlives the log. The keys are in a console alert only.",
		Affected:   "7.2.6, 7.6.4 and later",
		Fixed:      byDesign,
		Validation: detectors.FromSource,
		Caution:    "Do not fail over to the target, and do not raise casDriftThresholdSecs to let them through: the future CAS would then spread to the target.",
		Workaround: "Correct the clocks, and have the max_cas of those vBuckets reset. Then write the documents again on the source.",
		Verify:     "docs_cas_poisoned stops growing. " + compareBuckets,
		Collect:    []detectors.Collection{collectLogs, collectComparison},
	},
}

// filterFailures is the sample of keys that a filter failed on.
type filterFailures struct {
	keys    []string
	count   int64 // with repeats
	first   timeline.Place
	retried bool
}

func (f *filterFailures) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case xdcr.FilterFailed:
		if f.retried = f.retried || e.Retried; len(e.Keys) == 0 {
			return
		}
		if f.count += int64(len(e.Keys)); !f.first.Known() {
			f.first = event.Place
		}
		f.keys = append(f.keys, e.Keys...)
	case xdcr.CheckpointsRemoved:
		if restreamsAll(e) {
			*f = filterFailures{}
		}
	}
}

type droppedMutationFacts struct {
	subjectFacts
	Mutations int64 `json:"mutations"`
}

const noStatistics = "the log has no statistics record"

func hasStatistics(r *replication) bool { return r.main.balance.lastAt.Known() }

// droppedOn starts the incident of a counter of dropped mutations.
func (c *conclusion) droppedOn(hit []*replication, count int64, counter func(xdcr.Counters) int64, name string) (incident, detectors.Steps) {
	var s detectors.Steps
	for _, part := range hit[:min(len(hit), 3)] {
		if n, _ := counted([]*replication{part}, counter); n > 0 {
			s.Add(part.countedAt(counter), fmt.Sprintf("%s is %d on %s", name, n, part.log.node.Name))
		}
	}
	in := incident{count: count}
	in.Verdict, in.Severity, in.Nodes = detectors.Confirmed, detectors.DataLoss, nodeNames(hit)
	in.Facts = droppedMutationFacts{c.subjectFacts(), count}
	in.Caveats = []string{"These are mutations, not keys: a later write to the same key may have arrived."}
	in.Actions = []string{c.signature.doc.Workaround}
	return in, s
}

func judgeUnableToFilter(c *conclusion) {
	counter := func(counters xdcr.Counters) int64 { return counters.UnableToFilter }
	var hit []*replication
	var keys []string
	var count int64
	for _, part := range c.cluster {
		n, _ := counted([]*replication{part}, counter)
		failures := part.ownFilterFailures()
		if failures.retried && failures.count == 0 {
			c.on(part).note("the filter could not decompress a document. That restarts the pipeline, and drops nothing.")
		} else if n = max(n, failures.count); n > 0 {
			hit, keys, count = append(hit, part), append(keys, failures.keys...), count+n
		}
	}
	if len(hit) == 0 {
		c.coveredWhere(func(r *replication) bool { return hasStatistics(r) || r.settings.at.Known() && r.settings.Filter == "" }, noStatistics)
		return
	}
	c = c.on(hit[0])
	in, s := c.droppedOn(hit, count, counter, "docs_unable_to_filter")
	s.Add(c.ownFilterFailures().first, "The filter failed on a document")
	in.sampled = int64(len(keys)) < count
	slices.Sort(keys)
	in.keys, in.Steps = slices.Compact(keys), s
	in.Title = fmt.Sprintf("The filter of %s failed on %s, which goxdcr dropped", c.Route(), phrase.Count(count, "mutation"))
	in.Impact = fmt.Sprintf("They were not sent, whether they match the filter or not. The log names %s; the source still has the documents.", phrase.Count(len(in.keys), "key"))
	c.report(in)
}

// ownFilterFailures is empty unless warnings that name no replication can only be this one's.
func (r *replication) ownFilterFailures() filterFailures {
	if r.filterFailures.first.Known() || r.filterFailures.retried {
		return r.filterFailures
	}
	if !r.log.filterFailures.first.Known() && !r.log.filterFailures.retried {
		return filterFailures{}
	}
	suspects := slices.DeleteFunc(slices.Clone(r.log.replications), func(other *replication) bool {
		if hasStatistics(other) && other.main.balance.lastAt.Time > r.log.filterFailures.first.Time.Add(statisticsPeriod) {
			return other.main.balance.last.UnableToFilter+other.backfill.balance.last.UnableToFilter == 0
		}
		return other.settings.at.Known() && other.settings.Filter == ""
	})
	if len(suspects) == 1 && suspects[0] == r {
		return r.log.filterFailures
	}
	return filterFailures{}
}

func judgeCASPoisoned(c *conclusion) {
	counter := func(counters xdcr.Counters) int64 { return counters.CASPoisoned }
	count, hit := counted(c.cluster, counter)
	if count == 0 {
		c.coveredWhere(hasStatistics, noStatistics)
		return
	}
	c = c.on(hit[0])
	in, s := c.droppedOn(hit, count, counter, "docs_cas_poisoned")
	in.Steps, in.reach = s, reach{harms: unsentWrites}
	in.Title = fmt.Sprintf("%s dropped %s whose CAS was ahead of the clock", c.Route(), phrase.Count(count, "mutation"))
	in.Impact = "They were not sent, and the checkpoints have moved past them. The source still has the documents; the console's alert names their keys."
	c.report(in)
}
