package xdcr

import (
	"cmp"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

var defaultManifest = &signature{
	id:       "xdcr-default-manifest",
	affected: []releases{since(7, 1).before(7, 2, 4)},
	watch:    func(r *replication) watcher { return &baselineWatcher{replication: r} },
	doc: detectors.Doc{
		Summary: "A new source node takes the default manifest as its baseline and raises no backfill",
		Mechanism: "A node that joins the source cluster has no collection manifests stored in metakv, so its backfill manager " +
			"falls back on the default manifest (uid 0) as the source baseline and never retries the read. The node resumes from " +
			"checkpoints pulled peer to peer, so it never streams the older documents itself. When the target later gains a scope " +
			"or collection, the backfill manager compares the new target manifest with that baseline, concludes that the source has " +
			"only the default collection, and raises no backfill. Nodes that were there before backfill their own vBuckets.",
		Symptoms: "After a new node was added to the source cluster, by rebalance-in, a swap rebalance or scaling out, someone creates a " +
			"missing scope or collection on the target bucket. The broken mapping warning goes away, but only part of the existing " +
			"documents arrive: about half with two nodes, a third missing with three. The target collection's item count stays " +
			"below the source's, while changes_left is 0 and no error is shown. xdcrDiffer finds the missing keys only in the " +
			"vBuckets of the new node. The old nodes run a backfill pipeline, but the node that joined does not backfill: it " +
			"wrongly believes that the source has nothing but the default collection. Its goxdcr.log has the BackfillMgr error " +
			"\"Retrieving manifest for spec ... returned metakv manifests Has not been loaded yet\" at start-up, and after " +
			"\"Updated target manifest\" the line \"shows default source manifest, and not under explicit nor migration mode, thus " +
			"no backfill would be created\". Implicit mapping and an idle collection are typical, because one write to the source " +
			"collection makes the missing documents appear. Developers speak of a newly rebalanced-in node that misses a backfill, " +
			"of GetLastPersistedManifests failing, of cacheSpecSourceMap holding NewDefaultCollectionsManifest, of " +
			"diffManifestsAndRaiseBackfill returning early, and of a p2p checkpoint pull that does not fast-forward the source " +
			"manifest.",
		Decision: "Confirmed when a node skips a backfill for a default source manifest although its own log shows a source manifest above 0. " +
			"Suspected when the skip follows the failed read and nothing shows the source manifest, or when, under explicit mapping or " +
			"migration, a target change after the failed read raises no backfill. The failed read alone is normal on every new node, and " +
			"so is the skip for a bucket with only the default collection. A later source manifest change replaces the baseline. A backfill " +
			"that a write or an operator raises on the same node repairs the loss; a restart or another node's backfill does not. " +
			"7.0 and the fixed releases log the same lines and lose nothing.",
		Affected:   "7.1.0 to 7.2.3",
		Fixed:      "7.2.4 and 7.6.0",
		References: []string{"MB-55412", "MB-57382", "goxdcr 359fa273", "goxdcr 890d2c63"},
		Validation: detectors.OnUpstreamCode,
		Caution:    distrustTarget,
		Workaround: "Write a document to each affected source collection, with a key that falls in a vBucket of the affected node. Or delete and re-create the replication.",
		Verify:     "The node logs \"These collections need to backfill\". " + compareBuckets,
		Collect:    []detectors.Collection{collectLogs},
	},
}

// reaction is how soon the backfill manager answers a change. It takes milliseconds.
const reaction = 5 * time.Second

// soonAfter takes records without times for neighbours, as they are in an excerpt.
func soonAfter(cause, effect timeline.Place) bool {
	return cause.Known() && (!cause.Time.Known() || !effect.Time.Known() || effect.Time.Sub(cause.Time) <= reaction)
}

// baseline is what is known of the backfill manager's view at one moment.
type baseline struct {
	failedRead timeline.Event // set while the default manifest stands in
	sourceUID  xdcr.ManifestUID
	sourceAt   timeline.Place // unknown if sourceUID is

	target   xdcr.ManifestUpdated // the latest change
	targetAt timeline.Place

	broken   []string // collections that the target lacks
	brokenAt timeline.Place
}

func (b *baseline) learnSource(uid xdcr.ManifestUID, at timeline.Place) {
	if at.Known() && (!b.sourceAt.Known() || uid > b.sourceUID) { // uids only rise
		b.sourceUID, b.sourceAt = uid, at
	}
}

// missedBackfill is a decision taken on the default baseline.
type missedBackfill struct {
	baseline
	skip    timeline.Event // unknown under explicit mapping and migration, which log none
	proved  bool
	resume  *resumeBlock
	process *process
	repair  timeline.Place
}

// answer is a backfill raised for a target change, which tells what the change was.
type answer struct {
	targetUID   xdcr.ManifestUID
	collections []string
	at          timeline.Place
}

type baselineWatcher struct {
	*replication
	baseline
	sourcePulls, targetPulls int            // in this process
	sourceChanged            timeline.Place // by a pull that replaced the baseline
	changed, forced          timeline.Place // the latest reasons for a raise
	baselineSeen             bool           // the log shows what this process started from

	missed  []*missedBackfill
	answers []answer
	// Why a skip or a target change could not be judged. A raise shows the
	// baseline to be sound, which settles doubt but says nothing of earlier baselines.
	doubt, earlierDoubt string
}

func (w *baselineWatcher) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case restarted, linesMissing:
		w.dropBaseline()
		w.sourcePulls, w.targetPulls, w.baselineSeen = 0, 0, false
	case xdcr.ManifestReadFailed:
		w.failedRead, w.baselineSeen = event, true
	case xdcr.ManifestsLoaded:
		w.failedRead, w.baselineSeen = timeline.Event{}, true
		w.learnSource(e.SourceUID, event.Place)
	case xdcr.SpecSeen:
		w.baselineSeen = w.baselineSeen || e.Change == xdcr.Created
		if e.Remapped {
			w.changed = event.Place
		}
	case resumed:
		if !e.Backfill {
			w.learnSource(e.sourceUID, e.sourceAt)
		}
	case xdcr.BrokenMapping:
		w.broken, w.brokenAt = e.Collections, event.Place
	case xdcr.ManifestUpdated:
		if w.changed = event.Place; e.Side == xdcr.Source {
			w.seeSource(e, event.Place)
		} else {
			w.seeTarget(e, event.Place)
		}
	case xdcr.MappingCallbackRun:
		w.changed = event.Place
	case xdcr.BackfillForced:
		w.forced = event.Place
	case xdcr.BackfillSkipped:
		w.seeSkip(event)
	case xdcr.BackfillRaised:
		w.seeRaise(e, event.Place)
	case xdcr.CheckpointsRemoved:
		if restreamsAll(e) {
			w.repairAll(event.Place)
		}
	}
}

func (w *baselineWatcher) seeSource(e xdcr.ManifestUpdated, at timeline.Place) {
	w.learnSource(e.New, at)
	// The backfill manager is not told of a process's first pull.
	if w.sourcePulls++; w.sourcePulls > 1 || e.Old > 0 {
		w.dropBaseline()
		w.sourceChanged, w.baselineSeen = at, true
	}
}

func (w *baselineWatcher) dropBaseline() {
	w.failedRead, w.doubt, w.earlierDoubt = timeline.Event{}, "", cmp.Or(w.earlierDoubt, w.doubt)
}

func (w *baselineWatcher) firstTargetPull() bool { return w.targetPulls == 1 && w.target.Old == 0 }

func (w *baselineWatcher) seeTarget(e xdcr.ManifestUpdated, at timeline.Place) {
	w.target, w.targetAt = e, at
	w.targetPulls++
	if w.firstTargetPull() || w.mode == xdcr.Implicit {
		return
	}
	// Each of these is withdrawn if a raise follows.
	switch missed := w.snapshot(); {
	case missed.sourceAt.Known() && missed.sourceUID == 0:
	case !w.baselineSeen:
		w.doubt = "the target manifest changed, no backfill followed, and the start of the goxdcr process is not in the log"
	case !missed.failedRead.Known():
	case w.mode == "" || !missed.sourceAt.Known():
		w.doubt = "the target manifest changed after the failed read, and the log lacks the mapping mode or the source manifest"
	default:
		w.missed = append(w.missed, missed)
	}
}

func (w *baselineWatcher) snapshot() *missedBackfill {
	missed := &missedBackfill{baseline: w.baseline, resume: w.main.lastResume, process: w.log.process}
	if w.main.resuming {
		missed.learnSource(w.main.resume.sourceUID, w.main.resume.sourceAt)
	}
	return missed
}

func (w *baselineWatcher) seeSkip(event timeline.Event) {
	missed := w.snapshot()
	missed.skip, w.doubt = event, "" // the skip is the answer to the change
	afterPull := soonAfter(w.targetAt, event.Place)
	if !afterPull { // it answers a manual request
		missed.targetAt = timeline.Place{}
	}
	armed := missed.failedRead.Known()
	switch {
	case missed.sourceAt.Known() && missed.sourceUID == 0:
		return
	case soonAfter(w.sourceChanged, event.Place) && !armed:
		return // it raced with the source's first collection, whose own change is handled next
	case missed.sourceUID > 0:
		// Fixed releases skip once, at their first pull, and only their wording tells them apart.
		missed.proved = armed || !afterPull || !w.firstTargetPull()
	case !armed:
		w.doubt = "a backfill was skipped, and nothing in the log shows whether the source has collections"
		return
	}
	w.missed = append(w.missed, missed)
}

func (w *baselineWatcher) seeRaise(e xdcr.BackfillRaised, at timeline.Place) {
	if soonAfter(w.targetAt, at) {
		w.answers = append(w.answers, answer{w.target.New, e.Collections, at})
		w.doubt = ""
		if n := len(w.missed); n > 0 && !w.missed[n-1].skip.Known() && w.missed[n-1].targetAt == w.targetAt {
			w.missed = w.missed[:n-1]
		}
	}
	// A raise that answers a later change is for other collections.
	if soonAfter(w.forced, at) || !soonAfter(w.changed, at) || w.skippedSince(w.changed) {
		w.repairAll(at)
	}
}

// skippedSince reports whether a change has had its answer already: the skip.
func (w *baselineWatcher) skippedSince(change timeline.Place) bool {
	n := len(w.missed)
	return n > 0 && w.missed[n-1].skip.Known() && w.missed[n-1].targetAt == change
}

func (w *baselineWatcher) repairAll(at timeline.Place) {
	for _, missed := range slices.Backward(w.missed) {
		if missed.repair.Known() {
			break
		}
		missed.repair = at
	}
}

func (w *baselineWatcher) conclude(c *conclusion) {
	var first *missedBackfill // one repair mends all, so they are one incident
	var noted timeline.Place
	for _, missed := range w.missed {
		switch {
		case c.immune(missed.process) || missed.repair.Known() && missed.repair == noted:
		case missed.repair.Known():
			noted = missed.repair
			c.note("a backfill was missed on the default manifest, and the collections were queued again%s.", at(missed.repair))
		case first == nil || missed.proved && !first.proved:
			first = missed
		}
	}
	if first != nil {
		c.report(first.incident(c))
	} else if w.failedRead.Known() && w.sourceUID > 0 && !c.immune(w.log.process) && !w.deleted.Known() {
		c.note("the node still has the default manifest as its baseline. A collection created on the target now would not be backfilled.")
	}
	sound := w.baselineSeen && !w.failedRead.Known() || w.sourceAt.Known() && w.sourceUID == 0
	doubt := cmp.Or(w.earlierDoubt, w.doubt)
	c.covered(doubt == "" && (sound || len(w.main.ran) > 0), cmp.Or(doubt, "the log shows neither a sound baseline nor a running pipeline"))
}
