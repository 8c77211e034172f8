package wording

import (
	"math"
	"slices"
	"strings"
)

// text is a ticket's title and prose as terms.
type text struct {
	title     []mention
	sentences []sentence
	inTitle   []string // the products that it names
}

// How many bytes are read. The title is a part of every passage, and no thread comes to its point later.
const (
	longestTitle = 400
	longestProse = 512 << 10
)

// readText counts a sentence once, however often replies quote it or a bot repeats it.
func readText(title, prose string) *text {
	if title == "" {
		title = headline(prose)
	}
	title, prose = title[:min(len(title), longestTitle)], prose[:min(len(prose), longestProse)]
	heading := language().read(strings.Fields(title))
	read := &text{title: heading.mentions, inTitle: heading.products}
	seen, titleKey := map[string]bool{"": true}, gist(strings.Fields(title))
	for _, fields := range sentences(prose) {
		if key := gist(fields); !seen[key] && (titleKey == "" || !strings.HasSuffix(key, titleKey)) {
			seen[key] = true
			read.sentences = append(read.sentences, language().read(fields))
		}
	}
	return read
}

// gist is a sentence without the numbers, hashes and links in which a bot's notices differ.
func gist(fields []string) string {
	var words strings.Builder
	for _, field := range fields {
		if !strings.ContainsAny(field, "0123456789") {
			words.WriteString(field)
			words.WriteByte(' ')
		}
	}
	return words.String()
}

// headline returns a first line that stands alone and ends neither as a sentence nor as a greeting.
func headline(prose string) string {
	first, _, more := strings.Cut(strings.TrimSpace(prose), "\n\n")
	if !more || len(first) > longestTitle/2 || strings.Contains(first, "\n") || strings.TrimRight(first, ",.:;!") != first {
		return ""
	}
	return first
}

// passage is a range of sentences.
type passage struct {
	from, to int
	depth    int // how many words precede it
}

// A passage has about so many words: a few sentences amid courtesies, or a paragraph of a long thread.
const (
	shortPassage = 50
	longPassage  = 150
)

// passages overlap by half, and none is the whole text.
func (t *text) passages() (all []passage) {
	for _, length := range []int{shortPassage, longPassage} {
		for from, to, depth := 0, 0, 0; to < len(t.sentences); {
			to = from
			for words := 0; to < len(t.sentences) && words < length; to++ {
				words += t.sentences[to].words
			}
			if to-from < len(t.sentences) {
				all = append(all, passage{from, to, depth})
			}
			for next := from + (to-from+1)/2; from < next; from++ {
				depth += t.sentences[from].words
			}
		}
	}
	return all
}

// products returns one for each time that the title or a passage names it.
func (t *text) products(within passage) []string {
	named := slices.Clone(t.inTitle)
	for _, sentence := range t.sentences[within.from:within.to] {
		named = append(named, sentence.products...)
	}
	return named
}

// whole is as deep as its middle.
func (t *text) whole() passage {
	words := 0
	for _, sentence := range t.sentences {
		words += sentence.words
	}
	return passage{to: len(t.sentences), depth: words / 2}
}

// opening is where a ticket says what it is about.
func (t *text) opening() (first passage) {
	for words := 0; first.to < len(t.sentences) && words < openingWords; first.to++ {
		words += t.sentences[first.to].words
	}
	return first
}

// prominence is 1 in the opening and falls towards asideWeight further down,
// where some reply resembles any fault by chance.
func (p passage) prominence() float64 {
	return asideWeight + (1-asideWeight)*min(1, openingWords/float64(max(p.depth, 1)))
}

const (
	openingWords = 150
	asideWeight  = 0.5
)

const (
	titleWeight = 1.3
	repeatGain  = 0.3 // each time that the count grows by a factor of e
)

// terms returns the distinct terms of the title and a passage, in order. Repeats add a little weight.
func (t *text) terms(within passage) []mention {
	var terms []mention
	var counts []float64
	position := map[string]int{}
	add := func(mentions []mention, weight float64) {
		for _, next := range mentions {
			at, seen := position[next.term]
			if !seen {
				at, position[next.term] = len(terms), len(terms)
				next.weight *= weight
				terms, counts = append(terms, next), append(counts, 0)
			}
			counts[at]++
		}
	}
	add(t.title, titleWeight)
	for _, sentence := range t.sentences[within.from:within.to] {
		add(sentence.mentions, 1)
	}
	for i := range terms {
		terms[i].weight *= 1 + repeatGain*math.Log(counts[i])
	}
	return terms
}
