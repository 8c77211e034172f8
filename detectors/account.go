package detectors

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// DataStatus answers "is the data whole?". The zero value counts as Unknown.
type DataStatus string

// The statuses, worst first.
const (
	Lost     DataStatus = "lost"     // the copy that serves lacks an acknowledged write, for good; needs proof
	Diverged DataStatus = "diverged" // copies differ, and replication will not mend it; needs proof
	Stalled  DataStatus = "stalled"  // a copy has stopped following or cannot be built
	Unknown  DataStatus = "unknown"  // the input cannot tell
	Behind   DataStatus = "behind"   // a copy only lags; needs compared data
	Whole    DataStatus = "intact"   // the copies agree, and no acknowledged write is missing; needs compared data
)

// DataStatuses lists the statuses, worst first.
var DataStatuses = []DataStatus{Lost, Diverged, Stalled, Unknown, Behind, Whole}

// Compare is negative if s is worse than other.
func (s DataStatus) Compare(other DataStatus) int {
	return slices.Index(DataStatuses, cmp.Or(s, Unknown)) - slices.Index(DataStatuses, cmp.Or(other, Unknown))
}

// Harmed reports whether s is a proof of damage.
func (s DataStatus) Harmed() bool { return s == Lost || s == Diverged }

// Accountant gives the data verdict for one system, whatever the cause.
type Accountant struct {
	System timeline.System
	// Run returns one account for each replica set, sharded cluster, shard or
	// replication. It gets the findings of the system's built-in signatures, and
	// shares their Shared values. Servers that it does not account for are Unknown.
	Run func(pass *Pass, findings []Finding) []Account
}

// MaxKeys is how many keys or documents an account names.
const MaxKeys = 10_000

// Account is the verdict on one subject's data, at the end of the input.
type Account struct {
	ID      string // from NewID; the same for the same subject, whatever its status
	Subject string // "replica set of pay-1 and pay-2"
	Nodes   []string
	Serving []string // the nodes that take the writes at the end
	Status  DataStatus
	Summary string // one sentence, without keys or values
	AsOf    timeline.Time

	Count         int64 // of the keys or documents that are lost or differ, named or not
	Keys          []Key
	Docs          []Document
	KeysExact     bool // the list holds just what is hit, not also what is only at risk
	KeysTruncated bool
	Mended        []Key // were lost or differed earlier in the input, and are now right on every node

	ExplainedBy []string // IDs of findings
	Steps       []Step
	Cautions    []string // what must not be done, unless a finding says it
	Actions     []string
	Commands    []Command
	ToConfirm   []string // for Unknown: what to collect, from where
	CollectOn   []string // hosts or nodes on which the collect script would settle it

	States   []State // who was master or primary when, and who followed whom
	Picture  *Picture
	Writes   []Writes // the rows that hold what is lost
	Restores []Restore
	Notices  []Notice
}

// Key names a Tarantool tuple.
type Key struct {
	SpaceID uint32          `json:"space_id"`
	Space   string          `json:"space" redact:"space"`
	Key     json.RawMessage `json:"key" redact:"data"`
	Bucket  uint64          `json:"bucket_id,omitempty"` // vshard's
	Copies  []Copy          `json:"copies,omitempty"`
}

// Document names an OpenSearch or a Couchbase document.
type Document struct {
	Index      string `json:"index,omitempty" redact:"index"`
	Shard      *int   `json:"shard,omitempty"`
	Collection string `json:"collection,omitempty" redact:"bucket"`
	VBucket    *int   `json:"vb,omitempty"`
	ID         string `json:"id" redact:"data"`
	Copies     []Copy `json:"copies,omitempty"`
}

// Copy is what one node holds under a key or an id.
type Copy struct {
	Node   string `json:"node" redact:"host"`
	Absent bool   `json:"absent,omitempty"`
	Value  string `json:"value,omitempty" redact:"data"` // a shortened tuple, or a document's version
}

// Notice is something that removed or withheld data and may have been meant: a
// truncate, a drop, a mass delete, a configured filter.
type Notice struct {
	Step
	Count   int64
	Command Command // what would undo it, if anything
}

// Command is one of ours that the reader may paste. The driver adds the
// program's name, the input and the flags that it was read with.
type Command struct {
	Purpose string   // "Export the lost rows"
	Words   []string // {"salvage", "--data", id}
}

// Pass returns a new pass with the analysis's Shared values.
func (a *Analysis) Pass() *Pass { return &Pass{Input: a.Input, analysis: a} }

// Account runs an accountant. It may run beside detectors.
func (a *Analysis) Account(accountant *Accountant, findings []Finding) []Account {
	return accountant.Run(a.Pass(), findings)
}
