package logtext

import (
	"strings"
	"testing"

	"github.com/replforensics/replforensics/timeline"
)

func TestFilteredLogs(t *testing.T) {
	info := func(logger, message string) string {
		return "[2026-12-25T16:26:11,278][INFO ][o.o." + logger + "] [node-1] " + message + "\n"
	}
	const failure = "[2026-12-25T16:27:12,724][ERROR][o.o.i.s.IndexShard] [node-1] no checkpoint\n"
	const tarantool = "2026-12-25 16:27:04.585 [27312] main/112/main I> "
	started := info("n.Node", "started")
	sharing := func(word string) string {
		return strings.Repeat(info("a.A", "updating "+word)+info("b.B", "creating "+word)+info("c.C", "closing "+word), 2)
	}
	for text, want := range map[string]bool{
		started + failure: false,
		info("n.Node", "JVM arguments [-XX:+HeapDumpOnOutOfMemoryError]") + failure: true,
		sharing("index"): false,
		strings.Repeat(info("a.A", "recovered [0]")+info("b.B", "failed [an unrecoverable fault]")+info("c.C", "finalizing recovery"), 2): true,
		strings.Repeat(info("a.A", "updating carts")+info("b.B", "[carts][0] creating")+info("c.C", "[carts/x] closed"), 2):               false,
		sharing("orders"):                                   true,
		started + "--\n" + started:                          true,
		failure + "\tat a.B\n--\n\tat c.D\n" + started:      true,
		started + "...\n" + started:                         true,
		started + "=== snip ===\n" + started:                true,
		started + "\t[snip]\n" + started:                    true,
		started + "[...]\n" + started:                       true,
		started + "<snip>\n" + started:                      true,
		started + "[... 500 lines omitted ...]\n" + started: true,
		failure + "\t... 12 more\n" + started:               false,
		tarantool + "---\nstatus: running\n...\n":           false,
	} {
		if got := FlawOf(new(Splitter).Split([]byte(text), 1)).Cause == timeline.Filtered; got != want {
			t.Errorf("got %v for\n%s", got, text)
		}
	}
}

func TestCutLines(t *testing.T) {
	for width, want := range map[int]timeline.GapCause{80: timeline.Cut, 200: ""} {
		var text strings.Builder
		for _, message := range []string{"started", "loaded module analysis-common from disk", "publish address is 10.0.0.1:9300, bound", "using one data path, which is mounted"} {
			line := "[2026-12-25T16:26:11,278][INFO ][o.o.n.Node] [node-1] " + message
			text.WriteString(line[:min(width, len(line))] + "\n")
		}
		if got := FlawOf(new(Splitter).Split([]byte(text.String()), 1)).Cause; got != want {
			t.Errorf("at column %d: got %q, want %q", width, got, want)
		}
	}
}
