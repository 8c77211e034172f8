// Package xdcr holds the signatures of Couchbase cross data center replication.
//
// Each source node runs one goxdcr process for its own vBuckets, and one pass
// over each node's log keeps the state of its replications. The signatures and
// the data verdict draw on that state and on xdcrDiffer's output.
package xdcr

import (
	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
)

var signatures = []*signature{
	defaultManifest,
	backfillBeforeCheckpoint,
	streamEndStall,
	idleTargetFailover,
	backfillDroppedCollection,
	staleBackfillCheckpoint,
	checkpointOutOfOrder,
	// The general causes come last, as they yield to what is found before them.
	missingCollection,
	unableToFilter,
	casPoisoned,
	filterChangedWhilePaused,
	binaryFilterDropsDeletions,
	backfillNotRaised,
	sourceRolledBack,
	tombstonesPurged,
	targetCopyWins,
	targetRefuses,
	pipelineFailing,
}

// Detectors lists the signatures.
var Detectors = func() (all []*detectors.Detector) {
	for _, s := range signatures {
		all = append(all, &detectors.Detector{ID: s.id, System: timeline.XDCR, Doc: s.doc, Run: s.run})
	}
	return all
}()

type signature struct {
	id       string
	doc      detectors.Doc
	affected []releases
	// A race is one node's, and has a watcher. An ordinary cause is the whole cluster's, and has judge.
	watch func(*replication) watcher
	judge func(*conclusion)
}

// watcher follows one replication on one node.
type watcher interface {
	// see gets the replication's events once its shared state reflects them.
	see(event timeline.Event)
	// conclude must not change the watcher.
	conclude(c *conclusion)
}

// conclude judges each node's part with a watcher, or all parts at once with judge.
func (s *signature) conclude(routes []*route) *outcome {
	result := &outcome{twins: map[string]int{}}
	for _, route := range routes {
		for _, r := range route.parts {
			c := &conclusion{replication: r, outcome: result, signature: s, route: route, cluster: r.peers}
			if s.judge == nil {
				r.watcherOf(s).conclude(c)
			}
			if r != r.peers[0] {
				continue
			}
			if s.judge != nil {
				s.judge(c)
			}
			c.checkAbsentNodes()
		}
	}
	return result
}

func (s *signature) run(pass *detectors.Pass) {
	survey := surveyed(pass)
	for _, log := range survey.logs {
		switch {
		case log.node.Observer:
		case len(log.replications) == 0:
			pass.Unchecked("%s: no goxdcr log with the messages of a replication", log.node.Name)
		case log.mixed:
			pass.Unchecked("%s: the log mixes the lines of several nodes; give each node's log as a file of its own", log.node.Name)
		}
	}
	for _, statement := range survey.outcomes[s].statements {
		statement(pass)
	}
}
