package vshard

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// cause is how a bucket came to have two owners.
type cause string

const (
	unknownCause  cause = ""
	stalePromoted cause = "stale-master-promoted"
	reactivated   cause = "recovery-reactivated"
	historyGone   cause = "source-history-missing"
	madeByHand    cause = "manual-or-bootstrap"
)

// overlap is one bucket being owned in two replicasets.
type overlap struct {
	bucket vshard.BucketID
	stale  *instance // holds the copy that should not exist
	other  *replicaset
	sided  bool // it is known that stale is the wrong one of the two
	cause  cause
	proof  proof
	doubt  string // why it is not proven, if not for the clocks

	gaps           bool // either instance may not have been master all the while
	otherMayBeDown bool // nothing shows the other master alive while the stale copy was served

	transfer *transfer     // that took the bucket from the stale replicaset; nil if none is in the input
	tenure   bucket.Tenure // of the stale copy; zero if it is seen only in a dump
	since    timeline.Place
	witness  mastership
	rival    *service // the other copy, where no transfer tells of it
}

// forks finds the buckets that masters of two replicasets had active at one
// time, and those that a master may keep since it has not seen them leave.
func (c *cluster) forks() (found []*overlap) {
	exits := map[vshard.BucketID][]*transfer{}
	for _, set := range c.sets {
		for _, t := range set.exits {
			exits[t.bucket] = append(exits[t.bucket], t)
		}
	}
	for _, id := range sortedIDs(c.buckets) {
		if len(exits[id]) == 0 && !c.wasOnSeveralSets(id) {
			continue
		}
		var services []service
		for _, set := range c.sets {
			services = append(services, set.servicesOf(id)...)
		}
		unaware := c.forksAtTransfers(exits[id], services)
		found = append(found, unaware...)
		// A stale copy that is sent on makes further overlaps, which are the same incident.
		if !slices.ContainsFunc(unaware, func(o *overlap) bool { return o.proof == proven }) {
			if o := c.otherFork(id, services); o != nil && (o.proof == proven || !slices.ContainsFunc(unaware, func(o *overlap) bool { return o.proof == likely })) {
				found = append(found, o)
			}
		}
	}
	return found
}

func (c *cluster) wasOnSeveralSets(id vshard.BucketID) bool {
	sets := 0
	for _, set := range c.sets {
		if slices.ContainsFunc(set.instances, func(in *instance) bool { return in.ledger != nil && len(in.ledger.Changes(id)) > 0 }) {
			sets++
		}
	}
	return sets > 1
}

func (c *cluster) forksAtTransfers(transfers []*transfer, services []service) (found []*overlap) {
	for _, t := range transfers {
		_, absence := t.neverArrived()
		if t.to == nil || absence.certain() {
			continue
		}
		moved := t.servicesAfter(services)
		for _, in := range t.from.ledgers() {
			if o := in.forkAt(t, moved); o != nil {
				o.allowForUnseenArrival(absence)
				found = append(found, o)
			}
		}
	}
	return found
}

// servicesAfter picks those of the copy that a transfer made. Where the
// destination's files end before it, it is taken to have served the bucket since.
func (t *transfer) servicesAfter(services []service) (moved []service) {
	path, returned := t.path()
	for _, hop := range path {
		switch {
		case hop.to == nil:
		case hop.arrival != nil:
			for _, s := range services {
				if s.set == hop.to && s.tenure.Start.Seen.Covers(hop.arrival.Row) {
					moved = append(moved, s)
				}
			}
		case hop.to.heardOfAfter(hop.moment()):
			for _, s := range services {
				if s.set == hop.to && !s.tenure.Start.Replayed() {
					moved = append(moved, s)
				}
			}
		default:
			s := service{set: hop.to, from: hop.moment(), to: hop.moment(), inferred: true, lasts: hop.next == nil && !returned}
			if hop.next != nil {
				s.to = hop.next.moment()
			}
			moved = append(moved, s)
		}
	}
	return moved
}

// heardOfAfter reports whether any xlog of the replicaset goes on after a moment.
func (r *replicaset) heardOfAfter(moment timeline.Place) bool {
	return slices.ContainsFunc(r.ledgers(), func(in *instance) bool {
		return r.cluster.lead(in.ledger.LastRow.At, moment).positive() ||
			len(in.terms) > 0 && r.cluster.lead(timeline.Place{Node: in.Node, Time: in.terms[len(in.terms)-1].at.Time}, moment).positive()
	})
}

// forkAt returns the best case that an instance kept a bucket after a transfer, or nil.
func (in *instance) forkAt(t *transfer, moved []service) (best *overlap) {
	path, _ := t.path()
	last := path[len(path)-1].to
	if last == nil {
		return nil
	}
	for _, tenure := range in.tenuresUnaware(t) {
		o := &overlap{bucket: t.bucket, stale: in, other: last, sided: true, transfer: t, tenure: tenure, since: t.moment()}
		if t.departure != nil && t.departure.bySender() && t.departure.Seen.Covers(tenure.LastOwn.Row) {
			tenure.FirstOwn, tenure.LastOwn = bucket.Mark{}, bucket.Mark{} // the sender had applied them, so they came first whatever the clocks say
		}
		for _, kept := range in.services(tenure) {
			for _, other := range moved {
				o.consider(kept, other, other.lasts)
			}
		}
		if t.departure == nil && o.proof > unproven {
			o.allowForReturn(path)
			o.proof = min(o.proof, proofOf(o.witness.lead))
		}
		if last.holds(t.bucket) || last.final == nil {
			o.other = last
		}
		o.cause = o.causeOfFork()
		stillHolds := tenure.End == nil && in.set.final.in == in && !in.resigned() && (in.set.master == in || in.ledger.LastForeign == bucket.Mark{}) &&
			slices.ContainsFunc(moved, func(s service) bool { return s.lasts })
		if (o.proof > unproven || stillHolds) && (best == nil || o.proof > best.proof) {
			best = o
		}
	}
	return best
}

// consider takes two services as the overlap's proof, if they are the best so
// far. With lasts, the other one is taken to go on after its last sign.
func (o *overlap) consider(kept, other service, lasts bool) {
	witness := kept.after(other.from)
	reverse := kept.set.cluster.lead(other.to, kept.from)
	if !lasts && proofOf(reverse) < proofOf(witness.lead) {
		witness.lead = reverse
	}
	proof := proofOf(witness.lead)
	mayBeDown := lasts && other.mayHaveEndedUnseen() && !reverse.certain()
	if kept.gaps || other.gaps || mayBeDown {
		proof = min(proof, likely)
	}
	if proof > o.proof || proof == o.proof && proof > unproven && witness.isBetterThan(o.witness) {
		o.proof, o.witness, o.other, o.doubt = proof, witness, other.set, ""
		if o.gaps, o.otherMayBeDown = kept.gaps || other.gaps, mayBeDown; mayBeDown {
			o.doubt = "The files of " + other.in.Name + " show no row from that time: it may have been down rather than idle."
		} else if o.gaps {
			o.doubt = "The files do not show that both instances were masters, and had the buckets, all the while."
		}
	}
}

// otherFork finds an overlap that no unseen transfer explains, or nil. The copy that began to serve later is the one too many.
func (c *cluster) otherFork(id vshard.BucketID, services []service) (best *overlap) {
	for i, a := range services {
		for _, b := range services[i+1:] {
			late, early := a, b
			if a.set == b.set || a.handsOverTo(b) || b.handsOverTo(a) {
				continue
			}
			if c.lead(b.from, a.from).positive() {
				late, early = b, a
			}
			o := &overlap{bucket: id, stale: late.in, sided: true, tenure: late.tenure, since: early.from, rival: &early, cause: causeOfStart(late.tenure.Start)}
			o.consider(late, early, early.lasts && late.tenure.Start.Replayed() && !late.set.receivedAfter(id, early.from))
			// Within the clocks' margin, an ordinary transfer looks the same.
			start := late.tenure.Start
			irregular := late.lasts && early.lasts || start.Own && start.From.Status == vshard.Sending || late.logged && late.from.Line > 0
			measured := o.proof == likely && o.witness.lead.basis != "" && irregular
			if !late.inferred && (o.proof == proven || measured) && (best == nil || o.proof > best.proof || o.proof == best.proof && o.since.Time < best.since.Time) {
				best = o
			}
		}
	}
	return best
}

// handsOverTo reports whether s ended with the transfer that began next, whatever the clocks say.
func (s service) handsOverTo(next service) bool {
	if s.tenure.End == nil || !next.tenure.Start.Arrives() || !s.set.answersTo(next.tenure.Start.From.Peer) {
		return false
	}
	receiving := openingOf(next.in, next.tenure.Start.ID, next.tenure.Start.Seen.Position())
	if receiving == nil {
		return false
	}
	sender := s.set.cluster.senderOf(next.set, receiving)
	return sender != nil && sender.Row == s.tenure.End.Row
}

// receivedAfter reports whether a master of the replicaset began to receive a bucket after a moment.
func (r *replicaset) receivedAfter(id vshard.BucketID, moment timeline.Place) bool {
	return slices.ContainsFunc(r.ledgers(), func(in *instance) bool {
		return slices.ContainsFunc(in.ledger.Changes(id), func(change *bucket.Change) bool {
			if change.Status != vshard.Receiving || change.Peer == "" {
				return false
			}
			if sender := r.cluster.senderOf(r, change); sender != nil && !sender.in.set.lacksMember() { // or the true sender may be that member
				return r.cluster.lead(sender.At, moment).positive()
			}
			return !r.cluster.lead(moment, change.At).certain()
		})
	})
}

func causeOfStart(start *bucket.Change) cause {
	switch {
	case start.Own && start.Creates():
		return madeByHand
	case start.Own:
		return reactivated
	case start.Replayed():
		return stalePromoted
	default:
		return unknownCause
	}
}

// tenuresUnaware returns the instance's tenures that began before it had
// applied a transfer's departure, or may have.
func (in *instance) tenuresUnaware(t *transfer) []bucket.Tenure {
	if t.departure != nil && t.departure.bySender() && t.departure.in == in {
		return nil
	}
	tenures := in.ledger.Tenures(t.bucket)
	if t.departure != nil && t.departure.Row.Origin != in.ledger.ID {
		if presumed, ok := in.ledger.Presumed(t.bucket); ok && in.mustHaveOwned(t, presumed) {
			tenures = append(tenures, presumed)
		}
		return slices.DeleteFunc(tenures, func(tenure bucket.Tenure) bool { return tenure.Start.Seen.Covers(t.departure.Row) })
	}
	// The sender's own record is missing: it lost the row, or its files are an earlier copy.
	_, returned := t.path()
	return slices.DeleteFunc(tenures, func(tenure bucket.Tenure) bool {
		if end := tenure.End; end != nil && end.Status.InTransfer() && (end == in.ledger.Last(t.bucket) || t.to.key() == "") {
			return true // that may be this very transfer
		}
		if t.departure != nil {
			return tenure.Start.Seen.Covers(t.departure.Row)
		}
		mayBeReturn := tenure.Start.Arrives() || returned && !tenure.Start.Replayed()
		return mayBeReturn && !in.set.cluster.lead(t.moment(), timeline.Place{Node: in.Node, Time: tenure.Start.By}).positive()
	})
}

// mustHaveOwned stands in for a missing snapshot: the instance had applied what
// made the sender the owner, and nothing of the transfer.
func (in *instance) mustHaveOwned(t *transfer, presumed bucket.Tenure) bool {
	sending := t.departure.before
	switch {
	case sending == nil || !sending.Replayed():
		return false
	case presumed.End != nil:
		return presumed.End.Row == sending.Row
	case in.ledger.End.Covers(sending.Row):
		return false
	}
	sender := t.departure.in.ledger
	for _, tenure := range sender.Tenures(t.bucket) {
		if tenure.End == sending {
			return in.ledger.End.Position() >= tenure.Start.Seen.Position() && in.ledger.End.Covers(tenure.Start.Row)
		}
	}
	return in.ledger.End.Of(sender.ID) >= sender.Start.Of(sender.ID)
}

// allowForReturn weakens the case against a copy whose history begins after the
// arrival elsewhere: the bucket may have come back, unless the other copy is
// seen later still or has been through more transfers.
func (o *overlap) allowForReturn(path []*transfer) {
	start, c := o.tenure.Start, o.stale.set.cluster
	began := timeline.Place{Node: o.stale.Node, Time: start.By}
	if c.lead(o.since, began).positive() || start.From.Status == vshard.Sending || start.Generation < o.transfer.arrival.Generation {
		return
	}
	var held lead
	for _, t := range path {
		if t.arrival == nil {
			continue
		}
		for _, tenure := range t.arrival.in.ledger.Tenures(o.bucket) {
			if l := c.lead(tenure.LastRow.At, began); tenure.Start == t.arrival.Change && l.by > held.by {
				held = l
			}
		}
	}
	if proofOf(held) < proofOf(o.witness.lead) {
		o.witness.lead = held
	}
}

// allowForUnseenArrival doubts a departure that the destination is not seen to
// complete. From 0.1.24 "sent" comes first, so a sender that died right after
// it may have left the bucket nowhere.
func (o *overlap) allowForUnseenArrival(absence lead) {
	t := o.transfer
	if t.arrival != nil || o.proof != proven {
		return
	}
	wentOn := t.departure.in.ledger.End.Of(t.departure.Row.Origin) > t.departure.Row.LSN
	holds := o.other.final != nil && o.other.final.status(o.bucket).Owned()
	if !holds && (!wentOn || absence.positive()) {
		o.proof, o.doubt = likely, "The input does not show the arrival on "+o.other.String()+"."
	}
}

func (o *overlap) causeOfFork() cause {
	start := o.tenure.Start
	switch {
	case start.Own && (start.From.Status == vshard.Sending || start.Arrives() && start.At.Time > o.left()):
		return reactivated
	case start.Own && start.Creates() && start.At.Time > o.left():
		return madeByHand
	case o.transfer.departure != nil && o.transfer.departure.Row.Origin == o.stale.ledger.ID && o.transfer.departure.in != o.stale:
		return historyGone
	case o.transfer.departure != nil:
		return stalePromoted
	}
	if t := o.stale.termAfter(o.witness.at.Time); t != nil && t.promoted && o.stale.masterBefore(t) != nil && t.at.Time > o.since.Time {
		return stalePromoted
	}
	if o.stale.ledger.Predecessor() != 0 && len(o.stale.log.sendsAround(o.since.Time)) == 0 {
		return stalePromoted
	}
	return historyGone
}

// sendsAround returns the batches that were under way at a time, give or take the clocks.
func (j *journal) sendsAround(t timeline.Time) []*send {
	return slices.DeleteFunc(slices.Clone(j.sends), func(s *send) bool {
		return t < s.began.Add(-bucket.UnmeasuredMargin) || t > s.at.Time.Add(bucket.UnmeasuredMargin)
	})
}
