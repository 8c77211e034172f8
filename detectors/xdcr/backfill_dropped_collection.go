package xdcr

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

var backfillDroppedCollection = &signature{
	id:       "xdcr-backfill-dropped-collection",
	affected: []releases{since(7, 0).before(7, 2, 7), since(7, 6).before(7, 6, 4)},
	watch:    func(r *replication) watcher { return &droppedWatcher{replication: r} },
	doc: detectors.Doc{
		Summary: "A backfill for a dropped source collection fails at every start and blocks the tasks behind it",
		Mechanism: "When a source collection is dropped, the backfill manager removes its tasks. A router that still works from the old " +
			"manifest can raise a backfill for that collection just after the clean-up, and nothing removes that task. At each start of " +
			"the backfill pipeline the DCP nozzle fails to find a collection ID for it, the pipeline stops with an error, and is " +
			"started again. Tasks queued behind it never run.",
		Symptoms: "Soon after a collection or scope was deleted on the source bucket, often in a workload that creates and drops collections " +
			"all the time, one node's backfill pipeline restarts in a loop every few seconds, without end. The console keeps showing a " +
			"replication error and changes_left does not reach 0, although the main pipeline replicates new writes. Collections that are " +
			"mapped later never get their old documents, because their backfill waits behind the failing one. Pausing, resuming and " +
			"restarting goxdcr do not help, since the backfill spec is persisted. goxdcr.log repeats the DcpNozzle warning \"getHighSeqno " +
			"could not find collection ID for\" with the name of a collection that no longer exists, and the error \"Getting HighSeqno for " +
			"... resulted in Unable to find any collection ID for getHighSeqno\", between \"Starting the backfill pipeline\" and " +
			"\"Stopping the backfill pipeline\". Developers speak of a race between the router's backfill request and the source manifest " +
			"callback, of an outdated or orphaned backfill task for a non-existent collection, and of delAllBackfills.",
		Decision: "Confirmed when three or more starts of the backfill pipeline fail for want of a collection ID, suspected when two do. One " +
			"failure is normal while a drop is being cleaned up. A finished task or a removed backfill after the last error clears it.",
		Affected:   "7.0.0 to 7.2.6, and 7.6.0 to 7.6.3",
		Fixed:      "7.6.4, 8.0, and the 7.2 branch after 7.2.6",
		References: []string{"MB-63594", "MB-64072", "MB-64073"},
		Validation: detectors.FromSource,
		Caution:    "Do not drop the backfill tasks before you have noted which other collections wait for one: they are dropped too.",
		Workaround: "Drop the tasks with the setting delAllBackfills=true, then request manualBackfill for each collection that still needs one.",
		Verify:     "The backfill pipeline stops restarting. " + compareBuckets,
		Collect:    []detectors.Collection{collectLogs},
	},
}

// failingBackfill is a series of failed starts with no progress in between.
type failingBackfill struct {
	starts      int
	lastStart   int // pipeline.starts
	first, last timeline.Event
	collections []string
	namedAt     timeline.Place
	process     *process
}

type queuedBackfill struct {
	collections  []string
	at           timeline.Place
	stamp        timeline.Stamp
	sourceChange timeline.Place // the latest before it
}

type droppedWatcher struct {
	*replication
	failing      failingBackfill
	queue        []queuedBackfill
	sourceChange timeline.Place
}

func (w *droppedWatcher) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case xdcr.ManifestUpdated:
		if e.Side == xdcr.Source {
			w.sourceChange = event.Place
		}
	case xdcr.BackfillRaised:
		if !e.Appended && w.failing.starts == 0 {
			w.queue = nil
		}
		w.queue = append(w.queue, queuedBackfill{e.Collections, event.Place, event.Stamp, w.sourceChange})
	case xdcr.CollectionNotFound:
		if !slices.Contains(w.failing.collections, e.Collection) {
			w.failing.collections, w.failing.namedAt = append(w.failing.collections, e.Collection), event.Place
		}
	case xdcr.HighSeqnoFailed:
		if f := &w.failing; e.NoCollection && (f.starts == 0 || f.lastStart != w.backfill.starts) {
			if f.starts++; f.starts == 1 {
				f.first = event
			}
			f.last, f.lastStart, f.process = event, w.backfill.starts, w.log.process
		}
	case xdcr.BackfillTaskFinished:
		w.failing = failingBackfill{}
	case xdcr.BackfillCleanedUp:
		w.failing, w.queue = failingBackfill{}, nil
	}
}

type droppedFacts struct {
	subjectFacts
	Collections    []string `json:"collections,omitempty" redact:"space"`
	Waiting        []string `json:"waiting_collections,omitempty" redact:"space"`
	RaiseTime      string   `json:"raise_time,omitempty"`
	FirstErrorTime string   `json:"first_error_time,omitempty"`
	FailedStarts   int      `json:"failed_backfill_starts"`
}

func (w *droppedWatcher) conclude(c *conclusion) {
	switch w.failing.starts {
	case 0:
		c.covered(len(w.main.ran)+len(w.backfill.ran) > 0, "the log shows no running pipeline")
	case 1:
		c.covered(false, "a backfill failed"+at(w.failing.first.Place)+", and the log does not show its next start")
	default:
		c.report(w.incident(c))
	}
}

// culprit returns the raise of the dropped collections, and the other collections that were queued.
func (w *droppedWatcher) culprit() (raise queuedBackfill, waiting []string) {
	for _, queued := range w.queue {
		for _, collection := range queued.collections {
			if !slices.Contains(w.failing.collections, collection) {
				waiting = append(waiting, collection)
			} else if !raise.at.Known() {
				raise = queued
			}
		}
	}
	if !raise.at.Known() { // nothing tells the dropped from the waiting
		return raise, nil
	}
	slices.Sort(waiting)
	return raise, slices.Compact(waiting)
}

func (w *droppedWatcher) incident(c *conclusion) incident {
	f := w.failing
	dropped := slices.Sorted(slices.Values(f.collections))
	raise, waiting := w.culprit()
	var s detectors.Steps
	changed := s.Add(raise.sourceChange, "The source bucket's manifest changed")
	raised := s.Add(raise.at, "A backfill of "+collectionList(raise.collections)+" was raised", changed)
	named := s.Add(f.namedAt, "The source no longer has "+collectionList(dropped), changed)
	failed := s.Add(f.first.Place, "The backfill pipeline failed, finding none of its collections", raised, named)
	s.Add(f.last.Place, fmt.Sprintf("It has failed in the same way in %d starts, and finished no task since", f.starts), failed)

	in := incident{process: f.process, key: []any{dropped}, byAbsence: true}
	in.Verdict, in.Severity, in.Steps = detectors.Confirmed, detectors.Degraded, s
	in.Facts = droppedFacts{c.subjectFacts(), dropped, waiting, raise.stamp.String(), f.first.Stamp.String(), f.starts}
	in.Title = fmt.Sprintf("%s cannot start the backfill of %s: its collection was dropped", c.nodeName(), c.Route())
	in.Impact = fmt.Sprintf("The backfill of %s fails at every start. Nothing is lost, but no later backfill on this node can run.", collectionList(dropped))
	in.Actions = []string{"Drop the tasks, on " + c.nodeName() + " itself (an undocumented setting): " + c.setting("delAllBackfills=true")}
	if len(waiting) > 0 {
		in.Impact += " Waiting behind it: " + collectionList(waiting) + "."
		in.Actions = append(in.Actions, c.requestBackfill(waiting))
	}
	if f.starts < 3 {
		in.Title = fmt.Sprintf("%s may be stuck on a backfill of %s whose collection was dropped", c.nodeName(), c.Route())
		demote(&in.Finding, "A few more minutes of the goxdcr log of "+c.nodeName()+", to see whether the next start fails too.")
	}
	in.States = []detectors.State{{Node: c.nodeName(), Label: "backfill failing", From: f.first.Time, Faulty: true}}
	return in
}
