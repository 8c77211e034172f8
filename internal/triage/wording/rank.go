// Package wording ranks signatures by how much a ticket's prose resembles
// their own descriptions, and stays quiet when it resembles none.
//
// Words become terms through a stemmer and a thesaurus. A term counts for a
// signature, as in BM25, by how often its description uses it and how few
// others do. It counts against the signature if it belongs rather to the
// product's ordinary problems.
package wording

import (
	"cmp"
	_ "embed"
	"math"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
)

//go:embed ordinary.txt
var ordinaryProblems string

var (
	saturation     = 0.8 // BM25's k1
	lengthBias     = 0.5 // BM25's b
	sharedDiscount = 0.5 // of a term that ordinary problems have too
	ordinaryCost   = 0.6 // of a term that only they have
	strangeCost    = 0.1 // of a term that neither has
	threshold      = 3.0
	unnamedFactor  = 1.2 // on the threshold, if no product is named
	lengthPower    = 0.3
	titleWeight    = 1.3
)

const (
	passageWords = 120
	mostWords    = 10
)

// Lead is a signature that a text resembles.
type Lead struct {
	Detector *detectors.Detector
	Score    float64
	Words    []string // as the text has them, the most telling first
}

// Ranker is safe for concurrent use.
type Ranker struct {
	signatures []*detectors.Detector
	// worth holds, for each term, what it adds to the score of each signature.
	worth map[string][]float64
}

// NewRanker learns the descriptions of signatures.
func NewRanker(signatures []*detectors.Detector) *Ranker {
	ordinary := map[timeline.System]map[string]float64{}
	descriptions, length := make([]map[string]float64, len(signatures)), 0.0
	users := map[string]float64{}
	for name, text := range sections(ordinaryProblems) {
		ordinary[timeline.System(name)] = countTerms(text)
		for term := range ordinary[timeline.System(name)] {
			users[term]++
		}
	}
	for i, signature := range signatures {
		doc := &signature.Doc
		descriptions[i] = countTerms(strings.Join([]string{doc.Summary, doc.Summary, doc.Symptoms, doc.Mechanism}, "\n\n"))
		length += float64(len(descriptions[i])) / float64(len(signatures))
		for term := range descriptions[i] {
			users[term]++
		}
	}

	ranker := &Ranker{signatures, make(map[string][]float64, len(users))}
	texts := float64(len(signatures) + len(ordinary))
	for term, count := range users {
		rarity := math.Log(1+texts/count) / math.Log(1+texts)
		worth := make([]float64, len(signatures))
		for i, signature := range signatures {
			uses, isOrdinary := descriptions[i][term], ordinary[signature.System][term] > 0
			switch {
			case uses > 0:
				damping := saturation * (1 - lengthBias + lengthBias*float64(len(descriptions[i]))/length)
				if worth[i] = rarity * uses * (1 + saturation) / (uses + damping); isOrdinary {
					worth[i] *= 1 - sharedDiscount
				}
			case isOrdinary:
				worth[i] = -rarity * ordinaryCost
			default:
				worth[i] = -rarity * strangeCost
			}
		}
		ranker.worth[term] = worth
	}
	return ranker
}

func countTerms(text string) map[string]float64 {
	counts := map[string]float64{}
	for _, fields := range sentences(text) {
		for _, mention := range language().read(fields).mentions {
			counts[mention.term]++
		}
	}
	return counts
}

// Rank returns the signature that a ticket resembles most, if it resembles any
// enough. The systems are those whose logs the ticket holds.
func (r *Ranker) Rank(title, prose string, systems []timeline.System) (Lead, bool) {
	lead, bar := r.best(title, prose, systems)
	return lead, lead.Detector != nil && lead.Score >= bar
}

func (r *Ranker) best(title, prose string, systems []timeline.System) (Lead, float64) {
	text := readText(title, prose)
	eligible, named := eligibleSystems(text.products, systems)
	whole := text.terms(0, len(text.sentences))
	overall, local := r.scores(whole), make([]float64, len(r.signatures))
	for from, to := range text.passages() {
		for i, score := range r.scores(text.terms(from, to)) {
			local[i] = max(local[i], score)
		}
	}
	var lead Lead
	chosen := 0
	for i, signature := range r.signatures {
		if score := (overall[i] + local[i]) / 2; eligible(signature.System) && score > lead.Score && r.sharesHarm(whole, i) {
			lead, chosen = Lead{Detector: signature, Score: score}, i
		}
	}
	lead.Words = r.telling(whole, chosen)
	if !named {
		return lead, threshold * unnamedFactor
	}
	return lead, threshold
}

// scores divides by a root of the number of terms, since a longer text matches more by chance.
func (r *Ranker) scores(terms []mention) []float64 {
	scores, mass := make([]float64, len(r.signatures)), 0.0
	for _, term := range terms {
		mass += term.weight
		for i, worth := range r.worth[term.term] {
			scores[i] += term.weight * worth
		}
	}
	for i := range scores {
		scores[i] /= math.Pow(max(mass, 10)/10, lengthPower)
	}
	return scores
}

// sharesHarm reports whether the text says that something went wrong in a way that the signature does.
func (r *Ranker) sharesHarm(terms []mention, signature int) bool {
	return slices.ContainsFunc(terms, func(m mention) bool { return m.isHarm && r.gain(m, signature) > 0 })
}

func (r *Ranker) gain(m mention, signature int) float64 {
	if worth := r.worth[m.term]; len(worth) > 0 {
		return m.weight * worth[signature]
	}
	return 0
}

// telling returns the words that did most for a signature, without those that a chosen phrase holds.
func (r *Ranker) telling(terms []mention, signature int) (words []string) {
	terms = slices.DeleteFunc(slices.Clone(terms), func(m mention) bool { return m.shown == "" || r.gain(m, signature) <= 0 })
	slices.SortStableFunc(terms, func(a, b mention) int { return cmp.Compare(r.gain(b, signature), r.gain(a, signature)) })
	for _, term := range terms {
		holds := func(chosen string) bool {
			return strings.Contains(strings.ToLower(chosen), strings.ToLower(term.shown))
		}
		if len(words) < mostWords && !slices.ContainsFunc(words, holds) {
			words = append(words, term.shown)
		}
	}
	return words
}
