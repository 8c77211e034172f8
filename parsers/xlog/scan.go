package xlog

import (
	"cmp"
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
	return ScanAndIndex(r, maxBlock, func(int, []byte) error { return nil })
}

// ScanAndIndex is Scan, and gives store each page of the index of the rows, for DecodePage to read.
// The page is borrowed. An error of store ends the scan.
func ScanAndIndex(r io.Reader, maxBlock int64, store func(page int, encoded []byte) error) (*Summary, error) {
	reader := NewReader(r, 0, maxBlock)
	row := reader.Next() // which reads the header too
	file := &reader.found.file
	file.End = file.Start
	parts, digests := partCutter{file: file}, digester{file: file}
	var purges purgeFinder
	indexer, pages := wal.NewIndexer(file.Snapshot), pageWriter{snapshot: file.Snapshot, store: store}
	for ; row != nil; row = reader.Next() {
		if row.Ordinal == 0 {
			parts.addBlock(row, len(reader.block.rows))
		}
		if parts.part.Rows%timeline.PageRows == 0 {
			if err := pages.turn(); err != nil {
				return nil, err
			}
		}
		indexed := indexer.Index(row)
		indexed.Start = uint32(reader.start)
		pages.add(indexed)
		if spaceRows := parts.add(row, indexed.Tuple); row.Type == timeline.Delete && row.Space != 0 && row.Origin != 0 {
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
	if err := cmp.Or(reader.Err(), pages.turn()); err != nil {
		return nil, err
	}
	parts.finish()
	digests.finish()
	file.Purges = purges.largest()
	return &Summary{File: *file, Damage: reader.found.messages()}, nil
}
