package vshard

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

const strayID = "vshard-stray-rows"

var strayRows = &detectors.Detector{ID: strayID, System: timeline.Vshard, Doc: strayDoc, Run: runStray}

type strayFacts struct {
	Replicaset string            `json:"replicaset,omitempty" redact:"host"`
	RowCount   int               `json:"row_count,omitempty"`
	BucketIDs  []vshard.BucketID `json:"bucket_ids"`
	Rows       []rowFact         `json:"rows,omitempty"`
}

const (
	strayCaution = "Do not delete these rows yet, and do not move their buckets back here: a key that exists on both sides fails the transfer."
	strayRemoval = "Remove the stray rows with vshard.storage.bucket_delete_garbage(id) on their master."
	straySettle  = "Settle the keys that the script leaves alone or sets apart: their stray rows may be the only copy."
	strayCompare = "Compare each row with the bucket's owner, and write what is missing there through a router."
)

func runStray(pass *detectors.Pass) {
	for _, c := range clustersIn(pass) {
		decided := len(c.sets) > 0
		for _, set := range c.sets {
			decided = set.checkStrays(pass, audits(pass)[c]) && decided
		}
		if !decided && !audits(pass)[c].hasStrays() {
			c.reportRefusedBuckets(pass)
		}
		if len(c.sets) == 0 {
			pass.Unchecked("%s: nothing from its storages", c)
		}
	}
}

func (a *audit) hasStrays() bool {
	return slices.ContainsFunc(a.sets, func(set *replicaset) bool { return a.strays[set] != nil && len(a.strays[set].rows) > 0 })
}

// checkStrays reports the rows whose bucket has no tuple in _bucket, and whether
// the files could show them. Those of a sent or garbage bucket only wait for the collector.
func (r *replicaset) checkStrays(pass *detectors.Pass, a *audit) (decided bool) {
	if doubt := r.rowsDoubt(); doubt != "" {
		pass.Unchecked("%s", doubt)
		return false
	}
	s := a.strays[r]
	if len(s.rows) > 0 {
		pass.Report(s.finding(a))
	}
	pass.CheckedOn(detectors.WAL, s.in.Node)
	switch successor := first(r.silentSuccessors(), func(in *instance) bool { return a.holdsStrays[in] }); {
	case !s.byMaster():
		pass.Unchecked("no xlogs known to be from the master of %s", r)
	case successor != nil && len(s.rows) == 0:
		pass.Unchecked("no log of %s, which holds rows of buckets that it does not have, and may be master by now", successor.Name)
	case s.in.ledger.Start.Position() > 0 && slices.ContainsFunc(s.in.ledger.ShardedSpaces(), func(space *wal.Space) bool { return !space.InSnapshots() }):
		pass.Unchecked("%s: snapshots do not hold the rows of vinyl spaces", s.in.Name)
	default:
		return true
	}
	return false
}

// strays is the stray rows of one instance.
type strays struct {
	in      *instance
	rows    []markedRow
	buckets map[vshard.BucketID]bool
	direct  bool // an instance took one of them while it did not own the bucket
}

func (s *strays) byMaster() bool {
	return s.in == s.in.set.final.in && s.in.set.final.byMaster() && !s.in.set.mayHaveUnseenMaster()
}

func (s *strays) add(h *keyHistory, e *bucket.Entry, w *write) {
	s.rows, s.buckets[h.bucket] = append(s.rows, markedRow{e.Mark, h.fact()}), true
	s.direct = s.direct || w.Own() && w.purpose == applied && w.in.ledger.StatusAt(h.bucket, w.Position).Discarded()
}

func (s *strays) id() string {
	return detectors.NewID(strayID, s.in.set.id, len(s.rows), sortedIDs(s.buckets))
}

// keys returns those of the rows that their bucket's owner lacks.
func (s *strays) keys(a *audit) []*harmedKey {
	return a.keysIn(func(k *harmedKey) bool { return slices.Contains(k.strayOn, s.in) })
}

func (s *strays) finding(a *audit) detectors.Finding {
	in, set, ids := s.in, s.in.set, sortedIDs(s.buckets)
	var spaces []string
	for _, row := range s.rows {
		spaces = append(spaces, row.Space)
	}
	spaces = slices.Compact(spaces)
	facts := &strayFacts{Replicaset: set.key(), RowCount: len(s.rows), BucketIDs: ids, Rows: listed(s.rows)}
	// A replica that only ever followed shows a state that its master had. A former master may not.
	f := &draft{detectors.Finding{
		ID: s.id(), Verdict: verdictOf(s.byMaster() || !in.ledger.LastOwn.At.Known() && in.ledger.LastRow.At.Known()), Facts: facts,
		Title: fmt.Sprintf("%s holds %s of buckets that it does not have", in.Name, phrase.Count(len(s.rows), "row")),
		Impact: fmt.Sprintf("%s %s, %s. Routers cannot reach these rows, and garbage collection will never remove them.",
			phrase.Agree(len(spaces), "Space", "Spaces"), phrase.Some(spaces, 4), namedBuckets(ids)),
		Data: examples(facts.Rows), ToConfirm: []string{"the xlogs and the newest snapshot of the master of " + set.String()},
	}}
	keys := s.keys(a)
	s.advise(f, a, keys)
	if cause := first(a.doublings, func(d *doubling) bool {
		return d.proof > unproven && d.stale != nil && d.stale.set == set && slices.ContainsFunc(d.ids(), func(id vshard.BucketID) bool { return s.buckets[id] })
	}); cause != nil {
		f.Follows = cause.id()
	}
	oldest := inWriteOrder(s.rows)[0]
	s.cite(f, oldest)
	if sent := first(keys, func(k *harmedKey) bool { return k.story.lossCause == sentWithout }); sent != nil {
		sending := sent.story.sending
		f.Impact += fmt.Sprintf(" %s had sent bucket %d away before another master's writes to it arrived.", sending.author(), sent.bucket)
		f.cite(sending.At, fmt.Sprintf("%s began to send bucket %d away without those writes", sending.author(), sent.bucket))
	}
	row := bucketRow(in.Name, ids, func(vshard.BucketID) (detectors.Condition, string) { return detectors.AtRisk, "rows without a bucket" })
	f.Picture = &detectors.Picture{Shape: detectors.Gaps, Caption: "The buckets whose rows lie on a storage that does not have them.", Axis: "bucket id", Rows: []detectors.PictureRow{row}}
	if oldest.At.Time.Known() {
		f.States = []detectors.State{{Node: in.Name, Label: "holds stray rows", From: oldest.At.Time, Faulty: true}}
	}
	f.suggestHistory(oldest.Bucket)
	return f.finish()
}

func (s *strays) advise(f *draft, a *audit, keys []*harmedKey) {
	f.Severity, f.Cautions, f.Actions = detectors.Divergence, []string{strayCaution}, []string{strayCompare, strayRemoval}
	compared := !slices.ContainsFunc(sortedIDs(s.buckets), func(id vshard.BucketID) bool { return a.unjudged[id] || !a.holdings[id].sure })
	switch {
	case len(keys) > 0:
		if countGone(keys) > 0 {
			f.Severity = detectors.DataLoss
		}
		f.Actions, f.Commands, f.Restores = []string{salvageAdvice, straySettle, strayRemoval}, []detectors.Command{a.salvageCommand()}, a.restores(keys)
		if !compared {
			f.Actions[1] = strayCompare
		}
	case compared:
		f.Severity, f.Cautions, f.Actions = detectors.Degraded, nil, []string{strayRemoval}
		f.Impact += " The owners have these rows or later ones, but a transfer back here would fail on their keys."
	}
	if s.direct {
		f.Actions = append(f.Actions, "Find the writer that bypasses the router.")
	}
}

func (s *strays) cite(f *draft, oldest markedRow) {
	in, id := s.in, oldest.Bucket
	switch dropped := in.ledger.Last(id); {
	case dropped == nil || !dropped.Replayed():
		f.cite(oldest.At, fmt.Sprintf("%s has this row of bucket %d, and no tuple for that bucket in _bucket", in.Name, id))
	case dropped.Seen.Covers(oldest.Row):
		written := f.cite(oldest.At, fmt.Sprintf("%s has this row of bucket %d", in.Name, id))
		f.cite(dropped.At, "the bucket was then removed there, and the row was not", written)
	default:
		removed := f.cite(dropped.At, fmt.Sprintf("bucket %d was removed from %s", id, in.Name))
		f.cite(oldest.At, "this row of that bucket came there afterwards", removed)
	}
	if owner := first(in.set.cluster.sets, func(set *replicaset) bool { return set.holds(id) }); owner != nil {
		f.cite(owner.final.place(id), fmt.Sprintf("routers look for bucket %d on %s", id, owner.holder()))
	}
}

// reportRefusedBuckets suspects stray rows where a bucket could not be received
// over a duplicate key, which is the only trace that they leave in a log.
func (c *cluster) reportRefusedBuckets(pass *detectors.Pass) {
	for _, in := range c.storages() {
		run := in.log.errors[vshard.ReceiveFailed]
		if run == nil {
			continue
		}
		ids := sortedIDs(run.buckets)
		f := &draft{detectors.Finding{
			ID: detectors.NewID(strayID, in.set.id, ids), Severity: detectors.Degraded, Verdict: detectors.Suspected,
			Title:    "a storage may hold rows of buckets that it does not have",
			Impact:   bucketSentence(ids) + " They cannot be moved: the destination already has one of their keys.",
			Cautions: []string{strayCaution}, Actions: []string{strayCompare, strayRemoval}, Facts: &strayFacts{BucketIDs: ids},
			Caveats:   []string{"A key that the application uses in two buckets gives the same error."},
			ToConfirm: []string{"the xlogs and the newest snapshot of the destination's master"},
		}}
		f.cite(run.buckets[ids[0]].first, fmt.Sprintf("bucket %d was refused over a duplicate key", ids[0]))
		f.suggestHistory(ids[0])
		pass.Report(f.finish())
		return
	}
}
