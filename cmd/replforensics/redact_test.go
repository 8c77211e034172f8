package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/replforensics/replforensics/internal/dev/testcase"
	w "github.com/replforensics/replforensics/internal/dev/waltest"
)

// secretsOf lists a case's names and data without help from the redactor: from
// its truth, from the nodes and files of its analysis, and from its raw text.
func secretsOf(t *testing.T, c incidentCase, answer *analysis) (secrets []string) {
	for _, node := range answer.Nodes {
		if !node.Observer {
			secrets = append(secrets, node.Name)
		}
	}
	for _, source := range answer.Sources {
		if folder, _, _ := strings.Cut(source.Path, "/"); folder != source.Path && strings.ContainsAny(folder, "0123456789") {
			secrets = append(secrets, folder)
		}
	}
	for _, finding := range c.truth.Findings {
		secrets = appendNamed(secrets, "", finding.Facts)
	}
	for _, content := range testcase.ReadTree(t, c.input).Gunzipped() {
		if testcase.IsWAL(content) {
			continue
		}
		for _, match := range privateText.FindAllSubmatch(content[:min(len(content), 64<<10)], -1) {
			for _, group := range match[1:] {
				secrets = append(secrets, string(group))
			}
		}
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(secret string) bool { return len(secret) < 2 || productWord.MatchString(secret) })
}

var (
	privateText = regexp.MustCompile(`\b(1\d+(?:\.\d+){3})\b|<ud>(\w+)</ud>|"follower_index": "(\w+)|BucketName: (\w+)|\|\|(\w+)\.|cluster name \[([\w-]+)|space '(\w+)'`)
	// Our own sentences use these words, or they are no secret.
	productWord = regexp.MustCompile(`^(?:_\w+|[0-9a-f-]{32,36}|default|master|replica|events|items|new|held)$`)
	privateFact = []string{"index", "space", "replication", "collections", "tuple", "tuples", "key"}
)

// appendNamed appends the strings at and below the facts that hold names or data.
func appendNamed(found []string, name string, fact any) []string {
	switch value := fact.(type) {
	case string:
		if slices.Contains(privateFact, name) {
			found = append(found, strings.FieldsFunc(value, func(r rune) bool { return r == '/' || r == '.' })...)
		}
	case []any:
		for _, item := range value {
			found = appendNamed(found, name, item)
		}
	case map[string]any:
		for key, item := range value {
			if slices.Contains(privateFact, name) {
				key = name
			}
			found = appendNamed(found, key, item)
		}
	}
	return found
}

// textOf returns what a page says, chart data included, without its own scripts, styles and licences.
func textOf(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	_, body, _ := strings.Cut(string(content), "</style>")
	body, _, _ = strings.Cut(body, "<footer>")
	return html.UnescapeString(body)
}

// everyOutput runs each command that can redact, and returns what it wrote by its name.
func everyOutput(t *testing.T, input string, flags ...string) map[string]string {
	outputs := map[string]string{}
	page := filepath.Join(t.TempDir(), "page.html")
	run := func(args ...string) {
		got := call(t, slices.Concat(args, flags)...)
		if got.exit != 0 {
			t.Fatalf("%q: %s", args, got.stderr)
		}
		name := strings.Join(slices.DeleteFunc(args, filepath.IsAbs), " ")
		outputs[name] = got.stdout + got.stderr
		if slices.Contains(args, "--html") {
			outputs[name+" page"] = textOf(t, page)
		}
	}
	run("analyze", input, "--verbose", "--html", page)
	run("analyze", input, "--format", "json")
	run("analyze", input, "--format", "markdown")
	run("timeline", input, "--format", "jsonl")
	ticket := testcase.Tree{"ticket/ticket.txt": []byte("Please see the files."), "ticket/files.zip": testcase.ReadTree(t, input).Zip()}
	run("triage", ticket.Write(t), "--format", "json", "--html", page)
	return outputs
}

func TestNoSecretSurvivesRedaction(t *testing.T) {
	eachCase(t, func(t *testing.T, c incidentCase) {
		answer := c.analysis(t)
		secrets := append(secretsOf(t, c, answer), c.input)
		if len(leaksIn(answer.raw, secrets)) == 0 {
			t.Fatalf("the plain output holds none of %q, so nothing is tested", secrets)
		}
		for name, output := range everyOutput(t, c.input, "--redact") {
			for _, leak := range leaksIn(output, secrets) {
				t.Errorf("%s: %q", name, leak)
			}
		}
	})
}

var wordBorders = regexp.MustCompile(`(?:[^A-Za-z0-9]|%2F|\\n|^)\x00(?:[^A-Za-z0-9]|$)`)

// leaksIn quotes the first place where each secret stands as a word.
func leaksIn(output string, secrets []string) (leaks []string) {
	for _, secret := range secrets {
		for before, after, found := strings.Cut(output, secret); found; before, after, found = strings.Cut(after, secret) {
			if before, after := before[max(0, len(before)-60):], after[:min(len(after), 40)]; wordBorders.MatchString(before + "\x00" + after) {
				leaks = append(leaks, before+secret+after)
				break
			}
		}
	}
	return leaks
}

func TestRedactedStoryStillReads(t *testing.T) {
	input := testcase.Fixture("opensearch/handoff-conflict-info/input")
	plain, redacted := analyzeJSON(t, input).Findings[0], analyzeJSON(t, input, "--redact").Findings[0]
	tokens := strings.NewReplacer("node-1", "host-A", "node-2", "host-B", "node-3", "host-C", "orders", "index-A")
	story := func(parts ...any) string {
		text, err := json.Marshal(parts)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	got, want := story(redacted.ID, redacted.Title, redacted.Impact, redacted.Actions, redacted.Facts), tokens.Replace(story(plain.ID, plain.Title, plain.Impact, plain.Actions, plain.Facts))
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOurOwnWordsSurviveRedaction(t *testing.T) {
	quotes := regexp.MustCompile(`“[^”]*”`)
	eachCase(t, func(t *testing.T, c incidentCase) {
		answer := c.analysis(t, "--redact")
		var sentences []string
		for _, f := range answer.Findings {
			sentences = slices.Concat(sentences, []string{f.Title, f.Impact, f.More}, f.Actions, f.Caveats, f.ToConfirm)
			for _, step := range f.Evidence {
				sentences = append(sentences, step.Claim)
			}
		}
		for _, account := range answer.Data {
			sentences = slices.Concat(sentences, []string{account.Subject, account.Summary}, account.Cautions, account.Actions, account.ToConfirm)
		}
		for _, sentence := range sentences {
			if strings.Contains(quotes.ReplaceAllString(sentence, ""), "text-") {
				t.Errorf("run go generate ./..., or quote the input's text in: %s", sentence)
			}
		}
	})
}

// plant puts a record that holds text before every record of every log, and adds text to its errors.
func plant(files testcase.Tree, text string) testcase.Tree {
	header := regexp.MustCompile(`(?m)^(\d{4}-.* [IWE]> |\d{4}-\S+ [A-Z]+ GOXDCR\.\w+: |\[\d{4}-[^ ]+ ?\]\[[^\]]+\] \[[^\]]+\] ).*$`)
	planted := testcase.Tree{}
	for path, content := range files {
		if !testcase.IsWAL(content) {
			content = header.ReplaceAllFunc(content, func(line []byte) []byte {
				start := header.FindSubmatch(line)[1]
				if bytes.HasSuffix(start, []byte("E> ")) {
					line = slices.Concat(line, []byte(" "+text))
				}
				return slices.Concat(start, []byte("replication failed "+text+"\n"), line)
			})
		}
		planted[path] = content
	}
	return planted
}

func TestPlantedTextReachesNoOutput(t *testing.T) {
	const credentials = `token=ZQ1 Authorization: Basic ZQ2 rep:ZQ3@db:3301 --password ZQ4 {"api_key": "ZQ5"}`
	const names = `for Zqxter on db.zqx.in, zqx-01:443, 2001:db8::7, zqé@example.com, ["zq", 1] \\zqhost\x`
	for _, name := range []string{lostTail, "opensearch/handoff-conflict-info", "xdcr/upstream-default-manifest-explicit", "vshard/doubled-master-switch"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files, _ := fixtureNamed(t, name)
			input := plant(files.Gunzipped(), credentials+" "+names).Write(t)
			plain := everyOutput(t, input)
			if !strings.Contains(plain["timeline --format jsonl"], "Zqxter") {
				t.Fatal("nothing was planted")
			}
			mustLack(t, plain, `ZQ\d`)
			redacted := everyOutput(t, input, "--redact")
			redacted["error"] = call(t, "analyze", input, "--redact", "--tz", "zqnode=UTC").stderr
			redacted["missing key"] = call(t, "history", input, "--redact", "--key", "orders:4111222").stderr
			redacted["missing path"] = call(t, "timeline", "/zqcorp/logs", "--redact").stderr
			redacted["wrong flag"] = call(t, "analyze", "--format", "zqnode", "--redact=true").stderr
			mustLack(t, redacted, `(?i)\bzq[\dxhnc"é\\]|2001:db8|4111222|shop-a`)
		})
	}
}

func mustLack(t *testing.T, outputs map[string]string, pattern string) {
	t.Helper()
	for name, output := range outputs {
		if at := regexp.MustCompile(pattern).FindStringIndex(output); at != nil {
			t.Errorf("%s: %q", name, output[max(0, at[0]-80):min(len(output), at[1]+20)])
		}
	}
}

func TestFieldNamedPasswordShowsOnlyInSalvage(t *testing.T) {
	t.Parallel()
	const users = 600
	define := w.Rows(1, 1,
		w.Insert(280, users, 1, "users", "memtx", 0, w.M{}, w.A{w.M{"name", "id"}, w.M{"name", "login"}, w.M{"name", "password"}}),
		w.Insert(288, users, 0, "primary", "tree", w.M{"unique", true}, w.A{w.A{0, "unsigned"}}),
		w.Insert(users, 1, "ann", "ZQ1"))
	input := testcase.Tree{
		"shop-a/0.snap": w.Snap(1, "{}"), "shop-b/0.snap": w.Snap(2, "{}"),
		"shop-a/0.xlog": w.Xlog(1, "{}", define), "shop-a/3.xlog": w.Xlog(1, "{1: 3}", w.Block(w.Insert(users, 2, "bob", "ZQ2").Encode(1, 4, 100))),
		"shop-b/0.xlog": w.Xlog(2, "{}", define, w.Rows(1, 4, w.Update(users, w.A{1}, w.A{"=", 3, "ZQ3"}))),
	}.Write(t)
	outputs := everyOutput(t, input)
	for _, args := range rowCommands {
		if !strings.HasPrefix(args, "salvage") {
			outputs[args] = succeed(t, append(strings.Fields(strings.ReplaceAll(args, "orders", "users")), input)...)
			mustMention(t, outputs[args], "***")
		}
	}
	mustLack(t, outputs, `ZQ\d`)
	for _, format := range []string{"jsonl", "lua"} {
		mustMention(t, succeed(t, "salvage", input, "--finding", "tarantool-lost-wal-tail", "--format", format), "ZQ3")
	}
}

func TestKeyThatEndsInAMailAddressIsNoPassword(t *testing.T) {
	t.Parallel()
	const id, details = "user::ann@example.com", "outputs/mutationDiff/mutationDiffDetails"
	files, _ := fixtureNamed(t, "xdcr/lost-then-replication-deleted")
	files[details] = bytes.ReplaceAll(files[details], []byte(analyzeJSON(t, files.Write(t)).Data[0].Docs[0].ID), []byte(id))
	input := files.Write(t)
	for _, args := range [][]string{{"analyze", "--format", "json"}, {"salvage"}, {"salvage", "--format", "csv"}} {
		if plain, redacted := succeed(t, append(args, input)...), succeed(t, append(args, input, "--redact")...); !strings.Contains(plain, id) || strings.Contains(redacted, "ann@") {
			t.Errorf("%q should show the id without --redact, and only then", args)
		}
	}
}
