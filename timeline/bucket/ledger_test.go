package bucket

import (
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tinylib/msgp/msgp"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
)

const bucketSpace, orders = 600, 512

// list is a MsgPack array of whatever a test writes in it.
type list = []any

func pack(items ...any) []byte {
	packed, err := msgp.AppendIntf(nil, items)
	if err != nil {
		panic(err)
	}
	return packed
}

func put(space uint32, tuple ...any) timeline.Row {
	return timeline.Row{Type: timeline.Replace, Space: space, Tuple: pack(tuple...)}
}

func update(space uint32, key, indexBase int, operation list) timeline.Row {
	return timeline.Row{Type: timeline.Update, Space: space, Key: pack(key), IndexBase: indexBase, Ops: pack(operation)}
}

var noOptions = map[string]any{}

// schema has _bucket under an unusual id, and the bucket id in the third field of orders.
var schema = []timeline.Row{
	put(wal.SpaceSpace, orders, 1, "orders", "memtx"),
	put(wal.SpaceSpace, bucketSpace, 1, "_bucket", "memtx"),
	put(wal.IndexSpace, orders, 0, "pk", "tree", noOptions, list{list{0, "unsigned"}}),
	put(wal.IndexSpace, orders, 1, "bucket_id", "tree", noOptions, list{map[string]any{"field": 2, "type": "unsigned"}}),
}

// files is the WAL of one node whose replica id is 1.
type files struct {
	node timeline.Node
	rows map[*timeline.WALFile][]timeline.Row
}

func (f *files) add(snapshot bool, start timeline.LSN, rows ...timeline.Row) *files {
	file := &timeline.WALFile{Source: &timeline.Source{}, Instance: "a", Snapshot: snapshot, Closed: true, Start: timeline.VClock{1: start}}
	file.End, rows = file.Start, slices.Clone(rows)
	for i := range rows {
		rows[i].Offset = int64(i + 1)
		file.Spaces = append(file.Spaces, timeline.SpaceExtent{Space: rows[i].Space, Last: rows[i].Offset})
		if !snapshot {
			file.End[1]++
			rows[i].Origin, rows[i].LSN, rows[i].Time = 1, file.End[1], timeline.Time(file.End[1])
			file.First, file.Last, file.Rows = timeline.Time(start+1), rows[i].Time, file.Rows+1
		}
	}
	if f.rows == nil {
		f.rows = map[*timeline.WALFile][]timeline.Row{}
	}
	f.node.ReplicaID, f.node.WAL, f.rows[file] = 1, append(f.node.WAL, file), rows
	return f
}

func snapshot(start timeline.LSN, tuples ...timeline.Row) *files {
	return new(files).add(true, start, slices.Concat(schema, tuples)...)
}

func (f *files) xlog(start timeline.LSN, rows ...timeline.Row) *files {
	return f.add(false, start, rows...)
}

type cursor []timeline.Row

func (c *cursor) Next() *timeline.Row {
	if len(*c) == 0 {
		return nil
	}
	row := &(*c)[0]
	*c = (*c)[1:]
	return row
}

func (f *files) Rows(file *timeline.WALFile) timeline.Rows {
	rows := cursor(f.rows[file])
	return &rows
}

func (f *files) ledger() *Ledger { return Ledgers(wal.Sets([]*timeline.Node{&f.node}), f)[&f.node] }

func TestOnlyShardedRowsShowAMaster(t *testing.T) {
	const jobs = 513
	local := put(orders, 1, "", 1)
	local.Local = true
	f := snapshot(10, put(wal.SpaceSpace, jobs, 1, "jobs", "memtx")).xlog(10, put(orders, 2, "", 1), local, put(jobs, 1))
	if own := f.ledger().LastOwn.Row; own.LSN != 11 {
		t.Errorf("the last own row is %v, want LSN 11", own)
	}
}

func TestLedgers(t *testing.T) {
	active, sending := put(bucketSpace, 1, "active"), put(bucketSpace, 1, "sending", "rs2")
	for name, c := range map[string]struct {
		files    *files
		want     []string
		complete bool
	}{
		"updates count fields from their index base": {
			snapshot(10, active).xlog(10, update(bucketSpace, 1, 1, list{"=", 2, "pinned"}), update(bucketSpace, 1, 0, list{"=", 1, "active"})),
			[]string{"active", "pinned", "active"}, true,
		},
		"rows that the snapshot covers": {snapshot(11, active).xlog(10, sending, put(orders, 1, "", 1)), []string{"active"}, true},
		"a file twice":                  {snapshot(10, active).xlog(10, sending, active).xlog(10, sending), []string{"active", "sending", "active"}, true},
		"a missing xlog":                {snapshot(10, active).xlog(20, put(orders, 1, "", 1)), []string{"active", "unknown"}, false},
		"a snapshot after it": {
			snapshot(10, active).add(true, 20, slices.Concat(schema, []timeline.Row{active})...), []string{"active", "unknown", "active"}, true,
		},
		"no schema": {new(files).xlog(10, put(orders, 1, "sent", "bob"), sending), []string{"sending"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			ledger := c.files.ledger()
			var got []string
			for _, change := range ledger.Changes(1) {
				got = append(got, change.Status.String())
			}
			if diff := cmp.Diff(c.want, got); diff != "" || ledger.Complete != c.complete {
				t.Errorf("complete %t (-want +got)\n%s", ledger.Complete, diff)
			}
		})
	}
}

func TestANodeWithoutVshardHasNoLedger(t *testing.T) {
	if new(files).add(true, 10, schema[0], schema[2]).xlog(10, put(orders, 1, "active")).ledger() != nil {
		t.Error("a defined space was taken for _bucket")
	}
}

type memory map[string][]byte

func (m memory) Get(key []byte) ([]byte, bool) { value, ok := m[string(key)]; return value, ok }
func (m memory) Set(key, value []byte)         { m[string(key)] = slices.Clone(value) }
func (m memory) Delete(key []byte)             { delete(m, string(key)) }
func (m memory) Clear()                        { clear(m) }
func (m memory) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield([]byte(key), m[key]) {
				return
			}
		}
	}
}

func TestByKeyFollowsTuplesBetweenBuckets(t *testing.T) {
	base := []timeline.Row{put(orders, 1, "", 7), put(orders, 2, "", 7), put(orders, 3, "", 8)}
	for name, c := range map[string]struct {
		rows []timeline.Row
		want []string
	}{
		"deleted":        {[]timeline.Row{{Type: timeline.Delete, Space: orders, Key: pack(1)}}, []string{"[2]"}},
		"replaced away":  {[]timeline.Row{put(orders, 2, "", 8)}, []string{"[1]"}},
		"updated into":   {[]timeline.Row{update(orders, 3, 1, list{"=", 3, 7})}, []string{"[1]", "[2]", "[3]"}},
		"another update": {[]timeline.Row{update(orders, 3, 1, list{"=", 2, 7})}, []string{"[1]", "[2]"}},
		"truncated":      {[]timeline.Row{put(wal.TruncateSpace, orders, 1), put(orders, 4, "", 7)}, []string{"[4]"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := snapshot(10, base...).xlog(10, c.rows...)
			var got []string
			selected := Selection{Buckets: map[vshard.BucketID]bool{7: true}, Keys: map[wal.Subject]bool{}}
			for _, key := range f.ledger().Reassigned {
				selected.Keys[key] = true
			}
			for ofKey := range ByKey([]*Ledger{f.ledger()}, f, func() Store { return memory{} }, selected) {
				if last := ofKey.Entries[len(ofKey.Entries)-1]; last.After.Tuple != nil && last.Bucket == 7 {
					got = append(got, ofKey.Key.String())
				}
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got)\n%s", diff)
			}
		})
	}
}
