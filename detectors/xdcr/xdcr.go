// Package xdcr holds the signatures of Couchbase cross data center replication.
//
// Each source node runs one goxdcr process for its own vBuckets, so every
// signature judges one replication on one node, in the order of that node's
// log. One pass over the log keeps the state that they share and shows each
// event to a watcher of each signature.
package xdcr

import (
	"slices"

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
	watch    func(*replication) watcher
}

// watcher follows one replication on one node.
type watcher interface {
	// see gets the replication's events once its shared state reflects them.
	see(event timeline.Event)
	// conclude must not change the watcher.
	conclude(c *conclusion)
}

var replayed = detectors.Shared(func(pass *detectors.Pass) (logs []*nodeLog) {
	for _, node := range pass.Nodes(timeline.XDCR) {
		logs = append(logs, replay(pass, node))
	}
	return logs
})

func (s *signature) run(pass *detectors.Pass) {
	var all []*replication
	for _, log := range replayed(pass) {
		all = append(all, log.replications...)
		switch {
		case log.node.Observer:
		case len(log.replications) == 0:
			pass.Unchecked("%s: no goxdcr log with the messages of a replication", log.node.Name)
		case log.mixed:
			pass.Unchecked("%s: the log mixes the lines of several nodes; give each node's log as a file of its own", log.node.Name)
		}
	}
	ids := map[string]bool{}
	for _, r := range all {
		cluster := slices.DeleteFunc(slices.Clone(all), func(other *replication) bool { return !r.sameAs(other) })
		c := &conclusion{pass: pass, signature: s, replication: r, cluster: cluster, ids: ids}
		r.watcherOf(s).conclude(c)
		if r == cluster[0] {
			c.checkAbsentNodes()
		}
	}
}
