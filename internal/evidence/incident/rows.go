package incident

import (
	"io"
	"slices"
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
	for spans := in.stored[file.Source].summary.Spans; len(spans) > 0 && spans[0].Before[origin] < lsn; spans = spans[1:] {
		offset = spans[0].Offset
	}
	return in.RowsFrom(file, offset)
}

// RowsFrom reads a WAL file from the block at an offset.
func (in *Incident) RowsFrom(file *timeline.WALFile, offset int64) timeline.Rows {
	return xlog.NewReader(in.readWAL(file, offset), offset, in.options.Limits.WALBlock)
}

// RowsIn reads the parts of an xlog that hold rows within a window. It may
// return rows outside the window too.
func (in *Incident) RowsIn(node *timeline.Node, file *timeline.WALFile, window timeline.Period) timeline.Rows {
	spans := in.stored[file.Source].summary.Spans
	inWindow := func(span xlog.Span) bool {
		return window.Touches(span.First.Add(-node.Clock.Offset), span.Last.Add(-node.Clock.Offset))
	}
	from := slices.IndexFunc(spans, inWindow)
	if from < 0 {
		return noRows{}
	}
	to := len(spans)
	for !inWindow(spans[to-1]) {
		to--
	}
	bytes := in.readWAL(file, spans[from].Offset)
	if to < len(spans) {
		bytes = io.LimitReader(bytes, spans[to].Offset-spans[from].Offset)
	}
	return xlog.NewReader(bytes, spans[from].Offset, in.options.Limits.WALBlock)
}

type noRows struct{}

func (noRows) Next() *timeline.Row { return nil }

func (in *Incident) readWAL(file *timeline.WALFile, offset int64) io.Reader {
	return &watchedReader{in, ingest.ReadStored(in.index, in.stored[file.Source].stored, offset)}
}

// watchedReader reports the failures that timeline.Rows has no way to return.
type watchedReader struct {
	in     *Incident
	stored *ingest.StoredReader
}

func (w *watchedReader) Read(into []byte) (int, error) {
	n, err := w.stored.Read(into)
	if !w.in.usable(w.stored.Err) {
		return 0, w.in.Err()
	}
	return n, err
}

// Schema names a node's spaces and fields. Of its xlogs it reads only the
// stretches that define them.
func (in *Incident) Schema(node *timeline.Node) *wal.Schema {
	if node == nil {
		return nil
	}
	once, _ := in.schemas.LoadOrStore(node, sync.OnceValue(func() *wal.Schema { return wal.FinalSchema(node.WAL, in.definitions) }))
	return once.(func() *wal.Schema)()
}

func (in *Incident) definitions(file *timeline.WALFile) timeline.Rows {
	last := int64(-1)
	for _, extent := range file.Spaces {
		if wal.Defines(extent.Space) {
			last = max(last, extent.Last)
		}
	}
	if last < 0 {
		return noRows{}
	}
	return &rowsUpTo{in.Rows(file), last}
}

// rowsUpTo ends after the block at an offset.
type rowsUpTo struct {
	timeline.Rows
	offset int64
}

func (r *rowsUpTo) Next() *timeline.Row {
	if row := r.Rows.Next(); row != nil && row.Offset <= r.offset {
		return row
	}
	return nil
}
