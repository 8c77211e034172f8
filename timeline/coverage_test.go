package timeline

import (
	"strings"
	"testing"
	"time"
)

var noon = TimeOf(time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC))

func minute(n int) Time { return noon.Add(time.Duration(n) * time.Minute) }

// logAt is a file with one stream, between two minutes after noon.
func logAt(path string, from, to int, changes ...func(*Stream)) *Stream {
	stream := &Stream{Source: &Source{Path: path}, Writer: "4711", First: Stamp{Wall: minute(from), Form: Zoned}, Last: Stamp{Wall: minute(to), Form: Zoned}}
	stream.Source.Streams = []*Stream{stream}
	for _, change := range changes {
		change(stream)
	}
	return stream
}

func TestHolesOfALog(t *testing.T) {
	const day = 24 * 60
	otherPid := func(s *Stream) { s.Writer = "4712" }
	starts := func(s *Stream) { s.Starts = true }
	full := func(s *Stream) { s.Records = 400_000 }
	json := func(s *Stream) { s.Format = "json" }
	logged := func(level Level) func(*Stream) { return func(s *Stream) { s.Levels = s.Levels.With(level) } }
	filtered := func(s *Stream) { s.Flaws = []Flaw{{Cause: Filtered}} }
	for name, c := range map[string]struct {
		logs      []*Stream
		empty     []string
		heartbeat time.Duration
		want      string
	}{
		"numbers in a row":        {logs: []*Stream{logAt("a.log.2.gz", 0, 1), logAt("a.log.1", 90, 91), logAt("a.log", 500, 501)}},
		"numbers that count up":   {logs: []*Stream{logAt("a.log.1", 0, 1), logAt("a.log.2", 90, 91), logAt("a.log", 91, 92)}},
		"files of one instant":    {logs: []*Stream{logAt("a.log", 0, 1), logAt("a.log.1", 0, 0), logAt("a.log.2", 0, 0)}},
		"a number left out":       {logs: []*Stream{logAt("a.log.2", 0, 1), logAt("a.log", 1, 2)}, want: "from a: the log files between a.log.2 and a.log"},
		"empty numbers":           {logs: []*Stream{logAt("a.log.4", 0, 1), logAt("a.log.2", 90, 91), logAt("a.log", 500, 501)}, empty: []string{"a.log.3.gz", "a.log.1"}},
		"one empty, one left out": {logs: []*Stream{logAt("a.log.3", 0, 1), logAt("a.log", 1, 2)}, empty: []string{"a.log.2", "b.log.1"}, want: "from a: the log files between a.log.3 and a.log"},
		"an empty day":            {logs: []*Stream{logAt("a.log-20260302", 0, 1), logAt("a.log", day+60, day+61)}, empty: []string{"a.log-20260303"}},
		"an empty current file":   {logs: []*Stream{logAt("a.log.1", 0, 1)}, empty: []string{"a.log"}},
		"no current file":         {logs: []*Stream{logAt("a.log.1", 0, 1)}, want: "from a: the log files that follow a.log.1"},
		"days in a row":           {logs: []*Stream{logAt("a.log-20260302", 0, 1), logAt("a.log", 700, 701)}},
		"a day left out":          {logs: []*Stream{logAt("a.log-20260302", 0, 1), logAt("a.log", 2*day, 2*day)}, want: "from a: the log files between a.log-20260302 and a.log"},
		"a part of a day":         {logs: []*Stream{logAt("a-2026-03-02-1.log", 0, 1), logAt("a-2026-03-02-3.log", 1, 2), logAt("a.log", 2, 3)}, want: "from a: the log files between a-2026-03-02-1.log and a-2026-03-02-3.log"},
		"the last part of today":  {logs: []*Stream{logAt("a-2026-03-02-1.log", 0, 1), logAt("a.log", 30, 31)}, want: "from a: the log files between a-2026-03-02-1.log and a.log"},
		"the last part of a day":  {logs: []*Stream{logAt("a-2026-03-02-1.log", 0, 1, full), logAt("a.log", 721, 722)}, want: "from a: the log files between a-2026-03-02-1.log and a.log"},
		"a quiet evening":         {logs: []*Stream{logAt("a-2026-03-02-1.log", 0, 1), logAt("a.log", 721, 722)}},
		"names that tell nothing": {logs: []*Stream{logAt("x", 0, 1), logAt("y", 1, 2), logAt("z", 9, 10)}, want: "from a: the log files between y and z"},
		"a restart between files": {logs: []*Stream{logAt("a.log.1", 0, 1), logAt("a.log", 5, 6, otherPid, starts)}},
		"a restart in no file":    {logs: []*Stream{logAt("a.log.1", 0, 1), logAt("a.log", 5, 6, otherPid)}, want: "from a: the log files between a.log.1 and a.log"},
		"missed heartbeats":       {logs: []*Stream{logAt("a.log.1", 0, 1), logAt("a.log", 2, 3)}, heartbeat: 10 * time.Second, want: "from a: the log files between a.log.1 and a.log"},
		"a twin fills the hole":   {logs: []*Stream{logAt("a.log.2", 0, 1), logAt("a.log", 5, 6), logAt("a.json", 0, 6, json)}},
		"an excerpt alone":        {logs: []*Stream{logAt("grep.txt", 1, 2, filtered)}, want: "from a: the whole of grep.txt, as the server wrote it"},
		"an excerpt beside it":    {logs: []*Stream{logAt("grep.txt", 1, 2, filtered), logAt("a.log", 0, 3, full)}},
		"twins, both filtered":    {logs: []*Stream{logAt("a.log", 1, 2, filtered), logAt("a.json", 1, 2, json)}, want: "from a: the whole of a.log, as the server wrote it"},
		"no INFO records":         {logs: []*Stream{logAt("a.log", 1, 2, logged(Warn))}, want: "from a: its whole log, at the default level"},
		"a file without them":     {logs: []*Stream{logAt("a.log.1", 0, 1, logged(Info)), logAt("a.log", 1, 2, logged(Warn))}},
	} {
		var remedies []string
		for _, hole := range (&Node{Name: "a", Streams: c.logs, EmptyLogs: c.empty, Heartbeat: c.heartbeat}).Coverage().Holes {
			remedies = append(remedies, hole.Remedy())
		}
		if got := strings.Join(remedies, "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGapOfAPeriod(t *testing.T) {
	side := logAt("slow.log", 0, 99, func(s *Stream) { s.Side = true })
	coverage := (&Node{Streams: []*Stream{logAt("a.log.2", 10, 20), logAt("a.log", 30, 40), side}}).Coverage()
	for period, want := range map[Period]GapCause{
		{minute(10), minute(20)}: "",
		{minute(30), 0}:          "",
		{minute(5), minute(15)}:  BeginsLater,
		{minute(15), minute(35)}: MissingFile,
		{minute(35), minute(45)}: EndsEarlier,
		{minute(45), 0}:          EndsEarlier,
		{}:                       MissingFile,
	} {
		if gap, _ := coverage.Gap(period); gap.Cause != want {
			t.Errorf("%v: got %q, want %q", period, gap.Cause, want)
		}
	}
	if gap, _ := (&Node{Streams: []*Stream{side}}).Coverage().Gap(Period{}); gap.Cause != NoLog {
		t.Errorf("a side log alone: got %q", gap.Cause)
	}
}
