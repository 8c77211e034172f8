package main

import (
	"strings"
	"testing"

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
