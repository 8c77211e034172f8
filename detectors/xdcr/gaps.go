package xdcr

import (
	"fmt"
	"strconv"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// seqnoRanges is a range for each of some vBuckets.
type seqnoRanges map[xdcr.VB]xdcr.Range

func (ranges seqnoRanges) total() (total xdcr.Seqno) {
	for _, r := range ranges {
		total += r.To - r.From
	}
	return total
}

// pairs is the form that facts have: [from, to] for (from, to].
func (ranges seqnoRanges) pairs() map[xdcr.VB][2]xdcr.Seqno {
	pairs := make(map[xdcr.VB][2]xdcr.Seqno, len(ranges))
	for vb, r := range ranges {
		pairs[vb] = [2]xdcr.Seqno{r.From, r.To}
	}
	return pairs
}

// summary is "3585 seqnos in 136 vBuckets (0–2, 5–7 and 131 more)".
func (ranges seqnoRanges) summary() string {
	return phrase.Count(ranges.total(), "seqno") + " in " + vbList(sortedVBs(ranges))
}

// first returns the lowest vBucket, as an example.
func (ranges seqnoRanges) first() (xdcr.VB, xdcr.Range) {
	vb := sortedVBs(ranges)[0]
	return vb, ranges[vb]
}

// others ends a claim about the first vBucket.
func (ranges seqnoRanges) others() string {
	if len(ranges) < 2 {
		return ""
	}
	return fmt.Sprintf("; %d more %s a gap too", len(ranges)-1, phrase.Agree(len(ranges)-1, "has", "have"))
}

// picture draws each range above the seqnos that are not in doubt.
func (ranges seqnoRanges) picture(caption, axis string, condition detectors.Condition, label string) *detectors.Picture {
	picture := &detectors.Picture{Shape: detectors.Gaps, Caption: caption, Axis: axis}
	for _, vb := range sortedVBs(ranges) {
		from, to := int64(ranges[vb].From)+1, int64(ranges[vb].To)+1
		row := detectors.PictureRow{Label: "vb " + strconv.Itoa(int(vb))}
		if from > 1 {
			row.Bands = append(row.Bands, detectors.Band{From: 1, To: from, Condition: detectors.Intact, Label: "replicated"})
		}
		if to > from {
			row.Bands = append(row.Bands, detectors.Band{From: from, To: to, Condition: condition, Label: label})
		}
		picture.Rows = append(picture.Rows, row)
	}
	return picture
}

type gapFacts struct {
	VBCount    int                       `json:"gap_vb_count,omitzero"`
	SeqnoTotal xdcr.Seqno                `json:"gap_seqno_total,omitzero"`
	Gaps       map[xdcr.VB][2]xdcr.Seqno `json:"gaps,omitempty"`
}

func (ranges seqnoRanges) facts() gapFacts {
	return gapFacts{len(ranges), ranges.total(), ranges.pairs()}
}
