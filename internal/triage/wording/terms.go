package wording

import (
	"slices"
	"strings"
	"unicode"
)

const (
	denialReach = 4 // words after a denial that it applies to
	pairReach   = 3 // terms after a term that it is paired with
)

// word is one word of a sentence, or one part of an identifier.
type word struct {
	meaning
	shown  string // as written; the whole identifier for a part of one
	isPart bool
}

// mention is one occurrence of a term.
type mention struct {
	term   string
	weight float64
	isHarm bool
	shown  string // empty for a pair, whose terms speak for it
}

// weights favours the terms that the thesaurus knows to matter. Other roles weigh nothing.
var weights = map[role]float64{harm: 1, event: 1.5, thing: 1, unlisted: 0.7}

const (
	identifierWeight = 1.5 // it is rarely used by chance
	partWeight       = 0.5 // a factor on the words within an identifier
	pairWeight       = 0.6 // a factor on the product of two terms' weights
)

// sentence is the terms of one sentence, and the products that it names.
type sentence struct {
	mentions []mention
	products []string
	words    int
}

// sentences cuts text at full stops and blank lines.
func sentences(text string) (all [][]string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		fields := strings.Fields(paragraph)
		for len(fields) > 0 {
			longest := fields[:min(len(fields), longPassage)]
			end := 1 + slices.IndexFunc(longest, func(field string) bool {
				return strings.ContainsAny(field[len(field)-1:], ".!?")
			})
			if end == 0 {
				end = len(longest)
			}
			all, fields = append(all, fields[:end]), fields[end:]
		}
	}
	return all
}

func (l *lexicon) read(fields []string) sentence {
	read := sentence{words: len(fields)}
	var clause []word
	var plain []mention
	endClause := func() {
		plain, clause = append(plain, l.mentionsIn(clause)...), clause[:0]
	}
	for _, field := range fields {
		if strings.Contains(field, "://") {
			continue
		}
		for _, name := range strings.FieldsFunc(apostrophes.Replace(field), isSeparator) {
			lower, parts := strings.ToLower(name), splitIdentifier(name)
			if len(parts) > 1 {
				if _, listed := l.words[stem(lower)]; listed || l.products[lower] != "" {
					parts = []string{lower}
				} else {
					read.mentions = append(read.mentions, mention{term: strings.Join(parts, ""), weight: identifierWeight, shown: name})
				}
			}
			if named := l.productOf(lower, parts); named != "" {
				read.products = append(read.products, named)
			}
			for _, part := range parts {
				switch found := l.lookUp(part); found.role {
				case skipped:
				case pause:
					endClause()
				default:
					clause = append(clause, word{found, name, len(parts) > 1})
				}
			}
		}
		if strings.ContainsAny(field[len(field)-1:], ",;:") {
			endClause()
		}
	}
	endClause()
	read.mentions = append(append(read.mentions, plain...), pairs(plain)...)
	return read
}

var apostrophes = strings.NewReplacer("n't", "nt", "n’t", "nt", "'s", "", "’s", "")

func isSeparator(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }

func (l *lexicon) productOf(name string, parts []string) string {
	for _, candidate := range []string{name, strings.TrimSuffix(name, "s")} {
		if named := l.products[candidate]; named != "" {
			return named
		}
	}
	for _, part := range parts {
		if named := l.products[part]; named != "" {
			return named
		}
	}
	return ""
}

// splitIdentifier returns the words of snake_case or CamelCase in lower case, without digits or single letters.
func splitIdentifier(name string) (parts []string) {
	letters, start := []rune(name), 0
	cut := func(end, next int) {
		if end-start > 1 {
			parts = append(parts, strings.ToLower(string(letters[start:end])))
		}
		start = next
	}
	for i, letter := range letters {
		switch {
		case !unicode.IsLetter(letter):
			cut(i, i+1)
		case i == start || !unicode.IsUpper(letter):
		case unicode.IsLower(letters[i-1]), i+2 < len(letters) && unicode.IsLower(letters[i+1]): // "VBTasks", but not "LSNs"
			cut(i, i)
		}
	}
	cut(len(letters), 0)
	return parts
}

// mentionsIn returns the terms of a clause's phrases and words, in order.
func (l *lexicon) mentionsIn(clause []word) (found []mention) {
	deniedUntil := 0
	add := func(m meaning, at, length int) {
		next := mention{m.term, weights[m.role], m.role == harm, shown(clause[at : at+length])}
		if at < deniedUntil && (m.role == harm || m.role == event) {
			next.term, next.shown, next.isHarm = "no "+next.term, "no "+next.shown, false
		}
		if clause[at].isPart {
			next.weight *= partWeight
		}
		if next.weight > 0 && (len(found) == 0 || found[len(found)-1].term != next.term) {
			found = append(found, next)
		}
	}
	for at, current := range clause {
		denies := current.role == denial
		if denies {
			deniedUntil = 0
		}
		for _, candidate := range l.phrases[current.term] {
			if length := matchLength(candidate.terms, clause[at:]); length > 0 {
				add(candidate.meaning, at, length)
				denies = denies && candidate.role != harm // "never arrived" tells of a harm
			}
		}
		if add(current.meaning, at, 1); denies {
			deniedUntil = at + 1 + denialReach
		}
	}
	return found
}

// shown leaves out the middle of a phrase, where a customer's own names may stand.
func shown(words []word) string {
	first, last := words[0].shown, words[len(words)-1].shown
	switch {
	case first == last:
		return first
	case len(words) == 2:
		return first + " " + last
	default:
		return first + " … " + last
	}
}

// matchLength returns how many words at the start of a clause spell a phrase, or 0.
func matchLength(terms []string, clause []word) int {
	if terms[0] == gapMark {
		for gap := range min(maxGap+1, len(clause)) {
			if rest := matchLength(terms[1:], clause[gap:]); rest > 0 {
				return gap + rest
			}
			if clause[gap].role == denial {
				break
			}
		}
		return 0
	}
	switch {
	case len(clause) == 0 || clause[0].term != terms[0]:
		return 0
	case len(terms) == 1:
		return 1
	}
	if rest := matchLength(terms[1:], clause[1:]); rest > 0 {
		return 1 + rest
	}
	return 0
}

// pairs joins terms that stand close together, in either order: "bucket" and
// "doubled" mean more side by side than a page apart.
func pairs(mentions []mention) (found []mention) {
	for i, first := range mentions {
		for _, second := range mentions[i+1 : min(len(mentions), i+1+pairReach)] {
			if first.term != second.term {
				term := min(first.term, second.term) + "+" + max(first.term, second.term)
				found = append(found, mention{term: term, weight: pairWeight * first.weight * second.weight, isHarm: first.isHarm || second.isHarm})
			}
		}
	}
	return found
}
