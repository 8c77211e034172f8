package tarantool

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// missingTail is rows of another node that the master lacks, and that are not seen to be on their way.
type missingTail struct {
	wal.Span
	set            *replicaSet
	cause          tailCause
	author, holder *timeline.Node
	files          *wal.History   // that hold the rows; nil if only a vclock shows them
	seen           timeline.Place // that vclock
	doubt          string         // why they may yet arrive, or be no loss; empty if neither
	mayArrive      bool           // a link leads to them, though it is down or has stopped
	ofBuckets      bool           // it also writes keys of vshard buckets, which atRisk leaves out
	atRisk         keySet
}

type tailCause uint8

const (
	linkDown    tailCause = iota // between masters that write side by side
	linkStopped                  // an applier on the way has given up
	takenOver                    // the master was promoted without them
	writtenOnReplica
)

// hasSignature reports whether a finding of its own tells of the missing tail.
func (st *missingTail) hasSignature() bool { return st.cause >= takenOver }

func (st *missingTail) proven() bool { return st.hasSignature() && st.doubt == "" }

func (s *replicaSet) findMissingTails() (missingTails []*missingTail) {
	master := s.master()
	if master == nil || !s.EndingOf(master).Exact && !s.LogOf(master).Current().LastAt.Known() {
		return nil
	}
	inflow := s.InflowOf(master)
	for origin := timeline.ReplicaID(1); int(origin) < origins; origin++ {
		st := s.furthestHolder(origin)
		if st.From = inflow.Sure[origin] + 1; origin == master.ReplicaID || st.Rows() == 0 || s.splitCovers(st.Span) {
			continue
		}
		if st.files == nil && slices.Contains(inflow.Followed, st.holder) && len(s.LogOf(st.holder).Incarnations) == 1 && !s.StoppedOnConflict(master) {
			continue
		}
		st.author = s.authorOf(st)
		st.cause, st.mayArrive = s.causeOf(st, inflow), inflow.Blocked[origin] >= st.To
		switch {
		case !st.hasSignature():
		case inflow.Possible[origin] >= st.To:
			st.doubt = master.Name + " still tries to follow a node that has these rows, so they arrive if that node comes back."
		case inflow.Blocked[origin] >= st.To && !s.stopsAreCertain(inflow):
			st.doubt = "The link over which they would come may not have stopped for good."
		case inflow.Open:
			st.doubt = "The input does not show that they cannot still reach " + master.Name + "."
		case st.files == nil && s.synchronous():
			st.doubt = "Synchronous transactions that were never confirmed use up LSNs too, and no file shows which these were."
		case st.files == nil && s.storesBuckets():
			st.doubt = "They may be a transfer of vshard buckets, and no file shows what they were."
		default:
			st.From = inflow.Possible[origin] + 1
		}
		if st.files != nil {
			st.findKeys()
		}
		missingTails = append(missingTails, st)
	}
	return append(missingTails, s.tailsOfFormerSelves(master)...)
}

func (s *replicaSet) stopsAreCertain(inflow replication.Inflow) bool {
	return !slices.ContainsFunc(inflow.Sources, func(node *timeline.Node) bool {
		return slices.ContainsFunc(s.UpstreamsAtEnd(node), func(u *replication.Upstream) bool { return !u.Flows() && u.Failure.Doubt != "" })
	})
}

// tailsOfFormerSelves finds the rows that the master's own LSNs hide: it was rebuilt without
// them, from its only peer, and has taken the same replica id.
func (s *replicaSet) tailsOfFormerSelves(master *timeline.Node) (tails []*missingTail) {
	id, now := master.ReplicaID, s.LogOf(master).Current()
	if len(s.present()) != 2 || len(s.Logs().Absent) > 0 || !now.Born.Known() || !now.LastAt.Known() || s.synchronous() || s.storesBuckets() {
		return nil
	}
	for _, old := range s.Nodes {
		was := s.LogOf(old).Current()
		rows := wal.Span{Origin: id, From: now.First[id] + 1, To: was.Highest[id]}
		if old.Successor == master && old.ReplicaID == id && id != 0 && rows.Rows() > 0 && s.HistoryOf(old) == nil &&
			!slices.ContainsFunc(s.review().losses, func(l *loss) bool { return l.Origin == id }) {
			tails = append(tails, &missingTail{Span: rows, set: s, cause: takenOver, author: old, holder: old, seen: was.SeenAt[id]})
		}
	}
	return tails
}

// furthestHolder returns who has the most rows of an origin. Files count before logs.
func (s *replicaSet) furthestHolder(origin timeline.ReplicaID) *missingTail {
	st := &missingTail{set: s, Span: wal.Span{Origin: origin}}
	for _, h := range s.Histories {
		if end := h.End[origin]; end > st.To || end == st.To && h.Node.ReplicaID == origin {
			st.To, st.holder, st.files = end, h.Node, h
		}
	}
	inFiles := st.To
	offer := func(l *replication.Incarnation) {
		if l.Highest[origin] > st.To {
			st.To, st.holder, st.seen = l.Highest[origin], l.Node, l.SeenAt[origin]
		}
	}
	for _, node := range s.Nodes {
		for _, l := range s.LogOf(node).Incarnations {
			offer(l)
		}
	}
	for _, uuid := range slices.Sorted(maps.Keys(s.Logs().Absent)) {
		offer(s.Logs().Absent[uuid])
	}
	if inFiles <= s.EndingOf(s.master()).Position[origin] {
		st.files = nil
	}
	return st
}

func (s *replicaSet) splitCovers(rows wal.Span) bool {
	return slices.ContainsFunc(s.splits(), func(sp *split) bool {
		return sp.proven && (sp.old.node.ReplicaID == rows.Origin || sp.next.node.ReplicaID == rows.Origin)
	})
}

// authorOf prefers the holder, as the replica id may have gone to a new node since.
func (s *replicaSet) authorOf(st *missingTail) *timeline.Node {
	if st.holder.ReplicaID == st.Origin {
		return st.holder
	}
	return s.holderOf(st.Origin)
}

func (s *replicaSet) causeOf(st *missingTail, inflow replication.Inflow) tailCause {
	master := s.master()
	term, tookOver := s.tookOver()
	switch {
	case inflow.Blocked[st.Origin] >= st.To && inflow.Possible[st.Origin] < st.To:
		if term.Declared && !s.cameAfterTakeover(st) && s.lastActed(st.author) <= term.From.Add(master.Margin(st.author)) &&
			!slices.ContainsFunc(s.present(), s.StoppedOnConflict) && !s.storesBuckets() {
			return takenOver
		}
		return linkStopped
	case s.EndingOf(master).Position[st.Origin] == 0 && !s.everFollowed(master, st.author) && (s.followsOneWay(st.author) || s.everFollowed(st.author, master)),
		(s.followsOneWay(st.author) || s.EndingOf(st.author).LinkTo(master) != nil && !inflow.Open && inflow.Blocked[st.Origin] < st.From) && s.lastActed(st.author) > term.From && s.cameAfterTakeover(st):
		return writtenOnReplica
	case s.cameAfterTakeover(st): // the master of the input may long have been superseded
	case term.Declared && s.EndingOf(master).Position[st.Origin] == 0 && s.everFollowed(master, st.author) && (s.replaced(st.author) || s.ledUntil(st.author, term)):
		return takenOver
	case tookOver && s.EndingOf(master).Position[st.Origin] > 0 && (term.Declared || !s.receivedWhileWriting(master, st.Origin)) &&
		(!s.receivedWhileWriting(master, st.Origin) || inflow.Possible[st.Origin] < st.To):
		return takenOver
	}
	return linkDown
}

// ledUntil reports whether a node was made master before another's term, and has not written since that began.
func (s *replicaSet) ledUntil(node *timeline.Node, next wal.Term) bool {
	return s.lastActed(node) <= next.From.Add(node.Margin(next.Node)) &&
		slices.ContainsFunc(s.Terms().Of(node), func(term wal.Term) bool { return term.Declared && term.From < next.From })
}

func (s *replicaSet) everFollowed(follower, upstream *timeline.Node) bool {
	return slices.ContainsFunc(s.Terms().LinksOf(follower), func(link wal.Link) bool { return link.Upstream == upstream })
}

// cameAfterTakeover reports whether the holder had rows of the master's term before the first of the missing tail.
func (s *replicaSet) cameAfterTakeover(st *missingTail) bool {
	h := st.files
	if h == nil {
		return false
	}
	first := wal.RowID{Origin: st.Origin, LSN: st.From}
	file := h.FileWith(first)
	term, _ := s.tookOver()
	if file == nil { // a snapshot hides the order, but an old master ends its own rows before it follows the new one
		clock := h.End
		if logged := s.LogOf(h.Node).Current(); logged.Highest[st.Origin] >= st.To {
			clock = *logged.SeenWith[st.Origin]
		}
		return h.Node.ReplicaID != st.Origin && clock[s.master().ReplicaID] >= max(term.Rows.From, 1)
	}
	return term.Rows.Rows() > 0 && s.ownLSNAt(file, s.master().ReplicaID, first) >= term.Rows.From
}

// synchronous reports whether the input shows the synchronous queue in use.
func (s *replicaSet) synchronous() bool {
	return s.Logs().Synchronous || slices.ContainsFunc(s.schema.Spaces(), func(space *wal.Space) bool { return space.Sync })
}

func (st *missingTail) findKeys() {
	s := st.set
	s.collectKeys(&st.atRisk, st.files, st.Span)
	st.atRisk.guessed = st.atRisk.guessed || st.files.End[st.Origin] < st.To
	// A new master may also roll back rows that the old one had confirmed.
	if own := s.HistoryOf(s.master()); own != nil {
		for _, file := range own.Xlogs {
			for _, row := range file.Queue {
				if row.Owner == st.Origin && row.Type == timeline.Rollback && row.LSN > st.files.End[row.Origin] {
					s.collectKeys(&st.atRisk, own, wal.Span{Origin: st.Origin, From: row.Target, To: row.Before[st.Origin]})
				}
			}
		}
	}
	if st.hasSignature() { // rows of buckets move between replica sets, so only vshard's verdict can call them lost
		all := len(st.atRisk.keys)
		maps.DeleteFunc(st.atRisk.keys, func(key spaceKey, _ bool) bool { return s.belongsToBuckets(key.space) })
		st.ofBuckets = len(st.atRisk.keys) < all
	}
}

func (s *replicaSet) belongsToBuckets(id uint32) bool {
	space := s.schema.Space(id)
	return space != nil && s.schema.Named("_bucket") != nil && (space.Name == "_bucket" || bucket.IsSharded(space, cmp.Or(s.master(), s.Nodes[0])))
}
