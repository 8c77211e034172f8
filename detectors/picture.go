package detectors

import "github.com/replforensics/replforensics/timeline"

// State is a role that a node held: master, bucket owner, primary, pipeline
// running. An unknown From or To leaves that end open.
type State struct {
	Node     string
	Label    string
	From, To timeline.Time
	Faulty   bool // the node should not have been in this state
}

// Shape says what the rows and the axis of a picture mean.
type Shape string

// The shapes.
const (
	Gaps      Shape = "gaps"      // a row per partition; the axis is its sequence number
	Ownership Shape = "ownership" // a row per owner; the axis is timeline.Time
	Fork      Shape = "fork"      // a row per node; the axis is the LSN of one origin
	Grid      Shape = "grid"      // a row per copy; the axis indexes Columns
)

// Picture shows the damage as rows of bands along one axis.
type Picture struct {
	Shape   Shape
	Caption string // one sentence that says what to see
	Axis    string
	Columns []string
	Rows    []PictureRow
	Beyond  string // what is intact past the last band of each row, with no known end
}

// PictureRow is one row of a picture.
type PictureRow struct {
	Label string
	Bands []Band
	Marks []int64 // single occurrences on the axis, such as writes; a few hundred at most
}

// Band covers the axis from From up to, but not including, To.
type Band struct {
	From, To  int64
	Condition Condition
	Label     string
}

// Condition is the state of the data under a band.
type Condition string

// The conditions.
const (
	Intact      Condition = "intact"
	Missing     Condition = "missing"
	Conflicting Condition = "conflicting"
	AtRisk      Condition = "at-risk"
	Repaired    Condition = "repaired"
)
