//go:build unix

// Command bench times replforensics and its peers on generated inputs, checks
// the findings, and prints ratios. It needs python3, tarantool, grep and zgrep,
// and uses lnav if there is one. Run it in the root of a clone:
//
//	go run ./internal/dev/bench
//	go run ./internal/dev/bench -only logs,xlogs -scale 0.2 -runs 1
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// cacheFolder, within the work folder, is emptied before each cold run.
const cacheFolder = "cache"

type bench struct {
	dir, binary string
	scale       float64
	runs        int
}

func main() {
	var b bench
	flag.StringVar(&b.dir, "dir", "", "keep the inputs in this folder, and reuse those that are there")
	flag.Float64Var(&b.scale, "scale", 1, "1 is 500 MB of logs, 4 million WAL rows, and four snapshots of 500,000 tuples")
	flag.IntVar(&b.runs, "runs", 3, "runs of each command; the median counts")
	only := flag.String("only", strings.Join(workloadNames(), ","), "the workloads to time")
	flag.Parse()
	log.SetFlags(0)
	if b.runs < 1 || b.scale <= 0 {
		log.Fatal("bench: -runs and -scale must be above 0")
	}
	if err := b.run(strings.Split(*only, ",")); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) run(only []string) error {
	var chosen []*workload
	for _, name := range only {
		i := slices.Index(workloadNames(), name)
		if i < 0 {
			return fmt.Errorf("no workload %q; there are %s", name, strings.Join(workloadNames(), ", "))
		}
		chosen = append(chosen, workloads[i])
	}
	work, err := os.MkdirTemp("", "replforensics-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	b.dir, b.binary = cmp.Or(b.dir, work), filepath.Join(work, "replforensics")
	if err := errors.Join(os.MkdirAll(b.dir, 0o755), prepare("go", "build", "-o", b.binary, "./cmd/replforensics")); err != nil {
		return err
	}
	fmt.Printf("%s/%s, %d cores, %s, scale %g, median of %d\n\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.scale, b.runs)
	fmt.Println("| Input | Command | CPU s | Wall s | Peak MiB | Our CPU ÷ this | Our wall ÷ this |\n|---|---|---|---|---|---|---|")
	var failures error
	for _, w := range chosen {
		input, err := b.inputOf(w)
		if err == nil {
			err = b.compare(w, input, work)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", w.name, err))
		}
	}
	return failures
}

func prepare(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	return cmd.Run()
}

// compare lets the commands take turns, so that a slow spell of the machine slows them all.
func (b *bench) compare(w *workload, input *input, work string) error {
	cache := filepath.Join(work, cacheFolder)
	env := []string{"XDG_CACHE_HOME=" + cache, "XDG_CONFIG_HOME=" + cache, "HOME=" + cache}
	cold := &command{title: "analyze, cold", env: env, args: []string{b.binary, "analyze", input.dir, "--format", "json"}}
	others := []*command{{title: "analyze, again", env: env, args: cold.args}}
	timeline := &command{title: "timeline, one minute", env: env}
	if w.timeline {
		others = append(others, timeline)
	}
	if w.peers != nil {
		peers, err := w.peers(input.dir, work)
		if err != nil {
			return err
		}
		for _, peer := range peers {
			peer.env, others = append(peer.env, env...), append(others, peer)
		}
	}
	for range b.runs {
		if err := errors.Join(os.RemoveAll(cache), os.Mkdir(cache, 0o700)); err != nil {
			return err
		}
		answer, err := cold.run()
		if err != nil {
			return err
		}
		window, err := input.check(answer)
		if err == nil && w.check != nil {
			err = w.check(answer)
		}
		if err != nil {
			return err
		}
		timeline.args = slices.Concat([]string{b.binary, "timeline", input.dir}, window)
		for _, other := range others {
			if _, err := other.run(); err != nil {
				return err
			}
		}
	}
	for _, timed := range slices.Insert(others, 0, cold) {
		timed.print(w.name, cold)
	}
	return nil
}
