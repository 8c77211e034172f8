package incident

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/internal/evidence/identity"
	"github.com/replforensics/replforensics/timeline"
)

func (in *Incident) findNodes() {
	in.markCopies()
	in.rejoinRecords()
	bySystem := map[timeline.System][]*timeline.Stream{}
	for _, source := range in.sources {
		for _, stream := range source.Streams {
			bySystem[stream.System] = append(bySystem[stream.System], stream)
		}
	}
	for _, system := range catalog.Systems {
		for _, stream := range bySystem[system.ID] {
			stream.Side = stream.Format == system.SideLog
		}
		for _, node := range system.Identity.Nodes(bySystem[system.ID]) {
			node.System, node.Heartbeat, node.ShardIndex = system.ID, system.Heartbeat, in.options.ShardIndex
			node.EmptyLogs = in.skipped.emptyLogsOf(node)
			in.nodes = append(in.nodes, node)
		}
	}
	identity.Sort(in.nodes)
	in.orderDumps()
	in.countWriters()
	in.setClocks()
	in.keepLogs()
	in.warnOfFlaws()
	in.warnOfSkippedLogs()
}

func (in *Incident) countWriters() {
	for _, node := range in.nodes {
		written := map[*timeline.Source]bool{}
		for _, stream := range node.Streams {
			if !written[stream.Source] {
				written[stream.Source] = true
				in.stored[stream.Source].writers++
			}
		}
	}
}

func (in *Incident) keepLogs() {
	in.logs = map[*timeline.Node]*nodeLog{}
	for _, node := range in.nodes {
		in.logs[node] = in.logOf(node)
	}
}

// markCopies leaves the streams of identical logs and WAL files to one of
// them: the one among the most other sources, as a stray copy's folder names no
// node. Dumps are exempt, since two nodes may well give the same answer.
func (in *Incident) markCopies() {
	neighbours := map[string]int{}
	for _, source := range in.sources {
		neighbours[source.folder()]++
	}
	ranked := slices.Clone(in.sources)
	slices.SortStableFunc(ranked, func(a, b *source) int {
		return cmp.Or(neighbours[b.folder()]-neighbours[a.folder()], len(a.Path)-len(b.Path))
	})
	originals := map[uint64]*source{}
	for _, source := range ranked {
		if slices.ContainsFunc(source.Streams, func(stream *timeline.Stream) bool { return stream.Dump }) {
			continue
		}
		if source.copyOf = originals[source.summary.ContentHash]; source.copyOf != nil {
			source.Streams = nil
		} else {
			originals[source.summary.ContentHash] = source
		}
	}
}

func (s *source) folder() string { return timeline.FolderOf(s.Path) }
