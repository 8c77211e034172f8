package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

func logOf(words ...string) []byte {
	var log []byte
	for _, word := range words {
		log = append(log, "2026-01-02T00:00:00.000Z INFO GOXDCR.ReplMgr: "+word+"\n"...)
	}
	return log
}

var setAsideAt = regexp.MustCompile(`\d{8}-\d{6}`)

// mustHold checks the sources of an answer. A star marks one from the index alone.
func mustHold(t *testing.T, answer *analysis, want ...string) {
	t.Helper()
	var got []string
	for _, source := range answer.Sources {
		name := setAsideAt.ReplaceAllString(source.Path, "TIME")
		if source.IndexOnly {
			name += "*"
		}
		got = append(got, name)
	}
	if !slices.Equal(got, want) || len(answer.Warnings) > 0 {
		t.Errorf("the sources are %q, want %q; warnings: %v", got, want, answer.Warnings)
	}
}

func TestNamedIndexSurvivesOtherPaths(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, lostTail)
	dir, index := files.Write(t), filepath.Join(t.TempDir(), "case")
	before := analyzeJSON(t, dir, "--index", index)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		t.Fatal(err)
	}
	for _, other := range []string{dir, testcase.Tree{"notes.txt": []byte("hello\n"), "cut.tgz": []byte("no")}.Write(t)} {
		mustRefuse(t, call(t, "analyze", other, "--index", index), "holds what it held")
	}
	after := analyzeJSON(t, "--index", index)
	if after.mustMatch(t, truth); !slices.Equal(after.paths(), before.paths()) || len(after.Warnings) != len(before.Warnings) {
		t.Errorf("the sources are %q, the warnings %v", after.paths(), after.Warnings)
	}
}

func TestNamedIndexIsACaseFile(t *testing.T) {
	t.Parallel()
	root := testcase.Tree{
		"1/logs/a/x.log": logOf("one"), "1/logs/b/x.log": logOf("two"),
		"2/logs/a/x.log": logOf("three"), "3/logs/a/x.log": logOf("four"),
		"moved/a/x.log": logOf("one"), "moved/b/x.log": logOf("two"),
	}.Write(t)
	index := filepath.Join(t.TempDir(), "case")
	add := func(path string) *analysis { return analyzeJSON(t, filepath.Join(root, path), "--index", index) }
	write := func(path string, content []byte) {
		if err := os.WriteFile(filepath.Join(root, path), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	mustHold(t, add("1/logs"), "a/x.log", "b/x.log")
	mustHold(t, add("1/logs/b/x.log"), "a/x.log*", "b/x.log")
	mustHold(t, add("moved"), "a/x.log", "b/x.log")

	write("1/logs/a/x.log", logOf("one", "grown"))
	mustHold(t, add("1/logs"), "a/x.log", "b/x.log")
	write("1/logs/a/x.log.1", logOf("one", "grown", "rotated"))
	write("1/logs/a/x.log", logOf("fresh"))
	mustHold(t, add("1/logs"), "a/x.log", "a/x.log.1", "b/x.log")
	write("1/logs/b/x.log", logOf("truncated"))
	mustHold(t, add("1/logs"), "a/x.log", "a/x.log.1", "b/x.log", "b/x.log.TIME*")

	mustHold(t, add("2/logs"), "a/x.log*", "a/x.log.1*", "b/x.log*", "b/x.log.TIME*", "logs/a/x.log")
	mustHold(t, add("3/logs"), "a/x.log*", "a/x.log.1*", "b/x.log*", "b/x.log.TIME*", "collection-2/logs/a/x.log", "logs/a/x.log*")
	if err := os.RemoveAll(root); err != nil {
		t.Fatal(err)
	}
	timeline := succeed(t, "timeline", "--index", index, "--full")
	for _, word := range []string{"one", "grown", "rotated", "fresh", "two", "truncated", "three", "four"} {
		if strings.Count(timeline, ": "+word+" ") != 1 {
			t.Errorf("%q is not once in\n%s", word, timeline)
		}
	}

	mustRefuse(t, call(t, "index", "rm", "--index", index, "b", "mistyped"), "nothing was removed")
	succeed(t, "index", "rm", "--index", index, "a", filepath.Join(root, "3"))
	mustHold(t, analyzeJSON(t, "--index", index), "b/x.log*", "b/x.log.TIME*", "logs/a/x.log*")
}

func TestAddingToAnIndexOfAnyFormatKeepsItsSources(t *testing.T) {
	t.Parallel()
	stored, err := filepath.Glob(testcase.Fixture("stored", "index-*", "index"))
	if err != nil || len(stored) == 0 {
		t.Fatalf("no stored index: %v", err)
	}
	for _, dir := range stored {
		files := testcase.ReadTree(t, dir)
		want := analyzeJSON(t, "--index", files.Write(t)).paths()
		got := analyzeJSON(t, testcase.Tree{"new.log": logOf("one")}.Write(t), "--index", files.Write(t)).paths()
		if got = slices.DeleteFunc(got, func(path string) bool { return strings.HasSuffix(path, "new.log") }); !slices.Equal(got, want) {
			t.Errorf("%s: the sources are %q, want %q", dir, got, want)
		}
	}
}

func TestRemovingAFolderRemovesTheIndexesBelowIt(t *testing.T) {
	t.Parallel()
	w, root := newWorkstation(t), testcase.Tree{"logs/a/x.log": logOf("one"), "logs-2/x.log": logOf("two")}.Write(t)
	for _, path := range []string{"logs/a/x.log", "logs/a", "logs-2"} {
		finish(t, w.command("analyze", filepath.Join(root, path)))
	}
	removed := finish(t, w.command("index", "rm", filepath.Join(root, "logs"))).stdout
	if left := finish(t, w.command("index", "list")).stdout; strings.Count(removed, "\n") != 2 || !strings.Contains(left, "logs-2") {
		t.Errorf("%s%s", removed, left)
	}
}

func TestReplacedPageIsPrivate(t *testing.T) {
	t.Parallel()
	input, page := testcase.Tree{"x.log": logOf("one")}.Write(t), filepath.Join(t.TempDir(), "page.html")
	succeed(t, "analyze", input, "--html", page)
	if err := os.Chmod(page, 0o644); err != nil {
		t.Fatal(err)
	}
	succeed(t, "analyze", input, "--html", page)
	if info, err := os.Stat(page); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
}

func TestClosedTerminalLeavesNoCopy(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("no such signal")
	}
	temporary := t.TempDir()
	cmd := command(t, "analyze", "-")
	cmd.Env = append(cmd.Env, "TMPDIR="+temporary)
	stdin, err := cmd.StdinPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	// A zip from a pipe is copied to the temporary folder.
	_, _ = io.Copy(stdin, io.MultiReader(strings.NewReader("PK\x03\x04"), bytes.NewReader(make([]byte, 1<<20))))
	stuck := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	defer stuck.Stop()
	_ = cmd.Process.Signal(syscall.SIGHUP)
	_ = stdin.Close()
	_ = cmd.Wait()
	if entries, _ := os.ReadDir(temporary); len(entries) > 0 || cmd.ProcessState.ExitCode() != exitCannotRun {
		t.Errorf("%v left %v", cmd.ProcessState, entries)
	}
}
