package vshard

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// A write that an owner lacks is lost only if nothing that is already under way can bring it to a master that serves it.

// awaits reports whether another member of the instance's replicaset has a write or a copy that it has not applied.
func (h *keyHistory) awaits(in *instance, w *write) bool {
	switch {
	case in == nil || in.ledger == nil || w.in.set != in.set || w.purpose == collected || w.in.isRetired():
		return false
	case w.purpose == loaded:
		return !in.ledger.End.CoversAll(h.originOf(w).seen)
	default:
		return !in.ledger.End.Covers(w.Row)
	}
}

// cutOff reports whether a holder's rows are proved never to reach a follower.
func (a *audit) cutOff(follower, holder *instance) bool {
	link := [2]*instance{follower, holder}
	answer, known := a.cutLinks.Load(link)
	if !known {
		answer, _ = a.cutLinks.LoadOrStore(link, follower != nil && follower.links != nil && follower.links.CutOff(follower.Node, holder.Node))
	}
	return answer.(bool)
}

// mayBeMended reports whether replication can still bring a master all that the key lacks, or a whole tuple.
func (a *audit) mayBeMended(k *harmedKey, master *instance) bool {
	awaited := first(k.writes, func(w *write) bool { return k.awaits(master, w) })
	return awaited != nil && !a.cutOff(master, awaited.in) &&
		(!slices.ContainsFunc(k.missing, func(w *write) bool { return !k.awaits(master, w) }) ||
			slices.ContainsFunc(k.writes, func(w *write) bool { return k.awaits(master, w) && len(w.Request.Ops) == 0 }))
}

// otherWayIn says how a master may yet come to serve what a key's owner lacks, other than by rows that the owner is seen to await.
func (a *audit) otherWayIn(k *harmedKey, owner *instance) string {
	if owner != nil && k.missing[0].purpose == copied && owner.set.lacksMember() {
		return "The input lacks the xlogs of a member of " + owner.set.String() + ", which may have taken the writes and may yet deliver them."
	}
	for _, set := range a.sets {
		master := set.rowsHolder()
		if master == nil || owner != nil && set == owner.set {
			continue
		}
		if former := a.undeliveredCopy(k, master); former != nil {
			return fmt.Sprintf("%s has its own copy of bucket %d, which replication may yet bring to %s.", former.Name, k.bucket, master.Name)
		}
		if master.ledger.Final(k.bucket).Status.Owned() {
			if a.mayBeMended(k, master) {
				return fmt.Sprintf("%s has bucket %d too, and replication may yet bring it the writes.", master.Name, k.bucket)
			}
		} else if a.mayMeetBucket(k, master) {
			return fmt.Sprintf("The rebalancer may be held up, and the writes are served again if it then moves their buckets back to %s.", master.Name)
		}
	}
	return a.unseenMasterOf(k)
}

// undeliveredCopy returns a former master that has the key's bucket, with more
// of the key than its owner has, by rows that are still on their way to master.
func (a *audit) undeliveredCopy(k *harmedKey, master *instance) *instance {
	return first(k.holders, func(former *instance) bool {
		last := former.ledger.Last(k.bucket)
		if former.set != master.set || former.isRetired() || last == nil || last.Status.Discarded() || master.ledger.End.CoversAll(last.Seen) ||
			last.Replayed() && master.ledger.End.Covers(last.Row) || a.cutOff(master, former) {
			return false
		}
		short := k.compare(former)
		return short == nil || short.mended || !slices.Contains(short.missing, k.missing[0])
	})
}

// mayMeetBucket reports whether a master has, or is yet to get, what would put a key right if the rebalancer
// brought its bucket back. A tuple that the owner has too fails the transfer instead, unless it comes after that.
func (a *audit) mayMeetBucket(k *harmedKey, master *instance) bool {
	if !a.rebalancing.targets[master.set] {
		return false
	}
	coming := func(w *write) bool { return k.awaits(master, w) && w.After.Tuple != nil && !a.cutOff(master, w.in) }
	return a.mayBeMended(k, master) ||
		k.found.Tuple == nil && (slices.ContainsFunc(k.writes, coming) || a.rebalancing.heldUp && k.stateAt(master, atEnd).Tuple != nil)
}

// rebalancing is what the rebalancer may have yet to do.
type rebalancing struct {
	targets map[*replicaset]bool // weights are in no file, so these are the replicasets with less than an even share
	heldUp  bool                 // otherwise there is only no log that would tell
}

func (c *cluster) pendingRebalancing() rebalancing {
	heldUp := c.rebalancerIsHeldUp()
	if !heldUp && !slices.ContainsFunc(c.sets, func(set *replicaset) bool { return set.master != nil && !set.master.isLoggedAsMaster() }) {
		return rebalancing{}
	}
	owners, owned := map[vshard.BucketID][]*replicaset{}, 0
	for _, set := range c.sets {
		if set.final != nil {
			for _, id := range set.final.ids(vshard.Status.Owned) {
				owners[id] = append(owners[id], set)
				owned++
			}
		}
	}
	kept := map[*replicaset]int{} // either side may lose a doubled bucket
	for _, sets := range owners {
		if len(sets) == 1 {
			kept[sets[0]]++
		}
	}
	pending := rebalancing{targets: map[*replicaset]bool{}, heldUp: heldUp || owned != len(c.buckets)} // a wrong total holds it up
	for _, set := range c.sets {
		pending.targets[set] = kept[set]*len(c.sets) < len(c.buckets)
	}
	return pending
}
