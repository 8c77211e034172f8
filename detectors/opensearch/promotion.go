package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
)

func (s *shard) addPromotion(sign *change) {
	sign.promotion, sign.proof, sign.since = true, stated, cmp.Or(sign.since, sign.at.Time)
	sign.records = []timeline.Place{sign.at}
	s.promotions = append(s.promotions, sign)
}

// joinPromotions makes one change of all that the nodes logged about one promotion.
func (s *shard) joinPromotions() {
	slices.SortStableFunc(s.promotions, func(a, b *change) int { return cmp.Compare(a.at.Time, b.at.Time) })
	var joined []*change
	byTerm := map[int64]*change{}
	for _, sign := range s.promotions {
		var known *change
		if len(joined) > 0 {
			known = s.promotionToldBy(sign, joined[len(joined)-1], byTerm[sign.term])
		}
		if sign.term != 0 {
			byTerm[sign.term] = cmp.Or(known, sign)
		}
		if known == nil {
			joined = append(joined, sign)
			continue
		}
		if known.to == "" && sign.to != "" {
			known.after = append(known.after, detectors.Step{Claim: sign.to + " is the promoted copy", At: sign.at})
		}
		known.to, known.term = cmp.Or(known.to, sign.to), cmp.Or(known.term, sign.term)
		known.records = append(known.records, sign.at)
		known.since = min(known.at.Time, max(known.since, sign.since))
	}
	s.promotions = joined
}

// promotionToldBy chooses between the latest promotion, the latest of the sign's term, if any, and neither.
func (s *shard) promotionToldBy(sign, last, ofTerm *change) *change {
	other := last.term != 0 && sign.term != 0 || last.to != "" && sign.to != "" && last.to != sign.to
	told := ofTerm
	if !other && (sign.at.Time.Sub(last.at.Time) <= aftermath || sign.since <= last.at.Time) {
		told = last
	}
	if told == nil || s.index.replacedBetween(told.at.Time, sign.at.Time) {
		return nil
	}
	return told
}

func (s *shard) nameNewPrimary(c *change) {
	if c.to != "" {
		return
	}
	next := s.changes[c.position+1:]
	for _, a := range s.actsAfter(c.at.Time) {
		if len(next) > 0 && a.at.Time > next[0].at.Time {
			return
		}
		if !a.secondHand || a.node != s.lastPrimary(c).node {
			c.to = a.node
			c.after = append(c.after, detectors.Step{Claim: a.claim(), At: a.at})
			return
		}
	}
	if listed, ok := s.listedPrimary(); ok && len(next) == 0 && listed.node != s.lastPrimary(c).node {
		c.to = listed.node
		c.after = append(c.after, detectors.Step{Claim: listed.node + " is listed as the primary", At: listed.at})
	}
}

// nameOldPrimary takes the last known primary, unless that may have handed
// over to the very node that was lost.
func (s *shard) nameOldPrimary(c *change) {
	last := s.lastPrimary(c)
	var lost []mention
	for _, removal := range between(s.cluster.removalsInTime, mention.time, c.at.Time.Add(-aftermath), c.at.Time.Add(allowedSkew)) {
		if removal.node != c.to {
			lost = append(lost, removal)
		}
	}
	old := slices.IndexFunc(lost, func(m mention) bool { return m.node == last.node })
	if old < 0 {
		old = slices.IndexFunc(lost, func(m mention) bool { return m.node == last.builds })
	}
	if old < 0 && last.node == "" && len(lost) > 0 && !slices.ContainsFunc(lost, func(m mention) bool { return m.node != lost[0].node }) {
		old = 0
	}
	if c.from = last.node; old >= 0 {
		c.from = lost[old].node
	}
	if last.node != "" && c.from == last.node {
		c.before = append(c.before, detectors.Step{Claim: fmt.Sprintf("%s held the primary of %s", c.from, s.Label()), At: last.at})
	}
	if old >= 0 {
		c.before = append(c.before, detectors.Step{Claim: c.from + " left the cluster", At: lost[old].at})
	}
}

// lastPrimary returns the latest sign, before a promotion, of another node being primary.
func (s *shard) lastPrimary(c *change) (last act) {
	for _, a := range slices.Backward(between(s.acts, act.time, 0, c.at.Time-1)) {
		if a.node != c.to || c.at.Time.Sub(a.at.Time) > allowedSkew {
			last = a
			break
		}
	}
	recent := between(s.changes[:c.position], (*change).time, last.at.Time.Add(-allowedSkew), timeline.EndOfTime)
	for i, earlier := range slices.Backward(recent) { // one that is later than all before it makes them irrelevant
		if i > 0 && earlier.proof > hinted && earlier.at.Time > max(last.at.Time, recent[i-1].at.Time) {
			recent = recent[i:]
			break
		}
	}
	for _, earlier := range recent {
		if earlier.proof > hinted && earlier.at.Time.Add(allowedSkew) >= last.at.Time && (earlier.to != last.node || earlier.at.Time > last.at.Time) {
			last = act{mention: mention{earlier.to, earlier.at}}
		}
	}
	if last.node == c.to {
		return act{}
	}
	return last
}
