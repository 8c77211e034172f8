package salvage

import (
	"cmp"
	"fmt"
)

// Status says what the script does with a write.
type Status string

// The statuses.
const (
	Restore   Status = "restore"   // it is written, if the server still holds what the files say
	Unchanged Status = "unchanged" // there is nothing to write
	Conflict  Status = "conflict"  // something else wrote a key of its transaction, or of one that it builds on
	Manual    Status = "manual"    // the input does not tell what to write
)

// cause is why a transaction has its status.
type cause uint8

const (
	restorable cause = iota
	cancelsOut
	alreadyDone
	partOfDrop
	writtenSince
	holdsOther
	buildsOnApart
	notChosen
	onlyCopy
	partlyThere
	unknownResult
	notAcknowledged
	definesSchema
	lacksKey
	lacksDefinition
	cutByRange
	tooLarge
	refusedByAccount
)

// The reasons hold no user data.
var causes = [...]struct {
	status Status
	reason string
}{
	restorable:       {Restore, ""},
	cancelsOut:       {Unchanged, ""},
	alreadyDone:      {Unchanged, "the server has it already"},
	partOfDrop:       {Unchanged, "the space is created again"},
	writtenSince:     {Conflict, ""},
	holdsOther:       {Conflict, "by then the server holds another tuple than the one that was changed"},
	buildsOnApart:    {Conflict, "an earlier change of the key is set apart"},
	notChosen:        {Conflict, "the copies differ; --side with the name of this side takes this one"},
	onlyCopy:         {Conflict, "it would delete a tuple that only another node has; --side with the name of this side does that"},
	partlyThere:      {Manual, "the server has some rows of the transaction, but not all"},
	unknownResult:    {Manual, "the result cannot be worked out: the input lacks the tuple that was changed, or an operation is not supported"},
	notAcknowledged:  {Manual, "the transaction was rolled back, or still waited for its quorum"},
	definesSchema:    {Manual, "the transaction changes the schema, users or buckets"},
	lacksKey:         {Manual, "a row does not give a primary key"},
	lacksDefinition:  {Manual, "the input lacks the definition of the space; add a snapshot"},
	cutByRange:       {Manual, "the range has only a part of the transaction"},
	tooLarge:         {Manual, "the transaction has too many keys for the script to write in one commit"},
	refusedByAccount: {Manual, ""},
}

func (c cause) isApart() bool { return causes[c].status == Conflict || causes[c].status == Manual }

// verdict returns the status of a change, or of a transaction that has none, and the reason for it.
func (s *side) verdict(tx *transaction, c *change) (Status, string) {
	if c == nil || tx.cause != restorable {
		return causes[tx.cause].status, causes[tx.cause].reason
	}
	reason := cmp.Or(causes[c.cause].reason, s.particulars(c))
	if c.culprit != c.key && c.cause.isApart() {
		reason = "for another key of its transaction: " + reason
	}
	return causes[c.cause].status, reason
}

func (s *side) particulars(c *change) string {
	switch k := &s.keys[c.culprit]; {
	case c.cause == refusedByAccount:
		return s.restores[k.first].Reason
	case c.cause != writtenSince:
		return ""
	case k.since == byRival:
		rival := s.rivals[c.culprit]
		return fmt.Sprintf("the side %q on %s wrote this key too", rival.name, rival.holder.Node.Name)
	case k.sinceLSN == 0:
		return "the key was changed in rows that the input lacks"
	default:
		return fmt.Sprintf("row %d:%d wrote this key afterwards", k.sinceOrigin, k.sinceLSN)
	}
}

func (s *side) gainsFromSplit() bool {
	if s.holder != nil && !s.job.Undo {
		return false
	}
	for tx, unit := range s.units() {
		if tx.cause == cutByRange || len(unit) > 1 && tx.cause == restorable && unit[0].cause.isApart() {
			return true
		}
	}
	return false
}
