package xdcr

import (
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

// progress follows when a replication had sent all that it had to.
type progress struct {
	last   xdcr.Progress
	lastAt timeline.Place

	currentAt  timeline.Place // the last count at which it kept up
	caughtUpAt timeline.Place // the first
	current    bool           // that is the last count
	lags       []timeline.Period
	resending  bool // it streams from the start again, and has not yet caught up
	backfills  bool // some are pending
}

// shortestLag is less than a comparison of two buckets takes, so that none can fall into a shorter one.
const shortestLag = 2 * time.Minute

func (p *progress) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case xdcr.Progress:
		if !e.Backfill {
			p.count(e, event.Place)
		}
	case xdcr.CheckpointsRemoved:
		if restreamsAll(e) {
			p.resending, p.current = true, false
		}
	case xdcr.BackfillRaised:
		p.backfills = true
	case xdcr.BackfillTaskFinished, xdcr.BackfillCleanedUp:
		p.backfills = false
	}
}

func (p *progress) count(e xdcr.Progress, at timeline.Place) {
	// A busy replication is never idle. It keeps up while its backlog is less than one period's work.
	p.current = e.ChangesLeft == 0 || p.lastAt.Known() && !p.resending && e.ChangesLeft <= e.Processed-p.last.Processed
	switch {
	case !p.current:
	case p.resending || !p.currentAt.Known() && p.lastAt.Known():
		p.lags = append(p.lags, timeline.Period{To: at.Time})
	case p.currentAt.Known() && at.Time.Sub(p.currentAt.Time) > shortestLag:
		p.lags = append(p.lags, timeline.Period{From: p.currentAt.Time, To: at.Time})
	}
	if p.current {
		if !p.caughtUpAt.Known() {
			p.caughtUpAt = at
		}
		p.currentAt, p.resending = at, false
	}
	p.last, p.lastAt = e, at
}

// passed reports whether the replication dealt promptly with the writes of a
// period. A comparison that misses one of them then cannot have come too early.
func (p *progress) passed(written timeline.Period) bool {
	return written.To.Known() && written.To < p.currentAt.Time && !p.resending && !p.backfills && !p.laggedDuring(written)
}

// laggedDuring reports whether writes of a period may have waited in a lag that has ended.
func (p *progress) laggedDuring(written timeline.Period) bool {
	return slices.ContainsFunc(p.lags, written.Overlaps)
}
