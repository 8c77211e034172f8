package incident

import (
	"reflect"
	"slices"
	"sync"

	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
)

const (
	// fewWriters of one file may each read through the events of the others.
	fewWriters = 4
	// sharedBudget bounds the bytes of sharedBlocks.
	sharedBudget = 64 << 20
)

// sharedBlocks keeps blocks of the logs that hold many nodes, as a log store's export or the
// log of a replica that was rebuilt again and again does. Each node then reads only its own records.
type sharedBlocks struct {
	sync.Mutex
	blocks map[sharedKey]*sharedBlock
	bytes  int
}

type sharedKey struct {
	source          *source
	block           int
	events, notable bool // as in a selection
}

// sharedBlock has a block's events, or else all its records.
type sharedBlock struct {
	events  logtext.ByRun
	text    []byte             // nil if the events do not point into it
	records [][]logtext.Record // by run
	bytes   int
}

func (c *cursor) loadShared(block int) error {
	shared, err := c.in.sharedBlock(sharedKey{c.chain.source, block, c.messages != nil, c.notable})
	if err != nil {
		return err
	}
	c.derived = shared.events.AppendRuns(c.derived[:0], func(run int) bool { return c.runStreams[run] != nil })
	c.excerpt, c.text, c.records = c.derived, shared.text, nil
	for run, records := range shared.records {
		if c.runStreams[run] != nil {
			c.records = append(c.records, records...)
		}
	}
	slices.SortStableFunc(c.records, func(a, b logtext.Record) int { return a.Line - b.Line })
	return nil
}

func (in *Incident) sharedBlock(key sharedKey) (block *sharedBlock, err error) {
	s := &in.shared
	s.Lock()
	defer s.Unlock()
	if known := s.blocks[key]; known != nil {
		return known, nil
	}
	read := in.recordsByRun
	if key.events {
		read = in.eventsByRun
	}
	if block, err = read(key); err != nil {
		return nil, err
	}
	// Blocks go at random: the nodes read a file in turns, so the oldest block is the next to be needed.
	for old, dropped := range s.blocks {
		if s.bytes+block.bytes <= sharedBudget {
			break
		}
		s.bytes -= dropped.bytes
		delete(s.blocks, old)
	}
	if s.blocks == nil {
		s.blocks = map[sharedKey]*sharedBlock{}
	}
	s.blocks[key], s.bytes = block, s.bytes+block.bytes
	return block, nil
}

func (in *Incident) eventsByRun(key sharedKey) (*sharedBlock, error) {
	id := key.source.stored.ID
	excerpt, err := in.index.Derived(id, ingest.ExcerptPart(key.block, key.notable), nil)
	if err != nil {
		return nil, err
	}
	block := &sharedBlock{events: logtext.Excerpt(excerpt).ByRun()}
	if block.events.NeedsBlock {
		block.text, err = key.source.summary.Block(in.index, id, key.block, nil)
	}
	block.bytes = cap(excerpt) + cap(block.text)
	return block, err
}

func (in *Incident) recordsByRun(key sharedKey) (*sharedBlock, error) {
	var space buffers
	records, err := in.split(key.source, key.block, &space)
	if err != nil {
		return nil, err
	}
	block := &sharedBlock{records: make([][]logtext.Record, len(logtext.Runs(records)))}
	for _, record := range records {
		block.records[record.Run] = append(block.records[record.Run], record)
	}
	block.bytes = cap(space.block) + len(records)*int(reflect.TypeFor[logtext.Record]().Size())
	return block, nil
}
