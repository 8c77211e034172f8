package report

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// Status is the outcome of one detector.
type Status string

// The statuses.
const (
	Found      Status = "found"
	Clear      Status = "clear"
	NotChecked Status = "not-checked"
)

// Check says what one detector could tell.
type Check struct {
	Detector   string          `json:"detector"`
	System     timeline.System `json:"system"`
	Status     Status          `json:"status"`
	Reason     string          `json:"reason"`
	NoInput    bool            `json:"no_input,omitempty"`   // the input has nothing that the signature is about
	Incomplete bool            `json:"incomplete,omitempty"` // it found something, but could not look everywhere
	Covered    []Covered       `json:"covered"`              // the nodes that it read, each with its period
	Gaps       []Gap           `json:"gaps"`                 // of the input; Reason also has those that only the detector knows
	Collect    []string        `json:"collect"`
	Notes      []string        `json:"notes"`
}

// ChecksWith returns the checks of a status, less those of systems that the input has nothing of.
func (r *Report) ChecksWith(status Status) []Check {
	return slices.DeleteFunc(slices.Clone(r.Checks), func(check Check) bool { return check.Status != status || check.NoInput })
}

// Notes returns the observations of all checks.
func (r *Report) Notes() (notes []string) {
	for _, check := range r.Checks {
		notes = append(notes, check.Notes...)
	}
	return phrase.Distinct(notes)
}

// NotCheckedByReason tells each reason once: one torn file can stop every signature of a system.
func (r *Report) NotCheckedByReason() (reasons phrase.Grouping) {
	for _, check := range r.ChecksWith(NotChecked) {
		reasons.Add(check.Reason, check.Detector)
	}
	return reasons
}

// ToCollect says what the signatures that were not checked would need.
func (r *Report) ToCollect() (requests []string) {
	for _, check := range r.ChecksWith(NotChecked) {
		requests = append(requests, check.Collect...)
	}
	return phrase.Distinct(requests)
}
