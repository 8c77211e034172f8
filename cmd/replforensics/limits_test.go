package main

import (
	"bytes"
	"slices"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

func TestGzipOfZeros(t *testing.T) {
	t.Parallel()
	const member, total = 16 << 20, 20 << 30
	bomb := bytes.Repeat(testcase.Gzip(make([]byte, member)), total/member)
	mustRefuse(t, call(t, "analyze", testcase.Tree{"a.gz": bomb}.Write(t)), "--max-expansion")
}

func TestDeepNesting(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, lostTail)
	for range 40 {
		files = testcase.Tree{"a.zip": files.Zip()}
	}
	dir := files.Write(t)
	mustRefuse(t, call(t, "analyze", dir), "--max-depth")
	analyzeJSON(t, dir, "--max-depth", "40").mustMatch(t, truth)
}

func TestLongLine(t *testing.T) {
	t.Parallel()
	const log = "shop-a/shop-a.log"
	files, truth := fixtureNamed(t, lostTail)
	wanted := analyzeJSON(t, files.Write(t)).Sources
	line := append(bytes.Repeat([]byte("long "), 1<<20), '\n')
	for _, at := range []int{0, bytes.IndexByte(files[log], '\n') + 1} {
		long, _ := fixtureNamed(t, lostTail)
		long[log] = slices.Concat(files[log][:at], line, files[log][at:])
		got := analyzeJSON(t, long.Write(t), "--max-record", "1MiB")
		got.mustMatch(t, truth)
		got.mustWarn(t, log, "--max-record")
		for i, source := range got.Sources {
			if source.Records != wanted[i].Records {
				t.Errorf("%s has %d records, want %d", source.Path, source.Records, wanted[i].Records)
			}
		}
	}
	mustRefuse(t, call(t, "analyze", testcase.Tree{"a.log": line}.Write(t), "--max-record", "1MiB"), "--max-record")
}

func TestBlockThatClaimsGigabytes(t *testing.T) {
	t.Parallel()
	const xlog = "shop-a/00000000000000000000.xlog"
	files, _ := fixtureNamed(t, healthyPair)
	block := testcase.WALBlock([]byte{0x80})
	copy(block[5:], "\xff\xff\xff\xf0")
	at := bytes.Index(files[xlog], []byte("\n\n")) + 2
	files[xlog] = slices.Concat(files[xlog][:at], block, files[xlog][at:])
	analyzeJSON(t, files.Write(t)).mustWarn(t, xlog, "--max-xlog-block")
}
