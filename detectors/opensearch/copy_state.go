package opensearch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	store "github.com/replforensics/replforensics/timeline/shard"
)

// copyState is one copy of a shard at one moment: a folder, or a row of _stats or _cat/shards.
type copyState struct {
	event.CopyMeasured
	at     timeline.Place
	folder *store.Copy

	term      int64         // 0 if unknown
	exactTerm bool          // otherwise the copy may be in a later one
	seen      timeline.Time // it was taken no earlier than this
}

// dated is an event of API output, with the term that the answers beside it give its shard, or 0.
type dated[P timeline.Payload] struct {
	is   P
	at   timeline.Place
	term int64
}

// shardData is what the input tells of a shard's data, as opposed to its segment replication.
type shardData struct {
	copyStates  []*copyState
	terms       []*dated[event.TermListed]
	origins     []*dated[event.OriginListed] // oldest first
	unassigned  []*dated[event.CopyUnassigned]
	primaryless map[string]bool // the folders whose answers have the primary unassigned
	stores      []*dated[event.StoreListed]
	removals    []*dated[event.CorruptionRemoved]
	failures    []failure // in order of time
	staled      []timeline.Place
	forced      *dated[event.PrimaryForced] // the last time, if a log has it
	replaced    []*copyState                // of an earlier index of this name
}

// failure is a record of a copy being taken out of service.
type failure struct {
	event.ShardFailed
	mention
}

// folderOf returns the folder of a saved answer. Answers that lie together are taken to be of one moment.
func folderOf(at timeline.Place) string {
	return timeline.FolderOf(at.Source.Path)
}

// answer is one listing in a file of API output.
type answer struct {
	source  *timeline.Source
	listing int
}

func (x *copyState) answer() answer { return answer{x.at.Source, x.Listing} }

func (x *copyState) sameAnswer(other *copyState) bool { return x.answer() == other.answer() }

func (x *copyState) placeOf(file *timeline.Stream) timeline.Place {
	return timeline.Place{Source: file.Source, Node: x.folder.Node}
}

// dateAnswers gives each answer the term of the cluster state or the _stats
// that was saved with it, unless its folder holds answers of several moments.
func (s *shard) dateAnswers() {
	exact, reached, answers := map[string]int64{}, map[string]int64{}, map[string]*copyState{}
	mixed := map[string]bool{}
	var restarted timeline.Time // when a new history, which renews the leases, last began on a node
	for _, origin := range s.origins {
		if startsHistory(origin.is.Origin) {
			restarted = max(restarted, origin.at.Time)
		}
	}
	s.primaryless = map[string]bool{}
	for _, u := range s.unassigned {
		s.primaryless[folderOf(u.at)] = s.primaryless[folderOf(u.at)] || u.is.Primary
	}
	for _, listed := range s.terms {
		folder := folderOf(listed.at)
		mixed[folder] = mixed[folder] || exact[folder] != 0 && exact[folder] != listed.is.PrimaryTerm
		exact[folder], listed.term = listed.is.PrimaryTerm, listed.is.PrimaryTerm
	}
	for _, x := range s.copyStates {
		if folder := folderOf(x.at); x.folder == nil && x.LeaseTerm > 0 {
			mixed[folder] = mixed[folder] || answers[folder] != nil && !answers[folder].sameAnswer(x) || x.seen.Known() && restarted.Sub(x.seen) > leaseSkew
			answers[folder], reached[folder] = x, max(reached[folder], x.LeaseTerm)
		}
	}
	for _, listed := range s.terms {
		if x := answers[folderOf(listed.at)]; x != nil && listed.is.PrimaryID == "" && s.primaryless[folderOf(listed.at)] {
			mixed[folderOf(listed.at)] = true
		}
	}
	termOf := func(at timeline.Place) int64 {
		if folder := folderOf(at); !mixed[folder] {
			return max(exact[folder], reached[folder])
		}
		return 0
	}
	for _, x := range s.copyStates {
		if folder := folderOf(x.at); x.folder == nil && !mixed[folder] && exact[folder] >= max(1, x.LeaseTerm) {
			x.term, x.exactTerm = exact[folder], true
		}
	}
	for _, origin := range s.origins {
		origin.term = termOf(origin.at)
	}
	for _, u := range s.unassigned {
		u.term = termOf(u.at)
	}
	slices.SortStableFunc(s.origins, func(a, b *dated[event.OriginListed]) int {
		return cmp.Or(cmp.Compare(a.at.Time, b.at.Time), cmp.Compare(a.term, b.term))
	})
	slices.SortStableFunc(s.failures, func(a, b failure) int { return cmp.Compare(a.at.Time, b.at.Time) })
}

func startsHistory(origin event.Origin) bool {
	return origin == event.FromStaleCopy || origin == event.FromNothing || origin == event.FromSnapshot
}

// setAsideReplaced keeps the copy states of the index that bears the name last.
func (s *shard) setAsideReplaced() {
	rank := map[string][]int64{} // by uuid: when the API last showed it, and when it was created
	for _, x := range s.copyStates {
		if x.IndexUUID != "" && rank[x.IndexUUID] == nil {
			rank[x.IndexUUID] = []int64{0, 0}
		}
		switch known := rank[x.IndexUUID]; {
		case known == nil:
		case x.folder == nil:
			known[0] = max(known[0], 1, x.LeaseMillis)
		case x.folder.Index != nil:
			known[1] = x.folder.Index.Created()
		}
	}
	if len(rank) < 2 {
		return
	}
	current := slices.MaxFunc(slices.Sorted(maps.Keys(rank)), func(a, b string) int {
		return cmp.Or(cmp.Compare(rank[a][1], rank[b][1])*int(min(1, rank[a][1], rank[b][1])), cmp.Compare(rank[a][0], rank[b][0]))
	})
	isReplaced := func(uuid string) bool { return uuid != "" && uuid != current }
	stale := map[string]bool{}
	s.copyStates = slices.DeleteFunc(s.copyStates, func(x *copyState) bool {
		if isReplaced(x.IndexUUID) {
			s.replaced, stale[folderOf(x.at)] = append(s.replaced, x), true
		}
		return isReplaced(x.IndexUUID)
	})
	s.terms = slices.DeleteFunc(s.terms, func(listed *dated[event.TermListed]) bool { return isReplaced(listed.is.IndexUUID) })
	s.unassigned = slices.DeleteFunc(s.unassigned, func(u *dated[event.CopyUnassigned]) bool { return stale[folderOf(u.at)] })
}

// follows reports whether x shows a later state of the shard than other. Folder names play no part.
func (x *copyState) follows(other *copyState) bool {
	sameCopy := x.Node == other.Node && x.History == other.History
	byGeneration := cmp.Compare(x.CommitGeneration, other.CommitGeneration)
	byTerm := cmp.Compare(x.term, other.term)
	switch {
	case x.History != other.History:
		return cmp.Or(byTerm, cmp.Compare(x.seen, other.seen), byGeneration) > 0
	case x.exactTerm && other.exactTerm && byTerm != 0:
		return byTerm > 0
	case sameCopy && byGeneration != 0 && x.Primary && other.Primary:
		return byGeneration > 0
	case x.exactTerm != other.exactTerm && byTerm != 0 && x.exactTerm == (byTerm < 0): // the term that may lag is the higher one
		return byTerm > 0
	case x.Primary != other.Primary && byTerm == 0:
		return x.Primary
	}
	return cmp.Or(cmp.Compare(x.MaxSeqNo, other.MaxSeqNo), byTerm, cmp.Compare(x.seen, other.seen), cmp.Compare(x.Global, other.Global)) > 0
}

// latest returns the copy state that shows the latest state among those that suit, or nil.
func latest(all []*copyState, suits func(*copyState) bool) (best *copyState) {
	for _, x := range all {
		if suits(x) && (best == nil || x.follows(best)) {
			best = x
		}
	}
	return best
}

// step cites a copy state. A folder has no line to quote, so the step says what its files hold.
func (x *copyState) step(claim string) detectors.Step {
	step := detectors.Step{Claim: claim, At: x.at, Text: x.History} // an answer may be one long line
	if x.folder != nil {
		step.Text = fmt.Sprintf("history_uuid=%s primary_term=%d max_seq_no=%d global_checkpoint=%d commit.max_seq_no=%d",
			x.History, x.term, x.MaxSeqNo, x.Global, x.CommitSeqNo)
	}
	return step
}

func (x *copyState) label() string {
	if x.folder != nil {
		return "the folder from " + x.Node
	}
	if x.Primary {
		return "the primary on " + x.Node
	}
	return "the replica on " + x.Node
}
