package index

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

const (
	// Badger maps its files, and every page touched stays resident until they
	// are unmapped. Reopening after this many bytes keeps memory flat.
	reopenAfter = 24 << 20
	// A write to a mapped file on a full disk is a crash, not an error.
	spaceReserve = 24 << 20
)

// diskStore is a store in Badger.
type diskStore struct {
	options badger.Options
	touched atomic.Int64
	// unchecked counts the bytes written since the free space was last asked for.
	unchecked atomic.Int64
	// iterating holds off a reopening, which would wait for its own caller
	// if a callback used the store.
	iterating atomic.Int32

	mutex sync.RWMutex // held alone to reopen
	db    *badger.DB
	err   error // why db is nil
}

// purpose is what a store is opened for.
type purpose int

const (
	reading purpose = iota
	writing
	// spilling is writing to a new store that no other process sees. Its tables
	// are not verified, which would map all their pages in at each reopening.
	spilling
)

func openDiskStore(dir string, use purpose) (*diskStore, error) {
	writable, verification := use != reading, options.OnTableRead
	if use == spilling {
		verification = options.NoVerification
	}
	if writable {
		if err := errors.Join(os.MkdirAll(dir, 0o700), removeEmptyFiles(dir)); err != nil {
			return nil, err
		}
		if err := needSpace(dir, 0); err != nil {
			return nil, err
		}
	}
	s := &diskStore{options: badger.DefaultOptions(dir).
		WithReadOnly(!writable).
		WithBypassLockGuard(true). // Index has a lock of its own, which can wait
		WithLogger(nil).
		WithMetricsEnabled(false).
		WithDetectConflicts(false).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithMemTableSize(8 << 20).
		WithNumMemtables(2).
		WithNumCompactors(2).
		WithValueThreshold(4 << 10).
		WithValueLogFileSize(256 << 20).
		WithValueLogMaxEntries(128). // a writer reads the whole of the last file when it opens
		WithChecksumVerificationMode(verification).
		WithVerifyValueChecksum(true)}
	if s.err = tryTables(s.options); s.err == nil {
		s.db, s.err = badger.Open(s.options)
	}
	return s, classified(s.err)
}

// removeEmptyFiles clears what a kill between creating and sizing a file
// leaves behind, and Badger would refuse.
func removeEmptyFiles(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, infoErr := entry.Info(); infoErr == nil && info.Size() == 0 {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func needSpace(dir string, bytes int) error {
	if free, known := freeSpace(dir); known && free < uint64(bytes)+spaceReserve {
		return fmt.Errorf("%w: no space left on the disk of %s", ErrUnwritable, dir)
	}
	return nil
}

func (s *diskStore) use(work func(*badger.DB) error) error {
	if s.touched.Load() > reopenAfter && s.iterating.Load() == 0 {
		s.reopen()
	}
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if s.err != nil {
		return classified(s.err)
	}
	return classified(work(s.db))
}

func (s *diskStore) reopen() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.touched.Load() <= reopenAfter {
		return
	}
	s.touched.Store(0)
	if s.err == nil {
		s.err = s.db.Close()
	}
	if s.err == nil {
		s.db, s.err = badger.Open(s.options)
	}
}

func (s *diskStore) get(key []byte, use func([]byte) error) error {
	return s.use(func(db *badger.DB) error {
		return db.View(func(txn *badger.Txn) error {
			item, err := txn.Get(key)
			if errors.Is(err, badger.ErrKeyNotFound) {
				return errNoKey
			} else if err != nil {
				return err
			}
			s.touched.Add(item.ValueSize())
			return item.Value(use)
		})
	})
}

// willWrite keeps the reserve free on the store's disk, whoever writes to it.
func (s *diskStore) willWrite(bytes int) error {
	if s.unchecked.Add(int64(bytes)) <= spaceReserve/8 {
		return nil
	}
	err := needSpace(s.options.Dir, bytes)
	if err == nil {
		s.unchecked.Store(0)
	}
	return err
}

func (s *diskStore) set(key, value []byte) error {
	if err := s.willWrite(len(value)); err != nil {
		return err
	}
	s.touched.Add(int64(len(value)))
	return s.use(func(db *badger.DB) error {
		return db.Update(func(txn *badger.Txn) error { return txn.Set(key, value) })
	})
}

func (s *diskStore) delete(key []byte) error {
	return s.use(func(db *badger.DB) error {
		return db.Update(func(txn *badger.Txn) error { return txn.Delete(key) })
	})
}

// apply writes many keys at once. A nil value deletes its key.
func (s *diskStore) apply(changes map[string][]byte, bytes int) error {
	if err := needSpace(s.options.Dir, 2*bytes); err != nil {
		return err
	}
	s.touched.Add(int64(bytes))
	return s.use(func(db *badger.DB) (err error) {
		batch := db.NewWriteBatch()
		defer batch.Cancel()
		for _, key := range slices.Sorted(maps.Keys(changes)) { // which Badger's skip list takes much faster
			if value := changes[key]; value == nil {
				err = batch.Delete([]byte(key))
			} else {
				err = batch.Set([]byte(key), value)
			}
			if err != nil {
				return err
			}
		}
		return batch.Flush()
	})
}

// items pauses after each reopenAfter bytes, so that the store can reopen.
func (s *diskStore) items(prefix []byte, visit func(*badger.Item) (more bool, err error)) (err error) {
	for from, paused := prefix, true; paused && err == nil; {
		paused = false
		err = s.use(func(db *badger.DB) error {
			s.iterating.Add(1)
			defer s.iterating.Add(-1)
			return db.View(func(txn *badger.Txn) error {
				items, seen := txn.NewIterator(badger.IteratorOptions{Prefix: prefix}), int64(0)
				defer items.Close()
				for items.Seek(from); items.Valid(); items.Next() {
					if seen > reopenAfter {
						from, paused = items.Item().KeyCopy(nil), true
						s.touched.Add(seen)
						return nil
					}
					seen += items.Item().EstimatedSize()
					if more, err := visit(items.Item()); !more || err != nil {
						return err
					}
				}
				return nil
			})
		})
	}
	return err
}

func (s *diskStore) keys(prefix []byte, yield func([]byte) bool) error {
	return s.items(prefix, func(item *badger.Item) (bool, error) { return yield(item.Key()), nil })
}

func (s *diskStore) each(prefix []byte, yield func(key, value []byte) bool) error {
	return s.items(prefix, func(item *badger.Item) (more bool, err error) {
		err = item.Value(func(value []byte) error {
			more = yield(item.Key(), value)
			return nil
		})
		return more, err
	})
}

func (s *diskStore) drop(prefixes ...[]byte) error {
	return s.use(func(db *badger.DB) error {
		err := db.DropPrefix(prefixes...)
		for err == nil {
			err = db.RunValueLogGC(0.5)
		}
		if errors.Is(err, badger.ErrNoRewrite) {
			return nil
		}
		return err
	})
}

func (s *diskStore) close() error {
	if s.err != nil {
		return s.err
	}
	return s.db.Close()
}
