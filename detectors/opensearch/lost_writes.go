package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// The four ordinary ways to lose acknowledged writes share their proof, and differ in their cause.
const (
	forcedPrimaryID  = "opensearch-forced-primary"
	restoreID        = "opensearch-restore-over-newer"
	corruptDroppedID = "opensearch-corrupt-data-dropped"
	asyncLossID      = "opensearch-async-translog-loss"
)

var lossSignatures = []string{forcedPrimaryID, restoreID, corruptDroppedID, asyncLossID}

const (
	nothingToRepair = "Nothing needs repair."
	byDesign        = "none, as it is no bug"
	sendBulk        = "Export the lost writes with salvage, and send them with POST _bulk. A line gets 409 where a newer write has taken its id."
	verifyRepair    = "Copy the primary's folder again and analyze it with the old one: no document is named any more."
	lossDecision    = " The loss is confirmed when an old folder, or an earlier _stats, shows acknowledged operations that the serving copy lacks. " +
		"A higher max_seq_no or document count proves nothing, as the numbers are given out again."
)

var (
	collectStats   = collectAPI("the sequence numbers of each copy", "_stats/docs?level=shards", "stats.json")
	collectExplain = collectAPI("why a copy is unassigned", "_cluster/allocation/explain?pretty", "explain.json")
	collectFolders = detectors.Collection{
		What: "the shard folders of the index, an old one before its node starts", From: "each node that has or had a copy",
		Command: `tar czf "shards-$(hostname).tgz" -C /var/lib/opensearch nodes/0/_state nodes/0/indices/INDEX_UUID`,
	}
	collectForLoss = []detectors.Collection{collectFolders, collectStats, collectRecoveries, collectSettings, collectLogs}
)

var forcedPrimary = lossSignature(forcedPrimaryID, detectors.Doc{
	Summary: "A stale or an empty copy is forced to be primary, and the writes that it missed are gone",
	Mechanism: "When no copy that is in sync is left, a shard stays red. allocate_stale_primary promotes a copy that has missed writes, and " +
		"allocate_empty_primary starts from nothing. Either begins a new history and gives the old sequence numbers to new writes. When " +
		"the node with the good copy rejoins, that copy is overwritten or deleted within seconds.",
	Symptoms: "After a red cluster, someone ran _cluster/reroute with allocate_stale_primary or allocate_empty_primary and " +
		"accept_data_loss true. The index is green again, but documents are missing, updates are rolled back, deleted documents are " +
		"back, or the shard is empty and the document count has dropped. _recovery shows EXISTING_STORE with " +
		"bootstrap_new_history_uuid, or EMPTY_STORE, and the log \"allocated a stale primary\". The old node came back and its data vanished. " +
		"Typically a replica was down for maintenance while writes went on, the log had \"marking unavailable shards as " +
		"stale\", and then the node with the primary died or its disk failed. Allocation explain said no_valid_shard_copy, so " +
		"the operator accepted the data loss to get the service back. Now they ask which writes were lost, how many, and " +
		"whether the disk of the dead node can give them back. The history_uuid has changed.",
	Decision: "The cause is confirmed by _recovery, or by the cluster manager's record of the command." + lossDecision + " It is harmless if the folder of the last primary has nothing " +
		"that the forced copy lacks, and suspected without such a folder.",
	Caution:    "Do not start the node of the former primary before its shard folder is copied: rejoining destroys it.",
	Workaround: "Wait for the node with the copy that is in sync. If it is lost for good, copy every folder of the shard before forcing one.",
})

var restoreOverNewer = lossSignature(restoreID, detectors.Doc{
	Summary: "A snapshot is restored over an index that has taken writes since",
	Mechanism: "A restore into a closed index replaces its files with the snapshot's, and discards its translog. All that was " +
		"written after the snapshot is gone, and no log line says so.",
	Symptoms: "An index was closed or deleted and restored from a snapshot repository with _restore, to roll back a mistake or to " +
		"mend a red index. Since then the recent documents are missing: all that was indexed after the nightly snapshot or backup " +
		"was taken. _recovery shows the type SNAPSHOT, and the log has \"closing indices\" with no \"opening indices\". " +
		"The restore reported success and the cluster is green, but the document count is lower than yesterday, orders or " +
		"events of the last hours cannot be found, edits have reverted to an older version and deleted documents have " +
		"reappeared. Sometimes the wrong index pattern or a wildcard was restored in place, or a disaster recovery drill ran " +
		"against production. Users ask which documents were written between the snapshot and the restore.",
	Decision:   "The cause is confirmed by _recovery." + lossDecision + " With nothing from before the restore it is suspected: the index may be new.",
	Caution:    "Do not restore again, and do not delete snapshots or disk backups from before the restore.",
	Workaround: "Restore under another name with rename_pattern, or copy the shard folders first.",
})

var corruptDataDropped = lossSignature(corruptDroppedID, detectors.Doc{
	Summary: "The only copy is corrupt, and its repair drops a translog or whole segments",
	Mechanism: "opensearch-shard remove-corrupted-data does not mend a file. For one bad byte it deletes the whole translog, or " +
		"every document of the segment, and the copy is then forced to be primary. Most of what it deletes can still be read from a " +
		"copy of the folder.",
	Symptoms: "After a power cut, a full disk or a disk fault, a primary without a replica fails with TranslogCorruptedException, " +
		"\"failed to recover from translog\", or CorruptIndexException, \"checksum failed (hardware problem?)\". The operator runs " +
		"opensearch-shard remove-corrupted-data, which warns that documents will be lost, or truncates the translog. The shard " +
		"starts, and nobody knows which documents were dropped. " +
		"Before that, the index is red, the recovery from the existing store fails five times, and _shard_stores shows a " +
		"store_exception, or a file named corrupted_ lies in the index folder. The errors say \"translog from source is " +
		"corrupted\", \"checksum verification failed\", \"codec footer mismatch\" or \"failed engine [corrupt file\". The tool " +
		"prints \"Translog is corrupted at\" or \"Corrupted Lucene index segments found\", changes the allocation id and asks " +
		"for allocate_stale_primary. Afterwards the document count is lower.",
	Decision: "The cause is confirmed by the tool's output, or by a corrupt primary that returns on the same node with a new history." +
		lossDecision + " Dropped segments show as fewer documents at the same sequence number. A corrupt copy whose replica takes over is no finding.",
	Caution:    "Do not run the tool again, and keep every copy of the folder from before it ran.",
	Workaround: "Copy the shard folder before running the tool, check the disk, and keep a replica.",
})

var asyncTranslogLoss = lossSignature(asyncLossID, detectors.Doc{
	Summary: "A node with async translog durability is killed, and the writes since the last sync are gone",
	Mechanism: "With index.translog.durability set to async, a write is acknowledged before it is synced. If the primary dies and " +
		"no replica takes over, it restarts from the last sync, turns green and reuses the sequence numbers.",
	Symptoms: "An index was tuned for indexing speed with index.translog.durability async and a long sync_interval, often " +
		"without a replica. After a kill -9, an OOM kill, a pod eviction or a power loss the node restarts and the cluster is " +
		"green, with no error. The last seconds of bulk requests, which had returned 201, are missing, and max_seq_no has gone down. " +
		"The producer, such as Logstash, Fluent Bit or a Kafka consumer, had committed its offsets and does not send them " +
		"again, so the log or metrics data has a gap just before the crash. Documents that were searchable a moment earlier " +
		"have disappeared. The server log has nothing but a start without a shutdown before it, and the translog had not been " +
		"fsynced. It never happens on a graceful restart.",
	Decision: "Confirmed when an earlier _stats or folder has operations that the restarted copy lacks, under the same history. " +
		"Suspected when such a primary reopened its files and its log shows no clean shutdown. A replica that takes over loses nothing.",
	Caution:    "If the node is still down, do not start it before its shard folder is copied: recovery discards the part of the translog that was not synced.",
	Workaround: "Set index.translog.durability to request, or keep a replica on another host.",
})

func lossSignature(id string, doc detectors.Doc) *detectors.Detector {
	doc.Affected, doc.Fixed, doc.Validation = "every release", byDesign, detectors.OnRealServers
	doc.Verify, doc.Collect = verifyRepair, collectForLoss
	doc.References = []string{"https://docs.opensearch.org/latest/api-reference/index-apis/recover/"}
	return &detectors.Detector{ID: id, System: timeline.OpenSearch, Doc: doc, Run: func(pass *detectors.Pass) { findLosses(pass, id) }}
}

// findLosses makes one finding of the shards that one cause hit alike: those of an index, or of a snapshot.
func findLosses(pass *detectors.Pass, id string) {
	alike := func(v *verdict) string {
		if id == restoreID && v.cause.kind != "" {
			return fmt.Sprint(v.cause.kind, v.outcome())
		}
		return fmt.Sprint(v.Index, v.cause.kind, v.outcome())
	}
	for _, c := range clustersOf(pass) {
		hit := c.verdictsThat(pass, func(v *verdict) bool { return v.cause != nil && v.cause.signature == id })
		for _, group := range groupBy(hit, alike) {
			pass.Report(lossFinding(group))
		}
		c.reportDataCoverage(pass)
	}
}

type outcome int

const (
	perhapsLost outcome = iota
	surelyLost
	lostAndRewritten
	nothingLost
)

func (v *verdict) outcome() outcome {
	switch lost := v.loss; {
	case lost.proved():
		return surelyLost
	case !lost.compared || lost.doubtful > 0:
		return perhapsLost
	case lost.overwritten > 0:
		return lostAndRewritten
	}
	return nothingLost
}

func lossFinding(group []*verdict) detectors.Finding {
	const citedShards = 3
	first := group[0]
	f, known := newDataFinding(first.cause.signature, first.cause.kind, group)
	if first.cause.signature == restoreID {
		known.Kind, known.Snapshot = "", first.cause.kind
	}
	var impacts []string
	for i, v := range group {
		own := &known.Shards[i]
		if own.OldNode, own.Docs = v.formerNode(), v.loss.named; v.serving != nil {
			own.Node = v.serving.Node
		}
		if v.loss.from <= v.loss.to {
			own.SeqNoFrom, own.SeqNoTo = &v.loss.from, &v.loss.to
		}
		if i < citedShards {
			f.Steps = slices.Concat(f.Steps, []detectors.Step{v.cause.step}, v.loss.steps)
			impacts = append(impacts, v.Label()+" lacks "+v.loss.extent())
		}
		if !v.cause.proved {
			f.Verdict = detectors.Suspected
		}
		f.Commands = append(f.Commands, v.exportCommands()...)
	}
	f.Facts, f.Severity = *known, detectors.DataLoss
	if len(f.Commands) > 1 {
		f.Commands = []detectors.Command{{Purpose: "Export the writes of all these shards", Words: []string{"salvage", "--finding", f.ID, "--format", "bulk"}}}
	} else {
		f.Commands = nil // the verdict has it
	}

	switch labels, what := labelsOf(group), first.cause.what; first.outcome() {
	case surelyLost:
		f.Title, f.Impact = fmt.Sprintf("%s lost acknowledged writes: %s", labels, what), phrase.Some(impacts, citedShards)+"."
		f.Cautions, f.Actions = first.lossAdvice()
		if f.Verdict == detectors.Suspected {
			f.Caveats, f.ToConfirm = []string{"The loss is proved, its cause is not."}, []string{"_recovery as JSON, before the primary moves or restarts, and _settings"}
		}
	case perhapsLost:
		f.Verdict, f.Title = detectors.Suspected, fmt.Sprintf("%s may have lost writes: %s", labels, what)
		f.Impact, f.ToConfirm = "Any write that the copy which serves now had missed is gone. The input does not prove that there was one.", first.oldCopyRequest()
		f.Cautions, f.Actions = first.lossAdvice()
	case lostAndRewritten:
		f.Repaired, f.Title = true, fmt.Sprintf("%s lost acknowledged writes, which have all been written again: %s", labels, what)
		f.Impact, f.Actions = "Each document that had lost a write has a newer one now.", []string{nothingToRepair}
	case nothingLost:
		f.Severity, f.Title = detectors.Harmless, fmt.Sprintf("%s lost nothing, although %s", labels, what)
		f.Impact = "The serving copy has every write of " + first.label(first.loss.old) + ", which was the last primary."
		f.Steps = append(f.Steps, first.loss.old.step(fmt.Sprintf("%s ends at seq_no %d, and has nothing that the serving copy lacks", first.label(first.loss.old), first.loss.old.MaxSeqNo)))
		f.Actions = []string{nothingToRepair}
		f.Caveats = []string{"This holds if that folder was copied after its last write."}
	}
	return f
}

// lossAdvice puts the rescue of the old copy first: nothing else is as easily too late.
func (v *verdict) lossAdvice() (cautions, actions []string) {
	const resend = "Send the writes again from their source, or take them from a backup of the disk or a later snapshot, restored under another name."
	folder := latest(v.olds, (*copyState).isFolder)
	switch {
	case folder != nil:
		cautions = append(cautions, fmt.Sprintf("Do not delete %s: the lost writes may exist nowhere else.", v.label(folder)))
	case v.oldCopyMaySurvive():
		node := cmp.Or(v.formerNode(), "the node of the former primary")
		cautions = append(cautions, fmt.Sprintf("If %s is still down, do not start it before you have copied %s from it: rejoining destroys the old copy.", node, v.folderName()))
	}
	if len(v.loss.docs) > 0 {
		actions = append(actions, sendBulk)
	}
	switch {
	case len(v.loss.docs) > 0 && v.loss.unnamedOps+v.loss.unnamedDocs > 0:
		actions = append(actions, "What no file holds must be sent again from its source.")
	case len(v.loss.docs) == 0 && v.loss.proved():
		actions = append(actions, resend)
	case len(v.loss.docs) == 0:
		actions = append(actions, "Compare the index with the source of its documents.")
	}
	if v.cause != nil && v.cause.signature == asyncLossID {
		actions = append(actions, fmt.Sprintf(`To prevent it: PUT %s/_settings {"index.translog.durability":"request"}`, v.Index))
	}
	if v.cause != nil && v.cause.signature == corruptDroppedID {
		actions = append(actions, "Check the node's disk, and give the index a replica.")
	}
	return cautions, actions
}
