package opensearch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/version"
)

// facts has the fields of the signatures of segment replication. Each leaves out what it does not know.
type facts struct {
	event.ShardID
	OldPrimary string   `json:"old_primary_node,omitempty" redact:"host"`
	NewPrimary string   `json:"new_primary_node,omitempty" redact:"host"`
	Replica    string   `json:"replica_node,omitempty" redact:"host"`
	Segments   []string `json:"segments,omitempty"`
	RebuiltOn  string   `json:"rebuilt_on_node,omitempty" redact:"host"`

	Kind           string `json:"kind,omitempty"`
	OfferedVersion int64  `json:"offered_version,omitempty"`
	ReplicaVersion int64  `json:"replica_version,omitempty"`
	Occurrences    int    `json:"occurrences,omitempty"`

	detector, accountID string
	stalls              bool // the replica will not follow again by itself
}

func (f facts) accounts() []string { return []string{f.accountID} }
func (f facts) signature() string  { return f.detector }

// newFinding fills in what every finding about a shard has in common.
func (s *shard) newFinding(detector string, known facts, incident ...any) detectors.Finding {
	known.ShardID, known.detector, known.accountID = s.ShardID, detector, s.accountID()
	return detectors.Finding{
		ID:      detectors.NewID(detector, append([]any{s.cluster.key, s.Index, s.Shard}, incident...)...),
		Verdict: detectors.Confirmed, Severity: detectors.Degraded, Facts: known,
		Nodes: s.cluster.reportNames(known.OldPrimary, known.NewPrimary, known.Replica),
		More:  []string{"history", "--shard", fmt.Sprintf("%s/%d", s.Index, s.Shard)},
	}
}

// citeChange adds a change of primary, and returns the number of its step. Evidence for it that was logged after a
// fault is returned, so that the steps can stay in order of time.
func (s *shard) citeChange(steps *detectors.Steps, c *change, fault timeline.Time) (number int, later []detectors.Step) {
	if c == nil {
		return 0, nil
	}
	for _, step := range c.before {
		number = steps.Add(step.At, step.Claim, number)
	}
	number = steps.Add(c.at, s.claimOf(c), number)
	for _, step := range c.after {
		if step.Because = []int{number}; fault.Known() && step.At.Time > fault {
			later = append(later, step)
		} else {
			*steps = append(*steps, step)
		}
	}
	return number, later
}

// citeRebuild adds the recovery that replaced a failed copy, unless it is cited already.
func citeRebuild(steps *detectors.Steps, r *recovery, failed int) {
	if r != nil && !slices.ContainsFunc(*steps, func(step detectors.Step) bool { return step.At == r.at }) {
		steps.Add(r.at, fmt.Sprintf("%s built a new replica on %s", r.from, r.to), failed)
	}
}

func (s *shard) faultyState(node, label string, from, to timeline.Time) []detectors.State {
	if node == "" || !from.Known() {
		return nil
	}
	return []detectors.State{{Node: s.cluster.reportName(node), Label: label, From: from, To: to, Faulty: true}}
}

// byRelease picks the advice for a release: that of the last range which it has
// reached. Each text continues a sentence that starts with the release.
func byRelease(release string, advice ...releaseAdvice) (text string) {
	running, ok := version.Parse(release)
	for _, a := range advice {
		if ok && running.AtLeast(a.since) {
			text = release + " " + a.text
		}
	}
	return text
}

type releaseAdvice struct {
	since version.Version
	text  string
}

func isAtLeast(release string, since version.Version) bool {
	running, ok := version.Parse(release)
	return ok && running.AtLeast(since)
}

func segmentList(names []string) string {
	if len(names) == 0 {
		return "some segments"
	}
	return phrase.Agree(len(names), "segment ", "segments ") + phrase.Some(names, 8)
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] }

const (
	keepPrimary  = "Do not promote the replica, restore a snapshot or delete the primary's files to mend this: it is the replica that is at fault."
	harmsNoWrite = "By itself this fault loses no acknowledged write."
	retryFailed  = "If the replica stays unassigned, run POST _cluster/reroute?retry_failed=true."
	traceLevels  = `PUT _cluster/settings {"transient":{"logger.org.opensearch.indices.recovery":"TRACE","logger.org.opensearch.indices.replication":"TRACE"}}`
	verifyAlike  = "The index is green, _cat/segment_replication shows no bytes behind, and in _cat/segments each segment name " +
		"has the same docs.count plus docs.deleted on every copy."
)

func (s *shard) rebuildAction(node string) string {
	if node == "" {
		return "Rebuild the replica: cancel it with POST _cluster/reroute, or set index.number_of_replicas to 0 and back."
	}
	return fmt.Sprintf(`Rebuild the replica: POST _cluster/reroute {"commands":[{"cancel":{"index":%q,"shard":%d,"node":%q}}]}`, s.Index, s.Shard, node)
}

var (
	collectLogs = detectors.Collection{
		What: "server logs, rotated ones included", From: "every data node and cluster manager",
		Command: `tar czf "opensearch-$(hostname).tgz" /var/log/opensearch`,
	}
	collectRecoveries = collectAPI("the recovery that built each copy", "_recovery?pretty", "recovery.json")
	collectSegments   = collectAPI("the segments of each copy", "_segments?pretty", "segments.json")
	collectSettings   = collectAPI("the replication type of each index", "_settings?pretty", "settings.json")
	collectShards     = collectAPI("where each copy is", "_cat/shards?v", "shards.txt")
	collectLag        = collectAPI("the lag of each replica", "_cat/segment_replication?v", "segment_replication.txt")
)

func collectAPI(what, path, file string) detectors.Collection {
	return detectors.Collection{What: what, From: "any one node", Command: fmt.Sprintf("curl -s 'localhost:9200/%s' > %s", path, file)}
}

func upstream(path string) string { return "https://github.com/opensearch-project/OpenSearch/" + path }
