// Package tarantool reads tarantool text.
package tarantool

import "github.com/replforensics/replforensics/parsers"

// Logs lists the log layouts.
var Logs []*parsers.Log
