package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// stop is an applier giving up.
type stop struct {
	node, upstream *timeline.Node
	row            event.RowRejected // empty if the log does not give it
	failure        event.ApplierError
	rowAt, at      timeline.Place
	dumped         bool // box.info shows it, and no log
	resumed        bool // the node has that LSN by now
}

func (st *stop) rowID() wal.RowID { return wal.RowID{Origin: st.row.Origin, LSN: st.row.LSN} }

// conflictStops holds each stop on a duplicate key that two writers, or a lost tail, may have caused.
var conflictStops = detectors.Shared(func(pass *detectors.Pass) map[*replicaSet][]*stop {
	found := map[*replicaSet][]*stop{}
	for _, set := range replicaSets(pass) {
		for _, node := range set.Nodes {
			stops := set.stopsOf(node)
			if set.dumpsBuckets() { // vshard's signatures then say why two nodes wrote, which a bare message cannot
				stops = slices.DeleteFunc(stops, func(st *stop) bool { return st.dumped })
			}
			if len(stops) > 0 && (!set.hasOneWriter(node, stops) || set.lossBehind(stops, set.review().losses) != nil) {
				found[set] = append(found[set], stops...)
			}
		}
	}
	return found
})

func (s *replicaSet) showsBucketDump() bool {
	return slices.ContainsFunc(s.Nodes, func(node *timeline.Node) bool {
		return node.Count(timeline.KindsOf(vshard.BucketTable{}, vshard.StorageInfo{})...) > 0
	})
}

// findRowsHad is above zero for each origin that has written, or may have.
func (s *replicaSet) findRowsHad() (seen timeline.VClock) {
	for _, member := range s.Nodes {
		end := s.EndingOf(member)
		seen = seen.Max(end.Position)
		for _, u := range end.Upstreams {
			seen = seen.Max(u.Remote)
		}
		if end.WasWritable && member.ReplicaID != 0 && !end.Exact { // it may have written since its last vclock
			seen[member.ReplicaID]++
		}
	}
	return seen
}

// hasOneWriter reports whether a stopped node wrote nothing, and the input shows rows of one origin only.
func (s *replicaSet) hasOneWriter(node *timeline.Node, stops []*stop) bool {
	seen := s.hadRows()
	for _, st := range stops {
		seen[st.row.Origin]++
	}
	writers := len(slices.DeleteFunc(seen[1:], func(lsn timeline.LSN) bool { return lsn == 0 }))
	end := s.EndingOf(node)
	return writers <= 1 && s.OnlyReads(node) && (end.Exact || !end.WasWritable)
}

// stopsOf returns each stop on a duplicate key once, however often it was retried. The same
// error in a client's fiber is the application's, and is no event.
func (s *replicaSet) stopsOf(node *timeline.Node) (stops []*stop) {
	if node.Count(event.ApplierError{}.Kind()) == 0 {
		return nil
	}
	peers, rejected := replication.NewPeers(), map[event.Link]timeline.Event{}
	rows, upstreams := map[wal.RowID]bool{}, map[string]bool{}
	end := s.EndingOf(node)
	for e := range s.Events(node, timeline.KindsOf(event.RowRejected{}, event.ApplierError{}, event.Connected{}, event.BoxInfo{})) {
		peers.Observe(e.Payload)
		switch line := e.Payload.(type) {
		case event.RowRejected:
			rejected[line.Link] = e
		case event.ApplierError:
			row := rejected[line.Link]
			delete(rejected, line.Link)
			// Without a fiber or a row, a pasted error may as well be a client's.
			if line.Code != event.DuplicateKey || line.Fiber == 0 && !row.Known() && !e.Stream.Dump {
				continue
			}
			st := &stop{node: node, upstream: s.PeerOf(peers, line.Link, e), failure: line, at: e.Place, rowAt: row.Place, dumped: e.Stream.Dump}
			st.row, _ = row.Payload.(event.RowRejected)
			if row.Known() && rows[st.rowID()] || !row.Known() && upstreams[st.upstream.Name] {
				continue
			}
			rows[st.rowID()], upstreams[st.upstream.Name] = true, true
			st.resumed = end.Has(st.row) || node.Successor != nil || st.row.Origin == 0 && end.Follows(st.upstream)
			stops = append(stops, st)
		}
	}
	return stops
}
