package opensearch_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

func statusOf(result *report.Report, signature string) report.Status {
	return result.Checks[slices.IndexFunc(result.Checks, func(c report.Check) bool { return c.Detector == "opensearch-"+signature })].Status
}

func TestALogWithoutItsWarningsOrStackTracesIsNotClear(t *testing.T) {
	const story = "0s a starts 2.9.0; 0s c starts 2.9.0; 0s c is c; 10s a builds c;"
	for logs, want := range map[string]report.Status{
		story + "1m c times-out; 2m a turns-green":                       report.Clear,
		story + "1m c fails-bare; 2m a turns-green":                      report.NotChecked,
		story + "2m a turns-green":                                       report.Clear,
		story + "1m a fails-otherwise c; 1m a turns-yellow":              report.Clear,
		story + "1m a turns-yellow; 2m a turns-green; 2m c idles":        report.NotChecked,
		story + "1m c fails-otherwise c; 1m a turns-yellow":              report.NotChecked,
		story + "11s a turns-green; 2m a turns-green":                    report.NotChecked,
		story + "11s a turns-green; 1m a adds-replica; 2m a turns-green": report.Clear,
		story + "11s a turns-green; 1m a deletes; 2m a turns-green":      report.Clear,
	} {
		if got := statusOf(analyze(t, logsOf(t, logs)), "segment-mismatch"); got != want {
			t.Errorf("%s: %s, want %s", logs, got, want)
		}
	}
}

func TestASecondOfSkewDoesNotHideThatThePrimaryStayed(t *testing.T) {
	for _, rebuilt := range []string{"59s", "1m1s"} {
		logs := "0s a starts 2.9.0; 0s c starts 2.9.0; 10s a builds c; 1m c clashes; " + rebuilt + " a builds c"
		if got := statusOf(analyze(t, logsOf(t, logs)), "segment-conflict"); got != report.Clear {
			t.Errorf("rebuilt at %s: %s", rebuilt, got)
		}
	}
}

func TestAZoneDoesNotHealARedShard(t *testing.T) {
	explained := fmt.Sprintf(`{"index":"i","shard":0,"primary":true,"current_state":"unassigned","can_allocate":"no_valid_shard_copy",`+
		`"unassigned_info":{"reason":"NODE_LEFT","at":%q,"details":"node_left [%s]"}}`, epoch.Add(time.Minute).Format(time.RFC3339), idOf("b"))
	for logs, want := range map[string]report.Status{
		"10s a turns-green; 1m a loses b 7":                 report.Found,
		"3h10s a turns-green; 3h1m a loses b 7":             report.Found,
		"3h1m a loses b 7; 3h2m a turns-green":              report.Clear,
		"-4h59m a loses b 7; -4h58m a turns-green":          report.Clear,
		"3h a loses b 7; 3h10s a turns-green":               report.NotChecked,
		"-1h a loses b 7; 20h a turns-green; 21h a deletes": report.Clear,
	} {
		files := logsOf(t, logs)
		files["explain.json"] = []byte(explained)
		if got := statusOf(analyze(t, files), "no-valid-copy"); got != want {
			t.Errorf("%s: %s, want %s", logs, got, want)
		}
	}
}

func TestATableDoesNotClearRetries(t *testing.T) {
	for replica, want := range map[string]report.Status{"i 0 r STARTED 1 1kb 10.0.0.3 c": report.Clear, "i 0 r UNASSIGNED": report.NotChecked} {
		if got := statusOf(analyze(t, testcase.Tree{"shards.txt": []byte(bIsPrimary + replica)}), "recovery-gave-up"); got != want {
			t.Errorf("%s: %s, want %s", replica, got, want)
		}
	}
}

func TestNoStallIsToldAcrossAHole(t *testing.T) {
	files, _ := caseOf(t, "opensearch/recovery-circuit-breaker")
	log := files["hot-3.log"]
	later := []byte("[2023-11-22T09:00:00,000][INFO ][o.e.m.j.JvmGcMonitorService] [hot-3] [gc][1] overhead\n")
	for older, want := range map[string]detectors.DataStatus{"hot-3.log.1": detectors.Stalled, "hot-3.log.2": detectors.Unknown} {
		if got := analyze(t, testcase.Tree{older: log, "hot-3.log": later}).Status(); got != want {
			t.Errorf("with %s: %s, want %s", older, got, want)
		}
	}
}

func TestCutStatsShowNoShardIntact(t *testing.T) {
	held := func(primary bool, node string, seqNo int) string {
		return fmt.Sprintf(`{"routing":{"state":"STARTED","primary":%t,"node":%q},"seq_no":{"max_seq_no":%d,"global_checkpoint":3},"retention_leases":{"primary_term":1}}`,
			primary, idOf(node), seqNo)
	}
	stats := `{"indices":{"i":{"shards":{"0":[` + held(true, "a", 9) + "," + held(false, "b", 3) + "]}}}}"
	for text, want := range map[string]detectors.DataStatus{stats: detectors.Behind, stats[:len(stats)-60]: detectors.Unknown} {
		if got := analyze(t, testcase.Tree{"stats.json": []byte(text)}).Status(); got != want {
			t.Errorf("%d bytes: %s, want %s", len(text), got, want)
		}
	}
}

func TestAFollowerIsJudgedByItsLatestStatus(t *testing.T) {
	const (
		syncing = `{"status":"SYNCING","follower_index":"i"}`
		paused  = `{"status":"PAUSED","reason":"AutoPaused: RetentionLeaseNotFoundException","follower_index":"i"}`
	)
	for name, c := range map[string]struct {
		first, second string
		dated         bool
		want          detectors.DataStatus
		repaired      bool
	}{
		"stopped last":   {syncing, paused, true, detectors.Stalled, false},
		"following last": {paused, syncing, true, detectors.Unknown, true},
		"undated":        {paused, syncing, false, detectors.Unknown, false},
		"undated too":    {syncing, paused, false, detectors.Unknown, false},
	} {
		files := testcase.Tree{"before/status.json": []byte(c.second), "after/status.json": []byte(c.first)}
		if c.dated {
			files["after/collect.txt"] = []byte("replforensics collect 1\ntime: 2025-03-01T10:00:00Z\n")
			files["before/collect.txt"] = []byte("replforensics collect 1\ntime: 2025-03-01T11:00:00Z\n")
		}
		if result := analyze(t, files); result.Status() != c.want || len(result.Findings) != 1 || result.Findings[0].Repaired != c.repaired {
			t.Errorf("%s: %s, want %s; repaired should be %t", name, outcomeOf(result), c.want, c.repaired)
		}
	}
}

func TestALoggerNamedAfterAShardIsNoNode(t *testing.T) {
	const record = "[2025-03-01T10:00:00,000][WARN ][o.o.g.G.InternalReplicaShardAllocator_ShardId=[[i][0]]] [a] failed to list shard\n"
	if nodes := analyze(t, testcase.Tree{"x.log": []byte(record)}).Nodes; len(nodes) != 1 || nodes[0].Name != "a" {
		t.Errorf("got %+v", nodes)
	}
}
