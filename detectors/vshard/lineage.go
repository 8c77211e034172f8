package vshard

import (
	"math"
	"slices"
	"sort"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
)

// purpose is why a row was written.
type purpose uint8

const (
	applied   purpose = iota // by the application
	copied                   // by a transfer
	collected                // by the garbage collector
	loaded                   // it is the tuple in a snapshot
)

// write is one row of a replicaset: its author's entry if that is in the input, or else a replica's.
type write struct {
	*bucket.Entry
	in      *instance
	purpose purpose
}

type writeID struct {
	set *replicaset
	row wal.RowID
}

// keyHistory is all that happened to one key of one bucket. Two buckets may use the same key.
type keyHistory struct {
	cluster *cluster
	wal.Subject
	bucket  vshard.BucketID
	holders []*instance
	entries map[*instance][]*bucket.Entry
	writes  []*write // each row once, and the tuples of snapshots
	byID    map[writeID]*write
}

const atEnd = timeline.LSN(math.MaxInt64)

// histories splits a key's entries by bucket. It also returns the entries whose bucket nothing shows.
func (c *cluster) histories(ofKey *bucket.KeyEntries) (all []*keyHistory, unplaced []*bucket.Entry) {
	var ids []vshard.BucketID
	for _, e := range ofKey.Entries {
		if e.Bucket != 0 && !slices.Contains(ids, e.Bucket) {
			ids = append(ids, e.Bucket)
			all = append(all, &keyHistory{cluster: c, Subject: ofKey.Subject, bucket: e.Bucket, entries: map[*instance][]*bucket.Entry{}, byID: map[writeID]*write{}})
		}
	}
	for _, e := range ofKey.Entries {
		h := first(all, func(h *keyHistory) bool {
			status := e.Ledger.StatusAt(h.bucket, e.Position)
			return e.Bucket == h.bucket || e.Bucket == 0 && (status.Owned() || !e.Before.Known && status != vshard.Absent && len(all) == 1)
		})
		if h != nil {
			h.add(c.sourceOf(e), e)
		} else if !e.Before.Known {
			unplaced = append(unplaced, e)
		}
	}
	return all, unplaced
}

func (h *keyHistory) add(in *instance, e *bucket.Entry) {
	if h.entries[in] == nil {
		h.holders = append(h.holders, in)
	}
	h.entries[in] = append(h.entries[in], e)
	w := &write{Entry: e, in: in, purpose: purposeOf(e, h.bucket)}
	switch known := h.byID[writeID{in.set, e.Row}]; {
	case e.Loaded():
		h.writes = append(h.writes, w)
	case known == nil:
		h.writes, h.byID[writeID{in.set, e.Row}] = append(h.writes, w), w
	case e.Own():
		*known = *w
	}
}

func purposeOf(e *bucket.Entry, id vshard.BucketID) purpose {
	switch status := e.Ledger.StatusAt(id, e.Position); {
	case e.Loaded():
		return loaded
	case e.Request.Type == timeline.Insert && status == vshard.Receiving:
		return copied
	case e.Request.Type == timeline.Delete && (status.Discarded() || outrunsReplay(e, id)):
		return collected
	default:
		return applied
	}
}

// ambiguous reports whether a replicated delete counts as the collector's only by
// this instance's own change of _bucket, which the row's absent author may not have seen.
func (w *write) ambiguous() bool {
	changes := w.Ledger.Until(w.Bucket, w.Position)
	return w.purpose == collected && !w.Own() && len(changes) > 0 && changes[len(changes)-1].Own
}

// outrunsReplay reports whether a delete is the collector's although the bucket
// is active: replayed rows have just made it so, and the collector ends by removing it all the same.
func outrunsReplay(e *bucket.Entry, id vshard.BucketID) bool {
	all, past := e.Ledger.Changes(id), len(e.Ledger.Until(id, e.Position))
	if past == 0 || past == len(all) {
		return false
	}
	last, next := all[past-1], all[past]
	return e.Own() && last.Replayed() && !last.Own && next.Own && next.Status == vshard.Absent && next.At.Time.Sub(last.At.Time) < settlingTime
}

// takenBy returns when a write was taken, at the latest. A replica may log it any time
// later, and the xlogs of its author may begin before that without having it.
func (w *write) takenBy() timeline.Place {
	if author := w.in.set.member(w.Row.Origin); !w.Own() && !w.Loaded() && author != nil && author.ledger != nil && author.ledger.Start.Covers(w.Row) {
		at := author.ledger.FirstRow.At
		if w.in.set.cluster.lead(w.At, at).positive() {
			at.Time = at.Time.Add(-time.Millisecond)
			return at
		}
	}
	return w.At
}

// writeOf returns the row that an instance's entry is a copy of.
func (h *keyHistory) writeOf(in *instance, e *bucket.Entry) *write {
	if e.Loaded() {
		return &write{Entry: e, in: in, purpose: loaded}
	}
	return h.byID[writeID{in.set, e.Row}]
}

// entryAt returns an instance's last entry up to a position, or nil.
func (h *keyHistory) entryAt(in *instance, position timeline.LSN) *bucket.Entry {
	entries := h.entries[in]
	count := sort.Search(len(entries), func(i int) bool { return entries[i].Position > position })
	if count == 0 || position >= in.ledger.Rebased && entries[count-1].Position < in.ledger.Rebased {
		return nil
	}
	return entries[count-1]
}

// stateAt returns what the key held on an instance at a position.
func (h *keyHistory) stateAt(in *instance, position timeline.LSN) wal.State {
	if e := h.entryAt(in, position); e != nil {
		return e.After
	}
	opening := openingOf(in, h.bucket, position)
	if opening != nil && opening.Replayed() {
		return wal.State{Known: true}
	}
	space := h.writes[0].Definition()
	return wal.State{Known: in.ledger.StatusAt(h.bucket, position) != vshard.Unknown && in.ledger.Complete && (space.InSnapshots() || in.ledger.Start.Position() == 0)}
}

// openingOf returns the change with which an instance's copy of a bucket began:
// a "receiving", a snapshot or a hole. It is nil if there is none.
func openingOf(in *instance, id vshard.BucketID, position timeline.LSN) *bucket.Change {
	for _, change := range slices.Backward(in.ledger.Until(id, position)) {
		if !change.Replayed() || change.Status == vshard.Receiving || change.Creates() {
			return change
		}
	}
	return nil
}

// origin is where the files first show a tuple. What made it is not in the input.
type origin struct {
	wal.State
	in    *instance
	at    timeline.Place // has the time by which it was there
	seen  bucket.Clock   // of a snapshot; nil for a transfer whose sender's files are missing
	write *write         // nil if there is no tuple
}

// includes reports whether a write may have gone into the origin, and whether that is in doubt.
func (o *origin) includes(w *write) (included, doubt bool) {
	if w.in.set == o.in.set && o.seen != nil {
		return o.seen.Covers(w.Row), false
	}
	if o.Tuple != nil && wal.Equal(o.Tuple, w.After.Tuple) {
		return true, false
	}
	l := o.in.set.cluster.lead(w.takenBy(), o.at)
	return !l.positive(), l.positive() && (!l.certain() || !w.Own())
}

// maySupersede reports whether writes that only the origin holds may be later than one that it lacks.
func (o *origin) maySupersede(w *write) bool {
	unchanged := o.Known && w.Before.Known && wal.Equal(o.Tuple, w.Before.Tuple)
	seen := w.in.set == o.in.set && o.seen != nil && w.in.ledger.Start.CoversAll(o.seen)
	return !unchanged && !seen && !o.in.set.cluster.lead(w.takenBy(), o.at).certain()
}

// step is one move back through a key's lineage.
type step struct {
	write    *write        // an application's write that was applied here
	entry    *bucket.Entry // that write, as this instance applied it
	in       *instance     // where the lineage goes on; nil if it ends
	position timeline.LSN
	origin   *origin // what it ends in; nil if the key was surely absent
}

// back returns what led to a key's state on an instance: a write, or the state of the bucket's sender.
func (h *keyHistory) back(in *instance, position timeline.LSN) step {
	e, opening := h.entryAt(in, position), openingOf(in, h.bucket, position)
	if e == nil || opening != nil && e.Position < opening.Seen.Position() && (e.After.Tuple == nil || !opening.Replayed()) {
		return h.backFromAbsence(in, position, opening)
	}
	switch w := h.writeOf(in, e); w.purpose {
	case applied:
		return step{write: w, entry: e, in: in, position: e.Position - 1}
	case collected:
		return step{}
	case loaded:
		return step{origin: h.originOf(w)}
	default:
		if opening != nil && opening.Status == vshard.Receiving {
			if sender := h.cluster.senderOf(in.set, opening); sender != nil && h.holdsAt(sender, e.After) {
				return step{in: sender.in, position: sender.Seen.Position()}
			}
		}
		return h.backFromCopy(w)
	}
}

func (h *keyHistory) holdsAt(sender *record, state wal.State) bool {
	sent := h.stateAt(sender.in, sender.Seen.Position())
	return sent.Known && wal.Equal(sent.Tuple, state.Tuple)
}

// backFromCopy serves where the nearest transfer does not fit a copied tuple, as when two masters sent the bucket.
func (h *keyHistory) backFromCopy(w *write) step {
	for _, other := range slices.Backward(h.writes) {
		if other.purpose == applied && other.in.set != w.in.set && wal.Equal(other.After.Tuple, w.After.Tuple) && h.cluster.lead(w.At, other.At).positive() {
			return step{in: other.in, position: other.Position}
		}
	}
	return step{origin: h.originOf(w)}
}

func (h *keyHistory) backFromAbsence(in *instance, position timeline.LSN, opening *bucket.Change) step {
	state := h.stateAt(in, position)
	switch {
	case opening == nil && state.Known, opening != nil && opening.Replayed() && (opening.Peer == "" || opening.Creates()):
		return step{}
	case opening == nil:
		return step{origin: &origin{in: in, at: in.ledger.FirstRow.At, seen: in.ledger.Start}}
	case !opening.Replayed():
		state.Tuple = nil
		return step{origin: &origin{State: state, in: in, at: timeline.Place{Node: in.Node, Time: opening.By}, seen: opening.Seen}}
	}
	switch sender := h.cluster.senderOf(in.set, opening); {
	case sender == nil:
		return step{origin: &origin{State: wal.State{Known: true}, in: in, at: opening.At}}
	case h.stateAt(sender.in, sender.Seen.Position()).Tuple != nil:
		return step{} // the sender had a tuple that did not get here
	default:
		return step{in: sender.in, position: sender.Seen.Position()}
	}
}

func (h *keyHistory) originOf(w *write) *origin {
	o := &origin{State: w.After, in: w.in, at: w.At, write: w}
	if w.purpose == loaded {
		o.seen, o.at.Time = w.in.ledger.Start, w.in.ledger.FirstRow.At.Time
		if opening := openingOf(w.in, h.bucket, w.Position); opening != nil {
			o.seen, o.at.Time = opening.Seen, opening.By
		}
	}
	return o
}

// lineage returns the writes that went into a key's state on an instance, at
// most limit and newest first, and the origin that they start from.
func (h *keyHistory) lineage(in *instance, position timeline.LSN, limit int) (steps []step, start *origin) {
	type visit struct {
		in       *instance
		position timeline.LSN
	}
	hops := map[visit]bool{} // wrong clocks may pair transfers into a circle
	for in != nil && len(steps) < limit {
		next := h.back(in, position)
		switch {
		case next.write != nil:
			steps = append(steps, next)
		case hops[visit{in, position}]:
			return steps, &origin{in: in}
		default:
			hops[visit{in, position}] = true
		}
		in, position, start = next.in, next.position, next.origin
	}
	return steps, start
}

// predecessor returns the last write that a write's author had applied to the key, or nil.
func (h *keyHistory) predecessor(w *write) *write {
	steps, _ := h.lineage(w.in, w.Position-1, 1)
	return writeAt(steps, 0)
}

func writeAt(steps []step, i int) *write {
	if i >= len(steps) {
		return nil
	}
	return steps[i].write
}

// firstTuple returns the tuple that was there before any write in the input, or nil.
func (h *keyHistory) firstTuple() *origin {
	for _, w := range h.writes {
		if w.purpose != loaded && w.purpose != copied {
			continue
		}
		o := h.originOf(w)
		if w.purpose == copied && h.back(w.in, w.Position).origin == nil {
			continue
		}
		if !slices.ContainsFunc(h.writes, func(other *write) bool {
			included, _ := o.includes(other)
			return other.purpose == applied && included
		}) {
			return o
		}
	}
	return nil
}
