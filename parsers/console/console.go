// Package console reads what Tarantool's console prints about a vshard
// cluster: _bucket, vshard.storage.buckets_info(), vshard.storage.info(),
// vshard.router.info() and box.info.
//
// An answer is recognised by its shape, in YAML or in Lua output, alone in a
// file or within a transcript of one or several nodes.
package console

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/replforensics/replforensics/internal/event/vshard"
	"github.com/replforensics/replforensics/internal/scan"
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

// Documents lists the dump formats.
var Documents = []*parsers.Document{{
	Name:   "tarantool-console",
	System: timeline.Tarantool,
	Sniff:  sniff,
	Parse:  parse,
	Payloads: []timeline.Payload{
		vshard.BucketTable{}, vshard.StorageInfo{}, vshard.RouterInfo{}, vshard.InstanceInfo{},
	},
}}

const statuses = `(?:active|pinned|readonly|sending|receiving|sent|garbage)`

// landmark matches text that only the answers we read contain.
var landmark = regexp.MustCompile(`[\[{]\s*\d+,\s*['"]` + statuses + `['"]` +
	`|\b(?:replicasets|vclock)(?::| =) ?(?:\r?\n|[{\[])` +
	`|\bstatus(?:: | = ")` + statuses + `"?,?\s+(?:id|destination|generation|ref_r[ow]|r[ow]_lock)\b` +
	`|\bid(?::| =) \d+,?\s+status(?:: | = ")` + statuses)

// sniff keeps logs away from the regular expression: they have no line that opens an answer.
func sniff(head []byte) bool {
	if slices.ContainsFunc(commands, func(command string) bool { return scan.Contains(head, command) }) {
		return true
	}
	opens := scan.Contains(head, "---") || scan.Contains(head, "\n{") || scan.Contains(head, "\n- ") ||
		scan.HasPrefix(head, "{") && !scan.HasPrefix(head, `{"`) || scan.HasPrefix(head, "- ")
	return opens && landmark.Match(head)
}

var commands = []string{"> vshard.storage.", "> vshard.router.", "> box.space._bucket", "> box.info"}

func parse(r io.Reader, out parsers.Sink) error {
	var writers writers
	return splitAnswers(r, func(a *answer) {
		if !landmark.Match(a.text) && !a.asksForBuckets() {
			return
		}
		result, err := a.decode()
		if err != nil {
			// Prose and other programs' YAML may hold a landmark by chance.
			if a.fenced || a.command != "" || errors.Is(err, errLimit) {
				out.Damage(a.line, fmt.Sprintf("console answer not read: %v", err))
			}
			return
		}
		dump := recognise(result, a)
		if dump.payload == nil {
			return
		}
		writer := writers.of(a, dump.shape)
		if identity := a.session.identity(); identity != (timeline.Identity{}) {
			dump.identities = append(dump.identities, identity)
		}
		for _, identity := range dump.identities {
			out.Identity(writer, a.line, identity)
		}
		out.Event(writer, a.line, timeline.Stamp{}, dump.payload)
		if !a.closed {
			out.Damage(a.line, "console answer has no end mark, so it may be cut short")
		}
	})
}
