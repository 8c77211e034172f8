package tarantool_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
)

func TestEmptyStart(t *testing.T) {
	const newInstance, newSet = "99999999-0000-4000-8000-000000000009", "88888888-0000-4000-8000-000000000008"
	startsAnew := func(instance int, log []byte, lines ...string) []byte {
		for i, line := range slices.Concat([]string{
			"C> Tarantool 2.6.0-0", "I> instance uuid " + newInstance, fmt.Sprintf("I> binary: bound to 127.0.0.1:330%d", instance),
		}, lines) {
			log = fmt.Appendf(log, "2026-03-02 17:00:%02d.000 [9] main/103/app.lua %s\n", i, line)
		}
		return log
	}
	founds := []string{"I> initializing an empty data directory", "I> cluster uuid " + newSet, "I> ready to accept requests"}
	inSet := []string{"I> cluster uuid " + w.UUID(1000), "I> assigned id 1 to replica " + w.UUID(1), "I> assigned id 2 to replica " + w.UUID(2)}
	rows := w.Rows(1, 7, add(1))
	followed := without(story(rows, rows, inSet, followsA, readOnly, losesA), "a/")
	emptied := with(followed, testcase.Tree{"a/a.log": startsAnew(1, serverLog(1, inSet...), founds...)})
	promotedLog := serverLog(2, slices.Concat(inSet, followsA, readOnly, losesA, detaches, writable)...)
	for name, c := range map[string]struct {
		files testcase.Tree
		want  string
	}{
		"a master":               {emptied, "lost [1] [2] empty-start"},
		"from the logs alone":    {without(emptied, "b/5."), "lost empty-start"},
		"without the master's":   {followed, "unknown"},
		"a read-only newcomer":   {with(followed, testcase.Tree{"a/a.log": startsAnew(1, serverLog(1, inSet...), slices.Concat(founds, readOnly)...)}), "unknown"},
		"a promoted replica":     {with(without(story(rows, nil), "b/"), testcase.Tree{"b/b.log": startsAnew(2, promotedLog, founds...)}), "lost [1] [2] empty-start"},
		"a replica that is idle": {with(without(story(rows, nil), "b/"), testcase.Tree{"b/b.log": startsAnew(2, serverLog(2, slices.Concat(inSet, followsA, readOnly)...), founds...)}), "unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			answer := analyze(t, c.files)
			if got := outline(answer); got != c.want {
				t.Errorf("got %q, want %q: %s", got, c.want, answer.Data[0].Summary)
			}
		})
	}
}
