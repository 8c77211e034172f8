package tarantool

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/replforensics/replforensics/parsers"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
)

const splitBrainText = event.SplitBrainText

var (
	splitBrain    = parsers.Event(decodeSplitBrain)
	leaderChanged = identifying(parsers.Event(decodeLeaderChanged), identifyLeaders)
)

var leadershipEntries = []entry{
	on(fixed(event.RaftRole{Leader: true}), "RAFT: enter leader state"),
	on(fixed(event.RaftRole{}), "RAFT: resigning from leader state", "RAFT: leader is "),
	on(parsers.Event(decodeRaftTerm), "RAFT: bump term to "),
	on(parsers.Event(decodeQueueRequestRejected), "RAFT: rejecting "),
	on(splitBrain, "ER_SPLIT_BRAIN", splitBrainText),
	on(parsers.Event(decodeFailoverStep),
		"Failover triggered", "Failover step finished", "Reconfiguring vshard.storage", "Fencing actuated",
		"Vclock persisted", "Consistency isn't reached yet", "sharding: apply storage config", "sharding: apply router config"),
}

func decodeRaftTerm(record *timeline.Record) (event.RaftTerm, bool) {
	c := after(record, "term to ")
	return event.RaftTerm{Term: c.Uint()}, c.OK()
}

// A node is a number or, from 3.8, a label: "name (id = 2, addr: …)".
const nodeNumber = `(?:\S+ \(id = )?(\d+)`

var (
	requestType   = regexp.MustCompile(`rejecting (?:RAFT_)?([A-Z]+)`)
	requestOrigin = regexp.MustCompile(`origin(?:_id|:) ` + nodeNumber)
	requestOwner  = regexp.MustCompile(`(?:replica_id|owner:) ` + nodeNumber)
	requestTerm   = regexp.MustCompile(`term:? (\d+)`)
	overConfirmed = regexp.MustCompile(`confirmed lsn (\d+) > request lsn (\d+)`)
)

// decodeQueueRequestRejected reads both of
//
//	RAFT: rejecting RAFT_PROMOTE (31) request from origin_id 2 replica_id 1 term 3. <why>
//	RAFT: rejecting PROMOTE{owner: 1, origin: 2, lsn: 100, term: 3}. <why>
func decodeQueueRequestRejected(record *timeline.Record) (event.QueueRequestRejected, bool) {
	request, reason, _ := strings.Cut(string(record.Headline()), ". ")
	rejected := event.QueueRequestRejected{
		Link:         linkOf(record),
		Origin:       timeline.ReplicaID(numberIn(requestOrigin, request, 1, 5)),
		Owner:        timeline.ReplicaID(numberIn(requestOwner, request, 1, 5)),
		Term:         numberIn(requestTerm, request, 1, 64),
		Reason:       reason,
		ConfirmedLSN: timeline.LSN(numberIn(overConfirmed, reason, 1, 63)),
		RequestLSN:   timeline.LSN(numberIn(overConfirmed, reason, 2, 63)),
	}
	if name := requestType.FindStringSubmatch(request); name != nil {
		rejected.Type = name[1]
	}
	return rejected, true
}

// numberIn returns a group of a pattern, or 0 if it is absent or needs more bits.
func numberIn(pattern *regexp.Regexp, text string, group, bits int) uint64 {
	if groups := pattern.FindStringSubmatch(text); groups != nil {
		if number, err := strconv.ParseUint(groups[group], 10, bits); err == nil {
			return number
		}
	}
	return 0
}

func decodeSplitBrain(record *timeline.Record) (event.SplitBrain, bool) {
	return event.SplitBrain{Link: linkOf(record), Reason: event.SplitBrainReason(string(record.Message))}, true
}

// From Cartridge 2.16.1 the coordinator puts the alias before the address.
const member = `([^\s,]+)( \(me\))?(?: \((?:[^"()]*, )?"([^"]*)"\))?`

// Replicaset <uuid>(alias) (me): new leader <uuid> ("host:3301"), previous leader <uuid> (me)
// The stateboard names no previous leader.
var leaderChange = regexp.MustCompile(
	`^Replicaset ([^\s(:]+)(?:\((.*?)\))?( \(me\))?: (appoint )?new leader ` + member + `(?:, (?:previous leader|was) ` + member + `)?`)

func decodeLeaderChanged(record *timeline.Record) (event.LeaderChanged, bool) {
	groups := leaderChange.FindStringSubmatch(string(record.Headline()))
	if groups == nil {
		return event.LeaderChanged{}, false
	}
	return event.LeaderChanged{
		Replicaset: groups[1],
		Alias:      groups[2],
		Mine:       groups[3] != "",
		Appointed:  groups[4] != "",
		Leader:     memberOf(groups[5:8]),
		Previous:   memberOf(groups[8:11]),
	}, true
}

func memberOf(groups []string) event.Member {
	if groups[0] == "nil" {
		return event.Member{}
	}
	return event.Member{Instance: groups[0], Me: groups[1] != "", Address: groups[2]}
}

func identifyLeaders(record *timeline.Record) (identities []timeline.Identity) {
	change, _ := decodeLeaderChanged(record)
	if change.Mine {
		identities = append(identities, timeline.Identity{Cluster: change.Replicaset, ClusterName: change.Alias})
	}
	for _, leader := range []event.Member{change.Leader, change.Previous} {
		if len(leader.Instance) == uuidLength {
			identities = append(identities, timeline.Identity{
				Peer: !leader.Me, ID: leader.Instance, Address: leader.Address,
				Cluster: change.Replicaset, ClusterName: change.Alias,
			})
		}
	}
	return identities
}

func decodeFailoverStep(record *timeline.Record) (event.FailoverStep, bool) {
	return event.FailoverStep{Step: string(record.Headline())}, true
}
