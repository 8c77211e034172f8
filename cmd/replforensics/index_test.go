package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

// workstation runs commands that share one cache.
type workstation struct {
	t     *testing.T
	cache string
}

func newWorkstation(t *testing.T) workstation { return workstation{t, t.TempDir()} }

func (w workstation) command(args ...string) *exec.Cmd {
	cmd := command(w.t, args...)
	cmd.Env = append(cmd.Env, cacheEnv(w.cache)...)
	return cmd
}

// mustAnswerAsCold fails unless the index that earlier commands left changes nothing.
func (w workstation) mustAnswerAsCold(when, dir string, flags ...string) {
	w.t.Helper()
	args := append([]string{"analyze", dir, "--format", "json"}, flags...)
	got, want := finish(w.t, w.command(args...)), analyzeJSON(w.t, dir)
	if got.exit != 0 {
		w.t.Fatalf("%s: exit %d: %s", when, got.exit, got.stderr)
	}
	if !bytes.Equal(withoutCommands(w.t, analysisOf(w.t, got.stdout)), withoutCommands(w.t, want)) {
		w.t.Errorf("%s: the answer differs from that of a first run", when)
	}
}

// withoutCommands is the answer less what repeats how it was asked for.
func withoutCommands(t *testing.T, a *analysis) []byte {
	for i := range a.Findings {
		a.Findings[i].More, a.Findings[i].Commands = "", nil
	}
	for i := range a.Data {
		a.Data[i].Commands, a.Data[i].Notices = nil, nil
	}
	for i := range a.Sources {
		a.Sources[i].IndexOnly = false
	}
	var out bytes.Buffer
	if err := a.WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func (w workstation) indexFiles(pattern string) (paths []string) {
	for path := range testcase.ReadTree(w.t, w.cache).Sorted() {
		if matched, _ := filepath.Match(pattern, filepath.Base(path)); matched {
			paths = append(paths, filepath.Join(w.cache, path))
		}
	}
	return paths
}

// withBulk adds logs that take a moment to read and fill several blocks each.
func withBulk(files testcase.Tree) testcase.Tree {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for node := range 4 {
		var log []byte
		for i := range 40_000 {
			log = start.Add(time.Duration(i)*time.Second).AppendFormat(log, "2006-01-02T15:04:05.000Z")
			log = fmt.Appendf(log, " INFO GOXDCR.StatsMgr: node %d has sent %d items\n", node, i*i)
		}
		files[fmt.Sprintf("cb%d/goxdcr.log", node)] = log
	}
	return files
}

func TestIndexFollowsItsInput(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, lostTail)
	w, dir := newWorkstation(t), withBulk(files).Write(t)
	log := filepath.Join(dir, "cb0", "goxdcr.log")
	w.mustAnswerAsCold("first", dir)
	stored := testcase.ReadTree(t, w.cache)
	w.mustAnswerAsCold("unchanged", dir)
	if !maps.EqualFunc(stored, testcase.ReadTree(t, w.cache), bytes.Equal) {
		t.Error("a second run wrote to the index")
	}
	grown := slices.Concat(files["cb0/goxdcr.log"], []byte("2026-01-02T00:00:00.000Z INFO GOXDCR.ReplMgr: GOMAXPROCS=4\n"))
	for _, change := range []struct {
		name string
		make func() error
	}{
		{"grown", func() error { return os.WriteFile(log, grown, 0o644) }},
		{"edited, same size", func() error {
			return os.WriteFile(log, bytes.ReplaceAll(grown, []byte("2026-"), []byte("2025-")), 0o644)
		}},
		{"renamed", func() error { return os.Rename(log, log+".1") }},
		{"removed", func() error { return os.RemoveAll(filepath.Join(dir, "shop-b")) }},
	} {
		if err := change.make(); err != nil {
			t.Fatal(err)
		}
		w.mustAnswerAsCold(change.name, dir)
	}
}

func TestIndexAnswersAfterItsInputIsGone(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, lostTail)
	dir, index := files.Write(t), filepath.Join(t.TempDir(), "index")
	before := analyzeJSON(t, dir, "--index", index)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if after := analyzeJSON(t, "--index", index); !bytes.Equal(withoutCommands(t, after), withoutCommands(t, before)) {
		t.Error("the answer changed")
	}
	if !strings.Contains(succeed(t, "timeline", "--index", index), "shop-b") {
		t.Error("the timeline is empty")
	}
}

func TestKilledRunLeavesAUsableIndex(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, lostTail)
	dir, dice := withBulk(files).Write(t), diceFor(t)
	for round := range 12 {
		w := newWorkstation(t)
		flags := [][]string{nil, {"--index", filepath.Join(w.cache, "named")}}[round%2]
		for _, signal := range []os.Signal{os.Kill, os.Interrupt, os.Kill}[:1+round%3] {
			cmd := w.command(append([]string{"analyze", dir}, flags...)...)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Duration(dice.IntN(120)) * time.Millisecond)
			_ = cmd.Process.Signal(signal) // it may have ended
			_ = cmd.Wait()
		}
		w.mustAnswerAsCold(fmt.Sprint("round ", round), dir, flags...)
	}
}

func TestCommandsAtOnceAllAnswer(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, lostTail)
	w, dir := newWorkstation(t), withBulk(files).Write(t)
	outputs, commands := make([]bytes.Buffer, 4), make([]*exec.Cmd, 4)
	for i := range commands {
		commands[i] = w.command("analyze", dir, "--format", "json")
		commands[i].Stdout = &outputs[i]
		if err := commands[i].Start(); err != nil {
			t.Fatal(err)
		}
	}
	for i, cmd := range commands {
		if err := cmd.Wait(); err != nil {
			t.Fatal(err)
		}
		analysisOf(t, outputs[i].String()).mustMatch(t, truth)
	}
}

func TestUnusableCacheCostsOnlyTheIndex(t *testing.T) {
	t.Parallel()
	files, truth := fixtureNamed(t, lostTail)
	w := workstation{t, filepath.Join(testcase.Tree{"file": nil}.Write(t), "file")}
	got := finish(t, w.command("analyze", files.Write(t), "--format", "json"))
	if analysisOf(t, got.stdout).mustMatch(t, truth); !strings.Contains(got.stderr, "keeps no index") {
		t.Errorf("stderr is %q", got.stderr)
	}
}

// A limit on the size of files stands in for a full disk, which a test cannot make.
func TestIndexThatCannotGrow(t *testing.T) {
	t.Parallel()
	shell, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("no shell to set the limit")
	}
	files, truth := fixtureNamed(t, lostTail)
	w, dir := newWorkstation(t), files.Write(t)
	limited := func(args ...string) outcome {
		cmd := w.command(args...)
		cmd.Path, cmd.Args = shell, append([]string{"sh", "-c", `ulimit -f 64; exec "$@"`, "sh"}, cmd.Args...)
		return finish(t, cmd)
	}
	analysisOf(t, limited("analyze", dir, "--format", "json").stdout).mustMatch(t, truth)
	named := filepath.Join(w.cache, "named")
	mustRefuse(t, limited("analyze", dir, "--index", named), "another --index")
	mustRefuse(t, finish(t, w.command("analyze", "--index", named)), "never finished")
	w.mustAnswerAsCold("with room again", dir, "--index", named)
}

func TestDamagedIndex(t *testing.T) {
	t.Parallel()
	files, _ := fixtureNamed(t, lostTail)
	const log = "shop-a/shop-a.log"
	for i := range 3000 { // too much for a value in Badger
		files[log] = fmt.Appendf(files[log], "2026-12-25 16:31:00.000 [1] main/103/app I> %x\n", sha256.Sum256(fmt.Append(nil, i)))
	}
	dir := files.Write(t)
	for _, pattern := range []string{"MANIFEST", "*.sst", "*.b"} {
		w := newWorkstation(t)
		named := filepath.Join(w.cache, "named")
		w.mustAnswerAsCold("first", dir)
		w.mustAnswerAsCold("first", dir, "--index", named)
		for _, path := range w.indexFiles(pattern) {
			content, err := os.ReadFile(path)
			for at := 20; at < len(content); at += 97 {
				content[at] ^= 0xff
			}
			if err := errors.Join(err, os.WriteFile(path, content, 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		// Another selection, so that no remembered answer hides the damage.
		args := []string{"analyze", dir, "--detector", "tarantool-lost-wal-tail"}
		if got := finish(t, w.command(args...)); got.exit != 0 {
			mustRefuse(t, got, "run again")
		}
		if got := finish(t, w.command(args...)); !strings.Contains(got.stdout, "CONFIRMED") {
			t.Errorf("%s in the cache: %+v", pattern, got)
		}
		mustRefuse(t, finish(t, w.command(append(args, "--index", named)...)), "index rm")
		finish(t, w.command("index", "rm", named))
		w.mustAnswerAsCold("after rm", dir, "--index", named)
	}
}

func TestNewerIndexIsLeftAlone(t *testing.T) {
	t.Parallel()
	newer := testcase.Tree{"FORMAT": []byte("replforensics index 99\n"), "data/MANIFEST": []byte("later")}
	dir := newer.Write(t)
	for _, args := range [][]string{{"analyze", "--index", dir}, {"analyze", "--index", dir, testcase.Fixture(lostTail, "input")}, {"index", "rm", dir}} {
		mustRefuse(t, call(t, args...), "newer replforensics")
	}
	if !maps.EqualFunc(newer, testcase.ReadTree(t, dir), bytes.Equal) {
		t.Error("the index was changed")
	}
}

// Every index under fixtures/stored was written by a release. None may be regenerated.
func TestStoredIndexesStillOpen(t *testing.T) {
	t.Parallel()
	stored, err := filepath.Glob(testcase.Fixture("stored", "index-*"))
	if err != nil || len(stored) == 0 {
		t.Fatalf("no stored index: %v", err)
	}
	for _, dir := range stored {
		truth, err := testcase.ReadTruth(dir)
		if err != nil {
			t.Fatal(err)
		}
		got := analyzeJSON(t, "--index", testcase.ReadTree(t, filepath.Join(dir, "index")).Write(t))
		got.mustMatch(t, truth)
		sources, err := os.ReadFile(filepath.Join(dir, "sources.txt"))
		if err != nil || !slices.Equal(got.paths(), strings.Fields(string(sources))) {
			t.Errorf("%s has the sources %q (%v)", dir, got.paths(), err)
		}
	}
}
