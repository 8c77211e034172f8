package tarantool

import (
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

func (v *verdict) harm(status detectors.DataStatus, cause any, keyless bool, format string, args ...any) {
	v.harms = append(v.harms, harm{status, cause, fmt.Sprintf(format, args...), keyless})
	v.harmful[cause] = true
}

func (v *verdict) isHarm(cause any) bool { return v.harmful[cause] }

func (v *verdict) findHarms() {
	s := v.set
	for _, st := range s.missingTails() {
		v.judgeTail(st)
	}
	for _, l := range s.review().losses {
		v.judgeLoss(l)
	}
	for _, f := range s.restoredStarts() {
		v.harm(detectors.Lost, f, true, "%s started without at least %s that it had written", f.Node.Name, phrase.Count(f.Rows(), "row"))
	}
	for _, sp := range s.splits() {
		uncompared := !slices.ContainsFunc(v.pairings, func(p *pairing) bool { return p.other.Node == sp.old.node || p.other.Node == sp.next.node }) ||
			s.HistoryOf(sp.old.node) == nil || s.HistoryOf(sp.next.node) == nil
		if sp.proven && (anyProven(v.differencesOf[sp]) || uncompared && !s.replaced(sp.old.node) && !s.replaced(sp.next.node)) {
			v.harm(detectors.Diverged, sp, uncompared, "%s and %s each committed rows that the other rejects", sp.old.node.Name, sp.next.node.Name)
		}
	}
	v.judgeDifferences()
}

func (v *verdict) judgeTail(st *missingTail) {
	master, rows, author := v.set.master().Name, phrase.Count(st.Rows(), "row"), st.author.Name
	switch proven := st.proven() && v.stillHarms(st); {
	case proven && st.cause == writtenOnReplica:
		v.harm(detectors.Diverged, st, st.files == nil || st.atRisk.guessed, "%s will never get %s that its replica %s has written", master, rows, author)
	case proven:
		v.harm(detectors.Lost, st, st.files == nil || st.atRisk.guessed, "%s serves without %s that %s had written", master, rows, author)
	case st.hasSignature() && anyProven(v.differencesOf[st]) && st.blocksCopy():
		v.harm(detectors.Diverged, st, st.atRisk.guessed, "%s lacks %s of %s, and a node that has them has stopped following it", master, rows, author)
	case v.harmsEitherWay(st):
		v.harm(detectors.Diverged, st, st.atRisk.guessed, "%s lacks %s of %s, which are lost if they never arrive, and collide with newer writes if they do", master, rows, author)
	}
}

// judgeDifferences takes the causes that only differing tuples prove to have done harm.
func (v *verdict) judgeDifferences() {
	s := v.set
	for _, d := range v.differences {
		switch d.cause.(type) {
		case *missingTail, *loss, *split, *emptyFolder:
		case lateRow:
			if !v.isHarm(d.cause) {
				v.harm(detectors.Lost, d.cause, false, "%s serves with tuples that older rows have left in place of newer writes", v.own.Name())
			}
		default:
			if !d.proven || v.isHarm(d.cause) {
				continue
			}
			if d.isDroppedBy(s.writingMaster()) && s.forcedStartOf(d.other.Node) == nil {
				v.harm(detectors.Lost, d.cause, false, "%s serves without rows that it skipped under force_recovery", v.own.Name())
			} else {
				v.harm(detectors.Diverged, d.cause, false, "%s and %s hold different tuples, and replication will not mend that", v.own.Name(), d.other.Name())
			}
		}
	}
	for _, node := range s.present() {
		if peer := s.holdsRivalTuple(node); peer != nil && !v.isHarm(concurrency{}) {
			v.harm(detectors.Diverged, concurrency{}, true, "%s and %s hold different tuples under one unique key, and %s has stopped following", node.Name, peer.Name, node.Name)
		}
		if d := s.forcedStartOf(node); d != nil && !v.isHarm(*d) && s.keptRemovedTuple(d).Known() {
			v.harm(detectors.Diverged, *d, true, "%s skipped rows under force_recovery, and has stopped on a tuple that its master no longer had", node.Name)
		}
	}
}

// blocksCopy reports whether a node that holds rows of a missing tail has stopped on a duplicate key from one that lacks them.
func (st *missingTail) blocksCopy() bool {
	s := st.set
	return slices.ContainsFunc(s.present(), func(node *timeline.Node) bool {
		peer := s.holdsRivalTuple(node)
		return peer != nil && s.EndingOf(node).Position[st.Origin] >= st.From && s.EndingOf(peer).Position[st.Origin] < st.From
	})
}

// holdsRivalTuple returns the peer on whose row a node has stopped, if it has rows that the peer lacks.
func (s *replicaSet) holdsRivalTuple(node *timeline.Node) *timeline.Node {
	end := s.EndingOf(node)
	for _, u := range end.Upstreams {
		if !u.StoppedOnDuplicate(end) || s.Spare(u) || s.replaced(u.Peer) {
			continue
		}
		peer, held := s.EndingOf(u.Peer), end.Position
		held[u.Peer.ReplicaID] = 0 // its files may only have been copied earlier
		if peer.Exact && !peer.Position.Covers(held) || s.StoppedOnConflict(u.Peer) && !s.OnlyReads(node) && !s.OnlyReads(u.Peer) {
			return u.Peer
		}
	}
	return nil
}

// stillHarms reports whether later writes have not made up for a missing tail. Without its rows, nothing shows that they have.
func (v *verdict) stillHarms(st *missingTail) bool {
	differences := v.differencesOf[st]
	if st.files == nil || v.own == nil || v.own.Node != v.set.master() {
		return st.files == nil || len(st.atRisk.keys) > 0
	}
	return len(differences) > 0 || st.atRisk.guessed && !v.set.storesBuckets() || st.atRisk.defines && len(st.atRisk.keys) == 0
}

func (v *verdict) judgeLoss(l *loss) {
	s := v.set
	differences := v.differencesOf[l]
	keyless := !anyProven(differences)
	if keyless && l.abandoned() {
		v.harm(detectors.Lost, l, true, "%s lost %s that it had written, and the nodes that held them were rebuilt from it", l.author.Name, phrase.Count(l.Rows(), "row"))
		return
	}
	if !l.mayHarm() || l.outcome == "" && keyless {
		return
	}
	if keyless && (len(differences) == 0 && v.comparedAfter(l) || len(differences) == 0 && l.witnessesGone() || s.replaced(l.author)) {
		return
	}
	lostKey := func(d difference) bool { return l.lostKeys.keys[d.key] || l.lostKeys.guessed || len(l.holders) == 0 }
	if l.author == s.writingMaster() && (keyless || slices.ContainsFunc(differences, lostKey)) {
		v.harm(detectors.Lost, l, keyless, "%s serves without %s that it had written", l.author.Name, phrase.Count(l.Rows(), "row"))
	} else {
		v.harm(detectors.Diverged, l, keyless, "%s lost %s that its peers still hold", l.author.Name, phrase.Count(l.Rows(), "row"))
	}
}

// comparedAfter reports whether the tuples of a loss's author and of a witness were compared in full.
func (v *verdict) comparedAfter(l *loss) bool {
	return slices.ContainsFunc(v.pairings, func(p *pairing) bool {
		witness := p.other
		if witness.Node == l.author && !witness.Superseded {
			witness = p.own
		} else if p.own.Node != l.author {
			return false
		}
		return len(p.doubts) == 0 && (!v.set.gone(witness) && l.absent().Rows() == 0 || !l.lostKeys.guessed) &&
			slices.ContainsFunc(l.clues, func(c clue) bool { return c.witness == witness.Node })
	})
}
