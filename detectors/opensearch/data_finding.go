package opensearch

import (
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// dataFacts has the fields of the signatures about data. Each leaves out what it does not know.
type dataFacts struct {
	Index    string       `json:"index" redact:"index"`
	Kind     string       `json:"kind,omitempty"`
	Snapshot string       `json:"snapshot,omitempty" redact:"data"`
	Shards   []shardFacts `json:"shards,omitempty"`

	detector   string
	accountIDs []string
}

type shardFacts struct {
	event.ShardID
	Node      string `json:"node,omitempty" redact:"host"`
	OldNode   string `json:"old_node,omitempty" redact:"host"`
	Docs      int64  `json:"docs,omitempty"`
	SeqNoFrom *int64 `json:"seq_no_from,omitempty"`
	SeqNoTo   *int64 `json:"seq_no_to,omitempty"`
	Attempts  int    `json:"failed_attempts,omitempty"`
	Exception string `json:"exception,omitempty"`
}

func (f dataFacts) accounts() []string { return f.accountIDs }
func (f dataFacts) signature() string  { return f.detector }

// newDataFinding fills in what findings about the data of some shards have in common.
func newDataFinding(detector, kind string, group []*verdict) (detectors.Finding, *dataFacts) {
	first := group[0]
	known := &dataFacts{Index: first.Index, Kind: kind, detector: detector}
	f := detectors.Finding{
		ID: detectors.NewID(detector, first.cluster.key, first.Index, first.Shard), Verdict: detectors.Confirmed,
		More: []string{"history", "--shard", fmt.Sprintf("%s/%d", first.Index, first.Shard)},
	}
	for _, v := range group {
		f.Nodes, known.accountIDs = append(f.Nodes, v.nodes()...), append(known.accountIDs, v.accountID())
		known.Shards = append(known.Shards, shardFacts{ShardID: v.ShardID})
	}
	f.Nodes = phrase.Distinct(f.Nodes)
	return f, known
}

func labelsOf(group []*verdict) string {
	var labels []string
	for _, v := range group {
		labels = append(labels, v.Label())
	}
	return phrase.Some(labels, 3)
}
