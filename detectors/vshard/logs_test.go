package vshard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

// logOf writes one message every half minute.
func logOf(messages ...string) testcase.Tree {
	var log strings.Builder
	at := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	log.WriteString("2026-03-02 12:00:00.000 [4711] main/105/snapshot I> done\n") // a log of errors alone is taken for filtered
	for _, message := range messages {
		at = at.Add(30 * time.Second)
		fmt.Fprintf(&log, "%s [4711] main/120/vshard E> %s\n", at.Format("2006-01-02 15:04:05.000"), message)
	}
	return testcase.Tree{"storage.log": []byte(log.String())}
}

func counted(found, expected int) string {
	return fmt.Sprintf("Total active bucket count is not equal to total. Possibly a boostrap is not finished yet. Expected %d, but found %d", expected, found)
}

func TestWhatALogAloneShows(t *testing.T) {
	const (
		balanced = "The cluster is balanced ok. Schedule next rebalancing after 3600.000000 seconds"
		blocked  = "Can not find for bucket 7 its peer rs2"
		noRoute  = `{"bucket_id":7,"name":"NO_ROUTE_TO_BUCKET"}`
		found    = `Updated replicaset(id="rs1", master=missing) buckets: was 0, became 99`
	)
	over, under := counted(110, 100), counted(90, 100)
	for name, c := range map[string]struct {
		messages []string
		want     string
	}{
		"no count for hours":          {append([]string{balanced}, slices.Repeat([]string{"Rebalancer is disabled. Sleep"}, 200)...), "not-checked"},
		"one surplus":                 {[]string{balanced, over}, "suspected doubled-bucket 10"},
		"a surplus that raced":        {[]string{balanced, over, balanced}, "clear"},
		"a surplus twice":             {[]string{balanced, over, over}, "confirmed doubled-bucket 10"},
		"no sign of the right total":  {[]string{over, over}, "suspected doubled-bucket 10"},
		"two values of bucket_count":  {[]string{counted(0, 110), balanced, over, over}, "suspected doubled-bucket 10"},
		"the repeated surplus counts": {[]string{balanced, counted(130, 100), over, over}, "confirmed doubled-bucket 10"},
		"before the bootstrap":        {[]string{counted(0, 100), counted(0, 100), balanced}, "clear"},
		"half way through it":         {[]string{counted(50, 100), counted(50, 100), balanced}, "clear"},
		"a deficit twice":             {[]string{balanced, under, under}, "confirmed lost-bucket 10"},
		"one deficit":                 {[]string{balanced, under}, "not-checked"},
		"no route for long":           {[]string{found, noRoute, noRoute, noRoute, noRoute}, "suspected lost-bucket 1"},
		"no route briefly":            {[]string{found, noRoute, noRoute}, "not-checked"},
		"recovery fails for long":     {[]string{blocked, blocked, blocked, blocked}, "confirmed stuck-transfer 1"},
		"recovery fails briefly":      {[]string{blocked, blocked}, "not-checked"},
		"Cartridge's alert":           {[]string{"Cluster has 4 doubled buckets. Call find_doubled_buckets()"}, "suspected doubled-bucket 4"},
		"a bucket refused": {
			[]string{`error {"name":"BUCKET_RECV_DATA_ERROR","message":"Can not receive the bucket 5 data: Duplicate key exists"}`}, "suspected stray-rows 0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(t, analyze(t, logOf(c.messages...))); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestALogThatEndsInATransferClearsNoStuckOne(t *testing.T) {
	const pass = "Finish bucket recovery step, %d sending buckets are recovered among 4"
	for last, want := range map[string]report.Status{
		fmt.Sprintf(pass, 4): report.Clear,
		fmt.Sprintf(pass, 0): report.NotChecked,
	} {
		checks := analyze(t, logOf(fmt.Sprintf(pass, 0), last)).Checks
		stuck := checks[slices.IndexFunc(checks, func(c report.Check) bool { return c.Detector == "vshard-stuck-transfer" })]
		if stuck.Status != want {
			t.Errorf("after %q: %s (%s), want %s", last, stuck.Status, stuck.Reason, want)
		}
	}
}

// dumpOf is the transcript of one of two storages, rs1 or rs2.
func dumpOf(name, set, role string, tuples ...string) testcase.Tree {
	active := strings.Count(strings.Join(tuples, ""), "active")
	return testcase.Tree{name + ".txt": fmt.Appendf(nil, `shop:%[1]s> vshard.storage.info()
{replication = {status = %[3]q}, uri = "u@%[1]s:1", bucket = {active = %[4]d, sending = %[5]d, total = %[6]d}, `+
		`alerts = {{"A", "Master of replicaset %[2]s is"}}, replicasets = {rs1 = {master = "auto"}, rs2 = {master = "auto"}}};
shop:%[1]s> box.space._bucket:select()
{%[7]s};
`, name, set, role, active, len(tuples)-active, len(tuples), strings.Join(tuples, ", "))}
}

func TestWhatDumpsAloneShow(t *testing.T) {
	const one, two, three, leaving = `{1, "active"}`, `{2, "active"}`, `{3, "active"}`, `{4, "sending", "rs2"}`
	for want, files := range map[string]testcase.Tree{
		"clear":                      together(dumpOf("a", "rs1", "master", one), dumpOf("c", "rs2", "master", two)),
		"confirmed doubled-bucket 1": together(dumpOf("a", "rs1", "master", one, two), dumpOf("c", "rs2", "master", two, three)),
		"suspected doubled-bucket 1; suspected stuck-transfer 1": together(
			dumpOf("a", "rs1", "master", one, two, leaving), dumpOf("c", "rs2", "master", two, three)),
		"not-checked": together(dumpOf("a", "rs1", "master", one, two), dumpOf("b", "rs1", "master", one, two, three)),
		"confirmed lost-bucket 1": together(
			dumpOf("a", "rs1", "master", one), dumpOf("c", "rs2", "master", two), dumpOf("d", "rs2", "stopped", two, three)),
	} {
		if got := summary(t, analyze(t, files)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWritableReplicaIsNotTakenForTheMaster(t *testing.T) {
	writable := func(name string, id, set int, tuples string) testcase.Tree {
		return testcase.Tree{name + ".txt": fmt.Appendf(nil, `shop:%[1]s> box.info
{uuid = "00000000-0000-4000-8000-0000000000%[3]d%[2]d", id = %[2]d, ro = false, vclock = {9}, cluster = {uuid = "00000000-0000-4000-8000-00000000000%[3]d"}};
shop:%[1]s> box.space._bucket:select()
{%[4]s};
`, name, id, set, tuples)}
	}
	files := together(
		writable("a", 1, 1, `{1, "active"}, {2, "sent", "00000000-0000-4000-8000-000000000002"}`),
		writable("b", 2, 1, `{1, "active"}, {2, "active"}`),
		writable("c", 1, 2, `{2, "active"}, {3, "active"}`))
	if got, want := summary(t, analyze(t, files)), "suspected doubled-bucket 1 stale-master-promoted"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABlockedRebalancer(t *testing.T) {
	const (
		balanced = "The cluster is balanced ok. Schedule next rebalancing after 3600.000000 seconds"
		sending  = "Apply rebalancer routes with 1 workers:\n---\nrs2: 100\n...\n"
		applied  = "Rebalancer routes are applied"
	)
	anHourOf := func(message string) []string { return slices.Repeat([]string{message}, 120) }
	refused := anHourOf("Some buckets are not active, retry rebalancing later")
	for name, c := range map[string]struct {
		messages []string
		want     report.Status
	}{
		"after a round":      {slices.Concat([]string{sending, applied}, refused), report.Found},
		"from 0.1.40":        {anHourOf(`Error during downloading rebalancer states: {"message":"Replica a has garbage buckets"}, retry rebalancing later`), report.Found},
		"a round that lasts": {slices.Concat([]string{sending}, refused), report.NotChecked},
		"a few polls":        {refused[:10], report.NotChecked},
		"it went on":         {slices.Concat(refused, []string{balanced}), report.Clear},
	} {
		checks := analyze(t, logOf(c.messages...)).Checks
		check := checks[slices.IndexFunc(checks, func(c report.Check) bool { return c.Detector == "vshard-rebalancer-blocked" })]
		if check.Status != c.want {
			t.Errorf("%s: %s (%s), want %s", name, check.Status, check.Reason, c.want)
		}
	}
}
