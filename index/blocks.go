package index

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
)

// Block returns a block of a source, in buffer if it fits.
func (x *Index) Block(source SourceID, block int, buffer []byte) ([]byte, error) {
	return x.unpack(partKey(blockTag, source, block), buffer)
}

// Derived returns what PutDerived stored, in buffer if it fits.
func (x *Index) Derived(source SourceID, part int, buffer []byte) ([]byte, error) {
	return x.unpack(partKey(derivedTag, source, part), buffer)
}

// PutBlock stores a block of a source. Blocks count from 0.
func (w *Writer) PutBlock(source SourceID, block int, data []byte) error {
	return w.pack(partKey(blockTag, source, block), data, s2Codec)
}

// PutRawBlock is PutBlock without compression, for data that gains too little from it.
func (w *Writer) PutRawBlock(source SourceID, block int, data []byte) error {
	return w.pack(partKey(blockTag, source, block), data, rawCodec)
}

// PutDerived stores something that can be worked out again from a source's blocks.
func (w *Writer) PutDerived(source SourceID, part int, data []byte) error {
	return w.pack(partKey(derivedTag, source, part), data, s2Codec)
}

var packBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (w *Writer) pack(key, data []byte, codec byte) error {
	buffer := packBuffers.Get().(*[]byte)
	defer packBuffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], 1+s2.MaxEncodedLen(len(data)))
	value := append(*buffer, codec)
	if codec == s2Codec {
		value = value[:1+len(s2.Encode(value[1:cap(value)], data))]
	} else {
		value = append(value, data...)
	}
	return w.index.store.set(key, value)
}

func (x *Index) unpack(key, buffer []byte) (data []byte, err error) {
	err = x.store.get(key, func(value []byte) (err error) {
		switch {
		case len(value) > 0 && value[0] == rawCodec:
			data = buffer[:0]
			data = append(data, value[1:]...)
		case len(value) > 0 && value[0] == s2Codec:
			data, err = s2.Decode(buffer[:cap(buffer)], value[1:])
		default: // Badger gives an empty value for one that fails its checksum
			err = errors.New("corrupt value")
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("key %x: %w", key, err)
	}
	return data, nil
}
