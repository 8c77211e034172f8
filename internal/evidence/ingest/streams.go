package ingest

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

const (
	maxStreams = 4096 // per source; past it, steps back in time no longer start one
	maxPeers   = 1024 // identities per stream; a peer's port changes with each connection
)

// streamBuilder is a stream that is still growing.
type streamBuilder struct {
	*timeline.Stream
	number     int
	closing    timeline.Time
	zone       logtext.ZoneVote
	identified map[timeline.Identity]bool // nil while they are few, as a crash loop has a builder for each start
}

func (s *Summary) addStream(stream timeline.Stream) *streamBuilder {
	stream.Kinds = map[timeline.Kind]int64{}
	s.Streams = append(s.Streams, &stream)
	return &streamBuilder{Stream: &stream, number: len(s.Streams) - 1}
}

func (b *streamBuilder) identify(identity timeline.Identity) {
	const few = 16
	if b.identified[identity] || b.identified == nil && slices.Contains(b.Identities, identity) || identity.Peer && len(b.Identities) >= maxPeers {
		return
	}
	if b.Identities = append(b.Identities, identity); len(b.Identities) == few {
		b.identified = map[timeline.Identity]bool{}
	}
	for b.identified != nil && len(b.identified) < len(b.Identities) {
		b.identified[b.Identities[len(b.identified)]] = true
	}
}

// joinDigests joins the runs of all blocks into streams.
func joinDigests(digests []*digest, summary *Summary) *Summary {
	summary.Runs = make([][]Run, len(digests))
	open := map[logtext.Writer]*streamBuilder{}
	var hashes []byte
	for block, digest := range digests {
		if block == 0 {
			summary.HeadedFrom = digest.headedFrom
		}
		hashes = binary.LittleEndian.AppendUint64(hashes, digest.hash)
		for i, run := range digest.runs {
			stream := open[run.Writer]
			if stream == nil || run.Starts || stream.stepsBackAt(run) && len(summary.Streams) < maxStreams {
				log := catalog.Logs[run.Writer.Grammar]
				stream = summary.addStream(timeline.Stream{
					System: log.System, Format: log.Name, Label: run.Writer.Label, Writer: run.Writer.Name,
					FirstLine: run.FirstLine, Starts: run.Starts,
				})
				open[run.Writer] = stream
			}
			summary.Runs[block] = append(summary.Runs[block], stream.add(run, digest.tallies[i]))
			if before := summary.Streams[max(0, stream.number-1)].Identities; stream.number > 0 && slices.Equal(before, stream.Identities) {
				stream.Identities = slices.Clip(before)
			}
		}
	}
	summary.ContentHash = xxhash.Sum64(hashes)
	summary.markFlaws(digests)
	return summary
}

func (b *streamBuilder) stepsBackAt(run logtext.Run) bool {
	return run.Opening.Known() && run.Opening < b.closing.Add(-timeline.Disorder)
}

func (b *streamBuilder) add(run logtext.Run, tally tally) Run {
	added := Run{Stream: b.number, First: run.First, Last: run.Last, Records: run.Records}
	b.LastLine = run.LastLine
	b.Records += run.Records
	b.Levels |= run.Levels
	// A store that has parsed the stamps as UTC is no evidence of their zone.
	b.zone.Add(run.Zone)
	b.CollectorZone, b.HasCollectorZone = int32(b.zone.Offset.Seconds()), b.zone.Offset != 0 && 4*b.zone.Records > 3*b.Records
	logtext.Widen(&b.First, &b.Last, run.First)
	logtext.Widen(&b.First, &b.Last, run.Last)
	if run.Closing.Known() {
		b.closing = run.Closing
	}
	for _, matches := range tally.matches {
		if message := logtext.Messages[matches.message]; message.Decode != nil {
			b.Kinds[message.Zero.Kind()] += matches.count
			added.Events += matches.count
			if logtext.IsNotable(matches.message) {
				added.Notable += matches.count
			}
		}
	}
	for _, identity := range tally.identities {
		b.identify(identity)
	}
	return added
}

// documentSummary is the parsers.Sink that makes a stream of each writer in a document.
type documentSummary struct {
	document *parsers.Document
	summary  *Summary
	streams  map[string]*streamBuilder
}

func (d *documentSummary) streamAt(writer string, line int) *streamBuilder {
	stream := d.streams[writer]
	if stream == nil {
		stream = d.summary.addStream(timeline.Stream{
			System: d.document.System, Format: d.document.Name, Writer: writer, FirstLine: line, Dump: true,
		})
		d.streams[writer] = stream
	}
	stream.LastLine = max(stream.LastLine, line)
	return stream
}

func (d *documentSummary) Event(writer string, line int, stamp timeline.Stamp, payload timeline.Payload) {
	stream := d.streamAt(writer, line)
	stream.Records++
	stream.Kinds[payload.Kind()]++
	logtext.Widen(&stream.First, &stream.Last, stamp)
}

func (d *documentSummary) Identity(writer string, line int, identity timeline.Identity) {
	d.streamAt(writer, line).identify(identity)
}

func (d *documentSummary) Damage(line int, message string) {
	d.summary.Damage = append(d.summary.Damage, fmt.Sprintf("line %d: %s", line, message))
}
