// Package console reads dumps.
package console

import "github.com/replforensics/replforensics/parsers"

// Documents lists the dump formats.
var Documents []*parsers.Document
