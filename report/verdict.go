package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// Label is how every report announces a status: "DATA LOST".
func Label(status detectors.DataStatus) string {
	if status == detectors.Stalled || status == detectors.Behind {
		return strings.ToUpper(string(status))
	}
	return "DATA " + strings.ToUpper(string(status))
}

// StatusGroup is the accounts of one status.
type StatusGroup struct {
	Status   detectors.DataStatus
	Accounts []Account
}

// ByStatus groups the verdict, worst first.
func (r *Report) ByStatus() (groups []StatusGroup) {
	for _, account := range r.Data {
		if len(groups) == 0 || groups[len(groups)-1].Status != account.Status {
			groups = append(groups, StatusGroup{Status: account.Status})
		}
		group := &groups[len(groups)-1]
		group.Accounts = append(group.Accounts, account)
	}
	return groups
}

// Settled reports whether the data of every subject was compared and is whole or only lags.
func (r *Report) Settled() bool { return r.Status().Compare(detectors.Unknown) > 0 }

// Subjects names some of the accounts, and counts the rest.
func Subjects(accounts []Account) string {
	subjects := make([]string, len(accounts))
	for i := range accounts {
		subjects[i] = accounts[i].Subject
	}
	return phrase.Some(subjects, 3)
}

// Scope says what a verdict is about, and when it held.
func (a *Account) Scope() string {
	scope := a.Subject
	if a.AsOf.Known() {
		scope += " · as of " + a.AsOf.UTC().Format(time.DateTime) + " UTC"
	}
	return scope
}

// Hit words the keys and documents that an account names.
func (a *Account) Hit() []string { return slices.Concat(KeyNames(a.Keys), docNames(a.Docs)) }

// KeyNames words each key as "wallets [13]".
func KeyNames(keys []detectors.Key) (names []string) {
	for _, key := range keys {
		space := key.Space
		if space == "" {
			space = fmt.Sprint("space ", key.SpaceID)
		}
		names = append(names, space+" "+string(key.Key))
	}
	return names
}

func docNames(docs []detectors.Document) (names []string) {
	for _, doc := range docs {
		names = append(names, strings.TrimSpace(fmt.Sprintf("%s%s %q", doc.Index, doc.Collection, doc.ID)))
	}
	return names
}

// Unnamed counts what is hit but not in the lists.
func (a *Account) Unnamed() int64 { return max(0, a.Count-int64(len(a.Keys)+len(a.Docs))) }

// CautionsFor returns what must not be done to a subject, by its verdict and by the findings that explain it.
func (r *Report) CautionsFor(a *Account) []string {
	cautions, explains := slices.Clone(a.Cautions), map[string]bool{}
	for _, id := range a.ExplainedBy {
		explains[id] = true
	}
	for i := range r.Findings {
		if f := &r.Findings[i]; explains[f.ID] && !f.Repaired {
			cautions = append(cautions, f.Cautions...)
		}
	}
	return phrase.Distinct(cautions)
}

// CollectRequest is a collect script to run, and where.
type CollectRequest struct {
	System timeline.System
	Hosts  []string
}

// Line is the command that writes the script.
func (c CollectRequest) Line() string {
	return fmt.Sprintf("replforensics collect %s > collect-%[1]s.sh", c.System)
}

// Purpose says where to run the script.
func (c CollectRequest) Purpose() string {
	hosts := "every node"
	if len(c.Hosts) > 0 {
		hosts = phrase.Some(c.Hosts, 12)
	}
	return "Write this script, run it on " + hosts + ", and analyze its archives"
}

// CollectRequests returns, for each system, the one script that would settle what is unknown.
func (r *Report) CollectRequests() (requests []CollectRequest) {
	for _, account := range r.Data {
		system := account.System.CollectedAs()
		if system == "" || account.Status != detectors.Unknown && len(account.CollectOn) == 0 {
			continue
		}
		at := slices.IndexFunc(requests, func(c CollectRequest) bool { return c.System == system })
		if at < 0 {
			at, requests = len(requests), append(requests, CollectRequest{System: system})
		}
		requests[at].Hosts = append(requests[at].Hosts, account.CollectOn...)
	}
	for i := range requests {
		requests[i].Hosts = slices.Compact(slices.Sorted(slices.Values(requests[i].Hosts)))
	}
	return requests
}

// Notices returns those of all accounts.
func (r *Report) Notices() (notices []Notice) {
	for _, account := range r.Data {
		notices = append(notices, account.Notices...)
	}
	return notices
}

// Standing is "confirmed", "suspected" or, of a fault that is over, "repaired".
func (f *Finding) Standing() string {
	if f.Repaired && f.Verdict == detectors.Confirmed {
		return "repaired"
	}
	return string(f.Verdict)
}
