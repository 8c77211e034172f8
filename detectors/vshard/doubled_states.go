package vshard

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// rivalry is two last states that own some of the same buckets.
type rivalry struct {
	a, b    *view
	ceiling proof
	doubt   string
}

// ownerList is the views that own some buckets. Neighbouring buckets share one, so its pairs are judged once.
type ownerList struct {
	views     []*view
	with      map[*view]*ownerList // the lists that have one more
	rivalries []*rivalry
}

func (l *ownerList) add(v *view, between func(a, b *view) *rivalry) *ownerList {
	if l.with[v] == nil {
		longer := &ownerList{views: append(slices.Clip(l.views), v), with: map[*view]*ownerList{}, rivalries: slices.Clip(l.rivalries)}
		for _, other := range l.views {
			if s := between(other, v); s != nil {
				longer.rivalries = append(longer.rivalries, s)
			}
		}
		l.with[v] = longer
	}
	return l.with[v]
}

// finalOverlaps finds the buckets that two replicasets own in their last
// states, which is all that dumps and snapshots can show.
func finalOverlaps(clusters []*cluster) (found []*overlap) {
	rivalries := map[[2]*view]*rivalry{}
	between := func(a, b *view) *rivalry {
		s, known := rivalries[[2]*view{a, b}]
		if !known {
			s = newRivalry(a, b)
			rivalries[[2]*view{a, b}] = s
		}
		return s
	}
	owners, none := map[vshard.BucketID]*ownerList{}, &ownerList{with: map[*view]*ownerList{}}
	for _, c := range clusters {
		for _, set := range c.sets {
			if v := set.final; v != nil && !v.in.resigned() {
				for _, id := range v.ids(vshard.Status.Owned) {
					owners[id] = cmp.Or(owners[id], none).add(v, between)
				}
			}
		}
	}
	for _, id := range sortedIDs(owners) {
		start := len(found)
		for _, s := range owners[id].rivalries {
			found = append(found[:start], keepBest(found[start:], s.over(id))...)
		}
	}
	return found
}

// keepBest adds to the overlaps of one bucket, leaving one for each cluster.
func keepBest(overlaps []*overlap, o *overlap) []*overlap {
	sides := []*cluster{o.stale.set.cluster, o.other.cluster}
	rival := first(overlaps, func(known *overlap) bool {
		return slices.Contains(sides, known.stale.set.cluster) || slices.Contains(sides, known.other.cluster)
	})
	switch {
	case rival == nil:
		return append(overlaps, o)
	case o.proof > rival.proof:
		*rival = *o
	}
	return overlaps
}

// newRivalry returns nil if the views are of two clusters, or of one replicaset.
func newRivalry(a, b *view) *rivalry {
	s := &rivalry{a: a, b: b, ceiling: proven}
	nameless := a.in.set.key() == "" || b.in.set.key() == ""
	dumps := a.dumped.Known() || b.dumped.Known()
	switch {
	case nameless && a.resembles(b):
		return nil
	case a.in.set.cluster != b.in.set.cluster:
		if !mayBeOneCluster(a.in.set, b.in.set) {
			return nil
		}
		s.ceiling, s.doubt = likely, "Nothing in the input shows that "+a.in.Name+" and "+b.in.Name+" are in one cluster."
	case nameless && (!a.complete || !b.complete || !a.differsFrom(b)):
		s.ceiling, s.doubt = likely, a.in.Name+" and "+b.in.Name+" may be members of one replicaset."
	case dumps && (!a.atRest() || !b.atRest()):
		s.ceiling, s.doubt = likely, "Buckets were on the move while the dumps were taken."
	}
	if !a.byMaster() || !b.byMaster() {
		s.ceiling = min(s.ceiling, likely)
		s.doubt = "It is not known that both " + a.in.Name + " and " + b.in.Name + " were masters, and a lagging replica keeps buckets that have left."
	}
	return s
}

// mayBeOneCluster judges replicasets that nothing links. Two clusters both
// number their buckets from 1, so they have most of the smaller one's in common.
func mayBeOneCluster(a, b *replicaset) bool {
	if a.cluster.configured && b.key() != "" || b.cluster.configured && a.key() != "" || a.cluster.configured && b.cluster.configured {
		return false
	}
	here, there := a.cluster.buckets, b.cluster.buckets
	both := 0
	for id := range here {
		if there[id] {
			both++
		}
	}
	return 2*both < min(len(here), len(there))
}

func (s *rivalry) over(id vshard.BucketID) *overlap {
	stale, other := s.a, s.b
	if staleness(other, stale, id) > staleness(stale, other, id) {
		stale, other = other, stale
	}
	o := &overlap{
		bucket: id, stale: stale.in, other: other.in.set, doubt: s.doubt,
		sided: staleness(stale, other, id) > staleness(other, stale, id),
	}
	if o.sided {
		o.cause = causeOfRivalry(stale, other, id)
	}
	switch {
	case !stale.dumped.Known() && !other.dumped.Known():
		o.compareTenures(other.in)
	case stale.dumped.Known() && (other.dumped.Known() || o.cause == stalePromoted):
		o.proof = proven
	default:
		o.proof = likely
		o.doubt = cmp.Or(o.doubt, "A dump has no time, so it may be older than the other side's xlogs.")
	}
	o.proof = min(o.proof, s.ceiling)
	return o
}

// staleness ranks the signs that v holds the copy that should not exist.
func staleness(v, other *view, id vshard.BucketID) int {
	_, gone := v.in.formerMaster(id)
	switch {
	case gone == vshard.Sent || gone == vshard.Garbage:
		return 4
	case v.buckets[id].Generation < other.buckets[id].Generation:
		return 3
	case gone == vshard.Absent:
		return 2
	case v.madeAfter(other, id):
		return 1
	default:
		return 0
	}
}

func causeOfRivalry(stale, other *view, id vshard.BucketID) cause {
	switch former, _ := stale.in.formerMaster(id); {
	case former != nil:
		return stalePromoted
	case stale.madeAfter(other, id):
		return madeByHand
	default:
		return historyGone
	}
}

// formerMaster returns a member of the instance's replicaset that has given a
// bucket away, and the status that it left there. A member that merely lags
// behind the bucket's arrival lacks it too, so absence does not count on
// one that is known to have written nothing that the instance lacks.
func (in *instance) formerMaster(id vshard.BucketID) (former *instance, left vshard.Status) {
	for _, member := range in.set.instances {
		if member == in || member.last == nil {
			continue
		}
		switch status := member.last.status(id); {
		case status == vshard.Sent || status == vshard.Garbage:
			return member, status
		case status == vshard.Absent && !member.hasSharedAllWith(in):
			former, left = member, status
		}
	}
	return former, left
}

// hasSharedAllWith reports whether another instance is known to have every row that this one wrote.
func (in *instance) hasSharedAllWith(other *instance) bool {
	mine, theirs := in.vclock(), other.vclock()
	return mine != nil && theirs != nil && mine.Of(in.replicaID()) <= theirs.Of(in.replicaID())
}

// madeAfter reports whether v's copy was created out of nothing, later than the other's began.
func (v *view) madeAfter(other *view, id vshard.BucketID) bool {
	mine, theirs := v.in.lastTenure(id), other.in.lastTenure(id)
	return mine.Start != nil && theirs.Start != nil && mine.Start.Creates() && !theirs.Start.Arrives() && mine.Start.By > theirs.Start.By
}

func (in *instance) lastTenure(id vshard.BucketID) bucket.Tenure {
	if in.ledger == nil {
		return bucket.Tenure{}
	}
	tenures := in.ledger.Tenures(id)
	if len(tenures) == 0 {
		return bucket.Tenure{}
	}
	return tenures[len(tenures)-1]
}

// compareTenures asks whether each side was at work as master after the other's copy existed.
func (o *overlap) compareTenures(other *instance) {
	o.tenure = o.stale.lastTenure(o.bucket)
	theirs := other.lastTenure(o.bucket)
	if !o.tenure.Start.By.Known() && !theirs.Start.By.Known() {
		o.proof, o.doubt = likely, "Snapshots show neither who was master nor when they were written."
		return
	}
	began := func(tenure bucket.Tenure) timeline.Place {
		at := tenure.Start.At
		at.Time = tenure.Start.By
		return at
	}
	o.since, o.witness = began(theirs), o.stale.masterAfter(began(theirs), o.tenure)
	if reverse := other.masterAfter(began(o.tenure), theirs); proofOf(reverse.lead) < proofOf(o.witness.lead) {
		o.witness.lead = reverse.lead
	}
	o.proof = proofOf(o.witness.lead)
}

// mergeOverlaps adds to the forks what the last states show. A transfer tells
// more than two states do, so they only strengthen a fork, and only by a dump.
func mergeOverlaps(forks, finals []*overlap) []*overlap {
	byBucket := map[vshard.BucketID][]*overlap{}
	for _, fork := range forks {
		byBucket[fork.bucket] = append(byBucket[fork.bucket], fork)
	}
	for _, final := range finals {
		sides := []*replicaset{final.stale.set, final.other}
		fork := first(byBucket[final.bucket], func(o *overlap) bool { return slices.Contains(sides, o.stale.set) })
		switch {
		case fork == nil:
			forks = append(forks, final)
		case final.tenure.Start == nil && final.proof > fork.proof:
			fork.proof, fork.doubt, fork.witness = final.proof, final.doubt, mastership{}
		}
	}
	return forks
}
