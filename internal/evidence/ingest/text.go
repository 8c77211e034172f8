package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/export"
	"github.com/replforensics/replforensics/internal/evidence/logtext"
	"github.com/replforensics/replforensics/internal/evidence/unwrap"
	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
)

// workspace holds the buffers for one block.
type workspace struct {
	block            []byte
	splitter         logtext.Splitter
	matches          []match
	excerpt, notable logtext.Excerpt
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// text is what the blocks of a source have shown so far. They are read one
// after the other until one shows what kind of log it is, and then in parallel.
type text struct {
	source    *index.Source
	digests   []*digest
	documents []*parsers.Document // that the first block may be part of
	form      *export.Form        // nil unless it is an export
	settled   bool
}

// examine reads a block of a text that is not yet settled.
func (t *text) examine(space *workspace, line int, digest *digest) {
	digest.read(space, line, true)
	opening := line == 1 && len(t.digests) == 0
	// A paste may hold a dump among records. A long log is spared the search.
	if longLog := digest.headedFrom == 1 && len(space.block) > logtext.BlockSize*7/8; opening && !longLog {
		t.documents = documentsIn(space.block, t.source.Path)
	}
	if digest.headedFrom != line || digest.mayBeWrapped {
		samples := 1
		if opening {
			samples = 8
		}
		t.form = export.Detect(space.block, samples)
	}
	t.settled = t.form != nil || digest.headedFrom > 0
}

func documentsIn(head []byte, name string) (documents []*parsers.Document) {
	name = strings.ToLower(timeline.NameOf(name))
	for _, document := range catalog.Documents {
		if document.FileName != "" && strings.HasPrefix(name, strings.ToLower(document.FileName)) || document.Sniff(head) {
			documents = append(documents, document)
		}
	}
	return documents
}

// storeText stores a text from the first block on that holds a record or a document.
func (r *run) storeText(ctx context.Context, member *unwrap.Member, source *index.Source) (recognised bool, err error) {
	reader := textOf(member)
	if reader == nil {
		return false, nil
	}
	cutter, t := logtext.NewCutter(reader, r.Limits.Record), &text{source: source}
	resembling, err := r.storeBlocks(ctx, cutter, t)
	faults := cutter.Faults
	for _, digest := range t.digests {
		if digest.zeroLine > 0 {
			faults = append(faults, fmt.Sprintf("zero bytes at line %d stand where text was lost", digest.zeroLine))
		}
	}
	if cutter.Err() != nil {
		faults = append(faults, cutter.Err().Error())
	}
	for _, message := range abridged(faults) {
		source.Faults = append(source.Faults, index.Fault{Path: source.Path, Message: message, Lost: true})
	}
	if err != nil {
		return false, err
	}
	if len(t.digests) > 0 {
		summary, err := r.summariseText(ctx, t)
		if err != nil {
			return false, err
		}
		if len(summary.Streams)+len(summary.Damage) > 0 {
			return true, putSummary(r.writer, source.ID, summary)
		}
	}
	if resembling {
		return false, errUnknownLayout
	}
	return false, nil
}

var errUnknownLayout = errors.New("it looks like a log of a known server, but its layout is unknown; get the log as the server wrote it")

// storeBlocks also reports whether a text without records starts like a log.
func (r *run) storeBlocks(ctx context.Context, cutter *logtext.Cutter, t *text) (resembling bool, err error) {
	group, ctx := errgroup.WithContext(ctx)
	var top []byte // of a text whose records come later: an export names its columns there
	for first := true; ctx.Err() == nil; first = false {
		space, read := workspaces.Get().(*workspace), &digest{}
		var line int
		if space.block, line = cutter.Next(space.block); len(space.block) == 0 {
			workspaces.Put(space)
			break
		}
		if t.settled {
			r.storeBlock(group, t, space, line, read, false)
			continue
		}
		if read.clean(space, line); first || len(t.digests) > 0 || !cutter.Unmarked {
			t.examine(space, line, read)
		}
		resembling = !t.settled && (resembling || first && (len(read.runs) == 0 || !space.splitter.Collected) && logtext.ResemblesLog(space.block))
		if !t.settled && len(t.digests)+len(t.documents) == 0 && (!first || len(read.runs) == 0 || resembling) {
			if first {
				top = slices.Clone(space.block)
			}
			workspaces.Put(space)
			continue
		}
		if cutter.AnyLine = t.form != nil; cutter.AnyLine && top != nil {
			r.storeBlock(group, t, &workspace{block: top}, 1, &digest{}, true)
		}
		r.storeBlock(group, t, space, line, read, true)
	}
	return resembling, group.Wait()
}

// storeBlock takes over space. It reads the block unless that is done, or the block is part of an export.
func (r *run) storeBlock(group *errgroup.Group, t *text, space *workspace, line int, digest *digest, examined bool) {
	number, isExport := len(t.digests), t.form != nil
	t.digests, t.source.Starts = append(t.digests, digest), append(t.source.Starts, int64(line))
	r.share(group, func() error {
		defer workspaces.Put(space)
		if !examined {
			digest.clean(space, line)
		}
		if err := r.writer.PutBlock(t.source.ID, number, space.block); err != nil || isExport {
			return err
		}
		if !examined {
			digest.read(space, line, false)
		}
		return r.putExcerpt(t.source, number, space)
	})
}

func (r *run) putExcerpt(source *index.Source, block int, space *workspace) (err error) {
	if len(space.excerpt) > 0 {
		err = r.writer.PutDerived(source.ID, ExcerptPart(block, false), space.excerpt)
	}
	if len(space.notable) > 0 && err == nil {
		err = r.writer.PutDerived(source.ID, ExcerptPart(block, true), space.notable)
	}
	return err
}

func (r *run) deriveText(ctx context.Context, source *index.Source) error {
	t := &text{source: source}
	group, groupCtx := errgroup.WithContext(ctx)
	for number := 0; number < len(source.Starts) && t.form == nil && groupCtx.Err() == nil; number++ {
		digest, settled := &digest{}, t.settled
		derive := func() (err error) {
			space := workspaces.Get().(*workspace)
			defer workspaces.Put(space)
			if space.block, err = r.index.Block(source.ID, number, space.block); err != nil {
				return err
			}
			if settled {
				digest.read(space, int(source.Starts[number]), false)
			} else {
				t.examine(space, int(source.Starts[number]), digest)
			}
			return r.putExcerpt(source, number, space)
		}
		if settled {
			r.share(group, derive)
		} else if err := derive(); err != nil {
			return err
		}
		t.digests = append(t.digests, digest)
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	summary, err := r.summariseText(ctx, t)
	if err != nil {
		return err
	}
	return putSummary(r.writer, source.ID, summary)
}

func (r *run) summariseText(ctx context.Context, t *text) (summary *Summary, err error) {
	if t.form == nil && isNewestFirst(t.digests) {
		t.form = export.Unwrapped
	}
	if t.form == nil {
		summary = joinDigests(t.digests, &Summary{Starts: t.source.Starts})
	} else if summary, err = r.extract(ctx, t.source, t.form); err != nil {
		return nil, err
	}
	for _, document := range t.documents {
		stored, damage := ReadStored(r.index, t.source), summary.Damage
		sink := &documentSummary{document: document, summary: summary, streams: map[string]*streamBuilder{}}
		if err := document.Parse(stored, sink); stored.Err != nil {
			return nil, stored.Err
		} else if err != nil {
			summary.Damage = append(summary.Damage, err.Error())
		}
		if t.form != nil && len(sink.streams) == 0 { // the export only looked like the document
			summary.Damage = damage
		}
	}
	summary.Damage = abridged(slices.Compact(summary.Damage))
	return summary, nil
}
