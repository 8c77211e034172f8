package timeline

// IndexedRow is what the first pass keeps of each row, so that a reader can
// tell whether the row matters without decoding it.
type IndexedRow struct {
	Offset  int64  // of its block in the file
	Start   uint32 // of its bytes within that block, decompressed
	Ordinal uint32
	Space   uint32
	Origin  ReplicaID
	// Key is a hash of its primary key. An xlog has no definitions, so there it is one of
	// the first field. Zero stands for any key.
	Key uint32

	// Of a snapshot only.
	Bucket uint32 // under vshard's default shard index; zero if there is none
	Tuple  uint64 // a hash of its space and its tuple; zero if it has none
}

// PageRows is the most rows on a page of the index. Only the part of a huge transaction has several.
const PageRows = 1 << 14

// Pages returns the range of the index's pages that list the part's rows.
func (p *WALPart) Pages() (from, to int) {
	return p.Page, p.Page + int((p.Rows+PageRows-1)/PageRows)
}

// Pages returns how many pages the file's index has.
func (f *WALFile) Pages() (count int) {
	if len(f.Parts) > 0 {
		_, count = f.Parts[len(f.Parts)-1].Pages()
	}
	return count
}

// RowFilter reports whether a row is wanted.
type RowFilter func(*IndexedRow) bool

// PartRows is Rows that can pass over parts of the file, and over single rows, without decoding them.
type PartRows interface {
	Rows
	// Only has wanted asked about each of the file's Parts when the rows before it are used up.
	Only(wanted func(part int) bool)
	// Pick has filterOf asked next, about each part that is wanted. A nil filter takes all its rows.
	Pick(filterOf func(part int) RowFilter)
}
