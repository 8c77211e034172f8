package tarantool

import (
	"cmp"
	"path"
	"slices"

	"github.com/replforensics/replforensics/timeline"
)

// rowID names one row across a replica set.
type rowID struct {
	origin timeline.ReplicaID
	lsn    timeline.LSN
}

func idOf(row *timeline.Row) rowID { return rowID{row.Origin, row.LSN} }

// span is the rows of one origin between two LSNs, both included.
type span struct {
	origin   timeline.ReplicaID
	from, to timeline.LSN
}

func (s span) rows() timeline.LSN {
	if s.to == 0 {
		return 0
	}
	return max(0, s.to-s.from+1)
}

func (s span) has(id rowID) bool { return id.origin == s.origin && s.from <= id.lsn && id.lsn <= s.to }

func (s span) within(other span) span {
	return span{s.origin, max(s.from, other.from), min(s.to, other.to)}
}

func spanIn(file *timeline.WALFile, origin timeline.ReplicaID) span {
	return span{origin, file.Start[origin] + 1, file.End[origin]}
}

// history is one node's files, each once and oldest first.
type history struct {
	node       *timeline.Node
	superseded bool // copied before the node lost rows that it holds
	xlogs      []*timeline.WALFile
	snapshots  []*timeline.WALFile
	end        timeline.VClock // of its rows and of all its headers

	surveyed
}

// historiesOf sorts a node's files into its history and, if the input has a
// copy of them from before a loss, a superseded one.
func historiesOf(node *timeline.Node) (histories []*history) {
	now, before := &history{node: node}, &history{node: node, superseded: true}
	files := slices.Clone(node.WAL)
	// Newest and longest first. Snapshots and empty xlogs have no time and come last.
	slices.SortStableFunc(files, func(a, b *timeline.WALFile) int {
		return cmp.Or(cmp.Compare(b.First, a.First), cmp.Compare(b.Rows, a.Rows))
	})
	for _, file := range files {
		switch {
		case file.Instance == "" || now.hasCopyOf(file) || before.hasCopyOf(file):
		case now.supersedes(file), !file.First.Known() && before.hasFolderOf(file) && !now.hasFolderOf(file):
			before.add(file)
		default:
			now.add(file)
		}
	}
	for _, h := range []*history{now, before} {
		slices.SortStableFunc(h.xlogs, byStart)
		slices.SortStableFunc(h.snapshots, byStart)
		if len(h.xlogs)+len(h.snapshots) > 0 {
			histories = append(histories, h)
		}
	}
	return histories
}

func byStart(a, b *timeline.WALFile) int { return cmp.Compare(a.Start.Sum(), b.Start.Sum()) }

func (h *history) add(file *timeline.WALFile) {
	if file.Snapshot {
		h.snapshots = append(h.snapshots, file)
	} else {
		h.xlogs = append(h.xlogs, file)
	}
	h.end = latest(h.end, latest(file.Start, file.End))
}

func latest(a, b timeline.VClock) timeline.VClock {
	for id := range a {
		a[id] = max(a[id], b[id])
	}
	return a
}

func earliest(a, b timeline.VClock) timeline.VClock {
	for id := range a {
		a[id] = min(a[id], b[id])
	}
	return a
}

// covers reports whether a has every replicated row that b has.
func covers(a, b timeline.VClock) bool {
	b[0] = 0
	return latest(a, b) == a
}

// hasCopyOf reports whether the history has the same file, or more of it. A
// superseded copy may be longer than the file that survived.
func (h *history) hasCopyOf(file *timeline.WALFile) bool {
	if file.Snapshot {
		return slices.ContainsFunc(h.snapshots, func(kept *timeline.WALFile) bool { return kept.Start == file.Start })
	}
	return slices.ContainsFunc(h.xlogs, func(kept *timeline.WALFile) bool {
		return kept.Start == file.Start && (kept.First == file.First || file.Rows == 0) && (!h.superseded || kept.Rows == file.Rows)
	})
}

// supersedes reports whether a newer xlog of the history starts before the end
// of file. Within one folder that is a fault of the WAL, not a second copy.
func (h *history) supersedes(file *timeline.WALFile) bool {
	return file.First.Known() && slices.ContainsFunc(h.xlogs, func(newer *timeline.WALFile) bool {
		return newer.Start == file.Start || !covers(newer.Start, file.End) && folderOf(newer) != folderOf(file) && !covers(file.Start, newer.End)
	})
}

func folderOf(file *timeline.WALFile) string { return path.Dir(file.Source.Path) }

func (h *history) hasFolderOf(file *timeline.WALFile) bool {
	return slices.ContainsFunc(h.xlogs, func(kept *timeline.WALFile) bool { return folderOf(kept) == folderOf(file) })
}

// name tells a superseded copy from the node as it is now.
func (h *history) name() string {
	if h.superseded {
		return "an earlier copy of " + h.node.Name
	}
	return h.node.Name
}

// held returns the first to the last row of an origin in the xlogs.
func (h *history) held(origin timeline.ReplicaID) span {
	held := span{origin: origin}
	for _, file := range h.xlogs {
		if rows := spanIn(file, origin); rows.rows() > 0 {
			held.from, held.to = cmp.Or(held.from, rows.from), max(held.to, rows.to)
		}
	}
	return held
}

// firstXlogStart returns the rows that are older than the xlogs.
func (h *history) firstXlogStart() timeline.VClock {
	if len(h.xlogs) == 0 {
		return h.end
	}
	return h.xlogs[0].Start
}

// fileWith returns the xlog that holds a row, or nil.
func (h *history) fileWith(id rowID) *timeline.WALFile {
	for _, file := range h.xlogs {
		if spanIn(file, id.origin).has(id) {
			return file
		}
	}
	return nil
}

func (h *history) lastWrite() (last timeline.Time) {
	for _, file := range h.xlogs {
		last = max(last, file.Last)
	}
	return last
}

// unreadable reports whether a stretch of one of the xlogs is corrupt.
func (h *history) unreadable() bool {
	return slices.ContainsFunc(h.xlogs, func(file *timeline.WALFile) bool { return len(file.Unreadable) > 0 })
}

// headerPlace cites the start of a file.
func (h *history) headerPlace(file *timeline.WALFile) timeline.Place {
	return timeline.Place{Source: file.Source, Node: h.node, Time: file.First.Add(-h.node.Clock.Offset)}
}
