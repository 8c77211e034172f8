package detectors

import (
	"fmt"
	"iter"
	"sync"

	"github.com/replforensics/replforensics/timeline"
)

// Input is the evidence. It is safe for concurrent use. A failure to read it
// ends a sequence early, and the driver then discards the whole analysis.
type Input interface {
	// Nodes returns the nodes of a system, sorted by name.
	Nodes(system timeline.System) []*timeline.Node
	// Events streams a node's events of the given kinds, or of all kinds:
	// those of its logs in the order written, each once however many copies
	// the input has, then those of its dumps.
	Events(node *timeline.Node, kinds ...timeline.Kind) iter.Seq[timeline.Event]
	// Rows reads an xlog or a snapshot from its start.
	Rows(file *timeline.WALFile) timeline.Rows
	// RowsNear is Rows, but may leave out rows that come before an origin reaches an LSN.
	RowsNear(file *timeline.WALFile, origin timeline.ReplicaID, lsn timeline.LSN) timeline.Rows
	// Open gives the bytes of binary files. Those that are named here are unpacked from their archives in one walk.
	Open(files []*timeline.Stream) timeline.OpenFiles
	// Scratch returns an empty store for state that may outgrow memory.
	Scratch() Scratch
}

// Scratch is a key-value store that lasts for one analysis. It copies what it
// keeps, and is not safe for concurrent use.
type Scratch interface {
	Get(key []byte) (value []byte, ok bool)
	Set(key, value []byte)
	Delete(key []byte)
	// Clear empties the store, and frees its memory and its files.
	Clear()
	// All yields in key order. The store must not change meanwhile.
	All() iter.Seq2[[]byte, []byte]
}

// Analysis runs detectors on one input and keeps the values that they share.
type Analysis struct {
	Input Input
	// Repairing asks for the Restores of every key. Without it, a great many may be left out altogether.
	Repairing bool
	shared    sync.Map
}

// Run runs one detector. Several may run at once.
func (a *Analysis) Run(detector *Detector) Result {
	pass := &Pass{Input: a.Input, analysis: a}
	detector.Run(pass)
	return pass.result
}

// Result is what one detector made of the input. Without findings, the input
// is clear only if something was checked and nothing left unchecked.
type Result struct {
	Findings  []Finding
	Checked   []string
	Unchecked []string
	Notes     []string
	Read      []Reading
	Gaps      []timeline.Gap
	NoBearing bool
}

// Basis is a kind of evidence that a check rests on.
type Basis uint8

// The bases. They may be joined with |. Zero means that the node's release cannot have the fault.
const (
	Logs Basis = 1 << iota
	WAL
	Dumps
)

// Reading says that a node's evidence could have shown the fault.
type Reading struct {
	Node   *timeline.Node
	Basis  Basis
	Period timeline.Period // an open end is that of the evidence
}

// Pass is one run of one detector.
type Pass struct {
	Input
	analysis *Analysis
	result   Result
}

// Repairing is that of the Analysis.
func (p *Pass) Repairing() bool { return p.analysis.Repairing }

// Report adds a finding.
func (p *Pass) Report(finding Finding) { p.result.Findings = append(p.result.Findings, finding) }

// CheckedOn says that the nodes' logs, WALs or dumps could have shown the
// fault. The driver names these nodes and their period in a Clear, and withholds
// it for their absent peers, for errors in their logs that no parser
// understands, and for holes and damage in that kind of evidence.
func (p *Pass) CheckedOn(basis Basis, nodes ...*timeline.Node) {
	p.CheckedDuring(timeline.Period{}, basis, nodes...)
}

// CheckedDuring is CheckedOn for a fault that could show only in a period.
func (p *Pass) CheckedDuring(period timeline.Period, basis Basis, nodes ...*timeline.Node) {
	for _, node := range nodes {
		p.result.Read = append(p.result.Read, Reading{node, basis, period})
	}
}

// Lacks is Unchecked for a gap in a log. The report says which file would close it.
func (p *Pass) Lacks(gap timeline.Gap) { p.result.Gaps = append(p.result.Gaps, gap) }

// NoBearing says that the input does not use what the signature is about, such
// as sharding. Unless the pass has more to say, reports leave the signature out.
func (p *Pass) NoBearing() { p.result.NoBearing = true }

// Checked names a part of the input that could have shown the fault. In a pass
// without CheckedOn, that counts as all evidence of all nodes of the system.
func (p *Pass) Checked(format string, args ...any) {
	p.result.Checked = append(p.result.Checked, fmt.Sprintf(format, args...))
}

// Unchecked names a part of the input where the fault could hide, and what is lacking.
func (p *Pass) Unchecked(format string, args ...any) {
	p.result.Unchecked = append(p.result.Unchecked, fmt.Sprintf(format, args...))
}

// Note adds an observation that is worth reading but is no finding.
func (p *Pass) Note(format string, args ...any) {
	p.result.Notes = append(p.result.Notes, fmt.Sprintf(format, args...))
}

// Shared makes a value that is computed once per analysis, by the first
// detector that asks for it. It must be treated as read-only.
func Shared[T any](compute func(*Pass) T) func(*Pass) T {
	key := &compute
	return func(pass *Pass) T {
		once, _ := pass.analysis.shared.LoadOrStore(key, sync.OnceValue(func() T {
			return compute(&Pass{Input: pass.Input, analysis: pass.analysis})
		}))
		return once.(func() T)()
	}
}
