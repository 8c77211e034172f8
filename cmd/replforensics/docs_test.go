package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/report"
)

const projectRoot = "../.."

var markdownSyntax = strings.NewReplacer("*", `\*`, "<", `\<`, "|", `\|`, "[", `\[`)

func TestSignatureCatalogue(t *testing.T) {
	page := []byte("# Signatures\n\nThis page is generated from the text that `replforensics explain ID` prints.\n\n" +
		"| Id | Fault | Validation |\n|---|---|---|\n")
	for _, d := range catalog.Detectors {
		page = fmt.Appendf(page, "| [`%s`](#%[1]s) | %s | %s |\n", d.ID, markdownSyntax.Replace(d.Doc.Summary), d.Doc.Validation)
	}
	for _, d := range catalog.Detectors {
		page = fmt.Appendf(page, "\n## %s\n", d.ID)
		for _, section := range report.Explanation(&d.Doc) {
			text := markdownSyntax.Replace(strings.Join(section.Text, "\n\n"))
			page = fmt.Appendf(page, "\n%s\n", strings.TrimSpace("**"+section.Heading+".** "+text))
			for i, item := range section.Collect {
				if i == 0 {
					page = append(page, '\n')
				}
				command := item.Command
				item.Command = ""
				if page = fmt.Appendf(page, "- %s\n", markdownSyntax.Replace(report.Collection(item))); command != "" {
					page = fmt.Appendf(page, "  ```\n  %s\n  ```\n", strings.ReplaceAll(command, "\n", "\n  "))
				}
			}
		}
	}
	checkGolden(t, filepath.Join(projectRoot, "docs", "signatures.md"), string(page))
}

func TestEverySignatureIsDescribed(t *testing.T) {
	for _, d := range catalog.Detectors {
		doc := d.Doc
		for name, text := range map[string]string{
			"summary": doc.Summary, "mechanism": doc.Mechanism, "symptoms": doc.Symptoms, "decision": doc.Decision,
			"affected": doc.Affected, "fixed": doc.Fixed, "caution": doc.Caution, "workaround": doc.Workaround, "verify": doc.Verify,
		} {
			if text == "" || len(doc.Collect) == 0 {
				t.Errorf("%s lacks its %s, or what to collect", d.ID, name)
			}
		}
	}
}

func TestReadmeShowsRealOutput(t *testing.T) {
	path := filepath.Join(projectRoot, "README.md")
	readme, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	input := regexp.MustCompile(`(?m)^replforensics analyze (internal/\S+)`).FindSubmatch(readme)
	shown := regexp.MustCompile("(?s)```text\n(.*?)```").FindSubmatchIndex(readme)
	if input == nil || shown == nil {
		t.Fatal("the README lacks its example")
	}
	cmd := command(t, "analyze", string(input[1]))
	cmd.Dir = projectRoot
	verdict, _, _ := strings.Cut(finish(t, cmd).stdout, "\n\n")
	checkGolden(t, path, string(readme[:shown[2]])+verdict+"\n"+string(readme[shown[3]:]))
}

func TestHelpExamplesParse(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.Name() == "completion" { // cobra's own help has the examples
			return
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, example := range regexp.MustCompile(`replforensics ([^|>#\n]*)`).FindAllStringSubmatch(cmd.Example, -1) {
			words := regexp.MustCompile(`'[^']*'?|\S+`).FindAllString(example[1], -1)
			target, rest, err := newRootCommand(io.Discard).Find(words)
			if err == nil {
				err = target.ParseFlags(rest)
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRootCommand(io.Discard))
}

func TestDocsLinkToWhatExists(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(projectRoot, "docs", "*.md"))
	for _, page := range append(pages, filepath.Join(projectRoot, "README.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, link := range regexp.MustCompile(`[^\\]\[[^]\[]+\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllSubmatch(text, -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), cmp.Or(string(link[1]), filepath.Base(page))))
			heading := regexp.MustCompile(`(?im)^#+ ` + strings.ReplaceAll(string(link[2]), "-", `\W+`) + "$")
			if err != nil || len(link[2]) > 0 && !heading.Match(target) {
				t.Errorf("%s: %s leads nowhere (%v)", page, link[0][1:], err)
			}
		}
	}
}
