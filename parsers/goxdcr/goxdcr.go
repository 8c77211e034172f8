// Package goxdcr reads goxdcr text.
package goxdcr

import "github.com/replforensics/replforensics/parsers"

// Logs lists the log layouts.
var Logs []*parsers.Log
