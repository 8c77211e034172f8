package tarantool

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/replication"
	"github.com/replforensics/replforensics/timeline/wal"
)

func (p *pairing) note(keys *keySet, why suspect) {
	p.inexact = p.inexact || keys.guessed || keys.cut
	if keys.guessed && why.unsent && p.unnamed == nil {
		p.unnamed = &why
	}
	for _, key := range keys.sorted() {
		p.noteKey(key, why)
	}
}

func (p *pairing) noteKey(key spaceKey, why suspect) bool {
	known, ok := p.suspects[key]
	switch {
	case ok:
		// What a node skipped says nothing of a key that the other has rewritten.
		if r, rewritten := why.cause.(*rewriting); rewritten {
			if start, forced := known.cause.(forcedStart); forced && start.node != r.receiver.Node {
				known.cause = r
			}
		}
		known.unsent = known.unsent || why.unsent
		p.suspects[key] = known
	case len(p.suspects) < maxKeys:
		p.suspects[key] = why
	default:
		p.inexact = true
		return false
	}
	return true
}

func (p *pairing) suspectLosses() {
	for _, l := range p.set.review().losses {
		if !l.mayHarm() {
			continue
		}
		holds := func(h *wal.History) bool {
			return slices.ContainsFunc(l.holders, func(holder holding) bool { return holder.History == h })
		}
		if holds(p.other) && !holds(p.own) {
			p.note(&l.lostKeys, suspect{l, true})
		}
		if holds(p.other) != holds(p.own) && !p.set.gone(p.other) {
			p.note(&l.atRisk, suspect{l, true})
		}
		if l.outcome == "" {
			continue
		}
		if l.absent().Rows() > 0 && l.author == p.own.Node {
			p.ownLimit[l.Origin] = p.own.End[l.Origin]
		} else if l.absent().Rows() > 0 && l.author == p.other.Node && !p.other.Superseded {
			p.otherLimit[l.Origin] = p.other.End[l.Origin]
		}
	}
}

func (p *pairing) suspectMissingTails() {
	s := p.set
	for _, sp := range s.splits() {
		if sides := []*timeline.Node{sp.old.node, sp.next.node}; sp.proven && slices.Contains(sides, p.own.Node) && slices.Contains(sides, p.other.Node) {
			p.note(&sp.atRisk, suspect{sp, true})
			if p.ownLimit = p.own.End; !s.gone(p.other) && p.own.Earlier == p.own.End {
				p.otherLimit = p.other.End
			}
		}
	}
	for _, st := range s.missingTails() {
		switch {
		case st.files != p.other || p.own.Node != s.master():
		case st.hasSignature():
			p.ownLimit[st.Origin] = max(p.own.End[st.Origin], st.From-1)
			p.note(&st.atRisk, suspect{st, true})
			if st.cause == writtenOnReplica && s.writesOnAlone(st.author) {
				p.suspectUnfollowed()
			}
		case st.blocksCopy(), st.cause == linkStopped && slices.ContainsFunc(s.present(), s.StoppedOnConflict):
			p.ownLimit[st.Origin] = p.own.End[st.Origin]
			p.note(&st.atRisk, suspect{concurrency{}, true})
			if s.writesBeside(p.other.Node) {
				p.suspectUnfollowed()
			}
		}
	}
}

// writesOnAlone reports whether a replica has stopped following the master, and has written later than that one. Its copy may be the one that serves.
func (s *replicaSet) writesOnAlone(replica *timeline.Node) bool {
	link, wrote := s.EndingOf(replica).LinkTo(s.master()), s.lastActed(replica)
	return link != nil && link.State == replication.Stopped && wrote > link.Failure.At.Time && wrote > s.lastActed(s.master()).Add(-replica.Margin(s.master()))
}

// writesBeside reports whether a node is a second master that has stopped following, and wrote as late as the master as far as clocks tell.
func (s *replicaSet) writesBeside(node *timeline.Node) bool {
	return !s.EndingOf(node).ReadOnly && s.StoppedOnConflict(node) && s.lastActed(node) > s.lastActed(s.master()).Add(-node.Margin(s.master()))
}

// suspectUnfollowed takes the keys of the rows that the other copy lacks.
func (p *pairing) suspectUnfollowed() {
	var keys keySet
	for _, rows := range beyond(p.other.End) {
		p.set.collectKeys(&keys, p.own, rows)
	}
	p.otherLimit = p.other.End
	p.note(&keys, suspect{concurrency{}, true})
}

// suspectLateRows takes the keys of rows that reached a copy after it had begun to write itself. Their author's
// xlogs would show with what they raced; without those, any of them may have come to two copies in another order.
func (p *pairing) suspectLateRows() {
	s := p.set
	for _, origin := range s.Writers() {
		for _, h := range []*wal.History{p.own, p.other} {
			if origin == h.Node.ReplicaID || !s.receivedWhileWriting(h.Node, origin) {
				continue
			}
			first := h.Held(h.Node.ReplicaID)
			late := wal.Span{Origin: origin, To: h.End[origin]}
			late.From = 1 + s.ownLSNAt(h.FileWith(wal.RowID{Origin: first.Origin, LSN: first.From}), origin, wal.RowID{Origin: first.Origin, LSN: first.From})
			if !slices.ContainsFunc(s.authors[origin], func(author *wal.History) bool { return author.Held(origin).Within(late).Rows() > 0 }) {
				var keys keySet
				s.collectKeys(&keys, h, late)
				p.note(&keys, suspect{cause: concurrency{}})
			}
		}
	}
}

func (p *pairing) suspectDropped() {
	for _, sides := range [][2]*wal.History{{p.own, p.other}, {p.other, p.own}} {
		if d := p.set.forcedStartOf(sides[0].Node); d != nil && !p.set.gone(sides[0]) {
			var keys keySet
			for _, rows := range p.set.droppedBy(sides[0]) {
				p.set.collectKeys(&keys, sides[1], rows)
			}
			keys.guessed = false // what the rows do not name, the snapshots may
			p.note(&keys, suspect{cause: *d})
		}
	}
}

func (p *pairing) suspectOverlaps() {
	var keys keySet
	for id := range p.set.overlaps().found {
		keys.add(id.spaceKey)
	}
	keys.cut = p.set.overlaps().tooMany
	p.note(&keys, suspect{cause: concurrency{}})
}

// suspectRows takes the keys of different rows under one LSN.
func (p *pairing) suspectRows() {
	for _, origin := range p.set.Writers() {
		shared := p.own.Held(origin).Within(p.other.Held(origin))
		if shared.Rows() > p.compared.Rows() {
			p.compared = shared
		}
		p.suspectRowsIn(shared)
	}
}

func (p *pairing) suspectRowsIn(shared wal.Span) {
	s, origin := p.set, shared.Origin
	var changes [2]*rewriting
	var changed [2]keySet
	var others keySet
	for _, rows := range wal.Unproven(p.own, p.other, shared) {
		for a, b := range wal.Pairs(s.input, p.own, p.other, rows) {
			if sameRow(a.Row, b.Row) || sameRow(b.Row, a.Row) {
				continue
			}
			histories, cursors, author := [2]*wal.History{p.own, p.other}, [2]*wal.Cursor{a, b}, 0
			if p.other.Node.ReplicaID == origin || p.own.Node.ReplicaID != origin && a.Row.Type == timeline.Nop {
				author = 1
			}
			keys := &others
			if s.mayBeRewritten(cursors[author].Row, cursors[1-author].Row) {
				if changes[author] == nil {
					changes[author] = &rewriting{
						author: histories[author], receiver: histories[1-author], first: [2]wal.CitedRow{cursors[author].Cite(), cursors[1-author].Cite()},
					}
				}
				keys = &changed[author]
				changes[author].add(cursors[1-author].Row)
			}
			s.collectKey(keys, a.Row)
			s.collectKey(keys, b.Row)
		}
	}
	for side, change := range changes {
		if change != nil {
			p.note(&changed[side], suspect{cause: change})
		}
	}
	p.note(&others, suspect{})
}

func (r *rewriting) add(received *timeline.Row) {
	if r.rows, r.last = r.rows+1, received.LSN; received.Type == timeline.Nop {
		r.skipped++
	}
}
