package replforensics_test

import (
	"strings"
	"testing"

	"github.com/replforensics/replforensics"
	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
)

func TestAnalyzeMasksCredentialsInWhatADetectorCouldNotCheck(t *testing.T) {
	careless := &detectors.Detector{ID: "careless", System: timeline.XDCR, Run: func(pass *detectors.Pass) {
		pass.Unchecked("no log of replicator:hunter2@db-2:3301")
	}}
	options := replforensics.Options{Paths: []string{"fixtures/xdcr/idle-target-failover/input"}, IndexDir: t.TempDir()}
	answer, err := replforensics.Analyze(t.Context(), options, careless)
	if err != nil {
		t.Fatal(err)
	}
	if said := answer.Checks[0].Reason; !strings.Contains(said, "replicator:***@db-2") {
		t.Errorf("the check says %q", said)
	}
}
