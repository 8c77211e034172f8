package timeline

import (
	"path"
	"strings"
)

// FolderOf returns the folder or the archive that holds a source with this Path.
func FolderOf(source string) string { return path.Dir(strings.ReplaceAll(source, "!", "/")) }

// NameOf returns the name of a source with this Path, less its folders and archives.
func NameOf(source string) string { return path.Base(strings.ReplaceAll(source, "!", "/")) }
