package vshard_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	tuples "github.com/replforensics/replforensics/timeline/wal"
)

func accountsOf(result *report.Report) []report.Account {
	return slices.DeleteFunc(slices.Clone(result.Data), func(a report.Account) bool { return a.System != timeline.Vshard })
}

func accountOf(t *testing.T, files testcase.Tree) report.Account {
	t.Helper()
	accounts := accountsOf(analyze(t, files))
	if len(accounts) != 1 {
		t.Fatalf("%d accounts, want 1", len(accounts))
	}
	return accounts[0]
}

func keysOf(keys []detectors.Key) (names []string) {
	for _, key := range keys {
		names = append(names, fmt.Sprint(key.SpaceID, " ", strings.Join(strings.Fields(string(key.Key)), "")))
	}
	return slices.Sorted(slices.Values(names))
}

func TestTheVerdictNamesTheLostKeys(t *testing.T) {
	for _, name := range []string{"sent-without-last-writes", "recovery-discards-moved-copy", "departure-recorded-late", "old-transfer-still-to-be-replayed", "recovery-trusts-stale-copy"} {
		var truth struct {
			Data struct{ Keys []detectors.Key }
		}
		encoded, err := os.ReadFile(testcase.Fixture("vshard", name, "truth.json"))
		if err != nil || json.Unmarshal(encoded, &truth) != nil {
			t.Fatal(name, err)
		}
		all := fixture(t, name)
		for variant, files := range map[string]testcase.Tree{"all files": all, "xlogs only": only(all, wal), "a wrong clock": shifted(all, "storage-1", -90)} {
			t.Run(name+", "+variant, func(t *testing.T) {
				account := accountOf(t, files)
				if diff := cmp.Diff(keysOf(truth.Data.Keys), keysOf(account.Keys)); diff != "" || account.Status != detectors.Lost || len(account.ExplainedBy) == 0 {
					t.Errorf("%s, explained by %v (-want +got)\n%s", account.Status, account.ExplainedBy, diff)
				}
			})
		}
	}
}

func TestWhatTheVerdictMaySay(t *testing.T) {
	for _, c := range []struct {
		fixture, files string
		want           detectors.DataStatus
	}{
		{"healthy-clock-skew", "", detectors.Whole},
		{"healthy-aborted-transfer", "", detectors.Whole},
		{"healthy-clock-skew", `\.log$`, detectors.Unknown},
		{"healthy-clock-skew", `storage-1`, detectors.Unknown},
		{"healthy-collected-at-different-times", "", detectors.Unknown},
		{"doubled-master-switch", `\.log$`, detectors.Unknown},
		{"doubled-console-transcript", "", detectors.Unknown},
		{"doubled-restored-backup", "", detectors.Diverged},
		{"stray-rows", "", detectors.Lost},
		{"sent-without-last-writes", `storage-[23]`, detectors.Unknown}, // the owner's files may hold the row
	} {
		t.Run(c.fixture+" "+c.files, func(t *testing.T) {
			if account := accountOf(t, only(fixture(t, c.fixture), c.files)); account.Status != c.want {
				t.Errorf("%s, want %s: %s", account.Status, c.want, account.Summary)
			}
		})
	}
}

func TestTakingAStorageAwayNeverMakesALossIntact(t *testing.T) {
	for _, name := range []string{"sent-without-last-writes", "recovery-discards-moved-copy"} {
		all := fixture(t, name)
		for _, storage := range []string{"1-a", "1-b", "2-a", "2-b", "3-a", "3-b"} {
			files := maps.Clone(all)
			maps.DeleteFunc(files, func(path string, _ []byte) bool { return strings.HasPrefix(path, "storage-"+storage) })
			for _, account := range accountsOf(analyze(t, files)) {
				if account.Status.Compare(detectors.Unknown) > 0 {
					t.Errorf("%s without storage-%s: %s", name, storage, account.Status)
				}
			}
		}
	}
}

func TestARowThatWasSentWithoutIsRestoredToItsBucket(t *testing.T) {
	result := analyze(t, fixture(t, "sent-without-last-writes"))
	if got, want := summary(t, result), "confirmed lost-rows 1 sent-without-writes"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	restores := accountsOf(result)[0].Detail.Restores
	if len(restores) != 1 {
		t.Fatalf("%d restores, want 1", len(restores))
	}
	r := restores[0]
	if id, _ := tuples.Value(r.Wanted.Tuple).Field(0).Uint(); id != 1027 || r.Bucket != 5 || !r.Found.Known || r.Found.Tuple != nil || r.Reason != "" {
		t.Errorf("%+v", r)
	}
}

func TestMendingThatWouldDeleteABucketIsForbidden(t *testing.T) {
	account := accountOf(t, fixture(t, "old-transfer-still-to-be-replayed"))
	if caution := account.Cautions[0]; !strings.HasPrefix(caution, "Do not repair replication from storage-1-a to storage-1-b") || !strings.Contains(caution, "bucket 6,") {
		t.Errorf("cautions: %q", account.Cautions)
	}
}

func TestPlainTarantoolHasNoShardedCluster(t *testing.T) {
	result := analyze(t, logOf("ready to accept requests"))
	if accounts := accountsOf(result); len(accounts) > 0 {
		t.Errorf("accounts: %+v", accounts)
	}
}

// In each of these the rows were served again, with no repair, once the links were mended.
func TestRowsThatMayYetBeServedAreNamedButNotLost(t *testing.T) {
	for name, want := range map[string][]string{
		"both-ends-fail-over":         {"513 [14]"},
		"bucket-returns-to-late-rows": {"513 [351]", "513 [361]", "513 [401]", "513 [410]", "513 [458]"},
	} {
		all := fixture(t, name)
		for variant, files := range map[string]testcase.Tree{"all files": all, "a wrong clock": shifted(all, "storage-2", 90)} {
			t.Run(name+", "+variant, func(t *testing.T) {
				account := accountOf(t, files)
				if diff := cmp.Diff(want, keysOf(account.Keys)); diff != "" || account.Status == detectors.Lost || account.KeysExact {
					t.Errorf("%s, exact: %t (-want +got)\n%s", account.Status, account.KeysExact, diff)
				}
			})
		}
	}
}

func TestRowsAreLostIfTheRebalancerWillNotMoveTheirBucketBack(t *testing.T) {
	files := fixture(t, "bucket-returns-to-late-rows")
	const log = "storage-1-b/storage-1-b.log"
	files[log] = append(files[log], "2026-12-30 09:02:31.800 [11216] main/123/vshard.rebalancer I> The cluster is balanced ok. Schedule next rebalancing after 3600.000000 seconds\n"...)
	if account := accountOf(t, files); account.Status != detectors.Lost {
		t.Errorf("%s: %s", account.Status, account.Summary)
	}
}

func TestABucketThatEveryMasterDroppedIsLost(t *testing.T) {
	if got := summary(t, analyze(t, only(fixture(t, "recovery-trusts-stale-copy"), wal))); !strings.Contains(got, "confirmed lost-bucket 1") {
		t.Errorf("got %q", got)
	}
}

// Wherever the files of one replicaset end, the buckets that were sent to it later are not proved lost.
func TestFilesCopiedBeforeATransferProveNoLoss(t *testing.T) {
	all := fixture(t, "healthy-steady-lag")
	for _, set := range []string{"storage-1", "storage-2"} {
		for share := 2; share < 10; share++ {
			files := only(all, wal)
			for path, content := range only(files, set+`.*xlog$`) {
				if end := bytes.LastIndex(content[:len(content)*share/10], []byte("\xd5\xba\x0b\xab")); end > 0 {
					files[path] = content[:end]
				}
			}
			if got := summary(t, analyze(t, files)); strings.Contains(got, "confirmed lost-bucket") {
				t.Errorf("%s cut to %d tenths: %s", set, share, got)
			}
		}
	}
}

func TestALagIsNoClockOffset(t *testing.T) {
	all := fixture(t, "healthy-steady-lag")
	for variant, files := range map[string]testcase.Tree{"all files": all, "xlogs only": only(all, wal), "a wrong clock": shifted(all, "storage-1-b", 2)} {
		if got := summary(t, analyze(t, files)); strings.Contains(got, "confirmed") {
			t.Errorf("%s: %s", variant, got)
		}
	}
}

// restoreOf returns what salvage would write under a key of one number, or nil.
func restoreOf(account report.Account, space string, id uint64) *detectors.Restore {
	for _, restore := range account.Detail.Restores {
		if key, _ := tuples.Value(restore.Key).Field(0).Uint(); restore.Space == space && key == id {
			return &restore
		}
	}
	return nil
}

func TestTheKeptFilesOfARebuiltStorageCount(t *testing.T) {
	account := accountOf(t, fixture(t, "former-master-rebuilt"))
	if sum, _ := tuples.Value(restoreOf(account, "accounts", 6).Wanted.Tuple).Field(2).Uint(); sum != 104 {
		t.Errorf("accounts [6] would be set to %d, want 104", sum)
	}
	if restoreOf(account, "profiles", 10) != nil {
		t.Error("profiles [10] is right on its owner")
	}
	if advice := strings.Join(account.Actions, " "); strings.Contains(advice, "Stop storage-2-a") {
		t.Errorf("it has been rebuilt already: %s", advice)
	}
}

func TestALateRowOfAnAbsentAuthorOverwritesNothing(t *testing.T) {
	account := accountOf(t, only(fixture(t, "former-master-rebuilt"), `^storage`))
	if restore := restoreOf(account, "profiles", 10); restore != nil && restore.Reason == "" {
		t.Errorf("the owner's later tuple would be replaced: %+v", restore)
	}
}

func TestABucketIsMadeAnewOnlyOnceItsOldTupleIsGone(t *testing.T) {
	files := only(fixture(t, "former-master-rebuilt"), `^kept|^storage-[13]|^storage-2-b`)
	const xlog, firstAfterRebuild = "storage-2-b/00000000000000000056.xlog", 4524
	files[xlog] = files[xlog][:firstAfterRebuild]
	for _, finding := range analyze(t, files).Findings {
		if advice := strings.Join(finding.Actions, " "); strings.Contains(advice, "anew on storage-2-b") {
			if wait := strings.Index(advice, "Wait until"); wait < 0 || wait > strings.Index(advice, "anew on storage-2-b") {
				t.Error(advice)
			}
			return
		}
	}
	t.Error("no advice to make bucket 6 anew")
}

// In these clusters every write was served again once the links were mended.
func TestTakingXlogsAwayProvesNoLoss(t *testing.T) {
	for _, name := range []string{"lost-bucket", "both-ends-fail-over", "healthy-steady-lag"} {
		all := fixture(t, name)
		for _, storage := range []string{"1-a", "1-b", "2-a", "2-b"} {
			for _, pattern := range []string{storage, storage + `.*xlog$`} {
				files := maps.Clone(all)
				for path := range only(all, pattern) {
					delete(files, path)
				}
				for _, account := range accountsOf(analyze(t, files)) {
					if account.Status == detectors.Lost {
						t.Errorf("%s without %s: %s", name, pattern, account.Summary)
					}
				}
			}
		}
	}
}

func TestADeficitThatIsOverLeavesTheVerdictToTheXlogs(t *testing.T) {
	const (
		log   = "storage-1-a/storage-1-a.log"
		short = "Total active bucket count is not equal to total. Possibly a boostrap is not finished yet. Expected 12, but found 10"
		right = "The cluster is balanced ok. Schedule next rebalancing after 3600.000000 seconds"
	)
	for name, c := range map[string]struct {
		time, files string
		want        detectors.DataStatus
	}{
		"within the xlogs": {"08:38:33", "", detectors.Whole},
		"after the xlogs":  {"08:41:00", "", detectors.Unknown},
		"logs only":        {"08:38:33", `\.log$`, detectors.Unknown},
	} {
		files := fixture(t, "healthy-steady-lag")
		lines := slices.Collect(bytes.Lines(files[log]))
		for i, message := range []string{short, short, right} {
			line := fmt.Appendf(nil, "2026-12-30 %s.%d00 [4901] main/116/vshard.rebalancer I> %s\n", c.time, i, message)
			later := slices.IndexFunc(lines, func(other []byte) bool {
				return bytes.HasPrefix(other, []byte("2026")) && bytes.Compare(other, line) > 0
			})
			if later < 0 {
				later = len(lines)
			}
			lines = slices.Insert(lines, later, line)
		}
		files[log] = bytes.Join(lines, nil)
		result := analyze(t, only(files, c.files))
		if account := accountsOf(result)[0]; account.Status != c.want || len(result.Findings) != 1 || result.Findings[0].Repaired != (c.want == detectors.Whole) {
			t.Errorf("%s: %s, with %s", name, account.Summary, summary(t, result))
		}
	}
}

// Captured on vshard 0.1.34, after the advice was followed: every row is right, and four stale copies were given up by hand.
func TestGivingCopiesUpMovesNoClock(t *testing.T) {
	all := testcase.ReadTree(t, "testdata/stale-copies-given-up")
	for _, pattern := range []string{"", "^storage"} {
		if account := accountOf(t, only(all, pattern)); len(account.Detail.Restores) > 0 {
			t.Errorf("%q: %s", pattern, account.Summary)
		}
	}
}

// Captured on live clusters, of which each storage kept only the files since its last checkpoint. The values are the clients'.
func TestAnOlderWriteIsNotRestoredOverANewerOne(t *testing.T) {
	for _, c := range []struct {
		name, folder, space string
		key, value          uint64
	}{
		{"a replica logged it after its bucket had moved on", "late-row-of-a-moved-bucket", "profiles", 10, 61},
		{"the newer one is only in a snapshot", "newer-write-in-a-snapshot", "profiles", 12, 55},
		{"a replica logged it after its author's later ones", "late-row-before-a-checkpoint", "profiles", 1, 84},
		{"every snapshot is later than some addition", "additions-between-snapshots", "accounts", 5, 114},
	} {
		restore := restoreOf(accountOf(t, testcase.ReadTree(t, "testdata/"+c.folder)), c.space, c.key)
		if restore == nil || restore.Reason != "" {
			continue
		}
		if value, _ := tuples.Value(restore.Wanted.Tuple).Field(2).Uint(); value != c.value {
			t.Errorf("%s: %s [%d] would be set to %d, want %d", c.name, c.space, c.key, value, c.value)
		}
	}
}

func TestARowThatAReplicaLoggedLateProvesNoLoss(t *testing.T) {
	if account := accountOf(t, testcase.ReadTree(t, "testdata/late-row-of-a-moved-bucket")); account.Status == detectors.Lost {
		t.Error(account.Summary)
	}
}
