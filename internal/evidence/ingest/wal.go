package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/internal/evidence/unwrap"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
)

// storeWAL stores an xlog or a snapshot while it is being scanned.
func (r *run) storeWAL(ctx context.Context, member *unwrap.Member, source *index.Source) (recognised bool, err error) {
	source.WAL = true
	group, ctx := errgroup.WithContext(ctx)
	tee := &storingReader{ctx: ctx, run: r, group: group, from: member, source: source, space: workspaces.Get().(*workspace)}
	tee.space.block = tee.space.block[:0]
	summary, err := r.scanWAL(source, tee)
	tee.flush()
	workspaces.Put(tee.space)
	if stored := group.Wait(); stored != nil || err != nil {
		return false, errors.Join(stored, err)
	}
	if tee.failure != nil {
		message := fmt.Sprintf("unreadable from offset %d on: %v", tee.offset, tee.failure)
		source.Faults = append(source.Faults, index.Fault{Path: source.Path, Message: message, Lost: true})
	}
	return true, putSummary(r.writer, source.ID, summary)
}

func (r *run) deriveWAL(_ context.Context, source *index.Source) error {
	summary, err := r.scanWAL(source, ReadStored(r.index, source))
	if err != nil {
		return err
	}
	return putSummary(r.writer, source.ID, summary)
}

// KeyHashesPart numbers the derived part of a WAL file that holds its Keys.Hashes.
const KeyHashesPart = summaryPart + 1

// RowIndexPart numbers the derived part of a WAL file that holds a page of the index of its rows.
func RowIndexPart(page int) int { return KeyHashesPart + 1 + page }

func (r *run) scanWAL(source *index.Source, file io.Reader) (*Summary, error) {
	hash := xxh3.New()
	scanned, err := xlog.ScanAndIndex(io.TeeReader(file, hash), r.Limits.WALBlock, func(page int, encoded []byte) error {
		return r.writer.PutDerived(source.ID, RowIndexPart(page), encoded)
	})
	if err == nil { // whatever follows the end marker is stored too
		_, err = io.Copy(hash, file)
	}
	if err == nil && scanned.File.Keys.Size > 0 {
		err = r.writer.PutDerived(source.ID, KeyHashesPart, scanned.File.Keys.Hashes())
	}
	if err != nil {
		return nil, err
	}
	stream := &timeline.Stream{System: timeline.Tarantool, Format: "tarantool-xlog", Records: scanned.File.Rows, WAL: &scanned.File}
	if scanned.File.Snapshot {
		stream.Format = "tarantool-snap"
	}
	if scanned.File.First.Known() {
		stream.First = timeline.Stamp{Wall: scanned.File.First, Form: timeline.Zoned}
		stream.Last = timeline.Stamp{Wall: scanned.File.Last, Form: timeline.Zoned}
	}
	return &Summary{Streams: []*timeline.Stream{stream}, Damage: abridged(scanned.Damage), ContentHash: hash.Sum64()}, nil
}

// storingReader stores what is read through it. A failure of the file ends it
// like the end of the file, so that the part before is still scanned.
type storingReader struct {
	ctx    context.Context
	run    *run
	group  *errgroup.Group
	from   io.Reader
	source *index.Source

	space   *workspace
	offset  int64
	failure error
}

func (s *storingReader) Read(into []byte) (int, error) {
	if s.ctx.Err() != nil {
		return 0, io.EOF
	}
	n, err := s.from.Read(into[:min(len(into), logtext.BlockSize-len(s.space.block))])
	s.space.block = append(slices.Grow(s.space.block, logtext.BlockSize-len(s.space.block)), into[:n]...)
	s.offset += int64(n)
	if len(s.space.block) == logtext.BlockSize {
		s.flush()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.failure, err = err, io.EOF
	}
	return n, err
}

func (s *storingReader) flush() {
	full, number := s.space, len(s.source.Starts)
	if len(full.block) == 0 {
		return
	}
	s.source.Starts = append(s.source.Starts, s.offset-int64(len(full.block)))
	s.space = workspaces.Get().(*workspace)
	s.space.block = s.space.block[:0]
	s.run.share(s.group, func() error {
		defer workspaces.Put(full)
		return s.run.writer.PutRawBlock(s.source.ID, number, full.block)
	})
}
