// Package catalog lists every text format and every built-in signature.
package catalog

import (
	"slices"

	"github.com/replforensics/replforensics/parsers/cbcollect"
	"github.com/replforensics/replforensics/parsers/console"
	"github.com/replforensics/replforensics/parsers/goxdcr"
	"github.com/replforensics/replforensics/parsers/opensearch"
	"github.com/replforensics/replforensics/parsers/opensearchapi"
	"github.com/replforensics/replforensics/parsers/tarantool"
)

// Logs lists the log grammars in the order in which a line is offered to them.
var Logs = slices.Concat(goxdcr.Logs, opensearch.Logs, tarantool.Logs)

// Documents lists the formats that are read as a whole.
var Documents = slices.Concat(cbcollect.Documents, opensearchapi.Documents, console.Documents)
