package opensearch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/interval"
)

// episodeGap is the pause after which a record belongs to a new fault.
const episodeGap = 10 * time.Second

// episode is one fault of one copy. The replica logs it up to three times and
// the cluster manager once more, and a retry loop repeats all that.
type episode struct {
	replica, replicaID string // either may be unknown
	segments           []string
	called             string // the node that the replica took for its primary

	first, last timeline.Place
	payload     timeline.Payload // of the first record
	stage       event.Stage      // of the first record
	stages      map[event.Stage]stage
}

type stage struct {
	first   timeline.Place
	records int
}

type episodes []*episode

func (c *cluster) newEpisode(e timeline.Event, sighting event.Sighting, segments []string) *episode {
	id := sighting.NodeID
	if sighting.Stage.OnReplica() && e.Stream.Writer != "" {
		id = e.Node.ID
	}
	return &episode{
		replica: c.copyIn(e, sighting), replicaID: id, segments: segments,
		first: e.Place, last: e.Place, payload: e.Payload, stage: sighting.Stage,
		stages: map[event.Stage]stage{sighting.Stage: {e.Place, 1}},
	}
}

// add folds a record into the episode that the same log has open.
func (list *episodes) add(next *episode) {
	for _, e := range slices.Backward(*list) {
		if e.last.Node != next.first.Node {
			break
		}
		if e.replica == next.replica && e.replicaID == next.replicaID && e.called == next.called {
			if e.isNear(next) && (e.stage == event.Elsewhere) == (next.stage == event.Elsewhere) {
				e.absorb(next)
				return
			}
			break
		}
	}
	*list = append(*list, next)
}

// joined folds what other nodes logged, and what was pasted, into the replica's
// own account. The result is in order of time.
func (list episodes) joined() (joined episodes) {
	slices.SortStableFunc(list, func(a, b *episode) int { return a.vagueness() - b.vagueness() })
	var hosts hostEpisodes
	for _, e := range list {
		hosts.add(e)
	}
	joined = hosts.all
	slices.SortStableFunc(joined, func(a, b *episode) int { return cmp.Compare(a.first.Time, b.first.Time) })
	return joined
}

// hostEpisodes is those that vaguer ones may be folded into.
type hostEpisodes struct {
	all    episodes
	during interval.List[timeline.Time, int] // indexes of all; one is added again when its episode grows
	told   int                               // the cluster manager has told of all before this one
}

func (h *hostEpisodes) add(e *episode) {
	at := len(h.all)
	if e.vagueness() > 0 {
		if at = h.near(e); at == len(h.all) {
			at = h.retold(e)
		}
	}
	if at == len(h.all) {
		h.all = append(h.all, e)
	} else {
		last := h.all[at].last
		if h.all[at].absorb(e); h.all[at].last == last {
			return
		}
	}
	h.during.Add(h.all[at].first.Time, h.all[at].last.Time, at)
}

// near returns the first host that is close in time, or the number of hosts.
func (h *hostEpisodes) near(e *episode) int {
	first := len(h.all)
	for i := range h.during.Overlapping(e.first.Time-timeline.Time(episodeGap), e.last.Time+timeline.Time(episodeGap)) {
		if h.all[i].isOfCopy(e) && h.all[i].isNear(e) {
			first = min(first, i)
		}
	}
	return first
}

// retold returns the first host that an episode retells, or the number of hosts.
func (h *hostEpisodes) retold(e *episode) (first int) {
	if e.first.Time.Known() && e.stage != event.Elsewhere {
		if e.stage != event.AtManager {
			return len(h.all)
		}
		for h.told < len(h.all) && h.all[h.told].stages[event.AtManager].records > 0 {
			h.told++
		}
		first = h.told
	}
	for first < len(h.all) && (!h.all[first].isOfCopy(e) || !h.all[first].isRetoldBy(e)) {
		first++
	}
	return first
}

func (e *episode) vagueness() int {
	dated, named := e.first.Time.Known() && e.stage != event.Elsewhere, e.replica != ""
	return slices.Index([]bool{dated && named && e.stage.OnReplica(), dated && named, dated, named, true}, true)
}

// isOfCopy reports whether a vaguer episode may be about the same copy.
func (e *episode) isOfCopy(other *episode) bool {
	if other.called != "" && other.called != e.called {
		return false
	}
	if other.replica != "" {
		return other.replica == e.replica
	}
	return other.replicaID == "" || e.replicaID == "" || other.replicaID == e.replicaID
}

func (e *episode) isNear(other *episode) bool {
	return other.first.Time.Sub(e.last.Time) <= episodeGap && e.first.Time.Sub(other.last.Time) <= episodeGap
}

// isRetoldBy reports whether other is the same fault although no time says so:
// it has no time of its own, or is the cluster manager's record on another clock.
func (e *episode) isRetoldBy(other *episode) bool {
	if !other.first.Time.Known() || other.stage == event.Elsewhere {
		return len(e.segments) == 0 || !slices.ContainsFunc(other.segments, func(name string) bool { return !slices.Contains(e.segments, name) })
	}
	_, told := e.stages[event.AtManager]
	return other.stage == event.AtManager && !told && (len(other.segments) == 0 || slices.Equal(e.segments, other.segments))
}

func (e *episode) absorb(other *episode) {
	if other.last.Node == e.last.Node && other.stage != event.Elsewhere && other.last.Time >= e.last.Time {
		e.last = other.last
	}
	e.replicaID = cmp.Or(e.replicaID, other.replicaID)
	if !slices.Equal(e.segments, other.segments) {
		e.segments = event.SortSegments(slices.Concat(e.segments, other.segments))
	}
	for name, s := range other.stages {
		e.stages[name] = stage{cmp.Or(e.stages[name].first, s.first), e.stages[name].records + s.records}
	}
}

// occurrences counts the faults, as opposed to their records.
func (e *episode) occurrences() int {
	most := 1
	for name, s := range e.stages {
		if name != event.Elsewhere && name != event.InTarget {
			most = max(most, s.records)
		}
	}
	return most
}

// failedAt returns the record that shows the copy being taken out of service, if there is one.
func (e *episode) failedAt() timeline.Place {
	return cmp.Or(e.stages[event.AtManager].first, e.stages[event.InShard].first, e.stages[event.InEngine].first)
}

// copyKey tells the copies of a shard apart, as far as that is possible.
func (e *episode) copyKey() string { return cmp.Or(e.replica, e.replicaID) }

// copyLabel names the copy in a sentence.
func (e *episode) copyLabel(s *shard) string {
	switch {
	case e.replica != "":
		return fmt.Sprintf("the replica of %s on %s", s.Label(), e.replica)
	case e.replicaID != "":
		return fmt.Sprintf("the replica of %s on the node with id %s", s.Label(), e.replicaID)
	}
	return "a replica of " + s.Label()
}

func (list episodes) occurrences() (sum int) {
	for _, e := range list {
		sum += e.occurrences()
	}
	return sum
}

func (list episodes) last() timeline.Place { return list[len(list)-1].last }
