// Package testcase finds the incidents that tests read.
package testcase

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

func root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Fixture returns the path of something under fixtures/.
func Fixture(parts ...string) string {
	return filepath.Join(root(), "fixtures", filepath.Join(parts...))
}

// Corpus returns the path of something in the corpus beside the checkout, and
// skips the test if there is no corpus.
func Corpus(t testing.TB, parts ...string) string {
	t.Helper()
	corpus := filepath.Join(root(), "..", "shared", "corpus")
	if _, err := os.Stat(corpus); err != nil {
		t.Skip("no corpus beside the checkout")
	}
	return filepath.Join(corpus, filepath.Join(parts...))
}
