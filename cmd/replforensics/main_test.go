package main

import (
	"bytes"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

var update = flag.Bool("update", false, "rewrite golden files and generated docs")

// TestMain puts the real command on the PATH of all tests.
func TestMain(m *testing.M) {
	testscript.Main(withoutCache{m}, map[string]func(){"replforensics": main})
}

// withoutCache takes the user's cache folder from the tests, so that a command
// within their process keeps its index in memory.
type withoutCache struct{ *testing.M }

func (m withoutCache) Run() int {
	for _, variable := range cacheEnv("") {
		if err := os.Unsetenv(strings.TrimSuffix(variable, "=")); err != nil {
			log.Fatal(err)
		}
	}
	defer runtime.KeepAlive(make([]byte, 4*collectorSlack))
	return m.M.Run()
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, cacheEnv(filepath.Join(env.WorkDir, ".cache"))...)
			env.Setenv("FIXTURES", testcase.Fixture())
			return nil
		},
	})
}

// cacheEnv points os.UserCacheDir into dir on every platform.
func cacheEnv(dir string) []string {
	return []string{"XDG_CACHE_HOME=" + dir, "HOME=" + dir, "LocalAppData=" + dir}
}

// outcome is what one run of the command gave.
type outcome struct {
	stdout, stderr string
	exit           int
}

// command prepares a process of the real command with an empty cache.
func command(t testing.TB, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "replforensics", args...)
	cmd.Env = append(os.Environ(), cacheEnv(t.TempDir())...)
	return cmd
}

func finish(t testing.TB, cmd *exec.Cmd) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// call runs a command line within the test's process, at a fraction of the cost of a process and an index on disk.
func call(t testing.TB, args ...string) outcome {
	var stdout, stderr bytes.Buffer
	exit := execute(t.Context(), args, strings.NewReader(""), &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), exit}
}

// succeed calls a command line, which must exit 0, and returns its stdout.
func succeed(t testing.TB, args ...string) string {
	t.Helper()
	got := call(t, args...)
	if got.exit != 0 {
		t.Fatalf("replforensics %q: exit %d: %s", args, got.exit, got.stderr)
	}
	return got.stdout
}
