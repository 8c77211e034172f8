package opensearch

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
	store "github.com/replforensics/replforensics/timeline/shard"
)

// LostWrite is the last operation on a document, which the serving copy lacks.
type LostWrite struct {
	*store.Difference
	event.ShardID
	IndexNamed bool   // otherwise Index is the index's uuid
	Node       string // whose old copy holds it
}

func shardsIn(pass *detectors.Pass) (shards []*shard) {
	for _, c := range clustersOf(pass) {
		shards = append(shards, c.ordered...)
	}
	return shards
}

// LostWrites streams what the shards of some accounts lack, and returns what the reader should know before sending it.
func LostWrites(pass *detectors.Pass, accountIDs []string, visit func(LostWrite)) (warnings []string) {
	var lineages []*lineage
	for _, s := range shardsIn(pass) {
		if slices.Contains(accountIDs, s.accountID()) {
			lineages = append(lineages, s.lineage())
		}
	}
	files := openFolders(pass, lineages)
	defer files.Close() //nolint:errcheck // they were only read
	for _, l := range lineages {
		for _, p := range l.pairs() {
			result := p.compare(files, func(d *store.Difference) { visit(LostWrite{d, l.ShardID, l.Index != p.Old.IndexUUID, p.old.Node}) })
			warn := func(format string, args ...any) {
				warnings = append(warnings, l.Label()+": "+fmt.Sprintf(format, args...))
			}
			for _, fault := range slices.Concat(result.OldFaults, result.ServingFaults) {
				warn("%s, so writes may be missing here, and one that is here may not be the last", fault)
			}
			if result.Docs != (store.Comparison{}).Docs && p.Serving == nil {
				warn("the input lacks a readable folder of the primary, which would show what was written and deleted since the loss")
			}
			if l.index.async.Known() {
				warn("with async durability the last writes reached no file, so one that is here may not be the last")
			}
		}
	}
	return phrase.Distinct(warnings)
}

// Folder is a shard folder of the input.
type Folder struct {
	*store.Copy
	event.ShardID
	At     timeline.Place // of its commit
	Serves bool           // it is the latest folder of the history that serves
}

// Folders returns the shard folders of an input, and opens them.
func Folders(input detectors.Input, wanted func(event.ShardID) bool) (folders []Folder, files timeline.OpenFiles) {
	var streams []*timeline.Stream
	for _, s := range shardsIn((&detectors.Analysis{Input: input}).Pass()) {
		if !wanted(s.ShardID) {
			continue
		}
		serving := s.lineage().folder
		for _, x := range slices.Concat(s.replaced, s.copyStates) {
			if x.folder != nil {
				folders, streams = append(folders, Folder{x.folder, s.ShardID, x.at, x == serving}), append(streams, x.folder.Files()...)
			}
		}
	}
	return folders, input.Open(streams)
}
