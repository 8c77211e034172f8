// Package opensearchapi reads dumps.
package opensearchapi

import "github.com/replforensics/replforensics/parsers"

// Documents lists the dump formats.
var Documents []*parsers.Document
