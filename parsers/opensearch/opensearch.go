// Package opensearch reads OpenSearch's server log in both its layouts, and
// exceptions that were pasted without their record.
//
//	[2026-12-25T16:27:19,720][WARN ][o.o.i.e.Engine   ] [node-1] [orders][0] failed engine […]
//	{"type": "server", "timestamp": "2026-12-25T16:27:19,720Z", "level": "WARN", …
package opensearch

import (
	"bytes"
	"iter"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// Logs lists the log layouts.
var Logs = []*parsers.Log{
	{
		Name: event.PlainLog, System: timeline.OpenSearch, Marks: []string{"o.o.", "org.opensearch."}, WeakMarks: []string{"][o.e."},
		Header: plainHeader, Headless: isPastedException, Match: match, Messages: messages, Omits: hasStrayFrames,
	},
	{
		Name: event.JSONLog, System: timeline.OpenSearch,
		Header: jsonHeader, Unfold: unfoldJSON, Match: matchJSON, Messages: messages,
	},
	// These quote users' queries and documents, in which any message may occur.
	{
		Name: event.SideLog, System: timeline.OpenSearch,
		Header: sideHeader, Unfold: unfoldJSON, Match: func(*timeline.Record) *parsers.Message { return nil },
	},
}

// header holds the fields that open a record, as written.
type header struct {
	stamp                        timeline.Stamp
	level, logger, node, message []byte
}

func plainHeader(line []byte, record *timeline.Record) bool {
	var h header
	return h.readPlain(line) && !h.isSideLog() && h.open(record)
}

func jsonHeader(line []byte, record *timeline.Record) bool {
	var h header
	return h.readJSON(line) && !h.isSideLog() && h.open(record)
}

func sideHeader(line []byte, record *timeline.Record) bool {
	var h header
	return (h.readPlain(line) || h.readJSON(line)) && h.isSideLog() && h.open(record)
}

// readPlain also takes a header whose time, node or padding was removed.
func (h *header) readPlain(line []byte) bool {
	if len(line) < len("[INFO][a.B]") || line[0] != '[' {
		return false
	}
	rest := line
	if stamp, used := scan.Stamp(line[1:]); used > 0 && scan.HasPrefix(line[1+used:], "]") {
		h.stamp, rest = stamp, line[2+used:]
	}
	if h.level, rest = bracketed(rest); levelOf(h.level) == timeline.NoLevel {
		return false
	}
	// Without a time, only a dotted logger sets the line apart from other programs' output.
	if h.logger, rest = bracketed(rest); len(h.logger) == 0 || h.stamp.Form == timeline.NoStamp && !scan.HasPrefix(h.logger, "o.") {
		return false
	}
	// Some loggers are named after a shard: [o.o.g.G.Allocator_ShardId=[[orders][0]]]
	if bytes.IndexByte(h.logger, '[') >= 0 {
		if end := scan.Index(rest, "] "); end >= 0 {
			rest = rest[end+1:]
		}
	}
	if scan.HasPrefix(rest, " [[") { // the test framework names a thread that belongs to no node
		_, rest, _ = bytes.Cut(rest, []byte("]]"))
	} else if node, after := bracketed(rest); !opensNumber(after) { // or it is the index of a shard
		h.node, rest = node, after
	}
	h.message = skipBlanks(rest)
	return true
}

// bracketed reads a padded field in brackets. If there is none, rest is text.
func bracketed(text []byte) (field, rest []byte) {
	inner := skipBlanks(text)
	if len(inner) == 0 || inner[0] != '[' {
		return nil, text
	}
	end := bytes.IndexByte(inner, ']')
	if end < 0 {
		return nil, text
	}
	field = inner[1:end]
	for len(field) > 0 && field[len(field)-1] == ' ' {
		field = field[:len(field)-1]
	}
	return field, inner[end+1:]
}

func opensNumber(text []byte) bool { return len(text) > 1 && text[0] == '[' && text[1]-'0' < 10 }

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

func levelOf(name []byte) timeline.Level {
	switch string(name) {
	case "TRACE":
		return timeline.Trace
	case "DEBUG":
		return timeline.Debug
	case "INFO":
		return timeline.Info
	case "WARN", "DEPRECATION":
		return timeline.Warn
	case "ERROR":
		return timeline.Error
	case "FATAL":
		return timeline.Fatal
	}
	return timeline.NoLevel
}

// classOf returns the last part of a logger's name.
func classOf(logger []byte) []byte { return logger[bytes.LastIndexByte(logger, '.')+1:] }

// isSideLog goes by the logger: those of the server log are Java classes.
func (h *header) isSideLog() bool {
	if string(h.level) == "DEPRECATION" {
		return true
	}
	if len(h.logger) > 1 && h.logger[0] == 'o' && h.logger[1] == '.' {
		return false
	}
	class := classOf(h.logger)
	return len(class) > 0 && class[0]-'a' < 26 && !scan.HasPrefix(class, "std")
}

func (h *header) open(record *timeline.Record) bool {
	if h.stamp.Form != timeline.NoStamp {
		record.Stamp = h.stamp
	}
	record.Level, record.Logger, record.Writer, record.Message = levelOf(h.level), h.logger, h.node, h.message
	record.Starts = scan.HasPrefix(h.message, versionText) && string(classOf(h.logger)) == "Node"
	return true
}

// hasStrayFrames finds the frames of a stack trace right below a record that names no exception.
func hasStrayFrames(records iter.Seq[*timeline.Record]) bool {
	for record := range records {
		first, rest, _ := bytes.Cut(record.Message, []byte("\n"))
		if scan.HasPrefix(rest, "\tat ") && !scan.Contains(first, "Exception") && !scan.Contains(first, "Error") && !scan.Contains(first, "stack") {
			return true
		}
	}
	return false
}

func isPastedException(text []byte) bool {
	return matchFault(text) != nil || scan.Contains(text, "at org.opensearch.")
}
