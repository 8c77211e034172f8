// Package walprint prints Tarantool rows, as text and as JSON lines.
package walprint

import (
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Record is one row in JSON. Its names are a contract with users' scripts.
type Record struct {
	Node     string `json:"node" redact:"host"`
	Source   string `json:"source" redact:"path"`
	Offset   int64  `json:"offset"`
	Snapshot bool   `json:"snapshot,omitempty"`

	Time   timeline.Time      `json:"time,omitzero"` // as the node wrote it
	Type   string             `json:"type"`
	Origin timeline.ReplicaID `json:"origin"`
	LSN    timeline.LSN       `json:"lsn"`
	TSN    timeline.LSN       `json:"tsn"`
	Flags  uint8              `json:"flags,omitempty"`
	Local  bool               `json:"local,omitempty"`

	SpaceID    uint32    `json:"space_id,omitempty"`
	Space      string    `json:"space,omitempty" redact:"space"`
	IndexID    uint32    `json:"index_id,omitempty"`
	Key        wal.Value `json:"key,omitempty" redact:"data"`
	KeyGuessed bool      `json:"key_guessed,omitempty"`
	Tuple      wal.Value `json:"tuple,omitempty" redact:"data"`
	Ops        wal.Value `json:"ops,omitempty" redact:"data"`
	IndexBase  *int      `json:"index_base,omitempty"`
	Fields     []string  `json:"fields,omitempty" redact:"data"`

	Synchro *wal.Synchro `json:"synchro,omitempty"`
	Raft    *wal.Ballot  `json:"raft,omitempty"`
	Body    wal.Value    `json:"body,omitempty" redact:"data"` // of a type that is not understood
}

// RecordOf describes a row of a node's file, as it may be shown. The record borrows the row's bytes.
func RecordOf(node *timeline.Node, file *timeline.WALFile, row *timeline.Row, schema *wal.Schema) Record {
	return ExactRecordOf(node, file, schema.Masked(row), schema)
}

// ExactRecordOf is RecordOf for a row that goes back into a server. It masks only the hashes in _user.
func ExactRecordOf(node *timeline.Node, file *timeline.WALFile, row *timeline.Row, schema *wal.Schema) Record {
	row = wal.Masked(row)
	record := Record{
		Node: node.Name, Source: file.Source.Path, Offset: row.Offset, Snapshot: file.Snapshot,
		Type: wal.TypeName(row.Type), Origin: row.Origin, LSN: row.LSN, TSN: row.TSN, Flags: row.Flags, Local: row.Local,
		SpaceID: row.Space, IndexID: row.Index, Key: row.Key, Tuple: row.Tuple, Ops: row.Ops,
	}
	if !file.Snapshot {
		record.Time = row.Time
	}
	if space := schema.Space(row.Space); space != nil {
		record.Space, record.Fields = space.Name, space.Fields
	}
	if len(row.Ops) > 0 {
		record.IndexBase = new(row.IndexBase)
	}
	if synchro, ok := wal.SynchroOf(row); ok {
		record.Synchro = &synchro
	} else if ballot, ok := wal.BallotOf(row); ok {
		record.Raft = &ballot
	} else if !wal.IsWrite(row) {
		record.Body = row.Body
	} else if len(row.Key) == 0 {
		key, exact := schema.AppendKey(nil, row)
		record.Key, record.KeyGuessed = key, !exact
	}
	return record
}
