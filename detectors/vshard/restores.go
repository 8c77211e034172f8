package vshard

import (
	"encoding/json"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/wal"
)

// spelledKey returns the key as its tuples have it, which a collation may not keep.
func (h *keyHistory) spelledKey() wal.Value {
	for _, w := range h.writes {
		if primary := w.Definition().Primary(); w.After.Tuple != nil && primary != nil {
			return primary.Extract(w.After.Tuple)
		}
	}
	return wal.Value(h.Key)
}

func (h *keyHistory) fact() rowFact {
	return rowFact{Space: h.Space, Key: wal.Key(h.spelledKey()), Bucket: h.bucket}
}

// name is the key in an account, with what the owner holds and what the missing write left where it was taken.
func (k *harmedKey) name() detectors.Key {
	last := k.missing[len(k.missing)-1]
	key := detectors.Key{SpaceID: last.Request.Space, Space: k.Space, Key: json.RawMessage(k.spelledKey().AppendJSON(nil)), Bucket: uint64(k.bucket)}
	add := func(in *instance, state wal.State) {
		if in == nil || !state.Known {
			return
		}
		held := detectors.Copy{Node: in.Name, Absent: state.Tuple == nil}
		if !held.Absent {
			held.Value = last.Definition().MaskedTuple(state.Tuple).Short()
		}
		key.Copies = append(key.Copies, held)
	}
	if add(k.owner, k.found); last.in != k.owner {
		add(last.in, k.stateAt(last.in, atEnd))
	}
	return key
}

// restores says what to write to the owners. Keys that one transaction wrote, and that one master owns, form a group.
func (a *audit) restores(keys []*harmedKey) (all []detectors.Restore) {
	if a.abridged {
		return nil
	}
	type transaction struct {
		owner *instance
		writeID
	}
	keys = slices.DeleteFunc(slices.Clone(keys), func(k *harmedKey) bool { return k.right })
	leaders, firstKeys := make([]int, len(keys)), map[transaction]int{}
	leaderOf := func(i int) int {
		for ; leaders[i] != i; i = leaders[i] {
			leaders[i] = leaders[leaders[i]]
		}
		return i
	}
	for i, k := range keys {
		leaders[i] = i
		for _, w := range k.missing {
			id := transaction{k.owner, writeID{w.in.set, wal.RowID{Origin: w.Row.Origin, LSN: w.Tx}}}
			if other, shared := firstKeys[id]; shared {
				leaders[leaderOf(i)] = leaderOf(other)
			} else if w.purpose == applied && w.Tx != 0 {
				firstKeys[id] = i
			}
		}
	}
	for i, k := range keys {
		restore := k.restore()
		restore.Group = 1 + leaderOf(i)
		all = append(all, restore)
	}
	return all
}

func (k *harmedKey) restore() detectors.Restore {
	restore := detectors.Restore{
		Space: k.Space, ShardIndex: bucket.ShardIndex(k.missing[0].in.Node), Key: k.spelledKey(), Bucket: uint64(k.bucket),
		Found: detectors.Held{Known: k.found.Known, Tuple: k.found.Tuple}, Wanted: detectors.Held{Known: k.wanted.Known, Tuple: k.wanted.Tuple},
	}
	switch {
	case k.twoInserts:
		restore.Reason = "two inserts took this key, with different tuples"
	case k.doubt:
		restore.Reason = "the input does not show whether the owner's state is the later one"
	case k.laterMaster != nil:
		restore.Reason = "the input lacks the xlogs of a later master, which may have replaced or deleted the row"
	case k.unordered:
		restore.Reason = "the input does not show in which order two masters took their writes to this key"
	}
	rows := k.missing
	if k.awaited != nil && !slices.Contains(rows, k.awaited) {
		rows = append(slices.Clone(rows), k.awaited)
	}
	for _, w := range rows {
		restore.Rows = append(restore.Rows, restoredRow(w.At, w.Row))
	}
	return restore
}

func restoredRow(at timeline.Place, row wal.RowID) detectors.RestoredRow {
	return detectors.RestoredRow{
		Node: at.Node.Name, Path: at.Source.Path, Offset: at.Offset, Ordinal: at.Ordinal, Origin: row.Origin, LSN: row.LSN, Time: at.Time,
	}
}
