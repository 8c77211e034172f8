package opensearch

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/interval"
)

// replica is what one node's log tells of its copy of a shard, at DEBUG or
// TRACE. Of the offers and rounds at every refresh, it keeps the turning points.
type replica struct {
	peak         offer // the highest version of the current term, when first offered
	lastOffered  timeline.Time
	versionDrops []versionDrop
	source       string // of the latest round
	completed    []round

	byEnd     *interval.List[timeline.Time, round] // the completed ones, once all are read
	firstDrop map[*change]*versionDrop             // that each hand-off caused
}

type offer struct {
	event.Checkpoint
	at timeline.Place
}

// versionDrop is an offer of a later commit with a lower version than one before it.
// A single writer never makes one: it takes two, in one primary term.
type versionDrop struct{ held, offered offer }

type round struct {
	id      int64
	source  string
	started timeline.Time
	end     timeline.Place
}

func (s *shard) replica(node string) *replica {
	if s.replicas[node] == nil {
		s.replicas[node] = &replica{}
	}
	return s.replicas[node]
}

func (s *shard) addOffer(node string, next offer) {
	r := s.replica(node)
	peak, since := r.peak, r.lastOffered
	r.lastOffered = next.at.Time
	switch {
	case !peak.at.Known():
		r.peak = next
	case next.PrimaryTerm > peak.PrimaryTerm:
		s.addPromotion(&change{term: next.PrimaryTerm, at: next.at, since: since})
		r.peak = next
	case next.PrimaryTerm < peak.PrimaryTerm || next.Version < peak.Version && next.SegmentsGen < peak.SegmentsGen:
		// A late repeat comes at once. Anything else is a new index under an old name.
		if next.at.Time.Sub(peak.at.Time) > aftermath {
			r.peak = next
		}
	case next.Version > peak.Version:
		r.peak = next
	case next.Version < peak.Version && next.SegmentsGen > peak.SegmentsGen:
		if len(r.versionDrops) == 0 || r.versionDrops[len(r.versionDrops)-1].held != peak {
			r.versionDrops = append(r.versionDrops, versionDrop{peak, next})
		}
	}
}

// roundReader follows the replication rounds in one node's log.
type roundReader struct {
	*cluster
	suspects map[event.ShardID][]timeline.Time // the shards to follow, and when their faults began
	open     map[event.ShardID]round
}

func (r *roundReader) read(e timeline.Event) {
	id := e.Payload.(event.Sharded).Of()
	if id.Index != "" {
		keepFirst(&r.index(id.Index).bySegments, e.Place)
	}
	switch p := e.Payload.(type) {
	case event.RoundStarted:
		if _, followed := r.suspects[id]; followed {
			r.open[id] = round{id: p.Round, source: p.Source, started: e.Time}
			r.shard(id).addSource(e, p.Source)
		}
	case event.RoundCompleted:
		if id.Index == "" {
			id = r.shardOfRound(p.Round)
		}
		if faults, followed := r.suspects[id]; followed {
			done := r.open[id]
			if done.id != p.Round || !done.started.Known() {
				done = round{started: e.Time}
			}
			done.end = e.Place
			delete(r.open, id)
			r.shard(id).replica(e.Stream.Writer).addCompleted(done, faults)
		}
	}
}

func (r *roundReader) shardOfRound(id int64) (latest event.ShardID) {
	for shard, open := range r.open {
		if open.id == id && open.started > r.open[latest].started { // ids start again at a restart
			latest = shard
		}
	}
	return latest
}

func (s *shard) addSource(e timeline.Event, source string) {
	if r := s.replica(e.Stream.Writer); source != "" && source != r.source {
		r.source = source
		s.acts = append(s.acts, act{mention: mention{source, e.Place}, secondHand: true})
	}
}

// addCompleted keeps the last round from each source before each fault.
func (r *replica) addCompleted(done round, faults []timeline.Time) {
	if n := len(r.completed); n > 0 && r.completed[n-1].source == done.source {
		before, _ := slices.BinarySearch(faults, r.completed[n-1].end.Time)
		if now, _ := slices.BinarySearch(faults, done.end.Time); now == before {
			r.completed = r.completed[:n-1]
		}
	}
	r.completed = append(r.completed, done)
}

// roundsOf returns a node's completed rounds by their ends, as far as they were kept. It may be nil.
func (s *shard) roundsOf(node string) *interval.List[timeline.Time, round] {
	if r := s.replicas[node]; r != nil && node != "" {
		return r.byEnd
	}
	return nil
}

// endedRound reports whether a node completed a round in a period, both ends included.
func (s *shard) endedRound(node string, from, to timeline.Time) bool {
	_, found := s.roundsOf(node).First(from, to)
	return found
}

// isFrom reports whether the round copied from the primary that a change put in place.
func (r round) isFrom(c *change) bool {
	if r.source != "" && c.to != "" {
		return r.source == c.to && r.started > c.since.Add(-allowedSkew)
	}
	return c.isDated() && r.started > c.at.Time.Add(allowedSkew)
}
