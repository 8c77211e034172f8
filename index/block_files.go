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
	open           map[series]*os.File
}

func newBlockFiles(indexDir string) *blockFiles {
	return &blockFiles{dir: indexDir, offered: map[series]int64{}, sizes: map[series]int64{}, open: map[series]*os.File{}}
}

// takes reports whether the next part of a series belongs in its file.
func (f *blockFiles) takes(in series, length int) bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.offered[in] += int64(length)
	return length > 0 && f.offered[in] > smallSeries
}

func (f *blockFiles) append(to series, data []byte) (extent, error) {
	at := extent{length: uint32(len(data)), checksum: crc32.Checksum(data, castagnoli)}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	file, err := f.fileOf(to)
	if err != nil {
		return extent{}, err
	}
	at.offset = f.sizes[to]
	f.sizes[to] += int64(len(data))
	_, err = file.WriteAt(data, at.offset)
	return at, err
}

// fileOf starts a file afresh for its first part, as derived parts are replaced.
func (f *blockFiles) fileOf(in series) (file *os.File, err error) {
	const mostOpen = 64
	if file = f.open[in]; file != nil {
		return file, nil
	}
	if len(f.open) == mostOpen {
		if err := f.close(); err != nil {
			return nil, err
		}
	}
	flags := os.O_WRONLY
	if f.sizes[in] == 0 {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	if file, err = os.OpenFile(in.path(f.dir), flags, 0o600); err == nil {
		f.open[in] = file
	}
	return file, err
}

// flush makes what was written of these sources outlast a power cut.
func (f *blockFiles) flush(sources []Source) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	flushed := false
	for _, source := range sources {
		for _, in := range seriesOf(source.ID) {
			if f.sizes[in] == 0 {
				continue
			}
			file, err := f.fileOf(in)
			if err == nil {
				err = file.Sync()
			}
			if err != nil {
				return err
			}
			flushed = true
		}
	}
	if flushed {
		flushFolder(filepath.Join(f.dir, blocksFolder))
	}
	return nil
}

// flushFolder does what it can: Windows and some file systems refuse.
func flushFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
}

func (f *blockFiles) close() (err error) {
	for _, file := range f.open {
		err = errors.Join(err, file.Close())
	}
	clear(f.open)
	return err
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
