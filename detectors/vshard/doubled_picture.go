package vshard

import (
	"cmp"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// draw adds the roles and the picture of who owned the buckets when.
func (d *doubling) draw(f *draft, h *harm) {
	if d.stale == nil {
		return
	}
	left := d.began()
	f.addTerms(d.stale, left, append(d.others(), d.stale.set)...)
	if !left.Known() {
		f.Picture = d.drawDumps()
		return
	}
	end := d.cluster.end
	var wrote timeline.Time
	if o := d.example(); o != nil && !o.witness.logged {
		wrote = d.firstSign(o).Time
	}
	doubledFrom, doubledTo := max(left, wrote), cmp.Or(d.ended(), end)
	if t := d.stale.termAfter(doubledFrom); t != nil && d.cause != reactivated && d.cause != madeByHand && (t.at.Time < doubledFrom || !wrote.Known()) {
		doubledFrom = max(left, t.at.Time)
	}
	if len(d.overlaps) == 0 && d.episode != nil && d.episode.after != nil {
		doubledTo = d.episode.after.first.Time
	}
	buckets := phrase.Count(d.count, "bucket")

	source := detectors.PictureRow{Label: d.stale.set.String()}
	band(&source, leadIn(left, end), left, detectors.Intact, "owns "+buckets)
	band(&source, doubledFrom, doubledTo, detectors.Conflicting, "stale copy on "+d.stale.Name)
	f.States = append(f.States, detectors.State{Node: d.stale.Name, Label: "owns " + buckets + " that had left", From: doubledFrom, To: doubledTo, Faulty: true})

	destination := detectors.PictureRow{Label: d.destinationLabel()}
	band(&destination, left, doubledFrom, detectors.Intact, "owns them")
	band(&destination, doubledFrom, doubledTo, detectors.Conflicting, "moved copy")
	band(&destination, doubledTo, end, detectors.Intact, "owns them")
	for _, set := range d.others() {
		if set.master != nil {
			f.States = append(f.States, detectors.State{Node: set.master.Name, Label: "owns the moved copy", From: left, To: end})
		}
	}
	caption := "Both replicasets own the same buckets where the bands overlap."
	if h.stale != nil {
		source.Marks, caption = h.stale.times(), "Both replicasets own the same buckets where the bands overlap; the marks are writes to each copy."
	}
	if h.moved != nil {
		destination.Marks = h.moved.times()
	}
	f.Picture = &detectors.Picture{Shape: detectors.Ownership, Caption: caption, Axis: "time", Rows: []detectors.PictureRow{source, destination}}
}

func (d *doubling) destinationLabel() string {
	var names []string
	for _, set := range d.others() {
		names = append(names, set.String())
	}
	if len(names) == 0 {
		return "another replicaset"
	}
	return phrase.Some(names, 2)
}

// drawDumps shows by bucket id what has no time.
func (d *doubling) drawDumps() *detectors.Picture {
	if len(d.overlaps) == 0 {
		return nil
	}
	doubled := map[vshard.BucketID]bool{}
	for _, o := range d.overlaps {
		doubled[o.bucket] = true
	}
	picture := &detectors.Picture{Shape: detectors.Gaps, Caption: "The buckets that each side has active; some are on both.", Axis: "bucket id"}
	for _, set := range append([]*replicaset{d.stale.set}, d.others()...) {
		picture.Rows = append(picture.Rows, bucketRow(set.final.in.Name, set.final.ids(vshard.Status.Owned), func(id vshard.BucketID) (detectors.Condition, string) {
			if doubled[id] {
				return detectors.Conflicting, "doubled"
			}
			return detectors.Intact, "active"
		}))
	}
	return picture
}
