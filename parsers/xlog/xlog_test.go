package xlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	w "github.com/replforensics/replforensics/internal/dev/waltest"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

const testLimit = 1 << 20

func mustScan(t testing.TB, data []byte) *Summary {
	t.Helper()
	summary, err := Scan(bytes.NewReader(data), testLimit)
	if err != nil {
		t.Fatal(err)
	}
	return summary
}

func lsns(r io.Reader, offset int64) (list []timeline.LSN) {
	reader := NewReader(r, offset, testLimit)
	for row := reader.Next(); row != nil; row = reader.Next() {
		list = append(list, row.LSN)
	}
	return list
}

func order(lsn int) []byte { return w.Rows(1, lsn, w.Insert(w.Orders, lsn, "new")) }

func zstdBlock(t testing.TB, rows ...[]byte) []byte {
	var frame bytes.Buffer
	encoder, err := zstd.NewWriter(&frame, zstd.WithWindowSize(2<<20))
	if err != nil {
		t.Fatal(err)
	}
	_, err = encoder.Write(bytes.Join(rows, nil))
	if err = errors.Join(err, encoder.Flush(), encoder.Close()); err != nil { // Flush leaves out the size, as Tarantool does
		t.Fatal(err)
	}
	block := w.Block(frame.Bytes())
	copy(block, zstdMarker)
	return block
}

func TestChecksum(t *testing.T) {
	if got := checksum([]byte("123456789")); got != 0x58E3FA20 {
		t.Errorf("checksum = %#x", got)
	}
}

func TestRows(t *testing.T) {
	ops := w.A{w.A{"+", 2, 1}}
	header := w.Header("XLOG", 1, "{}")
	data := slices.Concat(header, zstdBlock(t,
		w.Update(600, w.A{7}, ops...).With(0x08, 0, 0x40, w.A{"unknown"}).Encode(2, 10, 0.25),
		w.Request{Type: timeline.Nop}.With(0x08, 1).Encode(2, 11, 0),
		w.Request{Type: timeline.Nop, Body: w.M{0x10, 600}}.Encode(2, 12, 0),
		w.Upsert(601, w.A{8}, ops...).With(0x07, 1, 0x08, uint64(1<<64-7), 0x09, 1).Encode(0, 3, 0),
		w.Request{Type: 99, Body: w.M{0x36, "x"}}.Encode(2, 13, 0),
	))
	start, offset := timeline.Time(w.Epoch*time.Second), int64(len(header))
	reader := NewReader(bytes.NewReader(data), 0, testLimit)
	for i, want := range []timeline.Row{
		{Type: timeline.Update, Origin: 2, LSN: 10, TSN: 10, Continued: true, Time: start.Add(time.Second / 4), Space: 600, IndexBase: 1, Key: w.Pack(w.A{7}), Ops: w.Pack(ops)},
		{Type: timeline.Nop, Origin: 2, LSN: 11, TSN: 10, Continued: true, Time: start},
		{Type: timeline.Nop, Origin: 2, LSN: 12, TSN: 12, Time: start, Space: 600},
		{Type: timeline.Upsert, LSN: 3, TSN: 10, Time: start, Local: true, Flags: 1, Space: 601, IndexBase: 1, Tuple: w.Pack(w.A{8}), Ops: w.Pack(ops)},
		{Type: 99, Origin: 2, LSN: 13, TSN: 13, Time: start},
	} {
		got := reader.Next()
		if got == nil {
			t.Fatalf("only %d rows", i)
		}
		want.Offset, want.Ordinal, want.Body = offset, i, got.Body
		if diff := cmp.Diff(&want, got); diff != "" {
			t.Errorf("row %d (-want +got):\n%s", i, diff)
		}
	}
	if row := reader.Next(); row != nil {
		t.Errorf("a row too many: %+v", row)
	}
}

func TestHeader(t *testing.T) {
	text := "XLOG\n0.12\nServer: " + w.UUID(4) + "\nNew: key\nVClock: {0: 7, 1: 0, 31: 5}\nPrevVClock: {}\n\n"
	summary := mustScan(t, append([]byte(text), order(1)...))
	file := summary.File
	if file.Instance != w.UUID(4) || file.Start.String() != "{0: 7, 31: 5}" || file.End.String() != "{0: 7, 1: 1, 31: 5}" ||
		file.Previous == nil || file.Closed || file.Snapshot || len(summary.Damage) > 0 {
		t.Errorf("%+v", summary)
	}
}

func TestSniff(t *testing.T) {
	for head, want := range map[string]bool{
		"XLOG\n0.13\n": true, "SNAP\n0.12\n": true, "XL0G\n0.13\n": true, "XLOG\r\n0.13\r\n": true, "XLOG\n0": true,
		"": false, "SNAP": false, "VYLOG\n0.13\n": false, "RUN\n0.13\n": false, "INDEX\n0.13\n": false, "XLOG\nnotes on it": false,
	} {
		if Sniff([]byte(head)) != want {
			t.Errorf("Sniff(%q) = %v", head, !want)
		}
	}
}

func TestDamageIsNamedAndTheRestRead(t *testing.T) {
	header, end := w.Header("XLOG", 1, "{}"), []byte(w.End)
	start, second := slices.Concat(header, order(1)), len(header)+len(order(1))
	edited := func(data []byte, at int, with string) []byte {
		data = bytes.Clone(data)
		copy(data[at:], with)
		return data
	}
	around := func(bad []byte) []byte { return slices.Concat(start, bad, order(3), end) }
	headed := func(old, with string) []byte {
		return slices.Concat(bytes.Replace(header, []byte(old), []byte(with), 1), order(1), end)
	}
	for name, c := range map[string]struct {
		data    []byte
		message string
		offset  int
		rows    []timeline.LSN
	}{
		"torn marker":      {slices.Concat(start, order(2)[:2]), "ends inside a record", second, []timeline.LSN{1}},
		"torn head":        {slices.Concat(start, order(2)[:10]), "ends inside a record", second, []timeline.LSN{1}},
		"torn payload":     {slices.Concat(start, order(2)[:30]), "ends inside a record", second, []timeline.LSN{1}},
		"flipped byte":     {around(edited(order(2), 30, "\xff")), "wrong checksum", second, []timeline.LSN{1, 3}},
		"zero fill":        {around(make([]byte, 300_000)), "no block marker", second, []timeline.LSN{1, 3}},
		"zeroed tail":      {slices.Concat(start, make([]byte, 50)), "no block marker", second, []timeline.LSN{1}},
		"zeroed head":      {around(edited(make([]byte, 19), 0, plainMarker)), "malformed head", second, []timeline.LSN{1, 3}},
		"claims 4 GB":      {around(edited(order(2), 5, "\xff\xff\xff\xff")), "claims 4294967295 bytes, past the limit of 1048576 bytes (--max-xlog-block)", second, []timeline.LSN{1, 3}},
		"claims the rest":  {around(edited(order(2), 7, "\x10")), "runs past the end", second, []timeline.LSN{1, 3}},
		"bomb":             {around(zstdBlock(t, make([]byte, 64<<20))), "expands past the limit", second, []timeline.LSN{1, 3}},
		"not zstd":         {around(edited(order(2), 0, zstdMarker)), "cannot be decompressed", second, []timeline.LSN{1, 3}},
		"bad row":          {around(w.Block(order(2)[headSize:], []byte{0xc1})), "malformed row", second, []timeline.LSN{1, 2, 3}},
		"origin 32":        {around(w.Rows(32, 2, w.Delete(1, 1))), "malformed row", second, []timeline.LSN{1, 3}},
		"after the end":    {slices.Concat(start, end, w.Xlog(2, "{}", order(9))), "after the end marker", second + len(end), []timeline.LSN{1}},
		"bad vclock":       {headed("{}", "{32: 1}"), "no VClock", 0, []timeline.LSN{1}},
		"bad uuid":         {headed("-4000", "-4?00"), "no instance UUID", 0, []timeline.LSN{1}},
		"endless header":   {headed("\n\n", "\n?"), "no empty line", 0, []timeline.LSN{1}},
		"text-mode copy":   {headed("\n", "\r\n"), "binary mode", 0, []timeline.LSN{1}},
		"format of 1.5":    {headed("0.13", "0.11"), "not supported", 0, nil},
		"cut in a header":  {header[:30], "ends inside its header", 0, nil},
		"unknown revision": {headed("0.13", "0.19"), "not a known type", 0, []timeline.LSN{1}},
	} {
		t.Run(name, func(t *testing.T) {
			summary := mustScan(t, c.data)
			if len(summary.Damage) != 1 || !strings.Contains(summary.Damage[0], c.message) || !strings.Contains(summary.Damage[0], fmt.Sprint("at offset ", c.offset)) {
				t.Errorf("damage %q, want %q at offset %d", summary.Damage, c.message, c.offset)
			}
			if torn := strings.HasPrefix(name, "torn"); torn != (summary.File.TornAt > 0) || torn == (len(summary.File.Unreadable) > 0) {
				t.Errorf("torn at %d, unreadable %v", summary.File.TornAt, summary.File.Unreadable)
			}
			if got := lsns(iotest.OneByteReader(bytes.NewReader(c.data)), 0); !slices.Equal(got, c.rows) || summary.File.Rows != int64(len(got)) {
				t.Errorf("rows %v, of which Scan counts %d; want %v", got, summary.File.Rows, c.rows)
			}
		})
	}
}

func TestFalseHeadsCostBoundedWork(t *testing.T) {
	head := w.Block(make([]byte, testLimit))[:headSize]
	head[12] ^= 1
	data := slices.Concat(w.Header("XLOG", 1, "{}"), bytes.Repeat(head, 200_000))
	reader := NewReader(bytes.NewReader(data), 0, testLimit)
	if reader.Next() != nil || reader.wasted > 2*wasteFactor*int64(zstdWindow+len(data)) {
		t.Errorf("checked %d bytes in vain for a file of %d", reader.wasted, len(data))
	}
}

func TestScanReturnsTheReadersError(t *testing.T) {
	broken := io.MultiReader(bytes.NewReader(w.Header("XLOG", 1, "{}")), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := Scan(broken, testLimit); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("err = %v", err)
	}
}

func TestPartsEndBySizeAndAtPauses(t *testing.T) {
	big := w.Insert(w.Orders, strings.Repeat("x", 150_000))
	small := w.Insert(w.Orders, 1)
	summary := mustScan(t, w.Xlog(1, "{}",
		w.Block(big.Encode(1, 1, 0)), w.Block(big.Encode(1, 2, 1)),
		w.Block(small.Encode(1, 3, 2)), w.Block(small.Encode(1, 4, 301)),
		zstdBlock(t, small.Encode(1, 5, 601), small.Encode(1, 6, 600)),
	))
	var got []string
	for _, part := range summary.File.Parts {
		got = append(got, fmt.Sprint(part.Rows, " ", part.Last.Sub(part.First), " ", part.Start))
	}
	if want := []string{"2 1s {}", "2 4m59s {1: 2}", "2 1s {1: 4}"}; !slices.Equal(got, want) {
		t.Errorf("parts %q, want %q", got, want)
	}
}

// checkIndex requires that the index leads to each row that a Reader finds, even from the last to the first.
func checkIndex(t *testing.T, data []byte) {
	t.Helper()
	var pages [][]byte
	summary, err := ScanAndIndex(bytes.NewReader(data), testLimit, func(_ int, encoded []byte) error {
		pages = append(pages, slices.Clone(encoded))
		return nil
	})
	if err != nil || len(pages) != summary.File.Pages() {
		t.Fatalf("%d pages: %v", len(pages), err)
	}
	var indexed []timeline.IndexedRow
	for _, page := range pages {
		indexed = append(indexed, DecodePage(&summary.File, page, nil)...)
	}
	var want []*timeline.Row
	for row := range wal.All(NewReader(bytes.NewReader(data), 0, testLimit)) {
		want = append(want, wal.Clone(row))
	}
	if len(indexed) != len(want) {
		t.Fatalf("%d of %d rows are indexed", len(indexed), len(want))
	}
	reader := NewIndexReader(bytes.NewReader(data))
	for i, at := range slices.Backward(indexed) {
		if got := reader.Row(&at); !reflect.DeepEqual(got, want[i]) || at.Space != got.Space || at.Origin != got.Origin {
			t.Fatalf("%+v leads to %+v, want %+v", at, got, want[i])
		}
	}
}

func TestTheIndexLeadsToEveryRow(t *testing.T) {
	junk := w.Block(bytes.Repeat([]byte{0xc1}, 1000))
	checkIndex(t, w.Xlog(1, "{}", order(1), junk, junk, zstdBlock(t, order(2)[headSize:], order(3)[headSize:], junk), []byte("junk"), order(4)))
	checkIndex(t, manyRows(10_000))
	far := w.Replace(1<<16+w.Orders, 1)
	checkIndex(t, w.Xlog(1, "{}", order(1), w.Block(far.Encode(1, 2, 0), w.Replace(1<<16, 1).Encode(1, 3, 0)), order(4)))
	wide := w.Replace(w.Orders, "key", strings.Repeat("x", 5000))
	checkIndex(t, w.Xlog(1, "{}", w.Block(wide.Encode(1, 1, 0), wide.Encode(1, 2, 0), wide.Encode(2, 1, 0)), order(3)))
	var rows [][]byte
	for lsn := range 2*timeline.PageRows + 1 {
		rows = append(rows, w.Delete(w.Orders+lsn%3, lsn).Encode(1+lsn/5%2, lsn+2, 0))
	}
	checkIndex(t, w.Xlog(1, "{}", order(1), zstdBlock(t, rows...)))
}

func TestAFailureToStoreTheIndexEndsTheScan(t *testing.T) {
	for _, rows := range []int{1, 10_000} {
		if _, err := ScanAndIndex(bytes.NewReader(manyRows(rows)), testLimit, func(int, []byte) error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("%d rows: %v", rows, err)
		}
	}
}

func manyRows(count int) []byte {
	var blocks [][]byte
	for lsn := range count {
		blocks = append(blocks, w.Rows(1, lsn+1, w.Replace(w.Orders, lsn, "paid", w.M{"sku", "SKU-1", "qty", 2})))
	}
	return w.Xlog(1, "{}", blocks...)
}

func TestRowsDoNotAllocate(t *testing.T) {
	reader := NewReader(bytes.NewReader(manyRows(20)), 0, testLimit)
	if allocations := testing.AllocsPerRun(15, func() { reader.Next() }); allocations > 0 {
		t.Errorf("%v allocations a row", allocations)
	}
}

func BenchmarkScan(b *testing.B) {
	data := manyRows(100_000)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		mustScan(b, data)
	}
}

func TestTheUsualStartsDecodeLikeAnyOther(t *testing.T) {
	const timestamp, tuple = "04 cb 41da cd6f 56da 1ae9", "21 92 07 a1 78"
	for name, spellings := range map[string][2]w.Hex{
		"xlog":        {"84 0003 0202 03ce00011111" + timestamp + "82 10cd0200" + tuple, "84 0202 0003 03ce00011111" + timestamp + "82" + tuple + "10cd0200"},
		"transaction": {"85 0003 0202 03ce00011111" + timestamp + "0801 82 10cd0200" + tuple, "85 0801 0003 0202 03ce00011111" + timestamp + "82" + tuple + "10cd0200"},
		"snapshot":    {"83 0002 03ce00011111" + timestamp + "82 10ce00010200" + tuple, "83 03ce00011111 0002" + timestamp + "82" + tuple + "10ce00010200"},
	} {
		var rows [2]timeline.Row
		for i, spelling := range spellings {
			data := w.Pack(spelling)
			if size := decodeRow(data, &rows[i]); size != len(data) {
				t.Errorf("%s: %d of %d bytes were taken", name, size, len(data))
			}
			rows[i].Body = nil
		}
		if diff := cmp.Diff(rows[0], rows[1]); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

// FuzzScan checks that the index, and a reader that starts at any part, agree with Scan.
func FuzzScan(f *testing.F) {
	f.Add(w.Xlog(1, "{1: 1}", order(2), []byte("junk"), order(400), zstdBlock(f, order(401)[headSize:])))
	f.Add(w.Snap(1, "{}", w.A{1, "new"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkIndex(t, data)
		summary := mustScan(t, data)
		left := summary.File.Rows
		for _, part := range summary.File.Parts {
			if got := len(lsns(bytes.NewReader(data[part.Offset:]), part.Offset)); int64(got) != left {
				t.Fatalf("%d rows from offset %d, want %d", got, part.Offset, left)
			}
			left -= part.Rows
		}
	})
}

// FuzzRows gets past the checksum, which FuzzScan rarely does.
func FuzzRows(f *testing.F) {
	f.Add(order(1)[headSize:])
	f.Add(w.Upsert(1, w.A{1}, w.A{"+", 2, 1}).With(0x08, 3, 0x09, 1).Encode(1, 5, 0))
	f.Add(w.Insert(320, 1, w.UUID(1)).Encode(1, 5, 0))
	f.Fuzz(func(t *testing.T, rows []byte) {
		checkIndex(t, w.Xlog(1, "{}", w.Block(rows)))
		if summary := mustScan(t, w.Xlog(1, "{}", w.Block(rows))); summary.File.Rows == 0 && len(summary.Damage) == 0 {
			t.Error("a block gave neither rows nor damage")
		}
	})
}
