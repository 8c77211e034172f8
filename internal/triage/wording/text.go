package wording

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/timeline"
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

// passages yields ranges of sentences that overlap by half. In a long thread the fault is told in one of them.
func (t *text) passages() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for from := 0; ; {
			to := from
			for words := 0; to < len(t.sentences) && words < passageWords; to++ {
				words += t.sentences[to].words
			}
			if !yield(from, to) || to == len(t.sentences) {
				return
			}
			from += (to - from + 1) / 2
		}
	}
}

var repeatGain = 0.3

// terms returns the distinct terms of the title and some sentences, in order. Repeats add a little weight.
func (t *text) terms(from, to int) []mention {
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
	for _, sentence := range t.sentences[from:to] {
		add(sentence.mentions, 1)
	}
	for i := range terms {
		terms[i].weight *= 1 + repeatGain*math.Log(counts[i])
	}
	return terms
}

const otherProduct = "other"

// eligibleSystems tells the systems that a ticket may be about, and whether it
// names any. Its logs decide; else the products that it names; else all are.
func eligibleSystems(products []string, logged []timeline.System) (eligible func(timeline.System) bool, named bool) {
	ours, others := slices.Clone(logged), 0
	for _, product := range products {
		if product == otherProduct {
			others++
		} else {
			ours = append(ours, timeline.System(product))
		}
	}
	// Customers mention what surrounds their database, but they start with what the ticket is about.
	foreign := len(logged) == 0 && others > 0 && (others > 2*len(ours) || others >= len(ours) && products[0] == otherProduct)
	return func(system timeline.System) bool {
		if system == timeline.Vshard {
			system = timeline.Tarantool
		}
		return !foreign && (len(ours) == 0 || system == "" || slices.Contains(ours, system))
	}, len(ours) > 0
}
