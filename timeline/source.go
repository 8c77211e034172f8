package timeline

// System is a family of servers.
type System string

// The systems that the parsers know.
const (
	XDCR       System = "xdcr"
	OpenSearch System = "opensearch"
	Tarantool  System = "tarantool"
	Vshard     System = "vshard" // runs on Tarantool, so its nodes and streams are Tarantool's
)

// Source is one recognised file or archive member.
type Source struct {
	Path    string // with slashes; "!" separates an archive from its member
	Folder  string // name of the folder that Path is relative to, which may name a node
	Damaged bool   // part of it could not be read, so nothing follows from a record's absence
	Streams []*Stream
}

// Stream is what one writer put into one source, in one format and without a
// restart or a step back in time. Most files hold a single stream.
type Stream struct {
	Source *Source `json:"-"`
	System System
	Format string
	Label  string // see Record
	Writer string // see Record

	FirstLine, LastLine int
	First, Last         Stamp // the earliest and the latest
	Records             int64
	Starts              bool // it opens with the first record of a process
	Dump                bool // a document that shows a state, not a log

	Kinds      map[Kind]int64 // how many events of each kind it holds
	Identities []Identity     // distinct, in order of appearance
	WAL        *WALFile       // set for an xlog or a snapshot
}

// Identity is what one record says about who a node is. Fields that the
// record does not give are empty.
type Identity struct {
	Peer        bool // about another node, or possibly so; otherwise about the writer
	ID          string
	Name        string
	Address     string
	Cluster     string // UUID of the cluster or replica set
	ClusterName string
	Version     string
	ReplicaID   ReplicaID
}
