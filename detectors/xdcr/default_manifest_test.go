package xdcr_test

import (
	"strings"
	"testing"
	"time"
)

func source(old, current int) script {
	return lines("CollectionsManifestSvc: %s - Updated source manifest from old version %d to new version %d", id, old, current)
}

func target(old, current int) script {
	return lines("CollectionsManifestSvc: %s -  Updated target manifest from old version %d to new version %d", id, old, current)
}

var (
	readFailed = lines("BackfillMgr: Retrieving manifest for spec %s returned metakv manifests Has not been loaded yet", id)
	skip       = lines("BackfillMgr: Repl %s shows default source manifest, and not under explicit nor migration mode, thus no backfill would be created", id)
	joined     = with(boot, source(0, 4), readFailed, target(0, 4), start(everyVB(seqnos{1: 30, 2: 12})), wait(time.Minute), left(0))
	skipped    = with(joined, target(4, 8), skip, wait(time.Minute))
)

func TestDefaultManifest(t *testing.T) {
	explicit := with(boot, spec("existing", "a", "CollectionsMgtMulti:ExplicitMapping: true Mirroring: false Migration: false"), joined[1:])
	backfill := raise("s.c", seqnos{1: 30, 2: 12})
	loaded := func(wording string) script {
		return lines("BackfillMgr: Backfill Manager for replication %s %s last persisted manifests of CollectionsManifest uid: 0 { }", id, wording)
	}
	play(t, "xdcr-default-manifest", []scenario{
		{name: "race", log: skipped, want: confirmed, facts: facts{
			"node": `"10.0.0.1"`, "replication": `"` + id + `"`, "source_manifest_uid": "4", "target_manifest_old": "4",
			"target_manifest_new": "8", "vb_count": "64", "resume_seqno_total": "42", "baseline_error_time": `"2023-01-01T10:00:00.030Z"`,
		}},
		{name: "first source pull after the error", log: with(boot, readFailed, source(0, 4), wait(time.Minute), target(4, 8), skip), want: confirmed},
		{name: "searched for the replication's id", log: with(start(seqnos{1: 30}), target(4, 8), skip), want: suspected},
		{name: "error rotated away", log: with(idle, start(seqnos{1: 30}), target(4, 8), skip), want: confirmed, facts: facts{"baseline_error_time": ""}},
		{name: "several skips are one incident", log: with(skipped, target(8, 9), skip), want: confirmed, facts: facts{"target_manifest_new": "8"}},
		{name: "skip of a manual request", log: with(joined, skip), want: confirmed, facts: facts{"target_manifest_new": ""}},
		{name: "source unknown", log: with(boot, readFailed, target(4, 8), skip), want: suspected, facts: facts{"source_manifest_uid": "", "vb_count": ""}},
		{name: "source unknown and no error", log: with(target(4, 8), skip), want: notChecked},
		{name: "error before a restart", log: with(boot, readFailed, boot, target(4, 8), skip), want: notChecked},
		{name: "error of another replication", log: with(boot, readFailed.about(otherID), target(4, 8), skip), want: notChecked},
		{name: "source is default", log: with(boot, source(0, 0), readFailed, target(4, 8), skip), want: healthy},
		{name: "source gains its first collection", log: with(boot, source(0, 0), readFailed, source(0, 1), target(4, 8), skip), want: healthy},
		{name: "error alone", log: joined, want: healthy, note: "still has the default manifest"},
		{name: "error alone, in an excerpt", log: with(boot, readFailed), want: notChecked},
		{name: "repair may be in a missing file", log: with(skipped, idle, wait(time.Hour), rotate, idle), want: suspected},
		{name: "7.0", log: with(boot, readFailed, lines("CollectionsManifestSvc: CollectionsManifestAgent: Updated target manifest from old version 4 to new version 8"), skip), want: healthy},
		{name: "fixed wording", log: with(boot, source(0, 4), loaded("initialized"), target(0, 4), skip), want: healthy},
		{name: "fixed version", log: with(source(0, 4), target(0, 4), skip), beside: version("7.2.4-7070"), want: healthy},
		{name: "first pull of an unknown version", log: with(source(0, 4), target(0, 4), skip), want: suspected},
		{name: "upgraded since", log: with(skipped, boot, loaded("initialized")), beside: version("7.6.0-2176"), want: confirmed},

		{name: "repaired by a write", log: with(skipped, backfill), want: healthy, note: "queued again"},
		{name: "repaired by a restream", log: with(skipped, restream), want: healthy, note: "queued again"},
		{name: "repaired on request", want: healthy, log: with(skipped, source(4, 5),
			lines("BackfillMgr: %s - Forced backfill for implicit mapping, given source manifest version 5", id), backfill)},
		{name: "re-created", log: with(boot, spec("existing", "a", ""), skipped, spec("new", "b", ""), start(everyVB(nil)), left(0)), want: healthy, note: "made again"},
		{name: "raise for a later change", log: with(skipped, source(4, 5), raise("s.d", seqnos{1: 30})), want: confirmed},
		{name: "raise for new rules", log: with(skipped, lines("PipelineMgr: %s calling one callback...", id), raise("s.d", seqnos{1: 30})), want: confirmed},
		{name: "raise for new rules, with no callback", want: confirmed, log: with(skipped,
			lines("BackfillMgr: BackfillMgr detected specId %s old Id: %[1]s colMappingRules:map[] co new Id: %[1]s colMappingRules:map[s.d:s.d] co", id),
			raise("s.d", seqnos{1: 30}))},
		{name: "raise for another replication", log: with(skipped, backfill.about(otherID)), want: confirmed},
		{name: "restart repairs nothing", log: with(skipped, stop, boot, loaded("received"), start(seqnos{1: 30})), want: confirmed},

		{name: "explicit mapping", log: with(explicit, target(4, 8)), want: suspected, facts: facts{"skip_time": "", "target_manifest_new": "8"}},
		{name: "explicit mapping, first pull", log: explicit, want: healthy},
		{name: "explicit mapping, backfilled", log: with(explicit, target(4, 8), backfill), want: healthy},
		{name: "explicit mapping, baseline replaced", log: with(explicit, source(4, 5), wait(time.Minute), target(4, 8)), want: healthy},
		{name: "explicit mapping, source unknown", log: with(explicit[:2], readFailed, start(everyVB(nil)), target(4, 8)), want: notChecked},
		{name: "mapping mode unknown", log: with(joined, target(4, 8), wait(time.Minute), idle), want: notChecked},
		{name: "mapping mode unknown, backfilled", log: with(joined, target(4, 8), backfill), want: healthy},
		{name: "a new baseline settles no earlier skip", want: notChecked,
			log: with(start(everyVB(nil)), target(4, 8), skip, wait(time.Minute), source(4, 5), wait(time.Minute), target(8, 9), backfill)},
		{name: "explicit mapping, start rotated away", want: notChecked, log: with(start(everyVB(nil)),
			lines("XDCRRouter: CollectionsRouter Router_%s started in explicit mapping mode with rules map[]", nozzle), target(4, 8))},
	})
}

func TestAnotherNodeNamesTheCollectionsAndRepairsNothing(t *testing.T) {
	sibling := with(start(seqnos{70: 5}), target(4, 8), raise("sales.invoices", seqnos{70: 5})).files()
	play(t, "xdcr-default-manifest", []scenario{{
		name: "sibling", log: skipped, beside: map[string]string{"other/goxdcr.log": sibling[bundle+"goxdcr.log"]},
		want: confirmed, facts: facts{"collections": `["sales.invoices"]`},
	}})
}

func TestLinesOfTwoNodesInOneStreamConfirmNothing(t *testing.T) {
	received := lines("DcpNozzle: %s received 1 items (0 compressed), sent 1 items.", nozzle)
	other := script{strings.Replace(received[0], "10.0.0.1", "10.0.0.2", 1)}
	play(t, "xdcr-default-manifest", []scenario{{name: "merged by time", log: with(skipped, received, other), want: suspected}})
}

func TestQuotedLinesWithoutTimes(t *testing.T) {
	excerpt := "GOXDCR." + strings.Join(with(readFailed, target(4, 8), skip), "\nINFO GOXDCR.") + "\n"
	answer := analyze(t, "xdcr-default-manifest", map[string]string{"ticket.txt": excerpt})
	if len(answer.Findings) != 1 || string(answer.Findings[0].Verdict) != suspected || len(answer.Findings[0].Evidence) != 3 {
		t.Errorf("got %+v, want one suspected finding with three steps", answer.Findings)
	}
}
