package vshard

import (
	"maps"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// poll is a run of the rebalancer's counts with one result. Expected is zero
// where the total matched.
type poll struct {
	vshard.TotalMismatch
	balanced    bool
	first, last timeline.Place
	times       int
}

func (p *poll) matched() bool { return p.Expected == 0 }

func (p *poll) surplus() int { return p.Found - p.Expected }

func (r *journalReader) addPoll(p poll, at timeline.Place) {
	r.actAsMaster(at)
	if last := len(r.refusals) - 1; last >= 0 && !r.refusals[last].answered.Known() {
		r.refusals[last].answered = at
	}
	// A run ends at a pause, in which another instance may have run the rebalancer.
	if len(r.polls) > 0 {
		run := r.polls[len(r.polls)-1]
		if run.TotalMismatch == p.TotalMismatch && run.balanced == p.balanced && at.Time.Sub(run.last.Time) < time.Minute {
			if at.Time != run.last.Time { // the same stamp is the same line, quoted again
				run.last = at
				run.times++
			}
			return
		}
	}
	p.first, p.last, p.times = at, at, 1
	r.polls = append(r.polls, &p)
}

// episode is a stretch in which every count was too high, or every one too low.
type episode struct {
	number        int // among the cluster's, from 0
	expected      int
	runs          []*poll
	before, after *poll // the matching counts around it; nil if the logs have none
	reversed      bool  // a count that was off the other way ended it
	disputed      bool  // another count in the cluster expected a different total
}

// readPolls cuts the cluster's counts into episodes. "Found 0" is a cluster
// that is not bootstrapped yet, and is passed over.
func (c *cluster) readPolls() {
	for _, in := range c.storages() {
		c.polls = append(c.polls, in.log.polls...)
	}
	slices.SortStableFunc(c.polls, func(a, b *poll) int { return earlier(a.first, b.first) })
	totals := map[int]bool{}
	for _, p := range c.polls {
		if !p.matched() {
			totals[p.Expected] = true
		}
	}
	var matched *poll
	var current *episode
	for _, p := range c.polls {
		switch {
		case p.matched():
			if matched = p; current != nil {
				current.after, current = p, nil
			}
		case p.Found == 0:
		case current != nil && current.expected == p.Expected && current.isSurplus() == (p.surplus() > 0):
			current.runs = append(current.runs, p)
		default:
			if current != nil {
				current.reversed = current.expected == p.Expected
			}
			current = &episode{number: len(c.episodes), expected: p.Expected, runs: []*poll{p}, before: matched, disputed: len(totals) > 1}
			c.episodes = append(c.episodes, current)
		}
	}
}

// rebalancerIsHeldUp reports whether the rebalancer's last poll failed, so that it has yet to judge the distribution.
func (c *cluster) rebalancerIsHeldUp() bool {
	var last timeline.Time
	matched := true
	for _, p := range c.polls {
		if p.last.Time >= last {
			last, matched = p.last.Time, p.matched()
		}
	}
	return !matched || slices.ContainsFunc(c.storages(), func(in *instance) bool {
		return slices.ContainsFunc(in.log.refusals, func(r *refusal) bool { return r.last.Time > last })
	})
}

func (e *episode) isSurplus() bool { return e.runs[0].surplus() > 0 }

func (e *episode) start() timeline.Place { return e.runs[0].first }

func (e *episode) end() timeline.Place { return e.runs[len(e.runs)-1].last }

// outdated reports whether the episode's counts may not hold at the end, though none has matched
// since: later ones were off the other way, its rebalancer has given up the master role, or buckets have moved.
func (c *cluster) outdated(e *episode) bool {
	in := c.instances[e.end().Node]
	return e.after == nil && (e.reversed || in != nil && in.resigned() ||
		slices.ContainsFunc(c.storages(), func(in *instance) bool { return in.rowsChangeAfter(e.end()) }))
}

// reading is the count that stands for an episode.
type reading struct {
	poll     // its first run, with the times and the last place of all
	size int // how far it is off
}

// repeated tells a fault from a count that raced with a transfer: the masters are asked one by one.
func (r reading) repeated() bool { return r.times > 1 }

// reading returns the worst count that was made at least twice, or else the worst.
func (e *episode) reading() (worst reading) {
	byResult := map[int]*reading{}
	for _, run := range e.runs {
		r := byResult[run.Found]
		if r == nil {
			r = &reading{poll: *run, size: max(run.surplus(), -run.surplus())}
			byResult[run.Found] = r
		} else if run.last.Time != r.last.Time {
			r.last, r.times = run.last, r.times+run.times
		}
		if r.repeated() && !worst.repeated() || r.repeated() == worst.repeated() && r.size >= worst.size {
			worst = *r
		}
	}
	return worst
}

// proof says what an episode proves, given whether the total that it expects is known to be right.
func (e *episode) proof(expectedIsRight bool) proof {
	if e.reading().repeated() && expectedIsRight && !e.disputed {
		return proven
	}
	return likely
}

// fleeting reports whether a single odd count was put right by the next poll.
func (e *episode) fleeting() bool {
	return !e.reading().repeated() && e.after != nil && e.after.first.Time.Sub(e.end().Time) < time.Minute
}

// ownersAfter counts the masters of each bucket at the end. It is nil unless the files of all of them are there, and go on after a count.
func (c *cluster) ownersAfter(count timeline.Place) map[vshard.BucketID]int {
	owners := map[vshard.BucketID]int{}
	for _, set := range c.sets {
		if set.final == nil || !set.final.byMaster() || !set.final.complete {
			return nil
		}
		for _, id := range set.final.ids(vshard.Status.Owned) {
			owners[id]++
		}
	}
	if !slices.ContainsFunc(c.sets, func(set *replicaset) bool { return set.heardOfAfter(count) }) {
		return nil
	}
	return owners
}

// hasOwnersAfter reports whether the files show that a deficit has ended.
func (c *cluster) hasOwnersAfter(count timeline.Place) bool {
	owners := c.ownersAfter(count)
	return len(owners) > 0 && len(owners) == c.bucketCount()
}

// hasSingleOwnersAfter reports whether the files show that a surplus has ended.
func (c *cluster) hasSingleOwnersAfter(count timeline.Place) bool {
	owners := c.ownersAfter(count)
	return len(owners) > 0 && len(owners) == c.bucketCount() && slices.Max(slices.Collect(maps.Values(owners))) == 1
}
