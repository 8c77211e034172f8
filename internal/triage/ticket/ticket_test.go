package ticket

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

// queueOf writes files, given as name and content in turn, into a new folder.
func queueOf(t testing.TB, files ...string) string {
	t.Helper()
	folder := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		name := filepath.Join(folder, pair[0])
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(pair[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// outline prints all that was read from paths, a fact per line, without blank lines of text.
func outline(t testing.TB, paths ...string) (facts []string) {
	t.Helper()
	queue, err := List(paths, strings.NewReader("Subject: piped\n"), false)
	if err != nil {
		t.Fatal(err)
	}
	defer queue.Close()
	for _, entry := range queue.Entries {
		for ticket := range entry.Tickets() {
			facts = append(facts, factsOf(ticket)...)
		}
	}
	return facts
}

func factsOf(ticket *Ticket) []string {
	facts := []string{fmt.Sprintf("%s in %s: %s", ticket.ID, ticket.Source, ticket.Title)}
	for _, text := range ticket.Texts {
		for _, line := range text.Lines {
			if strings.TrimSpace(line.Text) != "" {
				facts = append(facts, fmt.Sprintf("%s:%d %s", text.Source, line.Number, strings.TrimRight(line.Text, " ")))
			}
		}
	}
	for _, attachment := range ticket.Attachments {
		var content []byte
		if file, err := attachment.Open(); err == nil {
			content, _ = io.ReadAll(file) // what could be read is the fact
			file.Close()
		}
		facts = append(facts, fmt.Sprintf("attached %s %q", attachment.Path, strings.TrimSpace(string(content))))
	}
	for _, name := range ticket.Linked {
		facts = append(facts, "linked "+name)
	}
	for _, warning := range ticket.Warnings {
		facts = append(facts, "warning "+warning)
	}
	if ticket.Err != nil {
		facts = append(facts, "error "+ticket.Err.Error())
	}
	return facts
}

var formats = []struct {
	name, content string
	want          []string
}{
	{"note.txt", "Subject: Rows lost\n\nFrom Monday on.\n", []string{"note.txt in note.txt: Rows lost", "note.txt:1 Subject: Rows lost", "note.txt:3 From Monday on."}},
	{"from.txt", "From 9 am on\nit failed.\n", []string{"from.txt in from.txt: ", "from.txt:1 From 9 am on", "from.txt:2 it failed."}},
	{"code.md", "```\n# a comment\n```\n", []string{"code.md in code.md: ", "code.md:1 ```", "code.md:2 # a comment", "code.md:3 ```"}},
	{"empty.txt", "\n", []string{"empty.txt in empty.txt: ", "error the file is empty"}},
	{
		"page", "<html><style>p{}</style><h1>Yellow &amp; slow</h1>\n<p>one\nline<br><span>two</span></p>\n<pre>a <ud>key</ud>\n b I&gt;</pre><script>x</script>",
		[]string{"page in page: Yellow & slow", "page:1 Yellow & slow", "page:2 one line", "page:3 two", "page:4 ```", "page:4 a <ud>key</ud>", "page:5  b I>", "page:5 ```"},
	},
	{
		"saved.html", "<html><nav>Pricing\n<button>Sign in</button> Security</nav>\n<p>Rows lost<button>Reply</button></p><nav>More<main>at night",
		[]string{"saved.html in saved.html: ", "saved.html:3 Rows lost", "saved.html:3 at night"},
	},
	{
		"mixed.eml", `From: a@example.com
Subject: =?UTF-8?B?Q2Fmw6k=?=
 folded
Content-Type: multipart/mixed; boundary=outer

--outer
Content-Type: multipart/alternative; boundary=outer-2

--outer-2
Content-Type: text/plain; charset=windows-1252
Content-Transfer-Encoding: quoted-printable

caf=E9 v=
b=3D12
second
--outer-2
Content-Type: text/html

<p>the same again</p>
--outer-2--
--outer
Content-Type: text/plain; name="../node.log"
Content-Transfer-Encoding: base64

b25l
--outer
Content-Disposition: attachment; filename=node.log

two
--outer
Content-Type: message/rfc822

Subject: forwarded
Content-Transfer-Encoding: base64

aW5uZXI=
--outer--
`,
		[]string{
			"mixed.eml in mixed.eml: Café folded", "mixed.eml:13 café vb=12", "mixed.eml:15 second", "mixed.eml!body:1 inner",
			`attached mixed.eml!node.log "one"`, `attached mixed.eml!2/node.log "two"`,
		},
	},
	{
		"flowed.eml", "To: a@example.com\nContent-Type: text/plain; format=flowed; delsp=yes\n\n> vcl \n> ock  \n>> deeper\n-- \nme\n",
		[]string{"flowed.eml in flowed.eml: ", "flowed.eml:4 > vclock", "flowed.eml:6 >> deeper", "flowed.eml:7 --", "flowed.eml:8 me"},
	},
	{
		"cut.eml", "To: a@example.com\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nstill read\n",
		[]string{"cut.eml in cut.eml: ", "cut.eml:6 still read", "warning the mail part at line 4 could not be read whole: the mail is cut short"},
	},
	{
		"inbox", `From b@example.com Mon Jan  1 00:00:00 2024
Message-ID: <reply@x>
In-Reply-To: <root@x>
Subject: Re: first

>From here
From there on, unescaped.

From c@example.com Mon Jan  1 00:00:00 2024
Subject: no id

alone
From a@example.com Mon Jan  1 00:00:00 2024
Message-ID: <root@x>
Subject: first

question
`,
		[]string{"root@x in inbox: first", "inbox:17 question", "inbox:6 From here", "inbox:7 From there on, unescaped.", "inbox:9 in inbox: no id", "inbox:12 alone"},
	},
	{
		"pages.json", `[[{"number":9007199254740993,"html_url":"u","title":"big","body":null,"comments":2}]]
[{"number":2,"html_url":"u","title":"a pull","pull_request":{}}]
{"items":[{"number":3,"title":"gh","body":"a\r\nb","comments":[{"body":"https://example.com/user-attachments/files/12/logs.zip"}]}]}`,
		[]string{
			"9007199254740993 in pages.json: big", "warning the export lacks 2 comments",
			"3 in pages.json: gh", "pages.json!3/body:1 a", "pages.json!3/body:2 b",
			"pages.json!3/comment-1:1 https://example.com/user-attachments/files/12/logs.zip", "linked logs.zip",
		},
	},
	{
		"jira", `{"key":"S-1","fields":{"summary":"adf","attachment":[{"filename":"a.zip"}],"comment":{"total":2,"comments":[{"body":"wiki"}]},
"description":{"type":"doc","content":[{"type":"paragraph","content":[{"type":"text","text":"bo"},{"type":"text","text":"ld"},{"type":"hardBreak"},{"type":"text","text":"next"}]},
{"type":"future","content":[{"type":"codeBlock","content":[{"type":"text","text":"x"}]}]}]}}}`,
		[]string{
			"S-1 in jira: adf", "jira!S-1/description:1 bold", "jira!S-1/description:2 next", "jira!S-1/description:3 ```", "jira!S-1/description:4 x",
			"jira!S-1/description:5 ```", "jira!S-1/comment-1:1 wiki", "linked a.zip", "warning the export lacks 1 comment",
		},
	},
	{
		"cut.json", `{"issues":[{"key":"S-1","fields":{"summary":"whole"}},{"key":"S-2","fie`,
		[]string{"S-1 in cut.json: whole", "cut.json in cut.json: ", "error broken JSON export: it is cut short"},
	},
	{
		"zendesk.json", `{"id":1,"subject":"one","comments":[{"error":"MaximumCommentsSizeExceeded"}]}
{"id":2,"subject" ?
{"id":3,"subject":"three"}`,
		[]string{
			"1 in zendesk.json: one", "warning the export lacks its comments: MaximumCommentsSizeExceeded", "3 in zendesk.json: three",
			"zendesk.json in zendesk.json: ", "error broken JSON export: expected colon after object key",
		},
	},
	{"none.json", "[]", nil},
	{
		"Jira.csv", "sep=;\nSummary;Issue key;Comment;Comment;Attachment\none;S-1;\"1/Dec/26 9:05 AM;ops;a; b\nc\";\"bare; text; too\";\"1/Dec/26 9:05 AM;ops;x.zip;url\"\n;;;;\ntwo;S-2;\"cut",
		[]string{
			"S-1 in Jira.csv: one", "Jira.csv!S-1/comment-1:1 a; b", "Jira.csv!S-1/comment-1:2 c", "Jira.csv!S-1/comment-2:1 bare; text; too", "linked x.zip",
			"Jira.csv in Jira.csv: ", `error broken CSV export: line 6: extraneous or missing " in quoted-field`,
		},
	},
	{
		"german.csv", "Zusammenfassung,Vorgangsschlüssel\n",
		[]string{"german.csv in german.csv: ", `error no Jira export: its header lacks "Issue key" or "Summary"; export it with English as the language`},
	},
}

func TestFormatsHoweverSaved(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for how, save := range map[string]func(string) string{
		"clean":  func(text string) string { return text },
		"CRLF":   func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"CR":     func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
		"BOM":    func(text string) string { return "\ufeff" + text },
		"UTF-16": func(text string) string { encoded, _ := utf16.String(text); return encoded },
	} {
		for _, format := range formats {
			if diff := cmp.Diff(format.want, outline(t, queueOf(t, format.name, save(format.content)))); diff != "" {
				t.Errorf("%s, %s (-want +got):\n%s", format.name, how, diff)
			}
		}
	}
}

func TestFolders(t *testing.T) {
	queue := queueOf(t,
		".DS_Store", "x",
		"a/Ticket.md", "# Titled", "a/node.txt", "log", "a/deep/er.log", "deep",
		"b/letter.txt", "hello", "b/data.bin", "bytes",
	)
	a := []string{"a in a: Titled", "a/Ticket.md:1 # Titled", `attached a/deep/er.log "deep"`, `attached a/node.txt "log"`}
	b := []string{"b in b: ", "b/letter.txt:1 hello", `attached b/data.bin "bytes"`}
	if diff := cmp.Diff(slices.Concat(a, b), outline(t, queue)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPaths(t *testing.T) {
	t.Chdir(queueOf(t, "one/ticket.txt", "hi", "one/logs/a.log", "log", "may/x.txt", "x", "june/x.txt", "y"))
	for _, test := range []struct{ paths, want []string }{
		{[]string{"one"}, []string{"one in one: ", "one/ticket.txt:1 hi", `attached one/logs/a.log "log"`}},
		{[]string{"may/x.txt"}, []string{"x.txt in x.txt: ", "x.txt:1 x"}},
		{[]string{"may/", "june"}, []string{"x.txt in may/x.txt: ", "may/x.txt:1 x", "x.txt in june/x.txt: ", "june/x.txt:1 y"}},
		{[]string{"-"}, []string{"stdin in stdin: piped", "stdin:1 Subject: piped"}},
	} {
		if diff := cmp.Diff(test.want, outline(t, test.paths...)); diff != "" {
			t.Errorf("%q (-want +got):\n%s", test.paths, diff)
		}
	}
}

func FuzzReadFile(f *testing.F) {
	for _, format := range formats {
		f.Add(filepath.Ext(format.name), format.content)
	}
	f.Fuzz(func(t *testing.T, extension, content string) {
		file := section{data: strings.NewReader(content), size: int64(len(content)), line: 1}
		Entry{Source: "ticket" + extension}.readFile(file, func(ticket *Ticket) bool {
			factsOf(ticket)
			for _, text := range ticket.Texts {
				if slices.ContainsFunc(text.Lines, func(line Line) bool { return line.Number < 1 || line.Number > len(content) }) {
					t.Errorf("%s has a line that the file lacks: %v", text.Source, text.Lines)
				}
			}
			return true
		})
	})
}
