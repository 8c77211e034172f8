// Command replforensics says whether a replication incident lost data, which, and why.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // --tz must work on machines without a zone database

	"github.com/replforensics/replforensics/timeline/plain"
)

const (
	exitFailOn    = 1
	exitCannotRun = 2
)

// The heap may grow by half before it is collected. Most of the time it is small,
// so bytes that are never touched space the collections out, by half their number.
const (
	collectorPercent = 50
	collectorSlack   = 96 << 20
)

// errFailOn ends a command with exitFailOn, after it has printed its result.
var errFailOn = errors.New("--fail-on was met")

func main() { os.Exit(run()) }

func run() int {
	debug.SetGCPercent(collectorPercent)
	defer runtime.KeepAlive(make([]byte, collectorSlack))

	endings := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		endings = append(endings, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), endings...)
	defer stop()
	context.AfterFunc(ctx, func() {
		signal.Ignore(syscall.SIGHUP) // a closed terminal sends it twice
		stop()                        // a second Ctrl-C ends the process at once
	})
	// A closed pipe becomes an error, so that temporary files are still removed.
	signal.Ignore(syscall.SIGPIPE)

	return execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// execute runs a command line, and returns its exit code.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand(stdout)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil, isClosedPipe(err):
		return 0
	case errors.Is(err, errFailOn):
		return exitFailOn
	case ctx.Err() != nil:
		err = errors.New("interrupted; run the command again to finish")
	}
	fmt.Fprintln(stderr, "replforensics:", plain.Block(redactionIn(args).redactor(nil).Error(err).Error()))
	return exitCannotRun
}

func isClosedPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }
