package xdcr

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

// Difference is a document that is not on the target as it is on the source.
type Difference struct {
	detectors.Document
	State       string   // "missing", "outdated", "extra", "conflicting", "dropped" or "refused"
	ExplainedBy []string // IDs of the findings that it is consistent with
}

var states = [...]string{absent: "missing", outdated: "outdated", undeleted: "extra", targetNewer: "conflicting", contested: "conflicting"}

// Differences streams every document of an account, which itself names only the first.
func Differences(pass *detectors.Pass, accountID string) iter.Seq[Difference] {
	routes := surveyed(pass).subjects()
	if at := slices.IndexFunc(routes, func(r *route) bool { return r.id() == accountID }); at >= 0 {
		return routes[at].documents(pass)
	}
	return func(func(Difference) bool) {}
}

// documents yields what xdcrDiffer lists, then the keys that only the log names.
func (r *route) documents(in detectors.Input) iter.Seq[Difference] {
	count := r.vbCount
	logged := map[string]bool{}
	for _, incident := range r.incidents {
		for _, key := range incident.keys {
			logged[key] = true
		}
	}
	document := func(key string) detectors.Document {
		if count == 0 || isHashed(key) && logged[key] {
			return detectors.Document{ID: key}
		}
		return detectors.Document{ID: key, VBucket: new(int(xdcr.VBucketOf(key, count)))}
	}
	return func(yield func(Difference) bool) {
		for e, d := range r.compared(in) {
			delete(logged, e.Key)
			d.ID, d.VBucket = e.Key, document(e.Key).VBucket
			if !yield(d) {
				return
			}
		}
		for _, incident := range r.incidents {
			state := "dropped"
			if incident.stalls() {
				state = "refused"
			}
			for _, key := range incident.keys {
				if logged[key] && !yield(Difference{document(key), state, []string{incident.ID}}) {
					return
				}
			}
		}
	}
}

func (r *route) compared(in detectors.Input) iter.Seq2[xdcr.DocumentDiffers, Difference] {
	return func(yield func(xdcr.DocumentDiffers, Difference) bool) {
		shared := map[groupKey]*Difference{}
		for _, g := range r.differences {
			name, _ := r.comparison.collectionOf(g.groupKey)
			shared[g.groupKey] = &Difference{Document: detectors.Document{Collection: name}, State: states[g.harm]}
		}
		if len(shared) == 0 {
			return
		}
		for _, incident := range r.incidents {
			for _, g := range r.within(incident.reach) {
				shared[g.groupKey].ExplainedBy = append(shared[g.groupKey].ExplainedBy, incident.ID)
			}
		}
		for event := range in.Events(r.comparison.node, xdcr.DocumentDiffers{}.Kind()) {
			e, _ := event.Payload.(xdcr.DocumentDiffers)
			if d := shared[groupKeyOf(e)]; d != nil && event.Source == r.comparison.at.Source {
				d.Copies = []detectors.Copy{
					copyOf("source", e.Source, e.Category == xdcr.MissingFromSource || e.Category == xdcr.DeletedFromSource),
					copyOf("target", e.Target, e.Category == xdcr.MissingFromTarget || e.Category == xdcr.DeletedFromTarget),
				}
				if !yield(e, *d) {
					return
				}
			}
		}
	}
}

func copyOf(side string, revision xdcr.Revision, absent bool) detectors.Copy {
	held := detectors.Copy{Node: side, Absent: absent}
	if !absent && revision.CAS != 0 {
		held.Value = fmt.Sprintf("revision %d, CAS %d", revision.Number, revision.CAS)
	}
	return held
}

// name lists an account's documents, and says whether they are all.
func (r *route) name(in detectors.Input, a *detectors.Account) {
	for d := range r.documents(in) {
		if a.KeysTruncated = len(a.Docs) == detectors.MaxKeys; a.KeysTruncated {
			break
		}
		a.Docs = append(a.Docs, d.Document)
	}
	compared := r.comparedWhole()
	a.Count = max(a.Count, keysIn(r.differences))
	a.KeysExact = a.Status.Harmed() && len(a.Docs) > 0 && !slices.ContainsFunc(r.incidents, func(in incident) bool {
		named := len(in.keys) > 0 && !in.sampled || compared && len(in.reach.harms) > 0
		return in.harms() && !named
	}) && (compared || r.comparison == nil)
	if slices.ContainsFunc(r.incidents, func(in incident) bool { return slices.ContainsFunc(in.keys, isHashed) }) {
		a.KeysExact, a.ToConfirm = false, append(a.ToConfirm, "The goxdcr log without redaction: the keys that it names look like hashes.")
	}
}

// isHashed reports whether a key is what a redacted bundle leaves of it: its salted SHA-1.
func isHashed(key string) bool { return len(key) == 40 && strings.Trim(key, "0123456789abcdef") == "" }

func examples(groups []*group) string {
	var keys []string
	for _, g := range groups[:min(len(groups), 2)] {
		keys = append(keys, plain.Quoted(g.example))
	}
	return phrase.List(keys)
}
