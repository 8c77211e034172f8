package opensearch

import (
	"math"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	store "github.com/replforensics/replforensics/timeline/shard"
)

// unseenHistory stands for that of a primary which no answer shows.
const unseenHistory = "EMPTY_STORE"

// leaseSkew is how much earlier than its recovery a primary may date its first lease: its clock is cached.
const leaseSkew = time.Second

func millis(sinceEpoch int64) timeline.Time { return timeline.TimeOf(time.UnixMilli(sinceEpoch)) }

// lineage sorts the copy states of a shard into what serves and what came before.
type lineage struct {
	*shard
	serving *copyState                 // the latest; nil if none has sequence numbers
	folder  *copyState                 // the latest folder of its history, if any
	olds    []*copyState               // of other histories or earlier terms, newest first; only those that may add something
	origin  *dated[event.OriginListed] // the last recovery of the serving copy
	reset   *dated[event.OriginListed] // the last recovery that began a new history over an old one
}

func (s *shard) lineage() *lineage {
	l := &lineage{shard: s}
	l.serving = latest(s.copyStates, func(x *copyState) bool { return x.History != "" && x.term > 0 })
	if l.serving == nil {
		l.serving = latest(s.copyStates, func(x *copyState) bool { return x.HasSeqNos && x.Primary && x.folder == nil })
	}
	existed := s.existedBy()
	for _, origin := range s.origins {
		if l.serving != nil && origin.is.Node == l.serving.Node && (origin.at.Time.Known() || l.origin == nil || origin.term > l.origin.term) {
			l.origin = origin
		}
		if l.isReset(origin, existed) {
			l.reset = origin
		}
	}
	if l.serving == nil || l.serving.History == "" {
		return l
	}
	if l.reset != nil && l.reset.is.Origin == event.FromNothing && l.serving.seen.Known() && l.reset.at.Time.Sub(l.serving.seen) > leaseSkew {
		// Nothing shows the empty primary, but what it began with is known.
		l.serving = &copyState{at: l.reset.at, term: math.MaxInt32}
		l.serving.CopyMeasured = event.CopyMeasured{Node: l.reset.is.Node, Primary: true, History: unseenHistory, Docs: -1, MaxSeqNo: math.MaxInt32, CommitSeqNo: -1, CommitDocs: -1}
	}
	l.folder = latest(s.copyStates, func(x *copyState) bool { return x.folder != nil && x.History == l.serving.History })
	l.findOlds()
	return l
}

// existedBy returns the earliest time by which the answers show that the shard had a primary before.
func (s *shard) existedBy() timeline.Time {
	earliest := timeline.EndOfTime
	for _, x := range s.copyStates {
		if x.seen.Known() {
			earliest = min(earliest, x.seen.Add(leaseSkew))
		}
	}
	for _, u := range s.unassigned {
		if u.is.Primary && u.is.Reason != "INDEX_CREATED" && u.at.Time.Known() {
			earliest = min(earliest, u.at.Time)
		}
	}
	return earliest
}

// isReset tells an empty primary that was forced from the first primary of an index, which is recovered alike.
func (l *lineage) isReset(origin *dated[event.OriginListed], existed timeline.Time) bool {
	if origin.is.Origin != event.FromNothing {
		return startsHistory(origin.is.Origin)
	}
	began := origin.at.Time
	justCreated := slices.ContainsFunc(l.index.creations, func(at timeline.Place) bool { return began.Sub(at.Time).Abs() < aftermath })
	return began > existed || origin.term > 1 && !justCreated || l.forced != nil && l.forced.is.Empty && origin.term != 1
}

// parted reports whether a copy state is of a copy that the serving one need not descend from whole.
func (l *lineage) parted(x *copyState) bool {
	switch {
	case x.History == "" || x == l.serving:
		return false
	case x.History != l.serving.History:
		return true
	}
	return x.term < l.serving.term && x.exactTerm || x.Node == l.serving.Node && x.Primary && x.CommitGeneration < l.serving.CommitGeneration &&
		(x.term < l.serving.term || x.MaxSeqNo > l.serving.MaxSeqNo && !l.serving.exactTerm)
}

func (l *lineage) findOlds() {
	parted := slices.DeleteFunc(slices.Clone(l.copyStates), func(x *copyState) bool { return !l.parted(x) })
	for len(parted) > 0 {
		old := latest(parted, func(*copyState) bool { return true })
		l.olds = append(l.olds, old)
		parted = slices.DeleteFunc(parted, func(x *copyState) bool { return x == old || l.covers(old, x) })
	}
}

// covers reports whether a copy state has all that an earlier one could add.
func (l *lineage) covers(later, earlier *copyState) bool {
	if later.History != earlier.History || (later.folder == nil) != (earlier.folder == nil) || later.folder != nil && len(later.folder.Faults) > 0 {
		return false
	}
	if later.term > earlier.term {
		return !l.index.async.Known() && l.acknowledged(earlier) <= later.MaxSeqNo
	}
	return earlier.MaxSeqNo <= later.MaxSeqNo && l.acknowledged(earlier) <= l.acknowledged(later)
}

func (l *lineage) newHistory(old *copyState) bool { return old.History != l.serving.History }

// acknowledged returns the sequence number up to which a copy's operations are
// known to have been. With async durability its checkpoints count only what was synced.
func (l *lineage) acknowledged(x *copyState) int64 {
	rebuilt := x.folder != nil && l.folder != nil && x.folder.Allocation != l.folder.folder.Allocation
	if x.Primary && l.mayBeAsync() && (x.Node == l.serving.Node && !rebuilt && !l.newHistory(x) || l.index.async.Known() && l.newHistory(x)) {
		return x.MaxSeqNo
	}
	return x.Global
}

func (l *lineage) mayBeAsync() bool { return l.index.async.Known() || !l.index.configured }

// fork returns a sequence number above which the serving copy has nothing of an old one, and what shows that.
func (l *lineage) fork(old *copyState) (fork int64, by *copyState) {
	fork, by = l.serving.MaxSeqNo, l.serving
	if l.newHistory(old) && l.reset != nil && l.reset.is.Origin == event.FromNothing && (l.reset == l.origin || l.serving.at == l.reset.at) {
		return -1, by
	}
	// A primary commits once it has recovered from its own files.
	restarted := l.origin != nil && l.origin.is.Origin == event.FromDisk && old.Node == l.serving.Node && l.index.async.Known()
	for _, x := range l.copyStates {
		if x.History != l.serving.History || !l.newHistory(old) && (x.term < l.serving.term || l.parted(x)) {
			continue
		}
		bound := int64(math.MaxInt64)
		switch {
		case x.folder != nil && x.exactTerm && (x.Primary || x == l.folder):
			bound = x.folder.ForkAfter(termBefore(old, x))
		case x.Primary && x.term > old.term && (l.newHistory(old) || restarted && x.Node == old.Node):
			bound = x.CommitSeqNo
		}
		if bound < fork {
			fork, by = bound, x
		}
	}
	return fork, by
}

// termBefore returns the last term in which an old copy may have been, given a later folder.
func termBefore(old, later *copyState) int64 {
	if old.exactTerm {
		return old.term
	}
	return max(old.term, later.term-1)
}

// corruption returns what shows that the shard's files were corrupt, and in which part.
func (l *lineage) corruption() (timeline.Place, event.Corruption) {
	for _, removal := range l.removals {
		return removal.at, removal.is.Corruption
	}
	for _, u := range l.unassigned {
		if u.is.Primary && u.is.Corruption != "" {
			return u.at, u.is.Corruption
		}
	}
	for _, f := range slices.Backward(l.failures) {
		// A primary that fails as it opens has no replica to take over.
		if f.Corruption == event.CorruptTranslog || f.Corruption != "" && f.Primary && (f.Recovery || l.cluster.turnsRed(f.at.Time)) {
			return f.at, f.Corruption
		}
	}
	for _, old := range l.olds {
		if old.folder == nil || !l.newHistory(old) || old.Node != l.serving.Node {
			continue
		}
		if i := slices.IndexFunc(old.folder.Faults, store.Fault.Corrupt); i >= 0 && old.folder.Faults[i].Segment == "" {
			return old.placeOf(old.folder.Faults[i].File), event.CorruptTranslog
		} else if i >= 0 {
			return old.placeOf(old.folder.Faults[i].File), event.CorruptSegment
		}
		if old.folder.Marker != nil {
			return old.placeOf(old.folder.Marker), event.CorruptSegment
		}
	}
	return timeline.Place{}, ""
}

// label names a copy state, and tells an old folder from the one that its node has now.
func (l *lineage) label(x *copyState) string {
	if x.folder != nil && x != l.folder && l.serving != nil && l.parted(x) {
		return "the old folder from " + x.Node
	}
	return x.label()
}

// pair is the comparison of an old folder with the serving copy.
type pair struct {
	store.Pair
	old *copyState
}

// pairs lists the comparisons that name what is lost, newest copy first.
func (l *lineage) pairs() (pairs []pair) {
	var later []*store.Copy
	_, corruption := l.corruption()
	for _, old := range l.olds {
		if old.folder == nil {
			continue
		}
		p := pair{old: old, Pair: store.Pair{
			Old: old.folder, Acknowledged: l.acknowledged(old), Later: slices.Clone(later),
			Tail: l.newHistory(old) || l.index.async.Known(), Repaired: l.newHistory(old) && corruption == event.CorruptSegment,
		}}
		if p.Fork, _ = l.fork(old); l.folder != nil && l.folder.folder.Whole() && (l.newHistory(old) || l.folder.term > old.term) {
			p.Serving = l.folder.folder
		}
		if pairs = append(pairs, p); p.Tail {
			later = append(later, old.folder)
		}
	}
	if old := l.restoredOver(); old != nil && old.folder != nil {
		// The terms of two indices say nothing of each other, so the serving folder cannot be used.
		pairs = append(pairs, pair{old: old, Pair: store.Pair{
			Old: old.folder, Fork: l.serving.CommitSeqNo, Acknowledged: old.Global, Tail: true,
		}})
	}
	return pairs
}

// restoredOver returns the last copy state of an index that was deleted so that a snapshot could be restored under its name.
func (l *lineage) restoredOver() *copyState {
	if l.reset == nil || l.reset.is.Origin != event.FromSnapshot || l.serving == nil || !l.serving.Primary {
		return nil
	}
	if old := latest(l.replaced, func(x *copyState) bool { return x.folder != nil }); old != nil {
		return old
	}
	return latest(l.replaced, func(x *copyState) bool { return x.HasSeqNos })
}

// compare falls back on the fork if the serving folder turns out to be unreadable.
func (p *pair) compare(files timeline.OpenFiles, visit func(*store.Difference)) store.Comparison {
	result := store.Compare(files, p.Pair, visit)
	if faults := result.ServingFaults; len(faults) > 0 && result.Docs == (store.Comparison{}).Docs {
		p.Serving = nil
		result = store.Compare(files, p.Pair, visit)
		result.ServingFaults = faults
	}
	return result
}
