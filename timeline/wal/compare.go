package wal

import (
	"iter"

	"github.com/replforensics/replforensics/timeline"
)

// Ranges cuts a span at the borders of the digests, and says of each part
// whether the digests prove that two histories hold the same rows there. It
// reads no row, and leaves out the parts of which either holds none.
func Ranges(a, b *History, rows Span) iter.Seq2[Span, bool] {
	return func(yield func(Span, bool) bool) {
		left, right := a.digestsAround(rows), b.digestsAround(rows)
		for len(left) > 0 && len(right) > 0 {
			number := max(left[0].From, right[0].From) / timeline.DigestRows
			var x, y timeline.Digest
			x, left = sumRange(left, number)
			y, right = sumRange(right, number)
			part := rows.Within(Span{rows.Origin, max(x.From, y.From), min(x.To, y.To)})
			if part.Rows() > 0 && !yield(part, x == y) {
				return
			}
		}
	}
}

// sumRange adds up the digests of one range, and returns those after it.
func sumRange(digests []timeline.Digest, number timeline.LSN) (sum timeline.Digest, rest []timeline.Digest) {
	for ; len(digests) > 0 && digests[0].From/timeline.DigestRows <= number; digests = digests[1:] {
		if d := digests[0]; d.From/timeline.DigestRows == number {
			if sum.From == 0 {
				sum.From = d.From
			}
			sum.To, sum.Sum = max(sum.To, d.To), sum.Sum+d.Sum
		}
	}
	return sum, digests
}

// Unproven returns the stretches of a span in which two histories may hold different rows.
func Unproven(a, b *History, rows Span) (stretches []Span) {
	for part, same := range Ranges(a, b, rows) {
		switch last := len(stretches) - 1; {
		case same:
		case last >= 0 && stretches[last].To+1 == part.From:
			stretches[last].To = part.To
		default:
			stretches = append(stretches, part)
		}
	}
	return stretches
}

// Leads returns how much later b wrote the sampled rows that both hold alike, in a's order.
func Leads(a, b *History) (leads []Lead) {
	onB := map[RowID]timeline.Sample{}
	for _, file := range b.Xlogs {
		for _, sample := range file.Samples {
			onB[RowID{sample.Origin, sample.LSN}] = sample
		}
	}
	for _, file := range a.Xlogs {
		for _, sample := range file.Samples {
			id := RowID{sample.Origin, sample.LSN}
			if other := onB[id]; sample.Time.Known() && other.Time.Known() && other.Content == sample.Content {
				leads = append(leads, Lead{Row: id, At: sample.Time, By: other.Time.Sub(sample.Time)})
			}
		}
	}
	return leads
}
