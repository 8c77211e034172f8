package wal

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/replforensics/replforensics/timeline"
)

var typeNames = map[timeline.RowType]string{
	timeline.Insert: "INSERT", timeline.Replace: "REPLACE", timeline.Update: "UPDATE", timeline.Delete: "DELETE",
	timeline.Upsert: "UPSERT", timeline.Nop: "NOP", timeline.Raft: "RAFT", timeline.Promote: "PROMOTE",
	timeline.Demote: "DEMOTE", timeline.Confirm: "CONFIRM", timeline.Rollback: "ROLLBACK",
	17: "INSERT_ARROW", 18: "DELETE_RANGE",
}

// TypeName is "INSERT", or "TYPE_99" for a type that is not known.
func TypeName(rowType timeline.RowType) string {
	if name, ok := typeNames[rowType]; ok {
		return name
	}
	return "TYPE_" + strconv.FormatUint(uint64(rowType), 10)
}

// IsWrite reports whether a row changes one key of a space.
func IsWrite(row *timeline.Row) bool {
	return row.Type >= timeline.Insert && row.Type <= timeline.Delete || row.Type == timeline.Upsert
}

// SameRequest reports whether two rows ask for the same change. What a replica
// rewrites (time, transaction, flags) does not count.
func SameRequest(a, b *timeline.Row) bool {
	switch {
	case a.Type != b.Type:
		return false
	case a.Type == timeline.Nop || bytes.Equal(a.Body, b.Body) && len(a.Body) > 0:
		return true
	case !IsWrite(a):
		return Equal(a.Body, b.Body)
	}
	return a.Space == b.Space && a.Index == b.Index && (a.IndexBase == b.IndexBase || len(a.Ops) == 0) &&
		Equal(a.Key, b.Key) && Equal(a.Tuple, b.Tuple) && Equal(a.Ops, b.Ops)
}

// Clone returns a row that outlives its reader's next step.
func Clone(row *timeline.Row) *timeline.Row {
	kept := *row
	kept.Key, kept.Tuple, kept.Ops, kept.Body = slices.Clone(row.Key), slices.Clone(row.Tuple), slices.Clone(row.Ops), slices.Clone(row.Body)
	return &kept
}

// Keys in the bodies of rows about the synchronous queue and elections.
const (
	raftTermKey   = 0x00
	raftVoteKey   = 0x01
	queueOwnerKey = 0x02
	queueLSNKey   = 0x03
	queueTermKey  = 0x53
)

// Synchro is the body of a PROMOTE, DEMOTE, CONFIRM or ROLLBACK. In the first
// two, Owner is the queue's previous owner.
type Synchro struct {
	Owner timeline.ReplicaID `json:"owner"`
	LSN   timeline.LSN       `json:"lsn"`
	Term  uint64             `json:"term,omitempty"`
}

// SynchroOf decodes a row about the synchronous queue, if it is one.
func SynchroOf(row *timeline.Row) (Synchro, bool) {
	switch row.Type {
	case timeline.Promote, timeline.Demote, timeline.Confirm, timeline.Rollback:
		owner, _ := Value(row.Body).Member(queueOwnerKey).Uint()
		lsn, _ := Value(row.Body).Member(queueLSNKey).Int()
		term, _ := Value(row.Body).Member(queueTermKey).Uint()
		return Synchro{timeline.ReplicaID(owner), timeline.LSN(lsn), term}, owner < uint64(len(timeline.VClock{}))
	}
	return Synchro{}, false
}

// Ballot is the body of a RAFT row.
type Ballot struct {
	Term uint64 `json:"term"`
	Vote uint64 `json:"vote,omitempty"` // a replica id
}

// BallotOf decodes a RAFT row, if it is one.
func BallotOf(row *timeline.Row) (ballot Ballot, ok bool) {
	if row.Type != timeline.Raft {
		return ballot, false
	}
	ballot.Term, _ = Value(row.Body).Member(raftTermKey).Uint()
	ballot.Vote, _ = Value(row.Body).Member(raftVoteKey).Uint()
	return ballot, true
}

// ContentHash is equal for the copies of one row on all nodes. Rows with
// different hashes may still be the SameRequest.
func ContentHash(row *timeline.Row) uint64 {
	if !IsWrite(row) { // a receiver encodes these anew
		return uint64(row.Type)
	}
	return uint64(row.Type) + xxh3.Hash(row.Body)
}
