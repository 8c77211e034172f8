package salvage

import (
	"slices"

	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/wal"
)

// awaited is rows that must not reach the server after their results have.
type awaited struct {
	replicaSet string
	wal.Span
}

// await sums up the transactions by origin.
func (s *side) await() {
	for _, tx := range s.transactions {
		if !s.job.Undo {
			s.awaited = await(s.awaited, awaited{replicaSetUUID(s.holder.Node), tx.Span})
		}
	}
}

func await(list []awaited, rows awaited) []awaited {
	for i, known := range list {
		if known.replicaSet == rows.replicaSet && known.Origin == rows.Origin {
			list[i].From, list[i].To = min(known.From, rows.From), max(known.To, rows.To)
			return list
		}
	}
	return append(list, rows)
}

// awaitWholeSet is for tuples that make a replica set's copies equal. Written
// while one node has rows that another lacks, they would overwrite those rows'
// results there, and have the rows applied on top of them here.
func (s *side) awaitWholeSet() {
	for _, set := range s.sets {
		histories := slices.DeleteFunc(set.Current(), func(h *wal.History) bool { return !slices.Contains(s.job.Nodes, h.Node.Name) })
		for _, ahead := range histories {
			for _, behind := range histories {
				for origin := timeline.ReplicaID(1); int(origin) < wal.Origins; origin++ {
					if rows := (wal.Span{Origin: origin, From: behind.End[origin] + 1, To: ahead.End[origin]}); rows.Rows() > 0 {
						s.awaited = await(s.awaited, awaited{replicaSetUUID(ahead.Node), rows})
					}
				}
				if slices.Contains(s.job.Serving, behind.Node.Name) {
					s.checkLink(set, ahead, behind)
				}
			}
		}
	}
}

// checkLink looks for a way by which a target was still to get awaited rows from their holder.
func (s *side) checkLink(set *wal.Set, holder, target *wal.History) {
	if !slices.ContainsFunc(s.awaited, func(rows awaited) bool { return target.End[rows.Origin] < min(rows.To, holder.End[rows.Origin]) }) {
		return
	}
	terms := set.Terms(s.in)
	links, _ := terms.Upstreams(target.Node)
	if !slices.ContainsFunc(links, func(link wal.Link) bool { return link.Upstream == holder.Node }) {
		return
	}
	s.warn("%s had %s as an upstream, so the rows that it lacks may still arrive, and replace any newer write to their keys; the script writes nothing while they can",
		target.Node.Name, holder.Node.Name)
	if masterships := terms.Of(target.Node); len(masterships) > 0 && holder.Node.Coverage().To > masterships[len(masterships)-1].From {
		s.mayRejoin = append(s.mayRejoin, holder)
	}
}
