package wording

import (
	_ "embed"
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kljensen/snowball/english"
)

//go:embed thesaurus.txt
var thesaurus string

// role is the part that a term plays; each is a section of the thesaurus.
type role string

const (
	unlisted role = ""
	skipped  role = "skip"
	denial   role = "deny"
	pause    role = "pause"
	common   role = "common"
	harm     role = "harm"
	event    role = "event"
	thing    role = "thing"
	subject  role = "subject"
	product  role = "product"
)

const (
	gapMark = "*"
	maxGap  = 3
)

// meaning is what a word or a phrase stands for.
type meaning struct {
	term string
	role role
}

type phrase struct {
	terms []string // gapMark among them
	meaning
}

// lexicon is the thesaurus, ready for look-up.
type lexicon struct {
	grammar  map[string]meaning  // by spelling, since their stems are those of other words
	words    map[string]meaning  // by stem
	phrases  map[string][]phrase // by first term
	products map[string]string   // by spelling
	subjects map[string][]string // the terms of each system
}

var language = sync.OnceValue(func() *lexicon {
	l := &lexicon{map[string]meaning{}, map[string]meaning{}, map[string][]phrase{}, map[string]string{}, map[string][]string{}}
	type spelled struct {
		spelling string
		meaning
	}
	var phrases []spelled
	for name, body := range sections(thesaurus) {
		for term, spelling := range spellings(body) {
			switch part := role(name); {
			case part == product:
				l.products[spelling] = term
			case part == subject:
				l.subjects[term] = append(l.subjects[term], l.lookUp(spelling).term)
			case part == denial:
				l.grammar[spelling] = meaning{term, part}
			case part == skipped || part == pause:
				l.grammar[spelling] = meaning{spelling, part}
			case part == common:
				l.words[stem(spelling)] = meaning{stem(spelling), part}
			case strings.Contains(spelling, " "):
				phrases = append(phrases, spelled{spelling, meaning{term, part}})
			default:
				l.words[stem(spelling)] = meaning{term, part}
			}
		}
	}
	for _, entry := range phrases {
		var terms []string
		for word := range strings.FieldsSeq(entry.spelling) {
			if found := l.lookUp(word); found.role != skipped {
				terms = append(terms, found.term)
			}
		}
		l.phrases[terms[0]] = append(l.phrases[terms[0]], phrase{terms, entry.meaning})
	}
	return l
})

// stems remembers the first words met, which are the frequent ones: stemming costs more than all the rest.
var stems struct {
	sync.Map
	count atomic.Int32
}

func stem(word string) string {
	const mostRemembered = 50_000
	if root, ok := stems.Load(word); ok {
		return root.(string)
	}
	word = strings.Clone(word) // or the key would keep its whole ticket alive
	root := english.Stem(word, true)
	if len(root) > 2 && !strings.ContainsAny(root, "aeiouy") { // the stemmer leaves "LSNs" and "VBs" alone
		root = strings.TrimSuffix(root, "s")
	}
	if stems.count.Load() < mostRemembered {
		stems.count.Add(1)
		stems.Store(word, root)
	}
	return root
}

// lookUp takes a word in lower case.
func (l *lexicon) lookUp(word string) meaning {
	if found, ok := l.grammar[word]; ok {
		return found
	}
	root := stem(word)
	if found, ok := l.words[root]; ok {
		return found
	}
	return meaning{term: root}
}

// sections yields the name and the body of each "[name]" of a data file, without comments.
func sections(file string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, section := range strings.Split(file, "\n[")[1:] {
			name, body, _ := strings.Cut(section, "]\n")
			if body, _, _ = strings.Cut(body, "\n#"); !yield(name, body) {
				return
			}
		}
	}
}

// spellings yields the term and each spelling of "term: one, another" lines,
// which go on after a final comma, and the words of other lines without a term.
func spellings(body string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.Lines(strings.ReplaceAll(body, ",\n", ",")) {
			term, list, named := strings.Cut(line, ":")
			if !named {
				term, list = "", strings.Join(strings.Fields(line), ",")
			}
			for spelling := range strings.SplitSeq(list, ",") {
				if spelling = strings.TrimSpace(spelling); spelling != "" && !yield(term, spelling) {
					return
				}
			}
		}
	}
}
