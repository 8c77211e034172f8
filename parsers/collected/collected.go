// Package collected reads collect.txt, the notes that a collect script puts at
// the top of its archive. Paths in it start with "/" at its own folder:
//
//	replforensics collect 1
//	host: db1
//	time: 2026-03-02T16:24:20Z
//	zone: +0300 Europe/Moscow /
//	zone: +0900 - /var/log/tarantool/a.log
//	dump: 2026-03-02T16:24:21Z /var/lib/tarantool/a/console-712.txt
//	failed: no state of process 713
//	unread: /var/lib/tarantool/b/00000000000000000000.xlog
package collected

import (
	"bytes"
	"io"
	"strings"
	"time"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

// Document recognises the notes. They belong to no system and to no node.
var Document = &parsers.Document{
	Name:  "collect-notes",
	Sniff: func(head []byte) bool { return bytes.HasPrefix(head, []byte("replforensics collect 1\n")) },
	Parse: func(_ io.Reader, out parsers.Sink) error {
		out.Identity("", 1, timeline.Identity{})
		return nil
	},
}

// Notes is the content of collect.txt.
type Notes struct {
	Failed []string // steps
	Unread []string // paths of files that are there but could not be copied

	host  string
	time  time.Time
	zones map[string]*time.Location // by the start of a path
	dumps map[string]time.Time
}

// Read passes over the lines that it does not understand.
func Read(r io.Reader) (*Notes, error) {
	text, err := io.ReadAll(r)
	n := &Notes{zones: map[string]*time.Location{}, dumps: map[string]time.Time{}}
	for line := range strings.Lines(string(text)) {
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		first, rest, _ := strings.Cut(value, " ")
		switch at, _ := time.Parse(time.RFC3339, first); field {
		case "host":
			n.host = value
		case "time":
			n.time = at
		case "dump":
			n.dumps[rest] = at
		case "zone":
			name, start, _ := strings.Cut(rest, " ")
			n.zones[start] = zoneOf(first, name, n.time)
		case "failed":
			n.Failed = append(n.Failed, value)
		case "unread":
			n.Unread = append(n.Unread, value)
		}
	}
	return n, err
}

// zoneOf trusts a name, which knows of summer time, only if it gives the offset that the host had.
func zoneOf(offset, name string, at time.Time) *time.Location {
	parsed, err := time.Parse("-0700", offset)
	if err != nil {
		return nil
	}
	_, seconds := parsed.Zone()
	if named, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		if _, its := at.In(named).Zone(); its == seconds {
			return named
		}
	}
	return timeline.FixedZone(int32(seconds))
}

// Of returns what the notes say about the file at a path.
func (n *Notes) Of(path string) *timeline.Collection {
	collection, longest := &timeline.Collection{Host: n.host}, -1
	for start, zone := range n.zones {
		if len(start) > longest && strings.HasPrefix(path, start) {
			collection.Zone, longest = zone, len(start)
		}
	}
	at, dumped := n.dumps[path]
	if !dumped {
		at = n.time
	}
	if !at.IsZero() {
		collection.Time = timeline.TimeOf(at)
	}
	return collection
}
