//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

var _ = register(workload{name: "tuples", generate: generateTuples, open: openTuples, check: checkTuples, peers: loadSnapshots})

// differingTuples is how many keys generate/tuples.lua makes differ.
const differingTuples = 3

// generateTuples writes two nodes of 5 million tuples at scale 1, whose snapshots are at different vclocks.
func generateTuples(dir string, scale float64) error {
	return prepare("tarantool", generators+"tuples.lua", dir, strconv.Itoa(scaled(5_000_000, scale)))
}

func openTuples(dir string) (*input, error) {
	return &input{dir, testcase.Truth{Findings: []testcase.Finding{{Detector: "tarantool-unexplained-difference", Verdict: "confirmed"}}}}, nil
}

func checkTuples(analysis []byte) error {
	var answer struct {
		Data []struct {
			Status string
			Count  int
		}
	}
	if err := json.Unmarshal(analysis, &answer); err != nil {
		return err
	}
	if len(answer.Data) != 1 || answer.Data[0].Status != "diverged" || answer.Data[0].Count != differingTuples {
		return fmt.Errorf("the verdict is %+v, want %d diverged keys", answer.Data, differingTuples)
	}
	return nil
}

// loadSnapshots starts Tarantool on each node's snapshot in turn.
func loadSnapshots(input, work string) ([]*command, error) {
	const load = `box.cfg{memtx_dir = arg[1], wal_dir = arg[2], vinyl_dir = arg[2], wal_mode = 'none', memtx_memory = 2^33, log_level = 2} os.exit(0)`
	script := filepath.Join(work, "load.lua")
	const loop = `for node in node-a node-b; do tarantool "$1" "$2/$node" "$(mktemp -d "$3/load.XXXXXX")" || exit; done`
	peer := &command{title: "Tarantool loads both snapshots", args: []string{"sh", "-c", loop, "sh", script, input, work}}
	return []*command{peer}, os.WriteFile(script, []byte(load), 0o600)
}
