package tarantool

import (
	"iter"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
)

// omitsLinks knows two things that Tarantool logs of every link. Its vclocks come right after
// the line that says who subscribed, and each peer that was reached greets before they are counted.
func omitsLinks(match func(*timeline.Record) *parsers.Message) func(iter.Seq[*timeline.Record]) bool {
	const cutOff, sample = 2, 256 // a file may begin between two such lines, and another thread may write there
	return func(records iter.Seq[*timeline.Record]) bool {
		var number int
		var subscribed, connecting, greeted bool
		for record := range records {
			switch message := match(record); {
			case number == sample:
				return false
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
