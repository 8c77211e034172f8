package tarantool

import (
	"cmp"
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/plain"
	"github.com/replforensics/replforensics/timeline/replication"
)

// stall is a copy that has stopped following, or cannot be built, at the end of the input.
type stall struct {
	node, upstream *timeline.Node // upstream is nil for a node that does not start
	summary        string
	steps          argument
}

// stalls returns those that the logs and box.info prove.
func (s *replicaSet) stalls() (stalls []*stall) {
	for _, g := range s.gapsLogged() {
		if s.blocks(g) {
			stalls = append(stalls, s.stallOnGap(g))
		}
	}
	for _, node := range s.Nodes {
		end, before := s.EndingOf(node), len(stalls)
		for _, u := range end.BrokenLinks() {
			if f := u.Failure; f.Cause != event.MissingXlog && f.Doubt == "" && !s.Spare(u) && !s.EndingOf(u.Node).Has(f.Row) {
				st := &stall{node: u.Node, upstream: u.Peer, summary: describeLink(u) + "."}
				st.steps.citeFailure(u)
				stalls = append(stalls, st)
			}
		}
		if len(stalls) > before {
			continue
		}
		st := &stall{node: node}
		switch {
		case s.failsToStart(end):
			st.summary = fmt.Sprintf("%s does not start%s.", node.Name, reasonOf(end.FailedStart))
			st.steps.cite(end.FailedStart.At, "%s gave up its last start", node.Name)
		case end.WaitsToJoin():
			st.summary = fmt.Sprintf("%s has no data, and no peer lets it join%s.", node.Name, reasonOf(end.LastFailure()))
			st.steps.cite(end.LastFailure().At, "%s could not join, and its log shows no later success", node.Name)
		case end.IsolatedOrphan():
			st.summary = fmt.Sprintf("%s is an orphan that follows no peer%s.", node.Name, reasonOf(end.LastFailure()))
			st.steps.citeOrphan(end)
		default:
			continue
		}
		stalls = append(stalls, st)
	}
	return stalls
}

// failsToStart leaves out a missing xlog, which has its own signature, and a node that has no peers.
func (s *replicaSet) failsToStart(end *replication.Ending) bool {
	return end.FailedStart.At.Known() && end.FailedStart.Cause != event.MissingXlog && (end.HadUpstream || !s.standalone())
}

// stalledAccount gives an account the status Stalled, if the replica set has a stall.
func (s *replicaSet) stalledAccount(account *detectors.Account, findings []*detectors.Finding) bool {
	stalls := s.stalls()
	if len(stalls) == 0 {
		return false
	}
	account.Status, account.Summary, account.Steps = detectors.Stalled, stalls[0].summary, stalls[0].steps
	stalled := map[string]bool{}
	for _, st := range stalls {
		stalled[st.node.Name] = true
		account.AsOf = max(account.AsOf, st.node.Coverage().To)
	}
	if others := len(stalled) - 1; others > 0 {
		account.Summary += fmt.Sprintf(" Replication to %d more of the nodes has stopped too.", others)
	}
	for _, f := range findings {
		if !f.Repaired && explainsStall(f, stalled) {
			account.ExplainedBy = append(account.ExplainedBy, f.ID)
		}
	}
	return true
}

func explainsStall(f *detectors.Finding, stalled map[string]bool) bool {
	switch facts := f.Facts.(type) {
	case linkFacts:
		return stalled[facts.Node]
	case gapFacts:
		return facts.Outcome != holeInFiles && stalled[cmp.Or(facts.Replica, facts.Node)]
	case writeConflictFacts:
		return len(facts.StoppedOn) > 0
	case splitFacts:
		return true
	}
	return false
}

// reasonOf gives the server's own, as the end of a clause.
func reasonOf(f replication.Failure) string {
	const longest = 160
	if f.Text == "" {
		return ""
	}
	return ": " + plain.Quoted(plain.Shorten(f.Text, longest))
}

func describeLink(u *replication.Upstream) string {
	switch f := u.Failure; {
	case f.IsRefusal():
		return fmt.Sprintf("%s is turned away by %s%s", u.Node.Name, u.Peer.Name, reasonOf(f))
	case f.Cause == event.Duplicate: // its text may hold tuples
		return fmt.Sprintf("%s has stopped following %s on a duplicate key", u.Node.Name, u.Peer.Name)
	default:
		return fmt.Sprintf("%s has stopped following %s%s", u.Node.Name, u.Peer.Name, reasonOf(f))
	}
}

func (a *argument) citeFailure(u *replication.Upstream) int {
	f := u.Failure
	sent := a.cite(f.RelayAt, "%s could not serve %s", u.Peer.Name, u.Node.Name)
	rejected := a.cite(f.RowAt, "%s could not apply LSN %d of replica id %d", u.Node.Name, f.Row.LSN, f.Row.Origin)
	var step int
	switch {
	case f.At.Node != u.Node:
		step = a.cite(f.At, "%s could not serve %s, and has not seen it since", u.Peer.Name, u.Node.Name)
	case f.Cause == event.CannotPersist:
		step = a.cite(f.At, "%s could not write its WAL, which stops its appliers", u.Node.Name)
	case u.State == replication.Refused:
		step = a.cite(f.At, "the applier of %s for %s retries on an error that does not pass", u.Node.Name, u.Peer.Name)
	default:
		step = a.cite(f.At, "the applier of %s for %s stopped", u.Node.Name, u.Peer.Name)
	}
	return a.link(step, sent, rejected)
}

func (a *argument) citeOrphan(end *replication.Ending, because ...int) {
	if len(because) == 0 {
		because = []int{a.cite(end.LastFailure().At, "%s could not follow a peer", end.Node.Name)}
	}
	a.link(a.cite(end.Orphan, "%s became an orphan, and nothing shows it leave that mode", end.Node.Name), because...)
}
