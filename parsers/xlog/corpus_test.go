package xlog

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/replforensics/replforensics/internal/testcase"
)

func TestRowCountsOfEveryRelease(t *testing.T) {
	folder := testcase.Corpus(t, "public", "tarantool")
	manifest, err := os.Open(filepath.Join(folder, "MANIFEST.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	defer manifest.Close()
	table := csv.NewReader(manifest)
	table.Comma = '\t'
	records, err := table.ReadAll()
	if err != nil || len(records) < 2 {
		t.Fatalf("%d records, %v", len(records), err)
	}
	for _, record := range records[1:] {
		cell := func(name string) string { return record[slices.Index(records[0], name)] }
		data, err := os.ReadFile(filepath.Join(folder, cell("file")))
		if err != nil {
			t.Fatal(err)
		}
		ours := cell("type") == "XLOG" || cell("type") == "SNAP"
		if Sniff(data) != ours {
			t.Errorf("%s: Sniff = %v", cell("file"), !ours)
		}
		if !ours {
			continue
		}
		summary := mustScan(t, data)
		if got := strconv.FormatInt(summary.File.Rows, 10); got != cell("rows_3.2.1") {
			t.Errorf("%s: %s rows, want %s", cell("file"), got, cell("rows_3.2.1"))
		}
		if summary.File.Closed != (cell("ending") == "eof") || len(summary.Damage) > 0 {
			t.Errorf("%s: closed %v, damage %q, want %s", cell("file"), summary.File.Closed, summary.Damage, cell("ending"))
		}
	}
}
