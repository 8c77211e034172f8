//go:build unix

package main

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

var (
	_ = register(workload{name: "logs", generate: generateLogs(), peers: searchWith("grep"), timeline: true})
	_ = register(workload{name: "gzip", generate: generateLogs("--gzip"), peers: searchWith("zgrep"), timeline: true})
)

// phrases are what an engineer would grep for, knowing the races.
const phrases = `default manifest|need to backfill|Has not been loaded yet|differ from the primary|Segment Replication failed|` +
	`too far behind|Total active bucket count|ER_TUPLE_FOUND|Missing .xlog file|Split-Brain`

// generateLogs writes 500 MB at scale 1. Ten times that come in a thousand files.
func generateLogs(flags ...string) func(string, float64) error {
	return func(dir string, scale float64) error {
		megabytes, rotateAt := scaled(500, scale), max(5, 40/scaled(1, scale))
		return prepare("python3", slices.Concat([]string{"-B", generators + "logs.py", dir, strconv.Itoa(megabytes), "--rotate", strconv.Itoa(rotateAt)}, flags)...)
	}
}

func searchWith(grep string) func(input, work string) ([]*command, error) {
	return func(input, work string) ([]*command, error) {
		files, err := filesUnder(input, "")
		floor := filepath.Join(work, "floor")
		err = errors.Join(err, prepare("go", "build", "-o", floor, "./internal/dev/bench/floor"))
		peers := []*command{
			{title: grep + " -cE", args: slices.Concat([]string{grep, "-cE", phrases}, files)},
			{title: "only hash, unpack and store", args: []string{floor, filepath.Join(work, cacheFolder, "floor"), input}},
		}
		if _, missing := exec.LookPath("lnav"); missing == nil {
			peers = append(peers, &command{title: "lnav, index only", args: slices.Concat([]string{"lnav", "-n", "-q"}, files)})
		}
		return peers, err
	}
}
