//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

// command is a command line and what its runs have cost.
type command struct {
	title string
	env   []string
	args  []string

	cpu, wall []time.Duration
	peakBytes int64
}

func (c *command) run() ([]byte, error) {
	syscall.Sync() // earlier writes must not be flushed on this command's time
	// On Linux a child's peak memory starts at its parent's, so that is set back.
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(c.args[0], c.args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), c.env...), &stdout, &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%s: %w: %s", c.title, err, &stderr)
	}
	c.wall = append(c.wall, time.Since(start))
	c.cpu = append(c.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" { // which counts bytes, not KiB
		peak <<= 10
	}
	c.peakBytes = max(c.peakBytes, peak)
	return stdout.Bytes(), nil
}

func medianSeconds(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}

func (c *command) print(input string, ours *command) {
	cpu, wall := medianSeconds(c.cpu), medianSeconds(c.wall)
	fmt.Printf("| %s | %s | %.2f | %.2f | %d | %.2f | %.2f |\n", input, c.title, cpu, wall, c.peakBytes>>20,
		medianSeconds(ours.cpu)/cpu, medianSeconds(ours.wall)/wall)
}
