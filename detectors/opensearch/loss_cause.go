package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
)

// cause is an event that takes acknowledged writes away, if there are any to take.
type cause struct {
	signature string
	what      string // a clause: "a stale copy on node-3 was forced to be primary"
	kind      string
	proved    bool
	step      detectors.Step
}

func (v *verdict) findCause() *cause {
	changed := slices.IndexFunc(v.olds, v.newHistory)
	corruptAt, corruption := v.corruption()
	closed := v.closedForRestore()
	origin, node, at := v.lastReset()
	found := &cause{proved: true, step: detectors.Step{At: at}}
	switch {
	case origin == event.FromSnapshot:
		found.signature, found.kind, found.what = restoreID, v.reset.is.Snapshot, "the index was restored from a snapshot"
	case origin == event.FromNothing:
		found.signature, found.kind, found.what = forcedPrimaryID, "empty", "an empty primary was forced on "+node
	case corruptAt.Known() && v.droppedCorruption(origin, changed >= 0, corruptAt):
		found.signature, found.kind, found.what = corruptDroppedID, string(corruption), "a corrupt "+cmp.Or(string(corruption), "file")+" was dropped"
		found.proved = len(v.removals) > 0 || (origin != "" || changed >= 0) && v.isOnCorruptNode(corruptAt)
		found.step = detectors.Step{At: corruptAt, Claim: fmt.Sprintf("a %s of %s was corrupt", cmp.Or(string(corruption), "file"), v.Label())}
		if corruptAt.Line == 0 {
			found.step.Text = "the file fails its checksum, or marks the copy as corrupt"
		}
		return found
	case origin == event.FromStaleCopy:
		found.signature, found.kind, found.what = forcedPrimaryID, "stale", "a stale copy on "+node+" was forced to be primary"
	case closed.Known() && (changed >= 0 || v.serving == nil):
		found.signature, found.what, found.proved = restoreID, "the index was closed, and came back without being opened, as in a restore", false
		found.step.At = closed
	case changed >= 0:
		found.signature, found.what, found.proved = forcedPrimaryID, "the history began anew, as when a primary is forced or a snapshot restored", false
		found.step = v.serving.step("")
	default:
		return v.asyncCause()
	}
	found.step.Claim = v.Label() + ": " + found.what
	return found
}

// lastReset returns how the shard last began a new history, and on which node: by _recovery or, as that forgets, by a log.
func (l *lineage) lastReset() (origin event.Origin, node string, at timeline.Place) {
	switch {
	case l.reset != nil:
		return l.reset.is.Origin, l.reset.is.Node, l.reset.at
	case l.forced == nil || l.index.replacedBetween(l.forced.at.Time, timeline.EndOfTime):
		return "", "", timeline.Place{}
	case l.forced.is.Empty:
		return event.FromNothing, l.forced.is.Node, l.forced.at
	}
	return event.FromStaleCopy, l.forced.is.Node, l.forced.at
}

// droppedCorruption reports whether a shard whose only usable copy was corrupt came back as if that had been repaired.
func (v *verdict) droppedCorruption(origin event.Origin, newHistory bool, corrupt timeline.Place) bool {
	switch {
	case origin != "" || newHistory:
		return len(v.removals) > 0 || v.isOnCorruptNode(corrupt)
	case v.red.lasts() || v.gaveUp.lasts() && v.gaveUp.Primary:
		return false
	}
	return len(v.removals) > 0 || v.serving == nil && v.gaveUp != nil && v.gaveUp.Primary
}

// isOnCorruptNode is false if a copy elsewhere was forced instead of the corrupt one.
func (v *verdict) isOnCorruptNode(corrupt timeline.Place) bool {
	_, serves, _ := v.lastReset()
	if serves == "" && v.serving != nil {
		serves = v.serving.Node
	}
	i := slices.IndexFunc(v.failures, func(f failure) bool { return f.at == corrupt })
	return i < 0 || v.failures[i].node == "" || v.failures[i].node == serves
}

// closedForRestore returns the closing of an index that then took writes, although it was not opened.
func (s *shard) closedForRestore() timeline.Place {
	if closed := s.index.closed; closed.Known() && slices.ContainsFunc(s.staled, func(at timeline.Place) bool { return at.Time > closed.Time }) {
		return closed
	}
	return timeline.Place{}
}

// asyncCause holds if the primary reopened its own files and may not have been stopped cleanly.
func (v *verdict) asyncCause() *cause {
	found := &cause{signature: asyncLossID, what: "the primary restarted, and writes are acknowledged before they are synced"}
	found.step = detectors.Step{At: v.index.async, Claim: v.Index + " has async translog durability"}
	if v.index.async.Line == 0 {
		found.step.Text = "index.translog.durability: async"
	}
	switch harmed := v.loss.proved() || v.loss.doubtful+v.loss.overwritten > 0; {
	case !v.mayBeAsync():
	case harmed:
		if found.proved = v.index.async.Known(); !found.proved {
			found.what, found.step = "the sequence numbers fell at a restart, as they do with async translog durability", v.serving.step(v.serving.label()+" has the same history")
		}
		return found
	case v.index.async.Known() && v.reopened() && !v.cluster.stoppedCleanly(v.origin.is.Node):
		return found
	}
	return nil
}

func (l *lineage) reopened() bool {
	return l.origin != nil && (l.origin.is.Origin == event.FromDisk || l.origin.is.Origin == event.FromSomeCopy)
}

// stoppedCleanly reports whether a node's log has a start, a clean shutdown before each, and no hole.
func (c *cluster) stoppedCleanly(node string) (clean bool) {
	if log := c.logs[node]; log != nil && len(log.Coverage().Holes) > 0 {
		return false
	}
	stopping, first := false, true
	for _, restart := range c.restarts {
		if restart.node != node {
			continue
		}
		if !restart.stops && !stopping && !first {
			return false
		}
		clean, stopping, first = !restart.stops && stopping, restart.stops, false
	}
	return clean
}
