// Package incident joins the stages: it brings input into the index, works out
// nodes and clocks, and serves events, records and rows to detectors and commands.
package incident

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/cache"
	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/walrows"
	"github.com/replforensics/replforensics/timeline"
)

// Incident is one body of evidence. It implements detectors.Input and is safe
// for concurrent use. A failure to read ends a sequence early and shows in Err.
type Incident struct {
	ctx     context.Context
	options Options
	index   *index.Index
	dir     string // of the index; empty for a temporary one

	sources []*source // sorted by path
	stored  map[*timeline.Source]*source
	numbers map[*timeline.Stream]int // within their source's summary
	nodes   []*timeline.Node
	logs    map[*timeline.Node]*nodeLog
	faults  []fault
	skipped skippedFiles
	rows    *walrows.Cache

	analysis *detectors.Analysis // the latest, which is kept for TakePass while Repairing

	mutex     sync.Mutex
	err       error
	garbled   map[*source]map[int]bool // lines of events that did not decode
	schemas   sync.Map                 // of nodes, for quoting their rows
	shared    sharedBlocks
	quoted    quotedBlocks
	scratches []*index.Scratch
}

// source is a timeline.Source with what the index has of it.
type source struct {
	timeline.Source
	stored    *index.Source
	summary   *ingest.Summary
	copyOf    *source
	file      string // its entry in the index
	indexOnly bool   // no PATH of this command holds it
	writers   int    // the nodes whose logs it holds
	rejoined  rejoinedRecord
}

// Close releases the index. One in the cache that proved damaged is removed.
func (in *Incident) Close() error {
	err := errors.Join(in.closeScratches(), in.rows.Close(), in.index.Close())
	if in.err != nil && in.cached() {
		_ = cache.Remove(in.dir) // if it is in use, the next run finds the damage again
	}
	return err
}

func (in *Incident) cached() bool { return in.dir != "" && in.options.IndexDir == "" }

// Err returns the first failure to read the index.
func (in *Incident) Err() error {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.err == nil {
		return in.ctx.Err()
	}
	return in.err
}

// usable notes a failure of the index, and reports whether reading may go on.
func (in *Incident) usable(err error) bool {
	if err == nil {
		return in.ctx.Err() == nil
	}
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.err == nil {
		in.err = in.damagedIndex(err)
	}
	return false
}

func (in *Incident) damagedIndex(cause error) error {
	switch {
	case in.dir == "":
		return fmt.Errorf("the temporary index failed: %w", cause)
	case in.cached():
		return fmt.Errorf("the cached index is damaged (%w); run again to rebuild it", cause)
	}
	return fmt.Errorf("index %s is damaged (%w); if you still have all its input, remove it with \"replforensics index rm\" and run again on that", in.dir, cause)
}

// AllNodes returns the nodes of every system, sorted by name.
func (in *Incident) AllNodes() []*timeline.Node { return slices.Clone(in.nodes) }

// Nodes implements detectors.Input. The empty system has all nodes.
func (in *Incident) Nodes(system timeline.System) []*timeline.Node {
	server := catalog.ServerOf(system)
	return slices.DeleteFunc(in.AllNodes(), func(node *timeline.Node) bool { return server != "" && server != node.System })
}

// Sources returns the recognised files, sorted by path.
func (in *Incident) Sources() []*timeline.Source {
	sources := make([]*timeline.Source, len(in.sources))
	for i, source := range in.sources {
		sources[i] = &source.Source
	}
	return sources
}

// Scratch implements detectors.Input.
func (in *Incident) Scratch() detectors.Scratch {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	scratch := index.NewScratch()
	in.scratches = append(in.scratches, scratch)
	return scratch
}

func (in *Incident) closeScratches() (err error) {
	for _, scratch := range in.scratches {
		err = errors.Join(err, scratch.Close())
	}
	if in.scratches = nil; err != nil {
		return fmt.Errorf("scratch space in the temporary folder: %w", err)
	}
	return nil
}
