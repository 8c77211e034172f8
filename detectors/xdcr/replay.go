package xdcr

import (
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

// nodeLog is what one node's log says.
type nodeLog struct {
	node         *timeline.Node
	end          timeline.Time
	mixed        bool
	replications []*replication // in order of appearance, deleted ones included

	unstarted timeline.Place // a record of a process's start, whose first records the log lacks

	live    map[string]*replication
	process *process
	unnamed unnamed

	removalFailed  bool           // of checkpoints, which the next record about it denies
	filterFailures filterFailures // that name no replication
}

// These reach watchers besides the events of the log.
type (
	// restarted is the end of a process, orderly or not.
	restarted struct{}
	// linesMissing is the start of a stretch that the log does not show.
	linesMissing struct{}
	// resumed stands for the hundreds of events of a resume block, once it is over.
	resumed struct {
		xdcr.Topic
		*resumeBlock
	}
)

func (restarted) Kind() timeline.Kind    { return "" }
func (linesMissing) Kind() timeline.Kind { return "" }
func (resumed) Kind() timeline.Kind      { return "" }

func replay(in detectors.Input, node *timeline.Node) *nodeLog {
	log := &nodeLog{node: node, mixed: mixesNodes(node), live: map[string]*replication{}}
	log.end = node.Coverage().To
	log.newProcess(false)
	if node.Observer {
		return log
	}
	holes, inLog := missingFiles(node), true
	pass := func(until func(timeline.Period) bool) {
		for ; len(holes) > 0 && until(holes[0]); holes = holes[1:] {
			log.interrupt(timeline.Event{Place: timeline.Place{Time: holes[0].From}, Payload: linesMissing{}}, false)
		}
	}
	finish := func() {
		if inLog {
			pass(func(timeline.Period) bool { return true })
			log.eachLive((*replication).closeResumeBlocks)
		}
		inLog = false
	}
	for event := range in.Events(node) {
		if event.Stream.Dump {
			finish()
			log.seeStored(event)
			continue
		}
		pass(func(hole timeline.Period) bool { return hole.To <= event.Time })
		log.see(event)
	}
	finish()
	if len(log.replications) == 0 && log.filterFailures.count > 0 { // an excerpt of nothing but these warnings
		log.replicationFor("", timeline.Event{}).processes = []*process{log.process}
	}
	return log
}

func (l *nodeLog) newProcess(started bool) {
	l.process = &process{node: l.node, started: started, wording: anyRelease}
	l.unnamed = unnamed{}
}

func (l *nodeLog) eachLive(do func(*replication)) {
	for _, r := range l.replications {
		if !r.deleted.Known() {
			do(r)
		}
	}
}

func (l *nodeLog) interrupt(event timeline.Event, processStarts bool) {
	l.eachLive(func(r *replication) { r.interrupt(event) })
	l.newProcess(processStarts)
}

func (l *nodeLog) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case xdcr.ProcessStarted, xdcr.ManifestServiceStarted:
		event.Payload = restarted{}
		l.interrupt(event, true)
		return
	case xdcr.ProcessExiting:
		event.Payload = restarted{}
		l.eachLive(func(r *replication) { r.interrupt(event) })
		return
	case xdcr.CheckpointRemovalFailed:
		l.removalFailed = true
	case xdcr.CheckpointsRemoved:
		e.Failed, l.removalFailed = e.Failed || l.removalFailed, false
		event.Payload = e
	case xdcr.SpecSeen:
		if e.Change == xdcr.Existing && !l.process.started {
			l.unstarted = event.Place
		}
		r := l.live[e.Replication]
		if r != nil && (e.Change == xdcr.Deleted) != differ(r.internalID, e.InternalID) {
			r.closeResumeBlocks()
			r.deleted = event.Place
			delete(l.live, e.Replication)
		}
		if e.Change == xdcr.Deleted {
			return
		}
	}
	if worded := wording(event.Payload); worded != anyRelease && worded != l.process.wording {
		l.process.wording = l.process.wording.within(worded)
	}
	about, ok := event.Payload.(xdcr.AboutReplication)
	if !ok {
		return
	}
	if about.ReplicationID() == "" {
		l.unnamed.attribute(l, event)
	} else if r := l.replicationFor(about.ReplicationID(), event); r != nil {
		r.see(event)
		l.unnamed.follow(r, event)
	}
}

// replicationFor returns nil for the last words of a replication that is deleted.
func (l *nodeLog) replicationFor(id string, event timeline.Event) *replication {
	if r := l.live[id]; r != nil {
		return r
	}
	switch event.Payload.(type) {
	case xdcr.SpecSeen, xdcr.PipelineStarting, xdcr.ResumeBegan:
	default:
		if slices.ContainsFunc(l.replications, func(r *replication) bool { return r.Replication == id }) {
			return nil
		}
	}
	r := newReplication(l, id)
	for _, earlier := range l.replications {
		if earlier.Replication == id && earlier.successor == nil {
			earlier.successor, r.recreated, r.progress.resending = r, true, true
		}
	}
	l.live[id], l.replications = r, append(l.replications, r)
	return r
}

func (l *nodeLog) seeStored(event timeline.Event) {
	var id, internalID string
	switch e := event.Payload.(type) {
	case xdcr.CheckpointsStored:
		id, internalID = e.Replication, e.InternalID
	case xdcr.BackfillStored:
		id, internalID = e.Replication, e.InternalID
	case xdcr.MappingAnnounced:
		for _, r := range l.replications {
			r.manifests.see(event)
		}
		return
	default:
		return
	}
	if r := l.live[id]; r != nil && !differ(r.internalID, internalID) {
		r.tell(event)
	}
}

// differ reports whether two ids are both known and not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }
