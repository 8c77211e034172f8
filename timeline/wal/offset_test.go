package wal

import (
	"testing"
	"time"

	"github.com/replforensics/replforensics/timeline"
)

func TestOffsetOf(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	of := func(origin timeline.ReplicaID, at, by time.Duration) Lead {
		return Lead{Row: RowID{Origin: origin}, At: timeline.Time(at), By: by}
	}
	for name, c := range map[string]struct {
		rows []Lead
		want Offset
	}{
		"one burst":              {[]Lead{of(1, 0, s), of(1, ms, s)}, Offset{}},
		"catching up":            {[]Lead{of(1, 0, 900*ms), of(1, 300*ms, 600*ms), of(1, 600*ms, 300*ms)}, Offset{}},
		"one row with no delay":  {[]Lead{of(1, 0, s), of(1, 300*ms, s), of(1, 2*s, ms)}, Offset{Known: true}},
		"an even lag":            {[]Lead{of(1, 0, 3*s), of(1, s, 3*s)}, Offset{Known: true, By: 3 * s, Lowest: 3 * s, MayBeLag: true}},
		"the first lags evenly":  {[]Lead{of(2, 0, -3*s), of(2, s, -3*s)}, Offset{Known: true, By: -3 * s, Lowest: -3 * s, MayBeLag: true}},
		"rows of a third node":   {[]Lead{of(3, 0, -s), of(3, s, -s)}, Offset{Known: true, By: -s, Lowest: -s, MayBeLag: true}},
		"rows that come early":   {[]Lead{of(1, 0, -995*ms), of(1, 300*ms, -s)}, Offset{Known: true, By: -s, Lowest: -s}},
		"a lead in both ways":    {[]Lead{of(1, 0, s), of(2, s, s)}, Offset{Known: true, By: s, Lowest: s}},
		"a clock that was reset": {[]Lead{of(1, 0, -s), of(1, 300*ms, -s), of(1, s, 0)}, Offset{Known: true, Lowest: -s}},
	} {
		if got := offsetOf(c.rows, 1, 2); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
