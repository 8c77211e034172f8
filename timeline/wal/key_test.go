package wal_test

import (
	"bytes"
	"slices"
	"testing"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline/wal"
)

func TestAFileIsSkippedOnlyIfItCannotHoldTheKey(t *testing.T) {
	byID, bySecondField := ordersSchema(), schemaOf(createOrders, keyedBy(w.A{1, "unsigned"}))
	tenToTwenty := []w.Request{w.Insert(w.Orders, 15, 99), w.Delete(w.Orders, 10), w.Update(w.Orders, w.A{20}, w.A{"=", 1, 0})}
	for name, c := range map[string]struct {
		schema *wal.Schema
		rows   []w.Request
		key    any
		want   bool
	}{
		"below":                 {byID, tenToTwenty, 9, false},
		"the lowest":            {byID, tenToTwenty, 10, true},
		"the highest":           {byID, tenToTwenty, 20, true},
		"above":                 {byID, tenToTwenty, 21, false},
		"a key that is text":    {byID, tenToTwenty, "a", true},
		"a negative key":        {byID, tenToTwenty, -1, true},
		"stored as a float":     {byID, []w.Request{w.Insert(w.Orders, 1), w.Insert(w.Orders, 7.0)}, 7, true},
		"an upsert":             {byID, []w.Request{w.Upsert(w.Orders, w.A{7}, w.A{"=", 1, 0})}, 7, true},
		"keyed by a later part": {bySecondField, tenToTwenty, 99, true},
		"no known index":        {schemaOf(createOrders), tenToTwenty, 99, true},
	} {
		summary, err := xlog.Scan(bytes.NewReader(w.Xlog(1, "{}", w.Rows(1, 1, c.rows...))), blockLimit)
		if err != nil {
			t.Fatal(err)
		}
		primary := c.schema.Space(w.Orders).Primary()
		key := wal.Key(primary.AppendRequestKey(nil, w.Pack(w.A{c.key})))
		if got := primary.MayHold(slices.Values([]wal.Key{key}))(summary.File.Spaces[0]); got != c.want {
			t.Errorf("%s: MayHold = %t", name, got)
		}
	}
}
