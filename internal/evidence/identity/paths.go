package identity

import (
	"regexp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/timeline"
)

// folderOf returns the folder or archive that holds a source.
func folderOf(source *timeline.Source) string {
	return timeline.FolderOf(source.Path)
}

// foldersOf returns the names of the folders and archives around a source, innermost first.
func foldersOf(source *timeline.Source) []string {
	names := strings.FieldsFunc(source.Folder+"/"+folderOf(source), func(r rune) bool { return r == '/' })
	names = slices.DeleteFunc(names, func(name string) bool { return name == "." || name == ".." })
	slices.Reverse(names)
	return names
}

var rotationSuffix = regexp.MustCompile(`(?i)(\.(log|txt|json|ya?ml|out|gz|zst|xz|bz2|zip|tar|tgz|old|bak)(\.\d+|[-.]\d{4}-?\d\d-?\d\d[-\d]*)?)+$`)

// stemOf returns a source's file name without its extensions and rotation number.
func stemOf(source *timeline.Source) string {
	return rotationSuffix.ReplaceAllString(timeline.NameOf(source.Path), "")
}
