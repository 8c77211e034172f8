package replication_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/replication"
)

func TestOutages(t *testing.T) {
	const master = "aaaaaaaa-0000-4000-8000-000000000000"
	in := inmemory.Open(t, map[string]string{"replica.log": `2026-01-05 10:00:00.000 [7] main/103/init.lua C> Tarantool 2.6.0-0-g47aa4e01e
2026-01-05 10:00:01.000 [7] main/111/applier/repl@db1:3301 I> remote master ` + master + ` at 10.0.0.1:3301 running Tarantool 2.6.0
2026-01-05 10:00:01.000 [7] main/111/applier/repl@db1:3301 I> subscribed
2026-01-05 10:00:20.000 [7] main/111/applier/repl@db1:3301 I> can't read row
2026-01-05 10:00:20.000 [7] main/111/applier/repl@db1:3301 coio.cc:340 !> SystemError timed out: Connection timed out
2026-01-05 10:00:30.000 [7] main/111/applier/repl@db1:3301 I> subscribed
2026-01-05 10:00:40.000 [7] main/120/console/unix/: I> set 'replication' configuration option to []
`})
	outages := replication.ReadOutages(in, in.Nodes(timeline.Tarantool)[0])
	var got []string
	for _, o := range outages {
		got = append(got, fmt.Sprint(o.Cause, " ", o.From, " ", o.To))
	}
	want := []string{
		fmt.Sprint(replication.Silent, " 2026-01-05T10:00:16.000Z 2026-01-05T10:00:30.000Z"),
		fmt.Sprint(replication.Detached, " 2026-01-05T10:00:40.000Z "),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%s", diff)
	}
	if silent := outages[0]; outages.At(silent.From, &timeline.Node{ID: master}) != silent || outages.At(silent.From, &timeline.Node{ID: "another"}) != nil || outages.At(silent.To, nil) != nil {
		t.Error("an outage concerns its own upstream, until the next subscription")
	}
}
