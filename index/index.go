// Package index stores each source once, as compressed blocks that Badger indexes,
// along with whatever its caller derives from them.
package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/replforensics/replforensics/index/ownfile"
)

const (
	lockPoll = 20 * time.Millisecond
	// A writer ends by itself, but a reader may sit in a pager for hours.
	waitForWriter  = time.Minute
	waitForReaders = 3 * time.Second
)

// Index is an open index. It is safe for concurrent use, but for Update and Close.
type Index struct {
	// Expendable says that it can be made again, so an update need not wait for the disk.
	Expendable bool

	dir   string // empty for a temporary index
	lock  *flock.Flock
	store store
}

// Temporary returns an empty index that lives in memory, moves to the
// temporary folder if it grows, and is gone after Close.
func Temporary() *Index { return &Index{store: newSpillStore()} }

// Open opens the index in dir for reading, beside any other readers. A missing
// or empty folder becomes a new index.
func Open(ctx context.Context, dir string) (*Index, error) {
	if err := claim(dir); err != nil {
		return nil, err
	}
	x := &Index{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	if err := x.openForReading(ctx); err != nil {
		return nil, errors.Join(err, x.Close())
	}
	return x, nil
}

func (x *Index) openForReading(ctx context.Context) error {
	if err := acquire(ctx, x.lock.TryRLockContext, waitForWriter); err != nil {
		return err
	}
	if x.has(unfinishedFile) { // only a writer can replay Badger's log
		return x.Update(ctx, func(*Writer) error { return nil })
	}
	if !x.has(dataFolder) {
		x.store = newSpillStore()
		return nil
	}
	disk, err := openDiskStore(filepath.Join(x.dir, dataFolder), reading)
	if err != nil {
		return err
	}
	x.store = disk
	return nil
}

// Update runs change with the index locked against all other processes. What
// change wrote before a failure stays. After a failure, only Close may be called.
func (x *Index) Update(ctx context.Context, change func(*Writer) error) error {
	if x.dir == "" {
		return change(&Writer{index: x})
	}
	if err := x.Close(); err != nil {
		return err
	}
	if err := acquire(ctx, x.lock.TryLockContext, waitForReaders); err != nil {
		return err
	}
	if err := x.write(change); err != nil {
		return err
	}
	if err := x.lock.Unlock(); err != nil {
		return err
	}
	return x.openForReading(ctx)
}

func (x *Index) write(change func(*Writer) error) error {
	unfinished := filepath.Join(x.dir, unfinishedFile)
	err := errors.Join(
		writeVersion(x.dir), ownfile.Write(unfinished, nil, ownfile.Always),
		os.RemoveAll(filepath.Join(x.dir, notesFolder)), os.MkdirAll(filepath.Join(x.dir, blocksFolder), 0o700),
	)
	if err != nil {
		return err
	}
	disk, err := openDiskStore(filepath.Join(x.dir, dataFolder), writing)
	if err != nil {
		return err
	}
	x.store = disk
	writer := &Writer{x, disk, newBlockFiles(x.dir)}
	if err = errors.Join(change(writer), classified(writer.files.close())); err == nil {
		err = writer.dropUnlistedSources()
	}
	x.store = nil
	if closeErr := disk.close(); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	return errors.Join(err, os.Remove(unfinished))
}

// Close releases the index.
func (x *Index) Close() (err error) {
	if x.store != nil {
		err, x.store = x.store.close(), nil
	}
	if x.lock != nil {
		err = errors.Join(err, x.lock.Unlock())
	}
	return err
}

func (x *Index) has(name string) bool {
	_, err := os.Stat(filepath.Join(x.dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

func acquire(ctx context.Context, try func(context.Context, time.Duration) (bool, error), patience time.Duration) error {
	limited, cancel := context.WithTimeoutCause(ctx, patience, ErrBusy)
	defer cancel()
	if _, err := try(limited, lockPoll); err != nil {
		if limited.Err() != nil {
			return context.Cause(limited)
		}
		return fmt.Errorf("lock the index: %w", err)
	}
	return nil
}
