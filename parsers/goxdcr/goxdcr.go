// Package goxdcr reads the log of goxdcr, the process behind Couchbase's cross
// data center replication.
//
//	2023-05-09T00:54:54.021Z INFO GOXDCR.BackfillMgr: message       from 5.0
//	XmemNozzle 2016-08-18T04:09:24.709+03:00 [INFO] message         4.x
package goxdcr

import (
	"bytes"
	"iter"
	"time"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
)

// Logs lists the log layouts.
var Logs = []*parsers.Log{
	{Name: "goxdcr", System: timeline.XDCR, Marks: []string{"GOXDCR."}, Header: header, Match: match, Messages: messages(), Omits: hasOnlyStatus},
	// 4.x has none of the messages that the signatures rest on.
	{Name: "goxdcr-4", System: timeline.XDCR, Header: legacyHeader, Match: func(*timeline.Record) *parsers.Message { return nil }},
}

const firstMessage = "GOMAXPROCS="

// header also takes lines whose time, or time and level, were left out when they were quoted.
func header(line []byte, record *timeline.Record) bool {
	stamp, used := scan.Stamp(line)
	rest := line[used:]
	if used > 0 {
		rest = skipBlanks(rest)
	}
	level := timeline.NoLevel
	if len(rest) > 4 && rest[4] == ' ' {
		level = levelOf(rest[:4])
	}
	if level != timeline.NoLevel {
		rest = skipBlanks(rest[4:])
	}
	const family = "GOXDCR."
	if !scan.HasPrefix(rest, family) {
		return false
	}
	rest = rest[len(family):]
	end := bytes.IndexByte(rest, ' ')
	if end < 0 {
		end = len(rest)
	}
	if end < 2 || rest[end-1] != ':' {
		return false
	}
	if used > 0 {
		record.Stamp = stamp
	}
	record.Level, record.Logger, record.Message = level, rest[:end-1], skipBlanks(rest[end:])
	record.Starts = scan.HasPrefix(record.Message, firstMessage)
	return true
}

// hasOnlyStatus knows a log that was searched for its statistics. The nozzles
// of a running pipeline and the resource manager log just as often.
func hasOnlyStatus(records iter.Seq[*timeline.Record]) bool {
	var counted timeline.Period
	for record := range records {
		switch at := record.Stamp.Nominal(); string(record.Logger) {
		case "StatsMgr":
			counted = counted.Widen(timeline.Period{From: at, To: at})
		case "PipelineMgr":
		default:
			return false
		}
	}
	return counted.To.Sub(counted.From) >= time.Minute
}

func legacyHeader(line []byte, record *timeline.Record) bool {
	if len(line) == 0 || line[0] < 'A' || line[0] > 'Z' {
		return false
	}
	end := 1
	for end < len(line) && (line[end]|0x20)-'a' < 26 {
		end++
	}
	c := scan.At(line[end:])
	c.Expect(" ")
	stamp, used := scan.Stamp(c.Rest())
	if stamp.Form != timeline.Zoned {
		return false
	}
	c = scan.At(c.Rest()[used:])
	c.Expect(" [")
	level := c.Until("] ")
	if len(level) < 4 || len(level) > 5 || levelOf(level[:4]) == timeline.NoLevel {
		return false
	}
	record.Stamp, record.Level, record.Logger, record.Message = stamp, levelOf(level[:4]), line[:end], c.Rest()
	record.Starts = scan.HasPrefix(record.Message, firstMessage)
	return true
}

func levelOf(name []byte) timeline.Level {
	switch string(name) {
	case "INFO":
		return timeline.Info
	case "WARN":
		return timeline.Warn
	case "ERRO":
		return timeline.Error
	case "DEBU":
		return timeline.Debug
	case "TRAC":
		return timeline.Trace
	case "FATA":
		return timeline.Fatal
	default:
		return timeline.NoLevel
	}
}

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}
