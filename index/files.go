package index

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Contents says what an index was made from.
type Contents struct {
	Paths    []string `json:"paths"`    // absolute
	Complete bool     `json:"complete"` // every file under Paths is stored
	// Unfinished lists the paths whose addition to a named index was cut short.
	Unfinished []string `json:"unfinished,omitempty"`
}

// File is one file of the input, with the sources found in it.
type File struct {
	Path        string   `json:"path"`
	Origin      string   `json:"origin,omitempty"`   // absolute path; empty for a stream, and in format 1
	Replaced    bool     `json:"replaced,omitempty"` // Origin has held something else since
	Folder      string   `json:"folder"`             // name of the folder that Path is relative to
	Fingerprint string   `json:"fingerprint"`        // changes with the file; empty if it must always be read again
	DerivedBy   string   `json:"derived_by"`         // the build that wrote the derived values
	Sources     []Source `json:"sources,omitempty"`
	Faults      []Fault  `json:"faults,omitempty"` // outside any source

	SkippedFiles int      `json:"skipped_files,omitempty"` // in no known format
	SkippedBytes int64    `json:"skipped_bytes,omitempty"`
	SkippedPaths []string `json:"skipped_paths,omitempty"` // the first few
	SkippedLogs  []string `json:"skipped_logs,omitempty"`  // all that are named like a log, and hold something
	EmptyLogs    []string `json:"empty_logs,omitempty"`    // all that are so named, and hold nothing
}

// SourceID sets a source apart from all others in the index, past or present.
type SourceID uint64

// Source is a recognised file or archive member. Text is stored as UTF-8 with
// plain line feeds and no colour codes; a WAL file is stored as it is.
type Source struct {
	ID     SourceID `json:"id"`
	Path   string   `json:"path"`
	SHA256 string   `json:"sha256"`
	WAL    bool     `json:"wal,omitempty"`
	Binary *Binary  `json:"binary,omitempty"` // the blocks hold raw bytes, at offsets as in a WAL file
	Starts []int64  `json:"starts"`           // of each block: its first line, or its offset in a WAL file
	Faults []Fault  `json:"faults,omitempty"`
}

// Fault is something wrong with the input that the stored blocks cannot show.
type Fault struct {
	Path    string `json:"path"`
	Message string `json:"message"`
	Lost    bool   `json:"lost,omitempty"` // something could not be read
}

// Contents returns the zero value for a new index.
func (x *Index) Contents() (contents Contents, err error) {
	err = x.store.get([]byte{contentsTag}, func(value []byte) error { return json.Unmarshal(value, &contents) })
	if errors.Is(err, errNoKey) {
		err = nil
	}
	return contents, err
}

// Files returns the files that are stored whole, sorted by path.
func (x *Index) Files() (files []File, err error) {
	readErr := x.store.each([]byte{fileTag}, func(key, value []byte) bool {
		var file File
		if err = json.Unmarshal(value, &file); err != nil {
			err = fmt.Errorf("entry of %q: %w", key[1:], err)
		}
		files = append(files, file)
		return err == nil
	})
	return files, errors.Join(readErr, err)
}

// Writer changes an index during an Update. It is safe for concurrent use.
type Writer struct {
	index *Index
	// These are nil in a temporary index.
	disk  *diskStore
	files *blockFiles
}

// SetContents records what the index is made from.
func (w *Writer) SetContents(contents Contents) error {
	return w.setJSON([]byte{contentsTag}, contents)
}

// PutFile makes a file count, in place of any earlier one with its path. The
// blocks of its sources must be written first.
func (w *Writer) PutFile(file File) error {
	if w.files != nil && !w.index.Expendable {
		if err := w.files.flush(file.Sources); err != nil {
			return classified(err)
		}
	}
	return w.setJSON(fileKey(file.Path), file)
}

// RemoveFile forgets a file. Its blocks go when the update ends.
func (w *Writer) RemoveFile(path string) error { return w.index.store.delete(fileKey(path)) }

func (w *Writer) setJSON(key []byte, value any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return w.index.store.set(key, encoded)
}

// dropUnlistedSources frees the blocks of files that were replaced, removed or never finished.
func (w *Writer) dropUnlistedSources() error {
	files, err := w.index.Files()
	if err != nil {
		return err
	}
	listed, unlisted := map[SourceID]bool{}, map[SourceID]bool{}
	for _, file := range files {
		for _, source := range file.Sources {
			listed[source.ID] = true
		}
	}
	var prefixes [][]byte
	err = w.disk.keys([]byte{blockTag}, func(key []byte) bool {
		if id := sourceOf(key); !listed[id] && !unlisted[id] {
			unlisted[id] = true
			for _, dropped := range seriesOf(id) {
				prefixes = append(prefixes, dropped.prefix())
			}
		}
		return true
	})
	if err == nil && len(prefixes) > 0 {
		err = w.disk.drop(prefixes...)
	}
	if err != nil {
		return err
	}
	return classified(w.files.dropAllBut(listed))
}
