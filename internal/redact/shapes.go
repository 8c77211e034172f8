package redact

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/internal/redact/tag"
)

// shape recognises values by their form or by the words around them. Each
// named group of its pattern is one value, and is named after its class.
type shape struct {
	hint    string // a match holds this; it spares most lines the pattern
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
	hostSuffix = `com|net|org|edu|gov|io|co|ai|biz|cloud|tech|local|localdomain|internal|intranet|intra|lan|corp|svc|example|test|` +
		`at|au|be|br|ca|ch|cn|cz|de|dk|es|eu|fi|fr|il|it|jp|kr|kz|mx|nl|no|nz|pl|ru|se|sg|tr|ua|uk|us|za`
	serverPort = `33\d\d|1?809\d|112(?:07|10)|9[23]\d\d`
)

var shapes = []shape{
	newShape("ud", `(?s)(?:<|\\u003c|&lt;)ud(?:>|\\u003e|&gt;)(?P<data>.+?)(?:(?:<|\\u003c|&lt;)\\?/ud|$)`, nil),
	newShape("</ud>", `^(?P<data>[^<]+)</ud>`, nil),
	newShape(" id '", `with id '(?P<data>[^']+)'`, nil),
	newShape("value: '", `field's value: '(?P<data>.+)'`, nil),
	newShape("]: version conflict", `\[(?P<data>[^\[\]]+)\]: version conflict`, nil),
	newShape("{[", `(?:index|delete|update) \{\[(?P<index>`+indexName+`)\](?:\[_doc\])?\[(?P<data>[^\]]+)\]`, nil),

	newShape(".", `(?P<address>\d+(?:\.\d+){3})`, isAddress),
	newShape(":", `(?:^|[^\w:])(?P<address>(?:[0-9A-Fa-f]{0,4}:){2,7}[0-9A-Fa-f]{1,4})\b`, isAddress),
	newShape("://", `\w://(?:[^\s/@"']+@)?(?P<host>[A-Za-z][\w.-]*\w)?(?:[\d.:]*)(?P<path>/[^\s"'<>\])}]*[\w/])?`, nil),
	newShape("@", `(?P<user>[\w.%+-]+)(?::\*\*\*|:(?P<data>[^\s@/,"]+))?@(?:(?P<host>`+domain+`[A-Za-z]{2,})|(?P<host>[A-Za-z][\w-]*):\d|\d+\.\d|\[)`, nil),
	newShape(".", `(?P<host>`+domain+`(?i:`+hostSuffix+`))(?:$|[^A-Za-z0-9.(-]|\.(?:$|\W))`, nil),
	newShape(":", `(?P<host>`+domain+label+`|[A-Za-z][A-Za-z-]*\d[A-Za-z0-9-]*):(?:`+serverPort+`)\b`, isNotSourceLine),
	newShape("ip-", `\b(?P<host>ip(?:-\d{1,3}){4})\b`, nil),

	newShape("/", "(?:^|[\\s\"'`=\\[(,:])"+`(?P<path>(?:~|\.{1,2})?(?:\\?/[\pL\pN_.@%+~-]+){2,})`, isNotProductPath),
	newShape(`:\`, `\b[A-Za-z]:(?P<path>(?:\\+[\pL\pN_.@%+~-]+)+)`, nil),

	newShape("/", `[0-9a-f]{32}/(?P<bucket>`+bucketName+`)/(?P<bucket>`+bucketName+`)(?:$|[\s,})\]])`, isWholeName),
	newShape("Bucket", `(?:Source|Target)Bucket(?:Name)?"?[:=] ?"?(?P<bucket>`+bucketName+`)`, nil),
	newShape("Scope: ", `Scope: (?P<space>[\w%-]+) Collection: (?P<space>[\w%-]+)`, nil),
	newShape("||", `\|\|(?P<space>[\w%-]+)\.(?P<space>[\w%-]+)\|\|`, nil),
	newShape("space ", `[Ss]pace `+quoted+`(?P<space>[^"'\\\s]+)`+quoted, nil),
	newShape("index ", `[Ii]ndex (?:`+quoted+`|\[)(?P<index>`+indexName+`)(?:`+quoted+`|\])`, nil),
	newShape("][", `(?:^|[^\w\]])\[(?P<index>`+indexName+`)\]\[\d+\]`, isNotLogTag),
	newShape("/", `\[(?P<index>`+indexName+`)/[\w-]{22}\]`, nil),
	newShape("] creating index", `\[(?P<index>`+indexName+`)\] creating index`, nil),
	newShape("}{", `\{(?P<host>[\w.-]+)\}\{[\w-]{22}\}\{[\w-]{22}\}`, nil),
	newShape("cluster", `cluster[ ._]name(?: \[|": ?")(?P<cluster>[^\]"]+)`, nil),
	newShape("ser ", `[Uu]ser `+quoted+`(?P<user>[^"'\\\s]+)`+quoted, nil),
}

func newShape(hint, pattern string, accept func(text string, from, to int) bool) shape {
	return shape{hint, regexp.MustCompile(pattern), accept}
}

func findShapes(text string) (found []span) {
	for _, shape := range shapes {
		if !strings.Contains(text, shape.hint) {
			continue
		}
		for _, match := range shape.pattern.FindAllStringSubmatchIndex(text, -1) {
			for group, class := range shape.pattern.SubexpNames() {
				from, to := match[2*group], match[2*group+1]
				if class != "" && from < to && (shape.accept == nil || shape.accept(text, from, to)) {
					found = append(found, span{from: from, to: to, class: tag.Class(class)})
				}
			}
		}
	}
	return found
}

func isAddress(text string, from, to int) bool {
	_, err := netip.ParseAddr(text[from:to])
	return err == nil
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
