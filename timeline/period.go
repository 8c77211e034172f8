package timeline

import "cmp"

// Period is a stretch of the common timeline, both ends included. An unknown end is open.
type Period struct{ From, To Time }

// Overlaps reports whether the periods share an instant.
func (p Period) Overlaps(other Period) bool {
	return (!p.To.Known() || p.To >= other.From) && (!other.To.Known() || other.To >= p.From)
}

// Touches reports whether p has any of the time from first to last. What has no
// time is only in the period that is open at both ends.
func (p Period) Touches(first, last Time) bool {
	return p == Period{} || first.Known() && last >= p.From && (!p.To.Known() || first <= p.To)
}

// Widen returns the shortest period that holds p and other. It takes an
// unknown end for none, so that the zero period widens to other.
func (p Period) Widen(other Period) Period {
	return Period{min(cmp.Or(p.From, other.From), cmp.Or(other.From, p.From)), max(p.To, other.To)}
}

// String reads "from 2026-01-02T03:04:05.000Z to …", less the open ends.
func (p Period) String() string {
	switch {
	case p.From.Known() && p.To.Known():
		return "from " + p.From.String() + " to " + p.To.String()
	case p.From.Known():
		return "after " + p.From.String()
	case p.To.Known():
		return "before " + p.To.String()
	}
	return "at any time"
}
