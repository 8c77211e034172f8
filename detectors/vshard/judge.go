package vshard

import (
	"slices"

	"github.com/replforensics/replforensics/timeline/wal"
)

// outcome is what became of the writes to a key.
type outcome uint8

const (
	atRisk  outcome = iota // the owner lacks one, but may yet get it, or the proof falls short
	differs                // two masters own the bucket, and each write is on one of them
	gone                   // no owner has one of them, and replication will not bring it
)

// harmedKey is a key that its bucket's owner does not hold as it should.
type harmedKey struct {
	*shortfall
	*keyHistory
	outcome     outcome
	awaited     *write      // a row of the owner's own replicaset that the owner has not applied; nil if there is none
	mayCome     string      // how a master may yet serve it otherwise; empty if it cannot
	strayOn     []*instance // the masters that hold it without having the bucket
	laterMaster *replicaset // whose absent master had the bucket after the writes; nil if there is none
	story       explanation
	right       bool // only the stale copy lacks anything
	alike       int  // how many further keys it stands for
}

// judge returns nil for a key that is whole.
func (a *audit) judge(h *keyHistory, held *holding) *harmedKey {
	owners := held.owners
	if len(owners) == 0 {
		owners = []*instance{nil}
	}
	var short []*shortfall
	var mended *shortfall
	for _, owner := range owners {
		if s := h.compare(owner); s != nil && s.mended {
			mended = s
		} else if s != nil {
			short = append(short, s)
		}
	}
	switch {
	case len(short) == 0 && mended != nil:
		return &harmedKey{shortfall: mended, keyHistory: h}
	case len(short) == 0 && len(owners) > 1 && held.sure:
		return h.compareOwners(owners)
	case len(short) == 0, len(short) < len(owners) && held.doubling == nil: // one of them was merely copied earlier
		return nil
	}
	k := &harmedKey{shortfall: short[0], keyHistory: h, outcome: gone, right: short[0].owner != owners[0]}
	if len(owners) > 1 && (len(short) < len(owners) || !slices.ContainsFunc(short[0].missing, func(w *write) bool {
		return !slices.ContainsFunc(short[1:], func(other *shortfall) bool { return !slices.Contains(other.missing, w) })
	})) {
		k.outcome = differs
	}
	server := k.owner
	if server == nil && held.orphan.set != nil && held.orphan.set.final != nil {
		server = held.orphan.set.final.in
		if server.ledger != nil && h.entryAt(server, atEnd) != nil { // a stray row is served again once its bucket is back
			k.found = h.stateAt(server, atEnd)
			held = &holding{sure: held.sure && (k.found.Tuple == nil || held.orphan.keeper == nil || a.cutOff(server, held.orphan.keeper))}
		}
	}
	k.awaited = first(h.writes, func(w *write) bool { return h.awaits(server, w) })
	k.laterMaster = a.absentMasterAfter(k)
	if k.outcome == gone {
		k.mayCome = a.otherWayIn(k, server)
	}
	if !held.sure || k.outcome == gone && (k.doubt || k.mayCome != "" || a.mayBeMended(k, server)) {
		k.outcome = atRisk
	}
	return k
}

// compareOwners serves where the writes that set two owners apart predate their xlogs.
func (h *keyHistory) compareOwners(owners []*instance) *harmedKey {
	kept, other := h.stateAt(owners[0], atEnd), h.stateAt(owners[1], atEnd)
	if !kept.Known || !other.Known || wal.Equal(kept.Tuple, other.Tuple) {
		return nil
	}
	holder := first(owners, func(in *instance) bool { return h.entryAt(in, atEnd) != nil })
	s := &shortfall{owner: owners[0], found: kept, wanted: other, doubt: true, missing: []*write{h.writeOf(holder, h.entryAt(holder, atEnd))}}
	return &harmedKey{shortfall: s, keyHistory: h, outcome: differs}
}

// compareStray serves for a stray tuple that predates the xlogs. The owner's state may be the later one.
func (h *keyHistory) compareStray(stray *write, owner *instance) *harmedKey {
	found := h.stateAt(owner, atEnd)
	if found.Known && wal.Equal(found.Tuple, stray.After.Tuple) {
		return nil
	}
	return &harmedKey{keyHistory: h, shortfall: &shortfall{owner: owner, found: found, wanted: stray.After, doubt: true, missing: []*write{stray}}}
}
