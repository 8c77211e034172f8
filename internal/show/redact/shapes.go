package redact

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/timeline/tag"
)

// shape recognises values by their form or by the words around them. Each
// named group of its pattern is one value, and is named after its class.
type shape struct {
	likely  func(string) bool // a cheap test that spares most text the pattern
	pattern *regexp.Regexp
	accept  func(text string, from, to int) bool
}

const (
	label      = `[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?`
	domain     = `(?:` + label + `\.)+`
	bucketName = `[\w%-](?:[\w.%-]*\w)?`
	indexName  = `[a-z0-9.][\w.+-]*`
	quoted     = `\\?["']`
	// Not every real suffix: box.info, txn.cc and Store.java are no hosts.
	hostSuffix = `com|net|org|edu|gov|io|co|ai|biz|cloud|tech|local|localhost|localdomain|internal|intranet|intra|lan|corp|svc|example|test|` +
		`at|au|be|br|ca|ch|cn|cz|de|dk|es|eu|fi|fr|il|it|jp|kr|kz|mx|nl|no|nz|pl|ru|se|sg|tr|ua|uk|us|za`
	serverPort = `33\d\d|1?809\d|112(?:07|10)|9[23]\d\d`
)

// wordShapes hold no blank. They are tried word by word, which is far quicker on long records.
var wordShapes = []shape{
	newShape(holding(3, "."), `(?P<address>\d+(?:\.\d+){3})`, isAddress),
	newShape(mayBeIPv6, `(?:^|[^\w:]|[g-zG-Z_]\w*:)(?P<address>(?:[0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f]{0,4})(?:$|\W)`, isAddress),
	newShape(holding(1, "://"), `\w://(?:[^\s/@"']+@)?(?P<host>[A-Za-z][\w.-]*\w)?(?:[\d.:]*)(?P<path>/[^\s"'<>\])}]*[\w/])?`, nil),
	newShape(holding(1, "@"), `(?P<user>[\w.%+-]+)(?::\*\*\*|:(?P<data>[^\s@/,"]+))?@(?:(?P<host>`+domain+`[A-Za-z]{2,})|(?P<host>[A-Za-z][\w-]*):\d|\d+\.\d|\[)`, nil),
	newShape(mayBeDomain, `(?P<host>`+domain+`(?i:`+hostSuffix+`))(?:$|[^A-Za-z0-9.(-]|\.(?:$|\W))`, nil),
	newShape(holding(1, ":33", ":809", ":1809", ":112", ":92", ":93"), `(?P<host>`+domain+label+`|[A-Za-z][A-Za-z-]*\d[A-Za-z0-9-]*):(?:`+serverPort+`)\b`, isNotSourceLine),
	// A document's key may be made of harmless words and numbers, as user::4111 is.
	newShape(holding(1, "::"), `(?P<data>[A-Za-z][\w-]*(?:::[\w.@-]*\w)+)`, isDocumentKey),
	newShape(holding(2, "-"), `(?:^|[^\w-])(?P<data>\d{3}-\d\d-\d{4}|\d{4}(?:-\d{4}){3})(?:$|[^\w-])`, nil), // a person's or a card's number
	newShape(holding(1, "ip-"), `\b(?P<host>ip(?:-\d{1,3}){4})\b`, nil),
	newShape(holding(2, "/"), "(?:^|[\\s\"'`=\\[(,:])"+`(?P<path>(?:~|\.{1,2})?(?:\\?/[\pL\pN_.@%+~-]+){2,})`, isNotProductPath),
	newShape(holding(1, `:\`), `\b[A-Za-z]:(?P<path>(?:\\+[\pL\pN_.@%+~-]+)+)`, nil),
	newShape(holding(2, "/"), `[0-9a-f]{32}/(?P<bucket>`+bucketName+`)/(?P<bucket>`+bucketName+`)(?:$|[\s,})\]])`, isWholeName),
	newShape(holding(2, "||"), `\|\|(?P<space>[\w%-]+)\.(?P<space>[\w%-]+)\|\|`, nil),
	newShape(holding(1, "]["), `(?:^|[^\w\]])\[(?P<index>`+indexName+`)\]\[\d+\]`, isNotLogTag),
	newShape(holding(1, "/"), `\[(?P<index>`+indexName+`)/[\w-]{22}\]`, nil),
	newShape(holding(2, "}{"), `\{(?P<host>[\w.-]+)\}\{[\w-]{22}\}\{[\w-]{22}\}`, nil),
}

var phraseShapes = []shape{
	newShape(holding(1, "ud>", `ud\u003e`, "ud&gt;"), `(?s)(?:<|\\u003c|&lt;)ud(?:>|\\u003e|&gt;)(?P<data>.+?)(?:(?:<|\\u003c|&lt;)\\?/ud|$)`, nil),
	newShape(holding(1, "</ud>"), `^(?P<data>[^<]+)</ud>`, nil),
	newShape(holding(1, " id '"), `with id '(?P<data>[^']+)'`, nil),
	newShape(holding(1, "value: '"), `field's value: '(?P<data>.+)'`, nil),
	newShape(holding(1, "]: version conflict"), `\[(?P<data>[^\[\]]+)\]: version conflict`, nil),
	newShape(holding(1, "{["), `(?:index|delete|update) \{\[(?P<index>`+indexName+`)\](?:\[_doc\])?\[(?P<data>[^\]]+)\]`, nil),
	newShape(holding(1, "Bucket"), `(?:Source|Target)Bucket(?:Name)?"?[:=] ?"?(?P<bucket>`+bucketName+`)`, nil),
	newShape(holding(1, "Scope: "), `Scope: (?P<space>[\w%-]+) Collection: (?P<space>[\w%-]+)`, nil),
	newShape(holding(1, " Name: "), `Uid: \w+ Name: (?P<space>[\w%-]+)`, nil),
	// A rule for migration and a filter are expressions over documents, and quote their values.
	newShape(holding(1, "colMappingRules:"), `colMappingRules:map\[(?P<data>[^\]].*?)(?:\] \w+:|\]\]|$)`, nil),
	newShape(holding(1, "filter_expression:"), `filter_expression:(?P<data>\S.*?)(?: filter_\w+:|$)`, nil),
	newShape(holding(1, "space "), `[Ss]pace `+quoted+`(?P<space>[^"'\\\s]+)`+quoted, nil),
	newShape(holding(1, "index "), `[Ii]ndex (?:`+quoted+`|\[)(?P<index>`+indexName+`)(?:`+quoted+`|\])`, nil),
	newShape(holding(1, "] creating index"), `\[(?P<index>`+indexName+`)\] creating index`, nil),
	newShape(holding(1, "cluster"), `cluster[ ._]name(?: \[|": ?")(?P<cluster>[^\]"]+)`, nil),
	newShape(holding(1, "ser "), `[Uu]ser `+quoted+`(?P<user>[^"'\\\s]+)`+quoted, nil),
}

func newShape(likely func(string) bool, pattern string, accept func(text string, from, to int) bool) shape {
	return shape{likely, regexp.MustCompile(pattern), accept}
}

func findShapes(text string) []span { return findShapesIn(text, func(string) bool { return true }) }

// findShapesIn passes over the words that are not wanted.
func findShapesIn(text string, wanted func(word string) bool) []span {
	found := appendShapes(nil, phraseShapes, text, 0)
	offset := 0
	for word := range strings.SplitSeq(text, " ") {
		if strings.ContainsAny(word, ".:/@-[{") && wanted(word) {
			found = appendShapes(found, wordShapes, word, offset)
		}
		offset += len(word) + 1
	}
	return found
}

func appendShapes(found []span, shapes []shape, text string, offset int) []span {
	for _, shape := range shapes {
		if !shape.likely(text) {
			continue
		}
		for _, match := range shape.pattern.FindAllStringSubmatchIndex(text, -1) {
			for group, class := range shape.pattern.SubexpNames() {
				from, to := match[2*group], match[2*group+1]
				if class != "" && from < to && (shape.accept == nil || shape.accept(text, from, to)) {
					found = append(found, span{from: offset + from, to: offset + to, class: tag.Class(class)})
				}
			}
		}
	}
	return found
}

// holding tests whether text has one of some hints at least so many times.
func holding(times int, hints ...string) func(string) bool {
	return func(text string) bool {
		return slices.ContainsFunc(hints, func(hint string) bool { return strings.Count(text, hint) >= times })
	}
}

func mayBeIPv6(word string) bool {
	return strings.Contains(word, "::") || strings.Count(word, ":") >= 7
}

func mayBeDomain(word string) bool {
	for _, rest, found := strings.Cut(word, "."); found; _, rest, found = strings.Cut(rest, ".") {
		if label := firstWord(rest); slices.ContainsFunc(hostSuffixes, func(suffix string) bool { return strings.EqualFold(suffix, label) }) {
			return true
		}
	}
	return false
}

var hostSuffixes = strings.Split(hostSuffix, "|")

func isAddress(text string, from, to int) bool {
	_, err := netip.ParseAddr(text[from:to])
	return err == nil && to-from > len("::")
}

// isDocumentKey tells user::7 from an address, and from a name in a server's code.
func isDocumentKey(text string, from, to int) bool {
	_, key, _ := strings.Cut(text[from:to], "::")
	return strings.ContainsAny(key, "0123456789") && (from == 0 || !strings.ContainsAny(text[from-1:from], ":0123456789")) && !isAddress(text, from, to)
}

// isNotSourceLine tells db.prod:3301 from box.cc:3301.
func isNotSourceLine(text string, from, to int) bool {
	extension := text[strings.LastIndexByte(text[:to], '.')+1 : to]
	return !slices.Contains([]string{"c", "cc", "h", "go", "java", "lua", "erl"}, extension) && !isAddress(text, from, to)
}

// The place in Tarantool's code that its JSON log names, or a call of OpenSearch's API.
var productPath = regexp.MustCompile(`^(?:\./src/|(?:/[^/]+)?/_[a-z_]+(?:/|$))`)

func isNotProductPath(text string, from, to int) bool { return !productPath.MatchString(text[from:to]) }

// goxdcr appends an instance number or a server to the id of a replication.
var joinedName = regexp.MustCompile(`-\d{6,}$|_\d+$`)

func isWholeName(text string, from, to int) bool { return !joinedName.MatchString(text[from:to]) }

// isNotLogTag tells [orders][0] from the garbage collector's [gc][6].
func isNotLogTag(text string, from, to int) bool { return text[from:to] != "gc" }

var checksum = regexp.MustCompile(`checksums?(?: \[|=|":"| )([0-9a-z]{4,7})\b`)

// checksums finds those of Lucene's files, which stay as they are.
func checksums(text string) (found []span) {
	if !strings.Contains(text, "checksum") {
		return nil
	}
	for _, at := range checksum.FindAllStringSubmatchIndex(text, -1) {
		if value := text[at[2]:at[3]]; text[at[2]-1] != ' ' || !isPlainWord(value) {
			found = append(found, span{from: at[2], to: at[3], token: value})
		}
	}
	return found
}
