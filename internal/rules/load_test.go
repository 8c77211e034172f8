package rules

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/replforensics/replforensics/detectors"
)

func ruleNamed(id string) string {
	return "# café\nversion 1\nrule " + id + "\n  title \"t\"\n  first record where message = a\n" +
		"  must match \"a\" log \"\"\"\n\t" + logOf("0 a") + "\"\"\"\n" +
		"  must not match \"b\" log \"\"\"\n\n    " + logOf("0 b") + "  \"\"\"\n"
}

func folderOf(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(ruleNamed("wide"))
	if err != nil {
		t.Fatal(err)
	}
	dir := folderOf(t, map[string]string{
		"a.rules":           "\ufeff" + strings.ReplaceAll(ruleNamed("windows"), "\n", "\r\n"),
		"b.RULES":           strings.NewReplacer("version", "Version", "first", "FIRST", "title", "Title").Replace(ruleNamed("capitals")),
		"c.rules.txt":       utf16,
		"d/e.rules":         strings.TrimSpace(ruleNamed("below")),
		"README.md":         "not a rule",
		"._a.rules":         "\x00\x05",
		".git/backup.rules": ruleNamed("windows"),
	})
	rules, err := Load([]string{dir, filepath.Join(dir, "a.rules")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, rule := range rules {
		ids = append(ids, rule.ID)
	}
	if want := []string{"windows", "capitals", "wide", "below"}; !slices.Equal(ids, want) {
		t.Errorf("loaded %q, want %q", ids, want)
	}
	var told bytes.Buffer
	if passed, err := Check(t.Context(), &told, rules); !passed || err != nil {
		t.Errorf("%v\n%s", err, &told)
	}
}

func TestLoadRefuses(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"a.rules:3:6: the id taken belongs to a built-in signature": {"a.rules": ruleNamed("taken")},
		"b.rules:3:6: the id twin belongs to the rule at ":          {"a.rules": ruleNamed("twin"), "b.rules": ruleNamed("twin")},
		"no file in this folder ends in .rules":                     {"a.txt": ruleNamed("a")},
		"a rule file holds at most 1 MiB":                           {"a.rules": strings.Repeat("#", maxFileSize+1)},
	} {
		_, err := Load([]string{folderOf(t, files)}, []*detectors.Detector{{ID: "taken"}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
