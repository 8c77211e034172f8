package main

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/report"
)

const (
	lostTail    = "tarantool/lost-tail-reused-torn-row"
	healthyPair = "tarantool/healthy-master-master"
)

func fixtureNamed(t testing.TB, name string) (testcase.Tree, testcase.Truth) {
	t.Helper()
	truth, err := testcase.ReadTruth(testcase.Fixture(name))
	if err != nil {
		t.Fatal(err)
	}
	return testcase.ReadTree(t, testcase.Fixture(name, "input")), truth
}

func (a *analysis) paths() (paths []string) {
	for _, source := range a.Sources {
		paths = append(paths, source.Path)
	}
	return paths
}

func mustRefuse(t *testing.T, got outcome, words string) {
	t.Helper()
	if got.exit != exitCannotRun || got.stdout != "" || !strings.Contains(got.stderr, words) {
		t.Errorf("want exit 2 and %q; got exit %d, stdout %.200q, stderr %.400q", words, got.exit, got.stdout, got.stderr)
	}
}

func TestArchiveOnStandardInput(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, lostTail)
	for _, archive := range [][]byte{files.Zip(), testcase.Gzip(files.Tar())} {
		cmd := command(t, "analyze", "-", "--format", "json")
		cmd.Stdin = bytes.NewReader(archive)
		got := analysisOf(t, finish(t, cmd).stdout)
		if got.mustMatch(t, truth); !slices.Contains(got.paths(), "stdin!shop-a/shop-a.log") {
			t.Errorf("sources are %q", got.paths())
		}
	}
}

func TestSeveralPathsAreShownAsTyped(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, lostTail)
	cmd := command(t, "analyze", "shop-a/", "./shop-b", "--format", "json")
	cmd.Dir = files.Write(t)
	got := analysisOf(t, finish(t, cmd).stdout)
	got.mustMatch(t, truth)
	if !slices.Contains(got.paths(), "shop-a/shop-a.log") || !slices.Contains(got.paths(), "./shop-b/shop-b.log") {
		t.Errorf("sources are %q", got.paths())
	}
}

func TestUnrelatedFilesAreSummedUp(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, healthyPair)
	files["core.1234"], files["access.log"] = bytes.Repeat([]byte{1, 2, 3, 0}, 1<<20), bytes.Repeat([]byte("GET / 200\n"), 1<<18)
	files["empty.log"] = nil
	got := analyzeJSON(t, files.Write(t))
	got.mustMatch(t, truth)
	if got.Skipped.Files != 3 || len(got.Warnings) > 0 || len(got.withStatus(report.Clear)) == 0 {
		t.Errorf("skipped %+v, warnings %v, clear %v", got.Skipped, got.Warnings, got.withStatus(report.Clear))
	}
}

func TestInputIsNeverChanged(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, lostTail)
	dir := files.Write(t)
	cmd := command(t, "analyze", dir)
	cmd.Env = append(cmd.Env, cacheEnv(filepath.Join(dir, "cache"))...)
	if got := finish(t, cmd); got.exit != 0 {
		t.Error(got.stderr)
	}
	mustRefuse(t, call(t, "analyze", dir, "--index", filepath.Join(dir, "shop-a", "index")), "inside the input")
	if !maps.EqualFunc(testcase.ReadTree(t, dir), files, bytes.Equal) {
		t.Error("the input changed")
	}
}

func TestLostInputWithholdsClear(t *testing.T) {
	const log, xlog = "shop-a/shop-a.log", "shop-a/00000000000000000000.xlog"
	flipped := func(content []byte, at int) []byte {
		content[at] ^= 0x55
		return content
	}
	half := func(content []byte) []byte { return content[:len(content)/2] }
	for name, c := range map[string]struct {
		damage        func(testcase.Tree) testcase.Tree
		source, words string
	}{
		"cut zip":    {func(in testcase.Tree) testcase.Tree { return testcase.Tree{"a.zip": half(in.Zip())} }, "a.zip", "breaks off after member"},
		"cut tar.gz": {func(in testcase.Tree) testcase.Tree { return testcase.Tree{"a.tgz": half(testcase.Gzip(in.Tar()))} }, "a.tgz", "breaks off after member"},
		"tar cut between members": {func(in testcase.Tree) testcase.Tree {
			whole := in.Tar()
			return testcase.Tree{"a.tar": whole[:len(whole)-1024]}
		}, "a.tar", "breaks off after member"},
		"a rotation in no known format, behind other skipped members": {func(in testcase.Tree) testcase.Tree {
			for _, name := range strings.Fields("a b c d e f") {
				in[name] = []byte("unrelated")
			}
			in[log+".1"] = bytes.Repeat([]byte{1, 2, 3}, 100)
			return testcase.Tree{"a.tar": in.Tar()}
		}, "a.tar!" + log + ".1", "named like a log"},
		"cut gzip":       {with(log, func(content []byte) []byte { return half(testcase.Gzip(content)) }), log, "unreadable from line"},
		"zeros in a log": {with(log, func(content []byte) []byte { clear(content[2000:2100]); return content }), log, "zero bytes at line"},
		"an omission far into a log": {with(log, func(content []byte) []byte {
			routine := strings.Repeat("2026-12-25 23:00:00.000 [1] main/103/app I> a request was served\n", 20_000)
			return append(content, routine+"[...]\n"+routine...)
		}), log, "grep"},
		"flipped xlog byte":   {with(xlog, func(content []byte) []byte { return flipped(content, len(content)-10) }), xlog, "offset"},
		"flipped xlog magic":  {with(xlog, func(content []byte) []byte { return flipped(content, 0) }), xlog, ""},
		"flipped gzip magic":  {with("old.log.gz", func([]byte) []byte { return flipped(testcase.Gzip([]byte("text")), 0) }), "old.log.gz", "named like an archive"},
		"unsupported archive": {with("more.7z", func([]byte) []byte { return []byte("7z\xbc\xaf\x27\x1c\x00\x04") }), "more.7z", "unpack it first"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files, _ := fixtureNamed(t, healthyPair)
			got := analyzeJSON(t, c.damage(files).Write(t))
			got.mustWarn(t, c.source, c.words)
			// Damage to one kind of evidence leaves alone the checks that read only the other.
			concerned, cleared := map[string]string{log: "tarantool-wal-gap", xlog: "tarantool-lsn-order"}[c.source], got.withStatus(report.Clear)
			if concerned == "" && len(cleared) > 0 || slices.Contains(cleared, concerned) || got.Count("confirmed") > 0 {
				t.Errorf("clear: %v; confirmed: %d", cleared, got.Count("confirmed"))
			}
		})
	}
}

// with changes or adds one file.
func with(name string, change func([]byte) []byte) func(testcase.Tree) testcase.Tree {
	return func(in testcase.Tree) testcase.Tree {
		in[name] = change(in[name])
		return in
	}
}

func TestZipWithoutItsDirectoryIsStillRead(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, lostTail)
	archive := files.Zip()
	analyzeJSON(t, testcase.Tree{"a.zip": archive[:len(archive)-100]}.Write(t)).mustMatch(t, truth)
}

func TestMemberNamesAreNeverPaths(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, lostTail)
	files["../../x"] = []byte("unrelated\n")
	dir := testcase.Tree{"deep/er/a.zip": files.Zip(), "deep/er/b.tar": files.Tar()}.Write(t)
	cmd := command(t, "analyze", ".", "--format", "json")
	cmd.Dir = filepath.Join(dir, "deep", "er")
	got := analysisOf(t, finish(t, cmd).stdout)
	got.mustMatch(t, truth)
	got.mustWarn(t, "a.zip!../../x", "outside the archive")
	got.mustWarn(t, "b.tar!../../x", "outside the archive")
	if _, err := os.Stat(filepath.Join(dir, "x")); err == nil {
		t.Error("the member was written")
	}
}

func TestPasswordsNeverShow(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, lostTail)
	const log = "shop-a/shop-a.log"
	files[log] = append(files[log], "2026-12-25 23:00:00.000 [1] main/103/init I> set 'replication' configuration option to [\"replicator:hunter2@127.0.0.1:3301\"]\n"...)
	dir := files.Write(t)
	for _, args := range [][]string{{"analyze", "-v"}, {"analyze", "--format", "json"}, {"timeline"}, {"timeline", "--format", "jsonl"}} {
		got := succeed(t, append(args, dir)...)
		if strings.Contains(got, "hunter2") || args[0] == "timeline" && !strings.Contains(got, "replicator:***@127.0.0.1") {
			t.Errorf("%q does not mask the password", args)
		}
	}
}

func TestOwnReportsAreNoInput(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, "vshard/doubled-master-switch")
	dir := files.Write(t)
	before := analyzeJSON(t, dir, "--html", filepath.Join(dir, "report.html"))
	for _, format := range []string{"text", "json", "markdown"} {
		if err := os.WriteFile(filepath.Join(dir, "report."+format), []byte(succeed(t, "analyze", dir, "-v", "--format", format)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for _, format := range []string{"text", "csv", "jsonl"} {
		if err := os.WriteFile(filepath.Join(dir, "timeline."+format), []byte(succeed(t, "timeline", dir, "--format", format)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if after := analyzeJSON(t, dir); !slices.Equal(after.paths(), before.paths()) || len(after.Warnings) > len(before.Warnings) {
		t.Errorf("the sources are %q, the warnings %v", after.paths(), after.Warnings)
	}
}

func TestEmptyRotationsAreNotMissing(t *testing.T) {
	t.Parallel()
	const log = "shop-a/shop-a.log"
	files, _ := fixtureNamed(t, healthyPair)
	want := analyzeJSON(t, files.Write(t)).verdicts()
	records := recordsOf(files[log])
	files[log+".3"], files[log+".1"] = slices.Concat(records[:len(records)/2]...), slices.Concat(records[len(records)/2:]...)
	files[log+".2.gz"], files[log] = testcase.Gzip(nil), nil
	if got := analyzeJSON(t, files.Write(t)); !slices.Equal(got.verdicts(), want) {
		t.Errorf("not checked: %q", got.reasonsNotChecked())
	}
}
