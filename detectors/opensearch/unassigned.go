package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

const (
	noValidCopyID = "opensearch-no-valid-copy"
	gaveUpID      = "opensearch-recovery-gave-up"

	doNotForce = "Do not force a primary, restore over the index or delete it before every folder of the shard is copied: each destroys what is left."
)

var noValidCopy = &detectors.Detector{
	ID: noValidCopyID, System: timeline.OpenSearch, Run: findRedShards,
	Doc: detectors.Doc{
		Summary: "A shard has no primary, as no node in the cluster has a copy that is in sync",
		Mechanism: "Only a copy that has every acknowledged write may be promoted. If the last such copy fails, or its node is away or " +
			"was wiped, the shard stays red. Nothing is lost while that copy's folder exists.",
		Symptoms: "The cluster is red and a primary shard is UNASSIGNED after a node left, was replaced or came back with an empty data " +
			"folder or a new volume. _cluster/allocation/explain says no_valid_shard_copy, \"a previous copy of the primary shard " +
			"existed but can no longer be found on the nodes in the cluster\" or \"all found copies of the shard are either stale or " +
			"corrupt\", with in_sync false. Searches fail with all shards failed, and writes with \"primary shard is not active\". " +
			"The unassigned reason is NODE_LEFT or CLUSTER_RECOVERED, _shard_stores lists no store or only an unused one, and " +
			"retry_failed changes nothing. Often the index had no replica and its pod lost an ephemeral disk, or two nodes went " +
			"down one after the other. Or a primary on a read-only file system had its replicas marked stale as it closed. The " +
			"operator asks whether it is safe to accept data loss.",
		Decision: "Confirmed when allocation explain or the cluster state says so, or when the log has the cluster turn red as a primary " +
			"fails, and nothing later shows a primary. Suspected when a listing merely has the primary unassigned.",
		Affected: "every release", Fixed: byDesign, Validation: detectors.OnRealServers,
		References: []string{"https://docs.opensearch.org/latest/api-reference/cluster-api/cluster-allocation/"},
		Caution:    doNotForce,
		Workaround: "Bring back the node, or the disk, with the copy that is in sync.",
		Verify:     "The primary is STARTED, and _recovery has it from EXISTING_STORE without a new history.",
		Collect:    []detectors.Collection{collectExplain, collectFolders, collectLogs},
	},
}

var recoveryGaveUp = &detectors.Detector{
	ID: gaveUpID, System: timeline.OpenSearch, Run: findGivenUp,
	Doc: detectors.Doc{
		Summary: "Every attempt to build a copy fails, until OpenSearch stops trying",
		Mechanism: "The cluster manager assigns a copy at most index.allocation.max_retries times in a row, 5 by default. After that it " +
			"stays unassigned, even once the cause is gone, until someone asks for a retry.",
		Symptoms: "The cluster stays yellow, and a shard is UNASSIGNED with the reason ALLOCATION_FAILED. Allocation explain says " +
			"\"shard has exceeded the maximum number of retries [5] on failed allocation attempts\", from the decider max_retry. " +
			"The node logs \"marking and sending shard failed due to [failed recovery]\" five times, caused by a " +
			"CircuitBreakingException, \"Data too large\", by no space left on device, a shard lock that cannot be obtained or a missing analyzer file. " +
			"The cluster manager logs \"failing shard\" with a RecoveryFailedException and a rising failed_attempts. In " +
			"_cat/recovery the replica goes to INITIALIZING, copies for a while and falls back, and then nothing happens any more, " +
			"for days, although the node has long had free heap and disk again. The index runs without redundancy meanwhile. The " +
			"explanation tells the operator to call _cluster/reroute?retry_failed=true by hand, which works only once the cause is " +
			"gone.",
		Decision: "Confirmed when the log or the API counts as many failed attempts as the limit. It is told as over if the copy was " +
			"built later. Attempts that failed on a segment conflict or a rejected checkpoint are left to those signatures.",
		Affected: "every release", Fixed: byDesign, Validation: detectors.OnRealServers,
		References: []string{"https://docs.opensearch.org/latest/api-reference/cluster-api/cluster-allocation/"},
		Caution:    "Do not restart the primary's node meanwhile: it may hold the only copy.",
		Workaround: "Remove the cause, then run POST _cluster/reroute?retry_failed=true.",
		Verify:     "The index is green.",
		Collect:    []detectors.Collection{collectExplain, collectLogs},
	},
}

func findRedShards(pass *detectors.Pass) {
	isRed := func(v *verdict) bool {
		gaveUp := v.gaveUp.lasts() && v.gaveUp.Primary
		return v.red.lasts() && !v.red.mayHave && !gaveUp && v.red.Reason != "INDEX_CREATED"
	}
	for _, c := range clustersOf(pass) {
		// A node takes many primaries with it.
		for _, group := range groupBy(c.verdictsThat(pass, isRed), func(v *verdict) [2]string { return [2]string{v.red.node, v.red.LeftID} }) {
			pass.Report(redFinding(group))
		}
		c.reportListingCoverage(pass)
		if open := c.verdictsThat(pass, func(v *verdict) bool { return v.red.lasts() && v.red.mayHave }); len(open) > 0 {
			pass.Unchecked("%s%s had no primary, and nothing says whether that was before or after it had one", c.scope(), labelsOf(open))
		}
	}
}

func redFinding(group []*verdict) detectors.Finding {
	f, known := newDataFinding(noValidCopyID, "", group)
	first := group[max(0, slices.IndexFunc(group, func(v *verdict) bool { return v.red.NoValidCopy }))]
	red := first.red
	for i, v := range group {
		known.Shards[i].OldNode, known.Shards[i].Exception = v.red.node, v.red.Exception
	}
	f.Facts, f.Severity, f.Steps = *known, detectors.Degraded, slices.Clone(red.steps)
	f.Title = fmt.Sprintf("%s %s no primary", labelsOf(group), phrase.Agree(len(group), "has", "have"))
	f.Impact = "Its documents cannot be read or written. They are lost only if no folder of a copy that was in sync survives."
	if logged := len(red.steps) > 1 || !red.steps[0].At.Node.Observer; !red.NoValidCopy && !logged {
		f.Verdict, f.ToConfirm = detectors.Suspected, []string{"_cluster/allocation/explain: the copy may only be waiting its turn"}
	}
	f.Cautions = []string{doNotForce}

	node := cmp.Or(red.node, "the node that last had the primary")
	switch wiped := first.cluster.otherIDOf(red.node, red.LeftID); {
	case wiped:
		f.Impact += fmt.Sprintf(" %s is back under another node id, so it has another data folder.", node)
		f.Actions = append(f.Actions, fmt.Sprintf("Look for the former data folder of %s: an unmounted volume, another path.data or a backup. Start a node on it.", node))
	case red.Corruption != "":
		f.Actions = append(f.Actions, fmt.Sprintf("Copy %s from %s: most of a corrupt copy can still be read.", first.folderName(), node))
	case red.Exception != "":
		f.Actions = append(f.Actions, fmt.Sprintf("Copy %s from %s, mend what caused the %s, and restart that node.", first.folderName(), node, red.Exception))
	default:
		f.Actions = append(f.Actions, fmt.Sprintf("Start %s with its data folder: the shard then comes back by itself.", node))
	}
	stale := slices.Clone(red.StaleOn)
	for _, listed := range first.stores {
		if listed.is.Unused && !listed.is.Corrupt && folderOf(listed.at) == folderOf(red.steps[0].At) && red.NoValidCopy {
			stale = append(stale, listed.is.Node)
		}
	}
	if stale = phrase.Distinct(stale); len(stale) > 0 {
		f.Actions = append(f.Actions, fmt.Sprintf("Only if that copy is gone for good, force a stale one (on %s) with allocate_stale_primary. The writes that it missed are then lost.", phrase.List(stale)))
	} else {
		f.Actions = append(f.Actions, "Only if that copy is gone for good, restore the index from a snapshot.")
	}
	return f
}

// otherIDOf reports whether a node's name also goes with another id than this.
func (c *cluster) otherIDOf(name, id string) bool {
	for otherID, other := range c.names {
		if id != "" && other == name && otherID != id {
			return true
		}
	}
	return false
}

func findGivenUp(pass *detectors.Pass) {
	gaveUp := func(v *verdict) bool { // and no other signature tells of it
		return v.gaveUp != nil && len(v.incidents)+len(v.rejections) == 0 && (!v.gaveUp.Primary || v.gaveUp.lasts() || v.cause == nil)
	}
	alike := func(v *verdict) string {
		return fmt.Sprintln(v.gaveUp.node, v.gaveUp.Exception, v.gaveUp.Primary, v.gaveUp.lasts())
	}
	for _, c := range clustersOf(pass) {
		for _, group := range groupBy(c.verdictsThat(pass, gaveUp), alike) {
			pass.Report(gaveUpFinding(group))
		}
		c.reportListingCoverage(pass)
		if open := c.verdictsThat(pass, (*verdict).mayHaveGivenUp); len(open) > 0 {
			pass.Unchecked("%sa copy of %s is unassigned, and only allocation explain says whether its retries are used up", c.scope(), labelsOf(open))
		}
	}
}

// mayHaveGivenUp holds for an unassigned copy in _cat/shards, which does not count the attempts.
func (v *verdict) mayHaveGivenUp() bool {
	return v.gaveUp == nil && slices.ContainsFunc([]*outage{v.red, v.listedOutage(false)}, func(o *outage) bool {
		return o.lasts() && o.Attempts == 0 && !o.NoValidCopy && (o.Reason == "" || o.Reason == "ALLOCATION_FAILED")
	})
}

func gaveUpFinding(group []*verdict) detectors.Finding {
	first, o := group[0], group[0].gaveUp
	f, known := newDataFinding(gaveUpID, "", group)
	for i, v := range group {
		known.Shards[i].Node, known.Shards[i].Attempts, known.Shards[i].Exception = v.gaveUp.node, v.gaveUp.Attempts, v.gaveUp.Exception
	}
	steps := slices.Clone(o.steps)
	f.Title = fmt.Sprintf("OpenSearch gave up building %s of %s%s, which failed %s%s",
		o.role(), labelsOf(group), onNode(o.node), phrase.Count(o.Attempts, "time"), withException(o.Exception))
	f.Facts, f.Severity = *known, detectors.Degraded
	switch {
	case !o.lasts():
		f.Repaired, f.Impact, f.Actions = true, "The shard was a copy short for a while.", []string{"See that the cause which the error names is gone."}
		steps.Add(o.ended, "later the copy was built, or no longer needed")
	case o.Primary:
		f.Impact, f.Cautions = "The shard has no primary, and OpenSearch will not try again by itself.", []string{doNotForce}
	default:
		f.Impact = "The shard is a copy short, and OpenSearch will not try again by itself."
		f.Cautions = []string{"Do not restart the primary's node until the replica is back: it may hold the only copy."}
	}
	if f.Steps = steps; f.Repaired {
		return f
	}
	switch retry := "run POST _cluster/reroute?retry_failed=true."; {
	case o.Corruption != "" && o.Primary:
		f.Actions = []string{
			fmt.Sprintf("Stop %s and copy %s.", cmp.Or(o.node, "its node"), first.folderName()),
			"Only then run opensearch-shard remove-corrupted-data, which drops the whole " + string(o.Corruption) + ". Analyze both folders afterwards to get the readable writes back.",
		}
	case o.Exception == "CircuitBreakingException":
		f.Actions = []string{"Free heap on " + cmp.Or(o.node, "the node") + ", or give it more; then " + retry}
	default:
		f.Actions = []string{"Remove the cause that the error names; then " + retry}
	}
	if o.mayHave {
		f.Caveats = []string{"The input also has the copy started, and that may be from before or after."}
	}
	if o.unseen != "" {
		f.Caveats = append(f.Caveats, "It may have been built since: "+o.unseen+".")
	}
	return f
}
