// Package cbcollect reads dumps.
package cbcollect

import "github.com/replforensics/replforensics/parsers"

// Documents lists the dump formats.
var Documents []*parsers.Document
