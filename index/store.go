package index

import "errors"

var errNoKey = errors.New("no such key")

// store is an ordered key-value store. Slices given to callbacks are borrowed.
type store interface {
	// get returns errNoKey for a missing key.
	get(key []byte, use func(value []byte) error) error
	set(key, value []byte) error
	delete(key []byte) error
	// each yields what is under a prefix, in key order, until yield returns
	// false. No other goroutine may use the store meanwhile.
	each(prefix []byte, yield func(key, value []byte) bool) error
	close() error
}
