package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/replforensics/replforensics/internal/dev/testcase"
)

// reshape is a way in which customers send an input without changing what it shows.
type reshape func(testcase.Tree, *rand.Rand) testcase.Tree

var reshapes = map[string]reshape{
	"zip": func(in testcase.Tree, _ *rand.Rand) testcase.Tree {
		in["__MACOSX/._goxdcr.log"], in["notes.txt"] = []byte("\x00\x05\x16\x07"), []byte("see the ticket\n")
		return testcase.Tree{"upload": in.Zip()}
	},
	"nested archives": func(in testcase.Tree, _ *rand.Rand) testcase.Tree {
		inner := testcase.Tree{"logs.tar.zst": testcase.Zstd(in.Tar())}
		return testcase.Tree{"case.tgz": testcase.Gzip(testcase.Tree{"inner.zip": inner.Zip()}.Tar())}
	},
	"compressed": eachFile(anyFile, func(out testcase.Tree, name string, content []byte, dice *rand.Rand) {
		which := dice.IntN(3)
		out[name+[]string{".gz", ".zst", ".xz"}[which]] = []func([]byte) []byte{testcase.Gzip, testcase.Zstd, testcase.Xz}[which](content)
	}),
	"renamed": eachFile(isLogOrWAL, func(out testcase.Tree, name string, content []byte, dice *rand.Rand) {
		out[path.Join(path.Dir(name), fmt.Sprintf("FILE%08X.TXT", dice.Uint32()))] = content
	}),
	"one folder": eachFile(anyFile, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		out[strings.ReplaceAll(name, "/", "_")] = content
	}),
	"logs apart from WAL": eachFile(isWAL, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		out["var/lib/"+name] = content
	}),
	"duplicated": eachFile(anyFile, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		out[name], out[name+".bak"] = content, content
	}),
	"an earlier copy too": eachFile(isLog, func(out testcase.Tree, name string, content []byte, dice *rand.Rand) {
		out[name], out[name+".old"] = content, content[:lineBorder(content, dice)]
	}),
	"rotated": eachFile(isLog, func(out testcase.Tree, name string, content []byte, dice *rand.Rand) {
		cut := lineBorder(content, dice)
		out[name+".1"], out[name] = content[:cut], content[cut:]
	}),
	"all clocks shifted": func(in testcase.Tree, dice *rand.Rand) testcase.Tree {
		seconds := dice.IntN(400*86400) - 200*86400
		return eachFile(anyFile, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
			out[name] = testcase.ShiftClock(content, seconds)
		})(in, dice)
	},
	"one clock shifted": func(in testcase.Tree, dice *rand.Rand) testcase.Tree {
		folder, seconds := path.Dir(pick(in, dice)), []int{-1, 1}[dice.IntN(2)]
		return eachFile(anyFile, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
			if out[name] = content; path.Dir(name) == folder {
				out[name] = testcase.ShiftClock(content, seconds)
			}
		})(in, dice)
	},

	"CRLF and BOM": eachText(isText, func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }),
	"UTF-16": eachText(isText, func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}),
	"prompt and blank lines": eachText(isText, func(text string) string {
		return "Collected for case 4711\n\nops@db1:~$ cat saved.txt\n" + strings.ReplaceAll(text, "\n", "\n\n")
	}),
	"colour":    eachLine(func(line string) string { return "\x1b[32m" + line + "\x1b[0m" }),
	"compose":   eachLine(func(line string) string { return "\x1b[36mdb-1  |\x1b[0m " + line }),
	"kubectl":   eachLine(func(line string) string { return "[pod/db-0/main] 2026-02-11T03:14:00.520118377Z " + line }),
	"journald":  eachLine(func(line string) string { return "Nov 14 07:41:52 db1 server[812]: " + line }),
	"gradle":    eachLine(func(line string) string { return "  1> " + line }),
	"CRI parts": eachLine(criLines),
	"docker json-file": eachLine(func(line string) string {
		quoted, _ := json.Marshal(line + "\n")
		return `{"log":` + string(quoted) + `,"stream":"stdout","time":"2026-02-11T03:14:00.520118377Z"}`
	}),
}

func criLines(line string) string {
	const stamp, longest = "2026-02-11T03:14:00.520118377Z stdout ", 200
	if len(line) > longest {
		return stamp + "P " + line[:longest] + "\n" + criLines(line[longest:])
	}
	return stamp + "F " + line
}

var logStart = regexp.MustCompile(`^(\[?\d{4}-\d\d-\d\d[T ]\d\d:|\{"(type|time)": )`)

func anyFile([]byte) bool            { return true }
func isWAL(content []byte) bool      { return testcase.IsWAL(content) }
func isLog(content []byte) bool      { return logStart.Match(content) }
func isLogOrWAL(content []byte) bool { return isLog(content) || isWAL(content) }
func isText(content []byte) bool     { return !isWAL(content) && !bytes.HasPrefix(content, []byte("PK")) }

func pick(files testcase.Tree, dice *rand.Rand) string {
	return slices.Sorted(maps.Keys(files))[dice.IntN(len(files))]
}

func lineBorder(content []byte, dice *rand.Rand) int {
	return bytes.LastIndexByte(content[:dice.IntN(len(content))], '\n') + 1
}

func eachFile(applies func([]byte) bool, change func(out testcase.Tree, name string, content []byte, dice *rand.Rand)) reshape {
	return func(in testcase.Tree, dice *rand.Rand) testcase.Tree {
		out := testcase.Tree{}
		for name, content := range in.Sorted() {
			if applies(content) {
				change(out, name, content, dice)
			} else {
				out[name] = content
			}
		}
		return out
	}
}

func eachText(applies func([]byte) bool, change func(string) string) reshape {
	return eachFile(applies, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		out[name] = []byte(change(string(content)))
	})
}

// eachLine wraps the lines of each log. A collector's "db" becomes a name that differs between folders.
func eachLine(wrap func(string) string) reshape {
	return eachFile(isLog, func(out testcase.Tree, name string, content []byte, _ *rand.Rand) {
		host := "db" + regexp.MustCompile(`\W`).ReplaceAllString(path.Dir(name), "")
		wrapped := []byte{}
		for line := range strings.Lines(string(content)) {
			line = strings.TrimSuffix(line, "\n")
			text := wrap(line)
			if at := strings.Index(wrap(""), "db"); at >= 0 {
				text = text[:at] + host + text[at+len("db"):]
			}
			wrapped = append(append(wrapped, text...), '\n')
		}
		out[name] = wrapped
	})
}

// ambiguous are the reshapes that turn a case into one that another story fits as well.
var ambiguous = map[string]string{
	"opensearch/follower-lease-expired: last line first":          "its one stack trace is a single line, which may belong to the record on either side",
	"xdcr/healthy-target-failover-own-writes: one folder":         "xdcrDiffer's empty list of errors is known only by its name",
	"tarantool/live-author-copied-before-loss: one clock shifted": "its nodes share three bursts of rows, one of them a second late, so a shift of a second looks like lag",
}

func TestReshapedInputGivesTheSameFindings(t *testing.T) {
	eachCase(t, func(t *testing.T, c incidentCase) {
		files := testcase.ReadTree(t, c.input).Gunzipped()
		for _, name := range slices.Sorted(maps.Keys(reshapes)) {
			t.Run(name, func(t *testing.T) {
				if why, ok := ambiguous[c.name+": "+name]; ok {
					t.Skip(why)
				}
				if changed := reshapes[name](maps.Clone(files), diceFor(t)); !maps.EqualFunc(changed, files, bytes.Equal) {
					analyzeJSON(t, changed.Write(t)).mustMatch(t, c.truth)
				}
			})
		}
	})
}
