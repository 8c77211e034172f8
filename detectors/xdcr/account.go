package xdcr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// Accountant gives the data verdict for each replication.
var Accountant = &detectors.Accountant{System: timeline.XDCR, Run: func(pass *detectors.Pass, _ []detectors.Finding) (accounts []detectors.Account) {
	for _, r := range surveyed(pass).subjects() {
		accounts = append(accounts, r.account(pass))
	}
	return accounts
}}

// subjects adds a route without logs for each comparison that fits none.
func (s *survey) subjects() []*route {
	routes := slices.Clone(s.routes)
	for _, c := range s.unmatched {
		routes = append(routes, (&route{comparison: c}).settle())
	}
	return routes
}

func (r *route) id() string {
	if len(r.parts) == 0 {
		return detectors.NewID("xdcr", r.comparison.folder)
	}
	return detectors.NewID("xdcr", r.Replication, r.parts[0].log.node.Cluster)
}

func (r *route) incidentsThat(test func(*incident) bool) []incident {
	return slices.DeleteFunc(slices.Clone(r.incidents), func(in incident) bool { return !test(&in) })
}

func (r *route) account(in detectors.Input) detectors.Account {
	a := detectors.Account{ID: r.id(), Subject: "replication " + r.Route(), Nodes: nodeNames(r.parts), Notices: r.notices()}
	switch {
	case len(r.parts) == 0:
		a.Subject = "the buckets that xdcrDiffer compared in " + r.comparison.folder + "/"
	case r.Replication == "":
		a.Subject = "a replication that the log does not name"
	}
	for _, part := range r.parts {
		a.AsOf = max(a.AsOf, part.log.end)
	}
	r.judge(&a)
	r.name(in, &a)
	if len(a.Docs) > 0 {
		a.Commands = []detectors.Command{{Purpose: "List the documents", Words: []string{"salvage", "--data", a.ID, "--format", "csv"}}}
	}
	return a
}

func (r *route) judge(a *detectors.Account) {
	confirmed := func(in *incident) bool { return in.Verdict == detectors.Confirmed }
	harms := r.incidentsThat(func(in *incident) bool { return confirmed(in) && in.harms() })
	stalls := r.incidentsThat(func(in *incident) bool { return confirmed(in) && in.stalls() })
	differences := r.differences
	var unsent []*group
	if len(r.parts) > 0 && len(stalls) == 0 {
		unsent = r.unsent(differences)
	}
	switch {
	case len(harms) > 0 && r.agreed() && !slices.ContainsFunc(harms, func(in incident) bool { return len(in.reach.harms) == 0 }):
		// One of the two is out of date, and the loss is the one with a proof.
		r.tellHarm(a, harms, nil)
		a.ToConfirm = []string{"xdcrDiffer lists no difference, but its output does not say when it ran. Run it again."}
	case len(harms)+len(unsent) > 0:
		r.tellHarm(a, harms, unsent)
	case len(stalls) > 0:
		a.Status, a.Summary = detectors.Stalled, stalls[0].Title+"."
		explain(a, stalls)
	default:
		r.tellRest(a, differences)
	}
}

func explain(a *detectors.Account, incidents []incident) {
	for _, in := range incidents {
		if !slices.Contains(a.ExplainedBy, in.ID) {
			a.ExplainedBy = append(a.ExplainedBy, in.ID)
			last := in.Steps[len(in.Steps)-1]
			last.Because = nil
			a.Steps = append(a.Steps, last)
		}
	}
}

func (r *route) tellHarm(a *detectors.Account, harms []incident, unsent []*group) {
	a.Status = detectors.Diverged
	if slices.ContainsFunc(harms, func(in incident) bool { return in.Severity == detectors.DataLoss }) ||
		slices.ContainsFunc(unsent, func(g *group) bool { return g.harm == absent || g.harm == outdated && len(harms) == 0 }) {
		a.Status = detectors.Lost
	}
	explain(a, harms)
	differences := r.differences
	if len(differences) == 0 {
		a.Summary = harms[0].Title + "."
		for _, in := range harms {
			a.Count += in.count
		}
		return
	}
	left := differences
	for _, in := range r.incidents {
		if hit := r.within(in.reach); len(hit) > 0 {
			explain(a, []incident{in})
			left = without(left, hit)
		}
	}
	a.Summary = "The target of " + r.Route() + " " + describe(differences) + "."
	a.Steps = append(a.Steps, r.comparison.cite("xdcrDiffer lists "+phrase.Count(keysIn(differences), "document"), differences))
	if deleted := r.deleted(); deleted.Known() {
		a.Steps = append(a.Steps, detectors.Step{Claim: "The replication was deleted, and none replaced it", At: deleted})
	} else if current := r.latest()[0].progress.currentAt; current.Known() && len(unsent) > 0 {
		a.Steps = append(a.Steps, detectors.Step{Claim: "The replication had caught up after they were written", At: current})
	}
	if len(left) > 0 {
		a.Summary += fmt.Sprintf(" No finding explains %d of them, such as %s.", keysIn(left), examples(left))
		a.Actions = []string{sendAgain}
		if len(a.ExplainedBy) == 0 {
			a.Cautions = []string{distrustTarget}
		}
	}
}

// describe is "lacks 9 documents and has 2 in an older version".
func describe(groups []*group) string {
	var parts []string
	for harm, wording := range []string{absent: "lacks %s", outdated: "has %s in an older version", undeleted: "has %s that the source has not", targetNewer: "keeps its own version of %s", contested: "has another version of %s"} {
		if n := keysIn(slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return int(g.harm) != harm })); n > 0 {
			parts = append(parts, fmt.Sprintf(wording, phrase.Count(n, "document")))
		}
	}
	return phrase.List(parts)
}

// tellRest judges a replication with no proved harm and no stall.
func (r *route) tellRest(a *detectors.Account, differences []*group) {
	suspects := r.incidentsThat(func(in *incident) bool { return in.Severity != detectors.Harmless })
	lag, lagAt := r.lag()
	a.CollectOn = a.Nodes
	switch {
	case r.comparison == nil:
		a.Summary = "The buckets were not compared, and goxdcr's counters cannot show that the target is whole."
		if lag != "" {
			a.Summary += " At the end " + lag + "."
		}
		a.ToConfirm = []string{compareBuckets + " Add its output folder to the input, below a folder named after the source bucket."}
	case len(r.blindSpots()) > 0 && len(differences) == 0:
		a.Summary = "xdcrDiffer lists no difference, but " + strings.Join(r.blindSpots(), ", and ") + "."
		a.ToConfirm = []string{"A run of xdcrDiffer that checks every key and collection, with its whole output folder."}
	case len(suspects) == 0 && lag != "" && r.comparedWhole() && r.areYetToBeSent(differences):
		a.Status, a.CollectOn, a.Summary = detectors.Behind, nil, "The target of "+r.Route()+" only lags: "+lag+"."
		a.Steps = []detectors.Step{r.comparison.cite("xdcrDiffer lists no document that was written before that", differences), {Claim: "At the end " + lag, At: lagAt}}
	case len(differences) > 0 && len(differences) == len(r.differing(undeleted)) && r.dropsExpirations():
		a.Summary = "The target " + describe(differences) + ". The replication is set to leave out expirations, which would explain it."
		a.CollectOn, a.ToConfirm = nil, []string{"Whether those documents expired on the source, or were deleted or lost there."}
	case len(differences) > 0:
		a.Summary = "By xdcrDiffer, the target " + describe(differences) + ". The input does not show whether the replication has sent them since, or will."
		a.Steps = []detectors.Step{r.comparison.cite("xdcrDiffer lists "+phrase.Count(keysIn(differences), "document"), differences)}
		a.ToConfirm = []string{"The goxdcr log of every source node, and a new run of xdcrDiffer once no changes are left."}
	case len(suspects) == 0:
		a.Status, a.CollectOn, a.Summary = detectors.Whole, nil, "The buckets agreed when xdcrDiffer ran."
		if len(r.kept()) > 0 {
			a.Summary = "When xdcrDiffer ran, the target had every document of the source."
		}
		a.Steps = []detectors.Step{r.comparison.cite("xdcrDiffer checked every key and misses none", nil)}
	}
	if len(suspects) > 0 {
		a.Summary = strings.TrimSpace("Not proved: " + suspects[0].Title + ". " + a.Summary)
		explain(a, suspects)
	}
}

// lag says why the replication is not current at the end, if it is not.
func (r *route) lag() (string, timeline.Place) {
	for _, part := range r.latest() {
		switch p := &part.progress; {
		case part.deleted.Known():
		case part.settings.pausedAt.Known():
			return "the replication is paused", part.settings.pausedAt
		case p.lastAt.Known() && !p.current:
			return fmt.Sprintf("%s has %s left", part.log.node.Name, phrase.Count(p.last.ChangesLeft, "change")), p.lastAt
		}
	}
	return "", timeline.Place{}
}

// areYetToBeSent reports whether the differences are writes that the replication has yet to reach.
func (r *route) areYetToBeSent(differences []*group) bool {
	return !slices.ContainsFunc(differences, func(g *group) bool {
		return g.harm == targetNewer || g.harm == contested || !r.ownerHas(g, func(part *replication) bool { return part.hasYetToReach(g.written) })
	})
}

// hasYetToReach holds for what was written since the part last kept up, and for all if it is still streaming from the start.
func (r *replication) hasYetToReach(written timeline.Period) bool {
	if current := r.progress.currentAt.Time; current.Known() && !r.progress.resending {
		return written.From > current
	}
	return r.progress.resending || r.main.lastResume != nil && seqnoSum(r.main.lastResume.seqnos) == 0
}

func (r *route) notices() (notices []detectors.Notice) {
	counter := func(counters xdcr.Counters) int64 { return counters.Filtered }
	filtering := slices.DeleteFunc(r.latest(), func(part *replication) bool { return part.settings.at.Known() && !part.settings.filters() })
	if count, hit := counted(filtering, counter); count > 0 {
		claim := fmt.Sprintf("The filter of %s has left out %s, as configured", r.Route(), phrase.Count(count, "mutation"))
		if !hit[0].settings.at.Known() {
			claim = fmt.Sprintf("%s has left out %s, by a filter or as transaction records", r.Route(), phrase.Count(count, "mutation"))
		} else if hit[0].settings.DropsDeletions {
			claim += "; the target keeps documents that the source deletes"
		}
		notices = append(notices, detectors.Notice{Step: detectors.Step{Claim: claim, At: hit[0].countedAt(counter)}, Count: count})
	}
	if kept := r.kept(); len(kept) > 0 {
		claim := fmt.Sprintf("The target has %s that the source has not; the replication is set to leave out deletions", phrase.Count(keysIn(kept), "document"))
		notices = append(notices, detectors.Notice{Step: r.comparison.cite(claim, kept), Count: keysIn(kept)})
	}
	reported := slices.ContainsFunc(r.incidents, func(in incident) bool { return in.signature == targetCopyWins })
	if conflicts := outcomesOf(r.latest()).conflicts; conflicts.count > 0 && !reported && !r.agreed() {
		claim := fmt.Sprintf("%s of %s lost conflict resolution. That is normal in two-way replication; in one-way, the target keeps its own copy",
			phrase.Count(conflicts.count, "new write"), r.Route())
		notices = append(notices, detectors.Notice{Step: detectors.Step{Claim: claim, At: conflicts.at}, Count: conflicts.count})
	}
	return notices
}
