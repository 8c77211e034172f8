package opensearch

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replforensics/replforensics/detectors"
	"github.com/replforensics/replforensics/timeline"
	event "github.com/replforensics/replforensics/timeline/event/opensearch"
	"github.com/replforensics/replforensics/timeline/phrase"
)

// defaultRetries is that of index.allocation.max_retries.
const defaultRetries = 5

// outage is a copy that has no node.
type outage struct {
	event.CopyUnassigned
	node    string // where it last was, or failed
	since   timeline.Time
	steps   detectors.Steps
	ended   timeline.Place // what shows a copy in its place later
	mayHave bool           // the input has one, and cannot tell whether that was later
	unseen  string         // why the log may not show its end
}

func (o *outage) lasts() bool { return o != nil && !o.ended.Known() }

// health is a change of the cluster's colour.
type health struct {
	event.HealthChanged
	at timeline.Place
}

// turnsRed reports whether the cluster lost a primary for good at about a time.
func (c *cluster) turnsRed(at timeline.Time) bool {
	return slices.ContainsFunc(between(c.health, health.time, at.Add(-allowedSkew), at.Add(allowedSkew)), func(h health) bool { return h.To == "RED" })
}

// healedAfter returns the first record after a time of all primaries, or all copies, being started.
func (c *cluster) healedAfter(at timeline.Time, primary bool) timeline.Place {
	healed := c.turnedGreen
	if primary {
		healed = c.leftRed
	}
	if later := between(healed, health.time, at+1, timeline.EndOfTime); len(later) > 0 {
		return later[0].at
	}
	return timeline.Place{}
}

// listedOutage joins what the answers of the latest moment say of a shard's unassigned primary, or replicas.
func (l *lineage) listedOutage(primary bool) *outage {
	var last *dated[event.CopyUnassigned]
	for _, u := range l.unassigned {
		if u.is.Primary == primary && (last == nil || cmp.Or(cmp.Compare(u.term, last.term), cmp.Compare(u.at.Time, last.at.Time)) > 0) {
			last = u
		}
	}
	if last == nil {
		return nil
	}
	o, telling := &outage{CopyUnassigned: last.is}, last
	for _, u := range l.unassigned {
		if u.is.Primary != primary || folderOf(u.at) != folderOf(last.at) {
			continue
		}
		if u.is.GaveUp || len(u.is.StaleOn) > 0 || u.is.Attempts > o.Attempts || u.is.NoValidCopy && !o.NoValidCopy {
			telling = u
		}
		o.since, o.Attempts = max(o.since, u.at.Time), max(o.Attempts, u.is.Attempts)
		o.GaveUp, o.NoValidCopy = o.GaveUp || u.is.GaveUp, o.NoValidCopy || u.is.NoValidCopy
		o.LeftID, o.Exception, o.Corruption = cmp.Or(o.LeftID, u.is.LeftID), cmp.Or(o.Exception, u.is.Exception), cmp.Or(o.Corruption, u.is.Corruption)
		o.StaleOn = phrase.Distinct(append(slices.Clip(o.StaleOn), u.is.StaleOn...))
	}
	o.GaveUp, o.node = o.GaveUp || o.Attempts >= l.retries(), l.cluster.names[o.LeftID]
	claim := o.role() + " of " + l.Label() + " is unassigned"
	if o.GaveUp {
		claim += ", and its retries are used up"
	} else if o.NoValidCopy {
		claim += ", and no node in the cluster has a copy that is in sync"
	}
	o.steps.Add(telling.at, claim)
	l.findEnd(o, last.term, folderOf(last.at))
	return o
}

func (s *shard) retries() int { return cmp.Or(s.index.maxRetries, defaultRetries) }

func (o *outage) role() string {
	if o.Primary {
		return "the primary"
	}
	return "a replica"
}

// findEnd looks for a later state. The folder is that of the answers that list the
// outage, and empty if a log shows it. The API comes first, as a log's zone may be unknown.
func (l *lineage) findEnd(o *outage, term int64, folder string) {
	for _, origin := range l.origins {
		if origin.is.Done && o.since.Known() && origin.at.Time > o.since && (o.Primary || origin.is.Origin == event.FromPeer) {
			keepFirst(&o.ended, origin.at)
		}
	}
	var listed bool
	earlier, lacksCopy := map[string]bool{}, map[string]bool{} // by folder: its answers precede the outage, or have a copy unassigned
	for _, x := range l.copyStates {
		if x.exactTerm && x.term < term || x.seen.Known() && x.seen < o.since {
			earlier[folderOf(x.at)] = true
		}
	}
	for _, u := range l.unassigned {
		lacksCopy[folderOf(u.at)] = true
	}
	for _, x := range l.copyStates {
		switch elsewhere := folderOf(x.at) != folder; {
		case x.Primary != o.Primary || !o.Primary && (x.folder != nil || !elsewhere || lacksCopy[folderOf(x.at)]):
		case term > 0 && x.term > term, o.since.Known() && x.seen > o.since:
			keepFirst(&o.ended, x.at)
		case x.folder == nil:
			listed = true
			o.mayHave = o.mayHave || !earlier[folderOf(x.at)]
		}
	}
	for _, state := range l.terms {
		if o.Primary && term > 0 && state.term > term && state.is.PrimaryID != "" {
			keepFirst(&o.ended, state.at)
		}
	}
	l.findLoggedEnd(o, folder == "", listed)
}

// findLoggedEnd looks in the logs. With a listing that has the copy, their last health only says which came last.
func (l *lineage) findLoggedEnd(o *outage, onLogClock, listed bool) {
	since := o.since
	if logged := l.loggedStart(o); !onLogClock && logged.Known() {
		since, onLogClock = logged, true
	}
	endAt := func(record timeline.Place) {
		if record.Known() && !onLogClock && record.Node.Clock.ZoneBasis == "" && record.Time.Sub(since) <= widestZone {
			o.mayHave = true
		} else {
			keepFirst(&o.ended, record)
		}
	}
	if n := len(l.cluster.health); since.Known() && !listed {
		endAt(l.cluster.healedAfter(since, o.Primary))
	} else if o.mayHave && n > 0 && l.cluster.health[n-1].To == "GREEN" {
		keepFirst(&o.ended, l.cluster.health[n-1].at)
	}
	for _, deleted := range l.index.deletions {
		if since.Known() && deleted.Time > since {
			endAt(deleted)
		}
	}
}

// widestZone is how far a log's times may be from UTC.
const widestZone = 14 * time.Hour

// loggedStart returns the time by a log of the departure or the failure that began a listed
// outage. It is known by its minutes and seconds, which a zone leaves alone.
func (l *lineage) loggedStart(o *outage) (start timeline.Time) {
	const zoneUnit = 15 * time.Minute
	for _, m := range slices.Concat(l.cluster.removalsOf[o.node], l.otherFailures) {
		ahead := m.at.Time.Sub(o.since)
		if ahead.Abs() <= widestZone && (ahead-ahead.Round(zoneUnit)).Abs() <= allowedSkew && (!start.Known() || ahead.Abs() < start.Sub(o.since).Abs()) {
			start = m.at.Time
		}
	}
	return start
}

// loggedGivingUp finds the last run of failed attempts to build a copy, if it used up the retries.
func (l *lineage) loggedGivingUp() *outage {
	var run, own []failure // as the cluster manager and as the copy's node logged it
	for _, f := range l.failures {
		switch {
		case f.Attempt > 0:
			if len(run) > 0 && f.Attempt <= run[len(run)-1].Attempt && f.at.Time.Sub(run[len(run)-1].at.Time) > episodeGap {
				run = nil
			}
			run = append(run, f)
		case f.Recovery && f.Stage == event.InShard:
			if len(own) > 0 && l.builtBetween(own[len(own)-1].at.Time, f.at.Time).Known() {
				own = nil
			}
			own = append(own, f)
		}
	}
	attempts := len(own)
	if len(run) > 0 {
		attempts = run[len(run)-1].Attempt
	} else {
		run = own
	}
	if attempts < l.retries() {
		return nil
	}
	last := run[len(run)-1]
	o := &outage{node: last.node, since: last.at.Time, unseen: l.cluster.holeAfter(last.at)}
	o.CopyUnassigned = event.CopyUnassigned{Primary: last.Primary, GaveUp: true, Attempts: attempts, Exception: last.Exception, Corruption: last.Corruption}
	first := run[0]
	if i := slices.IndexFunc(own, func(f failure) bool { return f.at.Time.Sub(run[0].at.Time) > -aftermath }); i >= 0 {
		first = own[i]
	}
	failed := o.steps.Add(first.at, fmt.Sprintf("a recovery of %s%s failed%s", l.Label(), onNode(first.node), withException(first.Exception)))
	o.steps.Add(last.at, fmt.Sprintf("attempt %d failed, after which OpenSearch makes no more", attempts), failed)
	o.ended = cmp.Or(l.builtBetween(o.since, timeline.EndOfTime), l.cluster.healedAfter(o.since, o.Primary))
	l.findEnd(o, 0, "")
	return o
}

func (s *shard) builtBetween(from, to timeline.Time) timeline.Place {
	if built := between(s.recoveries, (*recovery).time, from+1, to-1); len(built) > 0 {
		return built[0].at
	}
	return timeline.Place{}
}

func withException(class string) string {
	if class == "" {
		return ""
	}
	return " with " + class
}

// loggedRed finds a primary whose failure left the cluster red, and the replicas that failed just before it.
func (l *lineage) loggedRed() *outage {
	h, turnedRed := l.cluster.lastRed[l.ShardID]
	if !turnedRed {
		return nil
	}
	o := &outage{CopyUnassigned: event.CopyUnassigned{Primary: true}, since: h.at.Time}
	var last int
	for _, f := range l.failures {
		switch before := h.at.Time.Sub(f.at.Time); {
		case before < 0 || before > aftermath || f.Stage != event.AtManager:
		case f.Primary:
			o.node, o.Exception, o.Corruption = f.node, f.Exception, f.Corruption
			last = o.steps.Add(f.at, fmt.Sprintf("the primary%s failed%s", onNode(f.node), withException(f.Exception)))
		default:
			o.StaleOn = phrase.Distinct(append(o.StaleOn, cmp.Or(f.node, f.NodeID)))
			o.steps.Add(f.at, fmt.Sprintf("the replica%s was failed%s", onNode(f.node), withException(f.Exception)))
		}
	}
	o.steps.Add(h.at, "no copy of "+l.Label()+" took over, and the cluster turned red", last)
	o.ended = l.cluster.healedAfter(o.since, true)
	l.findEnd(o, 0, "")
	return o
}

// findOutages returns the primary's outage, and the copy for which OpenSearch has given up, if any.
func (l *lineage) findOutages() (red, gaveUp *outage) {
	red, gaveUp = l.listedOutage(true), l.loggedGivingUp()
	if logged := l.loggedRed(); red == nil || !red.lasts() && logged.lasts() {
		red = logged
	}
	for _, listed := range []*outage{l.listedOutage(false), red} {
		switch {
		case listed == nil || !listed.GaveUp:
		case gaveUp == nil:
			gaveUp = listed
		case listed.lasts():
			gaveUp.ended, gaveUp.mayHave, gaveUp.unseen, gaveUp.Primary = timeline.Place{}, listed.mayHave, "", listed.Primary
			gaveUp.steps.Add(listed.steps[0].At, listed.steps[0].Claim)
		}
	}
	return red, gaveUp
}
