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

// omission finds a log that was filtered, though no line says so: it lacks what each start logs, or all counts.
func (r *replication) omission() (timeline.Gap, bool) {
	at := cmp.Or(r.main.unresumed, r.log.unstarted)
	if r.lacksCounts() {
		at = timeline.Place{Source: r.log.node.Streams[0].Source}
	}
	return timeline.Gap{Cause: timeline.Filtered, Node: r.log.node, Source: at.Source, Line: at.FileLine()}, at.Known() && len(r.muted) == 0
}

// lacksCounts goes by the count of changes that a running pipeline logs every statisticsPeriod.
func (r *replication) lacksCounts() bool {
	const missed = 4
	return r.log.node.Count(xdcr.Progress{}.Kind()) == 0 && slices.ContainsFunc(r.main.ran, func(ran timeline.Period) bool {
		return ran.From.Known() && cmp.Or(ran.To, r.deleted.Time, r.log.end).Sub(ran.From) > missed*statisticsPeriod
	})
}

// mayHideRepair reports whether so much may be missing after a time that a whole repair fits. Damage is mostly one torn record.
func (r *replication) mayHideRepair(after timeline.Time) bool {
	_, filtered := r.omission()
	return filtered || slices.ContainsFunc(r.log.node.Coverage().Holes, func(hole timeline.Gap) bool {
		ends := hole.Cause == timeline.MissingFile && !hole.To.Known()
		return hole.Cause != timeline.Unreadable && hole.Cause != timeline.Cut && !ends && hole.Overlaps(timeline.Period{From: after})
	})
}

const mutedLog = "the replication's log_level hid its Info messages"

// blindSpot says why lines written after a time may be missing, or returns "".
func (r *replication) blindSpot(after timeline.Time) string {
	if hole, found := r.log.node.Coverage().HoleAfter(after); found {
		return hole.String()
	}
	if gap, filtered := r.omission(); filtered {
		return gap.String()
	}
	if slices.ContainsFunc(r.muted, timeline.Period{From: after}.Overlaps) {
		return mutedLog
	}
	return ""
}
