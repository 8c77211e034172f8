// Package wording ranks signatures by how much a ticket's prose resembles
// their own descriptions, and stays quiet when it resembles none.
//
// Words become terms through a stemmer and a thesaurus. A term counts for a
// description, as in BM25, by how often that uses it and how few others do.
// The ordinary problems of each product compete with the signatures.
package wording

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
)

// The figures in this package were fitted on testdata/tuning.txt and on upstream bug reports.
const (
	// A signature's score must reach threshold plus shares of the best ordinary problems' scores.
	threshold    = 1.0
	rivalWeight  = 0.65 // of one of the product's own
	commonWeight = 0.6  // of one of any product

	localShare   = 0.6  // of the best passage, against the whole text
	harmShare    = 0.2  // of the harm, against its circumstances
	harmFloor    = 0.03 // so that a very close description of the circumstances may do alone
	choicePower  = 0.2  // of the opening's harm, among signatures that pass
	lengthPower  = 0.6  // a longer text matches more by chance
	strangeMass  = 0.45 // what a term that no description has adds to that length
	shortestMass = 10   // a shorter text is not favoured further
)

const mostWords = 10

// Lead is a signature that a text resembles.
type Lead struct {
	Detector *detectors.Detector
	Score    float64  // 1 is just enough
	Words    []string // as the text has them, the most telling first
}

// Rank returns the signature that a ticket resembles most, and whether that is
// enough. The ticket holds logs of the logged systems.
func (r *Ranker) Rank(title, prose string, logged []timeline.System) (Lead, bool) {
	text := readText(title, prose)
	whole := text.terms(text.whole())
	about := topicOf(text, whole, logged)
	admitted := make([]bool, len(r.descriptions))
	for i, candidate := range r.descriptions {
		admitted[i] = about.admits(candidate.system)
	}

	overall := r.fits(whole, admitted)
	prominence := text.whole().prominence()
	for i := range overall {
		overall[i] *= prominence
	}
	local := slices.Clone(overall)
	for _, passage := range text.passages() {
		for i, fit := range r.fits(text.terms(passage), admitted) {
			local[i] = max(local[i], fit*passage.prominence())
		}
	}
	told, _, _ := r.sums(text.terms(text.opening()))
	var lead Lead
	chosen, best := 0, 0.0
	for i := range overall {
		score := (1-localShare)*overall[i] + localShare*local[i]
		// The signatures of one system share their circumstances; the harm that the ticket opens with tells them apart.
		merit := score
		if score >= 1 {
			merit *= math.Pow(1+told[i], choicePower)
		}
		if merit > best {
			lead, chosen, best = Lead{Detector: r.descriptions[i].detector, Score: score}, i, merit
		}
	}
	if lead.Detector != nil {
		lead.Words = r.telling(whole, chosen)
	}
	return lead, lead.Score >= 1
}

// fits returns the score of each signature as a multiple of what it must reach.
func (r *Ranker) fits(terms []mention, admitted []bool) []float64 {
	harms, totals, length := r.sums(terms)
	rival, commonplace := 0.0, 0.0
	for i := r.signatures; i < len(r.descriptions); i++ {
		if r.descriptions[i].system == anySystem {
			commonplace = max(commonplace, totals[i])
		} else if admitted[i] {
			rival = max(rival, totals[i])
		}
	}
	bar := threshold*math.Pow(max(1, length/shortestMass), lengthPower) + rivalWeight*rival + commonWeight*commonplace

	fits := make([]float64, r.signatures)
	for i := range fits {
		if circumstances := totals[i] - harms[i]; admitted[i] && circumstances > 0 {
			// A geometric mean, since a race needs both: neither a loss nor a failover is one.
			fits[i] = math.Pow(harms[i]+harmFloor, harmShare) * math.Pow(circumstances, 1-harmShare) / bar
		}
	}
	return fits
}

// sums adds up what terms are worth to each description, and their weights.
func (r *Ranker) sums(terms []mention) (harms, totals []float64, length float64) {
	harms, totals = make([]float64, len(r.descriptions)), make([]float64, len(r.descriptions))
	for _, term := range terms {
		uses := r.uses[term.term]
		if len(uses) == 0 {
			term.weight *= strangeMass
		}
		length += term.weight
		for _, use := range uses {
			totals[use.description] += term.weight * use.worth
			if term.isHarm {
				harms[use.description] += term.weight * use.worth
			}
		}
	}
	return harms, totals, length
}

// telling returns the words that did most for a description, without those that a chosen phrase holds.
func (r *Ranker) telling(terms []mention, description int) (words []string) {
	var gains []mention
	for _, term := range terms {
		for _, use := range r.uses[term.term] {
			if use.description == description && term.shown != "" {
				term.weight *= use.worth
				gains = append(gains, term)
			}
		}
	}
	slices.SortStableFunc(gains, func(a, b mention) int { return cmp.Compare(b.weight, a.weight) })
	for _, term := range gains {
		holds := func(chosen string) bool {
			return strings.Contains(strings.ToLower(chosen), strings.ToLower(term.shown))
		}
		if len(words) < mostWords && !slices.ContainsFunc(words, holds) {
			words = append(words, term.shown)
		}
	}
	return words
}
