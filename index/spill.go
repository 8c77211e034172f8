package index

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
)

const (
	spillAfter    = 16 << 20
	entryOverhead = 80 // of a map entry, in bytes
)

// spillStore keeps its latest changes in memory, and moves them to a Badger
// in the temporary folder whenever they pass spillAfter.
type spillStore struct {
	mutex   sync.RWMutex
	changes map[string][]byte // nil marks a deletion
	size    int
	disk    *diskStore
}

func newSpillStore() *spillStore { return &spillStore{changes: map[string][]byte{}} }

func (s *spillStore) get(key []byte, use func([]byte) error) error {
	s.mutex.RLock()
	value, changed := s.changes[string(key)]
	disk := s.disk
	s.mutex.RUnlock()
	switch {
	case value != nil:
		return use(value)
	case changed || disk == nil:
		return errNoKey
	}
	return disk.get(key, use)
}

func (s *spillStore) set(key, value []byte) error { return s.change(key, append([]byte{}, value...)) }

func (s *spillStore) delete(key []byte) error { return s.change(key, nil) }

func (s *spillStore) change(key, value []byte) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if old, had := s.changes[string(key)]; had {
		s.size -= len(key) + len(old) + entryOverhead
	}
	if value == nil && s.disk == nil {
		delete(s.changes, string(key))
		return nil
	}
	s.changes[string(key)] = value
	if s.size += len(key) + len(value) + entryOverhead; s.size > spillAfter {
		return s.spill()
	}
	return nil
}

func (s *spillStore) spill() error {
	if s.disk == nil {
		dir, err := os.MkdirTemp("", "replforensics-")
		if err != nil {
			return err
		}
		disk, err := openDiskStore(dir, spilling)
		if err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
		s.disk = disk
	}
	if err := s.disk.apply(s.changes, s.size); err != nil {
		return err
	}
	clear(s.changes)
	s.size = 0
	return nil
}

func (s *spillStore) each(prefix []byte, yield func(key, value []byte) bool) error {
	if s.disk != nil {
		if err := s.spill(); err != nil {
			return err
		}
		return s.disk.each(prefix, yield)
	}
	var keys []string
	for key := range s.changes {
		if strings.HasPrefix(key, string(prefix)) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		if !yield([]byte(key), s.changes[key]) {
			break
		}
	}
	return nil
}

func (s *spillStore) close() error {
	if s.changes = nil; s.disk == nil {
		return nil
	}
	return errors.Join(s.disk.close(), os.RemoveAll(s.disk.options.Dir))
}
