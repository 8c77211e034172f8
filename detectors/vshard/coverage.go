package vshard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/version"
)

func (c *cluster) findBlindSpots() (spots []string) {
	var unseen []string
	for _, set := range c.sets {
		if set.final == nil {
			unseen = append(unseen, set.String())
		} else if spot := set.blindSpot(); spot != "" {
			spots = append(spots, spot)
		}
	}
	if len(unseen) > 0 {
		spots = append(spots, "no xlogs or _bucket dump of "+phrase.Some(unseen, 3))
	}
	if len(spots) == 0 && !c.configured && !c.holdsEveryBucket() {
		spots = append(spots, "nothing shows that these are all of its replicasets")
	}
	return spots
}

func (r *replicaset) blindSpot() string {
	switch {
	case !r.final.byMaster():
		return "no xlogs or _bucket dump known to be from the master of " + r.String()
	case !r.final.complete:
		return "_bucket of " + r.master.Name + " is only partly in the input"
	case r.final.dumped.Known():
		return ""
	}
	if uuid := r.absentMember; uuid != "" {
		return fmt.Sprintf("no files of instance %s of %s", shortID(uuid), r)
	}
	if in := first(r.instances, (*instance).mayHaveWrittenUnseen); in != nil {
		return "no xlogs of " + in.Name + ", which may have been master"
	}
	if in := r.mayHaveSwitchedBackTo(); in != nil {
		return "no log of " + in.Name + ", which may have been promoted again"
	}
	if in := first(r.instances, (*instance).lostRows); in != nil {
		return "the xlogs of " + in.Name + " have a gap or are damaged"
	}
	return ""
}

// mayHaveServedUnseen reports whether the instance lagged behind a change of
// _bucket and has no log. A promoted master that writes nothing leaves no other trace.
func (in *instance) mayHaveServedUnseen() bool {
	if in.ledger == nil || in.wouldLogRoleAfter(in.ledger.FirstRow.At.Time) || in.dump.role() != vshard.NoRole {
		return false
	}
	return slices.ContainsFunc(in.set.ledgers(), func(author *instance) bool {
		return author != in && slices.ContainsFunc(author.ledger.Buckets(), func(id vshard.BucketID) bool {
			return slices.ContainsFunc(author.ledger.Changes(id), func(change *bucket.Change) bool {
				if !change.Own || !change.Departs() && !change.Arrives() || in.ledger.Start.Covers(change.Row) {
					return false
				}
				applied := first(in.ledger.Changes(id), func(other *bucket.Change) bool { return other.Seen.Covers(change.Row) })
				return applied == nil || applied.At.Time.Sub(change.At.Time) > settlingTime
			})
		})
	})
}

// mayHaveWrittenUnseen reports whether the input has none of the instance's
// xlogs, and no log or dump that shows it as a replica. A snapshot may be of any age.
func (in *instance) mayHaveWrittenUnseen() bool {
	if slices.ContainsFunc(in.WAL, func(file *timeline.WALFile) bool { return !file.Snapshot }) {
		return false
	}
	logged := in.Coverage().From
	return len(in.terms) > 0 || (!logged.Known() || !in.wouldLogRoleAfter(logged)) && in.dump.role() != vshard.Replica
}

func (in *instance) lostRows() bool { return in.ledger != nil && !in.ledger.Unbroken }

func (c *cluster) nodesWithLogs() []*timeline.Node {
	return slices.DeleteFunc(nodesOf(c.storages()), func(node *timeline.Node) bool { return !node.Coverage().HasLog() })
}

func (c *cluster) findBuckets() map[vshard.BucketID]bool {
	known := map[vshard.BucketID]bool{}
	for _, in := range c.storages() {
		if in.ledger != nil {
			for _, id := range in.ledger.Buckets() {
				known[id] = true
			}
		}
		if in.dump.table != nil {
			for id := range in.dump.table.buckets {
				known[id] = true
			}
		}
	}
	return known
}

// holdsEveryBucket reports whether several replicasets have between them all buckets from 1 on.
func (c *cluster) holdsEveryBucket() bool {
	known := sortedIDs(c.buckets)
	return len(c.sets) > 1 && len(known) > 0 && len(known) == max(int(known[len(known)-1]), c.bucketCount())
}

// reportOwnership tells the pass whether the input could have shown a bucket
// with too many or too few owners.
func (c *cluster) reportOwnership(pass *detectors.Pass, doubts []string) {
	spots := slices.Clone(c.blindSpots)
	if in := first(c.storages(), (*instance).mayHaveServedUnseen); in != nil {
		spots = append(spots, "no log of "+in.Name+", which lagged behind a transfer and may have been promoted then")
	}
	switch {
	case len(doubts) > 0:
		for _, doubt := range doubts {
			pass.Unchecked("%s", doubt)
		}
	case len(spots) == 0:
		pass.Checked("_bucket on the masters of %s in %s", phrase.Count(len(c.sets), "replicaset"), c)
		for _, in := range c.storages() {
			if in.last != nil {
				pass.CheckedOn(in.last.basis(), in.Node)
			}
		}
	case c.settledByPoll():
		pass.Checked("the rebalancer's counts in %s", c)
		pass.CheckedOn(detectors.Logs, c.nodesWithLogs()...)
	default:
		pass.Unchecked("%s: %s", c, strings.Join(spots, ", "))
	}
}

func reportHolesAfter(pass *detectors.Pass, t timeline.Time, instances []*instance) {
	for _, in := range instances {
		if hole, found := in.Coverage().HoleAfter(t); found {
			pass.Lacks(hole)
		}
	}
}

var fixedRelease = version.Version{0, 1, 41}

// fixed reports whether an instance is known to run vshard 0.1.41 or later.
func (in *instance) fixed() bool {
	release, known := version.Parse(in.log.version)
	if known {
		return release.AtLeast(fixedRelease)
	}
	return in.log.synced || in.ledger != nil && in.ledger.Generations
}

// release words what is known of the vshard version in a cluster, and says whether it has the fix.
func (c *cluster) release() (text string, fixed bool) {
	storages := c.storages()
	fixed = len(storages) > 0 && slices.ContainsFunc(storages, (*instance).fixed)
	var printed []string
	for _, in := range storages {
		if in.log.version != "" && !slices.Contains(printed, in.log.version) {
			printed = append(printed, in.log.version)
			fixed = fixed && in.fixed()
		}
	}
	switch slices.Sort(printed); {
	case len(printed) > 0:
		return "vshard " + phrase.List(printed), fixed
	case fixed:
		return "vshard 0.1.41 or later", true
	case slices.ContainsFunc(storages, func(in *instance) bool { return in.ledger != nil && in.ledger.Complete }):
		return "a vshard older than 0.1.41", false
	default:
		return "", false
	}
}
