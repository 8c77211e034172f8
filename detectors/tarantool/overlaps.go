package tarantool

import (
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// rowPair is two rows whose authors had each not seen the other's, the lower origin first.
type rowPair [2]wal.RowID

// overlap is two masters writing one key at the same time.
type overlap struct {
	exchanged rowPair // the latest such pair of which each author holds both rows
	pending   rowPair // the first of which one lacks the other's
}

type overlapKey struct {
	spaceKey
	origins [2]timeline.ReplicaID
}

// overlaps finds concurrent writes in one replay of the masters. It remembers the last
// write of each key only until every other master has received it.
type overlaps struct {
	set     *replicaSet
	masters []*wal.Replay

	found    map[overlapKey]*overlap
	tooMany  bool // more than maxKeys keys were written concurrently
	keyless  bool // a space's primary key is unknown
	emptying []emptying

	met          timeline.VClock // the rows that some node has reached
	lastWrite    recentWrites
	lastTruncate map[uint32]wal.RowID
	queued       []queuedWrite
	bytes        []byte // of their keys and operations
}

// queuedWrite waits for its turn in lastWrite. That table outgrows the
// processor's cache, and the lookups of a batch can overlap their misses.
type queuedWrite struct {
	id, lastTruncate wal.RowID
	hash             uint64
	space            uint32
	key, ops         []byte
	seen             timeline.VClock
}

// emptying is a truncation, and the rows of another master that its author had not seen.
type emptying struct {
	space  uint32
	row    wal.RowID
	unseen wal.Span
}

func (s *replicaSet) findOverlaps() *overlaps {
	o := &overlaps{set: s, found: map[overlapKey]*overlap{}, lastTruncate: map[uint32]wal.RowID{}}
	if len(s.Writers()) < 2 || wal.WriteApart(s.Histories, s.schema) {
		return o
	}
	var replays []*wal.Replay
	for _, h := range s.Histories {
		id := h.Node.ReplicaID
		master := id != 0 && !h.Superseded && h.Held(id).Rows() > 0
		if master || s.witnessesLoss(h) {
			replays = append(replays, s.NewReplay(s.input, h, wal.Options{Skip: func(file *timeline.WALFile) bool { return file.Snapshot }}))
		}
		if master {
			o.masters = append(o.masters, replays[len(replays)-1])
		}
	}
	if len(o.masters) < 2 {
		o.masters = nil
		return o
	}
	o.lastWrite = recentWrites{seen: o.seenByAll, scratch: s.input.Scratch}
	o.queued = make([]queuedWrite, 0, batchSize)
	o.lastWrite.makeRoom()
	wal.Interleave(replays, o.follow)
	o.finish()
	return o
}

func (s *replicaSet) witnessesLoss(h *wal.History) bool {
	return slices.ContainsFunc(s.review().losses, func(l *loss) bool {
		return slices.ContainsFunc(l.holders, func(holder holding) bool { return holder.History == h })
	})
}

func (o *overlaps) follow(r *wal.Replay, change *wal.Change) {
	if change.Kind != wal.Written || change.Row.Origin == 0 {
		return
	}
	row := change.Row
	first := row.LSN > o.met[row.Origin]
	if first {
		o.met[row.Origin] = row.LSN
	}
	if row.Origin == r.History.Node.ReplicaID && !r.History.Superseded || first && o.isAheadOfAuthor(r, row) {
		o.add(r, change)
	}
}

// isAheadOfAuthor reports whether the first node to reach a write had fewer
// rows before it than the author. The author then lost the row and fetched it
// back, so its WAL overstates what it had seen when it wrote it.
func (o *overlaps) isAheadOfAuthor(r *wal.Replay, row *timeline.Row) bool {
	for _, author := range o.masters {
		if next := author.Current(); next != nil && author.History.Node.ReplicaID == row.Origin {
			level := next.Row != nil && wal.IDOf(next.Row) == wal.IDOf(row) && author.Position.Replicated().Sum() == r.Position.Replicated().Sum()
			return !level && author.History.FileWith(wal.IDOf(row)) != nil
		}
	}
	return false
}

// add takes a write whose author had seen no more than the replay has.
func (o *overlaps) add(v *wal.Replay, change *wal.Change) {
	row := change.Row
	if row.Local {
		return
	}
	if space, ok := wal.Truncated(row); ok {
		o.addTruncation(v, row, space)
	}
	if primary := change.Space.Primary(); primary == nil || !primary.Comparable() {
		o.keyless = true
		return
	}
	start := len(o.bytes)
	withKey, exact := v.Schema.AppendKey(o.bytes, row)
	if !exact {
		return
	}
	o.bytes, o.queued = withKey, o.queued[:len(o.queued)+1]
	o.bytes = append(o.bytes, row.Ops...)
	w := &o.queued[len(o.queued)-1]
	w.id, w.lastTruncate, w.space, w.seen = wal.IDOf(row), o.lastTruncate[row.Space], row.Space, v.Position
	w.key, w.ops = o.bytes[start:len(withKey)], o.bytes[len(withKey):]
	if w.hash = xxh3.Hash(w.key) + uint64(row.Space); len(o.queued) == batchSize {
		o.flush()
	}
}

func (o *overlaps) flush() {
	for i := range o.queued {
		o.lastWrite.prefetch(o.queued[i].hash)
	}
	for i := range o.queued {
		w := &o.queued[i]
		for _, earlier := range [...]wal.RowID{o.lastWrite.swap(w.hash, w.id), w.lastTruncate} {
			if earlier.LSN > w.seen[earlier.Origin] {
				o.note(spaceKey{w.space, wal.Key(w.key)}, rowPair{earlier, w.id}, w.ops)
			}
		}
	}
	o.queued, o.bytes = o.queued[:0], o.bytes[:0]
	o.lastWrite.makeRoom()
}

func (o *overlaps) addTruncation(v *wal.Replay, row *timeline.Row, space uint32) {
	o.lastTruncate[space] = wal.IDOf(row)
	for _, other := range o.masters {
		id := other.History.Node.ReplicaID
		if unseen := (wal.Span{Origin: id, From: v.Position[id] + 1, To: other.Position[id]}); unseen.Rows() > 0 && id != row.Origin {
			o.emptying = append(o.emptying, emptying{space, wal.IDOf(row), unseen})
		}
	}
}

// seenByAll returns what every master with rows still to come has received.
func (o *overlaps) seenByAll() (seen timeline.VClock) {
	for origin := range seen {
		seen[origin] = math.MaxInt64
		for _, v := range o.masters {
			if id := v.History.Node.ReplicaID; int(id) != origin && mayWriteMore(v) {
				seen[origin] = min(seen[origin], v.Position[origin])
			}
		}
	}
	return seen
}

// mayWriteMore reports whether a master has rows of its own that have not been shown yet.
func mayWriteMore(r *wal.Replay) bool {
	id, next := r.History.Node.ReplicaID, r.Current()
	return next != nil && (r.Position[id] < r.History.End[id] || next.Row != nil && next.Row.Origin == id)
}

func (o *overlaps) note(key spaceKey, pair rowPair, laterOps []byte) {
	if pair[0].Origin > pair[1].Origin {
		pair[0], pair[1] = pair[1], pair[0]
	}
	id := overlapKey{key, [2]timeline.ReplicaID{pair[0].Origin, pair[1].Origin}}
	found := o.found[id]
	if found == nil {
		if o.tooMany = len(o.found) == maxKeys; o.tooMany {
			return
		}
		found = &overlap{}
		o.found[id] = found
	}
	switch {
	case !o.exchanged(pair):
		if found.pending == (rowPair{}) {
			found.pending = pair
		}
	case found.exchanged == rowPair{} || !onlyAdds(laterOps): // an addition is unlikely to be the cause
		found.exchanged = pair
	}
}

func (o *overlaps) exchanged(pair rowPair) bool {
	for _, v := range o.masters {
		for i, own := range pair {
			if other := pair[1-i]; v.History.Node.ReplicaID == own.Origin && v.History.End[own.Origin] >= own.LSN && v.History.End[other.Origin] < other.LSN {
				return false
			}
		}
	}
	return true
}

// finish looks up the keys that truncations overlapped, and frees the rest.
func (o *overlaps) finish() {
	o.flush()
	for _, e := range o.emptying {
		for _, author := range o.set.Authors(e.unseen.Origin) {
			for c := range author.RowsIn(o.set.input, e.unseen) {
				if key, exact := o.set.schema.KeyOf(c.Row); exact && c.Row.Space == e.space {
					o.note(spaceKey{e.space, key}, rowPair{e.row, wal.IDOf(c.Row)}, c.Row.Ops)
				}
			}
		}
	}
	o.masters, o.lastWrite = nil, recentWrites{}
}
