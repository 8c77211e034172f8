package xdcr

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// comparison is one run of xdcrDiffer. Its output names neither the buckets nor the time.
type comparison struct {
	folder         string
	node           *timeline.Node // that holds the result
	at             timeline.Place // of the result
	whole          bool
	unchecked      *xdcr.KeysUnchecked
	compared       *xdcr.CollectionsCompared
	source, target *savedManifest

	groups map[groupKey]*group
}

type savedManifest struct {
	xdcr.ManifestSaved
	at timeline.Place
}

// harm is what a difference means for the target.
type harm uint8

const (
	absent      harm = iota // it lacks the document
	outdated                // it lacks the latest write
	undeleted               // it holds what the source deleted, or never had
	targetNewer             // its own copy or tombstone wins
	contested               // revision and CAS disagree, so the winner depends on the bucket's kind of conflict resolution
)

func harmOf(e xdcr.DocumentDiffers) harm {
	targetAhead := e.Target.Number > e.Source.Number || e.Target.CAS > e.Source.CAS
	sourceAhead := e.Source.Number > e.Target.Number || e.Source.CAS > e.Target.CAS
	switch {
	case e.Category == xdcr.MissingFromTarget:
		return absent
	case e.Category == xdcr.MissingFromSource:
		return undeleted
	case e.Category == xdcr.DeletedFromTarget, targetAhead && !sourceAhead:
		return targetNewer
	case targetAhead:
		return contested
	case e.Category == xdcr.DeletedFromSource:
		return undeleted
	}
	return outdated
}

// mostVBuckets is a multiple of every count that a bucket can have.
const mostVBuckets = 1024

type groupKey struct {
	harm       harm
	onTarget   bool // collection is an id of the target
	collection xdcr.CollectionID
	slot       xdcr.VB // among mostVBuckets
}

// group sums up keys that are judged alike, so that memory does not grow with their number.
type group struct {
	groupKey
	count    int64
	written  timeline.Period // by the CAS of the source's copies, or else of the target's
	example  string
	category xdcr.Category
}

func groupKeyOf(e xdcr.DocumentDiffers) groupKey {
	return groupKey{harmOf(e), e.Category == xdcr.MissingFromTarget, e.Collection, xdcr.VBucketOf(e.Key, mostVBuckets)}
}

var comparisonKinds = []timeline.Kind{
	xdcr.DocumentDiffers{}.Kind(), xdcr.BucketsCompared{}.Kind(), xdcr.KeysUnchecked{}.Kind(), xdcr.CollectionsCompared{}.Kind(), xdcr.ManifestSaved{}.Kind(),
}

// outputFolder returns the folder of a run, and the subfolder that a file lies in.
func outputFolder(source *timeline.Source) (folder, part string) {
	folder = timeline.FolderOf(source.Path)
	if part = strings.ToLower(path.Base(folder)); slices.Contains([]string{"source", "target", "mutationdiff"}, part) {
		return path.Dir(folder), part
	}
	return folder, ""
}

func readComparisons(in detectors.Input) (all []*comparison) {
	byFolder := map[string]*comparison{}
	for _, node := range in.Nodes(timeline.XDCR) {
		if node.Count(comparisonKinds...) == 0 {
			continue
		}
		var c *comparison
		var source *timeline.Source
		var part string
		for event := range in.Events(node, comparisonKinds...) {
			if event.Source != source {
				var folder string
				source = event.Source
				if folder, part = outputFolder(source); byFolder[folder] == nil {
					byFolder[folder] = &comparison{folder: folder, groups: map[groupKey]*group{}}
				}
				c = byFolder[folder]
			}
			c.see(event, part)
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		if c := byFolder[folder]; c.at.Known() {
			all = append(all, c)
		}
	}
	return all
}

func (c *comparison) see(event timeline.Event, part string) {
	switch e := event.Payload.(type) {
	case xdcr.DocumentDiffers:
		key := groupKeyOf(e)
		g := c.groups[key]
		if g == nil {
			g = &group{groupKey: key, example: e.Key, category: e.Category}
			c.groups[key] = g
		}
		cas := timeline.Time(cmp.Or(e.Source.CAS, e.Target.CAS))
		g.count, g.written = g.count+1, g.written.Widen(timeline.Period{From: cas, To: cas})
		c.node, c.at = event.Node, event.Place
	case xdcr.BucketsCompared:
		c.node, c.at, c.whole = event.Node, event.Place, true
	case xdcr.KeysUnchecked:
		c.unchecked = &e
	case xdcr.CollectionsCompared:
		c.compared = &e
	case xdcr.ManifestSaved:
		switch name := strings.ToLower(path.Base(event.Source.Path)); {
		case part == "source" || strings.Contains(name, "source"):
			c.source = &savedManifest{e, event.Place}
		case part == "target" || strings.Contains(name, "target"):
			c.target = &savedManifest{e, event.Place}
		}
	}
}

// isCopyOf holds for an archive and its unpacked folder, which are no two runs.
func (c *comparison) isCopyOf(other *comparison) bool {
	return c.collected() == other.collected() && slices.Equal(c.blindSpots(&settings{}), other.blindSpots(&settings{})) &&
		maps.EqualFunc(c.groups, other.groups, func(a, b *group) bool { return *a == *b })
}

// where returns the groups that pass a test, in a fixed order. The comparison may be nil.
func (c *comparison) where(test func(*group) bool) (groups []*group) {
	if c == nil {
		return nil
	}
	for _, g := range c.groups {
		if test(g) {
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.example, b.example), cmp.Compare(a.collection, b.collection), cmp.Compare(a.harm, b.harm))
	})
	return groups
}

func keysIn(groups []*group) (count int64) {
	for _, g := range groups {
		count += g.count
	}
	return count
}

// collectionOf names a group's collection as the source does, if the output has the manifests.
func (c *comparison) collectionOf(key groupKey) (name string, known bool) {
	id, manifest := key.collection, c.source
	if key.onTarget {
		manifest = c.target
		if sources := c.sourcesOf(id); len(sources) == 1 && c.source != nil {
			id, manifest = sources[0], c.source
		}
	}
	if manifest != nil {
		for name, each := range manifest.Collections {
			if each == id {
				return name, true
			}
		}
	}
	if id == 0 {
		return defaultCollection, true
	}
	return fmt.Sprint("collection ", id), false
}

const defaultCollection = "_default._default"

func (c *comparison) sourcesOf(target xdcr.CollectionID) (sources []xdcr.CollectionID) {
	if c.compared != nil {
		for source, targets := range c.compared.Targets {
			if slices.Contains(targets, target) {
				sources = append(sources, source)
			}
		}
	}
	return sources
}

// replicated leaves out the system scope, which goxdcr does not send.
func replicated(collection string) bool { return !strings.HasPrefix(collection, "_system.") }

// blindSpots says what the run did not look at. Rules may leave a collection out on purpose.
func (c *comparison) blindSpots(rules *settings) (spots []string) {
	if !c.whole {
		spots = append(spots, "its result is cut short")
	}
	if c.unchecked == nil {
		spots = append(spots, "its file diffKeysWithError is not in the input")
	} else if c.unchecked.Count > 0 {
		spots = append(spots, "it could not check "+phrase.Count(c.unchecked.Count, "key"))
	}
	if c.compared == nil || c.source == nil {
		return append(spots, "mutationDiffColIdMapping or source/diffTool_manifest is not in the input, so it is unknown which collections it compared")
	}
	var left []string
	for _, name := range slices.Sorted(maps.Keys(c.source.Collections)) {
		if replicated(name) && !rules.leavesOut(name) && len(c.compared.Targets[c.source.Collections[name]]) == 0 {
			left = append(left, name)
		}
	}
	if len(left) > 0 {
		spots = append(spots, "it did not compare "+phrase.Some(left, 4))
	}
	return spots
}

// cite quotes a category, never the line, which holds keys and whole documents.
func (c *comparison) cite(claim string, groups []*group) detectors.Step {
	step := detectors.Step{Claim: claim, At: c.at, Text: string(xdcr.MissingFromTarget)}
	if len(groups) > 0 {
		step.Text = string(groups[0].category)
	}
	return step
}
