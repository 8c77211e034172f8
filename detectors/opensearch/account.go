package opensearch

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// Accountant gives the data verdict.
var Accountant = &detectors.Accountant{System: timeline.OpenSearch, Run: account}

func account(pass *detectors.Pass, findings []detectors.Finding) (accounts []detectors.Account) {
	verdicts := verdictsOf(pass)
	byShard := map[string][]detectors.Finding{}
	for _, f := range findings {
		if known, ours := f.Facts.(aboutShards); ours {
			for _, id := range known.accounts() {
				byShard[id] = append(byShard[id], f)
			}
		}
	}
	for _, c := range clustersOf(pass) {
		var unseen []string
		before := len(accounts)
		for _, s := range c.ordered {
			if a, told := verdicts[s].account(byShard[s.accountID()]); told {
				accounts = append(accounts, a)
			} else if len(s.copyStates) > 0 || s.hasFault() && len(s.index.deletions) == 0 {
				unseen = append(unseen, s.Label())
			}
		}
		accounts = append(accounts, c.followerAccounts(byShard)...)
		if len(unseen)+len(c.strayFolders) > 0 || len(accounts) == before {
			accounts = append(accounts, c.restAccount(unseen, len(accounts) > before))
		}
	}
	return accounts
}

// aboutShards is the facts of a finding, which know its signature and the accounts that it bears on.
type aboutShards interface {
	signature() string
	accounts() []string
}

func (s *shard) accountID() string {
	return detectors.NewID("opensearch", s.cluster.key, s.Index, s.Shard)
}

// restAccount stands for the shards of which the input shows no data.
func (c *cluster) restAccount(unseen []string, others bool) detectors.Account {
	a := detectors.Account{
		ID: detectors.NewID("opensearch", c.key), Subject: "OpenSearch cluster", AsOf: c.lastLogged(),
		Summary:   "The input has no sequence numbers or shard folders to compare, and logs do not say whether writes were lost.",
		ToConfirm: []string{"_stats?level=shards, _recovery and _settings; to name documents, the shard folders too"},
	}
	for _, node := range c.servers {
		a.Nodes = append(a.Nodes, node.Name)
	}
	if a.CollectOn = a.Nodes; c.name != "" {
		a.Subject += " " + c.name
	} else if len(a.Nodes) > 0 {
		a.Subject += " of " + phrase.Some(a.Nodes, 3)
	}
	if others && len(unseen) > 0 {
		a.Subject = phrase.Agree(len(unseen), "shard ", "shards ") + phrase.Some(unseen, 3)
	}
	if slices.ContainsFunc(c.ordered, func(s *shard) bool {
		return slices.ContainsFunc(s.copyStates, (*copyState).isFolder) && slices.Contains(unseen, s.Label())
	}) {
		a.Summary = "The input has one folder of a shard, and nothing to compare it with."
	}
	if len(c.strayFolders) > 0 {
		a.Summary = "A shard folder cannot be used: it lacks its commit and its translog, or was renamed so that its shard is not known."
		a.Steps = []detectors.Step{{Claim: "this folder is of no known shard", At: c.strayFolders[0].at, Text: "index_uuid=" + c.strayFolders[0].IndexUUID}}
		a.ToConfirm = append([]string{"nodes/0/indices/UUID as it is, with its folders' own names"}, a.ToConfirm...)
	}
	return a
}

func (x *copyState) isFolder() bool { return x.folder != nil }

// account reports false if there is nothing to say of this shard in particular.
func (v *verdict) account(findings []detectors.Finding) (detectors.Account, bool) {
	a := detectors.Account{ID: v.accountID(), Subject: "shard " + v.Label(), AsOf: v.asOf(), Nodes: v.nodes()}
	if !v.cluster.alone && v.cluster.name != "" {
		a.Subject += " of " + v.cluster.name
	}
	explain := func(signatures ...string) {
		for _, f := range findings {
			if slices.Contains(signatures, f.Facts.(aboutShards).signature()) && !f.Repaired {
				a.ExplainedBy = append(a.ExplainedBy, f.ID)
			}
		}
	}
	stuck := slices.IndexFunc(findings, func(f detectors.Finding) bool {
		known, is := f.Facts.(facts)
		return is && known.stalls && f.Verdict == detectors.Confirmed && !f.Repaired
	})
	why, need := v.doubt()
	switch {
	case v.loss.proved():
		v.tellLoss(&a)
		explain(lossSignatures...)
	case v.agreement.differing > 0:
		a.Status, a.Count, a.Docs, a.KeysExact, a.Steps = detectors.Diverged, v.agreement.differing, v.agreement.docs, v.agreement.compared, v.agreement.proof
		a.Summary = fmt.Sprintf("The replica of %s on %s has been through the same operations as its primary, yet differs from it in %s.",
			v.Label(), v.agreement.odd.Node, phrase.Count(a.Count, "document"))
		explain(copiesDifferID, segmentConflictID, failoverSegmentConflictID, segmentMismatchID)
	case v.gaveUp.lasts() && !v.gaveUp.mayHave && v.gaveUp.unseen == "":
		a.Status, a.Steps = detectors.Stalled, v.gaveUp.steps
		a.Summary = fmt.Sprintf("OpenSearch has given up building %s of %s after %s%s.",
			v.gaveUp.role(), v.Label(), phrase.Count(v.gaveUp.Attempts, "failed attempt"), withException(v.gaveUp.Exception))
		explain(gaveUpID, replicaStuckStaleID, segmentConflictID, failoverSegmentConflictID, segmentMismatchID)
	case stuck >= 0 && (len(v.agreement.lagging) > 0 || len(v.agreement.copies) < 2):
		a.Status, a.Steps, a.ExplainedBy = detectors.Stalled, findings[stuck].Steps, []string{findings[stuck].ID}
		a.Summary = "A replica of " + v.Label() + " keeps rejecting its primary's checkpoint, and the input does not show it following again."
	case why != "":
		a.Summary, a.ToConfirm, a.CollectOn = fmt.Sprintf("Whether %s is whole is not known: %s.", v.Label(), why), need, a.Nodes
		a.Docs, a.Steps = v.loss.docs, v.doubtSteps()
		explain(append([]string{noValidCopyID, copiesDifferID, gaveUpID}, lossSignatures...)...)
		if len(a.Docs) > 0 {
			a.Count, a.Commands = v.loss.doubtful, v.exportCommands()
		}
	case v.hasComparison():
		v.tellWhole(&a)
	default:
		return a, false
	}
	if a.Notices = v.notices(); a.Status != detectors.Whole {
		a.States, a.Picture = v.primaryStates(), v.picture()
	}
	return a, true
}

// primaryStates shows who was primary when, as far as the changes are dated.
func (s *shard) primaryStates() (states []detectors.State) {
	for _, c := range s.changes {
		states = append(states, s.states(c)...)
	}
	return slices.Compact(states)
}

func (v *verdict) doubtSteps() (steps []detectors.Step) {
	if v.red.lasts() {
		return v.red.steps
	}
	if v.cause != nil {
		steps = append(steps, v.cause.step)
	}
	return slices.Concat(steps, v.loss.steps, v.agreement.proof)
}

func (v *verdict) tellLoss(a *detectors.Account) {
	lost := v.loss
	a.Status, a.Docs, a.Steps = detectors.Lost, lost.docs, lost.steps
	a.Summary = fmt.Sprintf("%s lacks %s.", v.Label(), lost.extent())
	if lost.doubtful > 0 {
		a.Summary = fmt.Sprintf("%s lacks %s, and perhaps that of %d more.", v.Label(), lost.extent(), lost.doubtful)
	}
	a.Count = lost.named + lost.doubtful
	a.KeysExact, a.KeysTruncated = len(lost.docs) > 0 && !lost.inexact && lost.doubtful == 0, a.Count > int64(len(lost.docs))
	if a.Count == 0 {
		a.Count = cmp.Or(max(0, lost.emptiedDocs), max(lost.unnamedOps, lost.unnamedDocs))
	}
	a.Commands = v.exportCommands()
	if v.cause == nil {
		a.Cautions, a.Actions = v.lossAdvice()
	}
	switch {
	case len(lost.hidden) > 0:
		a.ToConfirm = []string{"not everything could be read: " + phrase.Some(lost.hidden, 2)}
	case len(lost.docs) == 0 && (v.oldCopyMaySurvive() || slices.ContainsFunc(v.olds, (*copyState).isFolder)):
		a.ToConfirm = []string{"to name the documents: " + v.oldCopyRequest()[0]}
	case len(lost.docs) > 0 && v.folder == nil:
		a.ToConfirm = []string{"to leave out the documents that were written again since: " + v.folderRequest(v.serving.Node)}
	}
}

func (v *verdict) exportCommands() []detectors.Command {
	if len(v.loss.docs) == 0 {
		return nil
	}
	return []detectors.Command{{Purpose: "Export the writes as _bulk lines", Words: []string{"salvage", "--data", v.accountID(), "--format", "bulk"}}}
}

func (v *verdict) tellWhole(a *detectors.Account) {
	agreed := v.agreement
	a.Status, a.Steps = detectors.Whole, agreed.steps
	switch lagging := phrase.Distinct(agreed.lagging); {
	case len(agreed.clashes) > 0:
		a.Status = detectors.Behind
		a.Summary = fmt.Sprintf("The clashing segments of %s cost no document: the primary has every acknowledged write of the replica on %s, which will be rebuilt",
			v.Label(), agreed.clashes[0].replica.Node)
	case len(lagging) > 0:
		a.Status = detectors.Behind
		a.Summary = fmt.Sprintf("The replica of %s on %s follows its primary, and only lags", v.Label(), phrase.List(lagging))
	case len(agreed.copies) > 1:
		a.Summary = fmt.Sprintf("The %d copies of %s agree up to seq_no %d", len(agreed.copies), v.Label(), v.serving.MaxSeqNo)
	default:
		a.Summary = fmt.Sprintf("The one started copy of %s is at seq_no %d", v.Label(), v.serving.MaxSeqNo)
	}
	if len(v.olds) > 0 {
		old := cmp.Or(v.loss.old, v.olds[0])
		a.Summary += "; no acknowledged write that " + old.Node + " had earlier is missing"
		a.Steps = append(slices.Clip(a.Steps), old.step(fmt.Sprintf("earlier, %s had writes acknowledged up to seq_no %d", v.label(old), v.acknowledged(old))))
	}
	a.Summary += "."
}

func (v *verdict) notices() (notices []detectors.Notice) {
	notice := func(x *copyState, count int64, claim string) {
		notices = append(notices, detectors.Notice{Step: x.step(claim), Count: count})
	}
	if lost := v.loss; lost.overwritten > 0 {
		notice(lost.old, lost.overwritten, fmt.Sprintf("%s of %s lost a write and %s written again since; a partial update there was made on the older version",
			phrase.Count(lost.overwritten, "document"), v.Label(), phrase.Agree(lost.overwritten, "was", "were")))
	}
	if count := v.loss.passedOver; count > 0 {
		old := latest(v.olds, (*copyState).isFolder)
		notice(old, count, fmt.Sprintf("%s alone has %s of %s above its global checkpoint, which no client saw acknowledged", v.label(old), phrase.Count(count, "operation"), v.Label()))
	}
	if len(v.replaced) > 0 && v.restoredOver() == nil {
		notice(v.replaced[0], 0, fmt.Sprintf("%s is of an earlier index named %s, which was deleted", v.replaced[0].label(), v.Index))
	}
	return notices
}

func (v *verdict) nodes() []string {
	names := slices.Clone(v.agreement.copies)
	for _, x := range slices.Concat([]*copyState{v.serving, v.agreement.odd}, v.olds) {
		if x != nil {
			names = append(names, x.Node)
		}
	}
	for _, x := range v.copyStates {
		if v.serving == nil {
			names = append(names, x.Node)
		}
	}
	for _, o := range []*outage{v.red, v.gaveUp} {
		if o.lasts() {
			names = append(append(names, o.node), o.StaleOn...)
		}
	}
	_, resetOn, _ := v.lastReset()
	names = append(names, resetOn)
	slices.Sort(names)
	return v.cluster.reportNames(names...)
}

// asOf returns the last moment that the evidence on a shard is known to reach.
func (v *verdict) asOf() (last timeline.Time) {
	for _, x := range v.copyStates {
		if last = max(last, x.seen); x.at.Source.Collected != nil {
			last = max(last, x.at.Source.Collected.Time)
		}
	}
	for _, u := range v.unassigned {
		last = max(last, u.at.Time)
	}
	return cmp.Or(last, v.cluster.lastLogged())
}
