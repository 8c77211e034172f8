package wording

import (
	_ "embed"
	"math"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
)

//go:embed ordinary.txt
var ordinaryProblems string

const (
	saturation = 3.0 // BM25's k1
	lengthBias = 0.3 // BM25's b

	// Of the parts of a description, against its symptoms.
	summaryWeight   = 2.0
	mechanismWeight = 0.7
)

// anySystem has the ordinary problems that are not particular to one product.
const anySystem timeline.System = "any"

// Ranker is safe for concurrent use.
type Ranker struct {
	descriptions []description // the signatures first
	signatures   int
	uses         map[string][]use // by term
}

// description is a signature, or an ordinary problem if it has no detector.
type description struct {
	system   timeline.System
	detector *detectors.Detector
}

// use is what a term is worth to one description.
type use struct {
	description int
	worth       float64
}

// NewRanker learns the descriptions of signatures.
func NewRanker(signatures []*detectors.Detector) *Ranker {
	ranker := &Ranker{signatures: len(signatures), uses: map[string][]use{}}
	var counts []termCounts
	for _, signature := range signatures {
		terms := termCounts{}
		terms.add(signature.ID+"\n\n"+signature.Doc.Summary, summaryWeight)
		terms.add(signature.Doc.Symptoms, 1)
		terms.add(signature.Doc.Mechanism, mechanismWeight)
		ranker.descriptions, counts = append(ranker.descriptions, description{signature.System, signature}), append(counts, terms)
	}
	for system, problems := range sections(ordinaryProblems) {
		for problem := range strings.SplitSeq(strings.TrimSpace(problems), "\n\n") {
			terms := termCounts{}
			terms.add(problem, 1)
			ranker.descriptions, counts = append(ranker.descriptions, description{system: timeline.System(system)}), append(counts, terms)
		}
	}

	usualLength := 0.0
	for _, terms := range counts[:len(signatures)] {
		usualLength += float64(len(terms)) / float64(len(signatures))
	}
	for i, terms := range counts {
		damping := saturation * (1 - lengthBias + lengthBias*float64(len(terms))/usualLength)
		for term, count := range terms {
			ranker.uses[term] = append(ranker.uses[term], use{i, count * (1 + saturation) / (count + damping)})
		}
	}
	all := float64(len(counts))
	for _, uses := range ranker.uses {
		rarity := math.Log(1+all/float64(len(uses))) / math.Log(1+all)
		for i := range uses {
			uses[i].worth *= rarity
		}
	}
	return ranker
}

type termCounts map[string]float64

func (c termCounts) add(text string, weight float64) {
	for _, fields := range sentences(text) {
		for _, mention := range language().read(fields).mentions {
			c[mention.term] += weight
		}
	}
}
