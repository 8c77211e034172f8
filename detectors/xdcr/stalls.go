package xdcr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	"github.com/replforensics/replforensics/timeline/event/xdcr"
	"github.com/replforensics/replforensics/timeline/phrase"
	"github.com/replforensics/replforensics/timeline/plain"
)

const distrustWhileBehind = "Do not fail over to the target while it is behind."

var targetRefuses = &signature{
	id:       "xdcr-target-refuses",
	affected: everyRelease,
	judge:    judgeRefusals,
	doc: detectors.Doc{
		Summary: "The target refuses a document or all writes, and the replication cannot get past it",
		Mechanism: "When the target answers a write with an error, goxdcr repairs the connection and sends it again, without end. The vBucket's " +
			"checkpoint stays below the document, and after some minutes the nozzle is declared stuck and the pipeline restarts.",
		Symptoms: "changes_left or mutations remaining is stuck at a small number, or grows, and the replication restarts with \"Xmem is stuck\". " +
			"goxdcr.log repeats \"received error response from setMeta client\" for one key, with E2BIG, EINVAL or another status, as for a " +
			"document that is too large for the target. Or the target bucket is full, out of memory, past a guardrail or denies access, " +
			"and target_tmpfail or target_eaccess grows while nothing is written.",
		Decision: "Confirmed when one key is refused three times or more until the end of the log, or when three statistics records in a row " +
			"count refusals and no write. The broken connection after each refusal is no network fault.",
		Affected:   "every release",
		Fixed:      byDesign,
		Validation: detectors.FromSource,
		Caution:    distrustWhileBehind,
		Workaround: "Remove the target's reason, such as its item size limit, quota or the user's rights; or correct the document on the source. The replication then goes on by itself.",
		Verify:     "changes_left falls to 0.",
		Collect:    []detectors.Collection{collectLogs},
	},
}

var pipelineFailing = &signature{
	id:       "xdcr-pipeline-failing",
	affected: everyRelease,
	judge:    judgeFailures,
	doc: detectors.Doc{
		Summary: "A pipeline never starts, or restarts in a loop",
		Mechanism: "goxdcr retries a failed pipeline every few seconds from its last checkpoint. While the cause stays, such as a target that " +
			"cannot be reached, refused credentials or a drifting clock, nothing or little is sent.",
		Symptoms: "The replication stays in Starting Up or Pending, or keeps restarting, and shows errors in the console. No documents arrive on " +
			"the target, and the backlog grows. goxdcr.log repeats \"Failed to start the pipeline\" or \"Try to fix Pipeline\" with " +
			"connection refused, EOF, a timeout, or an authentication or certificate error, often behind a firewall, NAT or load balancer " +
			"that blocks the target's data port.",
		Decision: "Confirmed after three failures in a row with no start that held, or no catching up, until the end of the log. Restarts for a " +
			"change of topology do not count.",
		Affected:   "every release",
		Fixed:      byDesign,
		Validation: detectors.FromSource,
		Caution:    distrustWhileBehind,
		Workaround: "Remove the cause that the error names. The pipeline then resumes from its checkpoints by itself.",
		Verify:     "changes_left falls to 0.",
		Collect:    []detectors.Collection{collectLogs},
	},
}

// persistent is how many failures in a row make a stall.
const persistent = 3

// streak is a failure that repeats.
type streak struct {
	first, last timeline.Place
	count       int
	longestGap  time.Duration
	reason      string // the latest, in the server's words
}

func (s *streak) add(at timeline.Place, reason string) {
	if s.count++; s.count == 1 {
		s.first = at
	} else {
		s.longestGap = max(s.longestGap, at.Time.Sub(s.last.Time))
	}
	s.last, s.reason = at, reason
}

// overdue reports whether the next failure would have come by now.
func (s *streak) overdue(now timeline.Time) bool {
	return now.Sub(s.last.Time) > max(2*s.longestGap, 5*time.Minute)
}

// failures is what holds a replication up at present.
type failures struct {
	restarts, starts streak
	unreachable      timeline.Event
	refused          map[string]*streak // by key
}

func (f *failures) see(event timeline.Event) {
	switch e := event.Payload.(type) {
	case xdcr.PipelineFailed:
		if !strings.Contains(strings.ToLower(e.Error), "topology") {
			f.restarts.add(event.Place, e.Error)
		}
	case xdcr.StartFailed:
		f.starts.add(event.Place, e.Error)
	case xdcr.TargetUnreachable:
		if !f.unreachable.Known() {
			f.unreachable = event
		}
	case xdcr.PipelineStarted:
		if !e.Backfill {
			if f.starts.count >= f.restarts.count-1 && f.starts.count > 0 {
				f.restarts = streak{}
			}
			f.starts, f.unreachable = streak{}, timeline.Event{}
		}
	case xdcr.DocumentRefused:
		if f.refused == nil {
			f.refused = map[string]*streak{}
		}
		if f.refused[e.Key] == nil {
			f.refused[e.Key] = &streak{}
		}
		f.refused[e.Key].add(event.Place, e.Status)
	case xdcr.Progress:
		f.seeProgress(e, event.Time)
	}
}

func (f *failures) seeProgress(e xdcr.Progress, now timeline.Time) {
	switch {
	case e.Backfill:
	case e.ChangesLeft == 0:
		*f = failures{}
	default:
		maps.DeleteFunc(f.refused, func(_ string, s *streak) bool { return s.overdue(now) })
		if f.restarts.overdue(now) && f.starts.overdue(now) {
			f.restarts, f.starts = streak{}, streak{}
		}
	}
}

func (f *failures) refusedKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.refused)), func(key string) bool { return f.refused[key].count < persistent })
}

func (f *failures) worst() streak {
	if f.starts.count >= f.restarts.count-1 && f.starts.count > 0 {
		return f.starts
	}
	return f.restarts
}

type blockedFacts struct {
	subjectFacts
	Reason   string `json:"reason" redact:"data"`
	Failures int    `json:"failures"`
}

func (c *conclusion) stall(hit []*replication, reason string, failures int, since timeline.Place, s detectors.Steps) incident {
	if c.progress.lastAt.Time > since.Time {
		s.Add(c.progress.lastAt, "The last count shows "+phrase.Count(c.progress.last.ChangesLeft, "change")+" left to replicate", 1)
	}
	var in incident
	in.Verdict, in.Severity, in.Steps, in.Nodes = detectors.Confirmed, detectors.Degraded, s, nodeNames(hit)
	in.Facts, in.Actions = blockedFacts{c.subjectFacts(), reason, failures}, []string{c.signature.doc.Workaround}
	in.States = []detectors.State{{Node: c.nodeName(), Label: "stalled", From: since.Time, Faulty: true}}
	return in
}

func judgeRefusals(c *conclusion) {
	var keys []string
	hit := slices.DeleteFunc(slices.Clone(c.cluster), func(r *replication) bool {
		refused := r.failures.refusedKeys()
		keys = append(keys, refused...)
		return len(refused) == 0 && r.main.balance.refusedFor < persistent
	})
	if len(hit) == 0 {
		c.coveredWhere(func(r *replication) bool {
			return r.ran() && len(r.failures.refused) == 0 && r.main.balance.refusedFor == 0 && r.failures.restarts.count == 0
		}, "the log does not show the target accepting what is sent")
		return
	}
	c = c.on(hit[0])
	var s detectors.Steps
	var in incident
	if own := c.failures.refusedKeys(); len(own) > 0 {
		refusal := c.failures.refused[own[0]]
		first := s.Add(refusal.first, "The target refused a document with "+plain.Quoted(refusal.reason))
		s.Add(refusal.last, fmt.Sprintf("It has refused the same key %d times", refusal.count), first)
		in = c.stall(hit, refusal.reason, refusal.count, refusal.first, s)
		in.Title = fmt.Sprintf("The target of %s keeps refusing %s with %s", c.Route(), phrase.Count(len(keys), "document"), plain.Quoted(refusal.reason))
	} else {
		b := &c.main.balance
		first := s.Add(b.refusedSince, "The target began to turn writes down")
		s.Add(b.lastAt, fmt.Sprintf("%d statistics records in a row count refusals, and no write", b.refusedFor), first)
		in = c.stall(hit, b.refusal, b.refusedFor, b.refusedSince, s)
		in.Title = fmt.Sprintf("The target of %s refuses all writes, for %s", c.Route(), b.refusal)
	}
	in.keys, in.Impact = keys, "What it refuses is sent again and again, and later writes can wait behind it. They are delayed, not lost."
	c.report(in)
}

func judgeFailures(c *conclusion) {
	explained := func(r *replication) bool {
		return slices.ContainsFunc(c.route.incidents, func(in incident) bool { return in.stalls() && slices.Contains(in.Nodes, r.log.node.Name) })
	}
	hit := slices.DeleteFunc(slices.Clone(c.cluster), func(r *replication) bool { return r.failures.worst().count < persistent || explained(r) })
	if len(hit) == 0 {
		c.coveredWhere(func(r *replication) bool { return r.ran() && r.failures.worst().count == 0 || explained(r) },
			"the log does not show the pipeline running after its last failure")
		return
	}
	c = c.on(hit[0])
	failed, what := c.failures.worst(), "restarts in a loop"
	if failed == c.failures.starts {
		what = "does not start"
	}
	reason := plain.Shorten(cmp.Or(failed.reason, "no reason is logged"), 300)
	var s detectors.Steps
	cause := 0
	if e, ok := c.failures.unreachable.Payload.(xdcr.TargetUnreachable); ok {
		cause = s.Add(c.failures.unreachable.Place, fmt.Sprintf("The connection to the target node %s failed with %s", e.Target, plain.Quoted(e.Error)))
	}
	first := s.Add(failed.first, "The pipeline failed", cause)
	s.Add(failed.last, fmt.Sprintf("It has failed %d times in a row", failed.count), first)
	in := c.stall(hit, reason, failed.count, failed.first, s)
	in.Title = fmt.Sprintf("The pipeline of %s %s: %s", c.Route(), what, plain.Quoted(reason))
	in.Impact = "The target falls behind for as long as this lasts. Writes are delayed, not lost."
	c.report(in)
}
