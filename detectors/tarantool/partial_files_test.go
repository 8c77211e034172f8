package tarantool_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/timeline/wal"
)

func TestATupleThatACopyLacksIsNotHiddenByANewPrimaryKey(t *testing.T) {
	twoParts := []any{w.Orders, 0, "primary", "tree", w.M{"unique", true}, w.A{w.A{0, "unsigned"}, w.A{1, "unsigned"}}}
	snapOfB := func(tuples ...w.A) []byte {
		rows := []w.Request{w.Replace(wal.IndexSpace, twoParts...)}
		for _, tuple := range tuples {
			rows = append(rows, w.Insert(w.Orders, tuple...))
		}
		return slices.Concat([]byte(strings.TrimSuffix(string(w.Snap(2, "{1: 8}")), w.End)), w.Rows(0, 20, rows...), []byte(w.End))
	}
	leaves, widen, last := w.Delete(wal.ClusterSpace, 3), w.Replace(wal.IndexSpace, twoParts...), w.Insert(w.Orders, 9, 9, 0)
	for name, c := range map[string]struct {
		rows []w.Request
		onB  []w.A
	}{
		"a new tuple shares its first field": {[]w.Request{leaves, widen, w.Insert(w.Orders, 5, 2, 0), last}, []w.A{{5, 2, 0}}},
		"it is written under the old key":    {[]w.Request{leaves, add(5), widen, last}, nil},
	} {
		tree := with(without(story(nil, nil, followsA, readOnly), "b/5"), testcase.Tree{
			"a/5.snap": w.Snap(1, "{1: 5}", w.A{5, 1, 0}), "a/5.xlog": w.Xlog(1, "{1: 5}", w.Rows(1, 6, c.rows...)),
			"b/8.snap": snapOfB(c.onB...), "b/8.xlog": w.Xlog(2, "{1: 8}", w.Rows(1, 9, last)),
		})
		if got := outline(inmemory.Analyze(t, tree, replforensics.Signatures())); got != "unknown" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestRowsBeforeTheFirstXlogMayHaveWrittenAKeyThatItLacks(t *testing.T) {
	onA := slices.Concat(w.Rows(1, 6, w.Replace(w.Orders, 4, "new", 1)), w.Rows(2, 1, add(4)), w.Rows(1, 7, add(4)), w.Rows(2, 2, add(4)))
	tree := with(without(story(nil, nil, followsA, writable), "b/5"), testcase.Tree{
		"a/5.xlog": w.Xlog(1, "{1: 5}", onA), "b/8.xlog": w.Xlog(2, "{1: 5, 2: 3}", w.Rows(2, 4, add(1), add(7))),
	})
	if got := outline(inmemory.Analyze(t, tree, replforensics.Signatures())); got != "unknown" {
		t.Error(got)
	}
}

func TestALossThatIsInNoXlogCitesTheEndsOfTheFiles(t *testing.T) {
	later := w.Rows(2, 3, add(1))
	tree := with(without(story(nil, nil, followsA, writable), "a/5", "b/5"), testcase.Tree{
		"a/7.snap": w.Snap(1, "{1: 5, 2: 2}", base...), "a/7.xlog": w.Xlog(1, "{1: 5, 2: 2}", later),
		"b/9.snap": w.Snap(2, "{1: 7, 2: 2}", base[0]), "b/9.xlog": w.Xlog(2, "{1: 7, 2: 2}", later),
	})
	findings := inmemory.Analyze(t, tree, replforensics.Signatures()).Findings
	if len(findings) == 0 || findings[0].Detector != "tarantool-lost-wal-tail" || len(findings[0].Evidence) < 2 {
		t.Errorf("%+v", findings)
	}
}
