package identity

import (
	"math"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

const (
	zoneStep   = 15 * time.Minute
	widestZone = 14 * time.Hour
)

func setTarantoolClocks(nodes []*timeline.Node, reader Reader) {
	sets := map[string][]*timeline.Node{}
	marks := map[*timeline.Node][]vclockMark{}
	for _, node := range nodes {
		marks[node] = vclockMarks(node, reader)
		if lacksZone(node) {
			setZoneFromOwnFiles(node, marks[node])
		} else if node.Clock.HostZone {
			correctHostZone(node, marks[node])
		}
		if node.Cluster != "" {
			sets[node.Cluster] = append(sets[node.Cluster], node)
		}
	}
	for _, set := range sets {
		if len(set) > 1 {
			logged := subscriptionsOf(set, marks)
			setZonesFromPeers(set, logged)
			setOffsets(set, replicaSetSkews(set, logged))
		}
	}
}

func lacksZone(node *timeline.Node) bool {
	return node.Clock.Zone == nil && slices.ContainsFunc(node.Streams, func(stream *timeline.Stream) bool {
		return stream.First.Form == timeline.Local || stream.First.Form == timeline.Yearless
	})
}

// vclockMark is a log line that shows how far the node's WAL had come.
type vclockMark struct {
	stream        *timeline.Stream
	stamp         timeline.Stamp
	local, remote timeline.VClock
	subscription  bool
	upstream      bool // written by the applier, not by the master
}

const maxMarks = 512

// vclockMarks returns the latest marks, oldest first.
func vclockMarks(node *timeline.Node, reader Reader) (marks []vclockMark) {
	kinds := []timeline.Kind{event.Positions{}.Kind(), event.LocalState{}.Kind(), event.SnapshotStarted{}.Kind()}
	if node.Count(kinds...) == 0 {
		return nil
	}
	for e := range reader.Events(node, kinds...) {
		if len(marks) == 2*maxMarks {
			marks = withoutOldest(marks)
		}
		if e.Stamp.Form == timeline.NoStamp {
			continue
		}
		switch line := e.Payload.(type) {
		case event.Positions:
			marks = append(marks, vclockMark{e.Stream, e.Stamp, line.Local, line.Remote, true, line.Upstream != ""})
		case event.LocalState:
			marks = append(marks, vclockMark{stream: e.Stream, stamp: e.Stamp, local: line.VClock})
		case event.SnapshotStarted:
			if line.Sum > 0 { // only the sum of local counts
				marks = append(marks, vclockMark{stream: e.Stream, stamp: e.Stamp, local: timeline.VClock{line.Sum}})
			}
		}
	}
	return marks
}

// withoutOldest halves the marks. Hourly snapshots must not crowd out the rarer subscriptions.
func withoutOldest(marks []vclockMark) []vclockMark {
	kept := map[bool]int{}
	slices.Reverse(marks)
	marks = slices.DeleteFunc(marks, func(mark vclockMark) bool {
		kept[mark.subscription]++
		return kept[mark.subscription] > maxMarks/2
	})
	slices.Reverse(marks)
	return marks
}

func setZoneFromOwnFiles(node *timeline.Node, marks []vclockMark) {
	for _, stream := range slices.Backward(node.Streams) {
		if isLog(stream) && stream.Last.Form == timeline.Zoned {
			setFixedZone(node, stream.Last.Offset, "its JSON log")
			return
		}
	}
	if east, ok := zoneFromXlogs(node, marks); ok {
		setFixedZone(node, int32(east.Seconds()), "the xlogs")
	}
}

// correctHostZone goes by the xlogs where the server ran in another zone than its host.
func correctHostZone(node *timeline.Node, marks []vclockMark) {
	if further, ok := zoneFromXlogs(node, marks); ok && further != 0 {
		last := marks[len(marks)-1]
		_, east := node.TimeOf(last.stream, last.stamp).UTC().In(node.Clock.Zone).Zone()
		node.Clock.Zone, node.Clock.ZoneBasis = timeline.FixedZone(int32(east)+int32(further.Seconds())), "the xlogs"
	}
}

// zoneFromXlogs narrows the zone down with each line whose vclock falls between
// rows of known time. It takes the latest lines first, and stops at one that
// does not fit, as after a change to summer time.
func zoneFromXlogs(node *timeline.Node, marks []vclockMark) (east time.Duration, ok bool) {
	const slack, soonAfter = 2 * time.Second, 30 * time.Second
	least, most := -widestZone, widestZone
	for _, mark := range slices.Backward(marks) {
		earliest, latest := timeOfVClock(node.WAL, mark.local.Sum())
		wall, from, to := node.TimeOf(mark.stream, mark.stamp), least, most
		if latest.Known() {
			from = max(from, wall.Sub(latest)-slack)
		}
		if earliest.Known() {
			to = min(to, wall.Sub(earliest)+slack)
		}
		if zoneAtOrAbove(from) > to {
			break
		}
		least, most = from, to
	}
	east = zoneAtOrAbove(least)
	// Where several zones fit, one that puts a row right after a line is no coincidence.
	return east, east+zoneStep > most || least > -widestZone && east-least < soonAfter && (east == 0 || least > 0 || most < 0)
}

func zoneAtOrAbove(east time.Duration) time.Duration {
	return time.Duration(math.Ceil(float64(east)/float64(zoneStep))) * zoneStep
}

// timeOfVClock bounds the time at which a node's vclock had a given sum.
func timeOfVClock(files []*timeline.WALFile, sum timeline.LSN) (earliest, latest timeline.Time) {
	for _, file := range files {
		switch {
		case file.Snapshot || !file.First.Known():
		case file.End.Sum() <= sum:
			earliest = file.Last
		case file.Start.Sum() < sum:
			return file.First, file.Last
		case file.Start.Sum() == sum:
			return earliest, file.First
		default:
			return earliest, 0
		}
	}
	return earliest, 0
}

// setZonesFromPeers takes a difference of whole quarter hours between two logs
// of one subscription for a difference of zones.
func setZonesFromPeers(set []*timeline.Node, logged *subscriptions) {
	const plausibleSkew = 3 * time.Minute
	var queue []int
	settled := make([]bool, len(set))
	for i, node := range set {
		if settled[i] = !lacksZone(node); settled[i] {
			queue = append(queue, i)
		}
	}
	if len(queue) == 0 {
		queue, settled[0] = []int{0}, true
	}
	for ; len(queue) > 0; queue = queue[1:] {
		from := set[queue[0]]
		for _, i := range logged.partnersOf(queue[0]) {
			if settled[i] {
				continue
			}
			lead, _ := logged.lead(from, set[i])
			east := lead.Round(zoneStep)
			if east.Abs() > widestZone || (lead-east).Abs() > plausibleSkew {
				continue
			}
			if queue, settled[i] = append(queue, i), true; east != 0 || !lacksZone(from) {
				setFixedZone(set[i], int32(east.Seconds()), "subscriptions that a peer logged too")
			}
		}
	}
}
