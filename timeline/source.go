package timeline

import "time"

// Source is one recognised file or archive member.
type Source struct {
	Path    string // with slashes; "!" separates an archive from its member
	Folder  string // name of the folder that Path is relative to, which may name a node
	Damaged bool   // part of it could not be read, so nothing follows from a record's absence
	// Round numbers from 1 the occasions on which a node was dumped, if there are several and their order is known.
	Round int
	// Shuffled says that logs were pasted together out of order, so that lines prove no order.
	Shuffled  bool
	Collected *Collection // nil unless the collect script gathered it
	// FileLines is set for a log that was taken out of an export or put in order. Its records are
	// numbered on from FileEnd, the file's last line, in the order written; these are their lines in the file.
	FileLines []int32
	FileEnd   int
	Streams   []*Stream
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
	Levels              Levels // of its records
	Starts              bool   // it opens with the first record of a process
	Dump                bool   // a document that shows a state, not a log
	Side                bool   // a log beside the main one, such as a slow log, which covers nothing
	Flaws               []Flaw // why it does not hold all that its writer logged

	// CollectorZone is the seconds east of UTC of stamps that state no zone, as a collector's own stamps show it.
	CollectorZone    int32
	HasCollectorZone bool

	// Shift moves its stamps onto the clock of the node's latest records, after a change of zone.
	Shift time.Duration
	// SummerTime says that a stamp in the hour that a zone repeats means the first of the two.
	SummerTime bool

	Kinds      map[Kind]int64 // how many events of each kind it holds
	Identities []Identity     // distinct, in order of appearance
	WAL        *WALFile       // set for an xlog or a snapshot
	Binary     *BinaryFile    // set for a file of a binary format
}

// Collection is what the collect script noted about a file.
type Collection struct {
	Host string
	Zone *time.Location // of the server's plain log: named if known, else the host's fixed offset
	Time Time           // by the host's clock: when a dump was taken, or when the copy of another file began
}

// GobEncode stores nothing: a zone cannot be encoded, and the driver attaches a Collection anew on each run.
func (*Collection) GobEncode() ([]byte, error) { return nil, nil }

// GobDecode is the counterpart of GobEncode.
func (*Collection) GobDecode([]byte) error { return nil }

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
