package vshard

import (
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

const stuckID = "vshard-stuck-transfer"

var stuckTransfer = &detectors.Detector{ID: stuckID, System: timeline.Vshard, Doc: stuckDoc, Run: runStuck}

// patience is how long a bucket may be in transfer before it counts as stuck.
const patience = time.Minute

// stall is one incident: the unfinished transfers between two replicasets.
type stall struct {
	cluster  *cluster
	ends     []*stalledEnd
	buckets  map[vshard.BucketID]bool
	sets     [2]*replicaset // the first is that of the first end; the second is nil for buckets that are only readonly
	blockage *blockage      // the longest
	young    *blockage      // one that a log ends in before it has lasted long enough
	proof    proof
}

// stalledEnd is one replicaset's side of a stall, told by the bucket that has waited longest.
type stalledEnd struct {
	view   *view
	bucket vshard.Bucket
	since  timeline.Place
	later  timeline.Place // a row from over a minute later, its own or the peer's
}

func runStuck(pass *detectors.Pass) {
	for _, c := range clustersIn(pass) {
		for _, s := range c.stalls() {
			switch {
			case s.proof > unproven:
				pass.Report(s.finding())
			case len(s.ends) > 0:
				pass.Unchecked("the files of %s end with %s in transfer, too soon to tell a stuck one: copy them again",
					s.ends[0].view.in.Name, namedBuckets(sortedIDs(s.buckets)))
			case s.young != nil:
				pass.Unchecked("the log of %s ends while recovery fails for bucket %d, too soon to tell a stuck transfer: copy it again",
					s.young.last.Node.Name, s.young.Bucket)
			}
		}
		for _, set := range c.sets {
			switch {
			case set.final != nil && set.final.byMaster() && set.final.complete && (set.final.dumped.Known() || !set.master.mayHaveWrittenUnseen()):
				pass.CheckedOn(set.final.basis(), set.final.in.Node)
			case set.master != nil && set.master.endsInTransfer():
				pass.Unchecked("the log of %s ends with buckets in transfer", set.master.Name)
			case set.master != nil && set.master.currentTerm() != nil:
				pass.CheckedOn(detectors.Logs, set.master.Node)
				reportHolesAfter(pass, set.master.currentTerm().at.Time, set.instances) // another may have been promoted
			default:
				pass.Unchecked("no xlogs, _bucket dump or log known to be from the master of %s", set)
			}
		}
		if len(c.sets) == 0 {
			pass.Unchecked("%s: nothing from its storages", c)
		}
	}
}

func (c *cluster) stalls() (all []*stall) {
	between := func(a, b *replicaset) *stall {
		s := first(all, func(s *stall) bool { return s.sets == [2]*replicaset{a, b} || s.sets == [2]*replicaset{b, a} })
		if s == nil {
			s = &stall{cluster: c, sets: [2]*replicaset{a, b}, buckets: map[vshard.BucketID]bool{}}
			all = append(all, s)
		}
		return s
	}
	for _, set := range c.sets {
		if v := set.final; v != nil && !v.in.resigned() {
			for _, id := range v.ids(vshard.Status.InTransfer) {
				if state := v.buckets[id]; state.Peer != "" || state.Status == vshard.ReadOnly {
					between(set, c.named(state.Peer)).add(v, state)
				}
			}
		}
	}
	for _, in := range c.storages() {
		for _, run := range in.log.blockages {
			between(in.set, c.named(run.Peer)).addBlockage(run)
		}
	}
	return all
}

// add judges one bucket. Only the instance's own rows prove that it stayed as
// it was: anything else may be later than the copy of its files.
func (s *stall) add(v *view, state vshard.Bucket) {
	end := &stalledEnd{view: v, bucket: state, since: v.place(state.ID)}
	verdict := likely
	if !v.dumped.Known() {
		end.since.Time = v.in.ledger.Last(state.ID).By
		end.later, verdict = s.laterRow(end)
	}
	if !v.byMaster() {
		verdict = min(verdict, likely)
	}
	s.buckets[state.ID], s.proof = true, max(s.proof, verdict)
	switch known := first(s.ends, func(e *stalledEnd) bool { return e.view == v }); {
	case known == nil:
		s.ends = append(s.ends, end)
	case end.since.Time < known.since.Time:
		*known = *end
	}
}

func (s *stall) laterRow(end *stalledEnd) (timeline.Place, proof) {
	if last := end.view.in.ledger.LastRow.At; s.cluster.lead(last, end.since).by > patience {
		return last, proven
	}
	peer := s.cluster.named(end.bucket.Peer)
	if peer == nil || peer.master == nil || peer.master.ledger == nil {
		return timeline.Place{}, unproven
	}
	l := peer.master.ledger
	logged := end.view.in.Coverage().To
	finished := len(l.Changes(end.bucket.ID)) > 0 && (l.Last(end.bucket.ID).Arrives() || l.Last(end.bucket.ID).Departs() || l.Last(end.bucket.ID).From.Status == vshard.Garbage)
	// A master that went on logging would have logged its failed recovery too.
	if !finished && logged.Sub(end.since.Time) < patience && s.cluster.lead(l.LastOwn.At, end.since).by > patience {
		return l.LastOwn.At, likely
	}
	return timeline.Place{}, unproven
}

// waited returns how long after the start of its transfer a run last failed, if the xlogs show that start.
func (s *stall) waited(run *blockage) (longest lead) {
	for _, end := range s.ends {
		if l := s.cluster.lead(run.last, end.since); l.certain() && l.by > longest.by {
			longest = l
		}
	}
	return longest
}

func (s *stall) addBlockage(run *blockage) {
	if len(s.ends) > 0 && !s.buckets[run.Bucket] {
		return
	}
	if max(run.lasted(), s.waited(run).by) <= patience {
		if logEnd := run.last.Node.Coverage().To; logEnd.Sub(run.last.Time) < patience && !s.cluster.settled(run) {
			s.young = run
		}
		return
	}
	s.proof = proven
	if s.blockage == nil || run.lasted() > s.blockage.lasted() {
		s.blockage = run
	}
}

// over reports whether a stall that only the logs show has since been settled.
func (s *stall) over() bool { return len(s.ends) == 0 && s.cluster.settled(s.blockage) }

func (c *cluster) settled(run *blockage) bool {
	in := c.instances[run.last.Node]
	if run.settled.Known() || c.countedRightSince(run.last) {
		return true
	}
	return in.ledger != nil && in.ledger.LastRow.At.Time > run.first.Time && in.ledger.Last(run.Bucket) != nil && !in.ledger.Final(run.Bucket).Status.InTransfer()
}
