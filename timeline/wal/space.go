package wal

// Ids of system spaces.
const (
	SchemaSpace    = 272
	CollationSpace = 276
	SpaceSpace     = 280
	IndexSpace     = 288
	UserSpace      = 304
	PrivSpace      = 312
	ClusterSpace   = 320
	TruncateSpace  = 330
)

// IsSystem reports whether a space id is one of Tarantool's own.
func IsSystem(space uint32) bool { return space >= 256 && space < 512 }

// Space is the definition of one space. It never changes: a Schema replaces it.
type Space struct {
	ID        uint32
	Name      string // empty if only its indexes are known
	Engine    string
	Local     bool     // its rows are not replicated
	Temporary bool     // its tuples are in no file
	Sync      bool     // its transactions wait for a quorum
	Dropped   bool     // it is gone, and this was its last definition
	Fields    []string // names from its format, which may cover only the first fields
	Indexes   []Index  // by id

	definition Value // its tuple in _space
}

// Index is the definition of one index. That with id 0 is the primary key.
type Index struct {
	ID     uint32
	Name   string
	Unique bool
	Parts  []Part

	definition Value // its tuple in _index
}

// Part is one field of an index.
type Part struct {
	Field int // from 0
	Type  string

	path      []step
	collation *collation // nil compares bytes
}

// Definition returns the space's tuple in _space, or nil if it is unknown.
func (s *Space) Definition() Value { return s.definition }

// Definition returns the index's tuple in _index, or nil if it is unknown.
func (i *Index) Definition() Value { return i.definition }

// InSnapshots reports whether a snapshot lists the space's tuples. s may be nil.
func (s *Space) InSnapshots() bool { return s != nil && s.Engine == "memtx" && !s.Temporary }

// Primary returns the primary index, or nil if it is unknown. s may be nil.
func (s *Space) Primary() *Index {
	if s == nil || len(s.Indexes) == 0 || s.Indexes[0].ID != 0 {
		return nil
	}
	return &s.Indexes[0]
}

// IndexNamed returns an index, or nil. s may be nil.
func (s *Space) IndexNamed(name string) *Index {
	for at := 0; s != nil && at < len(s.Indexes); at++ {
		if s.Indexes[at].Name == name {
			return &s.Indexes[at]
		}
	}
	return nil
}
