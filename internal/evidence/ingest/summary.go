package ingest

import (
	"fmt"
	"os"
	"sync"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/timeline"
)

// The derived parts of a source: its summary, then three for each block of its log.
const summaryPart = 0

// ExcerptPart numbers the derived part that holds a block's logtext.Excerpt.
// The few notable events, which every report lists, are in one of their own too.
func ExcerptPart(block int, notable bool) int {
	if notable {
		return 3*block + 2
	}
	return 3*block + 1
}

func extractedPart(block int) int { return 3*block + 3 }

// Build identifies the running program. Derived data holds only for the build
// that wrote it, so nobody has to remember a version when a parser changes.
var Build = sync.OnceValue(func() string {
	path, _ := os.Executable()
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Sprint("process ", os.Getpid())
	}
	return fmt.Sprint(info.Size(), "@", info.ModTime().UnixNano())
})

// Summary is what is known of a source without reading its blocks.
type Summary struct {
	Streams     []*timeline.Stream
	Repeats     []int // while it is stored: the streams that have the identities of the one before, as in a crash loop
	Damage      []string
	ContentHash uint64

	// The log of a text is its stored blocks, or else what was extracted from
	// them, whose lines are numbered as timeline.Source describes.
	Starts    []int64 // the first line of each block of the log
	FileLines []int32
	FileEnd   int

	Runs       [][]Run // of each block of the log, as logtext.Runs numbers them
	HeadedFrom int     // the line of the first record with a header
}

// BlockAt returns the block of the log that holds a line.
func (s *Summary) BlockAt(line int) int {
	return BlockAt(&index.Source{Starts: s.Starts}, int64(line))
}

// Block returns a block of the log, in buffer if it fits.
func (s *Summary) Block(x *index.Index, source index.SourceID, block int, buffer []byte) ([]byte, error) {
	if s.FileEnd > 0 {
		return x.Derived(source, extractedPart(block), buffer)
	}
	return x.Block(source, block, buffer)
}

// Run is a logtext.Run with its stream.
type Run struct {
	Stream          int
	First, Last     timeline.Stamp
	Records, Events int64
	Notable         int64 // of the events
}

// maxDamage bounds the messages about one source.
const maxDamage = 10

func abridged(damage []string) []string {
	if len(damage) <= maxDamage {
		return damage
	}
	return append(damage[:maxDamage:maxDamage], fmt.Sprintf("damaged in %d more places", len(damage)-maxDamage))
}
