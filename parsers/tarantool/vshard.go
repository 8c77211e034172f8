package tarantool

import (
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

// vshardMessages lists the lines that vshard adds to Tarantool's log.
var vshardMessages []*parsers.Message

// matchVshard returns the entry of vshardMessages for a headline, or nil. In a
// JSON log the headline is still escaped.
func matchVshard(record *timeline.Record, message []byte) *parsers.Message { return nil }
