package index

import (
	"errors"
	"iter"
)

// Scratch is a key-value store for state that may outgrow memory. It is not
// safe for concurrent use. Its first failure is kept for Close to return.
type Scratch struct {
	store *spillStore
	err   error
}

// NewScratch returns an empty store.
func NewScratch() *Scratch { return &Scratch{store: newSpillStore()} }

func (s *Scratch) note(err error) {
	if s.err == nil && !errors.Is(err, errNoKey) {
		s.err = err
	}
}

// Get returns a copy of the value of key.
func (s *Scratch) Get(key []byte) (value []byte, ok bool) {
	s.note(s.store.get(key, func(stored []byte) error {
		value, ok = append([]byte{}, stored...), true
		return nil
	}))
	return value, ok
}

// Set copies key and value. The key must not be empty.
func (s *Scratch) Set(key, value []byte) {
	if s.err == nil {
		s.note(s.store.set(key, value))
	}
}

// Delete removes key.
func (s *Scratch) Delete(key []byte) {
	if s.err == nil {
		s.note(s.store.delete(key))
	}
}

// All yields in key order. Each pair is valid until the next.
func (s *Scratch) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) { s.note(s.store.each(nil, yield)) }
}

// Clear empties the store, and frees its memory and its files.
func (s *Scratch) Clear() {
	s.note(s.store.close())
	s.store = newSpillStore()
}

// Close discards the store.
func (s *Scratch) Close() error { return errors.Join(s.err, s.store.close()) }
