package index

import (
	"errors"
	"math"
	"os"
	"sync"
)

// Spool is a file in the temporary folder for what could be worked out again. It takes at most a quarter of the
// free space there, as a Scratch cannot do without the rest. The zero value is ready, and is safe for concurrent use.
type Spool struct {
	mutex            sync.Mutex
	file             *os.File
	size, room       int64
	failed, unlinked bool
}

// Append writes some pieces one after the other, and returns where they begin, unless they find no room.
func (s *Spool) Append(pieces ...[]byte) (offset int64, ok bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.file == nil && !s.failed {
		s.create()
	}
	offset = s.size
	for _, piece := range pieces {
		if s.failed || s.size+int64(len(piece)) > s.room {
			return 0, false
		}
		_, err := s.file.WriteAt(piece, s.size)
		s.size, s.failed = s.size+int64(len(piece)), err != nil
	}
	return offset, !s.failed
}

func (s *Spool) create() {
	var err error
	if s.file, err = os.CreateTemp("", "replforensics-"); err != nil {
		s.failed = true
		return
	}
	s.unlinked = os.Remove(s.file.Name()) == nil // so that a kill leaves nothing; Windows refuses until Close
	s.room = math.MaxInt64
	if free, known := freeSpace(os.TempDir()); known {
		s.room = int64(free / 4)
	}
}

// Read fills some pieces with what Append wrote, and reports whether it could.
func (s *Spool) Read(offset int64, pieces ...[]byte) bool {
	for _, piece := range pieces {
		if _, err := s.file.ReadAt(piece, offset); err != nil {
			return false
		}
		offset += int64(len(piece))
	}
	return true
}

// Close removes the file.
func (s *Spool) Close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
