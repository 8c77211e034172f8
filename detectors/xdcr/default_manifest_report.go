package xdcr

import (
	"fmt"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
)

type defaultManifestFacts struct {
	subjectFacts
	BaselineErrorTime string            `json:"baseline_error_time,omitempty"`
	SkipTime          string            `json:"skip_time,omitempty"`
	SourceUID         xdcr.ManifestUID  `json:"source_manifest_uid,omitzero"`
	TargetOld         *xdcr.ManifestUID `json:"target_manifest_old,omitempty"`
	TargetNew         *xdcr.ManifestUID `json:"target_manifest_new,omitempty"`
	Collections       []string          `json:"collections,omitempty" redact:"space"`
	*ownedFacts
}

type ownedFacts struct {
	VBCount     int        `json:"vb_count"`
	VBFirst     xdcr.VB    `json:"vb_first"`
	VBLast      xdcr.VB    `json:"vb_last"`
	VBs         []xdcr.VB  `json:"vbs"`
	ResumeTotal xdcr.Seqno `json:"resume_seqno_total"`
}

// siblingAnswer returns what another node backfilled for the same target change.
func (m *missedBackfill) siblingAnswer(c *conclusion) answer {
	for _, sibling := range c.cluster {
		for _, a := range sibling.watcherOf(c.signature).(*baselineWatcher).answers {
			if sibling != c.replication && m.targetAt.Known() && a.targetUID == m.target.New {
				return a
			}
		}
	}
	return answer{}
}

func (m *missedBackfill) incident(c *conclusion) incident {
	sibling := m.siblingAnswer(c)
	facts := defaultManifestFacts{
		subjectFacts: c.subjectFacts(), BaselineErrorTime: m.failedRead.Stamp.String(), SkipTime: m.skip.Stamp.String(),
		SourceUID: m.sourceUID, Collections: sibling.collections,
	}
	if m.targetAt.Known() {
		facts.TargetOld, facts.TargetNew = &m.target.Old, &m.target.New
	}
	if len(facts.Collections) == 0 {
		facts.Collections = m.broken
	}
	what, where, extent := "the collections that it gained", "this node's vBuckets", ""
	if len(facts.Collections) > 0 {
		what = collectionList(facts.Collections)
	}
	in := incident{process: m.process, key: []any{m.target.New}, reach: reach{harms: unsentWrites, collections: facts.Collections}}
	if m.resume != nil {
		unsent := seqnoRanges{}
		for vb, seqno := range m.resume.seqnos {
			unsent[vb] = xdcr.Range{To: seqno}
		}
		vbs := sortedVBs(unsent)
		facts.ownedFacts = &ownedFacts{len(vbs), vbs[0], vbs[len(vbs)-1], vbs, unsent.total()}
		where, in.reach.vbs = vbList(vbs), vbs
		extent = fmt.Sprintf(" They lie among the %d seqnos below where those resumed, and any written until the target changed.", unsent.total())
		in.key = append(in.key, vbs[0], unsent.total())
		in.Picture = unsent.picture("The node resumed above these seqnos, and no backfill reads them.", "source seqno", m.condition(), "not backfilled")
		in.Picture.Beyond = "the main pipeline resumed here"
	}
	in.Facts, in.Severity, in.Steps = facts, detectors.DataLoss, m.steps(c, sibling)
	in.Actions = []string{
		"Write a document to each affected source collection, with a key in one of this node's vBuckets: the node then raises the backfill. A restart, or a pause and resume, does not.",
		recreateOrVerify,
	}
	if m.failedRead.Time.Known() {
		in.States = []detectors.State{{Node: c.nodeName(), Label: "default manifest as baseline", From: m.failedRead.Time, To: max(m.skip.Time, m.targetAt.Time), Faulty: true}}
	}
	if len(facts.Collections) == 0 {
		in.Caveats = append(in.Caveats, "The log does not say what changed on the target. A change that maps no source collection needed no backfill.")
	}
	if m.proved {
		in.Verdict = detectors.Confirmed
		in.Title = fmt.Sprintf("%s skipped a backfill of %s on a wrong source manifest", c.nodeName(), c.Route())
		in.Impact = fmt.Sprintf("The target lacks the older documents of %s in %s.%s", what, where, extent)
		return in
	}
	in.Verdict = detectors.Suspected
	in.Title = fmt.Sprintf("%s may have missed a backfill of %s", c.nodeName(), c.Route())
	in.Impact = fmt.Sprintf("The target may lack the older documents of %s in %s.%s", what, where, extent)
	in.ToConfirm = []string{m.missingProof(), compareBuckets}
	return in
}

func (m *missedBackfill) condition() detectors.Condition {
	if m.proved {
		return detectors.Missing
	}
	return detectors.AtRisk
}

func (m *missedBackfill) missingProof() string {
	switch {
	case !m.skip.Known():
		return "Which collections the target gained, and whether the mapping rules cover them. The other source nodes' logs show whether they raised a backfill."
	case m.sourceUID == 0:
		return "This node's whole goxdcr log from the process start, which shows the source manifest. A source with only the default collection logs the same lines and needs no backfill."
	default:
		return "The server's version: from 7.2.4 one skip at the first manifest pull is harmless."
	}
}

func (m *missedBackfill) steps(c *conclusion, sibling answer) (s detectors.Steps) {
	failed := s.Add(m.failedRead.Place, "The node found no stored manifests and took the default one, uid 0, as its source baseline")
	source := s.Add(m.sourceAt, fmt.Sprintf("The source bucket's manifest is uid %d, so it is not the default", m.sourceUID))
	if m.resume != nil {
		s.Add(m.resume.at, "The main pipeline resumed "+vbList(sortedVBs(m.resume.seqnos)))
	}
	if len(m.broken) > 0 {
		s.Add(m.brokenAt, "The target lacked "+collectionList(m.broken))
	}
	change := fmt.Sprintf("The target's manifest went from uid %d to %d", m.target.Old, m.target.New)
	if m.skip.Known() {
		target := s.Add(m.targetAt, change)
		s.Add(m.skip.Place, "The node took the source manifest for the default and raised no backfill", failed, source, target)
	} else {
		s.Add(m.targetAt, fmt.Sprintf("%s and no backfill followed; under %s mapping a skip is not logged", change, c.mode), failed, source)
	}
	if sibling.at.Known() {
		s.Add(sibling.at, fmt.Sprintf("For the same change %s backfilled %s, on its own vBuckets only", sibling.at.Node.Name, collectionList(sibling.collections)))
	}
	return s
}
