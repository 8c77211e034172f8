package tarantool

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// replicaSet is a set with all that the signatures share about it. Each part is worked out when it is first asked for.
type replicaSet struct {
	*replication.Set
	input  detectors.Input
	schema *wal.Schema // the last definition of every space

	review        func() *lossReview
	overlaps      func() *overlaps
	emptyFolder   func() *emptyFolder
	master        func() *timeline.Node
	missingTails  func() []*missingTail
	splits        func() []*split
	verdict       func() *verdict
	present       func() []*timeline.Node // the nodes that have not been replaced
	gapsLogged    func() []*gap
	roleStates    func() []detectors.State
	masterStates  func() []detectors.State
	storesBuckets func() bool
	dumpsBuckets  func() bool
	hadRows       func() timeline.VClock

	wiped    map[string]bool // by UUID, of all replica sets, as identity may not have tied such an instance to its own
	named    map[string]*timeline.Node
	authors  map[timeline.ReplicaID][]*wal.History // as wal.Set.Authors gives them
	holders  map[timeline.ReplicaID]*timeline.Node // the first node with each replica id
	followed struct {
		sync.Mutex
		keyHistories map[*wal.History]map[spaceKey]*keyHistory
	}
}

const origins = wal.Origins

var replicaSets = detectors.Shared(func(pass *detectors.Pass) (sets []*replicaSet) {
	wiped := map[string]bool{}
	for _, node := range pass.Nodes(timeline.Tarantool) {
		wiped[node.ID] = wiped[node.ID] || node.Successor != nil
	}
	for _, set := range wal.Sets(pass.Nodes(timeline.Tarantool)) {
		s := &replicaSet{Set: replication.NewSet(set, pass.Input), input: pass.Input, schema: set.Schema(pass.Input), wiped: wiped}
		s.followed.keyHistories = map[*wal.History]map[spaceKey]*keyHistory{}
		s.review, s.overlaps = sync.OnceValue(s.reviewLosses), sync.OnceValue(s.findOverlaps)
		s.master, s.missingTails = sync.OnceValue(s.findMaster), sync.OnceValue(s.findMissingTails)
		s.splits, s.emptyFolder, s.verdict = sync.OnceValue(s.findSplits), sync.OnceValue(s.findEmptyFolder), sync.OnceValue(s.judge)
		s.present = sync.OnceValue(func() []*timeline.Node { return slices.Clip(slices.DeleteFunc(slices.Clone(s.Nodes), s.replaced)) })
		s.gapsLogged, s.hadRows = sync.OnceValue(s.readGaps), sync.OnceValue(s.findRowsHad)
		s.masterStates, s.roleStates = sync.OnceValue(s.listMasters), sync.OnceValue(s.listRoles)
		s.storesBuckets, s.dumpsBuckets = sync.OnceValue(s.showsStorage), sync.OnceValue(s.showsBucketDump)
		s.indexNodes()
		sets = append(sets, s)
	}
	return sets
})

func (s *replicaSet) indexNodes() {
	s.named, s.authors, s.holders = map[string]*timeline.Node{}, map[timeline.ReplicaID][]*wal.History{}, map[timeline.ReplicaID]*timeline.Node{}
	for _, node := range s.Nodes {
		if s.named[node.Name] = node; node.ReplicaID != 0 && s.holders[node.ReplicaID] == nil {
			s.holders[node.ReplicaID], s.authors[node.ReplicaID] = node, s.Authors(node.ReplicaID)
		}
	}
}

// has is false for a node that is made up, or in another replica set.
func (s *replicaSet) has(node *timeline.Node) bool { return s.named[node.Name] == node }

// label names the replica set by its nodes.
func (s *replicaSet) label() string { return phrase.Some(namesOf(s.Nodes), 3) }

// key sets the replica set apart in the id of a finding.
func (s *replicaSet) key() string { return cmp.Or(s.Nodes[0].Cluster, s.Nodes[0].ID) }

// standalone reports whether the input shows a node that has never had a peer, such as a router.
func (s *replicaSet) standalone() bool {
	if len(s.Nodes) > 1 || len(s.Members) > 1 || s.Nodes[0].Count(replicationKinds...) > 0 {
		return false
	}
	return !slices.ContainsFunc(s.Histories, func(h *wal.History) bool { return h.Node.ReplicaID == 0 || h.End.Sum() > h.End[0]+h.End[1] })
}

// showsStorage reports whether the nodes are vshard storages.
func (s *replicaSet) showsStorage() bool {
	return s.schema.Named("_bucket") != nil ||
		slices.ContainsFunc(s.Nodes, func(node *timeline.Node) bool {
			for e := range s.Events(node, timeline.KindsOf(vshard.Configured{}, vshard.RoleTaken{})) {
				if line, ok := e.Payload.(vshard.Configured); !ok || !line.Router {
					return true
				}
			}
			return false
		})
}

// finalTuples replays one system space to the end of a history.
func (s *replicaSet) finalTuples(h *wal.History, system uint32) *wal.Replay {
	return s.NewReplay(s.input, h.Since(h.Base(h.End)), wal.Options{
		Skip: func(*timeline.WALFile) bool { return true }, Dropped: s.droppedBy(h),
		Track: func(space *wal.Space, _ wal.Key) bool { return space.ID == system },
	}).Finish()
}

// holderOf returns the node that has a replica id now, or a made-up one.
func (s *replicaSet) holderOf(id timeline.ReplicaID) *timeline.Node {
	if authors := s.authors[id]; len(authors) > 0 {
		return authors[len(authors)-1].Node
	}
	if s.holders[id] != nil {
		return s.holders[id]
	}
	return &timeline.Node{Name: fmt.Sprintf("replica %d", id), ReplicaID: id}
}

// namesOf returns each name once, in order of appearance.
func namesOf(nodes []*timeline.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return phrase.Distinct(names)
}

// known drops the made-up nodes.
func (s *replicaSet) known(nodes ...*timeline.Node) []string {
	return namesOf(slices.DeleteFunc(slices.Clone(nodes), func(node *timeline.Node) bool { return !s.has(node) }))
}

// replicationKinds show that a log is one of a node with peers.
var replicationKinds = append(timeline.KindsOf(event.Positions{}, event.LinkDown{}, event.ApplierError{}, event.ReplicaJoining{}), replication.PeerKinds...)

func hasLog(node *timeline.Node) bool { return node.Coverage().HasLog() }

// showsReplication reports whether a node's log is one in which an error of an applier or a relay would stand.
func showsReplication(node *timeline.Node) bool {
	return hasLog(node) && node.Count(replicationKinds...) > 0
}
