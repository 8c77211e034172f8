package identity

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

// xdcrCandidate is the streams that are known so far to be of one Couchbase node.
type xdcrCandidate struct {
	logs, dumps []*timeline.Stream
	into        *xdcrCandidate                           // the candidate that absorbed it
	logged      timeline.Period                          // from the first to the last record of its logs
	index       *streamIndex                             // of its logs, once they are compared
	names       map[string]map[string][]*timeline.Source // of its logs by folder and stem: up to two, which is enough to find another

	bundle    string   // the host in its bundle's name
	hosts     []string // that tell nodes apart, so no loopback
	addresses []string // of its data service
	labels    []string
	versions  []string
	specs     []string // internal ids of replications
	buckets   []string // uuids of source buckets
	complete  bool     // it has a process start, which lists every replication
}

func newXDCRCandidate(stream *timeline.Stream) *xdcrCandidate {
	t := &xdcrCandidate{labels: addNew(nil, stream.Label)}
	if stream.Dump {
		t.dumps = append(t.dumps, stream)
	} else {
		t.logs, t.logged = append(t.logs, stream), timeline.Period{From: stream.First.Nominal(), To: stream.Last.Nominal()}
	}
	for _, identity := range stream.Identities {
		t.addHost(cmp.Or(xdcr.HostOf(identity.Address), identity.Name))
		t.addresses = addNew(t.addresses, identity.Address)
		t.versions = addNew(t.versions, identity.Version)
		t.specs = addNew(t.specs, identity.ID)
		t.buckets = addNew(t.buckets, identity.Cluster)
	}
	t.complete = stream.Starts && len(t.buckets) > 0
	return t
}

func (t *xdcrCandidate) addHost(host string) {
	if host = strings.ToLower(host); xdcr.Distinctive(host) {
		t.hosts = addNew(t.hosts, host)
	}
}

func (t *xdcrCandidate) absorb(other *xdcrCandidate) {
	other.into, t.logged = t, t.logged.Widen(other.logged)
	t.logs, t.dumps = append(t.logs, other.logs...), append(t.dumps, other.dumps...)
	t.bundle, t.complete = cmp.Or(t.bundle, other.bundle), t.complete || other.complete
	t.hosts = addNew(t.hosts, other.hosts...)
	t.addresses = addNew(t.addresses, other.addresses...)
	t.labels = addNew(t.labels, other.labels...)
	t.versions = addNew(t.versions, other.versions...)
	t.specs = addNew(t.specs, other.specs...)
	t.buckets = addNew(t.buckets, other.buckets...)
}

func (t *xdcrCandidate) root() *xdcrCandidate {
	for t.into != nil {
		t = t.into
	}
	return t
}

func (t *xdcrCandidate) otherHost(other *xdcrCandidate) bool {
	if len(t.hosts) > 0 || len(other.hosts) > 0 {
		return disagree(t.hosts, other.hosts)
	}
	return disagree(t.addresses, other.addresses) || disagree(t.labels, other.labels)
}

// contradicts reports whether two candidates cannot be of one node, whatever their names.
func (t *xdcrCandidate) contradicts(other *xdcrCandidate) bool {
	if t.complete && other.complete && disagree(t.buckets, other.buckets) {
		return true
	}
	return t.logged.Overlaps(other.logged) && t.anyWithin(0, other, func(a, b *timeline.Stream) bool {
		twoProcesses := a.Starts && b.Starts && a.First.Nominal() != b.First.Nominal()
		return concurrent(a, b) && (twoProcesses || disagree(t.specs, other.specs))
	})
}

func (t *xdcrCandidate) overlaps(other *xdcrCandidate) bool {
	return t.logged.Overlaps(other.logged) && t.anyWithin(0, other, concurrent)
}

// indexLogs takes in the logs that have joined since it was last called.
func (t *xdcrCandidate) indexLogs() {
	if t.index == nil {
		t.index, t.names = t.index.extended(nil, timeline.Stamp.Nominal), map[string]map[string][]*timeline.Source{}
	}
	for _, log := range t.logs[len(t.index.streams):] {
		folder, stem := folderOf(log.Source), strings.ToLower(stemOf(log.Source))
		if t.names[folder] == nil {
			t.names[folder] = map[string][]*timeline.Source{}
		}
		if known := t.names[folder][stem]; len(known) < 2 && !slices.Contains(known, log.Source) {
			t.names[folder][stem] = append(known, log.Source)
		}
	}
	t.index.extended(t.logs, timeline.Stamp.Nominal)
}

// bySize returns two candidates indexed, the one with fewer logs first.
func (t *xdcrCandidate) bySize(other *xdcrCandidate) (fewer, more *xdcrCandidate) {
	t.indexLogs()
	if other.indexLogs(); len(t.logs) > len(other.logs) {
		return other, t
	}
	return t, other
}

// anyWithin reports whether something holds of two logs, one of each in either order, that are at most so far apart.
func (t *xdcrCandidate) anyWithin(apart time.Duration, other *xdcrCandidate, holds func(a, b *timeline.Stream) bool) bool {
	fewer, more := t.bySize(other)
	return slices.ContainsFunc(fewer.logs, func(a *timeline.Stream) bool {
		return more.index.during.Any(a.First.Nominal()-timeline.Time(apart), a.Last.Nominal()+timeline.Time(apart), func(b *timeline.Stream) bool { return holds(a, b) })
	})
}

// distance is how closely a log of t meets the start or the end of one of other.
func (t *xdcrCandidate) distance(other *xdcrCandidate) time.Duration {
	const farthest = 100 * 365 * 24 * time.Hour // a log without times lies in 1970
	least := time.Duration(math.MaxInt64)
	for apart := time.Second; ; apart = min(4*apart, farthest) {
		t.anyWithin(apart, other, func(a, b *timeline.Stream) bool {
			least = min(least, a.First.Nominal().Sub(b.Last.Nominal()).Abs(), b.First.Nominal().Sub(a.Last.Nominal()).Abs())
			return false
		})
		if least <= apart || apart == farthest {
			return least
		}
	}
}

// xdcrLikeness ranks the reasons to take two logs for one node's.
type xdcrLikeness int

const (
	xdcrUnrelated xdcrLikeness = iota
	xdcrAdjacent               // in one folder, and one goes on where the other ends
	xdcrRotations              // in one folder, under one name
	xdcrCopies                 // they begin or end in the same millisecond
)

func (t *xdcrCandidate) likeness(other *xdcrCandidate) xdcrLikeness {
	// goxdcr writes every ten seconds, even when idle.
	const longestSilence = time.Minute
	sameFolder, sameName := t.sharesPaths(other)
	switch {
	case t.anyWithin(0, other, func(a, b *timeline.Stream) bool {
		return a.First == b.First && a.Last == b.Last && a.Records == b.Records ||
			concurrent(a, b) && (a.First == b.First || a.Last == b.Last)
	}):
		return xdcrCopies
	case !sameFolder:
		return xdcrUnrelated
	case sameName:
		return xdcrRotations
	case t.distance(other) <= longestSilence:
		return xdcrAdjacent
	default:
		return xdcrUnrelated
	}
}

// sharesPaths reports whether two candidates have logs in one folder, and whether there they have two files of one name.
func (t *xdcrCandidate) sharesPaths(other *xdcrCandidate) (folder, name bool) {
	fewer, more := t.bySize(other)
	for path, stems := range fewer.names {
		folder = folder || more.names[path] != nil
		for stem, own := range stems {
			others := more.names[path][stem]
			name = name || len(others) > 0 && (len(own)+len(others) > 2 || own[0] != others[0])
		}
	}
	return folder, name
}

func (t *xdcrCandidate) node() *timeline.Node {
	node := &timeline.Node{Streams: slices.Concat(t.logs, t.dumps), Addresses: t.addresses}
	if names := addNew(nil, slices.Concat([]string{t.bundle}, t.hosts, t.labels)...); len(names) > 0 {
		node.Name, node.Named = names[0], true
	} else {
		node.Name, node.Observer = xdcrNameFromPath(node.Streams[0].Source), len(t.logs) == 0
	}
	// Bundles from before and after an upgrade leave it open which version wrote what.
	if len(t.versions) == 1 {
		node.Version = t.versions[0]
	}
	return node
}

// xdcrNameFromPath prefers a name that a person chose to one that the server did.
func xdcrNameFromPath(source *timeline.Source) string {
	given := []string{"goxdcr", "ns_server.goxdcr", "logs", "log", "input", "couchbase", "lib", "var", "opt", "-"}
	for _, name := range slices.Concat([]string{stemOf(source)}, foldersOf(source)) {
		if name != "" && !slices.Contains(given, strings.ToLower(name)) {
			return name
		}
	}
	return "source-node"
}

// follows reports whether b ends before a begins, allowing for goroutines that write out of order.
func follows(a, b *timeline.Stream) bool {
	return !a.First.Wall.Known() || b.Last.Nominal().Sub(a.First.Nominal()) <= timeline.Disorder
}

func concurrent(a, b *timeline.Stream) bool { return !follows(a, b) && !follows(b, a) }

// addNew appends the values that are neither empty nor in the list.
func addNew(list []string, values ...string) []string {
	for _, value := range values {
		if value != "" && !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}

func shareAny(a, b []string) bool {
	return slices.ContainsFunc(a, func(value string) bool { return slices.Contains(b, value) })
}

// disagree reports whether both lists have values and none in common.
func disagree(a, b []string) bool { return len(a) > 0 && len(b) > 0 && !shareAny(a, b) }
