package vshard

import (
	"slices"

	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// holding is who serves a bucket at the end.
type holding struct {
	owners   []*instance // the one to keep comes first
	sure     bool        // these are the masters, and no transfer that the files lack can have changed that
	doubling *doubling
	loss     *loss
	orphan   *orphan
}

// rowsHolder returns the instance whose files stand for the replicaset's rows at the end, or nil.
func (r *replicaset) rowsHolder() *instance {
	if r.final != nil && r.final.in.ledger != nil && r.final.byMaster() {
		return r.final.in
	}
	return first(r.ledgers(), func(in *instance) bool {
		return !slices.ContainsFunc(r.ledgers(), func(other *instance) bool { return in.ledger.End.Position() < other.ledger.End.Position() })
	})
}

func (a *audit) findHoldings() {
	for _, set := range a.sets {
		a.unsettled[set] = set.final != nil && (set.mayHaveUnseenMaster() || slices.ContainsFunc(set.instances, (*instance).mayBeLaterMaster))
	}
	for id := range a.buckets {
		a.holdings[id] = a.holdingOf(id)
	}
	for _, set := range a.sets {
		for _, t := range set.exits {
			if t.arrival == nil && t.next == nil && (t.to == nil || !t.to.heardOfAfter(t.moment())) {
				a.holdings[t.bucket].sure = false
			}
		}
	}
	for _, l := range a.losses {
		for _, o := range l.orphans {
			if held := a.holdings[o.bucket]; held != nil && o.proof > unproven {
				held.loss, held.orphan, held.sure = l, o, l.proof == proven && !o.mayBeKeptUnseen()
			}
		}
	}
	a.tieDoublings()
}

// mayBeKeptUnseen reports whether a member whose xlogs the input lacks may have a lost bucket, and deliver it.
func (o *orphan) mayBeKeptUnseen() bool {
	return o.keeper == nil && o.set != nil && o.set.lacksMember()
}

// tieDoublings gives each bucket its best proven doubling, and puts the stale copy last among its owners.
func (a *audit) tieDoublings() {
	proof := map[vshard.BucketID]proof{}
	for _, d := range a.doublings {
		for _, o := range d.overlaps {
			if held := a.holdings[o.bucket]; held != nil && d.proof > proof[o.bucket] {
				held.doubling, proof[o.bucket] = d, d.proof
			}
		}
	}
	for id, held := range a.holdings {
		if len(held.owners) > 1 {
			held.sure = held.sure && proof[id] == proven
			if stale := slices.IndexFunc(held.owners, held.isStale); stale >= 0 {
				held.owners = append(slices.Delete(slices.Clone(held.owners), stale, stale+1), held.owners[stale])
			}
		}
	}
}

func (h *holding) isStale(owner *instance) bool {
	return h.doubling != nil && h.doubling.stale.set == owner.set
}

// holdingOf prefers a master that takes writes to one that is sending, and that to one that is receiving.
func (a *audit) holdingOf(id vshard.BucketID) *holding {
	for _, serves := range []func(vshard.Status) bool{
		vshard.Status.Owned,
		func(s vshard.Status) bool { return s == vshard.Sending || s == vshard.ReadOnly },
		vshard.Status.InTransfer,
	} {
		held, found := &holding{sure: true}, false
		for _, set := range a.sets {
			if set.final == nil || !serves(set.final.status(id)) {
				continue
			}
			in := set.final.in
			if found = true; in.ledger == nil || !serves(in.ledger.Final(id).Status) {
				return &holding{}
			}
			held.owners = append(held.owners, in)
			held.sure = held.sure && set.final.byMaster() && set.final.status(id) != vshard.Receiving && !a.unsettled[set]
		}
		if found {
			return held
		}
	}
	return &holding{}
}

// mayBeLaterMaster reports whether the instance was promoted after its replicaset's last state was written.
func (in *instance) mayBeLaterMaster() bool {
	final := in.set.final.in
	return in != final && in != in.set.master && in.currentTerm() != nil && (!final.lastActed().Known() || in.leadOver(in.currentTerm().at.Time, final, final.lastActed()).positive())
}
