package xdcr_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/detectors/xdcr"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/report"
	event "github.com/replforensics/replforensics/timeline/event/xdcr"
)

type counters = map[string]int

func statistics(instance int, overview counters) script {
	text, _ := json.Marshal(overview)
	return with(wait(30*time.Second), lines(`StatsMgr: Stats for pipeline %s-%d {"Errors": "[]", "Overview": %s, "Status": "Replicating"}`, id, instance, text))
}

func settled(instance int, overview counters) script {
	return with(statistics(instance, overview), statistics(instance, overview))
}

func left(changes int) script {
	return with(wait(10*time.Second), lines("StatsMgr: %s total_docs=%d, docs_processed=100, changes_left=%d", id, 100+changes, changes))
}

func repeated(times int, s script) script { return slices.Repeat(s, times) }

func changed(old, current string) script {
	const spec = "Id: " + id + " InternalId: one SourceBucketName: shop SourceBucketUUID: b1 Settings: map[%s priority:High]"
	return lines("ReplicationSpecChangeListener: specChangedCallback called on id = %s, oldSpec="+spec+", newSpec="+spec, id, old, current)
}

func filter(active bool, expression string) string {
	return fmt.Sprintf("active:%t filter_exp_del:0 filter_expression:<ud>%s</ud> filter_expression_version:1 filter_skip_restream:false", active, expression)
}

func manifests(source, target []string) script {
	manifest := func(names []string) string {
		text := "CollectionsManifest uid: 2 {  Scope Uid: 8 Name: s { "
		for i, name := range names {
			text += fmt.Sprintf(" Collection { Uid: %d Name: %s } ", 8+i, name)
		}
		return text + " }  }"
	}
	return lines("BackfillManager: Backfill Manager for replication %s initialized last persisted manifests of %s and %s", id, manifest(source), manifest(target))
}

// revision is a copy that was written some time after the log begins.
func revision(after time.Duration, number int) string {
	return fmt.Sprintf(`{"Body":"c2VjcmV0","Metadata":{"Cas":%d,"SeqNo":%d}}`, epoch.Add(after).UnixNano(), number)
}

// differ is an output folder for the collection s.a, in which one category has keys.
func differ(category, keys string, changes ...string) map[string]string {
	const manifest = `{"uid":"2","scopes":[{"name":"s","uid":"8","collections":[{"name":"a","uid":"8"}]}]}`
	files := map[string]string{
		"outputs/mutationDiff/mutationDiffDetails":      fmt.Sprintf(`{%q:{"8":{%s}}}`, category, keys),
		"outputs/mutationDiff/mutationDiffColIdMapping": `{"8":[8]}`,
		"outputs/mutationDiff/diffKeysWithError":        `[]`,
		"outputs/source/diffTool_manifest":              manifest,
		"outputs/target/diffTool_manifest":              manifest,
	}
	for pair := range slices.Chunk(changes, 2) {
		if files["outputs/"+pair[0]] = pair[1]; pair[1] == "" {
			delete(files, "outputs/"+pair[0])
		}
	}
	return files
}

func withCopy(files map[string]string) map[string]string {
	both := maps.Clone(files)
	for path, content := range files {
		both["copy/"+path] = content
	}
	return both
}

func TestVerdict(t *testing.T) {
	const implicit = "CollectionsMgtMulti:ExplicitMapping: false Mirroring: false Migration: false active:true"
	const explicit = "CollectionsMgtMulti:ExplicitMapping: true Mirroring: false Migration: false active:true colMappingRules:"
	const twoCollections = `{"uid":"3","scopes":[{"name":"s","uid":"8","collections":[{"name":"a","uid":"8"},{"name":"b","uid":"9"}]}]}`
	var (
		positions = everyVB(seqnos{1: 5})
		begin     = with(boot, spec("existing", "one", implicit), start(positions), left(0))
		quiet     = with(begin, left(0), left(0))
		agreed    = differ("Mismatch", "")
		missing   = differ("MissingFromTarget", `"k":`+revision(15*time.Second, 1))
		extra     = differ("MissingFromSource", `"k":`+revision(time.Second, 1))
		lopsided  = differ("Mismatch", "", "source/diffTool_manifest", twoCollections)
		deleted   = spec("deleted", "one", implicit)
		again     = with(deleted, spec("new", "two", implicit), start(everyVB(nil)))
		refused   = with(wait(10*time.Second), lines("XmemNozzle: xmem_%s_10.0.9.1:11210_0 received error response from setMeta client. Repairing connection. "+
			"response status=E2BIG, opcode=0xa2, seqno=4, req.Key=<ud>big</ud>, req.Body=<ud>[115 101 99]</ud>, req.Cas=0", id))
		failed     = with(wait(10*time.Second), lines("PipelineMgr: Update of pipeline %s failed with errors=connection refused", id))
		moved      = with(wait(10*time.Second), lines("PipelineMgr: Try to fix Pipeline %s. Current error(s)=Source topology has changed", id))
		broken     = lines("CheckpointMgr: Current broken mapping for pipeline %s is: SOURCE ||s.b|| -> TARGET(s) |Scope: s Collection: b|", id)
		unbalanced = settled(77, counters{"docs_received_from_dcp": 30, "docs_written": 20})
		poisoned   = settled(77, counters{"docs_received_from_dcp": 3, "docs_cas_poisoned": 3})
		conflicts  = with(statistics(77, counters{}), statistics(77, counters{"docs_received_from_dcp": 1, "docs_failed_cr_source": 1}))
		refilter   = func(old, current string) script {
			return with(begin, settled(77, counters{"docs_received_from_dcp": 9, "docs_filtered": 9}), stop, changed(filter(false, old), filter(false, current)))
		}
		resume = with(start(positions), left(0))
	)
	for _, c := range []struct {
		name     string
		log      script
		beside   map[string]string
		want     detectors.DataStatus
		findings string // verdict and detector of each
		docs     string
		says     string
	}{
		{"a balance of zero proves nothing", with(begin, settled(77, counters{"docs_received_from_dcp": 9, "docs_written": 9})), nil, detectors.Unknown, "", "", "not compared"},
		{"the buckets agree", quiet, agreed, detectors.Whole, "", "", ""},
		{"keys were not checked", quiet, differ("Mismatch", "", "mutationDiff/diffKeysWithError", `[{"SrcColId":8,"Key":"k"}]`), detectors.Unknown, "", "", "could not check 1 key"},
		{"the list of errors is absent", quiet, differ("Mismatch", "", "mutationDiff/diffKeysWithError", ""), detectors.Unknown, "", "", "diffKeysWithError"},
		{"a collection was not compared", quiet, differ("Mismatch", "", "source/diffTool_manifest", twoCollections), detectors.Unknown, "", "", "did not compare s.b"},
		{"the result is cut", quiet, differ("", "", "mutationDiff/mutationDiffDetails", `{"Mismatch":{"8":{"k":[{},{}],"l":[{`), detectors.Unknown, "", "k", ""},
		{"a document is missing for no known reason", quiet, missing, detectors.Lost, "", "k", "No finding explains 1"},
		{"the output is there twice", quiet, withCopy(missing), detectors.Lost, "", "k", ""},
		{"xdcrDiffer alone cannot say that it never arrives", nil, missing, detectors.Unknown, "", "k", ""},
		{"it was written after the replication fell behind", with(begin, left(5), left(6)), missing, detectors.Behind, "", "k", "6 changes left"},
		{"it was written in a lag that has ended", with(begin, left(5), wait(time.Hour), left(0)), missing, detectors.Unknown, "", "k", ""},
		{"the log begins in a lag of unknown age", with(boot, start(positions), left(5), left(6)), missing, detectors.Unknown, "", "k", ""},
		{"the first load is under way", with(boot, start(everyVB(nil)), left(5), left(6)), missing, detectors.Behind, "", "k", ""},
		{"it was deleted without the document", with(begin, left(5), deleted), missing, detectors.Lost, "", "k", ""},
		{"it caught up and was deleted", with(begin, left(5), wait(time.Hour), left(0), deleted), missing, detectors.Unknown, "", "k", ""},
		{"only the target has it", quiet, extra, detectors.Diverged, "", "k", ""},
		{"deletions are filtered on purpose", with(quiet, changed(implicit, implicit+" filter_exp_del:2")), extra, detectors.Whole, "", "", ""},

		{"only expirations are filtered", with(quiet, changed(implicit, implicit+" filter_exp_del:4")), extra, detectors.Unknown, "", "k", "expirations"},
		{"a rule leaves the other collection out", with(quiet, changed(implicit, explicit+"map[s:s s.b:<nil>] compression_type:3")), lopsided, detectors.Whole, "", "", ""},
		{"a rule sends the other collection", with(quiet, changed(implicit, explicit+"map[s:s] compression_type:3")), lopsided, detectors.Unknown, "", "", "did not compare s.b"},
		{"the target has the higher revision and the lower CAS", quiet, differ("Mismatch", fmt.Sprintf(`"k":[%s,%s]`, revision(time.Second, 1), revision(0, 7))),
			detectors.Diverged, "", "k", "another version"},
		{"a failure quotes the document", lines("GenericSupervisor: Last 2 filtering errors: Filter error: x - gojsonsm filter returned err for document <ud>snappy</ud>, data: <ud>c2VjcmV0</ud>, " +
			"Filter error: x - XDCR for key <ud>l</ud> is unable to snappy decompress body value"), nil, detectors.Lost, "confirmed xdcr-unable-to-filter", "snappy", ""},

		{"a remainder alone is no loss", with(begin, unbalanced), nil, detectors.Unknown, "", "", ""},
		{"a broken mapping and a remainder", with(begin, broken, unbalanced), nil, detectors.Lost, "confirmed xdcr-missing-collection", "", "s.b"},
		{"a broken mapping alone", with(begin, broken), nil, detectors.Unknown, "suspected xdcr-missing-collection", "", ""},
		{"the collection was then created", with(begin, broken, unbalanced, raise("s.b", positions)), nil, detectors.Unknown, "", "", ""},
		{"the manifests differ, and the system scope may be the remainder", with(begin, manifests([]string{"a", "b"}, []string{"a"}), unbalanced), nil,
			detectors.Unknown, "suspected xdcr-missing-collection", "", ""},
		{"one record with events in a queue", with(begin, broken, statistics(77, counters{}), statistics(77, counters{"docs_received_from_dcp": 2}),
			settled(77, counters{"docs_received_from_dcp": 2, "docs_written": 2})), nil, detectors.Unknown, "suspected xdcr-missing-collection", "", ""},
		{"restored counters do not hide a remainder", with(begin, broken, settled(78, counters{"docs_filtered": 50}),
			settled(78, counters{"docs_filtered": 50, "docs_received_from_dcp": 4})), nil, detectors.Lost, "confirmed xdcr-missing-collection", "", ""},
		{"a rollback resets counters", with(begin, broken, settled(78, counters{"docs_filtered": 50}), rollback(1, 2), settled(78, counters{"docs_filtered": 40})), nil,
			detectors.Unknown, "suspected xdcr-missing-collection", "", ""},

		{"the filter fails", with(begin, settled(77, counters{"docs_unable_to_filter": 2})), agreed, detectors.Lost, "confirmed xdcr-unable-to-filter", "", ""},
		{"a pasted warning", lines("GenericSupervisor: Last 1 filtering errors: Filter error: Invalid input given - XDCR for key <ud>k</ud> after decompression seems to be an invalid JSON"),
			nil, detectors.Lost, "confirmed xdcr-unable-to-filter", "k", ""},
		{"the filter fails to decompress", with(boot, spec("existing", "one", filter(true, "a = 1")), start(positions),
			lines("GenericSupervisor: Last 1 filtering errors: Filter error: x - XDCR for key <ud>k</ud> is unable to snappy decompress body value"),
			settled(77, counters{"docs_unable_to_filter": 1})), nil, detectors.Unknown, "", "", ""},
		{"a CAS is poisoned", with(begin, poisoned), nil, detectors.Lost, "confirmed xdcr-cas-poisoned", "", ""},
		{"a deleted replication repairs nothing", with(begin, poisoned, deleted), nil, detectors.Lost, "confirmed xdcr-cas-poisoned", "", ""},
		{"a new one has not caught up", with(begin, poisoned, again, left(9)), nil, detectors.Unknown, "suspected xdcr-cas-poisoned", "", ""},
		{"a new one has caught up", with(begin, poisoned, again, left(0)), agreed, detectors.Whole, "", "", ""},
		{"xdcrDiffer may have run before the new one", with(quiet, again, left(0)), missing, detectors.Unknown, "", "k", ""},

		{"a filter is removed while paused", with(refilter("a = 1", ""), resume), nil, detectors.Lost, "confirmed xdcr-filter-changed-while-paused", "", ""},
		{"a filter is widened while paused", with(refilter("a = 1", "a = 1 OR a = 2"), resume), nil, detectors.Unknown, "suspected xdcr-filter-changed-while-paused", "", ""},
		{"a filter is narrowed while paused", with(refilter("a = 1", "a = 1 AND b = 2"), resume), nil, detectors.Unknown, "", "", ""},
		{"the restream happens", with(refilter("a = 1", ""), restream, start(everyVB(nil))), nil, detectors.Unknown, "", "", ""},
		{"the restream only claims to happen", with(refilter("a = 1", ""), lines("PipelineMgr: Removing checkpoint resulting in error: x"), restream, resume), nil,
			detectors.Lost, "confirmed xdcr-filter-changed-while-paused", "", ""},
		{"the binary filter drops deletions", with(quiet, changed(implicit, implicit+" filter_exp_del:16"), settled(77, counters{"deletion_filtered": 1})), extra,
			detectors.Diverged, "confirmed xdcr-binary-filter-drops-deletions", "k", ""},
		{"a new replication does not send those deletions", with(quiet, changed(implicit, implicit+" filter_exp_del:16"), settled(77, counters{"deletion_filtered": 1}), again, left(0)), extra,
			detectors.Diverged, "confirmed xdcr-binary-filter-drops-deletions", "k", ""},

		{"the target's copy wins", with(quiet, conflicts), differ("Mismatch", fmt.Sprintf(`"k":[%s,%s]`, revision(time.Second, 1), revision(0, 7))),
			detectors.Diverged, "confirmed xdcr-target-copy-wins", "k", ""},
		{"conflicts without a comparison", with(quiet, conflicts), nil, detectors.Unknown, "", "", ""},
		{"the source rolled back", with(quiet, rollback(int(event.VBucketOf("k", 64)), 3)), extra, detectors.Diverged, "suspected xdcr-source-rollback", "k", ""},
		{"the source rolled another vBucket back", with(quiet, rollback(int(event.VBucketOf("k", 64))+1, 3)), extra, detectors.Diverged, "", "k", "No finding explains"},
		{"tombstones were purged", with(quiet, rollback(int(event.VBucketOf("k", 64)), 0)), extra, detectors.Diverged, "suspected xdcr-tombstones-purged", "k", ""},
		{"no backfill for a new collection", with(boot, manifests([]string{"a"}, nil), quiet[1:]), missing, detectors.Lost, "suspected xdcr-backfill-not-raised", "k", ""},

		{"the target refuses a document", with(begin, repeated(3, refused), left(1)), nil, detectors.Stalled, "confirmed xdcr-target-refuses", "big", "E2BIG"},
		{"the target took it in the end", with(begin, repeated(3, refused), left(0)), nil, detectors.Unknown, "", "", ""},
		{"the target is full", with(begin, statistics(77, counters{"changes_left": 5}), statistics(77, counters{"changes_left": 5, "guardrail_disk_space": 1}),
			statistics(77, counters{"changes_left": 5, "guardrail_disk_space": 2}), statistics(77, counters{"changes_left": 5, "guardrail_disk_space": 3})), nil,
			detectors.Stalled, "confirmed xdcr-target-refuses", "", "disk space"},
		{"the pipeline never starts", with(boot, repeated(3, failed)), missing, detectors.Stalled, "confirmed xdcr-pipeline-failing", "k", "connection refused"},
		{"the pipeline starts at last", with(boot, repeated(3, failed), lines("GenericPipeline: -----------MainPipeline %s-77 has been started----------", id)), nil, detectors.Unknown, "", "", ""},
		{"a rebalance restarts it", with(begin, repeated(4, moved)), nil, detectors.Unknown, "", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			files := c.log.files()
			maps.Copy(files, c.beside)
			answer := inmemory.Analyze(t, files, xdcr.Detectors)
			if len(answer.Data) != 1 {
				t.Fatalf("%d accounts", len(answer.Data))
			}
			account := answer.Data[0]
			var findings, docs []string
			for _, finding := range answer.Findings {
				findings = append(findings, fmt.Sprint(finding.Verdict, " ", finding.Detector))
			}
			for _, doc := range account.Docs {
				docs = append(docs, doc.ID)
			}
			if account.Status != c.want || strings.Join(findings, ", ") != c.findings || strings.Join(docs, ", ") != c.docs || !strings.Contains(account.Summary, c.says) {
				t.Errorf("got %s, %q, %q: %s\nwant %s, %q, %q: %s", account.Status, findings, docs, account.Summary, c.want, c.findings, c.docs, c.says)
			}
			var whole strings.Builder
			if err := answer.WriteJSON(&whole); err != nil || strings.Contains(whole.String(), "c2VjcmV0") || strings.Contains(whole.String(), "115 101 99") {
				t.Errorf("the report quotes a document (%v)", err)
			}
		})
	}
}

func TestVBucketOf(t *testing.T) {
	if got := [2]event.VB{event.VBucketOf("order::0", 1024), event.VBucketOf("order::0", 128)}; got != [2]event.VB{531, 19} {
		t.Errorf("got %v", got)
	}
}

func TestALogWithoutCountsIsFiltered(t *testing.T) {
	running := with(boot, start(everyVB(nil)), wait(time.Hour))
	for want, log := range map[report.Status]script{report.Clear: with(running, left(0)), report.NotChecked: with(running, idle)} {
		if check := checkOf(t, log, "xdcr-stream-end-stall"); check.Status != want {
			t.Errorf("%s (%s), want %s", check.Status, check.Reason, want)
		}
	}
}

func TestRestartsDoNotClearRefusals(t *testing.T) {
	stuck := with(boot, start(everyVB(nil)), left(1), lines("PipelineMgr: Try to fix Pipeline %s. Current error(s)=Xmem is stuck", id))
	for want, log := range map[report.Status]script{report.Clear: with(stuck, left(0)), report.NotChecked: with(stuck, left(1))} {
		if check := checkOf(t, log, "xdcr-target-refuses"); check.Status != want {
			t.Errorf("%s (%s), want %s", check.Status, check.Reason, want)
		}
	}
}

func checkOf(t *testing.T, log script, detector string) report.Check {
	checks := inmemory.Analyze(t, log.files(), xdcr.Detectors).Checks
	return checks[slices.IndexFunc(checks, func(c report.Check) bool { return c.Detector == detector })]
}
