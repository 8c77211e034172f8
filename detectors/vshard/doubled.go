package vshard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

const doubledID = "vshard-doubled-bucket"

var doubledBucket = &detectors.Detector{ID: doubledID, System: timeline.Vshard, Doc: doubledDoc, Run: runDoubled}

// doubling is one incident: the buckets that one master kept for one reason.
// Logs alone give a doubling without overlaps.
type doubling struct {
	cluster  *cluster
	cause    cause
	proof    proof
	stale    *instance // nil if the logs do not show which master it is
	overlaps []*overlap

	count    int // of buckets
	episode  *episode
	handover *handover
	sends    []*send
	recovery *cited[vshard.RecoveryFinished]
	restart  timeline.Place
	tally    *tally
	flapping *flapping
	alert    *cited[vshard.DoubledAlert]
}

// doublings returns the incidents of the whole input, with the unproven ones.
var doublings = detectors.Shared(func(pass *detectors.Pass) []*doubling {
	clusters := survey(pass)
	var forks []*overlap
	for _, c := range clusters {
		forks = append(forks, c.forks()...)
	}
	all := groupOverlaps(mergeOverlaps(forks, finalOverlaps(clusters)))
	for _, c := range clusters {
		all = c.addBlindHandovers(all)
	}
	for _, c := range clusters {
		all = c.addSurpluses(all)
	}
	for _, c := range clusters {
		all = c.addHints(all)
	}
	return all
})

func groupOverlaps(overlaps []*overlap) (all []*doubling) {
	slices.SortStableFunc(overlaps, func(a, b *overlap) int { return cmp.Or(cmp.Compare(a.bucket, b.bucket), cmp.Compare(b.proof, a.proof)) })
	type incident struct {
		stale         *instance
		cause         cause
		lacksEvidence bool
	}
	known := map[incident]*doubling{}
	for _, o := range overlaps {
		key := incident{o.stale, o.cause, o.lacksEvidence()}
		d := known[key]
		if d == nil {
			d = &doubling{cluster: o.stale.set.cluster, cause: o.cause, stale: o.stale}
			all, known[key] = append(all, d), d
		}
		// A bucket that left twice unseen is still one bucket.
		if last := len(d.overlaps) - 1; last < 0 || d.overlaps[last].bucket != o.bucket {
			d.overlaps = append(d.overlaps, o)
		}
		d.proof, d.count = max(d.proof, o.proof), len(d.overlaps)
	}
	for _, d := range all {
		if d.proof > unproven { // what left after the master's last sign of life is another matter
			d.overlaps = slices.DeleteFunc(d.overlaps, func(o *overlap) bool {
				return o.proof == unproven && (o.cause == historyGone || o.stale.set.mayHaveAbsentMaster())
			})
			d.count = len(d.overlaps)
		}
	}
	return all
}

// lacksEvidence reports whether the overlap is unproven for want of a log or of a member's files,
// or is over and may be only the clocks' error. The proof of other buckets then says nothing for this one.
func (o *overlap) lacksEvidence() bool {
	return o.proof == likely && (o.otherMayBeDown || o.gaps && !o.stale.wouldLogRoleAfter(o.since.Time) ||
		o.stale.set.absentMember != "" || o.other.absentMember != "" || !o.lasts())
}

// lasts reports whether both replicasets have the bucket at the end, as far as the input shows them.
func (o *overlap) lasts() bool {
	return !slices.ContainsFunc([]*replicaset{o.stale.set, o.other}, func(set *replicaset) bool {
		return set.final != nil && set.final.status(o.bucket).Discarded()
	})
}

func runDoubled(pass *detectors.Pass) {
	for _, c := range clustersIn(pass) {
		var doubts []string
		for _, d := range doublings(pass) {
			switch {
			case d.cluster != c:
			case d.proof > unproven:
				pass.Report(d.finding(audits(pass)[c]))
			default:
				doubts = append(doubts, fmt.Sprintf(
					"%s still has %s, as has %s, but is not seen at work after they moved: its files were probably copied earlier, so copy them again",
					d.stale.Name, namedBuckets(d.ids()), d.overlaps[0].other))
			}
		}
		for _, e := range c.episodes {
			if r := e.reading(); e.fleeting() && e.before != nil && !slices.ContainsFunc(doublings(pass), func(d *doubling) bool { return d.episode == e }) {
				pass.Note("The rebalancer once counted %d of %d buckets, at %s, and the right total next. It asks the masters one by one, so a transfer can cause that.",
					r.Found, r.Expected, r.first.Time)
			}
		}
		if !slices.ContainsFunc(doublings(pass), func(d *doubling) bool { return d.cluster == c }) {
			doubts = append(c.doubtsOfCatchingUp(), c.doubtsOfSecondCopies()...)
		}
		c.noteStaleReplicas(pass)
		c.reportOwnership(pass, doubts)
	}
}

// doubtsOfCatchingUp names the masters that learnt by replication that a bucket had left. Each had
// it active until then, which may have overlapped the other copy by less than the clocks can show.
func (c *cluster) doubtsOfCatchingUp() (doubts []string) {
	for _, in := range c.storages() {
		if in.ledger == nil || len(in.terms) == 0 {
			continue
		}
		ids := slices.DeleteFunc(in.ledger.Buckets(), func(id vshard.BucketID) bool {
			return !slices.ContainsFunc(in.ledger.Tenures(id), in.wasMasterAtReplayedEnd)
		})
		if len(ids) > 0 {
			doubts = append(doubts, fmt.Sprintf(
				"%s was master when it replayed the departure of %s, and may have been a second owner for a moment", in.Name, namedBuckets(ids)))
		}
	}
	return doubts
}

// doubtsOfSecondCopies names the buckets of which transfers made two copies. Only the clocks say that these were never active at once.
func (c *cluster) doubtsOfSecondCopies() (doubts []string) {
	for _, set := range c.sets {
		if twice := set.sentTwice(); len(twice) > 0 {
			doubts = append(doubts, fmt.Sprintf(
				"two masters of %s each sent %s away, and both copies may have been active for a moment", set, namedBuckets(sortedIDs(twice))))
		}
	}
	return doubts
}

func (in *instance) wasMasterAtReplayedEnd(tenure bucket.Tenure) bool {
	end := tenure.End
	if end == nil || !end.Replayed() || end.Own {
		return false
	}
	t := in.termAfter(end.At.Time)
	return t != nil && t.at.Time <= end.At.Time
}

// noteStaleReplicas warns of the state that a failover would turn into a doubling.
func (c *cluster) noteStaleReplicas(pass *detectors.Pass) {
	for _, in := range c.storages() {
		final := in.set.final
		if in.last == nil || in.last == final || !final.byMaster() || final.in.hasSharedAllWith(in) {
			continue
		}
		left := slices.DeleteFunc(in.last.ids(vshard.Status.Owned), func(id vshard.BucketID) bool {
			return !final.status(id).Discarded() || !slices.ContainsFunc(c.sets, func(set *replicaset) bool { return set.holds(id) })
		})
		if len(left) > 0 {
			pass.Note("Do not promote %s before it has caught up: it still has %s active, which %s has given away.", in.Name, namedBuckets(left), final.in.Name)
		}
	}
}

// ids returns the buckets in order, or nil if only their number is known.
func (d *doubling) ids() (ids []vshard.BucketID) {
	for _, o := range d.overlaps {
		ids = append(ids, o.bucket)
	}
	if len(ids) == 0 && d.recovery != nil && len(d.recovery.event.Reactivated) == d.count {
		return slices.Sorted(slices.Values(d.recovery.event.Reactivated))
	}
	return ids
}

// began returns when the first of the buckets left, or nothing if only dumps show them.
func (d *doubling) began() (t timeline.Time) {
	if len(d.overlaps) == 0 && len(d.sends) > 0 {
		return d.sends[0].began
	}
	for _, o := range d.overlaps {
		if o.since.Time.Known() && (!t.Known() || o.since.Time < t) {
			t = o.since.Time
		}
	}
	return t
}

// ended returns when the stale copy lost its last bucket, or nothing if it keeps one.
func (d *doubling) ended() (t timeline.Time) {
	for _, o := range d.overlaps {
		if o.tenure.End == nil || !o.tenure.End.Replayed() {
			return 0
		}
		t = max(t, o.tenure.End.At.Time)
	}
	return t
}

func (d *doubling) id() string {
	var set, master string
	if d.stale != nil {
		set, master = d.stale.set.id, d.stale.ID
	}
	if len(d.overlaps) == 0 && d.episode != nil {
		return detectors.NewID(doubledID, set, master, d.cause, d.count, d.episode.expected, d.episode.number)
	}
	return detectors.NewID(doubledID, set, master, d.cause, d.count, d.ids())
}
