package xdcr

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

// missingFiles returns the periods of a node's log that a lost rotation leaves.
// One after the last file is like any end of a log.
func missingFiles(node *timeline.Node) (holes []timeline.Period) {
	for _, hole := range node.Coverage().Holes {
		if hole.Cause == timeline.MissingFile && hole.To.Known() {
			holes = append(holes, hole.Period)
		}
	}
	return holes
}

func (l *nodeLog) lacksFileAfter(time timeline.Time) bool {
	return slices.ContainsFunc(missingFiles(l.node), timeline.Period{From: time}.Overlaps)
}

// mixesNodes reports whether several nodes wrote into one stream, as when logs are merged by time.
func mixesNodes(node *timeline.Node) bool {
	return slices.ContainsFunc(node.Streams, func(stream *timeline.Stream) bool {
		first := ""
		for _, identity := range stream.Identities {
			if host := xdcr.HostOf(identity.Address); xdcr.Distinctive(host) {
				if first = cmp.Or(first, host); host != first {
					return true
				}
			}
		}
		return false
	})
}

// lacksCounts finds a log that was filtered, though no line says so: a running
// pipeline logs a count of changes every statisticsPeriod, and this log has none.
func (r *replication) lacksCounts() (timeline.Gap, bool) {
	const missed = 4
	node := r.log.node
	ranLong := slices.ContainsFunc(r.main.ran, func(ran timeline.Period) bool {
		return ran.From.Known() && cmp.Or(ran.To, r.deleted.Time, r.log.end).Sub(ran.From) > missed*statisticsPeriod
	})
	if !ranLong || len(r.muted) > 0 || node.Count(xdcr.Progress{}.Kind()) > 0 {
		return timeline.Gap{}, false
	}
	return timeline.Gap{Cause: timeline.Filtered, Node: node, Source: node.Streams[0].Source}, true
}

const mutedLog = "the replication's log_level hid its Info messages"

// blindSpot says why lines written after a time may be missing, or returns "".
func (r *replication) blindSpot(after timeline.Time) string {
	if hole, found := r.log.node.Coverage().HoleAfter(after); found {
		return hole.String()
	}
	if gap, filtered := r.lacksCounts(); filtered {
		return gap.String()
	}
	if slices.ContainsFunc(r.muted, timeline.Period{From: after}.Overlaps) {
		return mutedLog
	}
	return ""
}
