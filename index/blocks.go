package index

import (
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/minio/minlz"
)

// Block returns a block of a source, in buffer if it fits.
func (x *Index) Block(source SourceID, block int, buffer []byte) ([]byte, error) {
	return x.readPart(series{blockTag, source}, block, buffer)
}

// Derived returns what PutDerived stored, in buffer if it fits.
func (x *Index) Derived(source SourceID, part int, buffer []byte) ([]byte, error) {
	return x.readPart(series{derivedTag, source}, part, buffer)
}

// PutBlock stores a block of a source. Blocks count from 0.
func (w *Writer) PutBlock(source SourceID, block int, data []byte) error {
	return w.compressPart(series{blockTag, source}, block, data)
}

// PutRawBlock is PutBlock without compression, for data that gains too little from it.
func (w *Writer) PutRawBlock(source SourceID, block int, data []byte) error {
	return w.putPart(series{blockTag, source}, block, rawCodec, data)
}

// PutDerived stores something that can be worked out again from a source's
// blocks. An update puts all the derived parts of a source, or none.
func (w *Writer) PutDerived(source SourceID, part int, data []byte) error {
	return w.compressPart(series{derivedTag, source}, part, data)
}

var compressed = sync.Pool{New: func() any { return new([]byte) }}

func (w *Writer) compressPart(in series, part int, data []byte) (err error) {
	if len(data) > minlz.MaxBlockSize {
		return w.putPart(in, part, rawCodec, data)
	}
	buffer := compressed.Get().(*[]byte)
	defer compressed.Put(buffer)
	if *buffer, err = minlz.Encode((*buffer)[:cap(*buffer)], data, minlz.LevelSuperFast); err != nil {
		return err
	}
	return w.putPart(in, part, minLZCodec, *buffer)
}

func (w *Writer) putPart(in series, part int, codec byte, data []byte) error {
	if w.files == nil || !w.files.takes(in, len(data)) {
		return w.index.store.set(in.key(part), append([]byte{codec}, data...))
	}
	if err := w.disk.willWrite(len(data)); err != nil {
		return err
	}
	at, err := w.files.append(in, data)
	if err != nil {
		return classified(err)
	}
	return w.index.store.set(in.key(part), at.appendTo([]byte{inFile, codec}))
}

func (x *Index) readPart(in series, part int, buffer []byte) (data []byte, err error) {
	err = x.store.get(in.key(part), func(value []byte) (err error) {
		switch {
		case len(value) == 0: // Badger gives an empty value for one that fails its checksum
			return errCorrupt
		case value[0] != inFile:
			data, err = decompress(value[0], value[1:], buffer)
		case len(value) != 2+extentSize:
			return errCorrupt
		case value[1] == rawCodec:
			data, err = extentOf(value[2:]).read(in.path(x.dir), buffer)
		default:
			stored := compressed.Get().(*[]byte)
			defer compressed.Put(stored)
			if *stored, err = extentOf(value[2:]).read(in.path(x.dir), *stored); err == nil {
				data, err = decompress(value[1], *stored, buffer)
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("key %x: %w", in.key(part), err)
	}
	return data, nil
}

var errCorrupt = errors.New("corrupt value")

func decompress(codec byte, stored, buffer []byte) ([]byte, error) {
	switch codec {
	case rawCodec:
		return append(buffer[:0], stored...), nil
	case s2Codec:
		return s2.Decode(buffer[:cap(buffer)], stored)
	case minLZCodec:
		return minlz.Decode(buffer[:cap(buffer)], stored)
	}
	return nil, errCorrupt
}
