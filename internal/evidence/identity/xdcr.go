package identity

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

// xdcrNodes joins streams by the strongest evidence first: a bundle, a file,
// the node's own address, and last the way that files follow one another.
func xdcrNodes(streams []*timeline.Stream) []*timeline.Node {
	ofServers := slices.DeleteFunc(slices.Clone(streams), isDifferOutput)
	candidates := joinXDCRBySequence(joinXDCRByHost(xdcrCandidates(ofServers)))
	candidates = attachXDCRDumps(candidates)
	nodes := make([]*timeline.Node, len(candidates))
	for i, candidate := range candidates {
		nodes[i] = candidate.node()
	}
	shareXDCRVersions(candidates, nodes)
	setXDCRClusters(candidates, nodes)
	return append(nodes, differRuns(streams)...)
}

func isDifferOutput(stream *timeline.Stream) bool {
	return strings.HasPrefix(stream.Format, "xdcrdiffer-") || stream.Format == "couchbase-manifest"
}

// differRuns makes an observer of each output folder of xdcrDiffer.
func differRuns(streams []*timeline.Stream) (runs []*timeline.Node) {
	byFolder := map[string]*timeline.Node{}
	for _, stream := range streams {
		if !isDifferOutput(stream) {
			continue
		}
		folder := folderOf(stream.Source)
		if slices.Contains([]string{"source", "target", "mutationdiff", "filediff"}, strings.ToLower(path.Base(folder))) {
			folder = path.Dir(folder)
		}
		if byFolder[folder] == nil {
			byFolder[folder] = &timeline.Node{Name: "xdcrDiffer", Observer: true}
			runs = append(runs, byFolder[folder])
		}
		byFolder[folder].Streams = append(byFolder[folder].Streams, stream)
	}
	return runs
}

var bundleName = regexp.MustCompile(`(?i)^(?:cbcollect_info_|collectinfo-.*?-)(?:ns_1|n_\d+)(?:@|%40)(.+?)(?:_\d{8}-\d{6}.*|(?:-redacted)?\.zip.*)$`)

// bundleOf returns the host that names the cbcollect_info bundle around a
// source, and a key that is equal for the sources of that bundle.
func bundleOf(source *timeline.Source) (host, key string) {
	folders := foldersOf(source)
	for i, folder := range folders {
		if match := bundleName.FindStringSubmatch(folder); match != nil {
			return strings.ToLower(match[1]), strings.Join(folders[i:], "/")
		}
	}
	return "", ""
}

// xdcrCandidates makes a candidate of each bundle, and of each run of streams that follow one another in a file.
func xdcrCandidates(streams []*timeline.Stream) (candidates []*xdcrCandidate) {
	type writer struct {
		source *timeline.Source
		label  string
	}
	bundles, latest := map[string]*xdcrCandidate{}, map[writer]*xdcrCandidate{}
	for _, stream := range streams {
		candidate, by := newXDCRCandidate(stream), writer{stream.Source, stream.Label}
		host, key := bundleOf(stream.Source)
		// diag.log may describe other nodes too.
		if host != "" && (stream.Writer == "" || strings.EqualFold(stream.Writer, host) || !stream.Dump) {
			candidate.bundle = host
			candidate.addHost(host)
			if bundle := bundles[key]; bundle != nil {
				bundle.absorb(candidate)
				continue
			}
			bundles[key] = candidate
		} else if !stream.Dump {
			if before := latest[by]; before != nil && follows(stream, before.logs[len(before.logs)-1]) && !before.otherHost(candidate) {
				before.absorb(candidate)
				continue
			}
			latest[by] = candidate
		}
		candidates = append(candidates, candidate)
	}
	return candidates
}

// joinXDCRByHost joins candidates that name one host, unless they are of two
// clusters that use the same address.
func joinXDCRByHost(candidates []*xdcrCandidate) (joined []*xdcrCandidate) {
	atHost := map[string][]int{} // indexes into joined
	for _, candidate := range candidates {
		var namesakes []int
		for _, host := range candidate.hosts {
			namesakes = append(namesakes, atHost[host]...)
		}
		slices.Sort(namesakes)
		var nearest *xdcrCandidate
		at := len(joined)
		for _, i := range slices.Compact(namesakes) {
			if other := joined[i]; !other.contradicts(candidate) && (nearest == nil || other.distance(candidate) < nearest.distance(candidate)) {
				nearest, at = other, i
			}
		}
		if nearest == nil {
			joined = append(joined, candidate)
		} else {
			nearest.absorb(candidate)
		}
		for _, host := range candidate.hosts {
			if !slices.Contains(atHost[host], at) {
				atHost[host] = append(atHost[host], at)
			}
		}
	}
	return joined
}

// joinXDCRBySequence places the logs that name no host, closest fits first.
func joinXDCRBySequence(candidates []*xdcrCandidate) []*xdcrCandidate {
	type link struct {
		a, b     *xdcrCandidate
		likeness xdcrLikeness
		distance time.Duration
	}
	var links []link
	for _, pair := range nearbyPairs(candidates) {
		a, b := candidates[pair[0]], candidates[pair[1]]
		if likeness := a.likeness(b); likeness != xdcrUnrelated {
			links = append(links, link{a, b, likeness, a.distance(b)})
		}
	}
	slices.SortStableFunc(links, func(x, y link) int {
		return cmp.Or(cmp.Compare(y.likeness, x.likeness), cmp.Compare(x.distance, y.distance))
	})
	overlapping := map[[2]*xdcrCandidate]bool{} // which they stay as they grow
	for _, link := range links {
		a, b := link.a.root(), link.b.root()
		if pair := [2]*xdcrCandidate{a, b}; a != b && link.likeness != xdcrCopies && (overlapping[pair] || a.overlaps(b)) {
			overlapping[pair] = true
		} else if a != b && !a.otherHost(b) && !a.contradicts(b) {
			b.absorb(a)
		}
	}
	return slices.DeleteFunc(candidates, func(t *xdcrCandidate) bool { return t.into != nil })
}

// nearbyPairs pairs each candidate without a host with those that have one, and with
// its neighbours in time. The greater index comes first, and the pairs are sorted.
func nearbyPairs(candidates []*xdcrCandidate) (pairs [][2]int) {
	const neighbours = 32
	var named, nameless []int
	for i, candidate := range candidates {
		if len(candidate.hosts) > 0 {
			named = append(named, i)
		} else {
			nameless = append(nameless, i)
		}
	}
	slices.SortStableFunc(nameless, func(i, j int) int { return cmp.Compare(candidates[i].logged.From, candidates[j].logged.From) })
	for rank, i := range nameless {
		for _, j := range slices.Concat(named, nameless[max(0, rank-neighbours):rank]) {
			pairs = append(pairs, [2]int{max(i, j), min(i, j)})
		}
	}
	slices.SortFunc(pairs, func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
	return pairs
}

// attachXDCRDumps gives a dump that names no host to the only node with files in its folder.
func attachXDCRDumps(candidates []*xdcrCandidate) []*xdcrCandidate {
	inFolder := map[string][]*xdcrCandidate{}
	for _, candidate := range candidates {
		candidate.indexLogs()
		for folder := range candidate.names {
			inFolder[folder] = append(inFolder[folder], candidate)
		}
	}
	for _, dump := range candidates {
		if len(dump.logs) > 0 || dump.bundle != "" {
			continue
		}
		neighbours := inFolder[folderOf(dump.dumps[0].Source)]
		if len(neighbours) == 1 && !neighbours[0].otherHost(dump) {
			neighbours[0].absorb(dump)
		}
	}
	return slices.DeleteFunc(candidates, func(t *xdcrCandidate) bool { return t.into != nil })
}

// shareXDCRVersions serves a folder with the files of several nodes, where
// nothing says whose couchbase.log is whose: if all agree, it does not matter.
func shareXDCRVersions(candidates []*xdcrCandidate, nodes []*timeline.Node) {
	versions := map[string][]string{}
	for i, node := range nodes {
		if node.Observer && node.Version != "" {
			folder := folderOf(candidates[i].dumps[0].Source)
			versions[folder] = addNew(versions[folder], node.Version)
		}
	}
	for _, node := range nodes {
		if stated := versions[folderOf(node.Streams[0].Source)]; node.Version == "" && len(stated) == 1 {
			node.Version = stated[0]
		}
	}
}

// setXDCRClusters names each cluster by the least uuid among its source buckets.
func setXDCRClusters(candidates []*xdcrCandidate, nodes []*timeline.Node) {
	for i, candidate := range candidates {
		if len(candidate.buckets) > 0 {
			nodes[i].Cluster = slices.Min(candidate.buckets)
		}
	}
	least := map[string]string{} // of the clusters of the nodes that have a bucket
	for changed := true; changed; {
		changed = false
		for i, candidate := range candidates {
			for _, bucket := range candidate.buckets {
				cluster := min(cmp.Or(least[bucket], nodes[i].Cluster), nodes[i].Cluster)
				changed = changed || cluster != least[bucket] || cluster != nodes[i].Cluster
				least[bucket], nodes[i].Cluster = cluster, cluster
			}
		}
	}
}
