package detectors

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// Step is one numbered piece of evidence.
type Step struct {
	Claim   string
	At      timeline.Place
	Because []int  // numbers, from 1, of the steps that led to this one
	Text    string // what to quote; empty quotes the record or row itself
}

// Steps builds the evidence of a finding or an account.
type Steps []Step

// Add cites a place and returns the step's number. It adds nothing, and returns
// 0, if the input lacks the place. Causes that are 0 are left out.
func (s *Steps) Add(at timeline.Place, claim string, because ...int) int {
	if !at.Known() {
		return 0
	}
	*s = append(*s, Step{Claim: claim, At: at, Because: slices.DeleteFunc(because, func(n int) bool { return n == 0 })})
	return len(*s)
}
