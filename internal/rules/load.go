package rules

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/replforensics/replforensics/detectors"
)

// maxFileSize is far beyond any real rule file, and far below most logs named by mistake.
const maxFileSize = 1 << 20

// Load reads rule files, and those in and below folders. It refuses an id
// that another rule or one of builtIn has.
func Load(paths []string, builtIn []*detectors.Detector) ([]*Rule, error) {
	files, err := list(paths)
	if err != nil {
		return nil, err
	}
	owners := map[string]string{}
	for _, detector := range builtIn {
		owners[detector.ID] = "a built-in signature"
	}
	var all []*Rule
	for _, file := range files {
		source, err := read(file)
		if err != nil {
			return nil, err
		}
		rules, err := Parse(file, source)
		if err != nil {
			return nil, err
		}
		for _, rule := range rules {
			if owner, taken := owners[rule.ID]; taken {
				return nil, fmt.Errorf("%s:%s: the id %s belongs to %s; choose another", file, rule.at, rule.ID, owner)
			}
			owners[rule.ID] = fmt.Sprintf("the rule at %s:%d", file, rule.at.Line)
		}
		all = append(all, rules...)
	}
	return all, nil
}

// list names each file once, however many paths lead to it.
func list(paths []string) (files []string, err error) {
	var seen []fs.FileInfo
	for _, path := range paths {
		found, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range found {
			info, err := os.Stat(file)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
				files, seen = append(files, file), append(seen, info)
			}
		}
	}
	return files, nil
}

func filesAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case name != "." && strings.HasPrefix(entry.Name(), "."): // .git, and the ._ twins of macOS
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && isRuleFile(name):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: no file in this folder ends in .rules", path)
	}
	return files, err
}

// isRuleFile allows for the .txt that Notepad adds.
func isRuleFile(name string) bool {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".txt"))
	return extension == ".rules" || extension == ".rule"
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func read(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxFileSize {
		return "", fmt.Errorf("%s: a rule file holds at most 1 MiB; is this a log?", path)
	}
	return lineEnds.Replace(string(text)), nil
}
