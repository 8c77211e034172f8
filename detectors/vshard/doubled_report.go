package vshard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/phrase"
)

func (d *doubling) finding(a *audit) detectors.Finding {
	h, keys := a.harms[d], d.keys(a)
	facts := d.facts(h)
	f := &draft{detectors.Finding{
		ID: d.id(), Verdict: verdictOf(d.proof == proven), Severity: d.severity(a), Facts: facts,
		Title: d.title(facts), Impact: d.impact(facts, keys), Versions: d.versions(), Repaired: d.isHarmless(a),
		ToConfirm: []string{
			"vshard.storage.info() and box.space._bucket:select() from the master of every replicaset",
			"the xlogs and the newest snapshot of every instance of the replicasets involved",
		},
	}}
	if len(d.overlaps) > 0 {
		d.citeFiles(f, h)
	} else {
		d.citeLogs(f)
	}
	d.advise(f, a, keys)
	d.addCaveats(f, facts)
	d.draw(f, h)
	if facts.BucketIDs != nil {
		f.suggestHistory(facts.BucketIDs[0])
	} else {
		f.More = []string{"timeline", "--around", f.ID}
	}
	if h.stale != nil && len(h.stale.rows) > 0 && !f.Repaired {
		f.Data, f.Writes = examples(slices.Concat(facts.Lost, facts.StaleWrites)), rangesOf(h.stale.rows, "stale copy")
		if h.moved != nil {
			f.Writes = append(f.Writes, rangesOf(h.moved.rows, "moved copy")...)
		}
	}
	return f.finish()
}

// keys returns the keys that came to harm in the doubled buckets.
func (d *doubling) keys(a *audit) []*harmedKey {
	ids := d.ids()
	return a.keysIn(func(k *harmedKey) bool {
		_, doubled := slices.BinarySearch(ids, k.bucket)
		return doubled && a.isDueToDoubling(k)
	})
}

// isOver reports whether no bucket is doubled any more.
func (d *doubling) isOver() bool {
	if still := d.stillDoubled(); still != nil {
		return len(still) == 0
	}
	return d.episode != nil && (d.episode.after != nil || d.cluster.hasSingleOwnersAfter(d.episode.end()))
}

// noLaterCount is said of a fault that only outdated counts show.
const noLaterCount = "No later count shows whether that is still so."

// mayBeOver reports whether only counts show the doubling, and they are not the last word.
func (d *doubling) mayBeOver() bool {
	return len(d.overlaps) == 0 && d.tally == nil && d.episode != nil && !d.isOver() && d.cluster.outdated(d.episode)
}

// isHarmless reports whether the doubling is over, and each bucket's owner is seen to have the writes of both copies.
func (d *doubling) isHarmless(a *audit) bool {
	h := a.harms[d]
	return d.isOver() && h.stale != nil && h.moved != nil && h.stale.unattributed+h.moved.unattributed == 0 && len(d.keys(a)) == 0 &&
		!slices.ContainsFunc(d.overlaps, func(o *overlap) bool {
			held := a.holdings[o.bucket]
			return held == nil || !held.sure || len(held.owners) != 1
		}) && !slices.ContainsFunc(a.hazards, func(h replayHazard) bool { return h.master.set == d.stale.set })
}

func (d *doubling) severity(a *audit) detectors.Severity {
	switch {
	case countGone(d.keys(a)) > 0:
		return detectors.DataLoss
	case d.isHarmless(a):
		return detectors.Harmless
	default:
		return detectors.Divergence
	}
}

func (d *doubling) title(facts *doubledFacts) string {
	subject := bucketsAre(d.count, d.isOver() || d.mayBeOver() || len(facts.StillDoubled) > 0 && len(facts.StillDoubled) < d.count)
	switch {
	case facts.CountIs == "upper-bound":
		subject = "up to " + phrase.Count(d.count, "bucket") + " may be"
	case d.proof != proven:
		subject = phrase.Count(d.count, "bucket") + " may be"
	}
	switch others := d.others(); {
	case len(others) == 1:
		return fmt.Sprintf("%s active on both %s and %s", subject, d.stale.Name, others[0].holder())
	case d.stale != nil:
		return fmt.Sprintf("%s active on both %s and another master", subject, d.stale.Name)
	default:
		return subject + " active on two masters"
	}
}

func (d *doubling) impact(facts *doubledFacts, keys []*harmedKey) string {
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	if facts.BucketIDs != nil {
		say("%s", bucketSentence(facts.BucketIDs))
	}
	switch {
	case facts.StaleCount == nil && facts.BucketIDs == nil:
		say("Routers may write to either copy. Which buckets and which writes, only xlogs can show.")
	case facts.StaleCount == nil:
		say("Routers may write to either copy. Which writes went where, only xlogs with their snapshot can show.")
	case facts.MovedCount == nil:
		say("%s went to the stale copy on %s; the other copy's xlogs are not in the input.", phrase.Count(*facts.StaleCount, "write"), d.stale.Name)
	default:
		say("%s went to the stale copy on %s and %d to the moved copy; %s written on both sides.",
			phrase.Count(*facts.StaleCount, "write"), d.stale.Name, *facts.MovedCount, bucketsAre(len(facts.WrittenOnBoth), true))
	}
	switch {
	case len(facts.Lost) > 0:
		say("Garbage collection has since deleted %s that had taken such writes.", phrase.Count(*facts.LostCount, "row"))
	case facts.LostCount != nil && !d.isOver() && *facts.StaleCount > 0:
		say("None is deleted yet.")
	}
	if lost := countGone(keys); lost > 0 {
		say("The owners of these buckets lack writes to %s for good.", phrase.Count(lost, "key"))
	}
	switch still := len(facts.StillDoubled); {
	case d.isOver():
		say("No bucket is doubled any more.")
	case d.mayBeOver():
		say(noLaterCount)
	case still > 0 && still < d.count:
		say("Still doubled: %s.", namedBuckets(facts.StillDoubled))
	}
	return strings.Join(sentences, " ")
}

func (d *doubling) advise(f *draft, a *audit, keys []*harmedKey) {
	if f.Repaired {
		f.Actions = []string{"Nothing needs repair: each of these buckets has one owner, which has the writes of both copies."}
		return
	}
	var salvage []string
	switch {
	case slices.ContainsFunc(keys, func(k *harmedKey) bool { return !k.right }):
		salvage, f.Commands = []string{salvageAdvice}, []detectors.Command{a.salvageCommand()}
	case a.harms[d].stale == nil || a.harms[d].moved == nil:
		salvage = []string{"Analyze the xlogs and snapshots of every storage: they show which writes each copy lacks."}
	}
	var rebuild []string
	for _, hazard := range a.hazards {
		if d.stale != nil && hazard.master.set == d.stale.set {
			f.Cautions, rebuild = append(f.Cautions, hazard.caution()), append(rebuild, rebuildAdvice(hazard.former))
		}
	}
	if d.isOver() {
		if len(f.Commands) == 0 {
			f.Cautions = append(f.Cautions, "Do not rebuild or checkpoint the storages before you have copied their xlogs: they are the only record of the writes to the stale copy.")
		} else {
			f.Cautions = append(f.Cautions, keepFilesCaution(keys))
		}
		f.Actions = slices.Concat(rebuild, salvage, []string{thawAdvice})
		return
	}
	replays := len(f.Cautions) > 0 // the files show that catching up deletes a copy
	mayReplay := d.cause != historyGone && d.cause != madeByHand && (d.stale == nil || a.harms[d].stale == nil || d.stale.set.blindSpot() != "")
	switch {
	case replays:
	case mayReplay:
		f.Cautions = []string{"Do not repair replication, restart the storages or switch a master back yet: catching up deletes the stale copy together with its new writes."}
	default:
		f.Cautions = []string{"Do not drop or send either copy yet: each may hold writes that the other lacks."}
	}
	if a.harms[d].stale == nil || a.harms[d].moved == nil || d.proof != proven {
		// Nothing may be dropped on this evidence.
		f.Actions = slices.Concat([]string{freezeAdvice}, rebuild, salvage)
		if len(salvage) == 0 {
			f.Actions = append(f.Actions, "Look at _bucket on both masters, then collect and analyze again.")
		}
		return
	}
	f.Cautions = append(f.Cautions, forceCaution)
	if old, _ := d.oldMaster(); rebuild == nil && mayReplay && old != nil && old != old.set.master {
		rebuild = []string{rebuildAdvice(old)}
	} else if rebuild == nil && mayReplay {
		rebuild = []string{"Keep any former master of " + d.stale.set.String() + " from replicating to " + d.stale.Name + ": rebuild it, once its files are copied."}
	}
	f.Actions = slices.Concat([]string{freezeAdvice}, rebuild, salvage, []string{a.dropAdvice(d.ids()), thawAdvice})
}

func (d *doubling) versions() string {
	release, fixed := d.cluster.release()
	switch {
	case release == "":
		return ""
	case d.cause == historyGone || d.cause == madeByHand:
		return "This is " + release + ". No release prevents this cause."
	case fixed:
		return "This is " + release + ", where a master switch should no longer double a bucket. Report it upstream."
	default:
		return "This is " + release + ". Until you upgrade, pause failover while rebalancing and never promote a replica that is behind."
	}
}

func (d *doubling) addCaveats(f *draft, facts *doubledFacts) {
	byCount := d.episode != nil && d.episode.reading().repeated() && d.episode.reading().size == d.count
	if o := d.example(); o != nil {
		if !byCount || o.witness.lead.certain() {
			f.caveat(o.doubt)
			if o.witness.lead.positive() {
				f.caveat(o.witness.lead.caveat(d.stale.Name+"'s last work as master", "the bucket's move"))
			}
		}
		if !o.witness.at.Known() && o.proof == proven {
			f.caveat("Dumps carry no time. They are taken to show one moment, with no transfer between them.")
		}
		unsure := 0
		for _, other := range d.overlaps {
			if other.proof < proven {
				unsure++
			}
		}
		if o.proof == proven && unsure > 0 && !byCount {
			f.caveat(fmt.Sprintf("For %d of these buckets the input falls short of proof.", unsure))
		}
		if d.episode != nil && d.episode.reading().size > d.count {
			f.caveat(fmt.Sprintf("The rebalancer's surplus is %d, so more buckets are doubled than the %d named here.", d.episode.reading().size, d.count))
		}
	}
	if facts.CountIs == "net" {
		f.caveat("The number is the masters' surplus. If buckets are lost as well, that many more are doubled.")
	}
	if facts.Unattributed > 0 {
		f.caveat(fmt.Sprintf("%s name keys whose bucket the files do not show, and are not counted. A snapshot from before the incident would place them.",
			phrase.Count(facts.Unattributed, "update or delete row")))
	}
	if d.episode != nil && d.proof != proven && len(d.overlaps) == 0 {
		f.caveat("The rebalancer asks the masters one by one, and bucket_count may be wrong in its configuration: a surplus proves nothing until it repeats after a right count.")
	}
}
