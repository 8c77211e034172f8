// Package opensearch reads opensearch text.
package opensearch

import "github.com/replforensics/replforensics/parsers"

// Logs lists the log layouts.
var Logs []*parsers.Log
