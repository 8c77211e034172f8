package incident

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/evidence/cache"
	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/unwrap"
)

// Options say what to read and how.
type Options struct {
	Paths      []string
	Stdin      io.Reader
	IndexDir   string                    // empty for one in the cache
	Zones      map[string]*time.Location // by node name; "" is every other node
	ShardIndex string                    // empty for vshard's default
	Limits     unwrap.Limits             // the zero value is unwrap.DefaultLimits
	Repairing  bool                      // keep what a repair needs of every key, whatever memory that takes

	Progress  func(done, total int64) // may be nil
	Comparing func(done, total int64) // Progress, for the comparison of shard copies
	Notice    func(text string)       // gets what bears on the run but not on the answer; may be nil
	// Reword gets an error that may name nodes, while the incident is still open. It may be nil.
	Reword func(*Incident, error) error
}

func (o *Options) setDefaults() {
	if o.Limits == (unwrap.Limits{}) {
		o.Limits = unwrap.DefaultLimits
	}
	if o.Reword == nil {
		o.Reword = func(_ *Incident, err error) error { return err }
	}
	if o.Notice == nil {
		o.Notice = func(string) {}
	}
}

// File is input that has no path of its own, such as an attachment. It may be an archive.
type File struct {
	Path string
	Open func() (io.ReadCloser, error)
}

// FromFiles reads files without an index on disk, unless they outgrow memory.
// Files in no known format give an incident without nodes, not an error.
func FromFiles(ctx context.Context, files []File, options Options) (*Incident, error) {
	options.setDefaults()
	options.Paths, options.IndexDir = nil, ""
	input := input{ctx: ctx, options: options}
	taken := map[string]int{}
	for _, file := range files {
		input.files = append(input.files, unwrap.File{Path: unique(file.Path, taken), Open: file.Open})
	}
	return input.openIn("")
}

// Open brings the paths into their index and opens it.
func Open(ctx context.Context, options Options) (*Incident, error) {
	options.setDefaults()
	open := openPaths
	if len(options.Paths) == 0 {
		open = openStored
	}
	in, err := open(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(in.needNodes(), in.checkZoneNames()); err != nil {
		return nil, errors.Join(options.Reword(in, err), in.Close())
	}
	return in, nil
}

// input is files on their way into an index.
type input struct {
	ctx     context.Context
	options Options
	paths   []string // absolute
	files   []unwrap.File
}

func openPaths(ctx context.Context, options Options) (_ *Incident, err error) {
	input := input{ctx: ctx, options: options, paths: slices.Clone(options.Paths)}
	for i, path := range input.paths {
		if path != unwrap.Stdin {
			if input.paths[i], err = filepath.Abs(path); err != nil {
				return nil, err
			}
		}
	}
	if input.files, err = unwrap.List(options.Paths, options.Stdin, index.Exists); err != nil {
		return nil, input.withStoredCopy(err)
	}
	input.files = unwrap.JoinParts(input.files)
	if i := slices.IndexFunc(options.Paths, index.Exists); i >= 0 {
		return nil, fmt.Errorf("%s is an index, not input; give it with --index", options.Paths[i])
	}
	switch {
	case options.IndexDir != "":
		return input.openNamed()
	case slices.ContainsFunc(input.files, func(file unwrap.File) bool { return file.Fingerprint == "" }):
		return input.openIn("") // a stream is never the same twice
	}
	return input.openCached()
}

// withStoredCopy points to an index that outlived its input.
func (i *input) withStoredCopy(err error) error {
	if dir, dirErr := cache.DirFor(i.paths); dirErr == nil && i.options.IndexDir == "" && index.Exists(dir) {
		return fmt.Errorf("%w; its index is still there: leave out the path and add --index %s", err, dir)
	}
	return err
}

// openCached never fails for the cache's sake: it starts afresh, or does without.
func (i *input) openCached() (*Incident, error) {
	dir, err := cache.DirFor(i.paths)
	if _, inside := i.holds(dir); err != nil || inside {
		return i.openIn("")
	}
	fresh := !index.Exists(dir)
	in, err := i.openIn(dir)
	if err != nil && !fresh && i.ctx.Err() == nil && !errors.Is(err, index.ErrBusy) && cache.Remove(dir) == nil {
		in, err = i.openIn(dir)
	}
	switch {
	case i.ctx.Err() != nil && err != nil:
		return nil, err
	case err != nil:
		i.options.Notice(fmt.Sprintf("%v; this run keeps no index", err))
		return i.openIn("")
	}
	// The answer stands even if the housekeeping fails.
	_ = cache.Touch(dir, i.paths)
	_ = cache.Prune(time.Now(), cache.MaxBytes)
	return in, nil
}

// holds returns the path of the input that dir, which need not exist yet, is at or below.
func (i *input) holds(dir string) (path string, inside bool) {
	for n, absolute := range i.paths {
		if absolute != unwrap.Stdin && cache.Holds(absolute, dir) {
			return i.options.Paths[n], true
		}
	}
	return "", false
}

// openIn makes the index in dir, or a temporary one if dir is empty, mirror the input.
func (i *input) openIn(dir string) (*Incident, error) {
	return load(i.ctx, dir, i.options, func(x *index.Index) error {
		plan, err := ingest.Match(x, i.paths, i.files, i.options.Limits)
		if err != nil || plan.Empty() {
			return err
		}
		plan.Progress = i.options.Progress
		if err := plan.Run(i.ctx, x); err != nil {
			return err
		}
		// Between writing and reading, another command may have had its turn.
		contents, err := x.Contents()
		if err == nil && (!contents.Complete || !slices.Equal(contents.Paths, i.paths)) {
			return index.ErrBusy
		}
		return err
	})
}

func openStored(ctx context.Context, options Options) (*Incident, error) {
	switch {
	case options.IndexDir == "":
		return nil, errors.New("name a file, a folder or an archive to read, or an index with --index")
	case !index.Exists(options.IndexDir):
		return nil, fmt.Errorf("%s holds no index; add the PATH to make it from", options.IndexDir)
	}
	return load(ctx, options.IndexDir, options, func(x *index.Index) error {
		if contents, err := x.Contents(); err != nil {
			return err
		} else if !contents.Complete {
			return fmt.Errorf("it was never finished; run the command again with its input %s", strings.Join(contents.Paths, " "))
		}
		plan, err := ingest.Refresh(x, options.Limits)
		if err != nil || plan.Empty() {
			return err
		}
		return plan.Run(ctx, x)
	})
}
