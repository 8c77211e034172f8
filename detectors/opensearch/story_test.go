package opensearch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/replforensics/replforensics/detectors/opensearch"
	"github.com/replforensics/replforensics/internal/dev/testcase"
	"github.com/replforensics/replforensics/internal/dev/testcase/inmemory"
	"github.com/replforensics/replforensics/report"
)

var epoch = time.Date(2025, 3, 1, 10, 0, 0, 0, time.UTC)

func idOf(node string) string { return strings.Repeat(node, 22)[:22] }

func described(node string) string {
	return fmt.Sprintf("{%s}{%s}{%s}{host}{10.0.0.1:9300}{dimr}", node, idOf(node), idOf("e"))
}

const (
	service    = "SegmentReplicationTargetService] "
	checkpoint = "ReplicationCheckpoint{shardId=[i][0], primaryTerm=$1, segmentsGen=$2, version=$3, size=1}"
	differs    = "Shard [i][0] has local copies of segments that differ from the primary [name [_3.si], length [1], checksum [a], writtenBy [9.1.0]]"
	failing    = "AllocationService] failing shard [failed shard, shard [i][0], node[$id], [R], s[STARTED], a[id=x], message "
	stale      = "Rejecting stale metadata checkpoint [ReplicationCheckpoint{shardId=[i][0], primaryTerm=1, version=7}] " +
		"since initial checkpoint [ReplicationCheckpoint{shardId=[i][0], primaryTerm=1, version=9}] is ahead of it"
)

// verbs are what a node can log about shard [i][0]. $1 and so on are the words
// after the verb; $id and $node stand for the node that $1 names.
var verbs = map[string]string{
	"starts":          "Node] version[$1], pid[1]",
	"is":              "Node] node name [$1], node ID [$id], cluster name [c], roles [data]",
	"idles":           "JvmGcMonitorService] [gc][1] overhead",
	"loses":           "ClusterApplierService] removed {$node}, term: 1, version: $2, reason: ApplyCommitRequest{}",
	"deletes":         "MetadataDeleteIndexService] [i/uuid] deleting index",
	"adds-replica":    "MetadataUpdateSettingsService] updating number_of_replicas to [2] for indices [i]",
	"builds":          "RecoverySourceHandler] [i][0][recover to $1] finalizing recovery took [500ms]",
	"builds-other":    "RecoverySourceHandler] [i][1][recover to $1] finalizing recovery took [500ms]",
	"hands-to":        "RecoverySourceHandler] [i][0][recover to $1] performing relocation hand-off",
	"blocks":          "CheckpointRefreshListener] All permits are acquired and refresh listener is closed",
	"is-promoted":     "IndexShard] [i][0] Completed engine failover for shard [[i][0]] in: 3 ms",
	"sees-term":       "IndexShard] [i][0] detected new primary with primary term [$1], global checkpoint [1], max_seq_no [1]",
	"is-offered":      service + "Replica received new replication checkpoint from primary [" + checkpoint + "]",
	"copies-from":     "SegmentReplicationTarget] [i][0] Starting Replication Target: Id:[1] Shard:[[i][0]] Source:[$1]",
	"copies":          "SegmentReplicationTarget] [i][0] [shardId 0] Replica starting replication [id 1]",
	"completes":       service + "[shardId 0] [replication id 1] Replication complete, timing data: []",
	"times-out":       service + "[shardId [i][0]] [replication id 1] Replication failed\nx.TimeoutException: no answer",
	"fails-bare":      service + "[shardId [i][0]] [replication id 1] Replication failed",
	"clashes":         service + "replication failure\nCaused by: x.Y: " + differs,
	"fails":           failing + "[shard failure], failure [X[" + differs + "]]",
	"fails-otherwise": failing + "[shard failure], failure [X[no space left]]",
	"turns-yellow":    "AllocationService] Cluster health status changed from [GREEN] to [YELLOW] (reason: [shards failed [[i][0]]]).",
	"turns-green":     "AllocationService] Cluster health status changed from [YELLOW] to [GREEN] (reason: [shards started [[i][0]]]).",
	"drops":           failing + "[replica too far behind primary, marking as stale], failure [null]",
	"debugs":          "SegmentReplicationTarget] [i][0] marking target as failed\nx.Y: " + stale,
	"rejects":         service + "[shardId [i][0]] [replication id 1] Replication failed\nx.Y: " + stale,
	"calls": service + "Failed to update visible checkpoint for replica [i][0], x:\n" +
		"x.RemoteTransportException: [$1][10.0.0.1:9300][internal:index/shard/replication/update_visible_checkpoint]\nCaused by: x.IndexNotFoundException",
}

// logsOf writes the logs of a story such as "10s a builds b; 1m c clashes".
func logsOf(t *testing.T, story string) testcase.Tree {
	files := testcase.Tree{}
	for scene := range strings.FieldsFuncSeq(story, func(r rune) bool { return r == ';' }) {
		words := append(strings.Fields(scene), "", "", "")
		offset, err := time.ParseDuration(words[0])
		node, template := words[1], verbs[words[2]]
		if err != nil || template == "" {
			t.Fatalf("cannot read %q", scene)
		}
		if subject := words[3]; subject != "" {
			template = strings.NewReplacer("$id", idOf(subject), "$node", described(subject), "$1", subject, "$2", words[4], "$3", words[5]).Replace(template)
		}
		logger, message, _ := strings.Cut(template, "] ")
		files[node+".log"] = fmt.Appendf(files[node+".log"], "[%s][INFO ][o.o.x.%s] [%s] %s\n", epoch.Add(offset).Format("2006-01-02T15:04:05,000"), logger, node, message)
	}
	return files
}

func analyze(t *testing.T, files testcase.Tree) *report.Report {
	t.Helper()
	return inmemory.Analyze(t, files, opensearch.Detectors)
}

// verdicts sums up findings as "confirmed segment-conflict old>new@replica".
func verdicts(result *report.Report) string {
	var lines []string
	for _, f := range result.Findings {
		nodes := gjson.GetManyBytes(f.Facts, "old_primary_node", "new_primary_node", "replica_node")
		lines = append(lines, fmt.Sprintf("%s %s %s>%s@%s", f.Verdict, strings.TrimPrefix(f.Detector, "opensearch-"), nodes[0], nodes[1], nodes[2]))
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

// story is logs, pasted text beside them, and the verdicts that they must give.
type story struct{ logs, pasted, want string }

func checkStories(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := logsOf(t, s.logs)
			if s.pasted != "" {
				files["pasted.txt"] = []byte(s.pasted)
			}
			result := analyze(t, files)
			if got := verdicts(result); got != s.want {
				t.Errorf("got  %s\nwant %s", got, s.want)
			}
			for _, f := range result.Findings {
				for i, step := range f.Evidence {
					if slices.ContainsFunc(step.Because, func(n int) bool { return n < 1 || n > i }) || step.Text == "" {
						t.Errorf("step %d cites nothing, or no earlier step: %+v", i+1, step)
					}
				}
			}
		})
	}
}
