package wording

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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

func leadOf(ranker *Ranker, title, prose string, logged ...timeline.System) string {
	if lead, ok := ranker.Rank(title, prose, logged); ok {
		return lead.Detector.ID
	}
	return noLead
}

func TestAccuracy(t *testing.T) {
	const courtesies = "Hello team,\n\nI write for the platform group of our retail division, and have copied my manager because this blocks " +
		"our quarterly release. We run Ubuntu in two availability zones.\n\n%s\n\nWe are available for a call until five.\n\n" +
		"This message is confidential. If you have received it in error, please notify the sender and delete it."
	ranker := NewRanker(catalog.Detectors)
	for _, set := range []struct {
		name, file, frame string
		atLeast           float64
	}{
		{"tuning", "tuning.txt", "", 0.92},
		{"tuning, amid courtesies", "tuning.txt", courtesies, 0.9},
		{"held out", "held-out.txt", "", 0.85},
	} {
		examples := examplesIn(t, set.file)
		var missed, mistaken, invented int
		for _, e := range examples {
			switch got := leadOf(ranker, e.title, strings.Replace(cmp.Or(set.frame, "%s"), "%s", e.body, 1)); {
			case got == e.want:
			case got == noLead:
				missed++
			case e.want == noLead:
				invented++
			default:
				mistaken++
			}
		}
		right := len(examples) - missed - mistaken - invented
		t.Logf("%s: %d of %d right; %d missed, %d mistaken for another signature, %d leads where none is due", set.name, right, len(examples), missed, mistaken, invented)
		if float64(right) < set.atLeast*float64(len(examples)) {
			t.Errorf("%s: fewer than %.0f%% are right", set.name, 100*set.atLeast)
		}
	}
}

func TestEachSignatureIsFoundByItsOwnMechanism(t *testing.T) {
	ranker := NewRanker(catalog.Detectors)
	for _, signature := range catalog.Detectors {
		if got := leadOf(ranker, signature.Doc.Summary, signature.Doc.Mechanism); got != signature.ID {
			t.Errorf("%s is taken for %s", signature.ID, got)
		}
	}
}

func TestLongThreadIsJudgedByItsSubject(t *testing.T) {
	thread := "After a power cut the master came back without its last transactions, although the replica had them, and then it reused their LSNs.\n\n"
	for _, aside := range examplesIn(t, "tuning.txt") {
		if aside.want == noLead && strings.Contains(aside.body, "Tarantool") {
			thread += aside.body + "\n\n"
		}
	}
	if got := leadOf(NewRanker(catalog.Detectors), "Re: [PATCH] resend lost rows to the master", thread); got != "tarantool-lost-wal-tail" {
		t.Errorf("got %s", got)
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
	ranker := NewRanker(catalog.Detectors)
	for name, test := range map[string]struct{ title, prose, want string }{
		"bots and remarks":        {"", doubled + review(60), "vshard-doubled-bucket"},
		"a sibling in a reply":    {"", doubled + review(20) + aside + review(40), "vshard-doubled-bucket"},
		"another product in one":  {"", doubled + review(20) + "MongoDB keeps a version for this.", "vshard-doubled-bucket"},
		"a fault only in a reply": {"vshard", review(40) + aside + review(60), "vshard-stuck-transfer"},
		"a hint only in a reply":  {"vshard: tidy the test helpers", review(40) + "A bucket may stay sending after a timeout.\n\n" + review(60), noLead},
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
		if got := leadOf(ranker, test.title, test.prose); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestNoticesThatDifferInNumbersCountOnce(t *testing.T) {
	read := readText("Builds", "Build 7 failed on 3fa9.\n\nBuild 8 failed on c0de.\n\nBuild 9 passed.")
	if len(read.sentences) != 2 {
		t.Errorf("got %d sentences, want 2", len(read.sentences))
	}
}

func TestHeadline(t *testing.T) {
	for prose, want := range map[string]string{
		"Doubled buckets\n\nSince Monday.":    "Doubled buckets",
		"Hello team,\n\nSince Monday.":        "",
		"We lost rows\nlast night\n\nWhy so?": "",
	} {
		if got := headline(prose); got != want {
			t.Errorf("%q: got %q, want %q", prose, got, want)
		}
	}
}

func TestProductDecides(t *testing.T) {
	const story = "The master lost the end of its WAL in a power cut, and the replica is ahead of it."
	ranker := NewRanker(catalog.Detectors)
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
		if got := leadOf(ranker, test.title, story, test.logged...); got != test.want {
			t.Errorf("%q with logs of %v: got %s, want %s", test.title, test.logged, got, test.want)
		}
	}
}

func TestTerms(t *testing.T) {
	for text, test := range map[string]struct{ has, lacks string }{
		"The rows never arrived":            {"missing", "no missing"},
		"No documents are missing":          {"no missing", "missing"},
		"No crash, but rows were lost":      {"missing", "crash"},
		"We added two more servers":         {"new-node", ""},
		"GetLastPersistedManifests":         {"manifest", ""},
		"see https://example.com/lost-rows": {"", "missing"},
		"The LSNs":                          {"seqno", ""},
	} {
		terms := []string{""}
		for _, mention := range language().read(strings.Fields(text)).mentions {
			terms = append(terms, mention.term)
		}
		if !slices.Contains(terms, test.has) || slices.Contains(terms[1:], test.lacks) {
			t.Errorf("%q gives %q; want %q and not %q", text, terms[1:], test.has, test.lacks)
		}
	}
}

// A stem that two terms claim, or a phrase that [skip] reduces to a word, would match where it should not.
func TestThesaurusIsUnambiguous(t *testing.T) {
	for name, body := range sections(thesaurus) {
		if !slices.Contains([]role{common, harm, event, thing}, role(name)) {
			continue
		}
		for term, spelling := range spellings(body) {
			if got := language().words[stem(spelling)]; !strings.Contains(spelling, " ") && got.term != cmp.Or(term, stem(spelling)) {
				t.Errorf("%q in [%s] is taken for %q", spelling, name, got.term)
			}
		}
	}
	for _, phrases := range language().phrases {
		for _, phrase := range phrases {
			if len(phrase.terms) < 2 || phrase.terms[0] == gapMark || phrase.terms[len(phrase.terms)-1] == gapMark {
				t.Errorf("a phrase of %q is only %q", phrase.term, phrase.terms)
			}
		}
	}
}

func FuzzRank(f *testing.F) {
	f.Add("Doubled buckets", "They didn't arrive. VBTasksMap: no… x_1")
	ranker := NewRanker(catalog.Detectors)
	f.Fuzz(func(t *testing.T, title, prose string) {
		if lead, ok := ranker.Rank(title, prose, nil); ok && len(lead.Words) == 0 {
			t.Errorf("a lead without words: %+v", lead)
		}
	})
}
