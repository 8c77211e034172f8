package vshard

import (
	"slices"
	"sort"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/bucket"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/wal"
)

// selection picks the tuples that may not be where they belong. The others are
// in buckets that stayed put, on a master that has applied every row of its replicaset in the order written.
func (a *audit) selection(pass *detectors.Pass) bucket.Selection {
	selected := bucket.Selection{Buckets: map[vshard.BucketID]bool{}, Keys: map[wal.Subject]bool{}}
	for _, in := range a.rowSources() {
		l := in.ledger
		if len(l.ShardedSpaces()) == 0 {
			continue
		}
		for id := range l.Populated() {
			if !l.Final(id).Status.Owned() || slices.ContainsFunc(l.Changes(id), func(change *bucket.Change) bool { return change.Peer != "" }) {
				selected.Buckets[id] = true
			}
		}
		for _, key := range l.Reassigned {
			selected.Keys[key] = true
		}
		for _, rows := range in.rowsOutOfStep() {
			selected.AddRows(l, pass, rows)
		}
	}
	for _, d := range a.doublings {
		for _, o := range d.overlaps {
			selected.Buckets[o.bucket] = true
		}
	}
	return selected
}

// rowsOutOfStep returns the rows in the instance's xlogs that the holder of its
// replicaset's rows lacks, or applied after others that their author had not seen.
func (in *instance) rowsOutOfStep() (spans []wal.Span) {
	holder := in.set.rowsHolder()
	for origin, last := range in.ledger.End {
		id := timeline.ReplicaID(origin)
		spans = append(spans, wal.Span{Origin: id, From: holder.ledger.End.Of(id) + 1, To: last})
	}
	if in == holder {
		return spans
	}
	written := slices.DeleteFunc(in.runs(), func(run placedRun) bool { return run.Origin != in.ledger.ID })
	for _, run := range holder.runs() {
		begun := sort.Search(len(written), func(i int) bool { return written[i].First.LSN > run.First.LSN })
		if run.Origin == in.ledger.ID && begun > 0 && (run.Mixed || !written[begun-1].after.Covers(run.after)) {
			spans = append(spans, wal.Span{Origin: run.Origin, From: run.First.LSN, To: run.Last.LSN})
		}
	}
	return spans
}

// placedRun is a run of one origin's writes on an instance.
type placedRun struct {
	timeline.Run
	file  *timeline.WALFile
	after timeline.VClock // the writes of other origins that the instance had applied before it
}

func (in *instance) runs() (runs []placedRun) {
	var applied timeline.VClock
	for _, file := range in.ledger.Xlogs {
		applied = applied.Max(file.Start)
		for _, run := range file.Runs {
			placed := placedRun{run, file, applied}
			placed.after[run.Origin] = 0
			runs, applied[run.Origin] = append(runs, placed), max(applied[run.Origin], run.Last.LSN)
		}
	}
	return runs
}

// ledgersToTrace leaves out the replicas that only repeat what their master's files hold.
func (a *audit) ledgersToTrace() (ledgers []*bucket.Ledger) {
	for _, in := range a.rowSources() {
		holder := in.set.rowsHolder()
		repeats := in != holder && in != in.set.final.in && len(in.terms) == 0 && !in.ledger.LastOwn.At.Known() && holder.ledger.Unbroken &&
			holder.ledger.History.End.Covers(in.ledger.History.End) && in.ledger.History.Start().Covers(holder.ledger.History.Start())
		if !repeats {
			ledgers = append(ledgers, in.ledger)
		}
	}
	return ledgers
}
