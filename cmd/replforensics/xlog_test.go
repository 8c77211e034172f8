package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
)

func decodeLines[T any](t *testing.T, output string) (values []T) {
	t.Helper()
	for line := range strings.Lines(output) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		values = append(values, value)
	}
	return values
}

func mustMention(t *testing.T, output string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("no %q in:\n%s", part, output)
		}
	}
}

func setStatus(id int, status string) w.Request {
	return w.Update(w.Orders, w.A{id}, w.A{"=", 2, status})
}

// forkedPair is two nodes after shop-a lost its rows from LSN 3 on, restarted and wrote others.
func forkedPair(lost, reused []w.Request) testcase.Tree {
	start := []w.A{{1, "new", 10}, {2, "new", 20}, {3, "new", 30}}
	shared := w.Rows(1, 1, w.Insert(w.Orders, 4, "new", 40), w.Update(w.Orders, w.A{1}, w.A{"+", 3, 1}))
	var later []byte
	for i, request := range reused {
		later = append(later, w.Block(request.Encode(1, 3+i, 100))...)
	}
	return testcase.Tree{
		"shop-a/0.snap": w.Snap(1, "{}", start...), "shop-b/0.snap": w.Snap(2, "{}", start...),
		"shop-a/0.xlog": w.Xlog(1, "{}", shared), "shop-a/2.xlog": w.Xlog(1, "{1: 2}", later),
		"shop-b/0.xlog": w.Xlog(2, "{}", shared, w.Rows(1, 3, lost...)),
	}
}

func smallFork() testcase.Tree {
	return forkedPair([]w.Request{setStatus(1, "paid"), w.Delete(w.Orders, 2)}, []w.Request{setStatus(1, "cancelled")})
}

func TestXlogCatFilters(t *testing.T) {
	dir := smallFork().Write(t)
	type row struct {
		Node, Type string
		LSN        int
	}
	for flags, want := range map[string]string{
		"--node shop-b --lsn 3-":             "[{shop-b UPDATE 3} {shop-b DELETE 4}]",
		"--lsn 1 --space orders --origin 1":  "[{shop-a INSERT 1} {shop-b INSERT 1}]",
		"--since 16:00:04":                   "[{shop-a UPDATE 3} {shop-b DELETE 4}]",
		"--until 16:00:01 --node shop-a":     "[{shop-a INSERT 1}]",
		"--space 272":                        "[{shop-a INSERT 1} {shop-b INSERT 1}]",
		"--space _schema,600 --no-snapshots": "[]",
		"--origin 2":                         "[]",
	} {
		output := succeed(t, append([]string{"xlog", "cat", dir, "--format", "jsonl"}, strings.Fields(flags)...)...)
		if got := fmt.Sprint(decodeLines[row](t, output)); got != want {
			t.Errorf("%s: %s, want %s", flags, got, want)
		}
	}
}

func TestXlogCatNamesFieldsAndDamage(t *testing.T) {
	header, first := w.Header("XLOG", 1, "{}"), w.Rows(1, 1, w.Insert(w.Orders, 4, "\x1b[2Jnew", 40))
	last := w.Rows(1, 3, setStatus(4, "paid"))
	dir := testcase.Tree{
		"shop-a/0.snap": w.Snap(1, "{}"),
		"shop-a/0.xlog": slices.Concat(header, first, make([]byte, 40), last, last[:25]),
	}.Write(t)
	bad := len(header) + len(first)
	torn := fmt.Sprint("ends inside a record at offset ", bad+40+len(last))
	got := call(t, "xlog", "cat", dir)
	mustMention(t, got.stdout, `INSERT orders [id: 4, status: "\x1b[2Jnew", total: 40]`+fmt.Sprintf("\n! DAMAGE: the bytes from offset %d to %d", bad, bad+40),
		`2026-03-02T16:00:03.000Z  1:3`, `UPDATE orders [id: 4] ops [status = "paid"]`, torn)
	mustMention(t, call(t, "xlog", "cat", dir, "--format", "jsonl").stderr, fmt.Sprint("shop-a/0.xlog: no block marker at offset ", bad), torn)
}

func TestXlogCatCountsTheRowsOfEveryRelease(t *testing.T) {
	folder := testcase.Corpus(t, "public", "tarantool")
	manifest, err := os.ReadFile(filepath.Join(folder, "MANIFEST.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	table := csv.NewReader(strings.NewReader(string(manifest)))
	table.Comma = '\t'
	records, err := table.ReadAll()
	if err != nil || len(records) < 2 {
		t.Fatalf("%d records, %v", len(records), err)
	}
	for _, record := range records[1:] {
		cell := func(name string) string { return record[slices.Index(records[0], name)] }
		got := call(t, "xlog", "cat", filepath.Join(folder, cell("file")), "--format", "jsonl")
		rows := strconv.Itoa(len(decodeLines[struct{}](t, got.stdout)))
		if ours := cell("type") == "XLOG" || cell("type") == "SNAP"; ours != (got.exit == 0) || ours && rows != cell("rows_3.2.1") {
			t.Errorf("%s: exit %d and %s rows, want %s: %s", cell("file"), got.exit, rows, cell("rows_3.2.1"), got.stderr)
		}
	}
}

func diffRanges(t *testing.T, files testcase.Tree) (ranges []string) {
	t.Helper()
	type line struct {
		Kind, Status     string
		Origin, From, To int
		Holders          [][]string
		MissingOn        []string `json:"missing_on"`
	}
	for _, l := range decodeLines[line](t, succeed(t, "xlog", "diff", files.Write(t), "--format", "jsonl")) {
		if l.Kind == "range" {
			ranges = append(ranges, fmt.Sprintf("%d:%d-%d %s %v %v", l.Origin, l.From, l.To, l.Status, l.Holders, l.MissingOn))
		}
	}
	return ranges
}

func TestXlogDiffRanges(t *testing.T) {
	one, two := w.Delete(w.Orders, 1), w.Delete(w.Orders, 2)
	for name, c := range map[string]struct {
		files testcase.Tree
		want  []string
	}{
		"a fork": {smallFork(), []string{
			"1:1-2 shared [[shop-a shop-b]] []", "1:3-3 different [[shop-a] [shop-b]] []", "1:4-4 missing [[shop-b]] [shop-a]",
		}},
		"origins interleave differently, and encodings differ": {testcase.Tree{
			"shop-a/0.snap": w.Snap(1, "{}"), "shop-a/0.xlog": w.Xlog(1, "{}", w.Rows(1, 1, one), w.Rows(2, 1, two), w.Rows(0, 1, one)),
			"shop-b/0.snap": w.Snap(2, "{}"), "shop-b/0.xlog": w.Xlog(2, "{}", w.Rows(2, 1, w.Delete(w.Orders, w.Hex("cd 0002"))), w.Rows(1, 1, one)),
		}, []string{"1:1-1 shared [[shop-a shop-b]] []", "2:1-1 shared [[shop-a shop-b]] []"}},
		"old xlogs are gone": {testcase.Tree{
			"shop-a/5.snap": w.Snap(1, "{1: 5}"), "shop-a/5.xlog": w.Xlog(1, "{1: 5}", w.Rows(1, 6, one, two)),
			"shop-b/6.snap": w.Snap(2, "{1: 6}"), "shop-b/6.xlog": w.Xlog(2, "{1: 6}", w.Rows(1, 7, two)), "shop-b/9.snap": w.Snap(2, "{1: 9}"),
		}, []string{"1:1-5 uncompared [] []", "1:6-6 uncompared [[shop-a]] []", "1:7-7 shared [[shop-a shop-b]] []", "1:8-9 missing [] [shop-a]"}},
		"another replica set has an origin 1 too": {testcase.Tree{
			"shop-a/0.snap": w.Snap(1, "{}"), "shop-a/0.xlog": w.Xlog(1, "{}", w.Rows(1, 1, one)),
			"shop-b/0.snap": w.Snap(2, "{}"), "shop-b/0.xlog": w.Xlog(2, "{}", w.Rows(1, 1, one)),
			"bank-a/0.snap": w.Snap(11, "{}"), "bank-a/0.xlog": w.Xlog(11, "{}", w.Rows(1, 1, two)),
		}, []string{"1:1-1 shared [[shop-a shop-b]] []"}},
		"a file was copied twice as it grew": {testcase.Tree{
			"shop-a/0.snap": w.Snap(1, "{}"), "shop-a/0.xlog": w.Xlog(1, "{}", w.Rows(1, 1, one, two)), "shop-a/0.xlog.1": w.Xlog(1, "{}", w.Rows(1, 1, one)),
			"shop-b/0.snap": w.Snap(2, "{}"), "shop-b/0.xlog": w.Xlog(2, "{}", w.Rows(1, 1, one, two)),
		}, []string{"1:1-2 shared [[shop-a shop-b]] []"}},
	} {
		if diff := cmp.Diff(c.want, diffRanges(t, c.files)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestXlogDiffShowsBothRows(t *testing.T) {
	mustMention(t, succeed(t, "xlog", "diff", smallFork().Write(t)),
		`1:3  shop-a  UPDATE orders [id: 1] ops [status = "cancelled"]  (shop-a/2.xlog @ `,
		`     shop-b  UPDATE orders [id: 1] ops [status = "paid"]  (shop-b/0.xlog @ `,
		"LSNs: 1 different, 1 missing, 2 shared, 0 uncompared")
}

func TestHistoryOfAKey(t *testing.T) {
	files := smallFork()
	// A slow clock must not put a copy before its original.
	files["shop-b/0.xlog"] = w.Xlog(2, "{}", w.Block(w.Insert(w.Orders, 4, "new", 40).Encode(1, 1, 0.9)), w.Rows(1, 2, setStatus(4, "paid")))
	type entry struct{ Node, What string }
	want := []entry{
		{"shop-a", `wrote 1:1 INSERT orders [4, "new", 40]`},
		{"shop-b", `from shop-a: 1:1 INSERT orders [4, "new", 40]`},
		{"shop-b", `from shop-a: 1:2 UPDATE orders [4] ops [["=", 2, "paid"]] → [4, "paid", 40]`},
		{"shop-a", `in the end it holds [4, "new", 40]`},
		{"shop-b", `in the end it holds [4, "paid", 40]`},
	}
	got := decodeLines[entry](t, succeed(t, "history", files.Write(t), "--key", "orders:4", "--format", "jsonl"))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// rowCommands each print the status "cancelled" of smallFork.
var rowCommands = []string{
	"xlog cat", "xlog cat --format jsonl", "xlog diff", "xlog diff --format jsonl",
	"history --key orders:1", "history --key orders:1 --format jsonl", "salvage --finding tarantool-lost-wal-tail",
	"salvage --node shop-a --lsn 3 --undo", "xlog select --node shop-a --space orders", "xlog select --node shop-a --space orders --format csv",
}

func TestRowCommandsAnswerAfterTheFilesAreGone(t *testing.T) {
	dir, index := smallFork().Write(t), filepath.Join(t.TempDir(), "index")
	var before []string
	for _, args := range rowCommands {
		before = append(before, succeed(t, append(strings.Fields(args), dir, "--index", index)...))
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	for i, args := range rowCommands {
		mustMention(t, before[i], "cancelled")
		if diff := cmp.Diff(before[i], succeed(t, append(strings.Fields(args), "--index", index)...)); diff != "" {
			t.Errorf("%s (-before +after):\n%s", args, diff)
		}
	}
}

func TestRowCommandsRedact(t *testing.T) {
	files := smallFork()
	files["shop-b/0.xlog"] = append(files["shop-b/0.xlog"], "junk that makes a warning"...)
	dir := files.Write(t)
	for _, args := range rowCommands {
		got := call(t, append(strings.Fields(args), dir, "--redact")...)
		mustMention(t, got.stdout, "data-")
		for _, secret := range []string{"cancelled", fmt.Sprintf("%x", "cancelled"), "shop-", "orders", "total"} {
			if strings.Contains(got.stdout+got.stderr, secret) {
				t.Errorf("%s shows %q:\n%s%s", args, secret, got.stdout, got.stderr)
			}
		}
	}
}

func TestRowCommandsNameTheMistake(t *testing.T) {
	dir := smallFork().Write(t)
	for args, want := range map[string]string{
		"xlog":                                 `"xlog cat PATH..."`,
		"xlog cat --space order":               `no space "order"; the input has orders`,
		"xlog cat --node shop":                 "shop-a and shop-b",
		"xlog cat --lsn 9-3":                   "ends before it starts",
		"xlog cat --origin 32":                 "end at 31",
		"xlog cat --since 16:01 --until 16:00": "--until is before --since",
		"history":                              "name one subject",
		"history --bucket 1 --shard a/0":       "name one subject",
		"history --shard products":             "INDEX/N",
		"history --key orders":                 "SPACE:KEY",
		"history --key order:1":                "the input has orders",
		"history --key orders:abc":             "has the type unsigned",
		"history --key orders:[1,2]":           "has 1 part, not 2",
		"history --key orders:99":              "no row in the input has the key “99”",
		"salvage --data zz":                    "no data \"zz\"",
		"salvage --undo":                       "the start of a range",
		"salvage --lsn 3":                      "say whose with --node",
		"salvage --lsn 3 --finding x":          "in place of",
		"salvage --node shop-a --lsn 90-":      "no write",
		"xlog select":                          "--space NAME",
		"xlog select --node shop-a --space orders --at {1:90}": "end at {1: 3}",
		"salvage --finding zz":                                 "(tarantool-lost-wal-tail)",
		"salvage --finding x --format lua --redact":            "tokens",
		"salvage --finding tarantool-lost-wal-tail --side old": `only "lost" and "reused"`,
	} {
		if got := call(t, append(strings.Fields(args), dir)...); got.exit != 2 || got.stdout != "" || !strings.Contains(got.stderr, want) {
			t.Errorf("%s: %+v; want exit 2 and %q", args, got, want)
		}
	}
	mustMention(t, call(t, "xlog", "diff", filepath.Join(dir, "shop-a")).stderr, "no peer for")
}
