package ingest

import (
	"bytes"
	"errors"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/index"
)

// dropRedundant forgets the files whose every byte the index holds elsewhere.
func (p *casePlan) dropRedundant(r *run) error {
	stored, err := r.index.Files()
	if err != nil {
		return err
	}
	var given []index.File
	successors := map[string][]index.Source{} // by folder of origin
	for _, file := range stored {
		if p.given[file.Path] {
			given = append(given, file)
			successors[filepath.Dir(file.Origin)] = append(successors[filepath.Dir(file.Origin)], file.Sources...)
		}
	}
	if p.repeatsStored(given) {
		for _, file := range given {
			err = errors.Join(err, r.writer.RemoveFile(file.Path))
		}
		return err
	}
	for _, file := range stored {
		// A file that has grown, or that rotation has renamed.
		if p.given[file.Path] || len(file.Sources) == 0 || !p.covers(file.Origin) {
			continue
		}
		if allHeld(r.index, file.Sources, successors[filepath.Dir(file.Origin)]) {
			err = errors.Join(err, r.writer.RemoveFile(file.Path))
		}
	}
	return err
}

// repeatsStored reports whether the input is, as a whole, a moved copy of what
// the index had, and then takes the stored files for the given ones. One dump
// alone is no such copy: two nodes may give the same answer.
func (p *casePlan) repeatsStored(given []index.File) bool {
	content := func(file index.File) string {
		parts := []string{path.Base(file.Path)}
		for _, source := range file.Sources {
			parts = append(parts, source.SHA256)
		}
		return strings.Join(parts, " ")
	}
	stored := map[string][]string{}
	for _, file := range p.before {
		if p.given[file.Path] {
			return false
		}
		stored[content(file)] = append(stored[content(file)], file.Path)
	}
	originals, sources := map[string]bool{}, 0
	for _, file := range given {
		same := stored[content(file)]
		if len(same) == 0 {
			return false
		}
		originals[same[0]], stored[content(file)] = true, same[1:]
		sources += len(file.Sources)
	}
	if sources > 1 {
		p.given = originals
	}
	return sources > 1
}

func allHeld(x *index.Index, sources, successors []index.Source) bool {
	for _, old := range sources {
		same := func(next index.Source) bool { return next.SHA256 == old.SHA256 && len(next.Faults) <= len(old.Faults) }
		grown := func(next index.Source) bool {
			return old.Binary == nil && next.Binary == nil && len(next.Starts) >= len(old.Starts) && startsWith(x, &next, &old)
		}
		if !slices.ContainsFunc(successors, same) && !slices.ContainsFunc(successors, grown) {
			return false
		}
	}
	return true
}

// startsWith reports false if either source cannot be read.
func startsWith(x *index.Index, whole, start *index.Source) bool {
	have, want := ReadStored(x, whole), ReadStored(x, start)
	got, expected := make([]byte, 32<<10), make([]byte, 32<<10)
	for {
		n, err := io.ReadFull(want, expected)
		if _, short := io.ReadFull(have, got[:n]); short != nil || want.Err != nil || !bytes.Equal(got[:n], expected[:n]) {
			return false
		}
		if err != nil {
			return true
		}
	}
}
