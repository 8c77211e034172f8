package xdcr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

// replication is one node's part of a replication, from its creation to its deletion.
type replication struct {
	xdcr.Subject
	log        *nodeLog
	internalID string
	mode       xdcr.Mode
	deleted    timeline.Place
	successor  *replication // the one that was created in its place
	recreated  bool         // it is such a one

	settings       settings
	progress       progress
	manifests      mappings
	failures       failures
	filterFailures filterFailures
	filterChange   filterChange
	rollbacks      rollbacks

	main, backfill pipeline
	processes      []*process        // that mention it
	muted          []timeline.Period // when its log_level was above Info

	watchers []watching

	// Set by route.settle.
	vbs       []xdcr.VB      // that the main pipeline streams
	peers     []*replication // every node's part, this one included
	absentVBs []xdcr.VB      // that no peer streams; only in the first of them
}

type watching struct {
	signature *signature
	watcher   watcher
}

func newReplication(log *nodeLog, id string) *replication {
	r := &replication{Subject: xdcr.Subject{Replication: id}, log: log, rollbacks: rollbacks{}}
	r.main.topic, r.backfill.topic = xdcr.Topic{Subject: r.Subject}, xdcr.Topic{Subject: r.Subject, Backfill: true}
	for _, s := range signatures {
		if s.watch != nil {
			r.watchers = append(r.watchers, watching{s, s.watch(r)})
		}
	}
	return r
}

func (r *replication) watcherOf(s *signature) watcher {
	return r.watchers[slices.IndexFunc(r.watchers, func(w watching) bool { return w.signature == s })].watcher
}

// sameAs reports whether other is a node's part of the same replication.
func (r *replication) sameAs(other *replication) bool {
	return r.Replication == other.Replication && !differ(r.internalID, other.internalID) &&
		!differ(r.log.node.Cluster, other.log.node.Cluster)
}

func (r *replication) pipeline(topic xdcr.Topic) *pipeline {
	if topic.Backfill {
		return &r.backfill
	}
	return &r.main
}

// sentAgain returns when a replication that replaced this one had caught up.
func (r *replication) sentAgain() (at timeline.Place) {
	for next := r.successor; next != nil && !at.Known(); next = next.successor {
		at = next.progress.caughtUpAt
	}
	return at
}

func (r *replication) tell(event timeline.Event) {
	r.progress.see(event)
	r.manifests.see(event)
	r.failures.see(event)
	r.filterFailures.see(event)
	r.seeFilterChange(event)
	switch e := event.Payload.(type) {
	case xdcr.RollbackAsked:
		if !e.Backfill {
			r.rollbacks[e.VB] = event
		}
	case xdcr.CheckpointsRemoved:
		if restreamsAll(e) { // the counters go with the checkpoints
			r.main.balance, r.backfill.balance = balance{}, balance{}
		}
	}
	for _, w := range r.watchers {
		w.watcher.see(event)
	}
}

func (r *replication) see(event timeline.Event) {
	if n := len(r.processes); n == 0 || r.processes[n-1] != r.log.process {
		r.processes = append(r.processes, r.log.process)
	}
	switch e := event.Payload.(type) {
	case xdcr.ResumedFrom:
		r.pipeline(e.Topic).resumeFrom(e, event.Place)
		return
	case xdcr.SpecSeen:
		r.internalID, r.mode = cmp.Or(e.InternalID, r.internalID), cmp.Or(e.Mode, r.mode)
		r.settings.see(e, event.Place)
		r.setLogLevel(e.LogLevel, event.Place)
	case xdcr.RouterStarted:
		r.mode = e.Mode
	case xdcr.AboutPipeline:
		p := r.pipeline(e.Pipeline())
		if p.resuming && endsResumeBlock(event.Payload) {
			_, p.resume.closed = event.Payload.(xdcr.ResumeDone)
			r.closeResumeBlock(p)
		}
		p.see(event)
	}
	r.tell(event)
}

func (r *replication) setLogLevel(level string, at timeline.Place) {
	muted := slices.Contains([]string{"warn", "error", "fatal"}, strings.ToLower(level))
	wasMuted := len(r.muted) > 0 && !r.muted[len(r.muted)-1].To.Known()
	switch {
	case level == "" || muted == wasMuted:
		return
	case muted:
		r.muted = append(r.muted, timeline.Period{From: at.Time})
	default:
		r.muted[len(r.muted)-1].To = at.Time
	}
	r.interrupt(timeline.Event{Place: at, Payload: linesMissing{}})
}

// interrupt takes a restart or missing lines, after which nothing is known to run.
func (r *replication) interrupt(event timeline.Event) {
	r.closeResumeBlocks()
	state := stopped
	if _, missing := event.Payload.(linesMissing); missing {
		state = unknown
	}
	r.main.leave(state, event.Time)
	r.backfill.leave(state, event.Time)
	r.tell(event)
}

func (r *replication) closeResumeBlocks() {
	r.closeResumeBlock(&r.main)
	r.closeResumeBlock(&r.backfill)
}

func (r *replication) closeResumeBlock(p *pipeline) {
	if !p.resuming {
		return
	}
	p.resuming = false
	if len(p.resume.seqnos) > 0 {
		p.resumed, p.lastResume = true, p.resume
		r.tell(timeline.Event{Place: p.resume.at, Payload: resumed{p.topic, p.resume}})
	}
}
