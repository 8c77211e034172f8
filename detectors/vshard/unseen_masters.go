package vshard

import (
	"maps"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

// A master goes unseen if its files are not in the input, or if it has written
// no row since its promotion and the input has neither its log nor a dump.

func (r *replicaset) findAbsentMember() string {
	witness := r.master
	if witness == nil && r.final != nil {
		witness = r.final.in
	}
	if witness == nil || witness.ledger == nil {
		return ""
	}
	members := witness.ledger.Members
	for _, id := range slices.Sorted(maps.Keys(members)) {
		if member := r.member(id); member == nil || member.ledger == nil && len(member.Streams) == 0 {
			return members[id]
		}
	}
	return ""
}

// lacksMember reports whether the input lacks the xlogs of a member that may have been master.
func (r *replicaset) lacksMember() bool {
	return r.master == nil || r.absentMember != "" || slices.ContainsFunc(r.instances, (*instance).mayHaveWrittenUnseen)
}

// mayOwnUnseen reports whether the replicaset's present master may have buckets that its last state in the input lacks.
func (r *replicaset) mayOwnUnseen() bool {
	return r.final == nil || !r.final.byMaster() || r.mayHaveUnseenMaster()
}

// mayHaveUnseenMaster reports whether the last master in the input may have been succeeded.
func (r *replicaset) mayHaveUnseenMaster() bool {
	return r.mayHaveAbsentMaster() || r.mayHaveSwitchedBackTo() != nil
}

// mayHaveAbsentMaster reports whether the last master in the input may have died
// and been succeeded by an absent member: the cluster's files go on, and its own do not.
func (r *replicaset) mayHaveAbsentMaster() bool {
	return r.master != nil && r.absentMember != "" && r.cluster.end.Sub(max(r.master.ledger.LastRow.At.Time, r.master.Coverage().To)) > settlingTime
}

// silentSuccessors returns the members that could have been promoted last without a trace in the input.
func (r *replicaset) silentSuccessors() []*instance {
	if r.master == nil || r.master.ledger == nil || r.master.isLoggedAsMaster() || r.master.dump.role() == vshard.Master {
		return nil
	}
	return slices.DeleteFunc(r.ledgers(), func(in *instance) bool {
		return in == r.master || in.isRetired() || in.wouldLogRoleAfter(r.master.lastActed()) || in.dump.role() != vshard.NoRole
	})
}

// mayHaveSwitchedBackTo returns a former master with another state than the last one's,
// if that one wrote only for a moment, or has fallen silent while the cluster's files go on.
func (r *replicaset) mayHaveSwitchedBackTo() *instance {
	return first(r.silentSuccessors(), func(former *instance) bool {
		last, before := r.master.ledger, former.ledger
		if !before.LastOwn.At.Known() || last.End.Covers(before.LastOwn.Row) {
			return false
		}
		return r.cluster.end.Sub(last.LastOwn.At.Time) > settlingTime || r.cluster.lead(last.LastOwn.At, before.LastOwn.At).by < settlingTime
	})
}

// mayKeepSilently reports whether a member that may have been promoted without a trace has a bucket.
func (r *replicaset) mayKeepSilently(id vshard.BucketID) bool {
	return slices.ContainsFunc(r.silentSuccessors(), func(in *instance) bool { return in.ledger.Final(id).Status.Owned() })
}

// mayHaveOneOwner reports whether a member that may have been promoted without a trace lacks a bucket that seems doubled.
func (a *audit) mayHaveOneOwner(id vshard.BucketID) bool {
	return slices.ContainsFunc(a.holdings[id].owners, func(owner *instance) bool {
		former := owner.set.mayHaveSwitchedBackTo()
		return former != nil && !former.ledger.Final(id).Status.Owned()
	})
}

// mayKeepUnseen reports whether an absent member may be master, and have a bucket that its replicaset once had or was sent.
func (r *replicaset) mayKeepUnseen(id vshard.BucketID) bool {
	if r.absentMember == "" || !r.mayOwnUnseen() {
		return false
	}
	return slices.ContainsFunc(r.ledgers(), func(in *instance) bool { return len(in.ledger.Changes(id)) > 0 }) ||
		slices.ContainsFunc(r.cluster.sets, func(from *replicaset) bool {
			return slices.ContainsFunc(from.sendings[id], func(sending *record) bool { return r.answersTo(sending.Peer) })
		})
}

func (o *orphan) mayHaveUnseenOwner() bool {
	return o.mayBeElsewhere || o.set != nil && o.set.mayKeepUnseen(o.bucket)
}

// hadAbsentMasterAfter reports whether an absent member was master while the replicaset had a bucket, after a moment.
func (r *replicaset) hadAbsentMasterAfter(id vshard.BucketID, moment timeline.Place) bool {
	if r.absentMember == "" {
		return false
	}
	later := func(at timeline.Place) bool { return r.cluster.lead(at, moment).positive() }
	return slices.ContainsFunc(r.ledgers(), func(in *instance) bool {
		if !slices.ContainsFunc(in.ledger.Tenures(id), func(t bucket.Tenure) bool { return t.End == nil || later(t.End.At) }) {
			return false
		}
		foreign := in.ledger.LastForeign
		author := r.member(foreign.Row.Origin)
		return (author == nil || author.ledger == nil) && later(foreign.At) ||
			slices.ContainsFunc(in.terms, func(t *term) bool { return t.promoted && later(t.at) && in.masterBefore(t) == nil })
	})
}

// mayHaveEndedUnseen reports whether a master that seems idle since its last row may as well have been down.
func (s service) mayHaveEndedUnseen() bool {
	return !s.inferred && (!s.in.wouldLogRoleAfter(s.from.Time) && s.in.dump.role() != vshard.Master || s.set.mayHaveAbsentMaster())
}

// unseenMasterOf says how a master that the input does not show may have put a key right, if one may.
func (a *audit) unseenMasterOf(k *harmedKey) string {
	if k.owner != nil {
		if other := first(k.owner.set.silentSuccessors(), k.isRightOnSuccessor); other != nil {
			return other.Name + " holds these keys as it should, and without logs or dumps nothing shows that it is not the master by now."
		}
	}
	if k.laterMaster != nil {
		return "The input lacks the xlogs of a later master of " + k.laterMaster.String() + ", which may have replaced or deleted the rows."
	}
	return ""
}

// absentMasterAfter returns a replicaset whose absent master had a key's bucket after the last write that its owner lacks, or nil.
func (a *audit) absentMasterAfter(k *harmedKey) *replicaset {
	last := k.missing[len(k.missing)-1].takenBy()
	return first(a.sets, func(set *replicaset) bool { return set.hadAbsentMasterAfter(k.bucket, last) })
}

// isRightOnSuccessor reports whether a member has applied all that the owner wrote, and lacks nothing of the key.
func (k *harmedKey) isRightOnSuccessor(in *instance) bool {
	if !in.ledger.End.Covers(k.owner.ledger.LastOwn.Row) || !in.ledger.Final(k.bucket).Status.Owned() {
		return false
	}
	short := k.compare(in)
	return short == nil || short.mended
}
