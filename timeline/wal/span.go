package wal

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// Origins is the number of components of a vclock.
const Origins = len(timeline.VClock{})

// RowID names one row across a replica set.
type RowID struct {
	Origin timeline.ReplicaID
	LSN    timeline.LSN
}

// IDOf returns a row's name.
func IDOf(row *timeline.Row) RowID { return RowID{row.Origin, row.LSN} }

func (id RowID) String() string { return fmt.Sprintf("%d:%d", id.Origin, id.LSN) }

// Span is the rows of one origin between two LSNs, both included.
type Span struct {
	Origin   timeline.ReplicaID
	From, To timeline.LSN
}

// SpanIn returns the rows of an origin that an xlog stands for.
func SpanIn(file *timeline.WALFile, origin timeline.ReplicaID) Span {
	return Span{origin, file.Start[origin] + 1, file.End[origin]}
}

// Rows returns the length of s.
func (s Span) Rows() timeline.LSN {
	if s.To == 0 {
		return 0
	}
	return max(0, s.To-s.From+1)
}

// Has reports whether a row lies in s.
func (s Span) Has(id RowID) bool { return id.Origin == s.Origin && s.From <= id.LSN && id.LSN <= s.To }

// Within cuts s down to the LSNs of other.
func (s Span) Within(other Span) Span {
	return Span{s.Origin, max(s.From, other.From), min(s.To, other.To)}
}

// CoveredBy reports whether one of some spans has all rows of s.
func (s Span) CoveredBy(spans []Span) bool {
	return slices.ContainsFunc(spans, func(other Span) bool { return other.Within(s) == s })
}

func (s Span) String() string { return "LSN " + phrase.Span(s.From, s.To) }

// Bounds makes spans, and what embeds one, items of an interval.List.
func (s Span) Bounds() (from, to timeline.LSN) { return s.From, s.To }
