package wal_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/internal/dev/waltest/indexed"
	"github.com/replforensics/replforensics/internal/evidence/walrows"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

func scanAll(t *testing.T, contents ...[]byte) (files []*timeline.WALFile, open wal.Opener) {
	t.Helper()
	stored := indexed.New(t, walrows.Budget, contents...)
	return stored.Files, stored.Rows
}

type opener wal.Opener

func (o opener) Rows(file *timeline.WALFile) timeline.Rows { return o(file) }

func TestReplayKnowsWhatItCannotTell(t *testing.T) {
	snap, empty := w.Snap(1, "{1: 5}", w.A{1, "new", 10}), w.Snap(1, "{1: 5}")
	add := w.Update(w.Orders, w.A{1}, w.A{"+", 3, 1})
	next := func(requests ...w.Request) []byte { return w.Xlog(1, "{1: 5}", w.Rows(1, 6, requests...)) }
	makeSync := w.Update(wal.SpaceSpace, w.A{w.Orders}, w.A{"=", 6, w.M{"is_sync", true}})
	alterKey := func(parts ...any) w.Request {
		return w.Replace(wal.IndexSpace, w.Orders, 0, "pk", "tree", w.M{"unique", true}, w.A(parts))
	}
	byAmount := alterKey(w.A{2, "unsigned"})
	const unknown = "unknown"
	for name, c := range map[string]struct {
		files [][]byte
		want  string
	}{
		"from a snapshot":                    {[][]byte{next(add, add), snap}, `[1, "new", 12]`},
		"absent":                             {[][]byte{empty, next(add)}, "null"},
		"a cut snapshot":                     {[][]byte{empty[:len(empty)-len(w.End)], next(add)}, unknown},
		"two copies of a file":               {[][]byte{snap, next(add), next(add, add)}, `[1, "new", 12]`},
		"a missing file":                     {[][]byte{snap, w.Xlog(1, "{1: 9}", w.Rows(1, 10, add))}, unknown},
		"a bad block":                        {[][]byte{snap, w.Xlog(1, "{1: 5}", []byte(strings.Repeat("\xd5\xba\x0b?", 9)), w.Rows(1, 7, add))}, unknown},
		"a write after a gap":                {[][]byte{snap, w.Xlog(1, "{1: 9}", w.Rows(1, 10, w.Replace(w.Orders, 1, "paid", 0), add))}, `[1, "paid", 1]`},
		"a later snapshot":                   {[][]byte{snap, w.Snap(1, "{1: 9}", w.A{1, "old", 0}), w.Xlog(1, "{1: 9}", w.Rows(1, 10, add))}, `[1, "old", 1]`},
		"truncated":                          {[][]byte{snap, next(w.Upsert(wal.TruncateSpace, w.A{w.Orders, 1}, w.A{"+", 2, 1}), add)}, "null"},
		"dropped":                            {[][]byte{snap, next(w.Delete(wal.SpaceSpace, w.Orders))}, "null"},
		"made in an xlog":                    {[][]byte{next(createOrders, keyedBy(w.A{0, "unsigned"}), w.Upsert(w.Orders, w.A{1, 2}, w.A{"+", 2, 1}))}, "[1, 2]"},
		"rolled back":                        {[][]byte{snap, next(add, w.Synchro(timeline.Rollback, 1, 6))}, `[1, "new", 10]`},
		"a later rollback":                   {[][]byte{snap, next(add, w.Delete(w.Orders, 2), w.Synchro(timeline.Rollback, 1, 7))}, `[1, "new", 11]`},
		"promoted past":                      {[][]byte{snap, next(add.With(0x09, 6), w.Synchro(timeline.Promote, 1, 5))}, `[1, "new", 10]`},
		"still waiting":                      {[][]byte{snap, next(add, add.With(0x09, 6), add)}, `[1, "new", 11]`},
		"a whole transaction rolled back":    {[][]byte{snap, next(add.With(0x08, 0), add.With(0x08, 1, 0x09, 7), w.Synchro(timeline.Rollback, 1, 7), add)}, `[1, "new", 11]`},
		"waiting unmarked":                   {[][]byte{snap, next(add, makeSync, add)}, `[1, "new", 11]`},
		"primary index dropped":              {[][]byte{snap, next(w.Delete(wal.IndexSpace, w.Orders, 0))}, "null"},
		"the key has moved to another field": {[][]byte{w.Snap(1, "{1: 5}", w.A{7, "new", 1}), next(byAmount)}, unknown},
		"the key was another tuple's":        {[][]byte{snap, next(byAmount)}, unknown},
		"written under the new key":          {[][]byte{snap, next(byAmount, w.Replace(w.Orders, 7, "new", 1))}, `[7, "new", 1]`},
		"a new key for an empty space":       {[][]byte{empty, next(byAmount, w.Delete(w.Orders, 2))}, "null"},
		"a wider type for the key":           {[][]byte{snap, next(alterKey(w.A{0, "integer"}), add)}, `[1, "new", 11]`},
		"confirmed":                          {[][]byte{snap, next(add.With(0x09, 6), w.Synchro(timeline.Confirm, 1, 6), add, w.Synchro(timeline.Promote, 1, 6))}, `[1, "new", 12]`},
	} {
		files, open := scanAll(t, c.files...)
		history := wal.HistoryOf(&timeline.Node{WAL: files})
		replay := history.Replay(opener(open), wal.Options{Track: func(*wal.Space, wal.Key) bool { return true }})
		changes := slices.Collect(replay.Changes())
		got := unknown
		if state := replay.State(w.Orders, wal.Key(w.Pack(w.A{1}))); state.Known {
			got = state.Tuple.String()
		}
		if got != c.want || len(changes) == 0 {
			t.Errorf("%s: %s after %d changes, want %s", name, got, len(changes), c.want)
		}
	}
}

func TestKeysFollowTheirCollation(t *testing.T) {
	for _, c := range []struct {
		id               int
		locale, strength string
		a, b             string
		equal            bool
	}{
		{2, "", "primary", "José", "jose", true},
		{2, "", "primary", "Пётр", "петр", true},
		{2, "", "primary", "Straße", "STRASSE", true},
		{2, "", "primary", "jose", "josh", false},
		{2, "", "primary", "a-b", "ab", false},
		{1, "", "", "José", "josé", false},
		{200, "sv", "primary", "Malmö", "MALMÖ", true},
		{200, "sv", "primary", "Malmö", "Malmo", false},
		{201, "fr", "secondary", "Élan", "élan", true},
		{201, "fr", "secondary", "élan", "elan", false},
	} {
		files, open := scanAll(t, w.Xlog(1, "{}", w.Rows(1, 1,
			w.Insert(wal.CollationSpace, c.id, "name", 1, "ICU", c.locale, w.M{"strength", c.strength}),
			createOrders, keyedBy(w.M{"field", 0, "type", "string", "collation", c.id}))))
		primary := wal.FinalSchema(files, open).Space(w.Orders).Primary()
		a, b := primary.AppendKey(nil, w.Pack(w.A{c.a})), primary.AppendKey(nil, w.Pack(w.A{c.b}))
		if bytes.Equal(a, b) != c.equal || !primary.Comparable() {
			t.Errorf("%+v: keys %v and %v", c, wal.Key(a), wal.Key(b))
		}
	}
}
