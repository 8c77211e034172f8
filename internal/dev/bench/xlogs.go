//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

var (
	_ = register(workload{name: "xlogs", generate: generateXlogs(), open: openXlogs, peers: bareXlogLoop})
	_ = register(workload{name: "xlogs-scattered", generate: generateXlogs("SCATTER=1"), open: openXlogs, peers: bareXlogLoop})
)

// generateXlogs writes 4 million rows at scale 1, half on each of two nodes.
func generateXlogs(env ...string) func(string, float64) error {
	const lostRows = 37
	return func(dir string, scale float64) error {
		return prepare("env", slices.Concat(env, []string{"tarantool", generators + "xlogs.lua", dir, strconv.Itoa(scaled(2_000_000, scale)), strconv.Itoa(lostRows)})...)
	}
}

func openXlogs(dir string) (*input, error) {
	var summary struct {
		Reused struct {
			From float64 `json:"lsn_from"`
			To   float64 `json:"lsn_to"`
		}
	}
	text, err := os.ReadFile(filepath.Join(dir, "summary.json"))
	if err == nil {
		err = json.Unmarshal(text, &summary)
	}
	facts := map[string]any{"outcome": "diverged", "reused_lsn_from": summary.Reused.From, "reused_lsn_to": summary.Reused.To}
	return &input{dir, testcase.Truth{Findings: []testcase.Finding{{Detector: "tarantool-lost-wal-tail", Verdict: "confirmed", Facts: facts}}}}, err
}

func bareXlogLoop(input, work string) ([]*command, error) {
	const loop = `local n = 0 for _, f in ipairs(arg) do for _ in require('xlog').pairs(f) do n = n + 1 end end print(n) os.exit(0)`
	script := filepath.Join(work, "loop.lua")
	files, err := filesUnder(input, ".xlog")
	peer := &command{title: "bare xlog.pairs loop", args: slices.Concat([]string{"tarantool", script}, files)}
	return []*command{peer}, errors.Join(err, os.WriteFile(script, []byte(loop), 0o600))
}
