package vshard

import (
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// blockage is a run of recovery passes that failed on one bucket.
type blockage struct {
	vshard.RecoveryBlocked
	first, last timeline.Place
	total       int            // buckets that those passes left unsettled; zero if the log does not say
	settled     timeline.Place // a later pass that left none
}

// blockagePause is the longest gap within a run. A pass may wait out a timeout
// for each bucket, and vshard hides repeated errors for 30 s.
const blockagePause = 10 * time.Minute

func (r *journalReader) addBlockage(event vshard.RecoveryBlocked, at timeline.Place) {
	const statusesAndPeers = 8 // runs that can be open at once
	for _, run := range r.blockages[max(0, len(r.blockages)-statusesAndPeers):] {
		if run.Bucket == event.Bucket && run.Peer == event.Peer && !run.settled.Known() && at.Time.Sub(run.last.Time) < blockagePause {
			run.last = at
			return
		}
	}
	r.blockages = append(r.blockages, &blockage{RecoveryBlocked: event, first: at, last: at})
}

func (r *journalReader) finishRecovery(event vshard.RecoveryFinished, at timeline.Place) {
	r.actAsMaster(at)
	if event.Settled > 0 {
		r.recoveries = append(r.recoveries, cited[vshard.RecoveryFinished]{event, at})
	}
	if delete(r.leftOver, event.Status); event.Settled < event.Total {
		r.leftOver[event.Status] = at
	}
	if len(r.blockages) == 0 {
		return
	}
	run := r.blockages[len(r.blockages)-1]
	if run.settled.Known() || run.Local != vshard.Unknown && run.Local != event.Status {
		return
	}
	if run.Local = event.Status; event.Settled >= event.Total {
		run.settled, run.total = at, max(run.total, event.Total)
	} else {
		run.total = max(run.total, event.Total-event.Settled)
		if event.Settled == 0 && at.Time.Sub(run.last.Time) < blockagePause {
			run.last = at
		}
	}
}

func (b *blockage) lasted() time.Duration { return b.last.Time.Sub(b.first.Time) }

// endsInTransfer reports whether the log ends with a batch under way, or with
// buckets that recovery leaves unsettled. Before vshard 0.1.18 it does not name them.
func (in *instance) endsInTransfer() bool {
	c, end := in.set.cluster, in.Coverage().To
	for _, at := range in.log.leftOver {
		if end.Sub(at.Time) < patience && !c.countedRightSince(at) {
			return true
		}
	}
	right := c.lastRightCount()
	return slices.ContainsFunc(in.log.sends, func(s *send) bool {
		return !s.finished && end.Sub(s.at.Time) < patience && (right == nil || !c.countFollows(right, s))
	})
}
