package incident

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// agingKinds are the events that tell how late a dump was taken.
var agingKinds = func() map[timeline.System][]timeline.Kind {
	kinds := map[timeline.System][]timeline.Kind{}
	for _, document := range catalog.Documents {
		for _, payload := range document.Payloads {
			if _, ok := payload.(timeline.Aging); ok {
				kinds[document.System] = append(kinds[document.System], payload.Kind())
			}
		}
	}
	return kinds
}()

// rounds numbers the occasions on which dumps were taken, from 1, by the parts of a path that set them apart.
type rounds map[string]int

// orderDumps puts each node's dumps in the order taken. Their contents say which
// is later. A dump that does not, such as a table, goes with those whose path it shares.
func (in *Incident) orderDumps() {
	own, anyNode := map[*timeline.Node]rounds{}, rounds{}
	for _, node := range in.nodes {
		if len(repeatedDumps(node)) == 0 {
			continue
		}
		own[node] = roundsOf(in.agesOf(node))
		for part, round := range own[node] {
			anyNode[part] = cmp.Or(anyNode[part], round)
		}
	}
	for _, node := range in.nodes {
		if own[node] == nil {
			continue
		}
		for _, stream := range node.Streams {
			if stream.Dump {
				stream.Source.Round = cmp.Or(own[node].of(stream.Source), anyNode.of(stream.Source))
			}
		}
		slices.SortStableFunc(node.Streams, func(a, b *timeline.Stream) int { return roundOf(a) - roundOf(b) })
		in.judgeDumps(node)
	}
}

func roundOf(stream *timeline.Stream) int {
	if !stream.Dump {
		return 0
	}
	return stream.Source.Round
}

// repeatedDumps returns the pairs of a node's dumps in which the second gives an answer of the first again.
func repeatedDumps(node *timeline.Node) (pairs [][2]*timeline.Stream) {
	latest := map[timeline.Kind]*timeline.Stream{}
	for _, stream := range node.Streams {
		if !stream.Dump {
			continue
		}
		for kind := range stream.Kinds {
			if earlier := latest[kind]; earlier != nil && earlier.Source != stream.Source {
				pairs = append(pairs, [2]*timeline.Stream{earlier, stream})
			}
			latest[kind] = stream
		}
	}
	slices.SortFunc(pairs, func(a, b [2]*timeline.Stream) int {
		return cmp.Or(cmp.Compare(a[0].Source.Path, b[0].Source.Path), cmp.Compare(a[1].Source.Path, b[1].Source.Path))
	})
	return slices.Compact(pairs)
}

// agesOf goes by the collect script's times if they tell the dumps apart, and else by what the dumps show.
func (in *Incident) agesOf(node *timeline.Node) map[*timeline.Source][]int64 {
	ages := map[*timeline.Source][]int64{}
	if kinds := agingKinds[node.System]; node.Count(kinds...) > 0 {
		for event := range in.Events(node, kinds...) {
			if age := event.Payload.(timeline.Aging).Age(); age != nil {
				ages[event.Source] = age
			}
		}
	}
	collected := map[*timeline.Source][]int64{}
	for _, stream := range node.Streams {
		if note := stream.Source.Collected; stream.Dump && note != nil && note.Time.Known() {
			collected[stream.Source] = []int64{int64(note.Time)}
		}
	}
	withinOneSecond := func(pair [2]*timeline.Stream) bool {
		a, b := pair[0].Source, pair[1].Source
		return slices.Equal(collected[a], collected[b]) && ages[a] != nil && ages[b] != nil && !slices.Equal(ages[a], ages[b])
	}
	if len(collected) >= len(ages) && !slices.ContainsFunc(repeatedDumps(node), withinOneSecond) {
		return collected
	}
	return ages
}

func roundsOf(ages map[*timeline.Source][]int64) rounds {
	var order [][]int64
	for _, age := range ages {
		order = append(order, age)
	}
	slices.SortFunc(order, slices.Compare)
	order = slices.CompactFunc(order, slices.Equal)
	found := rounds{}
	for source, age := range ages {
		earlier, _ := slices.BinarySearchFunc(order, age, slices.Compare)
		for _, part := range pathParts(source) {
			if round, seen := found[part]; len(order) == 1 || seen && round != earlier+1 {
				found[part] = 0
			} else {
				found[part] = earlier + 1
			}
		}
	}
	return found
}

func (r rounds) of(source *timeline.Source) int {
	for _, part := range pathParts(source) {
		if r[part] != 0 {
			return r[part]
		}
	}
	return 0
}

// pathParts returns a path, the names of its folders, and the words of its file's name.
func pathParts(source *timeline.Source) []string {
	folder, name := timeline.FolderOf(source.Path), timeline.NameOf(source.Path)
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-_. ", r) })
	slices.Reverse(words)
	return slices.Concat([]string{source.Path}, strings.Split(folder, "/"), words)
}

// judgeDumps names the dumps that later ones replace, and those of which nothing tells which is later.
func (in *Incident) judgeDumps(node *timeline.Node) {
	type dump struct {
		folder  string
		content uint64
	}
	held := map[dump]bool{}
	for _, stream := range node.Streams {
		held[dump{in.stored[stream.Source].folder(), in.stored[stream.Source].summary.ContentHash}] = true
	}
	var replaced []string
	for _, pair := range repeatedDumps(node) {
		earlier, later := pair[0].Source, pair[1].Source
		content, folder := in.stored[earlier].summary.ContentHash, in.stored[later].folder()
		switch otherFolder := in.stored[earlier].folder() != folder; {
		case content == in.stored[later].summary.ContentHash, otherFolder && held[dump{folder, content}]: // a copy
		case earlier.Collected != nil && later.Collected != nil && earlier.Round < later.Round: // each node's archive has the cluster's answers
		case earlier.Round != 0 && earlier.Round < later.Round:
			replaced = append(replaced, earlier.Path)
		case len(agingKinds[node.System]) > 0 && !node.Observer && otherFolder:
			pair[1].Flaws = append(pair[1].Flaws, timeline.Flaw{Cause: timeline.Undated})
		}
	}
	if replaced = slices.Compact(replaced); len(replaced) > 0 {
		message := "later dumps of " + node.Name + " count in place of this one"
		if len(replaced) > 1 {
			message += " and of " + phrase.Some(replaced[1:], 2)
		}
		in.faults = append(in.faults, fault{path: replaced[0], message: message})
	}
}
