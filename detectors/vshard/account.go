package vshard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// NewAccountant gives the data verdict for each sharded cluster: is every write to a sharded space on
// the master that serves its bucket? Whether the copies within a replicaset agree is for replicaSets to say.
func NewAccountant(replicaSets *detectors.Accountant) *detectors.Accountant {
	return &detectors.Accountant{System: timeline.Vshard, Run: func(pass *detectors.Pass, findings []detectors.Finding) (accounts []detectors.Account) {
		ofSets := sync.OnceValue(func() []detectors.Account { return replicaSets.Run(pass, nil) })
		for _, c := range survey(pass) {
			accounts = append(accounts, audits(pass)[c].verdict(findings, ofSets))
		}
		return accounts
	}}
}

func (c *cluster) id() string {
	var members []string
	for _, set := range c.sets {
		members = append(members, set.key())
	}
	if strings.Join(members, "") == "" {
		members = []string{c.String()}
	}
	return detectors.NewID(string(timeline.Vshard), members)
}

// subject names the cluster by its replicasets.
func (c *cluster) subject() string {
	var holders []string
	for _, set := range c.sets {
		holders = append(holders, set.holder())
	}
	if slices.Sort(holders); len(holders) == 0 {
		return "sharded cluster behind " + phrase.Some(namesOf(c.routers), 3)
	}
	return fmt.Sprintf("sharded cluster of %s (%s)", phrase.Count(len(holders), "replicaset"), phrase.Some(holders, 3))
}

func namesOf(instances []*instance) (names []string) {
	for _, in := range instances {
		names = append(names, in.Name)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (a *audit) verdict(findings []detectors.Finding, ofSets func() []detectors.Account) detectors.Account {
	account := detectors.Account{
		ID: a.id(), Subject: a.subject(), Nodes: namesOf(slices.Concat(a.storages(), a.routers)), AsOf: a.end,
	}
	for _, set := range a.sets {
		if set.master != nil {
			account.Serving = append(account.Serving, set.master.Name)
		}
	}
	var roles draft
	roles.addTerms(nil, 0, a.sets...)
	account.States = roles.States
	for _, k := range a.mended {
		account.Mended = append(account.Mended, k.name())
	}
	for _, hazard := range a.hazards {
		account.Cautions = append(account.Cautions, hazard.caution())
		account.Actions = append(account.Actions, rebuildAdvice(hazard.former))
	}
	for _, k := range a.harmed {
		if k.awaited != nil && k.outcome != atRisk && !slices.Contains(account.Actions, rebuildAdvice(k.awaited.in)) {
			account.Actions = append(account.Actions, rebuildAdvice(k.awaited.in))
		}
	}
	if len(a.harmed) > 0 {
		a.describeHarm(&account)
	} else if doubts := a.doubts(); len(doubts) > 0 {
		account.Summary, account.ToConfirm = "The rows cannot be accounted for: "+doubts[0]+".", []string{collectAll}
	} else {
		a.describeWhole(&account, ofSets())
	}
	if account.Status == "" || account.Status == detectors.Unknown {
		account.CollectOn = namesOf(a.storages())
	}
	explaining := a.explainingIDs()
	for _, finding := range findings {
		if account.Status != detectors.Whole && explaining[finding.ID] {
			account.ExplainedBy = append(account.ExplainedBy, finding.ID)
		}
	}
	return account
}

const collectAll = "the xlogs, snapshots and logs of every storage, former masters included"

func (a *audit) explainingIDs() map[string]bool {
	ids := map[string]bool{}
	for _, d := range a.doublings {
		ids[d.id()] = !d.isHarmless(a)
	}
	for _, l := range a.losses {
		ids[l.id()] = !l.isHarmless(a)
	}
	for _, s := range a.strays {
		ids[s.id()] = len(s.keys(a)) > 0
	}
	for _, group := range a.lostRows() {
		ids[group.id()] = true
	}
	return ids
}

func (a *audit) describeHarm(account *detectors.Account) {
	lost, differing, risked := withOutcome(a.harmed, gone), withOutcome(a.harmed, differs), withOutcome(a.harmed, atRisk)
	keys := slices.Concat(lost, differing, risked)
	var clauses []string
	if len(lost) > 0 {
		clauses = append(clauses, fmt.Sprintf("acknowledged writes to %s are on no master that serves their bucket", describeKeys(lost)))
	}
	if len(differing) > 0 {
		clauses = append(clauses, fmt.Sprintf("the two masters of a doubled bucket disagree on %s", describeKeys(differing)))
	}
	if len(risked) > 0 {
		clauses = append(clauses, fmt.Sprintf("the owners lack writes to %s, which the input does not prove lost", describeKeys(risked)))
	}
	summary := strings.Join(clauses, "; ")
	account.Summary = strings.ToUpper(summary[:1]) + summary[1:] + "."
	account.Status = [...]detectors.DataStatus{atRisk: detectors.Unknown, differs: detectors.Diverged, gone: detectors.Lost}[keys[0].outcome]
	account.Restores = a.restores(keys)
	if len(risked) < len(keys) { // what is merely on its way is no part of a loss
		keys = slices.DeleteFunc(keys, func(k *harmedKey) bool {
			return k.outcome == atRisk && k.awaited != nil && k.story.lossCause == promotedBehind && a.isOfLostRows(k)
		})
	}
	account.Count = int64(countKeys(keys))
	account.KeysExact = !slices.ContainsFunc(keys, func(k *harmedKey) bool {
		return k.outcome == atRisk || k.outcome == differs && a.mayHaveOneOwner(k.bucket)
	})
	for _, k := range keys[:min(len(keys), detectors.MaxKeys+1)] {
		account.Keys = append(account.Keys, k.name())
	}
	var evidence draft
	keys[0].cite(&evidence)
	account.Steps, account.Picture = evidence.Steps, a.drawHarm()
	if slices.ContainsFunc(a.harmed, func(k *harmedKey) bool { return !k.right }) {
		if account.Status.Harmed() || len(account.Actions) > 0 || slices.ContainsFunc(keys, func(k *harmedKey) bool { return k.mayCome != "" }) {
			account.Actions = append(account.Actions, salvageAdvice)
		}
		account.Commands = []detectors.Command{a.salvageCommand()}
		account.Cautions = append(account.Cautions, keepFilesCaution(a.harmed))
	}
	if account.Status == detectors.Unknown {
		account.ToConfirm = []string{collectAll + ", once replication has settled"}
	}
}

// describeKeys is "16 keys in accounts and orders".
func describeKeys(keys []*harmedKey) string {
	spaces := map[string]bool{}
	var names []string
	for _, k := range keys {
		if !spaces[k.Space] {
			spaces[k.Space], names = true, append(names, k.Space)
		}
	}
	return phrase.Count(countKeys(keys), "key") + " in " + phrase.Some(names, 3)
}

func keepFilesCaution(keys []*harmedKey) string {
	var holders []*instance
	for _, k := range keys {
		if !k.right && !slices.Contains(holders, k.missing[0].in) {
			holders = append(holders, k.missing[0].in)
		}
	}
	return fmt.Sprintf("Do not wipe, rebuild or checkpoint %s before you have copied %s xlogs and snapshots: they hold what the owners lack.",
		phrase.Some(namesOf(holders), 4), phrase.Agree(len(holders), "its", "their"))
}

// doubts returns why a cluster in which no key is harmed cannot be called whole.
func (a *audit) doubts() []string {
	var doubts []string
	for _, d := range a.doublings {
		switch {
		case d.proof == unproven:
			doubts = append(doubts, "the files of "+d.stale.Name+" seem to have been copied before a transfer")
		case !d.isHarmless(a):
			doubts = append(doubts, fmt.Sprintf("%s may have taken writes on two masters", phrase.Count(d.count, "bucket")))
		}
	}
	for _, l := range a.losses {
		if !l.isHarmless(a) {
			doubts = append(doubts, fmt.Sprintf("%s may have been without an owner", phrase.Count(l.count, "bucket")))
		}
	}
	for _, set := range a.sets {
		if doubt := set.rowsDoubt(); doubt != "" {
			doubts = append(doubts, doubt)
		}
	}
	if len(a.sets) == 0 {
		doubts = append(doubts, "the input has nothing from the storages")
	}
	doubts = append(doubts, a.blindSpots...)
	if len(a.unjudged) > 0 {
		doubts = append(doubts, "the input has no files of the owner of "+namedBuckets(sortedIDs(a.unjudged)))
	}
	for _, hazard := range a.hazards {
		doubts = append(doubts, hazard.master.Name+" has yet to replay an old transfer of "+namedBuckets(hazard.buckets))
	}
	return doubts
}

// rowsDoubt says why the replicaset's rows at the end are not all known, if so.
func (r *replicaset) rowsDoubt() string {
	switch in := r.rowsHolder(); {
	case in == nil:
		return "no snapshot or xlogs of " + r.String()
	case !in.ledger.Complete:
		return "no whole snapshot of " + in.Name + " with all the xlogs after it"
	case !in.hasShardedRows():
		return "no space of " + in.Name + " has the shard index; if that is not bucket_id, name it with --shard-index"
	case len(r.cluster.buckets) == 0:
		return in.Name + " is not bootstrapped"
	}
	return ""
}

// describeWhole is for a cluster whose owners have every write. It is no better off than the worst of its replica sets.
func (a *audit) describeWhole(account *detectors.Account, ofSets []detectors.Account) {
	account.Status, account.KeysExact = detectors.Whole, true
	account.Summary = fmt.Sprintf("Each of %s has one owner, which has every write to it that the xlogs hold.", phrase.Count(len(a.buckets), "bucket"))
	if from := a.xlogsFrom(); from.Known() {
		account.Summary = fmt.Sprintf("%s; a loss before %s would not show.", strings.TrimSuffix(account.Summary, "."), from)
	}
	for _, set := range a.sets {
		own := first(ofSets, func(own detectors.Account) bool { return slices.Contains(own.Nodes, set.instances[0].Name) })
		if status := cmp.Or(own.Status, detectors.Unknown); status.Compare(account.Status) < 0 {
			account.Status = status
			account.Summary = fmt.Sprintf("No row was lost between replicasets, but the data of the replica set of %s is %s.", phrase.Some(namesOf(set.instances), 3), status)
		}
		holder := set.rowsHolder()
		ahead := first(set.ledgers(), func(in *instance) bool { return !holder.ledger.End.CoversAll(in.ledger.End) })
		if ahead != nil && account.Status == detectors.Whole {
			account.Status = detectors.Behind
			account.Summary = fmt.Sprintf("Each bucket's owner has every write to it, but %s has yet to apply other rows of %s.", holder.Name, ahead.Name)
		}
	}
}

// xlogsFrom returns when the last of the replicasets' xlogs begin, or nothing if all go back to their first row.
func (c *cluster) xlogsFrom() (from timeline.Time) {
	for _, set := range c.sets {
		if !slices.ContainsFunc(set.ledgers(), func(in *instance) bool { return in.ledger.Start.Position() == 0 }) {
			from = max(from, set.rowsHolder().ledger.FirstRow.At.Time)
		}
	}
	return from
}
