// Package report holds the answer of an analysis as plain data, and the wording
// that all its forms share. Its JSON names are a contract with users' scripts.
package report

import (
	"encoding/json"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/tag"
)

// Schema is the version of the JSON contract.
const Schema = 1

// Report is the answer of one analysis.
type Report struct {
	Schema   int       `json:"schema"`
	Data     []Account `json:"data"` // worst first
	Findings []Finding `json:"findings"`
	Checks   []Check   `json:"checks"`
	Nodes    []Node    `json:"nodes"`
	Sources  []Source  `json:"sources"`
	Skipped  Skipped   `json:"skipped"`
	Warnings []Warning `json:"warnings"`
}

// Finding is a detectors.Finding with its evidence looked up.
type Finding struct {
	ID        string             `json:"id"`
	Detector  string             `json:"detector"`
	Verdict   detectors.Verdict  `json:"verdict"`
	Severity  detectors.Severity `json:"severity"`
	Title     string             `json:"title"`
	Impact    string             `json:"impact"`
	Data      []string           `json:"data"`
	Repaired  bool               `json:"repaired,omitempty"`
	Cautions  []string           `json:"cautions"`
	Actions   []string           `json:"actions"` // the cautions, then the rest
	Commands  []Command          `json:"commands"`
	Versions  Versions           `json:"versions"`
	Start     timeline.Time      `json:"start,omitzero"`
	End       timeline.Time      `json:"end,omitzero"`
	Nodes     []string           `json:"nodes"`
	Facts     json.RawMessage    `json:"facts"`
	Evidence  []Evidence         `json:"evidence"`
	Caveats   []string           `json:"caveats"`
	ToConfirm []string           `json:"to_confirm"`
	Follows   string             `json:"follows,omitempty"`
	More      string             `json:"more,omitempty"` // a whole command line

	Detail Detail `json:"detail,omitzero"`
}

// Detail is what other commands need of a finding. It is cached with the
// report and is no part of the JSON that users get.
type Detail struct {
	States   []detectors.State
	Picture  *detectors.Picture
	Writes   []detectors.Writes
	Serving  []string
	Restores []detectors.Restore
	More     []string
	Doc      detectors.Doc `json:",omitzero"`
	Fields   tag.Fields    // of Facts, for redaction
}

// Versions says which releases have the fault.
type Versions struct {
	Affected string `json:"affected"`
	Fixed    string `json:"fixed"`
	Seen     string `json:"seen,omitempty"`
}

// Evidence is one step of a finding. Text has Line, a WAL file has Offset.
type Evidence struct {
	Claim   string        `json:"claim"`
	Source  string        `json:"source"`
	Line    int           `json:"line,omitempty"`
	Offset  int64         `json:"offset,omitempty"`
	Row     int           `json:"row,omitempty"` // within the block at Offset, from 0
	Node    string        `json:"node"`
	Time    timeline.Time `json:"time,omitzero"`
	Text    string        `json:"text"`
	Because []int         `json:"because,omitempty"`
}
