package detectors

import (
	"crypto/sha256"
	"fmt"

	"github.com/replforensics/replforensics/timeline"
)

// Verdict says how much the input proves. The zero value counts as Suspected.
type Verdict string

// The verdicts.
const (
	Suspected Verdict = "suspected" // the input shows the race but not its outcome
	Confirmed Verdict = "confirmed" // the input proves it
)

// Severity says what the fault costs, if it is real.
type Severity string

// The severities, worst first.
const (
	DataLoss   Severity = "data-loss"  // acknowledged writes are gone from, or never reach, a place that should have them
	Divergence Severity = "divergence" // copies disagree, and all versions still exist
	Degraded   Severity = "degraded"   // stale reads, stalled replication, refused writes
	Harmless   Severity = "harmless"   // it happened, and the data is whole
)

// Finding is one incident. Keys and tuples belong in Data and Facts only, so
// that a report can be redacted.
type Finding struct {
	ID       string // from NewID
	Verdict  Verdict
	Severity Severity
	Title    string
	Impact   string
	Data     []string // a few of the keys that are hit
	Repaired bool     // the harm was undone before the input ends: word it in the past, with no emergency advice
	Cautions []string // what must not be done
	Actions  []string // what to do, in order
	Commands []Command
	Versions string // what the nodes' versions mean here, if they are known

	Nodes []string
	Facts any // a struct with JSON tags, different for each detector
	Steps []Step

	Caveats   []string // what the verdict rests on, such as two clocks and their margin
	ToConfirm []string // for a suspected finding: what to collect
	Follows   string   // ID of the finding that caused this one
	More      []string // the next command, less the program's name and the paths: {"xlog", "diff"}

	States   []State
	Picture  *Picture
	Writes   []Writes
	Restores []Restore
}

// NewID returns an id that depends only on the detector and on what sets the
// incident apart. That must not include paths, or names and times taken from them.
func NewID(detector string, incident ...any) string {
	sum := sha256.Sum256(fmt.Appendln(nil, append([]any{detector}, incident...)...))
	return fmt.Sprintf("%x", sum[:4])
}

// Writes names WAL rows that are lost or at risk: those of one origin, from
// LSN From to To inclusive, in the WAL of one node.
type Writes struct {
	Node     string
	Side     string // what these rows are: "lost", "reused", "stale copy", "moved copy"
	Origin   timeline.ReplicaID
	From, To timeline.LSN
}
