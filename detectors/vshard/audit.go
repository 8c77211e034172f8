package vshard

import (
	"slices"
	"sync"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// audit is one cluster's rows, accounted for.
type audit struct {
	*cluster
	holdings  map[vshard.BucketID]*holding
	harmed    []*harmedKey // by space and key
	mended    []*harmedKey
	unjudged  map[vshard.BucketID]bool // their rows are in the input, and their owners' are not
	unsettled map[*replicaset]bool     // its last state in the input may not be its master's

	repairing bool
	kinds     map[keyKind]*keysOfKind
	abridged  bool // some keys of harmed stand for others

	rebalancing rebalancing

	doublings []*doubling
	losses    []*loss
	cutLinks  sync.Map // asked once for each key
	hazards   []replayHazard
	harms     map[*doubling]*harm
	strays    map[*replicaset]*strays

	holdsStrays map[*instance]bool // of all whose rows were traced, replicas too
}

var audits = detectors.Shared(func(pass *detectors.Pass) map[*cluster]*audit {
	all := map[*cluster]*audit{}
	for _, c := range survey(pass) {
		a := &audit{
			cluster: c, hazards: c.replayHazards(), holdings: map[vshard.BucketID]*holding{}, unjudged: map[vshard.BucketID]bool{}, unsettled: map[*replicaset]bool{},
			repairing: pass.Repairing(), kinds: map[keyKind]*keysOfKind{},
			losses: c.addLossHints(c.addDeficits(c.lossesInFiles())), harms: map[*doubling]*harm{}, strays: map[*replicaset]*strays{},
			holdsStrays: map[*instance]bool{},
		}
		for _, d := range doublings(pass) {
			if d.cluster == c {
				a.doublings, a.harms[d] = append(a.doublings, d), d.newHarm()
			}
		}
		a.run(pass)
		all[c] = a
	}
	return all
})

func (a *audit) run(pass *detectors.Pass) {
	for _, set := range a.sets {
		if in := set.rowsHolder(); in != nil && in.ledger.Complete {
			a.strays[set] = &strays{in: in, buckets: map[vshard.BucketID]bool{}}
		}
	}
	selected := a.selection(pass)
	if len(selected.Buckets)+len(selected.Keys) > 0 {
		a.findHoldings()
		a.rebalancing = a.pendingRebalancing()
		for ofKey := range bucket.ByKey(a.ledgersToTrace(), pass, func() bucket.Store { return pass.Scratch() }, selected) {
			histories, unplaced := a.histories(ofKey)
			for _, h := range histories {
				a.account(h)
			}
			for _, harm := range a.harms {
				harm.add(histories, unplaced)
			}
		}
	}
	for _, harm := range a.harms {
		harm.finish()
	}
}

// account judges one key, and counts it among the strays if it is one.
func (a *audit) account(h *keyHistory) {
	var stray *write
	var strayOn []*instance
	for _, in := range h.holders {
		e := h.entryAt(in, atEnd)
		if e == nil || e.After.Tuple == nil || in.ledger.Final(h.bucket).Status != vshard.Absent {
			continue
		}
		a.holdsStrays[in] = true
		if s := a.strays[in.set]; s != nil && s.in == in {
			stray, strayOn = h.writeOf(in, e), append(strayOn, in)
			s.add(h, e, stray)
		}
	}
	held := a.holdings[h.bucket]
	if held == nil || len(held.owners) == 0 && held.orphan == nil {
		a.unjudged[h.bucket] = true
		return
	}
	if held.orphan != nil {
		held.loss.countRow(h, held.orphan)
	}
	k := a.judge(h, held)
	if k == nil && stray != nil && stray.purpose == loaded && len(held.owners) > 0 {
		k = h.compareStray(stray, held.owners[0])
	}
	switch {
	case k == nil:
	case k.mended:
		if len(a.mended) <= detectors.MaxKeys {
			a.mended = append(a.mended, k)
		}
	default:
		k.strayOn, k.story = strayOn, k.explain()
		a.addHarmed(k)
	}
}

// keysIn returns the harmed keys that match.
func (a *audit) keysIn(matches func(*harmedKey) bool) []*harmedKey {
	return slices.DeleteFunc(slices.Clone(a.harmed), func(k *harmedKey) bool { return !matches(k) })
}
