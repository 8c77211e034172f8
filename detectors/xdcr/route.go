package xdcr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

// route is one replication across the source cluster: every node's part of it,
// and of those between the same buckets that it replaced.
type route struct {
	xdcr.Subject
	parts      []*replication
	comparison *comparison // nil if there is none
	incidents  []incident  // as reported

	// Worked out once, by settle.
	differences []*group // less those that a filter keeps on purpose
	vbCount     int      // of the source bucket; 0 if the logs do not settle it
	absentVBs   []xdcr.VB
	owners      map[xdcr.VB]*replication
}

// settle works out what every signature asks for, once the route has its parts and its comparison.
func (r *route) settle() *route {
	r.differences = without(r.comparison.where(func(*group) bool { return true }), r.kept())
	for _, part := range r.parts {
		part.vbs = part.main.vbuckets()
		part.peers = slices.DeleteFunc(slices.Clone(r.parts), func(other *replication) bool { return !part.sameAs(other) })
	}
	for _, part := range r.parts {
		if part == part.peers[0] {
			_, part.absentVBs = vbuckets(part.peers)
		}
	}
	r.vbCount, r.absentVBs = vbuckets(r.latest())
	r.owners = map[xdcr.VB]*replication{}
	for _, part := range r.latest() {
		for _, vb := range part.vbs {
			if other := r.owners[vb]; other == nil || part.main.startAt.Time > other.main.startAt.Time {
				r.owners[vb] = part
			}
		}
	}
	return r
}

// survey is all that the input says about XDCR.
type survey struct {
	logs      []*nodeLog
	routes    []*route
	unmatched []*comparison
	outcomes  map[*signature]*outcome
}

var surveyed = detectors.Shared(surveyOf)

func surveyOf(in *detectors.Pass) *survey {
	s := &survey{outcomes: map[*signature]*outcome{}}
	s.logs = detectors.InParallel(in.Nodes(timeline.XDCR), func(node *timeline.Node) *nodeLog { return replay(in, node) })
	for _, log := range s.logs {
		for _, r := range log.replications {
			at := slices.IndexFunc(s.routes, func(known *route) bool {
				return known.Subject == r.Subject && !differ(known.parts[0].log.node.Cluster, log.node.Cluster)
			})
			if at < 0 {
				at, s.routes = len(s.routes), append(s.routes, &route{Subject: r.Subject})
			}
			s.routes[at].parts = append(s.routes[at].parts, r)
		}
	}
	s.match(readComparisons(in))
	for _, r := range s.routes {
		r.settle()
	}
	for _, signature := range signatures {
		s.outcomes[signature] = signature.conclude(s.routes)
	}
	return s
}

// match gives a comparison to the one route that it fits. Of several for one
// route the last collected counts; if their order is unknown, each stands alone.
func (s *survey) match(comparisons []*comparison) {
	fitting := map[*route][]*comparison{}
	for _, c := range comparisons {
		routes := slices.DeleteFunc(slices.Clone(s.routes), func(r *route) bool { return r.contradicts(c) })
		if len(routes) > 1 {
			routes = slices.DeleteFunc(routes, func(r *route) bool { return !r.namedIn(c.folder) })
		}
		if len(routes) != 1 {
			s.unmatched = append(s.unmatched, c)
		} else if !slices.ContainsFunc(fitting[routes[0]], c.isCopyOf) {
			fitting[routes[0]] = append(fitting[routes[0]], c)
		}
	}
	for _, r := range s.routes {
		runs := fitting[r]
		slices.SortStableFunc(runs, func(a, b *comparison) int { return cmp.Compare(a.collected(), b.collected()) })
		if len(runs) == 1 || len(runs) > 1 && runs[0].collected().Known() {
			r.comparison = runs[len(runs)-1]
		} else {
			s.unmatched = append(s.unmatched, runs...)
		}
	}
}

func (c *comparison) collected() timeline.Time {
	if collection := c.at.Source.Collected; collection != nil {
		return collection.Time
	}
	return 0
}

// contradicts reports whether the logged source manifest is another bucket's: an id is never given to another name.
func (r *route) contradicts(c *comparison) bool {
	if c.source == nil {
		return false
	}
	names := map[xdcr.CollectionID]string{}
	for name, id := range c.source.Collections {
		names[id] = name
	}
	for _, part := range r.latest() {
		logged := part.manifests
		if logged.Source != nil && logged.SourceUID == c.source.UID && len(logged.Source) != len(names) {
			return true
		}
		for name, id := range logged.Source {
			if differ(names[id], name) {
				return true
			}
		}
	}
	return false
}

func (r *route) namedIn(folder string) bool {
	source, _ := r.Buckets()
	return slices.Contains(strings.Split(folder, "/"), source)
}

// latest returns each node's part of the replication as it was last created.
func (r *route) latest() []*replication {
	return slices.DeleteFunc(slices.Clone(r.parts), func(part *replication) bool { return part.successor != nil })
}

func (r *route) deleted() (at timeline.Place) {
	for _, part := range r.latest() {
		if at = part.deleted; !at.Known() {
			break
		}
	}
	return at
}

func (r *route) mode() (mode xdcr.Mode) {
	for _, part := range r.latest() {
		mode = cmp.Or(part.mode, mode)
	}
	return mode
}

// blindSpots says what the route's comparison did not look at.
func (r *route) blindSpots() []string {
	rules := &settings{}
	for _, part := range r.latest() {
		if part.settings.at.Known() {
			rules = &part.settings
		}
	}
	return r.comparison.blindSpots(rules)
}

// kept returns the documents that a filter on deletions leaves on the target on purpose.
func (r *route) kept() []*group {
	drops := slices.ContainsFunc(r.parts, func(part *replication) bool { return part.settings.DropsDeletions })
	return r.comparison.where(func(g *group) bool { return drops && g.harm == undeleted })
}

func (r *route) dropsExpirations() bool {
	return slices.ContainsFunc(r.parts, func(part *replication) bool { return part.settings.DropsExpirations })
}

// comparedWhole reports whether xdcrDiffer looked at every key.
func (r *route) comparedWhole() bool { return r.comparison != nil && len(r.blindSpots()) == 0 }

// agreed reports whether xdcrDiffer compared everything, and found no difference.
func (r *route) agreed() bool {
	return r.comparedWhole() && len(r.differences) == 0
}

// differing returns the differences of some kinds.
func (r *route) differing(harms ...harm) []*group {
	return slices.DeleteFunc(slices.Clone(r.differences), func(g *group) bool { return !slices.Contains(harms, g.harm) })
}

// vbuckets returns how many the source bucket has, or 0 if the logs do not
// settle it, and those that no node of the input streams.
func vbuckets(parts []*replication) (count int, absent []xdcr.VB) {
	seen := map[xdcr.VB]bool{}
	for _, part := range parts {
		for _, vb := range part.vbs {
			seen[vb] = true
		}
	}
	if len(seen) == 0 {
		return 0, nil
	}
	counts := []int{64, 128, mostVBuckets} // that a bucket can have
	size, _ := slices.BinarySearch(counts, int(slices.Max(sortedVBs(seen)))+1)
	count = counts[min(size, len(counts)-1)]
	for vb := range xdcr.VB(count) {
		if !seen[vb] {
			absent = append(absent, vb)
		}
	}
	if len(absent) > 0 && count < mostVBuckets {
		count = 0
	}
	return count, absent
}

// unsent returns the differences that the replication is known to have passed by for good.
func (r *route) unsent(groups []*group) []*group {
	if r.dropsExpirations() { // what only the target has may have expired on the source, as was meant
		groups = without(groups, r.differing(undeleted))
	}
	deleted := r.deleted().Known() && !slices.ContainsFunc(r.latest(), func(part *replication) bool { return part.progress.resending || part.recreated })
	return slices.DeleteFunc(slices.Clone(groups), func(g *group) bool {
		if deleted { // nothing more will come, but the comparison may date from a lag that ended
			return slices.ContainsFunc(r.mayOwn(g), func(part *replication) bool { return part.progress.laggedDuring(g.written) })
		}
		return !r.ownerHas(g, func(part *replication) bool { return part.progress.passed(g.written) })
	})
}

// mayOwn returns the parts of which one streams a group's keys. It is empty if that one may be absent.
func (r *route) mayOwn(g *group) []*replication {
	switch {
	case r.vbCount == 0 && len(r.absentVBs) == 0:
		return r.latest()
	case r.vbCount == 0 || r.owners[g.slot%xdcr.VB(r.vbCount)] == nil:
		return nil
	}
	return []*replication{r.owners[g.slot%xdcr.VB(r.vbCount)]}
}

// ownerHas reports whether the part that streams a group's keys is known to have a property.
func (r *route) ownerHas(g *group, property func(*replication) bool) bool {
	parts := r.mayOwn(g)
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part *replication) bool { return !property(part) })
}
