// Package interval finds the items of a long list that overlap a range of times or LSNs.
package interval

import (
	"cmp"
	"iter"
)

// List holds items that each span a closed range. It answers in the order of adding, and in
// logarithmic time if that is roughly the order of the ranges, as in a log. The zero value is empty.
type List[K cmp.Ordered, T any] struct {
	items []T
	// levels[0] has the range of each item. An entry of a higher level spans fanOut of the level below.
	levels [][]bounds[K]
}

type bounds[K cmp.Ordered] struct{ from, to K }

const fanOut = 8

// Of lists items in their order.
func Of[K cmp.Ordered, T any](items []T, rangeOf func(T) (from, to K)) *List[K, T] {
	list := &List[K, T]{}
	for _, item := range items {
		from, to := rangeOf(item)
		list.Add(from, to, item)
	}
	return list
}

// At lists items that each lie at one point.
func At[K cmp.Ordered, T any](items []T, pointOf func(T) K) *List[K, T] {
	return Of(items, func(item T) (from, to K) { return pointOf(item), pointOf(item) })
}

// Add appends an item.
func (l *List[K, T]) Add(from, to K, item T) {
	at := len(l.items)
	l.items = append(l.items, item)
	for level := 0; ; level, at = level+1, at/fanOut {
		if level == len(l.levels) {
			l.levels = append(l.levels, nil)
			if level > 0 { // the new top spans the old one
				l.levels[level] = append(l.levels[level], l.levels[level-1][0])
			}
		}
		if entries := l.levels[level]; at < len(entries) {
			entries[at] = bounds[K]{min(entries[at].from, from), max(entries[at].to, to)}
		} else {
			l.levels[level] = append(entries, bounds[K]{from, to})
		}
		if at == 0 && level == len(l.levels)-1 {
			return
		}
	}
}

// Overlapping yields the items that begin at or before to, and end at or after from. l may be nil.
func (l *List[K, T]) Overlapping(from, to K) iter.Seq[T] { return l.search(bounds[K]{from, to}, false) }

// Backward is Overlapping, last item first.
func (l *List[K, T]) Backward(from, to K) iter.Seq[T] { return l.search(bounds[K]{from, to}, true) }

// First returns the first item that Overlapping would yield.
func (l *List[K, T]) First(from, to K) (item T, found bool) {
	return l.Find(from, to, func(T) bool { return true })
}

// Last returns the last such item.
func (l *List[K, T]) Last(from, to K) (none T, found bool) {
	for item := range l.Backward(from, to) {
		return item, true
	}
	return none, false
}

// Find is First among the items that fit.
func (l *List[K, T]) Find(from, to K, fits func(T) bool) (none T, found bool) {
	for item := range l.Overlapping(from, to) {
		if fits(item) {
			return item, true
		}
	}
	return none, false
}

// Any reports whether Find finds one.
func (l *List[K, T]) Any(from, to K, fits func(T) bool) bool {
	_, found := l.Find(from, to, fits)
	return found
}

func (l *List[K, T]) search(wanted bounds[K], backward bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		if l != nil && len(l.items) > 0 {
			l.visit(len(l.levels)-1, 0, wanted, backward, yield)
		}
	}
}

func (l *List[K, T]) visit(level, at int, wanted bounds[K], backward bool, yield func(T) bool) (more bool) {
	if entries := l.levels[level]; at >= len(entries) || entries[at].from > wanted.to || entries[at].to < wanted.from {
		return true
	}
	if level == 0 {
		return yield(l.items[at])
	}
	for child := range fanOut {
		if backward {
			child = fanOut - 1 - child
		}
		if !l.visit(level-1, at*fanOut+child, wanted, backward, yield) {
			return false
		}
	}
	return true
}
