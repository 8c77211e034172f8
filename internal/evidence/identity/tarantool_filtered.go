package identity

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

// markFilteredLogs looks for lines that Tarantool always writes together.
// One without the other shows a log that was filtered.
func markFilteredLogs(node *timeline.Node) {
	var linksDown, causes, records int64
	for _, stream := range node.Streams {
		if !stream.Dump {
			records += stream.Records
			linksDown += count(stream, event.LinkDown{})
			causes += count(stream, event.ApplierError{}, event.WALGap{}, event.SplitBrain{}, timeline.Unexplained{})
		}
	}
	// A log may begin or end between two such lines. A few lines that do are what a search left.
	const few = 10
	var cutOff int64
	if records > few {
		cutOff = 1
	}
	lacksCauses := linksDown > 0 && causes == 0 || linksDown > causes+cutOff
	// The vclocks of a link follow the line that says who subscribed.
	vclocks, served := node.Count(event.Positions{}.Kind()), node.Count(event.ReplicaSubscribed{}.Kind())
	lacksHalfOfLinks := vclocks == 0 && served > cutOff || vclocks > cutOff && served+node.Count(event.Subscribed{}.Kind()) == 0
	lacksVersionLine := node.Count(event.Started{}.Kind()) == 0
	for _, stream := range node.Streams {
		filtered := lacksCauses && count(stream, event.LinkDown{}) > 0 || lacksVersionLine && hasPartOfStart(stream) ||
			lacksHalfOfLinks && count(stream, event.Positions{}, event.ReplicaSubscribed{}) > 0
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
