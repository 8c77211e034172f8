package identity

import (
	"testing"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

func TestOffsetsFollowTheTightestMeasurements(t *testing.T) {
	a, b, c, apart := &timeline.Node{}, &timeline.Node{}, &timeline.Node{}, &timeline.Node{}
	nodes := []*timeline.Node{a, b, c, apart}
	setOffsets(nodes, []skew{
		{a: a, b: c, lead: time.Hour, margin: time.Minute},
		{a: c, b: b, lead: -20 * time.Second, margin: time.Second},
		{a: a, b: b, lead: 10 * time.Second, margin: 2 * time.Second},
	})
	for i, want := range []time.Duration{-10 * time.Second, 0, 20 * time.Second, 0} {
		if got := nodes[i].Clock.Offset; got != want {
			t.Errorf("node %d is %s ahead, want %s", i, got, want)
		}
	}
}
