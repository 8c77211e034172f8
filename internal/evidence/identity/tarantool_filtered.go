package identity

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

// markFilteredLogs looks for lines that Tarantool always writes together, at different
// levels. One without the other shows a log that was filtered, as to its INFO lines.
func markFilteredLogs(node *timeline.Node) {
	var linksDown, causes int64
	for _, stream := range node.Streams {
		if !stream.Dump {
			linksDown += count(stream, event.LinkDown{})
			causes += count(stream, event.ApplierError{}, event.WALGap{}, event.SplitBrain{}, timeline.Unexplained{})
		}
	}
	const cutOff = 1 // the log may end between the two lines
	lacksCauses := linksDown > 0 && causes == 0 || linksDown > causes+cutOff
	lacksVersionLine := node.Count(event.Started{}.Kind()) == 0
	for _, stream := range node.Streams {
		filtered := lacksCauses && count(stream, event.LinkDown{}) > 0 || lacksVersionLine && hasPartOfStart(stream)
		if filtered && !slices.Contains(stream.Flaws, timeline.Flaw{Cause: timeline.Filtered}) {
			stream.Flaws = append(stream.Flaws, timeline.Flaw{Cause: timeline.Filtered})
		}
	}
}

// hasPartOfStart reports whether a stream has lines of a start that no cut of the log's head would leave.
// Such a cut takes the UUID, which comes right after the version line, long before it takes the address.
func hasPartOfStart(stream *timeline.Stream) bool {
	named := slices.ContainsFunc(stream.Identities, func(id timeline.Identity) bool { return !id.Peer && id.ID != "" })
	listens := slices.ContainsFunc(stream.Identities, func(id timeline.Identity) bool { return !id.Peer && id.Address != "" })
	return count(stream, event.Ready{}) > 0 && (named || !listens && count(stream, event.ReplicaJoining{}, event.Bootstrapping{}) > 0)
}

func count(stream *timeline.Stream, payloads ...timeline.Payload) (events int64) {
	for _, payload := range payloads {
		events += stream.Kinds[payload.Kind()]
	}
	return events
}
