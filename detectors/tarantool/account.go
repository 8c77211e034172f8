package tarantool

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/tarantool"
	"github.com/replforensics/replforensics/timeline/event/vshard"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/wal"
)

// Accountant gives the verdict on the data of each replica set.
var Accountant = &detectors.Accountant{System: timeline.Tarantool, Run: account}

func account(pass *detectors.Pass, findings []detectors.Finding) (accounts []detectors.Account) {
	setOf := map[string]*replicaSet{}
	for _, set := range replicaSets(pass) {
		for _, node := range set.Nodes {
			setOf[node.Name] = set
		}
	}
	byID, about := map[string]*detectors.Finding{}, map[*replicaSet][]*detectors.Finding{}
	for i := range findings {
		f := &findings[i]
		byID[f.ID] = cmp.Or(byID[f.ID], f)
		for _, name := range f.Nodes {
			if known := about[setOf[name]]; len(known) == 0 || known[len(known)-1] != f {
				about[setOf[name]] = append(known, f)
			}
		}
	}
	for _, set := range replicaSets(pass) {
		if !set.isRouter() {
			accounts = append(accounts, set.verdict().account(about[set], byID))
		}
	}
	return accounts
}

var routerKinds = timeline.KindsOf(vshard.Discovered{}, vshard.DiscoveryChanged{}, vshard.Bootstrapped{}, vshard.MasterFound{}, vshard.RouterInfo{})

// isRouter reports whether the nodes only route vshard's requests, or are dumps of such, and so hold no data.
func (s *replicaSet) isRouter() bool {
	if s.storesBuckets() || slices.ContainsFunc(s.schema.Spaces(), func(space *wal.Space) bool { return !wal.IsSystem(space.ID) }) {
		return false
	}
	return !slices.ContainsFunc(s.Nodes, func(node *timeline.Node) bool {
		return node.Count(routerKinds...)+node.Count(vshard.Configured{}.Kind()) == 0 && (!node.Observer || node.Count(event.BoxInfo{}.Kind()) > 0)
	})
}

// account takes the findings that name a node of the replica set, and all by their ids.
func (v *verdict) account(findings []*detectors.Finding, byID map[string]*detectors.Finding) detectors.Account {
	s := v.set
	a := detectors.Account{
		ID: detectors.NewID(string(timeline.Tarantool), cmp.Or(s.key(), s.Nodes[0].Name)), Subject: s.subject(), Status: v.status(),
		Nodes: namesOf(s.Nodes), Serving: namesOf(s.serving()), AsOf: s.lastSeen(), States: latest(s.roleStates()), Notices: s.notices(v.own),
		Mended: v.keys(v.mended),
	}
	switch a.Status {
	case detectors.Lost, detectors.Diverged:
		v.describeHarm(&a, findings, byID)
	case detectors.Stalled:
		s.stalledAccount(&a, findings)
	case detectors.Unknown:
		v.describeDoubts(&a, findings)
	default:
		v.describeAgreement(&a)
	}
	return a
}

func (s *replicaSet) subject() string {
	present := s.present()
	if len(present) == 0 {
		present = s.Nodes
	}
	if s.standalone() {
		return "instance " + present[0].Name
	}
	return "replica set of " + phrase.Some(namesOf(present), 3)
}

func (s *replicaSet) lastSeen() (last timeline.Time) {
	for _, node := range s.Nodes {
		if last = max(last, node.Coverage().To); s.HistoryOf(node) != nil {
			last = max(last, s.HistoryOf(node).LastWrite().Add(-node.Clock.Offset))
		}
	}
	return last
}

// harmed returns the differences whose cause is proved.
func (v *verdict) harmed() []difference {
	return slices.DeleteFunc(slices.Clone(v.differences), func(d difference) bool { return !v.isHarm(d.cause) })
}

func (v *verdict) describeHarm(a *detectors.Account, findings []*detectors.Finding, byID map[string]*detectors.Finding) {
	differences := v.harmed()
	a.Keys, a.Count = v.keys(differences), int64(len(distinct(differences)))
	a.KeysTruncated = a.Count > detectors.MaxKeys || slices.ContainsFunc(v.pairings, func(p *pairing) bool { return len(p.suspects) >= maxKeys })
	a.KeysExact = len(differences) > 0 && !slices.ContainsFunc(differences, func(d difference) bool { return !d.proven })
	incomplete := len(differences) < len(v.differences) || v.mayHideKeys()
	a.KeysExact = a.KeysExact && !incomplete
	a.Summary = v.harms[0].clause + v.describeKeys(differences, incomplete) + "."
	told := map[string]bool{}
	for _, h := range v.harms {
		for _, f := range v.explaining(h.cause, findings, byID) {
			if told[f.ID] {
				continue
			}
			told[f.ID] = true
			if a.ExplainedBy = append(a.ExplainedBy, f.ID); a.Steps == nil {
				a.Steps, a.Picture = f.Steps, f.Picture
			}
		}
		a.Writes = append(a.Writes, v.lostWrites(h)...)
	}
	if a.Steps == nil {
		a.Steps = v.citeEnds()
	}
	a.Restores = v.restores(differences, a.Status)
	// Behind a stopped link the rows can still arrive, and the script would refuse.
	if len(differences) > 0 && v.own != nil && !v.set.StoppedOnConflict(v.own.Node) {
		a.Commands = []detectors.Command{{Purpose: "Write the script that repairs these keys", Words: []string{"salvage", "--data", a.ID, "--format", "lua"}}}
	}
}

// mayHideKeys reports whether keys may be hit that no comparison shows. A stopped copy, for one, is no witness of later rows.
func (v *verdict) mayHideKeys() bool {
	s := v.set
	return len(v.doubts) > 0 || len(s.stalls()) > 0 ||
		slices.ContainsFunc(v.harms, func(h harm) bool { return h.keyless }) ||
		slices.ContainsFunc(v.pairings, func(p *pairing) bool { return p.inexact }) ||
		slices.ContainsFunc(s.review().losses, func(l *loss) bool { return l.outcome != healed && (l.witnessesGone() || l.mayHaveRecurred()) }) ||
		slices.ContainsFunc(s.present(), func(node *timeline.Node) bool {
			h := s.HistoryOf(node)
			return h == nil || h.Unreadable()
		})
}

// explaining returns the findings that tell of a cause.
func (v *verdict) explaining(cause any, findings []*detectors.Finding, byID map[string]*detectors.Finding) []*detectors.Finding {
	id := v.set.unexplainedID()
	switch cause := cause.(type) {
	case interface{ findingID() string }:
		id = cause.findingID()
	case concurrency, lateRow:
		return slices.DeleteFunc(slices.Clone(findings), func(f *detectors.Finding) bool {
			_, isConflict := f.Facts.(writeConflictFacts)
			return !isConflict
		})
	}
	if byID[id] == nil {
		return nil
	}
	return []*detectors.Finding{byID[id]}
}

func (v *verdict) lostWrites(h harm) []detectors.Writes {
	switch cause := h.cause.(type) {
	case *missingTail:
		return cause.writes()
	case *loss:
		if len(cause.holders) > 0 && h.status == detectors.Lost {
			return []detectors.Writes{writesOf(cause.holders[0].rows, cause.holders[0].Node, "lost")}
		}
	}
	return nil
}

func (v *verdict) describeKeys(differences []difference, incomplete bool) string {
	keys := distinct(differences)
	if len(keys) == 0 {
		return "; no file in the input names the keys"
	}
	var spaces []string
	for _, d := range slices.CompactFunc(slices.Clone(keys), func(a, b difference) bool { return a.key.space == b.key.space }) {
		spaces = append(spaces, v.set.schema.Name(d.key.space))
	}
	count := phrase.Count(len(keys), "key")
	switch {
	case slices.ContainsFunc(differences, func(d difference) bool { return !d.proven }):
		count += " at risk"
	case incomplete:
		count = "at least " + count
	}
	return fmt.Sprintf(": %s in %s", count, phrase.Some(spaces, 4))
}

func (v *verdict) describeDoubts(a *detectors.Account, findings []*detectors.Finding) {
	a.Summary = v.doubts[0].sentence
	for _, d := range v.doubts {
		if names := namesOf(d.collect); len(names) > 0 {
			a.ToConfirm = append(a.ToConfirm, fmt.Sprintf("The xlogs, snapshots, log and box.info of %s.", phrase.List(names)))
			a.CollectOn = append(a.CollectOn, names...)
		}
	}
	a.ToConfirm, a.CollectOn = phrase.Distinct(a.ToConfirm), phrase.Distinct(a.CollectOn)
	if len(a.ToConfirm) == 0 {
		a.ToConfirm = []string{"An earlier copy of the data folders, or the application's own record of its writes."}
	}
	for _, f := range findings {
		if f.Verdict == detectors.Suspected && !f.Repaired && f.Severity != detectors.Harmless {
			a.ExplainedBy = append(a.ExplainedBy, f.ID)
		}
	}
	for _, st := range v.set.missingTails() {
		if st.hasSignature() && !st.proven() {
			a.Writes = append(a.Writes, st.writes()...)
		}
	}
	a.Steps = v.citeEnds()
}

func (v *verdict) describeAgreement(a *detectors.Account) {
	s := v.set
	copies := []string{v.own.Name()}
	for _, p := range v.pairings {
		if !s.gone(p.other) {
			copies = append(copies, p.other.Name())
		}
	}
	slices.Sort(copies)
	a.Summary = phrase.Some(copies, 4) + " hold the same data"
	switch {
	case len(v.lags) > 0:
		a.Summary = phrase.Some(v.lags, 2) + " and can catch up; up to there the copies agree"
	case slices.ContainsFunc(v.pairings, func(p *pairing) bool { return !s.gone(p.other) && s.isDeadMaster(p.other) }):
		a.Summary = v.own.Name() + " took over with all that the former master had acknowledged, and the copies agree"
	}
	if slices.ContainsFunc(s.schema.Spaces(), func(space *wal.Space) bool { return space.Engine == "vinyl" && !space.Dropped }) &&
		slices.ContainsFunc(v.pairings, func(p *pairing) bool { return !p.wholeInXlogs(p.own) || !p.wholeInXlogs(p.other) }) {
		a.Summary += "; vinyl spaces are in no snapshot, so only their rows in the xlogs were compared"
	}
	a.Summary += "."
	a.Steps = v.citeEnds()
}

// citeEnds shows how far each copy goes.
func (v *verdict) citeEnds() []detectors.Step {
	var a argument
	for _, h := range v.set.Current() {
		a.citeEnd(h)
	}
	if term, ok := v.set.tookOver(); ok && term.Declared {
		a.cite(term.Began, "%s became master", term.Node.Name)
	}
	return a
}
