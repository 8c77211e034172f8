package incident

import (
	"cmp"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/internal/collect"
	"github.com/replforensics/replforensics/report"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

// describeAccounts returns the data verdict, worst first.
func (in *Incident) describeAccounts(accounts map[timeline.System][]detectors.Account, findings []report.Finding) []report.Account {
	reported := map[string]bool{}
	for _, finding := range findings {
		reported[finding.ID] = true
	}
	described := []report.Account{}
	for _, node := range in.nodes {
		if len(accounts[node.System]) == 0 {
			accounts[node.System] = []detectors.Account{in.unaccounted(node.System)}
		}
	}
	for system, list := range accounts {
		for _, account := range list {
			account.ExplainedBy = slices.DeleteFunc(slices.Clone(account.ExplainedBy), func(id string) bool { return !reported[id] })
			described = append(described, in.describeAccount(system, account))
		}
	}
	slices.SortStableFunc(described, func(a, b report.Account) int {
		return cmp.Or(a.Status.Compare(b.Status), cmp.Compare(b.Count, a.Count), cmp.Compare(a.System, b.System), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.ID, b.ID))
	})
	return described
}

// unaccounted is the verdict on a system of which the input shows no data at all.
func (in *Incident) unaccounted(system timeline.System) detectors.Account {
	var names []string
	for _, node := range in.Nodes(system) {
		if !node.Observer {
			names = append(names, node.Name)
		}
	}
	account := detectors.Account{
		ID: detectors.NewID(string(system)), Subject: report.SystemName(system), Nodes: names,
		Summary: "The input holds no data that could be compared.",
	}
	if slices.Contains(collect.Systems, string(system)) {
		account.CollectOn = names
	}
	if len(names) > 0 {
		account.Subject += " on " + phrase.Some(names, 3)
	}
	return account
}

func (in *Incident) describeAccount(system timeline.System, a detectors.Account) report.Account {
	described := report.Account{
		ID: a.ID, System: system, Subject: a.Subject, Nodes: append([]string{}, a.Nodes...),
		Status: cmp.Or(a.Status, detectors.Unknown), Summary: plain.MaskSecrets(a.Summary), AsOf: a.AsOf,
		Count: max(a.Count, int64(len(a.Keys)+len(a.Docs))), Keys: capped(a.Keys), Docs: capped(a.Docs), Mended: capped(a.Mended),
		KeysExact: a.KeysExact, KeysTruncated: a.KeysTruncated || max(len(a.Keys), len(a.Docs)) > detectors.MaxKeys,
		ExplainedBy: append([]string{}, a.ExplainedBy...), Evidence: []report.Evidence{},
		Cautions: masked(a.Cautions), Actions: masked(a.Actions), Commands: describeCommands(a.Commands),
		ToConfirm: masked(a.ToConfirm), CollectOn: append([]string{}, a.CollectOn...), Notices: []report.Notice{},
		Detail: report.Detail{States: a.States, Picture: a.Picture, Writes: a.Writes, Restores: a.Restores, Serving: a.Serving},
	}
	for _, step := range a.Steps {
		described.Evidence = append(described.Evidence, in.describeStep(step))
	}
	for _, notice := range a.Notices {
		entry := report.Notice{Evidence: in.describeStep(notice.Step), Count: notice.Count}
		if len(notice.Command.Words) > 0 {
			entry.Command = &report.Command{Purpose: notice.Command.Purpose, Words: notice.Command.Words}
		}
		described.Notices = append(described.Notices, entry)
	}
	return described
}

// capped is never nil, as JSON lists must not be.
func capped[T any](items []T) []T {
	return append([]T{}, items[:min(len(items), detectors.MaxKeys)]...)
}
