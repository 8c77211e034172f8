package vshard_test

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

const wal = `\.(xlog|snap)$`

func TestPartOfTheEvidence(t *testing.T) {
	const doubled = "doubled-bucket 150 stale-master-promoted"
	for _, c := range []struct{ fixture, files, want string }{
		{"doubled-master-switch", wal, "confirmed " + doubled + " stale 184 moved 344"},
		{"doubled-master-switch", `\.log$`, "confirmed " + doubled},
		{"doubled-master-switch", `storage-1.*` + wal, "confirmed " + doubled + " stale 184"},
		{"doubled-master-switch", `(1-b|2-).*` + wal, "confirmed " + doubled + " stale 184 moved 344"},
		{"doubled-master-switch", `router`, "suspected doubled-bucket 150"},
		{"doubled-master-switch", `storage-2`, "not-checked"},
		{"doubled-recovery-reactivated", wal, "confirmed doubled-bucket 3 recovery-reactivated stale 22 moved 7"},
		{"doubled-recovery-reactivated", `\.log$`, "confirmed doubled-bucket 3 recovery-reactivated"},
		{"doubled-restored-backup", `\.log$`, "confirmed doubled-bucket 12 source-history-missing"},
		// Nothing compares the two clocks, and the files end seconds after the transfer.
		{"doubled-restored-backup", wal, "suspected doubled-bucket 12 source-history-missing stale 42 moved 36"},
		{"doubled-resumed-old-version", `log$`, "confirmed doubled-bucket 30 stale-master-promoted stale 72 moved 40 deleted 22"},
		{"doubled-console-transcript", `1-b|2-a`, "confirmed doubled-bucket 45"},
		{"doubled-console-transcript", `1-a|2-a`, "not-checked"},
		{"healthy-lagging-replica-dumps", `bucket\.yaml`, "suspected doubled-bucket 40"},
		{"healthy-lagging-replica-dumps", `1-b|2-a`, "not-checked"},
		{"healthy-earlier-flap", `1-b|2-.*` + wal, "not-checked"},
		{"healthy-earlier-flap", `1-b|2-`, "not-checked"}, // the count is right, but the former master's files are absent
		{"lost-bucket", wal, "confirmed lost-bucket 20"},
		{"lost-bucket", `\.log$`, "confirmed lost-bucket 20"},
		{"lost-bucket", `storage-1.*` + wal, "not-checked"},
		{"lost-bucket", `-a.*` + wal + `|-b.*snap$`, "not-checked"},
		{"stuck-transfer", wal, "confirmed stuck-transfer 4"},
		{"stuck-transfer", `\.log$`, "confirmed stuck-transfer 4"},
		{"stuck-transfer", `storage-1`, "not-checked"},
		{"stray-rows", `1-b`, "confirmed stray-rows 7"},
		{"stray-rows", `\.log$`, "not-checked"},
	} {
		t.Run(c.fixture+" "+c.files, func(t *testing.T) {
			if got := summary(t, analyze(t, only(fixture(t, c.fixture), c.files))); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestALogThatEndsWhileRecoveryFailsClearsNothing(t *testing.T) {
	files := only(fixture(t, "stuck-transfer"), `\.log$`)
	firstPass := regexp.MustCompile(`(?s)^.*?Error during recovery of bucket[^\n]*\n`)
	for path, content := range files {
		if start := firstPass.Find(content); start != nil {
			files[path] = start
		}
	}
	for _, check := range analyze(t, files).Checks {
		if check.Detector == "vshard-stuck-transfer" && !strings.Contains(check.Reason, "while recovery fails") {
			t.Errorf("%s: %s", check.Status, check.Reason)
		}
	}
}

func TestAWrongClockChangesNoVerdict(t *testing.T) {
	for _, c := range []struct {
		fixture, files string
		seconds        int
	}{
		{"doubled-master-switch", "storage-2", 90},
		{"doubled-master-switch", "storage-1-b", -90},
		{"healthy-earlier-flap", "storage-1-b", 90},
		{"healthy-collected-at-different-times", "storage-1", 90},
		{"lost-bucket", "storage-2-b", -90},
	} {
		files := fixture(t, c.fixture)
		want := summary(t, analyze(t, files))
		if got := summary(t, analyze(t, shifted(files, c.files, c.seconds))); got != want {
			t.Errorf("%s with %s off by %d s: got %q, want %q", c.fixture, c.files, c.seconds, got, want)
		}
	}
}

func TestASmallSkewChangesNothingInLogs(t *testing.T) {
	for _, name := range []string{"departure-recorded-late", "doubled-recovery-reactivated", "single-surplus-after-failover-logs"} {
		files := only(fixture(t, name), `\.log$`)
		outline := func(files testcase.Tree) string {
			answer := analyze(t, files)
			return fmt.Sprint(summary(t, answer), "; clear: ", len(answer.ChecksWith(report.Clear)))
		}
		want := outline(files)
		for _, seconds := range []int{-1, 1, 2} {
			if got := outline(shifted(files, "storage-1-a", seconds)); got != want {
				t.Errorf("%s, off by %d s: got %q, want %q", name, seconds, got, want)
			}
		}
	}
}

func TestALogThatLacksItsHeadMayHideAnOutage(t *testing.T) {
	const path = "storage-2-b/storage-2-b.log"
	files := only(fixture(t, "single-surplus-after-failover-logs"), `\.log$`)
	lines := slices.Collect(bytes.Lines(files[path]))
	files[path] = slices.Concat(lines[len(lines)*92/100:]...)
	if got := summary(t, analyze(t, files)); got == string(report.Clear) {
		t.Error(got)
	}
}

func TestClustersWithTheSameNamesStayApart(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{"healthy-lagging-replica-dumps", "healthy-clock-skew", "clear"},
		{"doubled-console-transcript", "healthy-clock-skew", "confirmed doubled-bucket 45 stale-master-promoted"},
		{"lost-bucket", "healthy-aborted-transfer", "confirmed lost-bucket 20"},
	} {
		if got := summary(t, analyze(t, together(under("a", fixture(t, c.a)), under("b", fixture(t, c.b))))); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.a, c.b, got, c.want)
		}
	}
}

func TestADoublingNamesItsWritesAndWhatFollows(t *testing.T) {
	findings := analyze(t, fixture(t, "doubled-resumed-old-version")).Findings
	doubling, strays := findings[0], findings[1]
	if strays.Follows != doubling.ID {
		t.Errorf("the stray rows follow %q, want %q", strays.Follows, doubling.ID)
	}
	rows := map[string]int{}
	for _, writes := range doubling.Detail.Writes {
		rows[writes.Side+" on "+writes.Node] += int(writes.To - writes.From + 1)
	}
	if len(rows) != 2 || rows["stale copy on storage-1-b"] != 72 || rows["moved copy on storage-2-a"] != 40 {
		t.Errorf("writes: %v", rows)
	}
	picture := doubling.Detail.Picture
	if picture.Shape != detectors.Ownership || len(picture.Rows[0].Marks) != 72 || len(picture.Rows[1].Marks) != 40 {
		t.Errorf("picture: %+v", picture)
	}
	if !strings.Contains(doubling.Caveats[0], "they agree to within") {
		t.Errorf("caveats: %q", doubling.Caveats)
	}
}

func TestALaggingReplicaIsNoted(t *testing.T) {
	notes := analyze(t, fixture(t, "healthy-lagging-replica-dumps")).Checks[0].Notes
	if len(notes) != 1 || !strings.Contains(notes[0], "Do not promote storage-1-b") {
		t.Errorf("notes: %q", notes)
	}
}

// Captured on vshard 0.1.34. By the servers' traces, storage-3-a kept bucket 4 active for 56 ms beside its new owner.
func TestAMasterThatReplaysADepartureIsNotClear(t *testing.T) {
	if got := summary(t, analyze(t, testcase.ReadTree(t, "testdata/master-replays-departure"))); got != "not-checked" {
		t.Errorf("got %q", got)
	}
}

// Captured on vshard 0.1.19. All the while that storage-2-b was master with stale buckets, their owner was down.
// Only its log shows that: it wrote no row after the restart.
func TestAnOwnerThatWasDownIsNoSecondOwner(t *testing.T) {
	if got := summary(t, analyze(t, testcase.ReadTree(t, "testdata/owner-down-meanwhile"))); strings.Contains(got, "confirmed doubled-bucket") {
		t.Error(got)
	}
}

// Captured without a fault. Transfers back and forth made the router's discovery flap, by the router's clock before the first row of storage-1-a.
func TestXlogsFromTheBootstrapOnRefuteFlappingWhateverTheClocks(t *testing.T) {
	if got := summary(t, analyze(t, shifted(testcase.ReadTree(t, "testdata/healthy-back-and-forth"), "storage-1-a", 90))); got != "clear" {
		t.Errorf("got %q", got)
	}
}
