package wording

import (
	"math"
	"strings"
)

// text is a ticket's title and prose as terms.
type text struct {
	title     []mention
	sentences []sentence
	products  []string // one for each time that it is named
}

// readText counts a sentence once, however often replies quote it.
func readText(title, prose string) *text {
	heading := language().read(strings.Fields(title))
	read := &text{title: heading.mentions, products: heading.products}
	seen := map[string]bool{title: true}
	for _, fields := range sentences(prose) {
		if key := strings.Join(fields, " "); !seen[key] && (title == "" || !strings.HasSuffix(key, title)) {
			seen[key] = true
			next := language().read(fields)
			read.sentences, read.products = append(read.sentences, next), append(read.products, next.products...)
		}
	}
	return read
}

// passage is a range of sentences.
type passage struct{ from, to int }

// A passage has about so many words: a few sentences amid courtesies, or a paragraph of a long thread.
const (
	shortPassage = 50
	longPassage  = 150
)

// passages overlap by half, and none is the whole text.
func (t *text) passages() (all []passage) {
	for _, length := range []int{shortPassage, longPassage} {
		for from, to := 0, 0; to < len(t.sentences); from += (to - from + 1) / 2 {
			to = from
			for words := 0; to < len(t.sentences) && words < length; to++ {
				words += t.sentences[to].words
			}
			if to-from < len(t.sentences) {
				all = append(all, passage{from, to})
			}
		}
	}
	return all
}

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
