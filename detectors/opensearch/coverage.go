package opensearch

import (
	"maps"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// covers reports whether a node's log would show what the node logged in a period.
func (c *cluster) covers(name string, from, to timeline.Time) bool {
	node := c.logs[name]
	return node != nil && node != c.omission.Node && node != c.bareFailure.Node && from.Known() && to.Known() && node.Coverage().Covers(timeline.Period{From: min(from, to), To: to}) // from may be on a clock that is ahead
}

// lastLogged returns the time of the cluster's last record.
func (c *cluster) lastLogged() (latest timeline.Time) {
	for _, node := range c.servers {
		latest = max(latest, node.Coverage().To)
	}
	return latest
}

var shardActivity = slices.Concat(shardKinds, roundKinds, failedRoundKinds)

// reportCoverage says whose logs could have shown a fault that a replica logs at
// the default level. The driver withholds Clear for their holes and absent peers.
func (c *cluster) reportCoverage(pass *detectors.Pass) {
	logged := slices.DeleteFunc(slices.Clone(c.servers), func(node *timeline.Node) bool { return !node.Coverage().From.Known() })
	switch {
	case len(logged) == 0:
		pass.Unchecked("%sno server log with times", c.scope())
		return
	case !slices.ContainsFunc(logged, func(node *timeline.Node) bool { return node.Count(shardActivity...) > 0 }):
		pass.Unchecked("%sthe logs say nothing about the recovery or replication of any shard", c.scope())
		return
	}
	pass.CheckedOn(detectors.Logs, logged...)
	if at := c.omission; at.Known() {
		pass.Lacks(timeline.Gap{Cause: timeline.Filtered, Node: at.Node, Source: at.Source, Line: at.FileLine()})
	}
	if at := c.bareFailure; at.Known() {
		pass.Unchecked("%s%s:%d lacks the stack trace that says why replication failed", c.scope(), at.Source.Path, at.FileLine())
	}
	// The logs may not mention a member that the API or a data folder shows.
	absent := map[string]bool{}
	for _, node := range logged {
		for _, peer := range node.AbsentPeers {
			absent[peer.Name] = true
		}
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(c.members)), func(name string) bool {
		node := c.logs[name]
		return absent[name] || node != nil && !node.Observer && node.Coverage().From.Known()
	})
	if len(missing) > 0 {
		pass.Unchecked("%sno log of %s", c.scope(), phrase.Some(missing, 5))
	}
	if len(c.members) < 2 && len(logged) < 2 {
		pass.Unchecked("%sonly one node's log, and replication takes two", c.scope())
	}
	if short := c.logsCutShort(); len(short) > 0 {
		pass.Unchecked("%sthe log of %s ends before a change of members that every node logs", c.scope(), phrase.Some(short, 5))
	}
}

// holeAfter says why the logs may not show what followed a record, or returns "".
// The repair of a copy is logged by whichever node is cluster manager by then.
func (c *cluster) holeAfter(at timeline.Place) string {
	for _, node := range slices.Concat([]*timeline.Node{at.Node}, c.servers) {
		if hole, found := node.Coverage().HoleAfter(at.Time); found && (node == at.Node || hole.IsFilter()) {
			return hole.String()
		}
	}
	return ""
}

// logsCutShort returns the nodes whose log was copied early. A quiet node logs
// nothing for hours, but none that is still a member misses another's leaving.
func (c *cluster) logsCutShort() (names []string) {
	for name, node := range c.logs {
		last := node.Coverage().To
		missed := func(m mention) bool { return m.at.Time.Sub(last) > allowedSkew }
		left := func(m mention) bool { return m.node == name && last.Sub(m.at.Time) < aftermath }
		if last.Known() && slices.ContainsFunc(c.removals, missed) && !slices.ContainsFunc(c.removals, left) {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	return names
}

// reportLateLogs keeps a signature from passing as clear if a log begins after
// a change of primary of its kind, whose conflict would have been logged then.
func (c *cluster) reportLateLogs(pass *detectors.Pass, promotions bool) {
	for _, node := range c.servers {
		first := node.Coverage().From
		startsThere := func(m restart) bool { return m.at.Node == node && m.at.Time.Sub(first) < aftermath }
		if slices.ContainsFunc(c.restarts, startsThere) {
			continue
		}
		for _, s := range c.ordered {
			if i := slices.IndexFunc(s.changes, func(ch *change) bool {
				return ch.promotion == promotions && ch.isDated() && ch.at.Time < first
			}); i >= 0 {
				pass.Unchecked("%sthe log of %s begins after a %s of %s", c.scope(), node.Name, s.changes[i].noun(), s.Label())
				return
			}
		}
	}
}

// reportUnexplained keeps a signature from passing as clear while a conflict's cause is open.
func (c *cluster) reportUnexplained(pass *detectors.Pass) {
	var open []string
	for _, s := range c.ordered {
		if slices.ContainsFunc(s.incidents, func(in *incident) bool { return in.cause == nil && !in.primaryStayed().At.Known() }) {
			open = append(open, s.Label())
		}
	}
	if len(open) > 0 {
		pass.Unchecked("%sthe input does not show what came before the conflict on %s", c.scope(), phrase.Some(open, 3))
	}
}

// reportDataCoverage lets a signature about data pass as clear only where the data was compared.
func (c *cluster) reportDataCoverage(pass *detectors.Pass) {
	verdicts := verdictsOf(pass)
	var compared int
	var open []string
	for _, s := range c.ordered {
		switch v := verdicts[s]; {
		case v.loss.proved() || v.cause != nil: // another signature tells of it
		case len(v.agreement.copies) == 0 && len(s.copyStates)+len(s.unassigned) == 0:
		case v.isCompared():
			compared++
		default:
			open = append(open, s.Label())
		}
	}
	switch {
	case len(open) > 0 && compared > 0:
		pass.Unchecked("%sthe copies of %s could not be compared with an earlier state", c.scope(), phrase.Some(open, 3))
	case compared > 0:
		pass.CheckedOn(detectors.Dumps, c.observers...)
		pass.Checked("%sthe sequence numbers of %s", c.scope(), phrase.Count(compared, "shard"))
	default:
		pass.NoBearing() // the verdict says what to collect
	}
}

func (v *verdict) isCompared() bool {
	why, _ := v.doubt()
	return why == "" && v.hasComparison()
}

// reportListingCoverage needs a listing: a node's leaving logs no change of health.
func (c *cluster) reportListingCoverage(pass *detectors.Pass) {
	if slices.ContainsFunc(c.ordered, func(s *shard) bool { return len(s.listedPrimaries)+len(s.terms)+len(s.unassigned) > 0 }) {
		pass.CheckedOn(detectors.Dumps, c.observers...)
	} else {
		pass.NoBearing()
	}
}
