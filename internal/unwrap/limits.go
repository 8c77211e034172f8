// Package unwrap turns paths into the files that they hold, through folders,
// archives and compression. It streams, and never writes under a member's name.
package unwrap

// Limits bound what hostile or broken input can cost.
type Limits struct {
	Depth     int   // of archives and compression nested in one another
	Expansion int   // unpacked bytes per byte of a file on disk
	Record    int64 // bytes in one log record
	WALBlock  int64 // bytes in one xlog block, packed or unpacked
}

// DefaultLimits lie above what real bundles reach.
var DefaultLimits = Limits{Depth: 10, Expansion: 500, Record: 32 << 20, WALBlock: 256 << 20}
