// Package tarantool reads the text logs of Tarantool 1.6 to 3.8, plain and
// JSON, with the lines that vshard and Cartridge add to them.
package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

var messages = slices.Concat(coreMessages(), vshardMessages)

// Logs lists the log layouts.
var Logs = []*parsers.Log{
	{
		Name:      "tarantool-log",
		System:    timeline.Tarantool,
		Marks:     []string{" I> ", " W> ", " E> ", " C> ", "cord_name", " I&gt; "},
		WeakMarks: []string{` I\u003`, ` E\u003`, "main/1", `main\/1`, "tarantool"},
		Header:    plainHeader,
		Headless:  isPastedError,
		Match:     matchPlain,
		Messages:  messages,

		WriterIsPID: true,
		Omits:       omitsLines(matchPlain),
	},
	{
		Name:     "tarantool-json-log",
		System:   timeline.Tarantool,
		Header:   jsonHeader,
		Unfold:   unfoldJSON,
		Match:    matchJSON,
		Messages: messages,

		WriterIsPID: true,
		Omits:       omitsLines(matchJSON),
	},
}
