package moment

import (
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

func at(t testing.TB, text string) timeline.Time {
	parsed, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		t.Fatal(err)
	}
	return timeline.TimeOf(parsed)
}

func TestParse(t *testing.T) {
	overnight := timeline.Period{From: at(t, "2026-03-02T16:00:00Z"), To: at(t, "2026-03-03T02:00:00Z")}
	for _, c := range []struct {
		text, from string
		length     time.Duration
	}{
		{"2026-03-02T16:24:20Z", "2026-03-02T16:24:20Z", time.Second},
		{"2026-03-02 16:24:20 UTC", "2026-03-02T16:24:20Z", time.Second},
		{"2026-03-02 16:24:20.123", "2026-03-02T16:24:20.123Z", time.Millisecond},
		{"[2026-03-02T16:24:20,120]", "2026-03-02T16:24:20.12Z", time.Millisecond},
		{"2026-03-02T17:24:20+01:00", "2026-03-02T16:24:20Z", time.Second},
		{"2026-03-02 10:54 -0530", "2026-03-02T16:24:00Z", time.Minute},
		{"2026/3/2 19:24 utc+3", "2026-03-02T16:24:00Z", time.Minute},
		{"2026-03-02", "2026-03-02T00:00:00Z", 24 * time.Hour},
		{"2026-03-29 Europe/Berlin", "2026-03-28T23:00:00Z", 23 * time.Hour},
		{"16:24", "2026-03-02T16:24:00Z", time.Minute},
		{"1:30:05", "2026-03-03T01:30:05Z", time.Second},
		{"01:30+09:00", "2026-03-02T16:30:00Z", time.Minute},
		{"1772468660", "2026-03-02T16:24:20Z", time.Second},
		{"1772468660123", "2026-03-02T16:24:20.123Z", time.Millisecond},
		{"1772468660.5", "2026-03-02T16:24:20.5Z", 100 * time.Millisecond},
	} {
		got, err := Parse(c.text, overnight)
		if want := (timeline.Period{From: at(t, c.from), To: at(t, c.from).Add(c.length - 1)}); err != nil || got != want {
			t.Errorf("Parse(%q) = %v, %v; want %v", c.text, got, err, want)
		}
	}
}

func TestParseNamesTheCause(t *testing.T) {
	week := timeline.Period{From: at(t, "2026-03-02T16:00:00Z"), To: at(t, "2026-03-09T02:00:00Z")}
	for text, want := range map[string]string{
		"":                     "is not a time",
		"yesterday":            "is not a time",
		"02/03/2026":           "is not a time",
		"2026-02-30":           "no such date",
		"2026-03-02 24:00":     "no such time of day",
		"2026-03-02 16:24 CST": `"CST" is no zone`,
		"2026-03-02 4:24 PM":   `"PM" is no zone`,
		"16:24":                "needs a date: the input runs from 2026-03-02T16:00:00.000Z",
	} {
		if _, err := Parse(text, week); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q): %v; want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2026-03-02T17:24:20.5+01:00", "16:24", "1772468660123", "1970-01-01"} {
		f.Add(seed)
	}
	input := timeline.Period{From: at(f, "2026-03-02T16:00:00Z"), To: at(f, "2026-03-03T02:00:00Z")}
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := Parse(text, input); err == nil && (!span.From.Known() || span.To < span.From) {
			t.Errorf("Parse(%q) = %d to %d", text, span.From, span.To)
		}
	})
}
