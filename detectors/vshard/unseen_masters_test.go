package vshard_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

// The files are part of those of live clusters, whose servers traced what is said of each.
func TestAnUnseenMasterLeavesASuspicion(t *testing.T) {
	const doubled, lost, rows = "vshard-doubled-bucket", "vshard-lost-bucket", "vshard-lost-rows"
	for _, c := range []struct {
		name, folder, files, detector string
		bucket                        int
	}{
		{"the replica with the right tuple was promoted and wrote nothing", "silent-switchover", wal, rows, 7},
		{"the former master with the bucket was promoted again and wrote nothing", "silent-switch-back", wal, lost, 7},
		{"the same, after a successor that wrote for seconds was killed", "switch-back-after-a-kill", wal, lost, 7},
		{"the sender's lagging replica was promoted and wrote nothing", "silent-successor-of-the-sender", wal, lost, 11},
		{"the owner was down, and its absent successor lacked the bucket", "owner-killed", ".", doubled, 7},
		{"the owner was down, and no log tells", "owner-killed", wal, doubled, 7},
		{"the sender's absent successor kept the bucket", "absent-successor", ".", lost, 8},
		{"an absent master completed a transfer that its sender undid", "absent-receiver", ".", lost, 3},
		{"an absent master deleted the row", "absent-master-deletes", ".", rows, 6},
		{"the rebalancer missed another bucket than the one that an absent master took", "deficit-of-another-bucket", ".", lost, 1},
		{"the bucket was back before its former master was promoted, unlike others", "promoted-twice", wal, doubled, 9},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := verdictsOn(t, only(testcase.ReadTree(t, "testdata/"+c.folder), c.files), c.detector, c.bucket)
			if !slices.Equal(got, []detectors.Verdict{detectors.Suspected}) {
				t.Errorf("%s on bucket %d: %v", c.detector, c.bucket, got)
			}
		})
	}
}

// storage-2-a was killed with buckets 7 and 9 doubled. Its absent successor then sent bucket 11 away.
func TestWhatLeftAfterAMasterDiedIsNoPartOfItsDoubling(t *testing.T) {
	files := testcase.ReadTree(t, "testdata/absent-successor")
	if got := verdictsOn(t, files, "vshard-doubled-bucket", 7); !slices.Contains(got, detectors.Confirmed) {
		t.Errorf("bucket 7: %v", got)
	}
	if got := verdictsOn(t, files, "vshard-doubled-bucket", 11); slices.Contains(got, detectors.Confirmed) {
		t.Errorf("bucket 11: %v", got)
	}
}

// verdictsOn returns the verdicts of a detector's findings that name a bucket.
func verdictsOn(t *testing.T, files testcase.Tree, detector string, bucket int) (verdicts []detectors.Verdict) {
	t.Helper()
	for _, finding := range analyze(t, files).Findings {
		var facts struct {
			Buckets []int `json:"bucket_ids"`
		}
		if err := json.Unmarshal(finding.Facts, &facts); err != nil {
			t.Fatal(err)
		}
		if finding.Detector == detector && slices.Contains(facts.Buckets, bucket) {
			verdicts = append(verdicts, finding.Verdict)
		}
	}
	return verdicts
}

// storage-1-b was cut off when its absent master sent bucket 2 away, and later wrote rows of its own.
func TestAReplicasOwnRowsDoNotShowThatItsMasterKeptABucket(t *testing.T) {
	if got := verdictsOn(t, testcase.ReadTree(t, "testdata/absent-sender"), "vshard-doubled-bucket", 2); slices.Contains(got, detectors.Confirmed) {
		t.Error(got)
	}
}

// Buckets 11 and 12 went to the absent storage-1-b and back. Its replica got the arrivals late, and stopped before the departures.
func TestALaggingReplicaDoesNotShowThatItsMasterKeptABucket(t *testing.T) {
	files := testcase.ReadTree(t, "testdata/replica-behind-an-absent-master")
	for _, bucket := range []int{11, 12} {
		if got := verdictsOn(t, files, "vshard-doubled-bucket", bucket); slices.Contains(got, detectors.Confirmed) {
			t.Errorf("bucket %d: %v", bucket, got)
		}
	}
}

func TestAnInstanceThatMayBeMasterIsNotRebuiltUnchecked(t *testing.T) {
	actions := accountOf(t, testcase.ReadTree(t, "testdata/switch-back-after-a-kill")).Actions
	at := slices.IndexFunc(actions, func(action string) bool { return strings.Contains(action, "Stop storage-1-b") })
	if at < 0 || !strings.HasPrefix(actions[at], "Skip this step if vshard.storage.info() shows storage-1-b as master") {
		t.Errorf("actions: %q", actions)
	}
}

func TestARowThatAnAbsentMasterMayHaveDeletedIsNotWrittenBack(t *testing.T) {
	restores := accountOf(t, testcase.ReadTree(t, "testdata/absent-master-deletes")).Detail.Restores
	at := slices.IndexFunc(restores, func(r detectors.Restore) bool { return r.Bucket == 6 })
	if at < 0 || restores[at].Reason == "" {
		t.Errorf("restores: %+v", restores)
	}
}

// Bucket 12 seems doubled, but storage-2-a, which had sent it away, was promoted last and wrote nothing.
func TestASilentMasterLeavesRoomForDoubt(t *testing.T) {
	files := only(testcase.ReadTree(t, "testdata/silent-master-ends-doubling"), wal)
	if account := accountOf(t, files); account.KeysExact {
		t.Errorf("exactly %v", account.Keys)
	}
}

// Rows of buckets that are gone came only to the replica, which was then promoted and wrote nothing.
func TestAStrayRowOnASilentSuccessorClearsNothing(t *testing.T) {
	for _, check := range analyze(t, testcase.ReadTree(t, "testdata/strays-on-a-silent-master")).ChecksWith(report.Clear) {
		if check.Detector == "vshard-stray-rows" {
			t.Error(check.Reason)
		}
	}
}

func TestALostBucketIsToldWithoutEveryMaster(t *testing.T) {
	if got := summary(t, analyze(t, testcase.ReadTree(t, "testdata/replayed-beside-an-absent-master"))); !strings.Contains(got, "lost-bucket") {
		t.Error(got)
	}
}

// Replication brought the bucket back a moment after the last count. One master's log is absent.
func TestACountIsOutdatedByLaterRows(t *testing.T) {
	findings := analyze(t, testcase.ReadTree(t, "testdata/bucket-back-after-last-count")).Findings
	if !slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Title == "1 bucket was owned by no master" }) {
		t.Errorf("findings: %+v", findings)
	}
}

// Once the links were mended, the rebalancer moved bucket 5 back, and the former master's late addition met its tuple there.
func TestALateUpdateMayYetMeetItsBucket(t *testing.T) {
	for _, files := range []string{".", wal} {
		got := verdictsOn(t, only(testcase.ReadTree(t, "testdata/late-update-meets-its-bucket"), files), "vshard-lost-rows", 5)
		if !slices.Equal(got, []detectors.Verdict{detectors.Suspected}) {
			t.Errorf("files %s: %v", files, got)
		}
	}
}

// Buckets are doubled, which holds the rebalancer up. Once the links were mended it moved bucket 1 back to its late row.
func TestAHeldUpRebalancerNeedsNoLog(t *testing.T) {
	got := verdictsOn(t, testcase.ReadTree(t, "testdata/rebalancer-log-missing"), "vshard-lost-rows", 1)
	if !slices.Equal(got, []detectors.Verdict{detectors.Suspected}) {
		t.Error(got)
	}
}
