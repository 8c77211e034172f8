package opensearch

import (
	"bytes"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
)

const (
	versionText   = "version["
	replicasText  = "updating number_of_"
	offerText     = "Replica received new replication checkpoint"
	conflictText  = "] has local copies of"
	rejectionText = "Rejecting stale metadata checkpoint"
	reportText    = "Failed to update visible checkpoint for replica"
	reportAction  = "/update_visible_checkpoint]"
)

var (
	identityOnly = &parsers.Message{Identify: identify}

	nodeStarted    = entry(decodeNodeStarted)
	nodeStopping   = entry(decodeNodeStopping)
	membersChanged = entry(decodeMembersChanged)
	healthChanged  = entry(decodeHealthChanged)
	indexCreated   = entry(decodeIndexCreated)
	indexDeleted   = entry(decodeIndexDeleted)

	recoveryStarted   = entry(decodeRecoveryStarted)
	recoveryFinalized = entry(decodeRecoveryFinalized)
	handOff           = entry(decodeHandOff)
	refreshesBlocked  = entry(decodeRefreshesBlocked)
	promoted          = entry(decodePromoted)
	newPrimarySeen    = entry(decodeNewPrimarySeen)

	checkpointReceived = entry(decodeCheckpointReceived)
	roundStarted       = seldomRead(entry(decodeRoundStarted))
	roundCompleted     = seldomRead(entry(decodeRoundCompleted))
	roundFailed        = entry(decodeRoundFailed)

	conflictThrown     = entry(decodeConflictThrown)
	conflictInDiff     = entry(decodeConflictInDiff)
	checkpointRejected = entry(decodeCheckpointRejected)
	reportRefused      = entry(decodeReportRefused)
	shardFailed        = entry(decodeShardFailed)
	tooFarBehind       = entry(decodeTooFarBehind)
	writesRejected     = entry(decodeWritesRejected)

	copiesMarkedStale = entry(decodeCopiesMarkedStale)
	primaryForced     = entry(decodePrimaryForced)
	indicesToggled    = entry(decodeIndicesToggled)
	replicasSet       = entry(decodeReplicasSet)
	followerFailed    = entry(decodeFollowerFailed)
	unexplained       = entry(decodeUnexplained)

	messages = []*parsers.Message{
		identityOnly, nodeStarted, nodeStopping, membersChanged, healthChanged, indexCreated, indexDeleted,
		recoveryStarted, recoveryFinalized, handOff, refreshesBlocked, promoted, newPrimarySeen,
		checkpointReceived, roundStarted, roundCompleted, roundFailed,
		conflictThrown, conflictInDiff, checkpointRejected, reportRefused, shardFailed, tooFarBehind, writesRejected,
		copiesMarkedStale, primaryForced, indicesToggled, replicasSet, followerFailed, unexplained,
	}
)

func entry[P timeline.Payload](decode func(*timeline.Record) (P, bool)) *parsers.Message {
	message := parsers.Event(decode)
	message.Identify = identify
	return message
}

func seldomRead(message *parsers.Message) *parsers.Message {
	message.SeldomRead = true
	return message
}

// match knows no message by its level, which builds and releases change.
func match(record *timeline.Record) *parsers.Message {
	class, text := classOf(record.Logger), skipBlanks(record.Message)
	message := matchStep(class, afterMarkers(text))
	// A fault is told by its innermost cause, whichever record carries it. Only
	// the many one-line records of healthy work are spared the search.
	routine := record.Level == timeline.Trace || record.Level == timeline.Debug && (message == checkpointReceived || message == roundCompleted)
	if !routine || bytes.IndexByte(text, '\n') >= 0 {
		if fault := matchFault(text); fault != nil {
			return fault
		}
	}
	switch {
	case message != nil || routine:
		return message
	case isFollowerFailure(class, text):
		return followerFailed
	case isUnexplained(record, class):
		return unexplained
	}
	return nil
}

// afterMarkers steps over the brackets in front of a message: a shard, a
// recovery's target, a round's id.
func afterMarkers(text []byte) []byte {
	for len(text) > 0 && text[0] == '[' {
		end := bytes.IndexByte(text, ']')
		if end < 0 {
			break
		}
		for text = text[end:]; len(text) > 0 && (text[0] == ']' || text[0] == ' '); {
			text = text[1:]
		}
	}
	return text
}

// opening is how the text of a message starts, after its markers.
type opening struct {
	prefix  string
	message *parsers.Message
}

var (
	targetServiceOpenings = []opening{
		{offerText, checkpointReceived},
		{"Replication complete", roundCompleted},
		{"Force replication Sync complete", roundCompleted},
		{"Replication failed", roundFailed},
		{"replication failure", roundFailed},
	}
	targetOpenings = []opening{{"Starting Replication Target", roundStarted}, {"Replica starting replication", roundStarted}}

	// openings holds the messages of the loggers that write less often.
	openings = map[string][]opening{
		"Node": {{versionText, nodeStarted}, {"node name [", identityOnly}, {"stopping ...", nodeStopping}},
		"ClusterApplierService": {
			{"added {", membersChanged}, {"removed {", membersChanged},
			{"cluster-manager node changed", membersChanged}, {"master node changed", membersChanged},
		},
		"CoordinationState": {{"cluster UUID set to", identityOnly}},
		"TransportService":  {{"publish_address", identityOnly}},
		"PeerFinder":        {{"setting findPeersInterval", identityOnly}},
		"AllocationService": {
			{"Cluster health status changed", healthChanged}, {"failing shard [", shardFailed},
			{"marking unavailable shards as stale", copiesMarkedStale}, {replicasText, replicasSet},
		},
		"TransportClusterRerouteAction": {{"allocated a stale primary", primaryForced}, {"allocated an empty primary", primaryForced}},
		"MetadataUpdateSettingsService": {{replicasText, replicasSet}},
		"MetadataIndexStateService":     {{"closing indices", indicesToggled}, {"opening indices", indicesToggled}},
		"MetadataCreateIndexService":    {{"creating index", indexCreated}},
		"MetadataDeleteIndexService":    {{"deleting index", indexDeleted}},
		"PeerRecoverySourceService":     {{"starting recovery to {", recoveryStarted}},
		"PeerRecoveryTargetService":     {{"starting recovery from {", identityOnly}},
		"RecoverySourceHandler":         {{"finalizing recovery took", recoveryFinalized}, {"performing relocation hand-off", handOff}},
		"RecoveryTarget":                {{"Replication complete", roundCompleted}},
		"CheckpointRefreshListener":     {{"All permits are acquired", refreshesBlocked}},
		"IndexShard": {
			{"Completed engine failover", promoted}, {"primary-replica resync completed", promoted},
			{"detected new primary", newPrimarySeen},
		},
		"Engine":                            {{"failed engine", shardFailed}},
		"IndicesClusterStateService":        {{"marking and sending shard failed", shardFailed}},
		"SegmentReplicationPressureService": {{"Rejecting write requests", writesRejected}},
	}
)

func matchStep(class, text []byte) *parsers.Message {
	var candidates []opening
	switch string(class) {
	case "SegmentReplicationTargetService":
		candidates = targetServiceOpenings
	case "SegmentReplicationTarget", "AbstractSegmentReplicationTarget":
		if scan.HasPrefix(text, "Replication diff") && listsDifferentFiles(text) {
			return conflictInDiff
		}
		candidates = targetOpenings
	default:
		candidates = openings[string(class)]
	}
	for _, candidate := range candidates {
		if !scan.HasPrefix(text, candidate.prefix) {
			continue
		}
		if candidate.message == shardFailed && scan.Contains(afterRouting(text), "message [replica too far behind primary") {
			return tooFarBehind
		}
		return candidate.message
	}
	return nil
}

// listsDifferentFiles finds a diff's list of different files: labelled, or the second of two.
func listsDifferentFiles(diff []byte) bool {
	const list = "[name ["
	for at := scan.Index(diff, list); at >= 0; at = scan.Index(diff, list) {
		if bytes.HasSuffix(diff[:at], []byte("] ")) || bytes.HasSuffix(diff[:at], []byte("different=")) {
			return true
		}
		diff = diff[at+len(list):]
	}
	return false
}

func matchFault(text []byte) *parsers.Message {
	switch {
	case scan.Contains(text, conflictText):
		return conflictThrown
	case scan.Contains(text, rejectionText):
		return checkpointRejected
	case scan.Contains(text, reportAction) && scan.Contains(text, reportText) &&
		(scan.Contains(text, "IndexNotFoundException") || scan.Contains(text, "ShardNotFoundException")):
		return reportRefused
	}
	return nil
}

// afterRouting skips the part of a copy's routing that recalls an earlier failure.
func afterRouting(text []byte) []byte {
	if _, rest, ok := bytes.Cut(text, []byte("allocation_status[")); ok {
		return rest
	}
	return text
}
