// Package incident joins the stages: it brings input into the index, works out
// nodes and clocks, and serves events, records and rows to detectors and commands.
package incident

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/report"
	"github.com/replforensics/replforensics/internal/unwrap"
	"github.com/replforensics/replforensics/timeline"
)

// ErrNothingRecognised means that no file of the input is in a known format.
var ErrNothingRecognised = errors.New("nothing in the input was recognised")

// Options say what to read and how.
type Options struct {
	Paths    []string
	Stdin    io.Reader
	IndexDir string
	Zones    map[string]*time.Location // by node name; "" is every other node
	Limits   unwrap.Limits
}

// File is input that has no path of its own, such as an attachment. It may be an archive.
type File struct {
	Path string
	Open func() (io.ReadCloser, error)
}

// Incident is one body of evidence. It implements detectors.Input and is safe
// for concurrent use. A failure to read ends a sequence early and shows in Err.
type Incident struct{}

// Open brings the paths into their index and opens it.
func Open(ctx context.Context, options Options) (*Incident, error) { return nil, errors.ErrUnsupported }

// FromFiles reads files without an index on disk, unless they outgrow memory.
// Files in no known format give an incident without nodes, not an error.
func FromFiles(ctx context.Context, files []File, options Options) (*Incident, error) {
	return nil, errors.ErrUnsupported
}

// Close releases the index.
func (in *Incident) Close() error { return nil }

// Err returns the first failure to read the index.
func (in *Incident) Err() error { return nil }

// AllNodes returns the nodes of every system, sorted by name.
func (in *Incident) AllNodes() []*timeline.Node { return nil }

// Sources returns the recognised files, sorted by path.
func (in *Incident) Sources() []*timeline.Source { return nil }

// Warnings returns the faults of the input.
func (in *Incident) Warnings() []report.Warning { return nil }

// Analyze runs detectors. The input of their passes is in itself.
func (in *Incident) Analyze(selected []*detectors.Detector) (*report.Report, error) { return nil, nil }

// Nodes implements detectors.Input.
func (in *Incident) Nodes(system timeline.System) []*timeline.Node { return nil }

// Events implements detectors.Input.
func (in *Incident) Events(node *timeline.Node, kinds ...timeline.Kind) iter.Seq[timeline.Event] {
	return nil
}

// Rows implements detectors.Input.
func (in *Incident) Rows(file *timeline.WALFile) timeline.Rows { return nil }

// Scratch implements detectors.Input.
func (in *Incident) Scratch() detectors.Scratch { return nil }

// Window is a stretch of the common timeline, both ends included. An unknown end is open.
type Window struct{ From, To timeline.Time }

// Entry is one log record of a node. It is valid until the next one.
type Entry struct {
	timeline.Place
	Stream *timeline.Stream
	Record timeline.Record // unfolded
	Kind   timeline.Kind   // empty if it is no event
}

// Payload decodes the entry's event, or returns nil.
func (e *Entry) Payload() timeline.Payload { return nil }

// Records streams the records of a node's logs within a window, in the order
// written, each once. Records without a time are only in the open window.
func (in *Incident) Records(node *timeline.Node, window Window) iter.Seq[*Entry] { return nil }

// RowsIn reads the parts of an xlog that hold rows within a window. It may
// return rows outside the window too.
func (in *Incident) RowsIn(node *timeline.Node, file *timeline.WALFile, window Window) timeline.Rows {
	return nil
}

// RowsFrom reads a WAL file from the block at an offset.
func (in *Incident) RowsFrom(file *timeline.WALFile, offset int64) timeline.Rows { return nil }

// Lines returns the lines numbered from first to last of a text source, as
// far as it has them. Passwords are masked.
func (in *Incident) Lines(source *timeline.Source, first, last int) []string { return nil }

// Quote returns the record or the row at a place. Passwords are masked.
func (in *Incident) Quote(at timeline.Place) string { return "" }

// Activity is a stretch in which a node wrote without a long pause.
type Activity struct {
	From, To timeline.Time
	Records  int64 // log records or WAL rows
	Events   int64
	WAL      bool
}

// Activity returns when a node has data, by block of the index, sorted by time.
func (in *Incident) Activity(node *timeline.Node) []Activity { return nil }
