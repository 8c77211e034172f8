package ingest

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/internal/evidence/unwrap"
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

// binaryFormat returns the binary format of a file that starts with head, or nil.
func binaryFormat(head []byte) *parsers.Binary {
	for _, format := range catalog.Binaries {
		if format.Sniff(head) > 0 {
			return format
		}
	}
	return nil
}

// storeBinary stores as much of a member of file as its format asks for, and
// all of one that cannot be read a second time.
func (r *run) storeBinary(ctx context.Context, file *index.File, member *unwrap.Member, source *index.Source) (recognised bool, err error) {
	head, _ := member.Peek(sniffSize)
	format := binaryFormat(head)
	header := slices.Clone(head[:format.Sniff(head)])
	binary := &index.Binary{
		Format: format.Name, Whole: file.Origin == "" || format.Whole(header),
		Origin: file.Origin, Member: strings.TrimPrefix(member.Path, file.Path),
	}
	binary.Packed = member.Compressed || binary.Member != ""
	source.Binary = binary
	put := func(block []byte) error {
		source.Starts = append(source.Starts, binary.Size)
		return r.writer.PutBlock(source.ID, len(source.Starts)-1, block)
	}
	if !binary.Whole {
		err = put(header)
	}

	space := workspaces.Get().(*workspace)
	defer workspaces.Put(space)
	space.block = slices.Grow(space.block[:0], logtext.BlockSize)[:logtext.BlockSize]
	var failure error
	for failure == nil && err == nil {
		var n int
		if n, failure = fill(member, space.block); n > 0 && binary.Whole {
			err = put(space.block[:n])
		}
		addEnd(binary, space.block[:n])
		err = errors.Join(err, ctx.Err())
	}
	if err != nil {
		return false, err
	}
	if !errors.Is(failure, io.EOF) {
		message := fmt.Sprintf("unreadable from offset %d on: %v", binary.Size, failure)
		source.Faults = append(source.Faults, index.Fault{Path: source.Path, Message: message, Lost: true})
	}
	return true, r.deriveBinary(ctx, source)
}

// fill is io.ReadFull, but keeps the end of a file apart from an archive that breaks off.
func fill(r io.Reader, block []byte) (n int, err error) {
	for n < len(block) && err == nil {
		var read int
		read, err = r.Read(block[n:])
		n += read
	}
	return n, err
}

// addEnd takes the next bytes of a file into its size, its tail and the checksum of all before that.
func addEnd(binary *index.Binary, block []byte) {
	binary.Size += int64(len(block))
	kept := max(0, len(block)-timeline.TailSize)
	tail := slices.Concat(binary.Tail, block[kept:])
	passed := max(0, len(tail)-timeline.TailSize)
	binary.CRC = crc32.Update(crc32.Update(binary.CRC, crc32.IEEETable, tail[:passed]), crc32.IEEETable, block[:kept])
	binary.Tail = tail[passed:]
}

func (r *run) deriveBinary(_ context.Context, source *index.Source) error {
	head, err := r.index.Block(source.ID, 0, nil)
	if err != nil {
		return err
	}
	summary := &Summary{}
	if format := binaryFormat(head); format != nil {
		binary, header := source.Binary, head[:format.Sniff(head)]
		stream := &timeline.Stream{
			System: format.System, Format: format.Name, Dump: true,
			Binary: &timeline.BinaryFile{Size: binary.Size, Head: header, Tail: binary.Tail, CRC: binary.CRC},
		}
		if format.Whole(header) {
			stream.Identities = format.Identify(header, ReadStored(r.index, source))
		}
		summary.Streams = append(summary.Streams, stream)
	}
	return putSummary(r.writer, source.ID, summary)
}
