package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
	store "github.com/replforensics/replforensics/timeline/shard"
)

// loss is what the serving copy lacks of the copies before it.
type loss struct {
	old *copyState // the newest copy that shows it

	named, doubtful int64 // documents
	docs            []detectors.Document
	inexact         bool  // the named may have been written again since
	forgetful       bool  // or deleted, by operations that the input does not show
	from, to        int64 // sequence numbers that are lost, named or not; none if to < from
	unnamedOps      int64 // of those, the ones that no file in the input holds
	unnamedDocs     int64 // in segments that were dropped
	emptiedDocs     int64 // that a shard had, of which nothing is left
	overwritten     int64
	passedOver      int64

	compared bool     // an old folder of another history was held against the serving copy, and all of it was read
	hidden   []string // why a part could not be
	steps    []detectors.Step
}

func (l *loss) proved() bool { return l.named+l.unnamedOps+l.unnamedDocs > 0 }

func (l *loss) widen(from, to int64) {
	if l.to < l.from {
		l.from, l.to = from, to
	}
	l.from, l.to = min(l.from, from), max(l.to, to)
}

func (l *lineage) findLoss(files timeline.OpenFiles) *loss {
	found := &loss{to: -1}
	reach := map[string]int64{} // by history: up to where folders account for the operations
	for _, p := range l.pairs() {
		if l.comparePair(found, &p, files) {
			reach[p.old.History] = max(reach[p.old.History], p.old.MaxSeqNo+1)
		}
	}
	for _, old := range l.olds {
		if old.folder == nil {
			fork, by := l.fork(old)
			if l.acknowledged(old) <= fork && l.folder != nil && (l.newHistory(old) || l.mayBeAsync()) && l.folder.term > old.term && reach[old.History] <= old.MaxSeqNo {
				fork, by = min(fork, l.folder.folder.ForkInSegments(files, termBefore(old, l.folder))), l.folder
			}
			l.compareRange(found, old, max(fork, reach[old.History]-1), fork, by)
		}
	}
	if old := l.restoredOver(); old != nil && old.folder == nil {
		l.compareRange(found, old, l.serving.CommitSeqNo, l.serving.CommitSeqNo, l.serving)
	}
	l.countDropped(found)
	return found
}

// compareRange notes the operations that _stats shows acknowledged, above those that are kept or named.
func (l *lineage) compareRange(found *loss, old *copyState, accounted, fork int64, by *copyState) {
	last := l.acknowledged(old)
	if last <= accounted || found.unnamedOps > 0 && last <= found.to {
		return
	}
	found.unnamedOps, found.compared = max(found.unnamedOps, last-accounted), false
	if found.widen(fork+1, last); accounted < 0 {
		found.emptiedDocs = old.Docs
	}
	l.citeFork(found, old, fork, by)
}

func (l *lineage) citeFork(found *loss, old *copyState, fork int64, by *copyState) {
	found.old = cmp.Or(found.old, old)
	kept := "none of them"
	if fork >= 0 {
		kept = fmt.Sprintf("none of them above seq_no %d", fork)
	}
	since := "is in a later term"
	if l.newHistory(old) {
		since = "has another history"
	}
	found.cite(old.step(fmt.Sprintf("%s shows writes acknowledged up to seq_no %d", l.label(old), l.acknowledged(old))))
	found.cite(by.step(fmt.Sprintf("%s %s, and has %s", by.label(), since, kept)))
}

func (l *loss) cite(step detectors.Step) {
	if !slices.ContainsFunc(l.steps, func(cited detectors.Step) bool { return cited.At == step.At }) {
		l.steps = append(l.steps, step)
	}
}

// comparePair reports whether the old folder accounts for all its operations.
func (l *lineage) comparePair(found *loss, p *pair, files timeline.OpenFiles) bool {
	if p.Serving == nil && p.old.MaxSeqNo <= p.Fork { // only the serving folder could show more
		return false
	}
	var first *store.Op
	result := p.compare(files, func(d *store.Difference) {
		if first == nil && d.File != nil && d.Doubt == store.Proved {
			first = &store.Op{Version: d.Version, File: d.File, Offset: d.Offset}
		}
		if len(found.docs) < detectors.MaxKeys {
			found.docs = append(found.docs, l.documentOf(d, p.old.Node, l.serving.Node))
		}
	})
	named := result.Docs[store.Proved] + result.AtLeast
	found.named += named
	found.doubtful += result.Docs[store.Unacknowledged] + result.Docs[store.Unproved] - result.AtLeast
	found.overwritten, found.passedOver = found.overwritten+result.Overwritten, found.passedOver+result.PassedOver

	faults := slices.Concat(result.OldFaults, result.ServingFaults)
	if p.Tail || p.Acknowledged > result.Fork {
		found.hidden = slices.Concat(found.hidden, l.placed(p.old, result.OldFaults), l.placed(l.folder, result.ServingFaults))
	}
	unread := result.Unreadable
	if slices.ContainsFunc(result.OldFaults, func(f store.Fault) bool { return f.Segment != "" || p.old.History == "" }) && named == 0 {
		unread = p.Acknowledged - result.Fork
	}
	if unread = min(unread, p.Acknowledged-result.Fork); unread > 0 {
		found.unnamedOps += unread
	}
	if named+result.Overwritten+max(0, unread) > 0 && p.Acknowledged > result.Fork {
		found.widen(result.Fork+1, p.Acknowledged)
	}
	if result.Docs != (store.Comparison{}).Docs || result.Overwritten > 0 || unread > 0 {
		by := l.serving
		if p.Serving != nil {
			by = l.folder
		}
		l.citeFork(found, p.old, result.Fork, by)
		found.forgetful = found.forgetful || result.Forgetful
		found.inexact = found.inexact || result.Forgetful || p.Serving != nil && l.serving.MaxSeqNo > p.Serving.Complete || result.AtLeast > 0 ||
			l.index.async.Known() || len(faults) > 0 && result.Unreadable == 0
	}
	if first != nil {
		at := p.old.placeOf(first.File)
		at.Offset = first.Offset
		found.cite(detectors.Step{At: at, Text: first.String(), Claim: l.label(p.old) + " holds writes that the serving copy has neither kept nor replaced"})
	}
	// A folder that ends before the fork is an earlier backup, and says nothing of the last writes.
	if p.Serving != nil && len(faults) == 0 && l.newHistory(p.old) && result.Fork <= p.old.MaxSeqNo && l.wasLastPrimary(p.old) {
		found.compared, found.old = true, cmp.Or(found.old, p.old)
	}
	return true
}

// placed words the faults of a folder.
func (l *lineage) placed(folder *copyState, faults []store.Fault) (texts []string) {
	for _, fault := range faults {
		texts = append(texts, fmt.Sprintf("in %s, %s", l.label(folder), fault))
	}
	return texts
}

// wasLastPrimary reports whether no other copy can have taken writes between an old folder and the new history.
func (l *lineage) wasLastPrimary(old *copyState) bool {
	for _, listed := range l.terms {
		if listed.is.PrimaryID == "" && listed.term > old.term && l.primaryless[folderOf(listed.at)] {
			return slices.Contains(listed.is.InSync, old.folder.Allocation) && old.Primary
		}
	}
	// The term rises once as a primary is lost or closed, and once as the next is assigned.
	const termsToReset = 2
	return old.Primary && l.folder.folder.FirstTermAbove(old.term) <= old.term+termsToReset
}

func (s *shard) documentOf(d *store.Difference, old, serving string) detectors.Document {
	had, has := detectors.Copy{Node: old, Absent: d.Kind == store.Delete}, detectors.Copy{Node: serving, Absent: d.Serving.Term == 0}
	if !had.Absent {
		had.Value = d.String()
	}
	if !has.Absent {
		has.Value = d.Serving.String()
	}
	if old == serving {
		had.Node += " (before)"
	}
	return detectors.Document{Index: s.Index, Shard: &s.Shard, ID: string(d.ID), Copies: []detectors.Copy{had, has}}
}

// countDropped finds the documents of dropped segments where their ids cannot be read. Sequence numbers do not fall with them.
func (l *lineage) countDropped(found *loss) {
	if l.serving == nil || found.named > 0 && len(found.hidden) == 0 || found.compared {
		return
	}
	claim := func(count int64, step detectors.Step) {
		if count > found.unnamedDocs {
			found.unnamedDocs = count
			found.cite(step)
		}
	}
	for _, old := range l.olds {
		if !l.newHistory(old) || old.Node != l.serving.Node {
			continue
		}
		for _, x := range l.copyStates {
			if x.History == l.serving.History && x.Primary && x.CommitSeqNo == old.CommitSeqNo && 0 <= x.CommitDocs && x.CommitDocs < old.CommitDocs {
				found.old = cmp.Or(found.old, old)
				found.cite(old.step(fmt.Sprintf("%s had %s at seq_no %d", l.label(old), phrase.Count(old.CommitDocs, "document"), old.CommitSeqNo)))
				claim(old.CommitDocs-x.CommitDocs, x.step(fmt.Sprintf("%s has %d at the same seq_no", x.label(), x.CommitDocs)))
			}
		}
	}
	for _, removal := range l.removals {
		// The repaired copy serves only if it was then forced.
		origin, _, _ := l.lastReset()
		forced := origin == event.FromStaleCopy || slices.ContainsFunc(l.olds, l.newHistory)
		if forced && found.unnamedDocs == 0 { // its count takes in replaced documents too
			claim(removal.is.Docs, detectors.Step{At: removal.at, Claim: "opensearch-shard dropped segments with " + phrase.Count(removal.is.Docs, "document")})
		}
	}
}

// extent words how much is lost, to follow "lacks".
func (l *loss) extent() string {
	var parts []string
	if l.named > 0 {
		parts = append(parts, "the last acknowledged write of "+phrase.Count(l.named, "document"))
	}
	if l.named > 0 && l.forgetful {
		parts[0] += " (fewer, if some were deleted since)"
	}
	switch {
	case l.unnamedOps > 0 && l.named > 0:
		parts = append(parts, phrase.Count(l.unnamedOps, "more operation")+" that no file in the input holds")
	case l.emptiedDocs > 0:
		parts = append(parts, fmt.Sprintf("all that it had: at least %s, nested ones included (seq_no %s)", phrase.Count(l.emptiedDocs, "document"), phrase.Span(l.from, l.to)))
	case l.unnamedOps > 0:
		parts = append(parts, fmt.Sprintf("at least %s (seq_no %s)", phrase.Count(l.unnamedOps, "acknowledged operation"), phrase.Span(l.from, l.to)))
	}
	if l.unnamedDocs > 0 {
		parts = append(parts, fmt.Sprintf("the documents of dropped segments (up to %d, nested ones included)", l.unnamedDocs))
	}
	return phrase.List(parts)
}
