package xlog

import (
	"testing"

	"github.com/replforensics/replforensics/timeline"
)

// WatchDecoding shows each row that any Reader decodes to watch, until the test ends.
func WatchDecoding(t *testing.T, watch func(*timeline.Row)) {
	testHookDecoded = watch
	t.Cleanup(func() { testHookDecoded = nil })
}
