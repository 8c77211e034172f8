package logtext

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"slices"

	"github.com/replforensics/replforensics/internal/catalog"
	"github.com/replforensics/replforensics/parsers/scan"
)

// marks are those of all logs, the weak ones included. Text without any is spared the search for records.
var strongMarks, marks = func() (strong, all []string) {
	for _, log := range catalog.Logs {
		strong, all = append(strong, log.Marks...), slices.Concat(all, log.Marks, log.WeakMarks)
	}
	return strong, all
}()

// markStarts has the three bytes at offsets 0 and 1 of each mark, so that a search may take two bytes at a step.
var markStarts = func() (starts [1 << 14]bool) {
	for _, mark := range marks {
		padded := []byte(mark + " ")
		starts[trigramAt(padded)], starts[trigramAt(padded[1:])] = true, true
	}
	return starts
}()

func trigramAt(text []byte) uint32 { return binary.LittleEndian.Uint32(text) << 8 * 0x9e3779b1 >> 18 }

// FirstMark returns where text first has a word that known records have, or -1.
func FirstMark(text []byte) int {
	for at := 0; at < len(text); at += 2 {
		if at+4 <= len(text) && !markStarts[trigramAt(text[at:])] {
			continue
		}
		for start := max(0, at-1); start <= at; start++ {
			for _, mark := range marks {
				if mark[0] == text[start] && scan.HasPrefix(text[start:], mark) {
					return start
				}
			}
		}
	}
	return -1
}

var timeOfDay = regexp.MustCompile(`\d\d:\d\d:\d\d`)

// ResemblesLog reports whether many lines at the start of a text have a time and the words of a known log.
func ResemblesLog(text []byte) bool {
	const reach, fewest, share = 64 << 10, 5, 4
	const longestLine = 1 << 10 // an export may have all its rows on one
	lines, alike := 0, 0
	for whole := range bytes.Lines(text[:min(len(text), reach)]) {
		for line := range slices.Chunk(whole, longestLine) {
			lines++
			if slices.ContainsFunc(strongMarks, func(mark string) bool { return scan.Contains(line, mark) }) && timeOfDay.Match(line) {
				alike++
			}
		}
	}
	return alike >= fewest && share*alike >= lines
}
