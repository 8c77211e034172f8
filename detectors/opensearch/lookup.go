package opensearch

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/interval"
)

// A shard may have had thousands of primaries, recoveries and faults, and each
// fault asks what happened around it. These lookups answer without a scan.

// between returns the items of a list sorted by time that lie in a period, both ends included.
func between[List ~[]T, T any](sorted List, timeOf func(T) timeline.Time, from, to timeline.Time) List {
	sorted = sorted[sort.Search(len(sorted), func(i int) bool { return timeOf(sorted[i]) >= from }):]
	return sorted[:sort.Search(len(sorted), func(i int) bool { return timeOf(sorted[i]) > to })]
}

func (m mention) time() timeline.Time   { return m.at.Time }
func (h health) time() timeline.Time    { return h.at.Time }
func (c *change) time() timeline.Time   { return c.at.Time }
func (r *recovery) time() timeline.Time { return r.at.Time }
func (e *episode) time() timeline.Time  { return e.first.Time }

// moments is sorted times.
type moments []timeline.Time

func (m moments) anyIn(from, to timeline.Time) bool {
	first, _ := slices.BinarySearch(m, from)
	return first < len(m) && m[first] <= to
}

// momentsByNode returns when each node is mentioned.
func momentsByNode(mentions []mention) map[string]moments {
	byNode := map[string]moments{}
	for _, m := range mentions {
		byNode[m.node] = append(byNode[m.node], m.at.Time)
	}
	for _, times := range byNode {
		slices.Sort(times)
	}
	return byNode
}

// clusterLookups is made once the cluster has been read.
type clusterLookups struct {
	removalsInTime []mention
	removalsOf     map[string][]mention
	interrupted    map[string]moments // when each node left, stopped or started
	turnedGreen    []health
	leftRed        []health // for green or yellow
	lastRed        map[event.ShardID]health
	releases       map[string][]release // of each node, oldest first
	anyRelease     string
}

// release is one that a node has run since a time.
type release struct {
	version string
	since   timeline.Time
}

func (c *cluster) makeLookups() {
	c.removalsInTime, c.removalsOf = slices.SortedStableFunc(slices.Values(c.removals), byTime), map[string][]mention{}
	for _, removal := range c.removals {
		c.removalsOf[removal.node] = append(c.removalsOf[removal.node], removal)
	}
	interruptions := slices.Clone(c.removals)
	for _, r := range c.restarts {
		interruptions = append(interruptions, r.mention)
	}
	c.interrupted, c.lastRed, c.releases = momentsByNode(interruptions), map[event.ShardID]health{}, map[string][]release{}
	for _, h := range c.health {
		switch h.To {
		case "RED":
			c.lastRed[event.ShardID{Index: h.Index, Shard: h.Shard}] = h
		case "GREEN":
			c.turnedGreen, c.leftRed = append(c.turnedGreen, h), append(c.leftRed, h)
		case "YELLOW":
			c.leftRed = append(c.leftRed, h)
		}
	}
	for name, node := range c.logs {
		c.releases[name] = releasesOf(node)
	}
	for _, node := range slices.Concat(c.servers, c.observers) {
		c.anyRelease = cmp.Or(c.anyRelease, node.Version)
	}
	for _, i := range c.indices {
		for _, at := range slices.Concat(i.creations, i.deletions) {
			i.replacements = append(i.replacements, at.Time)
		}
		slices.Sort(i.replacements)
	}
}

func releasesOf(node *timeline.Node) (releases []release) {
	for _, stream := range node.Streams {
		for _, identity := range stream.Identities {
			if !identity.Peer && identity.Version != "" {
				releases = append(releases, release{identity.Version, node.TimeOf(stream, stream.First)})
			}
		}
	}
	slices.SortStableFunc(releases, func(a, b release) int { return cmp.Compare(a.since, b.since) })
	return releases
}

// shardLookups is made once the shard's acts and recoveries are sorted.
type shardLookups struct {
	recoveriesTo  map[string][]*recovery
	takeovers     []act              // those by another node than the act before
	otherwiseDown map[string]moments // otherFailures
	down          map[string]moments // those, and the faults that fail a copy
	listedOn      map[string]bool    // listedPrimaries
	handedOff     map[timeline.Place]bool
}

func (s *shard) makeLookups() {
	s.recoveriesTo, s.listedOn, s.handedOff = map[string][]*recovery{}, map[string]bool{}, map[timeline.Place]bool{}
	for _, r := range s.recoveries {
		s.recoveriesTo[r.to] = append(s.recoveriesTo[r.to], r)
	}
	s.takeovers = slices.CompactFunc(slices.Clone(s.acts), func(a, b act) bool { return a.node == b.node })
	failures := slices.Clone(s.otherFailures)
	for _, e := range slices.Concat(s.conflicts, s.rejections, s.lagFailures) {
		failures = append(failures, mention{e.replica, e.first})
	}
	s.otherwiseDown, s.down = momentsByNode(s.otherFailures), momentsByNode(failures)
	for _, listed := range s.listedPrimaries {
		s.listedOn[listed.node] = true
	}
	for _, r := range s.replicas {
		r.byEnd = interval.At(r.completed, func(done round) timeline.Time { return done.end.Time })
	}
}

// changesBefore yields, latest first, the changes that can have come before a replica's fault.
// It passes over the dated ones that came earlier than *since, which may change meanwhile.
func (s *shard) changesBefore(replica string, at timeline.Place, since *timeline.Time) iter.Seq[*change] {
	return func(yield func(*change) bool) {
		last, undated := len(s.changes), len(between(s.changes, (*change).time, 0, 0))
		if at.Time.Known() {
			last = len(between(s.changes, (*change).time, 0, at.Time.Add(allowedSkew)))
		}
		for i := last - 1; i >= 0; i-- {
			c := s.changes[i]
			ofEarlierIndex := at.Time.Known() && s.index.replacedBetween(c.at.Time.Add(allowedSkew), at.Time.Add(-allowedSkew))
			if i >= undated && (c.at.Time < *since || ofEarlierIndex) {
				i = undated
			} else if s.mayPrecede(c, replica, at) && !yield(c) {
				return
			}
		}
	}
}
