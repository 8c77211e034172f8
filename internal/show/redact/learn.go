package redact

import (
	"crypto/rand"
	"crypto/sha256"
	"hash"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/internal/evidence/incident"
	"github.com/replforensics/replforensics/internal/show/redact/words"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/tag"
	"github.com/replforensics/replforensics/timeline/wal"
)

const (
	// sampleBytes of log, shared among the nodes, are searched for names that no
	// event gives. Later ones are still replaced wherever their shape shows.
	sampleBytes = 2 << 20
	// keyRows of each WAL file go into the key.
	keyRows = 1000
)

// For learns the names in an incident, which may be nil, and in any prose
// that came with it, such as the text of a ticket.
func For(in *incident.Incident, prose ...string) *Redactor {
	l := newLearner()
	if in == nil && len(prose) == 0 { // there is nothing to derive a key from
		l.key.Write([]byte(rand.Text()))
	}
	if in != nil {
		l.incident(in)
	}
	for _, text := range prose {
		l.text(text)
	}
	return l.redactor()
}

type value struct {
	class tag.Class
	text  string
}

// learner collects names. Tokens are given out only at the end, in sorted
// order, so that they do not depend on the order of reading.
type learner struct {
	nodes []string
	files []string
	seen  map[value]bool
	names map[tag.Class]map[string]bool
	key   hash.Hash

	foreign  map[string]bool
	searched map[string]bool // words, which a log repeats over and over
}

func newLearner() *learner {
	return &learner{seen: map[value]bool{}, names: map[tag.Class]map[string]bool{}, key: sha256.New(), foreign: map[string]bool{}, searched: map[string]bool{}}
}

func (l *learner) incident(in *incident.Incident) {
	nodes := in.AllNodes()
	for _, node := range nodes {
		l.nodes = append(l.nodes, node.Name)
		l.value(tag.Cluster, node.ClusterName)
		for _, stream := range node.Streams {
			l.stream(stream)
		}
		for event := range in.Events(node) {
			tag.Strings(event.Payload, l.value)
		}
		l.sample(in, node, sampleBytes/len(nodes))
		l.wal(in, node)
	}
	for _, source := range in.Sources() {
		l.value(tag.Path, source.Folder)
		if source.Collected != nil {
			l.value(tag.Host, source.Collected.Host)
		}
		l.file(source.Path)
	}
	for _, warning := range in.Warnings() {
		l.file(warning.Source)
	}
}

func (l *learner) file(path string) {
	l.files = append(l.files, path)
	l.value(tag.Path, path)
}

func (l *learner) stream(stream *timeline.Stream) {
	l.value(tag.Host, stream.Label)
	for _, identity := range stream.Identities {
		l.value(tag.Host, identity.Name)
		l.value(tag.Address, identity.Address)
		l.value(tag.Cluster, identity.ClusterName)
	}
}

func (l *learner) sample(in *incident.Incident, node *timeline.Node, budget int) {
	for entry := range in.Records(node, timeline.Period{}) {
		l.text(string(entry.Record.Text))
		if budget -= len(entry.Record.Text); budget < 0 {
			return
		}
	}
}

func (l *learner) wal(in *incident.Incident, node *timeline.Node) {
	for _, space := range in.Schema(node).Spaces() {
		if !wal.IsSystem(space.ID) {
			l.value(tag.Space, space.Name)
		}
	}
	for _, file := range node.WAL {
		rows := in.Rows(file)
		for range keyRows {
			row := rows.Next()
			if row == nil {
				break
			}
			l.key.Write(row.Body)
		}
	}
}

func (l *learner) text(text string) {
	l.key.Write([]byte(text))
	addForeign(l.foreign, text)
	for _, found := range findShapesIn(text, l.isNewWord) {
		// Paths and logins are often common words, which are best replaced only where their shape shows.
		if name := text[found.from:found.to]; found.class != tag.Path && (found.class != tag.User || !isPlainWord(name)) {
			l.value(found.class, name)
		}
	}
}

func (l *learner) isNewWord(word string) bool {
	isNew := !l.searched[word]
	l.searched[word] = true
	return isNew
}

// addForeign adds the words of text that could pass for words of a sentence.
func addForeign(foreign map[string]bool, text string) {
	for from, to := range words.In(text) {
		if word := text[from:to]; words.IsPlain(word) && !words.Listed(word) {
			foreign[strings.ToLower(strings.Clone(word))] = true
		}
	}
}

var collection = regexp.MustCompile(`^([\w%-]+)\.([\w%-]+)$`)

// value learns the names within one value of a class.
func (l *learner) value(class tag.Class, text string) {
	if l.seen[value{class, text}] {
		return
	}
	if addForeign(l.foreign, text); class == "" || class == tag.Data || class == tag.Text {
		return
	}
	l.seen[value{class, text}] = true
	switch class {
	case tag.Host, tag.Address:
		l.server(text)
	case tag.Bucket: // or a replication: uuid/source/target
		for name := range strings.SplitSeq(text, "/") {
			l.name(class, name)
		}
	case tag.Space: // or Couchbase's scope.collection
		if parts := collection.FindStringSubmatch(text); parts != nil {
			l.name(class, parts[1])
			text = parts[2]
		}
		l.name(class, text)
	case tag.Path:
		for _, segment := range pathSegment.FindAllString(text, -1) {
			// A folder called "before" is replaced in paths, but not in sentences.
			if stem := stemOf(segment); !isPlainWord(stem) {
				l.name(class, stem)
			}
		}
	default:
		l.name(class, text)
	}
}

var hostAndPort = regexp.MustCompile(`^(?:\[([^\]]*)\]|([^:]*)):[^:]*$`)

// server learns the host of user@host:port. The port stays, to tell instances apart.
func (l *learner) server(text string) {
	if _, rest, ok := strings.Cut(text, "://"); ok {
		text, _, _ = strings.Cut(rest, "/")
	}
	text = text[strings.LastIndexByte(text, '@')+1:]
	if socket, ok := strings.CutPrefix(text, "unix/:"); ok {
		l.value(tag.Path, socket)
		return
	}
	if parts := hostAndPort.FindStringSubmatch(text); parts != nil {
		text = parts[1] + parts[2]
	}
	if _, err := netip.ParseAddr(text); err == nil {
		l.name(tag.Address, text)
		return
	}
	l.name(tag.Host, text)
	if short, _, _ := strings.Cut(text, "."); !isPlainWord(short) {
		l.name(tag.Host, short)
	}
}

func (l *learner) name(class tag.Class, name string) {
	if l.names[class] == nil {
		l.names[class] = map[string]bool{}
	}
	l.names[class][normalise(name)] = true
}

func (l *learner) redactor() *Redactor {
	r := &Redactor{names: l.dictionary(), key: l.key.Sum(nil), foreign: []map[string]bool{l.foreign}}
	// A file of the input, or an archive or a folder around it, is redacted in a sentence as it is on its own.
	for _, path := range l.files {
		for _, segment := range pathSegment.FindAllStringIndex(path, -1) {
			part := path[:segment[1]]
			if _, known := r.names.lookUp(part); !known && !isPlainWord(part) {
				r.names.add(part, r.Path(part))
			}
		}
	}
	return r
}

// dictionary gives each name a token. A name of two classes takes the first.
func (l *learner) dictionary() *dictionary {
	names := newDictionary()
	names.spaces = l.names[tag.Space]
	nodes := map[string]bool{}
	for _, node := range l.nodes {
		nodes[strings.ToLower(node)] = true
	}
	enter := func(class tag.Class, list []string) {
		for _, name := range list {
			if _, known := names.lookUp(name); !known && !revealsNothing(class, name) {
				names.add(name, l.freeToken(names, class, nodes))
			}
		}
	}
	enter(tag.Host, l.nodes)
	for _, class := range []tag.Class{tag.Host, tag.Address, tag.Bucket, tag.Space, tag.Index, tag.Cluster, tag.User, tag.Path} {
		enter(class, slices.Sorted(maps.Keys(l.names[class])))
	}
	return names
}

// freeToken passes over a token that is some real thing's name.
func (l *learner) freeToken(names *dictionary, class tag.Class, nodes map[string]bool) string {
	for {
		token := names.nextToken(class)
		if !nodes[strings.ToLower(token)] && !l.names[class][normalise(token)] {
			return token
		}
	}
}
