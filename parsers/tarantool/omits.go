package tarantool

import (
	"iter"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
)

// omitsLines knows what Tarantool always logs together. The vclocks of a link come right after the line that says who
// subscribed, each peer that was reached greets before they are counted, a replica names its source between the greeting
// and the initial data, and a process gives its log level and its UUID before it is ready.
func omitsLines(match func(*timeline.Record) *parsers.Message) func(iter.Seq[*timeline.Record]) bool {
	const cutOff, sample = 2, 256 // a file may begin between two such lines, and another thread may write there
	return func(records iter.Seq[*timeline.Record]) bool {
		var number int
		var subscribed, connecting, greeted, bootstrapping, justStarted bool
		for record := range records {
			switch message := match(record); {
			case number == sample:
				return false
			case record.Starts:
				justStarted = true
			case justStarted && (scan.Contains(record.Message, "log level ") || scan.Contains(record.Message, "instance uuid ")):
				justStarted = false
			case scan.Contains(record.Message, "bootstrapping "):
				bootstrapping = true
			case justStarted && scan.Contains(record.Message, "ready to accept requests"),
				greeted && !bootstrapping && scan.Contains(record.Message, "initial data received"):
				return true
			case message == upstreamSubscribed, message == replicaSubscribed:
				subscribed = true
			case message == upstreamConnected:
				greeted = true
			case message == linkPositions && !subscribed && number >= cutOff:
				return true
			case countsReplicas(record, "connecting to "):
				connecting = true
			case connecting && !greeted && countsReplicas(record, "connected to "):
				return true
			}
			number++
		}
		return false
	}
}

// countsReplicas reads: connected to 2 replicas.
func countsReplicas(record *timeline.Record, opening string) bool {
	c := scan.At(record.Message)
	c.Until(opening)
	count := c.Uint()
	c.Expect(" replicas")
	return c.OK() && count > 0
}
