package xlog

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

const (
	maxSamples = 512
	maxRuns    = 256
	origins    = len(timeline.VClock{})
)

// digester fills in what a file keeps of its replicated rows. It sees each row
// before the file's End includes it.
type digester struct {
	file *timeline.WALFile
	// Of each origin, the number from 1 of its latest digest and run.
	digest, run [origins]int
	writer      timeline.ReplicaID // of the latest write
	sampleMask  timeline.LSN

	keys           wal.KeyWriters
	severalWriters bool
}

func (d *digester) add(row *timeline.Row) {
	if row.Origin == 0 {
		return
	}
	file := d.file
	if row.LSN <= file.End[row.Origin] {
		file.Repeats++
		return
	}
	content := wal.ContentHash(row)
	d.addToDigest(row, content)
	if row.LSN&d.sampleMask == 0 {
		d.addSample(row, content)
	}
	file.Waits = file.Waits || wal.Waits(row)
	if wal.IsWrite(row) {
		d.addToRun(row)
		d.addKey(row)
	} else if row.Type == timeline.Nop { // it may stand for a conflict that was skipped
		d.keys.GiveUp()
	} else if request, ok := wal.SynchroOf(row); ok {
		d.addQueueRow(row, request)
	}
}

func (d *digester) finish() {
	hashes, apart := d.keys.Encode()
	keys := &d.file.Keys
	keys.Apart, keys.Size, keys.Hashes = apart, len(hashes), func() []byte { return hashes }
}

func (d *digester) addToDigest(row *timeline.Row, content uint64) {
	file, number := d.file, &d.digest[row.Origin]
	if *number == 0 || file.Digests[*number-1].To+1 != row.LSN || row.LSN%timeline.DigestRows == 0 {
		file.Digests = append(file.Digests, timeline.Digest{Origin: row.Origin, From: row.LSN})
		*number = len(file.Digests)
	}
	digest := &file.Digests[*number-1]
	const oddMultiplier = 0x9e3779b97f4a7c15
	mixed := (content ^ uint64(row.LSN)) * oddMultiplier
	digest.To = row.LSN
	digest.Sum += (mixed ^ mixed>>32) * oddMultiplier
}

func (d *digester) addSample(row *timeline.Row, content uint64) {
	file := d.file
	file.Samples = append(file.Samples, timeline.Sample{Origin: row.Origin, LSN: row.LSN, Time: row.Time, Content: content})
	if len(file.Samples) > maxSamples {
		d.sampleMask = d.sampleMask<<1 | 1
		file.Samples = slices.DeleteFunc(file.Samples, func(sample timeline.Sample) bool { return sample.LSN&d.sampleMask != 0 })
	}
}

func (d *digester) addToRun(row *timeline.Row) {
	file, number := d.file, &d.run[row.Origin]
	if d.writer != row.Origin {
		if d.writer = row.Origin; *number == 0 || len(file.Runs) < maxRuns {
			file.Runs = append(file.Runs, timeline.Run{Origin: row.Origin, First: row.Mark()})
			*number = len(file.Runs)
		} else {
			file.Runs[*number-1].Mixed = true
		}
	}
	file.Runs[*number-1].Last = row.Mark()
}

// addKey costs a replica set with a single writer nothing.
func (d *digester) addKey(row *timeline.Row) {
	if keys := &d.file.Keys; !d.severalWriters {
		if keys.FirstWriter == row.Origin || keys.FirstWriter == 0 && d.file.Start.Replicated().Sum() == d.file.Start[row.Origin] {
			keys.FirstWriter, keys.AloneUpTo = row.Origin, row.LSN
			return
		}
		d.severalWriters = true
	}
	if !wal.IsSystem(row.Space) && !row.Local {
		d.keys.Add(row)
	}
}

func (d *digester) addQueueRow(row *timeline.Row, request wal.Synchro) {
	file := d.file
	if last := len(file.Queue) - 1; last >= 0 && row.Type == timeline.Confirm && file.Queue[last].Type == timeline.Confirm && file.Queue[last].Owner == request.Owner {
		file.Queue = file.Queue[:last]
	}
	file.Queue = append(file.Queue, timeline.QueueRow{
		RowMark: row.Mark(), Type: row.Type, Origin: row.Origin,
		Owner: request.Owner, Target: request.LSN, Term: request.Term, Before: file.End,
	})
}
