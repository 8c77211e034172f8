// Package phrase words counts, lists and ranges the same way in every report.
package phrase

import (
	"fmt"
	"slices"
	"strings"
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Count is "1 row" or "2 rows". The noun must take a plain "s".
func Count[N integer](n N, noun string) string {
	return fmt.Sprintf("%d %s", n, Agree(n, noun, noun+"s"))
}

// Agree picks the word that goes with a count: Agree(n, "is", "are").
func Agree[N integer](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// List is "a", "a and b" or "a, b and c".
func List(items []string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Some is List, but names at most limit items: "a, b and 7 more".
func Some(items []string, limit int) string {
	if len(items) > limit {
		items = append(slices.Clip(items[:limit]), fmt.Sprintf("%d more", len(items)-limit))
	}
	return List(items)
}

// Span is "5" or "5–9", both ends included.
func Span[N integer](from, to N) string {
	if from == to {
		return fmt.Sprintf("%d", from)
	}
	return fmt.Sprintf("%d–%d", from, to)
}

// Ranges folds numbers into at most limit spans: "1–150, 200 and 31 more".
func Ranges[N integer](numbers []N, limit int) string {
	sorted := slices.Compact(slices.Sorted(slices.Values(numbers)))
	var spans []string
	for len(sorted) > 0 && len(spans) < limit {
		run := 1
		for run < len(sorted) && sorted[run] == sorted[run-1]+1 {
			run++
		}
		spans, sorted = append(spans, Span(sorted[0], sorted[run-1])), sorted[run:]
	}
	if len(sorted) > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(spans, ", "), len(sorted))
	}
	return strings.Join(spans, ", ")
}

// Distinct drops repeats and keeps the order.
func Distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}
