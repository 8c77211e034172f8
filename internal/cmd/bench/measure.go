//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"time"
)

type command struct {
	title string
	env   []string
	args  []string
}

// cost is the median time and the highest memory over several runs.
type cost struct {
	cpu, wall time.Duration
	peakBytes int64
	stdout    []byte
}

func (b *bench) measure(c command, before func() error) (result cost, err error) {
	var cpu, wall []time.Duration
	for range b.runs {
		if err := before(); err != nil {
			return result, err
		}
		var stdout, stderr bytes.Buffer
		cmd := exec.Command(c.args[0], c.args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), c.env...), &stdout, &stderr
		start := time.Now()
		if err := cmd.Run(); err != nil {
			return result, fmt.Errorf("%s: %w: %s", c.title, err, &stderr)
		}
		wall = append(wall, time.Since(start))
		cpu = append(cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
		peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
		if runtime.GOOS != "darwin" { // which counts bytes, not KiB
			peak <<= 10
		}
		result.peakBytes, result.stdout = max(result.peakBytes, peak), stdout.Bytes()
	}
	slices.Sort(cpu)
	slices.Sort(wall)
	result.cpu, result.wall = cpu[len(cpu)/2], wall[len(wall)/2]
	return result, nil
}

func (c cost) print(input, title string, ours cost) {
	fmt.Printf("| %s | %s | %.2f | %.2f | %d | %.2f | %.2f |\n", input, title, c.cpu.Seconds(), c.wall.Seconds(), c.peakBytes>>20,
		ours.cpu.Seconds()/c.cpu.Seconds(), ours.wall.Seconds()/c.wall.Seconds())
}
