package vshard

import (
	"cmp"
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
)

const lostRowsID = "vshard-lost-rows"

var lostRows = &detectors.Detector{ID: lostRowsID, System: timeline.Vshard, Doc: lostRowsDoc, Run: runLostRows}

// lossCause is how a write failed to stay with its bucket.
type lossCause string

const (
	unexplained    lossCause = ""
	promotedBehind lossCause = "promoted-without-writes"
	sentWithout    lossCause = "sent-without-writes"
	copyDiscarded  lossCause = "copy-discarded"
	staleServed    lossCause = "stale-copy-served"
	overwritten    lossCause = "overwritten-by-older-write"
)

// explanation is what happened to the first write that an owner lacks.
type explanation struct {
	lossCause
	actor   *instance // that sent the bucket, or serves it, without the write
	sending *record
	deleted *write // by the collector
}

func (k *harmedKey) explain() explanation {
	w := k.missing[0]
	s := explanation{actor: k.owner}
	for _, other := range k.writes {
		if other.purpose == collected && other.Before.Tuple != nil && !k.cluster.lead(w.At, other.At).positive() &&
			(s.deleted == nil || k.cluster.lead(other.At, s.deleted.At).positive()) {
			s.deleted = other
		}
	}
	for _, sending := range w.in.set.sendings[k.bucket] {
		if w.purpose == applied && !sending.Seen.Covers(w.Row) && !w.in.hadApplied(sending, w.Position) {
			s.sending = sending
		}
	}
	switch {
	case k.overwritten:
		s.lossCause = overwritten
	case s.sending != nil:
		s.lossCause, s.actor = sentWithout, s.sending.in
	case k.owner != nil && (k.awaited != nil || w.in.isRetired() && w.in.set == k.owner.set && !k.owner.ledger.End.Covers(w.Row)):
		s.lossCause = promotedBehind
	case s.deleted != nil:
		s.lossCause, s.actor = copyDiscarded, s.deleted.in
	case k.owner != nil && w.in.set != k.owner.set && w.in != w.in.set.master && w.in.ledger.Final(k.bucket).Status.Owned():
		s.lossCause = staleServed
	}
	return s
}

// hadApplied reports whether the instance had a row of _bucket by a position.
func (in *instance) hadApplied(r *record, position timeline.LSN) bool {
	changes := in.ledger.Until(r.ID, position)
	return len(changes) > 0 && changes[len(changes)-1].Seen.Covers(r.Row)
}

// cite tells the story of one key.
func (k *harmedKey) cite(f *draft) {
	w, s := k.missing[0], k.story
	claim := fmt.Sprintf("%s took this write to bucket %d", w.in.Name, k.bucket)
	if w.purpose != applied {
		claim = fmt.Sprintf("%s had this row of bucket %d", w.in.Name, k.bucket)
	} else if !w.Own() {
		claim = fmt.Sprintf("%s applied this write to bucket %d", w.in.Name, k.bucket)
	}
	last := f.cite(w.At, claim)
	switch s.lossCause {
	case sentWithout:
		last = f.cite(s.sending.At, fmt.Sprintf("%s began to send the bucket away without having applied that write", s.sending.author()), last)
	case promotedBehind:
		unseen := cmp.Or(k.awaited, w)
		cutOff := f.citeOutage(k.owner.outageAt(unseen.At.Time, unseen.in))
		if t := k.owner.currentTerm(); t != nil && t.promoted {
			last = f.cite(t.at, k.owner.Name+" became master, and has not applied that row since", last, cutOff)
		}
	case staleServed:
		last = f.cite(w.in.ledger.Last(k.bucket).At, w.in.Name+" has that copy of the bucket still, but is no longer master", last)
	case overwritten:
		last = f.cite(k.entryAt(k.owner, atEnd).At, k.owner.Name+" applied this older write after it", last)
	}
	if s.deleted != nil && s.lossCause != promotedBehind && s.lossCause != overwritten {
		last = f.cite(s.deleted.At, "garbage collection on "+s.deleted.in.Name+" deleted the row", last)
	}
	if k.owner != nil {
		f.cite(k.owner.ledger.Last(k.bucket).At, fmt.Sprintf("%s has bucket %d at the end, without it", k.owner.Name, k.bucket), last)
	}
}

// rowLoss is one incident: the keys that one instance lost in one way.
type rowLoss struct {
	explanation
	keys []*harmedKey
}

// lostRows groups the harmed keys that no doubled bucket, lost bucket or stray row accounts for.
func (a *audit) lostRows() (groups []*rowLoss) {
	for _, k := range a.harmed {
		if !a.isOfLostRows(k) {
			continue
		}
		s := k.story
		group := first(groups, func(g *rowLoss) bool {
			return g.lossCause == s.lossCause && g.actor == s.actor && (g.keys[0].outcome == gone) == (k.outcome == gone)
		})
		if group == nil {
			group = &rowLoss{explanation: s}
			groups = append(groups, group)
		}
		group.keys = append(group.keys, k)
	}
	return groups
}

// isOfLostRows reports whether a key's story can be told, and is no other signature's.
func (a *audit) isOfLostRows(k *harmedKey) bool {
	held := a.holdings[k.bucket]
	if held.doubling != nil && a.isDueToDoubling(k) || held.loss != nil || len(k.strayOn) > 0 {
		return false
	}
	// Otherwise the owner's files may have been copied before a transfer.
	placed := held.sure || len(held.owners) == 1 && held.owners[0].set.mayHaveSwitchedBackTo() != nil
	return k.story.lossCause == promotedBehind || placed && k.story.lossCause != unexplained
}

// isDueToDoubling reports whether a key of a bucket that was doubled came to harm by that.
func (a *audit) isDueToDoubling(k *harmedKey) bool {
	return len(a.holdings[k.bucket].owners) > 1 || k.story.lossCause != promotedBehind
}

func runLostRows(pass *detectors.Pass) {
	for _, c := range clustersIn(pass) {
		a := audits(pass)[c]
		groups := a.lostRows()
		for _, group := range groups {
			pass.Report(group.finding(a))
		}
		switch doubts := a.doubts(); {
		case len(groups) > 0:
		case len(a.harmed) > 0:
			pass.Unchecked("%s: the data verdict names %s; another finding gives the cause, or none does", c, phrase.Count(countKeys(a.harmed), "key"))
		case len(doubts) > 0:
			pass.Unchecked("%s: %s", c, doubts[0])
		default:
			pass.CheckedOn(detectors.WAL, c.nodesWithFiles()...)
		}
	}
}

func (c *cluster) nodesWithFiles() (nodes []*timeline.Node) {
	for _, set := range c.sets {
		nodes = append(nodes, nodesOf(set.ledgers())...)
	}
	return nodes
}

type lostRowsFacts struct {
	Cause      lossCause         `json:"cause"`
	Replicaset string            `json:"replicaset,omitempty" redact:"host"`
	Count      int               `json:"row_count"`
	BucketIDs  []vshard.BucketID `json:"bucket_ids"`
	Rows       []rowFact         `json:"rows"`
}

func (g *rowLoss) id() string {
	return detectors.NewID(lostRowsID, g.actor.set.id, g.actor.ID, g.lossCause, g.keys[0].outcome == gone)
}

func (g *rowLoss) finding(a *audit) detectors.Finding {
	keys, confirmed := g.keys, g.keys[0].outcome == gone
	facts := &lostRowsFacts{Cause: g.lossCause, Replicaset: g.actor.set.key(), Count: countKeys(keys)}
	buckets := map[vshard.BucketID]bool{}
	for _, k := range keys {
		if buckets[k.bucket] = true; len(facts.Rows) < maxListed {
			facts.Rows = append(facts.Rows, k.fact())
		}
	}
	facts.BucketIDs = sortedIDs(buckets)
	f := &draft{detectors.Finding{
		ID: g.id(), Verdict: verdictOf(confirmed), Severity: detectors.DataLoss, Facts: facts, Data: examples(facts.Rows),
		Title:    g.title(phrase.Count(facts.Count, "key"), namedBuckets(facts.BucketIDs)),
		Impact:   fmt.Sprintf("Routers read %s without those writes.", describeKeys(keys)),
		Cautions: []string{keepFilesCaution(keys)}, Actions: []string{salvageAdvice}, Commands: []detectors.Command{a.salvageCommand()},
		Restores: a.restores(keys), ToConfirm: []string{collectAll + ", once replication has settled"},
	}}
	if awaited := first(keys, func(k *harmedKey) bool { return k.awaited != nil }); awaited != nil {
		g.adviseOnAwaited(f, a, awaited)
	} else if confirmed {
		f.Impact += " Replication will not bring them."
	} else if coming := first(keys, func(k *harmedKey) bool { return k.mayCome != "" }); coming != nil {
		f.caveat(coming.mayCome)
	} else {
		f.caveat("The order of some writes rests on two clocks, or on rows that are not in the input.")
	}
	keys[0].cite(f)
	f.addTerms(g.actor, keys[0].missing[0].At.Time, g.actor.set)
	row := bucketRow(g.actor.Name, facts.BucketIDs, func(vshard.BucketID) (detectors.Condition, string) { return detectors.Missing, "lacks writes" })
	f.Picture = &detectors.Picture{Shape: detectors.Gaps, Caption: "The buckets whose owners lack writes.", Axis: "bucket id", Rows: []detectors.PictureRow{row}}
	f.suggestHistory(facts.BucketIDs[0])
	return f.finish()
}

func (g *rowLoss) title(keys, buckets string) string {
	switch g.lossCause {
	case sentWithout:
		return fmt.Sprintf("%s sent %s away without earlier writes to %s", g.actor.Name, buckets, keys)
	case promotedBehind:
		return fmt.Sprintf("%s serves %s without another master's writes to %s", g.actor.Name, buckets, keys)
	case staleServed:
		return fmt.Sprintf("%s serves an old copy of %s, without later writes to %s", g.actor.Name, buckets, keys)
	case overwritten:
		return fmt.Sprintf("late rows overwrote newer writes to %s on %s", keys, g.actor.Name)
	default:
		return fmt.Sprintf("%s collected %s as garbage, with writes to %s that the owner lacks", g.actor.Name, buckets, keys)
	}
}

func (g *rowLoss) adviseOnAwaited(f *draft, a *audit, k *harmedKey) {
	former := k.awaited.in
	if f.Verdict == detectors.Confirmed || a.mustRebuild(former, k.owner) {
		f.Impact += fmt.Sprintf(" Replication from %s cannot put that right.", former.Name)
		f.Actions = []string{rebuildAdvice(former), salvageAdvice}
		return
	}
	f.Impact += fmt.Sprintf(" They may still arrive from %s.", former.Name)
	f.Cautions = append(f.Cautions, fmt.Sprintf("Do not send these buckets away, and do not write the rows by hand, while %s can still deliver them.", former.Name))
	f.Commands, f.Actions = nil, []string{
		fmt.Sprintf("Restore replication from %s to %s, with the rebalancer disabled, and analyze again.", former.Name, k.owner.Name),
		fmt.Sprintf("If %s is gone for good, take it out of the configuration and export the rows with salvage.", former.Name),
	}
}
