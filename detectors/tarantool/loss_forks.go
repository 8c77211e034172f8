package tarantool

import (
	"cmp"
	"math"
	"time"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// A row is inverted if a witness wrote it before its author did. That proves
// something only by a margin that jitter between two clocks cannot explain.
const (
	clearInversion = 500 * time.Millisecond
	faintInversion = 10 * time.Millisecond
)

// forks compares each author's rows with every other copy of them.
func (r *lossReview) forks() (clues []clue) {
	for _, origin := range r.set.Writers() {
		authors := r.set.authors[origin]
		for i, author := range authors {
			authored := wal.Span{Origin: origin, From: 1, To: math.MaxInt64}
			if i+1 < len(authors) { // the id went to a new node
				authored.To = authors[i+1].Start()[origin]
			}
			for _, witness := range r.set.Histories {
				if witness != author {
					f := &forkFinder{set: r.set, author: author, witness: witness, origin: origin, offset: wal.OffsetOf(author, witness)}
					clues = append(clues, f.search(authored)...)
					r.rewritten[[2]*wal.History{author, witness}] += f.rewritten
				}
			}
		}
	}
	return clues
}

// fork is a run of an author's LSNs that a witness holds with other content or too early.
type fork struct {
	wal.Span
	file      *timeline.WALFile // the author's latest xlog within the run
	restarted timeline.Time     // its first row
	usual     time.Duration     // the witness's delay before the run

	differingFrom timeline.LSN  // where the run starts if times are left aside
	lastDiffering timeline.LSN  // beyond what a trigger can do
	margin        time.Duration // of the clearest inversion
	rewritten     bool          // a row differs as under a trigger, but is inverted
	measured      bool          // earlier rows gave the usual delay
	returned      bool          // later rows show the usual delay again
	afterCopy     bool          // the witness wrote it after the author's files end
}

// forkFinder walks through the rows that an author and a witness share.
type forkFinder struct {
	set             *replicaSet
	author, witness *wal.History
	origin          timeline.ReplicaID

	offset    wal.Offset
	usual     time.Duration // the least that the witness's time of a row has exceeded the author's
	measured  bool
	forks     []*fork
	rewritten int64
}

// search reads only where the digests differ, where the author opens an xlog, and where a fork goes on.
func (f *forkFinder) search(authored wal.Span) (clues []clue) {
	leads := wal.Leads(f.author, f.witness)
	if f.usual = f.offset.Lowest; !f.offset.Known { // the lowest makes the fewest rows look early
		f.usual = f.correction()
	}
	least := map[timeline.LSN]time.Duration{} // of the sampled leads, by range
	for _, lead := range leads {
		number := lead.Row.LSN / timeline.DigestRows
		if known, ok := least[number]; lead.Row.Origin == f.origin && (!ok || lead.By < known) {
			least[number] = lead.By
		}
	}
	opens := map[timeline.LSN]bool{}
	for _, file := range f.author.Xlogs {
		opens[(file.Start[f.origin]+1)/timeline.DigestRows] = true
	}
	unread := wal.Span{Origin: f.origin} // neighbouring ranges are read in one go
	for rows, same := range wal.Ranges(f.author, f.witness, authored) {
		number := rows.From / timeline.DigestRows
		if !same || opens[number] {
			unread.From, unread.To = cmp.Or(unread.From, rows.From), rows.To
			continue
		}
		f.compareRows(unread)
		unread = wal.Span{Origin: f.origin}
		if last := f.lastFork(); last != nil && last.To+1 == rows.From {
			f.compareRows(rows)
		} else if lead, ok := least[number]; ok {
			f.takeAsUsual(lead)
		}
	}
	f.compareRows(unread)
	for _, found := range f.forks {
		if c, ok := f.clueOf(found); ok {
			clues = append(clues, c)
		}
	}
	return clues
}

// correction is how far the witness's clock is taken to be ahead, by all that the input shows.
func (f *forkFinder) correction() time.Duration {
	return f.witness.Node.Clock.Offset - f.author.Node.Clock.Offset
}

func (f *forkFinder) takeAsUsual(delay time.Duration) {
	if last := f.lastFork(); last != nil && delay >= last.usual-clearInversion {
		last.returned = true
	}
	f.usual, f.measured = min(f.usual, delay), true
}

func (f *forkFinder) lastFork() *fork {
	if len(f.forks) == 0 {
		return nil
	}
	return f.forks[len(f.forks)-1]
}

func (f *forkFinder) compareRows(rows wal.Span) {
	for a, w := range wal.Pairs(f.set.input, f.author, f.witness, rows) {
		delay := w.Row.Time.Sub(a.Row.Time)
		same := sameRow(a.Row, w.Row)
		differs := !same && !f.set.mayBeRewritten(a.Row, w.Row)
		threshold := clearInversion
		if !same {
			threshold = faintInversion
		}
		inverted := a.Row.Time.Known() && w.Row.Time.Known() && delay < f.usual-threshold && f.existedBeforeRestart(a, w)
		switch {
		case differs || inverted:
			f.extend(a, w, differs, !same && !differs, max(0, f.usual-delay))
			continue
		case !same:
			f.rewritten++
		}
		if last := f.lastFork(); last != nil && last.To+1 == a.Row.LSN && a.Row.Time < last.restarted.Add(-clearInversion) {
			last.blameClock() // the author's clock was set back to where it belongs
		}
		f.takeAsUsual(delay)
	}
}

// existedBeforeRestart reports whether an early row of the witness fits a
// loss: it continues a run that began with one of the author's xlogs, and is
// older than that file. If it is newer, a clock has stepped.
func (f *forkFinder) existedBeforeRestart(a, w *wal.Cursor) bool {
	if a.Row.LSN == a.File.Start[f.origin]+1 {
		return true
	}
	last := f.lastFork()
	if last == nil || last.file != a.File {
		return false
	}
	older := w.Row.Time.Add(-last.usual) <= last.restarted
	if !older && last.To+1 == a.Row.LSN && w.Row.Time.Sub(a.Row.Time) < last.usual-clearInversion {
		last.blameClock()
	}
	return older && (last.margin > 0 || last.lastDiffering > 0)
}

// blameClock takes back all that rested on times.
func (k *fork) blameClock() {
	k.From, k.To, k.margin, k.rewritten = max(k.From, k.differingFrom), k.lastDiffering, 0, false
}

func (f *forkFinder) extend(a, w *wal.Cursor, differs, rewritten bool, margin time.Duration) {
	last, first := f.lastFork(), a.File.Start[f.origin]+1
	if last == nil || last.file != a.File && last.To+1 < first {
		last = &fork{Span: wal.Span{Origin: f.origin, From: first, To: 0}, usual: f.usual, measured: f.measured}
		// The author's files may then be from before the loss, and show no restart at all.
		if last.afterCopy = differs && w.Row.Time.Add(-f.usual) > f.author.LastWrite(); last.afterCopy {
			last.From = a.Row.LSN
		}
		f.forks = append(f.forks, last)
	}
	if last.file != a.File {
		last.file, last.restarted = a.File, a.Row.Time
	}
	last.To, last.returned = a.Row.LSN, false
	last.margin, last.rewritten = max(last.margin, margin), last.rewritten || rewritten
	if differs {
		last.differingFrom, last.lastDiffering = cmp.Or(last.differingFrom, first), a.Row.LSN
	}
}

func (f *forkFinder) clueOf(k *fork) (c clue, ok bool) {
	if !f.offset.Known && k.lastDiffering > 0 {
		k.blameClock()
	}
	c = clue{Span: k.Span, author: f.author.Node, witness: f.witness.Node, holder: f.witness, proven: k.lastDiffering > 0, afterCopy: k.afterCopy}
	if !c.proven {
		c.clockMargin = k.margin
		var lag time.Duration // rows that came on time look early beside those that did not
		if f.offset.MayBeLag {
			lag = max(0, k.usual-f.correction())
		}
		c.proven = f.offset.Known && k.measured && k.margin > clearInversion+lag && (k.returned || k.rewritten)
		// Nothing shows a restart before the oldest xlog, so there clocks alone are not enough.
		if k.Rows() == 0 || !k.measured && (!k.returned || k.file == f.author.Xlogs[0]) {
			return c, false
		}
	}
	if end := f.author.End[f.origin]; k.To == end {
		// The author has not yet reached the end of what it lost.
		for w := range f.witness.RowsIn(f.set.input, wal.Span{Origin: f.origin, From: end + 1, To: math.MaxInt64}) {
			if w.Row.Time.Add(-k.usual) > k.restarted {
				break
			}
			c.To = w.Row.LSN
		}
	}
	return c, true
}

// sameRow reports whether a witness holds what the author wrote. A receiver
// encodes queue requests anew, and gets a local row of old versions as a NOP.
func sameRow(authors, witnesses *timeline.Row) bool {
	if authors.Local && witnesses.Type == timeline.Nop {
		return true
	}
	return authors.Type == witnesses.Type && !wal.IsWrite(authors) || wal.SameRequest(authors, witnesses)
}

// mayBeRewritten reports whether a receiver could have turned the author's row
// into its own: a NOP skips it, and a before_replace trigger leaves a whole
// tuple or a deletion under the same key.
func (s *replicaSet) mayBeRewritten(authors, witnesses *timeline.Row) bool {
	if witnesses.Type == timeline.Nop {
		return true
	}
	if !wal.IsWrite(authors) || !wal.IsWrite(witnesses) || len(witnesses.Ops) > 0 || authors.Space != witnesses.Space {
		return false
	}
	a, exactA := s.schema.KeyOf(authors)
	w, exactW := s.schema.KeyOf(witnesses)
	return a == w || exactA != exactW
}
