package index

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/replforensics/replforensics/index/ownfile"
)

// Exists reports whether dir holds an index, of any version.
func Exists(dir string) bool {
	_, err := versionOf(dir)
	return err == nil
}

func versionOf(dir string) (version int, err error) {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if err == nil {
		_, err = fmt.Sscanf(string(text), formatLine, &version)
	}
	return version, err
}

// claim checks that dir is an index that this release can open, or makes it one.
func claim(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	version, err := versionOf(dir)
	switch {
	case err == nil && version > formatVersion:
		return fmt.Errorf("format %d: %w", version, ErrNewer)
	case err == nil:
		return nil
	case slices.ContainsFunc(entries, isForeign):
		return errors.New("the folder holds other files; name a new or empty one")
	}
	return errors.Join(os.Chmod(dir, 0o700), writeVersion(dir))
}

func writeVersion(dir string) error {
	if version, err := versionOf(dir); err == nil && version == formatVersion {
		return nil
	}
	return ownfile.Write(filepath.Join(dir, formatFile), fmt.Appendf(nil, formatLine, formatVersion), ownfile.Always)
}

// isForeign excuses only a FORMAT that is being written, or whose writer was killed.
func isForeign(entry fs.DirEntry) bool { return !ownfile.IsPartial(entry.Name()) }

// Remove deletes the index in dir, unless it is in use or from a newer release.
// Files that are not the index's own stay.
func Remove(dir string) error {
	version, err := versionOf(dir)
	if err != nil {
		return errors.New("not an index")
	}
	if version > formatVersion {
		return fmt.Errorf("format %d: %w", version, ErrNewer)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return ErrBusy
	}
	for _, name := range []string{notesFolder, dataFolder, blocksFolder, unfinishedFile} {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	// Windows cannot delete a file that is open.
	if err = errors.Join(err, lock.Unlock()); err != nil {
		return err
	}
	err = errors.Join(os.Remove(lock.Path()), os.Remove(filepath.Join(dir, formatFile)))
	_ = os.Remove(dir) // fails if the user keeps other files there
	return err
}
