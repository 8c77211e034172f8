package incident

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/index"
	"github.com/replforensics/replforensics/internal/evidence/ingest"
	"github.com/replforensics/replforensics/internal/evidence/walrows"
	"github.com/replforensics/replforensics/timeline"
)

// load opens the index in dir, or a temporary one, lets update bring it up to date, and reads it.
func load(ctx context.Context, dir string, options Options, update func(*index.Index) error) (in *Incident, err error) {
	in = &Incident{
		ctx: ctx, options: options, index: index.Temporary(), dir: dir,
		stored: map[*timeline.Source]*source{}, numbers: map[*timeline.Stream]int{}, garbled: map[*source]map[int]bool{},
	}
	in.rows = walrows.New(in.readWAL, walrows.Budget)
	if dir != "" {
		if in.index, err = index.Open(ctx, dir); err != nil {
			return nil, in.indexError(err)
		}
		in.index.Expendable = in.cached()
	}
	if err = in.indexError(update(in.index)); err == nil {
		if in.usable(in.loadSources()) {
			in.findNodes()
		}
		err = in.Err()
	}
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

// indexError adds what to do.
func (in *Incident) indexError(err error) error {
	switch {
	case err == nil || in.dir == "":
		return err
	case errors.Is(err, index.ErrBusy):
		return fmt.Errorf("index %s: %w; run again when that has ended", in.dir, err)
	case errors.Is(err, index.ErrDamaged):
		return in.damagedIndex(err)
	case errors.Is(err, index.ErrUnwritable) && !in.cached():
		return fmt.Errorf("index %s: %w; mend that, or choose another --index folder", in.dir, err)
	}
	return fmt.Errorf("index %s: %w", in.dir, err)
}

func (in *Incident) loadSources() error {
	files, filesErr := in.index.Files()
	contents, err := in.index.Contents()
	if err = errors.Join(filesErr, err); err != nil {
		return err
	}
	for _, path := range contents.Unfinished {
		in.faults = append(in.faults, fault{path: path, message: "adding it to the index was cut short; give it again as a PATH", lost: true})
	}
	in.skipped.Examples, in.skipped.emptyLogs = []string{}, map[string][]string{}
	taken := map[string]int{}
	for _, file := range files {
		in.skipped.add(&file)
		for _, stored := range file.Faults {
			in.faults = append(in.faults, fault{path: stored.Path, message: stored.Message, lost: stored.Lost})
		}
		for i := range file.Sources {
			stored := &file.Sources[i]
			summary, err := ingest.SummaryOf(in.index, stored.ID)
			if err != nil {
				return fmt.Errorf("%s: %w", stored.Path, err)
			}
			in.addSource(&source{
				Source: timeline.Source{Path: unique(stored.Path, taken), Folder: file.Folder, Streams: slices.Clone(summary.Streams), FileLines: summary.FileLines, FileEnd: summary.FileEnd},
				stored: stored, summary: summary, file: file.Path, indexOnly: len(in.options.Paths) == 0 && in.dir != "",
			})
		}
	}
	slices.SortFunc(in.sources, func(a, b *source) int { return strings.Compare(a.Path, b.Path) })
	in.attachWAL()
	return in.applyCollectNotes()
}

// unique numbers namesakes, which an archive or a mail may hold. taken has the last number that each name has had.
func unique(name string, taken map[string]int) string {
	numbered := name
	for taken[numbered] > 0 {
		taken[name]++
		numbered = fmt.Sprintf("%s (%d)", name, taken[name])
	}
	taken[numbered] = 1
	return numbered
}

func (in *Incident) addSource(s *source) {
	in.sources = append(in.sources, s)
	in.stored[&s.Source] = s
	for number, stream := range s.Streams {
		in.numbers[stream], stream.Source = number, &s.Source
	}
	for _, stored := range s.stored.Faults {
		in.addDamage(s, stored.Message)
	}
	for _, message := range s.summary.Damage {
		in.addDamage(s, message)
	}
}
