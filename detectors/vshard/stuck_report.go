package vshard

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
)

type stuckFacts struct {
	Count             int               `json:"stuck_count"`
	BucketIDs         []vshard.BucketID `json:"bucket_ids,omitzero"`
	Source            string            `json:"source_replicaset,omitempty" redact:"host"`
	Destination       string            `json:"destination_replicaset,omitempty" redact:"host"`
	SourceStatus      vshard.Status     `json:"source_status,omitempty"`
	DestinationStatus vshard.Status     `json:"destination_status,omitempty"`
	Settled           bool              `json:"settled"`
}

func (s *stall) facts() *stuckFacts {
	facts := &stuckFacts{Count: len(s.buckets), BucketIDs: sortedIDs(s.buckets), Settled: s.over()}
	note := func(set *replicaset, peer string, status vshard.Status) {
		if other := s.cluster.named(peer); other != nil {
			peer = other.key()
		}
		switch status {
		case vshard.Unknown:
		case vshard.Receiving:
			facts.Source, facts.Destination, facts.DestinationStatus = peer, set.key(), status
		default:
			facts.Source, facts.Destination, facts.SourceStatus = set.key(), peer, status
		}
	}
	for _, end := range s.ends {
		note(end.view.in.set, end.bucket.Peer, end.bucket.Status)
	}
	if run := s.blockage; len(s.ends) == 0 {
		note(s.cluster.instances[run.last.Node].set, run.Peer, run.Local)
		if facts.Count, facts.BucketIDs = max(run.total, 1), nil; run.total == 1 {
			facts.BucketIDs = []vshard.BucketID{run.Bucket}
		}
	}
	return facts
}

func (s *stall) finding() detectors.Finding {
	facts := s.facts()
	example := s.exampleBucket()
	f := &draft{detectors.Finding{
		ID:      detectors.NewID(stuckID, facts.Source, facts.Destination, facts.Count, example),
		Verdict: verdictOf(s.proof == proven), Severity: detectors.Degraded, Facts: facts,
		Title:    bucketsAre(facts.Count, facts.Settled) + " stuck in transfer",
		Impact:   "They refuse writes, and rebalancing is blocked. No row is lost by this alone.",
		Cautions: []string{"Do not edit _bucket, and do not call bucket_force_create or bucket_force_drop: that can double or lose a bucket."},
		Actions: []string{
			"Make sure that both replicasets have a master and can reach each other. If you promote a replica, first check that it has all of the old master's rows.",
			"Recovery then settles the buckets within seconds; vshard.storage.recovery_wakeup() hurries it.",
		},
		ToConfirm: []string{"box.space._bucket:select() from both masters again, a minute later, and their logs"},
	}}
	if s.proof != proven {
		f.Title = phrase.Count(facts.Count, "bucket") + " may be stuck in transfer"
	}
	if facts.Source != "" && facts.Destination != "" {
		f.Title += fmt.Sprintf(" from %s to %s", s.cluster.nameOf(facts.Source), s.cluster.nameOf(facts.Destination))
	}
	if facts.Settled {
		f.Severity, f.Impact = detectors.Harmless, "They refused writes meanwhile. Recovery has since settled them."
		f.Repaired, f.Cautions = true, nil
		f.Actions = []string{"The transfer needs no repair. Find out why the two masters could not reach each other."}
	}
	if facts.BucketIDs != nil {
		f.Impact = bucketSentence(facts.BucketIDs) + " " + f.Impact
	} else {
		f.caveat(fmt.Sprintf("The log names only the first bucket of each pass, here %d. There may be more than it counts.", example))
	}
	s.cite(f)
	s.draw(f)
	f.suggestHistory(example)
	return f.finish()
}

func (s *stall) exampleBucket() vshard.BucketID {
	if len(s.ends) == 0 {
		return s.blockage.Bucket
	}
	return sortedIDs(s.buckets)[0]
}

func (s *stall) cite(f *draft) {
	slices.SortStableFunc(s.ends, func(a, b *stalledEnd) int { return int(a.bucket.Status) - int(b.bucket.Status) })
	var began int
	for _, end := range s.ends {
		began = f.cite(end.view.place(end.bucket.ID),
			fmt.Sprintf("bucket %d is %s on %s, and that is its last state there", end.bucket.ID, end.bucket.Status, end.view.in.Name), began)
	}
	if run := s.blockage; run != nil {
		failed := f.cite(run.first, fmt.Sprintf("recovery on %s could not settle bucket %d", run.first.Node.Name, run.Bucket), began)
		if waited := s.waited(run); waited.by > run.lasted() {
			f.cite(run.last, fmt.Sprintf("it was still failing %s after the transfer began", brief(waited.by)), failed)
		} else {
			f.cite(run.last, fmt.Sprintf("it was still failing %s later", brief(run.lasted())), failed)
		}
		f.cite(run.settled, "recovery settled the buckets")
		return
	}
	if end := first(s.ends, func(e *stalledEnd) bool { return e.later.Known() }); end != nil {
		l := s.cluster.lead(end.later, end.since)
		f.cite(end.later, fmt.Sprintf("%s wrote this row %s later", end.later.Node.Name, brief(l.by)), began)
		f.caveat(l.caveat("this row", "the start of the transfer"))
	} else {
		f.caveat("One dump cannot tell a stuck transfer from one that is under way.")
	}
}

func (s *stall) draw(f *draft) {
	last := s.cluster.end
	picture := &detectors.Picture{Shape: detectors.Ownership, Caption: "Neither side takes writes while the transfer stays open.", Axis: "time"}
	add := func(in *instance, status string, from, to timeline.Time) {
		row := detectors.PictureRow{Label: in.set.String()}
		if band(&row, from, to, detectors.AtRisk, status+" on "+in.Name); len(row.Bands) > 0 {
			picture.Rows, f.Picture = append(picture.Rows, row), picture
			f.States = append(f.States, detectors.State{Node: in.Name, Label: "buckets " + status, From: from, To: to, Faulty: true})
		}
	}
	for _, end := range s.ends {
		add(end.view.in, end.bucket.Status.String(), end.since.Time, last)
	}
	if run := s.blockage; len(s.ends) == 0 {
		add(s.cluster.instances[run.first.Node], "unsettled", run.first.Time, max(run.last.Time, run.settled.Time))
	}
}
