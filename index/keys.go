package index

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
)

// An index is a folder:
//
//	FORMAT      "replforensics index <version>", read before anything else is touched
//	lock        held shared by readers, and alone by a writer
//	UNFINISHED  present while Badger is open for writing, and after a crash
//	data/       Badger
//	blocks/     the parts of large sources, in a file for each tag and source
//	notes/      answers worked out from the data; dropped by every update
//
// The keys in Badger, with numbers in big endian:
//
//	'c'                          stored   Contents, as JSON
//	'f' | path                   stored   File, as JSON; written after its blocks
//	'b' | source (8) | block (4) stored   a part
//	'd' | source (8) | part (4)  derived  a part
//
// A part is codec (1) | bytes, or inFile (1) | codec (1) | offset (8) | length (4) | CRC-32C (4).
//
// A change to what is stored needs a new formatVersion and a migration.
// Derived values may change freely: their owner rebuilds them from the blocks.
//
// Formats 2 and 3 only add: fields, then blocks/ and MinLZ. So an older index is
// read as it is and renumbered by its first update, which keeps older releases out.
const formatVersion = 3

const (
	formatFile     = "FORMAT"
	lockFile       = "lock"
	unfinishedFile = "UNFINISHED"
	dataFolder     = "data"
	blocksFolder   = "blocks"
	notesFolder    = "notes"

	formatLine = "replforensics index %d\n"
)

const (
	contentsTag = 'c'
	fileTag     = 'f'
	blockTag    = 'b'
	derivedTag  = 'd'
)

const (
	rawCodec   = 0
	s2Codec    = 1 // of formats 1 and 2
	minLZCodec = 2
	inFile     = 0xff
)

func fileKey(path string) []byte { return append([]byte{fileTag}, path...) }

// series is the blocks of a source, or its derived parts.
type series struct {
	tag    byte
	source SourceID
}

func seriesOf(source SourceID) [2]series { return [2]series{{blockTag, source}, {derivedTag, source}} }

func (s series) prefix() []byte {
	return binary.BigEndian.AppendUint64([]byte{s.tag}, uint64(s.source))
}

func (s series) key(part int) []byte { return binary.BigEndian.AppendUint32(s.prefix(), uint32(part)) }

func (s series) path(indexDir string) string {
	return filepath.Join(indexDir, blocksFolder, fmt.Sprintf("%016x.%c", uint64(s.source), s.tag))
}

func sourceOf(key []byte) SourceID { return SourceID(binary.BigEndian.Uint64(key[1:])) }
