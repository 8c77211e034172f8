package vshard

import (
	"iter"
	"slices"
	"sort"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

// term is a wal.Term in which vshard called the instance its master.
type term struct {
	at       timeline.Place // its first sign
	promoted bool           // at is a promotion, so it was no master before
	until    timeline.Time  // the demotion, or the last sign of life of the process
	open     bool           // the log ends within it
}

// end cites the term's first line for the time of its end.
func (t *term) end() timeline.Place {
	return timeline.Place{Node: t.at.Node, Source: t.at.Source, Line: t.at.Line, Time: t.until}
}

// vshardRoles shows wal.Terms only vshard's word on who is master. To be
// writable is not enough: under Cartridge's all_rw every replica is.
type vshardRoles struct {
	*detectors.Pass
	cluster *cluster
}

func (v vshardRoles) Events(node *timeline.Node, kinds ...timeline.Kind) iter.Seq[timeline.Event] {
	return func(yield func(timeline.Event) bool) {
		if at := v.cluster.instances[node].log.firstAct; at.Known() && !yield(timeline.Event{Place: at, Payload: vshard.RoleTaken{Master: true}}) {
			return
		}
		for event := range v.Pass.Events(node, kinds...) {
			switch event.Payload.(type) {
			case tarantool.ModeSet, tarantool.RaftRole, tarantool.LeaderChanged:
			default:
				if !yield(event) {
					return
				}
			}
		}
	}
}

func (r *replicaset) readTerms(pass *detectors.Pass) {
	for _, set := range wal.Sets(nodesOf(r.instances)) {
		terms := set.Terms(vshardRoles{pass, r.cluster})
		for _, node := range set.Nodes {
			r.cluster.instances[node].takeTerms(terms.Of(node))
		}
	}
	for _, in := range r.instances {
		for _, t := range in.terms {
			in.endAtSuccessor(t)
		}
	}
}

// endAtSuccessor counts a term only until another member's promotion, if a hole in the log may hide the demotion.
func (in *instance) endAtSuccessor(t *term) {
	if in.Coverage().Unbroken(t.at, t.end()) {
		return
	}
	for _, other := range in.set.instances {
		next := first(other.termsAfter(t.at.Time), func(next *term) bool { return next.promoted && next.at.Time > t.at.Time })
		if other != in && next != nil && next.at.Time < t.until {
			t.until = next.at.Time
		}
	}
}

func (in *instance) takeTerms(terms []wal.Term) {
	signs, starts := in.lastSigns(), map[timeline.Place]bool{}
	for _, at := range in.log.starts {
		starts[at] = true
	}
	for _, t := range terms {
		if t.Began.Line == 0 {
			in.writing = append(in.writing, timeline.Period{From: t.From, To: t.To})
			continue
		}
		found := &term{at: t.Began, promoted: t.Began != in.log.firstAct, until: t.To, open: !t.Ended.Known()}
		switch {
		case found.open:
			if found.until = max(t.From, in.Coverage().To); in.ledger != nil {
				found.until = max(found.until, in.ledger.LastRow.At.Time)
			}
		case starts[t.Ended]: // it was killed, and so logged no demotion
			found.until = t.From
			if before, _ := slices.BinarySearch(signs, t.To); before > 0 {
				found.until = max(t.From, signs[before-1])
			}
		}
		in.terms = append(in.terms, found)
	}
}

// lastSigns returns, in order, the last record and the last row of each of the instance's processes and files.
func (in *instance) lastSigns() (times []timeline.Time) {
	times = replication.LastRecords(in.Node)
	for _, file := range in.WAL {
		times = append(times, file.Last.Add(-in.Clock.Offset))
	}
	slices.Sort(times)
	return times
}

// currentTerm returns the term that the instance's log ends in, or nil.
func (in *instance) currentTerm() *term {
	if len(in.terms) > 0 && in.terms[len(in.terms)-1].open {
		return in.terms[len(in.terms)-1]
	}
	return nil
}

// isLoggedAsMaster reports whether the log ends in a term, with no hole that could hide its end.
func (in *instance) isLoggedAsMaster() bool {
	t := in.currentTerm()
	return t != nil && in.wouldLogRoleAfter(t.at.Time)
}

// termsAfter returns the instance's terms that reach beyond a time.
func (in *instance) termsAfter(t timeline.Time) []*term {
	return in.terms[sort.Search(len(in.terms), func(i int) bool { return in.terms[i].until >= t }):]
}

// termAfter returns the first of them, or nil.
func (in *instance) termAfter(t timeline.Time) *term {
	if terms := in.termsAfter(t); len(terms) > 0 {
		return terms[0]
	}
	return nil
}

// neverMaster reports whether vshard's log runs from the start of a process to
// the instance's last own row, and has no promotion.
func (in *instance) neverMaster() bool {
	if len(in.terms) > 0 || !in.log.storage || in.ledger == nil || !in.ledger.FirstOwn.At.Known() {
		return false
	}
	log := in.Coverage()
	return log.Starts && log.Covers(timeline.Period{From: in.ledger.FirstOwn.At.Time, To: in.ledger.LastOwn.At.Time})
}

// lastActed returns when the instance last wrote as master or was promoted.
func (in *instance) lastActed() (t timeline.Time) {
	if in.ledger != nil && !in.neverMaster() {
		t = in.ledger.LastOwn.At.Time
	}
	if len(in.terms) > 0 {
		t = max(t, in.terms[len(in.terms)-1].at.Time)
	}
	return t
}

// leadOver compares a time of the instance with one of another.
func (in *instance) leadOver(t timeline.Time, other *instance, than timeline.Time) lead {
	return in.set.cluster.lead(timeline.Place{Node: in.Node, Time: t}, timeline.Place{Node: other.Node, Time: than})
}

// actedAfter reports whether the instance was master later than another. A master that is killed may
// write until moments before its successor's promotion, so within the clocks' margin the later promotion decides.
func (in *instance) actedAfter(other *instance) bool {
	mine, theirs := in.lastActed(), other.lastActed()
	later, earlier := in.leadOver(mine, other, theirs), other.leadOver(theirs, in, mine)
	if a, b := in.currentTerm(), other.currentTerm(); a != nil && b != nil && !later.certain() && !earlier.certain() && later.by.Abs() < settlingTime {
		later = in.leadOver(a.at.Time, other, b.at.Time)
	}
	return later.positive()
}

// lastMaster returns the instance that was master at the end, or nil if the
// input does not show one.
func (r *replicaset) lastMaster() (master *instance) {
	for _, in := range r.instances {
		if in.dump.role() == vshard.Master && !in.dump.old && (master == nil || in.dumpedBuckets() > master.dumpedBuckets()) {
			master = in
		}
	}
	if master != nil {
		return master
	}
	for _, in := range r.instances {
		if in.lastActed().Known() && !in.resigned() && (master == nil || in.actedAfter(master)) {
			master = in
		}
	}
	// One that resigned may have written on after its successor's promotion, which then is a term that began later.
	if master == nil || slices.ContainsFunc(r.instances, func(in *instance) bool {
		current := master.currentTerm()
		return in.actedAfter(master) && (current == nil || len(in.terms) == 0 || in.leadOver(in.terms[len(in.terms)-1].at.Time, master, current.until).positive())
	}) {
		return nil
	}
	return master
}

// wouldLogRoleAfter reports whether the instance's log would show each change of its role after a time.
// A replica may log nothing for long, so the end of its log is no gap.
func (in *instance) wouldLogRoleAfter(t timeline.Time) bool {
	log := in.Coverage()
	_, holed := log.HoleAfter(t)
	return log.HasLog() && !holed && (log.From <= t || len(in.log.starts) > 0)
}

// resigned reports whether the instance is known to be no master any more.
func (in *instance) resigned() bool {
	if in.dump.role() == vshard.Replica && !in.dump.old {
		return true
	}
	if len(in.terms) > 0 {
		if last := in.terms[len(in.terms)-1]; !last.open && in.lastActed() <= last.until.Add(settlingTime) {
			return true
		}
	}
	// It has since followed another instance, whose files are not in the input.
	l := in.ledger
	return l != nil && in.currentTerm() == nil && l.LastForeign.At.Time > l.LastOwn.At.Time && in.set.member(l.LastForeign.Row.Origin) == nil
}
