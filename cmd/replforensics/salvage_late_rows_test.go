package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
)

// b takes over, keeps the dead master a as its upstream, and writes a key of the rows that it lacks.
func TestSalvageDoesNotRecommendRowsThatWouldReplaceNewerWrites(t *testing.T) {
	const main, applier = "main/103/app.lua ", "main/110/applier/127.0.0.1:3301 "
	var log []byte
	for second, line := range []string{
		main + "C> Tarantool 2.6.0-0", main + "I> instance uuid " + w.UUID(2), main + "I> ready to accept requests",
		applier + "I> remote master " + w.UUID(1) + " at 127.0.0.1:3301 running Tarantool 2.6.0", applier + "I> subscribed",
		applier + "I> remote vclock {1: 5} local vclock {1: 5}", main + `I> set 'replication' configuration option to ["127.0.0.1:3301"]`,
		main + "I> set 'read_only' configuration option to true", applier + "I> can't read row",
		applier + "coio.cc:378 !> SystemError unexpected EOF when reading from socket", applier + "I> will retry every 1.00 second",
		main + "I> set 'read_only' configuration option to false",
	} {
		log = fmt.Appendf(log, "2026-03-02 16:00:%02d.000 [2] %s\n", second, line)
	}
	orders := []w.A{{1, "new", 10}, {2, "new", 20}}
	input := testcase.Tree{
		"a/5.snap": w.Snap(1, "{1: 5}", orders...), "a/5.xlog": w.Xlog(1, "{1: 5}", w.Rows(1, 6, setStatus(1, "paid"), setStatus(2, "paid"))),
		"b/5.snap": w.Snap(2, "{1: 5}", orders...), "b/b.log": log,
		"b/5.xlog": bytes.TrimSuffix(w.Xlog(2, "{1: 5}", w.Block(setStatus(1, "shipped").Encode(2, 1, 50))), []byte(w.End)),
	}.Write(t)
	for _, subject := range [][]string{nil, {"--finding", "tarantool-failover-behind"}} {
		got := call(t, append([]string{"salvage", input, "--format", "lua"}, subject...)...)
		mustMention(t, got.stderr, "may still arrive, and replace any newer write")
		mustMention(t, got.stdout, "-- FIRST: Do not start or reconnect a while", "says that its rows would replace newer")
		if strings.Contains(got.stdout+got.stderr, "better repair") {
			t.Errorf("%v: the late rows are recommended", subject)
		}
	}
}
