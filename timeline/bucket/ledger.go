// Package bucket follows the replay of a Tarantool instance, and keeps the
// history of its vshard buckets and of their rows. Instances are replayed alone:
// after a split, two of them hold the same rows in different orders.
package bucket

import (
	"iter"
	"maps"
	"slices"
	"sort"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Mark is a row as one instance logged it. A snapshot's tuples have no RowID.
type Mark struct {
	At  timeline.Place
	Row wal.RowID
}

// Clock is a vclock without its local component and its trailing zeros, small
// enough to keep with every change.
type Clock []timeline.LSN

func clockOf(vclock *timeline.VClock) Clock {
	last := len(vclock) - 1
	for last > 0 && vclock[last] == 0 {
		last--
	}
	clock := slices.Clone(vclock[:last+1])
	clock[0] = 0
	return clock
}

// Of returns the last LSN of an origin.
func (c Clock) Of(origin timeline.ReplicaID) timeline.LSN {
	if int(origin) >= len(c) {
		return 0
	}
	return c[origin]
}

// Covers reports whether the row had been applied.
func (c Clock) Covers(row wal.RowID) bool { return c.Of(row.Origin) >= row.LSN }

// CoversAll reports whether every row of other had been applied.
func (c Clock) CoversAll(other Clock) bool {
	for origin, lsn := range other {
		if c.Of(timeline.ReplicaID(origin)) < lsn {
			return false
		}
	}
	return true
}

// Position counts the rows applied. It orders the history of one instance.
func (c Clock) Position() (sum timeline.LSN) {
	for _, lsn := range c {
		sum += lsn
	}
	return sum
}

// Change is a bucket taking a new state on one instance: by a row, by a
// snapshot that the replay starts from, or to Unknown where rows are missing.
type Change struct {
	vshard.Bucket
	Mark
	From    vshard.Bucket
	Own     bool  // the instance wrote the row itself, so it was writable
	Updated bool  // the row is an UPDATE: recovery writes those, and a transfer whole tuples
	Seen    Clock // the rows applied, this one included

	By      timeline.Time // the new state held by then; unknown for a snapshot that no row follows
	LastRow Mark          // the last row that is known to have met the old state
	LastOwn Mark          // the instance's last own row before this one
	NextOwn Mark          // its first own row from this one on
}

// Replayed reports whether the change is a row of an xlog.
func (c *Change) Replayed() bool { return c.Row.LSN != 0 }

// Departs reports whether the change gives the bucket away. Up to vshard
// 0.1.20, recovery did that by going straight to garbage.
func (c *Change) Departs() bool {
	return c.Replayed() && (c.Status == vshard.Sent && c.From.Status != vshard.Sent ||
		c.Status == vshard.Garbage && c.From.Status == vshard.Sending)
}

// Arrives reports whether the change completes a transfer. A bootstrap passes
// through receiving too, but names no source.
func (c *Change) Arrives() bool {
	return c.Replayed() && c.Status.Owned() && c.From.Status == vshard.Receiving && c.From.Peer != ""
}

// Creates reports whether the change makes an owner out of nothing, as a
// bootstrap, bucket_force_create and manual editing do.
func (c *Change) Creates() bool {
	return c.Replayed() && c.Status.Owned() &&
		(c.From.Status.Discarded() || c.From.Status == vshard.Receiving && c.From.Peer == "")
}

// Tenure is a stretch of an instance's history in which it owned a bucket.
type Tenure struct {
	Start, End *Change // End is nil if the tenure lasts to the end of the files
	LastRow    Mark    // the last row within it; unknown if there is none

	FirstOwn, LastOwn Mark // of the instance's own rows within it
}

// Ledger is the history of _bucket on one instance. Its own rows are those that
// only a vshard master writes: the rows of _bucket and of sharded spaces.
type Ledger struct {
	*wal.History
	ID      timeline.ReplicaID            // the instance's own; zero if unknown
	Members map[timeline.ReplicaID]string // UUIDs, from _cluster
	Before  *Ledger                       // of the files that were kept when the instance was rebuilt or restored; nil if the input has none

	Complete    bool // at the end, a bucket without changes is absent rather than unknown
	Unbroken    bool // it was so throughout: no row is missing between Start and End
	Generations bool // _bucket has the field that vshard 0.1.41 added

	Start, End        Clock
	Rebased           timeline.LSN // the position of the last hole or snapshot, which ends all that went before
	FirstRow, LastRow Mark
	FirstOwn, LastOwn Mark
	LastForeign       Mark // the last row that another instance wrote

	Reassigned []wal.Subject // keys that an update put into a bucket which the instance did not own

	changes   map[vshard.BucketID][]*Change
	populated map[vshard.BucketID]bool
	layout    layout
}

// Populated returns, in no order, the buckets that any tuple on the instance was of.
func (l *Ledger) Populated() iter.Seq[vshard.BucketID] { return maps.Keys(l.populated) }

// Buckets returns, in order, the buckets that the instance ever had a tuple for.
func (l *Ledger) Buckets() []vshard.BucketID { return slices.Sorted(maps.Keys(l.changes)) }

// Changes returns a bucket's history.
func (l *Ledger) Changes(id vshard.BucketID) []*Change { return l.changes[id] }

// Last returns a bucket's last change, or nil.
func (l *Ledger) Last(id vshard.BucketID) *Change {
	changes := l.changes[id]
	if len(changes) == 0 {
		return nil
	}
	return changes[len(changes)-1]
}

// Final returns a bucket's state at the end of the files.
func (l *Ledger) Final(id vshard.BucketID) vshard.Bucket {
	switch last := l.Last(id); {
	case last != nil:
		return last.Bucket
	case l.Complete:
		return vshard.Bucket{ID: id, Status: vshard.Absent}
	default:
		return vshard.Bucket{ID: id}
	}
}

// Until returns a bucket's history up to a position.
func (l *Ledger) Until(id vshard.BucketID, position timeline.LSN) []*Change {
	changes := l.changes[id]
	return changes[:sort.Search(len(changes), func(i int) bool { return changes[i].Seen.Position() > position })]
}

// StatusAt returns a bucket's status at a position.
func (l *Ledger) StatusAt(id vshard.BucketID, position timeline.LSN) vshard.Status {
	switch changes := l.Until(id, position); {
	case len(changes) > 0:
		return changes[len(changes)-1].Status
	case l.Unbroken || l.Complete && position >= l.Rebased:
		return vshard.Absent
	default:
		return vshard.Unknown
	}
}

// Tenures returns the stretches in which the instance owned a bucket.
func (l *Ledger) Tenures(id vshard.BucketID) (tenures []Tenure) {
	var start *Change
	for _, change := range l.changes[id] {
		switch {
		case start == nil && change.Status.Owned():
			start = change
		case start != nil && !change.Status.Owned():
			lastOwn := change.LastOwn
			if change.Own {
				lastOwn = change.Mark
			}
			tenures, start = append(tenures, tenureOf(start, change, change.LastRow, lastOwn)), nil
		}
	}
	if start != nil {
		tenures = append(tenures, tenureOf(start, nil, l.LastRow, l.LastOwn))
	}
	return tenures
}

// Presumed returns the stretch before the first change of a bucket as a
// tenure, if the files lack the snapshot that would give its state there.
func (l *Ledger) Presumed(id vshard.BucketID) (Tenure, bool) {
	start := &Change{Bucket: vshard.Bucket{ID: id}, Seen: l.Start, By: l.FirstRow.At.Time, NextOwn: l.FirstOwn}
	changes := l.changes[id]
	switch {
	case len(changes) == 0:
		return tenureOf(start, nil, l.LastRow, l.LastOwn), !l.Complete
	default:
		first := changes[0]
		wasOwned := first.Status == vshard.Sending || first.Status == vshard.ReadOnly
		return tenureOf(start, first, first.LastRow, first.LastOwn), wasOwned && first.Replayed() && first.From.Status == vshard.Unknown
	}
}

// tenureOf drops the marks that lie before the start.
func tenureOf(start, end *Change, lastRow, lastOwn Mark) Tenure {
	within := func(mark Mark) Mark {
		if mark.Row != start.Row && start.Seen.Covers(mark.Row) {
			return Mark{}
		}
		return mark
	}
	tenure := Tenure{Start: start, End: end, LastRow: within(lastRow), LastOwn: within(lastOwn)}
	if tenure.LastOwn.At.Known() {
		tenure.FirstOwn = start.NextOwn
	}
	return tenure
}
