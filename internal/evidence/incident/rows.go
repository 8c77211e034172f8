package incident

import (
	"errors"
	"io"
	"sync"

	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/parsers/xlog"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Rows implements detectors.Input.
func (in *Incident) Rows(file *timeline.WALFile) timeline.Rows { return in.RowsFrom(file, 0) }

// RowsNear implements detectors.Input.
func (in *Incident) RowsNear(file *timeline.WALFile, origin timeline.ReplicaID, lsn timeline.LSN) timeline.Rows {
	var offset int64
	for parts := file.Parts; len(parts) > 0 && parts[0].Start[origin] < lsn; parts = parts[1:] {
		offset = parts[0].Offset
	}
	return in.RowsFrom(file, offset)
}

// RowsFrom reads a WAL file from the block at an offset.
func (in *Incident) RowsFrom(file *timeline.WALFile, offset int64) timeline.Rows {
	return in.rows.From(file, offset)
}

// RowsIn reads the parts of an xlog that hold rows within a window. It may
// return rows outside the window too.
func (in *Incident) RowsIn(node *timeline.Node, file *timeline.WALFile, window timeline.Period) timeline.Rows {
	first, last := len(file.Parts), -1
	for i := range file.Parts {
		if part := &file.Parts[i]; window.Touches(part.First.Add(-node.Clock.Offset), part.Last.Add(-node.Clock.Offset)) {
			first, last = min(first, i), i
		}
	}
	rows := in.rows.From(file, 0)
	rows.Only(func(part int) bool { return first <= part && part <= last })
	return rows
}

// attachWAL ties the summaries of the WAL files to what the index has of them.
func (in *Incident) attachWAL() {
	for _, s := range in.sources {
		if !s.stored.WAL {
			continue
		}
		file := s.summary.Streams[0].WAL
		file.Source = &s.Source
		file.Keys.Hashes = func() (hashes []byte) {
			if file.Keys.Size > 0 {
				var err error
				hashes, err = in.index.Derived(s.stored.ID, ingest.KeyHashesPart, nil)
				in.usable(err)
			}
			return hashes
		}
		file.Index = func(page int, buffer []timeline.IndexedRow) []timeline.IndexedRow {
			space := spareBuffers.Get().(*buffers)
			defer spareBuffers.Put(space)
			var err error
			if space.block, err = in.index.Derived(s.stored.ID, ingest.RowIndexPart(page), space.block); !in.usable(err) {
				return nil
			}
			return xlog.DecodePage(file, space.block, buffer)
		}
	}
}

func (in *Incident) readWAL(file *timeline.WALFile) io.ReadSeeker {
	return &watchedReader{in, ingest.ReadStored(in.index, in.stored[file.Source].stored)}
}

// watchedReader reports the failures that timeline.Rows has no way to return.
type watchedReader struct {
	in     *Incident
	stored *ingest.StoredReader
}

func (w *watchedReader) Seek(offset int64, whence int) (int64, error) {
	if whence != io.SeekStart {
		return 0, errors.ErrUnsupported
	}
	w.stored.MoveTo(offset)
	return offset, nil
}

func (w *watchedReader) Read(into []byte) (int, error) {
	n, err := w.stored.Read(into)
	if !w.in.usable(w.stored.Err) {
		return 0, w.in.Err()
	}
	return n, err
}

// Schema names a node's spaces and fields.
func (in *Incident) Schema(node *timeline.Node) *wal.Schema {
	if node == nil {
		return nil
	}
	once, _ := in.schemas.LoadOrStore(node, sync.OnceValue(func() *wal.Schema { return wal.FinalSchema(node.WAL, in.Rows) }))
	return once.(func() *wal.Schema)()
}
