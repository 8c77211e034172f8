//go:build unix

package main

import (
	"os"
	"path/filepath"

	"github.com/replforensics/replforensics/internal/dev/waltest/inflate"
)

// The tuples are in the fixture's buckets, so 15 of 100 in one snapshot are in doubled ones.
var _ = register(workload{name: "snapshots", generate: func(dir string, scale float64) error {
	if err := os.CopyFS(dir, os.DirFS("fixtures/vshard/doubled-snapshot-base")); err != nil {
		return err
	}
	return inflate.Snapshots(filepath.Join(dir, "input"), scaled(500_000, scale))
}})
