package triage

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/triage/ticket"
)

const surplus = "2026-03-02 16:28:%02d.702 [28202] main/158/vshard.rebalancer I> Total active bucket count is not equal to total. " +
	"Possibly a boostrap is not finished yet. Expected 3000, but found 3150\n"

func entriesOf(t testing.TB, files map[string]string) []ticket.Entry {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	queue, err := ticket.List([]string{folder}, nil, false)
	if err != nil {
		t.Fatal(err)
	}
	return queue.Entries
}

func run(t testing.TB, entries []ticket.Entry, signatures []*detectors.Detector) *Queue {
	t.Helper()
	queue, err := Run(t.Context(), entries, Options{Detectors: signatures})
	if err != nil {
		t.Fatal(err)
	}
	return queue
}

// Two polls after "balanced ok" confirm a doubling. They must be two, and of one ticket.
func TestWhatCountsAsTwoPolls(t *testing.T) {
	balanced := "2026-03-02 16:27:58.554 [28202] main/131/vshard.rebalancer I> The cluster is balanced ok. Schedule next rebalancing after 3600.000000 seconds\n"
	first, second := balanced+fmt.Sprintf(surplus, 3), fmt.Sprintf(surplus, 13)
	want := map[string]nullable{"both.txt": "confirmed", "first.txt": "suspected", "second.txt": "suspected", "quoted.txt": "suspected", "attached-too": "suspected"}
	queue := run(t, entriesOf(t, map[string]string{
		"both.txt":                first + "\nAnd later:\n\n" + second,
		"first.txt":               first,
		"second.txt":              second,
		"quoted.txt":              first + "\nAny news?\n\n> " + fmt.Sprintf(surplus, 3),
		"attached-too/ticket.txt": first,
		"attached-too/node.log":   first,
	}), catalog.Detectors)
	for _, result := range queue.Tickets {
		if result.Verdict != want[result.ID] || len(result.Findings) != 1 {
			t.Errorf("%s is %q with %d findings, want %q with one", result.ID, result.Verdict, len(result.Findings), want[result.ID])
		}
	}
}

func TestCutPasteIsReadToItsEndAndReported(t *testing.T) {
	body := "2026-03-02 16:27:50.554 [28202] main/103/init.lua I> ready to accept requests\n[...]\n" + fmt.Sprintf(surplus, 3)
	result := run(t, entriesOf(t, map[string]string{"a.txt": body}), catalog.Detectors).Tickets[0]
	if result.Verdict != "suspected" || len(result.Warnings) == 0 || result.Warnings[0].Message != cutWarning {
		t.Errorf("got %q with the warnings %v", result.Verdict, result.Warnings)
	}
}

func TestReplyComesFromTheSignaturesOwnDoc(t *testing.T) {
	own := &detectors.Detector{ID: "own-rule", System: "opensearch", Doc: detectors.Doc{
		Summary:  "The snapshot repository lock is never released",
		Symptoms: "Snapshots hang, and the repository stays locked by a snapshot that no longer exists.",
		Caution:  "Do not delete the repository.",
		Collect:  []detectors.Collection{{What: "the list of snapshots", From: "any node", Command: "curl localhost:9200/_snapshot"}},
	}}
	entries := entriesOf(t, map[string]string{"a.txt": "Subject: OpenSearch snapshots hang\n\nThe repository stays locked and the lock is never released."})
	result := run(t, entries, append([]*detectors.Detector{own}, catalog.Detectors...)).Tickets[0]
	for _, want := range []string{own.Doc.Summary, "not a finding", own.Doc.Caution, "the list of snapshots, from any node", "curl localhost:9200/_snapshot"} {
		if !strings.Contains(result.Request, want) {
			t.Errorf("the reply lacks %q:\n%s", want, result.Request)
		}
	}
}

func TestRuleOfNoSystemAsksForNoScript(t *testing.T) {
	own := &detectors.Detector{ID: "own-rule", Doc: detectors.Doc{Summary: "The snapshot repository lock is never released"}}
	result := run(t, entriesOf(t, map[string]string{"a.txt": "The snapshot repository lock is never released."}), []*detectors.Detector{own}).Tickets[0]
	if result.Verdict != lead || strings.Contains(result.Request, "replforensics collect") {
		t.Errorf("%s: %s", result.Verdict, result.Request)
	}
}

func TestWarningsNameTheTicketAsItIsRedacted(t *testing.T) {
	entries := entriesOf(t, map[string]string{"zqcorp/ticket.txt": "Please look.", "zqcorp/picture.png": "\x00\x01\x02\x03", "other.txt": "Hello."})
	queue, err := Run(t.Context(), entries, Options{Detectors: catalog.Detectors, Redact: true})
	if err != nil {
		t.Fatal(err)
	}
	if warnings := fmt.Sprint(queue.warnings()); !strings.Contains(warnings, "nothing in 1 attachment") || strings.Contains(warnings, "zqcorp") {
		t.Error(warnings)
	}
}

func TestReplyNamesTheErrorInTheLog(t *testing.T) {
	const header = "2024-08-21 15:40:09.511 [7302] main/111/applier/10.2.2.3:3301 "
	for want, log := range map[string]string{
		"ER_PROTOCOL":               header + "I> can't read row\n" + header + "applier.cc:1146 E> ER_PROTOCOL: Transaction id must be equal to LSN of the first row in the transaction.\n",
		"cannot explain: “the moon": header + "applier.cc:1146 E> the moon is in the wrong phase\n",
	} {
		result := run(t, entriesOf(t, map[string]string{"a.md": "# Odd\n\n" + log}), catalog.Detectors).Tickets[0]
		if !strings.Contains(result.Summary, want) || !strings.Contains(result.Request, want) {
			t.Errorf("want %q in both of:\n%s\n%s", want, result.Summary, result.Request)
		}
	}
}

// BenchmarkTextTickets triages 10,000 files of about 100 words, of which one in ten pastes a log.
func BenchmarkTextTickets(b *testing.B) {
	const count = 10_000
	examples, err := os.ReadFile(filepath.Join("wording", "testdata", "tuning.txt"))
	if err != nil {
		b.Fatal(err)
	}
	var bodies []string
	for line := range strings.Lines(string(examples)) {
		if _, body, ok := strings.Cut(line, " | "); ok {
			bodies = append(bodies, strings.Replace(body, " | ", "\n\n", 1))
		}
	}
	files := map[string]string{}
	for i := range count {
		text := "Subject: " + bodies[i%len(bodies)] + bodies[(i+1)%len(bodies)] + bodies[(i+2)%len(bodies)]
		if i%10 == 0 {
			text += "\n" + fmt.Sprintf(surplus, i%60)
		}
		files[fmt.Sprintf("case-%d.txt", i)] = text
	}
	entries := entriesOf(b, files)
	b.ReportAllocs()
	for b.Loop() {
		if err := run(b, entries, catalog.Detectors).WriteJSONL(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), "tickets/s")
}
