package wording

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/timeline"
)

const noLead = "none"

type example struct{ want, title, body string }

func examplesIn(t *testing.T, name string) (examples []example) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(content)) {
		if fields := strings.SplitN(line, " | ", 3); !strings.HasPrefix(line, "#") {
			examples = append(examples, example{fields[0], fields[1], fields[2]})
		}
	}
	return examples
}

func leadOf(finder *Finder, title, prose string, logged ...timeline.System) string {
	if lead, ok := finder.Find(title, prose, logged); ok {
		return lead.Detector.ID
	}
	return noLead
}

func TestAccuracy(t *testing.T) {
	const courtesies = "Hello team,\n\nI write for the platform group of our retail division, and have copied my manager because this blocks " +
		"our quarterly release. We run Ubuntu in two availability zones.\n\n%s\n\nWe are available for a call until five.\n\n" +
		"This message is confidential. If you have received it in error, please notify the sender and delete it."
	finder := NewFinder(catalog.Detectors)
	for _, set := range []struct {
		name, file, frame string
		right, falseLeads int // as measured; docs/triage.md gives them
	}{
		{"tuning", "tuning.txt", "%s", 697, 7},
		{"courtesies", "tuning.txt", courtesies, 690, 7},
		{"paraphrases", "paraphrases.txt", "%s", 80, 1},
		{"held-out", "held-out.txt", "%s", 118, 1},
	} {
		t.Run(set.name, func(t *testing.T) {
			examples := examplesIn(t, set.file)
			var missed, mistaken, invented, unrelated int
			for _, e := range examples {
				if e.want == noLead {
					unrelated++
				}
				lead, _ := finder.Find(e.title, fmt.Sprintf(set.frame, e.body), nil)
				got := noLead
				if lead.Detector != nil {
					got = lead.Detector.ID
				}
				switch {
				case got == e.want:
					continue
				case got == noLead:
					missed++
				case e.want == noLead:
					invented++
				default:
					mistaken++
				}
				if set.file != "held-out.txt" { // whoever sees its misses tunes on them
					t.Logf("%s: got %s %q, want %s", e.title, got, lead.Words, e.want)
				}
			}
			right := len(examples) - missed - mistaken - invented
			t.Logf("%d of %d right; %d missed, %d taken for another signature, %d of %d unrelated got a lead", right, len(examples), missed, mistaken, invented, unrelated)
			if right < set.right || invented > set.falseLeads {
				t.Errorf("want at least %d right, and a lead for at most %d unrelated", set.right, set.falseLeads)
			}
		})
	}
}

func TestMechanismsAreThoseOfTheCatalog(t *testing.T) {
	var described, all []string
	for _, mechanism := range builtIn().mechanisms {
		described = append(described, mechanism.signature)
	}
	for _, signature := range catalog.Detectors {
		if slices.Contains(systems, signature.System) { // the others go by their Symptoms
			all = append(all, signature.ID)
		}
	}
	slices.Sort(described)
	if diff := cmp.Diff(slices.Sorted(slices.Values(all)), slices.Compact(described)); diff != "" {
		t.Errorf("(-catalog +language/):\n%s", diff)
	}
}

func TestLeadNeedsTheWholeMechanismAsAFact(t *testing.T) {
	const done, made, seen = "We added a Couchbase node. ", "Then we created the collection on the target. ", "Documents are missing."
	finder := NewFinder(catalog.Detectors)
	lead, _ := finder.Find("", done+made+seen, nil)
	if want := []string{"added ... node", "created collection", "missing"}; !slices.Equal(lead.Words, want) {
		t.Errorf("the words are %q, want %q", lead.Words, want)
	}
	for _, prose := range []string{
		done + made, done + seen, made + seen,
		done + made + "No documents are missing.",
		done + made + "Could documents be missing?",
		"We plan to add a Couchbase node. " + made + seen,
		"We never added a Couchbase node. " + made + seen,
		done + review(40) + made + review(40) + seen,
	} {
		if got := leadOf(finder, "", prose); got != noLead {
			t.Errorf("%.200q gets %s", prose, got)
		}
	}
}

func TestResemblanceNeedsTroubleThatIsNotHarmless(t *testing.T) {
	const done = "During a partition we promoted another Tarantool node while the former leader kept confirming synchronous transactions. "
	finder := NewFinder(catalog.Detectors)
	lead, ok := finder.Find("", done+"They now reject one another.", nil)
	if !ok || lead.Detector.ID != "tarantool-split-brain" || !slices.Contains(lead.Words, "partition") {
		t.Errorf("got %+v, want a split brain that rests on the partition", lead)
	}
	for _, prose := range []string{done, done + "They now reject one another, as intended."} {
		if got := leadOf(finder, "", prose); got != noLead {
			t.Errorf("%q gets %s", prose, got)
		}
	}
}

func TestBucketCountsAreCompared(t *testing.T) {
	finder := NewFinder(catalog.Detectors)
	for count, want := range map[string]string{"3,012": "vshard-doubled-bucket", "2988": "vshard-lost-bucket", "3000": noLead, "751": noLead} {
		if got := leadOf(finder, "vshard", "We see "+count+" of 3000 buckets."); got != want {
			t.Errorf("%s: got %s, want %s", count, got, want)
		}
	}
}

func TestFaultsInALanguageFileAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"event a: @b":             "not defined",
		"event a: x\nthing a: y":  "twice",
		"event a: the x":          "never match",
		"event a: x *":            "must start and end",
		"event a: x\nlead id: !a": "needs no cue",
		"cue a: x":                "neither",
	} {
		if err := (&language{symbols: map[string]symbol{}}).read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// review is a thread of so many replies, each with a bot's notice and a remark on the code.
func review(replies int) string {
	remarks := []string{
		"Please move this helper next to its caller and give it a clearer name.",
		"The new test hangs on my machine now and then, and the error is ignored.",
		"A comment is missing here; the argument is not used anywhere else.",
		"I would rather keep the old signature, so that the backport stays small.",
	}
	var thread strings.Builder
	for i := range replies {
		fmt.Fprintf(&thread, "Build %d failed on commit %x7. Is the failure a flaky test?\n\n", i, i)
		fmt.Fprintf(&thread, "In %s: %s\n\n", strings.Repeat("x", 2+i), remarks[i%len(remarks)])
	}
	return thread.String()
}

func TestOpeningDecidesAThread(t *testing.T) {
	const (
		doubled = "After a master switch in the middle of rebalancing one bucket is active on two replicasets.\n\n"
		aside   = "Once a bucket stayed in the receiving state for hours after a timeout, until recovery reached the sender.\n\n"
	)
	finder := NewFinder(catalog.Detectors)
	for name, test := range map[string]struct{ title, prose, want string }{
		"bots and remarks":        {"", doubled + review(60), "vshard-doubled-bucket"},
		"a sibling in a reply":    {"", doubled + review(20) + aside + review(40), "vshard-doubled-bucket"},
		"another product in one":  {"", doubled + review(20) + "MongoDB keeps a version for this.", "vshard-doubled-bucket"},
		"a fault only in a reply": {"vshard", review(40) + aside + review(60), "vshard-stuck-transfer"},
		"writes after a hand-off": {
			"Block writes during the forced sync",
			"With segrep, a write can still reach the old primary while the shard is relocated.\n\n" + review(30),
			"opensearch-segment-conflict",
		},
		"a delayed message": {
			"A late packet duplicates a bucket",
			"The send times out and the bucket goes to a third replicaset. Then the first message arrives, the bucket is RECEIVING, and recovery activates it.",
			"vshard-doubled-bucket",
		},
	} {
		if got := leadOf(finder, test.title, test.prose); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestProductDecides(t *testing.T) {
	const story = "The master lost the end of its WAL in a power cut, and the replica is ahead of it."
	finder := NewFinder(catalog.Detectors)
	for _, test := range []struct {
		title  string
		logged []timeline.System
		want   string
	}{
		{"Rows lost", nil, "tarantool-lost-wal-tail"},
		{"PostgreSQL", nil, noLead},
		{"Couchbase", nil, noLead},
		{"Kafka consumers write to Tarantool", nil, "tarantool-lost-wal-tail"},
		{"Kafka consumers complain", []timeline.System{timeline.Tarantool}, "tarantool-lost-wal-tail"},
	} {
		if got := leadOf(finder, test.title, story, test.logged...); got != test.want {
			t.Errorf("%q with logs of %v: got %s, want %s", test.title, test.logged, got, test.want)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add("Doubled buckets", "They didn't arrive. VBTasksMap: no… x_1")
	finder := NewFinder(catalog.Detectors)
	f.Fuzz(func(t *testing.T, title, prose string) {
		if lead, ok := finder.Find(title, prose, nil); ok && len(lead.Words) == 0 {
			t.Errorf("a lead without words: %+v", lead)
		}
	})
}
