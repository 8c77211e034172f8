package xdcr

import (
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

type pipelineState uint8

const (
	unknown pipelineState = iota
	running
	stopped
)

// pipeline is the state of a main or a backfill pipeline.
type pipeline struct {
	topic    xdcr.Topic
	state    pipelineState
	starts   int            // counts them, so that equal values mean one instance
	startAt  timeline.Place // of the latest start
	instance string
	ran      []timeline.Period
	balance  balance

	resume     *resumeBlock // the latest, which may be open or empty
	lastResume *resumeBlock // the latest that is over
	resuming   bool         // resume is open
	resumed    bool         // this instance's block is over

	awaitsResume bool           // it was started, and has not yet said from where
	unresumed    timeline.Place // a start that came to run without that, which only a filtered log shows

	visited map[xdcr.VB]bool // by its checkpoints, while no resume block has been seen
}

// resumeBlock is the seqnos that a pipeline starts from, one record per vBucket.
type resumeBlock struct {
	at             timeline.Place // its first seqno
	opened, closed bool           // whether the log has its first and its last record
	seqnos         map[xdcr.VB]xdcr.Seqno
	places         map[xdcr.VB]timeline.Place

	// The newest source manifest that a checkpoint refers to.
	sourceUID xdcr.ManifestUID
	sourceAt  timeline.Place
}

func (b *resumeBlock) whole() bool { return b.opened && b.closed }

func (p *pipeline) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case xdcr.PipelineStarting:
		p.start("", event.Place)
		p.awaitsResume = true
	case xdcr.PipelineStarted:
		p.runAs(e.Instance, event.Place)
	case xdcr.ResumeBegan:
		p.runAs(e.Instance, event.Place)
		p.openResumeBlock(true)
	case xdcr.Progress, xdcr.CheckpointBegan:
		if p.awaitsResume && event.Time.Sub(p.startAt.Time) > statisticsPeriod {
			p.unresumed = p.startAt
		}
		if p.state == unknown {
			p.state, p.ran = running, append(p.ran, timeline.Period{From: event.Time})
		}
	case xdcr.PipelineStopping, xdcr.StopCheckpointBegan, xdcr.PipelineStopped:
		p.leave(stopped, event.Time)
	case xdcr.Statistics:
		p.balance.see(e, event.Place)
	case xdcr.RollbackAsked:
		p.balance.closeSpan(true)
	case xdcr.CheckpointVisits:
		p.visit(e.VBs)
	}
}

func (p *pipeline) visit(vbs []xdcr.VB) {
	if p.lastResume != nil {
		return
	}
	if p.visited == nil {
		p.visited = map[xdcr.VB]bool{}
	}
	for _, vb := range vbs {
		p.visited[vb] = true
	}
}

// vbuckets returns those that the pipeline streams, as far as the log says.
func (p *pipeline) vbuckets() []xdcr.VB {
	if p.lastResume != nil {
		return sortedVBs(p.lastResume.seqnos)
	}
	return sortedVBs(p.visited)
}

func (p *pipeline) start(instance string, at timeline.Place) {
	p.leave(stopped, at.Time)
	p.starts++
	p.state, p.instance, p.startAt, p.ran = running, instance, at, append(p.ran, timeline.Period{From: at.Time})
}

// runAs takes the name of the instance, which shows a start that the log may lack.
func (p *pipeline) runAs(instance string, at timeline.Place) {
	if p.state != running || differ(p.instance, instance) {
		p.start(instance, at)
	}
	p.instance = instance
}

func (p *pipeline) leave(state pipelineState, at timeline.Time) {
	if p.state == running {
		p.ran[len(p.ran)-1].To = at
	}
	p.state, p.resumed, p.awaitsResume = state, false, false
}

func (p *pipeline) openResumeBlock(opened bool) {
	size := 0
	if p.lastResume != nil {
		size = len(p.lastResume.seqnos)
	}
	p.resuming, p.awaitsResume = true, false
	p.resume = &resumeBlock{opened: opened, seqnos: make(map[xdcr.VB]xdcr.Seqno, size), places: make(map[xdcr.VB]timeline.Place, size)}
}

func (p *pipeline) resumeFrom(e xdcr.ResumedFrom, at timeline.Place) {
	if !p.resuming {
		if p.resumed { // a rollback logs the same record
			return
		}
		p.openResumeBlock(false)
	}
	block := p.resume
	if !block.at.Known() {
		block.at = at
	}
	block.seqnos[e.VB], block.places[e.VB] = e.Seqno, at
	if e.Seqno > 0 && (!block.sourceAt.Known() || e.SourceUID > block.sourceUID) {
		block.sourceUID, block.sourceAt = e.SourceUID, at
	}
}

// endsResumeBlock lists what cannot come in the middle of a block, whose last record may be missing.
func endsResumeBlock(payload timeline.Payload) bool {
	switch payload.(type) {
	case xdcr.ResumeDone, xdcr.ResumeBegan, xdcr.PipelineStarting, xdcr.PipelineStopping, xdcr.StopCheckpointBegan, xdcr.PipelineStopped:
		return true
	default:
		return false
	}
}
