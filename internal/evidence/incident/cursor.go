package incident

import (
	"sync"

	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/timeline"
)

// Entry is one log record of a node. It is valid until the next one.
type Entry struct {
	timeline.Place
	Stream *timeline.Stream
	Record timeline.Record // unfolded
	Kind   timeline.Kind   // empty if it is no event

	message int // index into logtext.Messages, if it is an event
	payload timeline.Payload
}

// Payload decodes the entry's event, or returns nil.
func (e *Entry) Payload() timeline.Payload {
	if e.payload == nil && e.Kind != "" {
		if payload, ok := logtext.Messages[e.message].Decode(&e.Record); ok {
			e.payload = payload
		}
	}
	return e.payload
}

// messageKinds has the kind of each of logtext.Messages; empty if it is no event.
var messageKinds = func() []timeline.Kind {
	kinds := make([]timeline.Kind, len(logtext.Messages))
	for i, message := range logtext.Messages {
		if message.Decode != nil {
			kinds[i] = message.Zero.Kind()
		}
	}
	return kinds
}()

// selection is what a cursor yields: the events of some messages, or all records in a window.
type selection struct {
	node     *timeline.Node
	messages []bool // nil for all records
	notable  bool   // all the messages are
	window   timeline.Period
}

// cursor reads one chain.
type cursor struct {
	selection
	in    *Incident
	chain *chain
	*buffers

	block, lastBlock int
	runStreams       []*timeline.Stream // of the current block; nil for a run outside the chain
	excerpt          logtext.Excerpt
	text             []byte // of the block that the excerpt points into
	records          []logtext.Record
	record           logtext.Record
	atRejoined       bool

	entry Entry
	order timeline.Time // the latest time so far, which unlike the entry's never goes back
}

type buffers struct {
	block    []byte
	derived  []byte
	splitter logtext.Splitter
}

var spareBuffers = sync.Pool{New: func() any { return new(buffers) }}

func (in *Incident) newCursor(chain *chain, wanted selection) *cursor {
	return &cursor{
		selection: wanted, in: in, chain: chain, buffers: spareBuffers.Get().(*buffers), order: chain.first,
		block:     chain.source.summary.BlockAt(chain.firstLine),
		lastBlock: chain.source.summary.BlockAt(chain.lastLine),
	}
}

// next moves to the next entry. After the last it gives up the cursor's buffers.
func (c *cursor) next() bool {
	for {
		message, matched := c.excerpt.Next(c.messages, c.text, &c.record)
		if !matched {
			if len(c.records) == 0 {
				if c.load() {
					continue
				}
				spareBuffers.Put(c.buffers)
				return false
			}
			c.record, c.records = c.records[0], c.records[1:]
			message = -1
		}
		if c.accept(&c.record, message) {
			return true
		}
	}
}

// accept makes record the current entry if it is wanted. A message below zero is not yet known.
func (c *cursor) accept(record *logtext.Record, message int) bool {
	source := c.chain.source
	stream := c.runStreams[record.Run]
	if stream == nil || !c.atRejoined && source.rejoined.replaces(record.Line) {
		return false
	}
	time := c.node.TimeOf(stream, record.Stamp)
	if !c.window.Touches(time, time) {
		return false
	}
	c.entry = Entry{Place: timeline.Place{Source: &source.Source, Node: c.node, Time: time, Line: record.Line}, Stream: stream}
	matched := message >= 0
	if !matched {
		message, matched = record.Match()
	}
	if matched {
		c.entry.message, c.entry.Kind = message, messageKinds[message]
	}
	if c.messages != nil && (!matched || !c.messages[message]) {
		return false
	}
	record.Unfold()
	if c.entry.Record = record.Record; c.messages != nil && c.entry.Payload() == nil {
		c.in.noteGarbled(source, record.Line)
		return false
	}
	c.order = max(c.order, time)
	return true
}

// load reads the next block that has something wanted, and then the records mended at the source's end.
func (c *cursor) load() bool {
	source := c.chain.source
	for c.block <= c.lastBlock {
		block := c.block
		if c.block++; !c.chooseRuns(source.summary.Runs[block]) {
			continue
		}
		var err error
		switch {
		case source.writers > fewWriters:
			err = c.loadShared(block)
		case c.messages != nil:
			err = c.loadExcerpt(block)
		default:
			c.records, err = c.in.split(source, block, c.buffers)
			logtext.Runs(c.records)
		}
		return c.in.usable(err)
	}
	if c.atRejoined || len(source.rejoined.records) == 0 {
		return false
	}
	c.atRejoined, c.records, c.runStreams = true, source.rejoined.records, []*timeline.Stream{c.chain.streams[source.rejoined.stream]}
	return true
}

func (c *cursor) loadExcerpt(block int) (err error) {
	id := c.chain.source.stored.ID
	if c.derived, err = c.in.index.Derived(id, ingest.ExcerptPart(block, c.notable), c.derived); err != nil {
		return err
	}
	if c.excerpt = c.derived; c.excerpt.NeedsBlock(c.messages) {
		c.buffers.block, err = c.chain.source.summary.Block(c.in.index, id, block, c.buffers.block)
	}
	c.text = c.buffers.block
	return err
}

func (c *cursor) chooseRuns(runs []ingest.Run) (some bool) {
	c.runStreams = c.runStreams[:0]
	for _, run := range runs {
		stream := c.chain.streams[run.Stream]
		if stream == nil || c.messages != nil && run.Events == 0 || c.notable && run.Notable == 0 || !c.window.Touches(c.node.TimeOf(stream, run.First), c.node.TimeOf(stream, run.Last)) {
			stream = nil
		}
		c.runStreams = append(c.runStreams, stream)
		some = some || stream != nil
	}
	return some
}

func (in *Incident) split(s *source, block int, into *buffers) (records []logtext.Record, err error) {
	if into.block, err = s.summary.Block(in.index, s.stored.ID, block, into.block); err != nil {
		return nil, err
	}
	return into.splitter.Split(into.block, int(s.summary.Starts[block])), nil
}
