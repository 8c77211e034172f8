package vshard

import (
	"slices"

	"github.com/replforensics/replforensics/timeline/bucket"
)

// isRetired reports whether the instance has been rebuilt since, so that its rows will never be delivered.
func (in *instance) isRetired() bool {
	return in.Successor != nil || in.ledger != nil && in.ledger.Superseded
}

// findKeptFiles takes up the files that members had before they were rebuilt
// under the same UUID. They own no bucket, but may hold the only copy of a write.
func (r *replicaset) findKeptFiles() {
	for _, in := range r.ledgers() {
		if before := in.ledger.Before; before != nil && !r.reusesLSNsOf(before) {
			r.kept = append(r.kept, &instance{Node: in.Node, set: r, ledger: before})
		}
	}
}

// reusesLSNsOf reports whether a member has since written other rows under LSNs
// of some kept files. Those cannot be told apart here, and are for the replica set's own verdict.
func (r *replicaset) reusesLSNsOf(kept *bucket.Ledger) bool {
	return slices.ContainsFunc(r.ledgers(), func(in *instance) bool {
		return slices.ContainsFunc(in.runs(), func(run placedRun) bool {
			return run.Origin == in.ledger.ID && run.First.LSN <= kept.End.Of(run.Origin) &&
				r.cluster.lead(run.file.PlaceAt(run.First, in.Node), kept.LastRow.At).positive()
		})
	})
}

// rowSources returns the instances whose files hold rows of the replicaset.
func (r *replicaset) rowSources() []*instance { return append(r.ledgers(), r.kept...) }

func (c *cluster) rowSources() (all []*instance) {
	for _, set := range c.sets {
		all = append(all, set.rowSources()...)
	}
	return all
}

// sourceOf returns the instance whose files an entry is from.
func (c *cluster) sourceOf(e *bucket.Entry) *instance {
	in := c.instances[e.Ledger.Node]
	if in.ledger == e.Ledger {
		return in
	}
	return first(in.set.kept, func(kept *instance) bool { return kept.ledger == e.Ledger })
}
