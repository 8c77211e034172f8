package bucket

import (
	"cmp"
	"math"

	"github.com/tinylib/msgp/msgp"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Ledgers returns the ledger of each node that has files, in a replica set with a _bucket space.
func Ledgers(sets []*wal.Set, reader wal.Reader) map[*timeline.Node]*Ledger {
	ledgers := map[*timeline.Node]*Ledger{}
	for _, set := range sets {
		if len(set.Histories) == 0 {
			continue
		}
		if found := layoutOf(set, reader); found.space != 0 {
			for _, history := range set.Current() {
				ledgers[history.Node] = ledgerOf(history, found, reader)
			}
			for _, history := range set.Histories {
				if current := ledgers[history.Node]; history.Superseded && current != nil {
					current.Before = ledgerOf(history, found, reader)
				}
			}
		}
	}
	return ledgers
}

func ledgerOf(history *wal.History, found layout, reader wal.Reader) *Ledger {
	l := &Ledger{
		History: history, ID: history.Node.ReplicaID, Members: map[timeline.ReplicaID]string{},
		changes: map[vshard.BucketID][]*Change{}, populated: map[vshard.BucketID]bool{}, layout: found,
	}
	start := history.Start()
	l.Start = clockOf(&start)
	f := follower{Ledger: l, sharder: sharder{ledger: l}}
	f.replay = found.set.NewReplay(reader, history, wal.Options{Rows: wal.Picker(f.needsTuple).InSnapshots})
	f.everyRowCounts = len(l.ShardedSpaces()) == 0
	for change := range f.replay.Changes() {
		f.follow(change)
	}
	l.End = clockOf(&f.replay.Position)
	return l
}

// follower fills a ledger in.
type follower struct {
	*Ledger
	sharder
	replay         *wal.Replay
	everyRowCounts bool      // nothing tells the sharded spaces from others
	untimed        []*Change // from a snapshot, waiting for the next row to date them
	unfollowed     []*Change // waiting for the next own row
}

// needsTuple is note for a snapshot's tuple, as far as its index tells. It reports whether more is to be read.
func (f *follower) needsTuple(space *wal.Space, row *timeline.IndexedRow) bool {
	id, known := f.indexedBucket(space, row)
	if id != 0 {
		f.populated[id] = true
	}
	return !known || row.Space == f.layout.space
}

func (f *follower) follow(c *wal.Change) {
	switch c.Kind {
	case wal.Gap:
		f.Complete, f.Unbroken, f.untimed = false, false, nil
		f.rebase(vshard.Unknown)
	case wal.Reset:
		f.Complete, f.Unbroken = f.replay.Whole(), f.replay.Whole() && !f.FirstRow.At.Known() && f.Rebased == 0
		if f.Complete {
			f.rebase(vshard.Absent)
		} else {
			f.rebase(vshard.Unknown)
		}
	case wal.Loaded:
		f.load(c)
	case wal.Emptied:
		if c.Space != nil && c.Space.ID == f.layout.space {
			f.setAll(vshard.Absent, f.LastRow)
		}
	default:
		if !c.File.Snapshot && c.Row.Origin != 0 {
			f.row(c)
		}
	}
}

func (f *follower) rebase(status vshard.Status) {
	f.Rebased = f.replay.Position.Replicated().Sum()
	f.setAll(status, Mark{})
}

func (f *follower) setAll(status vshard.Status, mark Mark) {
	for id := range f.changes {
		if f.Last(id).Status != status {
			f.record(vshard.Bucket{ID: id, Status: status}, mark)
		}
	}
}

func (f *follower) load(c *wal.Change) {
	f.note(c)
	if c.Row.Space != f.layout.space {
		return
	}
	if state := parseTuple(c.Row.Tuple); state.ID != 0 {
		// The snapshot's tuple takes the place of what rebase put there.
		if last := f.Last(state.ID); last != nil && !last.At.Known() && last.Status == vshard.Absent {
			f.changes[state.ID] = f.changes[state.ID][:len(f.changes[state.ID])-1]
		}
		f.untimed = append(f.untimed, f.record(state, Mark{At: c.Place()}))
	}
}

// note takes what a tuple outside _bucket tells.
func (f *follower) note(c *wal.Change) {
	if wal.IsSystem(c.Row.Space) {
		f.readSystemRow(c.Row)
	} else if id := f.bucketOf(c.Space, c.Row.Tuple); id != 0 {
		f.populated[id] = true
	} else if id := f.reassigned(c); id != 0 && !f.Final(id).Status.Owned() {
		f.populated[id], f.Reassigned = true, append(f.Reassigned, wal.Subject{Space: c.Space.Name, Key: c.Key()})
	}
}

func (f *follower) row(c *wal.Change) {
	row := c.Row
	mark := Mark{At: c.Place(), Row: wal.IDOf(row)}
	if !f.FirstRow.At.Known() {
		f.FirstRow = mark
	}
	for _, change := range f.untimed {
		change.By = mark.At.Time
	}
	f.untimed = nil

	switch {
	case c.Kind != wal.Written:
	case row.Space == f.layout.space:
		f.apply(row, mark)
	default:
		f.note(c)
		if row.Space == wal.SpaceSpace && row.Type == timeline.Insert && bucketID(wal.Value(row.Tuple).Field(0)) == vshard.BucketID(f.layout.space) {
			f.Complete, f.Unbroken = true, true // _bucket is created here
		}
	}

	switch f.LastRow = mark; {
	case c.Kind == wal.Passed || row.Local || !f.needsMaster(c):
	case row.Origin != f.ID:
		f.LastForeign = mark
	default:
		if f.LastOwn = mark; !f.FirstOwn.At.Known() {
			f.FirstOwn = mark
		}
		for _, change := range f.unfollowed {
			change.NextOwn = mark
		}
		f.unfollowed = nil
	}
}

// needsMaster reports whether a row's author acted as vshard's master. A
// replica that was made writable for some other row did not.
func (f *follower) needsMaster(c *wal.Change) bool {
	return c.Row.Space == f.layout.space || f.indexOf(c.Space) != nil || (f.everyRowCounts || c.Space == nil) && !wal.IsSystem(c.Row.Space)
}

func (f *follower) readSystemRow(row *timeline.Row) {
	tuple := wal.Value(row.Tuple)
	switch row.Space {
	case wal.ClusterSpace:
		if id, _ := wal.Value(row.Key).Field(0).Uint(); row.Type == timeline.Delete {
			delete(f.Members, timeline.ReplicaID(id))
		}
		if id, ok := tuple.Field(0).Uint(); ok && id < uint64(wal.Origins) {
			f.Members[timeline.ReplicaID(id)] = tuple.Field(1).Str()
			if tuple.Field(1).Str() == f.Node.ID {
				f.ID = timeline.ReplicaID(id)
			}
		}
	case wal.SchemaSpace:
		// ["vshard_version", 0, 1, 41, 0] is the version of the schema, not the release.
		if patch, _ := tuple.Field(3).Uint(); tuple.Field(0).Str() == "vshard_version" {
			f.Generations = patch >= 41
		}
	}
}

// apply follows a row of _bucket.
func (f *follower) apply(row *timeline.Row, mark Mark) {
	key := wal.Value(row.Tuple)
	if len(key) == 0 {
		key = row.Key
	}
	id := bucketID(key.Field(0))
	if id == 0 {
		return
	}
	before := f.Final(id)
	state := vshard.Bucket{ID: id}
	switch after, err := wal.After(tupleOf(before), row, f.layout.schema.Space(row.Space)); {
	case err != nil:
	case after == nil:
		state.Status = vshard.Absent
	default:
		state = parseTuple(after)
	}
	if state != before {
		f.record(state, mark).Updated = row.Type == timeline.Update
	}
}

func (f *follower) record(state vshard.Bucket, mark Mark) *Change {
	change := &Change{
		Bucket: state, Mark: mark, From: f.Final(state.ID), Own: f.ID != 0 && mark.Row.Origin == f.ID, Seen: clockOf(&f.replay.Position),
		By: mark.At.Time, LastRow: f.LastRow, LastOwn: f.LastOwn,
	}
	if change.Replayed() {
		change.LastRow = mark
	}
	f.changes[state.ID], f.unfollowed = append(f.changes[state.ID], change), append(f.unfollowed, change)
	return change
}

func bucketID(value wal.Value) vshard.BucketID {
	id, _ := value.Uint()
	if id > math.MaxUint32 {
		return 0
	}
	return vshard.BucketID(id)
}

// parseTuple reads [id, status, destination, {generation}], of which the last two may be missing.
func parseTuple(tuple wal.Value) vshard.Bucket {
	generation, _ := tuple.Field(3).Get("generation").Uint()
	return vshard.Bucket{
		ID:         bucketID(tuple.Field(0)),
		Status:     vshard.ParseStatus(tuple.Field(1).Str()),
		Peer:       tuple.Field(2).Str(),
		Generation: uint32(generation),
	}
}

// tupleOf gives an update something to work on, even where the state before it is unknown.
func tupleOf(state vshard.Bucket) wal.Value {
	if state.Status == vshard.Absent {
		return nil
	}
	options := msgp.AppendUint32(msgp.AppendString(msgp.AppendMapHeader(nil, 1), "generation"), state.Generation)
	return wal.Array(
		msgp.AppendUint32(nil, uint32(state.ID)), msgp.AppendString(nil, state.Status.String()),
		msgp.AppendString(nil, state.Peer), options)
}

// Predecessor returns the replica id of the instance that wrote before this
// one did, or zero if no other is known to have written.
func (l *Ledger) Predecessor() timeline.ReplicaID {
	var busiest timeline.ReplicaID
	if l.Start.Of(l.ID) == 0 {
		for origin, lsn := range l.Start {
			if lsn > l.Start.Of(busiest) {
				busiest = timeline.ReplicaID(origin)
			}
		}
	}
	return cmp.Or(l.LastForeign.Row.Origin, busiest)
}
