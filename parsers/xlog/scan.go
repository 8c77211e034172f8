package xlog

import (
	"io"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Summary is what one pass over a file shows.
type Summary struct {
	File   timeline.WALFile
	Damage []string // each names its offset
}

// Scan reads a whole file. Damage goes into the summary; an error is r's own.
func Scan(r io.Reader, maxBlock int64) (*Summary, error) {
	reader := NewReader(r, 0, maxBlock)
	row := reader.Next() // which reads the header too
	file := &reader.found.file
	file.End = file.Start
	parts, digests := partCutter{file: file}, digester{file: file}
	var purges purgeFinder
	for ; row != nil; row = reader.Next() {
		if row.Ordinal == 0 {
			parts.addBlock(row, reader.block.expanded)
		}
		if spaceRows := parts.add(row); row.Type == timeline.Delete && row.Space != 0 && row.Origin != 0 {
			purges.add(row, spaceRows)
		}
		if !file.Snapshot {
			digests.add(row)
			file.End[row.Origin] = max(file.End[row.Origin], row.LSN)
		}
		if row.Space == wal.ClusterSpace || row.Space == wal.SchemaSpace {
			noteIdentity(file, row)
		}
	}
	if err := reader.Err(); err != nil {
		return nil, err
	}
	parts.finish()
	digests.finish()
	file.Purges = purges.largest()
	return &Summary{File: *file, Damage: reader.found.messages()}, nil
}
