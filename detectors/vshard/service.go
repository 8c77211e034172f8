package vshard

import (
	"slices"
	"sort"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// settlingTime is how long after a clean promotion a master may still apply its predecessor's rows.
const settlingTime = time.Second

// termsAtEachEnd of a tenure are services of their own. Each is held against each of
// another master's, so the many of a crash loop between them count as one, with gaps.
const termsAtEachEnd = 16

// service is a time in which a replicaset's master had a bucket active.
type service struct {
	set      *replicaset
	in       *instance // whose files show it; nil if it is inferred from the sender's
	tenure   bucket.Tenure
	from, to timeline.Place
	logged   bool // to is no own row: the log says that the instance was master then
	gaps     bool // the instance may not have been master, or had the bucket, all the while
	inferred bool // the master's own files are not in the input
	lasts    bool // nothing shows that it ended
}

// services returns the parts of a tenure in which the instance was master. A
// replica that replays a bucket's arrival and departure has none.
func (in *instance) services(tenure bucket.Tenure) (found []service) {
	whole := service{set: in.set, in: in, tenure: tenure, from: tenure.Start.At, to: tenure.LastRow.At}
	whole.from.Node, whole.from.Time = in.Node, tenure.Start.By
	inPassing := tenure.End != nil && tenure.Start.Replayed() && !tenure.LastOwn.At.Known() && tenure.End.By.Sub(tenure.Start.By) < settlingTime
	if !whole.to.Known() || inPassing {
		return nil
	}
	terms := in.termsAfter(whole.from.Time)
	if tenure.End != nil {
		terms = terms[:sort.Search(len(terms), func(i int) bool { return terms[i].at.Time > whole.to.Time })]
	}
	if last := len(terms) - termsAtEachEnd; last > termsAtEachEnd {
		s := whole
		s.from, s.to, s.logged, s.gaps = terms[termsAtEachEnd].at, terms[last-1].end(), true, true
		found, terms = append(found, s), slices.Concat(terms[:termsAtEachEnd], terms[last:])
	}
	for _, t := range terms {
		s := whole
		if t.at.Time > s.from.Time {
			s.from = t.at
		}
		if t.until < s.to.Time {
			s.to = t.end()
		}
		s.logged, s.lasts = s.to != tenure.LastOwn.At, t.open && tenure.End == nil && in.set.master == in
		catchingUp := tenure.End != nil && tenure.LastOwn.At.Time < t.at.Time && s.to.Time.Sub(t.at.Time) < settlingTime && in.outageAt(t.at.Time, nil) == nil
		if tenure.End == nil && s.to.Time < t.at.Time {
			// It was idle, or its xlogs were copied before the promotion. If it was cut off, that comes to the same.
			s.to, s.logged = t.end(), true
			cutOff := in.outageAt(t.at.Time, nil)
			if s.gaps = cutOff == nil || cutOff.To.Known() && cutOff.To < t.until; s.gaps {
				s.to = t.at
			}
		}
		if s.from.Time <= s.to.Time && !catchingUp {
			s.gaps = s.gaps || !in.Coverage().Unbroken(t.at, s.to) // a hole may hide a demotion
			found = append(found, s)
		}
	}
	return append(found, in.servicesByOwnRows(whole)...)
}

// servicesByOwnRows narrows a whole tenure to the rows that the instance wrote in it.
func (in *instance) servicesByOwnRows(s service) (found []service) {
	tenure := s.tenure
	if !tenure.FirstOwn.At.Known() || in.neverMaster() {
		return nil
	}
	s.from, s.to = tenure.FirstOwn.At, tenure.LastOwn.At
	s.lasts = tenure.End == nil && in.set.master == in && !in.pausedAfter(s.to.Time)
	unlogged := len(in.terms) == 0 || !in.wouldLogRoleAfter(s.from.Time)
	if unlogged && !in.interrupted(timeline.Period{From: s.from.Time, To: s.to.Time}) {
		return []service{s}
	}
	opening, closing := s, s
	opening.to, opening.lasts, closing.from = s.from, false, s.to
	if s.gaps = true; unlogged {
		found = append(found, s)
	}
	return append(found, opening, closing)
}

func (in *instance) findCrashes() (times []timeline.Time) {
	if in.ledger == nil {
		return nil
	}
	xlogs := in.ledger.Xlogs
	for _, file := range xlogs[:max(0, len(xlogs)-1)] {
		if !file.Closed {
			times = append(times, file.Last.Add(-in.Clock.Offset))
		}
	}
	slices.Sort(times)
	return times
}

// crashedWithin reports whether a process wrote its last row in a period, or at its start.
func (in *instance) crashedWithin(from, to timeline.Time) bool {
	next, _ := slices.BinarySearch(in.crashes, from)
	return next < len(in.crashes) && in.crashes[next] < to
}

// pausedAfter reports whether the instance was down, or no master, at some time after t.
func (in *instance) pausedAfter(t timeline.Time) bool {
	return in.crashedWithin(t, timeline.EndOfTime) || slices.ContainsFunc(in.termsAfter(t), func(later *term) bool { return later.promoted && later.at.Time > t })
}

// interrupted reports whether the instance restarted, or another member wrote as master, within a period.
func (in *instance) interrupted(period timeline.Period) bool {
	return in.crashedWithin(period.From, period.To) || slices.ContainsFunc(in.set.instances, func(other *instance) bool {
		t := other.termAfter(period.From)
		return other != in && other.lastActed() > period.From && (t != nil && t.at.Time <= period.To || slices.ContainsFunc(other.writing, period.Overlaps))
	})
}

// servicesOf returns the times in which the replicaset's masters had a bucket active.
func (r *replicaset) servicesOf(id vshard.BucketID) (found []service) {
	for _, in := range r.ledgers() {
		for _, tenure := range in.ledger.Tenures(id) {
			found = append(found, in.services(tenure)...)
			if s, ok := in.serviceOfUpstream(tenure); ok {
				found = append(found, s)
			}
		}
	}
	return found
}

// serviceOfUpstream reads a replica's tenure as that of a master whose files are not in the input.
func (in *instance) serviceOfUpstream(tenure bucket.Tenure) (service, bool) {
	author := in.set.member(tenure.Start.Row.Origin)
	if !tenure.Start.Arrives() || author != nil && author.ledger != nil {
		return service{}, false
	}
	last := tenure.LastRow
	if tenure.End == nil {
		last = in.ledger.LastForeign // the replica's own rows say nothing of that master
	}
	lasts := tenure.End == nil && !in.set.sentUnseen(tenure.Start.ID) // a replica may be behind
	return service{set: in.set, in: in, tenure: tenure, from: tenure.Start.At, to: last.At, inferred: true, gaps: !lasts, lasts: lasts}, true
}

// sentUnseen reports whether another replicaset received a bucket from this one, by a transfer that this one's files lack.
func (r *replicaset) sentUnseen(id vshard.BucketID) bool {
	return slices.ContainsFunc(r.cluster.sets, func(to *replicaset) bool {
		return slices.ContainsFunc(to.ledgers(), func(in *instance) bool {
			return slices.ContainsFunc(in.ledger.Changes(id), func(change *bucket.Change) bool {
				return change.Status == vshard.Receiving && r.answersTo(change.Peer) && r.cluster.senderOf(to, change) == nil
			})
		})
	})
}

// mastership is evidence that an instance was master after some moment.
type mastership struct {
	at     timeline.Place // an own row, or the promotion
	lead   lead           // over that moment
	logged bool
}

// masterAfter returns the best evidence that the instance was master after a
// moment and within a stretch of its history.
func (in *instance) masterAfter(moment timeline.Place, stretch bucket.Tenure) (best mastership) {
	for _, s := range in.services(stretch) {
		if next := s.after(moment); !best.at.Known() || next.isBetterThan(best) {
			best = next
		}
	}
	return best
}

func (s service) after(moment timeline.Place) mastership {
	m := mastership{at: s.to, lead: s.set.cluster.lead(s.to, moment), logged: s.logged}
	if s.logged {
		m.at = s.from
	}
	if s.gaps {
		m.lead.margin = max(m.lead.margin, m.lead.by)
	}
	return m
}

// isBetterThan prefers, of two that prove as much, a row to a log line.
func (m mastership) isBetterThan(other mastership) bool {
	if mine, theirs := proofOf(m.lead), proofOf(other.lead); mine != theirs {
		return mine > theirs
	}
	if m.logged != other.logged {
		return other.logged
	}
	return m.lead.by > other.lead.by
}
