package identity

import (
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/interval"
)

// streamIndex finds streams in a list that only grows. A node's rotated files join it one
// by one, and each would otherwise be compared with all that have joined before.
type streamIndex struct {
	streams []*timeline.Stream
	during  interval.List[timeline.Time, *timeline.Stream]
	sources map[*timeline.Source]bool
}

// fewStreams are scanned rather than indexed. Most lists have one.
const fewStreams = 8

// extended takes in the streams that have been appended. x may be nil.
func (x *streamIndex) extended(streams []*timeline.Stream, timeOf func(timeline.Stamp) timeline.Time) *streamIndex {
	if x == nil {
		x = &streamIndex{sources: map[*timeline.Source]bool{}}
	}
	for _, stream := range streams[len(x.streams):] {
		x.during.Add(timeOf(stream.First), timeOf(stream.Last), stream)
		x.sources[stream.Source] = true
	}
	x.streams = streams
	return x
}
