package vshard

import (
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// settlingTime is how long after a clean promotion a master may still apply its predecessor's rows.
const settlingTime = time.Second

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
	for _, t := range in.terms {
		s := whole
		if t.at.Time > s.from.Time {
			s.from = t.at
		}
		if t.until < s.to.Time {
			s.to = timeline.Place{Node: in.Node, Source: t.at.Source, Line: t.at.Line, Time: t.until}
		}
		s.logged, s.lasts = s.to != tenure.LastOwn.At, t.open && tenure.End == nil && in.set.master == in
		catchingUp := tenure.End != nil && tenure.LastOwn.At.Time < t.at.Time && s.to.Time.Sub(t.at.Time) < settlingTime && in.outageAt(t.at.Time, nil) == nil
		if tenure.End == nil && s.to.Time < t.at.Time {
			// It was idle, or its xlogs were copied before the promotion. If it was cut off, that comes to the same.
			s.to, s.logged = timeline.Place{Node: in.Node, Source: t.at.Source, Line: t.at.Line, Time: t.until}, true
			cutOff := in.outageAt(t.at.Time, nil)
			if s.gaps = cutOff == nil || cutOff.To.Known() && cutOff.To < t.until; s.gaps {
				s.to = t.at
			}
		}
		if s.from.Time <= s.to.Time && !catchingUp {
			found = append(found, s)
		}
	}
	if !tenure.FirstOwn.At.Known() || in.neverMaster() {
		return found
	}
	s := whole
	s.from, s.to = tenure.FirstOwn.At, tenure.LastOwn.At
	s.lasts = tenure.End == nil && in.set.master == in && !in.pausedAfter(s.to.Time)
	if len(in.terms) == 0 && !in.interrupted(timeline.Period{From: s.from.Time, To: s.to.Time}) {
		return append(found, s)
	}
	opening, closing := s, s
	opening.to, opening.lasts, closing.from = s.from, false, s.to
	if s.gaps = true; len(in.terms) == 0 {
		found = append(found, s)
	}
	return append(found, opening, closing)
}

// crashes returns the last row before each start that found its xlog unclosed.
func (in *instance) crashes() (times []timeline.Time) {
	xlogs := in.ledger.Xlogs
	for _, file := range xlogs[:max(0, len(xlogs)-1)] {
		if !file.Closed {
			times = append(times, file.Last.Add(-in.Clock.Offset))
		}
	}
	return times
}

// pausedAfter reports whether the instance was down, or no master, at some time after t.
func (in *instance) pausedAfter(t timeline.Time) bool {
	return slices.ContainsFunc(in.crashes(), func(crash timeline.Time) bool { return crash >= t }) ||
		slices.ContainsFunc(in.terms, func(later *term) bool { return later.promoted && later.at.Time > t })
}

// interrupted reports whether the instance restarted, or another member wrote as master, within a period.
func (in *instance) interrupted(period timeline.Period) bool {
	return slices.ContainsFunc(in.crashes(), func(t timeline.Time) bool { return period.From <= t && t < period.To }) || slices.ContainsFunc(in.set.instances, func(other *instance) bool {
		acted := other.lastActed()
		return other != in && acted > period.From && (slices.ContainsFunc(other.writing, period.Overlaps) ||
			slices.ContainsFunc(other.terms, func(t *term) bool { return period.Overlaps(timeline.Period{From: t.at.Time, To: t.until}) }))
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
	return service{
		set: in.set, in: in, tenure: tenure, from: tenure.Start.At, to: last.At,
		inferred: true, gaps: tenure.End != nil, lasts: tenure.End == nil,
	}, true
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
