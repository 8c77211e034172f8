package index

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// smallSeries is the most of a series that goes into Badger. That writes through
// mapped files, at four times the CPU of a plain write, but needs no file for each.
const smallSeries = 64 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// extent is where a part lies in the file of its series.
type extent struct {
	offset           int64
	length, checksum uint32
}

const extentSize = 16

func (e extent) appendTo(value []byte) []byte {
	order := binary.BigEndian
	return order.AppendUint32(order.AppendUint32(order.AppendUint64(value, uint64(e.offset)), e.length), e.checksum)
}

func extentOf(value []byte) extent {
	order := binary.BigEndian
	return extent{int64(order.Uint64(value)), order.Uint32(value[8:]), order.Uint32(value[12:])}
}

func (e extent) read(path string, buffer []byte) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := slices.Grow(buffer[:0], int(e.length))[:e.length]
	if _, err := file.ReadAt(data, e.offset); err != nil {
		return nil, err
	}
	if crc32.Checksum(data, castagnoli) != e.checksum {
		return nil, errCorrupt
	}
	return data, nil
}

// blockFiles writes the files of one update. It is safe for concurrent use.
type blockFiles struct {
	dir            string // of the index
	mutex          sync.Mutex
	offered, sizes map[series]int64 // in all, and in the file
}

func newBlockFiles(indexDir string) *blockFiles {
	return &blockFiles{dir: indexDir, offered: map[series]int64{}, sizes: map[series]int64{}}
}

// takes reports whether the next part of a series belongs in its file.
func (f *blockFiles) takes(in series, length int) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.offered[in] += int64(length)
	return length > 0 && f.offered[in] > smallSeries
}

func (f *blockFiles) append(to series, data []byte) (extent, error) {
	if err := needSpace(f.dir, len(data)); err != nil {
		return extent{}, err
	}
	file, offset, err := f.reserve(to, len(data))
	if err != nil {
		return extent{}, err
	}
	_, err = file.WriteAt(data, offset)
	return extent{offset, uint32(len(data)), crc32.Checksum(data, castagnoli)}, errors.Join(err, file.Close())
}

// reserve starts a file afresh with its first part, as derived parts are replaced.
func (f *blockFiles) reserve(in series, length int) (file *os.File, offset int64, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	flags := os.O_WRONLY
	if offset = f.sizes[in]; offset == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	f.sizes[in] += int64(length)
	file, err = os.OpenFile(in.path(f.dir), flags, 0o600)
	return file, offset, err
}

// flush makes what was written of these sources outlast a power cut.
func (f *blockFiles) flush(sources []Source) error {
	for _, source := range sources {
		for _, in := range seriesOf(source.ID) {
			f.mutex.Lock()
			written := f.sizes[in] > 0
			f.mutex.Unlock()
			if !written {
				continue
			}
			file, err := os.OpenFile(in.path(f.dir), os.O_WRONLY, 0)
			if err == nil {
				err = errors.Join(file.Sync(), file.Close())
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// dropAllBut removes the files of all other sources.
func (f *blockFiles) dropAllBut(listed map[SourceID]bool) error {
	kept := map[string]bool{}
	for source := range listed {
		for _, in := range seriesOf(source) {
			kept[in.path(f.dir)] = true
		}
	}
	entries, err := os.ReadDir(filepath.Join(f.dir, blocksFolder))
	for _, entry := range entries {
		if path := filepath.Join(f.dir, blocksFolder, entry.Name()); !kept[path] {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}
