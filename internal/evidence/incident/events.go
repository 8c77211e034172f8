package incident

import (
	"iter"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

// Records streams the records of a node's logs within a window, in the order
// written, each once. Records without a time are only in the open window.
func (in *Incident) Records(node *timeline.Node, window timeline.Period) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		in.merge(in.logOf(node).chains, selection{node: node, window: window}, yield)
	}
}

// Events implements detectors.Input.
func (in *Incident) Events(node *timeline.Node, kinds ...timeline.Kind) iter.Seq[timeline.Event] {
	wanted := kindSet(kinds)
	return func(yield func(timeline.Event) bool) {
		log := in.logOf(node)
		if !wanted.among(log.kinds) {
			return
		}
		messages, notable := make([]bool, len(messageKinds)), true
		for i, kind := range messageKinds {
			messages[i] = kind != "" && wanted.has(kind)
			notable = notable && (!messages[i] || logtext.IsNotable(i))
		}
		chains := slices.DeleteFunc(slices.Clone(log.chains), func(c *chain) bool { return !wanted.inChain(c) })
		more := in.merge(chains, selection{node: node, messages: messages, notable: notable}, func(e *Entry) bool {
			return yield(timeline.Event{Place: e.Place, Stamp: e.Record.Stamp, Stream: e.Stream, Payload: e.payload})
		})
		for _, stream := range log.dumps {
			if more && wanted.among(stream.Kinds) {
				more = in.readDump(&dumpReader{node: node, stream: stream, wanted: wanted, yield: yield})
			}
		}
	}
}

// nodeLog is what each reading of a node starts from.
type nodeLog struct {
	chains []*chain
	dumps  []*timeline.Stream
	kinds  map[timeline.Kind]int64 // only the keys count
}

// logOf works it out anew until the clocks, which order the chains, are set.
func (in *Incident) logOf(node *timeline.Node) *nodeLog {
	if log := in.logs[node]; log != nil {
		return log
	}
	log := &nodeLog{chains: in.chainsOf(node), kinds: map[timeline.Kind]int64{}}
	for _, stream := range node.Streams {
		if maps.Copy(log.kinds, stream.Kinds); stream.Dump {
			log.dumps = append(log.dumps, stream)
		}
	}
	return log
}

// kindSet holds all kinds if it is empty.
type kindSet []timeline.Kind

func (s kindSet) has(kind timeline.Kind) bool { return len(s) == 0 || slices.Contains(s, kind) }

func (s kindSet) among(held map[timeline.Kind]int64) bool {
	return len(s) == 0 && len(held) > 0 || slices.ContainsFunc(s, func(kind timeline.Kind) bool { _, ok := held[kind]; return ok })
}

func (s kindSet) inChain(c *chain) bool {
	for _, stream := range c.streams {
		if s.among(stream.Kinds) {
			return true
		}
	}
	return false
}

func (in *Incident) readDump(reader *dumpReader) (more bool) {
	format := slices.IndexFunc(catalog.Documents, func(d *parsers.Document) bool { return d.Name == reader.stream.Format })
	stored := ingest.ReadStored(in.index, in.stored[reader.stream.Source].stored)
	_ = catalog.Documents[format].Parse(stored, reader) // the summary has the document's own faults
	return in.usable(stored.Err) && !reader.stopped
}

// dumpReader is the parsers.Sink that yields the events of one stream.
type dumpReader struct {
	node    *timeline.Node
	stream  *timeline.Stream
	wanted  kindSet
	yield   func(timeline.Event) bool
	stopped bool
}

func (d *dumpReader) Event(writer string, line int, stamp timeline.Stamp, payload timeline.Payload) {
	if d.stopped || writer != d.stream.Writer || !d.wanted.has(payload.Kind()) {
		return
	}
	place := timeline.Place{Source: d.stream.Source, Node: d.node, Time: d.node.TimeOf(d.stream, stamp), Line: line}
	if collected := d.stream.Source.Collected; !place.Time.Known() && collected != nil {
		place.Time = collected.Time.Add(-d.node.Clock.Offset)
	}
	d.stopped = !d.yield(timeline.Event{Place: place, Stamp: stamp, Stream: d.stream, Payload: payload})
}

func (*dumpReader) Identity(string, int, timeline.Identity) {}
func (*dumpReader) Damage(int, string)                      {}
