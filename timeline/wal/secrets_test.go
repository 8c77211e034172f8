package wal_test

import (
	"testing"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

func TestFieldsNamedAsCredentialsAreMaskedButForTheKey(t *testing.T) {
	const sessions = 600
	schema := wal.NewSchema()
	format := w.A{w.M{"name", "token"}, w.M{"name", "user"}, w.M{"name", "password"}}
	schema.Apply(&timeline.Row{Type: timeline.Insert, Space: wal.SpaceSpace, Tuple: w.Pack(w.A{sessions, 1, "sessions", "memtx", 0, w.M{}, format})})
	schema.Apply(&timeline.Row{Type: timeline.Insert, Space: wal.IndexSpace, Tuple: w.Pack(w.A{sessions, 0, "pk", "tree", w.M{"unique", true}, w.A{w.A{0, "string"}}})})

	row := schema.Masked(&timeline.Row{
		Type: timeline.Upsert, Space: sessions, IndexBase: 1, Tuple: w.Pack(w.A{"t1", "ann", "secret", "more"}),
		Ops: w.Pack(w.A{w.A{"=", 2, "bob"}, w.A{"=", 3, "secret"}, w.A{":", "password", 1, 2, "secret"}, w.A{"=", -2, "secret"}}),
	})
	const want = `["t1", "ann", "***", "more"][["=", 2, "bob"], ["=", 3, "***"], [":", "password", "***"], ["=", -2, "***"]]`
	if got := wal.Value(row.Tuple).String() + wal.Value(row.Ops).String(); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for _, path := range []string{"password.old", "password[1]", ".password", `["password"]`, "[3]", "[3].old", "renamed"} {
		row := schema.Masked(&timeline.Row{Type: timeline.Update, Space: sessions, Ops: w.Pack(w.A{w.A{"=", path, "secret"}})})
		if got := wal.Value(row.Ops).Field(0).Field(2).Str(); got != "***" {
			t.Errorf("a write to %s shows %q", path, got)
		}
	}
}
