package opensearch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
	store "github.com/replforensics/replforensics/timeline/shard"
)

// agreement is how the copies that serve together stand to each other.
type agreement struct {
	copies  []string // nodes
	lagging []string
	steps   []detectors.Step

	differing int64 // documents, if it is proved that some do
	docs      []detectors.Document
	odd       *copyState // the replica that differs, or whose count does
	repeated  bool       // its count differs alike in two listings
	proof     []detectors.Step

	clashes  []fileClash
	compared bool // document by document
	faults   []string
}

// fileClash is a replica whose folder has other segments than the primary's under the same names.
type fileClash struct {
	replica, primary *copyState
	segments         []store.Clash
}

func (s *shard) copiesSegments() bool {
	return s.index.usesSegments() || strings.EqualFold(s.index.bySettings, "segment")
}

// peerFolders returns the folders of the replicas that follow the serving folder.
func (l *lineage) peerFolders() (peers []*copyState) {
	for _, x := range l.copyStates {
		if l.folder != nil && x.folder != nil && !x.Primary && x.Node != l.folder.Node && x.History == l.folder.History && x.term == l.folder.term && !l.parted(x) {
			peers = append(peers, x)
		}
	}
	return peers
}

// listed returns the serving primary in the latest answer that has its sequence numbers, or nil.
func (l *lineage) listed() *copyState {
	return latest(l.copyStates, func(x *copyState) bool {
		return x.folder == nil && x.Primary && x.HasSeqNos && l.serving != nil && x.History == l.serving.History && !l.parted(x)
	})
}

func (l *lineage) findAgreement(files timeline.OpenFiles) *agreement {
	a := &agreement{}
	listed := l.listed()
	for _, x := range l.copyStates {
		if listed != nil && x.sameAnswer(listed) {
			l.addCopy(a, listed, x)
		}
	}
	l.compareCounts(a, listed)
	if l.folder == nil || l.parted(l.folder) {
		return a
	}
	for _, x := range append([]*copyState{l.folder}, l.peerFolders()...) {
		if i := slices.IndexFunc(x.folder.Faults, func(f store.Fault) bool { return f.Corrupt() || listed == nil }); i >= 0 {
			a.faults = append(a.faults, l.placed(x, x.folder.Faults[i:i+1])...)
		} else if x.folder.Marker != nil {
			a.faults = append(a.faults, x.label()+" is marked as corrupt")
		}
		if len(x.folder.Faults) > 0 {
			continue
		}
		if listed == nil || !slices.Contains(a.copies, x.Node) && x.MaxSeqNo >= listed.MaxSeqNo {
			l.addCopy(a, l.folder, x)
		}
		if x != l.folder && len(l.folder.folder.Faults) == 0 {
			l.compareFolders(a, x, files)
		}
	}
	return a
}

func (l *lineage) addCopy(a *agreement, primary, x *copyState) {
	a.copies = append(a.copies, x.Node)
	a.steps = append(a.steps, x.step(fmt.Sprintf("%s is at seq_no %d", x.label(), x.MaxSeqNo)))
	lagListed := slices.ContainsFunc(l.listedLags, func(e timeline.Event) bool {
		lag := e.Payload.(event.LagListed)
		return lag.Replica == x.Node && !lag.CaughtUp && folderOf(e.Place) == folderOf(x.at)
	})
	lacksSegments := l.copiesSegments() && (x.Docs != primary.Docs || x.folder != nil && x.folder.LacksSegmentOf(primary.folder))
	if x != primary && (x.MaxSeqNo < primary.MaxSeqNo || lagListed || lacksSegments) {
		a.lagging = append(a.lagging, x.Node)
	}
}

// commitsDiffer reports whether two commits of the very same operations count other documents.
func (l *lineage) commitsDiffer(a, b *copyState) bool {
	return !l.copiesSegments() && a.History != "" && a.History == b.History && a.CommitSeqNo == b.CommitSeqNo &&
		min(a.CommitDocs, b.CommitDocs) >= 0 && a.CommitDocs != b.CommitDocs
}

// compareCounts looks at the latest _stats or, without one, at every _cat/shards.
// A count is as of a copy's last refresh, so only those of commits are proof.
func (l *lineage) compareCounts(a *agreement, listed *copyState) {
	type counts struct {
		replica      string
		own, primary int64
	}
	seen, agreeing := map[counts]*copyState{}, false
	replicas := map[answer][]*copyState{}
	for _, x := range l.copyStates {
		if !x.Primary && x.folder == nil {
			replicas[x.answer()] = append(replicas[x.answer()], x)
		}
	}
	for _, primary := range l.copyStates {
		if primary.folder != nil || !primary.Primary || listed != nil && primary.Docs != listed.Docs {
			continue
		}
		for _, x := range replicas[primary.answer()] {
			key := counts{x.Node, x.Docs, primary.Docs}
			switch {
			case primary == listed && l.commitsDiffer(primary, x):
				a.odd, a.differing = x, max(x.CommitDocs-primary.CommitDocs, primary.CommitDocs-x.CommitDocs)
				a.proof = []detectors.Step{primary.commitStep(), x.commitStep()}
				return
			case l.copiesSegments() || min(x.Docs, primary.Docs) < 0 || x.MaxSeqNo != primary.MaxSeqNo:
			case x.Docs == primary.Docs:
				agreeing = agreeing || a.odd == nil || a.odd.Node == x.Node
			default:
				earlier := seen[key]
				a.repeated = a.repeated || earlier != nil && (listed == nil || folderOf(earlier.at) != folderOf(x.at))
				a.odd, seen[key], a.proof = x, x, append(a.proof[max(0, len(a.proof)-2):], primary.countStep(), x.countStep())
			}
		}
	}
	if agreeing && a.odd != nil && slices.ContainsFunc(l.copyStates, func(x *copyState) bool { return x.Node == a.odd.Node && x.Docs >= 0 && x.Docs != a.odd.Docs }) {
		a.odd, a.repeated, a.proof = nil, false, nil
	}
}

func (x *copyState) countStep() detectors.Step {
	return detectors.Step{At: x.at, Claim: fmt.Sprintf("%s counts %s", x.label(), phrase.Count(x.Docs, "document"))}
}

func (x *copyState) commitStep() detectors.Step {
	return x.step(fmt.Sprintf("the commit of %s at seq_no %d has %s", x.label(), x.CommitSeqNo, phrase.Count(x.CommitDocs, "document")))
}

// compareFolders reads the documents of a replica and its primary only if something says that they differ.
func (l *lineage) compareFolders(a *agreement, replica *copyState, files timeline.OpenFiles) {
	primary := l.folder
	var clashes []store.Clash
	if l.copiesSegments() && primary.Primary {
		if clashes = replica.folder.ClashesWith(primary.folder); len(clashes) > 0 {
			a.clashes = append(a.clashes, fileClash{replica, primary, clashes})
		}
	}
	suspect := a.odd != nil && a.odd.Node == replica.Node
	if len(clashes) == 0 && !suspect && !l.commitsDiffer(primary, replica) {
		return
	}
	named, faults := map[string]bool{}, len(a.faults)
	var differing int64
	for _, sides := range [][2]*copyState{{replica, primary}, {primary, replica}} {
		had, lacks := sides[0], sides[1]
		p := store.Pair{Old: had.folder, Serving: lacks.folder, Fork: max(had.MaxSeqNo, lacks.MaxSeqNo), Acknowledged: had.Global}
		result := store.Compare(files, p, func(d *store.Difference) {
			// An id that one side lacks is a lost write seen from the other, and a lost delete from its own.
			if id := string(d.ID); d.Doubt == store.Proved && !named[id] {
				if differing++; len(a.docs) < detectors.MaxKeys {
					named[id], a.docs = true, append(a.docs, l.documentOf(d, had.Node, lacks.Node))
				}
			}
		})
		a.faults = append(a.faults, l.placed(had, result.OldFaults)...)
		differing = max(differing, result.AtLeast)
	}
	switch {
	case differing > 0:
		a.odd, a.differing, a.compared = replica, differing, true
		a.proof = []detectors.Step{primary.step(primary.label() + " is the primary's"), replica.step(replica.label() + " has been through the same operations, and holds other documents")}
	case len(a.faults) == faults:
		if a.compared = true; suspect && a.differing == 0 {
			a.odd, a.repeated, a.proof = nil, false, nil
		}
		if l.commitsDiffer(primary, replica) {
			a.odd, a.differing = replica, max(replica.CommitDocs-primary.CommitDocs, primary.CommitDocs-replica.CommitDocs)
			a.proof = []detectors.Step{primary.commitStep(), replica.commitStep()}
		}
	}
}
