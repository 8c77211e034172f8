package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/report"
	"github.com/replforensics/replforensics/internal/testcase"
)

// In this fixture the destination's clock is 90 s behind the source's.
func TestBucketHistoryPutsCausesFirst(t *testing.T) {
	t.Parallel()
	rest := succeed(t, "history", "--bucket", "1", testcase.Fixture("vshard", "healthy-clock-skew", "input"))
	for _, step := range []string{"active, created here", "sending to", "receiving from", "active, received from"} {
		var found bool
		if _, rest, found = strings.Cut(rest, step); !found {
			t.Fatalf("%q is missing or out of order", step)
		}
	}
}

func TestShardIndexChoosesTheShardedSpaces(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, "vshard/stray-rows")
	dir, index := files.Write(t), t.TempDir()
	for _, named := range []string{"bucket_id", "1"} {
		analyzeJSON(t, dir, "--index", index, "--shard-index", named).mustMatch(t, truth)
	}
	if got := analyzeJSON(t, dir, "--index", index, "--shard-index", "other"); !slices.Contains(got.withStatus(report.NotChecked), "vshard-stray-rows") {
		t.Errorf("with an index that no space has: %+v", got.Checks)
	}
}
