package incident_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/timeline"
)

// logOf writes a Tarantool record for each "stamp pid word". The word "start" opens a process, "uuid" names it, and "rows=7" gives its vclock.
func logOf(records ...string) string {
	var log strings.Builder
	for _, record := range records {
		words := strings.Fields(record)
		stamp, pid, word := strings.Join(words[:len(words)-2], " "), words[len(words)-2], words[len(words)-1]
		text := "main/103/init.lua I> " + word
		if word == "start" {
			text = "main/103/init.lua C> Tarantool 2.6.0-0-g47aa4e01e"
		}
		if word == "uuid" {
			text = "main/103/init.lua I> instance uuid 7a3f0eb3-8c9f-4261-b61f-02e9b5c88bfd"
		}
		if rows, counts := strings.CutPrefix(word, "rows="); counts {
			text = "main/103/init.lua I> instance vclock {1: " + rows + "}"
		}
		if stamp[0] == '2' {
			fmt.Fprintf(&log, "%s.000 [%s] %s\n", stamp, pid, text)
		} else {
			fmt.Fprintf(&log, "%s db tarantool[%s]: %s\n", stamp, pid, text)
		}
	}
	return log.String()
}

func TestTimeRunsOneWay(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Skip(err)
	}
	summerEnd := logOf("2026-10-25 01:50:00 4711 a", "2026-10-25 02:50:00 4711 b", "2026-10-25 02:10:00 4711 c", "2026-10-25 03:10:00 4711 d")
	for name, c := range map[string]struct {
		files map[string]string
		zone  *time.Location
		want  string // each record's word, and how long after the first it came
	}{
		"summer time ends":    {files: map[string]string{"a.log": summerEnd}, want: "a 0s, b 1h0m0s, c 1h20m0s, d 2h20m0s"},
		"in a zone that does": {files: map[string]string{"a.log": summerEnd}, zone: berlin, want: "a 0s, b 1h0m0s, c 1h20m0s, d 2h20m0s"},
		"between two files": {files: map[string]string{
			"a.log.1": logOf("2026-10-25 02:58:00 4711 a", "2026-10-25 02:59:00 4711 b"),
			"a.log":   logOf("2026-10-25 02:01:00 4711 c"),
		}, want: "a 0s, b 1m0s, c 3m0s"},
		"a restart in another zone": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:00:00 4711 start", "2026-03-02 09:01:00 4712 start", "2026-03-02 09:02:00 4712 a"),
		}, want: "Tarantool 0s, Tarantool 1m0s, a 2m0s"},
		"set back by seconds after a boot": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:00:30 4711 start", "2026-03-02 12:00:35 4711 a", "2026-03-02 12:00:10 4711 b", "2026-03-02 12:00:40 4711 c"),
		}, want: "Tarantool 0s, a 5s, b 5.001s, c 35.001s"},
		"set back by days after a boot": {files: map[string]string{
			"a.log": logOf("2026-03-09 12:10:00 4711 start", "2026-03-02 12:00:00 4711 a"),
		}, want: "Tarantool 0s, a 1ms"},
		"a new year": {files: map[string]string{
			"a.log": logOf("Dec 31 23:59:00 4711 a", "Jan 01 00:01:00 4711 b"),
		}, want: "a 0s, b 2m0s"},
		"an older file pasted on": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:00:00 4711 c", "2026-03-02 12:30:00 4711 d", "2026-03-02 11:30:00 4711 a", "2026-03-02 11:59:00 4711 b"),
		}, want: "a 0s, b 29m0s, c 30m0s, d 1h0m0s"},
		"set back by seconds": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:00:00 4711 a", "2026-03-02 12:01:00 4711 b", "2026-03-02 12:00:20 4711 c"),
		}, want: "a 0s, b 1m0s, c 1m0.001s"},
		"set back to before the start, in a container": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:10:00 1 start", "2026-03-02 12:00:00 1 a"),
		}, want: "Tarantool 0s, a 1ms"},
		"set back at a restart, by its rows": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:10:00 1 start", "2026-03-02 12:10:01 1 rows=5", "2026-03-02 12:00:00 1 start", "2026-03-02 12:00:02 1 rows=9"),
		}, want: "Tarantool 0s, instance 1s, Tarantool 1.001s, instance 3.001s"},
		"an older process pasted on, by its rows": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:29:00 1 start", "2026-03-02 12:29:01 1 rows=9", "2026-03-02 12:00:00 1 start", "2026-03-02 12:00:02 1 rows=5"),
		}, want: "Tarantool 0s, instance 2s, Tarantool 29m0s, instance 29m1s"},
		"either": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:20:00 4711 b", "2026-03-02 12:00:00 4711 a"),
		}, want: "a 0s, b 20m0s, " + string(timeline.StepsBack)},
		"a second process that writes amid the first": {files: map[string]string{
			"a.log": logOf("2026-03-02 12:00:00 4711 start", "2026-03-02 12:00:00 4711 uuid", "2026-03-02 12:01:00 4712 start",
				"2026-03-02 12:01:00 4712 uuid", "2026-03-02 12:10:00 4711 a"),
		}, want: "Tarantool 0s, instance 0s, Tarantool 1m0s, instance 1m0s, a 10m0s"},
		"one stray line": {files: map[string]string{
			"a.log": logOf("2026-03-02 11:00:00 4711 a", "2026-03-02 12:00:00 4711 b", "2026-03-02 11:30:00 4711 c", "2026-03-02 12:00:01 4711 d"),
		}, want: "a 0s, b 1h0m0s, c 30m0s, d 1h0m1s"},
	} {
		var files []incident.File
		for path, text := range c.files {
			files = append(files, incident.File{Path: path, Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }})
		}
		in, err := incident.FromFiles(t.Context(), files, incident.Options{Zones: map[string]*time.Location{"": c.zone}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, node := range in.AllNodes() {
			for entry := range in.Records(node, timeline.Period{}) {
				got = append(got, fmt.Sprint(strings.Fields(string(entry.Record.Headline()))[0], " ", entry.Time.Sub(node.Coverage().From)))
			}
			for _, hole := range node.Coverage().Holes {
				if hole.Cause == timeline.StepsBack {
					got = append(got, string(hole.Cause))
				}
			}
		}
		if !slices.Equal(got, strings.Split(c.want, ", ")) {
			t.Errorf("%s: got %q, want %s", name, got, c.want)
		}
		in.Close()
	}
}

// Only the plain log opens with a start, which shows that no older file follows.
func TestAStepInOneLogOfANodeExplainsItsTwin(t *testing.T) {
	plain, json := "[2026-03-02T12:19:59,000][INFO ][o.o.n.Node] [a] version[3.5.0], pid[7], build[tar/bb/2026-02-07T07:54:31Z], OS[Linux/6.1/amd64], JVM[x/y/21/21]\n", ""
	for _, stamp := range []string{"12:20:00", "12:21:00", "12:00:00", "12:01:00"} {
		plain += "[2026-03-02T" + stamp + ",000][INFO ][o.o.n.Node] [a] idle\n"
		json += `{"type": "server", "timestamp": "2026-03-02T` + stamp +
			`,000Z", "level": "INFO", "component": "o.o.n.Node", "cluster.name": "c", "node.name": "a", "message": "idle" }` + "\n"
	}
	node := inmemory.Analyze(t, map[string]string{"a/c.log": plain, "a/c_server.json": json}, nil).Nodes[0]
	if lasted := node.Last.Sub(node.First).Truncate(time.Second); lasted != 2*time.Minute+time.Second {
		t.Errorf("the logs last %v", lasted)
	}
}

func TestAQuietNodeEndsSummerWithItsPeers(t *testing.T) {
	record := func(node, stamp, zone string) map[string]string {
		return map[string]string{
			node + "/c.log": "[2026-10-25T" + stamp + ",000][INFO ][o.o.n.Node] [" + node + "] idle\n",
			node + "/c_server.json": `{"type": "server", "timestamp": "2026-10-25T` + stamp + ",000" + zone +
				`", "level": "INFO", "component": "o.o.n.Node", "cluster.name": "c", "node.name": "` + node + `", "message": "idle" }` + "\n",
		}
	}
	for _, suffix := range []string{"", ".log"} { // with the JSON logs, and without
		texts := map[string]string{}
		for _, files := range []map[string]string{
			record("a", "02:58:00", "+02:00"), record("a", "02:59:00", "+02:00"), record("a", "02:00:00", "+01:00"), record("a", "02:02:00", "+01:00"),
			record("b", "02:01:00", "+01:00"),
		} {
			for path, text := range files {
				if strings.HasSuffix(path, suffix) {
					texts[path] += text
				}
			}
		}
		nodes := inmemory.Analyze(t, texts, nil).Nodes
		if len(nodes) != 2 || nodes[1].First.Sub(nodes[0].First) != 3*time.Minute || nodes[1].Last != nodes[1].First {
			t.Errorf("files %q: got %+v", suffix, nodes)
		}
	}
}
