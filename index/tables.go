package index

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// tryTables opens each of Badger's tables once. A cut or garbled one makes
// Badger panic, and badger.Open would do so where nobody can recover.
func tryTables(options badger.Options) (err error) {
	file, err := os.Open(filepath.Join(options.Dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	manifest, _, err := badger.ReplayManifestFile(file, options.ExternalMagicVersion, options)
	for id := range manifest.Tables {
		err = errors.Join(err, tryTable(table.NewFilename(id, options.Dir), table.Options{ChkMode: options.ChecksumVerificationMode}))
	}
	return err
}

func tryTable(path string, options table.Options) (err error) {
	mapped, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer func() {
		if recover() != nil {
			err = fmt.Errorf("%s is cut or garbled", filepath.Base(path))
		}
		if _, closed := mapped.Fd.Stat(); closed == nil { // OpenTable closes it after some failures
			_ = mapped.Close(-1)
		}
	}()
	_, err = table.OpenTable(mapped, options)
	return err
}
