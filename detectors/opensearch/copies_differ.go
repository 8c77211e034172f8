package opensearch

import (
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

const copiesDifferID = "opensearch-copies-differ"

var copiesDiffer = &detectors.Detector{
	ID: copiesDifferID, System: timeline.OpenSearch, Run: findDifferingCopies,
	Doc: detectors.Doc{
		Summary: "A primary and a replica that are both in sync hold different documents",
		Mechanism: "Under document replication each copy applies the operations itself, and nothing compares the results. A bug, or " +
			"files changed from outside, leaves a difference that stays until the replica is rebuilt from the primary's files.",
		Symptoms: "The same search or _count gives different totals from one request to the next, and a document is found or not " +
			"depending on the copy that answers, or on preference. With indexing stopped and after a refresh, the docs column of " +
			"_cat/shards is still different for the primary and its replica, although the index is green. " +
			"The results flip between two values when a dashboard is reloaded, a GET by id alternates between 200 and 404 or " +
			"between two versions, and a deleted document keeps turning up in every second query. With preference=_primary the " +
			"answers are steady. The index uses document replication, max_seq_no and the global checkpoint are equal on all copies, " +
			"and no error is logged. The mismatch outlasts flushes and restarts, and goes away when the replicas are dropped and " +
			"added again.",
		Decision: "Confirmed when the folders of two copies in one term hold different documents, or when their commits of the same " +
			"operations count different numbers. Suspected when two listings have the same unequal counts, since a copy that has not " +
			"been refreshed counts fewer. Under segment replication a lower count is lag.",
		Affected: "every release", Fixed: "no one release, as it has several causes", Validation: detectors.FromSource,
		References: []string{"https://github.com/elastic/elasticsearch/issues/19866"},
		Caution:    "Do not rebuild the replica before both folders are copied: it may be the one that is right.",
		Workaround: "Write the documents that differ again from their source, then rebuild the replica.",
		Verify:     "After POST INDEX/_flush, _stats?level=shards has the same commit.num_docs on every copy.",
		Collect:    []detectors.Collection{collectFolders, collectStats, collectShards},
	},
}

func findDifferingCopies(pass *detectors.Pass) {
	differs := func(v *verdict) bool {
		return len(v.agreement.clashes)+len(v.incidents) == 0 && (v.agreement.differing > 0 || v.agreement.repeated)
	}
	for _, c := range clustersOf(pass) {
		for _, v := range c.verdictsThat(pass, differs) {
			pass.Report(v.differenceFinding())
		}
		c.reportDataCoverage(pass)
	}
}

func (v *verdict) differenceFinding() detectors.Finding {
	a := v.agreement
	f, known := newDataFinding(copiesDifferID, "", []*verdict{v})
	known.Shards[0].Node, known.Shards[0].Docs = a.odd.Node, a.differing
	f.Facts, f.Severity, f.Steps = *known, detectors.Divergence, a.proof
	f.Title = fmt.Sprintf("The replica of %s on %s differs from its primary in %s", v.Label(), a.odd.Node, phrase.Count(a.differing, "document"))
	f.Impact = "Answers depend on the copy that gives them. Replication does not mend this."
	f.Cautions = []string{fmt.Sprintf("Do not rebuild the replica before you have copied %s from both nodes: the replica may be the one that is right.", v.folderName())}
	f.Actions = []string{"Write the documents that differ again from their source, or delete them: that reaches both copies. The two folders name them."}
	if a.differing == 0 {
		f.Verdict = detectors.Suspected
		f.Title = fmt.Sprintf("The replica of %s on %s counts other documents than its primary, in two listings alike", v.Label(), a.odd.Node)
		f.Impact = "If both copies had been refreshed, answers depend on the copy that gives them, and replication will not mend that."
		f.ToConfirm = []string{"_stats?level=shards after POST " + v.Index + "/_flush", v.folderRequest("both nodes")}
	}
	return f
}
