package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// verdict is all that is concluded about the data of one shard.
type verdict struct {
	*lineage
	loss        *loss
	agreement   *agreement
	red, gaveUp *outage
	cause       *cause // what may have taken writes away
}

// verdictsOf judges each shard once, for the accountant and all signatures.
var verdictsOf = detectors.Shared(func(pass *detectors.Pass) map[*shard]*verdict {
	var lineages []*lineage
	for _, c := range clustersOf(pass) {
		for _, s := range c.ordered {
			lineages = append(lineages, s.lineage())
		}
	}
	files := openFolders(pass, lineages)
	defer files.Close() //nolint:errcheck // they were only read
	verdicts := map[*shard]*verdict{}
	for _, l := range lineages {
		v := &verdict{lineage: l, loss: l.findLoss(files), agreement: l.findAgreement(files)}
		v.red, v.gaveUp = l.findOutages()
		v.cause = v.findCause()
		verdicts[l.shard] = v
	}
	return verdicts
})

// verdictsThat returns those of a cluster's shards that pass a test, in order.
func (c *cluster) verdictsThat(pass *detectors.Pass, test func(*verdict) bool) (passed []*verdict) {
	verdicts := verdictsOf(pass)
	for _, s := range c.ordered {
		if test(verdicts[s]) {
			passed = append(passed, verdicts[s])
		}
	}
	return passed
}

// openFolders names the files that a comparison may need, so that no others are unpacked.
func openFolders(input detectors.Input, lineages []*lineage) timeline.OpenFiles {
	var files []*timeline.Stream
	for _, l := range lineages {
		if len(l.olds)+len(l.replaced) == 0 && !l.mayDiffer() {
			continue
		}
		for _, x := range slices.Concat(l.copyStates, l.replaced) {
			if x.folder != nil {
				files = append(files, x.folder.Files()...)
			}
		}
	}
	return input.Open(files)
}

// mayDiffer reports whether findAgreement would read documents.
func (l *lineage) mayDiffer() bool {
	counts := &agreement{}
	l.compareCounts(counts, l.listed())
	return slices.ContainsFunc(l.peerFolders(), func(x *copyState) bool {
		return counts.odd != nil || l.commitsDiffer(l.folder, x) || l.copiesSegments() && len(x.folder.ClashesWith(l.folder.folder)) > 0
	})
}

// doubt says why the data cannot be called whole although no harm is proved, and what would settle that.
func (v *verdict) doubt() (why string, need []string) {
	switch a := v.agreement; {
	case v.red.lasts() && v.red.mayHave:
		return "it is shown both with and without a primary, and nothing says which came last", []string{"_cluster/state and _stats?level=shards as they are now"}
	case v.red.lasts():
		return "it has no primary, so it serves nothing; what it held survives only if one of its folders does", []string{v.folderRequest("each node that had a copy")}
	case v.loss.doubtful > 0:
		return fmt.Sprintf("it lacks the last operation on %s, which may never have been acknowledged or may have been undone since",
			phrase.Count(v.loss.doubtful, "document")), []string{"the client's own record of the listed documents"}
	case len(v.loss.hidden) > 0:
		return "its copies cannot be compared: " + v.loss.hidden[0], []string{"the shard folders themselves, whole"}
	case v.cause != nil && !v.loss.compared:
		return v.cause.what + ", and the input does not show what it held before", v.oldCopyRequest()
	case len(a.faults) > 0:
		return a.faults[0], []string{v.folderRequest("each node that has a copy, once more: a copy made under writes may be torn")}
	case a.odd != nil:
		return "its copies count different numbers of documents, which a refresh may or may not mend", []string{"_stats?level=shards after POST " + v.Index + "/_flush", v.folderRequest("both nodes")}
	case v.gaveUp.lasts():
		return "a copy could not be built, and " + cmp.Or(v.gaveUp.unseen, "nothing says whether what shows it started came later"),
			[]string{"_cluster/allocation/explain and _recovery as they are now"}
	case !v.hasComparison():
		return "", nil
	case v.listed() != nil && v.listed().at.Source.Damaged:
		return "the answer that lists its copies could not be read whole", []string{"_stats?level=shards, whole"}
	}
	return v.doubtOfPast()
}

// hasComparison is false for a lone folder, which may as well be an old one.
func (v *verdict) hasComparison() bool {
	copies := len(v.agreement.copies)
	return copies > 1 || copies == 1 && (len(v.olds) > 0 || v.listed() != nil)
}

// doubtOfPast covers copies that agree with each other, as they also do after a loss.
func (v *verdict) doubtOfPast() (why string, need []string) {
	continuous := v.serving.term == 1 || len(v.olds) > 0
	switch {
	case v.serving.exactTerm && slices.ContainsFunc(v.terms, func(listed *dated[event.TermListed]) bool { return listed.term > v.serving.term }):
		return "it has had another primary since its copies were last seen", []string{"_stats?level=shards and _recovery as they are now"}
	case v.reopened() && !v.index.configured:
		return "its primary restarted, which loses writes if its translog is async", []string{"_settings"}
	case v.origin == nil && v.serving.term != 1 && v.index.async.Known(), !continuous && (v.origin == nil || v.origin.is.Origin == event.FromSomeCopy):
		return "its copies agree, but nothing shows that its primary took over from one that had every write", []string{"_recovery as JSON, or an earlier _stats?level=shards"}
	}
	return "", nil
}

func (l *lineage) uuid() string {
	for _, x := range l.copyStates {
		if x.IndexUUID != "" {
			return x.IndexUUID
		}
	}
	if len(l.index.uuids) == 1 {
		return l.index.uuids[0]
	}
	return ""
}

// folderName names the index's folder on a node.
func (l *lineage) folderName() string {
	if uuid := l.uuid(); uuid != "" {
		return "nodes/0/indices/" + uuid
	}
	return "the folder of " + l.Index + " under nodes/0/indices"
}

func (l *lineage) folderRequest(from string) string { return l.folderName() + " from " + from }

func (v *verdict) oldCopyRequest() []string {
	from := "the node of the former primary, or a backup of its disk"
	if node := v.formerNode(); node != "" {
		from = node + ", or a backup of its disk"
	}
	need := []string{v.folderRequest(from + ", as it was before")}
	if v.folder == nil {
		need = append(need, v.folderRequest("the node of the primary now"))
	}
	if len(v.olds) == 0 {
		need = append(need, "failing that, any _stats?level=shards from before, as monitoring may have kept")
	}
	return need
}

// formerNode returns the node that had the primary before the cause, if it is known.
func (v *verdict) formerNode() string {
	if old := latest(v.olds, func(x *copyState) bool { return x.Primary }); old != nil {
		return old.Node
	}
	if v.red != nil {
		return v.red.node
	}
	return ""
}

// oldCopyMaySurvive is false once the former primary's node is known to be back in the cluster, or never left it.
func (v *verdict) oldCopyMaySurvive() bool {
	if v.cause == nil || v.cause.signature != forcedPrimaryID {
		return false
	}
	node := v.formerNode()
	if node == "" {
		return true
	}
	rejoined := v.cause.step.At.Time.Known() && v.cluster.joined[node] > v.cause.step.At.Time
	serves := v.serving != nil && node == v.serving.Node || slices.Contains(v.agreement.copies, node)
	return !rejoined && !serves
}
