package main

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

func healthyCases(t *testing.T) []incidentCase {
	return slices.DeleteFunc(allCases(t), func(c incidentCase) bool {
		faulty := slices.ContainsFunc(c.truth.Answer.Status, func(status string) bool { return detectors.DataStatus(status).Compare(detectors.Unknown) < 0 })
		return len(c.truth.Findings) > 0 || faulty || len(c.truth.Answer.Cite) > 0 || strings.HasSuffix(c.name, "-healed")
	})
}

// analyzeRemains returns nil if nothing recognisable is left.
func analyzeRemains(t *testing.T, files testcase.Tree) *analysis {
	t.Helper()
	got := call(t, "analyze", "--format", "json", files.Write(t))
	if got.exit == exitCannotRun && strings.Contains(got.stderr, "nothing in the input was recognised") {
		return nil
	}
	return analysisOf(t, got.stdout+got.stderr)
}

func TestLosingEvidenceConfirmsNothing(t *testing.T) {
	const rounds = 12
	for _, c := range healthyCases(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			files, dice := testcase.ReadTree(t, c.input).Gunzipped(), diceFor(t)
			for round := range rounds {
				remains, victim := maps.Clone(files), pick(files, dice)
				cut, loss := dice.IntN(len(files[victim])+1), []string{"all", "the end", "the start"}[round%3]
				switch loss {
				case "all":
					delete(remains, victim)
				case "the end":
					remains[victim] = files[victim][:cut]
				default:
					remains[victim] = files[victim][cut:]
				}
				if got := analyzeRemains(t, remains); got != nil && got.Count(detectors.Confirmed) > 0 {
					t.Errorf("without %s of %s (cut at %d): %s", loss, victim, cut, got.Findings[0].Title)
				}
			}
		})
	}
}

// sharesIdentity reports whether two cases are runs of one cluster, whose
// mixture is a single story that contradicts itself.
func sharesIdentity(a, b *analysis) bool {
	return slices.ContainsFunc(a.Nodes, func(node report.Node) bool {
		return node.ID != "" && slices.ContainsFunc(b.Nodes, func(other report.Node) bool { return other.ID == node.ID })
	})
}

func TestTwoHealthyClustersAreNoIncident(t *testing.T) {
	// xdcrDiffer's output does not name its replication, so beside another it rules out nothing.
	cases := slices.DeleteFunc(healthyCases(t), func(c incidentCase) bool { return c.name == "xdcr/healthy-target-failover-own-writes" })
	for i, a := range cases {
		// Neighbours in the list are of one system, and so the easiest to confuse.
		for _, b := range cases[i+1 : min(i+4, len(cases))] {
			t.Run(a.name+"+"+b.name, func(t *testing.T) {
				t.Parallel()
				for _, finding := range analyzeJSON(t, a.input, b.input).Findings {
					if !sharesIdentity(a.analysis(t), b.analysis(t)) {
						t.Errorf("%s %s: %s", finding.Verdict, finding.Detector, finding.Title)
					}
				}
			})
		}
	}
}
