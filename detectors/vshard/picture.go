package vshard

import (
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
)

const maxMarks = 200 // writes drawn in one row of a picture

// marks keeps an even sample of the times of any number of writes.
type marks struct {
	times        []int64
	seen, stride int
}

func (m *marks) add(t timeline.Time) {
	if m.stride = max(m.stride, 1); m.seen%m.stride == 0 {
		m.times = append(m.times, int64(t))
	}
	if m.seen++; len(m.times) > maxMarks {
		kept := m.times[:0]
		for i := 0; i < len(m.times); i += 2 {
			kept = append(kept, m.times[i])
		}
		m.times, m.stride = kept, 2*m.stride
	}
}

func (c *cluster) findEnd() (t timeline.Time) {
	for _, in := range c.instances {
		logged := in.Coverage().To
		if t = max(t, logged); in.ledger != nil {
			t = max(t, in.ledger.LastRow.At.Time)
		}
	}
	return t
}

// band appends a stretch of time to a row of a picture, unless it is empty.
func band(row *detectors.PictureRow, from, to timeline.Time, condition detectors.Condition, label string) {
	if from.Known() && to > from {
		row.Bands = append(row.Bands, detectors.Band{From: int64(from), To: int64(to), Condition: condition, Label: label})
	}
}

// leadIn returns where a picture of a stretch begins: a little before it.
func leadIn(from, to timeline.Time) timeline.Time {
	return from.Add(-max(to.Sub(from)/4, time.Second))
}

// bucketRow draws sorted buckets as bands along their ids.
func bucketRow(label string, ids []vshard.BucketID, condition func(vshard.BucketID) (detectors.Condition, string)) detectors.PictureRow {
	row := detectors.PictureRow{Label: label}
	for _, id := range ids {
		next := detectors.Band{From: int64(id), To: int64(id) + 1}
		next.Condition, next.Label = condition(id)
		if last := len(row.Bands) - 1; last >= 0 && row.Bands[last].To == next.From && row.Bands[last].Label == next.Label {
			row.Bands[last].To = next.To
		} else {
			row.Bands = append(row.Bands, next)
		}
	}
	return row
}

// drawHarm shows each master's buckets, and those of them that lack writes.
func (a *audit) drawHarm() *detectors.Picture {
	worst := map[vshard.BucketID]outcome{}
	for _, k := range a.harmed {
		worst[k.bucket] = max(worst[k.bucket], k.outcome)
	}
	condition := func(id vshard.BucketID) (detectors.Condition, string) {
		switch f, harmed := worst[id]; {
		case !harmed:
			return detectors.Intact, "no write is missing"
		case f == gone:
			return detectors.Missing, "lacks writes"
		case f == differs:
			return detectors.Conflicting, "the copies differ"
		default:
			return detectors.AtRisk, "may lack writes"
		}
	}
	picture := &detectors.Picture{Shape: detectors.Gaps, Caption: "The buckets of each replicaset at the end.", Axis: "bucket id"}
	for _, set := range a.sets {
		if set.final != nil {
			picture.Rows = append(picture.Rows, bucketRow(set.holder(), set.final.ids(vshard.Status.Owned), condition))
		}
	}
	if ownerless := slices.DeleteFunc(sortedIDs(worst), func(id vshard.BucketID) bool { return len(a.holdings[id].owners) > 0 }); len(ownerless) > 0 {
		picture.Rows = append(picture.Rows, bucketRow("no master", ownerless, condition))
	}
	return picture
}
