package logtext

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/replforensics/replforensics/parsers/scan"
	"github.com/replforensics/replforensics/timeline"
)

// FlawOf says whether the first records of a log, not yet unfolded, read like the
// output of grep or cut, or like a log that someone has shortened. It has no cause if not.
func FlawOf(records []Record) timeline.Flaw {
	switch {
	case HasOmission(records) || slices.ContainsFunc(records, hasGroupsOfGrep) || omitsLines(records):
		return timeline.Flaw{Cause: timeline.Filtered}
	case endInOneColumn(records):
		return timeline.Flaw{Cause: timeline.Cut}
	case allMentionTrouble(records) || allAlike(records):
		return timeline.Flaw{Cause: timeline.Filtered, MayBeChance: true}
	}
	return timeline.Flaw{}
}

// omitsLines asks the grammar of the first record with a header.
func omitsLines(records []Record) bool {
	first := slices.IndexFunc(records, func(r Record) bool { return !r.Headless })
	if first < 0 || records[first].Log().Omits == nil {
		return false
	}
	return records[first].Log().Omits(func(yield func(*timeline.Record) bool) {
		for i := first; i < len(records) && !records[i].IsCut(); i++ {
			if record := &records[i]; record.Grammar == records[first].Grammar && !record.Headless && !yield(&record.Record) {
				return
			}
		}
	})
}

// endInOneColumn reports whether the first lines of several kinds of record are just as long as the longest line.
func endInOneColumn(records []Record) bool {
	const widest, fewestKinds = 2048, 3
	width := 0
	for i := range records {
		for line := range bytes.SplitSeq(records[i].Text, []byte("\n")) {
			if width = max(width, len(line)); width > widest {
				return false
			}
		}
	}
	kinds := map[string]bool{}
	for i := 0; i < len(records) && len(kinds) < fewestKinds; i++ {
		if line, _, _ := bytes.Cut(records[i].Text, []byte("\n")); len(line) == width {
			kinds[kindOf(wordsOf(records[i].Headline()))] = true
		}
	}
	return len(kinds) == fewestKinds
}

// kindOf tells messages apart by how they open.
func kindOf(words [][]byte) string { return string(bytes.Join(words[:min(2, len(words))], nil)) }

// omission is the line between two groups of grep's matches, or one that stands for lines left out.
var omission = regexp.MustCompile(`(?i)^(?:--|[\[(<]? ?(?:\.{3,}|…) ?[\])>]?|\W+(?:snip|cut|skipped|truncated|omitted)\W+|\W*[\d,]+ (?:more |similar )?lines (?:omitted|skipped|removed|truncated|cut)\W*)$`)

// HasOmission reports whether someone has marked a place where lines were left out.
func HasOmission(records []Record) bool {
	for i := range records {
		if endsInOmission(&records[i]) {
			return true
		}
	}
	return false
}

func endsInOmission(r *Record) bool {
	const longest = 48
	tail := r.Text[max(0, len(r.Text)-longest):]
	if r.Headless || bytes.IndexByte(tail, '\n') < 0 {
		return false
	}
	// YAML, which Tarantool applications log, ends in dots too.
	return omission.Match(tail[bytes.LastIndexByte(tail, '\n')+1:]) && !bytes.Contains(r.Text, []byte("---"))
}

// hasGroupsOfGrep finds the line between two groups of matches within a record, as where both lie in stack traces.
func hasGroupsOfGrep(r Record) bool {
	return !r.Headless && scan.Contains(r.Text, "\n--\n") && !scan.Contains(r.Text, "\n---")
}

var trouble = regexp.MustCompile(`(?i)error|warn|fail|exception|fatal`)

// allMentionTrouble knows "grep -i error", which also takes the harmless records that have the word, as a JVM's arguments do.
func allMentionTrouble(records []Record) bool {
	var harmless, severe bool
	for _, record := range records {
		line, _, _ := bytes.Cut(record.Text, []byte("\n"))
		if record.Unfold(); record.Headless || !trouble.Match(line) {
			return false
		}
		severe = severe || record.Level >= timeline.Warn
		// The name of a counter, such as docs_failed, is in every record of a quiet log.
		harmless = harmless || record.Level < timeline.Warn && !bytes.ContainsRune(record.Headline(), '{')
	}
	return harmless && severe
}

// bracketedName is what a quiet log may well repeat in every record.
var bracketedName = regexp.MustCompile(`\[[^\[\] ]*\]`)

// everyday words are shared by a few records in a row of any log.
const everyday = "index indices shard node pipeline cluster"

// allAlike reports whether records, though of several kinds, all share a part of a word or are all warnings and errors.
func allAlike(records []Record) bool {
	const fewestRecords, fewestForEveryday, fewestKinds = 5, 20, 3
	if len(records) < fewestRecords {
		return false
	}
	var shared []string        // parts of words that the logger or the first line of each record has
	spoken := map[string]int{} // in how many messages each opens a word, unlike "ation" or the family of a logger
	kinds, loggers, severe := map[string]bool{}, map[string]bool{}, true
	for i, record := range records {
		record.Unfold()
		line := bytes.ToLower(slices.Concat(record.Logger, []byte(" "), bracketedName.ReplaceAll(record.Headline(), nil)))
		if i == 0 {
			shared = slices.DeleteFunc(partsOfWords(line), func(part string) bool {
				return len(records) < fewestForEveryday && strings.Contains(everyday, part)
			})
		}
		shared = slices.DeleteFunc(shared, func(part string) bool { return !scan.Contains(line, part) })
		if severe = severe && record.Level >= timeline.Warn; record.Starts || !severe && len(shared) == 0 {
			return false
		}
		if record.Level == timeline.Debug || record.Level == timeline.Trace { // these are switched on for one subject
			continue
		}
		words := wordsOf(record.Headline())
		for _, part := range shared {
			if slices.ContainsFunc(words, func(word []byte) bool { return scan.HasPrefix(word, part) }) {
				spoken[part]++
			}
		}
		kinds[kindOf(words)], loggers[string(record.Logger)] = true, true
	}
	sharesWord := slices.ContainsFunc(shared, func(part string) bool { return 2*spoken[part] > len(records) })
	return len(kinds) >= fewestKinds && (severe || sharesWord && len(loggers) >= fewestKinds)
}

// partsOfWords returns each run of five letters, and the words of four: grep finds "recover" in "unrecoverable" too.
func partsOfWords(line []byte) (parts []string) {
	const length, reach = 5, 1024
	for word := range bytes.FieldsFuncSeq(line[:min(len(line), reach)], func(c rune) bool { return !unicode.IsLetter(c) }) {
		for at := 0; at == 0 && len(word) >= length-1 || at+length <= len(word); at++ {
			parts = append(parts, string(word[at:min(at+length, len(word))]))
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

// wordsOf leaves out short words, and the names in brackets that a quiet log may well repeat.
func wordsOf(message []byte) [][]byte {
	const shortest, reach = 4, 400
	depth := 0
	words := bytes.FieldsFunc(bytes.Map(func(c rune) rune {
		switch c {
		case '[':
			depth++
		case ']':
			depth--
		}
		if depth > 0 {
			return ' '
		}
		return unicode.ToLower(c)
	}, message[:min(len(message), reach)]), func(c rune) bool { return !unicode.IsLetter(c) })
	return slices.DeleteFunc(words, func(word []byte) bool { return len(word) < shortest })
}
