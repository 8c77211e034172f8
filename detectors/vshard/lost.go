package vshard

import (
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

const lostID = "vshard-lost-bucket"

var lostBucket = &detectors.Detector{ID: lostID, System: timeline.Vshard, Doc: lostDoc, Run: runLost}

// orphan is one bucket that no master owns at the end.
type orphan struct {
	bucket   vshard.BucketID
	set      *replicaset // that should own it; nil if unknown
	keeper   *instance   // a former master that still has it; nil if none is in the input
	transfer *transfer   // that brought it to set; nil if none is in the input
	since    timeline.Place
	dropped  timeline.Place // by bucket_force_drop or by hand
	replayed timeline.Place // a former master's old transfer, which took it from the master
	witness  mastership     // of the master that lacks it
	proof    proof

	mayBeElsewhere bool // on a master whose files the input lacks
}

// loss is one incident: the buckets that one replicaset lost. Logs and
// counters alone give a loss without orphans.
type loss struct {
	cluster *cluster
	set     *replicaset
	proof   proof
	orphans []*orphan

	count    int
	episode  *episode
	handover *handover
	sends    []*send
	tally    *tally
	unrouted []vshard.BucketID

	kept   []markedRow // the rows of its buckets on the former master
	writes []markedRow // and the writes there that made them
}

func runLost(pass *detectors.Pass) {
	for _, c := range clustersIn(pass) {
		var doubts []string
		for _, l := range audits(pass)[c].losses {
			if l.proof > unproven {
				pass.Report(l.finding(audits(pass)[c]))
				continue
			}
			doubts = append(doubts, fmt.Sprintf(
				"no master has %s, but files copied before and after a transfer would look the same: copy them again", namedBuckets(l.ids())))
		}
		c.reportOwnership(pass, doubts)
	}
}

func (c *cluster) lossesInFiles() (losses []*loss) {
	candidates := maps.Clone(c.buckets)
	whole := len(c.blindSpots) == 0
	const mostBuckets = 1 << 22 // far beyond what vshard is run with
	if whole && len(candidates) > 0 && c.bucketCount() < mostBuckets {
		for id := range vshard.BucketID(c.bucketCount()) {
			candidates[id+1] = true
		}
	}
	moves := map[vshard.BucketID][]*transfer{}
	atRest := true
	for _, set := range c.sets {
		atRest = atRest && (set.final == nil || set.final.dumped.Known() && set.final.atRest())
		for _, t := range set.exits {
			moves[t.bucket] = append(moves[t.bucket], t)
		}
	}
	var orphans []*orphan
	provenIn := map[*replicaset]bool{}
	for _, id := range sortedIDs(candidates) {
		if slices.ContainsFunc(c.sets, func(set *replicaset) bool { return set.holds(id) }) {
			continue
		}
		if o := c.orphanOf(id, moves[id], whole, atRest); o != nil {
			orphans, provenIn[o.set] = append(orphans, o), provenIn[o.set] || o.proof == proven
		}
	}
	// What is proved of one bucket says nothing of another that may be on an unseen master
	// or, as no former master keeps it, on one whose files were copied before it came.
	apart := func(o *orphan) bool {
		return o.mayBeElsewhere || provenIn[o.set] && o.keeper == nil && o.proof < proven
	}
	for _, o := range orphans {
		l := first(losses, func(l *loss) bool { return l.set == o.set && apart(l.orphans[0]) == apart(o) })
		if l == nil {
			l = &loss{cluster: c, set: o.set}
			losses = append(losses, l)
		}
		l.orphans, l.proof = append(l.orphans, o), max(l.proof, o.proof)
		l.count++
	}
	return losses
}

// orphanOf returns the best case that a bucket which no master has is lost, or nil.
func (c *cluster) orphanOf(id vshard.BucketID, moves []*transfer, whole, atRest bool) *orphan {
	var last *transfer
	for _, t := range moves {
		if t.next == nil && (last == nil || c.lead(t.moment(), last.moment()).positive()) {
			last = t
		}
	}
	o := c.orphanByHistory(id, last)
	if replayed := c.orphanByReplay(id); replayed != nil && (o == nil || o.proof < proven) {
		o = replayed
	}
	if whole && (o == nil || atRest && o.proof < proven) {
		o = c.orphanByState(id, atRest)
	}
	if whole && o.keeper == nil && o.proof < proven {
		if discarded := c.orphanByElimination(id, moves); discarded != nil && discarded.proof > o.proof {
			o = discarded
		}
	}
	if o != nil && o.set != nil && o.set.mayHaveUnseenMaster() {
		o.proof = min(o.proof, likely)
	}
	if o != nil && (slices.ContainsFunc(moves, func(t *transfer) bool { return t.mayHaveLeftCopyOutside(o.set) }) ||
		slices.ContainsFunc(c.sets, func(set *replicaset) bool {
			return set != o.set && (set.mayKeepUnseen(id) || o.keeper == nil && set.mayKeepSilently(id))
		})) {
		o.proof, o.mayBeElsewhere = min(o.proof, likely), true
	}
	return o
}

// mayHaveLeftCopyOutside reports whether a transfer that is not seen to arrive may
// have ended on an unseen master of another replicaset than set: as its receiver, or by its recovery.
func (t *transfer) mayHaveLeftCopyOutside(set *replicaset) bool {
	return t.arrival == nil && (t.to != set && (t.to == nil || t.to.mayOwnUnseen()) || t.from != set && t.from.mayHaveUnseenMaster())
}

// holds reports whether the replicaset's last state has a bucket owned or on its way.
func (r *replicaset) holds(id vshard.BucketID) bool {
	if r.final == nil {
		return false
	}
	status := r.final.status(id)
	return status.Owned() || status.InTransfer()
}

// orphanByHistory judges a bucket by where the xlogs last saw it. It is nil if
// the owner may simply not be in the input.
func (c *cluster) orphanByHistory(id vshard.BucketID, last *transfer) *orphan {
	for _, set := range c.sets {
		if o := set.orphanOfFormerMaster(id); o != nil {
			if last != nil && last.to == set {
				o.transfer = last
			}
			return o
		}
	}
	if last == nil || last.arrival != nil || last.to == nil || last.to.final == nil ||
		!last.to.final.byMaster() || !last.to.final.status(id).Discarded() {
		return nil
	}
	at, absence := last.neverArrived()
	return &orphan{
		bucket: id, set: last.to, transfer: last, since: last.moment(),
		witness: mastership{at: at, lead: absence}, proof: proofOf(absence),
	}
}

// orphanOfFormerMaster is the mirror image of a fork: the bucket came to one
// instance, and another went on as master without that row.
func (r *replicaset) orphanOfFormerMaster(id vshard.BucketID) (best *orphan) {
	master := r.master
	if master == nil || master.ledger == nil || !master.ledger.Final(id).Status.Discarded() {
		return nil
	}
	l := master.ledger
	for _, keeper := range r.ledgers() {
		tenure := keeper.lastTenure(id)
		if tenure.Start == nil || tenure.End != nil || !tenure.Start.Replayed() || l.End.Covers(tenure.Start.Row) {
			continue
		}
		if tenure.Start.Row.Origin == l.ID {
			continue // the master wrote that row, so its files are an earlier copy
		}
		stretch := bucket.Tenure{Start: &bucket.Change{By: l.FirstRow.At.Time}, LastRow: l.LastRow, FirstOwn: l.FirstOwn, LastOwn: l.LastOwn}
		if tenure.Start.Own && tenure.Start.Seen.Covers(l.LastOwn.Row) {
			stretch.FirstOwn, stretch.LastOwn = bucket.Mark{}, bucket.Mark{} // they came before the bucket, whatever the clocks say
		}
		o := &orphan{bucket: id, set: r, keeper: keeper, since: tenure.Start.At, witness: master.masterAfter(tenure.Start.At, stretch)}
		if o.proof = proofOf(o.witness.lead); best == nil || o.proof > best.proof || tenure.Start.Own && o.proof == best.proof {
			best = o
		}
	}
	return best
}

// orphanByReplay finds a master that lost a bucket to a transfer older than its own copy.
func (c *cluster) orphanByReplay(id vshard.BucketID) *orphan {
	for _, set := range c.sets {
		if set.master == nil || set.final == nil || !set.final.byMaster() {
			continue
		}
		tenure := set.master.lastTenure(id)
		if tenure.End == nil || !tenure.End.Replayed() || tenure.End.Own || !tenure.Start.Replayed() {
			continue
		}
		author := set.member(tenure.End.Row.Origin)
		if author == nil || author.ledger == nil {
			continue
		}
		written := first(author.ledger.Changes(id), func(change *bucket.Change) bool { return change.Row == tenure.End.Row })
		if written != nil && !written.Seen.Covers(tenure.Start.Row) {
			o := &orphan{bucket: id, set: set, replayed: tenure.End.At, proof: likely}
			if len(c.blindSpots) == 0 {
				o.proof = proven
			}
			return o
		}
	}
	return nil
}

// orphanByElimination judges a bucket that every master's xlogs end without. That
// could be an accident of copying only if a transfer reached a master after its files were taken.
func (c *cluster) orphanByElimination(id vshard.BucketID, moves []*transfer) *orphan {
	o := &orphan{bucket: id, proof: proven}
	var last *bucket.Change
	for _, set := range c.sets {
		if set.final.in != set.master || set.master.ledger == nil || !set.master.ledger.Unbroken || set.final.dumped.Known() {
			return nil
		}
		if end := set.master.lastTenure(id).End; end != nil && end.Replayed() && (last == nil || c.lead(end.At, last.At).positive()) {
			o.set, last = set, end
		}
	}
	if last == nil {
		return nil
	}
	if !last.Own {
		o.replayed = last.At
	} else if last.Status == vshard.Absent {
		o.dropped = last.At
	}
	for _, t := range moves {
		if t.arrival == nil {
			o.proof = min(o.proof, t.proofOfNoArrival())
		}
	}
	return o
}

// proofOfNoArrival says how surely the files of the destination's master would have shown the arrival.
func (t *transfer) proofOfNoArrival() proof {
	if t.to == nil {
		return unproven
	}
	c, master := t.to.cluster, t.to.master
	l := master.ledger
	if l.Start.Position() > 0 && !c.lead(t.moment(), l.FirstRow.At).positive() {
		return unproven
	}
	// An idle master writes no row. Its log goes on, but may have been copied later.
	logged := proofOf(c.lead(timeline.Place{Node: master.Node, Time: master.Coverage().To}, t.moment()))
	return max(proofOf(c.lead(l.LastRow.At, t.moment())), min(logged, likely))
}

// orphanByState judges a bucket that is on none of the masters, all of which are in the input.
func (c *cluster) orphanByState(id vshard.BucketID, dumpedAtRest bool) *orphan {
	o := &orphan{bucket: id}
	for _, in := range c.storages() {
		if in.last != nil && in.last.dumped.Known() {
			o.proof = likely
		}
		if end := in.lastTenure(id).End; end != nil && end.Own && end.Status == vshard.Absent {
			return &orphan{bucket: id, set: in.set, dropped: end.At, proof: likely}
		}
		switch {
		case in.last == nil:
		case in.last.status(id).Owned() && in.set.final.status(id) == vshard.Absent && !in.hasSharedAllWith(in.set.master):
			o.set, o.keeper = in.set, in
		case in.last.status(id) == vshard.Sent && o.set == nil:
			o.set = c.named(in.last.buckets[id].Peer)
		}
	}
	if o.keeper != nil && dumpedAtRest {
		o.proof = proven
	}
	return o
}

// ids returns the buckets in order, or nil if only their number is known.
func (l *loss) ids() (ids []vshard.BucketID) {
	for _, o := range l.orphans {
		ids = append(ids, o.bucket)
	}
	return append(ids, l.unrouted...)
}
