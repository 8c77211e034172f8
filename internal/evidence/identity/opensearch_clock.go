package identity

import (
	"maps"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// applyMargin is how far apart healthy nodes apply one cluster state.
const applyMargin = 2 * time.Second

func openSearchClocks(nodes []*timeline.Node, reader Reader) {
	clusters := map[string][]*timeline.Node{}
	for _, node := range nodes {
		if !node.Observer {
			clusters[node.Cluster] = append(clusters[node.Cluster], node)
		}
	}
	for _, members := range clusters {
		setSearchZones(members)
		setOffsets(members, clusterStateSkews(members, reader))
	}
}

// setSearchZones reads the zone of each plain log off the node's JSON log. A
// node without one takes the zone of the others, if they all have the same.
func setSearchZones(members []*timeline.Node) {
	var offsets []int32
	var witness string
	for _, node := range members {
		if offset, ok := latestJSONOffset(node); ok {
			setFixedZone(node, offset, "its JSON log")
			if !slices.Contains(offsets, offset) {
				offsets, witness = append(offsets, offset), node.Name
			}
		}
	}
	if len(offsets) == 1 {
		for _, node := range members {
			setFixedZone(node, offsets[0], "the JSON log of "+witness)
		}
	}
}

func latestJSONOffset(node *timeline.Node) (offset int32, ok bool) {
	var latest timeline.Stamp
	for _, stream := range node.Streams {
		if stream.Format == event.JSONLog && stream.Last.Form == timeline.Zoned && stream.Last.Nominal() > latest.Nominal() {
			latest = stream.Last
		}
	}
	return latest.Offset, latest.Form == timeline.Zoned
}

func setFixedZone(node *timeline.Node, offset int32, basis string) {
	if node.Clock.Zone == nil {
		node.Clock.Zone, node.Clock.ZoneBasis = timeline.FixedZone(offset), basis
	}
}

// clusterStateSkews compares when the nodes applied the same cluster states. A
// busy node applies one late, so the smallest difference counts.
func clusterStateSkews(members []*timeline.Node, reader Reader) (skews []skew) {
	type state struct{ term, version int64 }
	const witnessesPerState = 8 // so that the cost does not grow with the square of the nodes
	applied, witnesses := make([]map[state]timeline.Time, len(members)), map[state][]int{}
	for i, node := range members {
		applied[i] = map[state]timeline.Time{}
		for e := range reader.Events(node, event.MembersChanged{}.Kind()) {
			if change := e.Payload.(event.MembersChanged); change.Version > 0 && e.Time.Known() {
				applied[i][state{change.Term, change.Version}] = e.Time
			}
		}
		compared := map[int]bool{}
		for state := range applied[i] {
			for _, j := range witnesses[state] {
				compared[j] = true
			}
			if len(witnesses[state]) < witnessesPerState {
				witnesses[state] = append(witnesses[state], i)
			}
		}
		for _, j := range slices.Sorted(maps.Keys(compared)) {
			var leads []time.Duration
			for state, at := range applied[i] {
				if there, both := applied[j][state]; both {
					leads = append(leads, at.Sub(there))
				}
			}
			lead := max(slices.Min(leads), min(slices.Max(leads), 0))
			skews = append(skews, skew{a: members[j], b: node, lead: lead, margin: applyMargin, basis: "cluster states that both applied"})
		}
	}
	return skews
}
