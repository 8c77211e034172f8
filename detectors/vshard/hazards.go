package vshard

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// replayHazard is the buckets that a master owns, and would give up or empty on
// applying rows that a former master still holds for it.
type replayHazard struct {
	master, former *instance
	buckets        []vshard.BucketID
	onlyCopy       []vshard.BucketID // of those, the ones that no other master has
}

func (c *cluster) replayHazards() (hazards []replayHazard) {
	for _, set := range c.sets {
		if set.master == nil || set.master.ledger == nil {
			continue
		}
		for _, former := range slices.DeleteFunc(set.ledgers(), (*instance).isRetired) {
			if h := set.master.hazardFrom(former); len(h.buckets) > 0 {
				hazards = append(hazards, h)
			}
		}
	}
	return hazards
}

func (in *instance) hazardFrom(former *instance) replayHazard {
	h := replayHazard{master: in, former: former}
	for _, id := range former.ledger.Buckets() {
		unseen := slices.ContainsFunc(former.ledger.Changes(id), func(change *bucket.Change) bool {
			return change.Replayed() && change.Row.Origin != in.ledger.ID && change.Status.Discarded() && !in.ledger.End.Covers(change.Row)
		})
		if !unseen || !in.ledger.Final(id).Status.Owned() {
			continue
		}
		h.buckets = append(h.buckets, id)
		if !slices.ContainsFunc(in.set.cluster.sets, func(other *replicaset) bool { return other != in.set && (other.final == nil || other.holds(id)) }) {
			h.onlyCopy = append(h.onlyCopy, id)
		}
	}
	return h
}

func (h replayHazard) caution() string {
	if len(h.onlyCopy) == 0 {
		return fmt.Sprintf("Do not repair replication from %s to %s, or restart either: %s would replay an old transfer and delete its copy of %s, with the writes to it.",
			h.former.Name, h.master.Name, h.master.Name, namedBuckets(h.buckets))
	}
	return fmt.Sprintf("Do not repair replication from %s to %s, or restart either: %s would replay an old transfer and delete %s, which no other master has.",
		h.former.Name, h.master.Name, h.master.Name, namedBuckets(h.onlyCopy))
}

// mustRebuild reports whether a former master's rows would harm its successor, or cannot reach it.
func (a *audit) mustRebuild(former, master *instance) bool {
	return a.cutOff(master, former) || slices.ContainsFunc(a.hazards, func(h replayHazard) bool { return h.former == former }) || former.forkedFrom(master)
}

// forkedFrom reports whether the instance and its successor changed one bucket
// without seeing each other. Replayed, such a change stops replication or undoes the successor's.
func (in *instance) forkedFrom(master *instance) bool {
	if in.ledger == nil || master == nil || master.ledger == nil {
		return false
	}
	return slices.ContainsFunc(in.ledger.Buckets(), func(id vshard.BucketID) bool {
		unseen := first(in.ledger.Changes(id), func(change *bucket.Change) bool { return change.Own && !master.ledger.End.Covers(change.Row) })
		return unseen != nil && slices.ContainsFunc(master.ledger.Changes(id), func(change *bucket.Change) bool { return change.Own && !unseen.Seen.Covers(change.Row) })
	})
}
