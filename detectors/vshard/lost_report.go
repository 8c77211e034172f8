package vshard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
)

type lostFacts struct {
	Count      int               `json:"lost_count"`
	BucketIDs  []vshard.BucketID `json:"bucket_ids,omitzero"`
	LastOwner  string            `json:"last_owner_replicaset,omitempty" redact:"host"`
	OldMaster  string            `json:"old_master,omitempty" redact:"host"`
	NewMaster  string            `json:"new_master,omitempty" redact:"host"`
	RowsOnlyOn *int              `json:"rows_only_on_old_master,omitempty"`
	Rows       []rowFact         `json:"rows,omitempty"`
}

func (l *loss) finding(a *audit) detectors.Finding {
	facts := &lostFacts{Count: l.count, BucketIDs: l.ids()}
	old, master := l.masters()
	if l.set != nil {
		facts.LastOwner = l.set.key()
	}
	if old != nil {
		facts.OldMaster, facts.NewMaster = old.ID, master.ID
	}
	f := &draft{detectors.Finding{
		ID:      l.id(),
		Verdict: verdictOf(l.proof == proven), Severity: detectors.DataLoss, Facts: facts,
		ToConfirm: []string{
			"vshard.storage.info() and box.space._bucket:select() from every instance, masters and replicas",
			"the xlogs and the newest snapshot of every instance of the replicaset that last received buckets",
		},
	}}
	if release, _ := l.cluster.release(); release != "" {
		f.Versions = "This is " + release + ". No release yet makes the receiving side safe against a master switch."
	}
	if len(l.orphans) > 0 && old != nil && old.hasShardedRows() {
		count := len(l.kept)
		facts.RowsOnlyOn, facts.Rows = &count, listed(l.kept)
		f.Data, f.Writes = examples(facts.Rows), rangesOf(inWriteOrder(l.writes), "lost")
	}
	l.describe(f, facts, a)
	if len(l.orphans) > 0 {
		l.citeFiles(f)
		l.draw(f)
	} else {
		l.citeLogs(f)
	}
	l.citeRouters(f)
	if f.More = []string{"timeline", "--around", f.ID}; facts.BucketIDs != nil {
		f.suggestHistory(facts.BucketIDs[0])
	}
	return f.finish()
}

func (l *loss) id() string {
	var set, master string
	if l.set != nil {
		set = l.set.key()
	}
	if old, successor := l.masters(); old != nil {
		master = successor.ID
	}
	episode := 0
	if len(l.orphans) == 0 && l.episode != nil {
		episode = l.episode.number
	}
	return detectors.NewID(lostID, set, master, l.count, l.ids(), episode)
}

// example returns the first of the best proven buckets.
func (l *loss) example() *orphan {
	return slices.MaxFunc(l.orphans, func(a, b *orphan) int { return cmp.Or(cmp.Compare(a.proof, b.proof), earlier(b.since, a.since)) })
}

// masters returns the instance that received the buckets and the one that
// replaced it, or nil if the input lacks either.
func (l *loss) masters() (old, master *instance) {
	switch {
	case len(l.orphans) > 0 && l.example().keeper != nil:
		return l.example().keeper, l.set.master
	case l.handover != nil && l.handover.previous != nil:
		return l.handover.previous, l.handover.master
	default:
		return nil, nil
	}
}

// countRow notes a key of a lost bucket, as the former master that still has the bucket holds it.
func (l *loss) countRow(h *keyHistory, o *orphan) {
	if o.keeper == nil || o.keeper.ledger == nil {
		return
	}
	for _, e := range h.entries[o.keeper] {
		if !e.Loaded() && purposeOf(e, h.bucket) != collected {
			l.writes = append(l.writes, markedRow{e.Mark, h.fact()})
		}
	}
	if e := h.entryAt(o.keeper, atEnd); e != nil && e.After.Tuple != nil {
		l.kept = append(l.kept, markedRow{e.Mark, h.fact()})
	}
}

func (l *loss) describe(f *draft, facts *lostFacts, a *audit) {
	over, mayBeOver := l.isOver(), l.mayBeOver()
	f.Title = bucketsAre(l.count, over || mayBeOver) + " owned by no master"
	if l.proof != proven {
		f.Title = phrase.Count(l.count, "bucket") + " may be owned by no master"
		if over || mayBeOver {
			f.Title = phrase.Count(l.count, "bucket") + " may have been owned by no master"
		}
	}
	if facts.BucketIDs != nil {
		f.Impact = bucketSentence(facts.BucketIDs) + " "
	}
	verify := "Check that the masters' active buckets add up to bucket_count and that routers find them."
	if f.Repaired = l.isHarmless(a); f.Repaired {
		f.Severity = detectors.Harmless
		f.Impact += "Requests for them failed until the total was right again."
		f.Actions = []string{"Nothing needs repair: each bucket has an owner, which has every write to it."}
		return
	}
	if over {
		f.Severity = detectors.Degraded
		f.Impact += "Requests for them failed until the total was right again. The logs do not show whether their rows came back with them."
		f.Cautions = []string{"Do not rebuild a former master until you have checked the rows: a bucket made with bucket_force_create is empty."}
		f.Actions = []string{verify}
		return
	}
	if f.Impact += "Requests for " + phrase.Agree(l.count, "it", "them"); mayBeOver {
		f.Impact += " failed with NO_ROUTE_TO_BUCKET. " + noLaterCount
	} else {
		f.Impact += " fail with NO_ROUTE_TO_BUCKET, and rebalancing is blocked."
	}
	old, master := l.masters()
	keeper, link := "any former master", "Restore replication from that former master to the new one"
	if old != nil {
		keeper, link = old.Name, fmt.Sprintf("Restore replication from %s to %s", old.Name, master.Name)
	}
	switch {
	case facts.RowsOnlyOn != nil:
		f.Impact += fmt.Sprintf(" Their %s %s only on %s, which is no longer master.",
			phrase.Count(*facts.RowsOnlyOn, "row"), phrase.Agree(*facts.RowsOnlyOn, "exists", "exist"), keeper)
	case old != nil:
		f.Impact += fmt.Sprintf(" Their rows should still be on %s, which is no longer master.", keeper)
	}
	keys := a.keysIn(func(k *harmedKey) bool { return a.holdings[k.bucket].loss == l })
	if countGone(keys) == 0 {
		f.Severity = detectors.Degraded
	}
	kept := len(l.orphans) == 0 || old != nil || len(l.cluster.blindSpots) > 0
	if kept && !slices.ContainsFunc(l.orphans, func(o *orphan) bool { return o.replayed.Known() }) && (old == nil || !a.mustRebuild(old, master)) {
		f.Cautions = []string{"Do not rebuild or wipe " + keeper + ", and do not call bucket_force_create: that would make the buckets anew, empty."}
		f.Actions = []string{"Copy its xlogs and snapshots, and those of the replicaset that sent the buckets.", link + ": the buckets come back with their rows.", verify}
		return
	}
	l.adviseToCreate(f, a, keys)
}

// adviseToCreate is for buckets that replication will not bring back.
func (l *loss) adviseToCreate(f *draft, a *audit, keys []*harmedKey) {
	f.Cautions = []string{"Do not rebuild or checkpoint any storage before you have copied its xlogs and snapshots: they hold the only copy of the rows."}
	f.Actions = []string{freezeAdvice, "Go on only if no master has any of these buckets active or in transfer in box.space._bucket: one that is made anew would be doubled."}
	for _, in := range l.cluster.storages() { // its tuple would stop replication when the bucket is made anew
		if in.set == l.set && in != l.set.master && in.last != nil && slices.ContainsFunc(l.ids(), func(id vshard.BucketID) bool { return in.last.status(id) != vshard.Absent }) {
			f.Actions = append(f.Actions, rebuildAdvice(in))
		}
	}
	if l.set != nil && l.set.final != nil && slices.ContainsFunc(l.ids(), func(id vshard.BucketID) bool { return l.set.final.status(id) != vshard.Absent }) {
		f.Actions = append(f.Actions, fmt.Sprintf(
			"Wait until box.space._bucket:get(id) finds nothing on %s: the collector removes a sent bucket once every replica follows.", l.heir()))
	}
	f.Actions = append(f.Actions, fmt.Sprintf("Make each bucket anew on %s with vshard.storage.bucket_force_create(id).", l.heir()))
	if len(keys) > 0 {
		f.Actions[len(f.Actions)-1] += " It is empty until the salvage script has run."
		f.Actions, f.Commands, f.Restores = append(f.Actions, salvageAdvice), []detectors.Command{a.salvageCommand()}, a.restores(keys)
	}
	f.Actions = append(f.Actions, thawAdvice)
}

// heir names the master that should own the buckets.
func (l *loss) heir() string {
	if l.set == nil || l.set.master == nil {
		return "one master"
	}
	return l.set.master.Name
}

func (l *loss) citeFiles(f *draft) {
	o := l.example()
	var cutOff, left, arrived, promoted, lacks int
	if l.set != nil && l.set.master != nil && o.since.Time.Known() {
		cutOff = f.citeOutage(l.set.master.outageAt(o.since.Time, o.keeper))
	}
	if t := o.transfer; t != nil && t.departure != nil {
		left = f.cite(t.departure.At, fmt.Sprintf("%s gave bucket %d to %s", t.departure.author(), o.bucket, l.set))
	}
	switch {
	case o.keeper != nil && o.since.Known():
		arrived = f.cite(o.since, fmt.Sprintf("bucket %d became active on %s", o.bucket, o.keeper.Name), left)
	case o.keeper != nil:
		arrived = f.cite(o.keeper.last.place(o.bucket), fmt.Sprintf("%s, no longer master, has bucket %d active", o.keeper.Name, o.bucket))
	}
	if o.replayed.Known() {
		arrived = f.cite(o.replayed, fmt.Sprintf("%s replayed a former master's old transfer of bucket %d, and so gave up the only copy", o.replayed.Node.Name, o.bucket))
	}
	if o.dropped.Known() {
		arrived = f.cite(o.dropped, fmt.Sprintf("bucket %d was dropped on %s, with no transfer", o.bucket, o.dropped.Node.Name))
	}
	if o.since.Known() {
		master := l.set.master
		if t := master.termAfter(o.since.Time); t != nil && t.promoted && t.at.Time > o.since.Time {
			promoted = f.cite(t.at, master.Name+" was promoted", cutOff)
		}
		if o.witness.lead.positive() && !o.witness.logged {
			lacks = f.cite(o.witness.at, master.Name+" was still writing as master without having that bucket", left, arrived, promoted)
		}
		if o.witness.lead.positive() && (l.episode == nil || o.witness.lead.certain()) {
			f.caveat(o.witness.lead.caveat(master.Name+"'s last work as master", "the bucket's move"))
		}
	} else {
		lacks = l.citeAbsence(f, o, arrived)
	}
	f.citeEpisode(l.episode, cmp.Or(lacks, promoted))
}

// citeAbsence cites each master's last state, none of which has the bucket.
func (l *loss) citeAbsence(f *draft, o *orphan, because int) (last int) {
	const mastersCited = 4
	for _, set := range l.cluster.sets {
		if set.master == nil || set.final == nil || len(f.Steps) >= mastersCited && set != l.set {
			continue
		}
		claim := fmt.Sprintf("%s, the master of %s, does not own bucket %d", set.master.Name, set, o.bucket)
		if at := set.final.place(o.bucket); at.Known() {
			last = f.cite(at, claim, because)
		} else if set.master.ledger != nil {
			last = f.cite(set.master.ledger.LastOwn.At, claim+" at the end of its files", because)
		}
	}
	f.caveat("The masters' states are taken to show one moment, with no transfer between them.")
	return last
}

func (l *loss) citeLogs(f *draft) {
	var promoted int
	if l.episode != nil && l.episode.before != nil {
		f.cite(l.episode.before.last, "the rebalancer found the right number of buckets")
	}
	if h := l.handover; h != nil {
		cutOff := f.citeOutage(h.outage)
		last := l.sends[len(l.sends)-1]
		sent := f.cite(last.at, fmt.Sprintf("%s sent %s to %s", last.at.Node.Name, phrase.Count(last.Count, "bucket"), l.set))
		promoted = f.cite(h.term.at, h.master.Name+" was promoted there before it had reconnected", cutOff, sent)
		f.addTerms(h.master, h.term.at.Time, l.set)
	}
	f.citeEpisode(l.episode, promoted)
	if l.tally != nil {
		f.citeTally(l.tally, l.cluster.bucketCount())
	}
}

// citeRouters adds what one router made of the loss.
func (l *loss) citeRouters(f *draft) {
	cause := len(f.Steps)
	for _, router := range l.cluster.routers {
		if run := router.log.errors[vshard.NoRoute]; run != nil {
			for _, id := range l.ids() {
				if span := run.buckets[id]; span != nil {
					f.cite(span.last, fmt.Sprintf("%s could not find bucket %d", router.Name, id), cause)
					return
				}
			}
		}
		if search := router.log.searching; search != nil && search.event.Unknown == l.count {
			f.cite(search.at, fmt.Sprintf("%s began to search for %s, and never found them all", router.Name, phrase.Count(l.count, "bucket")), cause)
			return
		}
	}
}

func (l *loss) draw(f *draft) {
	o := l.example()
	if !o.since.Time.Known() {
		row := bucketRow("no master", l.ids(), func(vshard.BucketID) (detectors.Condition, string) { return detectors.Missing, "lost" })
		f.Picture = &detectors.Picture{Shape: detectors.Gaps, Caption: "The buckets that no master has.", Axis: "bucket id", Rows: []detectors.PictureRow{row}}
		return
	}
	end := l.cluster.end
	master, moved := l.set.master, o.since.Time
	lostAt := moved
	if t := master.termAfter(moved); t != nil && t.at.Time > moved {
		lostAt = t.at.Time
	}
	f.Picture = &detectors.Picture{Shape: detectors.Ownership, Caption: "No master owns the buckets where the last band is.", Axis: "time"}
	if o.transfer != nil {
		source := detectors.PictureRow{Label: o.transfer.from.String()}
		band(&source, leadIn(moved, end), moved, detectors.Intact, "owns "+phrase.Count(l.count, "bucket"))
		f.Picture.Rows = append(f.Picture.Rows, source)
	}
	destination := detectors.PictureRow{Label: l.set.String()}
	band(&destination, moved, lostAt, detectors.AtRisk, "on the old master only")
	band(&destination, lostAt, end, detectors.Missing, "not on "+master.Name)
	f.Picture.Rows = append(f.Picture.Rows, destination)
	f.addTerms(master, moved, l.set)
	if o.keeper != nil {
		f.States = append(f.States, detectors.State{Node: o.keeper.Name, Label: "holds the only copy", From: moved, To: end})
	}
}
