package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
)

// mistakenShop is a node that pays 1 and deletes 2 in one transaction, deletes 3, writes 2 anew, and truncates.
func mistakenShop(t *testing.T) string {
	return testcase.Tree{
		"shop-a/0.snap": w.Snap(1, "{}", w.A{1, "new", 10}, w.A{2, "=1+1", -20}, w.A{3, "new", 30, w.M{"gift", true}}),
		"shop-a/0.xlog": w.Xlog(1, "{}", w.Rows(1, 1,
			setStatus(1, "paid").With(0x08, 0), w.Delete(w.Orders, 2).With(0x08, 1, 0x09, 1),
			w.Delete(w.Orders, 3),
			w.Insert(w.Orders, 2, "again", 21),
			w.Upsert(330, w.A{w.Orders, 1}, w.A{"+", 2, 1}),
			w.Insert(w.Orders, 1, "after the truncate", 11))),
	}.Write(t)
}

func TestSalvageOfARangeAndItsReverse(t *testing.T) {
	type line struct {
		Status, Type string
		Key          [1]int
	}
	dir := mistakenShop(t)
	for flags, want := range map[string][]line{
		"--lsn 1-3":                         {{"restore", "UPDATE", [1]int{1}}, {"restore", "DELETE", [1]int{2}}, {"restore", "DELETE", [1]int{3}}},
		"--lsn 2-4":                         {{"manual", "DELETE", [1]int{2}}, {"restore", "DELETE", [1]int{3}}, {"conflict", "INSERT", [1]int{2}}},
		"--since 16:00:03 --until 16:00:03": {{"restore", "DELETE", [1]int{3}}},
		"--lsn 5- --space orders":           {{"manual", "UPSERT", [1]int{w.Orders}}, {"restore", "INSERT", [1]int{1}}},
		"--lsn 5 --undo":                    {{"restore", "REPLACE", [1]int{2}}, {"conflict", "REPLACE", [1]int{1}}},
		"--lsn 5- --undo":                   {{"restore", "DELETE", [1]int{1}}, {"restore", "REPLACE", [1]int{2}}, {"restore", "REPLACE", [1]int{1}}},
		"--lsn 3 --undo":                    {{"conflict", "REPLACE", [1]int{3}}},
	} {
		got := decodeLines[line](t, succeed(t, append([]string{"salvage", dir}, strings.Fields(flags)...)...))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", flags, diff)
		}
	}
}

func TestXlogSelectPrintsTuplesAsTheyWere(t *testing.T) {
	dir := mistakenShop(t)
	for flags, want := range map[string]string{
		"--format csv --at {}":       "id,status,total,4\n1,new,10,\n2,'=1+1,-20,\n3,new,30,\"{\"\"gift\"\":true}\"\n",
		"--format csv --at 16:00:04": "id,status,total\n1,paid,10\n2,again,21\n",
		"--format csv --at {1:5}":    "id,status,total\n",
		"--format csv":               "id,status,total\n1,after the truncate,11\n",
		"--key 1 --at {1:3}":         `{"space":"orders","key":[1],"tuple":[1,"paid",10],"fields":["id","status","total"]}` + "\n",
	} {
		if got := succeed(t, append([]string{"xlog", "select", dir, "--space", "orders"}, strings.Fields(flags)...)...); got != want {
			t.Errorf("%s:\n%s\nwant\n%s", flags, got, want)
		}
	}
}

func TestXlogSelectWarnsOfTuplesThatNoFileHolds(t *testing.T) {
	dir := testcase.Tree{
		"shop-a/0.snap": w.Snap(1, "{}", w.A{1, "new", 10}),
		"shop-a/5.xlog": w.Xlog(1, "{1: 5}", w.Rows(1, 6, w.Insert(w.Orders, 2, "new", 20))),
	}.Write(t)
	got := call(t, "xlog", "select", dir, "--space", "orders")
	if mustMention(t, got.stderr, "tuples may be lacking"); strings.Count(got.stdout, "\n") != 1 {
		t.Errorf("a tuple from before the missing rows is printed:\n%s", got.stdout)
	}
}
