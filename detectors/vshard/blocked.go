package vshard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

const blockedID = "vshard-rebalancer-blocked"

var rebalancerBlocked = &detectors.Detector{ID: blockedID, System: timeline.Vshard, Doc: blockedDoc, Run: runBlocked}

const (
	// blockedAfter is how long polls may fail with no bucket seen to move.
	blockedAfter = 30 * time.Minute
	// refusalRepeat is how soon a failed poll is logged again. They come every 10 s, and vshard hides repeats for 30 s.
	refusalRepeat = 40 * time.Second
	// refusalPause is the longest gap in a run of failed polls.
	refusalPause = 5 * time.Minute
)

// refusal is a run of polls in which the rebalancer got no count.
type refusal struct {
	first, last timeline.Place
	reason      string
	answered    timeline.Place // the next poll that did get one
}

func (r *journalReader) addRefusal(event vshard.PollRefused, at timeline.Place) {
	if last := len(r.refusals) - 1; last >= 0 {
		if run := r.refusals[last]; !run.answered.Known() && at.Time.Sub(run.last.Time) < refusalPause {
			run.last, run.reason = at, cmp.Or(event.Reason, run.reason)
			return
		}
	}
	r.refusals = append(r.refusals, &refusal{first: at, last: at, reason: event.Reason})
}

type blockedFacts struct {
	Seconds   int               `json:"blocked_seconds"`
	Reason    string            `json:"reason,omitempty" redact:"data"`
	BucketIDs []vshard.BucketID `json:"garbage_bucket_ids,omitempty"`
}

func runBlocked(pass *detectors.Pass) {
	for _, c := range clustersIn(pass) {
		in, run := c.lastRefusal()
		switch {
		case run == nil && len(c.polls) > 0:
			last := c.polls[len(c.polls)-1].last
			pass.CheckedOn(detectors.Logs, last.Node)
			reportHolesAfter(pass, last.Time, c.storages()) // the rebalancer may have moved to any of them
		case run == nil:
			pass.Unchecked("%s: no log of the storage that runs the rebalancer", c)
		case slices.ContainsFunc(c.stalls(), func(s *stall) bool { return s.proof > unproven && !s.over() }):
			pass.Unchecked("the rebalancer on %s waits for the stuck transfer", in.Name)
		case run.last.Time.Sub(max(run.first.Time, c.lastMovement(), c.lastCounted())) < blockedAfter:
			pass.Unchecked("the log of %s ends while the rebalancer waits, too soon to tell a blocked one", in.Name)
		default:
			pass.Report(c.blockedFinding(in, run))
		}
	}
}

// lastRefusal returns the run of failed polls that the cluster's logs end with, or nil.
func (c *cluster) lastRefusal() (rebalancer *instance, last *refusal) {
	for _, in := range c.storages() {
		if runs := in.log.refusals; len(runs) > 0 {
			if run := runs[len(runs)-1]; !run.answered.Known() && !in.wasRelievedAfter(run) && (last == nil || run.last.Time > last.last.Time) {
				rebalancer, last = in, run
			}
		}
	}
	return rebalancer, last
}

// wasRelievedAfter reports whether another instance has taken the rebalancer over, and got a count. Two may
// poll side by side while a configuration spreads, so one at about the time of the failed poll counts if this one then stopped.
func (in *instance) wasRelievedAfter(run *refusal) bool {
	c := in.set.cluster
	stopped := in.resigned() || in.Coverage().To.Sub(run.last.Time) > refusalRepeat
	return slices.ContainsFunc(c.polls, func(p *poll) bool {
		return c.follows(p.last, run.last) || stopped && c.lead(p.last, run.last).by > -refusalRepeat && p.last.Node != in.Node && !c.instances[p.last.Node].resigned()
	})
}

// lastCounted returns when any rebalancer last got a count.
func (c *cluster) lastCounted() (t timeline.Time) {
	for _, p := range c.polls {
		t = max(t, p.last.Time)
	}
	return t
}

// lastMovement returns when buckets were last seen on the move.
func (c *cluster) lastMovement() (t timeline.Time) {
	for _, in := range c.storages() {
		for _, s := range in.log.sends {
			if t = max(t, s.at.Time, s.applied); !s.applied.Known() && !s.finished && in.ledger == nil {
				logged := in.Coverage().To // a round logs nothing until it ends
				t = max(t, logged)
			}
		}
		if in.ledger != nil {
			for _, id := range in.ledger.Buckets() {
				t = max(t, in.ledger.Last(id).At.Time)
			}
		}
	}
	return t
}

func (c *cluster) blockedFinding(in *instance, run *refusal) detectors.Finding {
	lasted := run.last.Time.Sub(run.first.Time)
	facts := &blockedFacts{Seconds: int(lasted.Seconds()), Reason: run.reason}
	f := &draft{detectors.Finding{
		ID: detectors.NewID(blockedID, in.ID, len(in.log.refusals)), Severity: detectors.Degraded, Facts: facts,
		Title:    fmt.Sprintf("the rebalancer on %s has been unable to work for %s", in.Name, brief(lasted)),
		Impact:   "It orders no transfer until every master answers and has no bucket that is sending, receiving or garbage. No row is lost by this.",
		Cautions: []string{blockedDoc.Caution},
		Actions: []string{
			"Call vshard.storage.rebalancer_request_state() on every master. The one that gives no counts is in the way.",
			"If its rebalancer was disabled, call vshard.storage.rebalancer_enable() there.",
			"If vshard.storage.info() counts garbage there, call vshard.storage.garbage_collector_wakeup(). " +
				"From 0.1.21 the collector waits for every replica, so mend their replication; a request that never ends holds its bucket too.",
		},
		ToConfirm: []string{"vshard.storage.info() and the log of every master: one that is still sending buckets gives the same lines"},
	}}
	if run.reason != "" {
		f.Impact += " The last answer was " + plain.Quoted(run.reason) + "."
	}
	began := f.cite(run.first, "the rebalancer got no count from some master")
	f.cite(run.last, fmt.Sprintf("it had got none %s later", brief(lasted)), began)
	for _, set := range c.sets {
		if set.final == nil || !set.final.byMaster() {
			continue
		}
		if ids := set.final.ids(func(s vshard.Status) bool { return s == vshard.Garbage }); len(ids) > 0 {
			facts.BucketIDs = append(facts.BucketIDs, ids...)
			f.cite(set.final.place(ids[0]), fmt.Sprintf("%s has not collected %s", set.master.Name, phrase.Count(len(ids), "garbage bucket")))
		}
	}
	f.Verdict = verdictOf(len(c.blindSpots) == 0 || c.configured && !slices.ContainsFunc(c.sets, func(set *replicaset) bool {
		return set.master == nil || len(set.master.log.sends) == 0 && set.master.currentTerm() == nil
	}))
	f.States = []detectors.State{{Node: in.Name, Label: "rebalancer waits", From: run.first.Time, To: run.last.Time, Faulty: true}}
	f.More = []string{"timeline", "--around", f.ID}
	return f.finish()
}
